//go:build e2e && linux

package procnode

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// serveKubeletAPI answers the API server's calls for `kubectl logs`, `exec` and
// `port-forward`, so that tests reach a pod here as they do on a real node.
func (n *Node) serveKubeletAPI(ctx context.Context) (port int32, err error) {
	routes := http.NewServeMux()
	for pattern, serve := range map[string]func(*pod, http.ResponseWriter, *http.Request) error{
		"/containerLogs/{namespace}/{pod}/{container}": (*pod).serveLogs,
		"/exec/{namespace}/{pod}/{container}":          (*pod).serveExec,
		"/portForward/{namespace}/{pod}":               (*pod).servePortForward,
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			p, err := n.find(ctx, r.PathValue("namespace"), r.PathValue("pod"))
			if err == nil {
				err = serve(p, w, r)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: n.Address.Addr().AsSlice()})
	if err != nil {
		return 0, err
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes}}
	server.StartTLS()
	context.AfterFunc(ctx, server.Close)
	return int32(listener.Addr().(*net.TCPAddr).Port), nil
}

func (p *pod) serveLogs(w http.ResponseWriter, r *http.Request) error {
	c, err := p.container(r.PathValue("container"))
	if err == nil {
		http.ServeFile(w, r, c.logFile())
	}
	return err
}

// upgrade hands each stream that the client opens to accept, in a goroutine of
// its own. If it returns nil, the client has been told why.
func upgrade(w http.ResponseWriter, r *http.Request, protocol string, accept func(kind string, stream httpstream.Stream)) httpstream.Connection {
	if _, err := httpstream.Handshake(r, w, []string{protocol}); err != nil {
		return nil
	}
	return spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			accept(stream.Headers().Get(corev1.StreamType), stream)
		}()
		return nil
	})
}

// serveExec runs a command with no input and no terminal.
func (p *pod) serveExec(w http.ResponseWriter, r *http.Request) error {
	c, err := p.container(r.PathValue("container"))
	if err != nil {
		return err
	}
	streams := map[string]chan httpstream.Stream{}
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeStdout, corev1.StreamTypeStderr} {
		streams[kind] = make(chan httpstream.Stream, 1)
	}
	connection := upgrade(w, r, remotecommand.StreamProtocolV4Name, func(kind string, stream httpstream.Stream) { streams[kind] <- stream })
	if connection == nil {
		return nil
	}
	defer connection.Close()
	command := c.command(r.Context(), r.URL.Query()[corev1.ExecCommandParam])
	command.Stdout, command.Stderr = <-streams[corev1.StreamTypeStdout], <-streams[corev1.StreamTypeStderr]
	return json.NewEncoder(<-streams[corev1.StreamTypeError]).Encode(exitStatus(p.inside(command.Run)))
}

func exitStatus(err error) metav1.Status {
	if err == nil {
		return metav1.Status{Status: metav1.StatusSuccess}
	}
	status := metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status.Reason = remotecommand.NonZeroExitCodeReason
		status.Details = &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: remotecommand.ExitCodeCauseType, Message: strconv.Itoa(exit.ExitCode())}}}
	}
	return status
}

func (p *pod) servePortForward(w http.ResponseWriter, r *http.Request) error {
	<-p.prepared
	connection := upgrade(w, r, "portforward.k8s.io", func(kind string, stream httpstream.Stream) {
		defer stream.Close()
		if kind != corev1.StreamTypeData {
			return
		}
		var target net.Conn
		if p.inside(func() (err error) {
			target, err = net.Dial("tcp", "127.0.0.1:"+stream.Headers().Get(corev1.PortHeader))
			return err
		}) == nil {
			Splice(stream, target)
		}
	})
	if connection != nil {
		<-connection.CloseChan()
	}
	return nil
}

// Splice copies both ways until either side ends, and then closes both.
func Splice(a, b io.ReadWriteCloser) {
	pump := func(to io.WriteCloser, from io.Reader) {
		// An error here is one side hanging up, which is how every splice ends.
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go pump(a, b)
	pump(b, a)
}

package identity

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
)

const (
	connectTimeout = 5 * time.Second
	replyTimeout   = 20 * time.Second
	// suspectSilence is how long a caller must have waited in vain for its
	// giving up to count against the network.
	suspectSilence = 4 * time.Second
)

func newTransport(roots *x509.CertPool, proxy func(*http.Request) (*url.URL, error)) *http.Transport {
	return &http.Transport{
		Proxy:                 proxy,
		DialContext:           (&net.Dialer{Timeout: connectTimeout, KeepAlive: 30 * time.Second}).DialContext,
		TLSClientConfig:       &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(8)},
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: replyTimeout,
		MaxIdleConnsPerHost:   16,
		MaxConnsPerHost:       64,
		// Under the 350 s after which a NAT gateway silently forgets a connection.
		IdleConnTimeout:    5 * time.Minute,
		DisableCompression: true,
	}
}

// step is how far a request got.
type step int32

const (
	stepConnect step = iota
	stepDNS
	stepTLS
	stepReply
)

// breakdown is a request that got no answer.
type breakdown struct {
	host string
	step step
	err  error
}

func roundTrip(transport http.RoundTripper, request *http.Request) (*http.Response, *breakdown) {
	// A dial can outlive its request, so having a connection is noted apart.
	var dialing atomic.Int32
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{
		DNSStart:          func(httptrace.DNSStartInfo) { dialing.Store(int32(stepDNS)) },
		ConnectStart:      func(string, string) { dialing.Store(int32(stepConnect)) },
		TLSHandshakeStart: func() { dialing.Store(int32(stepTLS)) },
		GotConn:           func(httptrace.GotConnInfo) { connected.Store(true) },
	}
	reply, err := transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err == nil {
		return reply, nil
	}
	broken := &breakdown{host: request.URL.Host, step: step(dialing.Load()), err: err}
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved {
		broken.step = stepDNS
	}
	if connected.Load() {
		broken.step = stepReply
	}
	return nil, broken
}

func (b *breakdown) timedOut() bool {
	return os.IsTimeout(b.err) || errors.Is(b.err, context.DeadlineExceeded) || errors.Is(b.err, context.Canceled)
}

// reason leaves out the local port and the like, which differ each time.
func (b *breakdown) reason() string {
	if failed, ok := errors.AsType[*net.DNSError](b.err); ok {
		if failed.Server != "" {
			return quote(failed.Err + " (server " + failed.Server + ")")
		}
		return quote(failed.Err)
	}
	if b.timedOut() {
		return "timed out."
	}
	if failed, ok := errors.AsType[*os.SyscallError](b.err); ok {
		return quote(failed.Err.Error())
	}
	return quote(b.err.Error())
}

func (b *breakdown) problem(proxy string, to endpoint) diagnosis.Problem {
	host := b.host
	path := "Check routes, security groups and network policies. A cluster with no way to the internet needs the VPC endpoint " + to.vpcEndpoint + ", with private DNS."
	if proxy != "" {
		host += " through the proxy " + proxy
		path = "Check that the proxy is up and admits this host. To go around it, add the host to NO_PROXY and create the VPC endpoint " + to.vpcEndpoint + "."
	}
	path = to.overrideHint + path
	switch b.step {
	case stepDNS:
		return diagnosis.Problem{Code: diagnosis.DNS, Cause: fmt.Sprintf("The DNS lookup for %s failed: %s", host, b.reason()),
			Fix: "Check the region's spelling, that CoreDNS is running, and that the node's cluster DNS address lies in the service CIDR; dnsPolicy: Default does without CoreDNS. " + path}
	case stepTLS:
		return diagnosis.Problem{Code: diagnosis.TLS, Cause: fmt.Sprintf("The TLS handshake with %s failed: %s", host, b.reason()),
			Fix: "If a proxy or firewall inspects TLS, mount its CA certificate and name the file in AWS_CA_BUNDLE, which replaces the system's roots. Check the node's clock too. " + path}
	case stepReply:
		return diagnosis.Problem{Code: diagnosis.Unreachable, Cause: fmt.Sprintf("Connected to %s, but no reply came: %s", host, b.reason()), Fix: path}
	}
	return diagnosis.Problem{Code: diagnosis.Unreachable, Cause: fmt.Sprintf("Could not connect to %s: %s", host, b.reason()), Fix: path}
}

// neighbor is an HTTP client for one conversation with instance metadata or the
// Pod Identity agent. It never uses a proxy, and remembers the last outcome,
// which the SDK's errors do not all preserve.
type neighbor struct {
	transport *http.Transport
	method    string
	status    int
	broken    *breakdown
}

func newNeighbor(roots *x509.CertPool, patience time.Duration) *neighbor {
	transport := newTransport(roots, nil)
	transport.DialContext = (&net.Dialer{Timeout: time.Second}).DialContext
	transport.ResponseHeaderTimeout, transport.DisableKeepAlives = patience, true
	return &neighbor{transport: transport}
}

func (n *neighbor) Do(request *http.Request) (*http.Response, error) {
	reply, broken := roundTrip(n.transport, request)
	n.method, n.status, n.broken = request.Method, 0, broken
	if broken != nil {
		return nil, broken.err
	}
	n.status = reply.StatusCode
	return reply, nil
}

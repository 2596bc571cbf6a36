//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/outrigger-autoscaler/outrigger/test/controlplane"
	"github.com/outrigger-autoscaler/outrigger/test/controlplane/kubelet"
	"github.com/outrigger-autoscaler/outrigger/test/e2e/procnode"
	"github.com/outrigger-autoscaler/outrigger/test/process"
)

// The network namespace is the suite's own, so fixed names and ports are free.
const (
	bridge    = "e2e0"
	localNode = "local"
	motoPort  = "5000"
)

var nodeAddress = netip.MustParsePrefix("198.51.100.1/24") // reserved for documentation

func startLocal(ctx context.Context, realKubelet bool) (setup, error) {
	local := setup{node: localNode, host: nodeAddress.Addr().String(), emulator: "http://127.0.0.1:" + motoPort}
	moto := exec.Command("moto_server", "--host=127.0.0.1", "--port="+motoPort)
	moto.Env = append(os.Environ(), "MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	if err := errors.Join(moto.Start(), makeNetwork()); err != nil {
		return local, err
	}
	plane, err := controlplane.Start(ctx, controlplane.Options{APIServerFlags: []string{"--kubelet-preferred-address-types=InternalIP"}})
	if err != nil {
		return local, err
	}
	if err := errors.Join(
		os.Setenv("KUBECONFIG", plane.Kubeconfig),
		os.Setenv("KUBECACHEDIR", filepath.Join(plane.Dir, "kubectl-cache")),
		forwardAPIService(strings.TrimPrefix(plane.Config.Host, "https://")),
		serveDNS(ctx, plane.Client, nodeAddress.Addr()),
	); err != nil {
		return local, err
	}
	images, err := filepath.Glob(filepath.Join(os.Getenv("E2E_IMAGES"), "*-image_*.tar"))
	if err != nil {
		return local, err
	}
	if realKubelet {
		return local, startKubelet(ctx, plane, images)
	}
	return local, procnode.Start(ctx, procnode.Config{
		Client: plane.Client, Name: localNode, Dir: filepath.Join(os.TempDir(), "node"), Images: images,
		Bridge: bridge, Address: nodeAddress, KeepUser: os.Getenv("E2E_USER_NAMESPACE") != "",
	})
}

func makeNetwork() error {
	// A bridge with no address of its own takes a port's, and loses it when that pod ends.
	ip := exec.Command("ip", "-batch", "-")
	ip.Stdin = strings.NewReader(fmt.Sprintf(`link add %[1]s address 02:00:00:00:00:01 up type bridge
address add %[2]s dev %[1]s
address add %[3]s/32 dev lo
`, bridge, nodeAddress, controlplane.ServiceIP))
	if out, err := ip.CombinedOutput(); err != nil {
		return fmt.Errorf("making the pods' network: %w: %s", err, out)
	}
	return nil
}

// forwardAPIService does kube-proxy's work for the Service "kubernetes".
func forwardAPIService(apiServer string) error {
	listener, err := net.Listen("tcp", controlplane.ServiceIP+":443")
	if err != nil {
		return err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", apiServer); err == nil {
				go procnode.Splice(client, server)
			} else {
				client.Close()
			}
		}
	}()
	return nil
}

func startKubelet(ctx context.Context, plane *controlplane.ControlPlane, images []string) error {
	node := &process.Process{
		Path: "/usr/bin/env", Log: filepath.Join(plane.Dir, "kubelet.log"),
		Env:  os.Environ(),
		Args: append([]string{"kubelet/run.sh", localNode, nodeAddress.String(), bridge, filepath.Join(os.Getenv("E2E_IMAGES"), "pause")}, images...),
	}
	if err := node.Start(); err != nil {
		return err
	}
	if err := wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(ctx context.Context) (bool, error) {
		if !node.Running() {
			return false, errors.New("it exited")
		}
		registered, err := plane.Client.CoreV1().Nodes().Get(ctx, localNode, metav1.GetOptions{})
		return err == nil && kubelet.IsReady(registered), nil
	}); err != nil {
		return fmt.Errorf("waiting for the kubelet: %w\n%s", err, node.Tail(30))
	}
	return nil
}

//go:build e2e && linux

package procnode

import (
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

func (p *pod) networkName() string { return fmt.Sprintf("pod%d", p.address.As4()[3]) }

// connect gives the pod a network namespace on the node's bridge.
func (p *pod) connect() error {
	if p.spec.Spec.HostNetwork {
		return nil
	}
	script := fmt.Sprintf(`netns add %[1]s
link add %[1]s type veth peer name eth0 netns %[1]s
link set %[1]s master %[2]s up
-n %[1]s link set lo up
-n %[1]s link set eth0 up
-n %[1]s address add %[3]s dev eth0
-n %[1]s route add default via %[4]s`, p.networkName(), p.node.Bridge, netip.PrefixFrom(p.address, p.node.Address.Bits()), p.node.Address.Addr())
	for line := range strings.Lines(script) {
		if err := shell(strings.Fields("ip " + line)...); err != nil {
			return err
		}
	}
	return nil
}

// inside runs f with the pod's network and host name. Sockets opened and
// processes started by f keep them.
func (p *pod) inside(f func() error) error {
	if p.spec.Spec.HostNetwork {
		return f()
	}
	done := make(chan error)
	go func() {
		// Never unlocked, so the altered thread ends with this goroutine.
		runtime.LockOSThread()
		if err := p.enter(); err != nil {
			done <- err
			return
		}
		done <- f()
	}()
	return <-done
}

func (p *pod) enter() error {
	network, err := os.Open("/run/netns/" + p.networkName())
	if err != nil {
		return err
	}
	defer network.Close()
	if err := unix.Setns(int(network.Fd()), unix.CLONE_NEWNET); err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_NEWUTS); err != nil {
		return err
	}
	return unix.Sethostname([]byte(p.spec.Name))
}

package process

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
)

// Ports come from below the range that Linux and macOS use for outgoing
// connections, so that none is taken while its server restarts.
const firstPort, portCount = 10000, 20000

var (
	portOffset = rand.IntN(portCount) // keeps concurrent test runs apart
	portsTried atomic.Int32
)

// FreeAddress returns a loopback host:port that nothing listens on, and that it has not returned before.
func FreeAddress() string {
	for range portCount {
		port := firstPort + (portOffset+int(portsTried.Add(1)))%portCount
		if address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port)); IsFree(address) {
			return address
		}
	}
	panic("process: cannot listen on any loopback port")
}

// IsFree reports whether a server could listen on address.
func IsFree(address string) bool {
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

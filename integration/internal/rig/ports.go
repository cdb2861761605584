package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
)

// The kernel hands out no ports in this range by itself, so none is lost while its server starts or restarts.
const firstPort, portCount = 20_000, 10_000

// reserved holds the UDP twin of each port in use, which keeps the other test processes off it.
var reserved struct {
	sync.Mutex
	twins []net.PacketConn
}

// FreeAddress returns 127.0.0.1 with a port that nothing listens on, and that no other call returns.
func FreeAddress(t testing.TB) string {
	t.Helper()
	reserved.Lock()
	defer reserved.Unlock()
	var config net.ListenConfig
	for range portCount {
		address := fmt.Sprint("127.0.0.1:", firstPort+rand.IntN(portCount))
		twin, err := config.ListenPacket(t.Context(), "udp", address)
		if err != nil {
			continue
		}
		reserved.twins = append(reserved.twins, twin)
		if listener, err := config.Listen(t.Context(), "tcp", address); err == nil {
			Must(t, listener.Close())
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}

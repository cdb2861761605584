package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// Faults counts what a [FaultyRelay] has done.
type Faults struct{ Delays, Cuts, HalfCloses atomic.Int64 }

func (f *Faults) String() string {
	return fmt.Sprintf("%d delays, %d cuts and %d half-closes", f.Delays.Load(), f.Cuts.Load(), f.HalfCloses.Load())
}

// FaultyRelay is a [Relay] on a bad network. One packet in so many is lost, and its connection ends, either
// whole or in that direction alone. Twice as many come late. A lost answer leaves a request that took effect.
func FaultyRelay(t testing.TB, address, target string, oneIn int) *Faults {
	t.Helper()
	faults := new(Faults)
	relay(t, address, target, func(to, from *net.TCPConn) { faults.copy(to, from, oneIn) })
	return faults
}

func (f *Faults) copy(to, from *net.TCPConn, oneIn int) {
	packet := make([]byte, 32<<10)
	for {
		size, err := from.Read(packet)
		if err != nil {
			to.Close()
			return
		}
		switch rand.IntN(2 * oneIn) {
		case 0:
			f.Cuts.Add(1)
			_ = to.SetLinger(0) // The close is then a reset.
			to.Close()
			from.Close()
			return
		case 1:
			f.HalfCloses.Add(1)
			_ = to.CloseWrite()
			return
		case 2, 3, 4, 5:
			f.Delays.Add(1)
			time.Sleep(rand.N(300 * time.Millisecond))
		}
		_, _ = to.Write(packet[:size]) // If that side has gone, the other direction ends this one.
	}
}

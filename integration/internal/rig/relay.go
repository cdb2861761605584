package rig

import (
	"errors"
	"net"
	"sync"
	"testing"
	"time"
)

// Relay passes the connections at one address on to another until the test ends, and adds to each round trip.
func Relay(t testing.TB, address, target string, roundTrip time.Duration) {
	t.Helper()
	relay(t, address, target, func(to, from *net.TCPConn) { copyLate(to, from, roundTrip/2) })
}

// copier passes on one direction of a connection.
type copier func(to, from *net.TCPConn)

func relay(t testing.TB, address, target string, pass copier) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err == nil {
				go relayConnection(t, client, target, pass)
			}
		}
	}()
}

func relayConnection(t testing.TB, client net.Conn, target string, pass copier) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	var directions sync.WaitGroup
	directions.Go(func() { pass(server.(*net.TCPConn), client.(*net.TCPConn)) })
	directions.Go(func() { pass(client.(*net.TCPConn), server.(*net.TCPConn)) })
	directions.Wait()
}

const packetBytes = 256 << 10

var packetBuffers = sync.Pool{New: func() any { return new([packetBytes]byte) }}

// copyLate delays each byte by the same time, so it costs no bandwidth.
func copyLate(to, from net.Conn, delay time.Duration) {
	type packet struct {
		buffer *[packetBytes]byte
		size   int
		due    time.Time
	}
	inFlight := make(chan packet, 1024)
	go func() {
		defer close(inFlight)
		for err := error(nil); err == nil; {
			p := packet{buffer: packetBuffers.Get().(*[packetBytes]byte)}
			p.size, err = from.Read(p.buffer[:])
			p.due = time.Now().Add(delay)
			inFlight <- p
		}
	}()
	defer to.Close()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.buffer[:p.size]) // If that side has gone, the other direction ends this one.
		packetBuffers.Put(p.buffer)
	}
}

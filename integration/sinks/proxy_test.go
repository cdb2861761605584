//go:build integration

package sinks

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

// commitFault says what becomes of the next COMMIT.
type commitFault struct {
	// reachesServer lets the database commit. The client never hears of it.
	reachesServer bool
	// meanwhile runs before the connection is cut.
	meanwhile func()
}

// proxy stands between a job and its database, without TLS.
type proxy struct {
	url   string
	fault atomic.Pointer[commitFault]
}

// listen serves each connection to a new local address until the test ends.
func listen(t *testing.T, serve func(net.Conn)) (address string) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer client.Close()
				serve(client)
			}()
		}
	}()
	return listener.Addr().String()
}

func newProxy(t *testing.T, db *rig.Database) *proxy {
	p := &proxy{}
	address := listen(t, func(client net.Conn) {
		if server, err := new(net.Dialer).DialContext(t.Context(), "tcp", db.Address); err == nil {
			defer server.Close()
			p.relay(client, server)
		}
	})
	p.url = strings.Replace(db.URL, db.Address, address, 1) + either(db, "?sslmode=disable", "?ssl-mode=DISABLED")
	return p
}

func (p *proxy) relay(client, server net.Conn) {
	var isMuted atomic.Bool
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		pump(server, client, func([]byte) bool { return !isMuted.Load() })
	}()
	pump(client, server, func(request []byte) bool {
		if !bytes.HasSuffix(bytes.TrimSuffix(request, []byte{0}), []byte("COMMIT")) {
			return true
		}
		fault := p.fault.Swap(nil)
		if fault == nil {
			return true
		}
		isMuted.Store(true)
		if fault.reachesServer {
			_, _ = server.Write(request) // If this fails, so does the read that follows.
			<-answered
		}
		fault.meanwhile()
		return false
	})
}

// pump copies what arrives for as long as passes allows it.
func pump(from io.Reader, to io.Writer, passes func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !passes(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

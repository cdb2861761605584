package monitor

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"lakehouse.example/ingest/internal/report/failure"
)

// Listen serves at address, which is a port or host:port, until stop is called. The host defaults to 127.0.0.1.
func (m *Monitor) Listen(ctx context.Context, address string) (bound string, stop func(), err error) {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		address = "127.0.0.1:" + port
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return "", nil, failure.Permanentf("--listen: %w; give a free port, as in --listen 9464, "+
			"or --listen 0.0.0.0:9464 to serve other machines", err)
	}
	const patience = 30 * time.Second
	ctx, cancel := context.WithCancel(ctx)
	server := &http.Server{Handler: m.routes(ctx), ReadTimeout: patience, WriteTimeout: patience}
	go func() { _ = server.Serve(listener) }() // It ends with stop.
	return listener.Addr().String(), func() { cancel(); server.Close() }, nil
}

// routes takes the context for work that outlasts a request.
func (m *Monitor) routes(ctx context.Context) http.Handler {
	mux := http.NewServeMux()
	metrics := promhttp.HandlerFor(m.metrics.registry, promhttp.HandlerOpts{})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		m.inquireIf(ctx, m.isFirstStatusDue)
		metrics.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		m.inquireIf(ctx, m.isStatusDue)
		m.servePage(w, r)
	})
	// A restart mends no outage, so a job that is retrying is still alive.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", m.serveReady)
	mux.Handle("GET /page.css", http.FileServerFS(files))
	mux.Handle("GET /page.js", http.FileServerFS(files))
	return mux
}

func (m *Monitor) serveReady(w http.ResponseWriter, _ *http.Request) {
	reason := read(m, func(time.Time) string { return m.health.whyNotReady() })
	if reason != "" {
		http.Error(w, reason, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

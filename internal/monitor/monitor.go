// Package monitor serves a running job's metrics, its health and a page for people.
package monitor

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/stream"
)

// keptBatches is how far back the page's charts go.
const keptBatches = 60

// Monitor hears how a run goes, and shows it. It is safe for concurrent use.
type Monitor struct {
	job, version string
	started      time.Time
	metrics      *metrics

	mu      sync.Mutex
	batches []stream.Progress
	rows    stream.Rows
	// polled is when the source last answered, and failure the error since then, if any.
	polled  time.Time
	failure error
}

// New returns a job's monitor.
func New(job *stream.Job, version string) *Monitor {
	m := &Monitor{job: job.Name(), version: version, started: time.Now()}
	m.metrics = newMetrics(m, job.MemoryLimit())
	return m
}

// Batch is a [stream.Observer]'s function of that name.
func (m *Monitor) Batch(p stream.Progress) {
	m.metrics.addBatch(p)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.batches, m.rows = append(m.batches[max(0, len(m.batches)-keptBatches+1):], p), m.rows.Plus(p.Rows)
}

// Health is a [stream.Observer]'s function of that name.
func (m *Monitor) Health(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure = err; err == nil {
		m.polled = time.Now()
	} else {
		m.metrics.failures.Inc()
	}
}

// view is the monitor's knowledge at one moment.
type view struct {
	batches []stream.Progress
	rows    stream.Rows
	polled  time.Time
	failure error
}

func (m *Monitor) view() view {
	m.mu.Lock()
	defer m.mu.Unlock()
	return view{m.batches, m.rows, m.polled, m.failure} // Batch only appends, so the slice stays as it is.
}

func (v view) ready() bool { return v.failure == nil && !v.polled.IsZero() }

// last is the zero Progress before the first batch.
func (v view) last() stream.Progress {
	if len(v.batches) == 0 {
		return stream.Progress{}
	}
	return v.batches[len(v.batches)-1]
}

// watermarkOf reports false while there is none, which a report shows as 1970.
func watermarkOf(p stream.Progress) (time.Time, bool) {
	watermark, err := time.Parse(time.RFC3339, p.EventTime.Watermark)
	return watermark, err == nil && watermark.UnixMilli() != 0
}

func startOf(p stream.Progress) time.Time {
	started, _ := time.Parse(time.RFC3339, p.Timestamp) // The engine wrote it.
	return started
}

// Listen serves at address, which is a port or host:port, until stop is called. The host defaults to 127.0.0.1.
func (m *Monitor) Listen(ctx context.Context, address string) (bound string, stop func(), err error) {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		address = "127.0.0.1:" + port
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return "", nil, failure.Permanentf("--listen: %w; give a free port, as in --listen 9464, or --listen 0.0.0.0:9464 to serve other machines", err)
	}
	const patience = 30 * time.Second
	server := &http.Server{Handler: m.routes(), ReadTimeout: patience, WriteTimeout: patience}
	go func() { _ = server.Serve(listener) }() // It ends with stop.
	return listener.Addr().String(), func() { server.Close() }, nil
}

func (m *Monitor) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.metrics.registry, promhttp.HandlerOpts{}))
	// A restart mends no outage, so a job that is retrying is still alive.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", m.serveReady)
	mux.HandleFunc("GET /{$}", m.servePage)
	mux.Handle("GET /page.css", http.FileServerFS(files))
	return mux
}

func (m *Monitor) serveReady(w http.ResponseWriter, _ *http.Request) {
	switch v := m.view(); {
	case v.ready():
		fmt.Fprintln(w, "ok")
	case v.failure != nil:
		http.Error(w, "retrying after: "+v.failure.Error(), http.StatusServiceUnavailable)
	default:
		http.Error(w, "starting", http.StatusServiceUnavailable)
	}
}

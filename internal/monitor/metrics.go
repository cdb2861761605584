package monitor

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"lakehouse.example/ingest/internal/report/counts"
	"lakehouse.example/ingest/stream"
)

// metrics are a promise: add to them, and rename none.
type metrics struct {
	registry *prometheus.Registry
	factory  promauto.Factory

	batches, failures     prometheus.Counter
	rows                  *prometheus.CounterVec
	stateRows, stateBytes *prometheus.GaugeVec
	batchTime             prometheus.Histogram
	phaseTime             *prometheus.CounterVec
}

func newMetrics(m *Monitor, memoryLimit int64) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	// Prometheus keeps the label "job" for itself.
	f := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"name": m.job}, prometheus.WrapRegistererWithPrefix("ingest_", registry)))
	s := &metrics{
		registry: registry, factory: f,
		batches:    f.NewCounter(prometheus.CounterOpts{Name: "batches_total", Help: "Batches committed."}),
		failures:   f.NewCounter(prometheus.CounterOpts{Name: "failures_total", Help: "Errors after which the job went on from its checkpoint."}),
		rows:       f.NewCounterVec(prometheus.CounterOpts{Name: "rows_total", Help: "Records read, what became of those set aside, and rows written."}, []string{"outcome"}),
		stateRows:  f.NewGaugeVec(prometheus.GaugeOpts{Name: "state_rows", Help: "Groups or keys held after the last batch."}, []string{"operator"}),
		stateBytes: f.NewGaugeVec(prometheus.GaugeOpts{Name: "state_bytes", Help: "Memory that state took after the last batch."}, []string{"operator"}),
		phaseTime:  f.NewCounterVec(prometheus.CounterOpts{Name: "batch_phase_seconds_total", Help: "Time spent in each phase of a batch."}, []string{"phase"}),
		batchTime: f.NewHistogram(prometheus.HistogramOpts{
			Name: "batch_duration_seconds", Help: "Time from planning a batch to committing it.", Buckets: prometheus.ExponentialBuckets(0.01, 2, 16),
		}),
	}
	f.NewGauge(prometheus.GaugeOpts{Name: "build_info", Help: "Always 1, with the version.", ConstLabels: prometheus.Labels{"version": m.version}}).Set(1)
	f.NewGauge(prometheus.GaugeOpts{Name: "memory_limit_bytes", Help: "The most that state may take."}).Set(float64(memoryLimit))
	s.addCounts(stream.Progress{}) // An alert on an increase needs the series to start at zero.
	s.addGauges(m)
	s.addProcessCounters()
	return s
}

func (s *metrics) addGauges(m *Monitor) {
	gauge := func(name, help string, value func(view) float64) {
		s.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return value(m.view()) })
	}
	gauge("ready", "1 while the job runs without error.", func(v view) float64 {
		if v.ready() {
			return 1
		}
		return 0
	})
	gauge("source_lag", "Records (for Kafka) or files that waited after the last batch.", func(v view) float64 {
		if sources := v.last().Sources; len(sources) > 0 {
			return float64(sources[0].Backlog)
		}
		return 0
	})
	gauge("watermark_gap_seconds", "How far the watermark is behind the clock; NaN until this run has committed a batch with one.", func(v view) float64 {
		if watermark, set := watermarkOf(v.last()); set {
			return time.Since(watermark).Seconds()
		}
		return math.NaN()
	})
	gauge("last_batch_timestamp_seconds", "When the last batch began; before the first, when the run did.", func(v view) float64 {
		return secondsOf(startOf(v.last()), m.started)
	})
	gauge("last_poll_timestamp_seconds", "When the source last answered; before that, when the run began.", func(v view) float64 {
		return secondsOf(v.polled, m.started)
	})
}

func secondsOf(t, otherwise time.Time) float64 {
	if t.IsZero() {
		t = otherwise
	}
	return float64(t.UnixMilli()) / 1000
}

func (s *metrics) addProcessCounters() {
	counter := func(name, help string, labels prometheus.Labels, count *atomic.Int64) {
		s.factory.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 { return float64(count.Load()) })
	}
	for kind, count := range map[string]*atomic.Int64{"read": &counts.S3Reads, "list": &counts.S3Lists, "write": &counts.S3Writes, "delete": &counts.S3Deletes} {
		counter("s3_requests_total", "Requests to S3, retries included.", prometheus.Labels{"kind": kind}, count)
	}
	counter("s3_failures_total", "Requests to S3 that got no answer or a server's error.", nil, &counts.S3Failures)
	counter("delta_commits_total", "Commits to Delta tables, upkeep and rejects included.", nil, &counts.DeltaCommits)
	counter("delta_conflicts_total", "Attempts to commit that lost their version to another writer.", nil, &counts.DeltaConflicts)
	for result, count := range map[string]*atomic.Int64{"committed": &counts.Compactions, "failed": &counts.FailedCompactions} {
		counter("compactions_total", "Automatic compactions.", prometheus.Labels{"result": result}, count)
	}
	counter("compacted_files_total", "Files that compaction replaced.", nil, &counts.CompactedFiles)
	counter("compacted_bytes_total", "Bytes that compaction rewrote.", nil, &counts.CompactedBytes)
}

func (s *metrics) addBatch(p stream.Progress) {
	s.addCounts(p)
	s.batchTime.Observe(float64(p.BatchDuration) / 1000)
	for _, state := range p.StateOperators {
		s.stateRows.WithLabelValues(state.OperatorName).Set(float64(state.NumRowsTotal))
		s.stateBytes.WithLabelValues(state.OperatorName).Set(float64(state.MemoryUsedBytes))
	}
	s.batches.Inc()
}

func (s *metrics) addCounts(p stream.Progress) {
	r := p.Rows
	for outcome, n := range map[string]int64{
		"read": r.Read, "malformed": r.Malformed, "future": r.Future, "error": r.Error, "late": r.Late,
		"duplicate": r.Duplicate, "tombstone": r.Tombstone, "written": r.Written,
	} {
		s.rows.WithLabelValues(outcome).Add(float64(n))
	}
	for i, millis := range phasesOf(p) {
		s.phaseTime.WithLabelValues(phaseNames[i]).Add(float64(max(millis, 0)) / 1000)
	}
}

var phaseNames = []string{"plan", "compute", "decide", "publish"}

func phasesOf(p stream.Progress) []int64 {
	d := p.DurationMs
	return []int64{d.LatestOffset, d.AddBatch, d.WalCommit, d.CommitOffsets}
}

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

	batches, failures, skipped      prometheus.Counter
	rows, outputRows, sourceRecords *prometheus.CounterVec
	phaseTime                       *prometheus.CounterVec
	batchTime                       prometheus.Histogram
}

func newMetrics(m *Monitor) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(collectors.NewGoCollector())
	// Prometheus keeps the label "job" for itself.
	ours := prometheus.WrapRegistererWith(prometheus.Labels{"name": m.job},
		prometheus.WrapRegistererWithPrefix("ingest_", registry))
	ours.MustRegister(partGauges{m})
	s := &metrics{registry: registry, factory: promauto.With(ours)}
	s.addBatchCounters()
	s.addCounts(stream.Progress{}) // An alert on an increase needs the series to start at zero.
	s.addJobGauges(m)
	s.addProcessCounters()
	return s
}

func (s *metrics) addBatchCounters() {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return s.factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	s.batches = counter("batches_total", "Batches committed.").WithLabelValues()
	s.failures = counter("failures_total", "Errors after which the job went on from its checkpoint.").WithLabelValues()
	s.skipped = counter("skipped_lines_total", "Lines that hold no record, such as comments.").WithLabelValues()
	s.rows = counter("rows_total", "Records read, what became of those set aside, and rows written.", "outcome")
	s.outputRows = counter("output_rows_total", "The same as ingest_rows_total, for one output.", "output", "outcome")
	s.sourceRecords = counter("source_records_total", "Records read from one source.", "source")
	s.phaseTime = counter("batch_phase_seconds_total", "Time spent in each phase of a batch.", "phase")
	s.batchTime = s.factory.NewHistogram(prometheus.HistogramOpts{
		Name: "batch_duration_seconds", Help: "Time from planning a batch to committing it.",
		Buckets: prometheus.ExponentialBuckets(0.01, 2, 16),
	})
}

func (s *metrics) addJobGauges(m *Monitor) {
	s.factory.NewGauge(prometheus.GaugeOpts{
		Name: "build_info", Help: "Always 1, with the version.", ConstLabels: prometheus.Labels{"version": m.version},
	}).Set(1)
	gauge := func(name, help string, value func(now time.Time) float64) {
		s.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return read(m, value) })
	}
	gauge("memory_limit_bytes", "The job's memory_limit.",
		func(time.Time) float64 { return float64(m.memoryLimit) })
	gauge("ready", "1 while the job runs without error.",
		func(time.Time) float64 { return oneIf(m.health.whyNotReady() == "") })
	gauge("stalled_seconds", "How long the job has made no progress and had no error; 0 unless that is unusual.",
		func(now time.Time) float64 {
			if stall := m.health.stall(now); stall != nil {
				return now.Sub(stall.Since).Seconds()
			}
			return 0
		})
	gauge("source_lag", "Records (for Kafka) or files that waited after the last batch, in all sources.",
		func(time.Time) (lag float64) {
			for _, source := range m.lastBatch().Sources {
				lag += float64(source.Backlog)
			}
			return lag
		})
	gauge("watermark_gap_seconds",
		"How far the least watermark is behind the clock; NaN until this run has committed a batch with one.",
		func(now time.Time) float64 { return gapOf(parseTime(m.lastBatch().EventTime.Watermark), now) })
	gauge("last_batch_timestamp_seconds", "When the last batch began; before the first, when the run did.",
		func(time.Time) float64 { return secondsOf(parseTime(m.lastBatch().Timestamp), m.started) })
	gauge("last_poll_timestamp_seconds", "When the sources last answered; before that, when the run began.",
		func(time.Time) float64 { return secondsOf(m.health.polled, m.started) })
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func gapOf(watermark, now time.Time) float64 {
	if watermark.IsZero() {
		return math.NaN()
	}
	return now.Sub(watermark).Seconds()
}

func secondsOf(t, otherwise time.Time) float64 {
	if t.IsZero() {
		t = otherwise
	}
	return float64(t.UnixMilli()) / 1000
}

func (s *metrics) addProcessCounters() {
	counter := func(name, help string, labels prometheus.Labels, count *atomic.Int64) {
		options := prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels}
		s.factory.NewCounterFunc(options, func() float64 { return float64(count.Load()) })
	}
	requests := map[string]*atomic.Int64{
		"read": &counts.S3Reads, "list": &counts.S3Lists, "write": &counts.S3Writes, "delete": &counts.S3Deletes,
	}
	for kind, count := range requests {
		counter("s3_requests_total", "Requests to S3, retries included.", prometheus.Labels{"kind": kind}, count)
	}
	counter("s3_failures_total", "Requests to S3 that got no answer or a server's error.", nil, &counts.S3Failures)
	counter("delta_commits_total", "Commits to Delta tables, upkeep and rejects included.", nil, &counts.DeltaCommits)
	counter("delta_conflicts_total", "Attempts to commit that lost their version to another writer.", nil,
		&counts.DeltaConflicts)
	compactions := map[string]*atomic.Int64{"committed": &counts.Compactions, "failed": &counts.FailedCompactions}
	for result, count := range compactions {
		counter("compactions_total", "Automatic compactions.", prometheus.Labels{"result": result}, count)
	}
	counter("compacted_files_total", "Files that compaction replaced.", nil, &counts.CompactedFiles)
	counter("compacted_bytes_total", "Bytes that compaction rewrote.", nil, &counts.CompactedBytes)
}

func (s *metrics) addBatch(p stream.Progress) {
	s.addCounts(p)
	s.batchTime.Observe(float64(p.BatchDuration) / 1000)
	s.batches.Inc()
}

// addParts starts the counters of a job's sources and outputs at zero.
func (s *metrics) addParts(status stream.Status) {
	for _, source := range status.Sources {
		s.sourceRecords.WithLabelValues(source.Name)
	}
	for _, o := range status.Outputs {
		for outcome := range outcomesOf(o.Rows) {
			s.outputRows.WithLabelValues(o.Name, outcome)
		}
	}
}

func (s *metrics) addCounts(p stream.Progress) {
	for outcome, n := range outcomesOf(p.Rows) {
		s.rows.WithLabelValues(outcome).Add(float64(n))
	}
	s.skipped.Add(float64(p.Rows.Skipped))
	for _, source := range p.Sources {
		s.sourceRecords.WithLabelValues(source.Name).Add(float64(source.NumInputRows))
	}
	for _, o := range p.Outputs {
		for outcome, n := range outcomesOf(o.Rows) {
			s.outputRows.WithLabelValues(o.Name, outcome).Add(float64(n))
		}
	}
	for i, millis := range phasesOf(p) {
		s.phaseTime.WithLabelValues(phaseNames[i]).Add(float64(max(millis, 0)) / 1000)
	}
}

func outcomesOf(r stream.Rows) map[string]int64 {
	return map[string]int64{
		"read": r.Read, "malformed": r.Malformed, "future": r.Future, "error": r.Error, "late": r.Late,
		"duplicate": r.Duplicate, "tombstone": r.Tombstone, "written": r.Written, "deleted": r.Deleted,
	}
}

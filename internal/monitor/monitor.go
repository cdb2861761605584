// Package monitor serves a running job's metrics, its health and a page for people.
package monitor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"lakehouse.example/ingest/stream"
)

// Monitor hears how a run goes, and shows it. It is safe for concurrent use.
type Monitor struct {
	settings
	started time.Time
	metrics *metrics

	mu       sync.Mutex
	health   health
	standing standing
	history  history
	rejects  rejects
	inquiry  inquiry
	// batches are the newest of this run.
	batches []stream.Progress
}

// settings are all that the monitor needs of the job.
type settings struct {
	job, version string
	memoryLimit  int64
	interval     time.Duration
	askStatus    func(context.Context, *slog.Logger) (stream.Status, error)
}

// New returns a job's monitor.
func New(job *stream.Job, version string) *Monitor {
	return newMonitor(settings{job.Name(), version, job.MemoryLimit(), job.Interval(), job.Status})
}

func newMonitor(s settings) *Monitor {
	m := &Monitor{settings: s, started: time.Now(), health: health{interval: s.interval}, history: newHistory()}
	m.metrics = newMetrics(m)
	return m
}

// Observe returns an observer that tells the monitor all, and calls next's Batch and Reading, which must be set.
func (m *Monitor) Observe(next stream.Observer) stream.Observer {
	return stream.Observer{
		Begin:  func(batch int64) { m.update(func(now time.Time) { m.health.begin(now, batch) }) },
		Retry:  func(_ int, wait time.Duration) { m.update(func(now time.Time) { m.health.retryAt(now.Add(wait)) }) },
		Health: m.noteHealth,
		Batch: func(p stream.Progress) {
			m.noteBatch(p)
			next.Batch(p)
		},
		Reading: func(records, done, total int64) {
			m.update(m.health.move)
			next.Reading(records, done, total)
		},
	}
}

func (m *Monitor) update(change func(now time.Time)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(time.Now())
}

// read returns what look makes of the monitor at one moment.
func read[T any](m *Monitor, look func(now time.Time) T) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return look(time.Now())
}

func (m *Monitor) noteHealth(err error) {
	if err == nil {
		m.update(m.health.poll)
		return
	}
	m.metrics.failures.Inc()
	m.update(func(now time.Time) { m.health.fail(now, err.Error()) })
}

func (m *Monitor) noteBatch(p stream.Progress) {
	const kept = 100
	m.update(func(now time.Time) {
		p = m.standing.withNames(p)
		m.metrics.addBatch(p)
		m.batches = append(m.batches[max(0, len(m.batches)-kept+1):], p)
		m.health.commit(now, p.BatchID, m.batches)
		m.standing.add(p)
		m.rejects.add(p)
		m.history.add(now, &p, m.standing.levels())
	})
}

// lastBatch is the zero Progress before the run's first.
func (m *Monitor) lastBatch() stream.Progress {
	if len(m.batches) == 0 {
		return stream.Progress{}
	}
	return m.batches[len(m.batches)-1]
}

// parseTime gives the zero time where a report has none, which for a watermark it may show as 1970.
func parseTime(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil || t.UnixMilli() == 0 {
		return time.Time{}
	}
	return t
}

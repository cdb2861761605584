package monitor

import (
	"context"
	"log/slog"
	"time"

	"lakehouse.example/ingest/stream"
)

// A status costs some dozens of requests. So it is asked for only when someone looks, and then sparingly.
const (
	// idleGap is how long an answer serves while nothing happens.
	idleGap = 2 * time.Minute
	// While things happen, one is asked for every busyGap, after a burst of so many.
	busyGap, burst = 15 * time.Second, 5
	statusTimeout  = 20 * time.Second
)

// inquiry is the monitor's asking for the job's status.
type inquiry struct {
	isUnderWay bool
	// asked is when the last began, and saw how the run stood then.
	asked time.Time
	saw   situation
	// paidUntil moves on by busyGap with each.
	paidUntil time.Time

	// answer is the newest that came, and was asked for at answerOf. failure is that of a later try.
	answer   stream.Status
	answerOf time.Time
	failure  string
}

// situation changes whenever a status may have something new to say.
type situation struct {
	state     string
	lastBatch string
}

func (m *Monitor) situation(now time.Time) situation {
	state, _ := m.health.state(now)
	return situation{state, m.lastBatch().Timestamp}
}

func (m *Monitor) isStatusDue(now time.Time) bool {
	q := &m.inquiry
	hasNews := q.saw != m.situation(now) || q.failure != ""
	isAffordable := q.paidUntil.Sub(now) < (burst-1)*busyGap
	return now.Sub(q.asked) >= idleGap || hasNews && isAffordable
}

// isFirstStatusDue serves the metrics, which need one answer to know of a job that has had no batch in this run.
func (m *Monitor) isFirstStatusDue(now time.Time) bool {
	return m.inquiry.answerOf.IsZero() && len(m.batches) == 0 && m.isStatusDue(now)
}

// inquireIf asks in the background, and waits only a moment: an outage must not hold up the page that tells of it.
func (m *Monitor) inquireIf(ctx context.Context, isDue func(now time.Time) bool) {
	const moment = time.Second
	q, done := &m.inquiry, make(chan struct{})
	begins := read(m, func(now time.Time) bool {
		if q.isUnderWay || !isDue(now) {
			return false
		}
		q.isUnderWay, q.asked, q.saw = true, now, m.situation(now)
		q.paidUntil = now.Add(max(q.paidUntil.Sub(now), 0) + busyGap)
		return true
	})
	if !begins {
		return
	}
	go func() {
		defer close(done)
		m.inquire(ctx)
	}()
	select {
	case <-done:
	case <-time.After(moment):
	}
}

func (m *Monitor) inquire(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	// The run has logged the same warnings.
	status, err := m.askStatus(ctx, slog.New(slog.DiscardHandler))
	m.update(func(now time.Time) {
		q := &m.inquiry
		q.isUnderWay = false
		if err != nil {
			q.failure = err.Error()
			return
		}
		q.answer, q.answerOf, q.failure = status, q.asked, ""
		m.standing.adopt(status, m.batches)
		m.metrics.addParts(status)
		for _, p := range status.RecentBatches {
			m.rejects.add(p)
		}
		m.history.add(now, nil, m.standing.levels())
	})
}

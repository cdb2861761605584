package stream

import (
	"context"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
)

const (
	// With "trigger: 0s", an idle source is asked again after pauses that grow between these two.
	shortestPause, longestPause = 5 * time.Millisecond, 200 * time.Millisecond
	// takeoverInterval is how often an idle job looks for a newer run.
	takeoverInterval = 2 * time.Second
)

func (s *session) runTriggers(ctx context.Context) error {
	if s.run.bounded() {
		return s.runBounded(ctx)
	}
	interval, pause, checked := s.run.trigger.Interval, shortestPause, time.Now()
	for {
		started := time.Now()
		ran, err := s.trigger(ctx)
		if err != nil {
			return err
		}
		if ran {
			pause, checked = shortestPause, started
		} else if started.Sub(checked) >= takeoverInterval {
			if err := s.checkStillOwner(ctx); err != nil {
				return err
			}
			checked = started
		}
		// With no backlog, a batch that began now would only wait for this one, while newer records wait for it.
		if ran && s.last.Progress.Sources[0].Backlog == 0 {
			if err := s.publisher.wait(); err != nil {
				return err
			}
		}
		// As in Spark, triggers fall on multiples of the interval.
		next := started
		if interval > 0 {
			next = started.Add(interval - time.Duration(started.UnixNano())%interval)
		} else if !ran {
			next, pause = started.Add(pause), min(2*pause, longestPause)
		}
		if err := s.waitUntil(next); err != nil || s.run.stopped.Err() != nil {
			return err
		}
	}
}

func (s *session) checkStillOwner(ctx context.Context) error {
	if err := s.publisher.wait(); err != nil {
		return err
	}
	if err := s.run.lease.Check(ctx); err != nil {
		return err
	}
	s.run.failures = 0
	return nil
}

// waitUntil returns early if the run is stopped, or the batch being published fails.
func (s *session) waitUntil(next time.Time) error {
	timer := time.NewTimer(time.Until(next))
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
			return nil
		case <-s.run.stopped.Done():
			return nil
		case <-s.publisher.done:
			if err := s.publisher.wait(); err != nil {
				return err
			}
		}
	}
}

func (s *session) runBounded(ctx context.Context) error {
	for more := true; more; {
		ran, err := s.trigger(ctx)
		if err != nil {
			return err
		}
		more = ran && !s.run.trigger.Once
	}
	lastClose := s.engine.OpenWindows(s.last.Clock.Watermark).LastEnd
	if !s.run.Finalize || lastClose <= s.last.Clock.Watermark {
		return nil
	}
	return s.runBatch(ctx, &batch{started: time.Now(), input: &source.Range{Empty: true, End: s.last.End}, watermark: lastClose})
}

// trigger runs a batch if there is input, or if the watermark has work to do.
func (s *session) trigger(ctx context.Context) (ran bool, err error) {
	b := &batch{started: time.Now()}
	defer func() { release(b.input) }()
	if err := s.unlessStopped(func() error { return s.planInput(b) }); err != nil {
		return false, err
	}
	b.planned = time.Since(b.started)
	s.run.reportHealth(nil)

	input, last := b.input, &s.last.Clock
	caughtUp := input.Empty && len(input.Behind) == 0
	// A bounded run does not look past its first sample, so it cannot see silence after that.
	idle := caughtUp && (!s.run.bounded() || !s.meter.hadInput) && last.isIdle(s.job.Watermark, b.started)
	b.watermark = max(last.next(s.job.Watermark, input.Behind, b.started, idle).watermark, s.last.withheld(s.plan))
	// The clock always moves, so it starts a batch only to close something.
	closes := b.watermark > last.Watermark && s.plan.ClosesState() && (last.HadInput || b.watermark >= last.NextClose)
	if input.Empty && !input.Pinned && len(input.Seen) == 0 && !closes {
		return false, nil
	}
	rebuilds := s.last.rebuilds(s.plan)
	if err := s.runBatch(ctx, b); err != nil || !rebuilds || s.run.trigger.Once {
		return true, err
	}
	// The source must be opened again to get its limit back.
	return true, errStale
}

func (s *session) planInput(b *batch) (err error) {
	if b.input, s.firstInput = s.firstInput, nil; b.input == nil {
		b.input, err = s.source.Plan(s.sourceCtx)
	}
	return s.job.Blame("source", err)
}

package driver

import (
	"context"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/publish"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/spark/handover"
)

const (
	// With "trigger: 0s", an idle source is asked again after pauses that grow between these two.
	shortestPause, longestPause = 5 * time.Millisecond, 200 * time.Millisecond
	// takeoverInterval is how often an idle job looks for a newer run.
	takeoverInterval = 2 * time.Second
)

func (s *session) runTriggers(ctx context.Context) error {
	switch {
	case s.run.replay != nil:
		return s.runReplay(ctx)
	case s.catchingUp != nil:
		return s.catchUp(ctx)
	case s.run.trigger.IsBounded():
		return s.runBounded(ctx)
	default:
		return s.runAlways(ctx)
	}
}

func (s *session) runAlways(ctx context.Context) error {
	shortest, longest := s.idlePauses()
	interval, pause, checked := s.run.trigger.Interval, shortest, time.Now()
	if s.isContinuous() {
		interval = 0 // Each batch lasts that long itself.
	}
	for {
		started := time.Now()
		ran, err := s.trigger(ctx)
		if err != nil {
			return err
		}
		if ran {
			pause, checked = shortest, started
		} else if started.Sub(checked) >= takeoverInterval {
			if err := s.checkStillOwner(ctx); err != nil {
				return err
			}
			checked = started
		}
		// With no backlog, a batch that began now would only wait for this one, while newer records wait for it.
		hasBacklog := slices.ContainsFunc(s.last.Sources, func(source record.Source) bool { return source.Backlog > 0 })
		if ran && !hasBacklog && !s.isContinuous() {
			if err := s.publisher.Wait(); err != nil {
				return err
			}
		}
		// As in Spark, triggers fall on multiples of the interval.
		next := started
		if interval > 0 {
			next = started.Add(interval - time.Duration(started.UnixNano())%interval)
		} else if !ran {
			next, pause = started.Add(pause), min(2*pause, longest)
		}
		if err := s.waitUntil(next); err != nil || s.run.stopped.Err() != nil {
			return err
		}
	}
}

func (s *session) checkStillOwner(ctx context.Context) error {
	if err := s.publisher.Wait(); err != nil {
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
		case <-s.publisher.Done():
			if err := s.publisher.Wait(); err != nil {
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
	// What one step gives out as it closes, the next may hold back in turn.
	for more := s.run.Finalize; more; {
		var err error
		if more, err = s.finalize(ctx); err != nil {
			return err
		}
	}
	return nil
}

// trigger runs a batch if there is input, or if a watermark has work to do.
func (s *session) trigger(ctx context.Context) (ran bool, err error) {
	b := s.newBatch(time.Now())
	defer func() {
		for _, own := range b.supplies {
			pipeline.Release(own.Range)
		}
	}()
	if err := s.unlessStopped(func() error { return s.planInputs(b) }); err != nil {
		return false, err
	}
	b.Planned = time.Since(b.Started)
	s.run.reportHealth(nil)
	s.schedule(b)
	if !slices.ContainsFunc(b.turns, func(t turn) bool { return t.runs }) {
		return false, nil
	}
	rebuilds := handover.Rebuilds(&s.last.Record, s.Outputs[0].Plan)
	if err := s.runBatch(ctx, b); err != nil || !rebuilds || s.run.trigger.Once {
		return true, err
	}
	// The source must be opened again to get its limit back.
	return true, publish.ErrStale
}

// finalize runs a batch that closes all that is open, if anything is.
func (s *session) finalize(ctx context.Context) (ran bool, err error) {
	b := s.newBatch(time.Now())
	watermarks := make([]int64, len(b.turns))
	ofCohort := map[string]int64{}
	isSplit := false
	for i := range b.turns {
		t := &b.turns[i]
		last := s.engine.LastClose(i)
		t.runs, t.watermark = last > t.watermark, max(last, t.watermark)
		other, known := ofCohort[s.engine.Cohorts[i]]
		isSplit = isSplit || known && other != t.watermark
		ran = ran || t.runs
		watermarks[i] = t.watermark
		ofCohort[s.engine.Cohorts[i]] = t.watermark
	}
	if !ran {
		return false, nil
	}
	// Outputs that share state must part here, or one's watermark would make later rows late for another.
	if isSplit {
		if err := s.publisher.Wait(); err != nil {
			return false, err
		}
		s.engine = s.newEngine(watermarks)
		if err := s.loadState(ctx); err != nil {
			return false, err
		}
	}
	return true, s.runBatch(ctx, b)
}

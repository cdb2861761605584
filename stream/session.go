package stream

import (
	"context"
	"errors"
	"time"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/sinks"
)

// session is a run's open source, state and sinks, from one recovery to the next error.
type session struct {
	*query
	run        *runner
	checkpoint *checkpoint.Checkpoint
	engine     *operator.Engine
	lookups    *lookups
	mode       sinks.Mode
	publisher  *publisher
	// last is the newest batch that was computed, though perhaps not yet decided.
	last *decided
	// sourceCtx is ended by a stop that comes while the source is being asked what it has.
	sourceCtx context.Context
	endSource context.CancelFunc
	// firstInput is planned before the run takes the job over, so that a wrong source writes nothing.
	firstInput *source.Range
	meter      meter
	// lastStarted is when the session's previous batch began.
	lastStarted time.Time
}

func (r *runner) runSession(ctx context.Context) error {
	s := &session{run: r, meter: meter{report: r.Observer.Reading}}
	s.sourceCtx, s.endSource = context.WithCancel(ctx)
	defer s.close(ctx)
	if err := s.unlessStopped(func() error { return s.open(ctx) }); err != nil {
		return err
	}
	if err := s.takeOver(ctx); err != nil {
		return err
	}
	err := s.runTriggers(ctx)
	// The earlier batch's error comes first, and may be the cause of the later one's.
	if earlier := s.publisher.wait(); earlier != nil {
		return earlier
	}
	return err
}

// unlessStopped runs a step that a stop may cut short, because no batch is under way in it.
func (s *session) unlessStopped(step func() error) error {
	release := context.AfterFunc(s.run.stopped, s.endSource)
	err := step()
	if !release() {
		return context.Canceled
	}
	return err
}

// open does all that can be done without writing.
func (s *session) open(ctx context.Context) (err error) {
	r := s.run
	if s.query, err = openQuery(s.sourceCtx, r.job, r.Log); err != nil {
		return err
	}
	if s.checkpoint, err = openCheckpoint(s.sourceCtx, r.job); err != nil {
		return err
	}
	if s.last, err = latest(s.sourceCtx, s.checkpoint); err != nil {
		return s.job.Blame(checkpointKey(s.job), err)
	}
	if err := s.checkFit(s.last); err != nil {
		return err
	}
	output, mode, err := s.openOutput(ctx, s.checkpoint, false)
	if err != nil {
		return err
	}
	s.mode, s.publisher = mode, &publisher{query: s.query, checkpoint: s.checkpoint, output: output, onCommit: s.committed}
	if err := s.takeBack(ctx); err != nil {
		return err
	}
	s.emitAfter = max(s.emitAfter, s.last.withheld(s.plan))
	if err := s.prepare(s.sourceCtx); err != nil {
		// While another run is active, what was read may have been out of date.
		stale := s.checkUnchanged(ctx)
		if errors.Is(stale, errStale) {
			return stale
		}
		return unlessInDoubt(err, stale)
	}
	return nil
}

func (s *session) prepare(ctx context.Context) error {
	if !s.last.exists() {
		if err := s.publisher.checkUnclaimed(ctx); err != nil {
			return err
		}
	}
	s.engine = s.newEngine(s.run.Parallelism, nil)
	s.lookups = &lookups{query: s.query, engine: s.engine}
	if err := s.lookups.refresh(ctx, time.Now()); err != nil {
		return err
	}
	trigger := s.run.trigger
	if err := s.resume(ctx, s.checkpoint, s.last, source.Start{Bounded: s.run.bounded(), Unlimited: trigger.Once || s.last.rebuilds(s.plan)}); err != nil {
		return err
	}
	input, err := s.source.Plan(ctx)
	s.firstInput = input
	return s.job.Blame("source", err)
}

func (s *session) checkUnchanged(ctx context.Context) error {
	newest, err := latest(ctx, s.checkpoint)
	if err == nil && newest.mark() != s.last.mark() {
		return errStale
	}
	return err
}

// takeOver makes this run the job's owner, finishes the last batch and loads the state.
func (s *session) takeOver(ctx context.Context) (err error) {
	r := s.run
	if r.lease == nil {
		if r.lease, err = s.checkpoint.BeginRun(ctx); err != nil {
			return s.job.Blame(checkpointKey(s.job), err)
		}
		// An older run decides and then looks for a newer one. This run did the
		// two the other way round, so at least one of them sees the other.
		if err := s.checkUnchanged(ctx); err != nil {
			return err
		}
	}
	s.publisher.lease = r.lease
	if err := s.publisher.recover(ctx, s.last); err != nil {
		return err
	}
	return loadState(ctx, s.checkpoint, s.engine, s.last)
}

// committed runs on the publisher's goroutine.
func (s *session) committed(ctx context.Context, d *decided, progress Progress) {
	s.run.failures = 0
	if d.End != nil {
		s.source.Committed(ctx, d.End)
	}
	if s.run.Observer.Batch != nil && !d.Reset {
		s.run.Observer.Batch(progress)
	}
}

func (s *session) close(ctx context.Context) {
	release(s.firstInput)
	if s.query != nil {
		s.source.Close()
	}
	s.endSource()
	if s.publisher != nil {
		s.publisher.close(ctx)
	}
}

func release(input *source.Range) {
	if input != nil && input.Release != nil {
		input.Release()
	}
}

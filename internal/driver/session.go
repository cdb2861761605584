package driver

import (
	"context"
	"errors"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/driver/statefiles"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/publish"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/spark/handover"
)

// session is a run's open sources, state and sinks, from one recovery to the next error.
type session struct {
	*pipeline.Pipeline
	run        *runner
	checkpoint *checkpoint.Checkpoint
	publisher  *publish.Publisher
	// last is the newest batch that was computed, though perhaps not yet decided.
	last *pipeline.Aligned
	// catchingUp is the one output that runs while it reads again what the others have read, or nil.
	catchingUp *pipeline.Output
	inputs     []*input
	engine     *engine
	files      *statefiles.Files

	// sourceCtx is ended by a stop that comes while the sources are being asked what they have.
	sourceCtx context.Context
	endSource context.CancelFunc
	meter     pipeline.Meter
	// lastStarted is when the session's previous batch began.
	lastStarted time.Time
}

func (r *runner) runSession(ctx context.Context) error {
	s := &session{run: r, meter: pipeline.Meter{Report: r.Observer.Reading}}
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
	if earlier := s.publisher.Wait(); earlier != nil {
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
	if s.Pipeline, err = pipeline.Open(s.sourceCtx, r.job, r.Log); err != nil {
		return err
	}
	s.Console, s.files = r.Console, s.NewStateFiles(ctx)
	if s.checkpoint, err = pipeline.OpenCheckpoint(s.sourceCtx, r.job); err != nil {
		return err
	}
	if s.last, err = pipeline.Latest(s.sourceCtx, r.job, s.checkpoint); err != nil {
		return err
	}
	if err := s.CheckFit(s.last, r.SourceMoved); err != nil {
		return err
	}
	if s.publisher, err = publish.Open(ctx, s.Pipeline, s.checkpoint); err != nil {
		return err
	}
	s.publisher.Lease = r.lease
	err = handover.TakeBack(ctx, s.publisher, s.last)
	r.lease, s.publisher.OnCommit = s.publisher.Lease, s.committed
	if err != nil {
		return err
	}
	if err := s.prepare(s.sourceCtx); err != nil {
		// While another run is active, what was read may have been out of date.
		stale := s.checkUnchanged(ctx)
		if errors.Is(stale, publish.ErrStale) {
			return stale
		}
		return publish.UnlessInDoubt(err, stale)
	}
	return nil
}

// prepare looks at the sinks, lookups and sources before the run takes the job over, so that a wrong one writes
// nothing.
func (s *session) prepare(ctx context.Context) error {
	for i, target := range s.publisher.Targets {
		if !s.last.IsAdded[i] {
			continue
		}
		if err := s.publisher.CheckUnclaimed(ctx, target); err != nil {
			return err
		}
	}
	first := s.Outputs[0]
	first.EmitAfter = max(first.EmitAfter, handover.Withheld(&s.last.Record, first.Plan))
	s.findCatchUp()
	if s.catchingUp != nil && slices.ContainsFunc(s.last.MovedFrom, func(from string) bool { return from != "" }) {
		return failure.Permanentf("a source cannot move while the output %s catches up; "+
			"run the job at the old place until it has", s.catchingUp.Name)
	}
	s.engine = s.newEngine(nil)
	if err := s.engine.RefreshLookups(ctx, time.Now()); err != nil {
		return err
	}
	for _, source := range pipeline.SourcesOf(s.engine.Outputs) {
		if err := s.addInput(ctx, source); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) checkUnchanged(ctx context.Context) error {
	newest, err := record.Latest(ctx, s.checkpoint)
	if err == nil && !newest.Is(&s.last.Decided) {
		return publish.ErrStale
	}
	return err
}

// takeOver makes this run the job's owner, finishes the last batch and loads the state.
func (s *session) takeOver(ctx context.Context) error {
	if s.run.lease == nil {
		if err := s.publisher.TakeOver(ctx); err != nil {
			return err
		}
		s.run.lease = s.publisher.Lease
		// An older run decides and then looks for a newer one. This run did the
		// two the other way round, so at least one of them sees the other.
		if err := s.checkUnchanged(ctx); err != nil {
			return err
		}
	}
	if err := s.publisher.Recover(ctx, s.last); err != nil {
		return err
	}
	s.logNotes()
	return s.loadState(ctx)
}

// logNotes says, once in a run, what a user would not expect of it.
func (s *session) logNotes() {
	if s.run.hasWarned {
		return
	}
	s.run.hasWarned = true
	for i, o := range s.Outputs {
		for _, warning := range o.Plan.Warnings() {
			s.Log.Warn(warning, "output", o.Name)
		}
		if horizon := s.last.Outputs[i].Horizon; horizon != nil && s.last.Outputs[i].IsFresh {
			s.Log.Info("the output begins at the job's position, and withholds the windows that earlier records could "+
				"have fallen in; ingest backfill writes them once they have closed",
				"output", o.Name, "earlier_records_up_to", progress.FormatMicros(*horizon))
		}
	}
	for _, removed := range s.last.Removed {
		s.Log.Info("the job no longer has an output; its state goes with the next batch", "output", removed.Name)
	}
}

// committed runs on the publisher's goroutine.
func (s *session) committed(ctx context.Context, d *record.Decided, report progress.Progress) {
	s.run.failures = 0
	for _, in := range s.inputs {
		if end := d.Sources[in.Index].End; end != nil && s.catchingUp == nil {
			in.Input.Committed(ctx, end)
		}
	}
	if s.run.Observer.Batch != nil && !d.Reset {
		s.run.Observer.Batch(report)
	}
}

func (s *session) close(ctx context.Context) {
	for _, in := range s.inputs {
		pipeline.Release(in.planned)
	}
	if s.Pipeline != nil {
		s.Close()
		s.files.Close()
	}
	s.endSource()
	if s.publisher != nil {
		s.publisher.Close(ctx)
	}
}

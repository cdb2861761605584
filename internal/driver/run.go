package driver

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/publish"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
)

// Options change how a job runs. The zero value runs it as its file says.
type Options struct {
	// AvailableNow processes the input that is there and returns, whatever the job's trigger.
	AvailableNow bool
	// Finalize ends a bounded run by closing every open window.
	Finalize bool
	// SourceMoved lets a source go on at another place, once it has shown that it holds the same input.
	SourceMoved bool
	// Parallelism overrides the job's when it is positive.
	Parallelism int
	// Stop, once closed, ends the run after the current batch.
	Stop <-chan struct{}
	// Log takes warnings and notes. Nil means slog.Default().
	Log *slog.Logger
	// Console is where a console sink prints. Nil means standard output.
	Console  io.Writer
	Observer progress.Observer
	// replay is nil unless the run is one.
	replay *replaying
}

// runner is one run: what outlasts its sessions.
type runner struct {
	Options
	job     *job.Job
	trigger job.Trigger
	id      string
	// stopped ends when Stop closes.
	stopped context.Context
	// lease is nil until the run has taken the job over.
	lease *checkpoint.Run
	// failures counts the sessions that failed since a batch last committed or the sources were idle.
	failures int
	// hasWarned is set once the plans' warnings are in the log.
	hasWarned bool
}

// Run runs a job. A bounded run returns when its input is done, and fails at
// the first error. An always-on run retries what may pass, and returns nil once
// it is stopped. Ending ctx ends either at once, which is safe.
func Run(ctx context.Context, j *job.Job, options Options) error {
	r := &runner{Options: options, job: j, trigger: j.Trigger, id: uuid.NewString()}
	r.Log = cmp.Or(r.Log, slog.Default())
	r.Parallelism = pipeline.Workers(j, r.Parallelism)
	if r.AvailableNow {
		r.trigger = job.Trigger{AvailableNow: true}
	}
	if r.Finalize && !r.trigger.IsBounded() {
		return failure.Permanentf("--finalize ends a bounded run, and this job is always on; add --available-now")
	}
	stopped, stop := context.WithCancel(ctx)
	defer stop()
	r.stopped = stopped
	go func() {
		select {
		case <-r.Stop:
			stop()
		case <-stopped.Done():
		}
	}()
	return r.runSessions(ctx)
}

func (r *runner) runSessions(ctx context.Context) error {
	for {
		err := r.runSession(ctx)
		if err == nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		err = publish.UnlessTakenOver(ctx, r.lease, err)
		switch {
		case errors.Is(err, failure.ErrTakenOver):
			return err
		case errors.Is(err, publish.ErrStale) || errors.Is(err, checkpoint.ErrDecided):
			continue
		case r.stopped.Err() != nil && errors.Is(err, context.Canceled):
			return r.stoppedEarly()
		}
		publish.NoteFailure(ctx, r.lease, r.job.Redact(err.Error()))
		if failure.IsPermanent(err) || r.trigger.IsBounded() || r.stopped.Err() != nil {
			return err
		}
		if !r.waitToRetry(r.job.RedactError(err)) {
			return ctx.Err()
		}
	}
}

// waitToRetry reports whether the run should try again.
func (r *runner) waitToRetry(err error) bool {
	const first, longest = 250 * time.Millisecond, 30 * time.Second
	wait := min(first<<min(r.failures, 10), longest)
	r.failures++
	r.Log.Warn("the job failed, and will go on from its checkpoint",
		"error", err, "attempt", r.failures, "retry_in", wait)
	r.reportHealth(err)
	if r.Observer.Retry != nil {
		r.Observer.Retry(r.failures, wait)
	}
	select {
	case <-time.After(wait):
	case <-r.stopped.Done():
	}
	return r.stopped.Err() == nil
}

// stoppedEarly returns the result of a run that was told to stop.
func (r *runner) stoppedEarly() error {
	if r.trigger.IsBounded() {
		return failure.ErrInterrupted
	}
	return nil
}

func (r *runner) reportHealth(err error) {
	if r.Observer.Health != nil {
		r.Observer.Health(err)
	}
}

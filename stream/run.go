package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"github.com/google/uuid"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/failure"
)

// RunOptions change how a job runs. The zero value runs it as its file says.
type RunOptions struct {
	// AvailableNow processes the input that is there and returns, whatever the job's trigger.
	AvailableNow bool
	// Finalize ends a bounded run by closing every open window.
	Finalize bool
	// Parallelism overrides the job's when it is positive.
	Parallelism int
	// Stop, once closed, ends the run after the current batch.
	Stop <-chan struct{}
	// Log takes warnings and notes. Nil means slog.Default().
	Log *slog.Logger
	// Observer hears how the run goes.
	Observer Observer
}

// Observer holds functions that a run calls, from any goroutine. Each may be nil.
type Observer struct {
	// Batch is called after each batch commits, in order.
	Batch func(Progress)
	// Reading is called as input is read, with how much is done of what is known to wait, in the source's own unit.
	Reading func(records, done, total int64)
	// Health is called with nil after each look at the source, and with each error that the run will retry.
	Health func(error)
}

// Bounded reports whether the job's own trigger makes a run end by itself.
func (j *Job) Bounded() bool { return j.settings.Trigger.AvailableNow || j.settings.Trigger.Once }

// Name returns the job's name.
func (j *Job) Name() string { return j.settings.Name }

var (
	errInterrupted = errors.New("the run was interrupted before it had read all of its input; run it again to go on")
	// errStale means that the checkpoint moved on under a session, which is no fault.
	errStale = errors.New("the checkpoint has a newer batch")
)

// runner is one run: what outlasts its sessions.
type runner struct {
	RunOptions
	job     *job.Job
	trigger job.Trigger
	id      string
	// stopped ends when Stop closes.
	stopped context.Context
	// lease is nil until the run has taken the job over.
	lease *checkpoint.Run
	// failures counts the sessions that failed since a batch last committed or the source was idle.
	failures int
}

// Run runs the job. A bounded run returns when its input is done, and fails at
// the first error. An always-on run retries what may pass, and returns nil once
// it is stopped. Ending ctx ends either at once, which is safe.
func (j *Job) Run(ctx context.Context, options RunOptions) error {
	r := &runner{RunOptions: options, job: j.settings, trigger: j.settings.Trigger, id: uuid.NewString()}
	r.Log = cmp.Or(r.Log, slog.Default())
	r.Parallelism = workerCount(j.settings, r.Parallelism)
	if r.AvailableNow {
		r.trigger = job.Trigger{AvailableNow: true}
	}
	if r.Finalize && !r.bounded() {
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

func workerCount(j *job.Job, override int) int {
	// More workers than this only cost memory.
	most := max(64, runtime.GOMAXPROCS(0))
	return min(cmp.Or(max(override, 0), j.Parallelism, runtime.GOMAXPROCS(0)), most)
}

func (r *runner) bounded() bool { return r.trigger.AvailableNow || r.trigger.Once }

func (r *runner) runSessions(ctx context.Context) error {
	for {
		err := r.runSession(ctx)
		if err == nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		switch err = unlessTakenOver(ctx, r.lease, err); {
		case errors.Is(err, failure.ErrTakenOver):
			return err
		case errors.Is(err, errStale) || errors.Is(err, checkpoint.ErrDecided):
			continue
		case r.stopped.Err() != nil && errors.Is(err, context.Canceled):
			return r.stoppedEarly()
		}
		r.noteFailure(ctx, err)
		if failure.IsPermanent(err) || r.bounded() || r.stopped.Err() != nil {
			return err
		}
		wait := backoff(r.failures)
		r.failures++
		r.Log.Warn("the job failed, and will go on from its checkpoint", "error", err, "attempt", r.failures, "retry_in", wait)
		r.reportHealth(err)
		if !sleep(r.stopped, wait) {
			return ctx.Err()
		}
	}
}

// unlessTakenOver returns err, unless a newer run has begun. That explains most
// surprises, such as a pruned file or a moved mark. lease may be nil.
func unlessTakenOver(ctx context.Context, lease *checkpoint.Run, err error) error {
	if err == nil || lease == nil || errors.Is(err, failure.ErrTakenOver) {
		return err
	}
	taken := lease.Check(ctx)
	if errors.Is(taken, failure.ErrTakenOver) {
		return taken
	}
	return unlessInDoubt(err, taken)
}

// unlessInDoubt returns err, but as one to retry if an outage kept us from looking for another run.
func unlessInDoubt(err, lookErr error) error {
	if lookErr == nil || failure.IsPermanent(lookErr) || !failure.IsPermanent(err) {
		return err
	}
	return fmt.Errorf("%s\nAnother run may be the cause, but the checkpoint cannot be read: %w", err.Error(), lookErr)
}

// noteFailure leaves the error for ingest status, if the checkpoint can be reached.
func (r *runner) noteFailure(ctx context.Context, err error) {
	const patience = 2 * time.Second
	if r.lease != nil {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_ = r.lease.NoteFailure(ctx, r.job.Redact(err.Error())) // The log has it too.
	}
}

// stoppedEarly returns the result of a run that was told to stop.
func (r *runner) stoppedEarly() error {
	if r.bounded() {
		return errInterrupted
	}
	return nil
}

func (r *runner) reportHealth(err error) {
	if r.Observer.Health != nil {
		r.Observer.Health(err)
	}
}

func backoff(failures int) time.Duration {
	const first, longest = 250 * time.Millisecond, 30 * time.Second
	return min(first<<min(failures, 10), longest)
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

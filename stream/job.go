package stream

import (
	"context"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"lakehouse.example/ingest/internal/driver"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/progress"
)

// Job is a job file that has been read.
type Job struct {
	settings *job.Job
	// runs counts those under way, so that Status does not advise starting one.
	runs atomic.Int32
}

// Load reads a job file. Its error lists every mistake in the file's keys and
// values, with their lines. The queries are checked when the job is run or checked.
// A job with a catalog asks it here for the tables that it names.
func Load(path string) (*Job, error) { return Extensions{}.Load(path) }

// Name returns the job's name.
func (j *Job) Name() string { return j.settings.Name }

// Bounded reports whether the job's own trigger makes a run end by itself.
func (j *Job) Bounded() bool { return j.settings.Trigger.IsBounded() }

// Continuous reports whether the job has the continuous trigger.
func (j *Job) Continuous() bool { return j.settings.Trigger.Continuous }

// Interval returns the time from one trigger to the next. It is zero for a job that does not wait.
func (j *Job) Interval() time.Duration { return j.settings.Trigger.Interval }

// MemoryLimit returns the job's memory_limit, or the default, in bytes.
func (j *Job) MemoryLimit() int64 { return pipeline.MemoryLimit(j.settings) }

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
	// SourceMoved lets a source go on at another place, once it has shown that it holds the same input.
	SourceMoved bool
	// Console is where a console sink prints. Nil means standard output.
	Console io.Writer
}

// Observer holds functions that a run calls, from any goroutine. Each may be nil.
type Observer struct {
	// Batch is called after each batch commits, in order.
	Batch func(Progress)
	// Reading is called as input is read, with how much is done of what is known to wait, in the sources' own units.
	Reading func(records, done, total int64)
	// Health is called with nil after each look at the sources, and with each error that the run will retry.
	Health func(error)
	// Retry follows such an error. It says how many tries in a row have failed, and how long it is until the next.
	Retry func(failures int, wait time.Duration)
	// Begin is called when a batch has been planned. The one before it may still be on its way to the sinks.
	Begin func(batch int64)
}

func (o Observer) internal() progress.Observer {
	observer := progress.Observer{Reading: o.Reading, Health: o.Health, Retry: o.Retry, Begin: o.Begin}
	if o.Batch != nil {
		observer.Batch = func(p progress.Progress) { o.Batch(newProgress(p)) }
	}
	return observer
}

// Run runs the job. A bounded run returns when its input is done, and fails at
// the first error. An always-on run retries what may pass, and returns nil once
// it is stopped. Ending ctx ends either at once, which is safe.
func (j *Job) Run(ctx context.Context, options RunOptions) error {
	j.runs.Add(1)
	defer j.runs.Add(-1)
	return driver.RunWithCatalog(ctx, j.settings, driver.Options{
		AvailableNow: options.AvailableNow, Finalize: options.Finalize, SourceMoved: options.SourceMoved,
		Parallelism: options.Parallelism, Stop: options.Stop, Log: options.Log, Console: options.Console,
		Observer: options.Observer.internal(),
	})
}

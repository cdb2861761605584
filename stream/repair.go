package stream

import (
	"context"
	"log/slog"

	"lakehouse.example/ingest/internal/admin"
)

// ResetOptions say how a new generation begins.
type ResetOptions struct {
	// Start is "earliest", "latest", "current" for where the checkpoint is, a time,
	// Kafka offsets as JSON, or a Delta version. Empty means where a new job would start.
	Start string
	// TruncateOutput deletes the sink's rows. Otherwise they stay.
	TruncateOutput bool
	// Confirm is told what will happen, before anything does. An error from it ends the reset. It may be nil.
	Confirm func(steps []string) error
	// Log may be nil.
	Log *slog.Logger
	// Output names the one output that starts anew. Empty means all.
	Output string
	// OnlyIfNew refuses the reset if the job has written to that output's sink.
	OnlyIfNew bool
	// Force goes on even if rows would be lost for good, or replaced by partial ones.
	Force bool
}

// Reset starts a new generation of one output or of all, with no state and no watermark, and takes the
// job over from any run. It is one empty batch, so it is safe to kill and repeat.
func (j *Job) Reset(ctx context.Context, options ResetOptions) error {
	return admin.Reset(ctx, j.settings, admin.ResetOptions(options))
}

// BackfillOptions say what to recompute.
type BackfillOptions struct {
	// From and To bound the event time, From included. They are in the job's zone unless they name one.
	From, To string
	// Force goes on even if rows would be lost, doubled or brought back.
	Force bool
	// Parallelism overrides the job's when it is positive.
	Parallelism int
	// Confirm is told what will happen, before anything does. An error from it ends the backfill. It may be nil.
	Confirm func(steps []string) error
	// Reading is as in [Observer].
	Reading func(records, done, total int64)
	// Log may be nil.
	Log *slog.Logger
	// Output names the output. It may be empty if the job has one.
	Output string
	// Folders are globs under a files source's path. If there are any, only they are read.
	Folders []string
	// Ask is told of outcomes that may be intended, such as fewer rows than before. An error from it ends the
	// backfill. If it is nil, they take Force.
	Ask func(questions []string) error
}

// Backfill recomputes the whole, closed windows (or the rows) of a range of event time, and replaces them in one
// output's sink in one commit. No record is late for it. It returns what it read and wrote, and the first record
// of the range that it left out for each reason.
func (j *Job) Backfill(ctx context.Context, options BackfillOptions) (Rows, []Rejected, error) {
	rows, leftOut, err := admin.Backfill(ctx, j.settings, admin.BackfillOptions(options))
	return Rows(rows), newRejected(leftOut), err
}

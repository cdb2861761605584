package stream

import (
	"context"
	"log/slog"

	"lakehouse.example/ingest/internal/driver"
	"lakehouse.example/ingest/internal/report/progress"
)

// ReplayOptions say which rejected records to feed to a job again.
type ReplayOptions struct {
	// Reasons are any of malformed, error and future. None means all three. Late records are only ever counted.
	Reasons []string
	// DryRun only counts the records, and changes nothing.
	DryRun bool
	// Log may be nil.
	Log *slog.Logger
}

// Replayed says what became of rejected records, or after a dry run what would be fed.
type Replayed struct {
	// Records counts those that were fed, each once for all its outputs.
	Records int64 `json:"records"`
	// NotKept counts those whose bytes were not kept, or no longer say all that is read of them.
	NotKept int64 `json:"not_kept"`
	// Strays counts the rejects of a source or an output that the job no longer has under that name.
	Strays  int64            `json:"strays"`
	Outputs []OutputReplayed `json:"outputs"`
}

// OutputReplayed is one output's part of a Replayed.
type OutputReplayed struct {
	Name    string `json:"name"`
	Records int64  `json:"records"`
	// Bad counts those that failed again, and are back in the rejects table.
	Bad int64 `json:"bad"`
	// Late counts the records that are too late for the output, now or when they were first read.
	Late int64 `json:"late"`
	// Examples are the first few of both kinds.
	Examples []Rejected `json:"examples,omitempty"`
	// From and To, unless empty, are a range for [Job.Backfill] that holds the records which are late now.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Replay feeds rejected records to the job again, after it or its schema was mended, each only to the output that
// rejected it. It is one batch, which moves no watermark, so it is exactly once and safe to kill and repeat.
// If there is anything to feed, it takes the job over from any run.
func (j *Job) Replay(ctx context.Context, options ReplayOptions) (Replayed, error) {
	r, err := driver.Replay(ctx, j.settings, driver.ReplayOptions(options))
	outputs := each(r.Outputs, func(o progress.OutputReplay) OutputReplayed {
		return OutputReplayed{o.Name, o.Records, o.Bad, o.Late, newRejected(o.Examples), o.From, o.To}
	})
	return Replayed{Records: r.Records, NotKept: r.NotKept, Strays: r.Strays, Outputs: outputs}, err
}

package stream

import (
	"context"
	"log/slog"

	"lakehouse.example/ingest/internal/admin"
)

// Review is what [Check] learned. A part is empty if a problem kept it from being checked.
// Plan, Columns, Sample and Sink are those of the first output.
type Review struct {
	Plan    []string `json:"plan"`
	Columns []Column `json:"columns"`
	Sample  *Sample  `json:"sample,omitempty"`
	Sink    string   `json:"sink,omitempty"`
	// Checkpoint says how the job goes on from it.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Outputs are in the job file's order, and Steps is the graph of them all.
	Outputs []OutputReview `json:"outputs,omitempty"`
	Steps   []Step         `json:"steps,omitempty"`
	// Warnings are about what may be intended.
	Warnings []string `json:"warnings,omitempty"`
}

// OutputReview is one output's part of a Review.
type OutputReview struct {
	Name string `json:"name"`
	// Plan has a line for each step, in the order that rows take.
	Plan    []string `json:"plan"`
	Columns []Column `json:"columns"`
	Sample  *Sample  `json:"sample,omitempty"`
	// Sink says what a batch does to the sink.
	Sink string `json:"sink,omitempty"`
}

// Column is a column of an output: its Name, and its SQL Type.
type Column admin.Column

// Sample is what a query makes of some input, with every window closed at its end.
type Sample struct {
	Counts Rows `json:"counts"`
	// Rows are the first few, as text in the job's zone. A null is NULL.
	Rows     [][]string `json:"rows"`
	Rejected []Rejected `json:"rejected,omitempty"`
}

// Check reads a job file, connects to all that it names, and tries the queries on
// some input. It writes nothing. The error lists every problem, with its line. log may be nil.
func Check(ctx context.Context, path string, log *slog.Logger) (Review, error) {
	return Extensions{}.Check(ctx, path, log)
}

// CheckOffline is as much of [Check] as needs no server, credential or checkpoint.
func CheckOffline(ctx context.Context, path string, log *slog.Logger) (Review, error) {
	return Extensions{}.CheckOffline(ctx, path, log)
}

func newReview(r admin.Review) Review {
	review := Review{
		Checkpoint: r.Checkpoint, Outputs: each(r.Outputs, newOutputReview), Steps: newSteps(r.Steps),
		Warnings: r.Warnings,
	}
	if len(review.Outputs) > 0 {
		first := review.Outputs[0]
		review.Plan, review.Columns, review.Sample, review.Sink = first.Plan, first.Columns, first.Sample, first.Sink
	}
	return review
}

func newOutputReview(o admin.OutputReview) OutputReview {
	review := OutputReview{
		Name: o.Name, Plan: o.Plan, Columns: each(o.Columns, func(c admin.Column) Column { return Column(c) }),
		Sink: o.Sink,
	}
	if s := o.Sample; s != nil {
		review.Sample = &Sample{Counts: Rows(s.Counts), Rows: s.Rows, Rejected: newRejected(s.Rejected)}
	}
	return review
}

package admin

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/admin/repair"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/sinks"
)

// BackfillOptions say what to recompute. Package stream describes the fields.
type BackfillOptions struct {
	From, To    string
	Force       bool
	Parallelism int
	Confirm     func(steps []string) error
	Reading     func(records, done, total int64)
	Log         *slog.Logger
	Output      string
	Folders     []string
	Ask         func(questions []string) error
}

// backfill is a backfill under way. It reads the checkpoint's batches and never writes one.
type backfill struct {
	*pipeline.Pipeline
	options    BackfillOptions
	output     *pipeline.Output
	plan       *plan.Plan
	checkpoint *checkpoint.Checkpoint
	sink       *sinks.Sink
	// last is the job's newest committed batch, and entry the output's part of it.
	last  *pipeline.Aligned
	entry *record.Output
	span  plan.Span
	// leftOut describes the parts of the asked range that are not in span.
	leftOut []string
	// inputs follows the output's sources.
	inputs []*surveyed
	// tally accounts for the records of the span. It and written are nil until they have been read.
	tally   *pipeline.Tally
	written *rowCounter
	// keys may be nil.
	keys *spanKeys
}

// Backfill recomputes the whole, closed windows (or the rows) of a range of event time, and replaces them in one
// output's sink in one commit. No record is late for it. It returns what it read and wrote, and the first record
// of the range that it left out for each reason.
func Backfill(ctx context.Context, j *job.Job, options BackfillOptions) (progress.Rows, []progress.Rejected, error) {
	p, err := pipeline.Open(ctx, j, options.Log)
	if err != nil {
		return progress.Rows{}, nil, err
	}
	defer p.Close()
	b := &backfill{Pipeline: p, options: options}
	if err = b.prepare(ctx); err == nil {
		err = b.run(ctx)
	}
	if b.tally == nil {
		return progress.Rows{}, nil, err
	}
	rows := b.tally.Rows(0)
	rows.Written = b.written.rows()
	if first := b.inputs[0].survey; len(b.inputs) == 1 && first != nil {
		rows.Read = first.Read
	}
	for _, input := range b.inputs {
		if input.survey != nil {
			rows.Duplicate += input.survey.Repeats
		}
	}
	return rows, b.tally.Examples(0, 1, pipeline.BadReasons...), err
}

func (b *backfill) prepare(ctx context.Context) (err error) {
	if b.output, err = b.ChooseOutput(b.options.Output); err != nil {
		return err
	}
	b.plan = b.output.Plan
	for _, s := range b.output.Sources {
		if !s.CanReplay() {
			return failure.Permanentf("a %s source cannot be read again, so it cannot be backfilled", s.Type)
		}
		if s.Changes != nil {
			return failure.Permanentf("the rows of %s change, so no range of time can be computed as it was; "+
				"compute the whole output anew with ingest reset --truncate-output --start earliest", s.Name)
		}
	}
	readsFiles := slices.ContainsFunc(b.output.Sources, func(s *pipeline.Source) bool { return s.Type == "files" })
	if len(b.options.Folders) > 0 && !readsFiles {
		return failure.Permanentf("--folders is for a files source, and the output reads none")
	}
	if b.checkpoint, err = pipeline.OpenCheckpoint(ctx, b.Job); err != nil {
		return err
	}
	if b.last, err = b.lastCommitted(ctx); err != nil {
		return err
	}
	b.entry = &b.last.Outputs[b.output.Index]
	switch {
	case b.last.IsWithSpark():
		return failure.Permanentf("the job is with Spark, and the two engines never write at once; " +
			"take it back with ingest run, and then backfill")
	case len(b.entry.CatchUp) > 0:
		return failure.Permanentf("the output %s is still reading its input again; let the job finish that",
			b.output.Name)
	}
	return b.chooseSpan()
}

func (b *backfill) run(ctx context.Context) (err error) {
	if b.sink, err = b.OpenSink(ctx, b.output, b.checkpoint, false); err != nil {
		return err
	}
	defer b.sink.Close(ctx)
	if b.keys, err = b.newSpanKeys(); err != nil {
		return err
	}
	fill := func(write func(arrow.RecordBatch) error) error {
		if err := b.surveySources(ctx); err != nil {
			return err
		}
		if err := b.recompute(ctx, write); err != nil {
			return err
		}
		if err := b.checkNothingWaits(ctx, "nothing was changed"); err != nil {
			return err
		}
		return b.approve(ctx)
	}
	if err := b.sink.Backfill(ctx, b.span.Column, b.span.From, b.span.To, fill); err != nil {
		return err
	}
	if err := b.noteRedated(ctx); err != nil {
		return fmt.Errorf("the range was replaced, but the checkpoint could not note it; run this again: %w", err)
	}
	// A database's commit notices only a change in the range's count of rows, and not a row that the job replaced.
	if err := b.checkNothingWaits(ctx, "the range was replaced, but may lack them"); err != nil {
		return err
	}
	return b.checkKeysStand(ctx)
}

// lastCommitted waits a little for a running job to finish the batch that it has decided.
func (b *backfill) lastCommitted(ctx context.Context) (*pipeline.Aligned, error) {
	const tries, pause = 60, 250 * time.Millisecond
	last, err := pipeline.Latest(ctx, b.Job, b.checkpoint)
	if err != nil {
		return nil, err
	}
	if last.IsAdded[b.output.Index] {
		return nil, failure.Permanentf("%sthe job has not run yet, so there is nothing to replace; "+
			"use ingest run, with --available-now to stop at the end", b.PrefixOf(b.output))
	}
	for range tries {
		if commit, err := record.ReportOf(ctx, b.checkpoint, &last.Decided); err != nil || commit != nil {
			return last, err
		}
		time.Sleep(pause)
	}
	return nil, fmt.Errorf("batch %d of the job is decided and not yet published; "+
		"let the job finish it, and run the backfill again", last.ID)
}

// hasPositions is false if a source has moved, so that nobody knows what the job has yet to read of it.
func (b *backfill) hasPositions() bool {
	return !slices.ContainsFunc(b.output.Sources,
		func(s *pipeline.Source) bool { return b.last.MovedFrom[s.Index] != "" })
}

func (b *backfill) chooseSpan() error {
	from, err := pipeline.ParseTime(b.Job, b.options.From)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	to, err := pipeline.ParseTime(b.Job, b.options.To)
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	if from >= to {
		return failure.Permanentf("--from must be before --to")
	}
	whole, err := b.plan.SpanOf(from, to)
	if err != nil {
		return b.Job.Blame(b.output.QueryKey, failure.Permanentf("cannot backfill: %w", err))
	}
	b.span = whole
	watermark := describeWatermark(b.entry.Clock.Watermark)
	// Where rows can still be added to the past, checkNothingWaits stands in for the watermark.
	if b.plan.HoldsRows() || !b.hasPositions() {
		if b.span, err = b.plan.SpanOf(from, max(from, min(to, b.closedUpTo(whole.Lag)))); err != nil {
			return err
		}
	}
	if b.span.End <= b.span.Start {
		return failure.Permanentf("no whole, closed window lies between %s and %s (the job's watermark is %s); "+
			"widen the range, or let the job close its windows first", b.options.From, b.options.To, watermark)
	}
	b.leaveOut(from, b.span.Start, "which is part of a window that starts before --from")
	if b.span.End < whole.End {
		b.leaveOut(b.span.End, to, "which is still open, since the watermark is "+watermark+
			"; backfill it once it has closed")
	} else {
		b.leaveOut(b.span.End, to, "which is part of a window that ends after --to")
	}
	return b.checkSessionsClosed()
}

// closedUpTo returns the event time up to which the job has written all that it will.
func (b *backfill) closedUpTo(lag int64) int64 {
	if b.entry.Clock.Watermark == state.Beginning || lag == plan.Forever {
		return state.Beginning
	}
	return b.entry.Clock.Watermark - lag
}

func (b *backfill) leaveOut(from, to int64, why string) {
	if from < to {
		b.leftOut = append(b.leftOut,
			fmt.Sprintf("LEAVE OUT %s up to %s, %s", progress.FormatMicros(from), progress.FormatMicros(to), why))
	}
}

// approve shows what would be removed and put back, and fails unless that is safe or accepted.
func (b *backfill) approve(ctx context.Context) error {
	mark, others, err := b.sink.Inspect(ctx, nil)
	if err != nil {
		return b.BlameSink(b.output, err)
	}
	// The sink's commit notices only a reset that comes after the replacement has begun.
	if mark.Generation > b.entry.Generation {
		return failure.Permanentf("the sink has been through a later reset than the job's batch %d, so nothing was "+
			"changed; let the job catch up, and run the backfill again if it is still needed", b.last.ID)
	}
	old, err := b.sink.Count(ctx, b.span.Column, b.span.From, b.span.To, b.written.sumColumn)
	if err != nil {
		return b.BlameSink(b.output, err)
	}
	if b.options.Confirm != nil {
		if err := b.options.Confirm(b.steps(old)); err != nil {
			return err
		}
	}
	concerns := b.weigh(old).Concerns()
	concerns.Losses = append(b.lossesOfTheJob(others), concerns.Losses...)
	return concerns.Settle(b.options.Force, b.options.Ask)
}

func (b *backfill) weigh(old sinks.Contents) repair.Backfill {
	aggregates := b.plan.Aggregate != nil
	weighed := repair.Backfill{
		Old: old, Rows: b.written.rows(), Sum: b.written.sum, Rejected: progress.Rejects(b.tally.Rows(0)),
		Aggregates: aggregates, Written: b.entry.Totals.Written,
		Overwrites: len(b.written.key) > 0 && (!aggregates || b.keys != nil || b.written.repeatsKeys()),
	}
	if weighed.Overwrites || b.output.Mode != spec.Append {
		weighed.Written = repair.Uncounted
	}
	for _, input := range b.inputs {
		weighed.Inputs = append(weighed.Inputs,
			repair.Input{Survey: input.survey, Loss: input.loss, History: input.history})
		if input.history.Partial {
			weighed.Written = repair.Uncounted
		}
	}
	return weighed
}

func (b *backfill) steps(old sinks.Contents) []string {
	what := "rows"
	if b.plan.HasSessions() {
		what = "sessions that start"
	} else if b.plan.Aggregate != nil {
		what = "whole, closed windows"
	}
	var sources []string
	for _, s := range b.output.Sources {
		sources = append(sources, s.Describe())
	}
	steps := []string{
		fmt.Sprintf("replace the %s from %s up to %s, recomputed from %s", what,
			progress.FormatMicros(b.span.Start), progress.FormatMicros(b.span.End), strings.Join(sources, " and ")),
		fmt.Sprintf("remove %s from %s, found by %s, and put back %s in the same commit",
			words.Count(old.Rows, "row"), b.output.Describe(), strings.Join(b.span.Column, "."),
			words.Count(b.written.rows(), "row")),
	}
	return append(steps, b.leftOut...)
}

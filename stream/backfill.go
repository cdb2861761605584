package stream

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/admin/repair"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/sinks"
)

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
	// Ask is told of outcomes that may be intended, such as fewer rows than before. An error from it ends the
	// backfill. If it is nil, they take Force.
	Ask func(questions []string) error
	// Reading is as in [Observer].
	Reading func(records, done, total int64)
	// Log may be nil.
	Log *slog.Logger
}

// backfill is a backfill under way. It reads the checkpoint's batches and never writes one.
type backfill struct {
	BackfillOptions
	*query
	checkpoint *checkpoint.Checkpoint
	output     *sinks.Sink
	// last is the job's newest committed batch.
	last    *decided
	history repair.History
	span    plan.Span
	// leftOut describes the parts of the asked range that are not in span.
	leftOut []string
	survey  *repair.Survey
	tally   tally
	written rowCounter
	// keys may be nil.
	keys *spanKeys
}

// Backfill recomputes the whole, closed windows (or the rows) of a range of event time, and replaces them in the sink
// in one commit. No record is late for it. It returns what it read and wrote, and the first record of the range that
// it left out for each reason.
func (j *Job) Backfill(ctx context.Context, options BackfillOptions) (Rows, []Rejected, error) {
	q, err := openQuery(ctx, j.settings, cmp.Or(options.Log, slog.Default()))
	if err != nil {
		return Rows{}, nil, err
	}
	defer func() { q.source.Close() }()
	b := &backfill{BackfillOptions: options, query: q}
	err = b.run(ctx)
	rows := b.tally.rows()
	if b.survey != nil {
		rows.Read, rows.Duplicate, rows.Written = b.survey.Read, b.survey.Repeats, b.written.rows()
	}
	return rows, b.tally.firstOf(badReasons...), err
}

func (b *backfill) run(ctx context.Context) (err error) {
	if !canReplay(b.job.Source) {
		return failure.Permanentf("a %s source cannot be read again, so it cannot be backfilled", b.job.Source.Type)
	}
	if b.checkpoint, err = openCheckpoint(ctx, b.job); err != nil {
		return err
	}
	if b.last, err = b.lastCommitted(ctx); err != nil {
		return err
	}
	if b.last.isWithSpark() {
		return failure.Permanentf("the job is with Spark, and the two engines never write at once; " +
			"take it back with ingest run, and then backfill")
	}
	if err := b.chooseSpan(); err != nil {
		return err
	}
	if b.output, _, err = b.openOutput(ctx, b.checkpoint, false); err != nil {
		return err
	}
	defer b.output.Close(ctx)
	if b.keys, err = b.newSpanKeys(); err != nil {
		return err
	}
	notes, err := storage.Open(ctx, storage.WithSettings(b.job.Checkpoint, b.job.S3For(b.job.Checkpoint)))
	if err != nil {
		return err
	}
	fill := func(write func(arrow.RecordBatch) error) error {
		if err := b.surveySource(ctx, notes); err != nil {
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
	if err := b.output.Backfill(ctx, b.span.Column, b.span.From, b.span.To, fill); err != nil {
		return err
	}
	if err := b.survey.NoteRedated(ctx, notes, b.last.ID); err != nil {
		return fmt.Errorf("the range was replaced, but the checkpoint could not note it; run this again: %w", err)
	}
	// The job may have published such a record between the check and the commit, which deleted it.
	if err := b.checkNothingWaits(ctx, "the range was replaced, but may lack them"); err != nil {
		return err
	}
	return b.checkKeysStand(ctx)
}

// lastCommitted waits a little for a running job to finish the batch that it has decided.
func (b *backfill) lastCommitted(ctx context.Context) (*decided, error) {
	last, err := latest(ctx, b.checkpoint)
	if err != nil {
		return nil, err
	}
	if !last.exists() {
		return nil, failure.Permanentf("the job has not run yet, so there is nothing to replace; " +
			"use ingest run, with --available-now to stop at the end")
	}
	for tries := range 6 {
		if commit, err := reportOf(ctx, b.checkpoint, last); err != nil || commit != nil {
			return last, err
		}
		sleep(ctx, backoff(tries))
	}
	return nil, fmt.Errorf("batch %d of the job is decided and not yet published; "+
		"let the job finish it, and run the backfill again", last.ID)
}

func (b *backfill) chooseSpan() error {
	from, err := parseTime(b.job, b.From)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	to, err := parseTime(b.job, b.To)
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	if from >= to {
		return failure.Permanentf("--from must be before --to")
	}
	whole, err := b.plan.SpanOf(from, to)
	if err != nil {
		return b.job.Blame("query", failure.Permanentf("cannot backfill: %w", err))
	}
	b.span = whole
	watermark := b.last.Clock.Watermark
	// Where rows can still be added to the past, checkNothingWaits stands in for the watermark.
	if b.plan.Aggregate != nil || !b.hasSourceOf(b.last) {
		if b.span, err = b.plan.SpanOf(from, max(from, min(to, watermark))); err != nil {
			return err
		}
	}
	if b.span.End <= b.span.Start {
		return failure.Permanentf("no whole, closed window lies between %s and %s (the job's watermark is %s); "+
			"widen the range, or let the job close its windows first", b.From, b.To, describeWatermark(watermark))
	}
	leaveOut := func(from, to int64, why string) {
		if from < to {
			b.leftOut = append(b.leftOut,
				fmt.Sprintf("LEAVE OUT %s up to %s, %s", formatMicros(from), formatMicros(to), why))
		}
	}
	leaveOut(from, b.span.Start, "which is part of a window that starts before --from")
	if b.span.End < whole.End {
		leaveOut(b.span.End, to, "which is still open, since the watermark is "+
			describeWatermark(watermark)+"; backfill it once it has closed")
	} else {
		leaveOut(b.span.End, to, "which is part of a window that ends after --to")
	}
	return b.checkSessionsClosed()
}

func describeWatermark(watermark int64) string {
	if watermark == operator.Beginning {
		return "not set yet"
	}
	return formatMicros(watermark)
}

func (b *backfill) surveySource(ctx context.Context, notes storage.Store) (err error) {
	if b.history, err = b.historyOf(ctx, b.checkpoint, b.last); err != nil {
		return err
	}
	if len(b.job.Dedupe) > 0 && b.history.End != nil {
		if b.history.Recent, err = recentBatches(ctx, b.checkpoint, b.last); err != nil {
			return err
		}
	}
	request := repair.Request{
		Span: repair.Span{Start: b.span.Start, End: b.span.End}, History: b.history, Sessions: b.plan.HasSessions(),
	}
	if request.Redated, err = repair.ReadRedated(ctx, notes); err != nil {
		return err
	}
	source := b.repairSource(workerCount(b.job, b.Parallelism))
	source.Reading = b.Reading
	b.survey, err = source.Survey(ctx, request)
	return b.job.Blame("source", err)
}

// approve shows what would be removed and put back, and fails unless that is safe or accepted.
func (b *backfill) approve(ctx context.Context) error {
	_, others, err := b.output.Inspect(ctx, nil)
	if err != nil {
		return b.job.Blame("sink", err)
	}
	old, err := b.output.Count(ctx, b.span.Column, b.span.From, b.span.To, b.written.sumColumn)
	if err != nil {
		return b.job.Blame("sink", err)
	}
	if b.Confirm != nil {
		if err := b.Confirm(b.steps(old)); err != nil {
			return err
		}
	}
	aggregates := b.plan.Aggregate != nil
	weighed := repair.Backfill{
		Survey: b.survey, History: b.history, Old: old, Rows: b.written.rows(), Sum: b.written.sum,
		Rejected: b.tally.rows().rejected(), Aggregates: aggregates, Written: b.last.Totals.Written,
		Overwrites: len(b.written.key) > 0 && (!aggregates || b.keys != nil || b.written.repeatsKeys()),
	}
	if weighed.Overwrites || b.job.OutputMode != spec.Append || b.history.Partial {
		weighed.Written = repair.Uncounted
	}
	concerns := weighed.Concerns()
	concerns.Losses = append(b.lossesOfTheJob(others), concerns.Losses...)
	return concerns.Settle(b.Force, b.Ask)
}

func (b *backfill) steps(old sinks.Contents) []string {
	what := "rows"
	if b.plan.HasSessions() {
		what = "sessions that start"
	} else if b.plan.Aggregate != nil {
		what = "whole, closed windows"
	}
	steps := []string{
		fmt.Sprintf("replace the %s from %s up to %s, recomputed from %s",
			what, formatMicros(b.span.Start), formatMicros(b.span.End), describeSource(b.job.Source)),
		fmt.Sprintf("remove %s from %s, found by %s, and put back %s in the same commit",
			words.Count(old.Rows, "row"), describeSink(b.job.Sink), strings.Join(b.span.Column, "."),
			words.Count(b.written.rows(), "row")),
	}
	return append(steps, b.leftOut...)
}

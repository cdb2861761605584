package stream

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// BackfillOptions say what to recompute.
type BackfillOptions struct {
	// From and To bound the event time, From included. They are in the job's zone unless they name one.
	From, To string
	// Force goes on even if the source may have lost part of the range, another job has rows in it, or a key may be left without a row.
	Force bool
	// Parallelism overrides the job's when it is positive.
	Parallelism int
	// Confirm is told what will happen, before anything does. An error from it ends the backfill. It may be nil.
	Confirm func(steps []string) error
	// Reading is as in [Observer].
	Reading func(records, done, total int64)
	// Log may be nil.
	Log *slog.Logger
}

// backfill is a backfill under way. It reads the checkpoint and never writes it.
type backfill struct {
	BackfillOptions
	*query
	checkpoint *checkpoint.Checkpoint
	// last is the job's newest committed batch.
	last  *decided
	span  plan.Span
	tally tally
	// trimmed names the partitions that have lost their oldest records.
	trimmed []string
	// keys may be nil.
	keys *spanKeys
}

// Backfill recomputes the whole, closed windows (or the rows) of a range of
// event time, and replaces them in the sink in one commit. No record is late for
// it. It returns what it read and wrote, and the first record that it left out for each reason.
func (j *Job) Backfill(ctx context.Context, options BackfillOptions) (Rows, []Rejected, error) {
	q, err := openQuery(ctx, j.settings, cmp.Or(options.Log, slog.Default()))
	if err != nil {
		return Rows{}, nil, err
	}
	defer func() { q.source.Close() }()
	b := &backfill{BackfillOptions: options, query: q}
	err = b.run(ctx)
	return b.tally.rows(), b.tally.firstOf(badReasons...), err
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
		return failure.Permanentf("the job is with Spark, and the two engines never write at once; take it back with ingest run, and then backfill")
	}
	if err := b.chooseSpan(); err != nil {
		return err
	}
	output, _, err := b.openOutput(ctx, b.checkpoint, false)
	if err != nil {
		return err
	}
	defer output.Close(ctx)
	if _, others, err := output.Inspect(ctx, nil); err != nil {
		return b.job.Blame("sink", err)
	} else if len(others) > 0 && !b.Force {
		return failure.Permanentf("the job %s has also written to %s, and a backfill would delete its rows in that range; add --force if that is right",
			others[0], describeSink(b.job.Sink))
	}
	if b.keys, err = b.newSpanKeys(); err != nil {
		return err
	}
	if b.Confirm != nil {
		if err := b.Confirm(b.steps()); err != nil {
			return err
		}
	}
	err = output.Backfill(ctx, b.span.Column, b.span.From, b.span.To, func(write func(arrow.RecordBatch) error) error {
		if err := b.recompute(ctx, write); err != nil {
			return err
		}
		return b.checkNothingWaits(ctx, "nothing was changed")
	})
	if err != nil {
		return err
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
		return nil, failure.Permanentf("the job has not run yet, so there is nothing to replace; use ingest run, with --available-now to stop at the end")
	}
	for tries := range 6 {
		if commit, err := reportOf(ctx, b.checkpoint, last); err != nil || commit != nil {
			return last, err
		}
		sleep(ctx, backoff(tries))
	}
	return nil, fmt.Errorf("batch %d of the job is decided and not yet published; let the job finish it, and run the backfill again", last.ID)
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
	// Where rows can still be added to the past, checkNothingWaits stands in for the watermark.
	if b.plan.Aggregate != nil || !b.hasSourceOf(b.last) {
		to = max(from, min(to, b.last.Clock.Watermark))
	}
	if b.span, err = b.plan.SpanOf(from, to); err != nil {
		return b.job.Blame("query", failure.Permanentf("cannot backfill: %w", err))
	}
	if b.span.End <= b.span.Start {
		return failure.Permanentf("no whole, closed window lies between %s and %s (the job's watermark is %s); widen the range, or let the job close its windows first",
			b.From, b.To, describeWatermark(b.last.Clock.Watermark))
	}
	return b.checkSessionsClosed()
}

func describeWatermark(watermark int64) string {
	if watermark == operator.Beginning {
		return "not set yet"
	}
	return formatMicros(watermark)
}

func (b *backfill) steps() []string {
	what := "rows"
	if b.plan.HasSessions() {
		what = "sessions that start"
	} else if b.plan.Aggregate != nil {
		what = "whole, closed windows"
	}
	return []string{
		"read all of " + describeSource(b.job.Source),
		fmt.Sprintf("recompute the %s from %s up to %s", what, formatMicros(b.span.Start), formatMicros(b.span.End)),
		fmt.Sprintf("replace them in %s in one commit, finding them by %s", describeSink(b.job.Sink), strings.Join(b.span.Column, ".")),
	}
}

// replay runs the input after from through the query as one batch, in which no row is late and every group closes.
func (b *backfill) replay(ctx context.Context, from *decided, keep operator.Replay, t *tally, m *meter, output func([]*column.Vector, int) error) error {
	input, err := b.peek(ctx, b.job.Source, b.checkpoint, from, true)
	if err != nil {
		return err
	}
	defer release(input)
	b.trimmed = input.Trimmed
	engine, err := b.beginReplay(ctx, workerCount(b.job, b.Parallelism), keep, operator.Never, output)
	if err != nil {
		return err
	}
	if err := b.read(ctx, engine, input, t, nil, m); err != nil {
		return err
	}
	return b.job.Blame("", engine.Emit())
}

func (b *backfill) recompute(ctx context.Context, write func(arrow.RecordBatch) error) error {
	if b.keys != nil {
		if err := b.findReplaced(ctx); err != nil {
			return err
		}
		if err := b.checkReplacedWereWritten(); err != nil {
			return err
		}
	}
	keep := operator.Replay{From: b.span.Start, To: b.span.End}
	if b.plan.HasSessions() {
		keep = allOfTime
	} else if b.plan.Dedupe != nil {
		margin := 2 * b.plan.Dedupe.Delay.Microseconds()
		keep.From, keep.To = keep.From-margin, keep.To+margin
	}
	arrowSchema, kept := schema.ToArrow(b.plan.Columns), column.NewAll(b.plan.Columns)
	var rows []int32
	err := b.replay(ctx, fromEarliest(), keep, &b.tally, &meter{report: b.Reading}, func(columns []*column.Vector, n int) error {
		if rows = b.rowsToWrite(rows[:0], columns, n); len(rows) == 0 {
			return nil
		}
		column.ResetAll(kept)
		for i, v := range kept {
			v.AppendRows(columns[i], rows)
		}
		b.tally.written += int64(len(rows))
		return write(column.ToRecord(arrowSchema, kept, len(rows)))
	})
	if err != nil {
		return err
	}
	return cmp.Or(b.tally.checkRatios(b.job, true), b.checkSourceReachesBack())
}

// timesOf returns the output's values by which the span is found.
func (b *backfill) timesOf(columns []*column.Vector) []int64 {
	times := columns[schema.Index(b.plan.Columns, b.span.Column[0])]
	if len(b.span.Column) > 1 {
		times = times.Children[schema.Index(times.Type.Fields, b.span.Column[1])]
	}
	return times.Ints
}

func (b *backfill) rowsToWrite(rows []int32, columns []*column.Vector, n int) []int32 {
	if b.keys != nil {
		b.keys.encode(columns, n)
	}
	for row, t := range b.timesOf(columns)[:n] {
		if t >= b.span.From && t < b.span.To && (b.keys == nil || !b.keys.isReplaced(int32(row))) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/admin/repair"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func (b *backfill) workers() int { return pipeline.Workers(b.Job, b.options.Parallelism) }

func (b *backfill) newReplay(keep operator.Replay) replay {
	return replay{Pipeline: b.Pipeline, output: b.output, workers: b.workers(), keep: keep}
}

// replayWaiting runs the input that the job has yet to read through the query.
func (b *backfill) replayWaiting(
	ctx context.Context, keep operator.Replay, take pipeline.RowTaker,
) (*pipeline.Tally, error) {
	return b.newReplay(keep).from(ctx, func(s *pipeline.Source) (pipeline.Position, error) {
		return b.last.PositionOf(ctx, b.checkpoint, s)
	}, take)
}

// withoutDedupe returns the output as planned over sources that drop no repeats, since the surveys have.
func (b *backfill) withoutDedupe() (*pipeline.Output, error) {
	catalog := b.NewCatalog(b.Catalog.Lookups)
	for i := range catalog.Sources {
		catalog.Sources[i].Dedupe = nil
	}
	output := *b.output
	var mistakes []error
	output.Plan, mistakes = catalog.Build(pipeline.QueryOf(output.Output))
	return &output, job.Combine(mistakes)
}

// replaySpan runs the surveyed records, and with outside all others, through the query.
func (b *backfill) replaySpan(
	ctx context.Context, outside bool, take pipeline.RowTaker,
) (_ *pipeline.Tally, err error) {
	r := b.newReplay(pipeline.AllOfTime)
	r.meter = &pipeline.Meter{Report: b.options.Reading}
	if r.output, err = b.withoutDedupe(); err != nil {
		return nil, err
	}
	return r.over(ctx, func(engine *pipeline.Engine, s *pipeline.Source, to pipeline.Reading) (err error) {
		input := b.inputs[slices.Index(b.output.Sources, s)]
		selection := &repair.Selection{}
		if input.survey == nil {
			selection.Range, err = input.source.Read(ctx, engine.Wanted(s))
		} else {
			selection, err = input.survey.Select(ctx, engine.Wanted(s), outside)
		}
		if err != nil {
			return b.Job.Blame(s.Key, err)
		}
		defer selection.Release()
		if err := engine.Read(ctx, s, selection.Range, to); err != nil {
			return err
		}
		return selection.CheckWhole()
	}, take)
}

func (b *backfill) recompute(ctx context.Context, write func(arrow.RecordBatch) error) (err error) {
	if b.keys != nil {
		if err := b.findReplaced(ctx); err != nil {
			return err
		}
	}
	if b.written, err = newRowCounter(b.output); err != nil {
		return err
	}
	take := b.spanWriter(write)
	needsOutside := b.margin() == plan.Forever
	// The rejects of records from outside the span are not the span's, so those come in a pass of their own.
	first := take
	if needsOutside {
		first = pipeline.DiscardRows
	}
	if b.tally, err = b.replaySpan(ctx, false, first); err != nil {
		return err
	}
	if err := b.checkRejects(); err != nil || !needsOutside {
		return err
	}
	_, err = b.replaySpan(ctx, true, take)
	return err
}

// spanWriter returns what passes the span's rows on to write, and counts them.
func (b *backfill) spanWriter(write func(arrow.RecordBatch) error) pipeline.RowTaker {
	arrowSchema := schema.ToArrow(b.plan.Columns)
	kept := column.NewAll(b.plan.Columns)
	var rows []int32
	return func(columns []*column.Vector, n int) error {
		rows = b.rowsToWrite(rows[:0], columns, n)
		if len(rows) == 0 {
			return nil
		}
		column.ResetAll(kept)
		for i, v := range kept {
			v.AppendRows(columns[i], rows)
		}
		return cmp.Or(b.written.add(kept, len(rows)), write(column.ToRecord(arrowSchema, kept, len(rows))))
	}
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

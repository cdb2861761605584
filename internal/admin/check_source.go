package admin

import (
	"context"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
)

// Sample is what a query makes of some input, with every window closed at its end.
type Sample struct {
	Counts progress.Rows
	// Rows are the first few, as text in the job's zone. A null is NULL.
	Rows     [][]string
	Rejected []progress.Rejected
}

const sampledRecords = 10_000

// checkSources reaches each source, and tries the queries on the input that waits, or else on the oldest.
func (c *checking) checkSources(ctx context.Context) {
	last := c.startingPoint()
	from := map[*pipeline.Source]pipeline.Position{}
	for _, s := range c.Sources {
		if s.Input == nil || c.Job.HasMistakeIn(s.Key, "s3") || !s.CanReplay() {
			continue
		}
		position, err := c.sampleStart(ctx, s, last)
		if c.passes(s.Key, err) {
			from[s] = position
		}
	}
	outputs := slices.DeleteFunc(c.planned(), func(o *pipeline.Output) bool {
		return slices.ContainsFunc(o.Sources, func(s *pipeline.Source) bool {
			_, isReached := from[s]
			return !isReached
		})
	})
	if len(outputs) == 0 {
		return
	}
	tally, err := c.sample(ctx, outputs, from)
	if !c.passes(outputs[0].Sources[0].Key, err) {
		return
	}
	for i, o := range outputs {
		// A share of a sample says little about a batch, so only the whole of it counts.
		if totals := last.Outputs[o.Index].Totals; totals.Read == totals.Tombstone {
			c.passes("", tally.CheckFirstBatch(i))
		}
	}
	for _, s := range pipeline.SourcesOf(outputs) {
		c.passes(s.Key, c.compareNewest(ctx, s, outputs, tally.ShapeAfter(s, last.Sources[s.Index].Shape)))
	}
}

func (c *checking) sampleStart(
	ctx context.Context, s *pipeline.Source, last *pipeline.Aligned,
) (pipeline.Position, error) {
	position, err := last.PositionOf(ctx, c.checkpoint, s)
	if err != nil {
		return position, err
	}
	input, err := c.Peek(ctx, s, s.Source.Source, position, source.Start{Wanted: s.Wanted(c.planned())})
	if err != nil {
		return position, err
	}
	pipeline.Release(input)
	// A change means little without those before it.
	if input.Empty || s.Changes != nil {
		position = fromEarliest
	}
	return position, nil
}

var fromEarliest = pipeline.Position{Start: pipeline.Earliest}

// sample fills in the outputs' samples.
func (c *checking) sample(
	ctx context.Context, outputs []*pipeline.Output, from map[*pipeline.Source]pipeline.Position,
) (*pipeline.Tally, error) {
	const shown = 5
	samples := make([]Sample, len(outputs))
	var takers []pipeline.RowTaker
	for i := range samples {
		sample := &samples[i]
		sample.Rows = [][]string{}
		takers = append(takers, func(columns []*column.Vector, rows int) error {
			for row := range min(rows, shown-len(sample.Rows)) {
				sample.Rows = append(sample.Rows, cellsOf(columns, row, c.Job.Timezone))
			}
			return nil
		})
	}
	options := pipeline.EngineOptions{Outputs: outputs, Workers: 1, Replay: &pipeline.AllOfTime}
	engine, err := c.BeginReplay(ctx, options, state.Never, takers...)
	if err != nil {
		return nil, err
	}
	tally := engine.NewTally()
	for _, s := range pipeline.LookupsFirst(pipeline.SourcesOf(outputs)) {
		if err := feedSample(ctx, engine, s, from[s], sampledRecords, tally, nil); err != nil {
			return nil, err
		}
		if err := engine.ApplyLookup(s, tally); err != nil {
			return nil, err
		}
	}
	if err := engine.AdvanceAll(tally); err != nil {
		return nil, err
	}
	for i, o := range outputs {
		samples[i].Counts, samples[i].Rejected = tally.Rows(i), tally.Examples(i, 1, pipeline.BadReasons...)
		c.review.Outputs[o.Index].Sample = &samples[i]
	}
	return tally, nil
}

func cellsOf(columns []*column.Vector, row int, zone *time.Location) []string {
	cells := make([]string, len(columns))
	for i, v := range columns {
		cells[i] = "NULL"
		if !v.IsNull(row) {
			cells[i] = string(render.AppendText(nil, v, row, zone))
		}
	}
	return cells
}

// compareNewest warns if a producer seems to have renamed or dropped a field. before is the shape of earlier records.
func (c *checking) compareNewest(
	ctx context.Context, s *pipeline.Source, outputs []*pipeline.Output, before record.Shape,
) error {
	newest, err := c.shapeOfNewest(ctx, s, outputs, before)
	if err != nil {
		return err
	}
	undeclared := newest.New
	if len(undeclared) == 0 {
		undeclared = newest.Undeclared
	}
	var hint string
	if len(undeclared) > 0 {
		hint = "; if one of " + strings.Join(undeclared, ", ") + " has taken its place, declare both and use coalesce"
	}
	for _, name := range newest.NullColumns() {
		c.warn("the column %s of %s used to be filled, and is null in the newest records%s", name, s.Describe(), hint)
	}
	if len(newest.New) > 0 {
		c.warn("the newest records of %s have fields that the schema lacks: %s",
			s.Describe(), strings.Join(newest.New, ", "))
	}
	return nil
}

func (c *checking) shapeOfNewest(
	ctx context.Context, s *pipeline.Source, outputs []*pipeline.Output, before record.Shape,
) (record.Shape, error) {
	// No event lies in this span, so the outputs with an event time keep nothing.
	options := pipeline.EngineOptions{Outputs: outputs, Workers: pipeline.Workers(c.Job, 0), Replay: &operator.Replay{}}
	discard := slices.Repeat([]pipeline.RowTaker{pipeline.DiscardRows}, len(outputs))
	engine, err := c.BeginReplay(ctx, options, state.Never, discard...)
	if err != nil {
		return before, err
	}
	input, err := peekNewest(ctx, c.Pipeline, s, engine.Wanted(s))
	if err != nil {
		return before, err
	}
	defer pipeline.Release(input)
	tally := engine.NewTally()
	err = engine.Read(ctx, s, input, pipeline.Reading{Tally: tally})
	return tally.ShapeAfter(s, before), err
}

package admin

import (
	"context"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
)

// replay is one run of an output's query in which no record is late and every group closes.
type replay struct {
	*pipeline.Pipeline
	output  *pipeline.Output
	workers int
	keep    operator.Replay
	// meter may be nil.
	meter *pipeline.Meter
}

// over takes each source through the query by read, and then closes all that is open.
func (r replay) over(
	ctx context.Context, read func(*pipeline.Engine, *pipeline.Source, pipeline.Reading) error, take pipeline.RowTaker,
) (*pipeline.Tally, error) {
	options := pipeline.EngineOptions{Outputs: []*pipeline.Output{r.output}, Workers: r.workers, Replay: &r.keep}
	engine, err := r.BeginReplay(ctx, options, state.Never, take)
	if err != nil {
		return nil, err
	}
	tally := engine.NewTally()
	for _, s := range pipeline.LookupsFirst(r.output.Sources) {
		if err := read(engine, s, pipeline.Reading{Tally: tally, Meter: r.meter}); err != nil {
			return tally, err
		}
	}
	return tally, engine.AdvanceAll(tally)
}

// from reads all that each source holds after its position.
func (r replay) from(
	ctx context.Context, positionOf func(*pipeline.Source) (pipeline.Position, error), take pipeline.RowTaker,
) (*pipeline.Tally, error) {
	return r.over(ctx, func(engine *pipeline.Engine, s *pipeline.Source, to pipeline.Reading) error {
		position, err := positionOf(s)
		if err != nil {
			return err
		}
		input, err := r.Peek(ctx, s, s.Source.Source, position, source.Start{Wanted: engine.Wanted(s), Unlimited: true})
		if err != nil {
			return err
		}
		defer pipeline.Release(input)
		return engine.Read(ctx, s, input, to)
	}, take)
}

// rowCounter counts output as the sink would hold it: one row for each key.
type rowCounter struct {
	// key holds the indexes of the key's columns.
	key     []int
	keys    keytable.Table
	encoded keytable.Keys
	added   int64
	// sumColumn is the output's count(*), or empty. sum adds it up.
	sumColumn string
	sumIndex  int
	sum       int64
}

func newRowCounter(o *pipeline.Output) (*rowCounter, error) {
	c := &rowCounter{sumIndex: o.Plan.CountColumn()}
	if c.sumIndex >= 0 {
		c.sumColumn = o.Plan.Columns[c.sumIndex].Name
	}
	key, err := o.Key()
	if o.Sink.History {
		return c, err // Versions may share a key.
	}
	for _, name := range key {
		c.key = append(c.key, schema.Index(o.Plan.Columns, name))
	}
	return c, err
}

// add is a pipeline.RowTaker.
func (c *rowCounter) add(columns []*column.Vector, rows int) error {
	c.added += int64(rows)
	if len(c.key) > 0 {
		c.encoded.Encode(pick(columns, c.key), rows)
		for row := range int32(rows) {
			c.keys.Intern(c.encoded.At(row), c.encoded.Hashes[row])
		}
	}
	for row := 0; c.sumColumn != "" && row < rows; row++ {
		if counts := columns[c.sumIndex]; !counts.IsNull(row) {
			c.sum += counts.Ints[row]
		}
	}
	return nil
}

func (c *rowCounter) rows() int64 {
	if len(c.key) > 0 {
		return int64(c.keys.Len())
	}
	return c.added
}

func (c *rowCounter) repeatsKeys() bool { return c.rows() < c.added }

func pick(columns []*column.Vector, indexes []int) []*column.Vector {
	picked := make([]*column.Vector, len(indexes))
	for i, index := range indexes {
		picked[i] = columns[index]
	}
	return picked
}

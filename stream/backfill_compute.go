package stream

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
)

// rowTaker takes a query's rows, which are lent for the call.
type rowTaker = func(columns []*column.Vector, rows int) error

func discardRows([]*column.Vector, int) error { return nil }

// replaying is one run of the query in which no row is late and every group closes.
type replaying struct {
	workers int
	keep    operator.Replay
	tally   *tally
	meter   *meter
	output  rowTaker
}

func (q *query) replayRange(ctx context.Context, input *source.Range, r replaying) error {
	engine, err := q.beginReplay(ctx, r.workers, r.keep, operator.Never, r.output)
	if err != nil {
		return err
	}
	if err := q.read(ctx, engine, input, r.tally, nil, r.meter); err != nil {
		return err
	}
	return q.job.Blame("", engine.Emit())
}

// replay runs the input after from through the query.
func (b *backfill) replay(ctx context.Context, from *decided, keep operator.Replay, t *tally, output rowTaker) error {
	input, err := b.peek(ctx, b.job.Source, b.checkpoint, from, true)
	if err != nil {
		return err
	}
	defer release(input)
	return b.replayRange(ctx, input, replaying{workerCount(b.job, b.Parallelism), keep, t, &meter{}, output})
}

// replaySpan runs the span's records, and with outside the others, through the query. The survey does its dedupe.
func (b *backfill) replaySpan(ctx context.Context, outside bool, t *tally, output rowTaker) error {
	q := b.query
	if len(b.job.Dedupe) > 0 {
		settings := *b.job
		settings.Dedupe = nil
		var err error
		if q, err = openQuery(ctx, &settings, b.log); err != nil {
			return err
		}
		q.source.Close()
	}
	selection, err := b.survey.Select(ctx, q.plan.Source.Fields, outside)
	if err != nil {
		return b.job.Blame("source", err)
	}
	defer selection.Release()
	r := replaying{workerCount(b.job, b.Parallelism), allOfTime, t, &meter{report: b.Reading}, output}
	if err := q.replayRange(ctx, selection.Range, r); err != nil {
		return err
	}
	return selection.CheckWhole()
}

func (b *backfill) recompute(ctx context.Context, write func(arrow.RecordBatch) error) (err error) {
	if b.keys != nil {
		if err := b.findReplaced(ctx); err != nil {
			return err
		}
	}
	if b.written, err = b.newRowCounter(); err != nil {
		return err
	}
	arrowSchema, kept := schema.ToArrow(b.plan.Columns), column.NewAll(b.plan.Columns)
	var rows []int32
	output := func(columns []*column.Vector, n int) error {
		rows = b.rowsToWrite(rows[:0], columns, n)
		if len(rows) == 0 {
			return nil
		}
		column.ResetAll(kept)
		for i, v := range kept {
			v.AppendRows(columns[i], rows)
		}
		b.written.add(kept, len(rows))
		return write(column.ToRecord(arrowSchema, kept, len(rows)))
	}
	if !b.plan.HasSessions() {
		if err := b.replaySpan(ctx, false, &b.tally, output); err != nil {
			return err
		}
		return b.checkRejects()
	}
	// A session takes in records from outside the span, whose rejects are not the span's.
	if err := b.replaySpan(ctx, false, &b.tally, discardRows); err != nil {
		return err
	}
	if err := b.checkRejects(); err != nil {
		return err
	}
	return b.replaySpan(ctx, true, new(tally), output)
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

func (q *query) newRowCounter() (rowCounter, error) {
	var c rowCounter
	key, err := q.sinkKey()
	for _, name := range key {
		c.key = append(c.key, schema.Index(q.plan.Columns, name))
	}
	feeders := map[string]int{}
	for _, aggregate := range q.meaning.Aggregates {
		for _, name := range aggregate.Feeds {
			feeders[name]++
		}
	}
	for _, aggregate := range q.meaning.Aggregates {
		if !slices.Contains([]string{"count(*)", "count(1)"}, aggregate.Call) {
			continue
		}
		for _, name := range aggregate.Feeds {
			index := schema.Index(q.plan.Columns, name)
			if c.sumColumn == "" && feeders[name] == 1 && q.plan.Columns[index].Type.Kind.IsIntegral() {
				c.sumColumn, c.sumIndex = q.plan.Columns[index].Name, index
			}
		}
	}
	return c, err
}

func (c *rowCounter) add(columns []*column.Vector, rows int) {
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

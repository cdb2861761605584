package stream

import (
	"context"
	"errors"
	"time"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
)

// Sample is what the query makes of some input, with every window closed at its end.
type Sample struct {
	Counts Rows `json:"counts"`
	// Rows are the first few, as text in the job's zone. A null is NULL.
	Rows     [][]string `json:"rows"`
	Rejected []Rejected `json:"rejected,omitempty"`
}

func (q *query) sample(ctx context.Context, c *checkpoint.Checkpoint, from *decided) (*Sample, error) {
	const records, shown = 10_000, 5
	sample := &Sample{Rows: [][]string{}}
	var t tally
	engine, err := q.beginReplay(ctx, 1, allOfTime, operator.Never, func(columns []*column.Vector, rows int) error {
		t.written += int64(rows)
		for row := range min(rows, shown-len(sample.Rows)) {
			sample.Rows = append(sample.Rows, cellsOf(columns, row, q.job.Timezone))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = q.eachSampledBlock(ctx, c, from, records, func(sequence int64, block *source.Block, reader source.Reader) error {
		_, err := q.process(engine.Workers()[0], sequence, block, reader, &t)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := q.job.Blame("", engine.Emit()); err != nil {
		return nil, err
	}
	sample.Counts, sample.Rejected = t.rows(), t.firstOf(badReasons...)
	// A share of a sample says little about a batch, so only the whole of it counts.
	lenient := *q.job
	lenient.Rejects.MaxRatio = 1
	return sample, t.checkRatios(&lenient, from.Totals.Read == from.Totals.Tombstone)
}

// allOfTime is the replay that passes over no event.
var allOfTime = operator.Replay{From: operator.Beginning, To: operator.Never}

// beginReplay returns an engine with its lookups read, in a batch for which no row is late.
func (q *query) beginReplay(ctx context.Context, workers int, keep operator.Replay, watermark int64,
	output func([]*column.Vector, int) error,
) (*operator.Engine, error) {
	engine, now := q.newEngine(workers, &keep), time.Now()
	if err := (&lookups{query: q, engine: engine}).refresh(ctx, now); err != nil {
		return nil, err
	}
	engine.Begin(operator.Batch{Previous: operator.Beginning, Watermark: watermark, Now: now.UnixMicro(), Output: output})
	return engine, nil
}

var errEnough = errors.New("the sample is complete")

// eachSampledBlock reads about so many records after from, with a share from each partition.
func (q *query) eachSampledBlock(ctx context.Context, c *checkpoint.Checkpoint, from *decided, records int,
	visit func(sequence int64, block *source.Block, reader source.Reader) error,
) error {
	input, err := q.peek(ctx, withBatchLimits(q.job.Source, records, 0), c, from, false)
	if err != nil {
		return err
	}
	defer release(input)
	sequence, read := int64(-1), 0
	err = eachBlock(ctx, input, func(block *source.Block, reader source.Reader) error {
		sequence, read = sequence+1, read+block.Read
		if err := visit(sequence, block, reader); err != nil || read < records || q.job.Source.Type == "kafka" {
			return err
		}
		return errEnough
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return q.job.Blame("source", err)
}

// withBatchLimits replaces a source's limits on a batch. Zero files is no limit.
func withBatchLimits(s spec.Source, records, files int) spec.Source {
	s.MaxRecordsPerBatch, s.MaxFilesPerBatch = records, files
	return s
}

func cellsOf(columns []*column.Vector, row int, zone *time.Location) []string {
	cells := make([]string, len(columns))
	for i, v := range columns {
		if cells[i] = "NULL"; !v.IsNull(row) {
			cells[i] = string(render.AppendText(nil, v, row, zone))
		}
	}
	return cells
}

// Package callback is the sink that hands each batch to a function. It keeps no mark, so after a
// crash the function may get a batch again, with the same number and the same rows.
package callback

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/sinks/staged"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// deletedColumn comes last, for an output whose rows can leave.
const deletedColumn = "_deleted"

type callback struct {
	sink.Config
	deliver   func(ctx context.Context, batch int64, rows arrow.Table) error
	delivered sink.Mark
}

// batch is what was staged.
type batch struct {
	staged.File
	// Replaces says that the batch is the whole answer, so that it counts even without rows.
	Replaces bool `json:"replaces,omitempty"`
}

// Open returns a sink that calls deliver.
func Open(config sink.Config, deliver func(context.Context, int64, arrow.Table) error) (sink.Sink, error) {
	if config.Deletes && schema.Index(config.Columns, deletedColumn) >= 0 {
		return nil, failure.Permanentf("rows can leave this output, so the sink gets a column %s, "+
			"which the query selects too; rename that", deletedColumn)
	}
	return &callback{Config: config, deliver: deliver}, nil
}

func (*callback) Inspect(context.Context, json.RawMessage) (sink.State, error) {
	return sink.State{}, nil
}

func (c *callback) Stage(ctx context.Context, mark sink.Mark, mode sink.Mode) (sink.Stager, error) {
	columns := slices.Clone(c.Columns)
	if c.Deletes {
		columns = append(columns, schema.Field{Name: deletedColumn, Type: schema.Of(schema.Boolean)})
	}
	file, err := staged.Create(ctx, c.Staging, mark, columns)
	if err != nil {
		return nil, err
	}
	return &stager{callback: c, file: file, replaces: mode == sink.Replace}, nil
}

type stager struct {
	*callback
	file     *staged.Writer
	replaces bool
}

func (s *stager) Write(_ context.Context, rows arrow.RecordBatch) error { return s.add(rows, false) }

func (s *stager) Delete(_ context.Context, rows arrow.RecordBatch) error {
	if !s.Deletes {
		return failure.Permanentf("the sink was opened without Deletes, so it cannot hand on a deleted row")
	}
	return s.add(rows, true)
}

func (s *stager) add(rows arrow.RecordBatch, isDeleted bool) error {
	columns := column.FromRecord(s.Columns, rows)
	if s.Deletes {
		flags := column.New(schema.Of(schema.Boolean))
		for range rows.NumRows() {
			flags.AppendBool(isDeleted)
		}
		columns = append(columns, flags)
	}
	return s.file.Write(columns, int(rows.NumRows()))
}

func (s *stager) Finish(context.Context) (json.RawMessage, error) {
	file, err := s.file.Commit()
	if err != nil {
		return nil, err
	}
	return json.Marshal(batch{file, s.replaces})
}

func (s *stager) Abort(ctx context.Context) { s.file.Abort(ctx) }

func (c *callback) Publish(
	ctx context.Context, _, next sink.Mark, description json.RawMessage,
) (json.RawMessage, error) {
	b, err := staged.Decode[batch](description)
	if err != nil || b.Rows == 0 && !b.Replaces || c.delivered == next {
		return nil, err
	}
	rows, err := c.read(ctx, b)
	if err != nil {
		return nil, err
	}
	if err := c.deliver(ctx, next.Batch, rows); err != nil {
		return nil, err
	}
	c.delivered = next
	return nil, nil
}

// read returns all of a batch's rows, since they are known to be whole only at the end.
func (c *callback) read(ctx context.Context, b batch) (arrow.Table, error) {
	file, err := b.Open(ctx, c.Staging)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	arrowSchema := schema.ToArrow(file.Columns)
	var records []arrow.RecordBatch
	err = file.Each(func(lent []*column.Vector, rows int) error {
		copies := column.NewAll(file.Columns)
		for i, v := range copies {
			v.AppendRange(lent[i], 0, rows)
		}
		records = append(records, column.ToRecord(arrowSchema, copies, rows))
		return nil
	})
	return array.NewTableFromRecords(arrowSchema, records), err
}

func (*callback) Close(context.Context) {}

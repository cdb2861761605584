// Package console is the sink that prints each batch as a table.
// It keeps no mark, so a batch may be printed again after a crash.
package console

import (
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/sinks/staged"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// changeColumn is shown last, for an output whose rows can leave.
const changeColumn = "_change"

type console struct {
	sink.Config
	printed sink.Mark
}

// batch is staged as the text of the rows that will be shown.
type batch struct {
	staged.File
	// Total also counts the rows past the limit.
	Total int64 `json:"total"`
}

// Open returns a sink that prints on config.Console.
func Open(_ context.Context, config sink.Config) (sink.Sink, error) {
	return &console{Config: config}, nil
}

func (c *console) Inspect(context.Context, json.RawMessage) (sink.State, error) {
	return sink.State{}, nil
}

func (c *console) Stage(ctx context.Context, mark sink.Mark, mode sink.Mode) (sink.Stager, error) {
	names := schema.Names(c.Columns)
	if c.Deletes {
		names = append(names, changeColumn)
	}
	cells := make([]schema.Field, len(names))
	for i, name := range names {
		cells[i] = schema.Field{Name: name, Type: schema.Of(schema.String)}
	}
	file, err := staged.Create(ctx, c.Staging, mark, cells)
	if err != nil {
		return nil, err
	}
	s := &stager{console: c, file: file, cells: column.NewAll(cells)}
	if mode == sink.Immediate {
		return printer{s, c.Config, mark}, nil
	}
	return s, nil
}

type stager struct {
	*console
	file  *staged.Writer
	cells []*column.Vector
	total int64
}

func (s *stager) Write(_ context.Context, rows arrow.RecordBatch) error { return s.show(rows, "") }

func (s *stager) Delete(_ context.Context, rows arrow.RecordBatch) error {
	if !s.Deletes {
		return failure.Permanentf("the console was opened without Deletes, so it cannot show a deleted row")
	}
	return s.show(rows, "deleted")
}

func (s *stager) show(rows arrow.RecordBatch, change string) error {
	s.total += rows.NumRows()
	shown := int(rows.NumRows())
	if limit := s.Settings.Limit; limit > 0 {
		shown = min(shown, limit-int(s.file.Rows()))
	}
	if shown == 0 {
		return nil
	}
	column.ResetAll(s.cells)
	var text []byte
	for i, values := range column.FromRecord(s.Columns, rows) {
		for row := range shown {
			text = append(text[:0], "NULL"...)
			if !values.IsNull(row) {
				text = render.AppendText(text[:0], values, row, s.Zone)
			}
			s.cells[i].AppendString(printable(string(text)))
		}
	}
	for row := 0; s.Deletes && row < shown; row++ {
		s.cells[len(s.Columns)].AppendString(change)
	}
	return s.file.Write(s.cells, shown)
}

func (s *stager) Finish(context.Context) (json.RawMessage, error) {
	file, err := s.file.Commit()
	if err != nil {
		return nil, err
	}
	return json.Marshal(batch{File: file, Total: s.total})
}

func (s *stager) Abort(ctx context.Context) { s.file.Abort(ctx) }

func (c *console) Publish(
	ctx context.Context, _, next sink.Mark, description json.RawMessage,
) (json.RawMessage, error) {
	b, err := staged.Decode[batch](description)
	if err != nil || b.Total == 0 || c.printed == next {
		return nil, err
	}
	if err := c.print(ctx, next.Batch, b); err != nil {
		return nil, err
	}
	c.printed = next
	return nil, nil
}

func (c *console) Close(context.Context) {}

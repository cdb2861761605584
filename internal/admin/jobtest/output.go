package jobtest

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/sinks"
)

// heldRows stands in for a sink, and holds what a table would.
type heldRows struct {
	columns []schema.Field
	// key has the indexes of its columns. It is nil if rows are only added, or deleted whole.
	key  []int
	mode sinks.Mode
	// byKey holds encoded rows.
	byKey map[string][][]byte
}

// follow takes the output's columns and key. A stream of updates counts as the table that it describes.
func (h *heldRows) follow(o *pipeline.Output) error {
	names, err := o.Key()
	if len(names) == 0 && o.Mode == spec.Update && !o.Plan.Sink.IsTable {
		names = o.Plan.NamesOf(o.Plan.KeyColumns)
		if len(names) == 0 && !o.Plan.Deletes {
			names, _ = o.Plan.GroupingColumns() // Without them, every update is a row.
		}
	}
	for _, name := range names {
		h.key = append(h.key, schema.Index(o.Plan.Columns, name))
	}
	h.columns, h.mode, h.byKey = o.Plan.Columns, o.SinkMode(names), map[string][][]byte{}
	return err
}

// take is an extension.Deliver. A batch's deletes concern the rows before it.
func (h *heldRows) take(_ context.Context, _ int64, rows arrow.Table) error {
	if h.mode == sinks.Replace {
		clear(h.byKey)
	}
	fields, err := schema.FromArrow(rows.Schema().Fields())
	if err != nil {
		return err
	}
	for _, takesDeletes := range []bool{true, false} {
		for reader := array.NewTableReader(rows, 0); reader.Next(); {
			columns := column.FromRecord(fields, reader.RecordBatch())
			for row := range int(reader.RecordBatch().NumRows()) {
				isDeleted := len(columns) > len(h.columns) && columns[len(h.columns)].IsTrue(row)
				if isDeleted == takesDeletes {
					h.apply(columns[:len(h.columns)], row, isDeleted)
				}
			}
		}
	}
	return nil
}

func (h *heldRows) apply(columns []*column.Vector, row int, isDeleted bool) {
	encoded := rowcode.Append(nil, columns, row)
	key := encoded
	if h.key != nil {
		key = nil
		for _, index := range h.key {
			key = columns[index].AppendKey(key, row)
		}
	}
	held := h.byKey[string(key)]
	switch {
	case isDeleted && h.key == nil:
		held = held[min(1, len(held)):]
	case isDeleted:
		held = nil
	case h.key != nil && h.mode != sinks.Revise:
		held = [][]byte{encoded}
	default:
		held = append(held, encoded)
	}
	h.byKey[string(key)] = held
}

// all returns the rows as columns, and how many there are.
func (h *heldRows) all() (columns []*column.Vector, rows int) {
	columns = column.NewAll(h.columns)
	for _, key := range slices.Sorted(maps.Keys(h.byKey)) {
		for _, encoded := range h.byKey[key] {
			rowcode.Read(columns, encoded)
			rows++
		}
	}
	return columns, rows
}

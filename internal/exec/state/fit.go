package state

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// fitKeys returns stored keys in the order and the types that the step has now.
func (t *Table) fitKeys(stored *column.Vector) *column.Vector {
	if t.Fit.Keys == nil {
		return stored
	}
	parts := make([]*column.Vector, len(t.Fit.Keys))
	for i, key := range t.Fit.Keys {
		parts[key.Index] = column.New(*cmp.Or(key.Narrower, &t.KeyTypes[i]))
	}
	for row := range stored.Len {
		column.AppendRowFromKey(parts, stored.BytesAt(row))
	}
	fitted := make([]*column.Vector, len(parts))
	for i, key := range t.Fit.Keys {
		fitted[i] = column.WidenNested(parts[key.Index], t.KeyTypes[i])
	}
	keys := column.New(stored.Type)
	for row := range stored.Len {
		keys.Bytes = column.AppendRowKey(keys.Bytes, fitted, row)
		keys.CloseBytes()
	}
	return keys
}

// fitColumn returns one of the table's columns from the entries of a file.
func (t *Table) fitColumn(c Column, stored arrow.RecordBatch) (*column.Vector, error) {
	name, isRenamed := t.Fit.Renamed[c.Name]
	indexes := stored.Schema().FieldIndices(cmp.Or(name, c.Name))
	indexes = slices.DeleteFunc(slices.Clone(indexes), func(i int) bool { return i < len(entryFields) })
	if len(indexes) == 0 {
		// An aggregate was added since, and is unknown for these groups.
		unknown := column.New(c.Type)
		unknown.AppendNulls(int(stored.NumRows()))
		return unknown, nil
	}
	values := stored.Column(indexes[0])
	if !isRenamed {
		return column.FromArrow(c.Type, values), nil
	}
	narrow, err := schema.TypeFromArrow(values.DataType())
	switch {
	case err != nil:
		return nil, err
	case c.Widen != nil:
		return c.Widen(column.FromArrow(narrow, values)), nil
	default:
		return column.WidenNested(column.FromArrow(narrow, values), c.Type), nil
	}
}

package state

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// fit returns stored rows, whose columns are the given fields, with the table's keys and the wanted columns.
func (t *Table) fit(stored *Rows, fields []schema.Field, wanted []Column) *Rows {
	fitted := &Rows{Keys: t.fitKeys(stored.Keys), Starts: stored.Starts, Expiries: stored.Expiries}
	for _, c := range wanted {
		fitted.Columns = append(fitted.Columns, t.fitColumn(c, stored, fields))
	}
	return fitted
}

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

func (t *Table) fitColumn(c Column, stored *Rows, fields []schema.Field) *column.Vector {
	name := cmp.Or(t.Fit.Renamed[c.Name], c.Name)
	index := slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == name })
	switch {
	case index < 0:
		// An aggregate was added since, and is unknown for these groups.
		unknown := column.New(c.Type)
		unknown.AppendNulls(stored.Len())
		return unknown
	case fields[index].Type.Equal(c.Type):
		return stored.Columns[index]
	case c.Widen != nil:
		return c.Widen(stored.Columns[index])
	default:
		return column.WidenNested(stored.Columns[index], c.Type)
	}
}

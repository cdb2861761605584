package database

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
)

// EachChunk lends visit some rows, a chunk at a time.
type EachChunk func(visit func(columns []*column.Vector, rows int) error) error

// Keys are values by which to find a table's rows. Nulls are equal, and texts only if their bytes are.
type Keys struct {
	// Columns holds the table's column for each of Fields.
	Columns []Column
	Fields  []schema.Field
	Each    EachChunk
}

// Selection is what to read of the rows that have some keys.
type Selection struct {
	// Columns holds the table's column for each of Fields. Key holds places in both.
	Columns []Column
	Fields  []schema.Field
	Key     []int

	chunks [][]*column.Vector
}

// Next returns the vectors to which the next row's values are to be added.
func (s *Selection) Next() []*column.Vector {
	const mostRows, mostBytes = 4096, 16 << 20
	if n := len(s.chunks); n == 0 || s.chunks[n-1][0].Len == mostRows || column.SizeOf(s.chunks[n-1]) > mostBytes {
		s.chunks = append(s.chunks, column.NewAll(s.Fields))
	}
	return s.chunks[len(s.chunks)-1]
}

// Unreadable is the error for a value of the column at a place that is not of the output's type.
func (s *Selection) Unreadable(place int, cause error) error {
	c := s.Columns[place]
	return failure.Permanentf("a row that the job must read back has a value in column %s (%s) that is no %s: %w; "+
		"mend the row, or select the column as a wider type",
		schema.QuoteName(c.Name), c.Type, s.Fields[place].Type, cause)
}

// storedKeys returns the keys of some rows as the table would hold them. It leaves out those that it cannot hold.
func (l *Layout) storedKeys(columns []*column.Vector, rows int) (keys []*column.Vector, count int) {
	kept := make([]int32, rows)
	for row := range kept {
		kept[row] = int32(row)
	}
	for _, place := range l.Key {
		v, _ := storable(columns[place], l.limits.NoNUL)
		if misfit := l.Columns[place].ruleFor(v); misfit != nil {
			kept = slices.DeleteFunc(kept, func(row int32) bool {
				return !v.IsNull(int(row)) && misfit(int(row)) != ""
			})
		}
		keys = append(keys, v)
	}
	return gather(keys, kept), len(kept)
}

func gather(columns []*column.Vector, rows []int32) []*column.Vector {
	gathered := make([]*column.Vector, len(columns))
	for i, v := range columns {
		gathered[i] = column.New(v.Type)
		gathered[i].AppendRows(v, rows)
	}
	return gathered
}

func distinct(keys []*column.Vector, rows int) ([]*column.Vector, int) {
	var encoded keytable.Keys
	var seen keytable.Table
	var firsts []int32
	encoded.Encode(keys, rows)
	for row := range int32(rows) {
		if int(seen.Intern(encoded.At(row), encoded.Hashes[row])) == len(firsts) {
			firsts = append(firsts, row)
		}
	}
	return gather(keys, firsts), len(firsts)
}

func (l *Layout) keyFields(fields []schema.Field) []schema.Field {
	key := make([]schema.Field, len(l.Key))
	for i, place := range l.Key {
		key[i] = fields[place]
	}
	return key
}

// hasKey reports whether the table has the key's columns, without which no row can have a key.
func (l *Layout) hasKey() bool {
	return !slices.ContainsFunc(l.KeyColumns(), l.isMissing)
}

func (l *Layout) isMissing(c Column) bool {
	return slices.ContainsFunc(l.Missing, func(missing Column) bool { return missing.Name == c.Name })
}

// Fetch reads all rows before it gives any, so that no transaction waits for take.
func (d *database) Fetch(ctx context.Context, keys arrow.RecordBatch, take func(arrow.RecordBatch) error) error {
	if len(d.Settings.Key) == 0 {
		return failure.Settingf("key", "fetching rows needs a key")
	}
	var found *Selection
	err := d.transact(ctx, timeFor(keys.NumRows()), func(ctx context.Context, tx Tx) (err error) {
		found, err = d.fetch(ctx, tx, keys)
		return err
	})
	if err != nil || found == nil {
		return err
	}
	output := schema.ToArrow(d.Columns)
	for _, chunk := range found.chunks {
		rows, columns := chunk[0].Len, column.NewAll(d.Columns)
		for i, field := range d.Columns {
			if place := schema.Index(found.Fields, field.Name); place >= 0 {
				columns[i] = chunk[place]
			} else {
				columns[i].AppendNulls(rows)
			}
		}
		if err := take(column.ToRecord(output, columns, rows)); err != nil {
			return err
		}
	}
	return nil
}

// fetch returns nil if the table can hold none of the keys.
func (d *database) fetch(ctx context.Context, tx Tx, record arrow.RecordBatch) (*Selection, error) {
	table, err := d.describe(ctx, tx)
	if err != nil || !table.Exists {
		return nil, err
	}
	layout, err := d.fit(table, d.Columns, d.Settings.Key, d.Settings.History)
	if err != nil || !layout.hasKey() {
		return nil, err
	}
	values, count := distinct(layout.storedKeys(column.FromRecord(d.Columns, record), int(record.NumRows())))
	if count == 0 {
		return nil, nil
	}
	keys := Keys{Columns: layout.KeyColumns(), Fields: layout.keyFields(d.Columns)}
	keys.Each = func(visit func([]*column.Vector, int) error) error { return visit(values, count) }
	selection := new(Selection)
	for i, c := range layout.Columns {
		isVoid := d.Columns[i].Type.Kind == schema.Null && !slices.Contains(layout.Key, i)
		if !layout.isMissing(c) && !isVoid {
			selection.Columns, selection.Fields = append(selection.Columns, c), append(selection.Fields, d.Columns[i])
		}
	}
	for _, field := range keys.Fields {
		selection.Key = append(selection.Key, schema.Index(selection.Fields, field.Name))
	}
	return selection, tx.Select(ctx, keys, selection)
}

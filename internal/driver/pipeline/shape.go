package pipeline

import (
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// shapeTally notes how one worker's blocks fill the columns, and the fields of structs, that outputs read.
type shapeTally struct {
	// rows holds those of each block, by its number.
	rows       map[int64]int64
	columns    []columnTally
	undeclared []string
}

type columnTally struct {
	filled int64
	// lastFilled is one more than the number of the last block with a value, and nulls counts the rows after it there.
	lastFilled, nulls int64
}

func (t *shapeTally) add(sequence int64, block *source.Block) {
	const mostNames = 1000
	if t.rows == nil {
		t.rows = map[int64]int64{}
	}
	t.rows[sequence] = int64(len(block.Records))
	t.addColumns(0, sequence, block.Columns, len(block.Records))
	for _, name := range block.Undeclared {
		if len(t.undeclared) < mostNames && !slices.Contains(t.undeclared, name) {
			t.undeclared = append(t.undeclared, strings.Clone(name))
		}
	}
}

// addColumns counts from the column numbered next on, in the order of leafNames, and returns the one after.
func (t *shapeTally) addColumns(next int, sequence int64, columns []*column.Vector, rows int) int {
	for _, v := range columns {
		if v.Type.Kind == schema.Struct {
			next = t.addColumns(next, sequence, v.Children, rows)
			continue
		}
		if next == len(t.columns) {
			t.columns = append(t.columns, columnTally{})
		}
		filled, last := rows, rows
		for _, isNull := range v.Nulls[:min(len(v.Nulls), rows)] {
			if isNull {
				filled--
			}
		}
		for filled > 0 && v.IsNull(last-1) {
			last--
		}
		if c := &t.columns[next]; filled > 0 {
			*c = columnTally{c.filled + int64(filled), sequence + 1, int64(rows - last)}
		}
		next++
	}
	return next
}

func leafNames(prefix string, fields []schema.Field) (names []string) {
	for _, field := range fields {
		if field.Type.Kind == schema.Struct {
			names = append(names, leafNames(prefix+field.Name+".", field.Type.Fields)...)
		} else {
			names = append(names, prefix+field.Name)
		}
	}
	return names
}

// fillings joins what the workers saw of one range.
func fillings(feeders []*Feeder) map[string]record.Filling {
	all := map[string]record.Filling{}
	for i, name := range leafNames("", feeders[0].wanted) {
		var filling record.Filling
		var last columnTally
		for _, f := range feeders {
			if i >= len(f.shape.columns) {
				continue
			}
			filling.Filled += f.shape.columns[i].filled
			if f.shape.columns[i].lastFilled > last.lastFilled {
				last = f.shape.columns[i]
			}
		}
		filling.Nulls = last.nulls
		for _, f := range feeders {
			for sequence, rows := range f.shape.rows {
				filling.Rows += rows
				if sequence >= last.lastFilled {
					filling.Nulls += rows
				}
			}
		}
		all[name] = filling
	}
	return all
}

// ShapeAfter returns a source's shape once the records that t has of it have followed.
func (t *Tally) ShapeAfter(s *Source, before record.Shape) record.Shape {
	own := &t.Sources[s.Index]
	if own.Read == 0 {
		return before
	}
	isDeclared := func(name string) bool { return schema.Index(s.Table.Data, name) >= 0 }
	return before.After(own.Columns, slices.Compact(slices.Sorted(slices.Values(own.Undeclared))), isDeclared)
}

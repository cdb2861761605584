// Package aggregate holds the aggregate functions: their types, and the
// accumulators that compute them for many groups at once.
package aggregate

import (
	"slices"
	"unsafe"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// accumulator holds one function's running value for every group of a table.
// Groups are dense ids. Row rows[i] of the input belongs to groups[i].
type accumulator interface {
	// grow makes room for at least n groups.
	grow(n int)
	// add takes rows in source order. first plus a row's index is its position in the source.
	add(groups, rows []int32, args []*column.Vector, first int64)
	// merge takes rows that export wrote.
	merge(groups, rows []int32, states *column.Vector)
	stateType() schema.Type
	// export and result append a row for each group, and change nothing. No state is null.
	export(groups []int32, states *column.Vector)
	result(groups []int32, out *column.Vector) error
	bytes() int
}

// cells is the storage of an accumulator with one fixed-size value for each group.
type cells[T any] []T

func (c *cells[T]) grow(n int) {
	missing := n - len(*c)
	if missing > 0 {
		*c = slices.Grow(*c, missing)[:n]
	}
}

func (c *cells[T]) bytes() int {
	var cell T
	return cap(*c) * int(unsafe.Sizeof(cell))
}

func field(name string, t schema.Type) schema.Field { return schema.Field{Name: name, Type: t} }

var (
	longType   = schema.Of(schema.Long)
	doubleType = schema.Of(schema.Double)
)

// counter counts the rows that reach it.
type counter struct{ cells[int64] }

func (c *counter) add(groups, _ []int32, _ []*column.Vector, _ int64) {
	counts := c.cells
	for _, group := range groups {
		counts[group]++
	}
}

func (c *counter) merge(groups, rows []int32, states *column.Vector) {
	for i, group := range groups {
		c.cells[group] += states.Ints[rows[i]]
	}
}

func (*counter) stateType() schema.Type { return longType }

func (c *counter) export(groups []int32, states *column.Vector) {
	states.Ints = column.Gather(states.Ints, c.cells, groups)
	states.Len += len(groups)
}

func (c *counter) result(groups []int32, out *column.Vector) error {
	c.export(groups, out)
	return nil
}

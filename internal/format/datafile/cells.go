package datafile

import (
	"slices"
	"sort"

	"lakehouse.example/ingest/internal/value/column"
)

// cells is a k-d tree. It cuts the values of an Order into boxes with about as many rows each, by one column
// after another. Unlike stretches of a Z-order curve, no two boxes overlap.
type cells struct {
	sample []*column.Vector
	root   *cut
	// files holds the number of each cell's file. The cells of one file are neighbours.
	files []int
}

// cut sends a row to above unless it sorts before a row of the sample. One without sides is a cell.
type cut struct {
	column, row  int
	below, above *cut
	cell         int
}

// newCells makes cellsPerFile cells for each file, or fewer where too many rows are alike.
func newCells(sample []*column.Vector, files, cellsPerFile int) *cells {
	c := &cells{sample: sample}
	rows := make([]int32, sample[0].Len)
	for i := range rows {
		rows[i] = int32(i)
	}
	file := 0
	c.root = c.divide(rows, files, 0, func(rows []int32, depth int) *cut {
		file++
		return c.divide(rows, cellsPerFile, depth, func([]int32, int) *cut {
			c.files = append(c.files, file-1)
			return &cut{cell: len(c.files) - 1}
		})
	})
	return c
}

// divide cuts some rows of the sample into parts, and leaves each to finish.
func (c *cells) divide(rows []int32, parts, depth int, finish func(rows []int32, depth int) *cut) *cut {
	if parts < 2 || len(rows) < 2 {
		return finish(rows, depth)
	}
	by := depth % len(c.sample)
	compare := func(a, b int32) int { return compareFrom(by, c.sample, int(a), c.sample, int(b)) }
	slices.SortFunc(rows, compare)
	// Equal rows stay together, on whichever side leaves the cut nearer to where it should be.
	ideal := len(rows) * (parts / 2) / parts
	at, _ := slices.BinarySearchFunc(rows, rows[ideal], compare)
	after := sort.Search(len(rows), func(i int) bool { return compare(rows[i], rows[ideal]) > 0 })
	if at == 0 || after < len(rows) && after-ideal < ideal-at {
		at = after
	}
	if at == len(rows) {
		return finish(rows, depth)
	}
	below := min(max((parts*at+len(rows)/2)/len(rows), 1), parts-1)
	node := &cut{column: by, row: int(rows[at])}
	node.below = c.divide(rows[:at], below, depth+1, finish)
	node.above = c.divide(rows[at:], parts-below, depth+1, finish)
	return node
}

func (c *cells) cellOf(values []*column.Vector, row int) int {
	node := c.root
	for node.below != nil {
		if compareFrom(node.column, values, row, c.sample, node.row) < 0 {
			node = node.below
		} else {
			node = node.above
		}
	}
	return node.cell
}

package operator

import (
	"slices"

	"lakehouse.example/ingest/internal/value/column"
)

// chunkRows is how many rows a stage that makes rows puts in a chunk.
const chunkRows = 4096

// chunk is some rows on their way between two stages, lent for one call.
type chunk struct {
	// columns is indexed by column id.
	columns []*column.Vector
	rows    int
	// records gives each row's record in the block, ascending. All of a record's
	// rows share a chunk. It is nil after an aggregate and in lookups.
	records []int32
	// more is set when another chunk of the same block may follow.
	more bool
}

func newChunk(width int) chunk { return chunk{columns: make([]*column.Vector, width)} }

// share makes c a view of from.
func (c *chunk) share(from *chunk) {
	copy(c.columns, from.columns)
	c.rows, c.records, c.more = from.rows, from.records, from.more
}

// gather fills c, whose vectors are its own, with the given rows of from.
func (c *chunk) gather(from *chunk, ids []int, rows []int32) {
	c.gatherColumns(from, ids, rows)
	c.rows, c.more = len(rows), from.more
	if from.records != nil {
		c.records = column.Gather(c.records[:0], from.records, rows)
	}
}

func (c *chunk) gatherColumns(from *chunk, ids []int, rows []int32) {
	for _, id := range ids {
		c.emptyLike(id, from.columns[id]).AppendRows(from.columns[id], rows)
	}
}

// emptyLike returns c's own vector for a column, without rows.
func (c *chunk) emptyLike(id int, model *column.Vector) *column.Vector {
	if c.columns[id] == nil {
		c.columns[id] = column.New(model.Type)
	}
	c.columns[id].Reset()
	return c.columns[id]
}

// append copies from's rows to the end of c.
func (c *chunk) append(from *chunk, ids []int) {
	for _, id := range ids {
		if c.columns[id] == nil {
			c.columns[id] = column.New(from.columns[id].Type)
		}
		c.columns[id].AppendRange(from.columns[id], 0, from.rows)
	}
	c.rows += from.rows
}

// recordEnd returns the row after the last of row's record.
func (c *chunk) recordEnd(row int) int {
	end := row + 1
	for c.records != nil && end < c.rows && c.records[end] == c.records[row] {
		end++
	}
	return end
}

// distinct returns column ids without repeats, which a SELECT may have.
func distinct(ids []int) []int { return slices.Compact(slices.Sorted(slices.Values(ids))) }

// common returns the ids that are in both lists.
func common(a, b []int) []int {
	return slices.DeleteFunc(distinct(a), func(id int) bool { return !slices.Contains(b, id) })
}

// appendSequence appends the numbers from start up to end.
func appendSequence(dst []int32, start, end int) []int32 {
	for i := start; i < end; i++ {
		dst = append(dst, int32(i))
	}
	return dst
}

// resized returns s with length n and whatever content, reusing its memory.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

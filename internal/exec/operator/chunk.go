package operator

import (
	"slices"

	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// chunkRows is how many rows a stage that makes rows puts in a chunk.
const chunkRows = 4096

// chunk is some rows on their way between two stages, lent for one call.
type chunk struct {
	// columns is indexed by column id.
	columns []*column.Vector
	rows    int
	// records gives each row's record in the block, ascending. All of a record's
	// rows share a chunk. It is nil after a step that holds rows, and in lookups.
	records []int32
	// more is set when another chunk of the same block may follow.
	more bool
}

func newChunk(width int) chunk { return chunk{columns: make([]*column.Vector, width)} }

// newEmptyChunk returns a chunk with vectors of its own for the given columns of a plan.
func newEmptyChunk(p *plan.Plan, ids []int) chunk {
	c := newChunk(p.Width())
	for _, id := range ids {
		c.columns[id] = column.New(p.Types[id])
	}
	return c
}

// reset empties a chunk whose vectors are its own.
func (c *chunk) reset() {
	c.rows = 0
	for _, v := range c.columns {
		if v != nil {
			v.Reset()
		}
	}
}

// vectorsOf returns the given columns of c, in dst.
func (c *chunk) vectorsOf(dst []*column.Vector, ids []int) []*column.Vector {
	dst = dst[:0]
	for _, id := range ids {
		dst = append(dst, c.columns[id])
	}
	return dst
}

// share makes c a view of from.
func (c *chunk) share(from *chunk) {
	copy(c.columns, from.columns)
	c.rows, c.records, c.more = from.rows, from.records, from.more
}

// gather fills c, whose vectors are its own, with the given rows of from.
func (c *chunk) gather(from *chunk, ids []int, rows []int32) {
	c.gatherColumns(from, ids, rows)
	c.rows, c.more = len(rows), from.more
	if from.records == nil {
		c.records = nil
		return
	}
	c.records = column.Gather(c.records[:0], from.records, rows)
}

func (c *chunk) gatherColumns(from *chunk, ids []int, rows []int32) {
	for _, id := range ids {
		c.emptyLike(id, from.columns[id]).AppendRows(from.columns[id], rows)
	}
}

// emptyLike returns c's own vector for a column, without rows.
func (c *chunk) emptyLike(id int, model *column.Vector) *column.Vector {
	return c.emptyOf(id, model.Type)
}

func (c *chunk) emptyOf(id int, t schema.Type) *column.Vector {
	if c.columns[id] == nil {
		c.columns[id] = column.New(t)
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

// appendRows copies the given rows of from to the end of c, which has its vectors.
func (c *chunk) appendRows(from *chunk, ids []int, rows []int32) {
	for _, id := range ids {
		c.columns[id].AppendRows(from.columns[id], rows)
	}
	c.rows += len(rows)
}

// appendRange is appendRows for the rows from start up to end.
func (c *chunk) appendRange(from *chunk, ids []int, start, end int) {
	for _, id := range ids {
		c.columns[id].AppendRange(from.columns[id], start, end)
	}
	c.rows += end - start
}

func (c *chunk) size(ids []int) (bytes int) {
	for _, id := range ids {
		bytes += c.columns[id].Size()
	}
	return bytes
}

// widest returns a bound on the bytes of one row.
func (c *chunk) widest(ids []int) (bytes int) {
	const fixedWidth = 16
	for _, id := range ids {
		v, most := c.columns[id], fixedWidth
		for row := 0; row < c.rows && (v.Layout == column.BytesLayout || v.Children != nil); row++ {
			most = max(most, v.RangeSize(row, row+1))
		}
		bytes += most
	}
	return bytes
}

// rowsFor returns how many rows of so many bytes go in a chunk.
func rowsFor(rowBytes int) int { return min(max(chunkBytes/max(rowBytes, 1), 1), chunkRows) }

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
	b = distinct(b)
	return slices.DeleteFunc(distinct(a), func(id int) bool {
		_, found := slices.BinarySearch(b, id)
		return !found
	})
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

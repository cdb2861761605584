package operator

import (
	"slices"
	"sort"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/keytable"
)

// topRows holds each partition to the rows that can still have one of the first ranks.
type topRows struct {
	step *plan.Over
	held *heldRows
	// ranked holds each key's rows in order. In a running step the first of them may have been written, and be gone.
	ranked [][]int32
}

func (t *topRows) add(c *chunk, rows []int32, keys *keytable.Keys, expiries []int64) {
	held := t.held
	for i, row := range rows {
		key := held.keys.Find(keys.At(row), keys.Hashes[row])
		if key >= 0 && t.isOutranked(key, c, int(row)) {
			continue
		}
		held.add(c, rows[i:i+1], keys, expiries)
		t.rank(int32(len(held.entries) - 1))
	}
	if held.Len() > chunkRows && held.IsSparse() {
		held.keepOnly(held.Open(true, state.Gone))
	}
}

func (t *topRows) reindex() {
	t.ranked = nil
	for id := range int32(len(t.held.entries)) {
		t.rank(id)
	}
}

// rowsOf returns a key's rows that are not gone.
func (t *topRows) rowsOf(key int32) []int32 {
	rows := t.ranked[key]
	for len(rows) > 0 && t.held.entries[rows[0]].expiry == state.Gone {
		rows = rows[1:]
	}
	t.ranked[key] = rows
	return rows
}

// isOutranked spares most rows from being copied. rank finds the rest.
func (t *topRows) isOutranked(key int32, c *chunk, row int) bool {
	rows, most := t.rowsOf(key), t.step.Top.Rank
	if len(rows) == 0 || len(rows) < most {
		return false
	}
	order := compareRows(t.step.Order, c, row, &t.held.rows, int(rows[len(rows)-1]))
	switch t.step.Top.Call.Name {
	case "row_number":
		return order >= 0
	case "rank":
		return order > 0
	default:
		return order > 0 && t.endOfLevels(rows, most-1) < len(rows)
	}
}

// rank puts a new row in its place, and removes those that it pushes out.
func (t *topRows) rank(id int32) {
	key := t.held.entries[id].key
	if int(key) == len(t.ranked) {
		t.ranked = append(t.ranked, nil)
	}
	rows := t.rowsOf(key)
	rows = slices.Insert(rows, t.after(rows, id), id)
	most, kept := t.step.Top.Rank, len(rows)
	switch name := t.step.Top.Call.Name; {
	case most <= 0:
		kept = 0
	case len(rows) <= most:
	case name == "row_number":
		kept = most
	case name == "rank":
		kept = t.after(rows, rows[most-1])
	default:
		kept = t.endOfLevels(rows, most)
	}
	for _, outranked := range rows[kept:] {
		t.held.remove(outranked)
	}
	t.ranked[key] = rows[:kept]
}

// after returns the index of the first of rows that comes after id and all rows level with it.
func (t *topRows) after(rows []int32, id int32) int {
	held := &t.held.rows
	return sort.Search(len(rows), func(i int) bool {
		return compareRows(t.step.Order, held, int(rows[i]), held, int(id)) > 0
	})
}

// endOfLevels returns how many of rows have a dense rank of at most levels.
func (t *topRows) endOfLevels(rows []int32, levels int) (end int) {
	for ; levels > 0 && end < len(rows); levels-- {
		end = t.after(rows, rows[end])
	}
	return end
}

package jsonscan

import (
	"slices"

	"lakehouse.example/ingest/internal/value/column"
)

// repeatedKeys keeps maps valid: other engines refuse one that holds a key twice.
type repeatedKeys struct{ rows []int32 }

// drop removes, from the entries of the map being built in v, each one whose key comes again later.
func (r *repeatedKeys) drop(v *column.Vector) {
	keys, start := v.Children[0], int(v.Offsets[v.Len])
	r.rows = r.rows[:0]
	for row := keys.Len - 1; row >= start; row-- {
		r.rows = append(r.rows, int32(row))
	}
	slices.SortStableFunc(r.rows, func(a, b int32) int { return column.Compare(keys, int(a), keys, int(b)) })
	r.rows = slices.CompactFunc(r.rows,
		func(a, b int32) bool { return column.Compare(keys, int(a), keys, int(b)) == 0 })
	if len(r.rows) == keys.Len-start {
		return
	}
	slices.Sort(r.rows)
	for _, child := range v.Children {
		kept := column.New(child.Type)
		kept.AppendRows(child, r.rows)
		child.Truncate(start)
		child.AppendRange(kept, 0, kept.Len)
	}
}

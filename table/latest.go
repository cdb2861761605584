package table

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
)

// latestRows finds the rows of a batch that a later row with the same key supersedes. It holds only the keys.
type latestRows struct {
	keys    keytable.Table
	encoded keytable.Keys
	// last is, for each key, its latest row so far.
	last       []rowPlace
	partitions []partitionRows
}

type rowPlace struct {
	partition int32
	row       uint64
}

type partitionRows struct {
	count      uint64
	superseded roaring64.Bitmap
}

// observe takes the keys of a chunk, and the partition of each row.
func (l *latestRows) observe(key []*column.Vector, routes []int32) {
	l.encoded.Encode(key, len(routes))
	for row, partition := range routes {
		if int(partition) == len(l.partitions) {
			l.partitions = append(l.partitions, partitionRows{})
		}
		place := rowPlace{partition, l.partitions[partition].count}
		l.partitions[partition].count++
		id := l.keys.Intern(l.encoded.At(int32(row)), l.encoded.Hashes[row])
		if int(id) == len(l.last) {
			l.last = append(l.last, place)
			continue
		}
		l.partitions[l.last[id].partition].superseded.Add(l.last[id].row)
		l.last[id] = place
	}
}

// filter drops the superseded rows as a partition is read in order. It is nil if there are none.
func (l *latestRows) filter(partition int) datafile.Filter {
	superseded := &l.partitions[partition].superseded
	if superseded.IsEmpty() {
		return nil
	}
	var next uint64
	return func(chunk datafile.Chunk) (func(int) bool, error) {
		first := next
		next += uint64(chunk.Rows)
		return func(row int) bool { return !superseded.Contains(first + uint64(row)) }, nil
	}
}

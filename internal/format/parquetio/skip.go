package parquetio

import (
	"bytes"
	"iter"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakehouse.example/ingest/internal/value/schema"
)

// ReadAround yields chunks that hold the rows at some rising positions, and few others. It
// passes over the row groups that have none, and outside arrays and maps over the pages too.
func (f *File) ReadAround(wanted []schema.Field, positions []int64) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		rest, first := positions, int64(0)
		for group := range f.RowGroups() {
			count, _ := slices.BinarySearch(rest, first+f.RowsIn(group))
			if count > 0 && !f.readGroupAround(group, first, wanted, rest[:count], yield) {
				return
			}
			rest, first = rest[count:], first+f.RowsIn(group)
		}
	}
}

func (f *File) readGroupAround(
	group int, next int64, wanted []schema.Field, positions []int64, yield func(Chunk, error) bool,
) (goOn bool) {
	r := &groupReader{file: f}
	err := r.guard(func() error { return r.open(group, wanted) })
	for len(positions) > 0 && err == nil {
		count, _ := slices.BinarySearch(positions, positions[0]+r.rowsPerChunk)
		first, last := positions[0], positions[count-1]
		err = r.guard(func() error {
			if err := r.skip(first - next); err != nil {
				return err
			}
			return r.read(int(last - first + 1))
		})
		r.chunk.First, next, positions = first, last+1, positions[count:]
		if err == nil && !yield(r.chunk, nil) {
			return false
		}
	}
	if err != nil {
		yield(Chunk{}, err)
	}
	return err == nil
}

func (r *groupReader) skip(rows int64) error {
	for _, leaf := range r.leaves {
		if leaf.node.slot.rep == 0 {
			if err := leaf.skip(rows); err != nil {
				return err
			}
			continue
		}
		// The header of a repeated column's page does not say how many rows it holds.
		for left := rows; left > 0; left -= r.rowsPerChunk {
			if err := leaf.take(int(min(left, r.rowsPerChunk))); err != nil {
				return err
			}
		}
	}
	return nil
}

// skip passes over rows of a column that is not repeated, and so has one entry for each.
func (l *leafReader) skip(rows int64) error {
	for rows > 0 {
		if len(l.pageDef) > 0 {
			count := min(rows, int64(len(l.pageDef)))
			l.next += bytes.Count(l.pageDef[:count], []byte{l.node.def})
			l.pageDef, l.pageRep, rows = l.pageDef[count:], l.pageRep[count:], rows-count
			continue
		}
		skipped, err := l.pages.skipPage(rows)
		if err == nil && skipped == 0 {
			err = l.turnPage()
		}
		if err != nil {
			return err
		}
		rows -= skipped
	}
	return nil
}

// skipPage passes over the next page if it is one of data with at most so many entries, and returns their count.
func (r *pageReader) skipPage(most int64) (int64, error) {
	start := r.next
	header, err := r.readHeader()
	if err != nil {
		return 0, err
	}
	entries := int64(max(header.Data.Values, header.DataV2.Values))
	isData := header.Type == format.DataPage || header.Type == format.DataPageV2
	if !isData || entries == 0 || entries > most {
		r.next = start
		return 0, nil
	}
	r.entries += entries
	return entries, nil
}

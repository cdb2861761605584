package deltachange

import (
	"context"
	"iter"
	"math"

	"github.com/zeebo/xxh3"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// MostNetted is how many leaving rows a Difference holds the hashes of, which take some 50 bytes each.
const MostNetted = 2_000_000

// Difference is what one commit does to a table whose rows have a key.
type Difference struct {
	Folder        *datafile.Folder
	Before, After Side
	// Key has the places of its columns among the table's.
	Key []int
	// Limit is how many rows may leave for those that come back unchanged to be left out.
	Limit int

	// leaving holds the rows of Before whose key has not come back, by the key's hash.
	leaving   map[xxh3.Uint128]leavingRow
	scratch   []byte
	selection datafile.Selection
}

type leavingRow struct {
	hash uint64
	file int
}

// Changes are some rows, with all of the table's columns, whose keys are deleted or else upserted.
type Changes struct {
	Chunk
	AreDeletes bool
}

// Read yields the rows that are new or changed, and those whose key is gone. No key is among both, unless more
// rows than the limit leave: then all of those are deletes, and come first. It can be called once.
func (d *Difference) Read(ctx context.Context) iter.Seq2[Changes, error] {
	return func(yield func(Changes, error) bool) {
		pass := func(side Side, areDeletes bool, keep func(Chunk, int) bool) bool {
			for chunk, err := range side.Read(ctx, d.Folder, deltaschema.Plain(d.Folder.Fields)) {
				if err == nil && keep != nil {
					chunk.Chunk = d.selection.Of(chunk.Chunk, func(row int) bool { return keep(chunk, row) })
				}
				if (err != nil || chunk.Rows > 0) && !yield(Changes{chunk, areDeletes}, err) || err != nil {
					return false
				}
			}
			return true
		}
		defer func() { d.leaving = nil }()
		canNet, err := d.noteLeaving(ctx)
		switch {
		case err != nil:
			yield(Changes{}, err)
		case canNet:
			if pass(d.After, false, d.isNew) {
				pass(d.filesOfTheGone(), true, d.isGone)
			}
		default:
			if pass(d.Before, true, nil) {
				pass(d.After, false, nil)
			}
		}
	}
}

// noteLeaving fills leaving, and reports whether it holds them all.
func (d *Difference) noteLeaving(ctx context.Context) (bool, error) {
	if len(d.After.Files) == 0 {
		return false, nil
	}
	d.leaving = map[xxh3.Uint128]leavingRow{}
	for chunk, err := range d.Before.Read(ctx, d.Folder, deltaschema.Plain(d.Folder.Fields)) {
		if err != nil || len(d.leaving)+chunk.Rows > d.Limit {
			d.leaving = nil
			return false, err
		}
		for row := range chunk.Rows {
			d.leaving[d.hashKey(chunk, row)] = leavingRow{d.hashRow(chunk, row), chunk.File}
		}
	}
	return true, nil
}

func (d *Difference) isNew(chunk Chunk, row int) bool {
	key := d.hashKey(chunk, row)
	was, existed := d.leaving[key]
	delete(d.leaving, key)
	return !existed || was.hash != d.hashRow(chunk, row)
}

func (d *Difference) isGone(chunk Chunk, row int) bool {
	_, isGone := d.leaving[d.hashKey(chunk, row)]
	return isGone
}

// filesOfTheGone narrows Before to the files that have a row whose key did not come back.
func (d *Difference) filesOfTheGone() Side {
	hasGone := make([]bool, len(d.Before.Files))
	for _, row := range d.leaving {
		hasGone[row.file] = true
	}
	var files []*txlog.Add
	for i, file := range d.Before.Files {
		if hasGone[i] {
			files = append(files, file)
		}
	}
	side := d.Before
	side.Files = files
	return side
}

func (d *Difference) hashKey(chunk Chunk, row int) xxh3.Uint128 {
	d.scratch = d.scratch[:0]
	for _, place := range d.Key {
		d.scratch = chunk.Columns[place].AppendKey(d.scratch, row)
	}
	return xxh3.Hash128(d.scratch)
}

func (d *Difference) hashRow(chunk Chunk, row int) uint64 {
	d.scratch = column.AppendRowKey(d.scratch[:0], chunk.Columns, row)
	d.scratch = appendSigns(d.scratch, chunk.Columns, row, row+1)
	return xxh3.Hash(d.scratch)
}

// appendSigns tells -0.0 from 0.0, which a key does not.
func appendSigns(dst []byte, vectors []*column.Vector, start, end int) []byte {
	for _, v := range vectors {
		for row := start; row < end && (v.Type.Kind.IsFloating() || v.Type.Kind.IsNested()); row++ {
			switch {
			case v.IsNull(row):
			case v.Layout == column.FloatLayout:
				dst = append(dst, byte(math.Float64bits(v.Floats[row])>>63))
			case v.Type.Kind == schema.Struct:
				dst = appendSigns(dst, v.Children, row, row+1)
			default:
				first, stop := v.Span(row)
				dst = appendSigns(dst, v.Children, first, stop)
			}
		}
	}
	return dst
}

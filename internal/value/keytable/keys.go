package keytable

import (
	"encoding/binary"
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/poison"
)

// Keys are the encoded and hashed keys of a chunk's rows.
type Keys struct {
	Hashes []uint64
	bytes  []byte
	ends   []int
}

// Encode replaces the keys with those of the first rows of columns.
func (k *Keys) Encode(columns []*column.Vector, rows int) {
	k.begin(rows)
	data, ends := k.bytes, k.ends[1:]
	switch only := onlyPlain(columns); {
	case only != nil && only.Layout == column.BytesLayout:
		for row := range ends {
			data = column.AppendBytesKey(data, only.BytesAt(row))
			ends[row] = len(data)
		}
	case only != nil && only.Layout == column.IntLayout:
		for row, value := range only.Ints[:rows] {
			data = column.AppendIntKey(data, value)
			ends[row] = len(data)
		}
	default:
		for row := range ends {
			for _, v := range columns {
				data = v.AppendKey(data, row)
			}
			ends[row] = len(data)
		}
	}
	k.finish(data)
}

// EncodeWithin is Encode for the given rows, each after the number of its group. The keys are numbered from 0.
func (k *Keys) EncodeWithin(groups, rows []int32, columns []*column.Vector) {
	k.begin(len(rows))
	data, ends, only := k.bytes, k.ends[1:], onlyPlain(columns)
	for i, row := range rows {
		data = binary.LittleEndian.AppendUint32(data, uint32(groups[i]))
		switch {
		case only != nil && only.Layout == column.BytesLayout:
			data = column.AppendBytesKey(data, only.BytesAt(int(row)))
		case only != nil && only.Layout == column.IntLayout:
			data = column.AppendIntKey(data, only.Ints[row])
		default:
			data = column.AppendRowKey(data, columns, int(row))
		}
		ends[i] = len(data)
	}
	k.finish(data)
}

// onlyPlain returns the one column, if there is one and it has no nulls.
func onlyPlain(columns []*column.Vector) *column.Vector {
	if len(columns) != 1 || columns[0].MayHaveNulls() {
		return nil
	}
	return columns[0]
}

func (k *Keys) begin(count int) {
	poison.Bytes(k.bytes)
	k.bytes, k.ends = k.bytes[:0], slices.Grow(k.ends[:0], count+1)[:count+1]
	k.Hashes = slices.Grow(k.Hashes[:0], count)[:count]
}

func (k *Keys) finish(data []byte) {
	k.bytes = data
	start, hashes := 0, k.Hashes
	for i, end := range k.ends[1:] {
		hashes[i], start = Hash(data[start:end]), end
	}
}

// At returns a row's key.
func (k *Keys) At(row int32) []byte { return k.bytes[k.ends[row]:k.ends[row+1]] }

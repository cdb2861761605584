package parquetio

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"lakehouse.example/ingest/internal/value/column"
)

// dictionary numbers the distinct strings of one column chunk.
type dictionary struct {
	// plain is the dictionary page: each entry's length, then its bytes. Entry i ends at ends[i+1].
	plain []byte
	ends  []int32
	// slots is an open-addressed table. A slot has half of a hash above an entry's number plus one.
	slots []uint64
	seen  int
}

func (d *dictionary) len() int { return max(len(d.ends)-1, 0) }

func (d *dictionary) entry(i int32) []byte { return d.plain[d.ends[i]+4 : d.ends[i+1]] }

// paysOff is false once the dictionary is large, or nearly every value is new.
func (d *dictionary) paysOff() bool {
	const largest, sample = 1 << 20, 16 << 10
	repeats := d.seen - d.len()
	isHopeless := d.seen >= sliceRows && repeats < d.seen/100
	return len(d.plain) <= largest && !isHopeless && (d.seen < sample || repeats > d.seen/5)
}

// encode appends each value's number to indexes.
func (d *dictionary) encode(indexes []int32, v *column.Vector, from, to int) []int32 {
	if d.ends == nil {
		d.ends, d.slots = []int32{0}, make([]uint64, 64)
	}
	d.seen += to - from
	for row := from; row < to; row++ {
		value := v.BytesAt(row)
		hash := xxh3.Hash(value) &^ numberBits
		slot := d.find(value, hash)
		found := *slot
		if found == 0 {
			found = hash | uint64(len(d.ends))
			*slot = found
			d.add(value)
		}
		indexes = append(indexes, int32(found)-1)
	}
	return indexes
}

const numberBits = 1<<32 - 1

// find returns the slot that holds value, or the empty one where it belongs.
func (d *dictionary) find(value []byte, hash uint64) *uint64 {
	mask := uint64(len(d.slots) - 1)
	for at := hash >> 32; ; at++ {
		slot := &d.slots[at&mask]
		if *slot == 0 || *slot&^numberBits == hash && bytes.Equal(d.entry(int32(*slot)-1), value) {
			return slot
		}
	}
}

func (d *dictionary) add(value []byte) {
	d.plain = append(binary.LittleEndian.AppendUint32(withRoom(d.plain, 4+len(value)), uint32(len(value))), value...)
	if d.ends = append(d.ends, int32(len(d.plain))); 2*len(d.ends) <= len(d.slots) {
		return
	}
	old := d.slots
	d.slots = make([]uint64, 4*len(old))
	for _, slot := range old {
		if slot != 0 {
			*d.find(d.entry(int32(slot)-1), slot&^numberBits) = slot
		}
	}
}

// withRoom makes room for more bytes, in fewer steps than append takes.
func withRoom(buffer []byte, more int) []byte {
	if more <= cap(buffer)-len(buffer) {
		return buffer
	}
	return slices.Grow(buffer, max(more, len(buffer)))
}

// decode appends the indexed values in the PLAIN encoding.
func (d *dictionary) decode(dst []byte, indexes []int32) []byte {
	for _, i := range indexes {
		entry := d.plain[d.ends[i]:d.ends[i+1]]
		dst = append(withRoom(dst, len(entry)), entry...)
	}
	return dst
}

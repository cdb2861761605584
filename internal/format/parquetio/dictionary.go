package parquetio

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"lakehouse.example/ingest/internal/value/column"
)

// dictionary numbers the distinct strings of one column chunk.
type dictionary struct {
	// plain is the dictionary page: each entry's length, then its bytes. Entry i ends at ends[i+1].
	plain []byte
	ends  []int32
	// slots is an open-addressed table of entry numbers plus one.
	slots []int32
	seen  int
}

func (d *dictionary) len() int { return max(len(d.ends)-1, 0) }

func (d *dictionary) entry(i int32) []byte { return d.plain[d.ends[i]+4 : d.ends[i+1]] }

// paysOff is false once the dictionary is large, or nearly every value is new.
func (d *dictionary) paysOff() bool {
	const largest, sample = 1 << 20, 16 << 10
	return len(d.plain) <= largest && (d.seen < sample || d.len() < d.seen-d.seen/5)
}

// encode appends each value's number to indexes.
func (d *dictionary) encode(indexes []int32, v *column.Vector, from, to int) []int32 {
	if d.ends == nil {
		d.ends, d.slots = []int32{0}, make([]int32, 64)
	}
	d.seen += to - from
	for row := from; row < to; row++ {
		value := v.BytesAt(row)
		slot := d.find(value)
		number := *slot
		if number == 0 {
			d.plain = append(binary.LittleEndian.AppendUint32(d.plain, uint32(len(value))), value...)
			number = int32(len(d.ends))
			*slot, d.ends = number, append(d.ends, int32(len(d.plain)))
			if 3*len(d.ends) > len(d.slots) {
				d.grow()
			}
		}
		indexes = append(indexes, number-1)
	}
	return indexes
}

// find returns the slot that holds value, or the empty one where it belongs.
func (d *dictionary) find(value []byte) *int32 {
	mask := uint64(len(d.slots) - 1)
	for at := xxh3.Hash(value); ; at++ {
		slot := &d.slots[at&mask]
		if *slot == 0 || bytes.Equal(d.entry(*slot-1), value) {
			return slot
		}
	}
}

func (d *dictionary) grow() {
	d.slots = make([]int32, 4*len(d.slots))
	for i := range int32(d.len()) {
		*d.find(d.entry(i)) = i + 1
	}
}

// decode appends the indexed values in the PLAIN encoding.
func (d *dictionary) decode(dst []byte, indexes []int32) []byte {
	for _, i := range indexes {
		dst = append(dst, d.plain[d.ends[i]:d.ends[i+1]]...)
	}
	return dst
}

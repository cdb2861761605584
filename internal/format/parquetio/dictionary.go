package parquetio

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"runtime"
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
	// recent is nil until there have been values enough.
	recent *[1 << recentBits]recentValue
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
	if d.recent == nil && d.seen >= sliceRows {
		d.recent = new([1 << recentBits]recentValue)
	}
	if d.recent == nil || d.len() > len(d.recent) {
		return d.encodeMany(indexes, v, from, to)
	}
	for row := from; row < to; row++ {
		start, end := v.Offsets[row], v.Offsets[row+1]
		head := column.HeadOf(v.Bytes, start, end)
		known := &d.recent[(head.High^bits.RotateLeft64(head.Low, 29)*scatter)*scatter>>(64-recentBits)]
		if known.head != head || known.size != end-start+1 || end-start > column.HeadBytes {
			value := v.Bytes[start:end]
			*known = recentValue{head, end - start + 1, d.numberOf(value, hashOf(value))}
		}
		indexes = append(indexes, known.number)
	}
	return indexes
}

// recentValue spares a short value the hash and the comparison. Its size is its length plus one.
type recentValue struct {
	head         column.Head
	size, number int32
}

const recentBits, scatter = 12, 0x9e3779b97f4a7c15

// encodeMany reads the slots and entries of some values before it needs them, so that their cache misses overlap.
func (d *dictionary) encodeMany(indexes []int32, v *column.Vector, from, to int) []int32 {
	var room [32]uint64
	for ; from < to; from += len(room) {
		hashes, mask := room[:min(len(room), to-from)], uint64(len(d.slots)-1)
		for i := range hashes {
			hashes[i] = hashOf(v.BytesAt(from + i))
		}
		if d.len() > 0 {
			var touched byte
			for _, hash := range hashes {
				number := max(int32(d.slots[hash>>32&mask])-1, 0)
				touched |= d.plain[d.ends[number]]
			}
			runtime.KeepAlive(touched)
		}
		for i, hash := range hashes {
			indexes = append(indexes, d.numberOf(v.BytesAt(from+i), hash))
		}
	}
	return indexes
}

func hashOf(value []byte) uint64 { return xxh3.Hash(value) &^ numberBits }

// reset empties the dictionary and keeps its memory.
func (d *dictionary) reset() {
	if d.seen == 0 {
		return
	}
	// Clearing a large table for every small file would cost more than growing one.
	if len(d.slots) > 16*d.seen {
		*d = dictionary{plain: d.plain[:0]}
		return
	}
	d.plain, d.ends, d.seen = d.plain[:0], d.ends[:1], 0
	clear(d.slots)
	if d.recent != nil {
		clear(d.recent[:])
	}
}

func (d *dictionary) numberOf(value []byte, hash uint64) int32 {
	slot := d.find(value, hash)
	found := *slot
	if found == 0 {
		found = hash | uint64(len(d.ends))
		*slot = found
		d.add(value)
	}
	return int32(found) - 1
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
	d.ends = append(d.ends, int32(len(d.plain)))
	if 2*len(d.ends) <= len(d.slots) {
		return
	}
	old := d.slots
	d.slots = make([]uint64, 4*len(old))
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		at, mask := slot>>32, uint64(len(d.slots)-1)
		for d.slots[at&mask] != 0 {
			at++
		}
		d.slots[at&mask] = slot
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

// Package keytable turns grouping keys into dense ids.
//
// Keys are bytes in one arena and the index holds only numbers, so the
// collector has nothing to scan however many keys there are.
package keytable

import (
	"encoding/binary"
	"math/bits"
	"runtime"
	"slices"

	"github.com/zeebo/xxh3"

	"lakehouse.example/ingest/internal/value/arena"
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
	poison.Bytes(k.bytes)
	data := k.bytes[:0]
	k.ends = slices.Grow(k.ends[:0], rows+1)[:rows+1]
	k.Hashes = slices.Grow(k.Hashes[:0], rows)[:rows]
	for row := range rows {
		for _, v := range columns {
			data = v.AppendKey(data, row)
		}
		k.ends[row+1] = len(data)
	}
	k.bytes = data
	for row := range rows {
		k.Hashes[row] = Hash(k.At(int32(row)))
	}
}

// EncodeWithin is Encode for the given rows, each after the number of its group. The keys are numbered from 0.
func (k *Keys) EncodeWithin(groups, rows []int32, columns []*column.Vector) {
	poison.Bytes(k.bytes)
	k.bytes, k.ends, k.Hashes = k.bytes[:0], append(k.ends[:0], 0), k.Hashes[:0]
	for i, row := range rows {
		k.bytes = column.AppendRowKey(binary.LittleEndian.AppendUint32(k.bytes, uint32(groups[i])), columns, int(row))
		k.ends = append(k.ends, len(k.bytes))
	}
	for i := range int32(len(rows)) {
		k.Hashes = append(k.Hashes, Hash(k.At(i)))
	}
}

// At returns a row's key.
func (k *Keys) At(row int32) []byte { return k.bytes[k.ends[row]:k.ends[row+1]] }

// Hash hashes a key, alike in every process and release.
func Hash(key []byte) uint64 { return xxh3.Hash(key) }

// Shard maps a hash to one of n shards, by bits that a Table does not use.
func Shard(hash uint64, n int) int { return int(uint64(uint32(hash)) * uint64(n) >> 32) }

// Table numbers keys from 0 in the order that it first sees them. The zero Table is empty.
type Table struct {
	// slots hold the upper half of a key's hash above its id plus one; 0 is free.
	slots []uint64
	arena arena.Arena
	ends  []int
}

const (
	hashBits = ^uint64(1<<32 - 1)
	minSlots = 8
)

// Len returns the number of keys.
func (t *Table) Len() int { return len(t.ends) }

// Bytes returns the memory that the table holds.
func (t *Table) Bytes() int { return 8*cap(t.slots) + t.arena.Bytes() + 8*cap(t.ends) }

// Key returns the key with the given id, without copying it.
func (t *Table) Key(id int32) []byte {
	previous := 0
	if id > 0 {
		previous = t.ends[id-1]
	}
	return t.arena.Between(previous, t.ends[id])
}

// Reset empties the table and keeps its memory.
func (t *Table) Reset() {
	clear(t.slots)
	t.arena.Reset()
	t.ends = t.ends[:0]
}

// probe returns the slot that holds key, or else the free one where it belongs.
func (t *Table) probe(key []byte, hash uint64) *uint64 {
	mask := uint64(len(t.slots) - 1)
	for i := hash >> 32; ; i++ {
		slot := &t.slots[i&mask]
		if *slot == 0 || (*slot^hash)&hashBits == 0 && string(t.Key(int32(*slot)-1)) == string(key) {
			return slot
		}
	}
}

// Find returns a key's id, or -1.
func (t *Table) Find(key []byte, hash uint64) int32 {
	if len(t.slots) == 0 {
		return -1
	}
	return int32(*t.probe(key, hash)) - 1
}

// Intern returns a key's id, giving it the next one if it is new.
func (t *Table) Intern(key []byte, hash uint64) int32 {
	if 4*len(t.ends) >= 3*len(t.slots) {
		t.resize(max(minSlots, 2*len(t.slots)))
	}
	slot := t.probe(key, hash)
	if *slot == 0 {
		t.arena.Append(key)
		t.ends = append(t.ends, t.arena.End())
		*slot = hash&hashBits | uint64(len(t.ends))
	}
	return int32(*slot) - 1
}

// InternRows appends to ids the id of each of the given rows' keys.
func (t *Table) InternRows(ids []int32, keys *Keys, rows []int32) []int32 {
	for some := range slices.Chunk(rows, warmedTogether) {
		t.warm(keys.Hashes, some)
		for _, row := range some {
			ids = append(ids, t.Intern(keys.At(row), keys.Hashes[row]))
		}
	}
	return ids
}

const warmedTogether = 32

// warm reads what finding the rows' keys will, a level at a time, so that their cache misses overlap.
func (t *Table) warm(hashes []uint64, rows []int32) {
	const alwaysCached = 2048
	if len(t.slots) <= alwaysCached {
		return
	}
	var found [warmedTogether]uint64
	mask := uint64(len(t.slots) - 1)
	for i, row := range rows {
		found[i] = t.slots[hashes[row]>>32&mask]
	}
	var ends [warmedTogether]int
	for i, row := range rows {
		if found[i] != 0 && (found[i]^hashes[row])&hashBits == 0 {
			ends[i] = t.ends[int32(found[i])-1]
		}
	}
	var touched byte
	for _, end := range ends[:len(rows)] {
		if end > 0 {
			touched |= t.arena.At(end-1, 1)[0]
		}
	}
	runtime.KeepAlive(touched)
}

// Reserve makes room for n keys in all.
func (t *Table) Reserve(n int) {
	t.ends = slices.Grow(t.ends, max(n-t.Len(), 0))
	slots := 1 << bits.Len(uint(4*n/3))
	if slots > len(t.slots) {
		t.resize(slots)
	}
}

func (t *Table) resize(slots int) {
	old := t.slots
	t.slots = make([]uint64, slots)
	mask := uint64(len(t.slots) - 1)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		i := slot >> 32
		for t.slots[i&mask] != 0 {
			i++
		}
		t.slots[i&mask] = slot
	}
}

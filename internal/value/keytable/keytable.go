// Package keytable turns grouping keys into dense ids.
//
// Keys are bytes in one arena and the index holds only numbers, so the
// collector has nothing to scan however many keys there are.
package keytable

import (
	"math/bits"
	"runtime"
	"slices"

	"github.com/zeebo/xxh3"

	"lakehouse.example/ingest/internal/value/arena"
)

// Hash hashes a key, alike in every process and release.
func Hash(key []byte) uint64 { return xxh3.Hash(key) }

// Shard maps a hash to one of n shards, by bits that a Table does not use.
func Shard(hash uint64, n int) int { return int(uint64(uint32(hash)) * uint64(n) >> 32) }

// Table numbers keys from 0 in the order that it first sees them. The zero Table is empty.
type Table struct {
	// slots hold the upper half of a key's hash above its id plus one; 0 is free.
	slots []uint64
	arena arena.Arena
	// Key i lies between ends[i] and ends[i+1].
	ends []int
}

const (
	hashBits = ^uint64(1<<32 - 1)
	minSlots = 8
)

// Len returns the number of keys.
func (t *Table) Len() int { return max(len(t.ends)-1, 0) }

// Bytes returns the memory that the table holds.
func (t *Table) Bytes() int { return 8*cap(t.slots) + t.arena.Bytes() + 8*cap(t.ends) }

// Key returns the key with the given id, without copying it.
func (t *Table) Key(id int32) []byte { return t.arena.Between(t.ends[id], t.ends[id+1]) }

// Reset empties the table and keeps its memory.
func (t *Table) Reset() {
	clear(t.slots)
	t.arena.Reset()
	t.ends = t.ends[:min(len(t.ends), 1)]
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
	t.makeRoom(1)
	slot := t.probe(key, hash)
	if *slot == 0 {
		t.add(slot, key, hash)
	}
	return int32(*slot) - 1
}

// makeRoom keeps a table of middling size emptier, since there a collision costs more than a cache miss.
func (t *Table) makeRoom(more int) {
	for {
		most := len(t.slots) / 4 * 3
		if len(t.slots) >= 128 && len(t.slots) <= alwaysCached {
			most = len(t.slots) / 8 * 3
		}
		if t.Len()+more <= most {
			return
		}
		t.resize(max(minSlots, 2*len(t.slots)))
	}
}

func (t *Table) add(slot *uint64, key []byte, hash uint64) {
	t.arena.Append(key)
	*slot = hash&hashBits | uint64(len(t.ends))
	t.ends = append(t.ends, t.arena.End())
}

// InternRows appends to ids the id of each of the given rows' keys.
func (t *Table) InternRows(ids []int32, keys *Keys, rows []int32) []int32 {
	for some := range slices.Chunk(rows, warmedTogether) {
		if t.Len() < warmedTogether {
			// Room for all of them would be several times what a small table needs.
			for _, row := range some {
				ids = append(ids, t.Intern(keys.At(row), keys.Hashes[row]))
			}
			continue
		}
		t.makeRoom(len(some))
		t.warm(keys.Hashes, some)
		ids = t.internWithRoom(ids, keys, some)
	}
	return ids
}

// internWithRoom has probe written out, since the calls would cost as much as the search.
func (t *Table) internWithRoom(ids []int32, keys *Keys, rows []int32) []int32 {
	slots, mask := t.slots, uint64(len(t.slots)-1)
	for _, row := range rows {
		key, hash := keys.At(row), keys.Hashes[row]
		for i := hash >> 32; ; i++ {
			slot := &slots[i&mask]
			if *slot == 0 {
				t.add(slot, key, hash)
			} else if (*slot^hash)&hashBits != 0 || string(t.Key(int32(*slot)-1)) != string(key) {
				continue
			}
			ids = append(ids, int32(*slot)-1)
			break
		}
	}
	return ids
}

const warmedTogether, alwaysCached = 32, 4096

// warm reads what finding the rows' keys will, a level at a time, so that their cache misses overlap.
func (t *Table) warm(hashes []uint64, rows []int32) {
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
			ends[i] = t.ends[int32(found[i])]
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
	if slots := 1 << bits.Len(uint(4*n/3)); slots > len(t.slots) {
		t.resize(slots)
	}
	t.ends = slices.Grow(t.ends, max(n-t.Len(), 0))
}

func (t *Table) resize(slots int) {
	if t.ends == nil {
		t.ends = []int{0}
	}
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

package operator

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
)

// The rows of a side whose keys have a like hash form a chain from the newest back. Rows go from the front, so a
// chain simply ends at the first link into a page that has gone, and nothing is ever taken out of the hash table.

// link leads to a row. Its low bits are one more than the row's number, counted over all pages that there ever were.
// Its top 16 are a Bloom filter of the hashes from that row on, which ends most searches before a row is read.
type link uint64

const numberMask link = 1<<48 - 1

func filterBit(hash uint64) link { return 1 << (48 + hash>>60) }

// follow returns the row that l leads to, unless no row from there on has the hash.
func (r *joinRows) follow(l link, hash uint64) (at column.Place, ok bool) {
	number := int64(l&numberMask) - 1 - r.dropped<<pageBits
	return column.Place{Vector: int32(number >> pageBits), Row: int32(number & (pageRows - 1))},
		number >= 0 && l&filterBit(hash) != 0
}

// link puts the rows of a page from start on, which have the given hashes, at the heads of their chains.
func (r *joinRows) link(page, start int, hashes []uint64) {
	heads, mask, entries := r.heads, uint64(len(r.heads)-1), r.pages[page].entries[start:]
	lastGone := link(r.dropped << pageBits)
	number := lastGone + link(page<<pageBits+start)
	for i, hash := range hashes {
		head := &heads[hash&mask]
		earlier := *head
		if earlier&numberMask <= lastGone {
			earlier = 0
		}
		number++
		entries[i].earlier, *head = earlier, earlier&^numberMask|filterBit(hash)|number
	}
}

// reserve keeps the hash table at least as large as the rows, once so many more have come.
func (r *joinRows) reserve(more int) {
	if r.stored+more < len(r.heads) {
		return
	}
	r.heads = make([]link, 1<<bits.Len(uint(r.stored+more)))
	hashes := make([]uint64, 0, min(r.stored, pageRows))
	var buffer shortKeyBytes
	for index, page := range r.pages {
		hashes = hashes[:0]
		for row := range page.entries {
			hashes = append(hashes, keytable.Hash(page.keyOf(row, &buffer)))
		}
		r.link(index, 0, hashes)
	}
}

// shortKey holds a key of up to 15 bytes, with its length in the last. For a longer one it holds
// the hash, and where the key is in its page.
type shortKey [2]uint64

type shortKeyBytes [16]byte

const (
	longestShort = len(shortKeyBytes{}) - 1
	longMark     = 0xff << 56
)

func newShortKey(key []byte, hash uint64) shortKey {
	if len(key) > longestShort {
		return shortKey{hash, longMark}
	}
	var padded shortKeyBytes
	padded[longestShort] = byte(copy(padded[:], key))
	return shortKey{binary.LittleEndian.Uint64(padded[:8]), binary.LittleEndian.Uint64(padded[8:])}
}

func (k shortKey) isLong() bool { return k[1] >= longMark }

func (k *shortKey) setOffset(offset int) { k[1] = longMark | uint64(offset) }

// mayEqual is exact unless the keys are long.
func (k shortKey) mayEqual(other shortKey) bool {
	return k[0] == other[0] && (k[1] == other[1] || k.isLong() && other.isLong())
}

// keyOf returns a row's key, which may lie in buffer.
func (p *joinPage) keyOf(row int, buffer *shortKeyBytes) []byte {
	k := p.entries[row].key
	if k.isLong() {
		stored := p.longKeys[k[1]&^longMark:]
		return stored[4:][:binary.LittleEndian.Uint32(stored)]
	}
	binary.LittleEndian.PutUint64(buffer[:8], k[0])
	binary.LittleEndian.PutUint64(buffer[8:], k[1])
	return buffer[:buffer[longestShort]]
}

// search is one row's way along a chain.
type search struct {
	row  int32
	at   column.Place
	key  shortKey
	hash uint64
}

// searcher holds a worker's scratch space.
type searcher struct {
	found []search
	// pending holds the indexes of those that have yet to reach their key.
	pending []int32
	links   []link
	read    []joinEntry
}

// begin takes the given rows, in their order, as far as the first row of r that may have their key. It leaves out
// those that meet none. All go one step at a time, so that their cache misses overlap.
func (s *searcher) begin(r *joinRows, keys *keytable.Keys, rows []int32) []search {
	s.found, s.links = s.found[:0], s.links[:0]
	if len(r.pages) == 0 {
		return nil
	}
	mask := uint64(len(r.heads) - 1)
	for _, row := range rows {
		s.links = append(s.links, r.heads[keys.Hashes[row]&mask])
	}
	for i, row := range rows {
		hash := keys.Hashes[row]
		if at, ok := r.follow(s.links[i], hash); ok {
			s.found = append(s.found, search{row, at, newShortKey(keys.At(row), hash), hash})
		}
	}
	s.pending = appendSequence(s.pending[:0], 0, len(s.found))
	for len(s.pending) > 0 {
		s.step(r)
	}
	return slices.DeleteFunc(s.found, func(one search) bool { return one.row < 0 })
}

// step moves each pending search on by one row, unless that row may have its key.
func (s *searcher) step(r *joinRows) {
	s.read = s.read[:0]
	for _, index := range s.pending {
		s.read = append(s.read, *r.entry(s.found[index].at))
	}
	pending := s.pending[:0]
	for i, index := range s.pending {
		one := &s.found[index]
		if s.read[i].key.mayEqual(one.key) {
			continue
		}
		var ok bool
		if one.at, ok = r.follow(s.read[i].earlier, one.hash); ok {
			pending = append(pending, index)
		} else {
			one.row = -1
		}
	}
	s.pending = pending
}

// hasKey reports whether the row that a search is at has the given key, which is its own.
func (r *joinRows) hasKey(one *search, entry *joinEntry, key []byte) bool {
	if !entry.key.mayEqual(one.key) {
		return false
	}
	return !one.key.isLong() || bytes.Equal(r.pages[one.at.Vector].keyOf(int(one.at.Row), nil), key)
}

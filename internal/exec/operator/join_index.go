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
type shortKey struct{ low, high uint64 }

type shortKeyBytes [16]byte

const (
	longestShort = len(shortKeyBytes{}) - 1
	longMark     = 0xff << 56
)

func newShortKey(key []byte, hash uint64) shortKey {
	if len(key) > longestShort {
		return shortKey{hash, longMark}
	}
	// Bytes that were just stored one by one are slow to load as a word, so this reads the key in place.
	k := shortKey{0, uint64(len(key)) << 56}
	if len(key) < 8 {
		for i, b := range key {
			k.low |= uint64(b) << (8 * i)
		}
		return k
	}
	last := binary.LittleEndian.Uint64(key[len(key)-8:])
	return shortKey{binary.LittleEndian.Uint64(key), k.high | last>>(8*(len(shortKeyBytes{})-len(key)))}
}

func (k shortKey) isLong() bool { return k.high >= longMark }

func (k *shortKey) setOffset(offset int) { k.high = longMark | uint64(offset) }

// mayEqual is exact unless the keys are long.
func (k shortKey) mayEqual(other shortKey) bool {
	return k.low == other.low && (k.high == other.high || k.isLong() && other.isLong())
}

// keyOf returns a row's key, which may lie in buffer.
func (p *joinPage) keyOf(row int, buffer *shortKeyBytes) []byte {
	k := p.entries[row].key
	if k.isLong() {
		stored := p.longKeys[k.high&^longMark:]
		return stored[4:][:binary.LittleEndian.Uint32(stored)]
	}
	binary.LittleEndian.PutUint64(buffer[:8], k.low)
	binary.LittleEndian.PutUint64(buffer[8:], k.high)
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

// searchRows are as many as find their rows still in the cache when they go on.
const searchRows = 512

// begin takes the given rows, in their order, as far as the first row of r that may have their key. It leaves out
// those that meet none. All go one step at a time, so that their cache misses overlap.
func (s *searcher) begin(r *joinRows, keys *keytable.Keys, rows []int32) []search {
	if len(r.pages) == 0 {
		return nil
	}
	s.found, s.links = s.found[:0], resized(s.links, len(rows))
	heads, mask, hashes, links := r.heads, uint64(len(r.heads)-1), keys.Hashes, s.links
	for i, row := range rows {
		links[i] = heads[hashes[row]&mask]
	}
	for i, row := range rows {
		if at, ok := r.follow(links[i], hashes[row]); ok {
			s.found = append(s.found, search{row, at, newShortKey(keys.At(row), hashes[row]), hashes[row]})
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
	s.read = resized(s.read, len(s.pending))
	read, found, pages := s.read, s.found, r.pages
	for i, index := range s.pending {
		at := found[index].at
		read[i] = pages[at.Vector].entries[at.Row]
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

// hasKey reports whether the row that a search is at has its key, which is among keys.
func (r *joinRows) hasKey(one *search, entry *joinEntry, keys *keytable.Keys) bool {
	if !entry.key.mayEqual(one.key) {
		return false
	}
	return !one.key.isLong() || bytes.Equal(r.pages[one.at.Vector].keyOf(int(one.at.Row), nil), keys.At(one.row))
}

package lsm

import (
	"bytes"
	"encoding/binary"
	"math"
	"runtime"
	"slices"
	"sync"

	"lakehouse.example/ingest/internal/value/radix"
)

// buffer collects entries in any order, and gives them back sorted. Of two with one name, the later counts.
type buffer struct {
	// pages hold the entries. They are never copied to grow.
	pages [][]byte
	bytes int
	// items has an entry's hash as its key, and its place as its value.
	items []radix.Item
	// stretches say which items share a period.
	stretches []stretch
	sorter    radix.Sorter
}

type stretch struct {
	period int64
	end    int
}

const (
	firstPageBytes = 1 << 10
	pageBytes      = 256 << 10
	// replaced is the place of an entry that a later one has replaced.
	replaced = math.MaxUint64
)

// size includes what sorting will take.
func (b *buffer) size() int { return b.bytes + 32*len(b.items) + 16*len(b.stretches) }

func (b *buffer) add(e *Entry) {
	const mostOverhead = 4 * binary.MaxVarintLen64
	last, needed := len(b.pages)-1, len(e.Key)+len(e.Subkey)+len(e.Value)+mostOverhead
	if last < 0 || cap(b.pages[last])-len(b.pages[last]) < needed {
		size := max(min(max(b.bytes, firstPageBytes), pageBytes), needed)
		b.pages, b.bytes, last = append(b.pages, newPage(size)), b.bytes+size, last+1
	}
	page := b.pages[last]
	b.items = append(grownByHalf(b.items), radix.Item{Key: e.Hash, Value: uint64(last)<<32 | uint64(len(page))})
	page = little.AppendUint64(appendSized(appendSized(page, e.Key), e.Subkey), uint64(e.Expiry))
	b.pages[last] = append(binary.AppendUvarint(page, uint64(len(e.Value))<<1|bit(e.IsDeleted)), e.Value...)

	if n := len(b.stretches); n == 0 || b.stretches[n-1].period != e.Period {
		b.stretches = append(b.stretches, stretch{period: e.Period})
	}
	b.stretches[len(b.stretches)-1].end = len(b.items)
}

// sparePages serve again, since memory that is new to the process costs more than filling it does.
var sparePages = sync.Pool{New: func() any { return new([pageBytes]byte) }}

func newPage(size int) []byte {
	if size == pageBytes {
		return sparePages.Get().(*[pageBytes]byte)[:0]
	}
	return make([]byte, 0, size)
}

func (b *buffer) release() {
	for _, page := range b.pages {
		if cap(page) == pageBytes {
			sparePages.Put((*[pageBytes]byte)(page[:pageBytes]))
		}
	}
	*b = buffer{}
}

// grownByHalf makes room for an item, in fewer steps than append takes.
func grownByHalf(items []radix.Item) []radix.Item {
	if len(items) < cap(items) {
		return items
	}
	return slices.Grow(items, len(items)/2+1)
}

func (b *buffer) at(place uint64) []byte { return b.pages[place>>32][uint32(place):] }

func (b *buffer) read(it radix.Item, e *Entry) {
	p := parser{rest: b.at(it.Value)}
	e.Hash, e.Key, e.Subkey = it.Key, p.sized(), p.sized()
	e.Expiry = int64(little.Uint64(p.take(8)))
	length := p.uvarint()
	e.Value, e.IsDeleted = p.take(length>>1), length&1 == 1
}

// drain is the buffer's Entries, in order. It leaves the buffer empty.
func (b *buffer) drain(visit func(*Entry) error) error {
	defer b.release()
	b.sortByPosition()
	return b.visitSorted(visit)
}

func (b *buffer) sortByPosition() {
	b.groupByPeriod()
	start := 0
	for _, s := range b.stretches {
		b.sorter.Sort(b.items[start:s.end])
		start = s.end
	}
}

// visitSorted is the Entries of a buffer that is sorted by position.
func (b *buffer) visitSorted(visit func(*Entry) error) error {
	start := 0
	for _, s := range b.stretches {
		items := b.items[start:s.end]
		radix.EachTie(items, 2, b.sortTie)
		if err := b.visitAll(s.period, items, visit); err != nil {
			return err
		}
		start = s.end
	}
	return nil
}

// cut divides a buffer that is sorted by position into at most so many views of like size, which share no position.
func (b *buffer) cut(most int) (parts []*buffer) {
	for start := 0; start < len(b.items); most-- {
		end := start + (len(b.items)-start+most-1)/most
		for end < len(b.items) && b.items[end].Key == b.items[end-1].Key {
			end++
		}
		part := &buffer{pages: b.pages, items: b.items[start:end]}
		for _, s := range b.stretches {
			if s.end > start {
				part.stretches = append(part.stretches, stretch{s.period, min(s.end, end) - start})
			}
			if s.end >= end {
				break
			}
		}
		parts, start = append(parts, part), end
	}
	return parts
}

// groupByPeriod leaves one stretch for each period, ascending.
func (b *buffer) groupByPeriod() {
	if len(b.stretches) < 2 {
		return
	}
	order := make([]radix.Item, len(b.stretches))
	for i, s := range b.stretches {
		order[i] = radix.Item{Key: radix.KeyOf(s.period), Value: uint64(i)}
	}
	b.sorter.Sort(order)
	items := make([]radix.Item, 0, len(b.items))
	stretches := []stretch(nil)
	radix.EachTie(order, 1, func(tied []radix.Item) {
		for _, it := range tied {
			start := 0
			if it.Value > 0 {
				start = b.stretches[it.Value-1].end
			}
			items = append(items, b.items[start:b.stretches[it.Value].end]...)
		}
		stretches = append(stretches, stretch{radix.NumberOf(tied[0].Key), len(items)})
	})
	b.items, b.stretches = items, stretches
}

// The parts of a name that are sorted by their bytes.
const (
	keyPart = iota
	subkeyPart
)

// sortTie orders items that share a hash.
func (b *buffer) sortTie(items []radix.Item) {
	if b.isInOrder(items) {
		return
	}
	hash := items[0].Key
	b.sortFrom(items, keyPart, 0)
	for i := range items {
		items[i].Key = hash
	}
}

// isInOrder reports whether items have one key and rising subkeys, as the rows of a join do.
func (b *buffer) isInOrder(items []radix.Item) bool {
	var key, subkey []byte
	for some := range slices.Chunk(items, touchedTogether) {
		b.touch(some)
		for _, it := range some {
			p := parser{rest: b.at(it.Value)}
			nextKey, nextSubkey := p.sized(), p.sized()
			if it != items[0] && (!bytes.Equal(key, nextKey) || bytes.Compare(subkey, nextSubkey) >= 0) {
				return false
			}
			key, subkey = nextKey, nextSubkey
		}
	}
	return true
}

const touchedTogether = 64

// touch lets the cache misses of several entries overlap, since they lie far apart.
func (b *buffer) touch(items []radix.Item) {
	var touched byte
	for _, it := range items {
		if it.Value != replaced {
			touched |= b.at(it.Value)[0]
		}
	}
	runtime.KeepAlive(touched)
}

// sortFrom orders items whose names agree up to a byte of one part, seven bytes at a time.
func (b *buffer) sortFrom(items []radix.Item, part, depth int) {
	const step = 7
	for i := range items {
		if i%touchedTogether == 0 {
			b.touch(items[i:min(i+touchedTogether, len(items))])
		}
		p := parser{rest: b.at(items[i].Value)}
		text := p.sized()
		if part == subkeyPart {
			text = p.sized()
		}
		// The last byte says how many are left, so that a prefix comes first.
		var digits [step + 1]byte
		copy(digits[:step], text[depth:])
		digits[step] = byte(min(len(text)-depth, step+1))
		items[i].Key = binary.BigEndian.Uint64(digits[:])
	}
	b.sorter.Sort(items)
	radix.EachTie(items, 2, func(tied []radix.Item) {
		switch {
		case byte(tied[0].Key) > step:
			b.sortFrom(tied, part, depth+step)
		case part == keyPart:
			b.sortFrom(tied, subkeyPart, 0)
		default:
			for i := range tied[1:] {
				tied[i].Value = replaced
			}
		}
	})
}

func (b *buffer) visitAll(period int64, items []radix.Item, visit func(*Entry) error) error {
	e := Entry{Name: Name{Position: Position{Period: period}}}
	for some := range slices.Chunk(items, touchedTogether) {
		b.touch(some)
		for _, it := range some {
			if it.Value == replaced {
				continue
			}
			b.read(it, &e)
			if err := visit(&e); err != nil {
				return err
			}
		}
	}
	return nil
}

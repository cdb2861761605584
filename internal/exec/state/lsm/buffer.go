package lsm

import (
	"encoding/binary"
	"math"
	"runtime"
	"slices"
	"sync"
)

// buffer collects entries in any order, and gives them back sorted. Of two with one name, the later counts.
type buffer struct {
	// pages hold the entries. They are never copied to grow.
	pages [][]byte
	bytes int
	// items has an entry's hash as its key, and its place as its value.
	items []item
	// stretches say which items share a period.
	stretches []stretch
	sorter    sorter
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
	b.items = append(grownByHalf(b.items), item{e.Hash, uint64(last)<<32 | uint64(len(page))})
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
func grownByHalf(items []item) []item {
	if len(items) < cap(items) {
		return items
	}
	return slices.Grow(items, len(items)/2+1)
}

func (b *buffer) at(place uint64) []byte { return b.pages[place>>32][uint32(place):] }

func (b *buffer) read(it item, e *Entry) {
	p := parser{rest: b.at(it.value)}
	e.Hash, e.Key, e.Subkey = it.key, p.sized(), p.sized()
	e.Expiry = int64(little.Uint64(p.take(8)))
	length := p.uvarint()
	e.Value, e.IsDeleted = p.take(length>>1), length&1 == 1
}

// drain is the buffer's Entries, in order. It leaves the buffer empty.
func (b *buffer) drain(visit func(*Entry) error) error {
	defer b.release()
	b.groupByPeriod()
	start := 0
	for _, s := range b.stretches {
		items := b.items[start:s.end]
		b.sorter.sort(items)
		eachTie(items, 2, b.sortTie)
		if err := b.visitAll(s.period, items, visit); err != nil {
			return err
		}
		start = s.end
	}
	return nil
}

// groupByPeriod leaves one stretch for each period, ascending.
func (b *buffer) groupByPeriod() {
	if len(b.stretches) < 2 {
		return
	}
	order := make([]item, len(b.stretches))
	for i, s := range b.stretches {
		order[i] = item{unsigned(s.period), uint64(i)}
	}
	b.sorter.sort(order)
	items, stretches := make([]item, 0, len(b.items)), []stretch(nil)
	eachTie(order, 1, func(tied []item) {
		for _, it := range tied {
			start := 0
			if it.value > 0 {
				start = b.stretches[it.value-1].end
			}
			items = append(items, b.items[start:b.stretches[it.value].end]...)
		}
		stretches = append(stretches, stretch{signed(tied[0].key), len(items)})
	})
	b.items, b.stretches, b.sorter.scratch = items, stretches, b.items
}

// The parts of a name that are sorted by their bytes.
const (
	keyPart = iota
	subkeyPart
)

// sortTie orders items that share a hash.
func (b *buffer) sortTie(items []item) {
	hash := items[0].key
	b.sortFrom(items, keyPart, 0)
	for i := range items {
		items[i].key = hash
	}
}

// sortFrom orders items whose names agree up to a byte of one part, seven bytes at a time.
func (b *buffer) sortFrom(items []item, part, depth int) {
	const step = 7
	for i := range items {
		p := parser{rest: b.at(items[i].value)}
		text := p.sized()
		if part == subkeyPart {
			text = p.sized()
		}
		// The last byte says how many are left, so that a prefix comes first.
		var digits [step + 1]byte
		copy(digits[:step], text[depth:])
		digits[step] = byte(min(len(text)-depth, step+1))
		items[i].key = binary.BigEndian.Uint64(digits[:])
	}
	b.sorter.sort(items)
	eachTie(items, 2, func(tied []item) {
		switch {
		case byte(tied[0].key) > step:
			b.sortFrom(tied, part, depth+step)
		case part == keyPart:
			b.sortFrom(tied, subkeyPart, 0)
		default:
			for i := range tied[1:] {
				tied[i].value = replaced
			}
		}
	})
}

func (b *buffer) visitAll(period int64, items []item, visit func(*Entry) error) error {
	const together = 64
	e := Entry{Name: Name{Position: Position{Period: period}}}
	for some := range slices.Chunk(items, together) {
		// The entries lie far apart. Touching several first lets their cache misses overlap.
		var touched byte
		for _, it := range some {
			if it.value != replaced {
				touched |= b.at(it.value)[0]
			}
		}
		runtime.KeepAlive(touched)
		for _, it := range some {
			if it.value == replaced {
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

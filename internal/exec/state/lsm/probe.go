package lsm

import "lakehouse.example/ingest/internal/value/radix"

// Runs is a set of a tree's runs, as it stands. The last bit is for all the runs that have no bit of their own.
type Runs uint64

func runBit(age int) Runs { return 1 << min(age, 63) }

func (r Runs) has(age int) bool { return r&runBit(age) != 0 }

// Scope is what a probe asks for.
type Scope bool

// The scopes. OneEntry needs a tree that FindsEntries, unless subkeys are empty.
const (
	WholeKey Scope = false
	OneEntry Scope = true
)

func (s Scope) itemOf(name *Name) uint64 {
	if s == OneEntry {
		return entryItem(name)
	}
	return keyItem(name.Position)
}

// prober is a Reader's scratch space for probes.
type prober struct {
	order     []radix.Item
	items     []uint64
	positions []Position
	words     []*[8]byte
	found     []Runs
	sorter    radix.Sorter
}

// noWord is a word of a filter that holds nothing.
var noWord [8]byte

// Probe returns the runs that may hold a name.
func (r *Reader) Probe(name *Name, scope Scope) (runs Runs) {
	item := scope.itemOf(name)
	r.words = resized(r.words, len(r.tree.runs))
	for age := range r.words {
		r.words[age] = r.wordFor(r.cursorOf(age), name, item)
	}
	for age, word := range r.words {
		if hasBits(word, item) {
			runs |= runBit(age)
		}
	}
	return runs
}

// ProbeAll is Probe for many names, and much faster for each. The result is lent until the next call.
func (r *Reader) ProbeAll(names []Name, scope Scope) []Runs {
	r.order, r.items = resized(r.order, len(names)), resized(r.items, len(names))
	r.words = resized(r.words, len(names))
	r.found = resized(r.found, len(names))
	clear(r.found)
	// In order of hash, many share a segment.
	for i := range names {
		r.order[i] = radix.Item{Key: names[i].Hash, Value: uint64(i)}
	}
	r.sorter.Sort(r.order)
	r.positions = resized(r.positions, len(names))
	for i, it := range r.order {
		r.items[i] = scope.itemOf(&names[it.Value])
		r.positions[i] = names[it.Value].Position
	}
	for age := range r.tree.runs {
		c := r.cursorOf(age)
		c.covered = covered{}
		for i, position := range r.positions {
			if c.covered.has(position) {
				r.words[i] = c.covered.filter.word(r.items[i])
			} else {
				r.words[i] = r.wordFor(c, &names[r.order[i].Value], r.items[i])
			}
		}
		// The words are read in a loop of their own, so that the cache misses overlap.
		for i, word := range r.words {
			if hasBits(word, r.items[i]) {
				r.found[r.order[i].Value] |= runBit(age)
			}
		}
	}
	return r.found
}

// covered is a filter, and some positions that are all its segment's.
type covered struct {
	filter        filter
	after, before Position
}

func (c *covered) has(p Position) bool { return c.after.isBefore(p) && p.isBefore(c.before) }

// allBits is a word of a filter that holds everything.
var allBits = [8]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff}

// wordFor returns the word that decides whether a cursor's run may hold an item.
func (r *Reader) wordFor(c *cursor, name *Name, item uint64) *[8]byte {
	number := c.run.find(name.Position)
	if number == len(c.run.files) || name.isBefore(c.run.files[number].first) || r.err != nil {
		return &noWord
	}
	f := c.run.files[number]
	if r.err = f.open(); r.err != nil {
		return &noWord
	}
	segment := f.segments.find(name)
	index, err := c.indexes.read(f, segment)
	switch {
	case err != nil:
		r.err = err
		return &noWord
	case f.keepsIndexes:
		c.covered = covered{index.filter, name.Position, f.last}
		if segment+1 < f.segments.len() {
			c.covered.before = f.segments.position(segment + 1)
		}
		return index.filter.word(item)
	case hasBits(index.filter.word(item), item):
		return &allBits
	default:
		return &noWord
	}
}

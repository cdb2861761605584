package lsm

import "bytes"

// Reader is one goroutine's way into a tree, for one search at a time. Entries are lent until its next call.
// The tree may change between searches.
type Reader struct {
	tree *Tree
	// cursors follows the tree's runs.
	cursors []*cursor
	// heap holds the cursors of the search that have an entry, the next of them first.
	heap      []*cursor
	direction int
	// previous is the last name that the search has passed, if there are other cursors that may have it.
	previous    Name
	hasPrevious bool
	// isTaken says that the first cursor's entry has been returned.
	isTaken bool
	// passed counts the deletions and hidden entries that the search has come by.
	passed int
	key    Name
	bound  Name
	err    error

	prober
}

// NewReader returns a reader of the tree.
func (t *Tree) NewReader() *Reader { return &Reader{tree: t} }

// Err returns the error that ended a search. A reader that has one finds nothing more.
func (r *Reader) Err() error { return r.err }

// cursorOf returns a run's, which keeps the block that it last read.
func (r *Reader) cursorOf(age int) *cursor {
	for len(r.cursors) <= age {
		r.cursors = append(r.cursors, &cursor{tree: r.tree})
	}
	c := r.cursors[age]
	c.run, c.age, c.key, c.due = r.tree.runs[age], age, nil, nil
	return c
}

func (r *Reader) begin(direction int) {
	r.heap = r.heap[:0]
	r.direction = direction
	r.hasPrevious = false
	r.isTaken = false
	r.passed = 0
}

// join adds a cursor that has just been placed to the search.
func (r *Reader) join(c *cursor) {
	if c.err != nil {
		r.err = c.err
	}
	if !c.isValid {
		return
	}
	r.heap = append(r.heap, c)
	for i := len(r.heap) - 1; i > 0 && r.comesFirst(r.heap[i], r.heap[(i-1)/2]); i = (i - 1) / 2 {
		r.heap[i], r.heap[(i-1)/2] = r.heap[(i-1)/2], r.heap[i]
	}
}

func (r *Reader) comesFirst(a, b *cursor) bool {
	if a.Position != b.Position {
		return a.isBefore(b.Position)
	}
	if order := a.compare(&b.Name); order != 0 {
		return order == -r.direction
	}
	return a.age > b.age
}

// stepFirst moves the first cursor on, and lets it sink to its place.
func (r *Reader) stepFirst() {
	c := r.heap[0]
	c.step(r.direction)
	if !c.isValid {
		if c.err != nil {
			r.err = c.err
		}
		last := len(r.heap) - 1
		r.heap[0], r.heap = r.heap[last], r.heap[:last]
	}
	heap := r.heap
	for i := 0; 2*i+1 < len(heap); {
		child := 2*i + 1
		if child+1 < len(heap) && r.comesFirst(heap[child+1], heap[child]) {
			child++
		}
		if !r.comesFirst(heap[child], heap[i]) {
			return
		}
		heap[i], heap[child], i = heap[child], heap[i], child
	}
}

// nextCursor returns the one at the newest form of the next name, which may be a deletion, or else nil.
func (r *Reader) nextCursor() *cursor {
	if r.isTaken && len(r.heap) > 0 {
		r.hasPrevious = r.isShared()
		if r.hasPrevious {
			r.previous.copy(&r.heap[0].Name)
		}
		r.stepFirst()
	}
	for r.hasPrevious && len(r.heap) > 0 && r.heap[0].compare(&r.previous) == 0 {
		r.passed++
		r.stepFirst()
	}
	r.isTaken = len(r.heap) > 0 && r.err == nil
	if !r.isTaken {
		return nil
	}
	return r.heap[0]
}

// isShared reports whether a second cursor is at the first one's position.
func (r *Reader) isShared() bool {
	heap := r.heap
	return len(heap) > 1 && heap[1].Position == heap[0].Position || len(heap) > 2 &&
		heap[2].Position == heap[0].Position
}

// Next returns the search's next entry that is not deleted, or nil.
func (r *Reader) Next() *Entry {
	for c := r.nextCursor(); c != nil; c = r.nextCursor() {
		if !c.IsDeleted {
			return &c.Entry
		}
		r.passed++
	}
	return nil
}

// Rest is the Entries of the rest of the search.
func (r *Reader) Rest(visit func(*Entry) error) error {
	for e := r.Next(); e != nil; e = r.Next() {
		if err := visit(e); err != nil {
			return err
		}
	}
	return r.err
}

// seekRuns begins a search of all the entries of some runs, from a position on.
func (r *Reader) seekRuns(oldest, end int, from Position) {
	r.begin(1)
	for age := oldest; age < end; age++ {
		c := r.cursorOf(age)
		c.seek(&Name{Position: from}, 1)
		r.join(c)
	}
}

// Get returns the entry with a name, or nil.
func (r *Reader) Get(name *Name, runs Runs) *Entry {
	if e := r.newest(name, runs, 0); e != nil && !e.IsDeleted {
		return e
	}
	return nil
}

// newest returns the newest form of a name in the runs from oldest on, which may be a deletion, or nil.
func (r *Reader) newest(name *Name, runs Runs, oldest int) *Entry {
	for age := len(r.tree.runs) - 1; age >= oldest && runs != 0 && r.err == nil; age-- {
		if !runs.has(age) {
			continue
		}
		c := r.cursorOf(age)
		c.key = name
		c.seek(name, 1)
		r.err = c.err
		if c.isValid && bytes.Equal(c.Subkey, name.Subkey) {
			return &c.Entry
		}
	}
	return nil
}

// Ascend begins a search of one key's entries, from the name's subkey on.
func (r *Reader) Ascend(name *Name, runs Runs) {
	r.bound.copy(name)
	r.seekKey(name, runs, 1)
}

// Descend begins a search of one key's entries backwards, from the last before the name's subkey. Given a nil
// subkey, it begins at the key's last entry.
func (r *Reader) Descend(name *Name, runs Runs) {
	r.bound.copy(name)
	if name.Subkey == nil {
		// No key comes between this one and the key itself.
		r.bound.Key = append(r.bound.Key, 0)
	}
	r.seekKey(name, runs, -1)
}

func (r *Reader) seekKey(name *Name, runs Runs, direction int) {
	r.begin(direction)
	r.key.copy(name)
	ends := r.gapAhead()
	for age, run := range r.tree.runs {
		if !runs.has(age) {
			continue
		}
		from := &r.bound
		switch end, hasGap := ends[run]; {
		case hasGap && end == nil:
			continue
		case hasGap && end.compare(from) == direction:
			from = end
		}
		c := r.cursorOf(age)
		c.key = &r.key
		c.seek(from, direction)
		r.join(c)
	}
}

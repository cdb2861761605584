package state

import "slices"

// A step numbers its entries as they come. Changes and Index keep a summary for each page of
// numbers, so a batch looks only into the pages that it has touched or that hold something due.
// Entries mostly come in order of time, so those are few, and an entry costs no pointer or heap node.

const (
	pageBits = 8
	pageSize = 1 << pageBits
)

// Changes marks the entries that a batch has changed.
type Changes struct {
	marks, pages []bool
}

// Grow makes room for n entries.
func (c *Changes) Grow(n int) {
	c.marks = append(c.marks, make([]bool, n-len(c.marks))...)
	c.pages = append(c.pages, make([]bool, (n+pageSize-1)>>pageBits-len(c.pages))...)
}

// Mark notes a change.
func (c *Changes) Mark(id int32) { c.marks[id], c.pages[id>>pageBits] = true, true }

// MarkAll notes a change of each of the entries.
func (c *Changes) MarkAll(ids []int32) {
	marks, pages := c.marks, c.pages
	for _, id := range ids {
		marks[id], pages[id>>pageBits] = true, true
	}
}

// Any reports whether anything has changed.
func (c *Changes) Any() bool { return slices.Contains(c.pages, true) }

// Each visits the entries that have changed, ascending.
func (c *Changes) Each(visit func(id int32)) {
	for page, isTouched := range c.pages {
		if !isTouched {
			continue
		}
		start, end := span(page, len(c.marks))
		for id := start; id < end; id++ {
			if c.marks[id] {
				visit(id)
			}
		}
	}
}

// Count returns how many entries have changed.
func (c *Changes) Count() (count int64) {
	for page, isTouched := range c.pages {
		if !isTouched {
			continue
		}
		start, end := span(page, len(c.marks))
		for _, isMarked := range c.marks[start:end] {
			count += int64(bitOf(isMarked))
		}
	}
	return count
}

// Clear forgets the changes.
func (c *Changes) Clear() {
	for page, isTouched := range c.pages {
		if isTouched {
			start, end := span(page, len(c.marks))
			clear(c.marks[start:end])
			c.pages[page] = false
		}
	}
}

// Bytes returns the memory that c holds.
func (c *Changes) Bytes() int { return cap(c.marks) + cap(c.pages) }

func span(page, entries int) (start, end int32) {
	return int32(page << pageBits), int32(min((page+1)<<pageBits, entries))
}

// Gone is the time of an entry that no longer counts.
const Gone = Beginning

// Index finds entries by a time that their step keeps.
type Index struct {
	// TimeOf returns an entry's time, or Gone.
	TimeOf func(id int32) int64
	// floors holds, for each page, a time that none of its entries is before.
	floors  []int64
	entries int
}

// Note must hear of each new entry, and of each time that moves back. A time may move on without it.
func (x *Index) Note(id int32, t int64) {
	page := int(id >> pageBits)
	for page >= len(x.floors) {
		x.floors = append(x.floors, Never)
	}
	x.floors[page], x.entries = min(x.floors[page], t), max(x.entries, int(id)+1)
}

// EachDue visits the entries whose time is at or before t, in the order of their numbers.
func (x *Index) EachDue(t int64, visit func(id int32)) {
	for page, floor := range x.floors {
		if floor > t {
			continue
		}
		start, end := span(page, x.entries)
		for id := start; id < end; id++ {
			if own := x.TimeOf(id); own <= t && own != Gone {
				visit(id)
			}
		}
	}
}

// Settle is for when the entries that were due at t are Gone, so that their pages are passed over again.
func (x *Index) Settle(t int64) {
	for page, floor := range x.floors {
		if floor <= t {
			x.raise(page)
		}
	}
}

func (x *Index) raise(page int) {
	floor := Never
	start, end := span(page, x.entries)
	for id := start; id < end; id++ {
		if t := x.TimeOf(id); t != Gone {
			floor = min(floor, t)
		}
	}
	x.floors[page] = floor
}

// First returns the earliest time, or Never.
func (x *Index) First() int64 {
	first := Never
	for page, floor := range x.floors {
		if floor < first {
			x.raise(page)
			first = min(first, x.floors[page])
		}
	}
	return first
}

// Last returns the latest time before Never, or Beginning. It looks at every entry.
func (x *Index) Last() int64 {
	last := Beginning
	for id := range int32(x.entries) {
		if t := x.TimeOf(id); t != Never {
			last = max(last, t)
		}
	}
	return last
}

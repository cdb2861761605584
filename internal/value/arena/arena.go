// Package arena holds many runs of bytes in pages. Unlike a slice, it never copies them all in order to grow, which
// for a large one costs more than filling it does, and takes its memory twice.
package arena

import (
	"sync"

	"lakehouse.example/ingest/internal/value/poison"
)

const (
	pageBits  = 16
	pageBytes = 1 << pageBits
	// The first page starts at this size, and doubles until it is whole.
	leastBytes = 32
)

// Arena finds a run by its offset. One that does not fit in the rest of a page begins the next, so offsets have
// gaps. The zero Arena is empty.
type Arena struct {
	// A page is longer than pageBytes if it shares its memory with those after it, for a run that needs them all.
	pages [][]byte
	// free is the rest of the page in which end lies.
	free []byte
	end  int
}

// End returns the offset after the last run.
func (a *Arena) End() int { return a.end }

// Bytes returns the memory that the arena holds.
func (a *Arena) Bytes() int {
	if len(a.pages) == 1 {
		return len(a.pages[0])
	}
	return len(a.pages) * pageBytes
}

// Extend adds a run for the caller to fill, which ends at End.
func (a *Arena) Extend(length int) (run []byte) {
	if length > len(a.free) {
		return a.extendPast(length)
	}
	run, a.free, a.end = a.free[:length:length], a.free[length:], a.end+length
	return run
}

// Append adds a copy of a run, and returns its offset.
func (a *Arena) Append(run []byte) (start int) {
	copy(a.Extend(len(run)), run)
	return a.end - len(run)
}

// extendPast is Extend for a run that needs more memory.
func (a *Arena) extendPast(length int) []byte {
	start := startAfter(a.end, a.end+length)
	a.end = start + length
	first, last := start>>pageBits, (a.end-1)>>pageBits
	switch {
	case first < len(a.pages) && len(a.pages[first]) >= a.end-first<<pageBits:
	case last == 0:
		a.growFirstPage()
	case first == last:
		a.pages = append(a.pages[:first], sparePages.Get().(*[pageBytes]byte)[:])
	default:
		memory := make([]byte, (last+1-first)*pageBytes)
		for a.pages = a.pages[:first]; len(memory) > 0; memory = memory[pageBytes:] {
			a.pages = append(a.pages, memory)
		}
	}
	page := a.pages[last]
	a.free = page[a.end-last<<pageBits : min(len(page), pageBytes)]
	return a.At(start, length)
}

func (a *Arena) growFirstPage() {
	if len(a.pages) == 0 {
		a.pages = append(a.pages, nil)
	}
	grown := make([]byte, min(max(a.end, 2*len(a.pages[0]), leastBytes), pageBytes))
	copy(grown, a.pages[0])
	a.pages[0] = grown
}

// startAfter returns the offset of a run that follows one offset and reaches another.
func startAfter(previous, end int) int {
	if end > previous|(pageBytes-1)+1 {
		return (previous + pageBytes - 1) &^ (pageBytes - 1)
	}
	return previous
}

// At returns a run, without copying it.
func (a *Arena) At(start, length int) []byte {
	if length == 0 {
		return []byte{}
	}
	return a.pages[start>>pageBits][start&(pageBytes-1):][:length:length]
}

// Between returns the run that took End from one offset to another.
func (a *Arena) Between(previous, end int) []byte {
	start := startAfter(previous, end)
	return a.At(start, end-start)
}

// Reset empties the arena and keeps its memory.
func (a *Arena) Reset() {
	for _, page := range a.pages {
		poison.Bytes(page)
	}
	a.free, a.end = nil, 0
}

// sparePages serve again, since memory that is new to the process costs more than filling it does.
var sparePages = sync.Pool{New: func() any { return new([pageBytes]byte) }}

// Release empties the arena, and gives its memory to others. No run of it may be in use.
func (a *Arena) Release() {
	a.Reset()
	for i, page := range a.pages {
		isShared := i > 0 && len(a.pages[i-1]) > pageBytes
		if len(page) == pageBytes && !isShared {
			sparePages.Put((*[pageBytes]byte)(page))
		}
	}
	a.pages = nil
}

// Package radix sorts by 64-bit numbers, in time that is about linear.
package radix

import "math/bits"

// Item is a number to sort by, and what it stands for.
type Item struct{ Key, Value uint64 }

// Sorter is a stable radix sort from the highest bits that differ. Hashes and times take it two passes or three.
type Sorter struct{ scratch []Item }

const (
	// insertionSortUpTo is the length at which counting costs more than it saves.
	insertionSortUpTo = 32
	// mostDigitBits keeps the places that a pass writes to within the cache.
	mostDigitBits = 10
)

// Sort orders items by their keys.
func (s *Sorter) Sort(items []Item) {
	if len(items) <= insertionSortUpTo {
		insertionSort(items)
		return
	}
	least, most := items[0].Key, items[0].Key
	for _, it := range items {
		least, most = min(least, it.Key), max(most, it.Key)
	}
	if least == most {
		return
	}
	shift := max(bits.Len64(most-least)-min(bits.Len(uint(len(items))), mostDigitBits), 0) & 63
	var counts [1 << mostDigitBits]int32
	ends := counts[:(most-least)>>shift+1]
	for _, it := range items {
		ends[(it.Key-least)>>shift]++
	}
	var start, largest int32
	for digit, count := range ends {
		ends[digit], start, largest = start, start+count, max(largest, count)
	}
	s.scratch = append(s.scratch[:0], items...)
	for _, it := range s.scratch {
		place := &ends[(it.Key-least)>>shift]
		items[*place] = it
		*place++
	}
	if largest <= insertionSortUpTo {
		insertionSort(items)
		return
	}
	start = 0
	for _, end := range ends {
		s.Sort(items[start:end])
		start = end
	}
}

func insertionSort(items []Item) {
	for i := 1; i < len(items); i++ {
		it, place := items[i], i
		for ; place > 0 && items[place-1].Key > it.Key; place-- {
			items[place] = items[place-1]
		}
		items[place] = it
	}
}

// EachTie visits the stretches of sorted items that share a key, if they are at least so long.
func EachTie(items []Item, shortest int, visit func(tied []Item)) {
	for start, end := 0, 0; start < len(items); start = end {
		for end = start + 1; end < len(items) && items[end].Key == items[start].Key; {
			end++
		}
		if end-start >= shortest {
			visit(items[start:end])
		}
	}
}

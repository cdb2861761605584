package lsm

import (
	"math/bits"
	"slices"
)

// item is a number to sort by, and what it stands for.
type item struct{ key, value uint64 }

// sorter is a stable radix sort from the highest bits that differ. Hashes and times take it two passes or three.
type sorter struct{ scratch []item }

const (
	// insertionSortUpTo is the length at which counting costs more than it saves.
	insertionSortUpTo = 32
	// mostDigitBits keeps the places that a pass writes to within the cache.
	mostDigitBits = 10
)

func (s *sorter) sort(items []item) {
	if len(items) <= insertionSortUpTo {
		insertionSort(items)
		return
	}
	least, most := items[0].key, items[0].key
	for _, it := range items {
		least, most = min(least, it.key), max(most, it.key)
	}
	if least == most {
		return
	}
	shift := max(bits.Len64(most-least)-min(bits.Len(uint(len(items))), mostDigitBits), 0) & 63
	var counts [1 << mostDigitBits]int32
	ends := counts[:(most-least)>>shift+1]
	for _, it := range items {
		ends[(it.key-least)>>shift]++
	}
	var start, largest int32
	for digit, count := range ends {
		ends[digit], start, largest = start, start+count, max(largest, count)
	}
	s.scratch = append(s.scratch[:0], items...)
	for _, it := range s.scratch {
		place := &ends[(it.key-least)>>shift]
		items[*place] = it
		*place++
	}
	if largest <= insertionSortUpTo {
		insertionSort(items)
		return
	}
	start = 0
	for _, end := range ends {
		s.sort(items[start:end])
		start = end
	}
}

func insertionSort(items []item) {
	for i := 1; i < len(items); i++ {
		it, place := items[i], i
		for ; place > 0 && items[place-1].key > it.key; place-- {
			items[place] = items[place-1]
		}
		items[place] = it
	}
}

// eachTie visits the stretches of sorted items that share a key, if they are at least so long.
func eachTie(items []item, shortest int, visit func(tied []item)) {
	for start, end := 0, 0; start < len(items); start = end {
		for end = start + 1; end < len(items) && items[end].key == items[start].key; {
			end++
		}
		if end-start >= shortest {
			visit(items[start:end])
		}
	}
}

// unsigned maps a time to a number with the same order, and signed maps it back.
func unsigned(t int64) uint64 { return uint64(t) ^ 1<<63 }

func signed(key uint64) int64 { return int64(key ^ 1<<63) }

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// Package radix sorts by 64-bit numbers, in time that is about linear.
package radix

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Item is a number to sort by, and what it stands for.
type Item struct{ Key, Value uint64 }

// KeyOf maps a signed number to a key with the same order.
func KeyOf(number int64) uint64 { return uint64(number) ^ 1<<63 }

// NumberOf undoes KeyOf.
func NumberOf(key uint64) int64 { return int64(key ^ 1<<63) }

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

// SortByBytes orders items by the bytes that their values stand for, and overwrites their keys.
func (s *Sorter) SortByBytes(items []Item, bytesOf func(value uint64) []byte) {
	s.sortFrom(items, bytesOf, 0)
}

// sortFrom takes items whose bytes agree up to a depth, and goes on eight bytes at a time.
func (s *Sorter) sortFrom(items []Item, bytesOf func(uint64) []byte, depth int) {
	const step, fewest, deepest = 8, 5, 64
	if len(items) < fewest || depth >= deepest {
		slices.SortFunc(items, func(a, b Item) int { return bytes.Compare(bytesOf(a.Value), bytesOf(b.Value)) })
		return
	}
	for i, item := range items {
		var digits [step]byte
		text := bytesOf(item.Value)
		copy(digits[:], text[min(depth, len(text)):])
		items[i].Key = binary.BigEndian.Uint64(digits[:])
	}
	s.Sort(items)
	EachTie(items, 2, func(tied []Item) { s.sortFrom(tied, bytesOf, depth+step) })
}

// Select returns the item that Sort would put at the given place. It overwrites the items.
func Select(items []Item, place int) Item {
	for {
		var differing uint64
		for _, it := range items {
			differing |= it.Key ^ items[0].Key
		}
		if differing == 0 {
			return items[place]
		}
		shift := max(bits.Len64(differing)-8, 0)
		var counts [256]int
		for _, it := range items {
			counts[byte(it.Key>>shift)]++
		}
		var digit byte
		for ; place >= counts[digit]; digit++ {
			place -= counts[digit]
		}
		items = slices.DeleteFunc(items, func(it Item) bool { return byte(it.Key>>shift) != digit })
	}
}

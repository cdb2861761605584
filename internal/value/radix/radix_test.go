package radix

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortAndSelectAgreeWithAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		items := make([]Item, 1+random.IntN(500))
		mask := random.Uint64() & random.Uint64() >> random.IntN(64)
		for i := range items {
			items[i] = Item{Key: random.Uint64() & mask, Value: uint64(i)}
		}
		want, place := slices.Clone(items), random.IntN(len(items))
		slices.SortStableFunc(want, func(a, b Item) int { return cmp.Compare(a.Key, b.Key) })
		if got := Select(slices.Clone(items), place); got != want[place] {
			t.Fatalf("item %d of %d is %v, want %v", place, len(items), got, want[place])
		}
		new(Sorter).Sort(items)
		if !slices.Equal(items, want) {
			t.Fatalf("%d items under the mask %x are out of order", len(items), mask)
		}
	}
}

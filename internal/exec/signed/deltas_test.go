package signed

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestChangesComeBackAddedUpAndInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		return strings.Repeat("\x00", random.IntN(3)*40) + "ab\x00"[:random.IntN(4)] +
			strings.Repeat("c", random.IntN(2))
	}
	d := NewDeltas(nil, "", 1<<30)
	for _, changes := range []int{0, 3, 100, 50_000} {
		sums := map[string]int64{}
		for range changes {
			key, row, count := text(), text(), int64(2*random.IntN(2)-1)
			d.Add([]byte(key), []byte(row), count)
			sums[string(rune(len(key)))+key+row] += count
		}
		var got, want []string
		for _, name := range slices.Sorted(maps.Keys(sums)) {
			if sums[name] != 0 {
				want = append(want, fmt.Sprint(name, sums[name]))
			}
		}
		err := d.Drain(func(run []Delta) error {
			for _, c := range run {
				got = append(got, fmt.Sprint(string(rune(len(c.Key)))+string(c.Key)+string(c.Row), c.Count))
			}
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("of %d changes: %v\n%q\nwant\n%q", changes, err, got, want)
		}
	}
}

package signed

import (
	"bytes"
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
		want := map[[2]string]int64{}
		for range changes {
			key := text()
			row := text()
			count := int64(2*random.IntN(2) - 1)
			d.Add([]byte(key), []byte(row), count)
			want[[2]string{key, row}] += count
		}
		maps.DeleteFunc(want, func(_ [2]string, count int64) bool { return count == 0 })
		got, isDone := map[[2]string]int64{}, map[string]bool{}
		err := d.Drain(func(run []Delta) error {
			for own := range ByKey(run) {
				key := string(own[0].Key)
				if isDone[key] ||
					!slices.IsSortedFunc(own, func(a, b Delta) int { return bytes.Compare(a.Row, b.Row) }) {
					t.Errorf("the changes of %q are apart, or out of order", key)
				}
				isDone[key] = true
				for _, change := range own {
					got[[2]string{key, string(change.Row)}] = change.Count
				}
			}
			return nil
		})
		if err != nil || !maps.Equal(got, want) {
			t.Fatalf("of %d changes: %v\n%v\nwant\n%v", changes, err, got, want)
		}
	}
}

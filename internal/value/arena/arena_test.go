package arena

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestRunsComeBackWhateverTheirLengths(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	lengths := []int{0, 1, 7, 100, 5000, pageBytes / 2, pageBytes - 1, pageBytes, pageBytes + 1, 3 * pageBytes}
	var a Arena
	for round := range 300 {
		a.Reset()
		if round%5 == 0 {
			a.Release()
		}
		var runs [][]byte
		starts, ends := []int{}, []int{0}
		for range 12 {
			run := make([]byte, lengths[rand.New(random).IntN(len(lengths))])
			_, _ = random.Read(run) // It never fails.
			runs = append(runs, run)
			starts = append(starts, a.Append(run))
			ends = append(ends, a.End())
		}
		for i, run := range runs {
			if !bytes.Equal(a.At(starts[i], len(run)), run) || !bytes.Equal(a.Between(ends[i], ends[i+1]), run) {
				t.Fatalf("round %d: run %d, of %d bytes at %d, has changed", round, i, len(run), starts[i])
			}
		}
	}
}

package sketch

import (
	"bytes"
	"math"
	"testing"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

var families = map[string]func() Sketch{
	"HLL": func() Sketch { return NewHLL(8) }, "Theta": func() Sketch { return NewTheta(6) },
	"KLL": func() Sketch { return NewKLL(schema.Long, 8) },
}

func withRange(s Sketch, from, to int64) Sketch {
	values := column.New(schema.Of(schema.Long))
	for value := from; value < to; value++ {
		values.AppendInt(value)
		s.Add(values, values.Len-1)
	}
	return s
}

// A restart must not change what a sketch goes on to give.
func TestACountGoesOnFromItsBytes(t *testing.T) {
	for _, name := range []string{"HLL", "Theta"} {
		for _, stop := range []int64{0, 1, 5, 20, 3000} {
			restored := families[name]()
			if err := restored.Merge(withRange(families[name](), 0, stop).Bytes()); err != nil {
				t.Fatal(err)
			}
			estimate := map[string]func([]byte) (int64, error){"HLL": HLLEstimate, "Theta": ThetaEstimate}[name]
			got := must(estimate(withRange(restored, stop, 9000).Bytes()))
			want := must(estimate(withRange(families[name](), 0, 9000).Bytes()))
			if got != want {
				t.Errorf("%s restored after %d values gives %d, want %d", name, stop, got, want)
			}
		}
	}
}

func TestHLLsOfTwoPrecisionsMergeAtTheLower(t *testing.T) {
	for _, precisions := range [][2]int{{10, 14}, {14, 10}} {
		both := NewHLL(0)
		for i, precision := range precisions {
			if err := both.Merge(withRange(NewHLL(precision), int64(i)*30_000,
				int64(i)*30_000+50_000).Bytes()); err != nil {
				t.Fatal(err)
			}
		}
		direct := withRange(NewHLL(10), 0, 80_000).Bytes()
		count := must(HLLEstimate(both.Bytes()))
		if !bytes.Equal(both.Bytes()[registersAt:], direct[registersAt:]) || math.Abs(float64(count)-80_000) > 8000 {
			t.Errorf("%v: the registers differ, or %d is far from 80,000", precisions, count)
		}
	}
}

// FuzzMerge checks that any bytes are either refused, or leave a sketch that works.
func FuzzMerge(f *testing.F) {
	for _, newSketch := range families {
		for _, count := range []int64{0, 1, 5, 20, 500} {
			f.Add(withRange(newSketch(), 0, count).Bytes())
		}
	}
	f.Fuzz(func(_ *testing.T, stored []byte) {
		_, _ = HLLEstimate(stored)
		_, _ = IntersectThetas(stored, stored)
		_, _ = SubtractThetas(stored, stored)
		for _, newSketch := range families {
			if s := withRange(newSketch(), 0, 3); s.Merge(stored) == nil {
				s.Bytes()
			}
		}
	})
}

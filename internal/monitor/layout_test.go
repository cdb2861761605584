package monitor

import (
	"math/rand/v2"
	"slices"
	"testing"

	"lakehouse.example/ingest/stream"
)

func TestALongLineGoesAroundTheStepsBetween(t *testing.T) {
	l := layOut([]stream.Step{{}, {Inputs: []int{0}}, {Inputs: []int{0, 1}}})
	cells := []cell{{0, 0}, {1, 1}, {2, 0}}
	edges := []string{edge(1, 0, 0), edge(1, 0, 1), edge(2, 0, 0), edge(2, 1, 0)}
	if !slices.Equal(l.cells, cells) || !slices.Equal(l.Edges, edges) {
		t.Errorf("%+v", l)
	}
}

func TestEachStepHasACellOfItsOwnRightOfItsInputs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		steps := make([]stream.Step, 20)
		for i := 1; i < len(steps); i++ {
			for range random.IntN(3) {
				steps[i].Inputs = append(steps[i].Inputs, random.IntN(i))
			}
		}
		l := layOut(steps)
		for i, own := range l.cells {
			isNotBefore := func(input int) bool { return l.cells[input].Column >= own.Column }
			isOutside := own.Column >= l.Columns || own.Lane >= l.Lanes
			if isOutside || slices.Index(l.cells, own) != i || slices.ContainsFunc(steps[i].Inputs, isNotBefore) {
				t.Fatalf("step %d of %+v is misplaced in %+v", i, steps, l.cells)
			}
		}
	}
}

package aggregate

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/testkit/hugetest"
	"lakehouse.example/ingest/internal/value/column"
)

func TestResultsAreTheSameWhenHeldRowsFillManyPages(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	numbers := make([]int64, 600)
	for i := range numbers {
		numbers[i] = r.Int64N(200)
	}
	whole := pageBytes
	t.Cleanup(func() { pageBytes = whole })
	for _, text := range []string{
		"collect_list(s)", "collect_set(array(s))", "listagg(s, '-')", "count(DISTINCT s, b)", "median(x)",
		"max(s)", "last(s)", "min_by(s, n)",
	} {
		f := newFixture(text, rowsOf(numbers, true), 3)
		pageBytes = whole
		want := f.text(f.add(0, len(numbers)))
		for _, pageBytes = range []int{1, 100} {
			if got := f.text(f.add(0, len(numbers))); got != want {
				t.Errorf("%s in pages of %d bytes: got %s, want %s", text, pageBytes, got, want)
			}
			if got := f.text(f.inParts(64, r)); got != want {
				t.Errorf("%s merged in pages of %d bytes: got %s, want %s", text, pageBytes, got, want)
			}
		}
	}
}

func TestNoPageOfHeldRowsPassesItsSize(t *testing.T) {
	whole := pageBytes
	t.Cleanup(func() { pageBytes = whole })
	pageBytes = 100
	input := rowsOf(make([]int64, 50), false)
	held := newHeldRows(fields[3:4])
	for row := range input.Rows {
		held.add(input.Columns[3:4], row)
	}
	for _, page := range held.pages {
		size := page[0].RangeSize(0, page[0].Len)
		if size == 0 || size > pageBytes {
			t.Errorf("a page holds %d bytes", size)
		}
	}
}

func TestResultsPastWhatAColumnHoldsAreAnError(t *testing.T) {
	f := newFixture("listagg(s)", rowsOf([]int64{1, 2, 3}, false), 1)
	out := column.New(f.call.Type)
	out.Bytes = hugetest.Bytes(t, math.MaxInt32-1)
	out.CloseBytes()
	err := f.add(0, 3).Results(f.all, []*column.Vector{out})
	if !errors.Is(err, column.ErrTooLarge) || !strings.Contains(err.Error(), "listagg(s)") {
		t.Errorf("got %v", err)
	}
}

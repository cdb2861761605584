package operator

import (
	"iter"

	"lakehouse.example/ingest/internal/query/plan"
)

// panes cuts time wherever a window starts or ends. A row is aggregated once,
// into its pane, and a window is the panes that start within it. A slide has
// one pane, or two if it does not divide the length.
type panes plan.Window

// lastStart returns the start of the last window that holds t.
func (p panes) lastStart(t int64) int64 { return plan.Window(p).LastStart(t) }

// firstStart returns the start of the first window that ends after t.
func (p panes) firstStart(t int64) int64 { return p.lastStart(t-p.Length) + p.Slide }

// around returns the pane that holds t.
func (p panes) around(t int64) (start, end int64) {
	start = p.lastStart(t)
	cut := start + p.Length%p.Slide
	if t < cut {
		return start, cut
	}
	return cut, start + p.Slide
}

// windows yields the start of each window that ends in (after, upTo] and holds one of the panes, whose starts ascend.
func (p panes) windows(starts []int64, after, upTo int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		next := p.firstStart(max(after, -extremeTime-p.Length))
		for _, pane := range starts {
			for next = max(next, p.firstStart(pane)); next <= pane; next += p.Slide {
				if next+p.Length > upTo || !yield(next) {
					return
				}
			}
		}
	}
}

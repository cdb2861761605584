package lsm

// A queue or a list of minima loses its entries at one end. Each search from that end would pass over all of them,
// and over their deletions, until a merge brought the two together. So a tree remembers such stretches.

// gap is where one key's searches in one direction have found nothing but deletions and hidden entries.
type gap struct {
	key, from Name
	// ends holds where a search may begin instead, in each run that has been searched. Nil means nowhere.
	ends map[*run]*Name
}

type gapKey struct {
	Position
	direction int
}

const (
	// shortestGap is how many entries a search must have passed over for a gap to be worth its memory.
	shortestGap = 32
	mostGaps    = 4096
)

// gapAhead returns the ends of the gap that the search begins in, if there is one.
func (r *Reader) gapAhead() map[*run]*Name {
	g := r.tree.gaps[gapKey{r.key.Position, r.direction}]
	if g == nil || !g.key.hasKeyOf(&r.key) || r.bound.compare(&g.from) == -r.direction {
		return nil
	}
	return g.ends
}

// NoteGap says that the last entry from Next is the first of a key's search that counts, or that none does. The
// caller has passed over so many, which it has deleted or replaced. No other goroutine may be reading the tree.
func (r *Reader) NoteGap(passed int) {
	if r.passed+passed < shortestGap || r.err != nil {
		return
	}
	g := &gap{ends: map[*run]*Name{}}
	g.key.copy(&r.key)
	g.from.copy(&r.bound)
	for _, run := range r.tree.runs {
		g.ends[run] = nil
	}
	for _, c := range r.heap {
		end := new(Name)
		end.copy(&c.Name)
		if r.direction < 0 {
			end.Subkey = append(end.Subkey, 0)
		}
		g.ends[c.run] = end
	}
	if r.tree.gaps == nil || len(r.tree.gaps) >= mostGaps {
		r.tree.gaps = map[gapKey]*gap{}
	}
	r.tree.gaps[gapKey{r.key.Position, r.direction}] = g
}

// forgetGaps is for when a run has gained entries, which the deletions in the runs after it must hide again.
func (t *Tree) forgetGaps(runs []*run) {
	for _, g := range t.gaps {
		for _, run := range runs {
			delete(g.ends, run)
		}
	}
}

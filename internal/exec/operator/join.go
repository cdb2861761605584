package operator

import (
	"cmp"
	"slices"
	"sync"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
)

// streamJoin is a symmetric hash join: a row is kept on its own side, and looks for partners on the other.
//
// Sources are read one after another, so while rows come to one side the other does not change, and
// workers search it side by side. If one source feeds both, its blocks take turns at the whole join.
type streamJoin struct {
	stepBase
	step  *plan.StreamJoin
	sides [2]*joinSide
}

type joinSide struct {
	*joinRows
	// output are the side's columns that the join passes on, and compared those that its condition reads.
	output, compared []int
	// notesMatches is set if the join writes the side's rows by whether they have a partner.
	notesMatches bool
	// changing guards the side against workers that add rows or note matches.
	changing sync.Mutex
}

func newStreamJoin(base stepBase, step *plan.StreamJoin) *streamJoin {
	j := &streamJoin{stepBase: base, step: step}
	j.turnstiles = newTurnstiles(1)
	first := 0
	for i, suffix := range []string{".left", ".right"} {
		kept := step.Sides[i].Kept
		side := &joinSide{output: common(kept, j.node.Output), compared: common(kept, step.Compared())}
		side.notesMatches = step.KeepsUnmatched(i) || step.Kind == sql.SemiJoin && i == plan.Left
		side.joinRows = j.newJoinRows(suffix, &step.Sides[i], first, step.KeepsUnmatched(i))
		j.sides[i], first = side, first+len(kept)
	}
	return j
}

// noteMatches takes places in the side's pages, and past them, among some rows from its files.
func (s *joinSide) noteMatches(places []column.Place, stored *state.Rows) {
	s.changing.Lock()
	defer s.changing.Unlock()
	for _, at := range places {
		if int(at.Vector) == len(s.pages) {
			s.noteStoredMatch(stored, int(at.Row))
		} else if page := s.pages[at.Vector]; !page.isMatched[at.Row] {
			page.isMatched[at.Row] = true
			s.matched = append(s.matched, at)
		}
	}
}

func (j *streamJoin) begin() {
	for _, side := range j.sides {
		side.lastExpiry = max(side.lastExpiry, side.table.LastDue())
	}
}

func (j *streamJoin) advance(next stage, settled func()) error {
	if j.part.IsSpilled() {
		return j.advanceSpilled(next)
	}
	settled()
	out := newChunk(j.node.Plan.Width())
	for i, side := range j.sides {
		for places := range slices.Chunk(j.finalRows(i), rowsFor(side.rowBytes)) {
			side.gather(&out, side.output, places)
			j.fillWithNulls(&out, 1-i, len(places))
			if err := next.push(&out); err != nil {
				return err
			}
		}
	}
	return nil
}

// finalRows returns the rows of a side that the batch writes without a partner's columns.
func (j *streamJoin) finalRows(index int) (places []column.Place) {
	side := j.sides[index]
	switch {
	case j.step.KeepsUnmatched(index):
		side.eachDue(j.watermark, func(page *joinPage, at column.Place) {
			if !page.isMatched[at.Row] {
				places = append(places, at)
			}
		})
		slices.SortStableFunc(places, func(a, b column.Place) int {
			return cmp.Compare(side.entry(a).expiry, side.entry(b).expiry)
		})
	case side.notesMatches:
		// A semi join writes a row at its first match.
		places = slices.SortedFunc(slices.Values(side.matched), func(a, b column.Place) int {
			return cmp.Or(cmp.Compare(a.Vector, b.Vector), cmp.Compare(a.Row, b.Row))
		})
	}
	return places
}

// fillWithNulls completes so many rows of out, which have no partner on the given side.
func (j *streamJoin) fillWithNulls(out *chunk, side, rows int) {
	for _, id := range j.sides[side].output {
		out.emptyOf(id, j.node.Plan.Types[id]).AppendNulls(rows)
	}
	out.rows = rows
}

// nextClose may be that of a row with a partner, which is only freed then.
func (j *streamJoin) nextClose(int64) int64 {
	first := state.Never
	for i, side := range j.sides {
		if j.step.KeepsUnmatched(i) {
			own, _ := side.expiries()
			first = min(first, own)
		}
	}
	return first
}

func (j *streamJoin) lastClose() int64 {
	last := state.Beginning
	for i, side := range j.sides {
		if j.step.KeepsUnmatched(i) {
			_, own := side.expiries()
			last = max(last, own)
		}
	}
	return last
}

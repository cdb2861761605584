package operator

import (
	"cmp"
	"slices"
	"sync"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/query/sql"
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
	*heldRows
	// latest is each key's last row, and earlier each row's predecessor with its key.
	latest, earlier []int32
	// output are the side's columns that the join passes on, and compared those that its condition reads.
	output, compared []int
	// notesMatches is set if the join writes the side's rows by whether they have a partner.
	notesMatches bool
	// changing guards the side against workers that add rows or note matches.
	changing sync.Mutex
}

const noRow = -1

func newStreamJoin(base stepBase, step *plan.StreamJoin) *streamJoin {
	j := &streamJoin{stepBase: base, step: step}
	j.turnstiles = newTurnstiles(1)
	first := 0
	for i, suffix := range []string{".left", ".right"} {
		kept := step.Sides[i].Kept
		side := &joinSide{output: common(kept, j.node.Output), compared: common(kept, step.Compared())}
		side.notesMatches = step.KeepsUnmatched(i) || step.Kind == sql.SemiJoin && i == plan.Left
		side.heldRows = j.newHeldRows(suffix, kept, first, func() {
			side.latest, side.earlier = nil, nil
			side.link()
		})
		j.sides[i], first = side, first+len(kept)
	}
	return j
}

// link makes the rows that were just added found by their keys.
func (s *joinSide) link() {
	for len(s.latest) < s.keys.Len() {
		s.latest = append(s.latest, noRow)
	}
	for id := len(s.earlier); id < len(s.entries); id++ {
		key := s.entries[id].key
		s.earlier, s.latest[key] = append(s.earlier, s.latest[key]), int32(id)
	}
}

func (s *joinSide) noteMatches(ids []int32) {
	s.changing.Lock()
	defer s.changing.Unlock()
	for _, id := range ids {
		if !s.entries[id].isMatched {
			s.entries[id].isMatched = true
			s.Mark(id)
		}
	}
}

// writesPairs is false for the joins that write only rows of the left side.
func (j *streamJoin) writesPairs() bool {
	return j.step.Kind != sql.SemiJoin && j.step.Kind != sql.AntiJoin
}

func (j *streamJoin) begin() {
	for _, side := range j.sides {
		side.finishLoading()
	}
}

func (j *streamJoin) advance(next stage, settled func()) error {
	settled()
	out := newChunk(j.node.Plan.Width())
	for i, side := range j.sides {
		for ids := range slices.Chunk(j.finalRows(i), rowsFor(side.rowBytes)) {
			j.fillAlone(&out, i, &side.rows, ids)
			if err := next.push(&out); err != nil {
				return err
			}
		}
	}
	return nil
}

// finalRows returns the rows of a side that the batch writes without a partner's columns.
func (j *streamJoin) finalRows(index int) (ids []int32) {
	side := j.sides[index]
	switch {
	case j.step.KeepsUnmatched(index):
		side.EachDue(j.watermark, func(id int32) {
			if !side.entries[id].isMatched {
				ids = append(ids, id)
			}
		})
		slices.SortStableFunc(ids, func(a, b int32) int { return cmp.Compare(side.entries[a].expiry, side.entries[b].expiry) })
	case side.notesMatches:
		// A row of a semi join changes when it comes and at its first match, and never again.
		side.Each(func(id int32) {
			if side.entries[id].isMatched {
				ids = append(ids, id)
			}
		})
	}
	return ids
}

// fillAlone fills out with rows of one side, and nulls for the other.
func (j *streamJoin) fillAlone(out *chunk, side int, from *chunk, rows []int32) {
	out.gatherColumns(from, j.sides[side].output, rows)
	other := j.sides[1-side]
	for _, id := range other.output {
		out.emptyOf(id, j.node.Plan.Types[id]).AppendNulls(len(rows))
	}
	out.rows = len(rows)
}

// nextClose may be that of a row with a partner, which is only freed then.
func (j *streamJoin) nextClose(int64) int64 {
	first := state.Never
	for i, side := range j.sides {
		if j.step.KeepsUnmatched(i) {
			first = min(first, side.First())
		}
	}
	return first
}

func (j *streamJoin) lastClose() int64 {
	last := state.Beginning
	for i, side := range j.sides {
		if j.step.KeepsUnmatched(i) {
			last = max(last, side.Last())
		}
	}
	return last
}

package operator

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
)

// joinStage is one worker's way into one side of a join of streams.
type joinStage struct {
	base
	join               *streamJoin
	index              int
	own, other         *joinSide
	program, condition *expr.Program

	keys            keytable.Keys
	times, expiries []int64
	// selection holds the chunk's rows that are kept. Of these, seeking are those that may have a partner.
	// hopeless can have none, and are not kept.
	seeking, hopeless []int32
	dropped           []dropped
	// heldAt gives each kept row's place in the side's table.
	heldAt   []column.Place
	searcher searcher
	// Row mine[i] of the chunk and theirs[i] of the other side are a pair.
	mine            []int32
	theirs, matched []column.Place
	pairs           chunk
	spilled         spilledPartners
}

func (j *streamJoin) newStage(b base, input int) stage {
	b.next = b.worker.after(b.node)
	s := &joinStage{base: b, join: j, index: input, own: j.sides[input], other: j.sides[1-input]}
	s.spilled = spilledPartners{finder: s.other.table.NewFinder(), rows: s.other.table.NewRows()}
	s.program = compileSide(&j.step.Sides[input])
	if j.step.Condition != nil {
		s.condition = expr.Compile(j.step.Condition)
		s.pairs = newChunk(len(b.out.columns))
	}
	return s
}

// compileSide returns a program for a side's keys, and then its time and its filter if it has them.
func compileSide(side *plan.JoinSide) *expr.Program {
	return compilePresent(append(slices.Clone(side.Keys), side.Time, side.Filter)...)
}

// flush goes no further, since the join's other side may still bring rows.
func (*joinStage) flush() error { return nil }

func (s *joinStage) push(c *chunk) error {
	c, values, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	if err := s.route(c, values); err != nil {
		return err
	}
	rowBytes, turn := c.widest(s.own.ids), s.join.turnstiles[0]
	if err := s.waitFor(turn); err != nil {
		return err
	}
	if err := s.keep(c, rowBytes); err != nil {
		return err
	}
	s.leave(turn, c)
	if len(s.hopeless) > 0 && s.join.step.KeepsUnmatched(s.index) {
		s.out.gatherColumns(c, s.own.output, s.hopeless)
		s.join.fillWithNulls(&s.out, 1-s.index, len(s.hopeless))
		s.out.more = true
		if err := s.next.push(&s.out); err != nil {
			return err
		}
	}
	return s.seek(c, rowsFor(rowBytes+s.other.rowBytes))
}

// route rejects the rows that are late, and sorts the others by whether they can have a partner.
func (s *joinStage) route(c *chunk, values []*column.Vector) error {
	step, side := s.join.step, &s.join.step.Sides[s.index]
	keys, values := values[:len(side.Keys)], values[len(side.Keys):]
	s.keys.Encode(keys, c.rows)
	var times, filter *column.Vector
	if side.Time != nil {
		times, values, s.times = values[0], values[1:], values[0].Ints
	}
	if side.Filter != nil {
		filter = values[0]
	}
	s.selection, s.seeking, s.hopeless = s.selection[:0], s.seeking[:0], s.hopeless[:0]
	s.dropped, s.expiries = s.dropped[:0], resized(s.expiries, c.rows)
	for row := range c.rows {
		isUntimed := times != nil && times.IsNull(row)
		if times != nil && !isUntimed && s.times[row] <= s.join.previous {
			s.dropped = append(s.dropped, dropped{row, Late, s.times[row]})
			continue
		}
		hasKey := !hasNull(keys, step.NullSafe, row)
		// As in Spark, an outer join's row with a null key waits for its time like any other.
		if isUntimed || filter != nil && !filter.IsTrue(row) || !hasKey && !step.KeepsUnmatched(s.index) {
			s.hopeless = append(s.hopeless, int32(row))
			continue
		}
		s.selection, s.expiries[row] = append(s.selection, int32(row)), state.Never
		if side.Keep != plan.Forever {
			s.expiries[row] = s.times[row] + side.Keep
		}
		if hasKey {
			s.seeking = append(s.seeking, int32(row))
		}
	}
	return s.rejectDroppedAs(c, s.dropped, s.join.describeLateForJoin)
}

func (s *stepBase) describeLateForJoin(t int64) string {
	return fmt.Sprintf("its time is %s, and the watermark had reached %s, so the join may have let its partners go",
		formatTime(t), formatTime(s.previous))
}

// hasNull reports whether a row's key holds a null that equals nothing.
func hasNull(keys []*column.Vector, isNullSafe []bool, row int) bool {
	for i, key := range keys {
		if key.IsNull(row) && !isNullSafe[i] {
			return true
		}
	}
	return false
}

func (s *joinStage) keep(c *chunk, rowBytes int) error {
	own := s.own
	own.changing.Lock()
	defer own.changing.Unlock()
	s.heldAt, own.rowBytes = resized(s.heldAt, c.rows), max(own.rowBytes, rowBytes)
	return own.add(c, s.selection, &s.keys, s.expiries, s.heldAt)
}

// seek pairs the chunk's rows with those of the other side, so many pairs at a time.
func (s *joinStage) seek(c *chunk, most int) error {
	s.mine, s.theirs = s.mine[:0], s.theirs[:0]
	if s.join.step.Sides[1-s.index].Keep != plan.Forever {
		// Of two streams in step, the one that is read first is mostly past all that the other holds.
		s.seeking = slices.DeleteFunc(s.seeking, func(row int32) bool { return s.times[row] > s.other.lastExpiry })
	}
	for rows := range slices.Chunk(s.seeking, searchRows) {
		found := s.searcher.begin(s.other.joinRows, &s.keys, rows)
		if s.other.table.IsSpilled() {
			if err := s.seekSpilled(c, rows, found, most); err != nil {
				return err
			}
			continue
		}
		for i := range found {
			if err := s.pairAlongChain(c, &found[i], most); err != nil {
				return err
			}
		}
	}
	return s.writePairs(c, c.more)
}

// isAnyEnough reports whether a row's search can end at its first partner.
func (s *joinStage) isAnyEnough() bool {
	return s.condition == nil && !s.join.step.WritesPairs() && s.index == plan.Left
}

// isOutOfReach goes by the bound in time, which rules out the other side's rows that are gone, and most others,
// before the condition is tried. keep is that side's.
func (s *joinStage) isOutOfReach(row int32, expiry, keep int64) bool {
	return keep != plan.Forever && (s.times[row] > expiry || expiry-keep > s.expiries[row])
}

func (s *joinStage) pairAlongChain(c *chunk, one *search, most int) error {
	other := s.other
	row := one.row
	keep := s.join.step.Sides[1-s.index].Keep
	isAnyEnough := s.isAnyEnough()
	for ok := true; ok; one.at, ok = other.follow(other.entry(one.at).earlier, one.hash) {
		entry := other.entry(one.at)
		if s.isOutOfReach(row, entry.expiry, keep) || !other.hasKey(one, entry, &s.keys) {
			continue
		}
		if len(s.mine) == most {
			if err := s.writePairs(c, true); err != nil {
				return err
			}
		}
		s.mine = append(s.mine, row)
		s.theirs = append(s.theirs, one.at)
		if isAnyEnough {
			break
		}
	}
	return nil
}

// writePairs passes on the pairs that meet the condition, and forgets all.
func (s *joinStage) writePairs(c *chunk, more bool) error {
	if err := s.applyCondition(c); err != nil {
		return err
	}
	defer s.spilled.rows.Reset()
	mine, theirs := s.mine, s.theirs
	s.mine, s.theirs = mine[:0], theirs[:0]
	if s.own.notesMatches {
		s.matched = column.Gather(s.matched[:0], s.heldAt, mine)
		s.own.noteMatches(s.matched, nil)
	}
	if s.other.notesMatches {
		s.other.noteMatches(theirs, s.spilled.rows)
	}
	if len(mine) == 0 || !s.join.step.WritesPairs() {
		return nil
	}
	s.out.gatherColumns(c, s.own.output, mine)
	s.gatherTheirs(&s.out, s.other.output, theirs)
	s.out.rows, s.out.more = len(mine), more
	return s.next.push(&s.out)
}

func (s *joinStage) applyCondition(c *chunk) error {
	if s.condition == nil || len(s.mine) == 0 {
		return nil
	}
	s.pairs.gatherColumns(c, s.own.compared, s.mine)
	s.gatherTheirs(&s.pairs, s.other.compared, s.theirs)
	s.pairs.rows = len(s.mine)
	_, results, err := s.eval(s.condition, &s.pairs)
	if err != nil {
		return err
	}
	s.mine, s.theirs = keepPairs(results[0], s.mine, s.theirs)
	return nil
}

// keepPairs leaves the pairs for which a join's condition is true.
func keepPairs[T int32 | column.Place](condition *column.Vector, mine []int32, theirs []T) ([]int32, []T) {
	kept := 0
	for pair := range mine {
		if condition.IsTrue(pair) {
			mine[kept], theirs[kept] = mine[pair], theirs[pair]
			kept++
		}
	}
	return mine[:kept], theirs[:kept]
}

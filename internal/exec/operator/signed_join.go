package operator

import (
	"encoding/binary"
	"slices"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
)

// signedJoin is a join whose answer is right after every batch. A row without a partner is written
// at once, and taken back when one comes.
//
// It removes the rows that a batch takes back from both sides before it adds any, so it never pairs
// two rows that did not exist at the same time.
type signedJoin struct {
	signedStep
	step   *plan.StreamJoin
	input  intake
	sides  [2]*signedSide
	timers *signed.Timers
	pairer *pairer
}

type signedSide struct {
	*plan.JoinSide
	index int
	// rows has, under a key, the row's expiry if the side has any, and the row. The value is a joinCounts.
	rows *state.Map
	// alone collects the changes of the rows that are written without a partner's columns. It is nil if none is.
	alone *signed.Deltas
}

// joinCounts says how many copies of a row a side has, and how many rows of the other side each matches.
type joinCounts struct{ copies, matches int64 }

func decodeJoinCounts(value []byte) (counts joinCounts) {
	copies, width := binary.Varint(value)
	matches, _ := binary.Varint(value[width:])
	return joinCounts{copies, matches}
}

func (s *signedSide) put(key, subkey []byte, counts joinCounts) {
	if counts.copies == 0 {
		s.rows.Delete(key, subkey)
		return
	}
	var value [2 * binary.MaxVarintLen64]byte
	s.rows.Put(key, subkey, binary.AppendVarint(binary.AppendVarint(value[:0], counts.copies), counts.matches))
}

func (s *signedSide) expires() bool { return s.Keep != plan.Forever }

// rowOf returns the row in a subkey.
func (s *signedSide) rowOf(subkey []byte) []byte {
	if s.expires() {
		return subkey[rowcode.TimeSize:]
	}
	return subkey
}

// A change's key begins with one of these, and its row with the index of its side.
const (
	// hopeless is the whole key of a row that can have no partner, and is not kept.
	hopeless byte = iota
	hopeful
)

func newSignedJoin(base signedStep, step *plan.StreamJoin) *signedJoin {
	j := &signedJoin{signedStep: base, step: step}
	j.input.Deltas, j.timers = j.newDeltas("input"), j.newTimers()
	for i, name := range []string{"left", "right"} {
		j.sides[i] = &signedSide{JoinSide: &step.Sides[i], index: i, rows: j.addMap("." + name)}
		if step.KeepsUnmatched(i) || step.Kind == sql.SemiJoin && i == plan.Left {
			j.sides[i].alone = j.newDeltas(name)
		}
	}
	return j
}

// noteAlone passes on that a row's counts have changed, if that changes how many of it stand alone.
func (j *signedJoin) noteAlone(side *signedSide, row []byte, before, after joinCounts) {
	standing := func(counts joinCounts) int64 {
		if (counts.matches > 0) == (j.step.Kind == sql.SemiJoin) {
			return counts.copies
		}
		return 0
	}
	if change := standing(after) - standing(before); side.alone != nil && change != 0 {
		side.alone.Add(nil, row, change)
	}
}

type signedJoinStage struct {
	deltaStage
	join    *signedJoin
	side    *signedSide
	program *expr.Program
	kept    []*column.Vector
	dropped []dropped
}

func (j *signedJoin) newStage(b base, input int) stage {
	side := j.sides[input]
	program := compileSide(side.JoinSide)
	return &signedJoinStage{deltaStage: deltaStage{base: b, into: &j.input}, join: j, side: side, program: program}
}

func (s *signedJoinStage) push(c *chunk) error {
	c, values, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	keys, values := values[:len(s.side.Keys)], values[len(s.side.Keys):]
	var times, filter *column.Vector
	if s.side.Time != nil {
		times, values = values[0], values[1:]
	}
	if s.side.Filter != nil {
		filter = values[0]
	}
	s.kept, s.dropped = c.vectorsOf(s.kept, s.side.Kept), s.dropped[:0]
	for row := range c.rows {
		isUntimed := times != nil && times.IsNull(row)
		switch {
		case times != nil && !isUntimed && times.Ints[row] <= s.join.previous:
			s.dropped = append(s.dropped, dropped{row, Late, times.Ints[row]})
		case isUntimed || filter != nil && !filter.IsTrue(row) || hasNull(keys, s.join.step.NullSafe, row):
			s.addHopeless(row)
		default:
			s.addHopeful(keys, times, row)
		}
	}
	if err := s.rejectDroppedAs(c, s.dropped, s.join.describeLateForJoin); err != nil {
		return err
	}
	return s.submit()
}

func (s *signedJoinStage) addHopeless(row int) {
	if !s.join.step.KeepsUnmatched(s.side.index) {
		return
	}
	s.encoded = append(s.encoded, hopeless)
	s.endPart()
	s.encoded = rowcode.Append(append(s.encoded, byte(s.side.index)), s.kept, row)
	s.endPart()
}

func (s *signedJoinStage) addHopeful(keys []*column.Vector, times *column.Vector, row int) {
	s.encoded = column.AppendRowKey(append(s.encoded, hopeful), keys, row)
	s.endPart()
	s.encoded = append(s.encoded, byte(s.side.index))
	if s.side.expires() {
		s.encoded = rowcode.AppendTime(s.encoded, times.Ints[row]+s.side.Keep)
	}
	s.encoded = rowcode.Append(s.encoded, s.kept, row)
	s.endPart()
}

func (j *signedJoin) advance(next stage, settled func()) error {
	if j.pairer == nil {
		j.pairer = newPairer(j, next)
	}
	err := j.input.Drain(j.applyRun)
	for _, side := range j.sides {
		if err == nil && side.alone != nil {
			err = j.emitAlone(next, side)
		}
	}
	if err == nil {
		err = j.timers.Fire(j.watermark, j.free)
	}
	return j.finish(err, settled)
}

func (j *signedJoin) applyRun(run []signed.Delta) error {
	var phases [4][]signed.Delta
	for _, change := range run {
		phase := int(change.Row[0])
		side := j.sides[phase]
		change.Row = change.Row[1:]
		if change.Key[0] == hopeless {
			side.alone.Add(nil, change.Row, change.Count)
			continue
		}
		if change.Count > 0 {
			phase += len(j.sides)
		}
		phases[phase] = append(phases[phase], change)
	}
	for phase, changes := range phases {
		if err := j.apply(j.sides[phase%len(j.sides)], changes); err != nil {
			return err
		}
	}
	for _, side := range j.sides {
		if side.alone == nil {
			continue
		}
		if err := side.alone.Settle(); err != nil {
			return err
		}
	}
	return j.settle()
}

// apply takes changes of one side that all have one sign.
func (j *signedJoin) apply(side *signedSide, changes []signed.Delta) error {
	matches, err := j.pairer.pair(side, j.sides[1-side.index], changes)
	if err != nil {
		return err
	}
	for i, change := range changes {
		value, _ := side.rows.Get(change.Key, change.Row)
		before := decodeJoinCounts(value)
		after := joinCounts{before.copies + change.Count, before.matches}
		switch {
		case after.copies < 0:
			return j.lostRow()
		case before.copies == 0 && side.alone != nil:
			after.matches = matches[i]
		}
		side.put(change.Key, change.Row, after)
		j.noteAlone(side, side.rowOf(change.Row), before, after)
		if side.expires() && before.copies == 0 {
			j.timers.Set(rowcode.ReadTime(change.Row), append([]byte{byte(side.index)}, change.Key...))
		}
	}
	return nil
}

// emitAlone passes on the rows of a side that have no partner's columns.
func (j *signedJoin) emitAlone(next stage, side *signedSide) error {
	other := j.sides[1-side.index].Kept
	out := j.newRevisions(slices.Concat(other, side.Kept))
	nulls := slices.Repeat([]byte{rowcode.Null}, len(other))
	return side.alone.Drain(func(run []signed.Delta) error {
		for _, change := range run {
			nulls = append(nulls[:len(other)], change.Row...)
			if err := out.add(next, nulls, change.Count); err != nil {
				return err
			}
		}
		return out.flush(next)
	})
}

// free drops the expired rows of the side and key that a timer names. Their pairs stay in the answer.
func (j *signedJoin) free(name []byte) error {
	return signed.DeleteWhile(j.sides[name[0]].rows, name[1:], nil,
		func(subkey []byte) bool { return rowcode.ReadTime(subkey) <= j.watermark })
}

package operator

import (
	"bytes"
	"encoding/binary"
	"slices"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
)

// signedGroups is an aggregate whose rows can be taken back. A group counts its rows, and goes at zero.
type signedGroups struct {
	signedStep
	step  *plan.Aggregate
	input intake
	// groups has each group's head under an empty subkey, and after it the values that its calls need.
	// A key is the end of the group's period, and then its keys.
	groups *state.Map
	timers *signed.Timers
	calls  *signedCalls
	keys   []*column.Vector
	out    *revisions
	// head and row are scratch space.
	head, row []byte
}

func newSignedGroups(base signedStep, step *plan.Aggregate) step {
	if step.HasSessions() {
		return newSignedSessions(base, step)
	}
	s := &signedGroups{signedStep: base, step: step}
	s.groups, s.timers, s.input.Deltas = s.addMap(""), s.newTimers(), s.newDeltas("input")
	s.calls = newSignedCalls(&s.signedStep, step.Calls, s.groups)
	s.keys, s.out = newGroupKeys(step), s.newRevisions(groupColumns(step))
	return s
}

func newGroupKeys(step *plan.Aggregate) (keys []*column.Vector) {
	for _, key := range step.Keys {
		keys = append(keys, column.New(key.Expr.Type))
	}
	return keys
}

// groupColumns lists those of an aggregate's rows: the keys, any window, and the results.
func groupColumns(step *plan.Aggregate) (ids []int) {
	for _, key := range step.Keys {
		ids = append(ids, key.ID)
	}
	if step.MakesWindow() {
		ids = append(ids, step.Period.ID)
	}
	return append(ids, step.CallIDs...)
}

// appendGroupKeys begins a group's row, with its keys as column.AppendRowKey wrote them.
func appendGroupKeys(row []byte, scratch []*column.Vector, key []byte) []byte {
	column.ResetAll(scratch)
	column.AppendRowFromKey(scratch, key)
	return rowcode.Append(row, scratch, 0)
}

type signedGroupStage struct {
	deltaStage
	groups  *signedGroups
	program *expr.Program
	dropped []dropped
}

func (s *signedGroups) newStage(b base, _ int) stage {
	program := expr.Compile(groupInputs(s.step)...)
	return &signedGroupStage{deltaStage: deltaStage{base: b, into: &s.input}, groups: s, program: program}
}

func (s *signedGroupStage) push(c *chunk) error {
	c, values, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	step := s.groups.step
	keys, values := values[:len(step.Keys)], values[len(step.Keys):]
	if step.Period == nil {
		for row := range c.rows {
			s.addRow(keys, values, row)
		}
		return s.submit()
	}
	s.dropped = s.dropped[:0]
	for row, t := range values[0].Ints[:c.rows] {
		if !values[0].IsNull(row) && !isExtreme(t) {
			s.addToPeriods(keys, values[1:], row, t)
		}
	}
	if err := s.rejectDropped(c, s.dropped, s.groups.previous); err != nil {
		return err
	}
	return s.submit()
}

// addToPeriods notes a row for each period of its time that is open.
func (s *signedGroupStage) addToPeriods(keys, inputs []*column.Vector, row int, t int64) {
	period := s.groups.step.Period
	isOpen := func(end int64) bool { return !period.Closes || end > s.groups.previous }
	end := period.End(t, s.node.Plan.Zone)
	if !isOpen(end) {
		s.dropped = append(s.dropped, dropped{row, Late, end})
	}
	for isOpen(end) {
		s.encoded = rowcode.AppendTime(s.encoded, end)
		s.addRow(keys, inputs, row)
		if period.Window == nil || end-period.Window.Slide <= t {
			return
		}
		end -= period.Window.Slide
	}
}

func (s *signedGroups) advance(next stage, settled func()) error {
	err := s.input.Drain(func(run []signed.Delta) error {
		s.calls.decode(run)
		first := 0
		for changes := range signed.ByKey(run) {
			if err := s.update(next, changes[0].Key, changes, first); err != nil {
				return err
			}
			first += len(changes)
		}
		return s.out.flush(next)
	})
	if err == nil {
		err = s.addEmptyGroup(next)
	}
	if err == nil {
		err = s.timers.Fire(s.watermark, func(key []byte) error { return signed.DeleteWhile(s.groups, key, nil, nil) })
	}
	return s.finish(err, settled)
}

// isWhole reports whether the aggregate has no keys, and so has one row whatever its input.
func (s *signedGroups) isWhole() bool { return len(s.step.Keys) == 0 && s.step.Period == nil }

func (s *signedGroups) addEmptyGroup(next stage) error {
	if _, exists := s.groups.Get(nil, nil); exists || !s.isWhole() {
		return nil
	}
	if err := s.update(next, nil, nil, 0); err != nil {
		return err
	}
	return s.out.flush(next)
}

// update applies a group's changes, which are the decoded ones from first on. A head
// holds the count of rows, the results that were passed on, and the totals of the calls.
func (s *signedGroups) update(next stage, key []byte, changes []signed.Delta, first int) error {
	stored, existed := s.groups.Get(key, nil)
	s.head = append(s.head[:0], stored...)
	rows, width := binary.Varint(s.head)
	before, totals := cutPart(s.head[width:])
	for _, change := range changes {
		rows += change.Count
	}
	if rows < 0 {
		return s.lostRow()
	}
	if err := s.calls.apply(key, totals, changes, first); err != nil {
		return err
	}
	var after []byte
	exists := rows > 0 || s.isWhole()
	if exists {
		var err error
		if after, err = s.calls.results(key); err != nil {
			return err
		}
		s.row = s.calls.appendTotals(appendPart(binary.AppendVarint(s.row[:0], rows), after))
		s.groups.Put(key, nil, s.row)
	} else {
		s.groups.Delete(key, nil)
	}
	if existed == exists && bytes.Equal(before, after) {
		return nil
	}
	return s.revise(next, key, groupResults{before, existed}, groupResults{after, exists})
}

// groupResults are the encoded values of a group's calls, if the group exists.
type groupResults struct {
	values []byte
	exists bool
}

func (s *signedGroups) revise(next stage, key []byte, before, after groupResults) error {
	end, keys := state.Never, key
	if s.step.Period != nil {
		end, keys = rowcode.ReadTime(key), key[rowcode.TimeSize:]
	}
	switch {
	case !s.step.Closes():
	case !before.exists:
		s.timers.Set(end, key)
	case !after.exists:
		s.timers.Cancel(end, key)
	}
	if end <= s.node.Withheld.EndsBy {
		return nil
	}
	s.row = appendGroupKeys(s.row[:0], s.keys, keys)
	if s.step.MakesWindow() {
		s.row = rowcode.AppendWindow(s.row, end-s.step.Period.Window.Length, end)
	}
	if before.exists {
		s.out.gone.add(slices.Concat(s.row, before.values))
	}
	if after.exists {
		return s.out.add(next, append(s.row, after.values...), 1)
	}
	return nil
}

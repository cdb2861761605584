package operator

import (
	"encoding/binary"
	"slices"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
)

// signedSessions keeps the rows of sessions, and builds anew the sessions that a batch's changes touch.
// Any change may merge two or split one.
type signedSessions struct {
	signedStep
	step  *plan.Aggregate
	input intake
	// rows counts, under a key, each row as its time, the end of its own session, and the inputs of the calls.
	// sessions has, under a key and a start, the end and the row that was passed on.
	rows, sessions *state.Map
	timers         *signed.Timers
	changed        *signed.Deltas
	out            *revisions

	keys, inputs, results []*column.Vector
	scratch               aggregate.Scratch
}

// stretch is the times from start to end. Two that touch are one session.
type stretch struct{ start, end int64 }

func stretchOf(row []byte) stretch {
	return stretch{rowcode.ReadTime(row), rowcode.ReadTime(row[rowcode.TimeSize:])}
}

func timeKey(t int64) []byte { return rowcode.AppendTime(nil, t) }

func newSignedSessions(base signedStep, step *plan.Aggregate) *signedSessions {
	s := &signedSessions{signedStep: base, step: step, keys: newGroupKeys(step), inputs: newCallInputs(step.Calls)}
	s.rows, s.sessions, s.timers = s.addMap(""), s.addMap(".sessions"), s.newTimers()
	s.input.Deltas, s.changed, s.out = s.newDeltas("input"), s.newDeltas("changed"), s.newRevisions(groupColumns(step))
	for _, call := range step.Calls {
		s.results = append(s.results, column.New(call.Type))
	}
	return s
}

type signedSessionStage struct {
	deltaStage
	sessions *signedSessions
	program  *expr.Program
	// ender finds where each row's own session ends.
	ender   sessionFeeder
	dropped []dropped
}

func (s *signedSessions) newStage(b base, _ int) stage {
	own := &signedSessionStage{deltaStage: deltaStage{base: b, into: &s.input}, sessions: s}
	own.program = expr.Compile(groupInputs(s.step)...)
	own.ender = sessionFeeder{stage: &own.base, gaps: map[string]sql.Interval{}}
	return own
}

func (s *signedSessionStage) push(c *chunk) error {
	c, values, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	step, since := s.sessions.step, s.rejected()
	keys, values := values[:len(step.Keys)], values[len(step.Keys):]
	times := values[0]
	if err := s.ender.computeEnds(c, &groupInput{time: times, gap: values[1]}); err != nil {
		return err
	}
	s.selection = appendSequence(s.selection[:0], 0, c.rows)
	s.dropped = s.dropped[:0]
	if s.rejected() > since {
		s.selection = s.unrejected(s.selection[:0], c, since)
	}
	for _, row := range s.selection {
		switch t, end := times.Ints[row], s.ender.ends[row]; {
		case times.IsNull(int(row)) || isExtreme(t):
			if s.node.Inputs[0].Flow == plan.Adds {
				s.dropped = append(s.dropped, dropped{row: int(row), reason: Malformed})
			}
		case end <= t: // As in Spark, a gap that is null or not positive filters the row out.
		case step.Closes() && end <= s.sessions.previous:
			s.dropped = append(s.dropped, dropped{int(row), Late, end})
		default:
			s.encoded = column.AppendRowKey(s.encoded, keys, int(row))
			s.endPart()
			s.encoded = rowcode.Append(rowcode.AppendTime(rowcode.AppendTime(s.encoded, t), end), values[2:], int(row))
			s.endPart()
		}
	}
	if err := s.rejectDropped(c, s.dropped, s.sessions.previous); err != nil {
		return err
	}
	return s.submit()
}

func (s *signedSessions) advance(next stage, settled func()) error {
	err := s.input.Drain(func(run []signed.Delta) error {
		for changes := range signed.ByKey(run) {
			if err := s.update(changes); err != nil {
				return err
			}
		}
		if err := s.changed.Settle(); err != nil {
			return err
		}
		return s.settle()
	})
	if err == nil {
		err = s.out.drain(next, s.changed)
	}
	if err == nil {
		err = s.timers.Fire(s.watermark, s.free)
	}
	return s.finish(err, settled)
}

// update applies a key's changes, which are in order of time.
func (s *signedSessions) update(changes []signed.Delta) error {
	key := changes[0].Key
	for len(changes) > 0 {
		region := stretchOf(changes[0].Row)
		for grew := true; grew; {
			for ; len(changes) > 0 && stretchOf(changes[0].Row).start <= region.end; changes = changes[1:] {
				region.end = max(region.end, stretchOf(changes[0].Row).end)
				if signed.AddCount(s.rows, key, changes[0].Row, changes[0].Count) < 0 {
					return s.lostRow()
				}
			}
			grew = s.takeBack(key, &region)
		}
		if err := s.rebuild(key, region); err != nil {
			return err
		}
	}
	return nil
}

// takeBack removes the sessions that touch a region, and widens it to hold them. It reports whether there were any.
func (s *signedSessions) takeBack(key []byte, region *stretch) (found bool) {
	var touching []signed.Entry
	for start, value := range s.sessions.Descend(key, timeKey(region.end+1)) {
		if rowcode.ReadTime(value) < region.start {
			break
		}
		touching = append(touching, signed.Entry{Subkey: slices.Clone(start), Value: slices.Clone(value)})
	}
	for _, one := range touching {
		session := stretch{rowcode.ReadTime(one.Subkey), rowcode.ReadTime(one.Value)}
		region.start, region.end = min(region.start, session.start), max(region.end, session.end)
		s.sessions.Delete(key, one.Subkey)
		s.timers.Cancel(s.expiry(session), append(one.Subkey, key...))
		if row := one.Value[rowcode.TimeSize:]; len(row) > 0 {
			s.changed.Add(nil, row, -1)
		}
	}
	return len(touching) > 0
}

func (s *signedSessions) expiry(session stretch) int64 {
	if linger := s.step.Period.Linger; linger != plan.Forever {
		return session.end + linger
	}
	return state.Never
}

// rebuild makes sessions of the rows in a region.
func (s *signedSessions) rebuild(key []byte, region stretch) error {
	var session stretch
	var rows []int32
	for one := range signed.Entries(s.rows, key, timeKey(region.start)) {
		own := stretchOf(one.Subkey)
		if own.start > region.end {
			break
		}
		if len(rows) > 0 && own.start > session.end {
			if err := s.add(key, session, rows); err != nil {
				return err
			}
			rows = rows[:0]
		}
		if len(rows) == 0 {
			session = own
			column.ResetAll(s.inputs)
		}
		session.end = max(session.end, own.end)
		for count, _ := binary.Varint(one.Value); count > 0; count-- {
			rowcode.Read(s.inputs, one.Subkey[2*rowcode.TimeSize:])
			rows = append(rows, int32(len(rows)))
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return s.add(key, session, rows)
}

// add stores a session whose rows are in s.inputs, and passes it on.
func (s *signedSessions) add(key []byte, session stretch, rows []int32) error {
	value := timeKey(session.end)
	if withheld := s.node.Withheld; session.end > withheld.EndsBy && session.start > withheld.StartsBy {
		if err := s.compute(rows); err != nil {
			return err
		}
		value = rowcode.AppendWindow(appendGroupKeys(value, s.keys, key), session.start, session.end)
		value = rowcode.Append(value, s.results, 0)
		s.changed.Add(nil, value[rowcode.TimeSize:], 1)
	}
	s.sessions.Put(key, timeKey(session.start), value)
	s.timers.Set(s.expiry(session), append(timeKey(session.start), key...))
	return nil
}

func (s *signedSessions) compute(rows []int32) error {
	if err := state.CheckSizes(s.inputs); err != nil {
		return err
	}
	set := aggregate.NewSet(s.step.Calls)
	set.Grow(1)
	set.Add(make([]int32, len(rows)), rows, s.inputs, 0, &s.scratch)
	column.ResetAll(s.results)
	if err := set.Results(firstRow, s.results); err != nil {
		return failure.Settingf(s.node.Plan.Key, "%w", err)
	}
	return nil
}

// free drops the session that a timer names by its start and its key.
func (s *signedSessions) free(name []byte) error {
	start, key := name[:rowcode.TimeSize], name[rowcode.TimeSize:]
	value, found := s.sessions.Get(key, start)
	if !found {
		return s.lostRow()
	}
	end := rowcode.ReadTime(value)
	s.sessions.Delete(key, start)
	return signed.DeleteWhile(s.rows, key, start, func(row []byte) bool { return rowcode.ReadTime(row) <= end })
}

package operator

import (
	"bytes"
	"slices"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
)

// current turns an aggregate's upserts into signed rows. They come while the aggregate is advanced, each key once.
type current struct {
	signedStep
	step   *plan.Current
	rows   *state.Map
	timers *signed.Timers
	out    *revisions
}

func newCurrent(base signedStep, step *plan.Current) *current {
	s := &current{signedStep: base, step: step}
	s.rows, s.timers, s.out = s.addMap(""), s.newTimers(), s.newRevisions(step.Kept)
	return s
}

func (s *current) advance(next stage, settled func()) error {
	if err := s.addEmptyGroup(next); err != nil {
		return err
	}
	return s.finish(s.timers.Fire(s.watermark, func(key []byte) error {
		s.rows.Delete(key, nil)
		return nil
	}), settled)
}

// addEmptyGroup gives an aggregate without keys its row over no input.
func (s *current) addEmptyGroup(next stage) error {
	whole := s.step.Whole
	if _, hasRow := s.rows.Get(nil, nil); whole == nil || hasRow {
		return nil
	}
	set := aggregate.NewSet(whole.Calls)
	results := newEmptyChunk(s.node.Plan, whole.CallIDs)
	set.Grow(1)
	if err := set.Results(firstRow, results.vectorsOf(nil, whole.CallIDs)); err != nil {
		return err
	}
	if err := s.replace(next, nil, rowcode.Append(nil, results.vectorsOf(nil, s.step.Kept), 0),
		state.Never); err != nil {
		return err
	}
	return s.out.flush(next)
}

func (s *current) replace(next stage, key, row []byte, end int64) error {
	old, found := s.rows.Get(key, nil)
	if found && bytes.Equal(old, row) {
		return nil
	}
	if found {
		s.out.gone.add(old)
	} else {
		s.timers.Set(end, key)
	}
	s.rows.Put(key, nil, row)
	return s.out.add(next, row, 1)
}

type currentStage struct {
	base
	current  *current
	program  *expr.Program
	kept     []*column.Vector
	key, row []byte
}

func (s *current) newStage(b base, _ int) stage {
	nodes := slices.Clone(s.step.Keys)
	if s.step.End != nil {
		nodes = append(nodes, s.step.End)
	}
	b.next = b.worker.after(b.node)
	return &currentStage{base: b, current: s, program: expr.Compile(nodes...)}
}

func (s *currentStage) push(c *chunk) error {
	c, values, err := s.eval(s.program, c)
	if err != nil {
		return err
	}
	step := s.current.step
	s.kept = c.vectorsOf(s.kept, step.Kept)
	for row := range c.rows {
		s.key = column.AppendRowKey(s.key[:0], values[:len(step.Keys)], row)
		s.row = rowcode.Append(s.row[:0], s.kept, row)
		end := state.Never
		if step.End != nil {
			end = values[len(step.Keys)].Ints[row]
		}
		if err := s.current.replace(s.next, s.key, s.row, end); err != nil {
			return err
		}
	}
	return s.current.out.flush(s.next)
}

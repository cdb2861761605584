package operator

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/keytable"
)

// over holds rows until the watermark makes them final, and then computes window functions over them.
type over struct {
	stepBase
	step    *plan.Over
	pending *heldRows
	// top is nil unless only the first ranks are wanted, and past unless partitions go on for good.
	top  *topRows
	past *pasts
}

func newOver(base stepBase, step *plan.Over) *over {
	o := &over{stepBase: base, step: step}
	o.turnstiles = newTurnstiles(1)
	reindex := func() {}
	if step.Top != nil {
		o.top = &topRows{step: step}
		reindex = o.top.reindex
	}
	o.pending = o.newHeldRows(reindex)
	if o.top != nil {
		o.top.held = o.pending
	}
	if step.IsRunning {
		o.past = newPasts(o)
	}
	return o
}

func (*over) begin() {}

func (o *over) nextClose(int64) int64 {
	if o.part.IsSpilled() {
		return o.pending.table.NextDue()
	}
	return o.pending.First()
}

func (o *over) lastClose() int64 {
	if o.part.IsSpilled() {
		return o.pending.table.LastDue()
	}
	return o.pending.Last()
}

func (o *over) advance(next stage, _ func()) error {
	if o.part.IsSpilled() {
		return o.advanceSpilled(next)
	}
	held := o.pending
	f := newFrames(o.node, o.past, next)
	for _, rows := range o.duePartitions() {
		sortRows(o.step.Order, &held.rows, rows)
		last := &held.entries[rows[len(rows)-1]]
		if err := f.add(&held.rows, rows, held.keys.Key(last.key), last.expiry); err != nil {
			return err
		}
	}
	return f.flush()
}

// duePartitions returns the rows that the watermark makes final, for each partition in order of time and key.
func (o *over) duePartitions() [][]int32 {
	held := o.pending
	var rows, parts []int32
	numbers := map[int32]int32{}
	held.EachDue(o.watermark, func(id int32) {
		entry := &held.entries[id]
		if entry.expiry <= o.node.Withheld.EndsBy {
			return
		}
		number, known := numbers[entry.key]
		if !known {
			number = int32(len(numbers))
			numbers[entry.key] = number
		}
		rows, parts = append(rows, id), append(parts, number)
	})
	partitions := split(rows, parts, len(numbers))
	slices.SortFunc(partitions, func(a, b []int32) int {
		first, second := &held.entries[a[0]], &held.entries[b[0]]
		return cmp.Or(cmp.Compare(first.expiry, second.expiry),
			bytes.Compare(held.keys.Key(first.key), held.keys.Key(second.key)))
	})
	return partitions
}

// split puts rows[i] into the part numbered parts[i], of n.
func split(rows, parts []int32, n int) [][]int32 {
	var sorted partition
	sorted.sort(rows, parts, n)
	all := make([][]int32, n)
	for i := range all {
		all[i] = sorted.part(i)
	}
	return all
}

// sortRows leaves rows that are level in the order that they came.
func sortRows(order []plan.SortKey, c *chunk, rows []int32) {
	slices.SortFunc(rows, func(a, b int32) int {
		return cmp.Or(compareRows(order, c, int(a), c, int(b)), cmp.Compare(a, b))
	})
}

// compareRows orders row i of a against row j of b. The keys are plain columns.
func compareRows(order []plan.SortKey, a *chunk, i int, b *chunk, j int) int {
	for _, key := range order {
		id, _ := key.Expr.ColumnID()
		if result := compareBy(key, a.columns[id], i, b.columns[id], j); result != 0 {
			return result
		}
	}
	return 0
}

// overStage adds a worker's rows to those that are pending.
type overStage struct {
	base
	over     *over
	program  *expr.Program
	keys     keytable.Keys
	expiries []int64
	dropped  []dropped
}

func (o *over) newStage(b base, _ int) stage {
	program := expr.Compile(append(slices.Clone(o.step.Partition), o.step.Period.Time)...)
	return &overStage{base: b, over: o, program: program}
}

func (s *overStage) push(c *chunk) error {
	c, values, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	o, last := s.over, len(values)-1
	s.keys.Encode(values[:last], c.rows)
	if err := s.route(c, values[last].Ints[:c.rows]); err != nil {
		return err
	}
	rowBytes, turn := c.widest(o.step.Kept), o.turnstiles[0]
	if err := s.waitFor(turn); err != nil {
		return err
	}
	if o.top != nil {
		o.top.add(c, s.selection, &s.keys, s.expiries)
	} else {
		o.pending.add(c, s.selection, &s.keys, s.expiries)
	}
	if err := o.pending.settle(rowBytes); err != nil {
		return err
	}
	s.leave(turn, c)
	return nil
}

// route selects the rows that are not late.
func (s *overStage) route(c *chunk, times []int64) error {
	o := s.over
	s.selection = s.selection[:0]
	s.dropped = s.dropped[:0]
	s.expiries = resized(s.expiries, c.rows)
	for row, t := range times {
		s.expiries[row] = o.step.Period.End(t, s.node.Plan.Zone)
		switch {
		case s.expiries[row] > o.previous:
			s.selection = append(s.selection, int32(row))
		case !o.step.IsRunning:
			s.dropped = append(s.dropped, dropped{row, Late, s.expiries[row]})
		default:
			detail := fmt.Sprintf("its time is %s, and the watermark had reached %s, "+
				"so the window function has written the rows after it", formatTime(t), formatTime(o.previous))
			if err := s.rejectLate(c, row, detail); err != nil {
				return err
			}
		}
	}
	return s.rejectDropped(c, s.dropped, o.previous)
}

// wholeOverStage computes window functions where each batch brings all rows: in complete mode, and over lookups.
type wholeOverStage struct {
	base
	step    *plan.Over
	program *expr.Program
	held    chunk
	keys    keytable.Table
	encoded keytable.Keys
	parts   []int32
}

func newWholeOverStage(b base, step *plan.Over) *wholeOverStage {
	return &wholeOverStage{
		base: b, step: step, program: expr.Compile(step.Partition...), held: newEmptyChunk(b.node.Plan, step.Kept),
	}
}

func (s *wholeOverStage) push(c *chunk) error {
	c, keys, err := s.eval(s.program, c)
	if err != nil {
		return err
	}
	s.encoded.Encode(keys, c.rows)
	s.selection = appendSequence(s.selection[:0], 0, c.rows)
	s.parts = s.keys.InternRows(s.parts, &s.encoded, s.selection)
	s.held.append(c, s.step.Kept)
	return state.CheckSizes(s.held.columns)
}

func (s *wholeOverStage) flush() error {
	f := newFrames(s.node, nil, s.next)
	for _, rows := range split(appendSequence(nil, 0, s.held.rows), s.parts, s.keys.Len()) {
		sortRows(s.step.Order, &s.held, rows)
		if err := f.add(&s.held, rows, nil, state.Never); err != nil {
			return err
		}
	}
	if err := f.flush(); err != nil {
		return err
	}
	s.held.reset()
	s.keys.Reset()
	s.parts = s.parts[:0]
	return s.next.flush()
}

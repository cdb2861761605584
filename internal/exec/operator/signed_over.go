package operator

import (
	"bytes"
	"slices"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
)

// signedOver keeps each partition's rows in order. It computes the window functions over the part of a
// partition that a change can affect, as it was and as it is, and passes on the difference.
type signedOver struct {
	signedStep
	step  *plan.Over
	input intake
	// rows counts, under a partition's key, each row in sorting form. A key begins with its expiry if it has one.
	rows    *state.Map
	timers  *signed.Timers
	changed *signed.Deltas
	// reach is how many rows around a change a frame spans, or -1 if that has no bound.
	reach int

	// computed lists the columns that are passed on.
	computed []int
	// before and after take the rows as they were and as they are.
	before, after *frames
	partition     *decoded
	out           *revisions
	// next is set while the step advances.
	next stage
}

// counted is a row of a partition, under its subkey.
type counted struct {
	subkey []byte
	copies int64
}

func newSignedOver(base signedStep, step *plan.Over) *signedOver {
	o := &signedOver{signedStep: base, step: step, reach: step.Reach()}
	o.rows, o.timers, o.input.Deltas, o.changed = o.addMap(""), o.newTimers(), o.newDeltas("input"),
		o.newDeltas("changed")
	o.computed = distinct(o.node.Output)
	o.before = newFrames(o.node, nil, &differenceStage{over: o, sign: -1})
	o.after = newFrames(o.node, nil, &differenceStage{over: o, sign: 1})
	o.partition, o.out = newDecoded(o.node.Plan, step.Kept), o.newRevisions(o.computed)
	return o
}

// differenceStage adds computed rows to a step's changes.
type differenceStage struct {
	over    *signedOver
	sign    int64
	columns []*column.Vector
	row     []byte
}

func (s *differenceStage) push(c *chunk) error {
	// Few of the first ranks stay as they were, and every step that follows cancels those out anyway.
	if o := s.over; o.step.Top != nil {
		if err := o.settle(); err != nil {
			return err
		}
		return o.engine.tail.pushSigned(o.next, c, s.sign < 0)
	}
	s.columns = c.vectorsOf(s.columns, s.over.computed)
	for row := range c.rows {
		s.row = rowcode.Append(s.row[:0], s.columns, row)
		s.over.changed.Add(nil, s.row, s.sign)
	}
	return s.over.changed.Settle()
}

func (*differenceStage) flush() error { return nil }

type signedOverStage struct {
	deltaStage
	over    *signedOver
	program *expr.Program
	kept    []*column.Vector
	contest contest
}

func (o *signedOver) newStage(b base, _ int) stage {
	nodes := slices.Clone(o.step.Partition)
	for _, key := range o.step.Order {
		nodes = append(nodes, key.Expr)
	}
	if o.step.Period != nil {
		nodes = append(nodes, o.step.Period.Time)
	}
	return &signedOverStage{deltaStage: deltaStage{base: b, into: &o.input}, over: o, program: expr.Compile(nodes...)}
}

func (s *signedOverStage) push(c *chunk) error {
	c, values, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	step := s.over.step
	keys, values := values[:len(step.Partition)], values[len(step.Partition):]
	s.kept = c.vectorsOf(s.kept, step.Kept)
	s.contest.encode(step, keys, values, c.rows)
	if step.Top != nil && s.node.Inputs[0].Flow == plan.Adds {
		s.contest.dropOutranked(step.Top)
	}
	for _, row := range s.contest.rows {
		s.encoded = append(s.encoded, s.contest.keyOf(row)...)
		s.endPart()
		order := s.contest.orderOf(row)
		s.encoded = signed.EndSorted(rowcode.Append(append(s.encoded, order...), s.kept, int(row)), len(order))
		s.endPart()
	}
	return s.submit()
}

func (o *signedOver) advance(next stage, settled func()) error {
	o.next = next
	err := o.input.Drain(func(run []signed.Delta) error {
		for changes := range signed.ByKey(run) {
			if err := o.update(changes); err != nil {
				return err
			}
		}
		return o.settle()
	})
	for _, f := range []*frames{o.before, o.after} {
		if err == nil {
			err = f.flush()
		}
	}
	if err == nil {
		err = o.out.drain(next, o.changed)
	}
	if err == nil {
		err = o.timers.Fire(o.watermark, func(key []byte) error { return signed.DeleteWhile(o.rows, key, nil, nil) })
	}
	return o.finish(err, settled)
}

// update applies a partition's changes, which are in its order.
func (o *signedOver) update(changes []signed.Delta) error {
	key := changes[0].Key
	if o.step.Period != nil {
		end := rowcode.ReadTime(key)
		o.timers.Set(end, key)
		if end <= o.node.Withheld.EndsBy {
			return nil
		}
	}
	if o.step.Top != nil {
		return o.updateTop(key, changes)
	}
	for len(changes) > 0 {
		before, taken := o.around(key, changes)
		after, ok := merged(before, changes[:taken])
		if !ok {
			return o.lostRow()
		}
		o.store(changes[:taken])
		if err := o.compare(before, after); err != nil {
			return err
		}
		changes = changes[taken:]
	}
	return nil
}

func (o *signedOver) store(changes []signed.Delta) (isSound bool) {
	isSound = true
	for _, change := range changes {
		isSound = signed.AddCount(o.rows, change.Key, change.Row, change.Count) >= 0 && isSound
	}
	return isSound
}

// around returns the stored rows within reach of the first changes, and how many changes lie among them. The rows
// at its edges get wrong values, for want of their neighbours, but the same ones before and after.
func (o *signedOver) around(key []byte, changes []signed.Delta) (rows []counted, taken int) {
	var from []byte
	if o.reach >= 0 {
		from = changes[0].Row
		for subkey, value := range o.rows.Descend(key, from) {
			if len(rows) == o.reach {
				break
			}
			rows = append(rows, counted{slices.Clone(subkey), signed.CountOf(value)})
		}
		slices.Reverse(rows)
	}
	unchanged := 0
	for subkey, value := range o.rows.Ascend(key, from) {
		unchanged++
		for ; taken < len(changes) && bytes.Compare(changes[taken].Row, subkey) <= 0; taken++ {
			unchanged = 0
		}
		rows = append(rows, counted{slices.Clone(subkey), signed.CountOf(value)})
		if o.reach >= 0 && unchanged > o.reach {
			return rows, taken
		}
	}
	return rows, len(changes)
}

// merged returns rows after changes, both in order. It fails if those take back a row that is not there.
func merged(rows []counted, changes []signed.Delta) (after []counted, ok bool) {
	after = make([]counted, 0, len(rows)+len(changes))
	for _, change := range changes {
		for len(rows) > 0 && bytes.Compare(rows[0].subkey, change.Row) < 0 {
			after, rows = append(after, rows[0]), rows[1:]
		}
		one := counted{change.Row, change.Count}
		if len(rows) > 0 && bytes.Equal(rows[0].subkey, change.Row) {
			one.copies, rows = one.copies+rows[0].copies, rows[1:]
		}
		switch {
		case one.copies < 0:
			return nil, false
		case one.copies > 0:
			after = append(after, one)
		}
	}
	return append(after, rows...), true
}

// compare computes the calls over two states of the same part of a partition.
func (o *signedOver) compare(before, after []counted) error {
	isSame := func(a, b counted) bool { return a.copies == b.copies && bytes.Equal(a.subkey, b.subkey) }
	if slices.EqualFunc(before, after, isSame) {
		return nil
	}
	if err := o.compute(o.before, before); err != nil {
		return err
	}
	return o.compute(o.after, after)
}

func (o *signedOver) compute(f *frames, rows []counted) error {
	o.partition.clear()
	var order []int32
	for i, one := range rows {
		_, row := signed.Split(one.subkey)
		o.partition.add(row)
		for range one.copies {
			order = append(order, int32(i))
		}
	}
	if err := state.CheckSizes(o.partition.vectors); err != nil || len(order) == 0 {
		return err
	}
	return f.add(&o.partition.chunk, order, nil, state.Never)
}

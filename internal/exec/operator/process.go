package operator

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
	"lakehouse.example/ingest/internal/value/schema"
)

// process runs a program's own step. It collects a batch's rows, hands each key its own in order
// of time and then of arrival, and then fires the timers that the watermark has reached.
type process struct {
	signedStep
	step   *plan.Process
	input  *signed.Deltas
	states *state.Map
	timers *signed.Timers
	// arrived numbers the batch's rows.
	arrived uint64
	// lastTimer is what lastClose first found since there were rows, or nil. Timers that set
	// others for ever could otherwise keep a job from being finalized.
	lastTimer *int64

	rows, keys           []*column.Vector
	rowSchema, keySchema *arrow.Schema
	call                 plan.KeyCall
	// key is the call's, and firing the time of its timer or state.Beginning.
	key    []byte
	firing int64
	out    chunk
}

// A row's time and its number come before it.
const processHead = rowcode.TimeSize + 8

func newProcess(base signedStep, step *plan.Process) *process {
	s := &process{signedStep: base, step: step, rows: column.NewAll(step.Fields),
		rowSchema: schema.ToArrow(step.Fields)}
	s.turnstiles, s.states, s.timers, s.input = newTurnstiles(1), s.addMap(""), s.newTimers(), s.newDeltas("input")
	var keyFields []schema.Field
	var keyIDs []int
	for i, key := range step.Keys {
		keyFields = append(keyFields, schema.Field{Name: step.KeyNames[i], Type: key.Expr.Type})
		keyIDs = append(keyIDs, key.ID)
	}
	s.keys, s.keySchema, s.out = column.NewAll(keyFields), schema.ToArrow(keyFields), newEmptyChunk(s.node.Plan, keyIDs)
	s.call = plan.KeyCall{
		SetTimer: s.setTimer, CancelTimer: func(at int64) { s.timers.Cancel(at, s.key) },
		Out: array.NewRecordBuilder(memory.DefaultAllocator, schema.ToArrow(step.Columns)),
	}
	return s
}

func (s *process) setTimer(at int64) error {
	switch {
	case s.step.Time == nil:
		return errors.New("its rows have no event time, so no timer would fire; give its source a watermark")
	case at <= s.firing || isExtreme(at):
		return fmt.Errorf("a timer for %s is out of range, or not after the one that sets it", formatTime(at))
	}
	s.timers.Set(at, s.key)
	return nil
}

func (s *process) nextClose(int64) int64 {
	at, _ := s.timers.First()
	return at
}

func (s *process) lastClose() int64 {
	if s.lastTimer == nil {
		s.lastTimer = new(s.timers.Last())
	}
	return *s.lastTimer
}

type processStage struct {
	base
	process  *process
	program  *expr.Program
	key, row []byte
}

func (s *process) newStage(b base, _ int) stage {
	nodes := append(plan.Expressions(s.step.Keys), s.step.Inputs...)
	if s.step.Time != nil {
		nodes = append(nodes, s.step.Time)
	}
	return &processStage{base: b, process: s, program: expr.Compile(nodes...)}
}

func (s *processStage) push(c *chunk) error {
	c, values, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	own, turn := s.process, s.process.turnstiles[0]
	keys, values := values[:len(own.keys)], values[len(own.keys):]
	if err := s.waitFor(turn); err != nil {
		return err
	}
	for row := range c.rows {
		t := state.Never
		if own.step.Time != nil {
			t = values[len(own.rows)].Ints[row]
		}
		if t <= own.previous {
			detail := fmt.Sprintf("its time is %s, and the watermark had reached %s, so %s has fired the timers "+
				"after it", formatTime(t), formatTime(own.previous), own.step.Name)
			if err := s.rejectLate(c, row, detail); err != nil {
				return err
			}
			continue
		}
		own.arrived++
		s.key = column.AppendRowKey(s.key[:0], keys, row)
		s.row = binary.BigEndian.AppendUint64(rowcode.AppendTime(s.row[:0], t), own.arrived)
		s.row = rowcode.Append(s.row, values[:len(own.rows)], row)
		own.input.Add(s.key, s.row, 1)
	}
	if err := own.input.Settle(); err != nil {
		return err
	}
	s.leave(turn, c)
	return nil
}

func (s *process) advance(next stage, settled func()) error {
	err := s.input.Drain(func(run []signed.Delta) error { return s.handRows(next, run) })
	if err == nil {
		err = s.fireTimers(next)
	}
	if err == nil {
		err = s.flush(next)
	}
	return s.finish(err, settled)
}

func (s *process) handRows(next stage, run []signed.Delta) error {
	s.lastTimer, s.firing = nil, state.Beginning
	column.ResetAll(s.rows)
	for _, one := range run {
		rowcode.Read(s.rows, one.Row[processHead:])
	}
	all, first := column.ToRecord(s.rowSchema, s.rows, len(run)), int64(0)
	for own := range signed.ByKey(run) {
		rows := all.NewSlice(first, first+int64(len(own)))
		if err := s.invoke(next, own[0].Key, func() error { return s.step.OnRows(&s.call, rows) }); err != nil {
			return err
		}
		first += int64(len(own))
	}
	return s.settle()
}

func (s *process) fireTimers(next stage) error {
	upTo := s.watermark
	if upTo == state.Never {
		upTo = s.timers.Last()
	}
	for fired := 1; ; fired++ {
		at, key := s.timers.First()
		if at > upTo || at == state.Never {
			return nil
		}
		s.timers.Cancel(at, key)
		s.firing = at
		if err := s.invoke(next, key, func() error { return s.step.OnTimer(&s.call, at) }); err != nil {
			return err
		}
		if fired%chunkRows != 0 {
			continue
		}
		if err := s.settle(); err != nil {
			return err
		}
	}
}

// invoke lends a key to the processor, and keeps what it leaves.
func (s *process) invoke(next stage, key []byte, run func() error) error {
	column.ResetAll(s.keys)
	column.AppendRowFromKey(s.keys, key)
	stored, hadState := s.states.Get(key, nil)
	s.key = key
	s.call.Key = column.ToRecord(s.keySchema, s.keys, 1)
	s.call.Watermark = s.watermark
	s.call.State = slices.Clone(stored)
	if err := run(); err != nil {
		return cmp.Or(s.settle(), s.blame(err))
	}
	if s.call.State != nil {
		s.states.Put(key, nil, s.call.State)
	} else if hadState {
		s.states.Delete(key, nil)
	}
	added := s.call.Out.Field(0).Len()
	if slices.ContainsFunc(s.call.Out.Fields(), func(b array.Builder) bool { return b.Len() != added }) {
		return s.blame(failure.Permanentf("it left a row unfinished; append to every column for each row"))
	}
	for ; s.out.rows < added; s.out.rows++ {
		for i, own := range s.step.Keys {
			s.out.columns[own.ID].AppendRow(s.keys[i], 0)
		}
	}
	if s.out.rows < chunkRows {
		return nil
	}
	return s.flush(next)
}

func (s *process) blame(err error) error {
	var parts []string
	for _, v := range s.keys {
		parts = append(parts, expr.ShowValue(v, 0))
	}
	return fmt.Errorf("the processor %s, at the key %s: %w", s.step.Name, strings.Join(parts, ", "), err)
}

func (s *process) flush(next stage) error {
	if err := s.settle(); err != nil || s.out.rows == 0 {
		return err
	}
	results := column.FromRecord(s.step.Columns, s.call.Out.NewRecordBatch())
	for i, field := range s.step.Columns {
		if err := s.check(field, results[i]); err != nil {
			return failure.Permanentf("the processor %s, in its column %s: %w", s.step.Name, field.Name, err)
		}
		s.out.columns[s.step.IDs[i]] = results[i]
	}
	defer func() {
		for _, id := range s.step.IDs {
			s.out.columns[id] = nil
		}
		s.out.reset()
	}()
	return next.push(&s.out)
}

func (s *process) check(field schema.Field, v *column.Vector) error {
	if err := v.CheckValues(); err != nil || s.step.Time == nil || !strings.EqualFold(field.Name, s.step.EventTime) {
		return err
	}
	for row, t := range v.Ints {
		if v.IsNull(row) || t <= s.previous {
			return fmt.Errorf("an event time is null or not after the watermark, %s, so later steps would lose its "+
				"row; give a row the time of the row or the timer that causes it", formatTime(s.previous))
		}
	}
	return nil
}

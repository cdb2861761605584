package operator

import (
	"bytes"
	"encoding/binary"
	"slices"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
)

// signedCalls computes an aggregate's calls for one group at a time, over rows that can be taken back.
type signedCalls struct {
	step  *signedStep
	calls []*signedCall
	// values has, under a group's key, the number of a call and its arguments in sorting form.
	// The value is their count, and then the arguments themselves.
	values *state.Map
	// inputs holds a run's changes, as the inputs of one call after another.
	inputs                 []*column.Vector
	subkey, value, encoded []byte
	scratch                aggregate.Scratch
}

type signedCall struct {
	*aggregate.Call
	// total is nil if the result is computed anew from the group's values.
	total       aggregate.Total
	keepsValues bool
	// prefix begins the subkeys of its values, and end is after all of them.
	prefix, end []byte
	inputs      []*column.Vector
	// held takes stored values, and result the call's.
	held   []*column.Vector
	result *column.Vector
}

func newCallInputs(calls []*aggregate.Call) (inputs []*column.Vector) {
	for _, call := range calls {
		for _, input := range call.Inputs() {
			inputs = append(inputs, column.New(input.Type))
		}
	}
	return inputs
}

func newSignedCalls(step *signedStep, calls []*aggregate.Call, values *state.Map) *signedCalls {
	s := &signedCalls{step: step, values: values, inputs: newCallInputs(calls)}
	rest := s.inputs
	for i, call := range calls {
		own := &signedCall{
			Call: call, total: call.NewTotal(), keepsValues: call.NeedsValues(), inputs: rest[:len(call.Inputs())],
			prefix: binary.BigEndian.AppendUint32(nil, uint32(i)), end: binary.BigEndian.AppendUint32(nil, uint32(i+1)),
			held: newCallInputs(calls[i : i+1]), result: column.New(call.Type),
		}
		s.calls, rest = append(s.calls, own), rest[len(own.inputs):]
	}
	return s
}

func (s *signedCalls) decode(run []signed.Delta) {
	column.ResetAll(s.inputs)
	for _, change := range run {
		rowcode.Read(s.inputs, change.Row)
	}
}

// apply starts from a group's totals, and folds in its changes, which are the decoded ones from first on.
func (s *signedCalls) apply(key, totals []byte, changes []signed.Delta, first int) error {
	for _, call := range s.calls {
		if call.total != nil {
			var own []byte
			own, totals = cutPart(totals)
			call.total.Load(own)
		}
		for i, change := range changes {
			if !call.Counts(call.inputs, first+i) {
				continue
			}
			if err := s.add(call, key, first+i, change.Count); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *signedCalls) add(call *signedCall, key []byte, row int, count int64) error {
	args := call.inputs[:len(call.Args)]
	if !call.keepsValues {
		call.total.Add(args, row, count)
		return nil
	}
	// The last argument comes first, since it is the one that min_by and max_by compare.
	s.subkey = append(s.subkey[:0], call.prefix...)
	for _, arg := range slices.Backward(args) {
		s.subkey = rowcode.Order{}.Append(s.subkey, arg, row)
	}
	stored, _ := s.values.Get(key, s.subkey)
	before := signed.CountOf(stored)
	after := before + count
	switch {
	case after < 0:
		return s.step.lostRow()
	case after > 0:
		s.value = rowcode.Append(binary.AppendVarint(s.value[:0], after), args, row)
		s.values.Put(key, s.subkey, s.value)
	default:
		s.values.Delete(key, s.subkey)
	}
	if call.total != nil && (before > 0) != (after > 0) {
		call.total.Add(args, row, count/max(count, -count))
	}
	return nil
}

func (s *signedCalls) appendTotals(dst []byte) []byte {
	for _, call := range s.calls {
		if call.total != nil {
			s.value = call.total.Append(s.value[:0])
			dst = appendPart(dst, s.value)
		}
	}
	return dst
}

// results returns the encoded values of the calls, for the group that was last applied to. They are lent.
func (s *signedCalls) results(key []byte) ([]byte, error) {
	s.encoded = s.encoded[:0]
	for _, call := range s.calls {
		call.result.Reset()
		if err := s.compute(call, key); err != nil {
			return nil, err
		}
		s.encoded = rowcode.AppendValue(s.encoded, call.result, 0)
	}
	return s.encoded, nil
}

func (s *signedCalls) compute(call *signedCall, key []byte) error {
	if call.total != nil {
		if err := call.total.Result(call.result); err != nil {
			return failure.Settingf(s.step.node.Plan.Key, "%s: %w", call, err)
		}
		return nil
	}
	values := s.values.Ascend(key, call.prefix)
	if call.Extreme() > 0 {
		values = s.values.Descend(key, call.end)
	}
	column.ResetAll(call.held)
	args := call.held[:len(call.Args)]
	var rows []int32
	for subkey, value := range values {
		if !bytes.HasPrefix(subkey, call.prefix) {
			break
		}
		count, width := binary.Varint(value)
		rowcode.Read(args, value[width:])
		if call.Extreme() != 0 {
			call.result.AppendRow(args[0], 0)
			return nil
		}
		for range count {
			rows = append(rows, int32(args[0].Len-1))
		}
	}
	return s.recompute(call, rows)
}

// recompute runs the call's own accumulator over the given rows of its held values.
func (s *signedCalls) recompute(call *signedCall, rows []int32) error {
	if err := state.CheckSizes(call.held); err != nil {
		return err
	}
	for filter := call.held[len(call.held)-1]; filter.Len < call.held[0].Len; {
		filter.AppendBool(true)
	}
	set := aggregate.NewSet([]*aggregate.Call{call.Call})
	set.Grow(1)
	set.Add(make([]int32, len(rows)), rows, call.held, 0, &s.scratch)
	if err := set.Results(firstRow, []*column.Vector{call.result}); err != nil {
		return failure.Settingf(s.step.node.Plan.Key, "%w", err)
	}
	return nil
}

package operator

import (
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/render"
)

// repeatedKey is the error for a row of the sink's key columns that the answer has twice.
func repeatedKey(p *plan.Plan, keys []*column.Vector, row int) error {
	const longest = 200
	var parts []string
	for i, name := range p.NamesOf(p.KeyColumns) {
		parts = append(parts, fmt.Sprintf("%s = %.*s", name, longest, render.AppendJSON(nil, keys[i], row)))
	}
	return failure.Settingf(p.Sink.KeyPlace(), "the sink's key is not unique in the query's answer: more than one "+
		"row has %s, and the sink could hold only one. Add columns to sink.%s that tell them apart, or group or "+
		"filter the rows. Nothing of this batch was committed", strings.Join(parts, ", "), p.Sink.KeyName)
}

// net leaves one write or one delete for each key of the sink that a batch changes.
type net struct {
	signedStep
	step   *plan.Net
	input  intake
	counts *state.Map
	out    *revisions
}

func newNet(base signedStep, step *plan.Net) *net {
	s := &net{signedStep: base, step: step}
	s.counts, s.input.Deltas, s.out = s.addMap(""), s.newDeltas("input"), s.newRevisions(step.Kept)
	return s
}

func (s *net) newStage(b base, _ int) stage {
	return &plainDeltaStage{deltaStage: deltaStage{base: b, into: &s.input}, keyIDs: columnIDs(s.step.Keys),
		keptIDs: s.step.Kept}
}

// plainDeltaStage submits rows under some of their columns.
type plainDeltaStage struct {
	deltaStage
	keyIDs, keptIDs []int
	keys, kept      []*column.Vector
}

func (s *plainDeltaStage) push(c *chunk) error {
	s.keys, s.kept = c.vectorsOf(s.keys, s.keyIDs), c.vectorsOf(s.kept, s.keptIDs)
	for row := range c.rows {
		s.addRow(s.keys, s.kept, row)
	}
	return s.submit()
}

func (s *net) advance(next stage, settled func()) error {
	if s.step.IsUnkeyed {
		return s.finish(s.out.drain(next, s.input.Deltas), settled)
	}
	return s.finish(s.input.Drain(func(run []signed.Delta) error {
		for changes := range signed.ByKey(run) {
			if err := s.emitKey(next, changes); err != nil {
				return err
			}
		}
		return s.out.flush(next)
	}), settled)
}

func (s *net) emitKey(next stage, changes []signed.Delta) error {
	var rows, total int64
	written := changes[0]
	for _, change := range changes {
		total += change.Count
		if change.Count > 0 {
			rows, written = rows+change.Count, change
		}
	}
	if s.step.KeepsKeys && total != 0 {
		rows = max(rows, signed.AddCount(s.counts, written.Key, nil, total))
	}
	switch {
	case rows > 1:
		s.out.come.clear()
		s.out.come.add(written.Row)
		return repeatedKey(s.node.Plan, s.out.come.vectorsOf(nil, columnIDs(s.step.Keys)), 0)
	case written.Count > 0:
		return s.out.add(next, written.Row, 1)
	default:
		return s.out.add(next, written.Row, -1)
	}
}

// sweepStage lets upserts through to the sink, and deletes the keys of those that did not get there.
// No step between the two holds rows, so it knows as soon as its push returns.
type sweepStage struct {
	base
	step    *plan.Sweep
	program *expr.Program
	// end is the output's own stage, and deletes a chunk for it with only the key.
	end     stage
	deletes chunk

	keys, written keytable.Keys
	table         keytable.Table
	ids           []int32
	isWritten     []bool
	keyColumns    []*column.Vector
}

func newSweepStage(b base, step *plan.Sweep) *sweepStage {
	return &sweepStage{
		base: b, step: step, program: expr.Compile(step.Keys...), end: b.worker.newStage(endOf(b.node)),
		deletes: newEmptyChunk(b.node.Plan, b.node.Plan.Root.Output),
	}
}

// endOf returns the edge by which the rows of a node that one output has to itself reach the sink.
func endOf(node *graph.Node) *graph.Edge {
	edge := node.Readers[0]
	for edge.To.Step != nil {
		edge = edge.To.Readers[0]
	}
	return edge
}

func (s *sweepStage) push(c *chunk) error {
	c, keys, err := s.eval(s.program, c)
	switch {
	case err != nil || c.rows == 0:
		return err
	case s.worker.retracts:
		s.selection = appendSequence(s.selection[:0], 0, c.rows)
		return s.delete(keys)
	case s.step.IsHistory:
		return s.next.push(c)
	}
	s.keys.Encode(keys, c.rows)
	s.table.Reset()
	s.selection = appendSequence(s.selection[:0], 0, c.rows)
	s.ids = s.table.InternRows(s.ids[:0], &s.keys, s.selection)
	s.isWritten = resized(s.isWritten, s.table.Len())
	clear(s.isWritten)
	s.worker.sweep = s
	err = s.next.push(c)
	s.worker.sweep = nil
	if err != nil || !s.node.Plan.Deletes {
		return err
	}
	s.selection = slices.DeleteFunc(s.selection, func(row int32) bool {
		isDone := s.isWritten[s.ids[row]]
		s.isWritten[s.ids[row]] = true
		return isDone
	})
	return s.delete(keys)
}

// noteWritten hears of the output's columns as they go to the sink.
func (s *sweepStage) noteWritten(columns []*column.Vector, rows int) error {
	s.keyColumns = s.keyColumns[:0]
	for _, index := range s.node.Plan.KeyColumns {
		s.keyColumns = append(s.keyColumns, columns[index])
	}
	s.written.Encode(s.keyColumns, rows)
	for row := range int32(rows) {
		id := s.table.Find(s.written.At(row), s.written.Hashes[row])
		if s.isWritten[id] && !s.step.AllowsRepeats {
			return repeatedKey(s.node.Plan, s.keyColumns, int(row))
		}
		s.isWritten[id] = true
	}
	return nil
}

// delete removes the keys of the selected rows.
func (s *sweepStage) delete(keys []*column.Vector) error {
	p, out := s.node.Plan, &s.deletes
	out.reset()
	out.rows = len(s.selection)
	for i, index := range p.KeyColumns {
		if v := out.columns[p.Root.Output[index]]; v.Len == 0 {
			v.AppendRows(keys[i], s.selection)
		}
	}
	for _, id := range p.Root.Output {
		out.columns[id].AppendNulls(out.rows - out.columns[id].Len)
	}
	return s.worker.pushSigned(s.end, out, true)
}

// everything keeps the rows of an answer, and gives all of them in every batch.
type everything struct {
	signedStep
	step  *plan.Everything
	input intake
	rows  *state.Map
	out   *revisions
}

func newEverything(base signedStep, step *plan.Everything) *everything {
	s := &everything{signedStep: base, step: step}
	s.rows, s.input.Deltas, s.out = s.addMap(""), s.newDeltas("input"), s.newRevisions(step.Kept)
	return s
}

func (s *everything) newStage(b base, _ int) stage {
	return &plainDeltaStage{deltaStage: deltaStage{base: b, into: &s.input}, keptIDs: s.step.Kept}
}

func (s *everything) advance(next stage, settled func()) error {
	if err := s.applyCounts(s.input.Deltas, s.rows); err != nil {
		return err
	}
	for one := range signed.Entries(s.rows, nil, nil) {
		if err := s.out.add(next, one.Subkey, signed.CountOf(one.Value)); err != nil {
			return err
		}
	}
	return s.finish(s.out.flush(next), settled)
}

// applyCounts drains changes into a Map that counts each row under its key.
func (s *signedStep) applyCounts(changes *signed.Deltas, counts *state.Map) error {
	return changes.Drain(func(run []signed.Delta) error {
		for _, change := range run {
			if signed.AddCount(counts, change.Key, change.Row, change.Count) < 0 {
				return s.lostRow()
			}
		}
		return s.settle()
	})
}

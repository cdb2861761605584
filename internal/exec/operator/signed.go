package operator

import (
	"errors"
	"slices"
	"sync"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
)

// A step over signed rows collects a batch's changes as they come, and works through them by key when it is
// advanced. So what it passes on is netted, and rows are taken back only on the one goroutine that advances.
// That lets a whole chunk have one sign, which its worker holds, and stages without state need not know of it.

// newSignedStep returns the step for a node of such a kind, or nil for any other.
func newSignedStep(base stepBase) step {
	b := signedStep{stepBase: base}
	switch node := base.node; node.Kind() {
	case plan.KindChanges:
		return newChanges(b, node.Step.(*plan.Changes))
	case plan.KindCurrent:
		return newCurrent(b, node.Step.(*plan.Current))
	case plan.KindSignedAggregate:
		return newSignedGroups(b, node.Step.(*plan.Aggregate))
	case plan.KindSignedJoin:
		return newSignedJoin(b, node.Step.(*plan.StreamJoin))
	case plan.KindSignedOver:
		return newSignedOver(b, node.Step.(*plan.Over))
	case plan.KindRemember:
		return newRemember(b, node.Step.(*plan.Remember))
	case plan.KindLookup:
		return newChangingLookup(b, node.Step.(*plan.LookupJoin))
	case plan.KindEverything:
		return newEverything(b, node.Step.(*plan.Everything))
	case plan.KindNet:
		return newNet(b, node.Step.(*plan.Net))
	case plan.KindProcess:
		return newProcess(b, node.Step.(*plan.Process))
	default:
		return nil
	}
}

// signedStep is what these steps have in common. None holds a row back.
type signedStep struct {
	stepBase
	maps []*state.Map
	// scratch takes the changes that outgrow their share of memory.
	scratch *state.Map
}

func (*signedStep) begin() {}

func (*signedStep) nextClose(int64) int64 { return state.Never }

func (*signedStep) lastClose() int64 { return state.Beginning }

func (s *signedStep) addMap(suffix string) *state.Map {
	m := s.part.NewMap(suffix)
	s.maps = append(s.maps, m)
	return m
}

func (s *signedStep) newTimers() *signed.Timers { return &signed.Timers{Map: s.addMap(".timers")} }

func (s *signedStep) newDeltas(name string) *signed.Deltas {
	const share, most = 32, 256 << 20
	if s.scratch == nil {
		s.scratch = s.addMap(".batch")
	}
	return signed.NewDeltas(s.scratch, name, int(min(s.engine.options.MemoryLimit/share, most)))
}

// settle reports any failure of the step's Maps. What was read from them counts only after it.
func (s *signedStep) settle() error {
	for _, m := range s.maps {
		if err := m.Settle(); err != nil {
			return err
		}
	}
	return nil
}

// finish ends an advance whose work gave err.
func (s *signedStep) finish(err error, settled func()) error {
	if err != nil {
		return err
	}
	if err := s.settle(); err != nil {
		return err
	}
	settled()
	return nil
}

var errNeverGiven = failure.Permanent(errors.New("a row was taken back from a step that never had it, " +
	"so the answer would be wrong. This is a fault in ingest, or the time zone's rules have changed; " +
	"nothing of the batch was committed. Compute the output anew with ingest reset"))

// lostRow returns the error for a count below zero, which a failed Map may explain.
func (s *signedStep) lostRow() error {
	if err := s.settle(); err != nil {
		return err
	}
	return errNeverGiven
}

// intake is a step's changes, to which all workers add.
type intake struct {
	sync.Mutex
	*signed.Deltas
}

// deltaStage is the part of a stage that encodes rows for an intake, beside other workers.
type deltaStage struct {
	base
	into *intake
	// encoded holds a key and then a row for each change, and ends where each of them ends.
	encoded []byte
	ends    []int
}

// endPart closes the key or the row that was appended to encoded.
func (s *deltaStage) endPart() { s.ends = append(s.ends, len(s.encoded)) }

// addRow notes a change whose row is a row of the vectors.
func (s *deltaStage) addRow(keys, values []*column.Vector, row int) {
	s.encoded = column.AppendRowKey(s.encoded, keys, row)
	s.endPart()
	s.encoded = rowcode.Append(s.encoded, values, row)
	s.endPart()
}

// submit hands the changes over, with the worker's sign.
func (s *deltaStage) submit() error {
	s.into.Lock()
	defer s.into.Unlock()
	start := 0
	for ends := range slices.Chunk(s.ends, 2) {
		s.into.Add(s.encoded[start:ends[0]], s.encoded[ends[0]:ends[1]], s.worker.sign())
		start = ends[1]
	}
	s.encoded, s.ends = s.encoded[:0], s.ends[:0]
	return s.into.Settle()
}

// sign is -1 while the worker's rows are taken back, and otherwise 1.
func (w *Worker) sign() int64 {
	if w.retracts {
		return -1
	}
	return 1
}

// pushSigned passes on a chunk, which may be empty, as new rows or as rows that are taken back.
func (w *Worker) pushSigned(next stage, c *chunk, retracts bool) error {
	if c.rows == 0 {
		return nil
	}
	if err := state.CheckSizes(c.columns); err != nil {
		return err
	}
	outer := w.retracts
	w.retracts = retracts
	defer func() { w.retracts = outer }()
	return next.push(c)
}

// decoded is a chunk that is filled from encoded rows.
type decoded struct {
	chunk
	vectors []*column.Vector
	bytes   int
}

func newDecoded(p *plan.Plan, ids []int) *decoded {
	d := &decoded{chunk: newEmptyChunk(p, ids)}
	d.vectors = d.vectorsOf(nil, ids)
	return d
}

// add appends the row at the start of code, and returns the rest.
func (d *decoded) add(code []byte) []byte {
	rest := rowcode.Read(d.vectors, code)
	d.rows, d.bytes = d.rows+1, d.bytes+len(code)-len(rest)
	return rest
}

func (d *decoded) isFull() bool { return d.rows >= chunkRows || d.bytes >= chunkBytes }

func (d *decoded) clear() {
	d.reset()
	d.bytes, d.records = 0, d.records[:0]
}

// revisions collects the rows that a step takes back and those that it adds, and passes them on in that order.
// A row must not be taken back before the flush that follows its adding.
type revisions struct {
	step       *signedStep
	gone, come *decoded
}

func (s *signedStep) newRevisions(ids []int) *revisions {
	return &revisions{s, newDecoded(s.node.Plan, ids), newDecoded(s.node.Plan, ids)}
}

// add notes count copies of an encoded row.
func (r *revisions) add(next stage, row []byte, count int64) error {
	to := r.come
	if count < 0 {
		to, count = r.gone, -count
	}
	for range count {
		to.add(row)
		if !to.isFull() {
			continue
		}
		if err := r.flush(next); err != nil {
			return err
		}
	}
	return nil
}

func (r *revisions) flush(next stage) error {
	defer r.gone.clear()
	defer r.come.clear()
	if err := r.step.settle(); err != nil {
		return err
	}
	tail := r.step.engine.tail
	if err := tail.pushSigned(next, &r.gone.chunk, true); err != nil {
		return err
	}
	return tail.pushSigned(next, &r.come.chunk, false)
}

// drain passes on changes whose rows are the revisions' own.
func (r *revisions) drain(next stage, changes *signed.Deltas) error {
	return changes.Drain(func(run []signed.Delta) error {
		for _, change := range run {
			if err := r.add(next, change.Row, change.Count); err != nil {
				return err
			}
		}
		return r.flush(next)
	})
}

func columnIDs(columns []*expr.Node) []int {
	ids := make([]int, len(columns))
	for i, c := range columns {
		ids[i], _ = c.ColumnID()
	}
	return ids
}

package operator

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/rowcode"
	"lakehouse.example/ingest/internal/value/schema"
)

// remember keeps what a step gave for each of its input rows. Equal rows are taken back oldest first.
type remember struct {
	signedStep
	step *plan.Remember
	// using guards results against the workers of a source that only grows, in a union with one that changes.
	using sync.Mutex
	// results has, under an input row and a serial number, a count of rows and then those.
	results *state.Map
}

func newRemember(base signedStep, step *plan.Remember) *remember {
	s := &remember{signedStep: base, step: step}
	s.results = s.addMap("")
	return s
}

func (s *remember) advance(_ stage, settled func()) error { return s.finish(nil, settled) }

// An identity is the input row and then its place in the chunk, which tells two equal rows apart.
const placeSize = 4

type rememberStage struct {
	base
	remember *remember
	kept     []*column.Vector
	encoded  []byte
}

func (s *remember) newStage(b base, _ int) stage {
	b.next = b.worker.after(b.node)
	return &rememberStage{base: b, remember: s}
}

func (s *rememberStage) push(c *chunk) error {
	if err := s.keep(c); err != nil {
		return err
	}
	return s.next.push(c)
}

func (s *rememberStage) keep(c *chunk) error {
	own := s.remember
	own.using.Lock()
	defer own.using.Unlock()
	id, _ := own.step.Identity.ColumnID()
	identities := c.columns[id]
	s.kept = c.vectorsOf(s.kept, own.step.Kept)
	for start, end := 0, 0; start < c.rows; start = end {
		identity := identities.BytesAt(start)
		for end < c.rows && bytes.Equal(identities.BytesAt(end), identity) {
			end++
		}
		s.encoded = binary.AppendUvarint(s.encoded[:0], uint64(end-start))
		for row := start; row < end; row++ {
			s.encoded = rowcode.Append(s.encoded, s.kept, row)
		}
		signed.Enqueue(own.results, identity[:len(identity)-placeSize], s.encoded)
	}
	return own.settle()
}

// takeBack moves the results of an input row into to.
func (s *remember) takeBack(input []byte, to *decoded) {
	var oldest []byte
	for serial, results := range s.results.Ascend(input, nil) {
		oldest = slices.Clone(serial)
		rows, width := binary.Uvarint(results)
		results = results[width:]
		for range rows {
			results = to.add(results)
		}
		break
	}
	if oldest != nil {
		s.results.Delete(input, oldest)
	}
}

// identifyStage comes two steps before a remember, and sends the rows that are taken back straight to it.
type identifyStage struct {
	base
	step       *plan.Identify
	columns    []*column.Vector
	identities *column.Vector
	remember   *remember
	results    *decoded
}

func newIdentifyStage(b base, step *plan.Identify) *identifyStage {
	node := b.node.Readers[0].To.Readers[0].To
	own := b.worker.engine.steps[node.Index].(*remember)
	return &identifyStage{
		base: b, step: step, identities: column.New(schema.Of(schema.Binary)),
		remember: own, results: newDecoded(node.Plan, own.step.Kept),
	}
}

func (s *identifyStage) push(c *chunk) error {
	s.columns = c.vectorsOf(s.columns, s.step.Columns)
	s.identities.Reset()
	for row := range c.rows {
		code := rowcode.Append(s.identities.Bytes, s.columns, row)
		s.identities.Bytes = binary.BigEndian.AppendUint32(code, uint32(row))
		s.identities.CloseBytes()
	}
	if err := s.identities.CheckSize(); err != nil {
		return err
	}
	if s.worker.retracts {
		return s.takeBack(c)
	}
	s.out.share(c)
	s.out.columns[s.step.ID] = s.identities
	return s.next.push(&s.out)
}

func (s *identifyStage) takeBack(c *chunk) error {
	results := s.results
	for row := range c.rows {
		identity := s.identities.BytesAt(row)
		s.remember.takeBack(identity[:len(identity)-placeSize], results)
		for c.records != nil && len(results.records) < results.rows {
			results.records = append(results.records, c.records[row])
		}
		if row+1 < c.rows && (!results.isFull() || c.recordEnd(row) > row+1) {
			continue
		}
		if err := s.flushResults(c.records != nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *identifyStage) flushResults(hasRecords bool) error {
	defer s.results.clear()
	if !hasRecords {
		s.results.records = nil
	}
	if err := s.remember.settle(); err != nil {
		return err
	}
	return s.worker.pushSigned(s.worker.after(s.remember.node), &s.results.chunk, true)
}

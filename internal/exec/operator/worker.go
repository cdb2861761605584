package operator

import (
	"slices"

	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
)

// Outcome accounts for one block.
type Outcome struct {
	// Rejects may hold a record several times, also for one output.
	Rejects []Reject
	// Nodes follows the graph's.
	Nodes []NodeOutcome
	// Origins stand for the records when a changing source is advanced: a reject's Record is an index into them.
	Origins [][]byte
}

// NodeOutcome accounts for the rows of one node.
type NodeOutcome struct {
	// Rows went on from it.
	Rows       int64
	Duplicates int64
	// Deleted counts the keys that an output removed.
	Deleted int64
	// Times are those that a watermark saw.
	Times EventTimes
}

// EventTimes sums up some event times.
type EventTimes struct {
	Count            int64
	Earliest, Latest int64
	Sum              float64
}

// Add takes in other's times.
func (t *EventTimes) Add(other EventTimes) {
	switch {
	case t.Count == 0:
		*t = other
	case other.Count > 0:
		t.Count, t.Sum = t.Count+other.Count, t.Sum+other.Sum
		t.Earliest, t.Latest = min(t.Earliest, other.Earliest), max(t.Latest, other.Latest)
	}
}

// Rows are the records of a block that one scan could read.
type Rows struct {
	// Columns follow the scan's fields, and Records gives each row's record.
	Columns []*column.Vector
	Records []int32
	// The rest is for a changing source. Unsound lists the records of which only the key and the order could
	// be read. AppendOrigin appends what a reject would need of a record, which is never nothing.
	Unsound      []int32
	AppendOrigin func(dst []byte, record int) []byte
}

// Worker is one goroutine's stages and scratch space.
type Worker struct {
	engine *Engine
	// isAlone is set if no other worker runs beside it, so that it takes no turns.
	isAlone bool
	// outlets, scans and their blocks follow the graph's nodes, and are made when first needed.
	outlets  []*outlet
	scans    []chunk
	blocks   []*Rows
	sequence int64
	outcome  Outcome
	// retracts is set while the rows that are pushed are taken back, and sweep while a Sweep waits for them.
	retracts bool
	sweep    *sweepStage
	// Restriction is for the next block.
	Restriction Restriction
}

// Restriction is for rejected records that are read again. The zero Restriction is for any others.
type Restriction struct {
	// Outputs, unless nil, are the only ones that get the records.
	Outputs []int
	// PassesDedupe says that a dedupe has admitted them before.
	PassesDedupe bool
}

// Admits reports whether the records go to an output.
func (r Restriction) Admits(output int) bool {
	return r.Outputs == nil || slices.Contains(r.Outputs, output)
}

// Reaches reports whether the records go to a node.
func (r Restriction) Reaches(node *graph.Node) bool {
	return r.Outputs == nil || slices.ContainsFunc(node.Outputs, r.Admits)
}

func (e *Engine) newWorker() *Worker {
	nodes := len(e.graph.Nodes)
	return &Worker{
		engine: e, outlets: make([]*outlet, nodes), scans: make([]chunk, nodes), blocks: make([]*Rows, nodes),
		outcome: Outcome{Nodes: make([]NodeOutcome, nodes)},
	}
}

func (w *Worker) resetOutcome() {
	w.outcome.Rejects, w.outcome.Origins = w.outcome.Rejects[:0], nil
	clear(w.outcome.Nodes)
}

// Process runs the source's block with the given number. rows follows the source's Scans.
// The outcome is lent until the next call.
func (w *Worker) Process(sequence int64, rows []Rows) (*Outcome, error) {
	w.sequence = sequence
	w.resetOutcome()
	defer func() { w.Restriction = Restriction{} }()
	if err := w.engine.pauses.admit(sequence, &w.engine.budget); err != nil {
		return nil, err
	}
	for i, node := range w.engine.source.Scans {
		if len(rows[i].Records) == 0 {
			continue
		}
		input := &w.scans[node.Index]
		if input.columns == nil {
			*input = newChunk(node.Plan.Width())
		}
		for j, id := range node.Step.(*plan.Scan).IDs {
			input.columns[id] = rows[i].Columns[j]
		}
		input.rows, input.records = len(rows[i].Records), rows[i].Records
		w.blocks[node.Index] = &rows[i]
		if err := w.after(node).push(input); err != nil {
			return nil, err
		}
	}
	for _, t := range w.engine.reached {
		t.pass(sequence)
	}
	return &w.outcome, nil
}

// after returns the stage that takes a node's rows to all of its readers.
func (w *Worker) after(node *graph.Node) stage {
	if w.outlets[node.Index] == nil {
		out := &outlet{rows: &w.outcome.Nodes[node.Index].Rows, edges: node.Readers, restriction: &w.Restriction}
		for _, edge := range node.Readers {
			reader := w.newStage(edge)
			if edge.Renamed != nil {
				reader = newRenameStage(edge, reader)
			}
			out.readers = append(out.readers, reader)
		}
		w.outlets[node.Index] = out
	}
	return w.outlets[node.Index]
}

// outlet counts a node's rows, and lends them to each reader in turn.
type outlet struct {
	rows *int64
	// readers follows edges.
	readers     []stage
	edges       []*graph.Edge
	restriction *Restriction
}

func (o *outlet) push(c *chunk) error {
	*o.rows += int64(c.rows)
	for i, reader := range o.readers {
		if !o.restriction.Reaches(o.edges[i].To) {
			continue
		}
		if err := reader.push(c); err != nil {
			return err
		}
	}
	return nil
}

func (o *outlet) flush() error {
	for _, reader := range o.readers {
		if err := reader.flush(); err != nil {
			return err
		}
	}
	return nil
}

// renameStage gives columns other ids, and copies none.
type renameStage struct {
	next     stage
	from, to []int
	out      chunk
}

func newRenameStage(edge *graph.Edge, next stage) *renameStage {
	s := &renameStage{next: next, out: newChunk(edge.To.Plan.Width())}
	for _, id := range edge.From.Output {
		if own, known := edge.Renamed[id]; known {
			s.from, s.to = append(s.from, id), append(s.to, own)
		}
	}
	return s
}

func (s *renameStage) push(c *chunk) error {
	for i, id := range s.from {
		s.out.columns[s.to[i]] = c.columns[id]
	}
	s.out.rows, s.out.records, s.out.more = c.rows, c.records, c.more
	return s.next.push(&s.out)
}

func (s *renameStage) flush() error { return s.next.flush() }

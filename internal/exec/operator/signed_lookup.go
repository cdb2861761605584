package operator

import (
	"slices"
	"sync"

	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/signed"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
)

// changingLookup keeps the current rows of a lookup with changes, by the keys of a join. It must be
// advanced before the stream is read, whose rows then join those and are never revised.
type changingLookup struct {
	signedStep
	step  *plan.LookupJoin
	ids   []int
	input intake
	// searching guards rows against the stream's workers.
	searching sync.Mutex
	rows      *state.Map
}

func newChangingLookup(base signedStep, step *plan.LookupJoin) *changingLookup {
	s := &changingLookup{signedStep: base, step: step, ids: distinct(step.Static.Output)}
	s.rows, s.input.Deltas = s.addMap(""), s.newDeltas("input")
	return s
}

func (s *changingLookup) advance(_ stage, settled func()) error {
	return s.finish(s.applyCounts(s.input.Deltas, s.rows), settled)
}

// AdvanceLookup is [Engine.Advance] for a join with a changing lookup, or a node before one that only
// lookups reach. It may be called any number of times before that, between sources.
func (e *Engine) AdvanceLookup(node *graph.Node) (*Outcome, error) {
	e.tail.resetOutcome()
	s := e.steps[node.Index]
	if !s.shared().runs {
		return &e.tail.outcome, nil
	}
	s.shared().part.Pin()
	defer s.shared().part.Unpin()
	return &e.tail.outcome, s.advance(e.tail.after(node), func() {})
}

func (s *changingLookup) newStage(b base, input int) stage {
	if input > 0 {
		program := expr.Compile(s.step.StaticKeys...)
		return &lookupChangeStage{deltaStage: deltaStage{base: b, into: &s.input}, lookup: s, program: program}
	}
	b.next = b.worker.after(b.node)
	probe := &lookupProbeStage{lookupJoinStage: newLookupJoinStage(b, s.step), lookup: s}
	probe.matches = newDecoded(b.node.Plan, s.ids)
	return probe
}

// lookupChangeStage takes the lookup's changes.
type lookupChangeStage struct {
	deltaStage
	lookup  *changingLookup
	program *expr.Program
	kept    []*column.Vector
}

func (s *lookupChangeStage) push(c *chunk) error {
	c, keys, err := s.eval(s.program, c)
	if err != nil || c.rows == 0 {
		return err
	}
	s.kept = c.vectorsOf(s.kept, s.lookup.ids)
	for row := range c.rows {
		if !slices.ContainsFunc(keys, func(key *column.Vector) bool { return key.IsNull(row) }) {
			s.addRow(keys, s.kept, row)
		}
	}
	return s.submit()
}

// lookupProbeStage joins each chunk of the stream with a table of just the lookup's rows that have its keys.
type lookupProbeStage struct {
	*lookupJoinStage
	lookup  *changingLookup
	matches *decoded
	asked   keytable.Table
	// byKey holds the rows of matches for each key that was asked for.
	byKey [][]int32
}

func (s *lookupProbeStage) push(c *chunk) error {
	c, keys, err := s.eval(s.keyProgram, c)
	if err != nil || c.rows == 0 {
		return err
	}
	s.keys.Encode(keys, c.rows)
	if err := s.search(c.rows); err != nil {
		return err
	}
	table := &joinTable{rows: &s.matches.chunk, rowBytes: s.matches.bytes / max(s.matches.rows, 1)}
	for _, v := range s.matches.vectors {
		v.AppendNull()
	}
	return s.inRuns(c, table.rowBytes,
		func(row int) int { return max(1, len(s.found[row])) },
		func(start, end int) error { return s.joinRun(c, table, start, end) })
}

// search fills in s.found, for so many rows.
func (s *lookupProbeStage) search(rows int) error {
	s.lookup.searching.Lock()
	defer s.lookup.searching.Unlock()
	s.matches.clear()
	s.asked.Reset()
	s.found, s.byKey = resized(s.found, rows), s.byKey[:0]
	for row := range int32(rows) {
		id := s.asked.Intern(s.keys.At(row), s.keys.Hashes[row])
		if int(id) == len(s.byKey) {
			first := s.matches.rows
			for code, count := range s.lookup.rows.Ascend(s.keys.At(row), nil) {
				for range signed.CountOf(count) {
					s.matches.add(code)
				}
			}
			s.byKey = append(s.byKey, appendSequence(nil, first, s.matches.rows))
		}
		s.found[row] = s.byKey[id]
	}
	if err := s.lookup.settle(); err != nil {
		return err
	}
	return state.CheckSizes(s.matches.vectors)
}

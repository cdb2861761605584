package operator

import (
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
)

// sortStage holds a batch's rows and passes them on in order.
type sortStage struct {
	base
	step    *plan.Sort
	program *expr.Program
	held    chunk
	keys    []*column.Vector
}

func newSortStage(b base, step *plan.Sort) *sortStage {
	s := &sortStage{base: b, step: step, held: newChunk(len(b.out.columns))}
	var nodes []*expr.Node
	for _, key := range step.Keys {
		nodes, s.keys = append(nodes, key.Expr), append(s.keys, column.New(key.Expr.Type))
	}
	s.program = expr.Compile(nodes...)
	return s
}

func (s *sortStage) push(c *chunk) error {
	c, keys, err := s.eval(s.program, c)
	if err != nil {
		return err
	}
	for i, key := range keys {
		s.keys[i].AppendRange(key, 0, c.rows)
	}
	s.held.append(c, s.carried)
	return nil
}

func (s *sortStage) flush() error {
	order := appendSequence(nil, 0, s.held.rows)
	slices.SortFunc(order, func(a, b int32) int { return s.compare(int(a), int(b)) })
	for rows := range slices.Chunk(order, chunkRows) {
		s.out.gather(&s.held, s.carried, rows)
		if err := s.next.push(&s.out); err != nil {
			return err
		}
	}
	s.held = newChunk(len(s.held.columns))
	column.ResetAll(s.keys)
	return s.next.flush()
}

func (s *sortStage) compare(a, b int) int {
	for i, key := range s.step.Keys {
		values := s.keys[i]
		order := column.Compare(values, a, values, b)
		reversed := key.Descending
		if values.IsNull(a) || values.IsNull(b) {
			reversed = !key.NullsFirst
		}
		if order != 0 && reversed {
			return -order
		} else if order != 0 {
			return order
		}
	}
	// Ties go by the whole row, so that LIMIT keeps the same ones at any parallelism.
	for _, id := range s.carried {
		if order := column.Compare(s.held.columns[id], a, s.held.columns[id], b); order != 0 {
			return order
		}
	}
	return 0
}

type limitStage struct {
	base
	limit, passed int
}

func (s *limitStage) push(c *chunk) error {
	s.selection = appendSequence(s.selection[:0], 0, min(c.rows, s.limit-s.passed))
	s.passed += len(s.selection)
	return s.forward(c, s.selection)
}

func (s *limitStage) flush() error {
	s.passed = 0
	return s.next.flush()
}

package operator

import (
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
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
	// keepsFirst, unless 0, is how many of the first rows are wanted.
	keepsFirst int
}

func newSortStage(b base, step *plan.Sort) *sortStage {
	s := &sortStage{base: b, step: step, held: newChunk(len(b.out.columns))}
	var nodes []*expr.Node
	for _, key := range step.Keys {
		nodes = append(nodes, key.Expr)
		s.keys = append(s.keys, column.New(key.Expr.Type))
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
	if s.keepsFirst > 0 && s.held.rows > 2*s.keepsFirst+chunkRows {
		s.keepOnly(s.order()[:s.keepsFirst])
	}
	return state.CheckSizes(slices.Concat(s.held.columns, s.keys))
}

func (s *sortStage) order() []int32 {
	order := appendSequence(nil, 0, s.held.rows)
	slices.SortFunc(order, func(a, b int32) int { return s.compare(int(a), int(b)) })
	return order
}

func (s *sortStage) keepOnly(rows []int32) {
	kept := newChunk(len(s.held.columns))
	kept.gather(&s.held, s.carried, rows)
	s.held = newChunk(len(kept.columns))
	s.held.append(&kept, s.carried)
	for i, key := range s.keys {
		s.keys[i] = column.New(key.Type)
		s.keys[i].AppendRows(key, rows)
	}
}

func (s *sortStage) flush() error {
	for rows := range slices.Chunk(s.order(), chunkRows) {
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
		if order := compareBy(key, s.keys[i], a, s.keys[i], b); order != 0 {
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

// compareBy orders row i of a against row j of b, as the key says.
func compareBy(key plan.SortKey, a *column.Vector, i int, b *column.Vector, j int) int {
	isReversed := key.Descending
	if a.IsNull(i) || b.IsNull(j) {
		isReversed = !key.NullsFirst
	}
	if isReversed {
		return column.Compare(b, j, a, i)
	}
	return column.Compare(a, i, b, j)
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

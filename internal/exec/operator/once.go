package operator

import (
	"errors"
	"math"

	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
)

// Emit takes some rows. The columns are lent for the call.
type Emit func(columns []*column.Vector, rows int) error

// RunOnce runs a plan that has no stream. read gives the rows of each Scan, and returns any error of emit as it is.
func RunOnce(p *plan.Plan, now int64, read func(scan *plan.Scan, emit Emit) error, write Emit) error {
	engine := &Engine{joins: map[*plan.LookupJoin]*joinTable{}, batch: Batch{Now: now}}
	l := lookups{&Worker{engine: engine, isAlone: true}, p, read, &state.Budget{Limit: math.MaxInt64}}
	return l.evaluate(p.Root, &resultStage{ids: p.Root.Output, write: write})
}

type resultStage struct {
	ids     []int
	write   Emit
	columns []*column.Vector
}

func (s *resultStage) push(c *chunk) error {
	s.columns = c.vectorsOf(s.columns, s.ids)
	return s.write(s.columns, c.rows)
}

func (*resultStage) flush() error { return nil }

// baseOf is for a step with one input.
func (l lookups) baseOf(step *plan.Node, to stage) base {
	b := l.worker.newBase(graph.Alone(l.plan, step).Edges[0])
	b.next = unflushed{to}
	return b
}

// stopper ends the reading once a limit is reached. It is also the error by which it does so.
type stopper struct{ *limitStage }

func (stopper) Error() string { return "the limit is reached" }

func (s stopper) push(c *chunk) error {
	if err := s.limitStage.push(c); err != nil || s.passed < s.limit {
		return err
	}
	return s
}

// evaluateUpTo is evaluate for the input of a Limit. A sort just before it keeps only the rows that can pass.
func (l lookups) evaluateUpTo(input *plan.Node, limit *limitStage) (err error) {
	stop := stopper{limit}
	if step, sorts := input.Step.(*plan.Sort); sorts {
		sorter := newSortStage(l.baseOf(input, stop), step)
		sorter.keepsFirst = max(limit.limit, 1)
		if err = l.evaluate(input.Input(), sorter); err == nil {
			err = sorter.flush()
		}
	} else {
		err = l.evaluate(input, stop)
	}
	if errors.Is(err, stop) {
		return nil
	}
	return err
}

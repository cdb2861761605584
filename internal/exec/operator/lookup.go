package operator

import (
	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
)

// SetLookups prepares the joins over a table for each of the plans' Lookups. Call it between batches.
func (e *Engine) SetLookups(tables map[*plan.Scan]*Lookup, now int64) error {
	// The static steps see no watermark, and their groups do not spill.
	static := &Engine{joins: e.joins, batch: Batch{Now: now}}
	read := func(scan *plan.Scan, emit Emit) error { return tables[scan].each(emit) }
	for _, node := range e.graph.Nodes {
		if len(node.Inputs) > 1 {
			continue // A lookup that changes is an input, and no table.
		}
		l := lookups{&Worker{engine: static, isAlone: true}, node.Plan, read, &e.budget}
		if err := l.prepareJoin(node.Step); err != nil {
			return err
		}
	}
	held, isCounted := 0, map[*Lookup]bool{}
	for _, table := range tables {
		if !isCounted[table] {
			held, isCounted[table] = held+column.SizeOf(table.columns), true
		}
	}
	for _, table := range e.joins {
		held += table.bytes
	}
	e.lookups.Report(held)
	return nil
}

// lookups evaluates static plans.
type lookups struct {
	worker *Worker
	plan   *plan.Plan
	read   func(*plan.Scan, Emit) error
	budget *state.Budget
}

func (l lookups) prepareJoin(step plan.Step) error {
	join, ok := step.(*plan.LookupJoin)
	if !ok {
		return nil
	}
	joins := l.worker.engine.joins
	if old := joins[join]; old != nil && old.spool != nil {
		old.spool.Close()
	}
	delete(joins, join)
	builder := newJoinBuilder(base{worker: l.worker, node: graph.Alone(l.plan, join.Static)}, join, l.budget)
	if err := l.evaluate(join.Static, builder); err != nil {
		return err
	}
	table, err := builder.finish()
	joins[join] = table
	return err
}

// evaluate passes all of a step's rows to a stage, which it does not flush.
func (l lookups) evaluate(step *plan.Node, to stage) error {
	switch own := step.Step.(type) {
	case *plan.Scan:
		return l.scan(own, to)
	case *plan.Limit:
		return l.evaluateUpTo(step.Input(), &limitStage{base: l.baseOf(step, to), limit: own.Rows})
	}
	if err := l.prepareJoin(step.Step); err != nil {
		return err
	}
	for _, edge := range graph.Alone(l.plan, step).Edges {
		s, finish := l.newStage(edge, unflushed{to})
		if err := l.evaluate(step.Inputs[edge.Input], s); err != nil {
			return err
		}
		if err := finish(); err != nil {
			return err
		}
	}
	return nil
}

func (l lookups) scan(step *plan.Scan, to stage) error {
	c := newChunk(l.plan.Width())
	emit := func(columns []*column.Vector, rows int) error {
		for i, id := range step.IDs {
			c.columns[id] = columns[i]
		}
		c.rows = rows
		if rows == 0 {
			return nil
		}
		return to.push(&c)
	}
	if step.IsOneRow() {
		return emit(nil, 1)
	}
	return l.read(step, emit)
}

// newStage returns the way into a step, and what to call after its last rows.
func (l lookups) newStage(edge *graph.Edge, next stage) (s stage, finish func() error) {
	b := l.worker.newBase(edge)
	if _, groups := edge.To.Step.(*plan.Aggregate); !groups {
		b.next = next
		s = newStatelessStage(b, edge.Input)
		return s, s.flush
	}
	e := l.worker.engine
	g := newGrouping(stepBase{engine: e, node: edge.To, part: e.budget.NewPart(), runs: true}, spec.Complete, 1)
	g.previous, g.watermark = state.Beginning, state.Beginning
	g.store.begin()
	return g.newStage(b, 0), func() error { return g.advance(next, func() {}) }
}

// unflushed is a stage that may have more inputs to come.
type unflushed struct{ stage }

func (unflushed) flush() error { return nil }

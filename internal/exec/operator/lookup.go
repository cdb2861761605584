package operator

import (
	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
)

// Lookup is a static table, with the columns that its Scan lists.
type Lookup struct {
	Columns []*column.Vector
	Rows    int
}

// SetLookups prepares the joins over a table for each of the plans' Lookups. Call it between batches.
func (e *Engine) SetLookups(tables map[*plan.Scan]*Lookup, now int64) error {
	// The static steps see no watermark, and their groups do not spill.
	static := &Engine{joins: e.joins, batch: Batch{Now: now}}
	for _, node := range e.graph.Nodes {
		l := lookups{&Worker{engine: static, isAlone: true}, node.Plan, tables}
		if err := l.prepareJoin(node.Step); err != nil {
			return err
		}
	}
	held, isCounted := 0, map[*Lookup]bool{}
	for _, table := range tables {
		if !isCounted[table] {
			held, isCounted[table] = held+column.SizeOf(table.Columns), true
		}
	}
	e.lookups.Report(held)
	return nil
}

// lookups evaluates static plans, a whole step at a time.
type lookups struct {
	worker *Worker
	plan   *plan.Plan
	tables map[*plan.Scan]*Lookup
}

func (l lookups) prepareJoin(step plan.Step) error {
	join, ok := step.(*plan.LookupJoin)
	if !ok {
		return nil
	}
	rows, err := l.evaluate(join.Static)
	if err != nil {
		return err
	}
	ids := distinct(join.Static.Output)
	own := newEmptyChunk(l.plan, ids)
	var keys []*column.Vector
	if rows.rows > 0 {
		own.append(rows, ids)
		b := base{worker: l.worker, node: graph.Alone(l.plan, join.Static)}
		if _, keys, err = b.eval(expr.Compile(join.StaticKeys...), rows); err != nil {
			return err
		}
	}
	l.worker.engine.joins[join] = newJoinTable(&own, ids, keys)
	return nil
}

func (l lookups) evaluate(step *plan.Node) (*chunk, error) {
	result := &collector{rows: newChunk(l.plan.Width()), ids: distinct(step.Output)}
	if scan, ok := step.Step.(*plan.Scan); ok {
		for i, id := range scan.IDs {
			result.rows.columns[id] = l.tables[scan].Columns[i]
		}
		result.rows.rows = l.tables[scan].Rows
		return &result.rows, nil
	}
	if err := l.prepareJoin(step.Step); err != nil {
		return nil, err
	}
	for _, edge := range graph.Alone(l.plan, step).Edges {
		input, err := l.evaluate(step.Inputs[edge.Input])
		if err != nil {
			return nil, err
		}
		if err := l.run(edge, input, result); err != nil {
			return nil, err
		}
	}
	return &result.rows, nil
}

// run passes all the rows of one input through a step.
func (l lookups) run(edge *graph.Edge, input *chunk, result stage) error {
	b := l.worker.newBase(edge)
	var s stage
	finish := func() error { return s.flush() }
	if _, groups := edge.To.Step.(*plan.Aggregate); groups {
		e := l.worker.engine
		g := newGrouping(stepBase{engine: e, node: edge.To, part: e.budget.NewPart(), runs: true}, spec.Complete, 1)
		g.previous, g.watermark = state.Beginning, state.Beginning
		g.store.begin()
		s, finish = g.newStage(b, 0), func() error { return g.advance(result, func() {}) }
	} else {
		b.next = result
		s = newStatelessStage(b, edge.Input)
	}
	if input.rows > 0 {
		if err := s.push(input); err != nil {
			return err
		}
	}
	return finish()
}

// collector keeps the rows that reach it.
type collector struct {
	rows chunk
	ids  []int
}

func (s *collector) push(c *chunk) error {
	s.rows.append(c, s.ids)
	return state.CheckSizes(s.rows.columns)
}

func (*collector) flush() error { return nil }

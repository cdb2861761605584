package operator

import (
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

// SetLookups prepares the joins over a table for each of the plan's Lookups. Call it between batches.
func (e *Engine) SetLookups(tables map[*plan.Scan]Lookup, now int64) error {
	// The static steps see no watermark, and their groups count against no limit but their own.
	static := &Engine{plan: e.plan, joins: e.joins, batch: Batch{Previous: Beginning, Watermark: Beginning, Now: now}}
	static.options.EmitAfter, static.memory.limit = Beginning, e.memory.limit
	l := lookups{&Worker{engine: static}, tables}
	for _, node := range chain(e.plan.Root) {
		if err := l.prepareJoin(node); err != nil {
			return err
		}
	}
	held := int64(0)
	for _, table := range tables {
		held += int64(column.SizeOf(table.Columns))
	}
	return e.memory.add(lookupPart, held-e.memory.parts[lookupPart].Load())
}

// lookups evaluates static plans, a whole step at a time.
type lookups struct {
	worker *Worker
	tables map[*plan.Scan]Lookup
}

func (l lookups) prepareJoin(node *plan.Node) error {
	step, ok := node.Step.(*plan.Join)
	if !ok {
		return nil
	}
	rows, err := l.evaluate(step.Static)
	if err != nil {
		return err
	}
	ids := distinct(step.Static.Output)
	own := newChunk(len(rows.columns))
	var keys []*column.Vector
	if rows.rows > 0 {
		own.append(rows, ids)
		if _, keys, err = (&base{worker: l.worker}).eval(expr.Compile(step.StaticKeys...), rows); err != nil {
			return err
		}
	} else {
		for _, id := range ids {
			own.columns[id] = column.New(l.worker.engine.plan.Types[id])
		}
	}
	l.worker.engine.joins[step] = newJoinTable(&own, ids, keys)
	return nil
}

func (l lookups) evaluate(node *plan.Node) (*chunk, error) {
	e := l.worker.engine
	result := &collector{rows: newChunk(e.plan.Width), ids: distinct(node.Output)}
	if scan, ok := node.Step.(*plan.Scan); ok {
		for i, id := range scan.IDs {
			result.rows.columns[id] = l.tables[scan].Columns[i]
		}
		result.rows.rows = l.tables[scan].Rows
		return &result.rows, nil
	}
	input, err := l.evaluate(node.Input)
	if err != nil {
		return nil, err
	}
	if err := l.prepareJoin(node); err != nil {
		return nil, err
	}
	step, groups := node.Step.(*plan.Aggregate)
	if groups {
		e.grouping = newGrouping(e, step, spec.Complete, 1)
		e.grouping.store.begin()
	}
	s := l.worker.newStage(node, result)
	if input.rows > 0 {
		if err := s.push(input); err != nil {
			return nil, err
		}
	}
	if groups {
		return &result.rows, e.grouping.emit(result)
	}
	return &result.rows, s.flush()
}

// collector keeps the rows that reach it.
type collector struct {
	rows chunk
	ids  []int
}

func (s *collector) push(c *chunk) error {
	s.rows.append(c, s.ids)
	return nil
}

func (*collector) flush() error { return nil }

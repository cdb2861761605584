package operator

import (
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
)

// emitter turns groups into chunks for the stages after an aggregate.
type emitter struct {
	next          stage
	out           chunk
	keys, results []*column.Vector
	// bounds is the window or session, or nil.
	bounds *column.Vector
}

func newEmitter(g *grouping) *emitter {
	e := &emitter{out: newChunk(g.engine.plan.Width)}
	for _, key := range g.step.Keys {
		e.out.columns[key.ID] = column.New(key.Expr.Type)
		e.keys = append(e.keys, e.out.columns[key.ID])
	}
	for i, id := range g.step.CallIDs {
		e.out.columns[id] = column.New(g.step.Calls[i].Type)
		e.results = append(e.results, e.out.columns[id])
	}
	if period := g.step.Period; period != nil && (period.Window != nil || period.Gap != nil) {
		e.bounds = column.New(plan.WindowType(period.Time.Type))
		e.out.columns[period.ID] = e.bounds
	}
	return e
}

// addKey begins a row. addResults completes the rows begun since its last call.
func (e *emitter) addKey(key []byte, start, end int64) {
	column.AppendRowFromKey(e.keys, key)
	if e.bounds != nil {
		appendWindow(e.bounds, start, end)
	}
}

func (e *emitter) addResults(set *aggregate.Set, groups []int32) error {
	if err := set.Results(groups, e.results); err != nil {
		return failure.Settingf("query", "%w", err)
	}
	if e.out.rows += len(groups); e.out.rows < chunkRows {
		return nil
	}
	return e.flush()
}

func (e *emitter) flush() error {
	if e.out.rows == 0 {
		return nil
	}
	err := e.next.push(&e.out)
	e.out.rows = 0
	for _, v := range e.out.columns {
		if v != nil {
			v.Reset()
		}
	}
	return err
}

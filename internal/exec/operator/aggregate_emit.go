package operator

import (
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/radix"
)

// emitter turns groups into chunks for the stages after an aggregate.
type emitter struct {
	next stage
	// key is the query's, for an error.
	key           string
	out           chunk
	keys, results []*column.Vector
	// bounds is the window or session, or nil.
	bounds *column.Vector
}

func newEmitter(g *grouping) *emitter {
	e := &emitter{key: g.node.Plan.Key, out: newChunk(g.node.Plan.Width())}
	for _, key := range g.step.Keys {
		e.out.columns[key.ID] = column.New(key.Expr.Type)
		e.keys = append(e.keys, e.out.columns[key.ID])
	}
	for i, id := range g.step.CallIDs {
		e.out.columns[id] = column.New(g.step.Calls[i].Type)
		e.results = append(e.results, e.out.columns[id])
	}
	if period := g.step.Period; g.step.MakesWindow() {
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

// addKeys is addKey for groups of one period.
func (e *emitter) addKeys(keys *keytable.Table, groups []int32, start, end int64) {
	for _, group := range groups {
		column.AppendRowFromKey(e.keys, keys.Key(group))
	}
	if e.bounds != nil {
		e.bounds.Children[0].AppendInts(start, len(groups))
		e.bounds.Children[1].AppendInts(end, len(groups))
		e.bounds.Len += len(groups)
	}
}

func (e *emitter) addResults(set *aggregate.Set, groups []int32) error {
	if err := set.Results(groups, e.results); err != nil {
		return failure.Settingf(e.key, "%w", err)
	}
	e.out.rows += len(groups)
	if e.out.rows < chunkRows {
		return nil
	}
	return e.flush()
}

func (e *emitter) flush() error {
	if e.out.rows == 0 {
		return nil
	}
	defer e.out.reset()
	if err := state.CheckSizes(e.keys); err != nil {
		return err
	}
	return e.next.push(&e.out)
}

// finished is a group on its way out.
type finished struct {
	key        []byte
	start, end int64
	set        *aggregate.Set
	group      int32
}

// addInOrder passes on groups of any shards by their end and their key, which no parallelism changes.
func (e *emitter) addInOrder(all []finished) error {
	var sorter radix.Sorter
	order := make([]radix.Item, len(all))
	for i, f := range all {
		order[i] = radix.Item{Key: radix.KeyOf(f.end), Value: uint64(i)}
	}
	sorter.Sort(order)
	radix.EachTie(order, 2, func(tied []radix.Item) {
		sorter.SortByBytes(tied, func(i uint64) []byte { return all[i].key })
	})
	var groups []int32
	for i, item := range order {
		f := &all[item.Value]
		e.addKey(f.key, f.start, f.end)
		groups = append(groups, f.group)
		if i+1 < len(all) && all[order[i+1].Value].set == f.set && len(groups) < chunkRows {
			continue
		}
		if err := e.addResults(f.set, groups); err != nil {
			return err
		}
		groups = groups[:0]
	}
	return nil
}

package operator

import (
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
)

// pasts holds, for each partition of a running step, what its later rows need of those that were written:
// how many there were, the cumulative aggregates, and the few that a frame or lag can still reach.
type pasts struct {
	state.Ledger
	table *state.Table
	plan  *plan.Plan
	step  *plan.Over
	// ids are the columns that calls read.
	ids        []int
	cumulative []*plan.OverCall
	// arrived counts the rows that the aggregates have seen.
	arrived [1]int64
	pastContent
}

type pastContent struct {
	keys keytable.Table
	all  []past
	// sets has one for each of the cumulative calls, with a group for each key.
	sets []*aggregate.Set
	// recent holds the rows that can be reached. Of all its rows, reachable still belong to a key.
	recent    chunk
	reachable int
}

type past struct {
	expiry int64
	// rows counts the partition's, and levels their distinct places in the order.
	rows, levels int64
	// start and end are its rows in recent.
	start, end int
}

const pastCounts = 2

func newPasts(o *over) *pasts {
	p := &pasts{plan: o.node.Plan, step: o.step, ids: o.step.Reads(), cumulative: o.step.Cumulative()}
	p.Ledger = state.NewLedger(o.part, func(id int32) int64 { return p.all[id].expiry })
	p.pastContent = p.newContent()
	long := schema.Of(schema.Long)
	columns := []state.Column{
		{Field: schema.Field{Name: "#rows", Type: long}}, {Field: schema.Field{Name: "#levels", Type: long}},
	}
	var calls []*aggregate.Call
	for _, call := range p.cumulative {
		calls = append(calls, call.Aggregate)
	}
	columns = append(columns, o.aggregateColumns(calls)...)
	for _, id := range p.ids {
		kept := o.keptColumns([]int{id}, slices.Index(o.step.Kept, id))[0]
		kept.Type = schema.ArrayOf(kept.Type)
		columns = append(columns, kept)
	}
	p.table = o.addTable(p, o.step.Partition, state.Layout{
		Suffix: ".past", Columns: columns, Arrivals: p.arrived[:], IsRevised: true,
	})
	return p
}

func (p *pasts) newContent() pastContent {
	content := pastContent{recent: newEmptyChunk(p.plan, p.ids)}
	for _, call := range p.cumulative {
		content.sets = append(content.sets, aggregate.NewSet([]*aggregate.Call{call.Aggregate}))
	}
	return content
}

func (p *pasts) intern(key []byte) int32 {
	id := p.keys.Intern(key, keytable.Hash(key))
	if int(id) == len(p.all) {
		p.all = append(p.all, past{expiry: state.Gone})
		for _, set := range p.sets {
			set.Grow(len(p.all))
		}
	}
	return id
}

// open returns the id of a key's past, which is to last until expiry, and whether it is new.
func (p *pasts) open(key []byte, expiry int64) (id int32, isNew bool) {
	id = p.intern(key)
	isNew = p.all[id].expiry == state.Gone
	if isNew {
		p.Add(id, expiry)
	}
	p.all[id].expiry = max(p.all[id].expiry, expiry)
	return id, isNew
}

// setRecent replaces the rows that a key's later ones can reach.
func (p *pasts) setRecent(id int32, from *chunk, rows []int32) {
	one := &p.all[id]
	p.reachable += len(rows) - (one.end - one.start)
	one.start, one.end = p.recent.rows, p.recent.rows+len(rows)
	p.recent.appendRows(from, p.ids, rows)
}

func (p *pasts) size() int {
	const pastSize = 40
	bytes := p.keys.Bytes() + pastSize*cap(p.all) + p.recent.size(p.ids)
	for _, set := range p.sets {
		bytes += set.Bytes()
	}
	return bytes
}

func (p *pasts) settle() error {
	p.Resize(p.size())
	return state.CheckSizes(p.recent.columns)
}

func (p *pasts) Save(w *state.Writer, all bool, watermark int64) error {
	states, lists := w.Columns[pastCounts:], w.Columns[pastCounts+len(p.sets):]
	for ids := range slices.Chunk(p.Open(all, watermark), chunkRows) {
		for _, id := range ids {
			one := &p.all[id]
			w.Add(p.keys.Key(id), 0, one.expiry)
			w.Columns[0].AppendInt(one.rows)
			w.Columns[1].AppendInt(one.levels)
			for i, list := range lists {
				list.Children[0].AppendRange(p.recent.columns[p.ids[i]], one.start, one.end)
				list.CloseList()
			}
		}
		for i, set := range p.sets {
			set.Export(ids, states[i:i+1])
		}
		if err := w.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (p *pasts) Load(rows *state.Rows, watermark int64) error {
	states, lists := rows.Columns[pastCounts:], rows.Columns[pastCounts+len(p.sets):]
	stored := newChunk(p.plan.Width())
	for i, id := range p.ids {
		stored.columns[id] = lists[i].Children[0]
	}
	var groups, taken, recent []int32
	for row, expiry := range rows.Expiries.Ints {
		if expiry <= watermark {
			continue
		}
		id, isNew := p.open(rows.Keys.BytesAt(row), expiry)
		if !isNew {
			continue
		}
		p.all[id].rows, p.all[id].levels = rows.Columns[0].Ints[row], rows.Columns[1].Ints[row]
		// There is always a column, that of the order.
		start, end := lists[0].Span(row)
		recent = appendSequence(recent[:0], start, end)
		p.setRecent(id, &stored, recent)
		groups = append(groups, id)
		taken = append(taken, int32(row))
	}
	for i, set := range p.sets {
		set.Merge(groups, taken, states[i:i+1], &aggregate.Scratch{})
	}
	return p.settle()
}

// End frees a past only where every frame is a range of time, and so no count or aggregate is lost.
func (p *pasts) End(watermark int64) {
	isSparse := p.Close(watermark, func(id int32) {
		p.reachable -= p.all[id].end - p.all[id].start
		p.all[id] = past{expiry: state.Gone}
	})
	if isSparse {
		p.dropKeys(watermark)
	}
	if 2*p.reachable < p.recent.rows {
		p.dropRows()
	}
}

func (p *pasts) Reset() {
	p.Report(0)
	p.Ledger, p.pastContent = state.NewLedger(p.Part, p.TimeOf), p.newContent()
}

func (p *pasts) dropKeys(watermark int64) {
	open, keys, all, ledger := p.Open(true, watermark), p.keys, p.all, p.Ledger
	p.keys, p.all, p.Ledger = keytable.Table{}, nil, state.NewLedger(ledger.Part, ledger.TimeOf)
	for _, old := range open {
		id, _ := p.open(keys.Key(old), all[old].expiry)
		p.all[id] = all[old]
	}
	p.Replace(&ledger, p.size())
}

func (p *pasts) dropRows() {
	kept := newEmptyChunk(p.plan, p.ids)
	for i := range p.all {
		one, start := &p.all[i], kept.rows
		kept.appendRange(&p.recent, p.ids, one.start, one.end)
		one.start, one.end = start, kept.rows
	}
	p.recent = kept
	p.Replace(&p.Ledger, p.size())
}

// setOf returns the accumulators of a cumulative call.
func (p *pasts) setOf(call *plan.OverCall) *aggregate.Set {
	return p.sets[slices.Index(p.cumulative, call)]
}

package operator

import (
	"slices"
	"sort"

	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
)

// frames lays whole partitions side by side, computes a step's calls over them, and passes the rows on.
type frames struct {
	node *graph.Node
	step *plan.Over
	// past is nil unless partitions go on from earlier batches.
	past    *pasts
	next    stage
	carried []int

	rows       chunk
	partitions []framed
	// peers gives, for each row, those of its partition that are level with it in the order.
	peers []rowRange
	out   chunk
}

// rowRange is the rows from start up to end.
type rowRange struct{ start, end int }

// framed is a partition among the rows. Those before first were written by earlier batches.
type framed struct {
	rowRange
	first int
	// before counts the rows that were, and id is the partition's in the pasts.
	before past
	id     int32
}

func newFrames(node *graph.Node, past *pasts, next stage) *frames {
	step := node.Step.(*plan.Over)
	return &frames{
		node: node, step: step, past: past, next: next, carried: common(step.Kept, node.Output),
		rows: newEmptyChunk(node.Plan, step.Kept), out: newChunk(node.Plan.Width()),
	}
}

// add takes a partition's new rows, in order. latest is the event time of the last.
func (f *frames) add(from *chunk, rows []int32, key []byte, latest int64) error {
	p := framed{rowRange: rowRange{start: f.rows.rows}}
	if f.past != nil {
		expiry := state.Never
		if f.step.Memory != plan.Forever {
			expiry = latest + f.step.Memory
		}
		p.id, _ = f.past.open(key, expiry)
		p.before = f.past.all[p.id]
		f.rows.appendRange(&f.past.recent, f.past.ids, p.before.start, p.before.end)
		for _, id := range f.step.Kept {
			f.rows.columns[id].AppendNulls(f.rows.rows - f.rows.columns[id].Len)
		}
	}
	p.first = f.rows.rows
	f.rows.appendRows(from, f.step.Kept, rows)
	p.end = f.rows.rows
	f.partitions = append(f.partitions, p)
	if f.rows.rows < chunkRows && f.rows.size(f.step.Kept) < chunkBytes {
		return nil
	}
	return f.flush()
}

func (f *frames) flush() error {
	if len(f.partitions) == 0 {
		return nil
	}
	if err := state.CheckSizes(f.rows.columns); err != nil {
		return err
	}
	f.findPeers()
	results := make([]*column.Vector, len(f.step.Calls))
	for i, call := range f.step.Calls {
		results[i] = column.New(f.node.Plan.Types[call.ID])
		if err := f.compute(call, results[i]); err != nil {
			return failure.Settingf(f.node.Plan.Key, "%w", err)
		}
	}
	if err := state.CheckSizes(results); err != nil {
		return err
	}
	if err := f.remember(); err != nil {
		return err
	}
	if err := f.write(results); err != nil {
		return err
	}
	f.rows.reset()
	f.partitions = f.partitions[:0]
	return nil
}

func (f *frames) findPeers() {
	f.peers = resized(f.peers, f.rows.rows)
	for _, p := range f.partitions {
		for start, end := p.start, p.start; start < p.end; start = end {
			end++
			for end < p.end && compareRows(f.step.Order, &f.rows, start, &f.rows, end) == 0 {
				end++
			}
			for row := start; row < end; row++ {
				f.peers[row] = rowRange{start, end}
			}
		}
	}
}

// write passes on the new rows. results has a value for each of them.
func (f *frames) write(results []*column.Vector) error {
	var rows []int32
	for _, p := range f.partitions {
		rows = appendSequence(rows, p.first, p.end)
	}
	for start := 0; start < len(rows); start += chunkRows {
		end := min(start+chunkRows, len(rows))
		f.out.gather(&f.rows, f.carried, rows[start:end])
		for i, call := range f.step.Calls {
			f.out.emptyLike(call.ID, results[i]).AppendRange(results[i], start, end)
		}
		if err := f.next.push(&f.out); err != nil {
			return err
		}
	}
	return nil
}

func (f *frames) column(n *expr.Node) *column.Vector {
	id, _ := n.ColumnID()
	return f.rows.columns[id]
}

// frameOf returns the rows that a call reads for one row. Its end may be before its start.
func (f *frames) frameOf(frame *plan.Frame, p framed, row int) rowRange {
	found := p.rowRange
	if !frame.Start.IsUnbounded {
		found.start = f.boundOf(frame, frame.Start, p, row).start
	}
	if !frame.End.IsUnbounded {
		found.end = f.boundOf(frame, frame.End, p, row).end
	}
	return found
}

// boundOf returns the rows that lie on a bound, or else the empty range where they would.
func (f *frames) boundOf(frame *plan.Frame, bound plan.Bound, p framed, row int) rowRange {
	if frame.ByRows {
		within := func(row int) int { return min(max(row, p.start), p.end) }
		return rowRange{within(row + bound.Rows), within(row + bound.Rows + 1)}
	}
	if bound.Limit == nil {
		return f.peers[row]
	}
	keys, limits := f.column(frame.Key), f.column(bound.Limit)
	order := func(other int) int { return compareBy(f.step.Order[0], keys, other, limits, row) }
	start := p.start + sort.Search(p.end-p.start, func(i int) bool { return order(p.start+i) >= 0 })
	end := start
	for end < p.end && order(end) == 0 {
		end = f.peers[end].end
	}
	return rowRange{start, end}
}

// remember notes in each partition's past what its later rows will need.
func (f *frames) remember() error {
	if f.past == nil {
		return nil
	}
	var reachable []int32
	for _, p := range f.partitions {
		one := &f.past.all[p.id]
		one.rows += int64(p.end - p.first)
		for row := p.first; row < p.end; row = f.peers[row].end {
			one.levels++
		}
		reachable = reachable[:0]
		for _, call := range f.step.Calls {
			reachable = f.appendReachable(reachable, call, p)
		}
		slices.Sort(reachable)
		f.past.setRecent(p.id, &f.rows, slices.Compact(reachable))
		f.past.Mark(p.id)
	}
	f.past.arrived[0] += int64(f.rows.rows)
	return f.past.settle()
}

// appendReachable appends the rows of a partition that a call may read for a later one.
func (f *frames) appendReachable(rows []int32, call *plan.OverCall, p framed) []int32 {
	if call.HasFrame() && !call.Frame.Start.IsUnbounded {
		return appendSequence(rows, f.frameOf(&call.Frame, p, p.end-1).start, p.end)
	}
	if call.HasFrame() && call.Frame.EndsBeforeRow() {
		// The last row tells the next batch where its frame ended.
		rows = appendSequence(rows, min(f.frameOf(&call.Frame, p, p.end-1).end, p.end-1), p.end)
	}
	if call.Value == nil {
		return rows
	}
	candidates := f.candidates(nil, call, p)
	if call.HasFrame() {
		return append(rows, candidates[:min(call.Number, len(candidates))]...)
	}
	return append(rows, candidates[max(len(candidates)+call.Number, 0):]...)
}

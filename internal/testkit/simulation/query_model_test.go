package simulation

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// Times in the model are seconds.
const (
	windowLength = 60
	noWatermark  = math.MinInt64 / 2
)

type group struct {
	start int64
	key   string
}

type totals struct{ n, sum int64 }

// row is a row of an output.
type row struct {
	W     int64  `parquet:"w,optional"`
	K     string `parquet:"k,optional"`
	N     int64  `parquet:"n,optional"`
	Total int64  `parquet:"total,optional"`
}

func (r row) String() string { return fmt.Sprint(r.W, " ", r.K, " ", r.N, " ", r.Total) }

// queryModel is one generation of one output, a record at a time. It knows nothing of the other outputs.
type queryModel struct {
	*output
	// read counts the files of each source that it has read or passed over.
	read   map[*source]int
	latest map[*source]int64
	// previous is the watermark of the batch before, which makes records late.
	previous, watermark int64
	// horizon is the latest event that the generation has missed. It writes no window that starts by then.
	horizon int64
	groups  map[group]totals
	changed map[group]bool
	// sides holds all that a join has taken. No record that is on time matches one that the engine may forget.
	sides [2][]record
	// unmatched holds the records of an outer join's first source that still wait for a match.
	unmatched []record
	rows      []row
}

// newQueryModel begins after the given files of each source, on a table that holds rows.
func newQueryModel(o *output, skipped map[*source]int, rows []row) *queryModel {
	q := &queryModel{
		output: o, read: map[*source]int{}, latest: map[*source]int64{}, watermark: noWatermark, horizon: noWatermark,
		groups: map[group]totals{}, rows: rows,
	}
	for _, s := range o.sources {
		q.read[s], q.latest[s] = skipped[s], noWatermark
		for _, r := range slices.Concat(s.files[:skipped[s]]...) {
			if !r.broken && !r.future {
				q.horizon = max(q.horizon, r.time)
			}
		}
	}
	return q
}

// nextWatermark follows the slowest source.
func (q *queryModel) nextWatermark(e *edit) int64 {
	return max(q.watermark, slices.Min(slices.Collect(maps.Values(q.latest)))-e.delay)
}

// batch reads each source up to its end, and returns the rejects.
func (q *queryModel) batch(id int64, e *edit, watermark int64, ends map[*source]int) (rejects []string) {
	q.previous, q.watermark, q.changed = q.watermark, watermark, map[group]bool{}
	for _, s := range q.sources {
		for ; q.read[s] < ends[s]; q.read[s]++ {
			for i, r := range s.files[q.read[s]] {
				reason := q.add(s, r, e)
				if reason == "" {
					continue
				}
				rejects = append(rejects, rejectRow{
					Batch: id, Reason: reason, Source: e.nameOfSource(s), Output: e.nameOfOutput(q.output),
					Position: &position{File: fileName(q.read[s]), Line: int64(i + 1)},
				}.String())
			}
		}
	}
	q.emit(e)
	return rejects
}

// add returns why the record is rejected, if it is.
func (q *queryModel) add(s *source, r record, e *edit) string {
	switch {
	case r.broken:
		return "malformed"
	case r.value == e.filteredBy(q.output):
		return ""
	case r.future:
		return "future"
	}
	q.latest[s] = max(q.latest[s], r.time)
	g := group{r.time - r.time%windowLength, r.key}
	switch {
	case q.mode == passThrough:
		q.rows = append(q.rows, row{r.time, r.key, 1, r.value * e.factor})
	case q.mode == join && r.time <= q.previous:
		return "late"
	case q.mode == join:
		q.match(slices.Index(q.sources, s), r, e)
	case q.mode != complete && g.start+windowLength <= q.previous:
		return "late"
	default:
		q.groups[g] = totals{q.groups[g].n + 1, q.groups[g].sum + r.value}
		q.changed[g] = true
	}
	return ""
}

func (q *queryModel) match(side int, r record, e *edit) {
	q.sides[side] = append(q.sides[side], r)
	if side == 0 && q.isOuter {
		q.unmatched = append(q.unmatched, r)
	}
	for _, other := range q.sides[1-side] {
		a, b := r, other
		if side == 1 {
			a, b = other, r
		}
		if a.key == b.key && a.time <= b.time && b.time <= a.time+windowLength {
			q.rows = append(q.rows, row{a.time, a.key, b.time, (a.value + b.value) * e.factor})
			q.unmatched = slices.DeleteFunc(q.unmatched, func(waiting record) bool { return waiting == a })
		}
	}
}

func (q *queryModel) emitUnmatched() {
	isOver := func(r record) bool { return r.time+windowLength < q.watermark }
	for _, r := range q.unmatched {
		if isOver(r) {
			q.rows = append(q.rows, row{W: r.time, K: r.key}) // A null reads as 0.
		}
	}
	q.unmatched = slices.DeleteFunc(q.unmatched, isOver)
}

func (q *queryModel) emit(e *edit) {
	q.emitUnmatched()
	if q.mode == complete {
		q.rows = nil
	}
	for g, t := range q.groups {
		isClosed := q.mode != complete && g.start+windowLength <= q.watermark
		if isClosed {
			delete(q.groups, g)
		}
		isDue := q.mode == complete || q.mode == update && q.changed[g] || q.mode == appendWindows && isClosed
		if !isDue || g.start <= q.horizon {
			continue
		}
		if q.mode == update {
			q.rows = slices.DeleteFunc(q.rows, func(old row) bool { return old.W == g.start && old.K == g.key })
		}
		q.rows = append(q.rows, row{g.start, g.key, t.n, t.sum * e.factor})
	}
}

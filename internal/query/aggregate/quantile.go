package aggregate

import (
	"math"
	"slices"
	"sync"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/radix"
	"lakehouse.example/ingest/internal/value/schema"
)

// sample stands for weight values up to and including its own. Its rank is the
// sum of the weights so far, or at most slack more.
type sample struct {
	value         float64
	weight, slack int64
}

// summary is a Greenwald-Khanna summary. Unlike the sketches in libraries it
// gives what Spark promises: one of the input's own values, within count/accuracy
// ranks of the true one, the same on every run, and exact for small groups.
type summary struct {
	samples []sample
	// pending are values not yet among the samples.
	pending []float64
}

// sortScratch is working memory that all summaries share.
type sortScratch struct {
	sorter        radix.Sorter
	items         []radix.Item
	fresh, merged []sample
}

var sortScratches = sync.Pool{New: func() any { return new(sortScratch) }}

// sorted lends a summary's samples with the pending values among them.
func (w *sortScratch) sorted(s *summary) []sample {
	w.items, w.fresh = w.items[:0], w.fresh[:0]
	for _, value := range s.pending {
		w.items = append(w.items, radix.Item{Key: orderOf(value), Value: math.Float64bits(value)})
	}
	w.sorter.Sort(w.items)
	for _, item := range w.items {
		w.fresh = append(w.fresh, sample{value: math.Float64frombits(item.Value), weight: 1})
	}
	w.merged = interleave(w.merged[:0], s.samples, w.fresh)
	return w.merged
}

// orderOf returns a number that sorts as a value does in SQL, with NaN last.
func orderOf(value float64) uint64 {
	if math.IsNaN(value) {
		return math.MaxUint64
	}
	bits := math.Float64bits(value)
	return bits ^ (uint64(int64(bits)>>63) | 1<<63)
}

// interleave appends the merge of two summaries. A sample's rank in the other is only as
// certain as that of the next sample there.
func interleave(merged, a, b []sample) []sample {
	for len(a) > 0 && len(b) > 0 {
		if column.CompareFloats(b[0].value, a[0].value) < 0 {
			a, b = b, a
		}
		next := a[0]
		next.slack += b[0].weight + b[0].slack - 1
		merged, a = append(merged, next), a[1:]
	}
	return append(append(merged, a...), b...)
}

func totalWeight(samples []sample) (total int64) {
	for _, s := range samples {
		total += s.weight
	}
	return total
}

// thin drops, in place, the samples that the accuracy can spare, but never the least or the greatest.
func thin(samples []sample, accuracy int64) []sample {
	widest := 2 * totalWeight(samples) / accuracy
	kept := samples[:0]
	for _, s := range samples {
		last := len(kept) - 1
		if last > 0 && kept[last].weight+s.weight+s.slack < widest {
			s.weight += kept[last].weight
			kept = kept[:last]
		}
		kept = append(kept, s)
	}
	return kept
}

// quantile returns the sample whose rank is surely nearest to the wanted one.
func quantile(samples []sample, fraction float64) float64 {
	wanted := int64(math.Ceil(fraction * float64(totalWeight(samples))))
	best, leastError, rank := 0.0, int64(math.MaxInt64), int64(0)
	for _, s := range samples {
		rank += s.weight
		worst := max(wanted-rank, rank+s.slack-wanted)
		if worst < leastError {
			best, leastError = s.value, worst
		}
	}
	return best
}

// exactQuantile narrows down the values by one byte of their order at a time, which is quicker than sorting them.
func (w *sortScratch) exactQuantile(values []float64, fraction float64) float64 {
	rank := max(int(math.Ceil(fraction*float64(len(values))))-1, 0)
	w.items = w.items[:0]
	for _, value := range values {
		w.items = append(w.items, radix.Item{Key: orderOf(value), Value: math.Float64bits(value)})
	}
	return math.Float64frombits(radix.Select(w.items, rank).Value)
}

// quantileSketcher is percentile_approx.
type quantileSketcher struct {
	cells[summary]
	fractions []float64
	accuracy  int64
	held      int
}

func (s *summary) size() int { return 24*cap(s.samples) + 8*cap(s.pending) }

func (q *quantileSketcher) add(groups, rows []int32, args []*column.Vector, _ int64) {
	for i, group := range groups {
		q.insert(&q.cells[group], asFloat(args[0], int(rows[i])))
	}
}

func (q *quantileSketcher) insert(s *summary, value float64) {
	if len(s.pending) == cap(s.pending) {
		q.held -= s.size()
		s.pending = slices.Grow(s.pending, len(s.pending)/2+1)
		q.held += s.size()
	}
	s.pending = append(s.pending, value)
	// Fewer values than twice the accuracy cannot be thinned much, and take less room as they are.
	const shortestRun = 1024
	if len(s.pending) >= max(shortestRun, len(s.samples)) &&
		(len(s.samples) > 0 || int64(len(s.pending)/2) >= q.accuracy) {
		q.absorbPending(s)
	}
}

func (q *quantileSketcher) absorbPending(s *summary) {
	w := sortScratches.Get().(*sortScratch)
	defer sortScratches.Put(w)
	q.held -= s.size()
	s.samples = append(s.samples[:0], thin(w.sorted(s), q.accuracy)...)
	s.pending = s.pending[:0]
	q.held += s.size()
}

func asFloat(v *column.Vector, row int) float64 {
	switch v.Layout {
	case column.FloatLayout:
		return v.Floats[row]
	case column.DecimalLayout:
		return decimal.ToFloat(v.Decimals[row], v.Type.Scale, 64)
	default:
		return float64(v.Ints[row])
	}
}

// stateType is a list of samples, where a weight of 0 marks a pending value.
func (*quantileSketcher) stateType() schema.Type {
	return schema.ArrayOf(
		schema.StructOf(field("value", doubleType), field("weight", longType), field("slack", longType)))
}

func (q *quantileSketcher) export(groups []int32, states *column.Vector) {
	elements := states.Children[0]
	values := elements.Children[0]
	weights := elements.Children[1]
	slacks := elements.Children[2]
	for _, group := range groups {
		s := &q.cells[group]
		for _, one := range s.samples {
			values.AppendFloat(one.value)
			weights.AppendInt(one.weight)
			slacks.AppendInt(one.slack)
		}
		values.Floats = append(values.Floats, s.pending...)
		values.Len += len(s.pending)
		weights.AppendInts(0, len(s.pending))
		slacks.AppendInts(0, len(s.pending))
		elements.Len = values.Len
		states.CloseList()
	}
}

func (q *quantileSketcher) merge(groups, rows []int32, states *column.Vector) {
	parts := states.Children[0].Children
	values, weights, slacks := parts[0].Floats, parts[1].Ints, parts[2].Ints
	for i, group := range groups {
		s := &q.cells[group]
		next, end := states.Span(int(rows[i]))
		var others []sample
		for ; next < end && weights[next] > 0; next++ {
			others = append(others, sample{values[next], weights[next], slacks[next]})
		}
		q.held -= s.size()
		if len(s.samples) == 0 {
			s.samples = others
		} else if len(others) > 0 {
			s.samples = slices.Clone(thin(interleave(nil, s.samples, others), q.accuracy))
		}
		q.held += s.size()
		for _, value := range values[next:end] {
			q.insert(s, value)
		}
	}
}

func (q *quantileSketcher) result(groups []int32, out *column.Vector) error {
	w := sortScratches.Get().(*sortScratch)
	defer sortScratches.Put(w)
	for _, group := range groups {
		if s := &q.cells[group]; len(s.samples) == 0 && len(q.fractions) == 1 {
			appendQuantiles(out, len(s.pending) == 0, q.fractions, func(fraction float64, out *column.Vector) {
				appendFromFloat(out, w.exactQuantile(s.pending, fraction))
			})
			continue
		}
		samples := w.sorted(&q.cells[group])
		appendQuantiles(out, len(samples) == 0, q.fractions, func(fraction float64, out *column.Vector) {
			appendFromFloat(out, quantile(samples, fraction))
		})
	}
	return nil
}

func appendFromFloat(out *column.Vector, value float64) {
	switch {
	case out.Layout == column.FloatLayout:
		out.AppendFloat(value)
	case out.Layout == column.IntLayout && value >= math.MaxInt64:
		out.AppendInt(math.MaxInt64)
	case out.Layout == column.IntLayout:
		out.AppendInt(int64(value))
	default:
		if unscaled, fits := decimal.FromFloat(value, out.Type.Precision, out.Type.Scale); fits {
			out.AppendDecimal(unscaled)
		} else {
			out.AppendNull()
		}
	}
}

func (q *quantileSketcher) bytes() int { return q.cells.bytes() + q.held }

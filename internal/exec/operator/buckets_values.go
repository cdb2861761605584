package operator

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
)

// bucketValues is the table of the values that one call keeps, such as a set or a list. Each is an entry, so a batch
// saves only those that it adds. In memory they are in the buckets' accumulators.
type bucketValues struct {
	buckets *buckets
	table   *state.Table
	// calls are those that keep the same values, as sum and try_sum may.
	calls []int
}

func valuesSuffix(column string) string {
	return fmt.Sprintf(".values-%.6x", sha256.Sum256([]byte(column)))
}

// addValues takes a call that keeps its values, and its column in the table of the groups.
func (b *buckets) addValues(index int, name string) {
	call, suffix := b.step.Calls[index], valuesSuffix(name)
	if same := slices.IndexFunc(b.values, func(v *bucketValues) bool { return v.table.Suffix == suffix }); same >= 0 {
		b.values[same].calls = append(b.values[same].calls, index)
		return
	}
	layout := state.Layout{
		Suffix: suffix, StoredSuffix: valuesSuffix(cmp.Or(b.node.State.Fit.Renamed[name], name)),
		Numbering: state.ByPeriod, Subkey: positionSubkey, IsDetail: true,
	}
	if !call.KeepsRepeats() {
		layout.Subkey, layout.FindsEntries = valueSubkey, true
	}
	for _, field := range call.ValueFields() {
		layout.Columns = append(layout.Columns, state.Column{Field: field})
	}
	v := &bucketValues{buckets: b, calls: []int{index}}
	v.table, b.values = b.addTable(v, plan.KeysOf(b.step), layout), append(b.values, v)
}

func positionSubkey(dst []byte, columns []*column.Vector, row int) []byte {
	return state.AppendNumber(dst, columns[0].Ints[row])
}

func valueSubkey(dst []byte, columns []*column.Vector, row int) []byte {
	return column.AppendRowKey(dst, columns[1:], row)
}

// eachOpen visits the buckets that outlast a watermark.
func (v *bucketValues) eachOpen(watermark int64, visit func(id int64, k *bucket)) {
	for _, shard := range v.buckets.shards {
		for id, k := range shard {
			if k.expiry > watermark {
				visit(id, k)
			}
		}
	}
}

// Count leaves the memory to the groups.
func (v *bucketValues) Count(watermark int64) (counts state.Counts) {
	v.eachOpen(state.Beginning, func(_ int64, k *bucket) {
		values := k.set.Values(v.calls[0])
		own := int64(values.Len() - values.Repeats())
		if k.expiry <= watermark {
			counts.Removed += own
			return
		}
		counts.Held, counts.Changed = counts.Held+own, counts.Changed+own-int64(values.FirstUnsaved())
	})
	return counts
}

func (v *bucketValues) Save(w *state.Writer, all bool, watermark int64) (err error) {
	v.eachOpen(watermark, func(id int64, k *bucket) {
		first := k.set.Values(v.calls[0]).FirstUnsaved()
		if all {
			first = 0
		}
		if err == nil {
			err = v.saveBucket(w, id, k, first)
		}
	})
	return err
}

func (v *bucketValues) saveBucket(w *state.Writer, id int64, k *bucket, first int) error {
	// Values may be wide.
	const together = 256
	values := k.set.Values(v.calls[0])
	var numbers, groups []int32
	for start := first; start < values.Len(); start += together {
		numbers, groups = numbers[:0], groups[:0]
		for number := start; number < min(start+together, values.Len()); number++ {
			if group, counts := values.Group(number); counts {
				numbers = append(numbers, int32(number))
				groups = append(groups, group)
			}
		}
		w.AddKeys(&k.keys, groups, id, k.expiry)
		values.Export(numbers, w.Columns)
		if err := w.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// Load comes after that of the groups.
func (v *bucketValues) Load(rows *state.Rows, _ int64) error {
	b := v.buckets
	for row, id := range rows.Starts.Ints {
		key := rows.Keys.BytesAt(row)
		hash := keytable.Hash(key)
		k := b.bucket(b.shardOf(hash), id, rows.Expiries.Ints[row])
		group := k.keys.Find(key, hash)
		if group < 0 {
			return state.ErrMalformed
		}
		v.restore(k, group, rows, row)
		k.set.Values(v.calls[0]).MarkSaved()
	}
	v.eachOpen(state.Beginning, func(_ int64, k *bucket) { k.Report(k.size()) })
	return nil
}

func (v *bucketValues) restore(k *bucket, group int32, rows *state.Rows, row int) {
	for _, call := range v.calls {
		k.set.Values(call).Restore(group, rows.Columns, row)
	}
}

func (v *bucketValues) End(watermark int64) {
	v.eachOpen(watermark, func(_ int64, k *bucket) { k.set.Values(v.calls[0]).MarkSaved() })
}

// Reset is left to the groups.
func (*bucketValues) Reset() {}

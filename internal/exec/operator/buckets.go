package operator

import (
	"cmp"
	"maps"
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/keytable"
)

// buckets holds groups by stretch of time, so that a stretch is freed whole. A
// bucket is a window's pane, a calendar unit, one instant, or all of time.
type buckets struct {
	*grouping
	// window is nil unless the buckets are panes.
	window *panes
	// shards holds each shard's buckets by their id: a pane's start, or else the period's end.
	shards []map[int64]*bucket
	// newest holds the id of the bucket that each shard made last.
	newest   []int64
	emitting []int32
	// values has a table for each call that keeps its values.
	values []*bucketValues
	// firstOpen is the id of the first bucket in the files that outlasts the batch, or state.Never.
	firstOpen int64
}

type bucket struct {
	state.Account
	expiry  int64
	keys    keytable.Table
	set     *aggregate.Set
	changes state.Changes
	// before is the id of the bucket that was made before this one, and reserved says that this one has room for
	// as many groups.
	before   int64
	reserved bool
}

func newBuckets(g *grouping) *buckets {
	b := &buckets{grouping: g, newest: make([]int64, g.shards())}
	if g.step.Period != nil {
		b.window = (*panes)(g.step.Period.Window)
	}
	for range g.shards() {
		b.shards = append(b.shards, map[int64]*bucket{})
	}
	return b
}

func (b *buckets) addTables() *state.Table {
	whole := b.aggregateColumns(b.step.Calls)
	keys := plan.KeysOf(b.step)
	brief := slices.Clone(whole)
	for i, call := range b.step.Calls {
		brief[i].Type = call.BriefType()
	}
	groups := b.addTable(b, keys, state.Layout{
		Numbering: state.ByPeriod, Columns: brief, Format1Columns: whole, Arrivals: b.arrivals,
	})
	for i, call := range b.step.Calls {
		if call.ValueFields() != nil {
			b.addValues(i, whole[i].Name)
		}
	}
	return groups
}

// span is the times from start up to end, which share a bucket.
type span struct {
	start, end int64
	id, expiry int64
}

func (b *buckets) spanAt(t int64) span {
	switch period := b.step.Period; {
	case b.window != nil:
		start, end := b.window.around(t)
		return span{start, end, start, b.expiry(b.window.lastStart(t) + b.window.Length)}
	case period.Unit != nil:
		end := datetime.EndOf(t, *period.Unit, b.node.Plan.Zone)
		// Around a clock change, a unit's times need not be contiguous.
		return span{t, min(end, t+datetime.MicrosPerMinute), end, b.expiry(end)}
	default:
		return span{t, t + 1, t, b.expiry(t)}
	}
}

// allTime is the one bucket of an aggregate without a period.
var allTime = span{id: state.Never, expiry: state.Never}

func (b *buckets) bucket(shard int, id, expiry int64) *bucket {
	found := b.shards[shard][id]
	if found == nil {
		found = &bucket{expiry: expiry, set: aggregate.NewSet(b.step.Calls), before: b.newest[shard]}
		found.Part = b.part
		b.shards[shard][id], b.newest[shard] = found, id
	}
	return found
}

// reserve supposes that a bucket which is filling will grow as large as the one
// before it. Growing by steps would copy each group five times.
func (k *bucket) reserve(shard map[int64]*bucket) {
	const fewest, share = 1024, 8
	if shard[k.before] == nil {
		return
	}
	k.set.ReserveLike(shard[k.before].set, fewest, share)
	held := k.keys.Len()
	if k.reserved || held < fewest {
		return
	}
	if expected := shard[k.before].keys.Len(); held < expected && held*share >= expected {
		expected += expected / 16
		k.keys.Reserve(expected)
		k.set.Grow(expected)
		k.reserved = true
	}
}

// grow makes room for the keys that were just interned.
func (k *bucket) grow() {
	k.set.Grow(k.keys.Len())
	k.changes.Grow(k.keys.Len())
}

func (k *bucket) size() int {
	const overhead = 400
	return overhead + k.keys.Bytes() + k.set.Bytes() + k.changes.Bytes()
}

// groups appends the ids of all groups, or of those that changed.
func (k *bucket) groups(ids []int32, all bool) []int32 {
	if all {
		return appendSequence(ids, 0, k.keys.Len())
	}
	k.changes.Each(func(id int32) { ids = append(ids, id) })
	return ids
}

// begin gives an aggregate without keys its row, which it has even without input.
func (b *buckets) begin() {
	if b.hasOneGroup() && !b.isSpilled() {
		b.touchOnlyGroup()
	}
}

func (b *buckets) hasOneGroup() bool { return len(b.step.Keys) == 0 && b.step.Period == nil }

func (b *buckets) touchOnlyGroup() *bucket {
	hash := keytable.Hash(nil)
	only := b.bucket(b.shardOf(hash), allTime.id, allTime.expiry)
	only.keys.Intern(nil, hash)
	only.grow()
	only.changes.Mark(0)
	return only
}

// ids returns the ids of the buckets that match, ascending.
func (b *buckets) ids(matches func(*bucket) bool) (ids []int64) {
	for _, shard := range b.shards {
		for id, k := range shard {
			if matches(k) {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (b *buckets) nextClose(watermark int64) int64 {
	first := state.Never
	if b.isSpilled() {
		first = b.firstOpen
	}
	for _, shard := range b.shards {
		for id := range shard {
			first = min(first, id)
		}
	}
	if b.window == nil || first == state.Never {
		return first
	}
	return b.window.firstStart(max(first, watermark)) + b.window.Length
}

func (b *buckets) lastClose() int64 {
	if b.isSpilled() {
		return b.table.LastDue()
	}
	last := state.Beginning
	for _, shard := range b.shards {
		for _, k := range shard {
			last = max(last, k.expiry)
		}
	}
	return last
}

func (b *buckets) Count(watermark int64) (c state.Counts) {
	for _, shard := range b.shards {
		for _, k := range shard {
			if k.expiry <= watermark {
				c.Removed += int64(k.keys.Len())
				continue
			}
			c.Held, c.Bytes = c.Held+int64(k.keys.Len()), c.Bytes+k.Bytes()
			c.Changed += k.changes.Count()
		}
	}
	return c
}

func (b *buckets) End(watermark int64) {
	for _, shard := range b.shards {
		for id, k := range shard {
			k.changes.Clear()
			if k.expiry <= watermark {
				k.Report(0)
				delete(shard, id)
			}
		}
	}
}

func (b *buckets) Reset() { b.End(state.Never) }

func (b *buckets) Save(w *state.Writer, all bool, watermark int64) error {
	var ids []int32
	for _, shard := range b.shards {
		for _, id := range slices.Sorted(maps.Keys(shard)) {
			k := shard[id]
			if k.expiry <= watermark {
				continue
			}
			ids = k.groups(ids[:0], all)
			for groups := range slices.Chunk(ids, chunkRows) {
				w.AddKeys(&k.keys, groups, id, k.expiry)
				k.set.Brief().Export(groups, w.Columns)
				if err := w.Flush(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (b *buckets) Load(rows *state.Rows, watermark int64) error {
	type additions struct{ groups, rows []int32 }
	added := map[*bucket]*additions{}
	for row, expiry := range rows.Expiries.Ints {
		if expiry <= watermark {
			continue
		}
		key := rows.Keys.BytesAt(row)
		hash := keytable.Hash(key)
		k := b.bucket(b.shardOf(hash), rows.Starts.Ints[row], expiry)
		known := k.keys.Len()
		if group := k.keys.Intern(key, hash); int(group) == known {
			to := cmp.Or(added[k], &additions{})
			to.groups, to.rows, added[k] = append(to.groups, group), append(to.rows, int32(row)), to
		}
	}
	var scratch aggregate.Scratch
	for k, to := range added {
		k.grow()
		set := k.set
		if !rows.IsFormat1 {
			set = set.Brief()
		}
		set.Merge(to.groups, to.rows, rows.Columns, &scratch)
		k.Report(k.size())
	}
	return nil
}

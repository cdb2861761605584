package operator

import (
	"cmp"
	"maps"
	"slices"

	"lakehouse.example/ingest/internal/query/aggregate"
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
	newest []int64
}

type bucket struct {
	account
	expiry int64
	keys   keytable.Table
	set    *aggregate.Set
	// changed marks the groups that the batch added to, and touched whether there are any.
	changed []bool
	touched bool
	// before is the id of the bucket that was made before this one, and reserved says that this one has room for as many groups.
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
		end := datetime.EndOf(t, *period.Unit, b.engine.plan.Zone)
		// Around a clock change, a unit's times need not be contiguous.
		return span{t, min(end, t+datetime.MicrosPerMinute), end, b.expiry(end)}
	default:
		return span{t, t + 1, t, b.expiry(t)}
	}
}

// allTime is the one bucket of an aggregate without a period.
var allTime = span{id: Never, expiry: Never}

func (b *buckets) bucket(shard int, id, expiry int64) *bucket {
	found := b.shards[shard][id]
	if found == nil {
		found = &bucket{expiry: expiry, set: aggregate.NewSet(b.step.Calls), before: b.newest[shard]}
		b.shards[shard][id], b.newest[shard] = found, id
	}
	return found
}

// reserve supposes that a bucket which is filling will grow as large as the one
// before it. Growing by steps would copy each group five times.
func (k *bucket) reserve(shard map[int64]*bucket) {
	const fewest, share = 1024, 8
	held := k.keys.Len()
	if k.reserved || held < fewest || shard[k.before] == nil {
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
	k.changed = append(k.changed, make([]bool, k.keys.Len()-len(k.changed))...)
}

func (k *bucket) size() int {
	const overhead = 400
	return overhead + k.keys.Bytes() + k.set.Bytes() + cap(k.changed)
}

// groups appends the ids of all groups, or of those that changed.
func (k *bucket) groups(ids []int32, all bool) []int32 {
	if all {
		return appendSequence(ids, 0, k.keys.Len())
	}
	for id := 0; k.touched && id < len(k.changed); id++ {
		if k.changed[id] {
			ids = append(ids, int32(id))
		}
	}
	return ids
}

// begin gives an aggregate without keys its row, which it has even without input.
func (b *buckets) begin() {
	if len(b.step.Keys) > 0 || b.step.Period != nil {
		return
	}
	hash := keytable.Hash(nil)
	only := b.bucket(b.shardOf(hash), allTime.id, allTime.expiry)
	only.keys.Intern(nil, hash)
	only.grow()
	only.changed[0], only.touched = true, true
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

func (b *buckets) open(watermark int64) Open {
	open := noneOpen
	for _, shard := range b.shards {
		for id, k := range shard {
			if k.expiry <= watermark {
				continue
			}
			next := k.expiry
			if b.window != nil {
				next = b.window.firstStart(max(id, watermark)) + b.window.Length
			}
			open.FirstEnd, open.LastEnd = min(open.FirstEnd, next), max(open.LastEnd, k.expiry)
		}
	}
	return open
}

func (b *buckets) count(watermark int64) (c Counts) {
	for _, shard := range b.shards {
		for _, k := range shard {
			if k.expiry <= watermark {
				continue
			}
			c.Held, c.Bytes = c.Held+int64(k.keys.Len()), c.Bytes+k.bytes
			for id := 0; k.touched && id < len(k.changed); id++ {
				if k.changed[id] {
					c.Changed++
				}
			}
		}
	}
	return c
}

func (b *buckets) end(watermark int64) {
	for _, shard := range b.shards {
		for id, k := range shard {
			if k.expiry <= watermark {
				k.shrink(&b.engine.memory, aggregatePart, 0)
				delete(shard, id)
			} else if k.touched {
				clear(k.changed)
				k.touched = false
			}
		}
	}
}

func (b *buckets) save(w *stateWriter, snapshot bool, watermark int64) error {
	var ids []int32
	for _, shard := range b.shards {
		for _, id := range slices.Sorted(maps.Keys(shard)) {
			k := shard[id]
			if k.expiry <= watermark {
				continue
			}
			ids = k.groups(ids[:0], snapshot)
			for groups := range slices.Chunk(ids, chunkRows) {
				for _, group := range groups {
					w.add(k.keys.Key(group), id, k.expiry)
				}
				k.set.Export(groups, w.aggregates)
				if err := w.flushIfFull(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (b *buckets) load(rows *stateRows, watermark int64) error {
	type additions struct{ groups, rows []int32 }
	added := map[*bucket]*additions{}
	for row, expiry := range rows.expiries.Ints {
		if expiry <= watermark {
			continue
		}
		key := rows.keys.BytesAt(row)
		hash := keytable.Hash(key)
		k := b.bucket(b.shardOf(hash), rows.starts.Ints[row], expiry)
		known := k.keys.Len()
		if group := k.keys.Intern(key, hash); int(group) == known {
			to := cmp.Or(added[k], &additions{})
			to.groups, to.rows, added[k] = append(to.groups, group), append(to.rows, int32(row)), to
		}
	}
	var scratch aggregate.Scratch
	for k, to := range added {
		k.grow()
		k.set.Merge(to.groups, to.rows, rows.aggregates, &scratch)
		if err := k.settle(&b.engine.memory, aggregatePart, k.size()); err != nil {
			return err
		}
	}
	return nil
}

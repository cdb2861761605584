package operator

import (
	"slices"

	"lakehouse.example/ingest/internal/spec"
)

func (b *buckets) emit(to *emitter) error {
	after, upTo := b.emitted()
	all := b.mode != spec.Update
	wanted := b.ids(func(k *bucket) bool { return all || k.changes.Any() })
	if b.isSliding() {
		return b.emitSliding(to, wanted, after, upTo)
	}
	var shards []*bucket
	for _, id := range wanted {
		end := b.endOf(id)
		if end <= after || end > upTo {
			continue
		}
		shards = shards[:0]
		for _, shard := range b.shards {
			if shard[id] != nil {
				shards = append(shards, shard[id])
			}
		}
		if err := b.emitPeriod(to, shards, all, id, end); err != nil {
			return err
		}
	}
	return nil
}

// endOf returns the end of the period that is one bucket.
func (b *buckets) endOf(id int64) int64 {
	if b.window != nil {
		return id + b.window.Length
	}
	return id
}

func (b *buckets) isSliding() bool { return b.window != nil && b.window.Slide < b.window.Length }

// emitPeriod passes on the groups of one period, or those of them that changed.
func (b *buckets) emitPeriod(to *emitter, shards []*bucket, all bool, start, end int64) error {
	var ordered []finished
	for _, k := range shards {
		b.emitting = k.groups(b.emitting[:0], all)
		if b.node.IsOrdered {
			ordered = slices.Grow(ordered, len(b.emitting))
		}
		for groups := range slices.Chunk(b.emitting, chunkRows) {
			if b.node.IsOrdered {
				for _, group := range groups {
					ordered = append(ordered, finished{k.keys.Key(group), start, end, k.set, group})
				}
				continue
			}
			to.addKeys(&k.keys, groups, start, end)
			if err := to.addResults(k.set, groups); err != nil {
				return err
			}
		}
	}
	return to.addInOrder(ordered)
}

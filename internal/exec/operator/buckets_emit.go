package operator

import (
	"slices"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
)

func (b *buckets) emit(to *emitter) error {
	after, upTo := b.emitted()
	all := b.mode != spec.Update
	wanted := b.ids(func(k *bucket) bool { return all || k.touched })
	if b.window != nil && b.window.Slide < b.window.Length {
		return b.emitSliding(to, wanted, after, upTo)
	}
	var groups []int32
	for _, id := range wanted {
		end := id
		if b.window != nil {
			end += b.window.Length
		}
		for _, shard := range b.shards {
			if k := shard[id]; k != nil && end > after && end <= upTo {
				groups = k.groups(groups[:0], all)
				if err := emitGroups(to, k, groups, id, end); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func emitGroups(to *emitter, k *bucket, groups []int32, start, end int64) error {
	for some := range slices.Chunk(groups, chunkRows) {
		for _, group := range some {
			to.addKey(k.keys.Key(group), start, end)
		}
		if err := to.addResults(k.set, some); err != nil {
			return err
		}
	}
	return nil
}

// emitSliding builds each window that holds a wanted pane.
func (b *buckets) emitSliding(to *emitter, wanted []int64, after, upTo int64) error {
	starts := b.ids(func(*bucket) bool { return true })
	w := windowBuilder{calls: b.step.Calls, states: b.newStates()}
	var members []*bucket
	for start := range b.window.windows(wanted, after, upTo) {
		end := start + b.window.Length
		from, _ := slices.BinarySearch(starts, start)
		until, _ := slices.BinarySearch(starts, end)
		for _, shard := range b.shards {
			members = members[:0]
			for _, id := range starts[from:until] {
				if k := shard[id]; k != nil {
					members = append(members, k)
				}
			}
			if b.mode == spec.Update {
				w.combineChanged(members)
			} else {
				w.combineAll(members)
			}
			w.from = w.window.groups(w.from[:0], true)
			if err := emitGroups(to, &w.window, w.from, start, end); err != nil {
				return err
			}
		}
	}
	return nil
}

// windowBuilder merges one shard's panes into a window.
type windowBuilder struct {
	calls  []*aggregate.Call
	window bucket
	// Group from[i] of a pane goes into group into[i] of the window.
	from, into []int32
	hashes     []uint64
	states     []*column.Vector
	sequence   []int32
	scratch    aggregate.Scratch
}

func (w *windowBuilder) reset() {
	w.window.keys.Reset()
	w.window.set = aggregate.NewSet(w.calls)
}

func (w *windowBuilder) combineAll(members []*bucket) {
	w.reset()
	for _, pane := range members {
		w.from, w.into = pane.groups(w.from[:0], true), w.into[:0]
		for _, group := range w.from {
			key := pane.keys.Key(group)
			w.into = append(w.into, w.window.keys.Intern(key, keytable.Hash(key)))
		}
		w.merge(pane)
	}
}

// combineChanged takes only the keys that the batch added to.
func (w *windowBuilder) combineChanged(members []*bucket) {
	w.reset()
	w.hashes = w.hashes[:0]
	for _, pane := range members {
		w.from = pane.groups(w.from[:0], false)
		for _, group := range w.from {
			key := pane.keys.Key(group)
			if hash := keytable.Hash(key); int(w.window.keys.Intern(key, hash)) == len(w.hashes) {
				w.hashes = append(w.hashes, hash)
			}
		}
	}
	for _, pane := range members {
		w.from, w.into = w.from[:0], w.into[:0]
		for id, hash := range w.hashes {
			if group := pane.keys.Find(w.window.keys.Key(int32(id)), hash); group >= 0 {
				w.from, w.into = append(w.from, group), append(w.into, int32(id))
			}
		}
		w.merge(pane)
	}
}

func (w *windowBuilder) merge(pane *bucket) {
	w.window.set.Grow(w.window.keys.Len())
	w.sequence = appendSequence(w.sequence, len(w.sequence), min(chunkRows, len(w.from)))
	for start := 0; start < len(w.from); start += chunkRows {
		end := min(start+chunkRows, len(w.from))
		column.ResetAll(w.states)
		pane.set.Export(w.from[start:end], w.states)
		w.window.set.Merge(w.into[start:end], w.sequence[:end-start], w.states, &w.scratch)
	}
}

package operator

import (
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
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
		for groups := range slices.Chunk(b.emitting, chunkRows) {
			if b.node.IsOrdered {
				for _, group := range groups {
					ordered = append(ordered, finished{k.keys.Key(group), start, end, k.set, group})
				}
				continue
			}
			for _, group := range groups {
				to.addKey(k.keys.Key(group), start, end)
			}
			if err := to.addResults(k.set, groups); err != nil {
				return err
			}
		}
	}
	return to.addInOrder(ordered)
}

// emitSliding builds each window that holds a wanted pane.
func (b *buckets) emitSliding(to *emitter, wanted []int64, after, upTo int64) error {
	starts := b.ids(func(*bucket) bool { return true })
	builders, windows := make([]windowBuilder, len(b.shards)), make([]*bucket, len(b.shards))
	for i := range builders {
		builders[i] = windowBuilder{calls: b.step.Calls, states: b.newStates()}
		windows[i] = &builders[i].window
	}
	var members []*bucket
	for start := range b.window.windows(wanted, after, upTo) {
		end := start + b.window.Length
		from, _ := slices.BinarySearch(starts, start)
		until, _ := slices.BinarySearch(starts, end)
		for i, shard := range b.shards {
			members = members[:0]
			for _, id := range starts[from:until] {
				if shard[id] != nil {
					members = append(members, shard[id])
				}
			}
			if err := builders[i].combine(members, b.mode == spec.Update); err != nil {
				return err
			}
		}
		if err := b.emitPeriod(to, windows, true, start, end); err != nil {
			return err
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

func (w *windowBuilder) combine(members []*bucket, onlyChanged bool) error {
	w.window.keys.Reset()
	w.window.set = aggregate.NewSet(w.calls)
	if onlyChanged {
		return w.combineChanged(members)
	}
	for _, pane := range members {
		w.from, w.into = pane.groups(w.from[:0], true), w.into[:0]
		for _, group := range w.from {
			key := pane.keys.Key(group)
			w.into = append(w.into, w.window.keys.Intern(key, keytable.Hash(key)))
		}
		if err := w.merge(pane); err != nil {
			return err
		}
	}
	return nil
}

// combineChanged takes only the keys that the batch added to.
func (w *windowBuilder) combineChanged(members []*bucket) error {
	w.hashes = w.hashes[:0]
	for _, pane := range members {
		w.from = pane.groups(w.from[:0], false)
		for _, group := range w.from {
			key := pane.keys.Key(group)
			hash := keytable.Hash(key)
			if int(w.window.keys.Intern(key, hash)) == len(w.hashes) {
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
		if err := w.merge(pane); err != nil {
			return err
		}
	}
	return nil
}

func (w *windowBuilder) merge(pane *bucket) error {
	w.window.set.Grow(w.window.keys.Len())
	w.sequence = appendSequence(w.sequence, len(w.sequence), min(chunkRows, len(w.from)))
	for start := 0; start < len(w.from); start += chunkRows {
		end := min(start+chunkRows, len(w.from))
		column.ResetAll(w.states)
		pane.set.Export(w.from[start:end], w.states)
		if err := state.CheckSizes(w.states); err != nil {
			return err
		}
		w.window.set.Merge(w.into[start:end], w.sequence[:end-start], w.states, &w.scratch)
	}
	return nil
}

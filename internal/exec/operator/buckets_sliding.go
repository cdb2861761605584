package operator

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
)

// emitSliding builds each window that holds a wanted pane, its shards side by side.
func (b *buckets) emitSliding(to *emitter, wanted []int64, after, upTo int64) error {
	starts := b.ids(func(*bucket) bool { return true })
	builders := make([]windowBuilder, len(b.shards))
	windows := make([]*bucket, len(b.shards))
	usesBlocks := b.sharesMuch(wanted, after, upTo)
	for i, shard := range b.shards {
		builders[i] = windowBuilder{
			calls: b.step.Calls, states: b.newStates(), shard: shard, starts: starts,
			onlyChanged: b.mode == spec.Update, usesBlocks: usesBlocks,
		}
		windows[i] = &builders[i].window
	}
	var built paneRange
	for start := range b.window.windows(wanted, after, upTo) {
		end := start + b.window.Length
		from, _ := slices.BinarySearch(starts, start)
		until, _ := slices.BinarySearch(starts, end)
		if members := (paneRange{from, until}); members != built {
			var building errgroup.Group
			for i := range builders {
				building.Go(func() error { return builders[i].build(members) })
			}
			if err := building.Wait(); err != nil {
				return err
			}
			built = members
		}
		if err := b.emitPeriod(to, windows, true, start, end); err != nil {
			return err
		}
	}
	return nil
}

// sharesMuch reports whether it pays to merge panes into blocks first, and changes no result.
func (b *buckets) sharesMuch(wanted []int64, after, upTo int64) bool {
	const enoughWindows = 8
	if slices.ContainsFunc(b.step.Calls, func(c *aggregate.Call) bool { return !c.IsAssociative() }) {
		return false
	}
	count := 0
	for range b.window.windows(wanted, after, upTo) {
		count++
		if count == enoughWindows {
			return true
		}
	}
	return false
}

// paneRange is the panes from one index of a windowBuilder's starts up to another.
type paneRange struct{ from, until int }

// windowBuilder merges one shard's panes into one window after another.
type windowBuilder struct {
	calls       []*aggregate.Call
	shard       map[int64]*bucket
	starts      []int64
	onlyChanged bool
	window      bucket
	// A block is merged from 4, 16, 64… panes, and begins at a multiple of that. A window takes a few blocks
	// where it would take many panes, and most of them are the last window's. Only those are kept.
	usesBlocks bool
	blocks     map[paneRange]*bucket

	// Group from[i] of a pane goes into group into[i].
	from, into []int32
	hashes     []uint64
	states     []*column.Vector
	sequence   []int32
	scratch    aggregate.Scratch
}

func (w *windowBuilder) build(members paneRange) error {
	w.window.keys.Reset()
	w.window.set = aggregate.NewSet(w.calls)
	switch {
	case w.onlyChanged:
		return w.mergeChanged(w.panesOf(members))
	case w.usesBlocks:
		return w.mergeBlocks(members)
	default:
		return w.mergeAll(&w.window, w.panesOf(members)...)
	}
}

func (w *windowBuilder) panesOf(r paneRange) (panes []*bucket) {
	for _, start := range w.starts[r.from:r.until] {
		if pane := w.shard[start]; pane != nil {
			panes = append(panes, pane)
		}
	}
	return panes
}

func (w *windowBuilder) mergeBlocks(members paneRange) error {
	const fanOut = 4
	earlier := w.blocks
	w.blocks = map[paneRange]*bucket{}
	for from := members.from; from < members.until; {
		size := 1
		for from%(size*fanOut) == 0 && from+size*fanOut <= members.until {
			size *= fanOut
		}
		r := paneRange{from, from + size}
		block, err := w.blockOf(r, earlier[r])
		if err == nil {
			err = w.mergeAll(&w.window, block)
		}
		if err != nil {
			return err
		}
		w.blocks[r], from = block, r.until
	}
	return nil
}

// blockOf takes the block if it is known, and otherwise nil.
func (w *windowBuilder) blockOf(r paneRange, known *bucket) (*bucket, error) {
	if known != nil {
		return known, nil
	}
	panes := w.panesOf(r)
	if len(panes) == 1 {
		return panes[0], nil
	}
	block := &bucket{set: aggregate.NewSet(w.calls)}
	return block, w.mergeAll(block, panes...)
}

func (w *windowBuilder) mergeAll(whole *bucket, parts ...*bucket) error {
	for _, part := range parts {
		w.from, w.into = part.groups(w.from[:0], true), w.into[:0]
		for _, group := range w.from {
			key := part.keys.Key(group)
			w.into = append(w.into, whole.keys.Intern(key, keytable.Hash(key)))
		}
		if err := w.merge(whole, part); err != nil {
			return err
		}
	}
	return nil
}

// mergeChanged takes only the keys that the batch added to.
func (w *windowBuilder) mergeChanged(members []*bucket) error {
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
				w.from = append(w.from, group)
				w.into = append(w.into, int32(id))
			}
		}
		if err := w.merge(&w.window, pane); err != nil {
			return err
		}
	}
	return nil
}

func (w *windowBuilder) merge(whole, part *bucket) error {
	whole.set.Grow(whole.keys.Len())
	w.sequence = appendSequence(w.sequence, len(w.sequence), min(chunkRows, len(w.from)))
	for start := 0; start < len(w.from); start += chunkRows {
		end := min(start+chunkRows, len(w.from))
		column.ResetAll(w.states)
		part.set.Export(w.from[start:end], w.states)
		if err := state.CheckSizes(w.states); err != nil {
			return err
		}
		whole.set.Merge(w.into[start:end], w.sequence[:end-start], w.states, &w.scratch)
	}
	return nil
}

package operator

import (
	"bytes"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/value/keytable"
)

// spilledPartitions collects whole partitions from the files, until they are enough to compute.
type spilledPartitions struct {
	over   *over
	frames *frames
	// finder is nil unless the step has pasts.
	finder *state.Finder

	rows     chunk
	expiries []int64
	// keys numbers the partitions, and starts has the first row of each.
	keys   keytable.Table
	starts []int
}

func (o *over) advanceSpilled(next stage) error {
	p := &spilledPartitions{over: o, frames: newFrames(o.node, o.past, next),
		rows: newEmptyChunk(o.node.Plan, o.step.Kept)}
	if o.past != nil {
		p.finder = o.past.table.NewFinder()
	}
	if err := o.pending.table.Decode(o.dueEntries(), p.add); err != nil {
		return err
	}
	return p.flush()
}

// dueEntries is in the order of duePartitions.
func (o *over) dueEntries() state.Entries {
	table := o.pending.table
	var key []byte
	firstExpiry := state.Gone
	return table.Sorted(table.Due(o.watermark), func(e *state.Entry, rank *state.Rank) bool {
		if e.Expiry <= o.node.Withheld.EndsBy {
			return false
		}
		if firstExpiry == state.Gone || !bytes.Equal(key, e.Key) {
			key, firstExpiry = append(key[:0], e.Key...), e.Expiry
		}
		rank.Time = firstExpiry
		rank.Bytes = append(append(rank.Bytes, e.Key...), e.Subkey...)
		return true
	})
}

func (p *spilledPartitions) add(stored *state.Rows) error {
	kept := p.over.step.Kept
	for start, end := 0, 0; start < stored.Len(); start = end {
		key := stored.Keys.BytesAt(start)
		for end < stored.Len() && bytes.Equal(stored.Keys.BytesAt(end), key) {
			end++
		}
		if hash := keytable.Hash(key); p.keys.Find(key, hash) < 0 {
			if p.rows.rows >= chunkRows || p.rows.size(kept) >= chunkBytes {
				if err := p.flush(); err != nil {
					return err
				}
			}
			p.keys.Intern(key, hash)
			p.starts = append(p.starts, p.rows.rows)
		}
		for i, id := range kept {
			p.rows.columns[id].AppendRange(stored.Columns[i], start, end)
		}
		p.rows.rows += end - start
		p.expiries = append(p.expiries, stored.Expiries.Ints[start:end]...)
	}
	return state.CheckSizes(p.rows.columns)
}

func (p *spilledPartitions) flush() error {
	if err := p.fetchPasts(); err != nil {
		return err
	}
	all := appendSequence(nil, 0, p.rows.rows)
	p.starts = append(p.starts, len(all))
	for id := range int32(p.keys.Len()) {
		rows := all[p.starts[id]:p.starts[id+1]]
		sortRows(p.over.step.Order, &p.rows, rows)
		if err := p.frames.add(&p.rows, rows, p.keys.Key(id), p.expiries[rows[len(rows)-1]]); err != nil {
			return err
		}
	}
	if err := p.frames.flush(); err != nil {
		return err
	}
	p.rows.reset()
	p.keys.Reset()
	p.expiries, p.starts = p.expiries[:0], p.starts[:0]
	return p.over.part.SpillIfSpent()
}

func (p *spilledPartitions) fetchPasts() error {
	past := p.over.past
	if past == nil {
		return nil
	}
	known := past.keys.Len()
	for id := range int32(p.keys.Len()) {
		past.intern(p.keys.Key(id))
	}
	return p.finder.Fetch(0, &past.keys, known, func(stored *state.Rows, _ []int32) error {
		return past.Load(stored, state.Beginning)
	})
}

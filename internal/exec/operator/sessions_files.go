package operator

import (
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
)

// unstore is for before a session loses its start, or is merged into another.
func (s *sessions) unstore(shard *sessionShard, one *session) {
	if one.isStored {
		s.table.Hide(shard.keys.Key(one.key), one.start, s.expiry(one.end))
		one.isStored = false
	}
}

func (s *sessions) Save(w *state.Writer, all bool, watermark int64) error {
	for _, shard := range s.shards {
		for ids := range slices.Chunk(shard.Open(all, watermark), chunkRows) {
			for _, id := range ids {
				one := &shard.all[id]
				w.Add(shard.keys.Key(one.key), one.start, s.expiry(one.end))
				w.Columns[0].AppendInt(one.end - one.start)
			}
			shard.set.Export(ids, w.Columns[1:])
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func sessionEnd(rows *state.Rows, row int) int64 {
	if rows.IsFormat1 {
		return rows.Expiries.Ints[row]
	}
	return rows.Starts.Ints[row] + rows.Columns[0].Ints[row]
}

// Load touches only the shards that the rows belong to.
func (s *sessions) Load(rows *state.Rows, watermark int64) error {
	groups := make([][]int32, len(s.shards))
	taken := make([][]int32, len(s.shards))
	for row, start := range rows.Starts.Ints {
		end := sessionEnd(rows, row)
		if s.expiry(end) <= watermark {
			continue
		}
		key := rows.Keys.BytesAt(row)
		hash := keytable.Hash(key)
		i := s.shardOf(hash)
		if id, added := s.shards[i].restore(key, hash, start, end); added {
			groups[i] = append(groups[i], id)
			taken[i] = append(taken[i], int32(row))
		}
	}
	for i, shard := range s.shards {
		if len(groups[i]) > 0 {
			shard.set.Grow(len(shard.all))
			shard.set.Merge(groups[i], taken[i], rows.Columns[1:], &aggregate.Scratch{})
			shard.Resize(shard.size())
		}
	}
	return nil
}

func (s *sessions) emitSpilled(to *emitter) error {
	after, upTo := s.emitted()
	entries := s.table.All()
	if s.closes {
		entries = s.table.Due(upTo)
	}
	if s.node.IsOrdered {
		entries = s.table.Sorted(entries, func(e *state.Entry, rank *state.Rank) bool {
			rank.Time = s.table.NumberOf(e) + state.FirstInt(e)
			rank.Bytes = append(rank.Bytes, e.Key...)
			return true
		})
	}
	var wanted []int32
	return s.table.Decode(entries, func(rows *state.Rows) error {
		wanted = wanted[:0]
		for row, start := range rows.Starts.Ints {
			if end := sessionEnd(rows, row); end > after && start > s.node.Withheld.StartsBy {
				to.addKey(rows.Keys.BytesAt(row), start, end)
				wanted = append(wanted, int32(row))
			}
		}
		set := aggregate.NewSet(s.step.Calls)
		set.Grow(rows.Len())
		set.Merge(wanted, wanted, rows.Columns[1:], &aggregate.Scratch{})
		return to.addResults(set, wanted)
	})
}

func (s *sessions) Reset() {
	for i, shard := range s.shards {
		shard.Report(0)
		s.shards[i] = s.newShard()
	}
}

func (s *sessions) End(watermark int64) {
	for i, shard := range s.shards {
		shard.Each(func(id int32) { shard.all[id].isStored = true })
		if isSparse := shard.Close(watermark, func(id int32) { shard.all[id].gone = true }); isSparse {
			s.shards[i] = s.compacted(shard, watermark)
		}
	}
}

// compacted copies a shard without the sessions that are gone.
func (s *sessions) compacted(old *sessionShard, watermark int64) *sessionShard {
	kept, open := s.newShard(), old.Open(true, watermark)
	for _, id := range open {
		one := &old.all[id]
		key := old.keys.Key(one.key)
		kept.restore(key, keytable.Hash(key), one.start, one.end)
	}
	if !copyGroups(kept.set, old.set, open, s.newStates()) {
		return old
	}
	kept.Replace(&old.Ledger, kept.size())
	return kept
}

// copyGroups fills an empty set with the given groups of another.
// It fails only if their states are too large to export.
func copyGroups(to, from *aggregate.Set, groups []int32, states []*column.Vector) bool {
	to.Grow(len(groups))
	rows := appendSequence(nil, 0, chunkRows)
	targets := []int32(nil)
	for start := 0; start < len(groups); start += chunkRows {
		end := min(start+chunkRows, len(groups))
		column.ResetAll(states)
		from.Export(groups[start:end], states)
		if state.CheckSizes(states) != nil {
			return false
		}
		targets = appendSequence(targets[:0], start, end)
		to.Merge(targets, rows[:end-start], states, &aggregate.Scratch{})
	}
	return true
}

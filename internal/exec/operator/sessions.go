package operator

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
)

// sessions holds each key's open sessions.
type sessions struct {
	*grouping
	shards []*sessionShard
}

// sessionShard numbers its sessions, and uses the numbers as groups of its accumulators.
type sessionShard struct {
	state.Ledger
	// starts finds the sessions by their start.
	starts state.Index
	keys   keytable.Table
	// latest is each key's last session, from which the earlier ones are linked.
	latest []int32
	all    []session
	set    *aggregate.Set
}

type session struct {
	start, end int64
	key        int32
	earlier    int32
	// gone marks a session that was merged into another or has closed.
	gone bool
}

const noSession = -1

func newSessions(g *grouping) *sessions {
	s := &sessions{grouping: g}
	for range g.shards() {
		s.shards = append(s.shards, s.newShard())
	}
	return s
}

func (s *sessions) newShard() *sessionShard {
	shard := &sessionShard{set: aggregate.NewSet(s.step.Calls)}
	shard.Ledger = state.NewLedger(s.part, func(id int32) int64 {
		if shard.all[id].gone {
			return state.Gone
		}
		return s.expiry(shard.all[id].end)
	})
	shard.starts.TimeOf = func(id int32) int64 {
		if shard.all[id].gone {
			return state.Gone
		}
		return shard.all[id].start
	}
	return shard
}

func (s *sessionShard) size() int {
	const sessionSize = 32
	return s.keys.Bytes() + 4*cap(s.latest) + sessionSize*cap(s.all) + s.set.Bytes()
}

// seek returns the link to the key's last session that starts at or before end.
func (s *sessionShard) seek(key []byte, hash uint64, end int64) (keyID int32, link *int32) {
	keyID = s.keys.Intern(key, hash)
	if int(keyID) == len(s.latest) {
		s.latest = append(s.latest, noSession)
	}
	link = &s.latest[keyID]
	for *link != noSession && s.all[*link].start > end {
		link = &s.all[*link].earlier
	}
	return keyID, link
}

// reaches reports whether a session touches or passes a time.
func (s *sessionShard) reaches(id int32, t int64) bool {
	return id != noSession && !s.all[id].gone && s.all[id].end >= t
}

// insert adds a session at a link.
func (s *sessionShard) insert(link *int32, keyID int32, start, end int64) int32 {
	id, earlier := int32(len(s.all)), *link
	*link = id // Before the append, which may move what link points into.
	s.all = append(s.all, session{start: start, end: end, key: keyID, earlier: earlier})
	s.Add(id, s.TimeOf(id))
	s.starts.Note(id, start)
	return id
}

// restore adds a stored session, unless a newer form of it is there.
func (s *sessionShard) restore(key []byte, hash uint64, start, end int64) (id int32, added bool) {
	keyID, link := s.seek(key, hash, end)
	if s.reaches(*link, start) {
		return noSession, false
	}
	return s.insert(link, keyID, start, end), true
}

func (*sessions) begin() {}

func (s *sessions) nextClose(int64) int64 {
	first := state.Never
	for _, shard := range s.shards {
		first = min(first, shard.First())
	}
	return first
}

func (s *sessions) lastClose() int64 {
	last := state.Beginning
	for _, shard := range s.shards {
		last = max(last, shard.Last())
	}
	return last
}

func (s *sessions) firstStart() *int64 {
	first := state.Never
	for _, shard := range s.shards {
		first = min(first, shard.starts.First())
	}
	if first == state.Never {
		return nil
	}
	return &first
}

func (s *sessions) Count(watermark int64) (counts state.Counts) {
	for _, shard := range s.shards {
		counts = counts.Plus(shard.Count(watermark))
	}
	return counts
}

// ended is a session that a batch writes.
type ended struct {
	end       int64
	shard, id int32
}

func (s *sessions) emit(to *emitter) error {
	after, upTo := s.emitted()
	var all []ended
	for i, shard := range s.shards {
		shard.EachDue(upTo, func(id int32) {
			if one := &shard.all[id]; one.end > after && one.start > s.node.Withheld.StartsBy {
				all = append(all, ended{one.end, int32(i), id})
			}
		})
	}
	if !s.node.IsOrdered {
		return s.emitByShard(to, all)
	}
	ordered := make([]finished, len(all))
	for i, e := range all {
		shard := s.shards[e.shard]
		one := &shard.all[e.id]
		ordered[i] = finished{shard.keys.Key(one.key), one.start, one.end, shard.set, e.id}
	}
	return to.addInOrder(ordered)
}

// emitByShard keeps a key's sessions in order of time, since they share a shard.
func (s *sessions) emitByShard(to *emitter, all []ended) error {
	slices.SortFunc(all, func(a, b ended) int { return cmp.Compare(a.end, b.end) })
	var groups []int32
	for some := range slices.Chunk(all, chunkRows) {
		for i, shard := range s.shards {
			groups = groups[:0]
			for _, e := range some {
				if int(e.shard) == i {
					one := &shard.all[e.id]
					to.addKey(shard.keys.Key(one.key), one.start, one.end)
					groups = append(groups, e.id)
				}
			}
			if err := to.addResults(shard.set, groups); err != nil {
				return err
			}
		}
	}
	return nil
}

// Save stores a session's end as its expiry. Complete mode has no watermark to compare that with.
func (s *sessions) Save(w *state.Writer, snapshot bool, watermark int64) error {
	for _, shard := range s.shards {
		for ids := range slices.Chunk(shard.Open(snapshot, watermark), chunkRows) {
			for _, id := range ids {
				one := &shard.all[id]
				w.Add(shard.keys.Key(one.key), one.start, one.end)
				w.NeededUntil(s.expiry(one.end))
			}
			shard.set.Export(ids, w.Columns)
			if err := w.FlushIfFull(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sessions) Load(rows *state.Rows, watermark int64) error {
	groups, taken := make([][]int32, len(s.shards)), make([][]int32, len(s.shards))
	for row, end := range rows.Expiries.Ints {
		if s.expiry(end) <= watermark {
			continue
		}
		key := rows.Keys.BytesAt(row)
		hash := keytable.Hash(key)
		i := s.shardOf(hash)
		if id, added := s.shards[i].restore(key, hash, rows.Starts.Ints[row], end); added {
			groups[i], taken[i] = append(groups[i], id), append(taken[i], int32(row))
		}
	}
	for i, shard := range s.shards {
		shard.set.Grow(len(shard.all))
		shard.set.Merge(groups[i], taken[i], rows.Columns, &aggregate.Scratch{})
		if err := shard.Resize(shard.size()); err != nil {
			return err
		}
	}
	return nil
}

func (s *sessions) End(watermark int64) {
	for i, shard := range s.shards {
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
	rows, targets := appendSequence(nil, 0, chunkRows), []int32(nil)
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

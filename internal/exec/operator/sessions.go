package operator

import (
	"cmp"
	"slices"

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
	account
	keys keytable.Table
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
	gone    bool
	changed bool
}

const noSession = -1

func newSessions(g *grouping) *sessions {
	s := &sessions{grouping: g}
	for range g.shards() {
		s.shards = append(s.shards, &sessionShard{set: aggregate.NewSet(g.step.Calls)})
	}
	return s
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

func (s *sessions) isOpen(one *session, watermark int64) bool {
	return !one.gone && s.expiry(one.end) > watermark
}

func (*sessions) begin() {}

func (s *sessions) open(watermark int64) Open {
	open, start := noneOpen, Never
	for _, shard := range s.shards {
		for i := range shard.all {
			if one := &shard.all[i]; s.isOpen(one, watermark) {
				open.FirstEnd, open.LastEnd, start = min(open.FirstEnd, one.end), max(open.LastEnd, one.end), min(start, one.start)
			}
		}
	}
	if start != Never {
		open.FirstSession = &start
	}
	return open
}

func (s *sessions) count(watermark int64) (c Counts) {
	for _, shard := range s.shards {
		c.Bytes += shard.bytes
		for i := range shard.all {
			if one := &shard.all[i]; s.isOpen(one, watermark) {
				if c.Held++; one.changed {
					c.Changed++
				}
			}
		}
	}
	return c
}

func (s *sessions) emit(to *emitter) error {
	type finished struct {
		end       int64
		shard, id int32
	}
	after, upTo := s.emitted()
	var all []finished
	for i, shard := range s.shards {
		for id, one := range shard.all {
			if !one.gone && one.end > after && one.end <= upTo {
				all = append(all, finished{one.end, int32(i), int32(id)})
			}
		}
	}
	slices.SortFunc(all, func(a, b finished) int { return cmp.Compare(a.end, b.end) })
	var groups []int32
	// A key's sessions must come in order of time, and they share a shard.
	for some := range slices.Chunk(all, chunkRows) {
		for i, shard := range s.shards {
			groups = groups[:0]
			for _, f := range some {
				if int(f.shard) == i {
					one := &shard.all[f.id]
					to.addKey(shard.keys.Key(one.key), one.start, one.end)
					groups = append(groups, f.id)
				}
			}
			if err := to.addResults(shard.set, groups); err != nil {
				return err
			}
		}
	}
	return nil
}

// openSessions returns a shard's open sessions, or those of them that changed.
func (s *sessions) openSessions(shard *sessionShard, all bool, watermark int64) (ids []int32) {
	for id := range shard.all {
		if one := &shard.all[id]; (all || one.changed) && s.isOpen(one, watermark) {
			ids = append(ids, int32(id))
		}
	}
	return ids
}

// save stores a session's end as its expiry. Complete mode has no watermark to compare that with.
func (s *sessions) save(w *stateWriter, snapshot bool, watermark int64) error {
	for _, shard := range s.shards {
		for ids := range slices.Chunk(s.openSessions(shard, snapshot, watermark), chunkRows) {
			for _, id := range ids {
				one := &shard.all[id]
				w.add(shard.keys.Key(one.key), one.start, one.end)
				w.expiry = max(w.expiry, s.expiry(one.end))
			}
			shard.set.Export(ids, w.aggregates)
			if err := w.flushIfFull(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sessions) load(rows *stateRows, watermark int64) error {
	groups, taken := make([][]int32, len(s.shards)), make([][]int32, len(s.shards))
	for row, end := range rows.expiries.Ints {
		if s.expiry(end) <= watermark {
			continue
		}
		key := rows.keys.BytesAt(row)
		hash := keytable.Hash(key)
		i := s.shardOf(hash)
		if id, added := s.shards[i].restore(key, hash, rows.starts.Ints[row], end); added {
			groups[i], taken[i] = append(groups[i], id), append(taken[i], int32(row))
		}
	}
	for i, shard := range s.shards {
		shard.set.Grow(len(shard.all))
		shard.set.Merge(groups[i], taken[i], rows.aggregates, &aggregate.Scratch{})
		if err := shard.settle(&s.engine.memory, aggregatePart, shard.size()); err != nil {
			return err
		}
	}
	return nil
}

func (s *sessions) end(watermark int64) {
	for i, shard := range s.shards {
		open := 0
		for id := range shard.all {
			one := &shard.all[id]
			if one.changed, one.gone = false, !s.isOpen(one, watermark); !one.gone {
				open++
			}
		}
		if 2*open < len(shard.all) {
			s.shards[i] = s.compacted(shard, watermark)
		}
	}
}

// compacted copies a shard without the sessions that are gone.
func (s *sessions) compacted(old *sessionShard, watermark int64) *sessionShard {
	kept := &sessionShard{account: old.account, set: aggregate.NewSet(s.step.Calls)}
	states, rows := s.newStates(), appendSequence(nil, 0, chunkRows)
	var groups []int32
	for ids := range slices.Chunk(s.openSessions(old, true, watermark), chunkRows) {
		groups = groups[:0]
		for _, id := range ids {
			one := &old.all[id]
			key := old.keys.Key(one.key)
			group, _ := kept.restore(key, keytable.Hash(key), one.start, one.end)
			groups = append(groups, group)
		}
		column.ResetAll(states)
		old.set.Export(ids, states)
		kept.set.Grow(len(kept.all))
		kept.set.Merge(groups, rows[:len(ids)], states, &aggregate.Scratch{})
	}
	kept.shrink(&s.engine.memory, aggregatePart, kept.size())
	return kept
}

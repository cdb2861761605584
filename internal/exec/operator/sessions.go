package operator

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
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
	// isStored says that the files have it under its start.
	isStored bool
}

const noSession = -1

func newSessions(g *grouping) *sessions {
	s := &sessions{grouping: g}
	for range g.shards() {
		s.shards = append(s.shards, s.newShard())
	}
	return s
}

// A session's number is its start, and its first column its length.
var lengthColumn = state.Column{Field: schema.Field{Name: "#length", Type: schema.Of(schema.Long)}}

func (s *sessions) addTables() *state.Table {
	return s.addTable(s, plan.KeysOf(s.step), state.Layout{
		Columns:   append([]state.Column{lengthColumn}, s.aggregateColumns(s.step.Calls)...),
		Numbering: state.WithinKey, Arrivals: s.arrivals, IsRevised: true, Closes: true, HasLifetimes: true,
	})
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

func (s *sessionShard) intern(key []byte, hash uint64) int32 {
	keyID := s.keys.Intern(key, hash)
	if int(keyID) == len(s.latest) {
		s.latest = append(s.latest, noSession)
	}
	return keyID
}

// seek returns the link to the key's last session that starts at or before end.
func (s *sessionShard) seek(key []byte, hash uint64, end int64) (keyID int32, link *int32) {
	keyID = s.intern(key, hash)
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
	id = s.insert(link, keyID, start, end)
	s.all[id].isStored = true
	return id, true
}

func (*sessions) begin() {}

func (s *sessions) nextClose(int64) int64 {
	if s.isSpilled() {
		return s.table.NextDue()
	}
	first := state.Never
	for _, shard := range s.shards {
		first = min(first, shard.First())
	}
	return first
}

func (s *sessions) lastClose() int64 {
	if s.isSpilled() {
		return s.table.LastDue()
	}
	last := state.Beginning
	for _, shard := range s.shards {
		last = max(last, shard.Last())
	}
	return last
}

// firstStart may be too early once the table has spilled.
func (s *sessions) firstStart() *int64 {
	first := state.Never
	if s.isSpilled() {
		first = s.table.FirstBirth()
	}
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

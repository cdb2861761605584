package operator

import (
	"fmt"
	"time"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
)

// sessionFeeder finds each row's session, and merges those that a row joins up.
type sessionFeeder struct {
	sessions *sessions
	stage    *base
	// ends is where each row's own session would end.
	ends        []int64
	rows, parts []int32
	byShard     partition
	dropped     []dropped
	groups      []int32
	merges      []sessionMerge
	states      []*column.Vector
	// finder is nil until the table has spilled.
	finder *state.Finder

	// gaps holds the texts that were parsed, and lastText the latest of them.
	gaps     map[string]sql.Interval
	lastText string
	lastGap  sql.Interval
}

type sessionMerge struct{ from, into [1]int32 }

func (s *sessions) newFeeder(stage *base) feeder {
	return &sessionFeeder{sessions: s, stage: stage, states: s.newStates(), gaps: map[string]sql.Interval{}}
}

func (f *sessionFeeder) route(c *chunk, in *groupInput) error {
	s, since := f.sessions, f.stage.rejected()
	if err := f.computeEnds(c, in); err != nil {
		return err
	}
	if f.stage.rejected() == since {
		f.rows = appendSequence(f.rows[:0], 0, c.rows)
	} else {
		f.rows = f.stage.unrejected(f.rows[:0], c, since)
	}
	f.parts, f.dropped = f.parts[:0], f.dropped[:0]
	kept := f.rows[:0]
	for _, row := range f.rows {
		switch t, end := in.time.Ints[row], f.ends[row]; {
		case in.time.IsNull(int(row)) || isExtreme(t):
			f.dropped = append(f.dropped, dropped{row: int(row), reason: Malformed})
		case end <= t: // As in Spark, a gap that is null or not positive filters the row out.
		case s.expiry(end) <= s.previous:
			f.dropped = append(f.dropped, dropped{int(row), Late, end})
		default:
			kept = append(kept, row)
			f.parts = append(f.parts, int32(s.shardOf(in.keys.Hashes[row])))
		}
	}
	f.byShard.sort(kept, f.parts, len(s.shards))
	return f.stage.rejectDropped(c, f.dropped, s.previous)
}

func (f *sessionFeeder) computeEnds(c *chunk, in *groupInput) error {
	zone := f.stage.node.Plan.Zone
	if in.time.Type.Kind == schema.TimestampNTZ {
		zone = time.UTC
	}
	f.ends = append(f.ends[:0], in.time.Ints[:c.rows]...)
	for row, t := range f.ends {
		if in.gap.IsNull(row) || in.time.IsNull(row) || isExtreme(t) {
			continue
		}
		gap, err := f.gapAt(in.gap, row)
		if err == nil {
			f.ends[row] = addInterval(t, gap, zone)
		} else if err := f.stage.reject(c, row, Error, "the session's gap: "+err.Error()); err != nil {
			return err
		}
	}
	return nil
}

func (f *sessionFeeder) gapAt(gaps *column.Vector, row int) (gap sql.Interval, err error) {
	const mostRemembered = 1000
	if gaps.Layout != column.BytesLayout {
		return checkGap(sql.Interval{Micros: gaps.Ints[row]})
	}
	text := gaps.BytesAt(row)
	if len(text) > 0 && string(text) == f.lastText {
		return f.lastGap, nil
	}
	if gap, known := f.gaps[string(text)]; known {
		return gap, nil
	}
	if gap, err = sql.ParseInterval(string(text)); err != nil {
		return gap, err
	}
	if gap, err = checkGap(gap); err == nil && len(f.gaps) < mostRemembered {
		f.lastText, f.lastGap = string(text), gap
		f.gaps[f.lastText] = gap
	}
	return gap, err
}

func checkGap(gap sql.Interval) (sql.Interval, error) {
	const years = 1000
	if abs(gap.Months) > 12*years || abs(gap.Days) > 365*years || abs(gap.Micros) > 365*years*datetime.MicrosPerDay {
		return gap, fmt.Errorf("it is past the limit of %d years", years)
	}
	return gap, nil
}

func abs(n int64) int64 { return max(n, -(n + 1)) }

// addInterval counts months and days on the zone's calendar, as Spark does.
func addInterval(t int64, gap sql.Interval, zone *time.Location) int64 {
	if gap.Months != 0 || gap.Days != 0 {
		days, clock := datetime.Split(t, zone)
		local := (datetime.AddMonths(days, gap.Months)+gap.Days)*datetime.MicrosPerDay + clock
		t = datetime.FromLocalNear(local, t, zone)
	}
	return t + gap.Micros
}

func (f *sessionFeeder) add(shard int, in *groupInput, first int64) error {
	s, rows := f.sessions.shards[shard], f.byShard.part(shard)
	if f.sessions.isSpilled() {
		if err := f.fetch(s, &in.keys, rows); err != nil {
			return err
		}
	}
	f.groups, f.merges = f.groups[:0], f.merges[:0]
	for _, row := range rows {
		start, end := in.time.Ints[row], f.ends[row]
		keyID, link := s.seek(in.keys.At(row), in.keys.Hashes[row], end)
		id := *link
		if !s.reaches(id, start) {
			id = s.insert(link, keyID, start, end)
		}
		one := &s.all[id]
		if start < one.start {
			f.sessions.unstore(s, one)
		}
		one.start, one.end = min(one.start, start), max(one.end, end)
		for s.reaches(one.earlier, start) {
			joined := &s.all[one.earlier]
			f.sessions.unstore(s, one)
			f.sessions.unstore(s, joined)
			f.merges = append(f.merges, sessionMerge{[1]int32{one.earlier}, [1]int32{id}})
			one.start, one.earlier, joined.gone = min(one.start, joined.start), joined.earlier, true
			s.Removed()
		}
		if start <= one.start || len(f.merges) > 0 {
			s.starts.Note(id, one.start)
		}
		f.groups = append(f.groups, id)
	}
	s.MarkAll(f.groups)
	s.set.Grow(len(s.all))
	s.set.Add(f.groups, rows, in.arguments, first, &in.scratch)
	for i := range f.merges {
		column.ResetAll(f.states)
		s.set.Export(f.merges[i].from[:], f.states)
		if err := state.CheckSizes(f.states); err != nil {
			return err
		}
		s.set.Merge(f.merges[i].into[:], firstRow, f.states, &in.scratch)
	}
	s.Resize(s.size())
	return nil
}

// fetch gives a shard the stored sessions of those of the rows' keys that it does not have.
func (f *sessionFeeder) fetch(s *sessionShard, keys *keytable.Keys, rows []int32) error {
	if f.finder == nil {
		f.finder = f.sessions.table.NewFinder()
	}
	known := s.keys.Len()
	for _, row := range rows {
		s.intern(keys.At(row), keys.Hashes[row])
	}
	return f.finder.Fetch(0, &s.keys, known, func(stored *state.Rows, _ []int32) error {
		return f.sessions.Load(stored, state.Beginning)
	})
}

var firstRow = []int32{0}

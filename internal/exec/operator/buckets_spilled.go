package operator

import (
	"bytes"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/keytable"
)

func (b *buckets) emitSpilled(to *emitter) error {
	s := &spilledGroups{buckets: b, to: to, fetcher: b.newFetcher()}
	s.reset()
	if b.hasOneGroup() {
		if err := s.touchOnlyGroup(); err != nil {
			return err
		}
	}
	emit := s.emitPeriods
	if b.isSliding() {
		emit = s.emitWindows
	}
	if err := emit(); err != nil {
		return err
	}
	return b.findFirstOpen()
}

func (b *buckets) findFirstOpen() error {
	b.firstOpen = state.Never
	if !b.closes || b.watermark == state.Never {
		return nil
	}
	from := b.watermark + 1
	if b.window != nil {
		from = b.window.firstStart(max(b.watermark, -extremeTime-b.window.Length))
	}
	id, found, err := state.FirstPeriod(b.table.Periods(from, state.Never))
	if found {
		b.firstOpen = id
	}
	return err
}

// spilledGroups passes on groups from the files, so many at a time as a small bucket holds.
type spilledGroups struct {
	buckets *buckets
	to      *emitter
	fetcher *groupFetcher

	// piece holds groups of the period from start to end. values counts those that they need from the files.
	piece      bucket
	start, end int64
	values     int64
	// Row rows[i] of those that are being added goes into groups[i].
	groups, rows []int32
	scratch      aggregate.Scratch
}

func (s *spilledGroups) reset() {
	s.piece.keys.Reset()
	s.piece.set, s.values = aggregate.NewSet(s.buckets.step.Calls), 0
}

func (s *spilledGroups) touchOnlyGroup() error {
	if err := s.fetcher.fetch(s.buckets.touchOnlyGroup(), allTime.id, 0); err != nil {
		return err
	}
	return s.buckets.part.Flush()
}

// emitPeriods is for buckets that are each a period.
func (s *spilledGroups) emitPeriods() error {
	b := s.buckets
	after, upTo := b.emitted()
	var entries state.Entries
	switch {
	case b.mode == spec.Update:
		entries = b.table.Changed(state.Beginning, state.Never)
	case b.closes:
		entries = b.table.Due(upTo)
	default:
		entries = b.table.All()
	}
	if b.node.IsOrdered {
		entries = b.table.Sorted(entries, func(e *state.Entry, rank *state.Rank) bool {
			rank.Time, rank.Bytes = e.Period, append(rank.Bytes, e.Key...)
			return true
		})
	}
	return s.emit(entries, func(id int64) (start, end int64, isWanted bool) {
		end = b.endOf(id)
		return id, end, end > after && end <= upTo
	})
}

// emitWindows builds each sliding window that holds a wanted pane.
func (s *spilledGroups) emitWindows() error {
	b, window := s.buckets, s.buckets.window
	after, upTo := b.emitted()
	wanted := b.table.Periods
	if b.mode == spec.Update {
		wanted = b.table.Changed
	}
	for start := window.firstStart(max(after, -extremeTime-window.Length)); start+window.Length <= upTo; {
		pane, found, err := state.FirstPeriod(wanted(start, state.Never))
		if err != nil || !found {
			return err
		}
		if first := window.firstStart(pane); first > start {
			start = first
			continue
		}
		end := start + window.Length
		entries := b.table.Sorted(wanted(start, end-1), byKeyAndPeriod)
		if b.mode == spec.Update {
			entries = s.inAllPanes(entries, start, end)
		}
		if err := s.emit(entries, func(int64) (int64, int64, bool) { return start, end, true }); err != nil {
			return err
		}
		start += window.Slide
	}
	return nil
}

func byKeyAndPeriod(e *state.Entry, rank *state.Rank) bool {
	rank.Bytes = state.AppendNumber(append(rank.Bytes, e.Key...), e.Period)
	return true
}

// inAllPanes returns, for each key among some entries, its groups in the panes from start up to end.
func (s *spilledGroups) inAllPanes(entries state.Entries, start, end int64) state.Entries {
	finder := s.fetcher.groups
	return func(visit func(*state.Entry) error) error {
		var key []byte
		isFirst := true
		return entries(func(e *state.Entry) error {
			if !isFirst && bytes.Equal(key, e.Key) {
				return nil
			}
			key, isFirst = append(key[:0], e.Key...), false
			finder.Begin()
			panes := 0
			for pane := start; pane < end; _, pane = s.buckets.window.around(pane) {
				finder.Ask(pane, key)
				panes++
			}
			for pane := range panes {
				if group := finder.Get(pane); group != nil {
					if err := visit(group); err != nil {
						return err
					}
				}
			}
			return finder.Err()
		})
	}
}

// emit passes on entries, of which those of one group come together. periodOf gives that of a bucket.
func (s *spilledGroups) emit(entries state.Entries, periodOf func(id int64) (start, end int64, isWanted bool)) error {
	err := s.buckets.table.Decode(entries, func(stored *state.Rows) error {
		for row, id := range stored.Starts.Ints {
			start, end, isWanted := periodOf(id)
			if !isWanted {
				continue
			}
			if s.endsBefore(stored.Keys.BytesAt(row), start) {
				if err := s.merge(stored); err != nil {
					return err
				}
				if err := s.flush(); err != nil {
					return err
				}
			}
			s.start, s.end = start, end
			s.add(stored, row)
		}
		return s.merge(stored)
	})
	if err != nil {
		return err
	}
	return s.flush()
}

// endsBefore reports whether the piece must be passed on before it takes a group.
func (s *spilledGroups) endsBefore(key []byte, start int64) bool {
	const mostValues = 1 << 16
	keys := &s.piece.keys
	isFull := keys.Len() >= chunkRows || s.values >= mostValues || s.piece.set.Bytes() >= chunkBytes
	return keys.Len() > 0 && (start != s.start || isFull && !bytes.Equal(key, keys.Key(int32(keys.Len()-1))))
}

func (s *spilledGroups) add(stored *state.Rows, row int) {
	key := stored.Keys.BytesAt(row)
	s.groups = append(s.groups, s.piece.keys.Intern(key, keytable.Hash(key)))
	s.rows = append(s.rows, int32(row))
	for _, v := range s.buckets.values {
		if counts := stored.Columns[v.calls[0]]; s.needs(v) && !counts.IsNull(row) {
			s.values += counts.Ints[row]
		}
	}
}

// needs reports whether a call's result takes its values, and not only their count.
func (s *spilledGroups) needs(v *bucketValues) bool {
	return s.buckets.isSliding() || !s.buckets.step.Calls[v.calls[0]].OnlyCounts()
}

// merge gives the piece the states and the values of the rows that were added.
func (s *spilledGroups) merge(stored *state.Rows) error {
	groups, rows := s.groups, s.rows
	s.groups, s.rows = groups[:0], rows[:0]
	s.piece.set.Grow(s.piece.keys.Len())
	s.piece.set.Brief().Merge(groups, rows, stored.Columns, &s.scratch)
	for i, v := range s.buckets.values {
		if !s.needs(v) {
			continue
		}
		finder := s.fetcher.values[i]
		finder.Begin()
		for _, row := range rows {
			finder.Ask(stored.Starts.Ints[row], stored.Keys.BytesAt(int(row)))
		}
		err := finder.Answers(func(values *state.Rows, questions []int32) error {
			for row, question := range questions {
				v.restore(&s.piece, groups[question], values, row)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *spilledGroups) flush() error {
	defer s.reset()
	return s.buckets.emitPeriod(s.to, []*bucket{&s.piece}, true, s.start, s.end)
}

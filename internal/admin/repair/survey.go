package repair

import (
	"context"
	"errors"
	"slices"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
)

// Survey is what a source holds of a span of event time.
type Survey struct {
	// Read counts all the source's records, and Repeats those of the span that dedupe drops.
	Read, Repeats int64

	source *Source
	span   Span
	// within holds the records of the span, and strays the bad records that lie among them.
	within, strays recordSet
	// bad holds all records with no time, and repeats those that dedupe drops.
	bad, repeats recordSet
	// doubts counts the repeats of which nobody knows whether the job dropped them.
	doubts int64

	loss  Loss
	reach reach
	// hasSkips says that a topic may have been compacted.
	hasSkips bool
	moves    moves
}

// Request says what to survey.
type Request struct {
	Span Span
	History
	// NeedsOutside says that any record outside the span may count in its rows too, as in a session.
	NeedsOutside bool
	// Redated are the spans that were backfilled after an edit of the event time.
	Redated []Redated
}

// Survey reads the source's event times: once, again for dedupe, and again for each earlier dating.
func (s *Source) Survey(ctx context.Context, r Request) (*Survey, error) {
	p, err := s.begin(ctx, s.plainDating(), s.Dedupe)
	if err != nil {
		return nil, err
	}
	v := &Survey{source: s, span: r.Span, moves: newMoves(r, s.Dating)}
	losses := &lossFinder{order: newOrder(s.Settings.Type, p, r.History), history: r.History, end: r.boundary()}
	gaps := &gapFinder{span: r.Span, delay: s.Watermark.Delay.Microseconds()}
	strays := &strayFinder{found: &v.strays}
	var keys keytable.Table
	err = p.each(ctx, func(block *datedBlock) {
		info := losses.enter(block)
		losses.add(block, info)
		gaps.add(block)
		for record, t := range block.times {
			at, isWithin := block.place(record), r.Span.holds(t)
			if block.isBad[record] {
				v.bad.add(at)
				strays.addBad(at)
			}
			if t == undated {
				continue
			}
			info.times = info.times.with(t)
			strays.addDated(at, isWithin)
			v.moves.add(at, t)
			if isWithin {
				v.within.add(at)
			}
			if row := block.rows[record]; len(s.Dedupe) > 0 && (isWithin || r.NeedsOutside) {
				keys.Intern(block.keys.At(row), block.keys.Hashes[row])
			}
		}
	})
	if err != nil {
		return nil, err
	}
	strays.finish()
	if v.loss, err = losses.loss(ctx, p); err != nil {
		return nil, err
	}
	v.Read, v.reach, v.hasSkips = losses.records, gaps.reach(losses, p.Trimmed, v.loss), gaps.hasSkip
	if keys.Len() > 0 {
		if err := v.findRepeats(ctx, &keys, r.History); err != nil {
			return nil, err
		}
	}
	return v, v.findMoves(ctx, r.History)
}

// strayFinder gives a run of bad records to the span if the nearest good records of its own file or partition,
// or those on both sides, are of the span.
type strayFinder struct {
	found *recordSet
	run   []badStretch
	// last is the newest record with a time.
	last         part
	lastIsWithin bool
}

// badStretch is records with consecutive numbers.
type badStretch struct {
	first place
	count int64
}

func (f *strayFinder) addBad(at place) {
	if n := len(f.run); n > 0 {
		if last := &f.run[n-1]; at == (place{last.first.part, last.first.number + last.count}) {
			last.count++
			return
		}
	}
	f.run = append(f.run, badStretch{at, 1})
}

func (f *strayFinder) addDated(at place, isWithin bool) {
	for _, stretch := range f.run {
		in := stretch.first.part
		if f.lastIsWithin && (isWithin || in == f.last) || isWithin && in == at.part {
			for i := range stretch.count {
				f.found.add(place{in, stretch.first.number + i})
			}
		}
	}
	f.run, f.last, f.lastIsWithin = f.run[:0], at.part, isWithin
}

func (f *strayFinder) finish() { f.addDated(place{}, false) }

// Selection is the records of a span, to be read through a query that has no dedupe.
type Selection struct {
	*source.Range
	// met counts the records of the span that reading has come by, of those that the survey found.
	met, found int64
}

// Select plans a reading of the span's records, or with outside of all records, but for the repeats.
// Release it when done.
func (v *Survey) Select(ctx context.Context, wanted []schema.Field, outside bool) (*Selection, error) {
	all, err := v.source.Read(ctx, wanted)
	if err != nil {
		return nil, err
	}
	s := &Selection{found: v.within.count}
	s.Range = numbered(all, func() visitor {
		filter := blockFilter{columns: column.NewAll(wanted)}
		return func(block numberedBlock) *source.Block {
			return filter.apply(block, func(at place) bool {
				isWithin := v.within.has(at)
				if isWithin {
					s.met++
				}
				return (isWithin || outside || v.strays.has(at)) && !v.repeats.has(at)
			})
		}
	})
	return s, nil
}

// CheckWhole fails if the selection, once read, lacked records that the survey had found.
func (s *Selection) CheckWhole() error {
	if s.met != s.found {
		return errors.New("records of the range left the source while it was read; nothing was changed, so try again")
	}
	return nil
}

// blockFilter copies the records that stay. They keep their indexes, by which the reader finds a reject's bytes.
type blockFilter struct {
	block   source.Block
	columns []*column.Vector
	stays   []bool
	rows    []int32
}

func (f *blockFilter) apply(from numberedBlock, stays func(place) bool) *source.Block {
	f.stays = f.stays[:0]
	for record := range from.Read {
		f.stays = append(f.stays, stays(from.place(record)))
	}
	if !slices.Contains(f.stays, false) {
		return from.Block
	}
	b := &f.block
	*b = source.Block{
		Partition: from.Partition, Work: from.Work, Columns: f.columns,
		Records: b.Records[:0], Malformed: b.Malformed[:0],
	}
	f.rows = f.rows[:0]
	for row, record := range from.Records {
		if f.stays[record] {
			f.rows = append(f.rows, int32(row))
			b.Records = append(b.Records, record)
		}
	}
	for _, malformed := range from.Malformed {
		if f.stays[malformed.Record] {
			b.Malformed = append(b.Malformed, malformed)
		}
	}
	column.ResetAll(f.columns)
	for i, v := range f.columns {
		v.AppendRows(from.Columns[i], f.rows)
	}
	b.Read = len(b.Records) + len(b.Malformed)
	return b
}

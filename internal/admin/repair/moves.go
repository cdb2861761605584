package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec/lineage"
	"lakehouse.example/ingest/internal/storage"
)

// A backfill removes rows by the time that they were written with, and adds them by the time that their records
// have now. After an edit of the event time, a record with only one of the two in the span is lost or doubled.

// moves are the records that an edit of the event time has moved across the edges of a span.
type moves struct {
	// eras had another dating than the job has now.
	eras []era
	// times spans the records' times under any of the datings.
	times         extent
	lost, doubled int64
	// untraced is why an era's times cannot be computed any more.
	untraced error
}

type era struct {
	lineage.Era
	// after is where it starts, or nil.
	after *boundary
	// mended are the spans that a backfill has dated anew since, and mendedRecords their records.
	mended        []Span
	mendedRecords recordSet
}

func newMoves(r Request, now lineage.Dating) moves {
	m := moves{times: noExtent}
	all := r.Lineage.After(now, r.Batch, r.Read, r.End).Earlier
	var after *boundary
	for _, earlier := range all {
		if earlier.Dating != now {
			m.eras = append(m.eras, era{Era: earlier, after: after})
		}
		after = nil
		if earlier.End != nil {
			after = new(Position{earlier.Read, earlier.End}.boundary())
		}
	}
	for _, note := range r.Redated {
		if len(all) > 0 && note.Batch >= all[0].Batch && note.Dating != now {
			m.eras = append(m.eras, era{Era: lineage.Era{Dating: note.Dating, Batch: note.Batch}})
		}
	}
	for i := range m.eras {
		for _, note := range r.Redated {
			if e := &m.eras[i]; note.Dating == now && note.Batch >= e.Batch {
				e.mended = append(e.mended, Span{note.Start, note.End})
			}
		}
	}
	return m
}

// add takes a record's time as the job now has it.
func (m *moves) add(at place, t int64) {
	for i := range m.eras {
		e := &m.eras[i]
		m.times = m.times.with(t)
		if slices.ContainsFunc(e.mended, func(s Span) bool { return s.holds(t) }) {
			e.mendedRecords.add(at)
		}
	}
}

func (v *Survey) findMoves(ctx context.Context, h History) error {
	for i := range v.moves.eras {
		err := v.findMovesOf(ctx, &v.moves.eras[i], h)
		if failure.IsPermanent(err) {
			v.moves.untraced = err
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (v *Survey) findMovesOf(ctx context.Context, e *era, h History) error {
	p, err := v.source.begin(ctx, e.Dating, nil)
	if err != nil {
		return err
	}
	m := &v.moves
	o := newOrder(v.source.Settings.Type, p, h)
	end := Position{e.Read, e.End}.boundary()
	return p.each(ctx, func(block *datedBlock) {
		info := o.enter(block)
		for record, was := range block.times {
			at := block.place(record)
			isEarlier := e.after != nil && o.isBefore(at, info, *e.after)
			isLater := e.End != nil && !o.isBefore(at, info, end)
			if isEarlier || isLater || was == undated || v.bad.has(at) || e.mendedRecords.has(at) {
				continue
			}
			m.times = m.times.with(was)
			wasWithin, isWithin := v.span.holds(was), v.within.has(at)
			if wasWithin && !isWithin {
				m.lost++
			} else if isWithin && !wasWithin {
				m.doubled++
			}
		}
	})
}

// Redated notes that a backfill has given the rows of a span the job's new event time. It is a stored format.
// A backfill runs beside the job, so the notes are files of their own in the checkpoint's folder.
type Redated struct {
	Version int            `json:"version"`
	Dating  lineage.Dating `json:"dating"`
	// Batch was the job's newest.
	Batch int64 `json:"batch"`
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

const redatedVersion = 1

// ReadRedated passes over a damaged note, which at worst has a safe range refused.
func ReadRedated(ctx context.Context, folder storage.Store) (notes []Redated, err error) {
	for object, err := range folder.List(ctx, "", "") {
		if err != nil {
			return nil, err
		}
		content, err := folder.Read(ctx, object.Name)
		if err != nil {
			return nil, err
		}
		var note Redated
		if json.Unmarshal(content, &note) == nil && note.Version == redatedVersion {
			notes = append(notes, note)
		}
	}
	return notes, nil
}

// NoteRedated records a finished backfill, if it followed an edit of the event time and moved every row whole.
func (v *Survey) NoteRedated(ctx context.Context, folder storage.Store, batch int64) error {
	if m := v.moves; len(m.eras) == 0 || m.lost+m.doubled > 0 {
		return nil
	}
	content, err := json.Marshal(Redated{redatedVersion, v.source.Dating, batch, v.span.Start, v.span.End})
	if err != nil {
		return err
	}
	return folder.Put(ctx, fmt.Sprintf("%020d-%s", batch, uuid.NewString()), content)
}

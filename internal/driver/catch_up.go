package driver

import (
	"context"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/publish"
	"lakehouse.example/ingest/internal/driver/record"
)

// After a reset of one output, it reads again what the job has read, in ordinary batches with positions of its own.
// The others stand still meanwhile, so their rows do not change, and it joins them where they stand.

// findCatchUp picks the first output that has to catch up, and gives it a position in each source that it reads.
func (s *session) findCatchUp() {
	index := slices.IndexFunc(s.last.Outputs, func(o record.Output) bool { return len(o.CatchUp) > 0 })
	if index < 0 {
		return
	}
	s.catchingUp = s.Outputs[index]
	stored := s.last.Outputs[index].CatchUp
	var entries []record.Source
	for _, source := range s.catchingUp.Sources {
		entry := record.Source{ID: s.last.Sources[source.Index].ID, Start: pipeline.Earliest}
		if known := slices.IndexFunc(stored, func(e record.Source) bool { return e.ID == entry.ID }); known >= 0 {
			entry = stored[known]
		}
		entries = append(entries, entry)
	}
	s.last.Outputs[index].CatchUp = entries
	s.Log.Info("reading the input again for one output; the others wait until it has caught up",
		"output", s.catchingUp.Name)
}

// entryOf returns where a record keeps the session's position in a source.
func (s *session) entryOf(r *record.Record, source *pipeline.Source) *record.Source {
	if s.catchingUp == nil {
		return &r.Sources[source.Index]
	}
	return &r.Outputs[s.catchingUp.Index].CatchUp[slices.Index(s.catchingUp.Sources, source)]
}

func (s *session) seenOwner(in *input) string {
	id := s.last.Sources[in.Index].ID
	if s.catchingUp == nil {
		return record.SeenOwner(id)
	}
	return record.CatchUpOwner(id, s.last.Outputs[s.catchingUp.Index].ID)
}

func (s *session) catchUpPosition(ctx context.Context, in *input) (pipeline.Position, error) {
	entry := s.entryOf(&s.last.Record, in.Source)
	seen, err := record.ReadSeen(ctx, s.checkpoint, s.last.State, s.seenOwner(in))
	return pipeline.Position{Start: entry.Start, End: entry.End, Seen: seen}, err
}

// catchUp returns ErrStale once the output has caught up, since the next session runs them all.
func (s *session) catchUp(ctx context.Context) error {
	for more := true; more; {
		var err error
		if more, err = s.trigger(ctx); err != nil {
			return err
		}
	}
	b := s.newBatch(time.Now())
	b.endsCatchUp = true
	if err := s.runBatch(ctx, b); err != nil {
		return err
	}
	return publish.ErrStale
}

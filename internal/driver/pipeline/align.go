package pipeline

import (
	"context"
	"slices"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
)

// Aligned is a decided batch whose Sources and Outputs follow the job file as it is now, under their present names.
// Those that were added since have an entry that has read nothing.
type Aligned struct {
	record.Decided
	// IsAdded follows Outputs.
	IsAdded []bool
	// Removed are the outputs that the job no longer has.
	Removed []record.Output
	// MovedFrom follows Sources. It is the place that a source's position belongs to, if that is not its own.
	MovedFrom []string

	// knownSources are the ids of those that the batch had.
	knownSources []int
}

// Latest reads the newest batch and aligns it.
func Latest(ctx context.Context, j *job.Job, c *checkpoint.Checkpoint) (*Aligned, error) {
	last, err := record.Latest(ctx, c)
	if err != nil {
		return nil, j.Blame(j.CheckpointKey(), err)
	}
	return Align(j, last), nil
}

// Align matches a batch's sources and outputs with the job's.
func Align(j *job.Job, last *record.Decided) *Aligned {
	a := &Aligned{Decided: *last}
	a.alignSources(j, last.Sources)
	a.alignOutputs(j, last.Outputs)
	return a
}

// identity is what a source or an output is known by. Either part may be edited.
type identity struct {
	name  string
	place record.Place
}

// match returns, for each of now, the index of the stored entry that it goes on from, or -1.
func match(now, stored []identity) []int {
	rules := []func(a, b identity) bool{
		func(a, b identity) bool { return a.name == b.name && a.place.Is(b.place) },
		func(a, b identity) bool { return a.place.Is(b.place) },
		func(a, b identity) bool { return a.name == b.name },
	}
	found := slices.Repeat([]int{-1}, len(now))
	for _, isSame := range rules {
		for i, own := range now {
			for j, other := range stored {
				if found[i] < 0 && !slices.Contains(found, j) && isSame(own, other) {
					found[i] = j
				}
			}
		}
	}
	return found
}

func (a *Aligned) alignSources(j *job.Job, stored []record.Source) {
	var now, before []identity
	for _, s := range j.Sources {
		now = append(now, identity{s.Name, placeOfSource(j, s.Source)})
	}
	for _, s := range stored {
		before = append(before, identity{s.Name, s.Place})
		a.knownSources = append(a.knownSources, s.ID)
	}
	a.LastSourceID = slices.Max(append([]int{a.LastSourceID}, a.knownSources...))
	a.Sources = make([]record.Source, len(now))
	a.MovedFrom = make([]string, len(now))
	for i, index := range match(now, before) {
		s := &a.Sources[i]
		if index < 0 {
			a.LastSourceID++
			s.ID = a.LastSourceID
		} else {
			*s = stored[index]
		}
		if s.HasPosition() && !s.Place.Is(now[i].place) {
			a.MovedFrom[i] = s.Place[0]
		}
		s.Name, s.Place = now[i].name, now[i].place
	}
}

func (a *Aligned) alignOutputs(j *job.Job, stored []record.Output) {
	var now, before []identity
	for _, o := range j.Outputs {
		now = append(now, identity{o.Name, placeOfSink(j, o.Sink)})
	}
	lastID, generation := 0, a.Generation
	for _, o := range stored {
		before, lastID = append(before, identity{o.Name, o.Place}), max(lastID, o.ID)
	}
	if a.Exists() {
		generation++
	}
	found := match(now, before)
	// A reset of format 1 does not say what its one sink is.
	if len(stored) == 1 && stored[0].Place == (record.Place{}) && !slices.Contains(found, 0) {
		found[0] = 0
	}
	a.Outputs = make([]record.Output, len(now))
	a.IsAdded = make([]bool, len(now))
	for i, index := range found {
		if index < 0 {
			lastID++
			a.Outputs[i], a.IsAdded[i] = record.NewOutput(lastID, generation), true
		} else {
			a.Outputs[i] = stored[index]
		}
		a.Outputs[i].Name, a.Outputs[i].Place = now[i].name, now[i].place
	}
	for index, o := range stored {
		if !slices.Contains(found, index) {
			a.Removed = append(a.Removed, o)
		}
	}
}

// PositionOf returns where the job goes on in a source.
func (a *Aligned) PositionOf(ctx context.Context, c *checkpoint.Checkpoint, s *Source) (Position, error) {
	own := &a.Sources[s.Index]
	seen, err := record.ReadSeen(ctx, c, a.State, record.SeenOwner(own.ID))
	return Position{Start: own.Start, End: own.End, Seen: seen}, err
}

// ClockKey returns the key under which a record keeps one of a plan's clocks.
func (p *Pipeline) ClockKey(r *record.Record, clock *plan.Clock) string {
	if clock.IsView {
		return record.ViewClock(clock.Name)
	}
	return record.SourceClock(r.Sources[p.Source(clock.Name).Index].ID)
}

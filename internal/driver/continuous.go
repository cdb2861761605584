package driver

import (
	"context"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/pipeline"
)

// A continuous run asks its sources at most this often. While they are idle it asks at least so often, unless
// that means listing files.
const shortestRound, longestIdleRound = 2 * time.Millisecond, 10 * time.Millisecond

// isContinuous reports whether the sinks take rows as they come. Catching up is done in ordinary batches.
func (s *session) isContinuous() bool { return s.run.trigger.Continuous && s.catchingUp == nil }

// idlePauses returns the bounds of the pause after a look at the sources that found nothing.
func (s *session) idlePauses() (shortest, longest time.Duration) {
	listsFiles := func(in *input) bool { return in.Path != "" }
	if s.isContinuous() && !slices.ContainsFunc(s.inputs, listsFiles) {
		return shortestRound, longestIdleRound
	}
	return shortestPause, longestPause
}

// flow keeps a batch open for the trigger's interval, and computes each range that comes in that time as part of it.
// The batch's supplies end up as one range for each source.
func (s *session) flow(ctx context.Context, b *batch) error {
	end := b.Started.Add(s.run.trigger.Interval)
	shortest, longest := s.idlePauses()
	pause, asked := shortest, b.Started
	for time.Now().Before(end) {
		if err := s.waitUntil(asked.Add(pause)); err != nil || s.run.stopped.Err() != nil {
			return err
		}
		asked = time.Now()
		hadRecords, err := s.extend(ctx, b, asked)
		if err != nil {
			return err
		}
		pause = min(2*pause, longest)
		if hadRecords {
			pause = shortest
		}
	}
	return nil
}

// extend adds to a batch what the sources have now.
func (s *session) extend(ctx context.Context, b *batch, now time.Time) (hadRecords bool, err error) {
	earlier, started := b.supplies, b.Started
	b.supplies, b.Started = nil, now
	err = s.planInputs(b)
	hadRecords = slices.ContainsFunc(b.supplies, supply.hasRecords)
	if err == nil && slices.ContainsFunc(b.supplies, supply.mustBeStored) {
		s.schedule(b)
		err = s.compute(ctx, b)
	}
	for i, later := range b.supplies {
		if later.Range != nil {
			pipeline.Release(later.Range)
			earlier[i].Range = joined(earlier[i].Range, later.Range)
		}
	}
	b.supplies, b.Started = earlier, started
	return hadRecords, err
}

// joined describes two ranges, which have been read, as one. It is released as the first is.
func joined(first, second *source.Range) *source.Range {
	both := *second
	both.Empty, both.Pinned = first.Empty && second.Empty, first.Pinned || second.Pinned
	both.Start, both.Seen, both.Release = first.Start, first.Seen, first.Release
	both.Seen = append(both.Seen, second.Seen...)
	return &both
}

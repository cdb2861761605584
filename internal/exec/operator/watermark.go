package operator

import (
	"fmt"
	"time"

	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
)

// extremeTime, some 146,000 years from 1970, bounds the times that windows are computed for, so that nothing overflows.
const extremeTime = 1 << 62

func isExtreme(micros int64) bool { return micros < -extremeTime || micros > extremeTime }

func formatTime(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }

// watermarkStage observes event times. Its rows always have records.
type watermarkStage struct {
	base
	step *plan.Watermark
}

func (s *watermarkStage) push(c *chunk) error {
	id, _ := s.step.Time.ColumnID()
	times, seen := c.columns[id], &s.worker.outcome.Nodes[s.node.Index].Times
	limit := s.now() + s.step.Clock.Settings.MaxFuture.Microseconds()
	all, replay := observe(times.Ints[:c.rows]), s.worker.engine.options.Replay
	if replay == nil && !times.MayHaveNulls() && all.Earliest >= -extremeTime && all.Latest <= limit {
		seen.Add(all)
		return s.next.push(c)
	}
	since := s.rejected()
	if err := s.rejectUntimely(c, times, limit); err != nil {
		return err
	}
	s.selection = s.unrejected(s.selection[:0], c, since)
	kept := s.selection[:0]
	for _, row := range s.selection {
		t := times.Ints[row]
		seen.Add(EventTimes{1, t, t, float64(t)})
		if replay == nil || t >= replay.From && t < replay.To {
			kept = append(kept, row)
		}
	}
	return s.forward(c, kept)
}

func (s *watermarkStage) rejectUntimely(c *chunk, times *column.Vector, limit int64) (err error) {
	for row, t := range times.Ints[:c.rows] {
		switch {
		case err != nil:
			return err
		case times.IsNull(row):
			err = s.reject(c, row, Malformed, fmt.Sprintf("the event time %s is missing or null", s.step.Time))
		case t < -extremeTime:
			err = s.reject(c, row, Malformed, fmt.Sprintf("the event time %s is out of range", s.step.Time))
		case t > limit:
			err = s.reject(c, row, Future, s.describeFuture(t, limit))
		}
	}
	return err
}

func observe(times []int64) EventTimes {
	earliest, latest, sum := times[0], times[0], 0.0
	for _, t := range times {
		earliest, latest, sum = min(earliest, t), max(latest, t), sum+float64(t)
	}
	return EventTimes{int64(len(times)), earliest, latest, sum}
}

func (s *watermarkStage) describeFuture(t, limit int64) string {
	const year1980 = 315_532_800_000_000
	detail := fmt.Sprintf("the event time %s is %s, more than watermark.max_future ahead of the clock",
		s.step.Time, formatTime(t))
	if smaller := t / 1000; smaller >= year1980 && smaller <= limit {
		detail += fmt.Sprintf("; it looks like milliseconds read as seconds (%s): "+
			"set source.timestamp_format to epoch_millis, or use timestamp_millis", formatTime(smaller))
	}
	return detail
}

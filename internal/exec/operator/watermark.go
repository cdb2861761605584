package operator

import (
	"fmt"
	"time"

	"lakehouse.example/ingest/internal/query/expr"
)

// extremeTime, some 146,000 years from 1970, bounds the times that windows are computed for, so that nothing overflows.
const extremeTime = 1 << 62

func isExtreme(micros int64) bool { return micros < -extremeTime || micros > extremeTime }

func formatTime(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }

// watermarkStage observes event times. It comes before any step that gives a record several rows.
type watermarkStage struct {
	base
	time *expr.Node
}

func (s *watermarkStage) push(c *chunk) error {
	id, _ := s.time.ColumnID()
	times := c.columns[id]
	limit := s.batch().Now + s.worker.engine.options.MaxFuture
	seen := observe(times.Ints[:c.rows])
	replay := s.worker.engine.options.Replay
	if replay == nil && !times.MayHaveNulls() && seen.Earliest >= -extremeTime && seen.Latest <= limit {
		s.worker.outcome.Times, s.worker.outcome.Timed = seen, c.rows
		return s.next.push(c)
	}
	rows, outcome := s.selection[:0], &s.worker.outcome
	for row, t := range times.Ints[:c.rows] {
		reject := Reject{Record: int(c.records[row]), Reason: Malformed}
		switch {
		case times.IsNull(row):
			reject.Detail = fmt.Sprintf("the event time %s is missing or null", s.time)
		case t < -extremeTime:
			reject.Detail = fmt.Sprintf("the event time %s is out of range", s.time)
		case t > limit:
			reject.Reason, reject.Detail = Future, s.describeFuture(t, limit)
		default:
			if replay == nil || t >= replay.From && t < replay.To {
				rows = append(rows, int32(row))
			}
			outcome.Times.Add(EventTimes{1, t, t, float64(t)})
			continue
		}
		outcome.Rejects = append(outcome.Rejects, reject)
	}
	s.selection, outcome.Timed = rows, len(rows)
	return s.forward(c, rows)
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
	detail := fmt.Sprintf("the event time %s is %s, more than watermark.max_future ahead of the clock", s.time, formatTime(t))
	if smaller := t / 1000; smaller >= year1980 && smaller <= limit {
		detail += fmt.Sprintf("; it looks like milliseconds read as seconds (%s): set source.timestamp_format to epoch_millis, or use timestamp_millis", formatTime(smaller))
	}
	return detail
}

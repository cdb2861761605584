package stream

import (
	"maps"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/datetime"
)

// clock is a job's sense of time after a batch. Times are microseconds, or operator.Beginning for none.
type clock struct {
	// Watermark is the one that the batch ran with.
	Watermark int64 `json:"watermark"`
	// Latest is the largest event time so far, and Partitions that of each partition.
	Latest     int64            `json:"latest"`
	Partitions map[string]int64 `json:"partitions,omitempty"`
	// Behind names the partitions that the batch did not read to their end.
	Behind []string `json:"behind,omitempty"`
	// LastInput is when the last batch with input was planned, and HadInput whether that was this one.
	LastInput time.Time `json:"last_input,omitzero"`
	HadInput  bool      `json:"had_input,omitempty"`
	// NextClose is the watermark at which the next window closes, or operator.Never.
	NextClose int64 `json:"next_close"`
	// FirstSession is when the oldest open session starts.
	FirstSession *int64 `json:"first_session,omitempty"`
}

func newClock() clock {
	return clock{Watermark: operator.Beginning, Latest: operator.Beginning, NextClose: operator.Never}
}

// bound is a limit on the watermark, and its reason.
type bound struct {
	watermark int64
	// partition is set when one with a backlog holds the watermark, and byClock when the wall clock does.
	partition string
	byClock   bool
}

// next returns the watermark of the batch after c's. behind names the
// partitions which that batch will not finish, and idle says that the source is quiet.
func (c *clock) next(settings *spec.Watermark, behind []string, now time.Time, idle bool) bound {
	if settings == nil {
		return bound{watermark: c.Watermark}
	}
	limit := bound{watermark: c.Latest}
	for _, partition := range slices.Concat(c.Behind, behind) {
		latest, known := c.Partitions[partition]
		if !known {
			latest = operator.Beginning
		}
		if latest < limit.watermark {
			limit = bound{watermark: latest, partition: partition}
		}
	}
	if idle || now.UnixMicro() < limit.watermark {
		limit = bound{watermark: now.UnixMicro(), byClock: true}
	}
	if limit.watermark != operator.Beginning {
		limit.watermark = floorToMillis(limit.watermark) - floorToMillis(settings.Delay.Microseconds())
	}
	limit.watermark = max(limit.watermark, c.Watermark)
	return limit
}

func floorToMillis(micros int64) int64 {
	return micros - datetime.FloorMod(micros, datetime.MicrosPerMilli)
}

// isIdle reports whether a source that has just been found caught up has been silent for idle_timeout.
func (c *clock) isIdle(settings *spec.Watermark, now time.Time) bool {
	return settings != nil && settings.IdleTimeout != nil && !c.LastInput.IsZero() && now.Sub(c.LastInput) >= *settings.IdleTimeout
}

// after returns the clock that follows c through a batch.
func (c *clock) after(b *batch) clock {
	next := *c
	next.Watermark, next.Behind, next.HadInput = b.watermark, b.input.Behind, !b.input.Empty
	if next.HadInput {
		next.LastInput = b.started.UTC()
	}
	if b.tally.times.Count > 0 {
		next.Latest = max(c.Latest, b.tally.times.Latest)
	}
	next.Partitions = map[string]int64{}
	maps.Copy(next.Partitions, c.Partitions)
	for partition, times := range b.tally.partitions {
		if old, known := c.Partitions[partition]; partition != "" && (!known || times.Latest > old) {
			next.Partitions[partition] = times.Latest
		}
	}
	return next
}

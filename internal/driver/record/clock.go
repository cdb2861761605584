package record

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/datetime"
)

// Clock is an output's sense of time after a batch. Times are microseconds, or state.Beginning for none.
type Clock struct {
	// Watermark is the one that the output last ran with, and HadInput says whether it had input then.
	Watermark int64 `json:"watermark"`
	HadInput  bool  `json:"had_input,omitempty"`
	// NextClose is the watermark at which it next writes rows that it holds back, or state.Never.
	// Holder is the kind of the step that holds them.
	NextClose int64  `json:"next_close"`
	Holder    string `json:"holder,omitempty"`
	// FirstSession is when the oldest open session starts.
	FirstSession *int64       `json:"first_session,omitempty"`
	Inputs       []InputClock `json:"inputs,omitempty"`
}

// NewClock returns the clock before any batch.
func NewClock() Clock { return Clock{Watermark: state.Beginning, NextClose: state.Never} }

// InputClock is the event time of one source or view, as far as an output's conditions let rows reach it.
type InputClock struct {
	Key string `json:"key"`
	// Latest is the largest event time so far, and Partitions that of each partition.
	Latest     int64            `json:"latest"`
	Partitions map[string]int64 `json:"partitions,omitempty"`
	// Gave is the watermark that it allowed in the output's last batch.
	Gave int64 `json:"gave"`
}

// SourceClock returns the key of a source's clock.
func SourceClock(id int) string { return fmt.Sprint("source ", id) }

// ViewClock returns the key of a view's clock.
func ViewClock(name string) string { return "view " + name }

// Input returns the clock with a key. It has seen nothing if there is none.
func (c *Clock) Input(key string) InputClock {
	index := slices.IndexFunc(c.Inputs, func(input InputClock) bool { return input.Key == key })
	if index < 0 {
		return InputClock{Key: key, Latest: state.Beginning, Gave: state.Beginning}
	}
	return c.Inputs[index]
}

// Bound is a limit on the watermark, and its reason.
type Bound struct {
	Watermark int64
	// Partition is set when one with a backlog holds the watermark, and ByClock when the wall clock does.
	Partition string
	ByClock   bool
}

// Next returns the watermark that c allows the next batch. behind names the partitions which that
// batch or the last does not finish, and idle says that the input is quiet.
func (c InputClock) Next(settings *spec.Watermark, behind []string, now time.Time, idle bool) Bound {
	limit := Bound{Watermark: c.Latest}
	for _, partition := range behind {
		latest, known := c.Partitions[partition]
		if !known {
			latest = state.Beginning
		}
		if latest < limit.Watermark {
			limit = Bound{Watermark: latest, Partition: partition}
		}
	}
	if idle || now.UnixMicro() < limit.Watermark {
		limit = Bound{Watermark: now.UnixMicro(), ByClock: true}
	}
	if limit.Watermark != state.Beginning {
		limit.Watermark = FloorToMillis(limit.Watermark) - FloorToMillis(settings.Delay.Microseconds())
	}
	return limit
}

// FloorToMillis cuts a time as Spark cuts watermarks.
func FloorToMillis(micros int64) int64 {
	return micros - datetime.FloorMod(micros, datetime.MicrosPerMilli)
}

// After returns c once it has seen the given latest time of each partition. "" stands for input without partitions.
func (c InputClock) After(latest map[string]int64) InputClock {
	before := c.Partitions
	c.Partitions = map[string]int64{}
	maps.Copy(c.Partitions, before)
	for partition, t := range latest {
		c.Latest = max(c.Latest, t)
		if old, known := before[partition]; partition != "" && (!known || t > old) {
			c.Partitions[partition] = t
		}
	}
	return c
}

// IsIdle reports whether a source that has just been found caught up has been silent for idle_timeout.
func (s *Source) IsIdle(settings *spec.Watermark, now time.Time) bool {
	since := s.LastInput
	if since.IsZero() {
		since = s.FirstBatch
	}
	return settings.IdleTimeout != nil && !since.IsZero() && now.Sub(since) >= *settings.IdleTimeout
}

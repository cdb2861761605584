package record

import (
	"encoding/json"

	"lakehouse.example/ingest/internal/spark"
	"lakehouse.example/ingest/sinks"
)

// Handover is what a job needs to change engines.
type Handover struct {
	Reread Reread `json:"reread,omitzero"`
	// Spark is set from the hand-over to Spark up to the batch that takes the job back. In those
	// records, Closed is the watermark that an earlier engine reached.
	Spark  *SparkGeneration `json:"spark,omitempty"`
	Closed *int64           `json:"closed,omitempty"`
}

// SparkGeneration is a generation that Spark writes.
type SparkGeneration struct {
	spark.Handover
	// Attempt stays the same in all of its marks.
	Attempt int64 `json:"attempt"`
	// Delay is the largest watermark delay that it has run with, in microseconds.
	Delay int64 `json:"delay"`
}

// Owns reports whether a mark is the hand-over's, or Spark's since. g may be nil.
func (g *SparkGeneration) Owns(mark sinks.Mark) bool {
	return g != nil && mark.Generation == g.Generation && mark.Attempt == g.Attempt && mark.Batch >= g.FirstMark-1
}

// IsWithSpark reports whether the checkpoint's last word is that Spark runs the job.
func (d *Decided) IsWithSpark() bool { return d.Spark != nil && d.Spark.Generation == d.Generation }

// Reread is where another engine must start reading to rebuild a job's open groups. It keeps
// two positions, so that it stays small and reaches back at most about twice as far as need be.
type Reread struct {
	// From is a position before which no record counts in an open group.
	From json.RawMessage `json:"from,omitempty"`
	// Next takes its place once NextLatest, the largest event time before it, is in closed groups only.
	Next       json.RawMessage `json:"next,omitempty"`
	NextLatest int64           `json:"next_latest,omitempty"`
}

// After follows r through a batch that ended at end. openFrom is the first event time that counts in an open group.
func (r Reread) After(end json.RawMessage, latest, openFrom int64) Reread {
	switch {
	case latest < openFrom:
		return Reread{From: end}
	case r.Next == nil:
		return Reread{From: r.From, Next: end, NextLatest: latest}
	case r.NextLatest < openFrom:
		return Reread{From: r.Next, Next: end, NextLatest: latest}
	default:
		return r
	}
}

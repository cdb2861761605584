package stream

import "encoding/json"

// reread is where another engine must start reading to rebuild a job's open groups. It keeps
// two positions, so that it stays small and reaches back at most about twice as far as need be.
type reread struct {
	// From is a position before which no record counts in an open group.
	From json.RawMessage `json:"from,omitempty"`
	// Next takes its place once NextLatest, the largest event time before it, is in closed groups only.
	Next       json.RawMessage `json:"next,omitempty"`
	NextLatest int64           `json:"next_latest,omitempty"`
}

// after follows r through a batch that ended at end. openFrom is the first event time that counts in an open group.
func (r reread) after(end json.RawMessage, latest, openFrom int64) reread {
	switch {
	case latest < openFrom:
		return reread{From: end}
	case r.Next == nil:
		return reread{From: r.From, Next: end, NextLatest: latest}
	case r.NextLatest < openFrom:
		return reread{From: r.Next, Next: end, NextLatest: latest}
	default:
		return r
	}
}

// rereadAfter returns the reread of a batch whose clock is set. Only a Kafka job with an aggregate needs one.
func (s *session) rereadAfter(b *batch) reread {
	if s.plan.Aggregate == nil || s.checkMovable() != nil {
		return reread{}
	}
	before := s.last.Reread
	if s.last.Reset {
		before = reread{From: b.input.Start}
	}
	return before.after(b.End, b.Clock.Latest, s.plan.OpenFrom(b.watermark))
}

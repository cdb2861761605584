package stream

import (
	"context"
	"log/slog"

	"lakehouse.example/ingest/internal/admin"
)

// Skew is how far a source's events are out of order. An event's disorder is how
// far its time is behind the latest that came before it in its partition.
type Skew struct {
	// Events counts the records that have a usable time. Under one output, its early conditions must keep them too.
	Events     int64           `json:"events"`
	Partitions []PartitionSkew `json:"partitions"`
	// Delays are the delays worth weighing, ascending. The job's own is among them.
	Delays []DelayCost `json:"delays"`
	// DelayMs is the job's delay, and RecommendedMs the shortest round one that covers all of the disorder.
	DelayMs       int64 `json:"delayMs"`
	RecommendedMs int64 `json:"recommendedMs"`
	// DropsLateRows is false if the watermark frees nothing of any query.
	DropsLateRows bool `json:"dropsLateRows"`
}

type (
	// PartitionSkew is one partition's disorder. Files count as one partition without a name.
	PartitionSkew admin.PartitionSkew
	// DelayCost is what one watermark delay would do.
	DelayCost admin.DelayCost
)

// Skew is [Job.SkewOf] for a job in which one source alone has a watermark.
func (j *Job) Skew(ctx context.Context, records int, log *slog.Logger) (Skew, error) {
	return j.SkewOf(ctx, "", records, log)
}

// SkewOf reads about so many records, from the named source's oldest, and measures their disorder.
// It writes nothing. log may be nil.
func (j *Job) SkewOf(ctx context.Context, source string, records int, log *slog.Logger) (Skew, error) {
	s, err := admin.MeasureSkew(ctx, j.settings, source, records, log)
	return Skew{
		Events: s.Events, DelayMs: s.DelayMs, RecommendedMs: s.RecommendedMs, DropsLateRows: s.DropsLateRows,
		Partitions: each(s.Partitions, func(p admin.PartitionSkew) PartitionSkew { return PartitionSkew(p) }),
		Delays:     each(s.Delays, func(c admin.DelayCost) DelayCost { return DelayCost(c) }),
	}, err
}

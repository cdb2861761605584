package txlog

import (
	"math"
	"strconv"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
)

const day = 24 * time.Hour

// Enabled reports whether a property, such as delta.appendOnly, is true.
func (m Metadata) Enabled(property string) bool {
	return strings.EqualFold(m.Configuration[property], "true")
}

// FileRetention returns how long a removed data file is kept for readers of older versions.
func (m Metadata) FileRetention() (time.Duration, error) {
	return m.duration("delta.deletedFileRetentionDuration", 7*day)
}

// LogRetention returns how long the log keeps a commit that a checkpoint covers.
func (m Metadata) LogRetention() (time.Duration, error) {
	return m.duration("delta.logRetentionDuration", 30*day)
}

func (m Metadata) duration(property string, usual time.Duration) (time.Duration, error) {
	const longestDays = 100_000 // About what a Duration holds.
	text, set := m.Configuration[property]
	if !set {
		return usual, nil
	}
	interval, err := sql.ParseInterval(text)
	if err != nil || interval.Months != 0 || interval.Days < 0 || interval.Micros < 0 {
		return 0, failure.Permanentf(
			"the table property %s is %q; write a length in weeks or less, such as \"interval 7 days\"", property, text)
	}
	if interval.Days+interval.Micros/day.Microseconds() >= longestDays {
		return longestDays * day, nil
	}
	return time.Duration(interval.Days)*day + time.Duration(interval.Micros)*time.Microsecond, nil
}

// checkpointInterval is the table's own if it has one. Otherwise it grows from
// 10 to 100 commits with the size of a checkpoint, which bounds their cost.
func (s *Snapshot) checkpointInterval() int64 {
	interval, err := strconv.ParseInt(s.metadata.Configuration["delta.checkpointInterval"], 10, 64)
	if err == nil && interval > 0 {
		return interval
	}
	return int64(min(max(10, (s.files.Len()+s.tombstones.count())/100), 100))
}

// protectedBefore returns the version before which the feature checkpointProtection guards the log, or 0.
func (s *Snapshot) protectedBefore() int64 {
	text, set := s.metadata.Configuration["delta.requireCheckpointProtectionBeforeVersion"]
	if !set || !s.protocol.Supports("checkpointProtection") {
		return 0
	}
	version, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return math.MaxInt64
	}
	return version
}

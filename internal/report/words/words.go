// Package words writes numbers, sizes and durations for people.
package words

import (
	"time"

	"github.com/docker/go-units"
	"github.com/dustin/go-humanize"
)

// Number writes 1,234,567.
func Number(n int64) string { return humanize.Comma(n) }

// Count writes "1 row" or "1,200 rows".
func Count(n int64, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case noun == "batch":
		return Number(n) + " batches"
	default:
		return Number(n) + " " + noun + "s"
	}
}

// Size writes a number of bytes in the units of a job file.
func Size(bytes int64) string {
	return units.CustomSize("%.4g %s", float64(bytes), 1024, []string{"B", "KB", "MB", "GB", "TB", "PB"})
}

var durationUnits = []struct {
	length time.Duration
	name   string
}{
	{24 * time.Hour, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}, {time.Second, "second"},
	{time.Millisecond, "millisecond"},
}

// Duration writes d in the largest unit that divides it, as a job file would.
func Duration(d time.Duration) string {
	for _, unit := range durationUnits {
		if d != 0 && d%unit.length == 0 {
			return Count(int64(d/unit.length), unit.name)
		}
	}
	return Count(int64(d/time.Second), "second")
}

// About writes d rounded to the largest unit that it holds twice.
func About(d time.Duration) string {
	for _, unit := range durationUnits {
		if d >= 2*unit.length {
			return Count(int64(d.Round(unit.length)/unit.length), unit.name)
		}
	}
	return Count(max(d, 0).Milliseconds(), "millisecond")
}

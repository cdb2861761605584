package infer

import (
	"slices"
	"time"
)

const day = 24 * time.Hour

// disorder is how a sample's times are arranged.
type disorder struct {
	// worst is how far a record is behind an earlier one of its partition, the worst in a thousand aside.
	worst time.Duration
	span  time.Duration
	// newestFirst is set for an export in reverse order, which says nothing about how its records arrive.
	newestFirst bool
}

func measure(partitions map[string][]int64, mayBeReversed bool) (d disorder) {
	var lags, all []int64
	for _, times := range partitions {
		if mayBeReversed && mostlyFalls(times) {
			slices.Reverse(times)
			d.newestFirst = true
		}
		latest := times[0]
		for _, micros := range times {
			latest = max(latest, micros)
			lags, all = append(lags, latest-micros), append(all, micros)
		}
	}
	if len(lags) == 0 {
		return disorder{span: day}
	}
	slices.Sort(lags)
	const longest = 100 * 365 * day
	duration := func(micros int64) time.Duration {
		return time.Duration(min(micros, longest.Microseconds())) * time.Microsecond
	}
	d.worst, d.span = duration(lags[len(lags)-1-len(lags)/1000]), duration(slices.Max(all)-slices.Min(all))
	return d
}

func mostlyFalls(times []int64) bool {
	var falls, rises int
	for i := 1; i < len(times); i++ {
		if times[i] < times[i-1] {
			falls++
		} else if times[i] > times[i-1] {
			rises++
		}
	}
	return falls > 9*rises && falls > 2
}

// delay is a round duration with room to spare over the disorder.
func (d disorder) delay() time.Duration {
	wanted := d.worst + d.worst/2
	for _, round := range []time.Duration{
		10 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour,
		3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
	} {
		if wanted <= round {
			return round
		}
	}
	return (wanted + day - 1).Truncate(day)
}

func (d disorder) window(wholeDays bool) time.Duration {
	switch {
	case wholeDays || d.span > 90*day:
		return day
	case d.span < 2*time.Hour:
		return time.Minute
	default:
		return time.Hour
	}
}

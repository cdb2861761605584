package monitor

import (
	"cmp"
	"slices"
	"time"

	"lakehouse.example/ingest/stream"
)

// rejects holds the newest rejected records, newest batch first.
type rejects []reject

type reject struct {
	stream.Rejected
	Batch int64
	At    time.Time
}

// add takes batches in any order, and more than once. Each reason has its own room, so that a flood of late
// records does not push out the one that was malformed.
func (r *rejects) add(p stream.Progress) {
	const keptOfEach = 20
	isKnown := slices.ContainsFunc(*r, func(known reject) bool { return known.Batch == p.BatchID })
	if isKnown || len(p.Rejected) == 0 {
		return
	}
	all := slices.Clone(*r)
	for _, rejected := range p.Rejected {
		all = append(all, reject{rejected, p.BatchID, parseTime(p.Timestamp)})
	}
	slices.SortStableFunc(all, func(a, b reject) int { return cmp.Compare(b.Batch, a.Batch) })
	*r = nil
	seen := map[string]int{}
	for _, one := range all {
		seen[one.Reason]++
		if seen[one.Reason] <= keptOfEach {
			*r = append(*r, one)
		}
	}
}

package repair

import "slices"

// reach says whether missing records were of a span. Their times are gone with them, so it goes by their neighbours.
type reach int

const (
	// unlikely: only the oldest input is gone, and what is left starts well before the span.
	unlikely reach = iota
	// possible: input is missing from the middle, or from nobody knows where. Only counts can clear the span.
	possible
	// likely: the neighbours of missing input are in or around the span.
	likely
)

// gapFinder places what is missing from a pass in time.
type gapFinder struct {
	span Span
	// delay is how far out of order the job expects its input to be.
	delay int64
	// Offsets skip where records were compacted away, and also at the markers of transactions.
	hasSkip, hasSkipNearSpan bool
	last                     place
	lastTime                 int64
	// firstOffsets adds up the first offset of each partition, which is the most that retention can have taken.
	firstOffsets int64
	// lateStarters name the partitions whose first offset is not 0.
	lateStarters []string
}

// touches reports whether records between two neighbours, in either order, may be of the span.
func (g *gapFinder) touches(a, b, slack int64) bool {
	return min(a, b) < g.span.End+slack && max(a, b) > g.span.Start-slack
}

func (g *gapFinder) add(block *datedBlock) {
	if block.part.topic == "" {
		return
	}
	for record, t := range block.times {
		at := block.place(record)
		if at.part != g.last.part {
			g.firstOffsets, g.lastTime = g.firstOffsets+at.number, undated
			if at.number > 0 {
				g.lateStarters = append(g.lateStarters, block.Partition)
			}
		} else if at.number != g.last.number+1 {
			next := t
			if t == undated {
				next = never
			}
			g.hasSkip = true
			g.hasSkipNearSpan = g.hasSkipNearSpan || g.touches(g.lastTime, next, g.delay)
		}
		g.last = at
		if t != undated {
			g.lastTime = t
		}
	}
}

func (g *gapFinder) reach(f *lossFinder, trimmed []string, loss Loss) reach {
	byName, all := map[string]extent{}, noExtent
	for _, info := range f.parts {
		if !info.times.isEmpty() {
			byName[info.name], all = info.times, all.with(info.times.earliest)
		}
	}
	switch {
	case f.sourceType == "kafka":
		return g.reachInTopic(byName, slices.Concat(trimmed, g.lateStarters), f.history, loss)
	case !loss.Any():
		return unlikely
	case loss.Example != "":
		return g.reachInFiles(byName, f)
	case g.touches(beginning, all.earliest, g.delay):
		return likely
	default:
		return possible
	}
}

func (g *gapFinder) reachInTopic(times map[string]extent, trimmed []string, h History, loss Loss) reach {
	for _, partition := range trimmed {
		held, holdsAny := times[partition]
		latest, wasRead := h.Latest[partition]
		if holdsAny && g.touches(beginning, held.earliest, g.delay) || !holdsAny && wasRead && latest >= g.span.Start {
			return likely
		}
	}
	isCompacted := g.hasSkip && loss.Records > g.firstOffsets && len(times) >= len(h.Latest)
	switch {
	case isCompacted && g.hasSkipNearSpan:
		return likely
	case isCompacted || loss.Any() && (g.hasSkipNearSpan || len(trimmed) == 0):
		return possible
	default:
		return unlikely
	}
}

func (g *gapFinder) reachInFiles(times map[string]extent, f *lossFinder) reach {
	missing, _ := f.missingFiles()
	// A missing file may overlap its neighbours as much as the others do.
	slack, latest := g.delay, beginning
	latestBefore := make([]int64, len(f.read))
	for i, file := range f.read {
		latestBefore[i] = latest
		if held, ok := times[file.name]; ok && !missing[i] {
			if latest > held.earliest {
				slack = max(slack, latest-held.earliest)
			}
			latest = max(latest, held.latest)
		}
	}
	found, earliestAfter := unlikely, never
	for i, file := range slices.Backward(f.read) {
		held, ok := times[file.name]
		switch {
		case !missing[i] && ok:
			earliestAfter = min(earliestAfter, held.earliest)
		case !missing[i]:
		case g.touches(latestBefore[i], earliestAfter, slack):
			return likely
		case latestBefore[i] != beginning:
			found = possible
		}
	}
	return found
}

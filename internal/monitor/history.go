package monitor

import (
	"slices"
	"time"

	"lakehouse.example/ingest/stream"
)

// slotsShown is how many slots of time a chart has.
const slotsShown = 60

// history holds the run's past, once for each span that the charts can show.
type history []timeline

type timeline struct {
	Name  string
	width time.Duration
	// slots are those in which something happened, oldest first.
	slots []slot
}

// slot sums up the batches that committed in a stretch of time. Its levels are those at its end.
type slot struct {
	start   time.Time
	batches int64
	rows    stream.Rows
	phases  [len(phaseNames)]int64
	levels
}

func newHistory() history {
	return history{
		{Name: "5m", width: 5 * time.Second}, {Name: "1h", width: time.Minute}, {Name: "1d", width: 24 * time.Minute},
	}
}

// add notes the levels, and a batch unless that is nil.
func (h history) add(now time.Time, p *stream.Progress, current levels) {
	for i := range h {
		s := h[i].slotAt(now)
		s.levels = current
		if p == nil {
			continue
		}
		s.batches, s.rows = s.batches+1, s.rows.Plus(p.Rows)
		for phase, millis := range phasesOf(*p) {
			s.phases[phase] += millis
		}
	}
}

func (t *timeline) slotAt(now time.Time) *slot {
	start := now.Truncate(t.width)
	if len(t.slots) == 0 || start.After(t.slots[len(t.slots)-1].start) {
		// One slot more than is shown stays, for the levels that the first begins with.
		t.slots = append(t.slots[max(0, len(t.slots)-slotsShown):], slot{start: start})
	}
	return &t.slots[len(t.slots)-1]
}

// upTo returns every slot of the span that ends now, the empty ones too.
func (t *timeline) upTo(now time.Time) []slot {
	all, rest := make([]slot, slotsShown), t.slots
	var current levels
	for i := range all {
		start := now.Truncate(t.width).Add(time.Duration(i+1-slotsShown) * t.width)
		all[i] = slot{start: start}
		for ; len(rest) > 0 && !rest[0].start.After(start); rest = rest[1:] {
			current = rest[0].levels
			if rest[0].start.Equal(start) {
				all[i] = rest[0]
			}
		}
		all[i].levels = current
	}
	return all
}

// choose returns the span of that name, or else the five minutes of a young run and the hour of an older one.
func (h history) choose(name string, uptime time.Duration) *timeline {
	if i := slices.IndexFunc(h, func(t timeline) bool { return t.Name == name }); i >= 0 {
		return &h[i]
	}
	if uptime < 20*time.Minute {
		return &h[0]
	}
	return &h[1]
}

// readInLastMinute counts records.
func (h history) readInLastMinute(now time.Time) (records int64) {
	for _, s := range h[0].slots {
		if now.Sub(s.start) < time.Minute {
			records += s.rows.Read
		}
	}
	return records
}

var phaseNames = [...]string{"plan", "compute", "decide", "publish"}

func phasesOf(p stream.Progress) [len(phaseNames)]int64 {
	d := p.DurationMs
	return [...]int64{d.LatestOffset, max(d.AddBatch, 0), d.WalCommit, d.CommitOffsets}
}

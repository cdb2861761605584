package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"lakehouse.example/ingest/stream"
)

// health follows whether the run gets on with its work.
type health struct {
	// interval is the trigger's, and usual how long a batch tends to take.
	interval, usual time.Duration
	// polled is when the sources last answered, and moved when the run last showed any progress.
	polled, moved time.Time
	// open holds the batches that have begun and not committed, oldest first.
	open []int64
	// failing is nil unless the run is retrying.
	failing *outage
	// lostBatch is set from when a batch fails until the sources next answer.
	lostBatch bool
	// past holds the newest outages that have ended, newest first.
	past []outage
}

// outage is a time in which the run failed, or made no progress.
type outage struct {
	Since, Until time.Time
	// Cause is the latest, and FirstCause is set if it began with another.
	Cause, FirstCause string
	// Tries counts those that failed. It is zero for a stall.
	Tries   int
	NextTry time.Time
}

func (h *health) begin(now time.Time, batch int64) {
	h.move(now)
	h.open = append(h.open, batch)
}

// move notes progress, which ends a stall.
func (h *health) move(now time.Time) {
	if stall := h.stall(now); stall != nil {
		h.remember(now, *stall)
	}
	h.moved = now
}

func (h *health) poll(now time.Time) {
	h.move(now)
	h.polled = now
	// That the sources answer says nothing of a sink, so a batch that failed gets its chance to begin again.
	if !h.lostBatch && len(h.open) == 0 {
		h.recover(now)
	}
	h.lostBatch = false
}

// commit takes the run's recent batches, which end with this one.
func (h *health) commit(now time.Time, batch int64, recent []stream.Progress) {
	h.move(now)
	h.recover(now)
	h.open = slices.DeleteFunc(h.open, func(begun int64) bool { return begun <= batch })
	h.usual = usualDuration(recent)
}

// usualDuration is a median, so that a batch which sat through an outage does not hide the next.
func usualDuration(batches []stream.Progress) time.Duration {
	var millis []int64
	for _, p := range batches {
		// The batches that only close windows are quick, and may be half of all.
		if p.Rows.Read > 0 {
			millis = append(millis, p.BatchDuration)
		}
	}
	if len(millis) == 0 {
		return 0
	}
	slices.Sort(millis)
	return time.Duration(millis[(len(millis)-1)/2]) * time.Millisecond
}

func (h *health) fail(now time.Time, cause string) {
	if h.failing == nil {
		h.failing = &outage{Since: cmp.Or(h.stall(now), &outage{Since: now}).Since, Cause: cause}
	}
	o := h.failing
	if o.Cause != cause {
		o.FirstCause = cmp.Or(o.FirstCause, o.Cause)
	}
	if o.FirstCause == cause {
		o.FirstCause = ""
	}
	o.Cause, o.Tries, o.NextTry = cause, o.Tries+1, now
	h.lostBatch, h.open = h.lostBatch || len(h.open) > 0, nil
}

func (h *health) retryAt(next time.Time) {
	if h.failing != nil {
		h.failing.NextTry = next
	}
}

func (h *health) recover(now time.Time) {
	if h.failing != nil {
		h.remember(now, *h.failing)
	}
	h.failing = nil
}

func (h *health) remember(now time.Time, ended outage) {
	const kept = 20
	ended.Until = now
	h.past = append([]outage{ended}, h.past[:min(len(h.past), kept-1)]...)
}

// stall is nil unless the run has been silent for too long. A frozen server gives no error until a timeout passes.
func (h *health) stall(now time.Time) *outage {
	const forBatch, forSources = 3 * time.Second, 10 * time.Second
	if h.failing != nil || h.polled.IsZero() {
		return nil
	}
	due := h.moved.Add(h.interval)
	switch {
	case len(h.open) > 0 && now.Sub(h.moved) > forBatch+3*h.usual:
		cause := fmt.Sprintf("Batch %d makes no progress. A sink, a source or the checkpoint may not be answering.",
			h.open[0])
		return &outage{Since: h.moved, Cause: cause}
	case len(h.open) == 0 && now.Sub(due) > forSources+3*h.usual:
		return &outage{Since: due, Cause: "The look for new input does not end. " +
			"A source or the checkpoint may not be answering."}
	}
	return nil
}

// state is starting, running, stalled or retrying. The last two come with their outage.
func (h *health) state(now time.Time) (string, *outage) {
	switch stall := h.stall(now); {
	case h.failing != nil:
		return "retrying", new(*h.failing)
	case stall != nil:
		return "stalled", stall
	case h.polled.IsZero():
		return "starting", nil
	default:
		return "running", nil
	}
}

// whyNotReady is empty for a run that is ready.
func (h *health) whyNotReady() string {
	switch {
	case h.failing != nil:
		return "retrying after: " + h.failing.Cause
	case h.polled.IsZero():
		return "starting"
	default:
		return ""
	}
}

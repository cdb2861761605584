package monitor

import (
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/stream"
)

type fact struct {
	Name, Value string
	IsWarning   bool
}

// card tells of one source or output.
type card struct {
	Name, Place string
	Facts       []fact
}

// add leaves out a fact without a value, and so does warn.
func (c *card) add(name, value string) {
	if value != "" {
		c.Facts = append(c.Facts, fact{Name: name, Value: value})
	}
}

func (c *card) warn(name, value string) {
	if value != "" {
		c.Facts = append(c.Facts, fact{name, value, true})
	}
}

// facts sum up the job.
func (m *Monitor) facts(now time.Time) []fact {
	s := &m.standing
	var c card
	c.add("Records read", words.Number(s.rows.Read))
	c.add("In the last minute", words.Number(m.history.readInLastMinute(now)))
	c.add("Rows written", words.Number(s.rows.Written))
	c.add("Rejected", words.Number(rejectedOf(s.rows)))
	if len(s.states) > 0 {
		l := s.levels()
		c.add("Rows in state", words.Number(l.stateRows))
		c.add("State in memory", words.Size(l.stateBytes))
		c.add("State on disk", words.Size(l.diskBytes))
		c.add("State in the checkpoint", words.Size(l.checkpointBytes))
	}
	c.add("Last batch", ago(s.lastBatch, now))
	c.add("Last look for input", ago(m.health.polled, now))
	return c.Facts
}

func ago(t, now time.Time) string {
	if t.IsZero() {
		return "none yet"
	}
	if now.Sub(t) < time.Second {
		return "just now"
	}
	return between(t, now) + " ago"
}

// sourceCard takes the outage that the run is in, or nil.
func (m *Monitor) sourceCard(from source, trouble *outage) card {
	var asked stream.SourceStatus
	for _, status := range m.inquiry.answer.Sources {
		if status.Name == from.Name {
			asked = status
		}
	}
	c := card{Name: from.Name, Place: from.Description}
	c.add("Lag", m.describeLag(from, asked.Lag, trouble))
	c.add("Waits for", from.WaitsFor)
	c.warn("Turned null", strings.Join(from.NullColumns, ", "))
	c.warn("New fields", strings.Join(from.NewFields, ", "))
	if changed := len(asked.ChangedFiles); changed > 0 {
		c.warn("Changed after reading", words.Count(int64(changed), "file"))
	}
	return c
}

// describeLag gives the newer of what the last batch left and what a status measured, which may be nil.
func (m *Monitor) describeLag(from source, measured *stream.Lag, trouble *outage) string {
	lag, at := words.Count(from.Backlog, from.unit()), m.standing.lastBatch
	if measured != nil && m.inquiry.answerOf.After(at) {
		lag, at = measured.String(), m.inquiry.answerOf
		if *measured == (stream.Lag{}) {
			lag = words.Count(0, from.unit())
		}
	}
	// Input piles up in an outage, so an older figure would be a false comfort.
	if at.IsZero() || trouble != nil && !at.After(trouble.Since) {
		return "unknown"
	}
	return lag + ", at " + at.UTC().Format(time.TimeOnly)
}

func (m *Monitor) outputCard(to output, now time.Time) card {
	c := card{Name: to.Name, Place: to.Sink}
	c.add("Written", words.Count(to.Rows.Written, "row"))
	if rejected := rejectedOf(to.Rows); rejected > 0 {
		c.add("Rejected", words.Count(rejected, "record"))
	}
	switch {
	case !to.Watermark.IsZero():
		c.add("Watermark", formatTime(to.Watermark)+", "+between(to.Watermark, now)+" behind")
	case m.standing.isTimed(to):
		c.add("Watermark", "not set yet")
	}
	c.add("Next closes at", formatTime(to.NextClose))
	c.add("Held back by", m.standing.holderOf(to.Name))
	isCatchingUp := func(o stream.OutputStatus) bool { return o.Name == to.Name && o.CatchingUp }
	if slices.ContainsFunc(m.inquiry.answer.Outputs, isCatchingUp) {
		c.warn("Catching up", "the other outputs wait")
	}
	return c
}

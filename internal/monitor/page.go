package monitor

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"slices"
	"sync"
	"time"

	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/stream"
)

//go:embed page.html page.css page.js
var files embed.FS

// pageTemplate is parsed when it is first needed, since most runs serve no page.
var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"number": words.Number, "time": formatTime, "parseTime": parseTime, "between": between,
		"rejected": rejectedOf, "next": func(n int) int { return n + 1 },
	}).ParseFS(files, "page.html"))
})

// page is what page.html shows. It shares nothing with the monitor that may yet change.
type page struct {
	Job, Version string
	Now, Started time.Time
	// Paused stops the page from refreshing itself. Span is that of the charts, and Spans are all on offer.
	Paused bool
	Span   string
	Spans  []string

	// Trouble goes with the states retrying and stalled.
	State   string
	Trouble *outage
	Outages []outage

	// Status was asked for at StatusOf, which is zero until one has come. StatusFailure is that of a later try.
	Status        stream.Status
	StatusOf      time.Time
	StatusFailure string
	// StatusIsCommitted is false while the last batch that Status counts is not yet in every sink.
	StatusIsCommitted bool

	// Rows are the job's if IsWhole, and otherwise the run's. They include PendingBatch, unless that is negative.
	Rows         stream.Rows
	IsWhole      bool
	PendingBatch int64

	Facts            []fact
	Sources, Outputs []card
	Graph            graph
	Charts           []chart
	Rejects          []reject
	Batches          []stream.Progress
}

func (m *Monitor) servePage(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	p := read(m, func(now time.Time) page { return m.page(now, query.Get("span")) })
	p.Paused = query.Has("paused")
	var content bytes.Buffer
	if err := pageTemplate().Execute(&content, p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// The page shows records, so it may run no script but its own, and load nothing from elsewhere.
	w.Header().Set("Content-Security-Policy",
		"default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = content.WriteTo(w) // The browser may have gone.
}

func (m *Monitor) page(now time.Time, span string) page {
	s, timeline := &m.standing, m.history.choose(span, now.Sub(m.started))
	p := page{
		Job: m.job, Version: m.version, Now: now, Started: m.started, Span: timeline.Name, Outages: m.health.past,
		Status: m.inquiry.answer, StatusOf: m.inquiry.answerOf, StatusFailure: m.inquiry.failure,
		Rows: s.rows, IsWhole: s.isWhole, PendingBatch: -1, Facts: m.facts(now),
		Graph: graphOf(s, len(m.batches) > 0, now), Rejects: m.rejects, Batches: m.recentBatches(),
		Charts: chartsOf(timeline, now, slices.ContainsFunc(s.outputs, s.isTimed), len(s.states) > 0),
	}
	p.State, p.Trouble = m.health.state(now)
	_, p.StatusIsCommitted = committedReport(p.Status, m.batches)
	if s.isAhead {
		p.PendingBatch = s.counted
	}
	for _, t := range m.history {
		p.Spans = append(p.Spans, t.Name)
	}
	for _, from := range s.sources {
		p.Sources = append(p.Sources, m.sourceCard(from, p.Trouble))
	}
	for _, to := range s.outputs {
		p.Outputs = append(p.Outputs, m.outputCard(to, now))
	}
	return p
}

// recentBatches returns the newest first, with those of earlier runs.
func (m *Monitor) recentBatches() []stream.Progress {
	const shown = 10
	isOfThisRun := func(p stream.Progress) bool { return len(m.batches) > 0 && p.BatchID >= m.batches[0].BatchID }
	earlier := slices.DeleteFunc(slices.Clone(m.inquiry.answer.RecentBatches), isOfThisRun)
	all := slices.Concat(earlier, m.batches)
	slices.Reverse(all)
	return all[:min(len(all), shown)]
}

// formatTime is empty for the zero time.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.DateTime)
}

// between says how long it is from one time to a later one. A page that is seconds old has no use for milliseconds.
func between(from, to time.Time) string {
	d := max(to.Sub(from), 0).Round(time.Second)
	if d < 2*time.Second {
		return words.Duration(d)
	}
	return words.About(d)
}

func rejectedOf(r stream.Rows) int64 { return progress.Rejects(progress.Rows(r)) }

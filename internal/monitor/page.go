package monitor

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/stream"
)

//go:embed page.html page.css
var files embed.FS

var pageTemplate = template.Must(template.New("page.html").Funcs(template.FuncMap{"number": words.Number}).ParseFS(files, "page.html"))

// page is what page.html shows.
type page struct {
	Job, Version, Uptime string
	// State is starting, running or retrying.
	State, Failure string
	// Paused stops the page from loading itself again.
	Paused       bool
	Source, Sink string
	Facts        []fact
	Charts       []chart
	Batches      []stream.Progress
	Rejects      []reject
}

type fact struct{ Name, Value string }

type chart struct {
	Title string
	SVG   template.HTML
}

type reject struct {
	Batch int64
	stream.Rejected
}

func (m *Monitor) servePage(w http.ResponseWriter, r *http.Request) {
	var content bytes.Buffer
	p, err := m.page(m.view())
	if p.Paused = r.URL.Query().Has("paused"); err == nil {
		err = pageTemplate.Execute(&content, p)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// The page shows records, so it may run no script and load nothing from elsewhere.
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src data:")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = content.WriteTo(w) // The browser may have gone.
}

func (m *Monitor) page(v view) (page, error) {
	const shown = 10
	p := page{Job: m.job, Version: m.version, Uptime: words.About(time.Since(m.started)), State: "starting"}
	if v.failure != nil {
		p.State, p.Failure = "retrying", v.failure.Error()
	} else if v.ready() {
		p.State = "running"
	}
	if len(v.batches) == 0 {
		return p, nil
	}
	p.Source, p.Sink, p.Facts = v.last().Sources[0].Description, v.last().Sink.Description, factsOf(v)
	for _, batch := range slices.Backward(v.batches) {
		p.Batches = append(p.Batches, batch)
		for _, rejected := range batch.Rejected {
			p.Rejects = append(p.Rejects, reject{batch.BatchID, rejected})
		}
	}
	p.Batches, p.Rejects = p.Batches[:min(shown, len(p.Batches))], p.Rejects[:min(shown, len(p.Rejects))]
	for _, measure := range measures {
		svg, err := measure.draw(v.batches)
		if err != nil {
			return p, err
		}
		p.Charts = append(p.Charts, chart{measure.title, svg})
	}
	return p, nil
}

func factsOf(v view) []fact {
	last, rows := v.last(), v.rows
	gap := "none yet"
	if watermark, set := watermarkOf(last); set {
		gap = words.About(time.Since(watermark))
	}
	_, stateBytes := stateOf(last)
	return []fact{
		{"Records read", words.Number(rows.Read)},
		{"Rows written", words.Number(rows.Written)},
		{"Rejected", words.Number(rows.Malformed + rows.Future + rows.Error + rows.Late)},
		{"Lag", words.Number(last.Sources[0].Backlog)},
		{"Watermark gap", gap},
		{"State", words.Size(stateBytes)},
		{"Since the last batch", words.About(time.Since(startOf(last)))},
	}
}

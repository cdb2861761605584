package command

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// watched is a run with --listen.
type watched struct {
	*background
	url string
}

func (w *workspace) watch() watched {
	w.t.Helper()
	running := w.inBackground("run", "job.yaml", "--listen", ":0")
	running.untilLogged("url=")
	return watched{running, regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(running.log())}
}

func (w watched) get(route string) (status int, body string) {
	w.t.Helper()
	response, err := http.Get(w.url + route)
	if err != nil {
		w.t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		w.t.Fatal(err)
	}
	return response.StatusCode, string(content)
}

func (w watched) untilReadiness(want int) (body string) {
	w.t.Helper()
	w.until("/readyz", func() bool {
		var status int
		status, body = w.get("/readyz")
		return status == want
	})
	return body
}

var htmlTag = regexp.MustCompile(`<[^>]*>`)

// untilShown waits until a route has all the mentions, and returns its text. The page's comes without tags.
func (w watched) untilShown(route string, mentions ...string) (text string) {
	w.t.Helper()
	defer func() { wantMentions(w.t, text, mentions...) }() // It says what a wait in vain was missing.
	w.until(route, func() bool {
		_, text = w.get(route)
		if route != "/metrics" {
			text = html.UnescapeString(strings.Join(strings.Fields(htmlTag.ReplaceAllString(text, " ")), " "))
		}
		return !slices.ContainsFunc(mentions, func(mention string) bool { return !strings.Contains(text, mention) })
	})
	return text
}

func wantNoMention(t *testing.T, text string, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if strings.Contains(text, mention) {
			t.Errorf("%q is in:\n%s", mention, text)
		}
	}
}

func TestListenServesMetricsHealthAndThePage(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	run := w.watch()
	run.untilReadiness(http.StatusOK)
	wantNoMention(t, run.untilShown("/", "minutes running", "has not committed a batch yet"), "ingest run")

	w.send(event("10:00:00", "a", 1), event("10:01:30", "a", 1), "<script>alert(1)</script>")
	run.untilLogged("written=1")
	_, metrics := run.get("/metrics")
	wantMentions(t, metrics, `ingest_batches_total{name="minutes"} 2`, `ingest_ready{name="minutes"} 1`,
		`ingest_rows_total{name="minutes",outcome="read"} 3`, `ingest_rows_total{name="minutes",outcome="malformed"} 1`,
		`ingest_rows_total{name="minutes",outcome="written"} 1`, `ingest_source_lag{name="minutes"} 0`,
		`ingest_state_rows{name="minutes",operator="aggregate"} 1`)
	_, page := run.get("/")
	wantMentions(t, page, "&lt;script&gt;alert(1)")
	wantNoMention(t, page, "<script>", "1970-")
	w.refuse([]string{"run", "job.yaml", "--listen", strings.TrimPrefix(run.url, "http://")}, "--listen", "in use")

	// A link that leads to itself stands for a disk that fails.
	state := w.path(minuteCheckpoint + "/state")
	w.mustDo(os.Rename(state, state+".away"))
	w.mustDo(os.Symlink(state, state))
	w.send(event("10:01:31", "a", 1))
	run.untilLogged("will go on from its checkpoint")
	if status, _ := run.get("/healthz"); status != http.StatusOK {
		t.Errorf("/healthz gives %d while the job retries", status)
	}
	run.untilReadiness(http.StatusServiceUnavailable)
	w.mustDo(os.Symlink(state+".away", state+".link"))
	w.mustDo(os.Rename(state+".link", state))
	run.untilLogged("batch=2")
	run.untilReadiness(http.StatusOK)
}

func TestThePageSaysWhyNothingIsWrittenAlsoAfterARestart(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "sink:", "dedupe: [k]\nsink:")
	records := []string{event("10:00:20", "a", 1), event("10:00:20", "a", 1), "", event("10:00:30", "b", 1)}
	for i := range 9 {
		records = append(records, fmt.Sprintf("{bad %d", i))
	}
	w.send(records...)
	shown := []string{
		"Nothing is written yet because no window has closed", "an event dated 2025-03-01T10:01:10.000Z or later",
		"files[" + w.path("in") + "] Lag 0 files", "delta[" + w.path("out") + "]", "Watermark 2025-03-01 10:00:20",
		"Records read 12", "keeps 2 rows", "Malformed 9", "Duplicates 1", "Skipped lines 1",
		"ingest table cat " + w.path(minuteRejects), "source source, output output, batch 0",
	}
	for i := range 9 {
		shown = append(shown, fmt.Sprintf(".json:%d invalid JSON", 5+i), fmt.Sprintf("{bad %d", i))
	}
	for range 2 {
		run := w.watch()
		run.untilShown("/metrics", `ingest_step_state_rows{name="minutes",operator="aggregate",step="aggregate"} 2`)
		run.untilShown("/", shown...)
		run.kill()
	}
}

func TestAFolderThatIsMovedAwayIsAnOutage(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	run := w.watch()
	run.untilReadiness(http.StatusOK)
	w.mustDo(os.Rename(w.path("in"), w.path("away")))
	cause := w.path("in") + " was there before and no longer exists"
	wantMentions(t, run.untilReadiness(http.StatusServiceUnavailable), cause)
	run.untilShown("/", "minutes retrying", "Since 20", cause)
	w.mustDo(os.Rename(w.path("away"), w.path("in")))
	_, past, _ := strings.Cut(run.untilShown("/", "minutes running"), "Past outages")
	wantMentions(t, past, "failed", cause)
}

func TestAColumnThatTurnsNullIsOnThePageAndInTheMetrics(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	w.send(slices.Repeat([]string{event("10:00:00", "a", 1)}, 50)...)
	run := w.watch()
	run.untilLogged("batch=0")
	run.untilShown("/metrics", `ingest_source_null_columns{name="minutes",source="source"} 0`)
	w.send(slices.Repeat([]string{strings.Replace(event("10:00:01", "a", 1), `"v"`, `"<i>total"`, 1)}, 50)...)
	run.untilShown("/", "Turned null v", "New fields <i>total")
	run.untilShown("/metrics", `ingest_source_null_columns{name="minutes",source="source"} 1`,
		`ingest_source_new_fields{name="minutes",source="source"} 1`)
}

const watchedPipeline = `name: two
sources:
  early: {type: files, path: early, format: json, schema: "ts TIMESTAMP, k STRING, v INT",
    watermark: {column: ts, delay: 1 second}}
  slow: {type: files, path: slow, format: json, schema: "ts TIMESTAMP, k STRING, v INT",
    watermark: {column: ts, delay: 1 second}}
outputs:
  joined:
    query: |
      SELECT window.start, count(*) AS n FROM (SELECT a.ts FROM early a JOIN slow b
      ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 MINUTE) GROUP BY window(ts, '1 hour')
    sink: {type: delta, path: joined}
  keys:
    query: SELECT k, count(*) AS n FROM early GROUP BY k
    output_mode: complete
    sink: {type: delta, path: keys}
checkpoint: checkpoint
trigger: 20ms
`

func TestThePageAndTheMetricsOfAPipeline(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("job.yaml", watchedPipeline)
	w.write("early/0.json", event("10:00:00", "a", 1)+"\n\n"+event("10:09:00", "b", 1)+"\n")
	w.write("slow/0.json", event("10:00:10", "a", 1)+"\n{bad\n")
	run := w.watch()
	run.untilShown("/metrics",
		`ingest_source_records_total{name="two",source="early"} 2`, `ingest_source_backlog{name="two",source="slow"} 0`,
		`ingest_output_rows_total{name="two",outcome="malformed",output="joined"} 1`,
		`ingest_output_rows_total{name="two",outcome="malformed",output="keys"} 0`,
		`ingest_output_rows_total{name="two",outcome="written",output="keys"} 2`,
		`ingest_output_watermark_gap_seconds{name="two",output="joined"} `, `ingest_skipped_lines_total{name="two"} 1`,
		`ingest_state_rows{name="two",operator="aggregate"} 3`, `operator="aggregate",step="aggregate"} 1`)
	run.untilShown("/", "holds back joined", "watermark 2025-03-01 10:00:09 held back by slow", "Held back by slow",
		"source slow, output joined", "write keys")
}

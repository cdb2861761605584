package main

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
)

func fetchPage(t *testing.T, url string) (status int, body string) {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(content)
}

func TestListenServesMetricsHealthAndThePage(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	running := w.inBackground("run", "job.yaml", "--listen", ":0")
	running.untilLogged("url=")
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(running.log())
	awaitReadiness := func(want int) {
		running.until("/readyz", func() bool { status, _ := fetchPage(t, url+"/readyz"); return status == want })
	}
	awaitReadiness(http.StatusOK)
	_, page := fetchPage(t, url)
	wantMentions(t, page, "no batch yet")

	w.send(event("10:00:00", "a", 1), event("10:01:30", "a", 1), "<script>alert(1)</script>")
	running.untilLogged("written=1")
	_, metrics := fetchPage(t, url+"/metrics")
	wantMentions(t, metrics, `ingest_batches_total{name="minutes"} 2`, `ingest_rows_total{name="minutes",outcome="read"} 3`,
		`outcome="malformed"} 1`, `outcome="written"} 1`, `ingest_state_rows{name="minutes",operator="aggregate"} 1`, `ingest_ready{name="minutes"} 1`)
	if _, page = fetchPage(t, url); strings.Contains(page, "<script") || strings.Count(page, "<svg") != 6 {
		t.Errorf("page:\n%s", page)
	}
	wantMentions(t, page, "&lt;script&gt;alert(1)")
	w.refuse([]string{"run", "job.yaml", "--listen", strings.TrimPrefix(url, "http://")}, "--listen", "in use")

	// A link that leads to itself stands for a disk that fails.
	state := w.path(minuteCheckpoint + "/state")
	w.mustDo(os.Rename(state, state+".away"))
	w.mustDo(os.Symlink(state, state))
	w.send(event("10:01:31", "a", 1))
	running.untilLogged("will go on from its checkpoint")
	if status, _ := fetchPage(t, url+"/healthz"); status != http.StatusOK {
		t.Errorf("/healthz gives %d while the job retries", status)
	}
	awaitReadiness(http.StatusServiceUnavailable)
	w.mustDo(os.Symlink(state+".away", state+".link"))
	w.mustDo(os.Rename(state+".link", state))
	running.untilLogged("batch=2")
	awaitReadiness(http.StatusOK)
}

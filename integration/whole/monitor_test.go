//go:build integration

package whole

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
)

const htmlRecord = `<img src=x onerror="document.title='injected'"><b>sale</b>`

// watchedJob runs a job with --listen through so many batches of orders, the last with a record of HTML. It returns the URL.
func watchedJob(t *testing.T, batches int, pause time.Duration) string {
	kafka, minio := rig.SharedKafka(t), rig.SharedMinIO(t)
	topic := kafka.NewTopic(t, 1)
	job := rig.WriteFile(t, filepath.Join(t.TempDir(), "job.yaml"), fmt.Sprintf(`name: sales-per-store
source: {type: kafka, brokers: [%q], topics: [%s], format: json, schema: "ts TIMESTAMP, store STRING, amount DECIMAL(12,2)"}
watermark: {column: ts, delay: 2 seconds}
query: SELECT window.start AS start, store, sum(amount) AS revenue FROM source GROUP BY window(ts, '5 seconds'), store
sink: {type: delta, path: "%s/sales"}
trigger: %dms
`, kafka.Address, topic, minio.NewBucket(t), pause.Milliseconds()))
	address, random := rig.FreeAddress(t), rand.New(rand.NewPCG(5, 6))
	running := rig.Start(t, minio.Reach(rig.Ingest(t, "run", job, "--listen", address)))
	for batch := range batches {
		var orders []string
		for range 4000 + random.IntN(1500) {
			at := time.Now().Add(-time.Duration(random.ExpFloat64() * float64(time.Second)))
			orders = append(orders, fmt.Sprintf(`{"ts":%q,"store":"store-%d","amount":%d.99}`, at.Format(time.RFC3339Nano), random.IntN(2000), random.IntN(90)))
		}
		if batch == batches-1 {
			orders = append(orders, htmlRecord)
		}
		before := batchesOf(running)
		kafka.Produce(t, topic, 0, orders...)
		running.Await(t, "a batch", func() bool { return batchesOf(running) > before })
	}
	running.Await(t, "the reject", func() bool { return strings.Contains(running.Log(), "malformed=1") })
	return "http://" + address
}

// TestMonitorPageInChromium also takes the README's picture, if INGEST_SCREENSHOT names a file.
func TestMonitorPageInChromium(t *testing.T) {
	batches, pause, screenshot := 3, time.Duration(0), os.Getenv("INGEST_SCREENSHOT")
	if screenshot != "" {
		batches, pause = 40, time.Second
	}
	var page struct {
		Title, State, Rejects string
		Charts, Injected      int
		Foreign               []string
	}
	browser := rig.Python(t, "view_monitor.py", watchedJob(t, batches, pause), cmp.Or(screenshot, filepath.Join(t.TempDir(), "page.png")))
	rig.Must(t, json.Unmarshal([]byte(rig.MustRun(t, browser)), &page))
	if page.Title != "sales-per-store · ingest" || page.State != "running" || page.Charts != 6 || page.Injected > 0 || len(page.Foreign) > 0 {
		t.Errorf("the page shows %+v", page)
	}
	wantMentions(t, page.Rejects, htmlRecord)
}

func TestMetricsSatisfyPromtoolTheAlertsAndTheDashboard(t *testing.T) {
	response, err := http.Get(watchedJob(t, 2, 0) + "/metrics")
	rig.Must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	rig.Must(t, err)
	metrics, promtool := string(content), rig.Command(t, rig.Tool(t, "prometheus", "usr", "bin", "promtool"), "check", "metrics")
	promtool.Stdin = strings.NewReader(metrics)
	rig.MustRun(t, promtool)

	for _, counted := range []string{`ingest_s3_requests_total\{kind="write"`, `ingest_delta_commits_total\{`, `ingest_state_bytes\{`} {
		if !regexp.MustCompile(counted + `.*\} [1-9]`).MatchString(metrics) {
			t.Errorf("%s is not above zero", counted)
		}
	}
	metricName := regexp.MustCompile(`\b(ingest|process|go)_[a-z0-9_]+`)
	for _, file := range []string{"deploy/prometheus/alerts.yaml", "deploy/grafana/dashboard.json", "docs/monitoring.md"} {
		names := metricName.FindAllString(readFile(t, rig.Root(file)), -1)
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[{ ]`).MatchString(metrics) {
				t.Errorf("%s names %s, which /metrics lacks", file, name)
			}
		}
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
	}
	for _, served := range regexp.MustCompile(`# TYPE (ingest_\w+)`).FindAllStringSubmatch(metrics, -1) {
		wantMentions(t, readFile(t, rig.Root("docs/monitoring.md")), served[1])
	}
}

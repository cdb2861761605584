//go:build integration

package whole

import (
	"context"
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

	"github.com/chromedp/chromedp"

	"lakehouse.example/ingest/integration/internal/rig"
)

const htmlRecord = `<img src=x onerror="document.title='injected'"><b>sale</b>`

// watchedJob runs a job with --listen through so many batches of orders, the last with a record of HTML. It returns the URL.
func watchedJob(t *testing.T, batches int, pause time.Duration) string {
	kafka, minio := rig.SharedKafka(t), rig.SharedMinIO(t)
	const topic = "orders"
	name := topic + "-" + strings.TrimPrefix(kafka.NewTopic(t, 1), "topic-")[:4]
	kafka.CreateTopic(t, name, 1)
	job := rig.WriteFile(t, filepath.Join(t.TempDir(), "job.yaml"), fmt.Sprintf(`name: sales-per-store
source: {type: kafka, brokers: [%q], topics: [%s], format: json, schema: "ts TIMESTAMP, store STRING, amount DECIMAL(12,2)"}
watermark: {column: ts, delay: 2 seconds}
query: SELECT window.start AS start, store, sum(amount) AS revenue FROM source GROUP BY window(ts, '5 seconds'), store
sink: {type: delta, path: "%s/sales"}
trigger: %dms
`, kafka.Address, name, minio.NewBucket(t), pause.Milliseconds()))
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
		kafka.Produce(t, name, 0, orders...)
		awaitAnotherBatch(t, running)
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
	url := watchedJob(t, batches, pause)
	// The defaults keep Chromium off the network, and drop its sandbox only for root, for whom it will not start otherwise.
	ctx, cancel := chromedp.NewExecAllocator(t.Context(), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WindowSize(1360, 1000))...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()

	var title, record, state string
	var drawnCharts, injected int
	var foreign []string
	var picture []byte
	must(t, chromedp.Run(ctx,
		chromedp.Navigate(url), chromedp.Click(`a[href="?paused"]`, chromedp.ByQuery), chromedp.WaitVisible(`a[href="./"]`, chromedp.ByQuery),
		chromedp.WaitVisible("#batches .note", chromedp.ByQuery),
		chromedp.Title(&title), chromedp.Text(".state", &state, chromedp.ByQuery), chromedp.Text("#rejects", &record, chromedp.ByQuery),
		chromedp.Evaluate(`[...document.querySelectorAll("figure svg")].filter(svg => svg.getBBox().width > 100).length`, &drawnCharts),
		chromedp.Evaluate(`document.querySelectorAll("img, b, script").length`, &injected),
		chromedp.Evaluate(`performance.getEntriesByType("resource").map(r => r.name).filter(name => !name.startsWith(location.origin))`, &foreign),
		chromedp.CaptureScreenshot(&picture)))
	if title != "sales-per-store · ingest" || state != "running" || drawnCharts != 6 || injected > 0 || len(foreign) > 0 {
		t.Errorf("title %q, state %q, %d charts, %d elements from a record, loaded %q", title, state, drawnCharts, injected, foreign)
	}
	if wantMentions(t, record, htmlRecord); screenshot != "" {
		must(t, os.WriteFile(screenshot, picture, 0o644))
	}
}

func TestMetricsSatisfyPromtoolTheAlertsAndTheDashboard(t *testing.T) {
	response, err := http.Get(watchedJob(t, 2, 0) + "/metrics")
	must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	must(t, err)
	metrics, promtool := string(content), rig.Command(t, rig.Tool(t, "prometheus", "bin", "promtool"), "check", "metrics")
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

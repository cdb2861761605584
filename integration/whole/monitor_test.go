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
	"syscall"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
)

const (
	htmlRecord = `<img src=x onerror="document.title='injected'"><b>sale</b>`
	salt       = "salt-that-is-secret"
)

const watchedJob = `name: shop
sources:
  orders:
    type: files
    path: orders
    format: json
    schema: id BIGINT, ts TIMESTAMP, store STRING
    watermark: {column: ts, delay: 1 second}
  payments:
    type: files
    path: payments
    format: json
    schema: order_id BIGINT, ts TIMESTAMP, amount INT
    watermark: {column: ts, delay: 4 seconds}
views:
  paid: |
    SELECT o.ts, o.store, p.amount FROM orders o JOIN payments p
    ON p.order_id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL 5 SECONDS
outputs:
  revenue:
    query: SELECT window.start, store, sum(amount) AS revenue FROM paid GROUP BY window(ts, '5 seconds'), store
    sink: {type: delta, path: "%[1]s/revenue"}
  audit:
    query: SELECT id, concat(store, '${SALT}') AS tag FROM orders WHERE store <> '${IGNORED}'
    sink: {type: postgres, url: "%[2]s", table: audit}
checkpoint: %[1]s/checkpoint
trigger: 100ms
`

// watchedShop joins two folders, writes to S3 and Postgres, and runs with --listen.
type watchedShop struct {
	t        *testing.T
	minio    *rig.MinIO
	database *rig.Database
	running  *rig.Process

	dir, address, ignored string
	files, orders         int
}

// watchShop starts with ten orders, and the further lines. Its SQL names a store to ignore.
func watchShop(t *testing.T, ignored string, more ...string) *watchedShop {
	s := &watchedShop{
		t: t, minio: rig.SharedMinIO(t), database: rig.SharedPostgres(t).NewDatabase(t),
		dir: t.TempDir(), address: rig.FreeAddress(t), ignored: ignored,
	}
	rig.WriteFile(t, filepath.Join(s.dir, "job.yaml"), fmt.Sprintf(watchedJob, s.minio.NewBucket(t), s.database.URL))
	s.sell(10, more...)
	s.start()
	s.running.Await(t, "a batch", func() bool { return batchesOf(s.running) > 0 })
	return s
}

func (s *watchedShop) start() {
	cmd := s.minio.Reach(rig.Ingest(s.t, "run", filepath.Join(s.dir, "job.yaml"), "--listen", s.address))
	cmd.Env = append(cmd.Env, "SALT="+salt, "IGNORED="+s.ignored)
	s.running = rig.Start(s.t, cmd)
}

// sell adds so many orders with their payments, and further lines of orders.
func (s *watchedShop) sell(count int, more ...string) {
	lines := map[string][]string{"orders": more}
	now := time.Now().Format(time.RFC3339Nano)
	for range count {
		s.orders++
		order := fmt.Sprintf(`{"id":%d,"ts":%q,"store":"store-%d"}`, s.orders, now, s.orders%200)
		payment := fmt.Sprintf(`{"order_id":%d,"ts":%q,"amount":7}`, s.orders, now)
		lines["orders"], lines["payments"] = append(lines["orders"], order), append(lines["payments"], payment)
	}
	s.files++
	for folder, records := range lines {
		hidden := rig.WriteFile(s.t, filepath.Join(s.dir, folder, ".next"), strings.Join(records, "\n")+"\n")
		rig.Must(s.t, os.Rename(hidden, filepath.Join(s.dir, folder, fmt.Sprintf("%04d.json", s.files))))
	}
}

func (s *watchedShop) get(route string) string {
	response, err := http.Get("http://" + s.address + route)
	rig.Must(s.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	rig.Must(s.t, err)
	return string(content)
}

func wantNoSecret(t *testing.T, where, text string) {
	t.Helper()
	for _, secret := range []string{rig.SecretKey, rig.DatabasePassword, salt} {
		if strings.Contains(text, secret) {
			t.Errorf("%s shows the secret %s", where, secret)
		}
	}
}

// browser talks to view_monitor.py.
type browser struct {
	t        *testing.T
	requests *json.Encoder
	answers  *json.Decoder
	looks    int
}

// view is what the page shows on one screen, in one theme.
type view struct {
	View, Title, HTML, Text                      string
	IsDark                                       bool
	LeastContrast, NarrowestCause, NarrowestStep float64
	Overflow, Steps, Overlaps, Charts, Injected  int
	Faults                                       []string
}

func openBrowser(t *testing.T, address string) *browser {
	cmd := rig.Python(t, "view_monitor.py", "http://"+address+"/")
	requests, err := cmd.StdinPipe()
	rig.Must(t, err)
	answers, err := cmd.StdoutPipe()
	rig.Must(t, err)
	// At the end of its input the script closes Chromium, which a kill would leave behind.
	cmd.Stderr, cmd.Cancel, cmd.WaitDelay = os.Stderr, requests.Close, time.Minute
	rig.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // A failure has shown as a missing answer.
	return &browser{t: t, requests: json.NewEncoder(requests), answers: json.NewDecoder(answers)}
}

func ask[Answer any](b *browser, request map[string]string) (answer Answer) {
	b.t.Helper()
	if err := cmp.Or(b.requests.Encode(request), b.answers.Decode(&answer)); err != nil {
		b.t.Fatalf("the browser did not answer %v: %v", request, err)
	}
	return answer
}

// await waits until every view shows text, checks what must always hold, and returns the first view.
// If INGEST_SCREENSHOTS names a folder, it leaves pictures there.
func (b *browser) await(selector, text string) view {
	b.t.Helper()
	request := map[string]string{"selector": selector, "text": text}
	b.looks++
	if folder := os.Getenv("INGEST_SCREENSHOTS"); folder != "" {
		request["picture"] = filepath.Join(folder, fmt.Sprintf("%02d-{view}.png", b.looks))
	}
	views := ask[[]view](b, request)
	for _, v := range views {
		wantNoSecret(b.t, v.View, v.HTML)
		isReadable := v.Overflow == 0 && v.Overlaps == 0 && v.NarrowestCause > 300 && v.NarrowestStep > 120 &&
			v.LeastContrast >= 4.5 && v.IsDark == strings.HasSuffix(v.View, "dark")
		if !isReadable || v.Injected > 0 || len(v.Faults) > 0 || !strings.HasSuffix(v.Title, "shop · ingest") {
			v.HTML, v.Text = "", ""
			b.t.Errorf("with %q in %s, the page is %+v", text, selector, v)
		}
	}
	return views[0]
}

// awaitAudit waits until the page is green and counts every order as written to Postgres.
func (s *watchedShop) awaitAudit(b *browser) {
	s.t.Helper()
	b.await("#outputs article:last-child", fmt.Sprintf("%d rows", s.orders))
	b.await(".state", "running")
}

// awaitRetries waits until the page and /readyz give a cause.
func (s *watchedShop) awaitRetries(b *browser, cause string) {
	s.t.Helper()
	wantMentions(s.t, b.await("#trouble .retrying", cause).Text, "Since 20", " failed. ")
	ready := s.get("/readyz")
	wantMentions(s.t, ready, "retrying after: ", cause)
	wantNoSecret(s.t, "/readyz", ready)
}

// It kills the shared servers, so it cannot be a parallel test.
func TestMonitorPageInChromium(t *testing.T) {
	s := watchShop(t, "<b>x", htmlRecord)
	b := openBrowser(t, s.address)
	b.await("#graph", "held back by payments")
	page := b.await("#status", "Nothing is written yet")
	wantMentions(t, page.Text, htmlRecord, "read orders", "holds back revenue", "write audit", "${SALT}", "<b>x")
	if page.Charts != 6 || page.Steps < 10 {
		t.Errorf("the page has %d charts and %d steps", page.Charts, page.Steps)
	}
	if disturbed := ask[[]string](b, map[string]string{"select": "#facts"}); len(disturbed) > 0 {
		t.Errorf("a refresh disturbed the reader: %q", disturbed)
	}

	t.Log("A lock freezes Postgres, which then refuses rows in words that quote one, and then dies.")
	s.database.Run(t, `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS
		$$ BEGIN RAISE 'no room for %', NEW.tag USING ERRCODE = 'disk_full'; END $$`)
	lock, err := s.database.BeginTx(t.Context(), nil)
	rig.Must(t, err)
	_, err = lock.ExecContext(t.Context(),
		"CREATE TRIGGER refuse BEFORE INSERT ON audit FOR EACH ROW EXECUTE FUNCTION refuse()")
	rig.Must(t, err)
	s.sell(10)
	b.await("#trouble", "makes no progress")
	rig.Must(t, lock.Commit())
	s.awaitRetries(b, "${SALT}")
	s.database.Kill()
	s.awaitRetries(b, "connection refused")
	wantNoSecret(t, "the log", s.running.Log())

	t.Log("The job is killed, and the page finds the next run by itself.")
	s.running.Stop(syscall.SIGKILL)
	wantMentions(t, b.await(".state", "no answer").Text, "The job does not answer")
	s.database.Start(t)
	s.database.Run(t, "DROP TRIGGER refuse ON audit")
	s.start()
	s.awaitAudit(b)
	page = b.await("#rejects", htmlRecord)
	if strings.Contains(page.Text, "does not answer") {
		t.Error("the page still says that the job does not answer")
	}

	t.Log("S3 dies, and comes back.")
	s.minio.Kill()
	s.sell(10)
	s.awaitRetries(b, "S3")
	s.minio.Start(t)
	s.awaitAudit(b)
	b.await("#outages", "S3")
}

// TestMonitorPageOfABusyJob runs long enough to fill the charts. docs/monitor.png is the top of its picture.
func TestMonitorPageOfABusyJob(t *testing.T) {
	if os.Getenv("INGEST_SCREENSHOTS") == "" {
		t.Skip("INGEST_SCREENSHOTS names no folder")
	}
	s := watchShop(t, "test")
	random := rand.New(rand.NewPCG(5, 6))
	trade := func(d time.Duration) {
		for start := time.Now(); time.Since(start) < d; time.Sleep(time.Second) {
			s.sell(100 + random.IntN(400))
		}
	}
	trade(4 * time.Minute)
	b := openBrowser(t, s.address)
	trade(40 * time.Second)
	b.await("#graph", "held back by payments")
}

func TestMetricsSatisfyPromtoolTheAlertsAndTheDashboard(t *testing.T) {
	metrics := watchShop(t, "test").get("/metrics")
	promtool := rig.Command(t, rig.Tool(t, "prometheus", "usr", "bin", "promtool"), "check", "metrics")
	promtool.Stdin = strings.NewReader(metrics)
	rig.MustRun(t, promtool)

	counted := []string{
		`ingest_s3_requests_total\{kind="write"`, `ingest_delta_commits_total\{`, `ingest_state_bytes\{`,
	}
	for _, series := range counted {
		if !regexp.MustCompile(series + `.*\} [1-9]`).MatchString(metrics) {
			t.Errorf("%s is not above zero", series)
		}
	}
	metricName := regexp.MustCompile(`\b(ingest|process|go)_[a-z0-9_]+`)
	files := []string{"deploy/prometheus/alerts.yaml", "deploy/grafana/dashboard.json", "docs/monitoring.md"}
	for _, file := range files {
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

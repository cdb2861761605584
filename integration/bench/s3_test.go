//go:build integration

package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/stream"
)

// lakeJob is an always-on job from Kafka to MinIO, through a proxy that notes each request.
type lakeJob struct {
	*rig.Process
	t        *testing.T
	producer *kgo.Client
	topic    string
	table    string

	mu       sync.Mutex
	requests []string
	// committed holds when each version of the table became readable.
	committed map[string]time.Time
}

func startLakeJob(t *testing.T, delay time.Duration, rest string) *lakeJob {
	kafka, minio := rig.SharedKafka(t), rig.SharedMinIO(t)
	j := &lakeJob{
		t: t, producer: kafka.Client(t), topic: kafka.NewTopic(t, 1), table: minio.NewBucket(t) + "/table",
		committed: map[string]time.Time{},
	}
	target, err := url.Parse(minio.Endpoint)
	rig.Must(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(delay)
		forward.ServeHTTP(w, r)
		j.mu.Lock()
		defer j.mu.Unlock()
		j.requests = append(j.requests, r.Method+" "+r.URL.RequestURI())
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/table/_delta_log/") {
			j.committed[filepath.Base(r.URL.Path)] = time.Now()
		}
	}))
	t.Cleanup(proxy.Close)
	j.Process = rig.Start(t, rig.Ingest(t, "run", "--json",
		rig.WriteFile(t, filepath.Join(t.TempDir(), "job.yaml"), fmt.Sprintf(`name: bench
source: {type: kafka, brokers: [%q], topics: [%s], format: json, schema: "ts TIMESTAMP, n INT"}
s3: {endpoint: %q}
trigger: 0s
`, kafka.Address, j.topic, proxy.URL)+strings.ReplaceAll(rest, "TABLE", j.table))))
	return j
}

func (j *lakeJob) produce(values ...string) {
	for _, value := range values {
		j.producer.Produce(j.t.Context(), &kgo.Record{Topic: j.topic, Value: []byte(value)}, nil)
	}
	rig.Must(j.t, j.producer.Flush(j.t.Context()))
}

func (j *lakeJob) reports() (reports []stream.Progress, read int64) {
	for line := range strings.Lines(j.Log()) {
		var p stream.Progress
		if json.Unmarshal([]byte(line), &p) == nil {
			reports, read = append(reports, p), read+p.NumInputRows
		}
	}
	return reports, read
}

func (j *lakeJob) awaitRead(records int) {
	j.Await(j.t, "the records", func() bool { _, read := j.reports(); return read >= int64(records) })
}

// takeRequests returns those since the last call, once the job has gone quiet.
func (j *lakeJob) takeRequests(quiet time.Duration) (requests []string) {
	time.Sleep(quiet)
	j.mu.Lock()
	defer j.mu.Unlock()
	requests, j.requests = j.requests, nil
	return requests
}

func TestBenchRequestsForABatch(t *testing.T) {
	const windows = "watermark: {column: ts, delay: 1000 days}\noutput_mode: append\n"
	for _, test := range []struct {
		name, job, extra string
		target           float64
	}{
		{"rows", "", "", 8},
		{"rows and rejects", "", "{oops", 12},
		{"rows and state", windows + "dedupe: [n]\n", "", 8},
		{"rows, state and rejects", windows + "dedupe: [n]\n", "{oops", 12},
	} {
		t.Run(test.name, func(t *testing.T) {
			j := startLakeJob(t, 0, test.job+"sink: {type: delta, path: TABLE, auto_compact: false}\n")
			var batches [][]string
			for n, sent := 0, 0; n < 25; n++ {
				values := []string{fmt.Sprintf(`{"ts":"2025-03-01T10:00:00Z","n":%d}`, n), test.extra}
				values = slices.DeleteFunc(values, func(v string) bool { return v == "" })
				j.produce(values...)
				sent += len(values)
				j.awaitRead(sent)
				batches = append(batches, j.takeRequests(150*time.Millisecond))
			}
			size := func(requests []string) float64 { return float64(len(requests)) }
			t.Logf("requests for the median batch: %s, such as\n%s",
				rig.AtMost(median(batches, size), test.target), strings.Join(batches[4], "\n"))
			idle := j.takeRequests(5 * time.Second)
			writes := slices.DeleteFunc(slices.Clone(idle), func(r string) bool { return strings.HasPrefix(r, "GET ") })
			if len(writes) > 0 {
				t.Errorf("an idle job wrote: %q", writes)
			}
			t.Logf("five idle seconds took %d reads", len(idle))
		})
	}
}

func TestBenchLatencyOnASlowStore(t *testing.T) {
	const events, pause = 3000, 10 * time.Millisecond
	j := startLakeJob(t, 50*time.Millisecond, "sink: {type: delta, path: TABLE}\n")
	j.produce(`{"n":-1}`)
	j.awaitRead(1)
	var sent []time.Time
	for n := range events {
		sent = append(sent, time.Now())
		j.produce(fmt.Sprintf(`{"n":%d}`, n))
		time.Sleep(pause)
	}
	j.awaitRead(1 + events)
	j.Stop(syscall.SIGTERM)

	// The table's history says which version holds each batch.
	versions := map[string]int{}
	history := rig.MustRun(t, rig.SharedMinIO(t).Reach(rig.Ingest(t, "table", "history", j.table, "--json")))
	for line := range strings.Lines(history) {
		var commit struct {
			Version             int
			OperationParameters struct{ EpochID string }
		}
		rig.Must(t, json.Unmarshal([]byte(line), &commit))
		versions[commit.OperationParameters.EpochID] = commit.Version
	}
	reports, _ := j.reports()
	var waits []time.Duration
	for _, batch := range reports[1:] {
		readable := j.committed[fmt.Sprintf("%020d.json", versions[fmt.Sprint(batch.BatchID)])]
		for range batch.NumInputRows {
			waits = append(waits, readable.Sub(sent[len(waits)]))
		}
	}
	rows := rig.DeltaRS.Read(t, j.table, "")
	if len(rows) != 1+events || slices.Min(waits) <= 0 {
		t.Fatalf("%d rows, and a shortest wait of %s", len(rows), slices.Min(waits))
	}
	t.Logf("seconds until an event is readable: median %.2f, 99th percentile %s",
		median(waits, time.Duration.Seconds), rig.AtMost(quantile(waits, 0.99, time.Duration.Seconds), 1))
}

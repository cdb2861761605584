//go:build integration

package spark

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/integration/internal/rig"
)

const kafkaJob = `name: sales
source: {type: kafka, brokers: "${BROKERS}", topics: [%s],
  schema: "k STRING, ts TIMESTAMP, v BIGINT", max_records_per_batch: %d}
watermark: {column: ts, delay: 10 seconds}
query: SELECT unix_seconds(window.start) AS second, window.start AS start, k, count(*) AS n, sum(v) AS total
  FROM source GROUP BY %s, k
output_mode: %s
sink: %s
checkpoint: out/checkpoint
trigger: 200 ms
`

const deltaSink = "{type: delta, path: out/table}"

type event struct {
	key           string
	second, value int
}

const firstSecond = 1_700_000_040 // A whole minute.

// feed is a job over a topic of two partitions, with windows of a minute, and the events that should count in them.
type feed struct {
	*job
	kafka  *rig.Kafka
	client *kgo.Client
	topic  string
	slide  int

	mu      sync.Mutex
	counted []event
}

func newFeed(t *testing.T, mode, sink string, slide, batchLimit int) *feed {
	f := &feed{kafka: rig.SharedKafka(t), slide: slide}
	f.topic, f.client = f.kafka.NewTopic(t, 2), f.kafka.Client(t)
	f.job = newJob(t, fmt.Sprintf(kafkaJob, f.topic, batchLimit,
		fmt.Sprintf("window(ts, '1 minute', '%d seconds')", slide), mode, sink))
	f.env = []string{"BROKERS=" + f.kafka.Address}
	return f
}

func (f *feed) produce(e event) {
	value := fmt.Sprintf(`{"k":%q,"ts":%d,"v":%d}`, e.key, firstSecond+e.second, e.value)
	record := &kgo.Record{Topic: f.topic, Partition: int32(e.value % 2), Value: []byte(value)}
	err := f.client.ProduceSync(f.t.Context(), record).FirstErr()
	if err != nil {
		f.t.Error(err)
	}
}

func (f *feed) send(events ...event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range events {
		f.produce(e)
	}
	f.counted = append(f.counted, events...)
}

// sendEach sends an event for each second from from up to to.
func (f *feed) sendEach(from, to int) {
	for second := from; second < to; second++ {
		f.send(event{"ab"[second%2:][:1], second, second / 2})
	}
}

// batchAnswer is the query over all counted events at once, as "second k n total".
func (f *feed) batchAnswer() (rows []string) {
	type group struct {
		start int
		key   string
	}
	counts, totals := map[group]int{}, map[group]int{}
	for _, e := range f.counted {
		for start := e.second - e.second%f.slide; start > e.second-60; start -= f.slide {
			counts[group{start, e.key}]++
			totals[group{start, e.key}] += e.value
		}
	}
	for g, n := range counts {
		rows = append(rows, fmt.Sprint(firstSecond+g.start, " ", g.key, " ", n, " ", totals[g]))
	}
	return rows
}

func (f *feed) tableRows() (rows []string) {
	for _, line := range f.rows() {
		rows = append(rows, brief(f.t, line))
	}
	return rows
}

// brief prints a row of JSON as batchAnswer does.
func brief(t *testing.T, line string) string {
	var row struct {
		Second, N, Total int
		K                string
	}
	rig.Must(t, json.Unmarshal([]byte(line), &row))
	return fmt.Sprint(row.Second, " ", row.K, " ", row.N, " ", row.Total)
}

func (f *feed) runOurs(flags ...string) {
	f.t.Helper()
	rig.MustRun(f.t, f.ingest(append([]string{"run", "--available-now"}, flags...)...))
}

// awaitLog waits until a process has printed text n more times. Spark may take minutes on a busy machine, so only the
// test's own limit ends the wait.
func awaitLog(t *testing.T, p *rig.Process, text string, n int) {
	t.Helper()
	wanted := strings.Count(p.Log(), text) + n
	for ; strings.Count(p.Log(), text) < wanted; time.Sleep(100 * time.Millisecond) {
		if p.Exited() {
			t.Fatalf("waiting for %q:\n%s", text, p.Log())
		}
	}
}

func awaitBatches(t *testing.T, p *rig.Process, n int) {
	t.Helper()
	awaitLog(t, p, "batch committed", n)
}

func wantEnd(t *testing.T, p *rig.Process, code int) {
	t.Helper()
	if got := p.Wait(); got != code {
		t.Fatalf("exit %d, want %d:\n%s", got, code, p.Log())
	}
}

// Each engine is still running when the next takes over, but for one Spark that is killed and one that is stopped.
func TestConformanceHandOverWhileEventsFlow(t *testing.T) {
	f := newFeed(t, "append", deltaSink, 30, 100_000)
	stop, stopped := make(chan struct{}), make(chan struct{})
	halt := sync.OnceFunc(func() {
		close(stop)
		<-stopped
	})
	defer halt()
	go func() {
		defer close(stopped)
		random := rand.New(rand.NewPCG(1, 2))
		for tick := 20; ; tick++ {
			select {
			case <-stop:
				return
			case <-time.After(100 * time.Millisecond):
				f.send(event{"abc"[random.IntN(3):][:1], tick - random.IntN(8), random.IntN(1000)})
			}
		}
	}()

	ours := rig.Start(t, f.ingest("run"))
	ours.Await(t, "a closed window", func() bool { return strings.Contains(ours.Log(), "written=3") })
	spark := rig.Start(t, f.onConnect())
	awaitBatches(t, spark, 2)
	wantEnd(t, ours, 3)

	ours = rig.Start(t, f.ingest("run"))
	awaitBatches(t, ours, 10)
	wantEnd(t, spark, 3)
	ours.Stop(syscall.SIGKILL)

	spark = rig.Start(t, f.onConnect())
	awaitBatches(t, spark, 2)
	spark.Stop(syscall.SIGKILL)
	spark = rig.Start(t, f.onConnect())
	awaitBatches(t, spark, 2)
	spark.Signal(syscall.SIGTERM)
	wantEnd(t, spark, 0)

	halt()
	f.runOurs("--finalize")
	wantLines(t, f.tableRows(), f.batchAnswer()...)
}

// The limit of 20 records a batch would make the straggler late if the new engine did not read again in one batch.
func TestConformanceHandOverKeepsWhatTheOldEngineDecided(t *testing.T) {
	for _, sinkType := range []string{"delta", "postgres", "mysql"} {
		for _, mode := range []string{"append", "update", "complete"} {
			t.Run(sinkType+"/"+mode, func(t *testing.T) {
				t.Parallel()
				sink, db := deltaSink, (*rig.Database)(nil)
				if server := databases[sinkType]; server != nil {
					db = server(t).NewDatabase(t)
					sink = fmt.Sprintf("{type: %s, url: %q, table: sales}", sinkType, db.URL)
				}
				f := newFeed(t, mode, sink, 60, 20)
				sendLate := func(e event) {
					if mode == "complete" {
						f.send(e)
					} else {
						f.produce(e)
					}
				}
				f.sendEach(0, 150)
				f.runOurs()
				sendLate(event{"late", 5, 1})
				f.send(event{"straggler", 121, 1})
				f.runOurs()
				f.sendEach(150, 200)
				rig.MustRun(t, f.onConnect("--available-now"))
				sendLate(event{"late", 125, 1})
				f.send(event{"straggler", 181, 1})
				rig.MustRun(t, f.onConnect("--available-now"))
				f.sendEach(200, 260)
				f.runOurs("--finalize")
				if db == nil {
					wantLines(t, f.tableRows(), f.batchAnswer()...)
				} else {
					wantLines(t, db.Lines(t, `SELECT concat("second", ' ', k, ' ', n, ' ', total) FROM sales`),
						f.batchAnswer()...)
				}
			})
		}
	}
}

var databases = map[string]func(testing.TB) *rig.DatabaseServer{
	"postgres": rig.SharedPostgres, "mysql": rig.SharedMySQL,
}

// An exported program has no ingest beside it, so only the sink's mark guards it.
func TestConformanceExportedProgramObeysTheMark(t *testing.T) {
	f := newFeed(t, "append", deltaSink, 60, 100_000)
	f.sendEach(0, 100)
	program := rig.Start(t, f.exported())
	awaitLog(t, program, `"batchId"`, 2)

	f.runOurs()
	f.sendEach(100, 160)
	wantEnd(t, program, 3)
	f.runOurs()
	wantRefusal(t, f.exported(), "own engine wrote the sink last")

	f.sendEach(160, 220)
	program = rig.Start(t, f.exported("--hand-over"))
	awaitLog(t, program, `"batchId"`, 2)
	program.Signal(syscall.SIGTERM)
	wantEnd(t, program, 0)

	offsets := f.path("out/checkpoint/spark/3/offsets")
	rig.Must(t, os.Rename(offsets, f.path("offsets")))
	wantRefusal(t, f.exported(), "would skip or double rows")
	wantRefusal(t, f.ingest("run", "--available-now"), "would skip or double rows")
	rig.Must(t, os.Rename(f.path("offsets"), offsets))
	f.runOurs("--finalize")
	wantLines(t, f.tableRows(), f.batchAnswer()...)
}

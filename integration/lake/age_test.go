//go:build integration

package lake

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
)

const eventColumns = "id BIGINT, ts TIMESTAMP, store STRING, amount DECIMAL(12,2), token STRING"

// feedEvents adds a file of rows that do not compress away.
func (j *job) feedEvents(rows int) {
	random := rand.New(rand.NewPCG(1, uint64(j.files)))
	lines := make([]string, rows)
	for i := range lines {
		id := j.files*rows + i
		lines[i] = fmt.Sprintf(`{"id":%d,"ts":%d,"store":"s%d","amount":%d.5,"token":"%x"}`,
			id, 1_700_000_000+id, random.IntN(50), random.IntN(1000), random.Uint64())
	}
	j.feed(lines...)
}

func checkThousandBatches(t *testing.T, rows, batchesPerRun int) {
	j := newJob(t, localTable(t), eventColumns)
	for j.files < 1000 {
		for range batchesPerRun {
			j.feedEvents(rows)
		}
		j.run()
	}
	bytes := map[string]int64{}
	for _, c := range j.history() {
		bytes[c.Operation] += c.NumAddedBytes
	}
	shown := j.show()
	rewritten := float64(bytes["OPTIMIZE"]) / float64(bytes["STREAMING UPDATE"])
	t.Logf("1,000 batches of %d rows, %d to a run: %d live files, %.2f bytes rewritten for each written",
		rows, batchesPerRun, shown.NumFiles, rewritten)
	if shown.NumFiles >= 60 || rewritten > 5 || shown.NumRecords != 1000*rows {
		t.Errorf("%+v", shown)
	}
	wantRows(t, "rows",
		rig.QueryDuckDB(t, "SELECT count(*) AS n, count(DISTINCT id) AS ids FROM delta_scan('"+j.table+"')"),
		[]string{fmt.Sprintf(`{"n":%d,"ids":%[1]d}`, 1000*rows)})
}

func TestThousandBatchesInOneRunLeaveFewFiles(t *testing.T) { checkThousandBatches(t, 100, 1000) }

func TestBenchThousandBatchesLeaveFewFiles(t *testing.T) {
	for _, rows := range []int{1, 500} {
		checkThousandBatches(t, rows, 1000)
		checkThousandBatches(t, rows, 1)
	}
}

// timedRun is a bounded run whose batches are timed. On MinIO its requests are counted too.
type timedRun struct {
	*job
	cmd      *exec.Cmd
	usage    func() rig.Usage
	progress *bufio.Scanner
	// ends holds when each batch was reported.
	ends []time.Time

	mu sync.Mutex
	// costs holds an entry for each batch so far, the one under way included.
	costs []cost
}

type cost struct{ requests, upkeepRequests, upkeepBytes int }

func startTimedRun(t *testing.T, batches int) *timedRun {
	r := &timedRun{job: newJob(t, minioTable(t), eventColumns), costs: make([]cost, 1)}
	for range batches {
		r.feedEvents(10)
	}
	r.intercept(func(w http.ResponseWriter, asked request, forward func(http.ResponseWriter)) {
		r.count(asked)
		forward(w)
	})
	r.start()
	return r
}

func (r *timedRun) start() {
	r.cmd = r.command("run", "job.yaml", "--available-now", "--json")
	r.usage = rig.Meter(r.t, r.cmd)
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	r.cmd.Cancel = func() error { return r.signal(syscall.SIGKILL) }
	out, err := r.cmd.StdoutPipe()
	rig.Must(r.t, err)
	rig.Must(r.t, r.cmd.Start())
	r.progress = bufio.NewScanner(out)
}

// signal reaches the job through its meter's process group.
func (r *timedRun) signal(signal syscall.Signal) error {
	return syscall.Kill(-r.cmd.Process.Pid, signal)
}

func (r *timedRun) count(asked request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	current, path := &r.costs[len(r.costs)-1], asked.URL.Path
	listsForUpkeep := asked.URL.Query().Has("prefix") && !strings.HasSuffix(asked.URL.Query().Get("prefix"), "/runs/")
	isCheckpoint := strings.HasSuffix(path, "_last_checkpoint") || strings.HasSuffix(path, ".checkpoint.parquet")
	readsData := strings.HasSuffix(path, ".parquet") && asked.Method == http.MethodGet
	compacts := readsData || strings.Contains(path, "/part-ingest-") || asked.commits("OPTIMIZE")
	if listsForUpkeep || asked.URL.Query().Has("delete") || isCheckpoint || compacts {
		current.upkeepRequests++
		current.upkeepBytes += len(asked.body)
		return
	}
	current.requests++
	if strings.Contains(path, "/commits/") {
		r.costs = append(r.costs, cost{})
	}
}

// advance waits until a batch has been reported.
func (r *timedRun) advance(batch int) {
	for len(r.ends) <= batch {
		if !r.progress.Scan() {
			r.t.Fatalf("the run ended after %d batches: %v", len(r.ends), r.cmd.Wait())
		}
		r.ends = append(r.ends, time.Now())
	}
}

// hundredFrom returns the medians of a hundred batches, and logs them with their upkeep.
func (r *timedRun) hundredFrom(what string, first int) (time.Duration, int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var times []time.Duration
	var requests []int
	var upkeep cost
	for batch := first; batch < first+100; batch++ {
		times = append(times, r.ends[batch].Sub(r.ends[batch-1]))
		requests = append(requests, r.costs[batch].requests)
		upkeep.upkeepRequests += r.costs[batch].upkeepRequests
		upkeep.upkeepBytes += r.costs[batch].upkeepBytes
	}
	slices.Sort(times)
	slices.Sort(requests)
	r.t.Logf("%s, batches %d to %d: median %v and %d requests; upkeep adds %.1f requests and %d bytes written to "+
		"the average batch",
		what, first, first+99, times[50].Round(10*time.Microsecond), requests[50], float64(upkeep.upkeepRequests)/100,
		upkeep.upkeepBytes/100)
	return times[50], requests[50]
}

func TestBenchBatchesDoNotSlowWithAge(t *testing.T) {
	old := startTimedRun(t, 20_000)
	old.advance(19_800)
	// The machine's load drifts over the minutes between, so a young twin is timed just before the old job's last
	// batches.
	rig.Must(t, old.signal(syscall.SIGSTOP))
	young := startTimedRun(t, 200)
	young.advance(199)
	rig.Must(t, young.cmd.Wait())
	rig.Must(t, old.signal(syscall.SIGCONT))
	old.advance(19_999)
	rig.Must(t, old.cmd.Wait())

	early, earlyRequests := old.hundredFrom("the job", 100)
	twin, _ := young.hundredFrom("its twin", 100)
	late, lateRequests := old.hundredFrom("the job", 19_900)
	t.Logf("late over early: %.2f, and %.2f over the twin; %+v; peak memory %.0f MB, the twin's %.0f MB",
		late.Seconds()/early.Seconds(), late.Seconds()/twin.Seconds(), old.show(), old.usage().PeakMB,
		young.usage().PeakMB)
	if late.Seconds() > 1.2*twin.Seconds() || lateRequests > earlyRequests {
		t.Error("batches cost more with age")
	}
}

// addLargeFiles commits version 1 of a table of events: many full files, which are in the log alone.
func addLargeFiles(t *testing.T, table string, count int) {
	file, err := os.Create(filepath.Join(table, "_delta_log", "00000000000000000001.json"))
	rig.Must(t, err)
	defer file.Close()
	out := bufio.NewWriter(file)
	for i := range count {
		bounds := fmt.Sprintf(
			`{"id":%d,"ts":"2025-03-01T10:00:00.000Z","store":"store-%d","amount":%d.25,"token":"%032x"}`,
			i, i, i, rand.Uint64())
		stats := fmt.Sprintf(`{"numRecords":1000000,"minValues":%s,"maxValues":%[1]s,`+
			`"nullCount":{"id":0,"ts":0,"store":0,"amount":0,"token":0}}`, bounds)
		fmt.Fprintf(out,
			`{"add":{"path":"day=%d/part-00000-%036x-c000.snappy.parquet","partitionValues":{"day":"%[1]d"},`+
				`"size":134217728,"modificationTime":%[3]d,"dataChange":true,"stats":%q}}`+"\n",
			i/100, rand.Uint64(), i, stats)
	}
	rig.Must(t, out.Flush())
}

// timeBatches runs a job over more batches, and returns the median time of one and the peak memory.
func timeBatches(j *job, batches int) (time.Duration, float64) {
	for range batches {
		j.feedEvents(10)
	}
	r := &timedRun{job: j}
	r.start()
	r.advance(batches - 1)
	rig.Must(j.t, r.cmd.Wait())
	times := make([]time.Duration, batches-1)
	for i := range times {
		times[i] = r.ends[i+1].Sub(r.ends[i])
	}
	slices.Sort(times)
	return times[batches/2], r.usage().PeakMB
}

func TestBenchTableOfAHundredThousandFiles(t *testing.T) {
	newTable := func() *job {
		j := newJob(t, localTable(t), eventColumns+", day INT", "  partition_by: [day]")
		j.feedEvents(10)
		j.run()
		return j
	}
	large := newTable()
	addLargeFiles(t, large.table, 100_000)
	open := func(from string) {
		usage := rig.Measure(t, large.command("table", "show", large.table))
		t.Logf("opened from %s: %s", from, usage)
		if usage.PeakMB >= 300 {
			t.Error("that is 300 MB or more")
		}
	}
	open("JSON")
	median, peak := timeBatches(large, 1000)
	removeLogBefore(t, large.table, 2)
	open("a checkpoint")
	usual, _ := timeBatches(newTable(), 1000)
	t.Logf("a batch takes %v, against %v on a new table; the job peaks at %.0f MB, with its log checkpoints",
		median, usual, peak)
	if peak >= 300 {
		t.Error("that is 300 MB or more")
	}
}

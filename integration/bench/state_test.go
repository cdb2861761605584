//go:build integration

package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/stream"
)

var stateScale = flag.Float64("state.scale", 1, "the share of their full size at which to run the benchmarks of state")

func scaled(n int) int { return max(int(float64(n)**stateScale), 1) }

// stateful is a job whose state grows with each new key of the sources a and b, and frees nothing within a day.
type stateful struct {
	name, query string
	// source and output hold further keys of each source, and of the job.
	source, output string
	// millions is how many million events bring its state to ten times the limit.
	millions int
}

const withinADay = "watermark: {column: ts, delay: 1 day}"

var statefuls = []stateful{
	{
		name: "tumbling windows", source: withinADay, millions: 33,
		query: "SELECT window.start, k, count(*) AS n, sum(v) AS total FROM a GROUP BY window(ts, '1 day'), k",
	},
	{
		name: "sessions", source: withinADay, millions: 24,
		query: "SELECT session_window.start, k, sum(v) AS total FROM a GROUP BY session_window(ts, '6 hours'), k",
	},
	{name: "dedupe", source: withinADay + ", dedupe: [k]", query: "SELECT ts, v FROM a", millions: 50},
	{
		name: "distinct", output: "output_mode: update", millions: 29,
		query: "SELECT v % 10 AS digit, count(DISTINCT k) AS n FROM a GROUP BY v % 10",
	},
	{
		name: "join", source: withinADay, millions: 26,
		query: "SELECT a.ts, a.v, b.v AS w FROM a JOIN b ON a.k = b.k " +
			"AND b.ts BETWEEN a.ts - INTERVAL 6 HOURS AND a.ts + INTERVAL 6 HOURS",
	},
	{
		name: "changes", source: "changes: {key: [k]}", output: "output_mode: update", millions: 9,
		query: "SELECT a.v % 10 AS digit, count(*) AS n, sum(b.v) AS total FROM a JOIN b ON a.k = b.k " +
			"GROUP BY a.v % 10",
	},
}

func (s stateful) sources() []string {
	if strings.Contains(s.query, "JOIN") {
		return []string{"a", "b"}
	}
	return []string{"a"}
}

// stateJob is a stateful in a folder of its own.
type stateJob struct {
	stateful
	t      *testing.T
	folder string
	files  int
}

func (s stateful) start(t *testing.T, keys string) *stateJob {
	j := &stateJob{stateful: s, t: t, folder: t.TempDir()}
	var sources strings.Builder
	for _, name := range s.sources() {
		rig.Must(t, os.Mkdir(j.path(name), 0o755))
		fmt.Fprintf(&sources, "  %s: {type: files, path: %[1]s, format: json, max_files_per_batch: 1, "+
			"schema: 'ts TIMESTAMP, k STRING, v BIGINT', ordered_names: true, %s}\n", name, s.source)
	}
	const job = "name: bench\nsources:\n%squery: %q\nsink: {type: delta, path: table}\n%s\n%s\n"
	rig.WriteFile(t, j.path("job.yaml"), fmt.Sprintf(job, &sources, s.query, s.output, keys))
	return j
}

func (j *stateJob) path(name string) string { return filepath.Join(j.folder, name) }

// nextFile returns where a file goes. The sources take turns.
func (j *stateJob) nextFile() string {
	j.files++
	return j.path(fmt.Sprintf("%s/%06d.json", j.sources()[j.files%len(j.sources())], j.files))
}

// link gives the job the first files of a folder.
func (j *stateJob) link(folder string, files int) {
	for number := range files {
		rig.Must(j.t, os.Symlink(filepath.Join(folder, fmt.Sprintf("%03d.json", number)), j.nextFile()))
	}
}

// run returns the cost of a run, and the state after each of its batches.
func (j *stateJob) run(flags ...string) (usage rig.Usage, batches []stream.StateProgress) {
	cmd := rig.Ingest(j.t, append([]string{"run", j.path("job.yaml"), "--available-now", "--json"}, flags...)...)
	meter := rig.Meter(j.t, cmd)
	for line := range strings.Lines(rig.MustRun(j.t, cmd)) {
		var batch stream.Progress
		rig.Must(j.t, json.Unmarshal([]byte(line), &batch))
		var all stream.StateProgress
		for _, step := range batch.StateOperators {
			all.MemoryUsedBytes += step.MemoryUsedBytes
			all.CheckpointBytes += step.CheckpointBytes
			all.SavedBytes += step.SavedBytes
		}
		batches = append(batches, all)
	}
	return meter(), batches
}

func (j *stateJob) digest() string {
	return rig.QueryDuckDB(j.t, fmt.Sprintf(
		"SELECT count(*) AS n, sum(hash(t))::VARCHAR AS digest FROM delta_scan('%s') t", j.path("table")))[0]
}

// appendKeyed appends an event whose key looks like a UUID. Ten thousand go to a second.
func appendKeyed(line []byte, n, key int) []byte {
	const midnight = 1_740_787_200
	hash := xxh3.HashString128(fmt.Sprint(key))
	return fmt.Appendf(line, `{"ts":%d,"k":"%016x%016x","v":%d}`+"\n", midnight+n/10_000, hash.Hi, hash.Lo, key%1000)
}

func TestBenchStatePastTheLimit(t *testing.T) {
	const limit, mostMillions = 256, 50
	random := rand.New(rand.NewPCG(5, 6))
	each := scaled(1_000_000)
	input := dataFolder(t, fmt.Sprint("drawn-keys-", each), func(folder string) {
		writeFiles(t, folder, mostMillions, mostMillions*each, func(line []byte, n int) []byte {
			return appendKeyed(line, n, random.IntN(2*mostMillions*each))
		})
	})
	for _, s := range statefuls {
		t.Run(s.name, func(t *testing.T) {
			ample := s.start(t, "memory_limit: 64GB")
			tight := s.start(t, fmt.Sprint("memory_limit: ", limit, "MB"))
			ample.link(input, s.millions)
			tight.link(input, s.millions)
			free, batches := ample.run("--finalize")
			limited, spilled := tight.run("--finalize")
			if want, got := ample.digest(), tight.digest(); got != want || strings.Contains(got, `"n":0`) {
				t.Errorf("the rows are %s with the limit, and %s without", got, want)
			}
			held := quantile(batches, 0.999, func(p stream.StateProgress) float64 {
				return float64(p.MemoryUsedBytes >> 20)
			})
			stored := quantile(spilled, 0.999, func(p stream.StateProgress) float64 {
				return float64(p.CheckpointBytes >> 20)
			})
			t.Logf("no limit %s; with it %s; the checkpoint has %.0f MB", free, limited, stored)
			t.Logf("times the limit: state %s, peak %s; speed %s, or by CPU %.2f", rig.AtLeast(held/limit, 10),
				rig.AtMost(limited.PeakMB/limit, 1.25), rig.AtLeast(free.Seconds/limited.Seconds, 0.25),
				free.CPU/limited.CPU)
		})
	}
}

// smallCosts are those of little input to a job that has much state, or little.
type smallCosts struct {
	scheduled          rig.Usage
	cpu, bytesPerBatch float64
}

func (s stateful) measureSmallBatches(t *testing.T, keys int) (costs smallCosts) {
	const files, scheduledRuns, rows = 10, 9, 10
	input := dataFolder(t, fmt.Sprint("keys-", keys), func(folder string) {
		writeFiles(t, folder, files, keys, func(line []byte, n int) []byte { return appendKeyed(line, n, n) })
	})
	j := s.start(t, "state_dir: state")
	random := rand.New(rand.NewPCG(7, 8))
	j.link(input, files)
	j.run()
	// Half of the rows have a key that is known.
	send := func() {
		for range s.sources() {
			var content []byte
			for range rows / len(s.sources()) {
				content = appendKeyed(content, keys+j.files*rows, random.IntN(2*keys))
			}
			rig.WriteFile(t, j.nextFile(), string(content))
		}
	}
	runs := make([]rig.Usage, scheduledRuns)
	for i := range runs {
		send()
		runs[i], _ = j.run()
	}
	costs.scheduled = rig.Median(runs)
	for range scaled(1000) {
		send()
	}
	usage, batches := j.run()
	for _, batch := range batches {
		costs.bytesPerBatch += float64(batch.SavedBytes) / float64(len(batches))
	}
	costs.cpu = usage.CPU / float64(len(batches))
	return costs
}

func TestBenchSmallBatchesOverLargeState(t *testing.T) {
	for _, s := range statefuls {
		t.Run(s.name, func(t *testing.T) {
			few := s.measureSmallBatches(t, 10_000)
			many := s.measureSmallBatches(t, scaled(10_000_000))
			t.Logf("a batch: %.1f ms of CPU and %.0f bytes, against %.1f ms and %.0f; CPU %s, bytes %s",
				1000*many.cpu, many.bytesPerBatch, 1000*few.cpu, few.bytesPerBatch,
				rig.AtMost(many.cpu/few.cpu, 2), rig.AtMost(many.bytesPerBatch/few.bytesPerBatch, 2))
			t.Logf("a scheduled run: %s, against %s; time %s, memory %s", many.scheduled, few.scheduled,
				rig.AtMost(many.scheduled.Seconds/few.scheduled.Seconds, 3),
				rig.AtMost(many.scheduled.PeakMB/few.scheduled.PeakMB, 3))
		})
	}
}

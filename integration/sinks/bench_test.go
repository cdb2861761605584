//go:build integration

package sinks

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/sinktest"
)

const (
	benchRows  = 1_000_000
	benchTable = `CREATE TABLE result (id bigint PRIMARY KEY, store text, ts timestamptz, orders integer, revenue numeric(12,2));
		INSERT INTO result SELECT id, 'old', 'epoch', 0, 0 FROM generate_series(0, %d - 1) id`
	benchScript = `BEGIN;
CREATE TEMPORARY TABLE batch (LIKE result) ON COMMIT DROP;
\copy batch FROM '%s' (FORMAT csv)
INSERT INTO result SELECT * FROM batch
	ON CONFLICT (id) DO UPDATE SET store = excluded.store, ts = excluded.ts, orders = excluded.orders, revenue = excluded.revenue;
COMMIT;
`
	benchDigest = "SELECT count(*), sum(hashtext(result::text)) FROM result"
)

// writeBenchRows writes the same rows as JSON for the job and as CSV for psql.
func writeBenchRows(t *testing.T, jsonPath, csvPath string) {
	for path, format := range map[string]string{
		jsonPath: `{"id":%d,"store":"store-%d","ts":"%s","orders":%d,"revenue":%d.%02d}` + "\n",
		csvPath:  "%d,store-%d,%s,%d,%d.%02d\n",
	} {
		file, err := os.Create(path)
		must(t, err)
		out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2))
		for id := range benchRows {
			ts := time.UnixMilli(1_700_000_000_000 + 37*int64(id)).UTC().Format(time.RFC3339Nano)
			fmt.Fprintf(out, format, id, random.IntN(1000), ts, random.IntN(100), random.IntN(10_000), random.IntN(100))
		}
		must(t, out.Flush())
		must(t, file.Close())
	}
}

var peakMemory = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// measure returns how long cmd took, and its peak memory in MB. The peak that
// wait reports will not do: it counts this process's memory from before the exec.
func measure(t *testing.T, cmd *exec.Cmd) (seconds, megabytes float64) {
	started, running := time.Now(), rig.Start(t, cmd)
	for ; !running.Exited(); time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // It may just have ended.
		if match := peakMemory.FindSubmatch(status); match != nil {
			kilobytes, err := strconv.ParseFloat(string(match[1]), 64)
			must(t, err)
			megabytes = kilobytes * 1024 / 1e6
		}
	}
	if running.Wait() != 0 || megabytes == 0 {
		t.Fatalf("%s failed, or its memory could not be read:\n%s", cmd, running.Log())
	}
	return time.Since(started).Seconds(), megabytes
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func TestBenchAMillionUpsertsAgainstPsql(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t)
	j := newJob(t, resultTable(t, db))
	j.schema, j.sink["key"] = "id BIGINT, store STRING, ts TIMESTAMP, orders INT, revenue DECIMAL(12,2)", "[id]"
	writeBenchRows(t, j.path("in", "rows.json"), j.path("rows.csv"))
	script := rig.WriteFile(t, j.path("upsert.sql"), fmt.Sprintf(benchScript, j.path("rows.csv")))

	for name, existing := range map[string]int{"new keys": 0, "existing keys": benchRows} {
		t.Run(name, func(t *testing.T) {
			fill := func(cmd *exec.Cmd) (seconds, megabytes float64, digest []string) {
				db.Run(t, "DROP TABLE IF EXISTS result;"+fmt.Sprintf(benchTable, existing)+"; ALTER TABLE result SET (autovacuum_enabled = off)")
				db.Run(t, "CHECKPOINT")
				must(t, os.RemoveAll(j.path("checkpoint")))
				seconds, megabytes = measure(t, cmd)
				return seconds, megabytes, db.Lines(t, benchDigest)
			}
			var ours, theirs, peaks []float64
			for range 3 {
				psql, _, want := fill(rig.Command(t, rig.Tool(t, "postgres", "bin", "psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file="+script, db.URL))
				seconds, peak, got := fill(rig.Ingest(t, "run", j.file(), "--available-now"))
				sinktest.WantLines(t, got, want...)
				ours, theirs, peaks = append(ours, seconds), append(theirs, psql), append(peaks, peak)
			}
			ratio := median(ours) / median(theirs)
			t.Logf("ingest %.2f s of %.2f, psql %.2f s of %.2f: ratio %.2f; peak %.0f MB", median(ours), ours, median(theirs), theirs, ratio, median(peaks))
			if ratio > 1.3 || median(peaks) >= 300 {
				t.Error("want a ratio of at most 1.3, and a peak under 300 MB")
			}
		})
	}
}

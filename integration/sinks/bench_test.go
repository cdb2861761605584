//go:build integration

package sinks

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

const (
	benchRows  = 1_000_000
	benchTable = `CREATE TABLE result (id bigint PRIMARY KEY, store text, ts timestamptz, orders integer,
	revenue numeric(12,2));
		INSERT INTO result SELECT id, 'old', 'epoch', 0, 0 FROM generate_series(0, %d - 1) id`
	benchScript = `BEGIN;
CREATE TEMPORARY TABLE batch (LIKE result) ON COMMIT DROP;
\copy batch FROM '%s' (FORMAT csv)
INSERT INTO result SELECT * FROM batch
	ON CONFLICT (id) DO UPDATE
	SET store = excluded.store, ts = excluded.ts, orders = excluded.orders, revenue = excluded.revenue;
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
		rig.Must(t, err)
		out := bufio.NewWriter(file)
		random := rand.New(rand.NewPCG(1, 2))
		for id := range benchRows {
			ts := time.UnixMilli(1_700_000_000_000 + 37*int64(id)).UTC().Format(time.RFC3339Nano)
			fmt.Fprintf(out, format, id, random.IntN(1000), ts, random.IntN(100), random.IntN(10_000), random.IntN(100))
		}
		rig.Must(t, out.Flush())
		rig.Must(t, file.Close())
	}
}

func TestBenchAMillionUpsertsAgainstPsql(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t)
	j := newJob(t, resultTable(t, db))
	j.schema = "id BIGINT, store STRING, ts TIMESTAMP, orders INT, revenue DECIMAL(12,2)"
	j.sink["key"] = "[id]"
	writeBenchRows(t, j.path("in", "rows.json"), j.path("rows.csv"))
	script := rig.WriteFile(t, j.path("upsert.sql"), fmt.Sprintf(benchScript, j.path("rows.csv")))

	for name, existing := range map[string]int{"new keys": 0, "existing keys": benchRows} {
		t.Run(name, func(t *testing.T) {
			fill := func(cmd *exec.Cmd) (usage rig.Usage, digest []string) {
				db.Run(t, "DROP TABLE IF EXISTS result;"+
					fmt.Sprintf(benchTable, existing)+"; ALTER TABLE result SET (autovacuum_enabled = off)")
				db.Run(t, "CHECKPOINT")
				rig.Must(t, os.RemoveAll(j.path("checkpoint")))
				return rig.Measure(t, cmd), db.Lines(t, benchDigest)
			}
			var ourRuns, theirRuns []rig.Usage
			for range 3 {
				psql, want := fill(rig.Command(t, rig.Tool(t, "postgres", "bin", "psql"), "--no-psqlrc",
					"--set=ON_ERROR_STOP=1", "--file="+script, db.URL))
				run, got := fill(rig.Ingest(t, "run", j.file(), "--available-now"))
				sinktest.WantLines(t, got, want...)
				ourRuns = append(ourRuns, run)
				theirRuns = append(theirRuns, psql)
			}
			ours, theirs := rig.Median(ourRuns), rig.Median(theirRuns)
			ratio := ours.Seconds / theirs.Seconds
			t.Logf("ingest %s; psql %.3f s: ratio %.2f", ours, theirs.Seconds, ratio)
			if ratio > 1.3 || ours.PeakMB >= 300 {
				t.Error("want a ratio of at most 1.3, and a peak under 300 MB")
			}
		})
	}
}

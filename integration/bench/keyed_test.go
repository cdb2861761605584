//go:build integration

package bench

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

var tableRows = flag.Int("table-rows", 20_000_000, "the rows of the table that random updates go into")

// accountsOf returns a DuckDB query of an account for each id that another gives.
func accountsOf(ids string, version int) string {
	return fmt.Sprintf(`SELECT id, %d AS version, 'customer-' || hash(id, %[1]d) %% 1000000 AS customer,
		(hash(id, 1, %[1]d) %% 100000 / 100)::DECIMAL(10,2) AS balance,
		to_timestamp(1740000000 + hash(id, 2, %[1]d) %% 10000000) AS changed FROM (%s)`, version, ids)
}

func folderBytes(t *testing.T, folder string) (bytes int64) {
	rig.Must(t, filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			bytes += info.Size()
		}
		return err
	}))
	return bytes
}

// Each of our batches is a run of its own, start-up included. delta-rs merges in a process that is running already.
func TestBenchRandomUpdates(t *testing.T) {
	const updates, rounds, theirRounds = 10_000, 9, 3
	dir := t.TempDir()
	ours := filepath.Join(dir, "ours")
	theirs := filepath.Join(dir, "theirs")
	job := rig.WriteFile(t, filepath.Join(dir, "job.yaml"), `name: accounts
source: {type: files, path: in, format: parquet}
sink: {type: delta, path: ours, key: [id], deletion_vectors: true}
`)
	arrive := func(version int, ids string) string {
		name := filepath.Join(dir, "in", fmt.Sprint(version, ".parquet"))
		rig.Must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		rig.QueryDuckDB(t, fmt.Sprintf("COPY (%s) TO '%s'", accountsOf(ids, version), name))
		return fmt.Sprintf("FROM '%s'", name)
	}
	run := func() rig.Usage {
		cmd := rig.Ingest(t, "run", job, "--available-now")
		cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+filepath.Join(dir, "cache"))
		return rig.Measure(t, cmd)
	}
	rig.Append.Apply(t, theirs, arrive(0, fmt.Sprintf("SELECT range AS id FROM range(%d)", *tableRows)))
	run()
	ourStart := folderBytes(t, ours)
	theirStart := folderBytes(t, theirs)

	var runs []rig.Usage
	var theirSeconds []float64
	for round := 1; round <= rounds; round++ {
		batch := arrive(round, fmt.Sprintf("SELECT DISTINCT (hash(range, %d) %% %d)::BIGINT AS id FROM range(%d)",
			round, *tableRows, updates))
		runs = append(runs, run())
		if round <= theirRounds {
			began := time.Now()
			rig.Merge.Apply(t, theirs, batch)
			theirSeconds = append(theirSeconds, time.Since(began).Seconds())
		}
		if round == theirRounds {
			const digest = "SELECT count(*), sum(hash(id, version, customer, balance, changed))::VARCHAR " +
				"FROM delta_scan('%s')"
			a := rig.QueryDuckDB(t, fmt.Sprintf(digest, ours))
			b := rig.QueryDuckDB(t, fmt.Sprintf(digest, theirs))
			if !slices.Equal(a, b) {
				t.Fatalf("our table is %v, and theirs %v", a, b)
			}
		}
	}
	var total float64
	for round, usage := range runs {
		total += usage.Seconds
		t.Logf("our batch %d: %v", round+1, usage)
	}
	theirTime := median(theirSeconds, func(seconds float64) float64 { return seconds })
	ourBytes := (folderBytes(t, ours) - ourStart) / rounds
	theirBytes := (folderBytes(t, theirs) - theirStart) / theirRounds
	t.Logf("a batch takes us %.3f s on average, and delta-rs %.3f s: %s times its speed",
		total/rounds, theirTime, rig.AtLeast(theirTime/(total/rounds), 5))
	t.Logf("a batch adds %d bytes to our table, and %d to theirs: %s times as many",
		ourBytes, theirBytes, rig.AtLeast(float64(theirBytes)/float64(ourBytes), 20))
	t.Logf("the local indexes take %d bytes, once", folderBytes(t, dir)-folderBytes(t, ours)-folderBytes(t, theirs)-
		folderBytes(t, filepath.Join(dir, "in")))
}

func TestBenchClustering(t *testing.T) {
	const files, rowsPerFile = 1000, 2000
	dir := t.TempDir()
	location := filepath.Join(dir, "table")
	random := rand.New(rand.NewPCG(1, 1))
	for file := range files {
		var rows strings.Builder
		for row := range rowsPerFile {
			fmt.Fprintf(&rows, `{"id":%d,"customer":"customer-%d"}`+"\n", file*rowsPerFile+row, random.IntN(100_000))
		}
		rig.WriteFile(t, filepath.Join(dir, "in", fmt.Sprint(file, ".json")), rows.String())
	}
	job := rig.WriteFile(t, filepath.Join(dir, "job.yaml"), `name: accounts
source: {type: files, path: in, schema: "id BIGINT, customer STRING", max_files_per_batch: 1}
sink: {type: delta, path: table, auto_compact: false}
`)
	rig.MustRun(t, rig.Ingest(t, "run", job, "--available-now"))
	opened, err := table.Open(t.Context(), location, nil)
	rig.Must(t, err)
	latest := func() *txlog.Snapshot {
		snapshot, err := opened.Log().Refresh(t.Context())
		rig.Must(t, err)
		return snapshot
	}
	const where = "customer = 'customer-50000'"
	before := latest()
	want := rig.DuckDB.Read(t, location, where)
	target := slices.Collect(before.Files())[0].Size * 9 / 10
	usage := rig.Measure(t, rig.Ingest(t, "table", "optimize", location, "--cluster-by", "customer",
		"--target-file-size", fmt.Sprint(target)))
	if got := rig.DuckDB.Read(t, location, where); len(want) == 0 || !slices.Equal(got, want) {
		t.Fatalf("the filter gave %v, and now gives %v", want, got)
	}
	read := rig.FilesToRead(t, location, "customer", "customer-50000")
	t.Logf("clustering %d files into %d takes %v; delta-rs then reads %d, which is %s%%",
		before.FileCount(), latest().FileCount(), usage, read,
		rig.AtMost(100*float64(read)/float64(latest().FileCount()), 2))
}

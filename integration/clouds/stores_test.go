//go:build integration

// Package clouds tests Google Cloud Storage, Azure and the catalogs, through their emulators.
package clouds

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/storagetest"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

const connectionString = "AZURE_STORAGE_CONNECTION_STRING"

var stores = map[string]func(*testing.T) string{
	"gcs": rig.NewGCSBucket,
	"azure": func(t *testing.T) string {
		root, _ := rig.NewAzureContainer(t)
		return root
	},
}

func open(t *testing.T, location string) storage.Store {
	t.Helper()
	store, err := storage.Open(t.Context(), location)
	rig.Must(t, err)
	return store
}

func contract(t *testing.T, root string) {
	storagetest.Contract(t, func(t *testing.T) storage.Store { return open(t, root+"/"+rand.Text()) })
}

func TestConformanceStores(t *testing.T) {
	for name, newRoot := range stores {
		t.Run(name, func(t *testing.T) { contract(t, newRoot(t)) })
	}
	t.Run("azure with a signature", func(t *testing.T) {
		root, signature := rig.NewAzureContainer(t)
		_, service, _ := strings.Cut(os.Getenv(connectionString), "BlobEndpoint=")
		t.Setenv(connectionString, "BlobEndpoint="+service+";SharedAccessSignature="+signature)
		name, _, _ := strings.Cut(strings.TrimPrefix(root, "abfss://"), "@")
		contract(t, "az://"+name)
	})
}

const salesJob = `name: sales
source:
  type: files
  path: %[1]s/in
  schema: id INT, ts TIMESTAMP, store STRING, amount DECIMAL(9,2)
  max_files_per_batch: 1
watermark: {column: ts, delay: 5 minutes}
dedupe: [id]
query: |
  SELECT window.start AS start, store, count(*) AS n, sum(amount) AS total
  FROM source GROUP BY window(ts, '5 minutes'), store
sink: {type: delta, path: "%[1]s/sales", partition_by: [store]}
trigger: 0s
`

// sales is a job whose input, checkpoint, rejects and table all lie under root.
type sales struct {
	t          *testing.T
	root, file string
}

func newSales(t *testing.T, root string) sales {
	return sales{t, root, rig.WriteFile(t, filepath.Join(t.TempDir(), "job.yaml"), fmt.Sprintf(salesJob, root))}
}

// arrive adds the file of one minute, which has repeats and a bad record.
func (s sales) arrive(minute int) {
	random := mathrand.New(mathrand.NewPCG(uint64(minute), 1))
	lines := []string{"no order"}
	for range 100 {
		n := random.IntN(90)
		at := time.Date(2025, 3, 1, 0, minute, -n, 0, time.UTC).Format(time.RFC3339)
		lines = append(lines, fmt.Sprintf(`{"id":%d,"ts":%q,"store":"a b/é%d","amount":%d.5}`,
			100*minute+n, at, n%3, n))
	}
	name := fmt.Sprintf("in/%05d.json", minute)
	rig.Must(s.t, open(s.t, s.root).Put(s.t.Context(), name, []byte(strings.Join(lines, "\n"))))
}

func rowsOf(t *testing.T, table string) []string {
	t.Helper()
	return slices.Sorted(strings.Lines(rig.MustRun(t, rig.Ingest(t, "table", "cat", table, "--format", "jsonl"))))
}

func (s sales) finish() (rows []string, rejects int) {
	rig.MustRun(s.t, rig.Ingest(s.t, "run", s.file, "--available-now", "--finalize"))
	return rowsOf(s.t, s.root+"/sales"), len(rowsOf(s.t, s.root+"/sales/_checkpoints/sales/rejects"))
}

func TestConformanceFiftyKillsOnEachStore(t *testing.T) {
	for name, newRoot := range stores {
		t.Run(name, func(t *testing.T) {
			const kills, backlog, killsPerTiming = 50, 6, 10
			unbroken := newSales(t, t.TempDir())
			broken := newSales(t, newRoot(t))
			random := mathrand.New(mathrand.NewPCG(7, 7))
			var files, batches, recoveries int
			var lifetime time.Duration
			for kill := range kills {
				for ; files < batches+backlog; files++ {
					unbroken.arrive(files)
					broken.arrive(files)
				}
				started := time.Now()
				running := rig.Start(t, rig.Ingest(t, "run", broken.file, "--json"))
				committed := func() int { return strings.Count(running.Log(), `"batchId"`) }
				if kill%killsPerTiming == 0 {
					running.Await(t, "batches", func() bool { return committed() >= 3 })
					lifetime = time.Since(started)
				} else {
					time.Sleep(time.Duration(random.Int64N(int64(lifetime))))
				}
				if exit := running.Stop(syscall.SIGKILL); exit != -1 || strings.Contains(running.Log(), "retry_in") {
					t.Fatalf("run %d failed before it was killed, or exited (%d):\n%s", kill, exit, running.Log())
				}
				batches += committed()
				recoveries += strings.Count(running.Log(), "finishing a batch")
			}
			want, _ := unbroken.finish()
			got, rejects := broken.finish()
			t.Logf("%d files, %d rows, %d runs finished a killed run's batch", files, len(want), recoveries)
			if diff := cmp.Diff(want, got); diff != "" || rejects != files || len(want) == 0 || recoveries == 0 {
				t.Errorf("%d rejects; rows (-want +got):\n%s", rejects, diff)
			}
			rig.MustRun(t, rig.Ingest(t, "table", "optimize", broken.root+"/sales"))
			if diff := cmp.Diff(want, rowsOf(t, broken.root+"/sales")); diff != "" {
				t.Errorf("after compaction (-want +got):\n%s", diff)
			}
		})
	}
}

func wantRefusal(t *testing.T, file string, mentions ...string) {
	t.Helper()
	for _, command := range [][]string{{"check", file}, {"run", file, "--available-now"}} {
		result := rig.Run(t, rig.Ingest(t, command...))
		isMissing := func(mention string) bool { return !strings.Contains(result.Stderr, mention) }
		if result.Exit != 2 || slices.ContainsFunc(mentions, isMissing) {
			t.Errorf("%s: exit %d, want 2 and %q:\n%s", command[0], result.Exit, mentions, result.Stderr)
		}
	}
}

func TestConformanceStoresNameWhatIsWrong(t *testing.T) {
	rig.NewGCSBucket(t)
	wantRefusal(t, newSales(t, "gs://absent").file, `the bucket "absent" does not exist`)
	root, _ := rig.NewAzureContainer(t)
	wantRefusal(t, newSales(t, "az://absent").file, `the container "absent" does not exist`)
	t.Setenv(connectionString, strings.Replace(os.Getenv(connectionString), rig.AzureKey, "d3Jvbmc=", 1))
	wantRefusal(t, newSales(t, root).file, "403", connectionString)
}

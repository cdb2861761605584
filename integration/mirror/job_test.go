//go:build integration

package mirror

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/format/jsonscan"
)

const shopJob = `name: shop
sources:
  orders:
    type: kafka
    brokers: [%[1]s]
    topics: [%[2]s.orders]
    max_records_per_batch: %[3]d
    schema: %[4]s
    changes: {format: debezium, key: [id]%[5]s}
  customers:
    type: kafka
    brokers: [%[1]s]
    topics: [%[2]s.customers]
    schema: id INT, region STRING
    changes: {format: debezium, key: [id]}
outputs:
  mirror:
    query: SELECT * FROM orders
    output_mode: update
    sink: {type: delta, path: mirror, key: [id], deletion_vectors: true}
  history:
    query: SELECT id, revision, amount, left(sha2(note, 256), 32) AS note FROM orders
    output_mode: update
    sink: {type: delta, path: history, key: [id], history: true}
  revenue:
    query: |
      SELECT region, count(*) AS orders, sum(amount) AS total, min(amount) AS least
      FROM orders o JOIN customers c ON c.id = o.customer GROUP BY region
    output_mode: update
    sink: {type: delta, path: revenue, key: [region]}
checkpoint: checkpoint
trigger: 0s
`

// job follows a shop. Its tables lie beside its file.
type job struct {
	t    *testing.T
	file string
}

// newJob takes further keys for the changes of orders.
func newJob(t *testing.T, kind, broker, prefix string, batchSize int, changes string) job {
	text := fmt.Sprintf(shopJob, broker, prefix, batchSize, declared(kind), changes)
	return job{t, rig.WriteFile(t, filepath.Join(t.TempDir(), "job.yaml"), text)}
}

func (j job) catchUp() {
	j.t.Helper()
	rig.MustRun(j.t, rig.Ingest(j.t, "run", j.file, "--available-now"))
}

// cells returns a table's rows, each value as its text.
func cells(t *testing.T, table string) (rows [][]string) {
	t.Helper()
	for line := range strings.Lines(rig.MustRun(t, rig.Ingest(t, "table", "cat", table, "--format", "jsonl"))) {
		var row []string
		for _, value := range jsonscan.Items([]byte(line)) {
			if string(value) == "null" {
				value = []byte("NULL")
			} else if value[0] == '"' {
				value = jsonscan.Unquote(value)
			}
			row = append(row, string(value))
		}
		rows = append(rows, row)
	}
	return rows
}

func lines(rows [][]string) (joined []string) {
	for _, row := range rows {
		joined = append(joined, strings.Join(row, "|"))
	}
	slices.Sort(joined)
	return joined
}

func (j job) wants(want answers) {
	j.t.Helper()
	for name, wanted := range want {
		rows := cells(j.t, filepath.Join(filepath.Dir(j.file), name))
		if name == "history" {
			rows = j.checkPeriods(rows)
		}
		if diff := gocmp.Diff(wanted, lines(rows)); diff != "" || len(wanted) == 0 {
			j.t.Errorf("%s has %d rows, and the database %d (-want +got):\n%.3000s", name, len(rows), len(wanted), diff)
		}
	}
}

// checkPeriods fails if two versions of a key overlap, and returns them with only whether each is current.
func (j job) checkPeriods(versions [][]string) (undated [][]string) {
	j.t.Helper()
	const key, start, end = 0, 4, 5
	// NULL sorts after any time.
	slices.SortFunc(versions, func(a, b []string) int {
		return cmp.Or(cmp.Compare(a[key], b[key]), cmp.Compare(a[start], b[start]), cmp.Compare(a[end], b[end]))
	})
	for i, version := range versions {
		overlaps := i > 0 && versions[i-1][key] == version[key] && versions[i-1][end] > version[start]
		if overlaps || version[end] < version[start] {
			j.t.Errorf("the version %v ends before it starts, or overlaps the one before it", version)
		}
		state := "closed"
		if version[end] == "NULL" {
			state = "current"
		}
		undated = append(undated, append(slices.Clone(version[:start]), state))
	}
	return undated
}

//go:build integration

package mirror

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/integration/internal/rig"
)

const followerJob = `name: follower
source: {type: delta, path: upstream, changes: {format: delta, key: [id]}, max_files_per_batch: 2}
outputs:
  copy: {output_mode: update, sink: {type: delta, path: copy, key: [id]}}
  totals:
    query: SELECT part, count(*) AS rows, sum(n) AS total FROM source GROUP BY part
    output_mode: update
    sink: {type: delta, path: totals, key: [part]}
  history: {output_mode: update, sink: {type: delta, path: history, key: [id], history: true}}
checkpoint: follower
`

// follower is a job that follows the table upstream (id, part, n) beside it.
type follower struct {
	job
	dir string
}

func newFollower(t *testing.T) follower {
	dir := t.TempDir()
	return follower{job{t, rig.WriteFile(t, filepath.Join(dir, "follower.yaml"), followerJob)}, dir}
}

func (f follower) path(name string) string { return filepath.Join(f.dir, name) }

// check catches up, and compares the copy and its totals with the table upstream.
func (f follower) check(after string) {
	f.t.Helper()
	f.catchUp()
	upstream := cells(f.t, f.path("upstream"))
	type total struct{ rows, sum int }
	totals := map[string]total{}
	for _, row := range upstream {
		var n int
		_, err := fmt.Sscan(row[2], &n)
		rig.Must(f.t, err)
		totals[row[1]] = total{totals[row[1]].rows + 1, totals[row[1]].sum + n}
	}
	var summed [][]string
	for part, t := range totals {
		summed = append(summed, []string{part, fmt.Sprint(t.rows), fmt.Sprint(t.sum)})
	}
	for name, want := range map[string][][]string{"copy": upstream, "totals": summed} {
		if diff := cmp.Diff(lines(want), lines(cells(f.t, f.path(name)))); diff != "" {
			f.t.Fatalf("%s after %s (-want +got):\n%s", name, after, diff)
		}
	}
}

const leaderJob = `name: leader
source:
  type: files
  path: in
  schema: id INT, part STRING, n INT, gone BOOLEAN
  changes: {key: [id], delete_when: gone}
query: SELECT id, part, n FROM source
output_mode: update
sink: {type: delta, path: upstream, key: [id], partition_by: [part], %s}
`

func TestOneJobFollowsAnothersKeyedTable(t *testing.T) {
	const feed = "properties: {delta.enableChangeDataFeed: true}"
	for name, keys := range map[string]string{
		"rewritten files": "deletion_vectors: false", "deletion vectors": "deletion_vectors: true",
		"a change feed": feed, "both": "deletion_vectors: true, " + feed,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, random := newFollower(t), rand.New(rand.NewPCG(8, 8))
			leader := job{t, rig.WriteFile(t, f.path("leader.yaml"), fmt.Sprintf(leaderJob, keys))}
			versions := 0
			for step := range 5 {
				var changes strings.Builder
				for _, id := range random.Perm(60)[:25] {
					isGone := step > 0 && random.IntN(4) == 0
					fmt.Fprintf(&changes, `{"id":%d,"part":"p%d","n":%d,"gone":%t}`+"\n",
						id, random.IntN(3), versions, isGone)
					if !isGone {
						versions++
					}
				}
				rig.WriteFile(t, f.path(fmt.Sprintf("in/%d.json", step)), changes.String())
				leader.catchUp()
				if step == 2 {
					rig.MustRun(t, rig.Ingest(t, "table", "optimize", f.path("upstream")))
				}
				if step%2 == 0 {
					f.check(fmt.Sprint("step ", step))
				}
			}
			if got := len(cells(t, f.path("history"))); got != versions {
				t.Errorf("the history has %d versions, and %d were written", got, versions)
			}
		})
	}
}

func TestConformanceAJobFollowsSparksChanges(t *testing.T) {
	const feed, vectors = "'delta.enableChangeDataFeed' = true", "'delta.enableDeletionVectors' = true"
	for name, properties := range map[string]string{
		"rewritten files": "'delta.enableDeletionVectors' = false", "deletion vectors": vectors,
		"a change feed and mapped columns": feed + ", 'delta.columnMapping.mode' = 'id'",
		"both":                             feed + ", " + vectors,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFollower(t)
			const rows = "SELECT int(id) AS id, concat('p', id % 2) AS part, int(id) AS n FROM range"
			table := "delta.`" + f.path("upstream") + "`"
			rig.RunSpark(t, "CREATE TABLE "+table+" (id INT, part STRING, n INT) USING delta "+
				"PARTITIONED BY (part) TBLPROPERTIES ("+properties+")")
			for _, statement := range []string{
				"INSERT INTO {} " + rows + "(40)",
				"UPDATE {} SET n = -n, part = 'p2' WHERE id < 5",
				"UPDATE {} SET id = id + 1 WHERE id > 30",
				"DELETE FROM {} WHERE id % 7 = 0",
				"MERGE INTO {} t USING (" + rows + "(25, 50)) s ON t.id = s.id " +
					"WHEN MATCHED AND s.id % 3 = 0 THEN DELETE " +
					"WHEN MATCHED THEN UPDATE SET n = 0 WHEN NOT MATCHED THEN INSERT *",
				"RESTORE {} TO VERSION AS OF 2",
				"DELETE FROM {} WHERE part = 'p1'",
				"INSERT OVERWRITE {} " + rows + "(10, 20)",
			} {
				rig.RunSpark(t, strings.ReplaceAll(statement, "{}", table))
				f.check(statement)
			}
		})
	}
}

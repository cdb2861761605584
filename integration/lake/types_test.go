//go:build integration

package lake

import (
	"fmt"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestAJobGoesOnAfterEitherWayToWidenAColumn(t *testing.T) {
	const old, kept = `{"id":1,"f":1.5,"d":1.25}`, `{"id":2,"f":1.5,"d":1.25}`
	const changed, wide = `{"id":1,"f":0.1,"d":1000.125}`, `{"id":3000000000,"f":0.1,"d":1000.125}`
	for _, widens := range []bool{true, false} {
		const columns = "id BIGINT, f DOUBLE, d DECIMAL(9,3)"
		j := newJob(t, localTable(t), "id INT, f FLOAT, d DECIMAL(4,2)", "  key: [id]", "  deletion_vectors: true")
		j.feed(old, kept)
		j.run()
		j.define("copy", columns, "  key: [id]")
		j.feed(changed, wide)
		wantRefusal(t, j.runCommand(), "merge_schema: true", "reset --truncate-output")
		if widens {
			j.define("copy", columns, "  key: [id]", "  merge_schema: true")
			checked := rig.Run(t, j.command("check", "job.yaml"))
			if !strings.Contains(checked.Stderr, "refuse the table") {
				t.Errorf("check does not warn:\n%s%s", checked.Stdout, checked.Stderr)
			}
		} else {
			rig.MustRun(t, j.command("reset", "job.yaml", "--truncate-output", "--yes"))
		}
		j.run()
		wantRows(t, "Spark", rig.Spark.Read(t, j.table, ""), []string{changed, kept, wide})
	}
}

func TestPartitionValuesAreReadAsTheirWritersMeantThem(t *testing.T) {
	copyTo := func(target, table, settings string) *job {
		j := &job{t: t, dir: t.TempDir(), table: target}
		rig.WriteFile(t, j.path("job.yaml"), fmt.Sprintf("name: copy\ntimezone: Asia/Tokyo\n"+
			"source: {type: delta, path: %s%s}\nsink: {type: delta, path: %s}\n", table, settings, target))
		return j
	}
	bytes, target := localTable(t), localTable(t)
	rig.RunSpark(t, "CREATE TABLE delta.`"+bytes+"` (id INT, p BINARY) USING delta PARTITIONED BY (p)")
	rig.RunSpark(t, "INSERT INTO delta.`"+bytes+"` VALUES (1, X'C3A9')")
	rig.Append.Apply(t, bytes, `SELECT 2 AS id, '\xFFa'::BLOB AS p`)
	copyTo(target, bytes, "").run()
	wantRows(t, "bytes", rig.DeltaRS.Read(t, target, ""), []string{`{"id":1,"p":"c3a9"}`, `{"id":2,"p":"ff61"}`})

	times, target := localTable(t), localTable(t)
	rig.RunSpark(t, "CREATE TABLE delta.`"+times+"` (id INT, p TIMESTAMP) USING delta PARTITIONED BY (p)")
	rig.Append.Apply(t, times, "SELECT 1 AS id, TIMESTAMPTZ '2024-07-01 10:00:00+00' AS p")
	wantRefusal(t, copyTo(target, times, "").runCommand(), "partition_timezone")
	copyTo(target, times, ", partition_timezone: UTC").run()
	wantRows(t, "times", rig.DeltaRS.Read(t, target, ""), []string{`{"id":1,"p":"2024-07-01 10:00:00"}`})
}

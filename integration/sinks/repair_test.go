//go:build integration

package sinks

import (
	"fmt"
	"os"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

func (j *job) reset(flags ...string) {
	j.t.Helper()
	j.command(0, append([]string{"reset", "--yes"}, flags...))
}

func TestResetTruncatesOrKeepsATable(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, j *job, _ *rig.Database) {
		j.run(pair("a", 1), pair("b", 2))
		j.query = "SELECT k, 10 * n AS n FROM source"
		for range 2 {
			j.reset("--truncate-output")
			j.wantRows()
		}
		j.run()
		j.wantRows("a|10", "b|20")

		rig.Must(t, os.RemoveAll(j.path("checkpoint")))
		j.reset("--keep-output", "--start", "latest")
		j.run(pair("c", 3))
		j.wantRows("a|10", "b|20", "c|30")
	})
}

func TestResetCannotTruncateATopic(t *testing.T) {
	j := newJob(t, kafka.newTarget(t))
	j.run(pair("a", 1))
	j.command(2, []string{"reset", "--yes", "--truncate-output"}, "--keep-output")
	j.reset("--keep-output", "--start", "current")
	j.run(pair("b", 2))
	j.wantRows("a|1", "b|2")
}

func TestBackfillOfOneDayBesideTheRunningJob(t *testing.T) {
	for name, start := range map[string]string{"start": "window.start AS w", "struct": "window AS w"} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, j *job, db *rig.Database) { checkBackfill(t, j, db, start) })
		})
	}
}

func checkBackfill(t *testing.T, j *job, db *rig.Database, window string) {
	daily := func(total string) string {
		return fmt.Sprintf("SELECT %s, k, %s AS n FROM source GROUP BY window(ts, '1 day'), k", window, total)
	}
	on := func(day int, k string) string {
		return fmt.Sprintf(`{"ts": "2024-03-%02dT12:00:00Z", "k": %q, "n": %[1]d}`, day, k)
	}
	j.schema, j.query = "ts TIMESTAMP, k STRING, n BIGINT", daily("sum(n)")
	j.rest = "watermark: {column: ts, delay: 1 hour}\n"
	j.arrive(on(1, "a"), on(2, "a"), on(2, "wrong"), on(3, "a"), on(4, "a"))
	running := j.start()
	j.awaitBatches(running, 2)
	marks := db.Lines(t, "SELECT * FROM _ingest_marks")

	j.query = daily("100 * sum(n)") + " HAVING k <> 'wrong'"
	day := []string{"backfill", "--from", "2024-03-02", "--to", "2024-03-03"}
	j.command(2, day, "remove 2 rows", "put back 1 row", "--yes")
	for _, backfill := range [][]string{append(day, "--yes"), day} {
		j.command(0, backfill)
		j.wantRows("a|1", "a|200", "a|3")
	}
	sinktest.WantLines(t, db.Lines(t, "SELECT * FROM _ingest_marks"), marks...)

	j.arrive(on(5, "a"))
	j.awaitBatches(running, 4)
	j.wantRows("a|1", "a|200", "a|3", "a|4")
	j.stop(running)
}

func TestAResetThatCreatesTheTableGivesItItsKey(t *testing.T) {
	for _, output := range []string{"--keep-output", "--truncate-output"} {
		onEveryDatabase(t, func(_ *testing.T, j *job, _ *rig.Database) {
			j.sink["key"] = "[k]"
			j.reset(output)
			j.run(pair("a", 1))
			j.run(pair("a", 2))
			j.wantRows("a|2")
		})
	}
}

func TestBackfillAsksBeforeADeletedRowComesBack(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		j.schema, j.query = "ts TIMESTAMP, k STRING, n BIGINT", "SELECT ts, k, n FROM source"
		j.rest = "watermark: {column: ts, delay: 1 hour}\n"
		j.run(`{"ts": "2024-03-02T12:00:00Z", "k": "a", "n": 1}`, `{"ts": "2024-03-02T13:00:00Z", "k": "b", "n": 2}`)
		db.Run(t, "DELETE FROM "+j.sink["table"]+" WHERE k = 'b'")
		day := []string{"backfill", "--from", "2024-03-02", "--to", "2024-03-03"}
		j.command(2, day, "others have deleted 1 row", "--yes")
		j.wantRows("a|1")
		j.command(0, append(day, "--yes"))
		j.wantRows("a|1", "b|2")
	})
}

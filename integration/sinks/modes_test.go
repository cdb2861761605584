//go:build integration

package sinks

import (
	"strconv"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

func TestAppendModeInsertsEveryRow(t *testing.T) {
	onEverySink(t, func(_ *testing.T, j *job) {
		j.arrive(pair("a", 1), pair("a", 1))
		j.run(pair("b", 2), `{}`)
		j.run()
		j.wantRows("a|1", "a|1", "b|2", "NULL|NULL")
	})
}

func TestUpdateModeReplacesRowsByTheGroupingKey(t *testing.T) {
	onEveryDatabase(t, func(_ *testing.T, j *job, _ *rig.Database) {
		j.query, j.mode = totals, "update"
		j.run(pair("a", 1), pair("b", 1), `{"n": 1}`)
		j.run(pair("a", 2), pair("c", 1), `{"n": 4}`)
		j.wantRows("a|3", "b|1", "c|1", "NULL|5")
	})
}

func TestCompleteModeReplacesTheTable(t *testing.T) {
	onEveryDatabase(t, func(_ *testing.T, j *job, _ *rig.Database) {
		j.query, j.mode = totals+" HAVING sum(n) > 0", "complete"
		j.run(pair("a", 1), pair("b", 1))
		j.run(pair("a", -1), pair("c", 1))
		j.wantRows("b|1", "c|1")
		j.run(pair("b", -1), pair("c", -1))
		j.wantRows()
	})
}

func TestAnEmptyKeyOnlyInserts(t *testing.T) {
	onBoth(t, func(_ *testing.T, j *job, _ *rig.Database) {
		j.query, j.mode, j.sink["key"] = totals, "update", "[]"
		j.arrive(pair("a", 1))
		j.run(pair("a", 2))
		j.wantRows("a|1", "a|3")
	})
}

func TestAnOutputWithoutItsGroupingKeyIsRefused(t *testing.T) {
	onBoth(t, func(_ *testing.T, j *job, _ *rig.Database) {
		j.query, j.mode = "SELECT sum(n) AS n FROM source GROUP BY k", "update"
		j.refused("lacks the grouping key k", "sink.key")
	})
}

func TestOfOneKeyTwiceInABatchTheLaterWins(t *testing.T) {
	onEveryDatabase(t, func(_ *testing.T, j *job, _ *rig.Database) {
		j.sink["key"], j.rest = "[k]", "parallelism: 4\n"
		// Enough for many chunks, on several workers.
		var records []string
		for n := 100_000; n > 0; n-- {
			records = append(records, pair([]string{"even", "odd"}[n%2], n))
		}
		j.run(append(records, `{"n": 8}`, `{"n": 7}`)...)
		j.wantRows("even|2", "odd|1", "NULL|7")
	})
}

func TestATableOfOnlyKeyColumnsWithNulls(t *testing.T) {
	onEveryDatabase(t, func(_ *testing.T, j *job, _ *rig.Database) {
		j.sink["key"] = "[k, n]"
		for range 2 {
			j.run(pair("a", 1), pair("a", 1), `{"k": "a"}`, `{"n": 1}`, `{}`, pair("-", 1), pair("", 1))
			j.wantRows("a|1", "a|NULL", "NULL|1", "NULL|NULL", "-|1", "|1")
		}
	})
}

func TestMySQLKeepsItsKeyColumnOutOfSight(t *testing.T) {
	db := rig.SharedMySQL(t).NewDatabase(t)
	j := newJob(t, resultTable(t, db))
	j.sink["key"] = "[k]"
	j.run(`{"n": 1}`)
	sinktest.WantLines(t, db.Lines(t, "SELECT * FROM result"), "NULL|1")
	sinktest.WantLines(t, db.Lines(t, "SELECT length(_ingest_key) FROM result"), "32")
}

func TestAReaderNeverSeesCompleteModeHalfWay(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		const files, keys = 10, 500
		j.query, j.mode = totals, "complete"
		var records []string
		for k := range keys {
			records = append(records, pair(strconv.Itoa(k), 1))
		}
		j.run(records...)
		for range files {
			j.arrive(records...)
		}
		running := j.start()
		for batchesOf(running) < files && !running.Exited() {
			sinktest.WantLines(t, db.Lines(t, "SELECT count(*), count(DISTINCT n) FROM result"),
				strconv.Itoa(keys)+"|1")
		}
		j.stop(running)
	})
}

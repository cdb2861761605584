//go:build integration

package lake

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

const pairColumns = "id BIGINT, v STRING"

func pair(id int, v string) string { return fmt.Sprintf(`{"id":%d,"v":%q}`, id, v) }

func selectPair(id int, v string) string {
	return fmt.Sprintf("SELECT %d::BIGINT AS id, '%s' AS v", id, v)
}

// feedPairs adds a file for each id from first to last, and returns their rows.
func (j *job) feedPairs(first, last int) (rows []string) {
	for id := first; id <= last; id++ {
		rows = append(rows, pair(id, "ours"))
		j.feed(rows[len(rows)-1])
	}
	return rows
}

// holds checks the job's table with our reader and two others.
func (j *job) holds(rows ...string) {
	j.t.Helper()
	for _, reader := range []rig.Reader{rig.Ourselves, rig.DeltaRS, rig.DuckDB} {
		wantRows(j.t, string(reader), reader.Read(j.t, j.table, ""), slices.Sorted(slices.Values(rows)))
	}
}

// race has delta-rs make a change just as the job's next commit of an operation is on its way.
func (j *job) race(operation string, change rig.Change, sql string) {
	var raced atomic.Bool
	j.intercept(func(w http.ResponseWriter, r request, forward func(http.ResponseWriter)) {
		if r.commits(operation) && !raced.Swap(true) {
			if err := change.Try(j.t, j.table, sql); err != nil {
				j.t.Error(err)
			}
		}
		forward(w)
	})
	j.t.Cleanup(func() {
		if !raced.Load() {
			j.t.Errorf("the job made no %s commit", operation)
		}
	})
}

func TestDeltaRSWritesBetweenOurCommits(t *testing.T) {
	j := newJob(t, minioTable(t), pairColumns)
	rows := j.feedPairs(1, 3)
	running := rig.Start(t, j.command("run", "job.yaml"))
	awaitRow := func(row string) {
		running.Await(t, row, func() bool {
			return strings.Contains(rig.Run(t, j.command("table", "cat", j.table, "--format", "jsonl")).Stdout, row)
		})
	}
	awaitRow(rows[2])
	for id := 100; id < 150; id++ {
		rig.Append.Apply(t, j.table, selectPair(id, "theirs"))
		rows = append(rows, pair(id, "theirs"))
	}
	rig.Delete.Apply(t, j.table, "id = 1")
	rig.Merge.Apply(t, j.table, selectPair(2, "merged"))
	rig.Compact.Apply(t, j.table, "")
	rig.Checkpoint.Apply(t, j.table, "")
	rows = append(append(rows[2:], pair(2, "merged")), j.feedPairs(4, 4)...)
	awaitRow(pair(4, "ours"))
	if exit := running.Stop(syscall.SIGTERM); exit != 0 {
		t.Fatalf("exit %d\n%s", exit, running.Log())
	}

	// The next run finds its mark in the other engine's checkpoint.
	rig.Checkpoint.Apply(t, j.table, "")
	rows = append(rows, j.feedPairs(5, 5)...)
	j.run()
	j.holds(rows...)
}

func TestDeltaRSWritesDuringOurCommits(t *testing.T) {
	theirs, ours := pair(1, "theirs"), pair(1, "ours")
	for name, c := range map[string]struct {
		keys, operation string
		change          rig.Change
		sql             string
		// first is what the table should hold beside our rows 2 to 10.
		first []string
	}{
		"append beside an append": {
			"", "STREAMING UPDATE", rig.Append, selectPair(1, "theirs"), []string{ours, theirs},
		},
		"delete beside an append":     {"", "STREAMING UPDATE", rig.Delete, "id = 1", nil},
		"append beside a compaction":  {"", "OPTIMIZE", rig.Append, selectPair(1, "theirs"), []string{ours, theirs}},
		"delete beside a compaction":  {"", "OPTIMIZE", rig.Delete, "id = 1", nil},
		"merge beside a compaction":   {"", "OPTIMIZE", rig.Merge, selectPair(1, "theirs"), []string{theirs}},
		"two compactions":             {"", "OPTIMIZE", rig.Compact, "", []string{ours}},
		"append of our key":           {"  key: [id]", "MERGE", rig.Append, selectPair(3, "theirs"), []string{ours}},
		"delete from a file we merge": {"  key: [id]", "MERGE", rig.Delete, "id = 1", nil},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, minioTable(t), pairColumns, c.keys)
			j.feed(ours, pair(2, "ours"))
			if c.keys != "" {
				j.feed(ours, pair(2, "ours"), pair(3, "old"))
			}
			j.run()
			rows := j.feedPairs(3, 11)
			j.race(c.operation, c.change, c.sql)
			j.run()
			j.holds(slices.Concat(c.first, []string{pair(2, "ours")}, rows)...)
		})
	}
}

func TestADroppedReplyCommitsOnce(t *testing.T) {
	j := newJob(t, minioTable(t), pairColumns)
	rows := j.feedPairs(1, 10)
	var dropped atomic.Int64
	j.intercept(func(w http.ResponseWriter, r request, forward func(http.ResponseWriter)) {
		if !r.commits("STREAMING UPDATE") && !r.commits("OPTIMIZE") {
			forward(w)
			return
		}
		reply := httptest.NewRecorder()
		forward(reply)
		if reply.Code == http.StatusOK {
			dropped.Add(1)
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(reply.Code)
	})
	j.run()
	j.holds(rows...)
	shown := j.show()
	if dropped.Load() != 11 || shown.Version != 10 || shown.NumFiles != 1 {
		t.Errorf("after %d dropped replies: %+v, want ten batches and one compaction", dropped.Load(), shown)
	}
}

func TestSharedJobsRaceToCreateTheTable(t *testing.T) {
	table := minioTable(t)
	var arrived atomic.Int64
	bothArrived := make(chan struct{})
	var rows []string
	var running []*rig.Process
	var j *job
	for i, name := range []string{"east", "west"} {
		j = newJob(t, table, pairColumns)
		j.define(name, pairColumns, "  shared: true")
		rows = append(rows, j.feedPairs(100*i, 100*i+24)...)
		j.intercept(func(w http.ResponseWriter, r request, forward func(http.ResponseWriter)) {
			if r.commits("STREAMING UPDATE") && strings.HasSuffix(r.URL.Path, "/00000000000000000000.json") {
				if arrived.Add(1) == 2 {
					close(bothArrived)
				}
				select {
				case <-bothArrived:
				case <-r.Context().Done():
				}
			}
			forward(w)
		})
		running = append(running, rig.Start(t, j.runCommand()))
	}
	for _, process := range running {
		if exit := process.Wait(); exit != 0 {
			t.Fatalf("exit %d\n%s", exit, process.Log())
		}
	}
	j.holds(rows...)
}

func TestSparkSharesItsTable(t *testing.T) {
	j := newJob(t, localTable(t), pairColumns, "  key: [id]")
	name := "delta.`" + j.table + "`"
	spark := func(statement string) { rig.RunSpark(t, strings.ReplaceAll(statement, "$table", name)) }
	spark(`CREATE TABLE $table (id BIGINT NOT NULL, v STRING, note STRING DEFAULT 'none') USING delta TBLPROPERTIES (
		delta.enableDeletionVectors = true, delta.columnMapping.mode = 'name',
		delta.feature.allowColumnDefaults = 'supported',
		delta.checkpointPolicy = 'v2', delta.checkpointInterval = 4)`)
	spark("ALTER TABLE $table ADD CONSTRAINT positive CHECK (id > 0)")
	j.feed(pair(1, "a"), pair(2, "a"), pair(3, "a"), pair(4, "a"))
	j.run()
	spark("DELETE FROM $table WHERE id = 1")
	spark("ALTER TABLE $table RENAME COLUMN note TO remark")
	j.feed(pair(2, "b"), pair(5, "b"))
	j.run()
	spark("MERGE INTO $table t USING (SELECT 3L AS id, 'c' AS v, 'theirs' AS remark) s ON t.id = s.id WHEN MATCHED " +
		"THEN UPDATE SET *")
	j.upkeep("optimize")
	j.vacuumNow()
	j.feed(pair(6, "d"))
	j.run()
	spark("OPTIMIZE $table")

	want := []string{
		`{"id":2,"v":"b","remark":"none"}`, `{"id":3,"v":"c","remark":"theirs"}`, `{"id":4,"v":"a","remark":"none"}`,
		`{"id":5,"v":"b","remark":"none"}`, `{"id":6,"v":"d","remark":"none"}`,
	}
	wantRows(t, "Spark", rig.Spark.Read(t, j.table, ""), want)
	wantRows(t, "ingest", rig.Ourselves.Read(t, j.table, ""), want)
	spark("DESCRIBE HISTORY $table")
	j.feed(pair(-7, "e"))
	wantRefusal(t, j.runCommand(), "constraint positive", "-7")
}

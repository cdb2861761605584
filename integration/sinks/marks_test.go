//go:build integration

package sinks

import (
	"os"
	"path/filepath"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
	"lakehouse.example/ingest/sinks"
)

func TestALostOrOlderCheckpointNeedsAPerson(t *testing.T) {
	onEverySink(t, func(t *testing.T, j *job) {
		j.run(pair("a", 1))
		rig.Must(t, os.CopyFS(j.path("older"), os.DirFS(j.path("checkpoint"))))
		j.run(pair("b", 2))
		j.arrive(pair("c", 3))

		rig.Must(t, os.Rename(j.path("checkpoint"), j.path("newest")))
		j.refused("its checkpoint has no batch", "ingest reset")
		rig.Must(t, os.RemoveAll(j.path("checkpoint")))
		rig.Must(t, os.Rename(j.path("older"), j.path("checkpoint")))
		j.refused("holds batch 1", "expects batch 0", "ingest reset")
		j.wantRows("a|1", "b|2")

		rig.Must(t, os.RemoveAll(j.path("checkpoint")))
		rig.Must(t, os.Rename(j.path("newest"), j.path("checkpoint")))
		j.run()
		j.wantRows("a|1", "b|2", "c|3")
	})
}

func TestADroppedSinkNeedsAPerson(t *testing.T) {
	onEverySink(t, func(_ *testing.T, j *job) {
		j.run(pair("a", 1))
		j.Drop()
		j.arrive(pair("b", 2))
		j.refused("dropped", "ingest reset")
		j.wantRows()
		j.reset("--keep-output")
		j.run()
		j.wantRows("a|1", "b|2")
	})
}

func TestADatabaseRestoredFromAnOlderCopyNeedsAPerson(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		j.run(pair("a", 1))
		db.Run(t, "CREATE TABLE backup AS SELECT * FROM _ingest_marks")
		j.run(pair("b", 2))
		db.Run(t, "DELETE FROM result WHERE k = 'b'; DELETE FROM _ingest_marks; "+
			"INSERT INTO _ingest_marks SELECT * FROM backup")
		j.refused("older copy", "ingest reset")
	})
}

func TestASecondJobIsRefusedUnlessShared(t *testing.T) {
	onEverySink(t, func(t *testing.T, first *job) {
		first.run(pair("first", 1))
		second := newJob(t, first.Target)
		second.name = "renamed"
		second.arrive(pair("second", 1))
		second.refused("already written by the ingest job orders", "shared: true")
		second.wantRows("first|1")
		second.sink["shared"] = "true"
		second.run()
		first.run(pair("first", 2))
		first.wantRows("first|1", "second|1", "first|2")
	})
}

func TestTheNewerOfTwoRunsWins(t *testing.T) {
	onEverySink(t, func(t *testing.T, j *job) {
		j.arrive(pair("a", 1))
		older := j.start()
		j.awaitBatches(older, 1)
		j.run(pair("b", 2))
		j.arrive(pair("c", 3))
		if exit := older.Wait(); exit != 3 {
			t.Errorf("the older run exited %d:\n%s", exit, older.Log())
		}
		j.run()
		j.wantRows("a|1", "b|2", "c|3")
	})
}

func TestTheMarksTableHasARowForEachJobAndTable(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		j.arrive(pair("a", 1))
		j.run(pair("b", 2))
		elsewhere := newJob(t, j.Target)
		elsewhere.sink["table"] = "elsewhere"
		elsewhere.run(pair("c", 3))
		sinktest.WantLines(t, db.Lines(t, "SELECT "+
			either(db, "target", "table_name")+", job, generation, batch FROM _ingest_marks WHERE attempt > 0"),
			"result|orders|1|1", "elsewhere|orders|1|0")
	})
}

func TestAPostgresMarkFollowsItsTableThroughARenameAndADump(t *testing.T) {
	server := rig.SharedPostgres(t)
	old := server.NewDatabase(t)
	restored := server.NewDatabase(t)
	dropped := newJob(t, resultTable(t, old))
	dropped.run(pair("dropped", 1))
	dropped.Drop()

	j := newJob(t, resultTable(t, restored))
	j.sink["url"], j.sink["table"] = old.URL, "original"
	j.run(pair("a", 1))
	old.Run(t, "ALTER TABLE original RENAME TO result")
	bin := rig.Tool(t, "postgres", "bin")
	rig.MustRun(t, rig.Command(t, filepath.Join(bin, "pg_dump"), "--format=custom", "--file="+j.path("dump"), old.URL))
	rig.MustRun(t, rig.Command(t, filepath.Join(bin, "pg_restore"), "--dbname="+restored.URL, j.path("dump")))
	j.sink["url"], j.sink["table"] = restored.URL, "result"
	j.run(pair("b", 2))
	j.wantRows("a|1", "b|2")
	sinktest.WantLines(t, restored.Lines(t, "SELECT target, batch FROM _ingest_marks"), "result|1")
}

func TestTablesAndMarksOfFormat1GoOn(t *testing.T) {
	const onPostgres = `CREATE TABLE result (k text, n bigint);
		CREATE TABLE _ingest_marks (target regclass NOT NULL, job text NOT NULL,
			generation bigint NOT NULL, batch bigint NOT NULL,
			attempt bigint NOT NULL, updated_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (target, job));
		INSERT INTO _ingest_marks VALUES ('result', 'job', 1, 7, 42)`
	const onMySQL = `CREATE TABLE result (k text, n bigint) COMMENT='ingest:ABCDEFGHIJKLMNOPQRSTUVWXYZ';
		CREATE TABLE _ingest_marks (table_name varbinary(256) NOT NULL, job varbinary(128) NOT NULL,
			table_id varbinary(26) NOT NULL,
			generation bigint NOT NULL, batch bigint NOT NULL, attempt bigint NOT NULL,
			updated_at datetime(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
			PRIMARY KEY (table_name, job));
		INSERT INTO _ingest_marks VALUES ('result', 'job', 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 1, 7, 42, DEFAULT)`
	onBoth(t, func(t *testing.T, stored *job, db *rig.Database) {
		db.Run(t, either(db, onPostgres, onMySQL))
		j := sinktest.NewJob(t, stored.Config, "k STRING, n BIGINT")
		j.Mark = sinks.Mark{Generation: 1, Batch: 7, Attempt: 42}
		j.Write(sinks.Append, pair("a", 1))
		stored.wantRows("a|1")
	})
}

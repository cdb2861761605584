//go:build integration

package sinks

import (
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestALaggingPostgresStandbyIsNotTakenForARestoredDatabase(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t)
	j := newJob(t, resultTable(t, db))
	j.run(pair("a", 1))
	standby := db.NewStandby(t)
	hosts := func(primary string) {
		j.sink["url"] = strings.Replace(db.URL, db.Address, standby.Address+","+primary, 1)
	}
	hosts(db.Address)
	j.run(pair("b", 1))
	hosts(rig.FreeAddress(t))
	j.arrive(pair("c", 1))
	j.ends(1, "read-only")
	hosts(db.Address)
	j.run()
	j.wantRows("a|1", "b|1", "c|1")
}

func TestALaggingMySQLReplicaIsNotTakenForARestoredDatabase(t *testing.T) {
	db := rig.SharedMySQL(t).NewDatabase(t)
	j := newJob(t, resultTable(t, db))
	j.run(pair("a", 1))
	j.run(pair("b", 1))
	db.Run(t, "UPDATE _ingest_marks SET batch = batch - 1; SET GLOBAL read_only = ON")
	defer db.Run(t, "SET GLOBAL read_only = OFF")
	j.ends(1, "read-only")
}

func TestAJobWaitsUntilTheServerTakesWritesAgain(t *testing.T) {
	db := rig.SharedMySQL(t).NewDatabase(t)
	for limit, lifted := range map[string]string{
		"SET GLOBAL read_only = ON":              "SET GLOBAL read_only = OFF",
		"SET GLOBAL max_prepared_stmt_count = 0": "SET GLOBAL max_prepared_stmt_count = DEFAULT",
	} {
		db.Run(t, "DROP TABLE IF EXISTS result; "+limit)
		t.Cleanup(func() { db.Run(t, lifted) })
		j := newJob(t, resultTable(t, db))
		j.arrive(pair("a", 1))
		running := j.start()
		j.awaitLog(running, "retry_in")
		db.Run(t, lifted)
		j.awaitBatches(running, 1)
		j.stop(running)
		j.wantRows("a|1")
	}
}

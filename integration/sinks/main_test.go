//go:build integration

// Package sinks tests the Postgres, MySQL and Kafka sinks against real servers.
package sinks

import (
	"os"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
	"lakehouse.example/ingest/sinks"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// kind is a type of sink on one of the shared servers.
type kind struct {
	name, sinkType string
	// server is nil for Kafka and files.
	server func(testing.TB) *rig.DatabaseServer
}

var (
	postgres  = kind{"postgres", "postgres", rig.SharedPostgres}
	pgBouncer = kind{"pgbouncer", "postgres", rig.SharedPgBouncer}
	mysql     = kind{"mysql", "mysql", rig.SharedMySQL}
	kafka     = kind{"kafka", "kafka", nil}
	folder    = kind{"files", "files", nil}
	everyKind = []kind{postgres, pgBouncer, mysql, kafka}
)

func (k kind) newTarget(t *testing.T) sinktest.Target {
	t.Helper()
	if k.sinkType == "files" {
		return folderTarget(t)
	}
	if k.server == nil {
		return sinktest.NewTopic(t, rig.SharedKafka(t).Address).Target()
	}
	return resultTable(t, k.server(t).NewDatabase(t))
}

// resultTable is the table named result, which need not exist yet.
func resultTable(t *testing.T, db *rig.Database) sinktest.Target {
	return sinktest.Target{
		Config: sinks.Config{Type: db.Type, URL: db.URL, Table: "result"},
		Drop:   func() { db.Run(t, "DROP TABLE result") },
		Rows: func() []string {
			if !db.HasTable(t, "result") {
				return nil
			}
			return db.Lines(t, "SELECT k, n FROM result")
		},
	}
}

// onEverySink runs a test with a new job for each kind of sink.
func onEverySink(t *testing.T, test func(*testing.T, *job)) {
	for _, kind := range everyKind {
		t.Run(kind.name, func(t *testing.T) { test(t, newJob(t, kind.newTarget(t))) })
	}
}

type databaseTest func(*testing.T, *job, *rig.Database)

// on runs a test for each of kinds, with a new job that writes a new database.
func (test databaseTest) on(t *testing.T, kinds ...kind) {
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			db := kind.server(t).NewDatabase(t)
			test(t, newJob(t, resultTable(t, db)), db)
		})
	}
}

func onBoth(t *testing.T, test databaseTest)          { test.on(t, postgres, mysql) }
func onEveryDatabase(t *testing.T, test databaseTest) { test.on(t, postgres, pgBouncer, mysql) }

// either returns the first value for Postgres, and the second for MySQL.
func either[T any](db *rig.Database, postgres, mysql T) T {
	if db.Type == "postgres" {
		return postgres
	}
	return mysql
}

//go:build integration

// Package sinks tests the Postgres, MySQL and Kafka sinks against real servers.
package sinks

import (
	"os"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onBoth runs a test on a new database in Postgres, and on one in MySQL.
func onBoth(t *testing.T, test func(*testing.T, *rig.Database)) {
	t.Run("postgres", func(t *testing.T) { test(t, rig.SharedPostgres(t).NewDatabase(t)) })
	t.Run("mysql", func(t *testing.T) { test(t, rig.SharedMySQL(t).NewDatabase(t)) })
}

// either returns the first value for Postgres, and the second for MySQL.
func either[T any](db *rig.Database, postgres, mysql T) T {
	if db.Type == "postgres" {
		return postgres
	}
	return mysql
}

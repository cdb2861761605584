//go:build integration

package sinks

import (
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/sinktest"
	"lakehouse.example/ingest/sinks"
)

// tableConfig is a sink for the table named result.
func tableConfig(db *rig.Database) sinks.Config {
	return sinks.Config{Type: db.Type, URL: db.URL, Table: "result"}
}

func pairsIn(t *testing.T, db *rig.Database) []string {
	t.Helper()
	if !db.HasTable(t, "result") {
		return nil
	}
	return db.Lines(t, "SELECT k, n FROM result")
}

func checkContract(t *testing.T, server *rig.DatabaseServer) {
	sinktest.Run(t, server.Type, func(t *testing.T) sinktest.Target {
		db := server.NewDatabase(t)
		return sinktest.Target{
			Config: tableConfig(db),
			Rows:   func() []string { return pairsIn(t, db) },
			Drop:   func() { db.Run(t, "DROP TABLE result") },
		}
	})
}

func TestContractOfPostgres(t *testing.T)  { checkContract(t, rig.SharedPostgres(t)) }
func TestContractOfPgBouncer(t *testing.T) { checkContract(t, rig.SharedPgBouncer(t)) }
func TestContractOfMySQL(t *testing.T)     { checkContract(t, rig.SharedMySQL(t)) }

func TestContractOfKafka(t *testing.T) {
	broker := rig.SharedKafka(t).Address
	sinktest.Run(t, "kafka", func(t *testing.T) sinktest.Target { return sinktest.NewTopic(t, broker).Target() })
}

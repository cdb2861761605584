//go:build integration

package sinks

import (
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestAResetAfterNewGroupingKeysSaysToDropTheTable(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		j.mode, j.query = "update", "SELECT k, n, count(*) AS times FROM source GROUP BY k, n"
		j.run(pair("a", 1), pair("a", 2))
		j.query = totals
		reset := []string{"reset", "--truncate-output", "--yes"}
		j.command(2, reset, "job.yaml:", "no unique index", "drop it and run the reset again")
		db.Run(t, "DROP TABLE result")
		j.command(0, reset)
		j.run()
		j.wantRows("a|3")
	})
}

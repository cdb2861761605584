//go:build integration

package sinks

import (
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

func TestReplacingARowKeepsEveryDigitOfAFloatKey(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		j.schema, j.sink["key"] = "k FLOAT, n BIGINT", "[k]"
		j.run(`{"k": 16777216, "n": 1}`, `{"k": 16777218, "n": 1}`)
		j.run(`{"k": 16777216, "n": 2}`, `{"k": 16777218, "n": 3}`)
		sinktest.WantLines(t, db.Lines(t, "SELECT k - 16777216, n FROM result"), "0|2", "2|3")
	})
}

//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/randomsql"
	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sparktest"
)

// TestConformanceExamples takes the examples, and their answers, from Spark itself.
func TestConformanceExamples(t *testing.T) {
	recordQueries(t, "examples", nil).CheckExamples(t)
}

var smallTables = strings.NewReplacer(
	"{orders}", "(SELECT *, timestamp_seconds(1704067200 + id * id * 200) AS ts FROM VALUES "+
		"(1, 'north', 'web', 5.00), (2, 'north', 'shop', 7.50), (3, 'north', 'web', 1.25), (4, 'south', 'shop', 20), "+
		"(5, 'east', NULL, NULL), (6, NULL, 'web', 3) t(id, store, kind, amount)) o",
	"{stores}",
	"(SELECT * FROM VALUES ('north', 1), ('north', 3), ('south', 2), ('west', 9), (NULL, 4) t(store, size)) s")

func TestConformanceQueries(t *testing.T) {
	written, err := os.ReadFile(rig.Root("integration", "testdata", "queries.sql"))
	rig.Must(t, err)
	var queries []string
	for line := range strings.Lines(string(written)) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "--") {
			queries = append(queries, smallTables.Replace(line))
		}
	}
	var questions bytes.Buffer
	for _, query := range append(queries, randomsql.Queries(*expressionSeed, *expressionCount/15)...) {
		rig.Must(t, json.NewEncoder(&questions).Encode(query))
	}
	recordQueries(t, "queries", questions.Bytes()).CheckQueries(t)
}

func recordQueries(t *testing.T, kind string, questions []byte) *sparktest.Recording {
	recording := new(sparktest.Recording)
	for answers := askSpark(t, kind, questions); answers.More(); {
		var query sparktest.Query
		rig.Must(t, answers.Decode(&query))
		recording.Queries = append(recording.Queries, query)
	}
	if *expressionsTo != "" {
		rig.Must(t, recording.Save(filepath.Join(*expressionsTo, kind+".json.gz")))
	}
	return recording
}

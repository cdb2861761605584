//go:build integration

// Package nexmark compares the answers to the Nexmark benchmark's queries with DuckDB's, and races it and Flink.
package nexmark

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

type query struct {
	SQL         string   `yaml:"sql"`
	DuckDB      string   `yaml:"duckdb"`
	Key         []string `yaml:"key"`
	PartitionBy []string `yaml:"partition_by"`
}

func readQueries(t *testing.T) map[string]query {
	text, err := os.ReadFile("testdata/queries.yaml")
	rig.Must(t, err)
	var queries map[string]query
	rig.Must(t, yaml.Unmarshal(text, &queries))
	if len(queries) != 23 {
		t.Fatalf("%d queries", len(queries))
	}
	return queries
}

func TestNexmarkAgreesWithDuckDB(t *testing.T) {
	events := t.TempDir()
	writeEvents(t, events, small)
	for name, q := range readQueries(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			job := rig.WriteFile(t, filepath.Join(dir, "job.yaml"), q.jobFile(events))
			rig.MustRun(t, rig.Ingest(t, "run", job, "--available-now", "--finalize"))
			q.compare(t, events, filepath.Join(dir, "out"))
		})
	}
}

func (q query) reads(table string) bool {
	return regexp.MustCompile(`(FROM|JOIN)\s+` + table + `\b`).MatchString(q.SQL)
}

func (q query) jobFile(events string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "name: nexmark\nquery: %q\nsources:\n", q.SQL)
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		if q.reads(name) {
			fmt.Fprintf(&text, "  %s: {type: files, path: %q, format: json, schema: %q, max_files_per_batch: 1,\n"+
				"    watermark: {column: dateTime, delay: 4s}}\n", name, filepath.Join(events, name), schemas[name])
		}
	}
	if q.reads("side") {
		fmt.Fprintf(&text, "lookups:\n  side: {type: files, path: %q, schema: 'key BIGINT, value STRING'}\n",
			filepath.Join(events, "side.csv"))
	}
	text.WriteString("sink:\n  type: delta\n  path: out\n")
	if len(q.PartitionBy) > 0 {
		fmt.Fprintf(&text, "  partition_by: [%s]\n", strings.Join(q.PartitionBy, ", "))
	}
	if len(q.Key) > 0 {
		fmt.Fprintf(&text, "  key: [%s]\noutput_mode: update\n", strings.Join(q.Key, ", "))
	}
	return text.String()
}

// forDuckDB returns the query over the events' files.
func (q query) forDuckDB(events string) string {
	tables := []string{fmt.Sprintf("side AS (FROM '%s/side.csv')", events)}
	for name, schema := range schemas {
		columns := regexp.MustCompile(`(\w+) (\w+)`).ReplaceAllString(schema, "$1: '$2'")
		const table = "%s AS NOT MATERIALIZED (FROM read_json('%s/%[1]s/*.jsonl', format = 'nd', columns = {%[3]s}))"
		tables = append(tables, fmt.Sprintf(table, name, events, columns))
	}
	return "WITH " + strings.Join(tables, ", ") + " FROM (" + cmp.Or(q.DuckDB, q.SQL) + ")"
}

// compare has DuckDB answer the query, read the table, and subtract each from the other.
func (q query) compare(t *testing.T, events, table string) {
	const both = "WITH got AS MATERIALIZED (FROM delta_scan('%s')), want AS MATERIALIZED (%s)"
	differences := rig.QueryDuckDB(t, fmt.Sprintf(both, table, q.forDuckDB(events))+`
		(SELECT 'missing' AS problem, to_json(r) AS row FROM (FROM want EXCEPT ALL FROM got) r LIMIT 5) UNION ALL
		(SELECT 'extra', to_json(r) FROM (FROM got EXCEPT ALL FROM want) r LIMIT 5) UNION ALL
		SELECT 'the answer is empty, and so proves nothing', NULL WHERE NOT EXISTS (FROM want)`)
	if len(differences) > 0 {
		t.Error(strings.Join(differences, "\n"))
	}
}

//go:build integration

package nexmark

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestBenchNexmark(t *testing.T) {
	events, queries := t.TempDir(), readQueries(t)
	writeEvents(t, events, large)
	text, err := os.ReadFile("testdata/flink.yaml")
	rig.Must(t, err)
	var forFlink map[string]string
	rig.Must(t, yaml.Unmarshal(text, &forFlink))

	var againstDuckDB, againstFlink []float64
	for number := range len(queries) {
		name := fmt.Sprint("q", number)
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			ours, duckDB := queries[name].race(t, events, dir)
			rows := countEqualRows(t, dir)
			againstDuckDB = append(againstDuckDB, duckDB.Seconds/ours.Seconds)
			t.Logf("ingest %s; DuckDB %s; times its speed: %.2f", ours, duckDB, duckDB.Seconds/ours.Seconds)
			if forFlink[name] != "" {
				flink := timeFlink(t, events, forFlink[name], rows)
				againstFlink = append(againstFlink, flink.Seconds/ours.Seconds)
				t.Logf("Flink %s; times its speed: %.1f", flink, flink.Seconds/ours.Seconds)
			}
		})
	}
	if len(againstDuckDB) > 0 {
		t.Logf("times DuckDB's speed on %d queries: geometric mean %s, least %s", len(againstDuckDB),
			rig.AtLeast(geometricMean(againstDuckDB), 2), rig.AtLeast(slices.Min(againstDuckDB), 1))
		t.Logf("times Flink's speed on %d: %s", len(againstFlink), rig.AtLeast(geometricMean(againstFlink), 10))
	}
}

func geometricMean(ratios []float64) float64 {
	logs := 0.0
	for _, ratio := range ratios {
		logs += math.Log(ratio)
	}
	return math.Exp(logs / float64(len(ratios)))
}

// race runs each once, since the mean is over many queries.
func (q query) race(t *testing.T, events, dir string) (ours, duckDB rig.Usage) {
	job := rig.WriteFile(t, filepath.Join(dir, "job.yaml"), q.jobFile(events))
	ours = rig.Measure(t, rig.Ingest(t, "run", job, "--available-now", "--finalize"))
	return ours,
		rig.TimePeer(t, rig.PeerDuckDB, fmt.Sprintf("COPY (%s) TO '%s/peer.parquet'", q.forDuckDB(events), dir))
}

// countEqualRows compares the two answers by a sum of their rows' hashes. A mean may differ in its last bits.
func countEqualRows(t *testing.T, dir string) (rows int) {
	digests := rig.QueryDuckDB(t, fmt.Sprintf(`
		SELECT count(*) AS n, sum(hash(*COLUMNS(c -> c NOT IN ('engine', 'mean'))))::VARCHAR AS digest,
			printf('%%.9g', fsum(list_last([*COLUMNS('^(engine|mean)$')])::DOUBLE - 0 * engine)
				FILTER (len([*COLUMNS('^(engine|mean)$')]) = 2)) AS means
		FROM (SELECT 1 AS engine, * FROM delta_scan('%s/out') UNION ALL SELECT 2, * FROM '%[1]s/peer.parquet')
		GROUP BY engine`, dir))
	if len(digests) != 2 || digests[0] != digests[1] {
		t.Fatalf("the answers differ: %s", digests)
	}
	_, err := fmt.Sscanf(digests[0], `{"n":%d`, &rows)
	rig.Must(t, err)
	return rows
}

// timeFlink runs a query in streaming mode into CSV files, and wants so many rows in them.
func timeFlink(t *testing.T, events, sql string, rows int) rig.Usage {
	dir := t.TempDir()
	args := []string{
		"-Xmx12g", "-XX:+UseParallelGC", "--add-opens=java.base/java.util=ALL-UNNAMED",
		"--add-opens=java.base/java.lang=ALL-UNNAMED", "-cp",
		filepath.Join(rig.Tool(t, "flink", "pyflink", "lib"), "*"),
		rig.Root("integration", "scripts", "TimeFlink.java"), filepath.Join(dir, "checkpoints"),
	}
	for name, schema := range schemas {
		columns := regexp.MustCompile(`(\w+) (\w+)`).ReplaceAllString(schema, "`$1` $2")
		// Flink takes files in no set order, so with a short delay it would drop most rows as late.
		args = append(args, fmt.Sprintf("CREATE TABLE %s (%s, `at` AS CAST(`dateTime` AS TIMESTAMP(3)), "+
			"WATERMARK FOR `at` AS `at` - INTERVAL '1' HOUR) WITH ('connector' = 'filesystem', 'path' = '%s/%[1]s', "+
			"'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601')",
			name, strings.ReplaceAll(columns, "TIMESTAMP", "TIMESTAMP_LTZ(6)"), events))
	}
	const sink = "CREATE TABLE answer WITH ('connector' = 'filesystem', 'path' = '%s/out', 'format' = 'csv') AS %s"
	java := rig.Command(t, rig.Tool(t, "java", "bin", "java"), append(args, fmt.Sprintf(sink, dir, sql))...)
	usage := rig.MeasureWithin(t, java)

	parts, _ := filepath.Glob(filepath.Join(dir, "out", "part-*"))
	written := 0
	for _, part := range parts {
		content, err := os.ReadFile(part)
		rig.Must(t, err)
		written += bytes.Count(content, []byte("\n"))
	}
	if written != rows {
		t.Errorf("Flink wrote %d rows, and the others %d", written, rows)
	}
	return usage
}

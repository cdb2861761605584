//go:build integration

package sinks

import (
	"fmt"
	"path/filepath"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
	"lakehouse.example/ingest/sinks"
)

// folderTarget is a folder of Parquet files, which DuckDB reads with a glob.
func folderTarget(t *testing.T) sinktest.Target {
	path := filepath.Join(t.TempDir(), "out")
	return sinktest.Target{Config: sinks.Config{Type: "files", Path: path}, Rows: func() (rows []string) {
		for _, line := range rig.QueryDuckDB(t, fmt.Sprintf("SELECT k, n FROM '%s/**/*.parquet'", path)) {
			rows = append(rows, sinktest.PairOf(t, []byte(line)))
		}
		return rows
	}}
}

func TestConformanceFiftyKillsLeaveEachRowInOneFile(t *testing.T) {
	checkKills(t, folder, 50, func(j *job) {
		j.query, j.sink["partition_by"] = "SELECT k, n, n % 5 AS p FROM source", "[p]"
	})
}

func TestDuckDBReadsOurFilesInEveryFormat(t *testing.T) {
	const query = `SELECT k, n, CAST(n / 4 AS DECIMAL(6,2)) AS amount, array(n) AS list, DATE '2025-03-01' + n AS day,
		concat(k, '/ =%') AS part FROM source`
	want := []string{
		`{"k":"","n":2,"amount":0.5,"list":[2],"day":"2025-03-03","part":"/ =%"}`,
		`{"k":"a,\"b\"\n é","n":1,"amount":0.25,"list":[1],"day":"2025-03-02","part":"a,\"b\"\n é/ =%"}`,
		`{"k":null,"n":null,"amount":null,"list":[null],"day":null,"part":null}`,
	}
	for _, c := range []struct{ format, compression, reader string }{
		{"parquet", "zstd", "read_parquet('%s/**/*.parquet')"},
		{"json", "gzip", "read_json('%s/**/*.json.gz', union_by_name = true)"},
		{"csv", "none", "read_csv('%s/**/*.csv', all_varchar = true, allow_quoted_nulls = false)"},
		{"csv", "zstd", "read_csv('%s/**/*.csv.zst', all_varchar = true, allow_quoted_nulls = false)"},
	} {
		j := newJob(t, folderTarget(t))
		j.schema, j.query = "k STRING, n INT", query
		j.sink["format"], j.sink["compression"], j.sink["partition_by"] = c.format, c.compression, "[day, part]"
		j.run(pair("a,\"b\"\n é", 1), pair("", 2))
		j.run(`{}`)
		const typed = "SELECT k, n::INT AS n, amount::DOUBLE AS amount, list::INT[] AS list, day::DATE AS day, " +
			"part FROM "
		sinktest.WantLines(t, rig.QueryDuckDB(t, typed+fmt.Sprintf(c.reader, j.Config.Path)), want...)
	}
}

func TestAFilesSinkOnS3(t *testing.T) {
	minio := rig.SharedMinIO(t)
	j := newJob(t, sinktest.Target{Config: sinks.Config{Type: "files", Path: minio.NewBucket(t) + "/out"}})
	j.sink["s3"] = "{endpoint: " + minio.Endpoint + "}"
	for n := range 4 {
		j.run(pair("a", n))
	}
	sinktest.WantLines(t, rig.QueryDuckDB(t, fmt.Sprintf("SELECT count(*) AS rows, sum(n) AS n FROM '%s/**/*.parquet'",
		j.Config.Path)), `{"rows":4,"n":6}`)
	j.command(2, []string{"reset", "--truncate-output", "--yes"}, "cannot be truncated")
	j.query, j.mode = totals, "complete"
	j.refused("output_mode: append")
}

//go:build integration

package whole

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

// Compaction copies the row groups of large files, and must still give readers true statistics.
func TestReadersAgreeAfterLargeFilesAreMerged(t *testing.T) {
	const files, rowsEach = 3, 100_000
	dir := t.TempDir()
	for file := range files {
		var records strings.Builder
		for n := file * rowsEach; n < (file+1)*rowsEach; n++ {
			fmt.Fprintf(&records, "{\"n\":%d}\n", n)
		}
		rig.WriteFile(t, fmt.Sprintf("%s/in/%d.json", dir, file), records.String())
	}
	rig.MustRun(t, rig.Ingest(t, "run", rig.WriteFile(t, dir+"/job.yaml", `name: large
source: {type: files, path: in, format: json, schema: n BIGINT, max_files_per_batch: 1}
query: SELECT n, sha2(string(n), 256) AS hash, CAST(-n / 100 AS DECIMAL(30,2)) AS amount,
  if(n > 99999, string(n % 7), NULL) AS kind FROM source
sink: {type: delta, path: table}
trigger: available_now
`)))
	table := filepath.Join(dir, "table")
	conditions := []string{"n = 0 OR n = 299999", "amount < -2999.9", "kind IS NULL AND n > 99990", "hash < '0001'"}
	var before [][]string
	for _, condition := range conditions {
		before = append(before, rig.DuckDB.Read(t, table, condition))
	}
	rig.MustRun(t, rig.Ingest(t, "table", "optimize", table))
	merged := rig.QueryDuckDB(t,
		"SELECT count(DISTINCT row_group_id) AS groups FROM parquet_metadata('"+table+"/part-ingest-*')")
	wantSame(t, "row groups", []string{`{"groups":3}`}, merged)
	for i, condition := range conditions {
		for _, reader := range []rig.Reader{rig.Ourselves, rig.DeltaRS, rig.DuckDB} {
			wantSame(t, string(reader)+": "+condition, before[i], reader.Read(t, table, condition))
		}
	}
}

//go:build integration

package lake

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

// eachForeignTable unpacks the tables that other engines wrote, and visits each with its rows.
func eachForeignTable(t *testing.T, visit func(t *testing.T, table string, want []string)) {
	dir := t.TempDir()
	rig.MustRun(t, rig.Command(t, "tar", "-xzf", rig.Shared(t, "delta-tables", "tables.tar.gz"), "-C", dir))
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) != 44 {
		t.Fatalf("unpacked %d tables: %v", len(entries), err)
	}
	for _, entry := range entries {
		t.Run(entry.Name(), func(t *testing.T) {
			visit(t, filepath.Join(dir, entry.Name(), "table"),
				rig.ReadParquet(t, filepath.Join(dir, entry.Name(), "expected.parquet")))
		})
	}
}

func TestReadsTablesOfOtherEngines(t *testing.T) {
	eachForeignTable(t, func(t *testing.T, table string, want []string) {
		output := rig.WriteFile(t, filepath.Join(t.TempDir(), "rows.parquet"),
			rig.MustRun(t, rig.Ingest(t, "table", "cat", table, "--format", "parquet")))
		wantRows(t, "rows", rig.ReadParquet(t, output), want)
		wantRows(t, "types", rig.ParquetColumns(t, output),
			rig.ParquetColumns(t, filepath.Join(table, "..", "expected.parquet")))

		checkpoints, err := filepath.Glob(filepath.Join(table, "_delta_log", "*.checkpoint.*"))
		rig.Must(t, err)
		if len(checkpoints) > 0 {
			digits, _, _ := strings.Cut(filepath.Base(checkpoints[len(checkpoints)-1]), ".")
			version, err := strconv.Atoi(digits)
			rig.Must(t, err)
			removeLogBefore(t, table, version)
			wantRows(t, "rows from the newest checkpoint", rig.Ourselves.Read(t, table, ""), want)
		}
	})
}

func TestStreamsTablesOfOtherEngines(t *testing.T) {
	eachForeignTable(t, func(t *testing.T, table string, want []string) {
		dir := t.TempDir()
		file := rig.WriteFile(t, filepath.Join(dir, "job.yaml"),
			"name: copy\nsource: {type: delta, max_files_per_batch: 7, path: "+table+"}\n"+
				"sink: {type: delta, path: copy, properties: {delta.columnMapping.mode: name}}\n")
		rig.MustRun(t, rig.Ingest(t, "run", file, "--available-now"))
		if len(want) > 0 {
			wantRows(t, "the copy", rig.Ourselves.Read(t, filepath.Join(dir, "copy"), ""), want)
		}
	})
}

// keepUp compacts, checkpoints and vacuums a table, and leaves only the checkpoint to describe it.
func keepUp(t *testing.T, table string) {
	j := &job{t: t, dir: t.TempDir(), table: table}
	j.upkeep("optimize")
	j.vacuumNow()
	removeLogBefore(t, table, j.show().Version)
}

func TestKeepsUpTablesOfOtherEngines(t *testing.T) {
	eachForeignTable(t, func(t *testing.T, table string, want []string) {
		keepUp(t, table)
		wantRows(t, "rows", rig.Ourselves.Read(t, table, ""), want)
	})
}

func TestConformanceSparkReadsTablesThatWeKeptUp(t *testing.T) {
	eachForeignTable(t, func(t *testing.T, table string, want []string) {
		keepUp(t, table)
		wantRows(t, "rows", rig.Spark.Read(t, table, ""), want)
	})
}

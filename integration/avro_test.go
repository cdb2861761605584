//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestAvroIsResolvedAsFastavroResolvesIt(t *testing.T) {
	for seed := range 10 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			in := t.TempDir()
			want := parseRows(t, rig.MustRun(t, rig.Python(t, "avro_pairs.py", in, fmt.Sprint(seed))))
			got := parseRows(t, copyFiles(t, "format: avro, path: "+in))
			if len(want) == 0 {
				t.Fatal("fastavro read no record")
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("rows (-fastavro +ours):\n%.3000s", diff)
			}
		})
	}
}

// copyFiles runs a files source with these keys into a table, and returns that as JSON lines.
func copyFiles(t *testing.T, keys string) string {
	t.Helper()
	dir := t.TempDir()
	job := "name: copy\nsource: {type: files, " + keys + "}\nsink: {type: delta, path: out}\nrejects: {max_ratio: 0}\n"
	rig.MustRun(t, rig.Ingest(t, "run", rig.WriteFile(t, filepath.Join(dir, "job.yaml"), job), "--available-now"))
	return rig.MustRun(t, rig.Ingest(t, "table", "cat", filepath.Join(dir, "out"), "--format", "jsonl"))
}

// parseRows lets rows be compared whatever the spelling of their numbers and the order of their keys.
func parseRows(t *testing.T, lines string) (rows []any) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var row any
		rig.Must(t, json.Unmarshal([]byte(line), &row))
		rows = append(rows, row)
	}
	return rows
}

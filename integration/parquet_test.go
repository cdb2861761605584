//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestParquetAsPyArrowWritesIt(t *testing.T) {
	const files = 24
	const rows = `{"n":4294967295,"text":"é","raw":"/w==","half":1.5,"flag":true,"clock":"01:02:03.0004",` +
		`"nothing":null,"nothings":[null],"wide":"-1.5"}` + "\n" +
		`{"n":null,"text":null,"raw":"","half":-0.25,"flag":null,"clock":null,` +
		`"nothing":null,"nothings":null,"wide":null}` + "\n"
	in := t.TempDir()
	rig.MustRun(t, rig.Python(t, "arrow_parquet.py", in))
	if got := copyFiles(t, "format: parquet, path: "+in); got != strings.Repeat(rows, files) {
		t.Errorf("got\n%swant %d times\n%s", got, files, rows)
	}
}

func TestConformanceOfParquetInSparksLZ4(t *testing.T) {
	const rows = 100_000 // A page then spans several of Hadoop's blocks.
	in := t.TempDir()
	rig.RunSpark(t, fmt.Sprintf("INSERT OVERWRITE DIRECTORY '%s' USING parquet OPTIONS (compression 'lz4') "+
		"SELECT id, concat('the row numbered ', id) AS s FROM range(0, %d, 1, 1)", in, rows))
	var want strings.Builder
	for id := range rows {
		fmt.Fprintf(&want, `{"id":%d,"s":"the row numbered %[1]d"}`+"\n", id)
	}
	if got := copyFiles(t, "format: parquet, path: "+in); got != want.String() {
		t.Errorf("got %d lines, which start %.200s", strings.Count(got, "\n"), got)
	}
}

package command

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestConsolePrintsEachBatchUpToItsLimit(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("job.yaml", `name: look
source: {type: files, path: in, format: json, schema: "k STRING, ts TIMESTAMP", max_files_per_batch: 1}
timezone: Asia/Tokyo
sink: {type: console, limit: 2}
checkpoint: checkpoint
`)
	w.write("in/1.json", `{"k": "größe", "ts": "2024-01-01T00:00:00Z"}`)
	w.write("in/2.json", `{"k": "a\nb\u001b[2J"}`+"\n{}\n{}\n")
	const want = `Batch: 0
+-------+---------------------+
| k     | ts                  |
+-------+---------------------+
| größe | 2024-01-01 09:00:00 |
+-------+---------------------+

Batch: 1
+---------------+------+
| k             | ts   |
+---------------+------+
| "a\nb\x1b[2J" | NULL |
| NULL          | NULL |
+---------------+------+
showing 2 of 3 rows

`
	if diff := cmp.Diff(want, w.succeed(runJob...).stdout); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if again := w.succeed(runJob...).stdout; again != "" {
		t.Errorf("a second run printed:\n%s", again)
	}
}

func TestConsoleLeavesStandardOutputToJSONReports(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("job.yaml",
		"name: look\nsource: {type: files, path: in, schema: k STRING}\nsink: {type: console}\ncheckpoint: checkpoint")
	w.write("in/1.json", `{"k": "shown"}`)
	got := w.succeed("run", "job.yaml", "--available-now", "--json")
	if !json.Valid([]byte(got.stdout)) || !strings.Contains(got.stderr, "| shown |") {
		t.Errorf("standard output:\n%s\nstandard error:\n%s", got.stdout, got.stderr)
	}
}

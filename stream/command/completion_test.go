package command

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestTheShellIsOfferedAFlagsValues(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("job.yaml", readFile(t, filepath.FromSlash("../../examples/payments/job.yaml")))
	for line, want := range map[string]string{
		"reset job.yaml --output":    "paid unpaid",
		"backfill job.yaml --output": "paid unpaid",
		"backfill --output":          "",
		"skew job.yaml --source":     "orders payments",
		"skew missing.yaml --source": "",
		"replay job.yaml --reason":   "malformed error future",
		"run job.yaml --engine":      "ingest spark",
		"sql --format":               "table jsonl csv parquet",
	} {
		args := append(strings.Fields("__complete "+line), "")
		offered, _, _ := strings.Cut(w.succeed(args...).stdout, ":")
		if got := strings.Join(strings.Fields(offered), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

//go:build integration

package lake

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lakehouse.example/ingest/integration/internal/rig"
)

// job copies files of JSON into a table, one file to a batch.
type job struct {
	t          *testing.T
	dir, table string
	// endpoint is where its commands find S3, if anywhere.
	endpoint string
	files    int
}

// newJob takes the input's columns, and lines of YAML to go after the sink's path.
func newJob(t *testing.T, table, columns string, more ...string) *job {
	j := &job{t: t, dir: t.TempDir(), table: table}
	if strings.HasPrefix(table, "s3://") {
		j.endpoint = rig.SharedMinIO(t).Endpoint
	}
	j.define("copy", columns, more...)
	return j
}

func localTable(t *testing.T) string { return filepath.Join(t.TempDir(), "table") }

func minioTable(t *testing.T) string { return rig.SharedMinIO(t).NewBucket(t) + "/table" }

func (j *job) define(name, columns string, more ...string) {
	rig.WriteFile(j.t, j.path("job.yaml"), fmt.Sprintf(`name: %s
trigger: 0s
source: {type: files, path: in, format: json, schema: %q, max_files_per_batch: 1, ordered_names: true}
sink:
  type: delta
  path: %s
%s
`, name, columns, j.table, strings.Join(more, "\n")))
}

func (j *job) path(name string) string { return filepath.Join(j.dir, name) }

// feed adds a file to the input.
func (j *job) feed(lines ...string) {
	j.t.Helper()
	j.files++
	hidden := rig.WriteFile(j.t, j.path("in/.writing"), strings.Join(lines, "\n")+"\n")
	rig.Must(j.t, os.Rename(hidden, j.path(fmt.Sprintf("in/%07d.json", j.files))))
}

func (j *job) command(args ...string) *exec.Cmd {
	cmd := rig.Ingest(j.t, args...)
	cmd.Dir = j.dir
	if j.endpoint != "" {
		cmd.Env = append(cmd.Env, "AWS_ENDPOINT_URL="+j.endpoint)
	}
	return cmd
}

func (j *job) runCommand() *exec.Cmd { return j.command("run", "job.yaml", "--available-now") }

func (j *job) run() {
	j.t.Helper()
	rig.MustRun(j.t, j.runCommand())
}

// upkeep runs an ingest table command on the job's table.
func (j *job) upkeep(verb string, flags ...string) string {
	j.t.Helper()
	return rig.MustRun(j.t, j.command(append([]string{"table", verb, j.table}, flags...)...))
}

func (j *job) vacuumNow() { j.upkeep("vacuum", "--retain", "0s", "--force") }

type summary struct{ Version, NumFiles, NumRecords int }

func (j *job) show() (s summary) {
	j.t.Helper()
	rig.Must(j.t, json.Unmarshal([]byte(j.upkeep("show", "--json")), &s))
	return s
}

type commit struct {
	Operation, EngineInfo string
	NumAddedBytes         int64
}

func (j *job) history() (commits []commit) {
	j.t.Helper()
	for line := range strings.Lines(j.upkeep("history", "--json")) {
		var c commit
		rig.Must(j.t, json.Unmarshal([]byte(line), &c))
		commits = append(commits, c)
	}
	return commits
}

func wantRows(t *testing.T, what string, got, want []string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%.3000s", what, diff)
	}
}

func wantRefusal(t *testing.T, cmd *exec.Cmd, mentions ...string) {
	t.Helper()
	result := rig.Run(t, cmd)
	if result.Exit != 2 {
		t.Errorf("exit %d, want 2:\n%s", result.Exit, result.Stderr)
	}
	for _, mention := range mentions {
		if !strings.Contains(result.Stderr, mention) {
			t.Errorf("the message lacks %q:\n%s", mention, result.Stderr)
		}
	}
}

// removeLogBefore deletes the commits and checksums of a local table that are older than a version.
func removeLogBefore(t *testing.T, table string, version int) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(table, "_delta_log"))
	rig.Must(t, err)
	for _, entry := range entries {
		if !entry.IsDir() && entry.Name() < fmt.Sprintf("%020d", version) {
			rig.Must(t, os.Remove(filepath.Join(table, "_delta_log", entry.Name())))
		}
	}
}

//go:build integration

// Package spark tests jobs on a real Spark, and their hand-over between the engines.
package spark

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// job is a job file in a folder of its own. Its table, if it has one, is out/table.
type job struct {
	t   *testing.T
	dir string
	env []string
}

func newJob(t *testing.T, text string) *job {
	j := &job{t: t, dir: t.TempDir()}
	j.write("job.yaml", text)
	return j
}

func (j *job) path(name string) string { return filepath.Join(j.dir, name) }

func (j *job) write(name, content string) string { return rig.WriteFile(j.t, j.path(name), content) }

// ingest prepares a command whose last argument is the job file.
func (j *job) ingest(args ...string) *exec.Cmd {
	cmd := rig.Ingest(j.t, append(args, j.path("job.yaml"))...)
	cmd.Env = append(cmd.Env, j.env...)
	return cmd
}

// onConnect prepares a run on the shared Spark Connect server.
func (j *job) onConnect(flags ...string) *exec.Cmd {
	return rig.WithSparkConnect(j.t, j.ingest(append([]string{"run", "--engine", "spark"}, flags...)...))
}

// exported prepares a run of the exported program, without ingest, on the shared Spark Connect server.
func (j *job) exported(flags ...string) *exec.Cmd {
	program := j.write("job.py", rig.MustRun(j.t, j.ingest(append([]string{"export", "spark"}, flags...)...)))
	cmd := rig.Command(j.t, rig.Tool(j.t, "python", "bin", "python"), program)
	cmd.Env = append(cmd.Env, j.env...)
	return rig.WithSparkConnect(j.t, cmd)
}

func (j *job) rows() []string {
	j.t.Helper()
	return lines(rig.MustRun(j.t, rig.Ingest(j.t, "table", "cat", j.path("out/table"), "--format", "jsonl")))
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)), cmpopts.EquateEmpty())
	if diff != "" {
		t.Fatalf("rows (-want +got):\n%s", diff)
	}
}

func wantRefusal(t *testing.T, cmd *exec.Cmd, mention string) {
	t.Helper()
	got := rig.Run(t, cmd)
	if got.Exit != 2 || !strings.Contains(got.Stderr, mention) {
		t.Fatalf("%s: exit %d, want 2 with %q\n%s", cmd, got.Exit, mention, got.Stderr)
	}
}

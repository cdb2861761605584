package command

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/rogpeppe/go-internal/testscript"

	"lakehouse.example/ingest/stream"
)

// TestMain puts this program on the PATH as ingest, so that tests run it as a
// process. No test may find a real cloud.
func TestMain(m *testing.M) {
	for name, value := range localClouds {
		if _, inherited := os.LookupEnv(underTest); !inherited {
			os.Setenv(name, value)
		}
	}
	os.Setenv(underTest, "1")
	// Under -race, each process would otherwise sleep for a second as it exits.
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	testscript.Main(m, map[string]func(){"ingest": func() { Main(stream.Extensions{}) }})
}

// underTest is set for the processes that tests start, which keep the environment they are given.
const underTest = "INGEST_UNDER_TEST"

var localClouds = map[string]string{
	"AWS_EC2_METADATA_DISABLED": "true",
	"AWS_ENDPOINT_URL":          "http://127.0.0.1:1",
	"AWS_REGION":                "us-east-1",
	"AWS_ACCESS_KEY_ID":         "test",
	"AWS_SECRET_ACCESS_KEY":     "test-secret",

	"STORAGE_EMULATOR_HOST":           "127.0.0.1:1",
	"AZURE_STORAGE_CONNECTION_STRING": "BlobEndpoint=http://127.0.0.1:1;SharedAccessSignature=sig=none",
}

// workspace is a user's folder.
type workspace struct {
	t   *testing.T
	dir string
	// env adds to the environment of the commands that run here.
	env   []string
	files int
}

func newWorkspace(t *testing.T) *workspace { return &workspace{t: t, dir: t.TempDir()} }

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

// write saves a file that is newer than any saved before it.
func (w *workspace) write(name, content string) {
	w.t.Helper()
	w.files++
	modified := time.Unix(1_700_000_000+int64(w.files), 0)
	path := w.path(name)
	// A running job must not see half a file.
	hidden := filepath.Join(filepath.Dir(path), ".writing")
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(hidden, []byte(content), 0o644),
		os.Chtimes(hidden, modified, modified), os.Rename(hidden, path))
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *workspace) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.t.Context(), "ingest", args...)
	cmd.Dir, cmd.Env = w.dir, append(os.Environ(), w.env...)
	return cmd
}

type result struct {
	stdout, stderr string
	exit           int
}

// run runs ingest to its end, whatever its exit code.
func (w *workspace) run(args ...string) result {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := w.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		w.t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// succeed runs ingest, which must exit 0.
func (w *workspace) succeed(args ...string) result {
	w.t.Helper()
	got := w.run(args...)
	if got.exit != 0 {
		w.t.Fatalf("ingest %s: exit %d\n%s", strings.Join(args, " "), got.exit, got.stderr)
	}
	return got
}

// refuse runs ingest, which must exit 2 with a message that holds each of mentions.
func (w *workspace) refuse(args []string, mentions ...string) {
	w.t.Helper()
	got := w.run(args...)
	if got.exit != exitNeedsPerson || strings.Contains(got.stderr, "goroutine ") {
		w.t.Fatalf("ingest %s: exit %d, want a refusal\n%s", strings.Join(args, " "), got.exit, got.stderr)
	}
	for _, mention := range mentions {
		if !strings.Contains(got.stderr, mention) {
			w.t.Errorf("the message lacks %q:\n%s", mention, got.stderr)
		}
	}
}

// runJob is the command that runs job.yaml over the input that is there.
var runJob = []string{"run", "job.yaml", "--available-now"}

// rows returns a Delta table's rows as sorted lines of JSON.
func (w *workspace) rows(table string) []string {
	w.t.Helper()
	return sortedLines(w.succeed("table", "cat", table, "--format", "jsonl").stdout)
}

// wantRows checks that a Delta table holds exactly the given lines of JSON, in any order.
func (w *workspace) wantRows(table string, want ...string) {
	w.t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), w.rows(table), cmpopts.EquateEmpty()); diff != "" {
		w.t.Errorf("rows of %s (-want +got):\n%s", table, diff)
	}
}

func sortedLines(text string) []string {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	slices.Sort(lines)
	return lines
}

func TestBadArgumentsNeedAPerson(t *testing.T) {
	w := newWorkspace(t)
	w.refuse([]string{"rn"}, "unknown command", "run")
	w.refuse([]string{"backfil", "job.yaml", "--from", "2025-03-01"}, `unknown command "backfil"`, "backfill")
	w.refuse([]string{"table", "vacum", "out", "--retain", "0s"}, `unknown command "vacum"`, "did you mean vacuum?")
	w.refuse([]string{"table", "list", "out"}, `unknown command "list"`, "show, history")
	w.refuse([]string{"export", "sprak", "job.yaml", "--hand-over"}, `unknown command "sprak"`, "did you mean spark?")
	w.refuse([]string{"run", "--fast", "job.yaml"}, "--fast", "ingest run --help")
	w.refuse([]string{"run", "--available_now", "job.yaml"}, "did you mean --available-now?")
}

//go:build integration

package sinks

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

// job reads JSON files, one a batch, into a target through the binary.
type job struct {
	sinktest.Target
	t   *testing.T
	dir string

	name, schema, query, mode string
	// sink holds the keys of the sink section, as YAML, and rest any other keys of the job.
	sink map[string]string
	rest string

	// patience is how long a command may take before it counts as hung.
	patience time.Duration
	files    int
}

const totals = "SELECT k, sum(n) AS n FROM source GROUP BY k"

func newJob(t *testing.T, target sinktest.Target) *job {
	config := target.Config
	j := &job{
		Target: target, t: t, dir: t.TempDir(), patience: time.Minute,
		name: "orders", schema: "k STRING, n BIGINT", query: "SELECT * FROM source", mode: "append",
		sink: map[string]string{"type": config.Type, "url": config.URL, "table": config.Table},
	}
	if config.Type == "kafka" {
		j.sink = map[string]string{"type": config.Type, "brokers": "[" + config.Brokers[0] + "]", "topic": config.Topic}
	}
	if config.Type == "files" {
		j.sink = map[string]string{"type": config.Type, "path": config.Path}
	}
	rig.Must(t, os.Mkdir(j.path("in"), 0o755))
	return j
}

func (j *job) path(parts ...string) string {
	return filepath.Join(append([]string{j.dir}, parts...)...)
}

func pair(k string, n int) string { return fmt.Sprintf(`{"k": %q, "n": %d}`, k, n) }

func incompressible(seed, length int) string {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	letters := make([]byte, length)
	for i := range letters {
		letters[i] = 'a' + byte(random.IntN(26))
	}
	return string(letters)
}

// arrive adds a file of input, whole.
func (j *job) arrive(records ...string) {
	j.t.Helper()
	j.files++
	arriving := rig.WriteFile(j.t, j.path("arriving"), strings.Join(records, "\n"))
	rig.Must(j.t, os.Rename(arriving, j.path("in", fmt.Sprintf("%06d.json", j.files))))
}

// file saves the job as it now stands.
func (j *job) file() string {
	var text strings.Builder
	fmt.Fprintf(&text, "name: %s\nsource:\n  type: files\n  path: in\n  format: json\n  max_files_per_batch: 1\n"+
		"  schema: %s\n", j.name, strconv.Quote(j.schema))
	fmt.Fprintf(&text, "query: %s\noutput_mode: %s\ntrigger: 0s\ncheckpoint: checkpoint\nsink:\n",
		strconv.Quote(j.query), j.mode)
	for _, key := range slices.Sorted(maps.Keys(j.sink)) {
		fmt.Fprintf(&text, "  %s: %s\n", key, j.sink[key])
	}
	return rig.WriteFile(j.t, j.path("job.yaml"), text.String()+j.rest)
}

// command runs one of the binary's commands on the job. It wants the exit code,
// each of mentions in what is printed, and no password there or in the checkpoint.
func (j *job) command(exit int, args []string, mentions ...string) string {
	j.t.Helper()
	running := rig.Start(j.t, rig.Ingest(j.t, append(args, j.file())...))
	defer time.AfterFunc(j.patience, func() { running.Signal(syscall.SIGKILL) }).Stop()
	got, printed := running.Wait(), running.Log()
	missing := slices.DeleteFunc(slices.Clone(mentions), func(mention string) bool {
		return strings.Contains(printed, mention)
	})
	if got != exit || len(missing) > 0 {
		j.t.Fatalf("%s: exit %d, want %d; the output lacks %q:\n%s", args, got, exit, missing, printed)
	}
	j.wantNoPassword(printed)
	return printed
}

// secretEnding ends every password in these tests, right or wrong.
const secretEnding = "-secret"

func (j *job) wantNoPassword(printed string) {
	j.t.Helper()
	if strings.Contains(printed, secretEnding) {
		j.t.Errorf("a password was printed:\n%s", printed)
	}
	// A job that was refused has no checkpoint, and one that is running prunes its own.
	_ = filepath.WalkDir(j.path("checkpoint"), func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), secretEnding) {
			j.t.Errorf("%s holds a password", path)
		}
		return nil
	})
}

// ends reads what has arrived, and wants the exit code and each of mentions.
func (j *job) ends(exit int, mentions ...string) string {
	j.t.Helper()
	return j.command(exit, []string{"run", "--available-now", "--json"}, mentions...)
}

// run adds a file, unless there are no records, and reads what has arrived.
func (j *job) run(records ...string) {
	j.t.Helper()
	if len(records) > 0 {
		j.arrive(records...)
	}
	j.ends(0)
}

func (j *job) refused(mentions ...string) {
	j.t.Helper()
	j.ends(2, mentions...)
}

// start runs the job, always on.
func (j *job) start() *rig.Process { return rig.Start(j.t, rig.Ingest(j.t, "run", j.file(), "--json")) }

func batchesOf(running *rig.Process) int { return strings.Count(running.Log(), `"batchId"`) }

func (j *job) awaitBatches(running *rig.Process, count int) {
	j.t.Helper()
	running.Await(j.t, "batches", func() bool { return batchesOf(running) >= count })
}

func (j *job) awaitLog(running *rig.Process, text string) {
	j.t.Helper()
	running.Await(j.t, strconv.Quote(text), func() bool { return strings.Contains(running.Log(), text) })
}

func (j *job) wantRows(want ...string) {
	j.t.Helper()
	sinktest.WantLines(j.t, j.Rows(), want...)
}

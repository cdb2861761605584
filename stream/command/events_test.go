package command

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"lakehouse.example/ingest/stream"
)

// minuteJob counts and sums events by minute and key, from in/ to out/.
const minuteJob = `name: minutes
source:
  type: files
  path: in
  format: json
  schema: ts TIMESTAMP, k STRING, v INT
watermark:
  column: ts
  delay: 10 seconds
query: |
  SELECT window.start AS w, k, count(*) AS n, sum(v) AS total
  FROM source
  GROUP BY window(ts, '1 minute'), k
sink:
  type: delta
  path: out
trigger: 20ms
`

const (
	minuteQuery = `  SELECT window.start AS w, k, count(*) AS n, sum(v) AS total
  FROM source
  GROUP BY window(ts, '1 minute'), k
`
	minuteCheckpoint = "out/_checkpoints/minutes"
	minuteRejects    = minuteCheckpoint + "/rejects"
)

var finalizeJob = []string{"run", "job.yaml", "--available-now", "--finalize"}

// newMinuteJob saves minuteJob, with each pair of edits replaced.
func newMinuteJob(t *testing.T, edits ...string) *workspace {
	t.Helper()
	w := newWorkspace(t)
	w.write("job.yaml", minuteJob)
	w.write("in/.keep", "")
	w.edit(edits...)
	return w
}

// edit replaces text in job.yaml: the first of each pair by the second.
func (w *workspace) edit(pairs ...string) {
	w.t.Helper()
	text := readFile(w.t, w.path("job.yaml"))
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			w.t.Fatalf("the job lacks %q", pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	w.write("job.yaml", text)
}

// event is a record on 2025-03-01, at a time such as 10:00:30.
func event(clock, key string, value int) string {
	return fmt.Sprintf(`{"ts":"2025-03-01T%sZ","k":%q,"v":%d}`, clock, key, value)
}

// minute is a row of minuteJob's output, for a window such as 10:00.
func minute(start, key string, count, total int) string {
	return fmt.Sprintf(`{"w":"2025-03-01T%s:00.000000Z","k":%q,"n":%d,"total":%d}`, start, key, count, total)
}

// send saves records as the source's next file.
func (w *workspace) send(records ...string) {
	w.t.Helper()
	w.write(fmt.Sprintf("in/%04d.json", w.files), strings.Join(records, "\n")+"\n")
}

// batches runs ingest with --json, and returns what it reported.
func (w *workspace) batches(args ...string) []stream.Progress {
	w.t.Helper()
	return decodeLines[stream.Progress](w.t, sortedLines(w.succeed(append(slices.Clone(args), "--json")...).stdout))
}

// counts is batches, added up.
func (w *workspace) counts(args ...string) (total stream.Rows) {
	w.t.Helper()
	for _, batch := range w.batches(args...) {
		total = total.Plus(batch.Rows)
	}
	return total
}

func decodeLines[T any](t *testing.T, lines []string) []T {
	t.Helper()
	values := make([]T, len(lines))
	for i, line := range lines {
		if err := json.Unmarshal([]byte(line), &values[i]); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
	}
	return values
}

// rejectRow is a row of the rejects table.
type rejectRow struct {
	BatchID        int64 `json:"batch_id"`
	Reason, Detail string
	Position       struct {
		File string
		Line int
	}
	Record     []byte
	RejectedAt time.Time `json:"rejected_at"`
}

func (w *workspace) rejectRows() []rejectRow {
	w.t.Helper()
	return decodeLines[rejectRow](w.t, w.rows(minuteRejects))
}

// fingerprint describes every file under a folder, to show that nothing was written.
func (w *workspace) fingerprint(folder string) string {
	var all strings.Builder
	// A missing folder has no files.
	_ = filepath.Walk(w.path(folder), func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			fmt.Fprintln(&all, path, info.Size(), info.ModTime())
		}
		return err
	})
	return all.String()
}

func wantMentions(t *testing.T, text string, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			t.Errorf("%q is missing from:\n%s", mention, text)
		}
	}
}

// background is a run of ingest beside the test.
type background struct {
	t    *testing.T
	cmd  *exec.Cmd
	done chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

func (w *workspace) inBackground(args ...string) *background {
	w.t.Helper()
	return w.launch(w.command(args...))
}

// launch starts cmd, and follows its standard error.
func (w *workspace) launch(cmd *exec.Cmd) *background {
	w.t.Helper()
	b := &background{t: w.t, cmd: cmd, done: make(chan struct{})}
	pipe, err := cmd.StderrPipe()
	if err != nil || cmd.Start() != nil {
		w.t.Fatal("cannot start ingest:", err)
	}
	go func() {
		defer close(b.done)
		for lines := bufio.NewScanner(pipe); lines.Scan(); {
			b.mu.Lock()
			fmt.Fprintln(&b.output, lines.Text())
			b.mu.Unlock()
		}
		_ = b.cmd.Wait() // exit reports the code.
	}()
	w.t.Cleanup(b.kill)
	return b
}

func (b *background) log() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.output.String()
}

func (b *background) until(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); {
		select {
		case <-time.After(5 * time.Millisecond):
			if time.Now().Before(deadline) {
				continue
			}
		case <-b.done:
			if holds() {
				return
			}
		}
		b.t.Fatalf("waited in vain for %s:\n%s", what, b.log())
	}
}

func (b *background) untilLogged(text string) {
	b.t.Helper()
	b.until(text, func() bool { return strings.Contains(b.log(), text) })
}

func (b *background) exit() int {
	<-b.done
	return b.cmd.ProcessState.ExitCode()
}

func (b *background) kill() {
	_ = b.cmd.Process.Kill() // It may have ended.
	<-b.done
}

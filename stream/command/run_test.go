package command

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// noSignal only asks whether a process is there.
const noSignal = syscall.Signal(0)

func TestBoundedTriggers(t *testing.T) {
	t.Parallel()
	for trigger, want := range map[string][]int64{"available_now": {0, 1, 1, 1}, "once": {3}} {
		w := newMinuteJob(t, "20ms", trigger, "format: json", "format: json\n  max_files_per_batch: 1")
		for _, clock := range []string{"10:00:00", "10:01:00", "10:02:00"} {
			w.send(event(clock, "a", 1))
		}
		var sizes []int64
		for _, batch := range w.batches("run", "job.yaml") {
			sizes = append(sizes, batch.NumInputRows)
		}
		slices.Sort(sizes)
		if !slices.Equal(sizes, want) {
			t.Errorf("%s read batches of %v, want %v", trigger, sizes, want)
		}
	}
}

func TestAnAlwaysOnJobStopsCleanlyOnASignal(t *testing.T) {
	t.Parallel()
	for trigger, signal := range map[string]os.Signal{"0s": syscall.SIGTERM, "20ms": os.Interrupt} {
		w := newMinuteJob(t, "20ms", trigger)
		running := w.inBackground("run", "job.yaml")
		w.send(event("10:00:00", "a", 1))
		running.untilLogged("read=1")
		w.send(event("10:01:10", "a", 2))
		running.untilLogged("written=1")
		if err := running.cmd.Process.Signal(signal); err != nil || running.exit() != 0 {
			t.Fatalf("exit %d, %v:\n%s", running.exit(), err, running.log())
		}
		w.wantRows("out", minute("10:00", "a", 1, 1))
	}
}

func TestASignalDoesNotWaitForTheNextTrigger(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "20ms", "100 days")
	w.send(event("10:00:00", "a", 1))
	running := w.inBackground("run", "job.yaml")
	running.untilLogged("read=1")
	if err := running.cmd.Process.Signal(syscall.SIGTERM); err != nil || running.exit() != 0 {
		t.Fatalf("exit %d, %v:\n%s", running.exit(), err, running.log())
	}
}

// stuckRun starts a bounded run whose output nobody reads, so that it cannot reach its end.
func stuckRun(t *testing.T) (running *background, w *workspace, drain func()) {
	w = newMinuteJob(t, minuteQuery, "  SELECT repeat(k, 100000) AS long FROM source\n", "type: delta\n  path: out",
		"type: console\ncheckpoint: checkpoint",
		"format: json", "format: json\n  max_files_per_batch: 1")
	for range 5 {
		w.send(slices.Repeat([]string{event("10:00:00", "a", 1)}, 10)...)
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	t.Cleanup(func() { reader.Close() })
	cmd := w.command(runJob...)
	cmd.Stdout = writer
	running = w.launch(cmd)
	if _, err := reader.Read(make([]byte, 1)); err != nil {
		t.Fatal(err, running.log())
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	running.untilLogged("stopping after the current batch")
	return running, w, func() {
		for buffer := make([]byte, 1<<16); ; {
			if _, err := reader.Read(buffer); err != nil {
				return
			}
		}
	}
}

func TestAnInterruptedBoundedRunFinishesItsBatchAndExits1(t *testing.T) {
	t.Parallel()
	running, w, drain := stuckRun(t)
	drain()
	if running.exit() != exitFailed {
		t.Fatalf("exit %d:\n%s", running.exit(), running.log())
	}
	wantMentions(t, running.log(), "batch=0", "interrupted")
	if lag := w.status().Lag; lag.Files < 3 {
		t.Errorf("the run went on after the signal: lag %+v", lag)
	}
}

func TestASecondSignalEndsTheRunAtOnce(t *testing.T) {
	t.Parallel()
	running, w, _ := stuckRun(t)
	if err := running.cmd.Process.Signal(os.Interrupt); err != nil || running.exit() != exitFailed {
		t.Fatalf("exit %d, %v:\n%s", running.exit(), err, running.log())
	}
	w.succeed(runJob...)
	if w.status().Rows.Read != 50 {
		t.Errorf("rows %+v", w.status().Rows)
	}
}

func TestTheNewerOfTwoRunsWins(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	w.send(event("10:00:00", "a", 1))
	older := w.inBackground("run", "job.yaml")
	older.untilLogged("batch=1")
	w.succeed(runJob...)
	w.send(event("10:00:01", "a", 2))
	if older.exit() != exitTakenOver {
		t.Fatalf("exit %d:\n%s", older.exit(), older.log())
	}
	w.succeed(finalizeJob...)
	w.wantRows("out", minute("10:00", "a", 2, 3))
}

func TestProgressHasSparksFieldNames(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	w.send(event("10:00:00", "a", 1), event("10:01:30", "a", 1))
	lines := strings.Split(strings.TrimSpace(w.succeed(append(runJob, "--json")...).stdout), "\n")
	if len(lines) != 2 {
		t.Fatalf("reports %q", lines)
	}
	report := decodeLines[map[string]json.RawMessage](t, lines)[1]
	want := "batchDuration batchId durationMs eventTime id inputRowsPerSecond name numInputRows outputs " +
		"processedRowsPerSecond rows runId sink sources stateOperators timestamp"
	if got := strings.Join(slices.Sorted(maps.Keys(report)), " "); got != want {
		t.Errorf("fields %s", got)
	}
	wantMentions(t, lines[0], `"eventTime":{"min":"2025-03-01T10:00:00.000Z","avg":"2025-03-01T10:00:45.000Z",`+
		`"max":"2025-03-01T10:01:30.000Z"`, `"numRowsTotal":2`, `"numRowsRemoved":0`)
	wantMentions(t, lines[1], `"batchId":1`, `"watermark":"2025-03-01T10:01:20.000Z"`, `"numOutputRows":1`,
		`"numRowsRemoved":1`, `"latestOffset":null`,
		`"rows":{"read":0,"malformed":0,"future":0,"error":0,"late":0,"duplicate":0,"tombstone":0,"written":1}`)
}

func TestABadJobIsRefusedWithItsLineBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	for mention, edits := range map[string][]string{
		`job.yaml:17:1: unknown key "triger"; did you mean "trigger"?`: {"trigger", "triger"},
		"job.yaml:9:3: watermark.delay":                                {"10 seconds", "10"},
		"job.yaml:8:3: watermark.column: there is no column named tz":  {"column: ts", "column: tz"},
		"job.yaml:11:51: there is no column named vv":                  {"sum(v)", "sum(vv)"},
		"job.yaml:12:3: ":                 {"AS total", "AS total,"},
		"job.yaml:6:":                     {"v INT", "v INTT"},
		"NOT_SET_ANYWHERE":                {"path: in", "path: ${NOT_SET_ANYWHERE}"},
		"job.yaml:17:3: the key names nn": {"path: out", "path: out\n  key: [nn]"},
	} {
		w := newMinuteJob(t, edits...)
		w.send(event("10:00:00", "a", 1))
		w.refuse(runJob, mention)
		if w.fingerprint("out") != "" {
			t.Errorf("%q wrote something", edits)
		}
	}
	newWorkspace(t).refuse(runJob, "job.yaml", "no such file")
	newMinuteJob(t).refuse([]string{"run", "job.yaml", "--parallelism", "0"}, "at least 1")
}

func TestASecretInTheQueryIsNeverShownOrStored(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "FROM source",
		"FROM (SELECT ts, sha2(concat(k, '${SALT}'), 256) AS k, CAST(concat(k, '${SALT}') AS INT) AS v FROM source)",
		"sum(v)", "sum(CASE WHEN second(ts) = 2 THEN v END)")
	w.send(event("10:00:01", "a", 1))
	wantSaltHidden(t, w)
}

func TestASecretInASourcesChangesIsNeverShownOrStored(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("job.yaml", `name: mirror
source:
  type: files
  path: in
  schema: k STRING, v INT
  changes:
    key: [k]
    sequence_by: hash(v, '${SALT}')
    delete_when: k = '${SALT}'
query: SELECT count(*) AS n FROM source
output_mode: complete
sink: {type: delta, path: out}
`)
	w.write("in/1.jsonl", `{"k": "a", "v": 1}`)
	wantSaltHidden(t, w)
}

// wantSaltHidden runs a job that uses ${SALT}, and looks for its value in all that is printed or stored.
func wantSaltHidden(t *testing.T, w *workspace) {
	t.Helper()
	const secret = "pepper-0123456789"
	w.env = []string{"SALT=" + secret}
	var shown string
	for _, args := range [][]string{{"check", "job.yaml"}, runJob, {"status", "job.yaml"}} {
		got := w.run(args...)
		shown += got.stdout + got.stderr
	}
	wantMentions(t, shown, "${SALT}")
	for line := range strings.Lines(w.fingerprint("out")) {
		shown += readFile(t, strings.Fields(line)[0])
	}
	if strings.Contains(shown, secret) {
		t.Errorf("the secret is in:\n%s", shown)
	}
}

func TestQueryLimits(t *testing.T) {
	t.Parallel()
	deep := strings.Repeat("abs(", 300) + "v" + strings.Repeat(")", 300)
	newMinuteJob(t, "sum(v)", "sum("+deep+")").refuse(runJob, "job.yaml:11:", "200")
	newMinuteJob(t, "'1 minute'", "'1 day', '1 second'").refuse(runJob, "job.yaml:13:", "10,000")
	newMinuteJob(t, "trigger:", strings.Repeat("# padding\n", 110_000)+"trigger:").refuse(runJob, "1 MB")
}

func TestStateThatCanGoNowhereStopsTheJobAndLosesNothing(t *testing.T) {
	t.Parallel()
	const keys = 50_000
	w := newMinuteJob(t, "trigger:", "memory_limit: 1MB\nstate_dir: job.yaml/state\ntrigger:")
	var events []string
	for key := range keys {
		events = append(events, event("10:00:01", fmt.Sprint("key-", key), 1))
	}
	w.send(events...)
	w.refuse(runJob, "job.yaml:18:", "memory_limit", "state_dir", "Nothing is lost")
	w.edit("job.yaml/state", "state")
	if got := w.counts(finalizeJob...); got.Written != keys {
		t.Errorf("counts %+v", got)
	}
}

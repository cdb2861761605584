package command

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func (w *workspace) mustDo(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

var halfwayRows = []string{minute("09:59", "a", 1, 1), minute("10:00", "a", 2, 6), minute("10:01", "a", 1, 8)}

func resetJob(flags ...string) []string {
	return append([]string{"reset", "job.yaml", "--yes"}, flags...)
}

func TestALostOrOlderCheckpointIsRefusedAndResetIsTheWayOn(t *testing.T) {
	t.Parallel()
	for _, putBack := range []bool{false, true} {
		w := halfwayJob(t)
		w.mustDo(os.CopyFS(w.path("copy"), os.DirFS(w.path(minuteCheckpoint))))
		w.succeed(finalizeJob...)
		w.mustDo(os.RemoveAll(w.path(minuteCheckpoint)))
		if putBack {
			w.mustDo(os.Rename(w.path("copy"), w.path(minuteCheckpoint)))
		}
		w.refuse(finalizeJob, "deleted or an older copy", "ingest reset")
		w.refuse([]string{"check", "job.yaml"}, "ingest reset")
		w.wantRows("out", halfwayRows...)

		w.succeed(resetJob("--truncate-output")...)
		w.wantRows("out")
		w.succeed(finalizeJob...)
		w.wantRows("out", halfwayRows...)
	}
}

func TestALostOrRestoredTableIsRefused(t *testing.T) {
	t.Parallel()
	w := halfwayJob(t, "trigger:", "checkpoint: checkpoint\ntrigger:")
	w.succeed("table", "restore", "out", "--version", "0")
	w.refuse(runJob, "ingest reset")
	w.mustDo(os.RemoveAll(w.path("out")))
	w.refuse(runJob, "ingest reset")
	w.succeed(resetJob("--keep-output", "--start", "earliest")...)
	w.succeed(finalizeJob...)
	w.wantRows("out", halfwayRows...)
}

func TestADamagedCheckpointFileIsNeverComputedFrom(t *testing.T) {
	t.Parallel()
	damages := map[string]func(string) string{
		"cut short": func(content string) string { return content[:len(content)/2] },
		"emptied":   func(string) string { return "" },
		"altered": func(content string) string {
			altered := []byte(content)
			altered[len(altered)*3/4] ^= 1
			return string(altered)
		},
	}
	for pattern, needed := range map[string]bool{"metadata": false, "runs/*": false, "commits/*": false,
		"offsets/*": true, "state/*aggregate": true, "state/*seen": true} {
		for how, damage := range damages {
			t.Run(pattern+" "+how, func(t *testing.T) {
				t.Parallel()
				w := halfwayJob(t)
				files, _ := filepath.Glob(w.path(minuteCheckpoint + "/" + pattern))
				newest := slices.Max(files)
				w.mustDo(os.WriteFile(newest, []byte(damage(readFile(t, newest))), 0o644))
				if needed {
					w.refuse(finalizeJob, filepath.Base(newest), "damaged", "ingest reset")
					w.wantRows("out", halfwayRows[0])
					w.succeed(resetJob("--truncate-output")...)
				}
				w.succeed(finalizeJob...)
				w.wantRows("out", halfwayRows...)
			})
		}
	}
}

func TestResetSaysWhatItWillDoAndAsks(t *testing.T) {
	t.Parallel()
	w := halfwayJob(t)
	before := w.fingerprint("out")
	w.refuse([]string{"reset", "job.yaml"}, "--keep-output or --truncate-output")
	w.refuse([]string{"reset", "job.yaml", "--truncate-output"}, "DELETE EVERY ROW", "nothing was changed", "--yes")
	w.refuse(resetJob("--keep-output", "--start", "yesterday"), "earliest, latest or a time")
	if w.fingerprint("out") != before {
		t.Error("a refused reset wrote something")
	}
	asked := w.command("reset", "job.yaml", "--truncate-output")
	asked.Stdin = strings.NewReader("y\n")
	w.mustDo(asked.Run())
	w.wantRows("out")
}

func TestResetStarts(t *testing.T) {
	t.Parallel()
	later := minute("10:02", "a", 1, 16)
	for start, want := range map[string][]string{
		"earliest": append([]string{halfwayRows[0], later}, halfwayRows...),
		// The minute 10:00 had records before the reset, so it would be partial.
		"current": {halfwayRows[0], halfwayRows[2], later},
		"latest":  {halfwayRows[0], later},
	} {
		w := halfwayJob(t)
		w.succeed(resetJob("--keep-output", "--start", start)...)
		w.succeed(resetJob("--keep-output", "--start", start)...)
		w.send(event("10:02:00", "a", 16))
		w.succeed(finalizeJob...)
		w.wantRows("out", want...)
	}
}

func TestResetTakesAnIncompatibleEditStopsTheRunAndKeepsTheRejects(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	w.send(event("10:00:00", "a", 1), event("10:01:30", "b", 2), "{oops")
	running := w.inBackground("run", "job.yaml")
	running.untilLogged("written=1")
	w.edit(minuteQuery, "  SELECT max(k) AS last FROM source GROUP BY window(ts, '1 hour')\n")
	w.succeed(resetJob("--truncate-output")...)
	if running.exit() != exitTakenOver {
		t.Fatalf("exit %d:\n%s", running.exit(), running.log())
	}
	w.succeed(finalizeJob...)
	w.wantRows("out", `{"last":"b"}`)
	if rejects := w.rejectRows(); len(rejects) != 2 || rejects[0].BatchID == rejects[1].BatchID {
		t.Errorf("want the record once for each generation: %+v", rejects)
	}
}

func TestAFullDiskIsExit1AndLosesNothing(t *testing.T) {
	t.Parallel()
	// A limit on the size of files fails a write part of the way, as a full disk does.
	for _, blocks := range []string{"0", "1", "2"} {
		w := halfwayJob(t)
		full := w.command(finalizeJob...)
		full.Path = "/bin/sh"
		full.Args = append([]string{"sh", "-c", "ulimit -f " + blocks + ` && exec "$@"`, "sh"}, full.Args...)
		if output, _ := full.CombinedOutput(); full.ProcessState.ExitCode() != exitFailed ||
			!strings.Contains(string(output), "file too large") {
			t.Errorf("%s: %s", full.ProcessState, output)
		}
		w.succeed(finalizeJob...)
		w.wantRows("out", halfwayRows...)
	}
}

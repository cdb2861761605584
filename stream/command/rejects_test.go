package command

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/stream"
)

func TestEveryRecordIsAccountedForAcrossKills(t *testing.T) {
	t.Parallel()
	const files = 30
	w := newMinuteJob(t, "sum(v)", "sum(v * 2)", "format: json", "format: json\n  max_files_per_batch: 1")
	var wantRows, wantRejects []string
	for i := range files {
		clock := fmt.Sprintf("10:%02d", i)
		records := []struct{ reason, text string }{
			{"", event(clock+":20", "a", i)},
			{"malformed", `{"ts":"2025-03-01T` + clock + `:21Z","k":"a","v":`},
			{"malformed", `{"ts":"2025-03-01T` + clock + `:22Z","k":"a","v":"many"}`},
			{"malformed", "{\"k\":\"\xff\",\"v\":1}"},
			{"future", `{"ts":"2099-01-01T00:00:00Z","k":"a","v":1}`},
			{"error", event(clock+":23", "a", 1<<30)},
			{"", event(clock+":24", "a", 1)},
			{"late", event("09:00:00", "a", 1)},
		}
		if i < 2 {
			records = records[:7] // No row is late before the second watermark.
		}
		var lines []string
		name := fmt.Sprintf("%02d.json", i)
		for line, record := range records {
			lines = append(lines, record.text)
			if record.reason != "" {
				wantRejects = append(wantRejects,
					fmt.Sprintf("batch %d %s:%d %s %s", i, name, line+1, record.reason, record.text))
			}
		}
		w.write("in/"+name, strings.Join(lines, "\n"))
		wantRows = append(wantRows, minute(clock, "a", 2, 2*i+2))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 8 {
		running := w.inBackground(runJob...)
		running.until("a batch or the end",
			func() bool { return running.log() != "" || running.cmd.Process.Signal(noSignal) != nil })
		time.Sleep(time.Duration(random.IntN(8000)) * time.Microsecond)
		running.kill()
	}
	w.succeed(finalizeJob...)
	w.wantRows("out", wantRows...)

	var got []string
	for _, r := range w.rejectRows() {
		got = append(got, fmt.Sprintf("batch %d %s:%d %s %s", r.BatchID, filepath.Base(r.Position.File),
			r.Position.Line, r.Reason, r.Record))
		if r.Detail == "" || r.RejectedAt.IsZero() {
			t.Errorf("incomplete reject %+v", r)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(wantRejects)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("rejects (-want +got):\n%s", diff)
	}
	want := stream.Rows{Read: 8*files - 2, Malformed: 3 * files, Future: files, Error: files, Late: files - 2,
		Written: files}
	if totals := w.status().Rows; totals != want {
		t.Errorf("totals %+v, want %+v", totals, want)
	}
}

func goodAndBad(good, bad int, badRecord string) []string {
	return append(slices.Repeat([]string{event("10:00:01", "a", 1)}, good), slices.Repeat([]string{badRecord}, bad)...)
}

func TestTooManyBadRecordsStopTheJobBeforeItCommits(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		rejects   string
		good, bad int
		mention   string
	}{
		{"", 90, 10, ""},
		{"", 89, 11, "11 of the batch's 100 records"},
		{"", 1, 98, ""},
		{"", 0, 3, "every record of the job's first batch"},
		{"rejects: {max_ratio: 0}\n", 2, 1, "past rejects.max_ratio (0)"},
		{"rejects: {max_ratio: 0.5}\n", 50, 50, ""},
	} {
		w := newMinuteJob(t, "trigger:", test.rejects+"trigger:")
		w.send(goodAndBad(test.good, test.bad, "{oops")...)
		if test.mention == "" {
			if got := w.counts(runJob...).Malformed; got != int64(test.bad) || len(w.rejectRows()) != test.bad {
				t.Errorf("%+v: counted %d, and kept %d", test, got, len(w.rejectRows()))
			}
			continue
		}
		w.refuse(runJob, test.mention, fmt.Sprintf(".json:%d", test.good+1), "{oops")
		if w.fingerprint(minuteCheckpoint+"/offsets")+w.fingerprint("out/_delta_log") != "" {
			t.Errorf("%+v: the batch was committed", test)
		}
		wantMentions(t, w.succeed("status", "job.yaml").stdout, "The newest run failed", test.mention)
	}
}

func TestMaxLateRatio(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "trigger:", "rejects: {max_late_ratio: 0.2}\ntrigger:")
	w.send(event("10:00:01", "a", 1))
	w.succeed(runJob...)
	w.send(goodAndBad(79, 21, event("09:00:00", "a", 1))...)
	w.refuse(runJob, "21 of the batch's 100 records were late", "ingest skew")
	w.edit("0.2", "0.21")
	if got := w.counts(finalizeJob...); got != (stream.Rows{Read: 100, Late: 21, Written: 1}) {
		t.Errorf("counts %+v", got)
	}
	if problems := w.status().Problems; len(problems) > 0 {
		t.Errorf("a failure that was mended is still shown: %q", problems)
	}
}

func TestRejectsMayLiveElsewhereAndLeaveOutTheRecord(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "trigger:", "rejects: {path: bad, keep_record: false}\ntrigger:")
	w.send(event("10:00:01", "a", 1), `{"card":"4111-1111", oops`)
	run := w.succeed(append(runJob, "--json")...)
	rejects := decodeLines[rejectRow](t, w.rows("bad"))
	if len(rejects) != 1 || rejects[0].Record != nil || rejects[0].Position.Line != 2 {
		t.Errorf("rejects %+v", rejects)
	}
	if shown := run.stdout + run.stderr +
		w.succeed("status", "job.yaml", "--json").stdout; strings.Contains(shown, "4111") {
		t.Errorf("the record is shown:\n%s", shown)
	}
	// People may clear the table.
	if err := os.RemoveAll(w.path("bad")); err != nil {
		t.Fatal(err)
	}
	w.send(event("10:00:02", "a", 1), "{again")
	w.succeed(runJob...)
	if len(w.rows("bad")) != 1 {
		t.Errorf("rejects %q", w.rows("bad"))
	}
}

func TestAWrongValueInAnUnusedFieldRejectsNothing(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "v INT", "v INT, unused INT")
	w.send(`{"ts":"2025-03-01T10:00:01Z","k":"a","v":1,"unused":"many"}`)
	w.succeed(finalizeJob...)
	w.wantRows("out", minute("10:00", "a", 1, 1))
}

func TestAnErrorAfterTheAggregateStopsTheJobAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "sum(v) AS", "10 div sum(v) AS")
	w.send(event("10:00:01", "a", 0), event("10:00:02", "b", 5))
	w.refuse(finalizeJob, "job.yaml:", "zero", "no record to reject")
	w.edit("10 div sum(v)", "10 div greatest(sum(v), 1)")
	w.succeed(finalizeJob...)
	w.wantRows("out", minute("10:00", "a", 1, 10), minute("10:00", "b", 1, 2))
}

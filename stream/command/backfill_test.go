package command

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lakehouse.example/ingest/stream"
)

func backfillJob(from, to string) []string {
	return []string{"backfill", "job.yaml", "--from", from, "--to", to}
}

func (w *workspace) commitCount() int {
	commits, _ := filepath.Glob(w.path("out/_delta_log/*.json"))
	return len(commits)
}

func TestBackfillReplacesOneDayBesideTheRunningJob(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "'1 minute'", "'12 hours'", "path: out", "path: out\n  auto_compact: false")
	record := func(day, hour int) string {
		return fmt.Sprintf(`{"ts":"2025-03-%02dT%02d:30:00Z","k":"a","v":1}`, day, hour)
	}
	row := func(day, hour, n, total int) string {
		return fmt.Sprintf(`{"w":"2025-03-%02dT%02d:00:00.000000Z","k":"a","n":%d,"total":%d}`, day, hour, n, total)
	}
	w.send(record(1, 13), record(2, 0), record(2, 23), record(3, 0), record(4, 0))
	running := w.inBackground("run", "job.yaml")
	running.untilLogged("written=4")
	w.send(record(2, 1))
	running.untilLogged("late=1")

	commits := w.commitCount()
	w.edit("sum(v)", "sum(v * 100)")
	wantMentions(t, w.succeed(backfillJob("2025-03-02", "2025-03-03")...).stderr, "The backfill will", "2 rows")
	if got := w.commitCount(); got != commits+1 {
		t.Errorf("the backfill made %d commits", got-commits)
	}
	want := []string{row(1, 12, 1, 1), row(2, 0, 2, 200), row(2, 12, 1, 100), row(3, 0, 1, 1)}
	w.wantRows("out", want...)
	w.succeed(backfillJob("2025-03-02", "2025-03-03")...)
	w.wantRows("out", want...)

	w.send(record(5, 0))
	running.untilLogged("written=1 ")
	w.wantRows("out", append(want, row(4, 0, 1, 1))...)
}

func TestBackfillTakesOnlyWholeClosedWindows(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	w.refuse(backfillJob("2025-03-01", "2025-03-02"), "has not run yet")
	w.send(event("10:00:40", "a", 1), event("10:01:00", "a", 2), event("10:02:30", "a", 4))
	w.succeed(runJob...)
	w.edit("sum(v)", "sum(-v)")
	w.refuse(backfillJob("2025-03-01 10:02:00", "2025-03-02"), "no whole, closed window")
	w.refuse(backfillJob("2025-03-02", "2025-03-01"), "--from must be before --to")
	w.refuse(backfillJob("yesterday-ish", "2025-03-01"), "--from", "not a time")
	wantMentions(t, w.succeed(backfillJob("2025-03-01 10:00:30", "2025-03-02")...).stderr,
		"remove 1 row", "put back 1 row",
		"LEAVE OUT 2025-03-01T10:00:30.000Z up to 2025-03-01T10:01:00.000Z, which is part of a window",
		"LEAVE OUT 2025-03-01T10:02:00.000Z up to 2025-03-02T00:00:00.000Z, which is still open", "10:02:20")
	w.wantRows("out", minute("10:00", "a", 1, 1), minute("10:01", "a", 1, -2))
}

func TestBackfillOfRowsWaitsForTheJobToReadThem(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, minuteQuery, "  SELECT ts, v FROM source\n")
	row := func(clock string, v int) string {
		return fmt.Sprintf(`{"ts":"2025-03-01T%s.000000Z","v":%d}`, clock, v)
	}
	w.send(event("10:00:00", "a", 1), event("11:00:00", "a", 2))
	w.succeed(runJob...)
	w.send(event("10:30:00", "a", 4))
	w.edit("ts, v FROM", "ts, -v AS v FROM")
	hour := backfillJob("2025-03-01 10:00:00", "2025-03-01 11:00:00")
	w.refuse(hour, "let the job read them")
	w.succeed(runJob...)
	w.succeed(hour...)
	w.wantRows("out", row("10:00:00", -1), row("10:30:00", -4), row("11:00:00", 2))
}

func TestBackfillRefusesARangeThatTheSourceHasLost(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	w.write("in/old.json", event("10:00:00", "a", 1))
	w.write("in/new.json", strings.Join([]string{event("10:00:30", "a", 2), event("10:05:00", "a", 4)}, "\n"))
	w.succeed(runJob...)
	w.mustDo(os.Remove(w.path("in/old.json")))
	first := backfillJob("2025-03-01 10:00:00", "2025-03-01 10:01:00")
	w.refuse(first, "has lost 1 of the 3 records", "old.json", "--force")
	w.wantRows("out", minute("10:00", "a", 2, 3))
	w.succeed(append(first, "--force")...)
	w.wantRows("out", minute("10:00", "a", 1, 2))
}

func TestAnotherJobsRowsAreNotDeletedUnawares(t *testing.T) {
	t.Parallel()
	w := halfwayJob(t)
	w.write("other.yaml", strings.NewReplacer("name: minutes", "name: other", "path: out",
		"path: out\n  shared: true").Replace(minuteJob))
	w.succeed("run", "other.yaml", "--available-now")
	w.refuse(backfillJob("2025-03-01", "2025-03-02"), "the job other has also written", "--force")
	w.refuse([]string{"reset", "job.yaml", "--truncate-output"}, "those of the job other included")
	w.refuse([]string{"reset", "other.yaml", "--truncate-output", "--yes"},
		"would also delete the rows of the job minutes")
	w.edit("path: out", "path: out\n  shared: true\noutput_mode: complete")
	w.refuse(runJob, "job.yaml:17:", "cannot be shared")
}

func TestBackfillLeavesOutRowsThatOthersWithTheirKeyHaveReplaced(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, minuteQuery, "  SELECT k, ts, v FROM source\n", "path: out", "path: out\n  key: [k]")
	row := func(k, clock string, v int) string {
		return fmt.Sprintf(`{"k":%q,"ts":"2025-03-01T%s.000000Z","v":%d}`, k, clock, v)
	}
	w.send(event("10:00:00", "newer", 1), event("10:00:00", "older", 1), event("10:00:00", "back", 1),
		event("10:00:00", "alone", 1))
	w.send(event("12:00:00", "newer", 2), event("09:00:00", "older", 2), event("12:00:00", "back", 2),
		event("10:30:00", "back", 3))
	w.succeed(runJob...)
	w.edit("ts, v FROM", "ts, -v AS v FROM")
	w.succeed(backfillJob("2025-03-01 10:00:00", "2025-03-01 11:00:00")...)
	w.wantRows("out", row("newer", "12:00:00", 2), row("older", "09:00:00", 2), row("back", "10:30:00", -3),
		row("alone", "10:00:00", -1))
}

func TestBackfillKeepsTheLatestWindowOfAKey(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]string{"append": minute("10:00", "open", 1, -1),
		"update": minute("10:05", "open", 1, 2)} {
		w := newMinuteJob(t, "path: out", "path: out\n  key: [k]\noutput_mode: "+mode)
		w.send(event("10:00:00", "closed", 1), event("10:00:00", "open", 1), event("10:02:00", "closed", 2),
			event("10:05:00", "open", 2))
		w.succeed(runJob...)
		w.edit("sum(v)", "sum(-v)")
		w.succeed(backfillJob("2025-03-01 10:00:00", "2025-03-01 10:01:00")...)
		w.wantRows("out", minute("10:02", "closed", 1, 2), want)
	}
}

func TestBackfillDoesNotDropAKeyForARowThatWasLate(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, minuteQuery, "  SELECT k, ts FROM source\ndedupe: [v]\n", "path: out", "path: out\n  key: [k]")
	w.send(event("10:00:00", "a", 1))
	w.succeed(runJob...)
	w.send(event("09:00:00", "a", 2))
	w.succeed(runJob...)
	w.refuse(backfillJob("2025-03-01 10:00:00", "2025-03-02"), "sink.key", "Widen the range")
	w.wantRows("out", `{"k":"a","ts":"2025-03-01T10:00:00.000000Z"}`)
	w.succeed(backfillJob("2025-03-01", "2025-03-02")...)
	w.wantRows("out", `{"k":"a","ts":"2025-03-01T09:00:00.000000Z"}`)
}

func TestBackfillKeepsRowsWhoseKeyIsRandom(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, minuteQuery, "  SELECT uuid() AS id, ts FROM source\n", "path: out", "path: out\n  key: [id]")
	w.send(event("10:00:00", "a", 1), event("12:00:00", "a", 1))
	w.succeed(runJob...)
	w.succeed(backfillJob("2025-03-01 10:00:00", "2025-03-01 11:00:00")...)
	if rows := w.rows("out"); len(rows) != 2 {
		t.Errorf("the rows are %q", rows)
	}
}

func TestBackfillDoesNotDropAKeyForARowThatWasADuplicate(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, minuteQuery, "  SELECT k, ts FROM source\ndedupe: [k]\n", "path: out", "path: out\n  key: [k]")
	w.send(event("10:00:00", "a", 1), event("12:00:00", "a", 2))
	w.succeed(runJob...)
	w.refuse(backfillJob("2025-03-01 10:00:00", "2025-03-01 11:00:00"), "sink.key", "Widen the range")
	w.wantRows("out", `{"k":"a","ts":"2025-03-01T10:00:00.000000Z"}`)
}

func TestBackfillSaysWhenAKeyGotANewerRecordMeanwhile(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, minuteQuery, "  SELECT k, ts FROM source\n", "path: out", "path: out\n  key: [k]")
	w.send(event("10:00:00", "a", 1))
	w.succeed(runJob...)
	job, err := stream.Load(w.path("job.yaml"))
	w.mustDo(err)
	arrives := func([]string) error {
		w.send(event("12:00:00", "a", 2))
		return nil
	}
	_, _, err = job.Backfill(t.Context(), stream.BackfillOptions{
		From: "2025-03-01 10:00:00", To: "2025-03-01 11:00:00", Confirm: arrives,
	})
	wantMentions(t, fmt.Sprint(err), "a newer record for one of its keys came meanwhile")
}

func TestBackfillKeepsWhatTheJobWritesToTheRangeMeanwhile(t *testing.T) {
	t.Parallel()
	const first, second = `{"k":"a","ts":"2025-03-01T10:00:00.000000Z"}`, `{"k":"a","ts":"2025-03-01T10:30:00.000000Z"}`
	for key, want := range map[string][]string{"": {first, second}, "\n  key: [k]": {second}} {
		w := newMinuteJob(t, minuteQuery, "  SELECT k, ts FROM source\n", "path: out", "path: out"+key)
		w.send(event("10:00:00", "a", 1))
		w.succeed(runJob...)
		job, err := stream.Load(w.path("job.yaml"))
		w.mustDo(err)
		runsOn := func([]string) error {
			w.send(event("10:30:00", "a", 2))
			w.succeed(runJob...)
			return nil
		}
		_, _, err = job.Backfill(t.Context(), stream.BackfillOptions{
			From: "2025-03-01 10:00:00", To: "2025-03-01 11:00:00", Confirm: runsOn,
		})
		wantMentions(t, fmt.Sprint(err), "meanwhile, so nothing was changed")
		w.wantRows("out", want...)
		w.succeed(backfillJob("2025-03-01 10:00:00", "2025-03-01 11:00:00")...)
		w.wantRows("out", want...)
	}
}

func TestBackfillDatesAndDedupesByTheJobsOwnFunctions(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "  column: ts\n", "  column: ts\n  expression: later(ts)\n", "query:", `dedupe: ["folded(k)"]
functions:
  later: {params: t TIMESTAMP, sql: t + INTERVAL 1 MINUTE}
  folded: {params: s STRING, sql: lower(s)}
query:`)
	w.send(event("10:00:40", "a", 1), event("10:00:41", "A", 2), event("10:02:30", "b", 4))
	w.succeed(runJob...)
	w.edit("sum(v)", "sum(-v)")
	w.succeed(backfillJob("2025-03-01 10:01:00", "2025-03-01 10:02:00")...)
	w.wantRows("out", minute("10:01", "a", 1, -1))
}

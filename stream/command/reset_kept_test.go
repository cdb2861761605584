package command

import (
	"os"
	"slices"
	"testing"
	"time"
)

// keyedMinutes has finished the minute 10:00 with three records in two files, and has 10:05 open.
func keyedMinutes(t *testing.T, edits ...string) *workspace {
	w := newMinuteJob(t, append(edits, "trigger:", "output_mode: update\ntrigger:")...)
	w.send(event("10:00:00", "a", 1), event("10:00:01", "a", 2))
	w.send(event("10:00:02", "a", 4), event("10:05:00", "a", 8))
	w.succeed(runJob...)
	return w
}

func TestAKeptRowIsNeverReplacedByAPartialOne(t *testing.T) {
	t.Parallel()
	kept := []string{minute("10:00", "a", 3, 7), minute("10:05", "a", 1, 8), minute("10:06", "a", 1, 64)}
	for _, start := range []string{"current", "latest", "the second file"} {
		w, want := keyedMinutes(t), slices.Clone(kept)
		if start == "the second file" {
			info, err := os.Stat(slices.Max(w.glob("in/*.json")))
			w.mustDo(err)
			start = info.ModTime().UTC().Format(time.RFC3339)
			want[1] = minute("10:05", "a", 2, 40)
		}
		wantMentions(t, w.succeed(resetJob("--keep-output", "--start", start)...).stderr, "withhold the windows")
		w.send(event("10:00:03", "a", 16), event("10:05:01", "a", 32), event("10:06:00", "a", 64))
		w.succeed(runJob...)
		w.wantRows("out", want...)
	}
}

func TestKeptRowsThatCannotBeCompletedRefuseTheReset(t *testing.T) {
	t.Parallel()
	w := keyedMinutes(t)
	w.mustDo(os.Remove(slices.Min(w.glob("in/*.json"))))
	w.refuseUnchanged(resetJob("--keep-output", "--start", "earliest"), "has lost", "--start current", "--force")

	w = keyedMinutes(t, minuteQuery, "  SELECT k, sum(v) AS total FROM source GROUP BY k\n")
	w.refuseUnchanged(resetJob("--keep-output", "--start", "current"), "no window", "--start earliest", "--force")
	w.succeed(resetJob("--keep-output", "--start", "earliest")...)
	w.succeed(runJob...)
	w.wantRows("out", `{"k":"a","total":15}`)
}

func TestBackfillReadsOnlyTheNamedFolders(t *testing.T) {
	t.Parallel()
	w := newRowJob(t)
	events := []string{event("09:30:00", "a", 1), event("10:30:00", "a", 2), event("10:59:00", "a", 4)}
	for i, folder := range []string{"hour=09", "hour=10", "hour=11"} {
		w.write("in/"+folder+"/0.json", events[i])
	}
	w.succeed(runJob...)
	w.edit("k, v FROM", "k, v * 10 AS v FROM")
	// A record of the range was filed under the next hour.
	w.refuseUnchanged(hours(10, 11, "--folders", "hour=10", "--yes"), "would count 1 where it has 2")
	wantMentions(t, w.succeed(hours(10, 11, "--folders", "hour=1[01]")...).stderr, "read 2 records")
	w.wantRows("out", stored(events[0], event("10:30:00", "a", 20), event("10:59:00", "a", 40))...)
}

package command

import (
	"fmt"
	"os"
	"testing"
	"time"
)

var runFollower = []string{"run", "follower.yaml", "--available-now"}

// follow saves a second job, which streams the table out into the table next.
func (w *workspace) follow(sourceKeys string) {
	w.write("follower.yaml",
		"name: follower\nsource: {type: delta, path: out, "+sourceKeys+"}\nsink: {type: delta, path: next}\n")
}

func TestOneJobsTableFeedsTheNext(t *testing.T) {
	w := newCopyJob(t, "partition_by: [k]")
	rows := w.copyEach(3)
	w.follow("max_files_per_batch: 2")
	if batches := w.batches(runFollower...); len(batches) != 2 {
		t.Errorf("three files took %d batches", len(batches))
	}
	// This passes a compaction, whose rows are not new.
	rows = append(rows, w.copyEach(9)...)
	w.succeed(runFollower...)
	w.wantRows("next", rows...)
	if batches := w.batches(runFollower...); len(batches) != 0 {
		t.Errorf("an idle run made %d batches", len(batches))
	}
}

func TestDeltaSourceStarts(t *testing.T) {
	for keys, first := range map[string]int{
		"": 0, "starting_version: 1": 1, "starting_version: latest": 3, "starting_version: 3": 3,
		"starting_timestamp: '2025-03-01 11:00:00'": 1, "starting_timestamp: '2025-03-01T11:00:01Z'": 2,
		"starting_timestamp: 2020-01-01": 0,
	} {
		w := newCopyJob(t, "")
		rows := w.copyEach(3)
		for version, commit := range w.glob("out/_delta_log/*.json") {
			w.mustDo(os.Chtimes(commit, time.Time{}, time.Date(2025, 3, 1, 10+version, 0, 0, 0, time.UTC)))
		}
		w.follow(keys)
		w.succeed(runFollower...)
		w.copyBatch(keyed("b", 0))
		w.succeed(runFollower...)
		w.wantRows("next", append(rows[first:], keyed("b", 0))...)
	}
}

func TestDeltaSourceRefusesBadKeys(t *testing.T) {
	w := newCopyJob(t, "")
	w.follow("")
	w.refuse(runFollower, "follower.yaml:2", "no Delta table")
	w.copyEach(1)
	for keys, mention := range map[string]string{
		"starting_version: 5":                                 "latest version",
		"starting_version: first":                             "or latest",
		"starting_timestamp: noon":                            "not a time",
		"starting_version: 0, starting_timestamp: 2025-01-01": "not both",
		"ignore_changes: true, skip_change_commits: true":     "keep one of them",
	} {
		w.follow(keys)
		w.refuse(runFollower, "follower.yaml:2", mention)
	}
}

func TestDeltaSourceAndChangedRows(t *testing.T) {
	first := []string{keyed("a", 1), keyed("b", 1)}
	last := keyed("c", 1)
	update := func(w *workspace) { w.copyBatch(keyed("a", 2)) }
	deleteAll := func(w *workspace) {
		w.succeed("reset", "job.yaml", "--truncate-output", "--start", "current",
			"--yes")
	}
	for _, c := range []struct {
		change  func(*workspace)
		keys    string
		refusal string
		passed  []string
	}{
		{deleteAll, "", "ignore_deletes: true", nil},
		{deleteAll, "ignore_deletes: true", "", nil},
		{deleteAll, "ignore_changes: true", "", nil},
		{update, "ignore_deletes: true", "skip_change_commits: true", nil},
		{update, "skip_change_commits: true", "", nil},
		{update, "ignore_changes: true", "", []string{keyed("a", 2), keyed("b", 1)}},
	} {
		w := newCopyJob(t, "key: [k]")
		w.copyBatch(first...)
		w.follow(c.keys)
		w.succeed(runFollower...)
		c.change(w)
		w.copyBatch(last)
		if c.refusal != "" {
			w.refuse(runFollower, "version 1 of", c.refusal)
			w.wantRows("next", first...)
			continue
		}
		w.succeed(runFollower...)
		w.wantRows("next", append(append(c.passed, first...), last)...)
	}
}

func TestADeltaSourceThatLostRowsNeedsAPerson(t *testing.T) {
	w := newCopyJob(t, "")
	w.copyEach(1)
	w.follow("")
	w.succeed(runFollower...)
	w.copyBatch(keyed("unread", 1))
	w.succeed("table", "optimize", "out")
	w.succeed("table", "vacuum", "out", "--retain", "0s", "--force")
	w.refuse(runFollower, "version 1 of", "vacuum", "ingest reset")

	id := w.describeTable("out").ID
	w.mustDo(os.RemoveAll(w.path("out")))
	w.succeed(runJob...)
	w.refuse(runFollower, id, w.describeTable("out").ID, "ingest reset")
	w.succeed("reset", "follower.yaml", "--truncate-output", "--yes")
	w.succeed(runFollower...)
	w.wantRows("next", keyed("a", 0), keyed("unread", 1))
}

func TestTheFirstSnapshotMakesNoRowLate(t *testing.T) {
	w := newCopyJob(t, "")
	var want []string
	for hour := 5; hour >= 1; hour-- {
		w.send(keyed("a", hour*3600))
		want = append(want, fmt.Sprintf(`{"hour":%d,"n":1}`, hour))
	}
	w.succeed(runJob...)
	w.write("follower.yaml", `name: follower
source: {type: delta, path: out, max_files_per_batch: 1}
watermark: {column: ts, expression: timestamp_seconds(n), delay: 0s}
query: SELECT hour(window.start) AS hour, count(*) AS n FROM source GROUP BY window(ts, '1 hour')
sink: {type: delta, path: next}
`)
	w.succeed(runFollower...)
	w.wantRows("next", want[1:]...)
	// Once the snapshot has been read, the watermark counts.
	w.copyBatch(keyed("a", 3600))
	if rows := w.counts(runFollower...); rows.Late != 1 {
		t.Errorf("%+v", rows)
	}
}

func TestALookupReadsADeltaTableAsItIsNow(t *testing.T) {
	w := newCopyJob(t, "key: [k]")
	w.copyBatch(keyed("a", 1), keyed("b", 2))
	w.write("follower.yaml", `name: follower
source: {type: files, path: visits, format: json, schema: k STRING}
lookups: {prices: {type: delta, path: out, refresh: 0s}}
query: SELECT source.k, n FROM source LEFT JOIN prices ON source.k = prices.k
sink: {type: delta, path: next}
trigger: 0s
`)
	w.write("visits/1.json", `{"k":"a"}`+"\n"+`{"k":"c"}`)
	running := w.inBackground("run", "follower.yaml")
	committed := func(version int) func() bool {
		return func() bool { return len(w.glob("next/_delta_log/*.json")) > version }
	}
	running.until("the first batch", committed(0))
	w.copyBatch(keyed("a", 3))
	w.write("visits/2.json", `{"k":"a"}`+"\n"+`{"k":"b"}`)
	running.until("the second batch", committed(1))
	w.wantRows("next", keyed("a", 1), `{"k":"c","n":null}`, keyed("a", 3), keyed("b", 2))

	w.edit("k, n FROM", "k, n AS price FROM")
	w.succeed("reset", "job.yaml", "--truncate-output", "--yes")
	w.write("visits/3.json", `{"k":"a"}`)
	if running.exit() != exitNeedsPerson {
		t.Error("a lookup that lost a column is no refusal")
	}
	wantMentions(t, running.log(), "column n of", "dropped")
}

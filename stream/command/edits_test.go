package command

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// halfwayJob has one window closed and one open.
func halfwayJob(t *testing.T, edits ...string) *workspace {
	t.Helper()
	w := newMinuteJob(t, edits...)
	w.send(event("09:59:00", "a", 1), event("10:00:20", "a", 2))
	w.succeed(runJob...)
	w.send(event("10:00:30", "a", 4), event("10:01:00", "a", 8))
	return w
}

func TestCompatibleEditsKeepTheCheckpoint(t *testing.T) {
	t.Parallel()
	closed := minute("09:59", "a", 1, 1)
	open := minute("10:00", "a", 2, 6)
	next := minute("10:01", "a", 1, 8)
	with := func(row, column string) string { return strings.TrimSuffix(row, "}") + "," + column + "}" }
	const mergeSchema = "path: out\n  merge_schema: true"
	for name, test := range map[string]struct{ edits, want []string }{
		"a field": {[]string{"ts TIMESTAMP, k", "note STRING, ts TIMESTAMP, k"}, []string{closed, open, next}},
		"a filter": {[]string{"FROM source", "FROM source WHERE v <> 4"},
			[]string{closed, minute("10:00", "a", 1, 2), next}},
		"the delay":   {[]string{"10 seconds", "1 hour"}, []string{closed, open, next}},
		"the trigger": {[]string{"20ms", "once"}, []string{closed, open, next}},
		"parallelism": {[]string{"trigger:", "parallelism: 5\nmemory_limit: 1GB\ntrigger:"},
			[]string{closed, open, next}},
		"the spelling": {
			[]string{"count(*) AS n", "COUNT(1) n", "window(ts, '1 minute'), k", "k, window(source.ts, '60 seconds')"},
			[]string{closed, open, next},
		},
		"an output expression": {
			[]string{"sum(v) AS total", "sum(v) * 10 AS total"},
			[]string{closed, minute("10:00", "a", 2, 60), minute("10:01", "a", 1, 80)},
		},
		"a removed aggregate": {
			[]string{"count(*) AS n", "0L AS n"},
			[]string{closed, minute("10:00", "a", 0, 6), minute("10:01", "a", 0, 8)},
		},
		"an added aggregate": {
			[]string{"AS total", "AS total, max(v) AS most", "path: out", mergeSchema},
			[]string{with(closed, `"most":null`), with(open, `"most":null`), with(next, `"most":8`)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := halfwayJob(t)
			w.edit(test.edits...)
			wantMentions(t, w.succeed("check", "job.yaml").stdout, "fits; the job goes on after batch 1")
			w.succeed(finalizeJob...)
			w.wantRows("out", test.want...)
		})
	}
}

func TestIncompatibleEditsAreNamedAndWriteNothing(t *testing.T) {
	t.Parallel()
	for mention, edits := range map[string][]string{
		"the grouping keys changed from k STRING to":                    {", k\nsink", ", k, v\nsink"},
		"the window changed from window(ts, '1 minute') to":             {"'1 minute'", "'2 minutes'"},
		"to window(ts, '1 minute', '30 seconds')":                       {"'1 minute'", "'1 minute', '30 seconds'"},
		"the aggregate behind total changed from sum(v) to":             {"sum(v)", "max(v)"},
		"the source changed from files[":                                {"path: in", "path: elsewhere"},
		"output_mode changed from append to update":                     {"trigger:", "output_mode: update\ntrigger:"},
		"the dedupe keys changed from none to":                          {"trigger:", "dedupe: [k]\ntrigger:"},
		"the query had an aggregate, and now has none":                  {minuteQuery, "  SELECT * FROM source\n"},
		"the grouping keys changed from k STRING to k INT":              {"k STRING", "k INT"},
		"is already written by the ingest job minutes. If this job was": {"name: minutes", "name: renamed"},
	} {
		t.Run(mention, func(t *testing.T) {
			t.Parallel()
			w := halfwayJob(t)
			before := w.fingerprint("out")
			w.edit(edits...)
			w.refuse(runJob, mention)
			w.refuse([]string{"check", "job.yaml"}, mention)
			if w.fingerprint("out") != before {
				t.Error("the refused job wrote something")
			}
		})
	}
}

func TestAJobMovesWithItsFolder(t *testing.T) {
	t.Parallel()
	w := halfwayJob(t)
	moved := &workspace{t: t, dir: t.TempDir() + "/moved"}
	if err := os.Rename(w.dir, moved.dir); err != nil {
		t.Fatal(err)
	}
	moved.succeed(finalizeJob...)
	moved.wantRows("out", minute("09:59", "a", 1, 1), minute("10:00", "a", 2, 6), minute("10:01", "a", 1, 8))
}

func TestAWiderTypeOrAnotherLetterCaseKeepsTheState(t *testing.T) {
	t.Parallel()
	const query = "  SELECT window.start AS w, string(g) AS k, count(DISTINCT v) AS n, bigint(sum(v) + max(v)) AS " +
		"total\n" +
		"  FROM source GROUP BY window(ts, '1 minute'), g\n"
	for before, after := range map[string]string{
		"g INT, v INT":                    "g BIGINT, v BIGINT",
		"g STRING, v FLOAT":               "g STRING, v DOUBLE",
		"g DECIMAL(5,0), v DECIMAL(9, 2)": "g DECIMAL(25,0), v DECIMAL(20, 2)",
		"g SMALLINT, v INT":               "G SMALLINT, V INT",
	} {
		t.Run(after, func(t *testing.T) {
			t.Parallel()
			w := newMinuteJob(t, minuteQuery, query, "k STRING, v INT", before, "query:", "dedupe: [ts, g]\nquery:")
			record := func(second, v int) string {
				return fmt.Sprintf(`{"ts":"2025-03-01T10:00:0%dZ","g":7,"v":%d}`, second, v)
			}
			w.send(record(0, 1), record(1, 2))
			w.succeed(runJob...)
			w.edit(before, after)
			w.send(record(1, 64), record(2, 2))
			w.succeed(runJob...)
			w.send(record(3, 4))
			w.succeed(finalizeJob...)
			w.wantRows("out", minute("10:00", "7", 3, 1+2+2+4+4))
		})
	}
}

// The table's column cannot be widened in place, so the error must name a way on that works.
func TestAWiderOutputColumnNamesAWayOn(t *testing.T) {
	t.Parallel()
	w := newRowJob(t)
	w.send(event("10:00:00", "a", 1))
	w.succeed(runJob...)
	w.edit("v INT", "v BIGINT")
	w.send(event("10:00:01", "a", 1<<40))
	w.refuseUnchanged(runJob, "BIGINT", "reset", "--truncate-output")
	w.succeed(resetJob("--truncate-output")...)
	w.succeed(runJob...)
	w.wantRows("out", stored(event("10:00:00", "a", 1), event("10:00:01", "a", 1<<40))...)
}

package main

import (
	"regexp"
	"slices"
	"testing"
)

var checkJob = []string{"check", "job.yaml"}

func TestCheckShowsThePlanTheSchemaAndASample(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "FROM source", "FROM source WHERE k <> 'skip'")
	w.send(event("10:00:01", "a", 1), event("10:00:02", "a", 2), event("10:00:03", "skip", 2), `{"ts":"soon","k":"a"}`)
	wantMentions(t, w.succeed(checkJob...).stdout,
		"  read      source: ts TIMESTAMP, k STRING, v INT\n  filter ", "  total  BIGINT\n", "4 records gave 1 row",
		"2025-03-01 10:00:00  a  2  3\n", "1 malformed", ".json:4", "rows are added", "the job starts anew", "No problems found.")
	if w.fingerprint("out") != "" {
		t.Error("check wrote something")
	}
	w.succeed(runJob...)
	wantMentions(t, w.succeed("check", "job.yaml", "--json").stdout, `"rows":[["2025-03-01 10:00:00","a","2","3"]]`, "fits")
}

func TestCheckListsEveryProblemOnceWithItsLine(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ edits, lines []string }{
		{[]string{"10 seconds", "10 secunds", "sum(v)", "sum(vv)", "trigger", "triger"}, []string{"9", "11", "17"}},
		{[]string{"column: ts", "column: when", "sum(v)", "summ(v)"}, []string{"8", "11"}},
		{[]string{"v INT", "v INTT", "FROM source", "FROM source WHERE"}, []string{"6", "13"}},
		{[]string{"schema:", "shema:"}, []string{"6"}},
		{[]string{"watermark:", "watermak:"}, []string{"7"}},
		{[]string{"type: files", "type: file", "path: out", "path: ftp://out"}, []string{"3", "16"}},
		{[]string{"path: out", "path: out\n  partition_by: [day]", "20ms", "often"}, []string{"17", "18"}},
	} {
		w := newMinuteJob(t, test.edits...)
		got := w.run(checkJob...)
		var lines []string
		for _, match := range regexp.MustCompile(`job\.yaml:(\d+):`).FindAllStringSubmatch(got.stderr, -1) {
			lines = append(lines, match[1])
		}
		if got.exit != exitNeedsPerson || !slices.Equal(lines, test.lines) {
			t.Errorf("%q: exit %d, want problems on lines %v:\n%s", test.edits, got.exit, test.lines, got.stderr)
		}
	}
}

func TestCheckFindsASchemaThatFitsNoRecord(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	w.send(`{"ts":1740823200000,"k":"a","v":1}`)
	w.refuse(checkJob, "every record", "epoch_millis")
}

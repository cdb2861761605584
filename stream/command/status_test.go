package command

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lakehouse.example/ingest/stream"
)

func (w *workspace) status() stream.Status {
	w.t.Helper()
	return decodeLines[stream.Status](w.t, []string{w.succeed("status", "job.yaml", "--json").stdout})[0]
}

func TestStatusOfAKnownStream(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	wantMentions(t, w.succeed("status", "job.yaml").stdout, "has not committed a batch yet", "holds nothing")
	w.send(event("10:00:00", "a", 1), event("10:01:30", "a", 1), event("10:01:31", "b", 1), "{oops")
	w.succeed(runJob...)
	waiting := event("10:02:00", "a", 1)
	w.send(waiting)
	w.send(waiting)
	before := w.fingerprint("out")
	got := w.status()
	want := stream.Status{
		Name: "minutes", BatchID: 1, Generation: 1, Lag: &stream.Lag{Files: 2, Bytes: int64(2*len(waiting) + 2)},
		Watermark: "2025-03-01T10:01:21.000Z", LatestEventTime: "2025-03-01T10:01:31.000Z", HeldBy: "input",
		NextWindowEnd: "2025-03-01T10:02:00.000Z",
		Rows:          stream.Rows{Read: 4, Malformed: 1, Written: 1}, Problems: []string{},
	}
	varying := cmpopts.IgnoreFields(want, "Source", "Sink", "Checkpoint", "LastBatch", "Position", "State",
		"RecentBatches", "Findings", "Sources", "Outputs", "Steps", "Rejects")
	if diff := cmp.Diff(want, got, varying); diff != "" || got.State[0].NumRowsTotal != 2 ||
		len(got.RecentBatches) != 2 {
		t.Errorf("status (-want +got):\n%s%+v", diff, got)
	}
	wantMentions(t, strings.Join(got.Findings, "\n"), "behind by 2 files", "dated 2025-03-01T10:02:10.000Z or later",
		"rejected 1 of 4 records: 1 malformed", ".json:4")
	if w.fingerprint("out") != before {
		t.Error("status wrote something")
	}
	w.edit("'1 minute'", "'1 hour'")
	wantMentions(t, w.succeed("status", "job.yaml").stdout, "Problems", "no longer fits", "Watermark ")
}

func TestStatusSaysWhenTheQueryKeepsNothing(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "FROM source", "FROM source WHERE k = 'A'")
	w.send(event("10:00:00", "a", 1))
	w.succeed(finalizeJob...)
	wantMentions(t, w.succeed("status", "job.yaml").stdout, "read all of its input",
		"the query kept none of the 1 record")
}

func TestSkewOfAKnownStream(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "FROM source", "FROM source WHERE v > 0")
	w.refuse([]string{"skew", "job.yaml"}, "no event")
	var events []string
	for second := range 600 {
		events = append(events, event(fmt.Sprintf("10:%02d:%02d", second/60, second%60), fmt.Sprint(second%5), 1))
	}
	// At 10:09:59 these are 4, 60 and 89 seconds behind. The last two are in a window that ended 59 seconds before.
	w.send(append(events, event("10:09:55", "0", 1), event("10:08:59", "0", 1), event("10:08:30", "0", 1),
		event("01:00:00", "filtered", 0))...)
	skew := decodeLines[stream.Skew](t, []string{w.succeed("skew", "job.yaml", "--json").stdout})[0]
	var table []string
	for i, cost := range skew.Delays {
		table = append(table,
			fmt.Sprint(cost.DelayMs/1000, skew.Partitions[0].Histogram[i], cost.Behind, cost.Dropped, cost.StateRows))
	}
	want := []string{"0 600 3 2 6", "1 0 3 2 6", "2 0 3 2 6", "5 1 2 2 6", "10 0 2 2 6", "30 0 2 2 8", "60 1 1 0 11",
		"120 1 0 0 16", "300 0 0 0 31"}
	if diff := cmp.Diff(want, table); diff != "" || skew.Events != 603 || skew.Partitions[0].MaxDisorderMs != 89_000 {
		t.Errorf("seconds, histogram, behind, dropped, state (-want +got):\n%s%+v", diff, skew)
	}
	wantMentions(t, w.succeed("skew", "job.yaml").stdout, "at most 1m29s out of order", "Recommended: delay: 2 minutes")
}

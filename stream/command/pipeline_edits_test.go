package command

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// halfwayPipe is halfwayJob with the outputs minutes and raw. The minute 10:00 is open.
func halfwayPipe(t *testing.T) *pipe {
	p := newPipe(t, "minutes", minutesOf("a"), "raw", allEvents)
	p.sendTo("a", halfwayEvents[:2]...)
	p.succeed(runJob...)
	p.sendTo("a", halfwayEvents[2:]...)
	return p
}

var halfwayEvents = []string{
	event("09:59:00", "a", 1), event("10:00:20", "a", 2), event("10:00:30", "a", 4), event("10:01:00", "a", 8),
}

func resetOutput(name string, flags ...string) []string {
	return append([]string{"reset", "job.yaml", "--output", name}, flags...)
}

// finish runs the job to its end, after which its first two outputs must be as if nothing had been edited.
func (p *pipe) finish() {
	p.t.Helper()
	p.succeed(finalizeJob...)
	p.wantRows("minutes", halfwayRows...)
	p.wantRows("raw", stored(halfwayEvents...)...)
}

const totalsOfKeys = "SELECT k, sum(v) AS total FROM a GROUP BY k"

func TestANewOutputBeginsAtTheJobsPositionAndWithholdsPartialWindows(t *testing.T) {
	t.Parallel()
	p := halfwayPipe(t)
	p.setOutput("again", minutesOf("a"))
	p.setOutput("later", allEvents)
	wantMentions(t, p.succeed("check", "job.yaml").stdout, "the output again is new")
	p.finish()
	p.wantRows("later", stored(halfwayEvents[2:]...)...)
	p.wantRows("again", halfwayRows[2])
	wantMentions(t, p.succeed("status", "job.yaml").stdout, "withholds the windows", "10:00:20")

	p.refuse(backfillJob("2025-03-01", "2025-03-02"), "--output", "again, later, minutes, raw")
	p.succeed(append(backfillJob("2025-03-01", "2025-03-02"), "--output", "again")...)
	p.wantRows("again", halfwayRows...)
}

// No output's clock saw the first record, but its window must be withheld all the same.
func TestANewOutputWithholdsWindowsOfRecordsThatOthersFilteredOut(t *testing.T) {
	t.Parallel()
	p := newPipe(t, "few", minutesOf("a WHERE k = 'b'"))
	p.sendTo("a", event("10:05:00", "a", 1), event("10:00:00", "b", 2))
	p.succeed(runJob...)
	p.setOutput("every", minutesOf("a"))
	p.sendTo("a", event("10:05:30", "a", 4), event("10:06:00", "a", 8))
	p.succeed(finalizeJob...)
	p.wantRows("every", minute("10:06", "a", 1, 8))
}

func TestANewOutputWithOtherStateWaitsForAReset(t *testing.T) {
	t.Parallel()
	for start, total := range map[string]int{"earliest": 15, "current": 12} {
		p := halfwayPipe(t)
		p.setOutput("totals", totalsOfKeys, "output_mode: update")
		before := p.fingerprint("checkpoint/offsets")
		p.refuse(runJob, "job.yaml:9:", "ingest reset --output totals --start earliest", "--start current")
		if p.fingerprint("checkpoint/offsets") != before {
			t.Error("the refused run decided a batch")
		}
		p.succeed(resetOutput("totals", "--start", start)...)
		p.succeed(resetOutput("totals", "--start", start)...)
		p.finish()
		p.wantRows("totals", fmt.Sprintf(`{"k":"a","total":%d}`, total))
		p.refuse(resetOutput("totals", "--start", start), "--keep-output or --truncate-output")
	}
}

func TestTwoNewOutputsAreEachResetInTurn(t *testing.T) {
	t.Parallel()
	p := halfwayPipe(t)
	p.setOutput("one", totalsOfKeys, "output_mode: update")
	p.setOutput("two", totalsOfKeys, "output_mode: complete")
	p.succeed(resetOutput("one", "--start", "earliest")...)
	p.refuse(runJob, "the output two is new")
	p.succeed(resetOutput("two", "--start", "earliest")...)
	p.finish()
	p.wantRows("one", `{"k":"a","total":15}`)
	p.wantRows("two", `{"k":"a","total":15}`)
}

func TestANewOutputDoesNotTakeAnotherJobsTable(t *testing.T) {
	t.Parallel()
	p := halfwayPipe(t)
	p.write("other.yaml", "name: other\nsource: {type: files, path: in/a, schema: k STRING}\n"+
		"sink: {type: delta, path: theirs}\ntrigger: once\n")
	p.succeed("run", "other.yaml")
	p.setOutput("theirs", "SELECT k FROM a")
	p.refuse(runJob, "already written by the ingest job other")
	p.refuse(resetOutput("theirs", "--start", "earliest"), "already written by the ingest job other")
}

func TestOneOutputIsRebuiltWhileTheOthersKeepTheirState(t *testing.T) {
	t.Parallel()
	p := halfwayPipe(t)
	p.setOutput("hours", minutesOf("a"))
	p.succeed(resetOutput("hours", "--start", "earliest")...)
	p.succeed(runJob...)
	p.setOutput("hours", strings.Replace(minutesOf("a"), "1 minute", "1 hour", 1))
	p.refuse(runJob, "output hours: the window changed", "ingest reset --output hours")
	p.refuse(resetOutput("hour", "--truncate-output"), `did you mean "hours"`)
	p.refuse(resetOutput("hours", "--truncate-output", "--start", "latest"), "current or earliest")
	log := p.succeed(resetOutput("hours", "--truncate-output", "--yes")...).stderr
	wantMentions(t, log, "remove 1 row; the next run puts back 2 rows", "for this output alone")
	wantMentions(t, p.succeed("status", "job.yaml").stdout, "reading again what the job has read")
	p.finish()
	p.wantRows("hours", minute("09:00", "a", 1, 1), minute("10:00", "a", 3, 14))
}

func TestSourcesAndOutputsAreRenamedAddedAndRemoved(t *testing.T) {
	t.Parallel()
	w := halfwayJob(t)
	long := `name: minutes
checkpoint: ` + minuteCheckpoint + `
sources:
  more: {type: files, path: more, format: json, schema: k STRING}
  events: {type: files, path: in, format: json, schema: "ts TIMESTAMP, k STRING, v INT", ` + timed + `}
outputs:
  keys: {query: SELECT k FROM more, sink: {type: delta, path: keys}}
  sums: {query: "` + minutesOf("events") + `", sink: {type: delta, path: out}}
`
	w.write("job.yaml", long)
	w.write("more/0.json", `{"k":"first"}`)
	w.succeed(runJob...)
	w.wantRows("keys", `{"k":"first"}`)

	w.write("job.yaml", minuteJob)
	w.succeed(finalizeJob...)
	w.wantRows("out", halfwayRows...)
}

// undoPublishing leaves the newest batch as a crash just after its decision would.
func (p *pipe) undoPublishing(tables ...string) {
	p.mustDo(os.Remove(slices.Max(p.glob("checkpoint/commits/0*"))))
	for _, table := range tables {
		p.mustDo(os.Remove(slices.Max(p.glob(table + "/_delta_log/*.json"))))
	}
}

func TestADecidedBatchIsFinishedBeforeAnOutputIsRemovedOrReset(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(p *pipe){
		"nothing": func(*pipe) {},
		"removed": func(p *pipe) { p.removeOutput("two") },
		"another reset": func(p *pipe) {
			p.succeed(resetOutput("one", "--keep-output", "--start", "current",
				"-y")...)
		},
		"reset": func(p *pipe) {
			p.succeed(resetOutput("two", "--keep-output", "--start", "current",
				"-y")...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipe(t, "one", allEvents, "two", allEvents)
			p.sendTo("a", halfwayEvents[0])
			p.sendTo("a", halfwayEvents[1])
			p.succeed(runJob...)
			p.undoPublishing("two")
			wantMentions(t, p.succeed("status", "job.yaml").stdout, "Batch 1 is decided, and not yet in every sink")
			edit(p)
			p.succeed(runJob...)
			p.wantRows("one", stored(halfwayEvents[:2]...)...)
			p.wantRows("two", stored(halfwayEvents[:2]...)...)
		})
	}
}

func TestOneLostTableHoldsAllOutputsUntilItAloneIsReset(t *testing.T) {
	t.Parallel()
	p := newPipe(t, "one", allEvents, "two", allEvents)
	p.sendTo("a", halfwayEvents[0])
	p.sendTo("a", halfwayEvents[1])
	p.succeed(runJob...)
	p.undoPublishing("two")
	p.mustDo(os.RemoveAll(p.path("one")))
	p.refuse(runJob, "ingest reset --output one")
	p.succeed(resetOutput("one", "--keep-output", "--start", "earliest", "--yes")...)
	p.succeed(runJob...)
	p.wantRows("one", stored(halfwayEvents[:2]...)...)
	p.wantRows("two", stored(halfwayEvents[:2]...)...)
}

func TestBackfillOfAJoinTakesPartnersFromOutsideTheRange(t *testing.T) {
	t.Parallel()
	const paid = "SELECT a.ts, a.k, b.v * %d AS v FROM a JOIN b " +
		"ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 30 MINUTES"
	p := newPipe(t, "paid", fmt.Sprintf(paid, 1))
	p.setSource("b", timed)
	p.sendTo("a", event("09:50:00", "early", 0), event("10:50:00", "in", 0), event("11:10:00", "after", 0))
	p.sendTo("b", event("10:05:00", "early", 1), event("11:15:00", "in", 2), event("11:20:00", "after", 4))
	p.succeed(runJob...)
	p.setOutput("paid", fmt.Sprintf(paid, 100))
	wantMentions(t, p.succeed(hours(10, 11, "--force")...).stderr, "LEAVE OUT 2025-03-01T10:39:49")

	p.sendTo("a", event("12:00:00", "none", 0))
	p.sendTo("b", event("12:00:00", "other", 0))
	p.succeed(runJob...)
	p.succeed(hours(10, 11)...)
	p.wantRows("paid",
		stored(event("09:50:00", "early", 1), event("10:50:00", "in", 200), event("11:10:00", "after", 4))...)
}

func TestBackfillOfWindowsOverWindowsAndOfRunningTotals(t *testing.T) {
	t.Parallel()
	const (
		hourly = "SELECT window.start AS w, k, count(*) AS n, sum(total) * %d AS total FROM (SELECT window, k, " +
			"sum(v) AS total FROM a GROUP BY window(ts, '1 minute'), k) GROUP BY window(window, '1 hour'), k"
		running = "SELECT ts, k, int(%d * sum(v) OVER (PARTITION BY k ORDER BY ts)) AS v FROM a"
	)
	p := newPipe(t, "hourly", fmt.Sprintf(hourly, 1), "running", fmt.Sprintf(running, 1))
	p.sendTo("a", event("09:59:00", "a", 1), event("10:00:00", "a", 2), event("10:59:59", "a", 4))
	p.sendTo("a", event("11:00:00", "a", 8), event("12:30:00", "b", 16))
	p.succeed(runJob...)
	p.setOutput("hourly", fmt.Sprintf(hourly, 10))
	p.setOutput("running", fmt.Sprintf(running, 10))
	p.succeed(hours(10, 11, "--output", "hourly")...)
	p.succeed(hours(10, 11, "--output", "running")...)
	p.wantRows("hourly", minute("09:00", "a", 1, 1), minute("10:00", "a", 2, 60), minute("11:00", "a", 1, 8))
	p.wantRows("running", stored(
		event("09:59:00", "a", 1), event("10:00:00", "a", 30), event("10:59:59", "a", 70),
		event("11:00:00", "a", 15))...)
}

func TestASourceJoinsAndLeavesAUnionWhileItsWindowsAreOpen(t *testing.T) {
	t.Parallel()
	p := newPipe(t, "minutes", minutesOf("a"))
	p.sendTo("a", event("10:00:00", "a", 1))
	p.succeed(runJob...)
	p.setSource("b", timed)
	p.setOutput("minutes", minutesOf("(SELECT * FROM a UNION ALL SELECT * FROM b)"))
	p.sendTo("b", event("10:00:01", "a", 2))
	p.succeed(runJob...)
	delete(p.sources, "b")
	p.setOutput("minutes", minutesOf("a"))
	p.sendTo("a", event("10:00:02", "a", 4))
	p.succeed(finalizeJob...)
	p.wantRows("minutes", minute("10:00", "a", 3, 7))
}

// The job is stopped with input waiting, which the new output must get once.
func TestANewOutputCatchesUpWithATopicAndATable(t *testing.T) {
	t.Parallel()
	w := newRowJob(t)
	topic := w.readFromTopic(2)
	const job = `name: both
checkpoint: checkpoint
sources:
  a: {type: kafka, brokers: %q, topics: events, format: json, schema: "k STRING, v INT", max_records_per_batch: 2}
  b: {type: delta, path: out, max_files_per_batch: 1}
outputs:
  raw: {query: SELECT v FROM a UNION ALL SELECT v FROM b, sink: {type: delta, path: raw}}
`
	w.write("both.yaml", fmt.Sprintf(job, topic.cluster.ListenAddrs()[0]))
	arrive := func(values ...int) {
		for i, v := range values {
			topic.produce(int32(i%2), event("10:00:00", "a", v))
			w.succeed(runJob...)
		}
	}
	arrive(1, 2, 4)
	w.succeed("run", "both.yaml", "--available-now")
	arrive(8, 16)
	w.write("both.yaml", readFile(t, w.path("both.yaml"))+`  total:
    query: SELECT int(sum(v)) AS v FROM (SELECT v FROM a UNION ALL SELECT v FROM b)
    output_mode: complete
    sink: {type: delta, path: total}
`)
	w.succeed("reset", "both.yaml", "--output", "total", "--start", "earliest")
	w.succeed("run", "both.yaml", "--available-now")
	w.wantRows("total", valueRows(2*31)...)
	w.wantRows("raw", valueRows(1, 2, 4, 8, 16, 1, 2, 4, 8, 16)...)
}

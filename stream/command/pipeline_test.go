package command

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/stream"
)

// pipe is a workspace whose job file is put together from parts. Its sources hold events, under in/NAME.
type pipe struct {
	*workspace
	// sources holds the further keys of each, and outputs its query and any further keys.
	sources, outputs map[string]string
	// top holds other top-level keys.
	top string
}

const (
	timed     = "watermark: {column: ts, delay: 10 seconds}"
	allEvents = "SELECT ts, k, v FROM a"
)

// minutesOf is minuteJob's query over a table, which may have a WHERE.
func minutesOf(from string) string {
	return "SELECT window.start AS w, k, count(*) AS n, sum(v) AS total FROM " + from +
		" GROUP BY window(ts, '1 minute'), k"
}

// newPipe takes pairs of an output's name and query, over the one source a.
func newPipe(t *testing.T, outputs ...string) *pipe {
	p := &pipe{workspace: newWorkspace(t), sources: map[string]string{"a": timed}, outputs: map[string]string{}}
	for pair := range slices.Chunk(outputs, 2) {
		p.setOutput(pair[0], pair[1])
	}
	return p
}

func (p *pipe) setSource(name, keys string) {
	p.sources[name] = keys
	p.save()
}

func (p *pipe) setOutput(name, query string, keys ...string) {
	p.outputs[name] = strings.Join(append([]string{"query: " + strconv.Quote(query)}, keys...), ", ")
	p.save()
}

func (p *pipe) removeOutput(name string) {
	delete(p.outputs, name)
	p.save()
}

func (p *pipe) save() {
	var text strings.Builder
	text.WriteString("name: pipe\ncheckpoint: checkpoint\n" + p.top + "sources:\n")
	for _, name := range slices.Sorted(maps.Keys(p.sources)) {
		p.write("in/"+name+"/.keep", "")
		fmt.Fprintf(&text, "  %s: {type: files, path: in/%[1]s, format: json, max_files_per_batch: 1,\n"+
			"    schema: 'ts TIMESTAMP, k STRING, v INT', %s}\n", name, p.sources[name])
	}
	text.WriteString("outputs:\n")
	for _, name := range slices.Sorted(maps.Keys(p.outputs)) {
		fmt.Fprintf(&text, "  %s: {%s, sink: {type: delta, path: %[1]s}}\n", name, p.outputs[name])
	}
	p.write("job.yaml", text.String())
}

// sendTo saves records as a source's next file.
func (p *pipe) sendTo(source string, records ...string) {
	p.t.Helper()
	p.write(fmt.Sprintf("in/%s/%04d.json", source, p.files), strings.Join(records, "\n")+"\n")
}

// wantRejects takes each as its reason, source, output and line.
func (p *pipe) wantRejects(want ...string) {
	p.t.Helper()
	type namedReject struct {
		rejectRow
		Source, Output string
	}
	var got []string
	for _, r := range decodeLines[namedReject](p.t, p.rows("checkpoint/rejects")) {
		got = append(got, fmt.Sprint(r.Reason, " ", r.Source, " ", r.Output, " ", r.Position.Line))
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		p.t.Errorf("rejects (-want +got):\n%s", diff)
	}
}

// stateOwners returns, for each stateful step, its kind and the outputs that it feeds.
func (p *pipe) stateOwners() (owners []string) {
	for _, state := range p.status().State {
		owners = append(owners, state.OperatorName+" "+state.Outputs)
	}
	slices.Sort(owners)
	return owners
}

func (p *pipe) wantState(want ...string) {
	p.t.Helper()
	if got := p.stateOwners(); !slices.Equal(got, want) {
		p.t.Errorf("the state is %q, want %q", got, want)
	}
}

func TestAFilterBeforeTheWatermarkGivesEachOutputAClockOfItsOwn(t *testing.T) {
	t.Parallel()
	p := newPipe(t, "every", minutesOf("a"), "slow", minutesOf("a WHERE k = 'slow'"))
	p.sendTo("a", event("10:00:00", "slow", 1), event("12:00:00", "fast", 2))
	p.succeed(runJob...)
	p.sendTo("a", event("10:00:30", "slow", 4))
	p.succeed(finalizeJob...)
	p.wantRows("every", minute("10:00", "slow", 1, 1), minute("12:00", "fast", 1, 2))
	p.wantRows("slow", minute("10:00", "slow", 2, 5))
	p.wantRejects("late a every 1")
}

func TestAnotherSourcesBatchesMakeNoRowLate(t *testing.T) {
	t.Parallel()
	p := newPipe(t, "first", minutesOf("a"), "second", minutesOf("b"))
	p.setSource("b", timed)
	p.sendTo("a", event("10:00:00", "a", 1))
	for _, clock := range []string{"15:00:00", "16:00:00", "17:00:00"} {
		p.sendTo("b", event(clock, "b", 1))
	}
	p.succeed(runJob...)
	p.sendTo("a", event("10:00:01", "a", 2))
	p.succeed(finalizeJob...)
	p.wantRows("first", minute("10:00", "a", 2, 3))
}

func TestStepsThatMustGiveTheSameRowsAreShared(t *testing.T) {
	t.Parallel()
	p := newPipe(t, "big", "SELECT * FROM minutes WHERE total > 2", "small", "SELECT * FROM minutes WHERE total <= 2")
	p.top = "views:\n  minutes: " + minutesOf("a") + "\n"
	p.setSource("a", timed+", dedupe: [v]")
	p.sendTo("a", event("10:00:00", "a", 1), event("10:00:01", "a", 1), event("10:00:02", "b", 4))
	wantMentions(t, p.succeed("check", "job.yaml").stdout, "Plan of big", "shared with small", "keeps")
	if got := p.counts(runJob...); got.Read != 3 || got.Duplicate != 2 {
		t.Errorf("counts %+v, want three records read once, and a duplicate for each output", got)
	}
	p.wantState("aggregate big,small", "dedupe big,small")

	// An edit that splits a shared step gives each part a copy of the state.
	p.setOutput("small", minutesOf("a WHERE v < 16"))
	p.sendTo("a", event("10:00:03", "a", 16), event("10:00:04", "b", 8), event("10:00:05", "b", 4))
	p.succeed(runJob...)
	p.wantState("aggregate big", "aggregate small", "dedupe big,small")
	p.succeed(finalizeJob...)
	p.wantRows("big", minute("10:00", "a", 2, 17), minute("10:00", "b", 2, 12))
	p.wantRows("small", minute("10:00", "a", 1, 1), minute("10:00", "b", 2, 12))
}

func TestAggregatesThatDifferOnlyInTheirFiltersKeepTheirOwnState(t *testing.T) {
	t.Parallel()
	odd := minutesOf("a WHERE v % 2 = 1")
	even := minutesOf("a WHERE v % 2 = 0")
	p := newPipe(t, "both", odd+" UNION ALL "+even)
	p.sendTo("a", event("10:00:00", "a", 1), event("10:00:00", "a", 2))
	p.succeed(runJob...)
	p.setOutput("both", even+" UNION ALL "+odd)
	p.sendTo("a", event("10:00:01", "a", 11), event("10:00:01", "a", 100))
	p.succeed(finalizeJob...)
	p.wantRows("both", minute("10:00", "a", 2, 12), minute("10:00", "a", 2, 102))
}

func TestARecordIsBadOnlyForTheOutputsThatReadItsFault(t *testing.T) {
	t.Parallel()
	p := newPipe(t, "keys", "SELECT k FROM a", "sums", "SELECT v FROM a", "shares", "SELECT 10 div v AS v FROM a")
	p.sendTo("a", event("10:00:00", "a", 5), `{"ts":"2025-03-01T10:00:01Z","k":"b","v":"many"}`,
		event("10:00:02", "c", 0), "{broken")
	batches := p.batches(runJob...)
	p.wantRows("keys", `{"k":"a"}`, `{"k":"b"}`, `{"k":"c"}`)
	p.wantRows("sums", valueRows(5, 0)...)
	p.wantRows("shares", valueRows(2)...)
	p.wantRejects("malformed a keys 4", "malformed a sums 4", "malformed a shares 4",
		"malformed a sums 2", "malformed a shares 2", "error a shares 3")
	if shares := batches[0].Outputs[1]; shares.Rows != (stream.Rows{Read: 4, Malformed: 2, Error: 1, Written: 1}) {
		t.Errorf("the report has %+v", shares)
	}

	// A ratio counts for each output, and then holds them all.
	p.sendTo("a", goodAndBad(80, 20, event("10:00:02", "c", 0))...)
	p.refuse(runJob, "output shares: 20 of the batch's 100 records")
	p.wantRows("sums", valueRows(5, 0)...)
}

func TestBadGraphsAreRefusedWithTheirLine(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ edits, mentions []string }{
		"a cycle": {
			[]string{"sources:", "views:\n  x: SELECT * FROM y\n  y: SELECT * FROM x\nsources:", "FROM a", "FROM x"},
			[]string{"job.yaml:5:", "y reads x reads y"},
		},
		"an unknown name": {[]string{"FROM a", "FROM orders"}, []string{"job.yaml:7:", "orders"}},
		"a doubled name": {
			[]string{"sources:", "views:\n  A: SELECT 1 AS x FROM a\nsources:"}, []string{"job.yaml:", "rename one"},
		},
		"two outputs into one table": {[]string{"path: two", "path: one"}, []string{"job.yaml:8:", "one"}},
		"a source that nothing reads": {
			[]string{"outputs:", "  b: {type: rate}\noutputs:"},
			[]string{"job.yaml:6:", "no output reads the source b"},
		},
		"no checkpoint": {[]string{"checkpoint: checkpoint\n", ""},
			[]string{"checkpoint", "_checkpoints/pipe"}},
		"a watermark at the top": {[]string{"sources:", timed + "\nsources:"}, []string{"job.yaml:3:", "watermark"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipe(t, "one", allEvents, "two", "SELECT k FROM a")
			p.sendTo("a", event("10:00:00", "a", 1))
			p.edit(test.edits...)
			p.refuse(runJob, test.mentions...)
			p.refuse([]string{"check", "job.yaml"}, test.mentions...)
			if p.fingerprint("checkpoint")+p.fingerprint("one") != "" {
				t.Error("the refused job wrote something")
			}
		})
	}
}

func TestAViewHasAnEventTimeOfItsOwn(t *testing.T) {
	t.Parallel()
	p := newPipe(t, "minutes", minutesOf("readings"))
	p.top = `views:
  readings:
    query: SELECT ts - make_dt_interval(0, 0, age) AS ts, k, v FROM a LATERAL VIEW explode(array(0, 1)) AS age
    watermark: {column: ts, delay: 1 minute}
    dedupe: [ts, "lower(k)"]
`
	p.setSource("a", "")
	p.sendTo("a", event("10:01:00", "a", 1), event("10:02:00", "A", 2))
	p.sendTo("a", event("10:04:00", "a", 4))
	p.succeed(runJob...)
	p.wantRows("minutes", minute("10:00", "a", 1, 1), minute("10:01", "a", 1, 1), minute("10:02", "A", 1, 2))
}

func TestStatusAndSkewKnowEachSourceAndOutput(t *testing.T) {
	t.Parallel()
	both := minutesOf("(SELECT * FROM a UNION ALL SELECT * FROM b)")
	p := newPipe(t, "both", both, "raw", allEvents)
	p.setSource("b", timed)
	p.sendTo("a", event("11:00:00", "a", 1))
	p.sendTo("b", event("10:00:30", "b", 1), event("10:00:00", "b", 1))
	p.succeed(runJob...)
	p.sendTo("b", event("10:00:31", "b", 1))

	status := p.status()
	first, second := status.Outputs[0], status.Outputs[1]
	if first.HoldingSource != "b" || first.Watermark != "2025-03-01T10:00:20.000Z" || first.Rows.Read != 3 ||
		second.Rows != (stream.Rows{Read: 1, Written: 1}) {
		t.Errorf("outputs %+v", status.Outputs)
	}
	if status.Sources[0].Lag.Files != 0 || status.Sources[1].Lag.Files != 1 {
		t.Errorf("sources %+v", status.Sources)
	}
	wantMentions(t, p.succeed("status", "job.yaml").stdout, "Source b", "Output raw", "b holds it back")

	p.refuse([]string{"skew", "job.yaml"}, "--source: a, b")
	wantMentions(t, p.succeed("skew", "job.yaml", "--source", "b").stdout, "3 events, at most 30s out of order")
}

func TestTheConsoleNamesEachOutputAndAReportHasTheWatermarkThatCounts(t *testing.T) {
	t.Parallel()
	p := newPipe(t, "minutes", minutesOf("a"), "raw", allEvents)
	p.edit("delta, path: minutes", "console", "delta, path: raw", "console")
	p.sendTo("a", event("10:00:00", "a", 1), event("10:01:30", "a", 2))
	got := p.succeed(append(runJob, "--json")...)
	wantMentions(t, got.stderr, "Output: raw\nBatch: 0\n", "Output: minutes\nBatch: 1\n")
	wantMentions(t, got.stdout, `"eventTime":{"watermark":"2025-03-01T10:01:20.000Z"}`)
}

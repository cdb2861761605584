package command

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"lakehouse.example/ingest/stream"
)

// shop is a job over orders and payments, whose times are seconds since 1970.
type shop struct{ *workspace }

const (
	shopWatermark = ", watermark: {column: ts, delay: 0s}"
	paidInAMinute = "p.id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL 1 MINUTE"
	ordersAndPaid = "SELECT o.id, p.v FROM orders o LEFT JOIN payments p ON " + paidInAMinute
)

func newShop(t *testing.T, query string) shop {
	t.Parallel()
	s := shop{newWorkspace(t)}
	s.makeFolder("orders")
	s.makeFolder("payments")
	s.define(query)
	return s
}

// define writes the job file. edits are pairs of a text, whose last occurrence is replaced, and its replacement.
func (s shop) define(query string, edits ...string) {
	text := "name: shop\nsources:\n"
	for _, name := range []string{"orders", "payments"} {
		if strings.Contains(query, name) {
			text += fmt.Sprintf("  %s: {type: files, path: %[1]s, format: json, max_files_per_batch: 1, "+
				"schema: 'id BIGINT, ts TIMESTAMP, v INT'%s}\n", name, shopWatermark)
		}
	}
	text += fmt.Sprintf("query: %q\nsink: {type: delta, path: out}\nrejects: {path: rejects}\n", query)
	for edit := range slices.Chunk(edits, 2) {
		at := strings.LastIndex(text, edit[0])
		text = text[:at] + edit[1] + text[at+len(edit[0]):]
	}
	s.write("job.yaml", text)
}

// send writes one file. Each record is its id, ts and v, as JSON with spaces between.
func (s shop) send(source string, records ...string) {
	var lines strings.Builder
	for _, record := range records {
		fields := append(strings.Fields(record), "null")
		fmt.Fprintf(&lines, `{"id":%s,"ts":%s,"v":%s}`+"\n", fields[0], fields[1], fields[2])
	}
	s.write(fmt.Sprintf("%s/%04d.json", source, s.files), lines.String())
}

// pass moves both watermarks, with an order and a payment that match nothing.
func (s shop) pass(seconds int) {
	s.send("orders", fmt.Sprint("-1 ", seconds))
	s.send("payments", fmt.Sprint("-2 ", seconds))
}

// batches runs the job over the input that is there.
func (s shop) batches(flags ...string) (all []stream.Progress) {
	s.t.Helper()
	for line := range strings.Lines(s.succeed(slices.Concat(runJob, flags, []string{"--json"})...).stdout) {
		var batch stream.Progress
		if err := json.Unmarshal([]byte(line), &batch); err != nil {
			s.t.Fatal(err)
		}
		all = append(all, batch)
	}
	return all
}

// wantSaid checks what a command prints, wherever its lines break.
func (s shop) wantSaid(command string, mentions ...string) {
	s.t.Helper()
	got := s.succeed(command, "job.yaml")
	said := strings.Join(strings.Fields(got.stdout+got.stderr), " ")
	for _, mention := range mentions {
		if !strings.Contains(said, mention) {
			s.t.Errorf("%s does not say %q:\n%s%s", command, mention, got.stdout, got.stderr)
		}
	}
}

func totalOf(batches []stream.Progress) (total stream.Rows) {
	for _, batch := range batches {
		total = total.Plus(batch.Rows)
	}
	return total
}

func TestAMatchOutlivesItsPartnerAndARestart(t *testing.T) {
	s := newShop(t, ordersAndPaid)
	s.send("orders", "1 100")
	s.batches()
	s.send("payments", "1 105 7")
	s.batches()
	s.pass(120)
	batches := s.batches()
	state := batches[len(batches)-1].StateOperators[0]
	if state.NumRowsRemoved != 1 {
		t.Fatalf("the payment alone should have been freed: %+v", state)
	}
	s.pass(170)
	s.batches()
	s.wantRows("out", `{"id":1,"v":7}`)
}

func TestJoinedWindowsCloseInABatchWithoutInput(t *testing.T) {
	s := newShop(t, `WITH o AS (SELECT window, count(*) AS n FROM orders GROUP BY window(ts, '1 minute')),
		p AS (SELECT window, count(*) AS n FROM payments GROUP BY window(ts, '1 minute'))
		SELECT o.n AS ordered, p.n AS paid FROM o JOIN p USING (window)`)
	s.send("orders", "1 10", "2 20", "3 60")
	s.send("payments", "1 30", "3 60")
	batches := s.batches()
	last := batches[len(batches)-1]
	if last.NumInputRows != 0 || last.Rows.Written != 1 || last.StateOperators[2].NumRowsTotal != 0 {
		t.Errorf("the last batch should write the row, and keep nothing of it: %+v", last)
	}
	s.wantRows("out", `{"ordered":2,"paid":1}`)
}

func TestAMatchOnTheBoundIsNotLateForTheWindowAfterIt(t *testing.T) {
	s := newShop(t, "SELECT count(*) AS n FROM orders o JOIN payments p ON "+paidInAMinute+
		" GROUP BY window(o.ts, '10 seconds')")
	s.send("orders", "1 9.999")
	s.pass(30)
	s.pass(69)
	s.pass(69)
	s.batches()
	s.send("payments", "1 69.999")
	s.pass(200)
	if total := totalOf(s.batches()); total.Late != 0 {
		t.Errorf("rows %+v", total)
	}
	s.wantRows("out", `{"n":1}`)
}

func TestSilenceHoldsAnUnmatchedRowUntilTheIdleTimeout(t *testing.T) {
	s := newShop(t, ordersAndPaid)
	s.send("orders", "1 100")
	s.send("payments", "2 90")
	s.batches()
	s.wantRows("out")
	s.wantSaid("status", "no row is final", "payments holds it back", "idle_timeout")
	const idle = "delay: 0s, idle_timeout: 1ms}"
	s.define(ordersAndPaid, "delay: 0s}", idle, "delay: 0s}", idle)
	for range 2 {
		s.batches()
		s.wantRows("out", `{"id":1,"v":null}`)
	}
}

func TestANullKeyMatchesNothing(t *testing.T) {
	s := newShop(t, ordersAndPaid)
	s.send("orders", "null 100")
	s.send("payments", "null 100 7")
	s.batches()
	s.pass(200)
	s.batches()
	s.pass(210)
	s.batches()
	s.wantRows("out", `{"id":null,"v":null}`)
}

func TestOnlyOneSideHasAWatermark(t *testing.T) {
	s := newShop(t, ordersAndPaid)
	s.define(ordersAndPaid, shopWatermark, "")
	s.refuse(runJob, "could never be sure", "right side has no watermark")
	s.define(strings.Replace(ordersAndPaid, "LEFT ", "", 1), shopWatermark, "")
	s.wantSaid("check", "left side (orders) only grows", "right side (payments) only grows")
}

func TestCheckStatesHowLongAJoinKeepsRows(t *testing.T) {
	s := newShop(t, ordersAndPaid)
	s.wantSaid("check", "(right.ts <= (left.ts + INTERVAL '01' MINUTE))",
		"each left row until the watermark is 1 minute past ts",
		"each right row until the watermark passes ts")
	s.define("SELECT o.id FROM orders o JOIN payments p ON p.id = o.id AND p.ts >= o.ts")
	s.wantSaid("check", "each left row for good", "left side (orders) only grows")
}

func TestALateRowOfAJoinIsRejectedOnce(t *testing.T) {
	s := newShop(t, "SELECT a.id FROM orders a JOIN orders b ON a.id = b.id AND a.ts = b.ts")
	s.send("orders", "1 100")
	s.batches()
	s.send("orders", "2 100", "3 101")
	s.batches()
	s.wantRows("out", `{"id":1}`, `{"id":3}`)
	if rejects := s.rows("rejects"); len(rejects) != 1 || !strings.Contains(rejects[0], `"reason":"late"`) {
		t.Errorf("rejects: %v", rejects)
	}
}

func TestARowThatJoinsInOneOfItsWindowsIsNotRejected(t *testing.T) {
	s := newShop(t, `SELECT id, unix_seconds(w.end) AS until
		FROM (SELECT id, window(ts, '20 seconds', '10 seconds') AS w FROM orders)
		JOIN (SELECT id, window(ts, '20 seconds', '10 seconds') AS w FROM payments) USING (id, w)`)
	s.pass(110)
	s.batches()
	s.send("orders", "1 105", "2 95")
	s.send("payments", "1 115")
	if total := totalOf(s.batches()); total.Late != 1 {
		t.Errorf("only order 2 is late for all of its windows: %+v", total)
	}
	s.wantRows("out", `{"id":1,"until":120}`)
}

func TestASourceFarAheadWaitsAndLosesNoRow(t *testing.T) {
	const hour = 3600
	s := newShop(t, "SELECT o.id FROM orders o JOIN payments p ON "+paidInAMinute)
	var want []string
	for id := range 12 {
		s.send("payments", fmt.Sprint(id, " ", id*hour+30))
		if id%4 == 3 {
			s.send("orders", fmt.Sprint(id-1, " ", (id-1)*hour), fmt.Sprint(id, " ", id*hour))
			want = append(want, fmt.Sprintf(`{"id":%d}`, id-1), fmt.Sprintf(`{"id":%d}`, id))
		}
	}
	batches, waits := s.batches(), 0
	for _, batch := range batches {
		if orders := batch.Sources[0]; orders.WaitsFor == "payments" && orders.NumInputRows == 0 {
			waits++
		}
	}
	if total := totalOf(batches); waits == 0 || total.Late != 0 {
		t.Errorf("orders waited in %d batches; rows %+v", waits, total)
	}
	s.wantRows("out", want...)
}

func TestAHotKeyStreamsOutInBoundedMemory(t *testing.T) {
	// Each pair has two texts of 200 bytes, so all pairs at once would take 400 MB.
	const query = `WITH o AS (SELECT *, lpad(string(v), 200, '0') AS note FROM orders),
		p AS (SELECT *, lpad(string(v), 200, '0') AS note FROM payments)
		SELECT length(concat(o.note, p.note)) AS size FROM o JOIN p ON ` + paidInAMinute
	s := newShop(t, query)
	s.define(query, "sink:", "memory_limit: 4MB\nsink:")
	var records []string
	for v := range 1000 {
		records = append(records, fmt.Sprint("1 100 ", v))
	}
	s.send("orders", records...)
	s.send("payments", records...)
	if peak := s.peakMegabytes(runJob...); peak > 250 {
		t.Errorf("the run took %d MB", peak)
	}
	var shown struct{ NumRecords int }
	err := json.Unmarshal([]byte(s.succeed("table", "show", "--json", "out").stdout), &shown)
	if err != nil || shown.NumRecords != 1_000_000 {
		t.Errorf("%d rows, %v", shown.NumRecords, err)
	}
}

// peakMegabytes runs ingest, and returns the most memory that it held.
func (s shop) peakMegabytes(args ...string) int64 {
	cmd := s.command(args...)
	if output, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%v\n%s", err, output)
	}
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		return peak >> 20
	}
	return peak >> 10
}

func TestATopNKeepsNRowsForEachKey(t *testing.T) {
	s := newShop(t, `SELECT id, v FROM orders
		QUALIFY row_number() OVER (PARTITION BY window(ts, '1 hour'), id ORDER BY v DESC) <= 2`)
	for file := range 3 {
		var records []string
		for i := range 500 {
			records = append(records, fmt.Sprint(i%2, " 100 ", file*500+i))
		}
		s.send("orders", records...)
		for _, batch := range s.batches() {
			if held := batch.StateOperators[0].NumRowsTotal; held != 4 {
				t.Errorf("batch %d keeps %d rows", batch.BatchID, held)
			}
		}
	}
	s.batches("--finalize")
	s.wantRows("out", `{"id":0,"v":1498}`, `{"id":0,"v":1496}`, `{"id":1,"v":1499}`, `{"id":1,"v":1497}`)
}

func TestAJoinFreesItsRowsAsTheWatermarkMoves(t *testing.T) {
	s := newShop(t, strings.Replace(ordersAndPaid, "LEFT", "FULL", 1))
	// Memory is given back some thousands of rows at a time.
	const files, perFile = 24, 3000
	for file := range files {
		var records []string
		for i := range perFile {
			records = append(records, fmt.Sprint(file*perFile+i, " ", file*perFile+i))
		}
		s.send("orders", records...)
		s.send("payments", records...)
	}
	batches := s.batches()
	var early int64
	for _, batch := range batches[:files/3] {
		early = max(early, batch.StateOperators[0].MemoryUsedBytes)
	}
	for _, batch := range batches {
		// A batch's own rows stay, and a minute of the orders before them.
		state := batch.StateOperators[0]
		if state.NumRowsTotal > 2*perFile+62 || state.MemoryUsedBytes > early*3/2 {
			t.Errorf("batch %d: %+v, and at first %d bytes", batch.BatchID, state, early)
		}
	}
	if total := totalOf(batches); total.Written != files*perFile {
		t.Errorf("rows %+v", total)
	}
}

func TestASharedStepKeepsItsRowsWhenTheOutputThatJoinsItGoes(t *testing.T) {
	const (
		view = "views: {ranked: 'SELECT id, ts, v, row_number() OVER (ORDER BY ts) AS n FROM orders'}\noutputs:\n"
		join = "  joined: {sink: {type: delta, path: joined},\n" +
			"    query: 'SELECT a.id, b.v, b.n FROM orders a JOIN ranked b ON a.id <=> b.id AND a.ts = b.ts'}\n"
		plain = "  plain: {sink: {type: delta, path: out}, query: 'SELECT * FROM ranked'}\n"
	)
	s := newShop(t, "orders")
	sources, _, _ := strings.Cut(readFile(t, s.path("job.yaml")), "query:")
	s.write("job.yaml", sources+"checkpoint: checkpoint\nrejects: {path: rejects}\n"+view+join+plain)
	s.send("orders", "1 100 7")
	if states := s.batches()[0].StateOperators; len(states) != 2 {
		t.Fatalf("the outputs should share the window function: %+v", states)
	}
	s.write("job.yaml", sources+"checkpoint: checkpoint\nrejects: {path: rejects}\n"+view+plain)
	s.batches("--finalize")
	s.wantRows("out", `{"id":1,"ts":"1970-01-01T00:01:40.000000Z","v":7,"n":1}`)
}

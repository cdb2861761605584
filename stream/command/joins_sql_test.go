package command

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// Each way to write a bound must free the order, since only then is one without a payment written.
func TestABoundInTimeIsFoundHoweverItIsWritten(t *testing.T) {
	t.Parallel()
	const unpaid = "SELECT o.id FROM orders o LEFT ANTI JOIN payments p ON p.id = o.id AND "
	const byMinute = "(SELECT *, window(ts, '1 minute') AS w FROM %s)"
	queries := []string{
		unpaid + "p.ts >= o.ts AND p.ts <= o.ts + interval 1 minute",
		unpaid + "o.ts BETWEEN p.ts - INTERVAL '1' MINUTE AND p.ts",
		unpaid + "p.ts < INTERVAL '1 minute' + o.ts",
		unpaid + "p.ts < o.ts + INTERVAL '0 00:01:00' DAY TO SECOND",
		unpaid + "p.ts < o.ts + INTERVAL 30 SECONDS * 2",
		unpaid + "p.ts < o.ts + make_dt_interval(0, 0, 1, 0)",
		unpaid + "NOT p.ts > o.ts + INTERVAL 1 MINUTE",
		unpaid + "p.ts - o.ts BETWEEN INTERVAL 0 SECONDS AND INTERVAL 1 MINUTE",
		unpaid + "p.ts < timestampadd(MINUTE, 1, o.ts)",
		unpaid + "p.ts < date_add(SECOND, 60, o.ts)",
		unpaid + "timestampdiff(SECOND, o.ts, p.ts) BETWEEN 0 AND 60",
		unpaid + "abs(unix_timestamp(p.ts) - unix_timestamp(o.ts)) <= 60",
		unpaid + "(unix_timestamp(p.ts) - unix_timestamp(o.ts)) / 60 <= 1",
		unpaid + "CAST(p.ts AS LONG) - CAST(o.ts AS LONG) < 60",
		unpaid + "CAST(p.ts AS DOUBLE) - CAST(o.ts AS DOUBLE) < 60.5",
		unpaid + "unix_millis(p.ts) < unix_millis(o.ts) + 60 * 1000",
		unpaid + "date_trunc('minute', p.ts) = date_trunc('minute', o.ts)",
		unpaid + "to_date(p.ts) = to_date(o.ts) AND p.v < 9",
		unpaid + "p.ts < date_add(o.ts, 1) AND p.v < 9",
		"SELECT id FROM orders o WHERE NOT EXISTS " +
			"(SELECT * FROM payments WHERE id = o.id AND ts < o.ts + INTERVAL 1 MINUTE)",
		"SELECT o.id FROM orders o LEFT OUTER JOIN payments p ON " + paidInAMinute + " WHERE p.id IS NULL",
		"SELECT id FROM " + fmt.Sprintf(byMinute+" ANTI JOIN "+byMinute, "orders", "payments") + " USING (id, w)",
		"SELECT id FROM (SELECT id, window FROM orders GROUP BY id, window(ts, '1 minute')) NATURAL LEFT JOIN " +
			"(SELECT id, window, 1 AS paid FROM payments GROUP BY id, window(ts, '1 minute')) WHERE paid IS NULL",
		"WITH o AS (SELECT id, ts + INTERVAL 1 MINUTE AS due FROM orders), p (paid, paidAt) AS " +
			"(SELECT id, ts FROM payments) SELECT id FROM o ANTI JOIN p ON paid = id AND paidAt <= due",
	}
	for i, query := range queries {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Log(query)
			s := newShop(t, query)
			s.send("orders", "1 60", "2 60", "3 900000")
			s.send("payments", "1 90 1", "2 200 9", "4 900000 1")
			s.batches()
			s.wantRows("out", `{"id":2}`)
		})
	}
}

func TestABoundOnAComputedEventTime(t *testing.T) {
	const query = "SELECT o.id FROM orders o ANTI JOIN payments p ON p.id = o.id AND p.at <= o.at + INTERVAL 1 MINUTE"
	s := newShop(t, query)
	const computed = "column: at, expression: timestamp_seconds(v),"
	s.define(query, "column: ts,", computed, "column: ts,", computed)
	s.send("orders", "1 null 60", "2 null 60", "3 null 900")
	s.send("payments", "1 null 90", "2 null 900")
	s.batches()
	s.wantRows("out", `{"id":2}`)
}

func TestJoinKeysCompareAsInSpark(t *testing.T) {
	t.Parallel()
	// Each case has the types of both keys, the values of both, and the pairs that match.
	cases := [][5]string{
		{"INT", "BIGINT", "1 -1 0", "4294967297 -1 null", "1-1"},
		{"INT", "DECIMAL(12,2)", "1 2", "1.00 2.01", "0-0"},
		{"DECIMAL(5,1)", "DECIMAL(38,4)", "1.5 2.5", "2.5000 1.5001", "1-0"},
		{"STRING", "BIGINT", `"01" "2"`, "1 3", "0-0"},
		{"DOUBLE", "DOUBLE", `0.0 "NaN" 1`, `-0.0 "NaN" null`, "0-0 1-1"},
		{"FLOAT", "DOUBLE", `-0.0 "NaN" 0.1 0.5`, `0.0 "NaN" 0.1 0.5`, "0-0 1-1 3-3"},
		{"ARRAY<DOUBLE>", "ARRAY<DOUBLE>", "[0.0,null] [1]", "[-0.0,null] [1,1]", "0-0"},
		{"ARRAY<INT>", "ARRAY<BIGINT>", "[1] [2]", "[2] [3]", "1-0"},
		{"STRUCT<a:INT>", "STRUCT<a:BIGINT>", `{"a":null} {"a":1}`, `{"a":null} null`, "0-0"},
		{"DATE", "TIMESTAMP", `"2025-01-01" "2025-01-02"`, `"2025-01-01T00:00:00Z" "2025-01-02T00:00:01Z"`, "0-0"},
	}
	for _, c := range cases {
		t.Run(c[0]+" and "+c[1], func(t *testing.T) {
			const query = "SELECT concat(o.v, '-', p.v) AS pair FROM orders o JOIN payments p USING (id)"
			s := newShop(t, query)
			s.define(query, "'id BIGINT", "'ID "+c[1], "'id BIGINT", "'id "+c[0], "'ID ", "'id ")
			// The orders come back from the checkpoint.
			for side, source := range []string{"orders", "payments"} {
				var records []string
				for v, key := range strings.Fields(c[2+side]) {
					records = append(records, fmt.Sprint(key, " 100 ", v))
				}
				s.send(source, records...)
				s.batches()
			}
			var want []string
			for pair := range strings.FieldsSeq(c[4]) {
				want = append(want, `{"pair":"`+pair+`"}`)
			}
			s.wantRows("out", want...)
		})
	}
}

// The edit is taken from the refusal, and put where the query has a comment.
func TestARefusalNamesAnEditThatMakesTheQueryRun(t *testing.T) {
	t.Parallel()
	const (
		bound     = `condition: (AND .*)`
		partition = `add (.*) to PARTITION BY`
		counts    = "(SELECT id, window AS w, count(*) AS n FROM %s GROUP BY id, window(ts, '1 minute'))"
		renamed   = "(SELECT id, v, ts AS placed FROM orders)"
	)
	counted := fmt.Sprintf(counts, "orders")
	alsoCounted := fmt.Sprintf(counts, "payments")
	cases := []struct{ query, reason, edit string }{
		{"SELECT o.id FROM orders o LEFT JOIN payments p ON p.id = o.id /**/", "how late a partner", bound},
		{"SELECT o.id FROM orders o RIGHT JOIN payments p ON p.id = o.id /**/", "right rows", bound},
		{"SELECT o.id FROM orders o FULL JOIN payments p ON p.id = o.id /**/", "how late a partner", bound},
		{"SELECT o.id FROM " + renamed + " o ANTI JOIN payments ON payments.id = o.id /**/", "left rows", bound},
		{"SELECT id FROM orders o WHERE NOT EXISTS (SELECT 1 FROM payments p WHERE p.id = o.id /**/)", "never", bound},
		{"SELECT o.n FROM " + counted + " o LEFT JOIN " + alsoCounted + " p ON o.id = p.id /**/", "never", bound},
		{"SELECT rank() OVER (PARTITION BY id /*,*/ ORDER BY v) AS r FROM orders", "may come before", partition},
		{"SELECT lead(v) OVER (PARTITION BY id /*,*/ ORDER BY ts) AS r FROM orders", "yet to come", partition},
		{"SELECT rank() OVER (PARTITION BY id /*,*/ ORDER BY v) AS r FROM " + renamed, "may come before", partition},
		{"SELECT rank() OVER (PARTITION BY id /*,*/ ORDER BY n) AS r FROM " + counted, "never be final", partition},
		{
			"SELECT rank() OVER (PARTITION BY id /*,*/ ORDER BY count(*)) AS r FROM orders " +
				"GROUP BY id, window(ts, '1 minute')", "never be final", partition,
		},
		{
			"SELECT rank() OVER (PARTITION BY o.id /*,*/ ORDER BY p.v) AS r FROM orders o RIGHT JOIN payments p ON " +
				paidInAMinute, "never be final", partition,
		},
		{
			"SELECT count(*) AS n FROM orders o JOIN payments p ON " + paidInAMinute + " GROUP BY o.id /*,*/",
			"no group could ever close", `add (window\(.*?\)) or`,
		},
		{
			"SELECT sum(n) AS n FROM " + counted + " GROUP BY id /*,*/",
			"no group could ever close", `add (window\(.*?hour'\)) or`,
		},
	}
	for i, c := range cases {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			s := newShop(t, c.query)
			s.send("orders", "1 60 1")
			s.send("payments", "1 60 1", "2 60 1")
			s.send("orders", "3 61 1")
			refusal := s.run(runJob...)
			edit := regexp.MustCompile(c.edit).FindStringSubmatch(refusal.stderr)
			if refusal.exit != exitNeedsPerson || !strings.Contains(refusal.stderr, c.reason) || edit == nil {
				t.Fatalf("exit %d\n%s", refusal.exit, refusal.stderr)
			}
			s.define(strings.NewReplacer("/**/", edit[1], "/*,*/", ", "+edit[1]).Replace(c.query))
			if total := totalOf(s.batches("--finalize")); total.Written == 0 {
				t.Errorf("with %s, nothing is written", edit[1])
			}
		})
	}
}

func TestRunningAggregatesOfEarlierRowsSurviveRestarts(t *testing.T) {
	s := newShop(t, `SELECT sum(v) OVER (ORDER BY ts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before,
		sum(v) OVER (ORDER BY ts) AS total FROM orders`)
	for _, record := range []string{"1 10 1", "1 20 2", "1 30 4"} {
		s.send("orders", record)
		s.batches()
	}
	s.wantRows("out", `{"before":null,"total":1}`, `{"before":1,"total":3}`, `{"before":3,"total":7}`)
}

// The examples of stream-stream joins in Spark's Structured Streaming guide.
func TestSparksExamplesOfJoins(t *testing.T) {
	t.Parallel()
	const clicked, unclicked = `{"impressionAdId":1}`, `{"impressionAdId":2}`
	for kind, want := range map[string][]string{
		"INNER": {clicked, clicked}, "LEFT OUTER": {clicked, clicked, unclicked}, "LEFT SEMI": {clicked},
		"RIGHT OUTER": {clicked, clicked, `{"impressionAdId":null}`},
		"FULL OUTER":  {clicked, clicked, unclicked, `{"impressionAdId":null}`},
	} {
		t.Run(kind, func(t *testing.T) {
			s := newShop(t, `WITH impressions AS (SELECT id AS impressionAdId, ts AS impressionTime FROM orders),
				clicks AS (SELECT id AS clickAdId, ts AS clickTime FROM payments)
				SELECT impressionAdId FROM impressions `+kind+` JOIN clicks ON clickAdId = impressionAdId AND
				clickTime >= impressionTime AND clickTime <= impressionTime + interval 1 hour`)
			s.send("orders", "1 0", "2 0")
			s.send("payments", "1 0", "1 3600", "2 3601")
			s.batches("--finalize")
			s.wantRows("out", want...)
		})
	}
}

func TestAnInnerJoinFeedsAnAggregateInUpdateMode(t *testing.T) {
	const query = "SELECT unix_seconds(window.start) AS since, sum(p.v) AS paid FROM orders o JOIN payments p ON " +
		paidInAMinute + " GROUP BY window(o.ts, '10 seconds')"
	s := newShop(t, query)
	s.define(query, "sink: {", "output_mode: update\nsink: {key: [since], ")
	s.send("orders", "1 5")
	s.send("payments", "1 6 1")
	s.pass(60)
	s.batches()
	s.wantRows("out", `{"since":0,"paid":1}`)
	s.send("payments", "1 65 2")
	s.batches()
	s.wantRows("out", `{"since":0,"paid":3}`)
}

func TestABoundOfADayHoldsOverAClockChange(t *testing.T) {
	const query = "SELECT o.id FROM orders o JOIN payments p ON p.id = o.id " +
		"AND p.ts BETWEEN o.ts AND o.ts + INTERVAL 1 DAY"
	s := newShop(t, query)
	s.define(query, "sink:", "timezone: Europe/Berlin\nsink:")
	// The day after noon on 25 October 2025 lasts 25 hours there.
	const noon, hour = 1_761_386_400, 3600
	s.send("orders", fmt.Sprint("1 ", noon))
	s.pass(noon + 24*hour + 1)
	s.batches()
	s.send("payments", fmt.Sprint("1 ", noon+25*hour), fmt.Sprint("1 ", noon+25*hour+1))
	s.batches()
	s.wantRows("out", `{"id":1}`)
}

package command

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func asLines(query string, flags ...string) []string {
	return append([]string{"sql", query, "--format", "jsonl"}, flags...)
}

func TestSQLWithoutATable(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.wantOutput([]string{"sql", "SELECT 1 + 1 AS n, 'a', 'a'"}, "n  a  a\n-  -  -\n2  a  a\n")
	w.wantOutput([]string{"sql", "VALUES (1, NULL), (2, 'x,y')", "--format", "csv"}, "col1,col2\n1,\n2,\"x,y\"\n")
	w.wantOutput(asLines("SELECT hour(TIMESTAMP '2025-01-01 00:00:00Z') AS h", "--timezone", "Asia/Tokyo"),
		"{\"h\":9}\n")
	piped := w.command(asLines("-")...)
	piped.Stdin = strings.NewReader("-- a comment\nSELECT make_interval(0, 14) AS i;\n")
	if out, err := piped.Output(); err != nil || string(out) != "{\"i\":\"1 years 2 months\"}\n" {
		t.Errorf("from standard input: %s, %v", out, err)
	}
	w.refuse(asLines("SELECT 1,\n  lengthh('a')"), `"length"`, "\n    lengthh('a')\n    ^")
	w.refuse(asLines("SELECT 1 / id FROM range(2)"), "[DIVIDE_BY_ZERO]")
	w.refuse(asLines("SELECT * FROM orders"), "delta.`lake/orders`")
	w.refuse(asLines("SELECT *"), "no columns")
	w.refuse([]string{"sql", "SELECT 1, 1", "--format", "parquet"}, "two columns named 1")
}

func TestSQLOverATableAtAnyVersion(t *testing.T) {
	t.Parallel()
	w := newCopyJob(t, "")
	w.copyBatch(keyed("a", 1), keyed("b", 2))
	first := w.glob("out/*.parquet")[0]
	w.copyBatch(keyed("a", 30))
	w.mustDo(os.Chtimes(w.glob("out/_delta_log/*0.json")[0], time.Time{}, time.Date(2025, 3, 1, 10, 0, 0, 0, time.UTC)))
	w.wantOutput(asLines("SELECT k, sum(n) AS n FROM delta.`out` GROUP BY k ORDER BY n DESC LIMIT 1"),
		keyed("a", 31)+"\n")
	for _, earlier := range []string{"`out` VERSION AS OF 0", "`out@v0`", "`out` TIMESTAMP AS OF '2025-03-02'"} {
		query := "SELECT * FROM delta.`out` now ANTI JOIN delta." + earlier + " before USING (k, n)"
		w.wantOutput(asLines(query), keyed("a", 30)+"\n")
	}
	w.wantOutput(asLines("SELECT count(*) AS n FROM delta.`out`"), "{\"n\":3}\n")
	w.refuse(asLines("SELECT * FROM delta.`out` VERSION AS OF 7"), "no version 7")
	w.refuse(asLines("SELECT * FROM delta.`in`"), "delta.in")
	w.refuse(asLines("SELECT * FROM parquet.`out`"), "is a Delta table")

	// A file that the statistics rule out is never opened.
	w.mustDo(os.Remove(first))
	w.wantOutput(asLines("SELECT k, m AS n FROM (SELECT k, n AS m FROM delta.`out`) WHERE m > 2 AND length(k) = 1"),
		keyed("a", 30)+"\n")
	if w.run(asLines("SELECT * FROM delta.`out` WHERE n > 1")...).exit == 0 {
		t.Error("a query that needs the missing file succeeded")
	}
}

func TestSQLOverFiles(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("events/day=1/a.json", keyed("a", 1)+"\n"+keyed("b", 2)+"\n")
	w.write("events/day=2/b.json", keyed("a", 4)+"\n")
	w.write("names.csv", "k,name\na,Ann\nb,Bo\n")
	w.write("bare.csv", "1,2\n3,4\n")
	const joined = "SELECT name, sum(n * day) AS n FROM json.`events` JOIN csv.`names.csv` USING (k) GROUP BY 1"
	w.write("sums.parquet", w.succeed("sql", joined, "--format", "parquet").stdout)
	w.wantOutput(asLines("SELECT * FROM parquet.`*.parquet` ORDER BY name"), `{"name":"Ann","n":9}`+"\n"+
		`{"name":"Bo","n":2}`+"\n")
	w.wantOutput(asLines("SELECT sum(_c1) AS n FROM csv.`bare.csv`"), "{\"n\":6}\n")
	w.refuse(asLines("SELECT * FROM json.`absent`"), "absent")

	w.write("broken.json", strings.Repeat(keyed("a", 1)+"\n", 3)+"{\"n\":\n")
	w.refuse(asLines("SELECT sum(n) FROM json.`broken.json`"), "broken.json:4")
}

func TestAJobCannotNameAPath(t *testing.T) {
	t.Parallel()
	sqlWorkspace(t, "SELECT * FROM source JOIN csv.`names.csv`").refuse(runJob, "job.yaml:5:29",
		"under sources or lookups")
}

// The answer of `ingest sql` is compared with Spark's elsewhere, so a job that agrees with it agrees with Spark.
func TestAJobOverChangingRowsHoldsTheAnswerOfSQL(t *testing.T) {
	t.Parallel()
	const vips = "(VALUES ('a', 10), ('c', 20)) v(name, bonus)"
	for _, query := range []string{
		"SELECT owner, id % 2 AS odd, grouping_id() AS level, sum(balance) AS total FROM accounts GROUP BY CUBE(1, 2)",
		"SELECT * FROM (SELECT owner, id % 2 AS odd, balance FROM accounts) PIVOT (max(balance) FOR odd IN (0 " +
			"AS e, 1 AS o))",
		"SELECT id, (SELECT bonus FROM " + vips + " WHERE name = owner) AS bonus FROM accounts",
		"SELECT id FROM accounts WHERE owner NOT IN (SELECT name FROM " + vips + ") OR balance > 8",
		"SELECT id FROM accounts WHERE id IN (SELECT balance FROM accounts)",
		"SELECT owner, sum(balance) + (SELECT max(bonus) FROM " + vips + ") AS n FROM accounts GROUP BY owner",
		"SELECT owner, mode(balance) AS m, round(skewness(balance), 6) AS s, round(regr_slope(balance, id), 6) AS r, " +
			"hll_sketch_estimate(hll_sketch_agg(balance)) AS n, listagg(id) WITHIN GROUP (ORDER BY id DESC) AS ids " +
			"FROM accounts GROUP BY owner",
	} {
		l := newLedger(t, byVersion, query, "")
		l.send(revision(1, "a", 5, 1), revision(2, "a", 1, 1), revision(3, "b", 7, 1), revision(4, "c", 2, 1))
		l.apply(revision(5, "a", 9, 1), revision(6, "d", 3, 1))
		l.apply(revision(2, "b", 4, 2), removal(6, 2), revision(7, "a", 9, 1))
		const current = "WITH accounts(id, owner, balance) AS " +
			"(VALUES (1, 'a', 5), (2, 'b', 4), (3, 'b', 7), (4, 'c', 2), (5, 'a', 9), (7, 'a', 9)) "
		want := sortedLines(l.succeed(asLines(current + query)...).stdout)
		if len(want) == 0 {
			t.Errorf("%s gives no rows", query)
		}
		l.wantRows("out", want...)
	}
}

func TestGroupingSetsCloseWithTheWindowThatAllOfThemHave(t *testing.T) {
	t.Parallel()
	const query = "SELECT minute(window.start) AS minute, account, count(*) AS n FROM payments " +
		"ANTI JOIN accounts ON id = account GROUP BY %s"
	l := newEnrichment(t, fmt.Sprintf(query, "window(ts, '2 minutes'), ROLLUP(account)"))
	l.pay(0, 1, 2, 1)
	l.succeed(runJob...)
	l.wantRows("out", `{"minute":0,"account":1,"n":1}`, `{"minute":0,"account":2,"n":1}`,
		`{"minute":0,"account":null,"n":2}`)
	newEnrichment(t, fmt.Sprintf(query, "ROLLUP(window(ts, '2 minutes'), account)")).refuse(runJob, "update")
}

func TestASubqueryOverALookupThatChanges(t *testing.T) {
	t.Parallel()
	l := newEnrichment(t, "SELECT n, (SELECT count(*) FROM accounts) AS known, "+
		"(SELECT count(*) FROM accounts WHERE id = account) AS own FROM payments WHERE account NOT IN (SELECT "+
		"balance FROM accounts)")
	l.pay(1, 1)
	l.succeed(runJob...)
	l.pay(2, 1, 2, 3)
	l.apply(revision(1, "a", 3, 1))
	l.wantRows("out", `{"n":1,"known":0,"own":0}`, `{"n":2,"known":1,"own":1}`, `{"n":3,"known":1,"own":0}`)
	newEnrichment(t, "SELECT n, (SELECT max(n) FROM payments) FROM payments").refuse(runJob, "reads a stream")
}

func TestAKeyOfAESIsNeverShownOrStored(t *testing.T) {
	t.Parallel()
	const key = "0123456789abcdef"
	w := sqlWorkspace(t, "SELECT hex(aes_encrypt(s, '"+key+"', 'ECB')) AS c, count(*) AS n FROM source GROUP BY 1\n"+
		"output_mode: complete")
	texts := []string{
		w.succeed(runJob...).stderr, w.succeed("check", "job.yaml").stdout, w.succeed("status", "job.yaml").stdout,
	}
	for _, file := range w.glob("out/_checkpoints/sql/offsets/*") {
		texts = append(texts, readFile(t, file))
	}
	shown := strings.Join(texts, "")
	if !strings.Contains(shown, "aes_encrypt") || strings.Contains(shown, key) ||
		strings.Contains(shown, fmt.Sprintf("%X", key)) {
		t.Errorf("the call is missing, or has its key:\n%s", shown)
	}
}

package command

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lakehouse.example/ingest/stream"
)

var checkJob = []string{"check", "job.yaml"}

func TestCheckShowsThePlanTheSchemaAndASample(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "FROM source", "FROM source WHERE k <> 'skip'")
	w.send(event("10:00:01", "a", 1), event("10:00:02", "a", 2), event("10:00:03", "skip", 2), `{"ts":"soon","k":"a"}`)
	wantMentions(t, w.succeed(checkJob...).stdout,
		"  read      source: ts TIMESTAMP, k STRING, v INT\n  filter ", "  total  BIGINT\n", "4 records gave 1 row",
		"2025-03-01 10:00:00  a  2  3\n", "1 malformed", ".json:4", "rows are added", "the job starts anew",
		"No problems found.")
	if w.fingerprint("out") != "" {
		t.Error("check wrote something")
	}
	w.succeed(runJob...)
	wantMentions(t, w.succeed("check", "job.yaml", "--json").stdout, `"rows":[["2025-03-01 10:00:00","a","2","3"]]`,
		"fits")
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

// markedJob has a query from line 7 on, over a source and a lookup.
const markedJob = `name: marked
source: {type: files, path: in, format: json, schema: "ts TIMESTAMP, k STRING, v INT, tags ARRAY<STRING>"}
lookups: {stores: {type: files, path: in, format: json, schema: "k STRING, region STRING"}}
watermark: {column: ts, delay: 1 minute}
sink: {type: delta, path: out}
query: |
  `

// problemPlaces returns the line and column of each problem.
func problemPlaces(stderr string) (places []string) {
	for _, match := range regexp.MustCompile(`job\.yaml:(\d+:\d+):`).FindAllStringSubmatch(stderr, -1) {
		places = append(places, match[1])
	}
	return places
}

// Each § marks where a problem must be reported, and there must be no other.
func TestCheckListsEveryMistakeInTheQuery(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		query string
		edits []string
	}{
		{query: "SELECT §kk, §uper(k), v §+ tags FROM source\n  WHERE §vv > 1 AND §lngth(§kkk) = 2"},
		{query: "SELECT abs(§a + §b) * 2 AS x, x + 1 AS y, transform(tags, t -> concat(t, §c)) FROM source"},
		{query: "SELECT window.start, §k, §v, sum(§vv) FILTER (WHERE §w) AS s FROM source\n  GROUP BY window(ts, '1 " +
			"hour')\n  HAVING s > 1 AND §cnt(*) > 1"},
		{query: "SELECT window.start, k, §summ(v) FROM source GROUP BY window(§tss, §'1 month'), §kk"},
		{query: "SELECT window.end, k, count(*) FROM source GROUP BY §windw(ts, '1 hour'), k"},
		{query: "SELECT §kk, §summ(v) FROM source GROUP BY ALL"},
		{query: "SELECT §kk, v, count(*) FROM source GROUP BY 1, §7"},
		{query: "SELECT k, sum(§vv) FROM source GROUP BY §k ORDER BY §k LIMIT §5"},
		{query: "SELECT region, §uper(k) FROM source JOIN §store ON source.k = store.k"},
		{query: "SELECT §regin, §k FROM source s JOIN stores t ON §s.kk = §t.kk"},
		{query: "SELECT k, §regin FROM source §JOIN stores USING (kk)"},
		{query: "SELECT §regin FROM source §FULL JOIN stores USING (k)"},
		{query: "WITH a AS (SELECT §kk AS k, v FROM source)\n  SELECT upper(k), §vv FROM a"},
		{query: "WITH s AS (SELECT k, §regin AS r FROM stores) SELECT v FROM source JOIN s USING (k) JOIN s AS t " +
			"USING (k)"},
		{query: "SELECT k, §nope(v) FROM (SELECT §kk, v FROM source)"},
		{query: "SELECT tag, §vv FROM source LATERAL VIEW explode(§tagz) AS tag"},
		{query: "SELECT * EXCEPT (§a, §b) FROM source WHERE §v"},
		{query: "SELECT k, §k, §vv FROM source"},
		{query: "SELECT DISTINCT §kk, to_date(§tss) FROM source"},
		{query: "SELECT k, §summ(v) AS s FROM source GROUP BY k ORDER BY s, §t LIMIT 3",
			edits: []string{"query:", "output_mode: complete\nquery:"}},
		{query: "SELECT window.start, sum(§vv) FROM source GROUP BY window(at, '1 hour')",
			edits: []string{"column: ts", "column: at, expression: §to_timestamp2(§kk)"}},
		{query: "SELECT kk, §uper(k) FROM source", edits: []string{"v INT", "v §INTT"}},
	} {
		marked := strings.NewReplacer(test.edits...).Replace(markedJob) + test.query + "\n"
		var want []string
		for i, line := range strings.Split(marked, "\n") {
			for ; strings.Contains(line, "§"); line = strings.Replace(line, "§", "", 1) {
				want = append(want, fmt.Sprint(i+1, ":", strings.Index(line, "§")+1))
			}
		}
		w := newWorkspace(t)
		w.write("in/.keep", "")
		w.write("job.yaml", strings.ReplaceAll(marked, "§", ""))
		got := w.run(checkJob...)
		if got.exit != exitNeedsPerson || !slices.Equal(problemPlaces(got.stderr), want) {
			t.Errorf("%s: exit %d, want problems at %v:\n%s", test.query, got.exit, want, got.stderr)
		}
	}
}

func TestCheckSaysWhenItStopsListingMistakes(t *testing.T) {
	t.Parallel()
	var names []string
	for i := range 500 {
		names = append(names, "missing"+strconv.Itoa(i))
	}
	got := sqlWorkspace(t,
		"SELECT array("+strings.Join(names, ", ")+"), "+strings.Join(names, ", ")+" FROM source").run(checkJob...)
	wantMentions(t, got.stderr, "only the first 50")
	if len(problemPlaces(got.stderr)) != 51 {
		t.Errorf("want 50 mistakes and a note:\n%s", got.stderr)
	}
}

func TestCheckReachesTheSinkOfAWrongQuery(t *testing.T) {
	t.Parallel()
	for sink, mentions := range map[string][]string{
		"type: postgres\n  url: postgres://u@127.0.0.1:1/db\n  table: t\n  key: [k]":   {"127.0.0.1:1"},
		"type: kafka\n  brokers: [127.0.0.1:1]\n  topic: no topic\n  message_key: [k]": {"a topic's name"},
		"type: delta\n  path: damaged\n  partition_by: [k]":                            {"00000000000000000000.json"},
	} {
		w := newMinuteJob(t, "sum(v)", "sum(vv)", "type: delta\n  path: out", sink+"\ncheckpoint: state")
		w.write("damaged/_delta_log/00000000000000000000.json", "not JSON")
		w.refuse(checkJob, append(mentions, "no column named vv")...)
	}
}

func TestCheckFindsASchemaThatFitsNoRecord(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	w.send(`{"ts":1740823200000,"k":"a","v":1}`)
	w.refuse(checkJob, "every record", "epoch_millis")
}

func TestCheckOfflineReachesNoServerAndTakesManyFiles(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	const job = `name: sales
source:
  type: kafka
  brokers: ${UNSET_BROKERS}
  topics: orders
  schema: ts TIMESTAMP, k STRING
  tls: {ca_file: /missing/ca.pem}
  sasl: {mechanism: plain, username: me, password: "${file:/missing/password}"}
lookups: {stores: {type: delta, path: "s3://lake/stores"}}
query: SELECT k FROM source
sink: {type: postgres, url: "${UNSET_URL}", table: sales}
checkpoint: s3://lake/checkpoint
`
	w.write("good.yaml", job)
	w.write("bad.yaml", strings.Replace(job, "SELECT k", "SELECT kk", 1))
	wantMentions(t, w.succeed("check", "--offline", "good.yaml").stdout, "Plan", "lookups.stores", "No problems")
	got := w.run("check", "--offline", "bad.yaml", "good.yaml")
	wantMentions(t, got.stderr, "bad.yaml:10:", "kk")
	wantMentions(t, got.stdout, "==> good.yaml", "No problems")
	if got.exit != exitNeedsPerson {
		t.Errorf("exit %d", got.exit)
	}
}

func TestStatusTakesManyFiles(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t)
	w.write("other.yaml", strings.NewReplacer("minutes", "other", "path: out", "path: more").Replace(minuteJob))
	got := w.run("status", "--json", "job.yaml", "missing.yaml", "other.yaml")
	wantMentions(t, got.stderr, "missing.yaml")
	if all := decodeLines[stream.Status](t, sortedLines(got.stdout)); len(all) != 2 || all[1].Name != "other" {
		t.Errorf("statuses %+v", all)
	}
}

func TestAQueryAndASecretInFilesOfTheirOwn(t *testing.T) {
	t.Parallel()
	w := newMinuteJob(t, "query: |\n"+minuteQuery, "query_file: sql/keys.sql\n")
	w.write("salt", "a very secret salt\n")
	w.write("sql/keys.sql", "\ufeff-- Keys\r\nSELECT length(k || '${file:salt}') AS v,\r\n  oops FROM source;\r\n")
	w.refuse(runJob, "keys.sql:3:3", "oops")
	w.write("sql/keys.sql", "SELECT length(k || '${file:salt}') AS v FROM source")
	w.send(event("10:00:00", "a", 1))
	shown := w.succeed("check", "job.yaml").stdout + w.succeed(runJob...).stderr +
		w.succeed("status", "--json", "job.yaml").stdout
	w.wantRows("out", valueRows(19)...)
	if strings.Contains(shown, "secret salt") {
		t.Errorf("the secret shows:\n%s", shown)
	}
}

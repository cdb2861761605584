package command

import "testing"

const (
	timedColumns = "schema: 'k STRING, ts TIMESTAMP', watermark: {column: ts, delay: 1m}"
	timedFiles   = "{type: files, path: in, " + timedColumns + "}"
	timedSource  = "source: " + timedFiles + "\n"
)

func filesSourceWith(keys string) string {
	return "source: {type: files, path: in, " + timedColumns + ", " + keys + "}"
}

// newExportWorkspace has what the jobs below refer to.
func newExportWorkspace(t *testing.T, job string) *workspace {
	w := newWorkspace(t)
	w.write("secret", "a")
	w.write("query.sql", "SELECT k, '${SALT}' AS salt FROM source")
	w.write("secret.sql", "SELECT k, '${file:secret}' AS salt FROM source")
	w.write("in/a.json", `{"k":"a","ts":"2025-03-01T10:00:00Z"}`)
	w.write("land.yaml", "name: land\n"+timedSource+"sink: {type: delta, path: table}")
	w.succeed("run", "land.yaml", "--available-now")
	w.env = exportEnv
	w.write("job.yaml", "name: j\n"+job)
	return w
}

func TestSparkRefusesWhatOnlyOurEngineDoes(t *testing.T) {
	t.Parallel()
	const (
		topic    = "source: {type: kafka, brokers: '127.0.0.1:1', topics: t, schema: v INT, "
		changing = "output_mode: update\nsource: {type: files, path: in, schema: 'k STRING, v INT', changes: "
		minutes  = "SELECT window, k, count(*) AS n FROM source GROUP BY window(ts, '1 minute'), k"
	)
	for _, c := range []struct{ mention, job string }{
		{"oauthbearer", topic + "sasl: {mechanism: oauthbearer, token_file: secret}}"},
		{"secret from a file", topic + "sasl: {mechanism: plain, username: u, password: '${file:secret}'}}"},
		{"secret from a file", timedSource + "query_file: secret.sql"},
		{"source.partition_timezone", "source: {type: delta, path: table, partition_timezone: Asia/Tokyo}"},
		{"lookups.l.partition_timezone", timedSource +
			"lookups: {l: {type: delta, path: table, partition_timezone: UTC}}\ntimezone: Asia/Tokyo"},
		{"source.quote", filesSourceWith("format: csv, quote: ''")},
		{"source.comment", filesSourceWith("format: csv, comment: '#'")},
		{"source.short_rows", filesSourceWith("format: csv, short_rows: fill")},
		{"source.blank_rows", filesSourceWith("format: csv, blank_rows: keep")},
		{"source.folders", filesSourceWith("folders: [a]")},
		{"source.start", filesSourceWith("start: latest")},
		{"source.on_damaged_file", filesSourceWith("on_damaged_file: reject")},
		{"sources.s.start", "sources: {s: {type: files, path: in, schema: k STRING, start: latest}}"},
		{"land binary", "source: {type: files, path: in, format: binary}"},
		{"lower(k) is an expression", filesSourceWith("dedupe: ['lower(k)']")},
		{"own table or file", timedSource + "checkpoint: in/checkpoint"},
		{"own table or file", "source: {type: files, path: 'i*', schema: k STRING}\nrejects: {path: in/bad}"},
		{"anti join", timedSource + "query: SELECT a.k FROM source a ANTI JOIN source b ON a.ts = b.ts"},
		{"sessions merge", timedSource + "query: SELECT * FROM (" + sessions + ") WHERE hour(ended) > 8"},
		{"sessions merge", timedSource + "lookups: {l: {type: files, path: l, schema: t TIMESTAMP}}\n" +
			"query: SELECT * FROM (" + sessions + ") ANTI JOIN l ON t = ended"},
		{"sessions merge", timedSource +
			"query: SELECT * FROM (SELECT k, ts, 1 AS n FROM source UNION ALL " + sessions + ") WHERE hour(ts) > 8"},
		{"sessions merge", timedSource + "lookups: {l: {type: files, path: l, schema: t STRING}}\n" +
			"query: SELECT * FROM (" + sessions + ") JOIN l ON t = k AND hour(ended) > 8"},
		{"sessions merge", timedSource + "lookups: {l: {type: files, path: l, schema: t STRING}}\n" +
			"query: SELECT * FROM (" + sessions + ") JOIN l ON t = k WHERE hour(ended) > 8"},
		{"sessions merge", timedSource + "query: SELECT n FROM (" + sessions + ") s JOIN source e " +
			"ON s.k = e.k AND hour(ended) > 8"},
		{"sessions merge", timedSource + "query: SELECT n FROM source e LEFT JOIN (" + sessions + ") s " +
			"ON ts = ended AND hour(ended) > 8"},
		{"only in append mode", timedSource +
			"output_mode: update\nquery: SELECT a.k, count(*) AS n FROM source a JOIN source b ON a.ts = " +
			"b.ts GROUP BY 1"},
		{"window function", timedSource + "query: SELECT lag(k) OVER (PARTITION BY k ORDER BY ts) AS l FROM source"},
		{"result of an aggregate", timedSource +
			"output_mode: update\nquery: SELECT k, sum(n) AS n FROM (" + minutes + ") GROUP BY k"},
		{"Debezium", changing + "{format: debezium, key: [k]}}"},
		{"only selects and filters", changing + "{key: [k]}}\nquery: SELECT v, count(*) AS n FROM source GROUP BY v"},
		{"changes of a lookup", timedSource +
			"lookups: {l: {type: files, path: l, schema: k STRING, changes: {key: [k]}}}\n" +
			"query: SELECT k FROM source JOIN l USING (k)"},
	} {
		w := newExportWorkspace(t, c.job+sparkSink)
		w.refuse([]string{"export", "spark", "job.yaml"}, c.mention)
		w.refuse([]string{"run", "job.yaml", "--engine", "spark"}, c.mention)
	}
	for mention, outputs := range map[string]string{
		"no files sink": "{a: {sink: {type: delta, path: a}}, b: {sink: {type: files, path: b}}}",
		"kafka sink": "{a: {sink: {type: kafka, brokers: '127.0.0.1:1', topic: t, " +
			"format: binary, message_value: [k]}}}",
	} {
		w := newExportWorkspace(t, timedSource+"checkpoint: c\noutputs: "+outputs)
		w.refuse([]string{"export", "spark", "job.yaml"}, "job.yaml:", mention)
	}
}

func TestExportHonoursOrListsTheOtherKeys(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ mention, job string }{
		{`env("SALT")`, timedSource + "query_file: query.sql"},
		{"a copy of query_file", timedSource + "query_file: query.sql"},
		{`"failOnDataLoss": "false"`, "source: {type: delta, path: table, on_data_loss: skip}"},
		{"partition_timezone", "source: {type: delta, path: table}\ntimezone: Asia/Tokyo"},
		{"Asia/Tokyo", "source: {type: delta, path: table, partition_timezone: Asia/Tokyo}\ntimezone: Asia/Tokyo"},
		{`createOrReplaceTempView("clicks")`, "sources: {clicks: " + timedFiles + "}"},
		{"A row of empty cells is kept", filesSourceWith(`format: csv, quote: '"', short_rows: reject`)},
		{"in/_checkpoint", filesSourceWith("start: earliest, on_damaged_file: fail") + "\ncheckpoint: in/_checkpoint"},
	} {
		exported := newExportWorkspace(t, c.job+sparkSink).succeed("export", "spark", "job.yaml")
		wantMentions(t, exported.stdout+exported.stderr, c.mention)
	}
}

const sessions = "SELECT k, session_window.end AS ended, count(*) AS n FROM source " +
	"GROUP BY k, session_window(ts, '5 minutes')"

func TestSparkTakesAConditionOnASessionsAggregates(t *testing.T) {
	t.Parallel()
	w := newExportWorkspace(t, timedSource+"query: SELECT * FROM ("+sessions+") WHERE n > 1 AND k <> 'a'"+sparkSink)
	wantMentions(t, w.succeed("export", "spark", "job.yaml").stdout, "session_window")
}

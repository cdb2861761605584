//go:build integration

package bench

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

// workload is one query over a folder, as a job and for DuckDB.
type workload struct {
	folder, schema, timeColumn, query string
	// columns is the schema for DuckDB, whose query reads the view source.
	columns, peerQuery string
	// output holds what the last runs wrote.
	output string
	// binary may name another build than this one.
	binary string
}

func overEvents(t *testing.T, folder, query, peerQuery string) workload {
	return workload{
		folder: folder, schema: eventSchema, timeColumn: "ts", query: query, columns: eventColumns,
		peerQuery: peerQuery, output: t.TempDir(),
	}
}

func minutesBy(t *testing.T, folder, key string) workload {
	return overEvents(t, folder,
		"SELECT window.start AS start, "+
			key+", count(*) AS n, sum(amount) AS total FROM source GROUP BY window(ts, '1 minute'), "+key,
		"SELECT date_trunc('minute', ts) AS start, "+
			key+", count(*) AS n, sum(amount) AS total FROM source GROUP BY ALL")
}

func (w workload) table() string { return filepath.Join(w.output, "table") }

func (w workload) ours(t *testing.T, environment ...string) func() rig.Usage {
	job := rig.WriteFile(t, filepath.Join(w.output, "job.yaml"), fmt.Sprintf(`name: bench
source: {type: files, path: %q, format: json, schema: %q, max_files_per_batch: 2}
watermark: {column: %s, delay: 10 seconds}
query: %q
sink: {type: delta, path: table}
`, w.folder, w.schema, w.timeColumn, w.query))
	return func() rig.Usage {
		rig.Must(t, os.RemoveAll(w.table()))
		cmd := rig.Ingest(t, "run", job, "--available-now", "--finalize", "--json")
		cmd.Path, cmd.Env = cmp.Or(w.binary, cmd.Path), append(cmd.Env, environment...)
		cmd.Args[0] = cmd.Path
		return rig.Measure(t, cmd)
	}
}

func (w workload) peerSQL() string {
	return fmt.Sprintf(
		"WITH source AS (FROM read_json('%s/*.json', format = 'newline_delimited', columns = %s)) FROM (%s)",
		w.folder, w.columns, w.peerQuery)
}

func (w workload) timeDuckDB(t *testing.T, query string) func() rig.Usage {
	return func() rig.Usage {
		cmd := rig.Python(t, "time_duckdb.py", fmt.Sprintf("COPY (%s) TO '%s/peer.parquet'", query, w.output))
		whole := rig.Meter(t, cmd)
		querySeconds, err := strconv.ParseFloat(strings.TrimSpace(rig.MustRun(t, cmd)), 64)
		rig.Must(t, err)
		usage := whole()
		usage.Seconds = querySeconds
		return usage
	}
}

// checkAnswer wants our table to hold exactly the rows of a relation in DuckDB.
func (w workload) checkAnswer(t *testing.T, relation string) {
	t.Helper()
	got := rig.QueryDuckDB(t, fmt.Sprintf(`WITH ours AS (FROM delta_scan('%s')), theirs AS (%s)
		SELECT (SELECT count(*) FROM ours) = (SELECT count(*) FROM theirs)
			AND (SELECT count(*) FROM ours) > 0 AS counts,
		       (SELECT count(*) FROM (FROM ours EXCEPT ALL FROM theirs)) AS unmatched`, w.table(), relation))
	if got[0] != `{"counts":true,"unmatched":0}` {
		t.Errorf("the answers differ: %s", got[0])
	}
}

func (w workload) raceDuckDB(t *testing.T, records int, speed, megabytes float64) {
	results := alternate(w.ours(t), w.timeDuckDB(t, w.peerSQL()))
	w.checkAnswer(t, "FROM '"+w.output+"/peer.parquet'")
	ours, theirs := results[0], results[1]
	t.Logf("ingest %s, %.2f M events/s; DuckDB %s", ours, float64(records)/ours.Seconds/1e6, theirs)
	t.Logf("times DuckDB's speed: %s; MB: %s",
		atLeast(theirs.Seconds/ours.Seconds, speed), atMost(ours.PeakMB, megabytes))
}

func TestBenchThroughput(t *testing.T) {
	events := generatedEvents(t, filesOfInput, totalEvents)
	t.Run("a thousand keys", func(t *testing.T) { minutesBy(t, events, "store").raceDuckDB(t, totalEvents, 1.5, 150) })
	t.Run("a million keys", func(t *testing.T) { minutesBy(t, events, "customer").raceDuckDB(t, totalEvents, 1, 400) })
	t.Run("all columns", func(t *testing.T) {
		overEvents(t, events, "SELECT * FROM source", "FROM source").raceDuckDB(t, totalEvents, 1.25, 300)
	})
	t.Run("Wikipedia edits", func(t *testing.T) {
		folder, records := repeatedEdits(t)
		workload{
			folder: folder, schema: "time TIMESTAMP, channel STRING, added BIGINT", timeColumn: "time",
			output: t.TempDir(),
			query: "SELECT window.start AS start, channel, count(*) AS n, " +
				"sum(added) AS added FROM source GROUP BY window(time, '1 hour'), channel",
			columns: "{time: 'TIMESTAMP', channel: 'VARCHAR', added: 'BIGINT'}",
			peerQuery: "SELECT date_trunc('hour', time) AS start, channel, count(*) AS n, " +
				"sum(added)::BIGINT AS added FROM source GROUP BY ALL",
		}.raceDuckDB(t, records, 1.5, 150)
	})
	t.Run("sliding windows and sessions", func(t *testing.T) { compareWindows(t, events) })
	t.Run("cores", func(t *testing.T) {
		w := minutesBy(t, events, "store")
		results := alternate(w.ours(t, "GOMAXPROCS=1"), w.ours(t, "GOMAXPROCS=2"))
		t.Logf("one core %s; two %s; of %d", results[0], results[1], runtime.NumCPU())
		t.Logf("two cores against one: %s", atLeast(results[0].Seconds/results[1].Seconds, 1.7))
	})
	t.Run("ten times the input", func(t *testing.T) {
		const tenth = totalEvents / 10
		results := alternate(minutesBy(t, generatedEvents(t, filesOfInput/10, tenth), "store").ours(t),
			minutesBy(t, events, "store").ours(t))
		t.Logf("a million events %s; ten million %s", results[0], results[1])
		t.Logf("time grows by %s, memory by %s",
			atMost(results[1].Seconds/results[0].Seconds, 11), atMost(results[1].PeakMB/results[0].PeakMB, 1.2))
	})
}

func compareWindows(t *testing.T, events string) {
	tumbling := minutesBy(t, events, "store")
	sliding := overEvents(t, events,
		"SELECT window.start AS start, store, count(*) AS n, sum(amount) AS total FROM source "+
			"GROUP BY window(ts, '1 hour', '1 minute'), store",
		"SELECT start - to_minutes(back) AS start, store, sum(n)::BIGINT, sum(total) FROM ("+
			tumbling.peerQuery+"), range(60) AS minutes(back) GROUP BY ALL")
	sessions := overEvents(t, events,
		"SELECT session_window.start AS start, store, count(*) AS n, sum(amount) AS total FROM source "+
			"GROUP BY session_window(ts, '2 seconds'), store",
		`SELECT min(ts), store, count(*), sum(amount) FROM (
		   SELECT *, sum(begins) OVER (PARTITION BY store ORDER BY ts, begins DESC ROWS UNBOUNDED PRECEDING) AS session
		   FROM (SELECT ts, store, amount,
				coalesce(epoch_ms(ts) - lag(epoch_ms(ts)) OVER (PARTITION BY store ORDER BY ts) > 2000, true)::INT
				AS begins FROM source))
		 GROUP BY store, session`)
	results := alternate(tumbling.ours(t), sliding.ours(t), sessions.ours(t))
	sliding.checkAnswer(t, sliding.peerSQL())
	sessions.checkAnswer(t, sessions.peerSQL())
	t.Logf("tumbling %s; sliding %s; sessions %s", results[0], results[1], results[2])
	t.Logf("against tumbling: sliding %s, sessions %s",
		atLeast(results[0].Seconds/results[1].Seconds, 0.5), atLeast(results[0].Seconds/results[2].Seconds, 0.5))
}

func TestBenchAScheduledRunAgainstSpark(t *testing.T) {
	// Two events to a millisecond would close no window, so these are spread over minutes.
	folder := t.TempDir()
	writeFiles(t, folder, 1, 1000, func(line []byte, n int) []byte {
		return fmt.Appendf(line, `{"ts":"2025-03-01T10:%02d:%02dZ","store":"store-%d","amount":%d.5}`+"\n", n/60, n%60,
			n%10, n)
	})
	w := minutesBy(t, folder, "store")
	theirs := filepath.Join(w.output, "spark")
	results := alternate(w.ours(t), func() rig.Usage {
		rig.Must(t, os.RemoveAll(theirs))
		return rig.Measure(t, rig.Python(t, "scheduled_spark.py", folder, eventSchema, w.query, theirs))
	})
	// Spark cannot close the last window.
	w.checkAnswer(t, fmt.Sprintf("FROM delta_scan('%s') UNION ALL FROM delta_scan('%s') WHERE minute(start) = 16",
		theirs, w.table()))
	t.Logf("ingest %s; Spark %.1f s", results[0], results[1].Seconds)
	t.Logf("times faster than Spark: %s", atLeast(results[1].Seconds/results[0].Seconds, 100))
}

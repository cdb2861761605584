//go:build integration

package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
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
	// source may take the place of the folder.
	source string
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
	files := fmt.Sprintf("{type: files, path: %q, format: json, schema: %q, max_files_per_batch: 2}", w.folder,
		w.schema)
	job := rig.WriteFile(t, filepath.Join(w.output, "job.yaml"), fmt.Sprintf(`name: bench
source: %s
watermark: {column: %s, delay: 10 seconds}
query: %q
sink: {type: delta, path: table}
`, cmp.Or(w.source, files), w.timeColumn, w.query))
	return func() rig.Usage {
		rig.Must(t, os.RemoveAll(w.table()))
		cmd := rig.Ingest(t, "run", job, "--available-now", "--finalize", "--json")
		cmd.Path = cmp.Or(w.binary, cmd.Path)
		cmd.Env = append(cmd.Env, environment...)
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
		return rig.TimePeer(t, rig.PeerDuckDB, fmt.Sprintf("COPY (%s) TO '%s/peer.parquet'", query, w.output))
	}
}

// timeClickHouse is for a workload over the generated events.
func (w workload) timeClickHouse(t *testing.T) func() rig.Usage {
	const columns = "id Int64, ts DateTime64(3), store String, customer String, amount Decimal(10,2), " +
		"quantity Int32, country String, device String, page String, promoted Bool"
	query := strings.NewReplacer("approx_quantile(amount, 0.99)", "quantile(0.99)(amount)",
		"FROM source", fmt.Sprintf("FROM file('%s/*.json', JSONEachRow, '%s')", w.folder, columns))
	statement := fmt.Sprintf("INSERT INTO FUNCTION file('%s/clickhouse.parquet') SETTINGS "+
		"engine_file_truncate_on_insert = 1 %s SETTINGS date_time_input_format = 'best_effort'",
		w.output, query.Replace(w.peerQuery))
	return func() rig.Usage { return rig.TimePeer(t, rig.PeerClickHouse, statement) }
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

// race prints a row of the table in docs/performance.md.
func (w workload) race(t *testing.T, speed, megabytes float64) {
	results := rig.Alternate(w.ours(t), w.timeDuckDB(t, w.peerSQL()), w.timeClickHouse(t))
	ours, duckDB, clickHouse := results[0], results[1], results[2]
	t.Logf("| ingest %s | DuckDB %s | ClickHouse %s | times the faster's speed %s | MB %s |", ours, duckDB, clickHouse,
		rig.AtLeast(min(duckDB.Seconds, clickHouse.Seconds)/ours.Seconds, speed), rig.AtMost(ours.PeakMB, megabytes))
	got := rig.QueryDuckDB(t, fmt.Sprintf("SELECT (SELECT count(*) FROM '%s/peer.parquet') = count(*) AS same "+
		"FROM '%[1]s/clickhouse.parquet'", w.output))
	if got[0] != `{"same":true}` {
		t.Error("the peers gave different numbers of rows")
	}
}

func (w workload) checkAgainstDuckDB(t *testing.T) {
	w.checkAnswer(t, "FROM '"+w.output+"/peer.parquet'")
}

func byCountry(t *testing.T, folder, call, peerCall string) workload {
	return overEvents(t, folder,
		"SELECT window.start AS start, country, "+call+" AS result FROM source GROUP BY window(ts, '1 "+
			"minute'), country",
		"SELECT date_trunc('minute', ts) AS start, country, "+peerCall+" AS result FROM source GROUP BY ALL")
}

// checkQuantiles wants each within a few ranks of the true one.
func (w workload) checkQuantiles(t *testing.T) {
	w.peerQuery = "SELECT date_trunc('minute', ts) AS start, country, quantile_disc(amount, [0.9897, 0.9903]) AS " +
		"bounds FROM source GROUP BY ALL"
	w.checkAnswer(t, fmt.Sprintf("SELECT start, country, if(result BETWEEN bounds[1] AND bounds[2], result, NULL) "+
		"FROM (%s) LEFT JOIN delta_scan('%s') USING (start, country)", w.peerSQL(), w.table()))
}

func TestBenchThroughput(t *testing.T) {
	events := generatedEvents(t, filesOfInput, totalEvents)
	const distinct = "count(DISTINCT customer)"
	quantiles := byCountry(t, events, "percentile_approx(amount, 0.99)", "approx_quantile(amount, 0.99)")
	for _, one := range []struct {
		name string
		workload
		speed, megabytes float64
		check            func(workload, *testing.T)
	}{
		{"a thousand keys", minutesBy(t, events, "store"), 3, 64, workload.checkAgainstDuckDB},
		{"a million keys", minutesBy(t, events, "customer"), 2.5, 200, workload.checkAgainstDuckDB},
		{"all columns", overEvents(t, events, everything, everything), 2.5, 100, workload.checkAgainstDuckDB},
		{"distinct", byCountry(t, events, distinct, distinct), 2, 200, workload.checkAgainstDuckDB},
		{"quantiles", quantiles, 2, 100, workload.checkQuantiles},
	} {
		t.Run(one.name, func(t *testing.T) {
			one.race(t, one.speed, one.megabytes)
			one.check(one.workload, t)
		})
	}
}

const everything = "SELECT * FROM source"

func TestBenchTwoCores(t *testing.T) {
	events := generatedEvents(t, filesOfInput, totalEvents)
	for name, w := range map[string]workload{
		"a thousand keys": minutesBy(t, events, "store"),
		"a million keys":  minutesBy(t, events, "customer"),
		"distinct":        byCountry(t, events, "count(DISTINCT customer)", ""),
		"quantiles":       byCountry(t, events, "percentile_approx(amount, 0.99)", ""),
	} {
		t.Run(name, func(t *testing.T) {
			results := rig.Alternate(w.ours(t, "GOMAXPROCS=1"), w.ours(t, "GOMAXPROCS=2"))
			one, two := results[0], results[1]
			t.Logf("one core %s; two %s; of %d", one, two, runtime.NumCPU())
			// While one core works alone, the other's time is missing from the CPU.
			t.Logf("two cores against one: %s; percent of the work that is serial: %s",
				rig.AtLeast(one.Seconds/two.Seconds, 1.85), rig.AtMost(100*(2*two.Seconds-two.CPU)/two.CPU, 3))
		})
	}
	// Two jobs that share nothing show what the machine's second core is worth.
	first := minutesBy(t, events, "store").ours(t, "GOMAXPROCS=1")
	second := minutesBy(t, events, "store").ours(t, "GOMAXPROCS=1")
	results := rig.Alternate(first, func() rig.Usage {
		var beside sync.WaitGroup
		defer beside.Wait()
		beside.Go(func() { second() })
		return first()
	})
	t.Logf("two jobs on a core each, against one: %.2f", 2*results[0].Seconds/results[1].Seconds)
}

func TestBenchDeltaToDelta(t *testing.T) {
	events := generatedEvents(t, filesOfInput, totalEvents)
	landed := overEvents(t, events, everything, "")
	copied := overEvents(t, events, everything, "")
	landed.ours(t)()
	copied.source = fmt.Sprintf("{type: delta, path: %q}", landed.table())
	var files []string
	for _, row := range rig.QueryDuckDB(t, "SELECT DISTINCT filename FROM delta_scan('"+landed.table()+"', "+
		"filename = true)") {
		var file struct{ Filename string }
		rig.Must(t, json.Unmarshal([]byte(row), &file))
		files = append(files, "'"+strings.TrimPrefix(file.Filename, "file://")+"'")
	}
	results := rig.Alternate(copied.ours(t), copied.timeDuckDB(t, "FROM read_parquet(["+strings.Join(files, ", ")+"])"))
	copied.checkAgainstDuckDB(t)
	t.Logf("ingest %s; DuckDB %s; times its speed: %s",
		results[0], results[1], rig.AtLeast(results[1].Seconds/results[0].Seconds, 1.5))
}

func TestBenchOtherShapes(t *testing.T) {
	events := generatedEvents(t, filesOfInput, totalEvents)
	t.Run("Wikipedia edits", func(t *testing.T) {
		folder, records := repeatedEdits(t)
		w := workload{
			folder: folder, schema: "time TIMESTAMP, channel STRING, added BIGINT", timeColumn: "time",
			output: t.TempDir(),
			query: "SELECT window.start AS start, channel, count(*) AS n, " +
				"sum(added) AS added FROM source GROUP BY window(time, '1 hour'), channel",
			columns: "{time: 'TIMESTAMP', channel: 'VARCHAR', added: 'BIGINT'}",
			peerQuery: "SELECT date_trunc('hour', time) AS start, channel, count(*) AS n, " +
				"sum(added)::BIGINT AS added FROM source GROUP BY ALL",
		}
		results := rig.Alternate(w.ours(t), w.timeDuckDB(t, w.peerSQL()))
		w.checkAgainstDuckDB(t)
		t.Logf("%d records: ingest %s; DuckDB %s; times its speed: %s",
			records, results[0], results[1], rig.AtLeast(results[1].Seconds/results[0].Seconds, 1.5))
	})
	t.Run("sliding windows and sessions", func(t *testing.T) { compareWindows(t, events) })
	t.Run("ten times the input", func(t *testing.T) {
		const tenth = totalEvents / 10
		results := rig.Alternate(minutesBy(t, generatedEvents(t, filesOfInput/10, tenth), "store").ours(t),
			minutesBy(t, events, "store").ours(t))
		t.Logf("a million events %s; ten million %s", results[0], results[1])
		t.Logf("time grows by %s, memory by %s",
			rig.AtMost(results[1].Seconds/results[0].Seconds, 11), rig.AtMost(results[1].PeakMB/results[0].PeakMB, 1.2))
	})
}

func compareWindows(t *testing.T, events string) {
	tumbling := minutesBy(t, events, "store")
	sliding := overEvents(t, events,
		"SELECT window.start AS start, store, count(*) AS n, sum(amount) AS total FROM source "+
			"GROUP BY window(ts, '1 day', '1 minute'), store",
		"SELECT start - to_minutes(back) AS start, store, sum(n)::BIGINT, sum(total) FROM ("+
			tumbling.peerQuery+"), range(1440) AS minutes(back) GROUP BY ALL")
	sessions := overEvents(t, events,
		"SELECT session_window.start AS start, store, count(*) AS n, sum(amount) AS total FROM source "+
			"GROUP BY session_window(ts, '2 seconds'), store",
		`SELECT min(ts), store, count(*), sum(amount) FROM (
		   SELECT *, sum(begins) OVER (PARTITION BY store ORDER BY ts, begins DESC ROWS UNBOUNDED PRECEDING) AS session
		   FROM (SELECT ts, store, amount,
				coalesce(epoch_ms(ts) - lag(epoch_ms(ts)) OVER (PARTITION BY store ORDER BY ts) > 2000, true)::INT
				AS begins FROM source))
		 GROUP BY store, session`)
	results := rig.Alternate(tumbling.ours(t), sliding.ours(t), sessions.ours(t))
	sliding.checkAnswer(t, sliding.peerSQL())
	sessions.checkAnswer(t, sessions.peerSQL())
	t.Logf("tumbling %s; sliding %s; sessions %s", results[0], results[1], results[2])
	t.Logf("against tumbling: sliding %s, sessions %s",
		rig.AtLeast(results[0].Seconds/results[1].Seconds, 0.5),
		rig.AtLeast(results[0].Seconds/results[2].Seconds, 0.5))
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
	results := rig.Alternate(w.ours(t), func() rig.Usage {
		rig.Must(t, os.RemoveAll(theirs))
		return rig.Measure(t, rig.Python(t, "scheduled_spark.py", folder, eventSchema, w.query, theirs))
	})
	// Spark cannot close the last window.
	w.checkAnswer(t, fmt.Sprintf("FROM delta_scan('%s') UNION ALL FROM delta_scan('%s') WHERE minute(start) = 16",
		theirs, w.table()))
	t.Logf("ingest %s; Spark %.1f s", results[0], results[1].Seconds)
	t.Logf("times faster than Spark: %s", rig.AtLeast(results[1].Seconds/results[0].Seconds, 100))
}

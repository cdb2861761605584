package command

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// stateFiles are the input of every stateJob. A released binary has read the first two, a batch each.
// Each value is a power of two, so a total says which records it holds.
var stateFiles = [3][]string{
	{event("10:00:05", "a", 1), event("10:00:20", "b", 2), event("10:02:10", "a", 4), "{broken 0"},
	{event("10:02:10", "a", 4), event("10:02:20", "a", 8), event("10:02:30", "b", 16), "{broken 1"},
	{
		event("10:02:10", "a", 4), event("10:02:30", "b", 16), event("10:02:50", "a", 32), event("10:04:00", "b", 64),
		lateEvent, "{broken 2",
	},
}

var lateEvent = event("09:00:00", "a", 128)

// stateJob keeps one kind of state.
type stateJob struct {
	name string
	// keys follow the job file's name, sink, trigger and source. Those that are indented belong to the source.
	keys string
	// history is what the released binary did: it ran over a file, or it was reset.
	history []string
	// rows are what the output holds in the end, and rejects the reason and record of each reject.
	rows, rejects []string
}

const (
	withWatermark = "watermark: {column: ts, delay: 1 minute}\n"
	byMinute      = "query: SELECT window.start AS w, k, count(*) AS n, sum(v) AS total FROM source " +
		"GROUP BY window(ts, '1 minute'), k\n"
	byKey = "query: SELECT k, count(*) AS n, sum(v) AS total FROM source GROUP BY k\n"
	// overTotals begins a query whose input takes rows back.
	overTotals = "output_mode: update\n" +
		"query: WITH totals AS (SELECT k, count(*) AS n, sum(v) AS total FROM source GROUP BY k) "
)

var (
	twoBatches = []string{"0.json", "1.json"}

	brokenRejects = []string{"malformed {broken 0", "malformed {broken 1", "malformed {broken 2"}
	allRejects    = append([]string{"late " + lateEvent}, brokenRejects...)

	minuteRows = []string{
		minute("10:00", "a", 1, 1), minute("10:00", "b", 1, 2),
		minute("10:02", "a", 5, 4+4+8+4+32), minute("10:02", "b", 2, 16+16), minute("10:04", "b", 1, 64),
	}
	keyRows = []string{`{"k":"a","n":7,"total":181}`, `{"k":"b","n":4,"total":98}`}
)

var stateJobs = []stateJob{
	{"tumbling", withWatermark + byMinute, twoBatches, minuteRows, allRejects},
	{"tumbling-update", withWatermark + byMinute + "output_mode: update\n", twoBatches, minuteRows, allRejects},
	{
		"sliding", withWatermark + strings.Replace(byMinute, "'1 minute'", "'2 minutes', '1 minute'", 1), twoBatches,
		append([]string{
			minute("09:59", "a", 1, 1), minute("09:59", "b", 1, 2),
			minute("10:01", "a", 5, 52), minute("10:01", "b", 2, 32), minute("10:03", "b", 1, 64),
		}, minuteRows...),
		allRejects,
	},
	{
		// In this zone, a day starts at 10:01 UTC.
		"calendar-days",
		withWatermark + "timezone: '+13:59'\n" +
			"query: SELECT to_date(ts) AS day, k, sum(v) AS total FROM source GROUP BY to_date(ts), k\n",
		twoBatches,
		[]string{
			`{"day":"2025-03-01","k":"a","total":1}`, `{"day":"2025-03-01","k":"b","total":2}`,
			`{"day":"2025-03-02","k":"a","total":52}`, `{"day":"2025-03-02","k":"b","total":96}`,
		},
		allRejects,
	},
	{"keys-update", byKey + "output_mode: update\n", twoBatches, keyRows, brokenRejects},
	{"keys-complete", byKey + "output_mode: complete\n", twoBatches, keyRows, brokenRejects},
	{
		"sessions",
		withWatermark + `query: |
  SELECT date_format(session_window.start, 'mm:ss') AS since, date_format(session_window.end, 'mm:ss') AS till,
    k, sum(v) AS total
  FROM source GROUP BY session_window(ts, '35 seconds'), k
`,
		twoBatches,
		[]string{
			`{"since":"00:05","till":"00:40","k":"a","total":1}`, `{"since":"00:20","till":"00:55","k":"b","total":2}`,
			`{"since":"02:10","till":"03:25","k":"a","total":52}`,
			`{"since":"02:30","till":"03:05","k":"b","total":32}`,
			`{"since":"04:00","till":"04:35","k":"b","total":64}`,
		},
		allRejects,
	},
	{
		"dedupe", withWatermark + "dedupe: [k, v]\nquery: SELECT v FROM source\n", twoBatches,
		valueRows(1, 2, 4, 8, 16, 32, 64), allRejects,
	},
	{
		"dedupe-aggregate", withWatermark + "dedupe: [ts, k]\n" + byMinute, twoBatches,
		[]string{
			minute("10:00", "a", 1, 1), minute("10:00", "b", 1, 2),
			minute("10:02", "a", 3, 4+8+32), minute("10:02", "b", 1, 16), minute("10:04", "b", 1, 64),
		},
		allRejects,
	},
	{
		// The values of a are 1, 4, 4, 8 and then 4, 32, 128. Those of b are 2, 16 and then 16, 64.
		"accumulators",
		`output_mode: update
query: |
  SELECT k, count(DISTINCT v) AS kinds, sum(DISTINCT v) AS once, approx_count_distinct(v) AS about,
    collect_list(v) AS list, collect_set(v) AS set, listagg(v, '+') AS text,
    percentile_approx(v, 0.7) AS high, int(median(v)) AS middle,
    first(v) AS head, last(v) AS tail, min_by(v, ts) AS earliest, bit_or(v) AS bits, int(var_pop(v)) AS spread
  FROM source GROUP BY k
`,
		twoBatches,
		[]string{
			`{"k":"a","kinds":5,"once":173,"about":5,"list":[1,4,4,8,4,32,128],"set":[1,4,8,32,128],` +
				`"text":"1+4+4+8+4+32+128","high":8,"middle":4,` +
				`"head":1,"tail":128,"earliest":128,"bits":173,"spread":1834}`,
			`{"k":"b","kinds":3,"once":82,"about":3,"list":[2,16,16,64],"set":[2,16,64],` +
				`"text":"2+16+16+64","high":16,"middle":16,"head":2,"tail":64,"earliest":2,"bits":82,"spread":552}`,
		},
		brokenRejects,
	},
	{
		// 8 finds its partner and 16 finds none in a later batch than their own. The first 4 has had one.
		"join",
		withWatermark + `query: |
  SELECT a.v, b.v AS later FROM source a LEFT JOIN source b
  ON a.k = b.k AND b.ts > a.ts AND b.ts <= a.ts + INTERVAL 30 SECONDS
`,
		twoBatches,
		append(slices.Repeat([]string{`{"v":4,"later":8}`}, 3),
			`{"v":1,"later":null}`, `{"v":2,"later":null}`, `{"v":8,"later":32}`, `{"v":16,"later":null}`,
			`{"v":16,"later":null}`, `{"v":32,"later":null}`, `{"v":64,"later":null}`),
		allRejects,
	},
	{
		"top",
		withWatermark + "query: SELECT v FROM source " +
			"QUALIFY rank() OVER (PARTITION BY window(ts, '1 minute'), k ORDER BY v DESC) <= 2\n",
		twoBatches, valueRows(1, 2, 8, 16, 16, 32, 64), allRejects,
	},
	{
		"running",
		withWatermark + "query: SELECT int(sum(v) OVER (PARTITION BY k ORDER BY ts) * 100 + " +
			"lag(v, 1, 0) OVER (PARTITION BY k ORDER BY ts)) AS v FROM source\n",
		twoBatches, valueRows(100, 1301, 1304, 1304, 2104, 5308, 200, 3402, 3416, 9816), allRejects,
	},
	{"spilled", withWatermark + byMinute + "memory_limit: 1\nstate_dir: cache\n", twoBatches, minuteRows, allRejects},
	{
		// 8 and 16 are the newest changes, so only the stored sequences can keep the last file out.
		"changes",
		"  changes: {key: [k], sequence_by: v % 9}\nrejects: {max_ratio: 1}\noutput_mode: update\n" + byKey,
		twoBatches, []string{`{"k":"a","n":1,"total":8}`, `{"k":"b","n":1,"total":16}`}, brokenRejects,
	},
	{
		"signed-groups", overTotals + "SELECT n, max(total) AS total FROM totals GROUP BY n\n",
		twoBatches, []string{`{"n":7,"total":181}`, `{"n":4,"total":98}`}, brokenRejects,
	},
	{
		"signed-join",
		overTotals + "SELECT k, count(*) AS n, max(total) AS total FROM source JOIN totals USING (k) GROUP BY k\n",
		twoBatches, keyRows, brokenRejects,
	},
	{
		// b leads until the last file.
		"signed-ranks",
		overTotals + "SELECT k, max(place) AS place FROM " +
			"(SELECT k, rank() OVER (ORDER BY total DESC) AS place FROM totals) GROUP BY k\n",
		twoBatches, []string{`{"k":"a","place":1}`, `{"k":"b","place":2}`}, brokenRejects,
	},
	{
		"seen-files", "query: SELECT v FROM source\n", twoBatches,
		valueRows(1, 2, 4, 4, 8, 16, 4, 16, 32, 64, 128), brokenRejects,
	},
	{
		"after-reset", withWatermark + byMinute, []string{"0.json", "reset", "0.json", "1.json"},
		minuteRows, append([]string{"malformed {broken 0"}, allRejects...),
	},
	{
		// All three files are then read in one batch, so nothing is late.
		"just-reset", withWatermark + byMinute, []string{"0.json", "1.json", "reset"},
		append([]string{minute("09:00", "a", 1, 128)}, minuteRows...), slices.Concat(brokenRejects[:2], brokenRejects),
	},
}

func valueRows(values ...int) (rows []string) {
	for _, v := range values {
		rows = append(rows, fmt.Sprintf(`{"v":%d}`, v))
	}
	return rows
}

// stateEnding is how the last step of a job's history ended.
type stateEnding struct {
	name string
	// killedAt is the folder in which the process was about to create the next numbered file, if it was killed.
	killedAt string
}

func (job stateJob) endings() []stateEnding {
	all := []stateEnding{
		{"stopped", ""},
		{"decided", "out/_delta_log"},
		{"output-published", minuteRejects + "/_delta_log"},
		{"rejects-published", minuteCheckpoint + "/commits"},
	}
	if job.history[len(job.history)-1] == "reset" {
		return slices.Delete(all, 2, 3) // A reset has no rejects.
	}
	return all
}

// Each archive holds a job's folder once for each of its endings.
func TestEveryKindOfReleasedStateGoesOn(t *testing.T) {
	t.Parallel()
	for _, job := range stateJobs {
		archives, _ := filepath.Glob("testdata/releases/*/" + job.name + ".tar.gz")
		if len(archives) == 0 {
			t.Errorf("%s has no fixture", job.name)
		}
		for _, archive := range archives {
			for _, ending := range job.endings() {
				t.Run(filepath.Join(filepath.Base(filepath.Dir(archive)), job.name, ending.name), func(t *testing.T) {
					t.Parallel()
					w := newWorkspace(t)
					w.unpack(archive, ending.name)
					w.goOnToTheEnd(job, ending)
				})
			}
		}
	}
}

func (w *workspace) goOnToTheEnd(job stateJob, ending stateEnding) {
	w.files = len(job.history) + 1 // The last file is the newest.
	w.write("in/2.json", strings.Join(stateFiles[2], "\n"))
	log := w.succeed(finalizeJob...).stderr
	if finished := strings.Contains(log, "finishing a batch"); finished != (ending.killedAt != "") {
		w.t.Errorf("finished a batch: %t\n%s", finished, log)
	}
	// A second run opens whatever the first has made of the checkpoint, and must find nothing to do.
	w.succeed(finalizeJob...)
	w.wantRows("out", job.rows...)
	got := sortedLines(w.rejectedRecords())
	want := slices.Sorted(slices.Values(job.rejects))
	if !slices.Equal(got, want) {
		w.t.Errorf("rejected %q, want %q", got, want)
	}
}

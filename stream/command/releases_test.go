package command

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var newRelease = flag.String("release", "",
	"store this build's checkpoints and tables in testdata/releases under this `name`")

// Each folder of a release is a job that died after it had decided a batch. later.json is
// the input that comes next, and expected.jsonl and rejected.txt are from an unbroken run.
func TestEveryReleasesCheckpointAndTableGoOn(t *testing.T) {
	t.Parallel()
	jobs, _ := filepath.Glob("testdata/releases/*/*/job.yaml")
	if len(jobs) == 0 {
		t.Fatal("no fixtures")
	}
	for _, job := range jobs {
		fixture := filepath.Dir(job)
		t.Run(strings.TrimPrefix(fixture, "testdata/releases/"), func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			w.mustDo(os.CopyFS(w.dir, os.DirFS(fixture)))
			w.write("in/later.json", readFile(t, w.path("later.json")))
			wantMentions(t, w.succeed("status", "job.yaml").stdout, "behind by 1 file")
			wantMentions(t, w.succeed(finalizeJob...).stderr, "finishing a batch")
			w.wantRows("out", sortedLines(readFile(t, w.path("expected.jsonl")))...)
			got := w.rejectedRecords()
			want := readFile(t, w.path("rejected.txt"))
			if got != want {
				t.Errorf("rejected:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

func (w *workspace) rejectedRecords() string {
	var lines []string
	for _, r := range w.rejectRows() {
		lines = append(lines, fmt.Sprintf("%s %s\n", r.Reason, r.Record))
	}
	return strings.Join(slices.Sorted(slices.Values(lines)), "")
}

const everyKindOfState = `count(*) AS n, sum(v) AS total, sum(v * 1.5) AS exact, avg(v) AS mean, min(k) AS least,
    max(ts) AS latest, first(v) AS head, last(v) AS tail, max_by(ts, v) AS peak, count(DISTINCT v) AS kinds,
    approx_count_distinct(v) AS about, percentile_approx(v, 0.5) AS middle, round(stddev(v), 6) AS spread,
    bool_or(v > 5) AS high, collect_list(v) AS every`

var releaseJobs = map[string][]string{
	"sliding": {
		minuteQuery,
		"  SELECT window, k, " +
			everyKindOfState + "\n  FROM source GROUP BY window(ts, '3 minutes', '2 minutes'), k\n",
		"query:", "dedupe: [ts, k]\nquery:",
	},
	"sessions": {
		minuteQuery,
		"  SELECT session_window.start, k, count(*) AS n FROM source GROUP BY session_window(ts, '50 seconds'), k\n",
	},
	"pipeline": {
		"source:\n", "sources:\n more: {type: files, path: in, schema: k STRING}\n source:\n",
		"watermark:\n  column: ts\n  delay: 10 seconds\n", "  " + timed + "\n",
		"query: |\n" + minuteQuery + "sink:\n  type: delta\n  path: out\n",
		"checkpoint: " + minuteCheckpoint + "\nviews:\n minutes: |\n" + minuteQuery + `outputs:
  totals: {query: "SELECT k, count(*) AS n FROM more GROUP BY k", output_mode: update,
    sink: {type: delta, path: totals}}
  early: {query: SELECT * FROM minutes WHERE n > 1, sink: {type: delta, path: early}}
  output: {query: SELECT * FROM minutes, sink: {type: delta, path: out}}
`,
	},
	"deletion-vectors": {"path: out", "path: out\n  deletion_vectors: true\noutput_mode: update"},
	"update": {
		"path: out", "path: out\n  partition_by: [k]\n  properties: {delta.checkpointInterval: 3}\noutput_mode: update",
	},
}

func releaseInput(file int) string {
	at := func(second int) string { return fmt.Sprintf("10:%02d:%02d", file, second) }
	return strings.Join([]string{
		event(at(5), "a", file), event(at(5), "a", 7), event(at(40), "a", 3), event(at(20), "b", file*file),
		"{broken " + at(0), event("09:00:00", "a", file),
	}, "\n")
}

func TestStoreARelease(t *testing.T) {
	if *newRelease == "" {
		t.Skip("only with -release")
	}
	const files = 6
	for name, edits := range releaseJobs {
		w := newMinuteJob(t, edits...)
		w.edit("trigger: 20ms", "trigger: once")
		w.mustDo(os.Remove(w.path("in/.keep")))
		for file := range files {
			w.write(fmt.Sprintf("in/%d.json", file), releaseInput(file))
			w.succeed("run", "job.yaml")
		}
		fixture := &workspace{t: t, dir: filepath.Join("testdata/releases", *newRelease, name)}
		w.mustDo(os.CopyFS(fixture.dir, os.DirFS(w.dir)))
		// Without its commits, the last batch is as a crash just after its decision leaves it.
		w.mustDo(os.Remove(fixture.path(fmt.Sprintf("%s/commits/%020d", minuteCheckpoint, files-1))))
		for _, table := range []string{"out", minuteRejects} {
			commits, _ := filepath.Glob(fixture.path(table + "/_delta_log/*.json"))
			last := slices.Max(commits)
			if strings.Contains(readFile(t, last), fmt.Sprintf(`"epochId":"%d"`, files-1)) {
				w.mustDo(os.Remove(last))
			}
		}
		w.write("in/later.json", releaseInput(files))
		w.succeed(finalizeJob...)
		fixture.write("later.json", releaseInput(files))
		fixture.write("expected.jsonl", strings.Join(w.rows("out"), "\n")+"\n")
		fixture.write("rejected.txt", w.rejectedRecords())
	}
}

// A release passes over fields that it does not know, so the version must stop it before it reads a record.
func TestTheFirstWriteToAnOlderCheckpointRaisesItsFormat(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{runJob, resetJob("--keep-output")} {
		w := newWorkspace(t)
		w.unpack("testdata/releases/format-1/tumbling.tar.gz", "stopped")
		metadata := w.path(minuteCheckpoint + "/metadata")
		w.succeed("check", "job.yaml")
		w.succeed("status", "job.yaml")
		wantMentions(t, readFile(t, metadata), `"format":1`)
		w.succeed(command...)
		wantMentions(t, readFile(t, metadata), `"format":2`)
	}
}

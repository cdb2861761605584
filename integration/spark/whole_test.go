//go:build integration

package spark

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sparkcase"
)

// pipelineRefusals has the recorded pipelines that Spark cannot run, by the start of their names.
var pipelineRefusals = map[string]string{
	"final-join-anti": "anti join", "final-over": "window function", "view-aggregate": "", "view-debezium": "Debezium",
	"view-having": "leave", "view-history": "history", "view-join": "Debezium", "view-latest": "window function",
	"view-top": "",
}

// newPipelineCase has all of a recorded pipeline's input waiting.
func newPipelineCase(t *testing.T, name string) (*job, map[string]sparkcase.Answer) {
	j, outputs := &job{t: t, dir: t.TempDir()}, map[string]sparkcase.Answer{}
	rig.Must(t, os.CopyFS(j.dir, os.DirFS(rig.Root("stream", "command", "testdata", "pipeline-cases", name))))
	rig.Must(t, os.Rename(j.path("input"), j.path("in")))
	inputs, err := filepath.Glob(j.path("in/*/*"))
	rig.Must(t, err)
	for i, input := range inputs {
		arrived := time.Unix(1_700_000_000+int64(i), 0)
		rig.Must(t, os.Chtimes(input, arrived, arrived))
	}
	recorded, err := os.ReadFile(j.path("expected.json"))
	rig.Must(t, err)
	rig.Must(t, json.Unmarshal(recorded, &outputs))
	return j, outputs
}

func (j *job) rowsOf(output string) []string {
	j.t.Helper()
	return lines(rig.MustRun(j.t, rig.Ingest(j.t, "table", "cat", j.path("out/"+output), "--format", "jsonl")))
}

func TestConformancePipelineCases(t *testing.T) {
	folders, err := os.ReadDir(rig.Root("stream", "command", "testdata", "pipeline-cases"))
	rig.Must(t, err)
	for _, folder := range folders {
		t.Run(folder.Name(), func(t *testing.T) {
			j, outputs := newPipelineCase(t, folder.Name())
			for start, mention := range pipelineRefusals {
				if strings.HasPrefix(folder.Name(), start) {
					wantRefusal(t, j.onConnect(), mention)
					wantRefusal(t, j.ingest("export", "spark"), "job.yaml:")
					return
				}
			}
			rig.MustRun(t, j.onConnect())
			for name, answer := range outputs {
				if strings.HasPrefix(folder.Name(), "final-") {
					// Spark has no --finalize, so it is held to what our engine gives before that.
					ours, _ := newPipelineCase(t, folder.Name())
					rig.MustRun(t, ours.ingest("run"))
					wantLines(t, j.rowsOf(name), ours.rowsOf(name)...)
				} else {
					answer.Check(t, "the backlog", answer.AfterBacklog, j.rowsOf(name))
				}
			}
		})
	}
}

func TestConformanceAPipelineChangesEnginesOnlyByAReset(t *testing.T) {
	j, outputs := newPipelineCase(t, "stream-graph-own-watermarks")
	check := func() {
		t.Helper()
		for name, answer := range outputs {
			answer.Check(t, "the backlog", answer.AfterBacklog, j.rowsOf(name))
		}
	}
	reset := func() { rig.MustRun(t, j.ingest("reset", "--start", "earliest", "--truncate-output", "--yes")) }
	rig.MustRun(t, j.exported())
	rig.MustRun(t, j.onConnect())
	check()
	wantRefusal(t, j.ingest("run"), "ingest reset")
	reset()
	rig.MustRun(t, j.ingest("run"))
	check()
	wantRefusal(t, j.onConnect(), "ingest reset")
	wantRefusal(t, j.exported(), "--hand-over")
	reset()
	rig.MustRun(t, rig.WithSpark(t, j.ingest("run", "--engine", "spark")))
	rig.MustRun(t, j.onConnect())
	rig.MustRun(t, j.ingest("check"))
	check()
	wantRefusal(t, j.ingest("run"), "has run on Spark")
	reset()
	rig.MustRun(t, j.ingest("run"))
	check()
}

func TestConformanceFunctions(t *testing.T) {
	rows := sameOnBoth(t, map[string]string{
		"job.yaml": `name: own
python: ${PYTHON}
functions:
  net: {params: "gross DECIMAL(12,2)", sql: "gross / Rate()"}
  rate: {sql: "1.25"}
  shout: {python: "own.py:shout", returns: "STRUCT<text: STRING, hour: INT>"}
  twice: {python: "own.py:twice", params: n BIGINT, returns: BIGINT, vectorized: true}
source: {type: files, path: in, schema: "s STRING, n INT, ts TIMESTAMP, gross DECIMAL(12,2)"}
query: SELECT net(gross) AS net, shout(s, ts) AS shout, twice(n) AS twice FROM source
sink: {type: delta, path: out/table}
trigger: available_now
`,
		"own.py": "import pyarrow.compute\nMARK = '!'\n" +
			"def shout(s, ts):\n    return s and {'text': s.upper() + MARK, 'hour': ts.hour}\n" +
			"def twice(n):\n    return pyarrow.compute.add(n, n)\n",
		"in/a.json": `{"s":"a","n":2000000000,"ts":"2025-03-01T10:00:00Z","gross":10}` + "\n{}\n",
	}, "PYTHON="+rig.Tool(t, "python", "bin", "python"))
	wantMention := `"shout":{"text":"A!","hour":10},"twice":4000000000`
	if !strings.Contains(strings.Join(rows, ""), wantMention) {
		t.Errorf("%s lacks %s", rows, wantMention)
	}
}

func TestConformanceMirrors(t *testing.T) {
	postgres := rig.SharedPostgres(t).NewDatabase(t)
	mysql := rig.SharedMySQL(t).NewDatabase(t)
	const query = "query: 'SELECT item AS id, units FROM stock WHERE units > 0', output_mode: update"
	j := newJob(t, `name: mirror
checkpoint: checkpoint
trigger: available_now
sources:
  stock:
    {type: files, path: in, schema: "item INT, units INT, version INT, gone BOOLEAN",
     changes: {key: [item], sequence_by: version, delete_when: gone}}
outputs:
  table: {`+query+`, sink: {type: delta, path: out/table, properties: {delta.enableChangeDataFeed: true}}}
  postgres: {`+query+`, sink: {type: postgres, url: "`+postgres.URL+`", table: result}}
  mysql: {`+query+`, sink: {type: mysql, url: "`+mysql.URL+`", table: result}}
`)
	follower := newJob(t, "name: follow\ntrigger: available_now\noutput_mode: update\n"+
		"source: {type: delta, path: '"+j.path("out/table")+"', changes: {format: delta, key: [id]}}\n"+
		"sink: {type: delta, path: out/table}\n")
	for i, step := range []struct{ changes, want string }{
		{`{"item":1,"units":5,"version":2} {"item":1,"units":4,"version":1} {"item":2,"units":1,"version":1} ` +
			`{"item":3,"units":1,"version":1} {"item":4,"units":7,"version":1}`, "1|5 2|1 3|1 4|7"},
		{`{"item":1,"units":9,"version":0} {"item":2,"version":2,"gone":true} {"item":3,"units":0,"version":2} ` +
			`{"item":4,"units":8,"version":2} {"item":5,"version":9,"gone":true} {"item":5,"units":1,"version":1}`,
			"1|5 4|8"},
	} {
		j.write("in/"+strings.Repeat("a", i+1)+".json", strings.ReplaceAll(step.changes, " ", "\n"))
		rig.MustRun(t, j.onConnect())
		rig.MustRun(t, follower.onConnect())
		var asJSON []string
		for row := range strings.FieldsSeq(step.want) {
			asJSON = append(asJSON, `{"id":`+strings.Replace(row, "|", `,"units":`, 1)+"}")
		}
		wantLines(t, j.rows(), asJSON...)
		wantLines(t, follower.rows(), asJSON...)
		for _, db := range []*rig.Database{postgres, mysql} {
			wantLines(t, db.Lines(t, "SELECT id, units FROM result"), strings.Fields(step.want)...)
		}
	}
	j.write("in/b.json", `{"units":1,"version":3}`)
	wantRefusal(t, j.onConnect(), "cannot be applied")
}

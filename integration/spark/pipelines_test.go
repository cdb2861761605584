//go:build integration

package spark

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/randomjob"
)

var (
	pipelineSeed   = flag.Uint64("pipelines.seed", 0, "the first seed of the random pipelines")
	batchCount     = flag.Int("pipelines.batch", 400, "how many to compare with Spark's batch query")
	streamingCount = flag.Int("pipelines.streaming", 100, "how many to offer to Structured Streaming")
)

// question is a request to spark_pipelines.py.
type question struct {
	Sources   []sparkSource    `json:"sources"`
	Views     []randomjob.View `json:"views"`
	SQL       string           `json:"sql"`
	Streaming bool             `json:"streaming"`
}

type sparkSource struct {
	Name   string `json:"name"`
	Schema string `json:"schema"`
	Path   string `json:"path"`
	Delay  string `json:"delay"`
}

// trial is a drawn job that ingest has run.
type trial struct {
	question
	seed  uint64
	file  string
	lines []string
}

func TestConformancePipelinesWithTheBatchQuery(t *testing.T) {
	var trials []trial
	late := 0
	for seed := *pipelineSeed; len(trials) < *batchCount; seed++ {
		drawn := drawPipeline(seed, randomjob.Options{Queries: 1, MostSteps: 3, MostFiles: 6, WhollyLate: true})
		j, one := runPipeline(t, seed, drawn, "--finalize")
		rejected := j.rejectedIDs()
		late += len(rejected)
		one.Sources = j.writeSources("punctual", drawn, rejected)
		trials = append(trials, one)
	}
	if compared := compareWithSpark(t, trials); compared != len(trials) || late == 0 {
		t.Errorf("Spark answered %d of %d queries, which had %d late records", compared, len(trials), late)
	}
}

func TestConformancePipelinesWithStructuredStreaming(t *testing.T) {
	var trials []trial
	for seed := *pipelineSeed; len(trials) < *streamingCount; seed++ {
		drawn := drawPipeline(seed, randomjob.Options{Queries: 1, MostSteps: 2, MostFiles: 4})
		if drawn.Queries[0].StreamsAsInSpark() {
			_, one := runPipeline(t, seed, drawn)
			one.Streaming = true
			trials = append(trials, one)
		}
	}
	if compared := compareWithSpark(t, trials); 2*compared < len(trials) {
		t.Errorf("Spark accepted only %d of %d queries", compared, len(trials))
	}
}

func drawPipeline(seed uint64, options randomjob.Options) *randomjob.Job {
	options.ForSpark = true
	return randomjob.Draw(rand.New(rand.NewPCG(seed, 1)), options)
}

func runPipeline(t *testing.T, seed uint64, drawn *randomjob.Job, flags ...string) (*job, trial) {
	query := drawn.Queries[0]
	one := trial{question: question{Views: drawn.Views, SQL: query.SQL}, seed: seed, file: drawn.File("", query)}
	j := newJob(t, one.file)
	one.Sources = j.writeSources("in", drawn, nil)
	run := []string{"run", "--available-now", "--parallelism", fmt.Sprint(1 + seed%3)}
	rig.MustRun(t, j.ingest(append(run, flags...)...))
	for _, row := range catRows[struct{ Line string }](j, "out/"+query.Name) {
		one.lines = append(one.lines, row.Line)
	}
	return j, one
}

// writeSources saves the input under a folder, but for some records.
func (j *job) writeSources(folder string, drawn *randomjob.Job, leftOut []string) (sources []sparkSource) {
	for _, source := range drawn.Sources {
		path := folder + "/" + source.Name
		for i, file := range source.Files {
			var content strings.Builder
			for _, record := range file {
				if !slices.Contains(leftOut, record.ID) {
					content.WriteString(record.JSON(0))
				}
			}
			arrived := time.Unix(1_700_000_000+int64(i), 0)
			rig.Must(j.t, os.Chtimes(j.write(fmt.Sprintf("%s/%03d.json", path, i), content.String()), arrived, arrived))
		}
		delay := fmt.Sprint(source.DelaySeconds, " seconds")
		sources = append(sources, sparkSource{source.Name, source.Schema, j.path(path), delay})
	}
	return sources
}

// catRows reads a table, which need not exist.
func catRows[Row any](j *job, table string) []Row {
	if _, err := os.Stat(j.path(table + "/_delta_log")); err != nil {
		return nil
	}
	texts := lines(rig.MustRun(j.t, rig.Ingest(j.t, "table", "cat", j.path(table), "--format", "jsonl")))
	rows := make([]Row, len(texts))
	for i, text := range texts {
		rig.Must(j.t, json.Unmarshal([]byte(text), &rows[i]))
	}
	return rows
}

func (j *job) rejectedIDs() (ids []string) {
	for _, reject := range catRows[struct{ Record []byte }](j, "rejects") {
		var record struct{ ID string }
		rig.Must(j.t, json.Unmarshal(reject.Record, &record))
		ids = append(ids, record.ID)
	}
	return ids
}

// compareWithSpark returns how many of the queries Spark accepted.
func compareWithSpark(t *testing.T, trials []trial) (compared int) {
	var questions []question
	for _, one := range trials {
		questions = append(questions, one.question)
	}
	text, err := json.Marshal(questions)
	rig.Must(t, err)
	path := rig.WriteFile(t, t.TempDir()+"/questions.json", string(text))
	output := rig.MustRun(t, rig.WithSpark(t, rig.Python(t, "spark_pipelines.py", path)))
	answers, rows := json.NewDecoder(strings.NewReader(output)), 0
	for _, one := range trials {
		var answer struct {
			Lines   []string
			Refusal string
		}
		rig.Must(t, answers.Decode(&answer))
		if answer.Refusal != "" {
			t.Logf("Spark refuses seed %d: %s", one.seed, answer.Refusal)
			continue
		}
		compared, rows = compared+1, rows+len(answer.Lines)
		t.Run(fmt.Sprint(one.seed), func(t *testing.T) {
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(one.file)
				}
			})
			wantLines(t, one.lines, answer.Lines...)
		})
	}
	t.Logf("compared %d queries, with %d rows", compared, rows)
	return compared
}

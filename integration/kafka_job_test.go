//go:build integration

package integration

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kadm"

	"lakehouse.example/ingest/integration/internal/rig"
)

// topicJob reads a topic of its own on the shared node into a local table.
type topicJob struct {
	*rig.Kafka
	t          *testing.T
	topic, dir string
	// source holds the keys of the source section, as YAML, and rest the job's other keys.
	source map[string]string
	rest   string
}

func newTopicJob(t *testing.T, partitions int32, topicSettings ...string) *topicJob {
	j := &topicJob{Kafka: rig.SharedKafka(t), t: t, dir: t.TempDir()}
	j.topic = j.NewTopic(t, partitions, topicSettings...)
	j.source = map[string]string{"type": "kafka", "brokers": "[" + j.Address + "]", "topics": "[" + j.topic + "]",
		"schema": "n INT"}
	return j
}

func (j *topicJob) must(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}

func (j *topicJob) admin() *kadm.Client { return kadm.NewClient(j.Client(j.t)) }

func (j *topicJob) produce(partition int32, values ...string) {
	j.t.Helper()
	j.Produce(j.t, j.topic, partition, values...)
}

// file saves the job as it now stands.
func (j *topicJob) file() string {
	var text strings.Builder
	text.WriteString("name: orders\ntrigger: 50ms\nsink:\n  type: delta\n  path: table\nsource:\n")
	for key, value := range j.source {
		fmt.Fprintf(&text, "  %s: %s\n", key, value)
	}
	return rig.WriteFile(j.t, filepath.Join(j.dir, "job.yaml"), text.String()+j.rest)
}

// run reads what is there, and returns the reports of its batches.
func (j *topicJob) run(flags ...string) string {
	j.t.Helper()
	return rig.MustRun(j.t,
		rig.Ingest(j.t, append([]string{"run", j.file(), "--available-now", "--json"}, flags...)...))
}

const anyFailure = -1

// fails wants a run to end with the exit code, and to print each of mentions and no password.
func (j *topicJob) fails(exit int, mentions ...string) {
	j.t.Helper()
	result := rig.Run(j.t, rig.Ingest(j.t, "run", j.file(), "--available-now"))
	missing := slices.DeleteFunc(mentions,
		func(mention string) bool { return strings.Contains(result.Stderr, mention) })
	if result.Exit == 0 || exit != anyFailure && result.Exit != exit || len(missing) > 0 ||
		strings.Contains(result.Stderr, "-secret") {
		j.t.Errorf("exit %d, want %d; the message lacks %q:\n%s", result.Exit, exit, missing, result.Stderr)
	}
}

func (j *topicJob) start() *rig.Process {
	return rig.Start(j.t, rig.Ingest(j.t, "run", j.file(), "--json"))
}

// awaitBatches waits until a running job has reported so many.
func (j *topicJob) awaitBatches(running *rig.Process, count int) {
	j.t.Helper()
	running.Await(j.t, "batches", func() bool { return strings.Count(running.Log(), `"batchId"`) >= count })
}

// rows returns the sorted rows of the output, or of another table in the job's folder.
func (j *topicJob) rows(table string) []string {
	path := filepath.Join(j.dir, cmp.Or(table, "table"))
	text := rig.Run(j.t, rig.Ingest(j.t, "table", "cat", path, "--format", "jsonl")).Stdout
	return slices.Sorted(slices.Values(strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })))
}

func (j *topicJob) wantRows(want ...string) {
	j.t.Helper()
	if diff := gocmp.Diff(slices.Sorted(slices.Values(want)), j.rows(""), cmpopts.EquateEmpty()); diff != "" {
		j.t.Errorf("rows (-want +got):\n%.2000s", diff)
	}
}

// awaitRows waits until a running job has written as many rows as are wanted, and then checks them.
func (j *topicJob) awaitRows(running *rig.Process, want ...string) {
	j.t.Helper()
	running.Await(j.t, "rows", func() bool { return len(j.rows("")) >= len(want) })
	j.wantRows(want...)
}

// numbered returns the records from first up to stop.
func numbered(first, stop int) (records []string) {
	for n := first; n < stop; n++ {
		records = append(records, fmt.Sprintf(`{"n":%d}`, n))
	}
	return records
}

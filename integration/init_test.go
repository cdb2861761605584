//go:build integration

package integration

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/integration/internal/rig"
)

// runDrafted saves what init prints in a new folder and runs it. It returns the job and the table that it wrote.
func runDrafted(t *testing.T, prepare func(*exec.Cmd) *exec.Cmd, args ...string) (job, table string) {
	t.Helper()
	job = rig.MustRun(t, prepare(rig.Ingest(t, append([]string{"init"}, args...)...)))
	dir := t.TempDir()
	rig.MustRun(t, prepare(rig.Ingest(t, "run", rig.WriteFile(t, filepath.Join(dir, "job.yaml"), job),
		"--available-now", "--finalize")))
	tables, _ := filepath.Glob(filepath.Join(dir, "out", "*"))
	if len(tables) != 1 {
		t.Fatalf("the job wrote %v:\n%s", tables, job)
	}
	return job, tables[0]
}

func TestInitOnRealEventsCountsAsDuckDBDoes(t *testing.T) {
	for name, eventTime := range map[string]string{
		"wikipedia-edits.jsonl.gz": "time::TIMESTAMP", "earthquakes.jsonl.gz": "epoch_ms(properties.time)",
	} {
		t.Run(name, func(t *testing.T) {
			file := rig.Shared(t, "real-events", name)
			_, table := runDrafted(t, func(cmd *exec.Cmd) *exec.Cmd { return cmd }, file)
			want := rig.QueryDuckDB(t, fmt.Sprintf(`SELECT date_trunc('hour', %s) AS window_start,
		window_start + INTERVAL 1 HOUR AS window_end,
				count(*) AS events FROM read_json('%s') GROUP BY 1`, eventTime, file))
			if diff := cmp.Diff(want, rig.DeltaRS.Read(t, table, "")); diff != "" || len(want) < 24 {
				t.Errorf("%d windows (-DuckDB +ours):\n%s", len(want), diff)
			}
		})
	}
}

func TestInitOnASecuredTopicMeasuresEachPartition(t *testing.T) {
	j := newTopicJob(t, 2)
	// Each partition is in order, and the second starts hours before the first ends.
	j.produce(0, spreadOver(3, 2)...)
	j.produce(1, spreadOver(3, 1)...)
	job, table := runDrafted(t, func(cmd *exec.Cmd) *exec.Cmd {
		cmd.Env = append(cmd.Env, "KAFKA_USERNAME="+rig.KafkaUser, "KAFKA_PASSWORD="+rig.KafkaPassword)
		return cmd
	}, "kafka://"+j.SASLTLSAddress+"/"+j.topic, "--sasl", "scram-sha-512", "--ca-file", j.CAFile)
	if strings.Contains(job, rig.KafkaPassword) || !strings.Contains(job, "delay: 10 seconds") {
		t.Errorf("the job is:\n%s", job)
	}
	if rows := rig.MustRun(t, rig.Ingest(t, "table", "cat", table, "--format", "jsonl")); strings.Count(rows,
		`"events":3}`) != 3 {
		t.Errorf("the rows are:\n%s", rows)
	}
}

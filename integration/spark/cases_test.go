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
	"lakehouse.example/ingest/stream"
)

// recorded is a case that Spark Structured Streaming has answered, with all its input waiting.
type recorded struct {
	*job
	sparkcase.Answer
}

func casePath(name string) string {
	return rig.Root("stream", "command", "testdata", "spark-cases", name)
}

func newCase(t *testing.T, name string) *recorded {
	c := &recorded{&job{t: t, dir: t.TempDir()}, sparkcase.Read(t, casePath(name))}
	rig.Must(t, os.CopyFS(c.dir, os.DirFS(casePath(name))))
	rig.Must(t, os.Rename(c.path("input"), c.path("in")))
	inputs, err := filepath.Glob(c.path("in/*"))
	rig.Must(t, err)
	for i, input := range inputs {
		arrived := time.Unix(1_700_000_000+int64(i), 0)
		rig.Must(t, os.Chtimes(input, arrived, arrived))
	}
	return c
}

func (c *recorded) check() {
	c.t.Helper()
	c.Check(c.t, "the backlog", c.AfterBacklog, c.rows())
}

func runCases(t *testing.T, names ...string) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCase(t, name)
			var total stream.Rows
			for _, line := range lines(rig.MustRun(t, c.onConnect("--json"))) {
				var progress stream.Progress
				rig.Must(t, json.Unmarshal([]byte(line), &progress))
				total = total.Plus(progress.Rows)
			}
			c.check()
			if total.Read == 0 || total.Written < int64(len(c.AfterBacklog)) {
				t.Errorf("progress adds up to %+v", total)
			}
		})
	}
}

func TestEachOutputModeOnSparkConnect(t *testing.T) {
	runCases(t, "core-late-rows", "update-global", "complete-top")
}

func TestConformanceCases(t *testing.T) {
	folders, err := os.ReadDir(casePath(""))
	rig.Must(t, err)
	var names []string
	for _, folder := range folders {
		if sparkcase.Read(t, casePath(folder.Name())).Refused == "" {
			names = append(names, folder.Name())
		}
	}
	if len(names) == 0 {
		t.Fatal("no cases")
	}
	runCases(t, names...)
}

func TestConformanceStandaloneCluster(t *testing.T) {
	cluster := rig.StartSparkCluster(t, 2)
	c := newCase(t, "core-late-rows")
	rig.MustRun(t, rig.WithSpark(t,
		c.ingest("run", "--engine", "spark", "--parallelism", "2", "--spark-conf", "spark.master="+cluster.Master,
			"--spark-conf", "spark.scheduler.minRegisteredResourcesRatio=1", "--spark-conf", "spark.cores.max=2")))
	c.check()
	for _, worker := range cluster.Workers {
		if log := worker.Log(); !strings.Contains(log, "Asked to launch executor") {
			t.Errorf("a worker ran no executor:\n%s", log)
		}
	}
}

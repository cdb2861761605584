package command

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/testkit/sparkcase"
	"lakehouse.example/ingest/internal/value/schema"
)

// recordedOutput is what Spark 4.1 gave for one output. A case named stream-* has Structured Streaming's rows
// after each step and after the backlog, one named final-* has the batch query's, and one
// named view-* has the batch query's over the steps so far.
type recordedOutput struct {
	sparkcase.Answer
	AfterEachStep [][]json.RawMessage `json:"after_each_step"`
	AfterFinalize []json.RawMessage   `json:"after_finalize"`
}

func TestPipelineCases(t *testing.T) {
	cases, err := filepath.Glob("testdata/pipeline-cases/*")
	if err != nil || len(cases) == 0 {
		t.Fatal("no cases:", err)
	}
	for _, dir := range cases {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			inputs, _ := filepath.Glob(filepath.Join(dir, "input", "*", "*"))
			byStep := map[string][]string{}
			for _, input := range inputs {
				byStep[filepath.Base(input)] = append(byStep[filepath.Base(input)], input)
			}
			var steps [][]string
			for _, name := range slices.Sorted(maps.Keys(byStep)) {
				steps = append(steps, byStep[name])
			}
			playCase(t, dir, steps...)
			playCase(t, dir, inputs)
		})
	}
}

// playCase has each arrival read by a new process, with another number of workers than the last.
func playCase(t *testing.T, dir string, arrivals ...[]string) {
	var outputs map[string]recordedOutput
	if err := json.Unmarshal([]byte(readFile(t, filepath.Join(dir, "expected.json"))), &outputs); err != nil {
		t.Fatal(err)
	}
	w := caseWorkspace(t, dir)
	isFinal := strings.HasPrefix(filepath.Base(dir), "final-")
	for _, input := range slices.Concat(arrivals...) {
		w.makeFolder(filepath.Join("in", filepath.Base(filepath.Dir(input))))
	}
	for step, inputs := range arrivals {
		for _, input := range inputs {
			w.write(filepath.Join("in", filepath.Base(filepath.Dir(input)), filepath.Base(input)), readFile(t, input))
		}
		w.succeed("run", "job.yaml", "--parallelism", strconv.Itoa(1+step%3))
		for name, o := range outputs {
			switch {
			case isFinal:
			case len(arrivals) > 1:
				o.Check(t, "step "+strconv.Itoa(step+1), o.AfterEachStep[step], w.rows("out/"+name))
			default:
				o.Check(t, "the backlog", o.AfterBacklog, w.rows("out/"+name))
			}
		}
	}
	for name, o := range outputs {
		if got, want := w.columns("out/"+name), schema.DDL(o.Fields(t)); got != want {
			t.Errorf("%s has the columns %s, want %s", name, got, want)
		}
	}
	if isFinal {
		finalizeCase(w, outputs)
	}
}

func finalizeCase(w *workspace, outputs map[string]recordedOutput) {
	for name, o := range outputs {
		if early := len(w.rows("out/" + name)); 3*early < len(o.AfterFinalize) {
			w.t.Errorf("%s has only %d of %d rows before --finalize", name, early, len(o.AfterFinalize))
		}
	}
	w.succeed("run", "job.yaml", "--finalize")
	for name, o := range outputs {
		o.Check(w.t, "--finalize", o.AfterFinalize, w.rows("out/"+name))
	}
}

func (w *workspace) makeFolder(name string) {
	w.t.Helper()
	if err := os.MkdirAll(w.path(name), 0o755); err != nil {
		w.t.Fatal(err)
	}
}

package command

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/testkit/sparkcase"
	"lakehouse.example/ingest/internal/testkit/spilltest"
	"lakehouse.example/ingest/internal/value/schema"
)

var refusalCauses = map[string][]string{
	"refuse-append-without-watermark":   {"job.yaml:12:", "needs a watermark"},
	"refuse-append-without-window":      {"must group by a window of the event time"},
	"refuse-complete-without-aggregate": {"complete mode needs an aggregate"},
	"refuse-order-by-in-append":         {"ORDER BY works only after an aggregate in complete mode"},
	"refuse-slide-past-length":          {"the slide is longer than the window"},
	"refuse-sum-of-boolean":             {"sum takes", "BOOLEAN"},
	"refuse-ungrouped-column":           {"v is neither in GROUP BY nor inside an aggregate"},
	"refuse-unknown-column":             {"no column named value"},
}

func TestSparkCases(t *testing.T) {
	cases, err := filepath.Glob("testdata/spark-cases/*")
	if err != nil || len(cases) == 0 {
		t.Fatal("no cases:", err)
	}
	for _, dir := range cases {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			answer := sparkcase.Read(t, dir)
			inputs, _ := filepath.Glob(filepath.Join(dir, "input", "*"))
			backlog := caseWorkspace(t, dir)
			backlog.arrive(inputs...)
			if answer.Refused != "" {
				checkRefusal(backlog, refusalCauses[filepath.Base(dir)])
				return
			}
			backlog.succeed("run", "job.yaml", "--parallelism", "3")
			backlog.wantAnswer(answer, "the backlog", answer.AfterBacklog)

			stepwise := caseWorkspace(t, dir)
			for i, input := range inputs {
				stepwise.arrive(input)
				stepwise.succeed("run", "job.yaml", "--parallelism", strconv.Itoa(1+i%2))
				stepwise.wantAnswer(answer, filepath.Base(input), answer.AfterEachFile[i])
			}
		})
	}
}

func checkRefusal(w *workspace, causes []string) {
	if len(causes) == 0 {
		w.t.Fatal("add the case to refusalCauses")
	}
	w.refuse([]string{"run", "job.yaml"}, causes...)
	if _, err := os.Stat(w.path("out")); err == nil {
		w.t.Error("the refused job wrote something")
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func caseWorkspace(t *testing.T, dir string) *workspace {
	w := newWorkspace(t)
	files, _ := filepath.Glob(filepath.Join(dir, "*.*"))
	for _, file := range files {
		w.write(filepath.Base(file), readFile(t, file))
	}
	w.write("job.yaml", readFile(t, w.path("job.yaml"))+spilltest.Keys(t))
	return w
}

func (w *workspace) arrive(files ...string) {
	for _, file := range files {
		w.write(filepath.Join("in", filepath.Base(file)), readFile(w.t, file))
	}
}

func (w *workspace) wantAnswer(a sparkcase.Answer, after string, want []json.RawMessage) {
	w.t.Helper()
	if got, columns := w.columns("out/table"), schema.DDL(a.Fields(w.t)); got != columns {
		w.t.Fatalf("columns %s, want %s", got, columns)
	}
	a.Check(w.t, after, want, w.rows("out/table"))
}

// columns returns a Delta table's columns as DDL.
func (w *workspace) columns(table string) string {
	w.t.Helper()
	var shown struct{ Columns []struct{ Name, Type string } }
	if err := json.Unmarshal([]byte(w.succeed("table", "show", "--json", table).stdout), &shown); err != nil {
		w.t.Fatal(err)
	}
	var columns []string
	for _, column := range shown.Columns {
		columns = append(columns, schema.QuoteName(column.Name)+" "+column.Type)
	}
	return strings.Join(columns, ", ")
}

package main

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lakehouse.example/ingest/internal/schema"
	"lakehouse.example/ingest/internal/sql"
)

// sparkAnswer is a case's expected.json, which Spark Structured Streaming recorded.
type sparkAnswer struct {
	Columns       []string
	AfterEachFile [][]json.RawMessage `json:"after_each_file"`
	AfterBacklog  []json.RawMessage   `json:"after_backlog"`
	Refused       string
}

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
			var answer sparkAnswer
			if err := json.Unmarshal([]byte(readFile(t, filepath.Join(dir, "expected.json"))), &answer); err != nil {
				t.Fatal(err)
			}
			inputs, _ := filepath.Glob(filepath.Join(dir, "input", "*"))
			backlog := caseWorkspace(t, dir)
			backlog.arrive(inputs...)
			if answer.Refused != "" {
				checkRefusal(backlog, refusalCauses[filepath.Base(dir)])
				return
			}
			backlog.succeed("run", "job.yaml", "--parallelism", "3")
			answer.check(backlog, "the backlog", answer.AfterBacklog)

			stepwise := caseWorkspace(t, dir)
			for i, input := range inputs {
				stepwise.arrive(input)
				stepwise.succeed("run", "job.yaml", "--parallelism", strconv.Itoa(1+i%2))
				answer.check(stepwise, filepath.Base(input), answer.AfterEachFile[i])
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
	return w
}

func (w *workspace) arrive(files ...string) {
	for _, file := range files {
		w.write(filepath.Join("in", filepath.Base(file)), readFile(w.t, file))
	}
}

func (a *sparkAnswer) check(w *workspace, after string, want []json.RawMessage) {
	w.t.Helper()
	var fields []schema.Field
	for _, column := range a.Columns {
		split := strings.LastIndexByte(column, ' ')
		t, err := sql.ParseType(column[split+1:])
		if err != nil {
			w.t.Fatal(err)
		}
		fields = append(fields, schema.Field{Name: column[:split], Type: t})
	}
	if got := w.columns("out/table"); got != schema.DDL(fields) {
		w.t.Fatalf("columns %s, want %s", got, schema.DDL(fields))
	}
	var gotRows, wantRows []string
	for _, row := range w.rows("out/table") {
		gotRows = append(gotRows, canonical(schema.StructOf(fields...), json.RawMessage(row), true))
	}
	for _, row := range want {
		wantRows = append(wantRows, canonical(schema.StructOf(fields...), row, false))
	}
	slices.Sort(gotRows)
	slices.Sort(wantRows)
	if diff := cmp.Diff(wantRows, gotRows, cmpopts.EquateEmpty()); diff != "" {
		w.t.Fatalf("after %s (-Spark +ingest):\n%s", after, diff)
	}
}

// canonical prints a value in one form, whether we or Spark wrote it. Doubles keep nine digits.
func canonical(t schema.Type, value json.RawMessage, ours bool) string {
	text := string(value)
	_ = json.Unmarshal(value, &text) // Only strings lose their quotes.
	var parts []string
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	switch {
	case string(value) == "null":
		return "NULL"
	case t.Kind == schema.Struct && json.Unmarshal(value, &members) == nil:
		for _, field := range t.Fields {
			parts = append(parts, field.Name+"="+canonical(field.Type, members[field.Name], ours))
		}
	case t.Kind == schema.Map && json.Unmarshal(value, &members) == nil:
		for key, member := range members {
			parts = append(parts, key+"="+canonical(t.Fields[1].Type, member, ours))
		}
		slices.Sort(parts)
	case t.Kind == schema.Array && json.Unmarshal(value, &elements) == nil:
		for _, element := range elements {
			parts = append(parts, canonical(t.Element(), element, ours))
		}
	case t.Kind.IsFloating():
		f, _ := strconv.ParseFloat(text, 64)
		if t.Kind == schema.Float {
			f = float64(float32(f))
		}
		return fmt.Sprintf("%.9g", math.Round(f*1e10)/1e10+0)
	case t.Kind == schema.Binary && ours:
		bytes, _ := base64.StdEncoding.DecodeString(text)
		return strconv.Quote(hex.EncodeToString(bytes))
	default:
		return strconv.Quote(text)
	}
	return "{" + strings.Join(parts, ", ") + "}"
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

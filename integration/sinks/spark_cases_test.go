//go:build integration

package sinks

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

// sparkCase is a job, with what Spark Structured Streaming made of its input.
type sparkCase struct {
	dir           string
	Columns       []string
	AfterEachFile [][]map[string]json.RawMessage `json:"after_each_file"`
	AfterBacklog  []map[string]json.RawMessage   `json:"after_backlog"`
	Refused       string
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(content)
}

func TestSparkCases(t *testing.T) {
	forEachCase(t, func(c *sparkCase, inputs []string, run caseRunner) { run(inputs, c.AfterBacklog) })
}

func TestConformanceOfSparkCasesAfterEachFile(t *testing.T) {
	forEachCase(t, func(c *sparkCase, inputs []string, run caseRunner) {
		for i := range inputs {
			run(inputs[i:i+1], c.AfterEachFile[i])
		}
	})
}

// caseRunner adds input, runs a case into a table of its own, and compares the rows.
type caseRunner func(inputs []string, want []map[string]json.RawMessage)

func forEachCase(t *testing.T, check func(c *sparkCase, inputs []string, run caseRunner)) {
	dirs, err := filepath.Glob(rig.Root("stream", "command", "testdata", "spark-cases", "*", "expected.json"))
	if err != nil || len(dirs) == 0 {
		t.Fatal("no cases:", err)
	}
	onBoth(t, func(t *testing.T, _ *job, db *rig.Database) {
		for _, answer := range dirs {
			c := sparkCase{dir: filepath.Dir(answer)}
			rig.Must(t, json.Unmarshal([]byte(readFile(t, answer)), &c))
			if c.Refused == "" {
				t.Run(filepath.Base(c.dir), func(t *testing.T) {
					t.Parallel()
					inputs, err := filepath.Glob(filepath.Join(c.dir, "input", "*"))
					rig.Must(t, err)
					check(&c, inputs, c.newRunner(t, db))
				})
			}
		}
	})
}

var (
	sinkSection = regexp.MustCompile(`(?m)^sink:\n(  .*\n)+`)
	keySetting  = regexp.MustCompile(`(?m)^  key: .*\n`)
)

// withoutGroupingKeys are the cases that do not select theirs, for which a database has no default key.
var withoutGroupingKeys = []string{"functions-of-groups"}

func (c *sparkCase) newRunner(t *testing.T, db *rig.Database) caseRunner {
	dir, table := t.TempDir(), filepath.Base(c.dir)
	rig.Must(t, os.CopyFS(dir, os.DirFS(c.dir)))
	text := readFile(t, filepath.Join(dir, "job.yaml"))
	sink := fmt.Sprintf("sink:\n  type: %s\n  url: %s\n  table: %s\n", db.Type, db.URL, table)
	// Without grouping there is no default key.
	if !strings.Contains(text, "GROUP BY") {
		sink += keySetting.FindString(text)
	} else if slices.Contains(withoutGroupingKeys, table) {
		sink += "  key: []\n"
	}
	file := rig.WriteFile(t, filepath.Join(dir, "job.yaml"), sinkSection.ReplaceAllLiteralString(text, sink))
	return func(inputs []string, want []map[string]json.RawMessage) {
		t.Helper()
		for _, input := range inputs {
			rig.WriteFile(t, filepath.Join(dir, "in", filepath.Base(input)), readFile(t, input))
		}
		rig.MustRun(t, rig.Ingest(t, "run", file))
		sinktest.WantLines(t, c.storedRows(t, db, table), c.sparkRows(t, want)...)
	}
}

func splitColumn(column string) (name, typeName string) {
	at := strings.LastIndexByte(column, ' ')
	return column[:at], column[at+1:]
}

func (c *sparkCase) storedRows(t *testing.T, db *rig.Database, table string) (rows []string) {
	var selected []string
	for _, column := range c.Columns {
		name, typeName := splitColumn(column)
		value := `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		if typeName == "float" {
			value += " + 0e0" // MySQL prints only six digits of a float.
		}
		selected = append(selected, value)
	}
	for _, stored := range db.Cells(t, fmt.Sprintf(`SELECT %s FROM "%s"`, strings.Join(selected, ", "), table)) {
		for i, cell := range stored {
			if _, typeName := splitColumn(c.Columns[i]); typeName == "binary" && cell != nil {
				*cell = hex.EncodeToString([]byte(*cell))
			}
		}
		rows = append(rows, c.canonical(t, stored))
	}
	return rows
}

func (c *sparkCase) sparkRows(t *testing.T, objects []map[string]json.RawMessage) (rows []string) {
	for _, object := range objects {
		cells := make([]*string, len(c.Columns))
		for i, column := range c.Columns {
			// Strings and nulls unmarshal. Anything else stays as it is written.
			if name, _ := splitColumn(column); json.Unmarshal(object[name], &cells[i]) != nil {
				cells[i] = new(string(object[name]))
			}
		}
		rows = append(rows, c.canonical(t, cells))
	}
	return rows
}

// canonical prints a row in one form, whether Spark or a database gave it. Doubles keep nine digits.
func (c *sparkCase) canonical(t *testing.T, cells []*string) string {
	var row []string
	for i, cell := range cells {
		name, typeName := splitColumn(c.Columns[i])
		text := "NULL"
		if cell != nil {
			value, err := canonicalValue(typeName, *cell)
			rig.Must(t, err)
			text = strconv.Quote(value)
		}
		row = append(row, name+"="+text)
	}
	return strings.Join(row, " ")
}

func canonicalValue(typeName, text string) (string, error) {
	switch {
	case typeName == "boolean":
		truth, err := strconv.ParseBool(text)
		return strconv.FormatBool(truth), err
	case typeName == "float" || typeName == "double":
		number, err := strconv.ParseFloat(text, map[string]int{"float": 32, "double": 64}[typeName])
		return fmt.Sprintf("%.9g", math.Round(number*1e10)/1e10+0), err
	case typeName == "date" || strings.HasPrefix(typeName, "timestamp"):
		for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly, "2006-01-02T15:04:05"} {
			if moment, err := time.Parse(layout, text); err == nil {
				return moment.UTC().String(), nil
			}
		}
		return "", fmt.Errorf("%q is no time", text)
	case strings.Contains(typeName, "<"):
		var nested any
		err := json.Unmarshal([]byte(text), &nested)
		sorted, again := json.Marshal(nested)
		return string(sorted), cmp.Or(err, again)
	default:
		return text, nil
	}
}

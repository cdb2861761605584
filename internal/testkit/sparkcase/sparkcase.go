// Package sparkcase compares a table with what Spark Structured Streaming made of a recorded case. It is for tests.
package sparkcase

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

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

// Answer is a case's expected.json.
type Answer struct {
	Columns       []string
	AfterEachFile [][]json.RawMessage `json:"after_each_file"`
	AfterBacklog  []json.RawMessage   `json:"after_backlog"`
	Refused       string
}

// Read returns the answer of the case in a folder.
func Read(t testing.TB, dir string) (a Answer) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	if err == nil {
		err = json.Unmarshal(content, &a)
	}
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// Fields returns the output's columns.
func (a *Answer) Fields(t testing.TB) (fields []schema.Field) {
	t.Helper()
	for _, column := range a.Columns {
		split := strings.LastIndexByte(column, ' ')
		kind, err := sql.ParseType(column[split+1:])
		if err != nil {
			t.Fatal(err)
		}
		fields = append(fields, schema.Field{Name: column[:split], Type: kind})
	}
	return fields
}

// Check fails the test unless the lines of ingest table cat --format jsonl are the wanted rows, in any order.
func (a *Answer) Check(t testing.TB, after string, want []json.RawMessage, lines []string) {
	t.Helper()
	rowType := schema.StructOf(a.Fields(t)...)
	var gotRows, wantRows []string
	for _, line := range lines {
		gotRows = append(gotRows, canonical(rowType, json.RawMessage(line), true))
	}
	for _, row := range want {
		wantRows = append(wantRows, canonical(rowType, row, false))
	}
	slices.Sort(gotRows)
	slices.Sort(wantRows)
	if diff := cmp.Diff(wantRows, gotRows, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("after %s (-recorded +ingest):\n%s", after, diff)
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

package expr_test

import (
	"flag"
	"os"
	"strings"
	"testing"
	"text/template"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
)

var update = flag.Bool("update", false, "rewrite docs/functions.md")

func TestManualIsCurrent(t *testing.T) {
	const page = "../../../docs/functions.md"
	var parts struct{ Scalars, Aggregates, Refused string }
	parts.Scalars, parts.Refused = expr.Manual()
	for _, entry := range aggregate.Reference() {
		parts.Aggregates += expr.ManualRow("`"+entry.Signature+"`", entry.Summary)
	}
	var want strings.Builder
	if err := template.Must(template.ParseFiles("testdata/functions.md.tmpl")).Execute(&want, parts); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(page, []byte(want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want.String(), string(got)); diff != "" {
		t.Errorf("run go test ./internal/query/expr -run Manual -update (-want +got):\n%s", diff)
	}
}

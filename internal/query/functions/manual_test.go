package functions

import (
	"flag"
	"fmt"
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
	parts.Scalars, parts.Refused = manual()
	for _, entry := range aggregate.Reference() {
		parts.Aggregates += manualRow("`"+entry.Signature+"`", entry.Summary)
	}
	var want strings.Builder
	err := template.Must(template.ParseFiles("testdata/functions.md.tmpl")).Execute(&want, parts)
	if err != nil {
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
		t.Errorf("run go test ./internal/query/functions -run Manual -update (-want +got):\n%s", diff)
	}
}

// manualRow is a line of a table in docs/functions.md.
func manualRow(cells ...string) string {
	return "| " + strings.ReplaceAll(strings.ReplaceAll(strings.Join(cells, "\x00"), "|", `\|`), "\x00", " | ") + " |\n"
}

func codeList(names string) string { return "`" + strings.Join(strings.Fields(names), "`, `") + "`" }

// manual returns a section for each family of functions, and the rows for those that are refused.
func manual() (sections, refused string) {
	var out strings.Builder
	all := families()
	newCatalog(all) // It reads their signatures.
	for _, family := range all {
		fmt.Fprintf(&out, "## %s\n\n| Function | Type | Result |\n|---|---|---|\n", family.title)
		for _, f := range family.functions {
			result, summary := "", f.Summary
			if f.Result().Kind != nullType.Kind {
				result = "`" + expr.TypeName(f.Result()) + "`"
			}
			if f.Aliases != "" {
				summary += " Also " + codeList(f.Aliases) + "."
			}
			out.WriteString(manualRow("`"+f.Usage()+"`", result, summary))
		}
		out.WriteString("\n")
	}
	for _, group := range unsupported {
		refused += manualRow(codeList(group.names), group.advice)
	}
	return out.String(), refused
}

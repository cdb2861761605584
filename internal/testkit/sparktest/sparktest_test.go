package sparktest

import (
	"flag"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
)

var folder = flag.String("recordings", "testdata", "a folder that the conformance test saved Spark's answers in")

func TestRecordedAnswers(t *testing.T) {
	for _, name := range []string{"scalars", "aggregates", "variants"} {
		t.Run(name, func(t *testing.T) {
			recording, err := Load(filepath.Join(*folder, name+".json.gz"))
			if err != nil {
				t.Fatal(err)
			}
			recording.Check(t)
		})
	}
}

// planned are the functions that shape a query, which the planner knows and the binder does not.
var planned = strings.Fields(
	"window session_window explode explode_outer posexplode posexplode_outer inline inline_outer " +
		"variant_explode_outer " +
		"grouping grouping_id row_number rank dense_rank percent_rank cume_dist ntile lag lead nth_value")

func TestEverySparkFunctionWorksOrIsRefusedByName(t *testing.T) {
	recording, err := Load(filepath.Join(*folder, "scalars.json.gz"))
	if err != nil || len(recording.Functions) == 0 {
		t.Fatal("no functions are recorded:", err)
	}
	for _, name := range recording.Functions {
		_, err := bind(&expr.Binder{Functions: functions.Catalog()}, name+"()")
		if err != nil && strings.HasPrefix(err.Error(), "unknown function") &&
			!aggregate.Exists(name) && !slices.Contains(planned, name) {
			t.Error(err)
		}
	}
}

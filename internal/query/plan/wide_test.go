package plan

import (
	"flag"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

var stopwatch = flag.Bool("stopwatch", false, "also hold the time of planning to a limit")

// wideQuery is SQL over a table of some width, and what its plan must have.
type wideQuery struct {
	sql                  string
	columns, keys, calls int
}

func wideQueries(fields []schema.Field) map[string]wideQuery {
	width := len(fields)
	each := func(form, separator string) string {
		parts := make([]string, width)
		for i, field := range fields {
			parts[i] = strings.ReplaceAll(form, "?", field.Name)
		}
		return strings.Join(parts, separator)
	}
	list := func(form string) string { return each(form, ", ") }
	return map[string]wideQuery{
		"names": {sql: "SELECT " + list("?") + " FROM source", columns: width},
		"aliases": {sql: "SELECT " + list("? + 1 AS x?") + ", " + list("x? AS y?") + " FROM source",
			columns: 2 * width},
		"except": {sql: "SELECT ts, * EXCEPT (" + list("?") + ") FROM source", columns: 1},
		"fields": {sql: "SELECT nested.* FROM source", columns: width},
		"join":   {sql: "SELECT * FROM source NATURAL JOIN other", columns: width},
		"keys":   {sql: "SELECT *, count(*) FROM source GROUP BY ALL", columns: width + 1, keys: width, calls: 1},
		"calls":  {sql: "SELECT " + list("sum(?)") + " FROM source", columns: width, calls: width},
		"conditions": {
			sql:     "SELECT c0 FROM (SELECT " + list("-? AS ?") + " FROM source) WHERE " + each("? > 0", " AND "),
			columns: 1,
		},
	}
}

// A step that goes through all the columns once for each column costs 64 times as much at 8 times the width.
func TestPlanningCostsInProportionToTheWidth(t *testing.T) {
	const narrow, factor, limit = 2500, 8, 20
	for name := range wideQueries(nil) {
		t.Run(name, func(t *testing.T) {
			narrowBytes, narrowTime := planWide(t, name, narrow)
			wideBytes, wideTime := planWide(t, name, factor*narrow)
			if wideBytes > limit*narrowBytes {
				t.Errorf("the memory allocated grew from %d to %d bytes", narrowBytes, wideBytes)
			}
			if *stopwatch && wideTime > limit*narrowTime {
				t.Errorf("the time grew from %s to %s", narrowTime, wideTime)
			}
		})
	}
}

func planWide(t *testing.T, name string, width int) (allocated uint64, took time.Duration) {
	var fields []schema.Field
	for i := range width {
		fields = append(fields, schema.Field{Name: fmt.Sprint("c", i), Type: schema.Of(schema.Int)})
	}
	query := wideQueries(fields)[name]
	catalog := catalogOver(Table{Data: fields, Metadata: []schema.Field{
		{Name: "ts", Type: schema.Of(schema.Timestamp)}, {Name: "nested", Type: schema.StructOf(fields...)},
	}})
	catalog.Lookups = map[string]Table{"other": {Data: fields}}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	started := time.Now()
	p, mistakes := catalog.Build(Query{SQL: query.sql, Mode: spec.Update})
	if p == nil {
		t.Fatal(mistakes)
	}
	checkWidePlan(t, p, query)
	took = time.Since(started)
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc, took
}

func checkWidePlan(t *testing.T, p *Plan, want wideQuery) {
	if project, ok := p.Root.Step.(*Project); ok {
		expr.Compile(Expressions(project.Columns)...)
	}
	p.Identities()
	var stored StateSchema
	for _, node := range p.Stateful {
		stored = p.StateSchema(node, Naming{Disguise: strings.Clone, SourceID: func(string) int { return 1 }})
	}
	keys, err := p.GroupingColumns()
	if err != nil || len(p.Columns) != want.columns || len(keys) != want.keys || len(stored.Aggregates) != want.calls {
		t.Errorf("%d columns, %d keys and %d calls: %v", len(p.Columns), len(keys), len(stored.Aggregates), err)
	}
	if _, differences := stored.FitTo(stored); len(p.Stateful) > 0 && len(differences) > 0 {
		t.Errorf("the plan differs from itself: %.200s", differences[0])
	}
}

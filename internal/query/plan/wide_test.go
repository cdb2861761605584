package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// Each of these takes from seconds to minutes if a step searches all the columns once for each column.
func TestWideQueries(t *testing.T) {
	const width = 20_000
	var fields []schema.Field
	for i := range width {
		fields = append(fields, schema.Field{Name: fmt.Sprint("c", i), Type: schema.Of(schema.Int)})
	}
	each := func(form, separator string) string {
		parts := make([]string, width)
		for i, field := range fields {
			parts[i] = strings.ReplaceAll(form, "?", field.Name)
		}
		return strings.Join(parts, separator)
	}
	source := Table{Data: fields, Metadata: []schema.Field{
		{Name: "ts", Type: schema.Of(schema.Timestamp)}, {Name: "nested", Type: schema.StructOf(fields...)},
	}}
	for name, test := range map[string]struct {
		query                string
		columns, keys, calls int
	}{
		"names":      {query: "SELECT " + each("?", ", ") + " FROM source", columns: width},
		"aliases":    {query: "SELECT " + each("? + 1 AS x?", ", ") + ", " + each("x? AS y?", ", ") + " FROM source", columns: 2 * width},
		"except":     {query: "SELECT ts, * EXCEPT (" + each("?", ", ") + ") FROM source", columns: 1},
		"fields":     {query: "SELECT nested.* FROM source", columns: width},
		"conditions": {query: "SELECT c0 FROM (SELECT " + each("-? AS ?", ", ") + " FROM source) WHERE " + each("? > 0", " AND "), columns: 1},
		"join":       {query: "SELECT * FROM source NATURAL JOIN other", columns: width},
		"keys":       {query: "SELECT *, count(*) FROM source GROUP BY ALL", columns: width + 1, keys: width, calls: 1},
		"calls":      {query: "SELECT " + each("sum(?)", ", ") + " FROM source", columns: width, calls: width},
	} {
		t.Run(name, func(t *testing.T) {
			j := &job.Job{Query: test.query, OutputMode: spec.Update, Timezone: time.UTC, Watermark: &spec.Watermark{Column: "ts", Delay: new(time.Minute)}}
			p, mistakes := Build(j, source, map[string]Table{"other": {Data: fields}})
			if p == nil {
				t.Fatal(mistakes)
			}
			if project, ok := p.Root.Step.(*Project); ok {
				expr.Compile(computedBy(project.Columns)...)
			}
			keys, err := p.GroupingColumns()
			meaning := p.Meaning(strings.Clone)
			if err != nil || len(p.Columns) != test.columns || len(keys) != test.keys || len(meaning.Aggregates) != test.calls {
				t.Errorf("%d columns, %d keys and %d calls: %v", len(p.Columns), len(keys), len(meaning.Aggregates), err)
			}
			if differences := meaning.Differences(meaning); len(differences) > 0 {
				t.Errorf("the plan differs from itself: %.200s", differences[0])
			}
		})
	}
}

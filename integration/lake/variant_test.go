//go:build integration

package lake

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestConformanceSparkAndWeTakeTurnsOnVariants(t *testing.T) {
	documents := []string{
		`{"a":1,"b":{"c":[1,2.5,"x",null]}}`, `{"a":"other","d":true}`, `[]`, `"text"`, `null`,
		`12345678901234567890.5`,
	}
	for name, property := range map[string]string{
		"ours": "", "Spark's": deletionVectors, "shredded": "delta.enableVariantShredding = true",
	} {
		t.Run(name, func(t *testing.T) {
			const columns = "id BIGINT, v VARIANT, inside STRUCT<v: VARIANT>"
			j := newJob(t, localTable(t), columns, "  key: [id]")
			query := func(sql string) []string { return rig.QuerySpark(t, inSpark(j.table, sql)) }
			if property != "" {
				query("CREATE TABLE $table (" + columns + ") USING delta " + withProperties(property))
			}
			row := func(id int, v string) string { return fmt.Sprintf(`{"id":%d,"v":%s,"inside":{"v":%[2]s}}`, id, v) }
			var want []string
			values := []string{"(0, '{}')"}
			for i, document := range documents {
				want = append(want, row(10+i, document))
				values = append(values, fmt.Sprintf("(%d, '%s')", 20+i, document))
			}
			j.feed(want...)
			j.run()
			query("INSERT INTO $table SELECT /*+ COALESCE(1) */ id, parse_json(j), named_struct('v', parse_json(j)) " +
				"FROM VALUES " + strings.Join(values, ", ") + " AS t(id, j)")
			query(`INSERT INTO $table SELECT 30, parse_json('{"a":5}'), named_struct('v', parse_json('{"a":5}'))`)
			j.feed(row(0, `{"z":0}`))
			j.run()
			keepUp(t, j.table)

			for i, document := range documents {
				want = append(want, row(20+i, document))
			}
			want = append(want, row(0, `{"z":0}`), row(30, `{"a":5}`))
			slices.Sort(want)
			var asSparkPrints []string
			for _, line := range query("SELECT to_json(struct(*)) AS row FROM $table") {
				var printed struct{ Row string }
				rig.Must(t, json.Unmarshal([]byte(line), &printed))
				asSparkPrints = append(asSparkPrints, printed.Row)
			}
			wantRows(t, "Spark", asSparkPrints, want)
			wantRows(t, "the name of a path", query("SELECT v:b.c[2]::string FROM $table WHERE id = 10"),
				[]string{`{"c":"x"}`})
			printed := strings.Fields(j.upkeep("cat", "--format", "jsonl"))
			wantRows(t, "ingest", slices.Sorted(slices.Values(printed)), want)
			wantRows(t, "a path in Spark",
				query("SELECT id FROM $table WHERE try_variant_get(v, '$.b.c[2]', 'string') = 'x'"),
				[]string{`{"id":10}`, `{"id":20}`})
		})
	}
}

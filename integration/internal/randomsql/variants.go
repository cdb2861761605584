package randomsql

import (
	"fmt"
	"strings"

	"lakehouse.example/ingest/internal/testkit/sparktest"
)

var variantTexts = []string{
	`null`, `true`, `0`, `-0`, `-0.0`, `7`, `300`, `-2147483649`, `9223372036854775807`,
	`9223372036854775808`, `1.50`, `100.0`,
	`0.001`, `2.5`, `1e2`, `1E400`, `-1.5e-7`, `99999999999999999.5`, `123456789012345678901234567890123456789`,
	`0.123456789012345678901234567890123456789`, `""`, `"7"`, `" 1.5 "`, `"yes"`, `"é\"\n\ud83d\ude00"`, `"2024-03-01"`,
	`"2024-03-01 10:00:00.5+01:00"`, `[]`, `[1, "2", null, "x"]`, `[1, 2.5]`, `[1.5, 1e0]`, `[[1], [], [null]]`, `{}`,
	`[0.12345678901234567890123456789012345678, 10]`, `[{"b": 1}, {"a": true, "b": 2.5}, null]`, `[true, 1]`,
	`{"b": [{"c": 5}, 6], "a": 1, "A": 2, "a b": null, "": "empty"}`, `{"a": "x", "b": {"c": null}}`, `{"a": null}`,
	`{"a": 1, "a": 2}`, `{a: 1}`, `{'a': 1}`, `[1,]`, `01`, `NaN`, ``, ` `,
	`{"a": 1} more`, `1 2`, `1x`, `truex`, `[NaN]`,
}

var variantTargets = []string{
	"VARIANT", "STRING", "BOOLEAN", "TINYINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(5,1)", "DECIMAL(38,10)",
	"DATE", "TIMESTAMP", "TIMESTAMP_NTZ", "BINARY", "ARRAY<INT>", "ARRAY<VARIANT>", "MAP<STRING, STRING>",
	"STRUCT<a: INT, b: VARIANT, z: STRING>", "MAP<INT, INT>", "INTERVAL DAY", "VOID",
}

var variantValues = []string{
	"1Y", "5000000000L", "1.50", "CAST(0.1 AS FLOAT)", "double('NaN')", "-0.0D", "'text'", "X'00FF'", "true", "NULL",
	"DATE '2024-03-01'", "TIMESTAMP '2024-07-01 10:00:00.120'", "TIMESTAMP_NTZ '2024-07-01 10:00:00'", "array(1, NULL)",
	"array(array('a'))", "map('b', 1, 'a', NULL)", "map(1, 1)", "named_struct('z', array(1.0), 'a', map('k', v))",
	"array(named_struct('a', 1))", "INTERVAL 1 DAY", "CAST(123456789012345678901234567890 AS DECIMAL(38,2))",
}

var variantPaths = []string{
	"$", "$.a", "$.A", "$['a b']", `$["a"]`, "$['']", "$.b[0].c", "$.b[1]", "$.b.c",
	"$[0]", "$[9]", "$[1].b", "a", "$.",
	"$[-1]", "$[*]", "$.*",
}

var variantUses = []string{
	"parse_json(j)", "try_parse_json(j)", "parse_json(1)", "is_variant_null(v)", "schema_of_variant(v)", "v IS NULL",
	"to_json(v)", "to_json(array(v))", "to_json(named_struct('v', v))", "CAST(array(v) AS STRING)", "typeof(v)",
	"v:a", "v:A", "v:b[0].c::int", "v:['a b']", "v:[1]", "v:`a b`", "v:b.c IS NULL", "v:a::string || 'x'", "j:a",
	"v:b:c", "v:b['c']", "v.a", "v[0]", "v = v", "v < v", "v IN (v)",
	"v:a = 1", "v:a + 1", "upper(v)", "concat(v, 'x')",
	"coalesce(v:a, v:b)", "coalesce(v, 'x')", "if(j > '5', v, NULL)", "array_distinct(array(v))", "map(v, 1)",
	"sort_array(array(v))", "hash(v)", "length(v)", "is_variant_null(j)", "variant_get(j, '$')", "variant_get(v, j)",
	"variant_get(v, NULL)", "variant_get(v, '$', j)", "get_json_object(v, '$')", "from_json(j, 'a VARIANT, b VARIANT')",
	"from_json(j, 'ARRAY<VARIANT>')", "from_json(j, 'VARIANT')", "from_json(j, 'MAP<STRING, VARIANT>')",
	"CAST(array(v) AS ARRAY<INT>)", "TRY_CAST(array(v) AS ARRAY<INT>)",
}

// Variants returns every cast of many variants, and each use of them.
func Variants() *sparktest.Recording {
	texts := sparktest.Column{Name: "j", Type: "STRING", Values: []string{"NULL"}}
	for _, text := range variantTexts {
		texts.Values = append(texts.Values, "'"+strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text)+"'")
	}
	parsed := sparktest.Column{Name: "v", Type: "VARIANT"}
	for _, literal := range texts.Values {
		parsed.Values = append(parsed.Values, "try_parse_json("+literal+")")
	}
	r := &sparktest.Recording{Columns: []sparktest.Column{texts, parsed}}
	add := func(format string, args ...any) {
		r.Cases = append(r.Cases, sparktest.Case{SQL: fmt.Sprintf(format, args...), Zone: "Europe/Berlin"})
	}
	for _, use := range variantUses {
		add("%s", use)
	}
	for _, target := range variantTargets {
		add("CAST(v AS %s)", target)
		add("TRY_CAST(v AS %s)", target)
		add("try_variant_get(v, '$.b', '%s')", target)
	}
	for _, path := range variantPaths {
		add("variant_get(v, %q)", path)
	}
	for _, value := range variantValues {
		add("to_json(CAST(%s AS VARIANT))", value)
		add("schema_of_variant(CAST(%s AS VARIANT))", value)
		add("to_json(to_variant_object(%s))", value)
		for _, target := range []string{"STRING", "BIGINT", "DATE", "TIMESTAMP"} {
			add("TRY_CAST(CAST(%s AS VARIANT) AS %s)", value, target)
		}
	}
	return r
}

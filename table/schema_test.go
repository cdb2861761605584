package table_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/table"
)

var pair = deltatest.Pair

// declare creates an empty table as another engine would. Each field is the inside of a JSON object.
func declare(t *testing.T, properties string, fields ...string) *deltatest.Table {
	x := deltatest.New(t)
	schema, err := json.Marshal(`{"type":"struct","fields":[{` + strings.Join(fields, "},{") + `}]}`)
	x.Must(err)
	x.PutCommit(`{"protocol":{"minReaderVersion":1,"minWriterVersion":6}}`,
		fmt.Sprintf(`{"metaData":{"id":"theirs","schemaString":%s,"configuration":{%s}}}`, schema, properties))
	return x
}

const (
	plainK = `"name":"k","type":"string"`
	plainN = `"name":"n","type":"long"`
)

func TestTheTablesRulesAreEnforced(t *testing.T) {
	for name, c := range map[string]struct {
		properties, k, bad string
		mentions           []string
	}{
		"not null": {"", plainK + `,"nullable":false`, `{"n":1}`, []string{"column k is NOT NULL"}},
		"constraint": {`"delta.constraints.small":"n < 5"`, plainK, pair("a", 5),
			[]string{"constraint small (n < 5)", `"n":5`}},
		"null constraint": {`"delta.constraints.small":"n < 5"`, plainK, `{"k":"a"}`, []string{"constraint small"}},
		"invariant": {"",
			plainK + `,"metadata":{"delta.invariants":"{\"expression\":{\"expression\":\"k <> 'x'\"}}"}`,
			pair("x", 1), []string{"k <> 'x'"}},
		"varchar": {"", plainK + `,"metadata":{"__CHAR_VARCHAR_TYPE_STRING":"varchar(2)"}`, pair("abc", 1),
			[]string{"length(`k`) <= 2"}},
		"generated": {"", plainK + `,"metadata":{"delta.generationExpression":"CAST(n AS STRING)"}`, pair("2", 1),
			[]string{"CAST(n AS STRING)"}},
	} {
		t.Run(name, func(t *testing.T) {
			x := declare(t, c.properties, c.k, plainN)
			x.Append(pair("1", 1))
			deltatest.WantRefusal(t, x.Try(table.Change{}, pair("1", 1), c.bad), c.mentions...)
			x.Holds(pair("1", 1))
			if len(x.Names("part")) != 1 {
				t.Errorf("left %v", x.Names("part"))
			}
		})
	}
}

func TestNestedNotNullAllowsANullParent(t *testing.T) {
	x := declare(t, "", `"name":"s","type":{"type":"struct","fields":[{"name":"a","nullable":false,`+
		`"type":{"type":"array","elementType":"long","containsNull":false}}]}`)
	x.Columns = "s STRUCT<a: ARRAY<BIGINT>>"
	x.Append(`{"s":null}`, `{"s":{"a":[]}}`)
	deltatest.WantRefusal(t, x.Try(table.Change{}, `{"s":null}`, `{"s":{"a":null}}`), "s.a is NOT NULL")
	deltatest.WantRefusal(t, x.Try(table.Change{}, `{"s":{"a":[1,null]}}`), "s.a.element is NOT NULL")
}

func TestWhatWeCannotFillIsRefusedByName(t *testing.T) {
	for mention, field := range map[string]string{
		"identityColumns": `"name":"id","type":"long","metadata":{"delta.identity.start":1}`,
		"id is NOT NULL":  `"name":"id","type":"long","nullable":false`,
		"cannot " +
			"evaluate": `"name":"id","type":"long","metadata":{"delta.generationExpression":"their_function(n)"}`,
		"id has the type geometry(0": `"name":"id","type":"geometry(0)"`,
	} {
		deltatest.WantRefusal(t, declare(t, "", plainK, plainN, field).Try(table.Change{}, pair("a", 1)), mention)
	}
}

func TestColumnsAreMatchedWidenedAndFilled(t *testing.T) {
	x := declare(t, "", plainK, plainN, `"name":"absent","type":"date"`,
		`"name":"note","type":"string","metadata":{"CURRENT_DEFAULT":"'none'"}`,
		`"name":"twice","type":"long","metadata":{"delta.generationExpression":"n * 2"}`)
	x.Columns = "N INT, K STRING"
	x.Append(`{"N":4,"K":"a"}`)
	x.Holds(`{"k":"a","n":4,"absent":null,"note":"none","twice":8}`)
}

func TestAWiderNumberIsRefusedWithoutAdviceToCastItBack(t *testing.T) {
	for narrow, wide := range map[string]string{"INT": "BIGINT", "FLOAT": "DOUBLE", "DECIMAL(4,2)": "DECIMAL(9,3)"} {
		x := deltatest.New(t)
		x.Columns = "s STRUCT<n: " + narrow + ">"
		x.Append()
		x.Columns = "s STRUCT<n: " + wide + ">"
		err := x.Try(table.Change{})
		deltatest.WantRefusal(t, err, "s.n is "+wide, "merge_schema: true", "reset --truncate-output")
		if strings.Contains(fmt.Sprint(err), "CAST") {
			t.Error(err)
		}
	}
}

func TestLetterCaseAloneIsNoChange(t *testing.T) {
	x := deltatest.New(t)
	x.Columns, x.Options = "k STRING, s STRUCT<n: INT>", table.WriteOptions{PartitionBy: []string{"k"}}
	x.Append(`{"k":"a","s":{"n":1}}`)
	before := x.Latest().Metadata().SchemaString
	x.Columns = "K STRING, S STRUCT<N: INT>"
	x.Options = table.WriteOptions{PartitionBy: []string{"K"}, Key: []string{"K"}, MergeSchema: true}
	x.Must(x.Try(table.Change{Mode: table.Merge}, `{"K":"a","S":{"N":2}}`))
	x.Holds(`{"k":"a","s":{"n":2}}`)
	if after := x.Latest().Metadata().SchemaString; after != before {
		t.Errorf("the schema became %s", after)
	}
}

func TestMismatchesNameTheColumn(t *testing.T) {
	for columns, mentions := range map[string][]string{
		"k STRING, n DOUBLE":          {"column n is DOUBLE", "BIGINT"},
		"k STRING, amont INT":         {"no column amont", "it has amount", "merge_schema"},
		"s STRUCT<a: STRING>":         {"column s.a is STRING"},
		"s STRUCT<a: INT, b: INT>":    {"no column s.b"},
		"amount DECIMAL(12,3)":        {"column amount is DECIMAL(12,3)"},
		"k STRING, s ARRAY<SMALLINT>": {"column s is ARRAY"},
	} {
		x := deltatest.New(t)
		x.Columns = "k STRING, n BIGINT, amount DECIMAL(12,2), s STRUCT<a: INT>"
		x.Append()
		x.Columns = columns
		deltatest.WantRefusal(t, x.Try(table.Change{}), mentions...)
	}
}

func TestMergeSchemaAddsNestedColumns(t *testing.T) {
	for _, mode := range []string{"none", "name", "id"} {
		x := deltatest.New(t)
		x.Options = table.WriteOptions{MergeSchema: true,
			Properties: map[string]string{"delta.columnMapping.mode": mode}}
		x.Columns = "s STRUCT<a: INT>, l ARRAY<STRUCT<a: INT>>"
		x.Append(`{"s":{"a":1},"l":[{"a":2}]}`)
		x.Columns = "at TIMESTAMP_NTZ, s STRUCT<b: STRING>, l ARRAY<STRUCT<b: INT, a: INT>>"
		x.Append(`{"s":{"b":"x"},"l":[{"b":3,"a":4}]}`)
		x.Holds(`{"s":{"a":1,"b":null},"l":[{"a":2,"b":null}],"at":null}`,
			`{"s":{"a":null,"b":"x"},"l":[{"a":4,"b":3}],"at":null}`)
		protocol := x.Latest().Protocol()
		if protocol.MinReaderVersion != 3 || !strings.Contains(fmt.Sprint(protocol.ReaderFeatures), "timestampNtz") {
			t.Errorf("%s: %+v", mode, protocol)
		}
	}
}

func TestOverwriteSchema(t *testing.T) {
	for _, mode := range []string{"none", "name"} {
		x := deltatest.New(t)
		x.Options = table.WriteOptions{PartitionBy: []string{"k"},
			Properties: map[string]string{"delta.columnMapping.mode": mode}}
		x.Append(pair("a", 1))
		id := x.Latest().Metadata().ID

		x.Columns, x.Options = "n STRING, day INT", table.WriteOptions{PartitionBy: []string{"day"},
			OverwriteSchema: true}
		deltatest.WantRefusal(t, x.Try(table.Change{}), "only a Replace")
		staged := x.Stage(table.Change{Mode: table.Replace}, `{"n":"one","day":1}`)
		// The process that publishes it knows only the old table.
		other := x.Other()
		other.Columns = deltatest.Pairs
		other.Append(pair("b", 2))
		other.Must(other.Publish(staged))
		x.Holds(`{"n":"one","day":1}`)
		now := x.Latest().Metadata()
		if now.ID != id || fmt.Sprint(now.PartitionColumns) != "[day]" ||
			now.Configuration["delta.columnMapping.mode"] != mode {
			t.Errorf("%+v", now)
		}

		x.Columns, x.Options.PartitionBy = "n STRING", nil
		x.Must(x.Try(table.Change{Mode: table.Replace}, `{"n":"two"}`))
		x.Holds(`{"n":"two"}`)
	}
}

func TestOverwriteSchemaKeepsATableThatSuits(t *testing.T) {
	x := declare(t, "", plainK+`,"nullable":false`, plainN,
		`"name":"twice","type":"long","metadata":{"delta.generationExpression":"n * 2"}`)
	x.Options.OverwriteSchema = true
	x.Must(x.Try(table.Change{Mode: table.Replace}, pair("a", 1)))
	x.Holds(`{"k":"a","n":1,"twice":2}`)
}

func TestBadOptionsWriteNothing(t *testing.T) {
	for mention, options := range map[string]table.WriteOptions{
		`no column "kk"`:           {PartitionBy: []string{"kk"}},
		"at least one column":      {PartitionBy: []string{"k", "n"}},
		"names k twice":            {PartitionBy: []string{"k", "K"}},
		`no column "id"`:           {Key: []string{"id"}},
		`compression "lzo"`:        {Compression: "lzo"},
		"delta.checkpointInterval": {Properties: map[string]string{"delta.checkpointIntervall": "5"}},
		"false or true":            {Properties: map[string]string{"delta.appendOnly": "yes"}},
		"interval 7 days":          {Properties: map[string]string{"delta.logRetentionDuration": "a while"}},
		"delta.appendOnly set": {Key: []string{"k"},
			Properties: map[string]string{"delta.appendOnly": "true"}},
	} {
		x := deltatest.New(t)
		x.Options = options
		deltatest.WantRefusal(t, x.Try(table.Change{}, pair("a", 1)), mention)
		if x.Names("") != nil {
			t.Errorf("%s: wrote %v", mention, x.Names(""))
		}
	}
}

package table_test

import (
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/table"
)

func TestMergeSchemaWidensWhatTheProtocolAllows(t *testing.T) {
	for _, c := range []struct{ narrow, wide, value, reads, change string }{
		{"TINYINT", "BIGINT", `1`, `1`, `"fromType":"byte","toType":"long"`},
		{"INT", "DOUBLE", `1`, `1.0`, `"fromType":"integer","toType":"double"`},
		{"FLOAT", "DOUBLE", `0.5`, `0.5`, `"fromType":"float","toType":"double"`},
		{"DATE", "TIMESTAMP_NTZ", `"2024-01-01"`, `"2024-01-01T00:00:00.000000"`, `"toType":"timestamp_ntz"`},
		{"DECIMAL(10,2)", "DECIMAL(9,4)", `"1.5"`, `1.5000`, `"fromType":"decimal(10,2)","toType":"decimal(12,4)"`},
		{"SMALLINT", "DECIMAL(7,1)", `1`, `1.0`, `"toType":"decimal(11,1)"`},
		{"BIGINT", "DECIMAL(3,1)", `1`, `1.0`, `"toType":"decimal(21,1)"`},
		{
			"STRUCT<n: INT>", "STRUCT<n: BIGINT>", `{"n":1}`, `{"n":1}`,
			`"toType":"long"}]}}]},"nullable":true,"metadata":{}`,
		},
		{"ARRAY<ARRAY<INT>>", "ARRAY<ARRAY<BIGINT>>", `[[1]]`, `[[1]]`, `"fieldPath":"element.element"`},
		{"BIGINT", "DOUBLE", "", "", ""},
		{"SMALLINT", "FLOAT", "", "", ""},
		{"DECIMAL(38,0)", "DECIMAL(2,1)", "", "", ""},
		{"DECIMAL(5,2)", "DOUBLE", "", "", ""},
		{"DATE", "TIMESTAMP", "", "", ""},
	} {
		t.Run(c.narrow+" to "+c.wide, func(t *testing.T) {
			x := deltatest.New(t)
			x.Columns, x.Options.MergeSchema = "v "+c.narrow, true
			if c.change == "" {
				x.Append()
				x.Columns = "v " + c.wide
				deltatest.WantRefusal(t, x.Try(table.Change{}), "CAST it")
				return
			}
			x.Append(`{"v":` + c.value + `}`)
			x.Columns = "v " + c.wide
			x.Append(`{}`)
			x.Append()
			x.Holds(`{"v":`+c.reads+`}`, `{"v":null}`)
			stored := x.Latest().Metadata()
			isNotedOnce := strings.Contains(stored.SchemaString, c.change) &&
				strings.Count(stored.SchemaString, "toType") == 1
			if !isNotedOnce || !stored.Enabled("delta.enableTypeWidening") ||
				!x.Latest().Protocol().Supports("typeWidening") {
				t.Errorf("%+v, %+v", stored, x.Latest().Protocol())
			}
			if strings.Count(x.Logged(), "readers without") != 1 {
				t.Errorf("logged %q", x.Logged())
			}
		})
	}
}

func TestAWidenedKeyStillFindsItsRows(t *testing.T) {
	x := deltatest.New(t)
	x.Columns, x.Options.Key, x.Options.MergeSchema = "k INT, n INT", []string{"k"}, true
	x.Append(`{"k":1,"n":1}`, `{"k":2,"n":1}`, `{"k":3,"n":1}`)
	narrow := x.StageChanges(merge, []string{`{"k":3}`})
	x.Columns = "k DECIMAL(12,2), n BIGINT"
	x.Must(x.Try(merge, `{"k":"1","n":5000000000}`))
	x.Must(x.Publish(narrow))
	x.Holds(`{"k":1.00,"n":5000000000}`, `{"k":2.00,"n":1}`)
}

func TestAColumnIsNotWidenedAgainstTheTablesWill(t *testing.T) {
	for mention, properties := range map[string]map[string]string{
		"constraint even": {"delta.constraints.even": "hash(n) % 2 = 0"},
		"set to false":    {"delta.enableTypeWidening": "false"},
	} {
		x := deltatest.New(t)
		x.Columns, x.Options.Properties = "n INT", properties
		x.Append()
		x.Columns, x.Options = "n BIGINT", table.WriteOptions{MergeSchema: true}
		deltatest.WantRefusal(t, x.Try(table.Change{}), mention, "n from INT to BIGINT")
	}
}

package files_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/hamba/avro/v2/ocf"

	"lakehouse.example/ingest/internal/spec"
)

func TestBlocksNameTheFieldsThatTheSchemaLacks(t *testing.T) {
	type row struct {
		N     int32 `parquet:"N"`
		Total int32 `parquet:"total"`
	}
	const definition = `{"type":"record","name":"r","fields":[{"name":"n","type":"int"},{"name":"total","type":"int"}]}`
	total := []string{"total"}
	for name, c := range map[string]struct {
		format, content string
		want            []string
	}{
		"the last record":    {"json", `{"old":1}` + "\n" + `{"N":1,"amount":2,"tot\u0061l":{"inner":3}}`, total},
		"a run of records":   {"json", strings.Repeat(`{"n":1,"total":2}`+"\n", 500), total},
		"a large record":     {"json", `{"total":"` + strings.Repeat("x", 40_000) + `"}`, total},
		"a malformed value":  {"json", `{"n":"x","total":2}`, total},
		"a record cut short": {"json", number(1) + "\n" + `{"total":2,"n`, nil},
		"no object":          {"json", number(1) + "\n[1]", nil},
		"nothing new":        {"json", `{"n":1,"amount":2}`, nil},
		"a header":           {"csv", "N,Amount,total,\n1,2,3,\n", total},
		"no header":          {"csv", "1,2\n", nil},
		"parquet":            {"parquet", parquetOf(t, row{1, 2}), total},
		"avro":               {"avro", avroOf(t, definition, ocf.Null, map[string]any{"n": 1, "total": 2}), total},
	} {
		f := newFolder(t, spec.Source{Format: c.format, Schema: "n INT, amount INT"})
		f.Select = []string{"n"}
		if got := f.save("a", c.content).Next().Undeclared; !slices.Equal(got, c.want) {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

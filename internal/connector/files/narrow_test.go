package files_test

import (
	"strings"
	"testing"

	"github.com/hamba/avro/v2/ocf"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

func part(columns string, malformed int) sourcetest.Part {
	return sourcetest.Part{Columns: columns, Malformed: malformed}
}

func TestJSONIsBadOnlyForThoseWhoReadItsBadField(t *testing.T) {
	const columns = "n INT, s STRUCT<a: INT, b: INT>, day STRING"
	const lines = `{"n":1,"s":{"a":1,"b":2},"more":1}
{"n":"x","s":{"a":3,"b":4}}

{"n":2,"s":{"a":5,"b":"x"}}
{"n":
`
	f := newFolder(t, spec.Source{Schema: columns})
	// The second file is read in parts.
	f.save("day=1/a", lines).save("day=2/b", lines+strings.Repeat(number(3)+strings.Repeat(" ", 999)+"\n", 1100)+lines)
	f.Narrows(part(columns+", _file STRING, _value BINARY, _rescued STRING", 9),
		part("n INT", 6), part("day STRING, s STRUCT<a: INT>", 3), part("s STRUCT<b: INT>", 6), part("", 3),
		part("_rescued STRING, _file STRING, _value BINARY", 3), part("n INT", 6))
}

func TestCSVIsBadOnlyForThoseWhoReadItsBadCell(t *testing.T) {
	const columns = "n INT, k STRING, m INT"
	f := newFolder(t, spec.Source{Format: "csv", Schema: columns})
	f.save("a", "m,k,n\n1,\"a \"\"b\"\"\",2\nx,c,3\n4,\xff,5\n6\n").save("b", "n;k;m\n7;d;8\ny;e;9\n")
	f.Narrows(part(columns, 4), part("k STRING", 2), part("m INT, n INT", 3), part("", 1))
}

func TestTextIsBadOnlyForThoseWhoReadItAsText(t *testing.T) {
	f := newFolder(t, spec.Source{Format: "text"}).save("a", "a\n\xff\n")
	f.Narrows(part("value STRING, _value BINARY", 1), part("_value BINARY", 0), part("value STRING", 1))
}

func TestAvroIsBadOnlyForThoseWhoReadItsBadField(t *testing.T) {
	const definition = `{"type":"record","name":"r","fields":[{"name":"n","type":"long"},{"name":"k","type":"string"}]}`
	f := newFolder(t, spec.Source{Format: "avro", Schema: "n INT, k STRING"})
	f.save("a", avroOf(t, definition, ocf.Null, map[string]any{"n": int64(1) << 40, "k": "a"},
		map[string]any{"n": int64(2), "k": "\xff"}, map[string]any{"n": int64(3), "k": "c"}))
	// As in JSON, text that is not UTF-8 spoils its whole record.
	f.Narrows(part("n INT, k STRING", 2), part("n INT", 2), part("k STRING", 1), part("", 1))
}

func TestParquetIsBadOnlyForThoseWhoReadItsBadValue(t *testing.T) {
	type inner struct {
		A int32  `parquet:"a"`
		B string `parquet:"b"`
	}
	type row struct {
		N     int64   `parquet:"n"`
		Name  []byte  `parquet:"name"`
		Ratio float32 `parquet:"ratio"`
		S     *inner  `parquet:"s"`
		List  []inner `parquet:"list,list"`
	}
	content := parquetOf(t, row{1, []byte("a"), 0.1, &inner{1, "b"}, []inner{{2, "c"}, {3, "d"}}},
		row{N: 1 << 40}, row{Name: []byte("\xff")}, row{S: &inner{4, "\xff"}}, row{List: []inner{{5, "\xff"}}})
	const rest = ", name STRING, ratio DOUBLE, s STRUCT<a: INT, b: STRING, c: INT>, " +
		"list ARRAY<STRUCT<a: INT, b: STRING>>, absent INT"
	parts := []sourcetest.Part{
		part("", 0), part("name STRING, _file STRING", 1), part("s STRUCT<b: STRING>", 1),
		part("absent INT, ratio DOUBLE, s STRUCT<a: INT, c: INT>, list ARRAY<STRUCT<a: INT>>", 0),
	}
	t.Run("as columns", func(t *testing.T) {
		f := newFolder(t, spec.Source{Format: "parquet", Schema: "n BIGINT" + rest}).save("a", content)
		f.Narrows(part("n BIGINT"+rest+", _file STRING", 3), parts...)
	})
	t.Run("through JSON", func(t *testing.T) {
		f := newFolder(t, spec.Source{Format: "parquet", Schema: "n INT" + rest, OnDamagedFile: "reject"})
		f.save("a", content).Narrows(part("n INT"+rest+", _file STRING, _value BINARY", 4),
			append(parts, part("n INT", 1), part("_value BINARY", 2))...)
		f.save("b", content[:40]).Narrows(part("n INT", 2), part("", 1))
	})
}

package delta_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

func TestARowIsBadOnlyForThoseWhoReadItsBadText(t *testing.T) {
	type inner struct {
		A int64  `parquet:"a"`
		B string `parquet:"b"`
	}
	type row struct {
		K string `parquet:"k"`
		S inner  `parquet:"s"`
	}
	x, d := newStream(t, spec.Source{})
	x.Columns = "k STRING, s STRUCT<a: BIGINT, b: STRING>"
	x.Append(`{"k":"a"}`)
	var file bytes.Buffer
	x.Must(parquet.Write(&file, []row{{"\xff", inner{1, "b"}}, {"c", inner{2, "\xff"}}, {"d", inner{3, "e"}}}))
	x.Must(os.WriteFile(filepath.Join(d.Settings.Path, "bad.parquet"), file.Bytes(), 0o644))
	x.PutCommit(fmt.Sprintf(`{"add":{"path":"bad.parquet","size":%d,"dataChange":true}}`, file.Len()))
	d.Narrows(sourcetest.Part{Columns: x.Columns + ", _file STRING", Malformed: 2},
		sourcetest.Part{Columns: "_file STRING, s STRUCT<a: BIGINT>"}, sourcetest.Part{},
		sourcetest.Part{Columns: "k STRING", Malformed: 1},
		sourcetest.Part{Columns: "s STRUCT<b: STRING>", Malformed: 1})
}

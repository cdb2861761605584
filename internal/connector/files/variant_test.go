package files_test

import (
	"testing"

	"lakehouse.example/ingest/internal/spec"
)

func TestAVariantColumnTakesAnyJSON(t *testing.T) {
	rows := []string{`{"v":{"a":[1,"b"]}}`, `{"v":"1"}`, `{"v":1.5}`, `{"v":null}`}
	newFolder(t, spec.Source{Schema: "v VARIANT"}).save("a.json", `{"v":{"a": [1, "b"]}}
{"v":"1"}
{"v":1.5}
{}`).Want(rows...)
	newFolder(t, spec.Source{Schema: "v VARIANT, n INT", Format: "csv"}).save("a.csv", "v,n\n[1],1\n,2\n").
		Want(`{"v":[1],"n":1}`, `{"v":null,"n":2}`)
}

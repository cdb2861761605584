package delta_test

import (
	"slices"
	"testing"

	"lakehouse.example/ingest/internal/spec"
)

func TestBlocksNameTheColumnsAddedSinceTheJobBegan(t *testing.T) {
	x, d := newStream(t, spec.Source{})
	d.Select = []string{"n"}
	x.Append(pair("a", 1))
	before := d.Want(`{"n":1}`).Undeclared
	x.Columns, x.Options.MergeSchema = "k STRING, n BIGINT, total INT", true
	x.Append(`{"k":"b","n":2,"total":3}`)
	after := d.Want(`{"n":2}`).Undeclared
	if len(before) > 0 || !slices.Equal(after, []string{"total"}) {
		t.Errorf("%q, and then %q", before, after)
	}
}

package column

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/testkit/hugetest"
	"lakehouse.example/ingest/internal/value/poison"
	"lakehouse.example/ingest/internal/value/schema"
)

// typed returns an empty vector of the type that SQL names.
func typed(t *testing.T, name string) *Vector {
	t.Helper()
	parsed, err := sql.ParseType(name)
	if err != nil {
		t.Fatal(err)
	}
	return New(parsed)
}

func TestAVectorKnowsWhenItHasOutgrownItsOffsets(t *testing.T) {
	v := typed(t, "STRUCT<texts: ARRAY<STRING>>")
	list := v.Children[0]
	texts := list.Children[0]
	texts.Bytes = hugetest.Bytes(t, math.MaxInt32-1)
	texts.AppendString("a")
	if err := v.CheckSize(); err != nil {
		t.Fatalf("at the limit: %v", err)
	}
	texts.AppendString("b")
	texts.AppendNull()
	if err := v.CheckSize(); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}

	// Structs without fields take no memory.
	list = New(schema.ArrayOf(schema.StructOf()))
	list.Children[0].Len = math.MaxInt32 + 1
	list.CloseList()
	if err := list.CheckSize(); !errors.Is(err, ErrTooLarge) {
		t.Errorf("with too many elements: %v", err)
	}
	list.Reset()
	if err := list.CheckSize(); err != nil {
		t.Errorf("after Reset: %v", err)
	}
}

func TestAStaleReadShowsOnlyInAPoisonedBuild(t *testing.T) {
	v := typed(t, "STRUCT<text: STRING, numbers: ARRAY<BIGINT>>")
	texts, lists := v.Children[0], v.Children[1]
	for _, text := range []string{"kept", "lent"} {
		texts.AppendString(text)
		lists.Children[0].AppendInt(7)
		lists.CloseList()
		v.CloseStruct()
	}
	kept := texts.BytesAt(0)
	lent := texts.BytesAt(1)
	numbers := lists.Children[0].Ints
	v.Truncate(1)
	want := `"kept" "lent" [7 7]`
	if poison.Enabled {
		want = `"kept" "\xfb\xfb\xfb\xfb" [7 -559038737]`
	}
	if got := fmt.Sprintf("%q %q %d", kept, lent, numbers); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

package files_test

import (
	"testing"

	"lakehouse.example/ingest/internal/spec"
)

func TestAPositionOfFormat1ResumesAfterItsName(t *testing.T) {
	f := newFolder(t, spec.Source{Schema: "n INT", OrderedNames: true}).save("a.json", number(1)).save("b.json",
		number(2))
	f.ResumeFrom(`{"files":1,"through":"a.json"}`)
	f.Want(number(2))
}

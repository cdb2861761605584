package files_test

import (
	"testing"

	"lakehouse.example/ingest/internal/spec"
)

func TestReadingAgainTakesOnlyTheFilesThatTheJobHasPassed(t *testing.T) {
	for _, ordered := range []bool{false, true} {
		f := newFolder(t, spec.Source{
			Schema: numberSchema, Start: "latest", MaxFilesPerBatch: 2, OrderedNames: ordered,
		})
		f.save("a", number(0))
		f.Again().CatchesUp()
		f.Want()
		f.save("b", number(1)).save("c\xff", number(2)).save("d", number(3)).Want(number(1), number(2))
		again := f.Again()
		f.Want(number(3))
		again.Settings.Start = "earliest"
		again.CatchesUp(numbers(3)...)

		later := f.Again()
		later.Settings.Start = "2023-11-14T22:13:23Z"
		f.save("e", number(4))
		later.CatchesUp(number(2), number(3))
	}
}

func TestReadingAgainLeavesAnOldFileThatCameLate(t *testing.T) {
	f := newFolder(t, spec.Source{Schema: numberSchema})
	f.save("b", number(1)).Want(number(1))
	f.saved = -10
	f.save("a", number(0)).Again().CatchesUp(number(1))
}

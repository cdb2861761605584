package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/spec"
)

func (f *folder) moveTo(path string) *folder {
	f.MoveTo(filepath.Join(f.dir, path))
	return f
}

// wantSettled checks that a run without Moved has nothing to read and nothing to say.
func (f *folder) wantSettled() {
	f.t.Helper()
	f.Restart()
	if idle := f.Want(); idle.Pinned || len(idle.Changed) > 0 {
		f.t.Errorf("after the move: %+v", idle.Range)
	}
}

func TestACopiedFolderGoesOn(t *testing.T) {
	for _, ordered := range []bool{false, true} {
		f := newFolder(t, spec.Source{Path: "old", Schema: numberSchema, OrderedNames: ordered})
		f.save("old/a", number(0)).save("old/b", number(1)).Want(numbers(2)...)
		f.moveTo("new").Refuses("new does not exist")
		f.save("new/c", number(2)).Refuses("new", "copy", "ingest reset")
		f.save("new/b", number(10)).Refuses("new/b is not the file", "ingest reset")
		f.save("new/b", number(1)).Want(number(2))
		f.wantSettled()
		f.save("new/a", number(0)).save("new/d", number(3)).Want(number(3))
	}
}

func TestACopyWithOtherContentOfTheSameSizeIsRefused(t *testing.T) {
	f := newFolder(t, spec.Source{Path: "old", Schema: numberSchema})
	f.save("old/a", number(0)).save("old/b", number(1)).Want(numbers(2)...)
	f.save("new/a", number(0)).save("new/b", number(7)).moveTo("new").Refuses("new/b is not the file")
}

func TestAFileKnownToHaveChangedDoesNotStopAMove(t *testing.T) {
	f := newFolder(t, spec.Source{Path: "old", Schema: numberSchema})
	f.save("old/a", number(0)).Want(number(0))
	f.save("old/a", number(10)).Want()
	if moved := f.save("new/a", number(10)).moveTo("new").Want(); len(moved.Changed) != 1 {
		t.Errorf("%+v", moved.Range)
	}
}

func TestANarrowerPatternGoesOn(t *testing.T) {
	for _, ordered := range []bool{false, true} {
		f := newFolder(t, spec.Source{Schema: numberSchema, OrderedNames: ordered})
		f.save("x/a.gz", gzipped(number(0))).save("x/b.json", number(1)).Want(numbers(2)...)
		f.save("x/c.json", number(-1)).save("x/d.gz", gzipped(number(2))).moveTo("**/*.gz").Want(number(2))
		f.wantSettled()
		f.save("x/e.zst", zstandard(number(3))).moveTo("**/*.zst").Want(number(3))
	}
}

func TestAPathMayStartFurtherDownAndThenUpAgain(t *testing.T) {
	f := newFolder(t, spec.Source{Path: "in", Schema: numberSchema})
	f.save("in/2", number(0)).save("in/x/a/1", number(1)).save("in/x/b c/1", number(2)).Want(numbers(3)...)
	f.save("in/x/unread/1", number(5)).moveTo("in/x/unread").Refuses("none of the files")
	f.moveTo("in/x/b c").Want()
	f.wantSettled()
	f.save("in/x/b c/2", number(3)).Want(number(3))
	f.Again().CatchesUp(number(2), number(3))
	f.moveTo("in/x").Want(number(5))
	f.moveTo("in").Want()
	f.wantSettled()
}

func TestACopyOfOneFolderIsKnownByItsContent(t *testing.T) {
	f := newFolder(t, spec.Source{Path: "in", Schema: numberSchema})
	f.save("in/a/1", number(0)).save("in/a/2", number(1)).save("in/b/1", number(2)).Want(numbers(3)...)
	f.save("copy/1", number(2)).save("copy/2", number(3)).moveTo("copy").Want(number(3))
	f.wantSettled()
}

func TestOrderedNamesFollowAPathIntoTheirOwnFolderOnly(t *testing.T) {
	f := newFolder(t, spec.Source{Schema: numberSchema, OrderedNames: true})
	f.save("a/1", number(0)).Want(number(0))
	f.save("a/2", number(1)).save("b/1", number(2)).moveTo("b").Refuses("lacks a/1")
	f.moveTo("a").Want(number(1))
	f.wantSettled()
	f.save("b/2", number(3)).moveTo("").Refuses("a/2 and", "b/2 could each be")
}

func TestSkippedFilesStaySkippedAfterAMove(t *testing.T) {
	f := newFolder(t, spec.Source{Path: "old", Schema: numberSchema, Start: "latest"})
	f.save("old/a", number(0)).Want()
	f.save("new/b", number(1)).moveTo("new").Refuses("none of the files")
	f.save("new/a", number(0)).Want(number(1))
}

func TestFilesWithoutAChecksumMoveByTheirSize(t *testing.T) {
	f := newFolder(t, spec.Source{Schema: numberSchema})
	f.ResumeAt(source.Place{Offset: []byte(`{"files":1}`), Seen: []string{fmt.Sprint(len(number(0)), " 5 a")}})
	f.save("a", number(0)).moveTo("").Want()
	f.wantSettled()

	ordered := newFolder(t, spec.Source{Schema: numberSchema, OrderedNames: true})
	ordered.ResumeFrom(`{"files":1,"through":"a"}`)
	ordered.save("a", number(0)).save("b", number(1)).moveTo("").Want(number(1))
}

func TestASingleFileMoves(t *testing.T) {
	f := newFolder(t, spec.Source{Path: "old/a", Schema: numberSchema})
	f.save("old/a", number(0)).Want(number(0))
	f.save("old/b", number(1)).moveTo("old/b").Refuses("none of the files")
	if err := os.Rename(filepath.Join(f.dir, "old"), filepath.Join(f.dir, "new")); err != nil {
		t.Fatal(err)
	}
	f.moveTo("new/a").Want()
}

package compaction_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"lakehouse.example/ingest/compaction"
	"lakehouse.example/ingest/internal/testkit/deltatest"
)

func withVectors(x *deltatest.Table) *deltatest.Table {
	x.Options.Properties = map[string]string{"delta.enableDeletionVectors": "true", "delta.enableRowTracking": "true"}
	return x
}

func TestRowsThatAreMarkedDuringACompactionAreMarkedInItsFiles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := withVectors(deltatest.New(t))
		for file := range 4 {
			var rows []string
			for n := range 10 {
				rows = append(rows, pair(fmt.Sprint(file), n))
			}
			x.Append(rows...)
		}
		// Each file keeps its last row, since one that is gone might have been compacted by another.
		deleteSome := func() {
			x.Other().Delete(fmt.Sprintf("k >= '%d' AND n = %d",
				rapid.IntRange(0, 3).Draw(t, "files"), rapid.IntRange(0, 8).Draw(t, "row")))
		}
		deleteSome()
		var want map[string]deltatest.Tracked
		x.BeforeCommits(3, func() {
			deleteSome()
			want = x.Other().Tracking()
		})
		target := rapid.SampledFrom([]int64{1, 1200, 1 << 20}).Draw(t, "target")
		result, err := compaction.Optimize(x.Ctx, x.Log(), compaction.Options{TargetFileSize: target})
		x.Must(err)
		if result.Conflicts > 0 || result.FilesRemoved == 0 {
			t.Fatalf("%+v", result)
		}
		x.Holds(slices.Collect(maps.Keys(want))...)
		if got := x.Tracking(); !maps.Equal(got, want) {
			t.Fatalf("the rows are %v, want %v", got, want)
		}
	})
}

func TestAFileIsPurgedOnceAQuarterOfItIsDeleted(t *testing.T) {
	x := withVectors(deltatest.New(t))
	rows := make([]string, 8000)
	for n := range rows {
		rows[n] = pair("a", n)
	}
	x.Append(rows...)
	x.Delete("n < 1999")
	if result := compact(x); result != (compaction.Result{}) {
		t.Errorf("too soon: %+v", result)
	}
	x.Delete("n < 2000")
	if result := compact(x); result.FilesAdded != 1 || slices.Collect(x.Latest().Files())[0].DeletionVector != nil {
		t.Errorf("not purged: %+v", result)
	}
	x.Holds(rows[2000:]...)
}

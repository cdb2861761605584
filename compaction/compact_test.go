package compaction_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakehouse.example/ingest/compaction"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

var pair = deltatest.Pair

// appendEach commits a file for each of count rows of one key.
func appendEach(x *deltatest.Table, k string, count int) (rows []string) {
	for n := range count {
		rows = append(rows, pair(k, n))
		x.Append(rows[n])
	}
	return rows
}

func compact(x *deltatest.Table) compaction.Result {
	result, err := compaction.Compact(x.Ctx, x.Log(), compaction.Options{})
	x.Must(err)
	return result
}

func TestAThousandCommitsLeaveFewFilesInOrder(t *testing.T) {
	for name, rowsIn := range map[string]func(batch int) int{
		"one row": func(int) int { return 1 },
		"even":    func(int) int { return 40 },
		"uneven":  func(batch int) int { return 1 + batch*batch%7*(batch%5)*4 },
		"bursts":  func(batch int) int { return map[bool]int{true: 1000, false: 5}[batch%97 == 0] },
	} {
		t.Run(name, func(t *testing.T) {
			x := deltatest.New(t)
			writer, err := x.NewWriter(x.Ctx, x.Record().Schema(), table.WriteOptions{})
			x.Must(err)
			var rows []string
			var rewritten, written, live int64
			most := 0
			for batch := range 1000 {
				for range rowsIn(batch) {
					rows = append(rows, pair(rand.Text(), len(rows)))
				}
				after, err := writer.Write(x.Ctx, table.Change{}, x.Record(rows[len(rows)-rowsIn(batch):]...))
				x.Must(err)
				written += sizeOf(after) - live
				for result := compact(x); result.FilesRemoved > 0; result = compact(x) {
					rewritten += result.BytesAdded
				}
				live = sizeOf(x.Log().Head())
				most = max(most, x.Log().Head().FileCount())
			}
			t.Logf("at most %d files, %.2f bytes rewritten for each written", most, float64(rewritten)/float64(written))
			if most >= 60 || rewritten > 5*written {
				t.Fail()
			}
			if got, err := x.Read(table.ScanOptions{}); !slices.Equal(got, rows) {
				t.Errorf("the rows are not those written, in order: %v", err)
			}
		})
	}
}

func sizeOf(s *txlog.Snapshot) (size int64) {
	for file := range s.Files() {
		size += file.Size
	}
	return size
}

func TestADeleteDuringCompactionStays(t *testing.T) {
	x := deltatest.New(t)
	x.Options.PartitionBy = []string{"k"}
	rows := append(appendEach(x, "a", 10), appendEach(x, "b", 10)...)
	x.BeforeCommits(1, func() { x.Other().Delete("k = 'a' AND n = 0") })
	result := compact(x)
	if result.Conflicts != 1 || result.FilesRemoved != 10 || len(x.Names("k=a")) != 10 {
		t.Errorf("%+v, leaving %v; want the other partition merged, and no stray file", result, x.Names("k=a"))
	}
	x.Holds(rows[1:]...)
}

func TestCompactionKnowsItsCommitAfterALostReply(t *testing.T) {
	x := deltatest.New(t)
	rows := appendEach(x, "a", 10)
	x.Intercept(func(call storagetest.Call) storagetest.Fault {
		return map[bool]storagetest.Fault{true: storagetest.LandThenFail}[call.Op == storagetest.PutIfAbsent]
	})
	result := compact(x)
	if result.FilesAdded != 1 || x.Latest().Version() != 10 {
		t.Errorf("%+v, at version %d", result, x.Latest().Version())
	}
	x.Holds(rows...)
}

func TestAnUnreadableFileHoldsUpOnlyItsPartition(t *testing.T) {
	x := deltatest.New(t)
	x.Options.PartitionBy = []string{"k"}
	appendEach(x, "a", 10)
	appendEach(x, "b", 10)
	x.Must(x.Folder.Put(x.Ctx, x.Names("k=a")[0], nil))
	result, err := compaction.Compact(x.Ctx, x.Log(), compaction.Options{})
	deltatest.WantRefusal(t, err, "k=a")
	if result.FilesRemoved != 10 {
		t.Errorf("%+v", result)
	}
}

func TestAPartitionThatHasSettledIsMergedWhole(t *testing.T) {
	x := deltatest.New(t)
	x.Options.PartitionBy = []string{"k"}
	appendEach(x, "yesterday", 3)
	if result := compact(x); result != (compaction.Result{}) {
		t.Errorf("three new files: %+v", result)
	}
	x.PutCommit(
		`{"add":{"path":"k=later/f","partitionValues":{"k":"later"},"size":500,"modificationTime":9999999999999}}`)
	x.Latest()
	if compact(x).FilesRemoved != 3 {
		t.Error("the settled partition was left")
	}
}

func TestOptimizeAppliesDeletionVectorsAndLeavesFullFiles(t *testing.T) {
	x := deltatest.New(t)
	x.Options.Properties = map[string]string{"delta.enableDeletionVectors": "true"}
	var rows []string
	for n := range 32 {
		rows = append(rows, pair(rand.Text(), n))
	}
	x.Append(rows...)
	file := slices.Collect(x.Latest().Files())[0]
	options := compaction.Options{TargetFileSize: file.Size * 3 / 2}
	result, err := compaction.Optimize(x.Ctx, x.Log(), options)
	if result != (compaction.Result{}) || err != nil {
		t.Errorf("a full file: %+v, %v", result, err)
	}
	x.PutCommit(fmt.Sprintf(`{"remove":{"path":%q,"dataChange":true}}`, file.Path),
		fmt.Sprintf(`{"add":{"path":%q,"size":%d,"dataChange":true,"deletionVector":%s}}`,
			file.Path, file.Size, deltatest.InlineVector(0, 31)))
	_, err = compaction.Optimize(x.Ctx, x.Log(), options)
	x.Must(err)
	x.Holds(rows[1:31]...)
	if slices.Collect(x.Latest().Files())[0].DeletionVector != nil {
		t.Error("the deletion vector is still there")
	}
	commit, err := x.Folder.Read(x.Ctx, deltatest.CommitName(2))
	if err != nil || strings.Contains(string(commit), `"dataChange":true`) {
		t.Errorf("%s, %v", commit, err)
	}
}

func TestCompactionEndsWhateverTheTargetSize(t *testing.T) {
	for _, target := range []int64{1, 1000, 4000, 16_000} {
		x := deltatest.New(t)
		var rows []string
		for range 40 {
			for range 50 {
				rows = append(rows, pair(fmt.Sprintf("%0100d", len(rows)), 0))
			}
			x.Append(rows[len(rows)-50:]...)
		}
		for rounds, merged := 0, true; merged; rounds++ {
			result, err := compaction.Compact(x.Ctx, x.Log(),
				compaction.Options{TargetFileSize: target, Compression: "zstd"})
			merged = result.FilesRemoved > 0
			if err != nil || rounds > 5 {
				t.Fatalf("round %d for %d bytes: %+v, %v", rounds, target, result, err)
			}
		}
		x.Holds(rows...)
	}
}

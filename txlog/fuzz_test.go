package txlog_test

import (
	"slices"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/table"
)

func seedTable(t deltatest.Reporter) *deltatest.Table {
	x := deltatest.New(t)
	x.Columns = "k STRING, n BIGINT, s STRUCT<d: DECIMAL(5,2), a: ARRAY<DATE>>"
	x.Options = table.WriteOptions{
		PartitionBy: []string{"k"}, Properties: map[string]string{"delta.checkpoint.writeStatsAsStruct": "true"},
	}
	x.Append(`{"k":"a","n":1,"s":{"d":"1.5"}}`)
	return x
}

// FuzzCommit checks that a commit is refused for good, or else can be scanned, and comes back the same from a
// checkpoint.
func FuzzCommit(f *testing.F) {
	seed := seedTable(f)
	first, err := seed.Folder.Read(seed.Ctx, deltatest.CommitName(0))
	seed.Must(err)
	f.Add(first)
	f.Add([]byte(strings.Join(everyAction, "\n")))
	f.Fuzz(func(t *testing.T, content []byte) {
		x := deltatest.New(t)
		x.Must(x.Folder.Put(x.Ctx, deltatest.CommitName(0), first))
		x.Must(x.Folder.Put(x.Ctx, deltatest.CommitName(1), content))
		_, err := x.Read(table.ScanOptions{Where: "k = 'a' OR n > 0 OR s.d < 2"})
		if err != nil && !failure.IsPermanent(err) {
			t.Fatal(err)
		}
		if x.Log().Checkpoint(x.Ctx) != nil {
			return
		}
		x.Must(x.Folder.Delete(x.Ctx, deltatest.CommitName(0), deltatest.CommitName(1)))
		before, after := x.Log().Head(), x.Other().Latest()
		for file := range before.Files() {
			if !after.Has(file) {
				t.Errorf("%q is lost", file.Path)
			}
		}
		if after.FileCount() != before.FileCount() ||
			!slices.Equal(slices.Collect(before.Txns()), slices.Collect(after.Txns())) {
			t.Errorf("before:\n%s\nafter:\n%s", describe(t, before), describe(t, after))
		}
	})
}

// FuzzCheckpoint checks that no content of a checkpoint keeps a table with all its commits from opening.
func FuzzCheckpoint(f *testing.F) {
	seed := seedTable(f)
	seed.PutCommit(everyAction...)
	seed.Must(seed.Log().Checkpoint(seed.Ctx))
	sound, err := seed.Folder.Read(seed.Ctx, checkpointName(1))
	seed.Must(err)
	f.Add(sound)
	f.Fuzz(func(t *testing.T, content []byte) {
		x := newLog(t)
		x.Must(x.Folder.Put(x.Ctx, checkpointName(0), content))
		if latest := x.Other().Latest(); latest.Version() != 0 {
			t.Errorf("opened at version %d", latest.Version())
		}
	})
}

package compaction_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/compaction"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

var keepNothing = compaction.VacuumOptions{Retention: new(time.Duration), Force: true}

func vacuum(x *deltatest.Table, options compaction.VacuumOptions) []string {
	result, err := compaction.Vacuum(x.Ctx, x.Log(), options)
	x.Must(err)
	return result.Files
}

func TestVacuumKnowsWhatIsNeeded(t *testing.T) {
	x := deltatest.New(t)
	x.Columns, x.Options.PartitionBy = "_k STRING, n INT", []string{"_k"}
	x.Append(`{"_k":"50% a+b","n":1}`)
	vector := func(id string) string {
		return fmt.Sprintf(`{"storageType":"u","pathOrInlineDv":%q}`,
			"ab"+deltatest.Z85([]byte(strings.Repeat(id, 16))))
	}
	x.PutCommit(
		`{"add":{"path":"with%20vector","deletionVector":`+vector("\x11")+`}}`,
		`{"remove":{"path":"with%20vector","deletionTimestamp":1,"deletionVector":`+vector("\x22")+`}}`,
		`{"add":{"path":"s3://lake/sales/by-absolute-path"}}`,
		`{"remove":{"path":"removed-later","deletionTimestamp":9999999999999}}`,
		`{"remove":{"path":"removed-long-ago","deletionTimestamp":1}}`)
	stay := []string{
		"with vector", "ab/deletion_vector_11111111-1111-1111-1111-111111111111.bin", "by-absolute-path",
		"removed-later",
		"_checkpoints/job/metadata", ".hidden", "inner/_delta_log/00000000000000000000.json", "inner/part-0.parquet",
		"checkpoint/metadata", "checkpoint/offsets/0",
	}
	unneeded := []string{
		"_change_data/old.parquet", "_k=x/orphan.parquet",
		"ab/deletion_vector_22222222-2222-2222-2222-222222222222.bin", "orphan.parquet", "removed-long-ago",
	}
	for _, name := range slices.Concat(stay, unneeded) {
		x.Must(x.Folder.Put(x.Ctx, name, nil))
	}
	before := x.Names("")
	if got := vacuum(x, compaction.VacuumOptions{}); got != nil {
		t.Errorf("within the retention, it took %q", got)
	}
	dryRun := keepNothing
	dryRun.DryRun = true
	got := vacuum(x, dryRun)
	if !slices.Equal(got, unneeded) || len(x.Names("")) != len(before) {
		t.Errorf("a dry run lists %q, and leaves %q", got, x.Names(""))
	}
	vacuum(x, keepNothing)
	want := slices.DeleteFunc(before, func(name string) bool { return slices.Contains(unneeded, name) })
	if !slices.Equal(x.Names(""), want) {
		t.Errorf("left %q, want %q", x.Names(""), want)
	}
}

func TestVacuumLeavesWhatMayYetBeCommitted(t *testing.T) {
	batch := func(stream string, generation, number, attempt int64) table.Change {
		return table.Change{Stream: stream, Mark: txlog.Mark{Generation: generation, Batch: number, Attempt: attempt}}
	}
	x := deltatest.New(t)
	x.Stage(batch("job", 1, 9, 1), pair("an old generation", 0))
	x.Stage(batch("job", 2, 5, 1), pair("a dead attempt", 0))
	orphans := x.Names("part")
	x.Must(x.Try(batch("job", 2, 5, 2), pair("committed", 0)))
	inFlight := [][]byte{
		x.Stage(batch("job", 2, 6, 1), pair("next", 0)), x.Stage(batch("job", 3, 0, 1), pair("reset", 0)),
		x.Stage(batch("new job", 1, 0, 1), pair("first", 0)), x.Stage(table.Change{}, pair("no stream", 0)),
	}
	if got := vacuum(x.Other(), keepNothing); !slices.Equal(got, orphans) {
		t.Errorf("took %q, want %q", got, orphans)
	}
	for _, staged := range inFlight {
		x.Must(x.Publish(staged))
	}
	x.Holds(pair("committed", 0), pair("next", 0), pair("reset", 0), pair("first", 0), pair("no stream", 0))
}

func TestVacuumBesideACompactionOrARestore(t *testing.T) {
	x := deltatest.New(t)
	rows := appendEach(x, "a", 10)
	x.BeforeCommits(1, func() { vacuum(x.Other(), keepNothing) })
	compact(x)
	x.Holds(rows...)

	x.Intercept(func(call storagetest.Call) storagetest.Fault {
		if call.Op == storagetest.List {
			x.Intercept(nil)
			_, err := x.Other().Restore(x.Ctx, 4)
			x.Must(err)
		}
		return storagetest.None
	})
	vacuum(x, keepNothing)
	x.Holds(rows[:5]...)
}

func TestVacuumRefuses(t *testing.T) {
	x := deltatest.New(t)
	x.Must(x.Folder.Put(x.Ctx, "holiday.jpg", nil))
	_, err := compaction.Vacuum(x.Ctx, x.Log(), keepNothing)
	deltatest.WantRefusal(t, err, "no Delta table")
	x.Append()
	_, err = compaction.Vacuum(x.Ctx, x.Log(), compaction.VacuumOptions{Retention: new(167 * time.Hour)})
	if !errors.Is(err, compaction.ErrShortRetention) {
		t.Errorf("a short retention: %v", err)
	}
	x.PutCommit(`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["fromTheFuture"]}}`)
	_, err = compaction.Vacuum(x.Ctx, x.Log(), keepNothing)
	deltatest.WantRefusal(t, err, "fromTheFuture")
	if len(x.Names("holiday")) != 1 {
		t.Error("it deleted a file")
	}
}

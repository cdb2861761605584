package txlog_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/txlog"
)

const longAgo, farAhead = 1, 9_999_999_999_999

// removeMany commits the removal of files named prefix-0, prefix-1 and so on, and returns their tombstones.
func removeMany(x *deltatest.Table, prefix string, count int, at int64) (removed []*txlog.Remove) {
	var lines []string
	for i := range count {
		file := &txlog.Remove{
			Path: fmt.Sprint(prefix, "-", i), DeletionTimestamp: at, Size: int64(i),
			PartitionValues: txlog.PartitionValues{"p": prefix},
			DeletionVector:  &txlog.DeletionVector{StorageType: "u", PathOrInlineDV: "v", Cardinality: 2},
		}
		removed = append(removed, file)
		lines = append(lines, fmt.Sprintf(`{"remove":{"path":%q,"deletionTimestamp":%d,"size":%d,`+
			`"partitionValues":{"p":%q},"deletionVector":{"storageType":"u","pathOrInlineDv":"v","cardinality":2}}}`,
			file.Path, at, i, prefix))
	}
	x.PutCommit(lines...)
	return removed
}

func wantTombstones(t *testing.T, when string, s *txlog.Snapshot, want []*txlog.Remove) {
	t.Helper()
	describe := func(files []*txlog.Remove) (lines []string) {
		for _, f := range files {
			lines = append(lines, fmt.Sprint(f.Path, f.DeletionTimestamp, f.Size, f.PartitionValues, *f.DeletionVector))
		}
		slices.Sort(lines)
		return lines
	}
	if diff := cmp.Diff(describe(want), describe(slices.Collect(s.Tombstones()))); diff != "" {
		t.Errorf("%s (-want +got):\n%.1000s", when, diff)
	}
}

func TestManyTombstonesOutliveCheckpointsUntilTheyExpireOrAreRestored(t *testing.T) {
	for name, properties := range map[string][]string{
		"classic":          nil,
		"typed statistics": {"delta.checkpoint.writeStatsAsStruct", "true"},
		"v2":               {"delta.checkpointPolicy", "v2"},
	} {
		t.Run(name, func(t *testing.T) {
			x := newLog(t, properties...)
			x.PutCommit(`{"protocol":{"minReaderVersion":3,"minWriterVersion":7,` +
				`"readerFeatures":["v2Checkpoint","deletionVectors"],` +
				`"writerFeatures":["v2Checkpoint","deletionVectors"]}}`)
			old := removeMany(x, "old", 2*txlog.PackSize, longAgo)
			recent := removeMany(x, "recent", 2*txlog.PackSize+10, farAhead)
			before := x.Latest()

			restored := &txlog.Add{Path: recent[0].Path, DeletionVector: recent[0].DeletionVector}
			commit(x, txlog.Transaction{Add: []*txlog.Add{restored}})
			x.Must(x.Log().Checkpoint(x.Ctx))
			wantTombstones(t, "in the writer", x.Latest(), recent[1:])
			wantTombstones(t, "in an earlier snapshot", before, slices.Concat(old, recent))

			x.Must(x.Folder.Delete(x.Ctx, deltatest.CommitName(2), deltatest.CommitName(3)))
			after := x.Other().Latest()
			wantTombstones(t, "in the checkpoint", after, recent[1:])
			wantFiles(t, after, "a b recent-0")
		})
	}
}

func TestATombstoneTakesLittleMemory(t *testing.T) {
	const count, mostBytes = 10 * txlog.PackSize, 80
	x := newLog(t)
	lines := make([]string, count)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"remove":{"path":"part-%s.snappy.parquet","deletionTimestamp":%d,"size":%d}}`,
			uuid.NewSHA1(uuid.Nil, fmt.Append(nil, i)), farAhead+i, i)
	}
	x.PutCommit(lines...)
	before := liveBytes()
	snapshot := x.Other().Latest()
	each := (liveBytes() - before) / count
	runtime.KeepAlive(x)
	if each <= 0 || each > mostBytes {
		t.Errorf("a tombstone takes %d bytes, want at most %d", each, mostBytes)
	}
	if got := len(slices.Collect(snapshot.Tombstones())); got != count {
		t.Errorf("%d tombstones, want %d", got, count)
	}
}

func liveBytes() int64 {
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

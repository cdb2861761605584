package compaction_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"lakehouse.example/ingest/compaction"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/table"
)

func randomRows(random *rand.Rand, count int) (rows []string) {
	for range count {
		rows = append(rows, pair(fmt.Sprintf("%06d", random.IntN(1e6)), random.IntN(1e6)))
	}
	return rows
}

func filesRead(x *deltatest.Table, where string) (files int) {
	x.Intercept(func(call storagetest.Call) storagetest.Fault {
		if call.Op == storagetest.ReadAt && strings.Contains(call.Name, "/part-") {
			files++
		}
		return storagetest.None
	})
	defer x.Intercept(nil)
	_, err := x.Read(table.ScanOptions{Where: where})
	x.Must(err)
	return files
}

func optimize(x *deltatest.Table, target int64, by ...string) compaction.Result {
	result, err := compaction.Optimize(x.Ctx, x.Log(),
		compaction.Options{TargetFileSize: target, Clustering: compaction.ClusterBy(by...)})
	x.Must(err)
	return result
}

func TestAFilterOnAClusteredColumnReadsFewFiles(t *testing.T) {
	x := deltatest.New(t)
	x.Options.Properties = map[string]string{"delta.dataSkippingNumIndexedCols": "0"}
	rows := randomRows(rand.New(rand.NewPCG(1, 2)), 20_000)
	for some := range slices.Chunk(rows, 500) {
		x.Append(some...)
	}
	for _, c := range []struct {
		by         []string
		mostRead   int
		conditions []string
	}{
		{[]string{"n"}, 1, []string{"n = 5", "n = 500000"}},
		{[]string{"k", "N"}, 16, []string{"n = 500000", "k = '500000'"}},
	} {
		optimize(x, 3000, c.by...)
		x.Holds(rows...)
		for _, where := range c.conditions {
			if read, all := filesRead(x, where), x.Latest().FileCount(); read > c.mostRead || all < 80 {
				t.Errorf("by %v, %s reads %d of %d files", c.by, where, read, all)
			}
		}
		if again, plain := optimize(x, 3000, c.by...), optimize(x, 0); again.FilesAdded+plain.FilesAdded > 0 {
			t.Errorf("the order was not left alone: %+v, %+v", again, plain)
		}
	}
	optimize(x, 0, "k", "n")
	slices.Sort(rows)
	got, err := x.Read(table.ScanOptions{})
	byKey := func(a, b string) int { return strings.Compare(a[:12], b[:12]) }
	if x.Latest().FileCount() != 1 || !slices.IsSortedFunc(got, byKey) {
		t.Errorf("a larger target gives %d files, or unsorted ones: %v", x.Latest().FileCount(), err)
	}
}

func TestClusteringBesideAStreamRewritesLittle(t *testing.T) {
	x, random := deltatest.New(t), rand.New(rand.NewPCG(1, 2))
	var rows []string
	var rewritten int64
	for range 250 {
		rows = append(rows, randomRows(random, 100)...)
		x.Append(rows[len(rows)-100:]...)
		for merged := true; merged; {
			result, err := compaction.Compact(x.Ctx, x.Log(),
				compaction.Options{TargetFileSize: 4000, Clustering: compaction.ClusterBy("n")})
			x.Must(err)
			merged, rewritten = result.FilesRemoved > 0, rewritten+result.BytesAdded
		}
	}
	x.Holds(rows...)
	if read, size := filesRead(x, "n = 500000"), sizeOf(x.Latest()); read > 20 || rewritten > 3*size {
		t.Errorf("read %d of %d files, after rewriting %d bytes for %d", read, x.Latest().FileCount(), rewritten, size)
	}
}

func TestClusteringTakesSkewNullsFieldsAndMoreThanItsMemory(t *testing.T) {
	x := deltatest.New(t)
	x.Columns, x.Options.Compression = "w STRUCT<start: INT>, pad STRING", "none"
	var rows []string
	for n := range 320 {
		w := []string{`null`, `{"start":7}`, `{"start":7}`, fmt.Sprintf(`{"start":%d}`, n)}[n%4]
		rows = append(rows, fmt.Sprintf(`{"w":%s,"pad":"%d%s"}`, w, n, strings.Repeat("x", 100_000)))
	}
	x.Append(rows...)
	optimize(x, 1<<20, "w.start")
	x.Holds(rows...)
	if read := filesRead(x, "w.start = 103"); read != 1 {
		t.Errorf("read %d of %d files", read, x.Latest().FileCount())
	}
}

func TestClusteringRefusesColumnsThatCannotHelp(t *testing.T) {
	x := deltatest.New(t)
	x.Columns, x.Options.PartitionBy = "day DATE, store STRING, tags ARRAY<INT>", []string{"day"}
	x.Append(`{}`)
	for names, mention := range map[string]string{
		"stor": "store", "day": "partition column", "tags": "no bounds", "tags.element": "no column",
		"store,STORE": "twice",
	} {
		_, err := compaction.Optimize(x.Ctx, x.Log(),
			compaction.Options{Clustering: compaction.ClusterBy(strings.Split(names, ",")...)})
		deltatest.WantRefusal(t, err, mention)
	}
}

package table_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lakehouse.example/ingest/compaction"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

var (
	merge      = table.Change{Mode: table.Merge}
	firstBatch = table.Change{Stream: "job", Mark: txlog.Mark{Generation: 1, Attempt: 1}}
)

// The properties are tried on the same cases each time, unless -rapid.seed names others.
func init() { _ = flag.Set("rapid.seed", "1") }

func TestWritesAgreeWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := deltatest.New(t)
		x.Columns, x.Options.Key = "k STRING, id INT, p INT", []string{"k", "id"}
		x.Options.PartitionBy = rapid.SampledFrom([][]string{nil, {"k"}, {"p"}}).Draw(t, "partitions")
		x.Options.TargetFileSize = rapid.SampledFrom([]int64{0, 1}).Draw(t, "size")
		keys := rapid.SampledFrom([]string{`"a"`, `"b/"`, "null", `"` + strings.Repeat("z", 40) + `"`})
		model := map[string]string{}
		for range rapid.IntRange(1, 6).Draw(t, "batches") {
			change := table.Change{Mode: rapid.SampledFrom([]table.Mode{table.Merge, table.Merge, table.Merge,
				table.Replace}).Draw(t, "mode")}
			if change.Mode == table.Replace {
				clear(model)
			}
			rows := make([]string, rapid.IntRange(0, 8).Draw(t, "rows"))
			for i := range rows {
				key := fmt.Sprintf(`{"k":%s,"id":%s`, keys.Draw(t, "k"),
					rapid.SampledFrom([]string{"1", "2", "3", "null"}).Draw(t, "id"))
				rows[i] = fmt.Sprintf(`%s,"p":%d}`, key, rapid.IntRange(0, 2).Draw(t, "p"))
				model[key] = rows[i]
			}
			x.Must(x.Try(change, rows...))
			if rapid.Bool().Draw(t, "optimize") {
				_, err := compaction.Optimize(x.Ctx, x.Log(), compaction.Options{})
				x.Must(err)
			}
			x.Holds(slices.Collect(maps.Values(model))...)
		}
	})
}

// countReads counts, from now on, the data files that x opens.
func countReads(x *deltatest.Table) *int {
	reads := new(int)
	x.Intercept(func(call storagetest.Call) storagetest.Fault {
		if call.Op == storagetest.ReadAt && strings.Contains(call.Name, "/part-") {
			*reads++
		}
		return storagetest.None
	})
	return reads
}

func TestAMergeLeavesOtherFilesAlone(t *testing.T) {
	x := deltatest.New(t)
	x.Options.Key = []string{"k"}
	x.Append(pair("a", 1))
	x.Append(pair("l", 1), pair("n", 1))
	untouched := x.Latest()
	x.Append(pair("m", 2), pair("z", 1))
	reads := countReads(x)
	x.Must(x.Try(merge, pair("m", 3)))
	// The batch's keys, the two files whose bounds hold m, and one of them again to rewrite it.
	x.Holds(pair("a", 1), pair("l", 1), pair("m", 3), pair("n", 1), pair("z", 1))
	if *reads != 4 {
		t.Errorf("opened %d files", *reads)
	}
	for file := range untouched.Files() {
		if !x.Latest().Has(file) {
			t.Errorf("%s was rewritten", file.Path)
		}
	}
}

func TestAMergeFindsKeysPastThoseItRemembers(t *testing.T) {
	x := deltatest.New(t)
	x.Options.Key = []string{"n"}
	x.Append(pair("old", 0))
	x.Append(pair("old", 9999))
	x.Append(pair("old", 10_000))
	var rows []string
	for n := range 10_000 {
		rows = append(rows, pair("new", n))
	}
	x.Must(x.Try(merge, rows...))
	x.Holds(append(rows, pair("old", 10_000))...)
}

func TestAReplacementGetsInBesideABusyStream(t *testing.T) {
	x := deltatest.New(t)
	x.Append(pair("old", 1), pair("old", 5), pair("old", 9))
	x.Append(pair("old", 6))
	stream := x.Other()
	want := []string{pair("old", 1), pair("old", 9), pair("new", 5)}
	round := 0
	x.BeforeCommits(20, func() {
		// The file's bounds take in the span, though its rows are outside.
		round++
		want = append(want, pair("stream", -round), pair("stream", 100+round))
		stream.Append(want[len(want)-2:]...)
		if round == 10 {
			_, err := compaction.Optimize(stream.Ctx, stream.Log(), compaction.Options{})
			stream.Must(err)
		}
	})
	before := len(x.Names("part"))
	x.Must(x.Try(table.Change{Mode: table.Replace, Where: "n >= 4 AND n < 8"}, pair("new", 5)))
	x.Holds(want...)
	// The stream's files, its compaction, the new rows, and what is left of the compacted file.
	if added := len(x.Names("part")) - before; added != 20+3 {
		t.Errorf("%d files were added to the folder", added)
	}
	deltatest.WantRefusal(t, x.Try(table.Change{Mode: table.Replace, Where: "n = 1"}, pair("new", 2)),
		"outside the rows being replaced")
}

func TestAStagedBatchIsPublishedOnceByAnyWriter(t *testing.T) {
	x := deltatest.New(t)
	x.Options = table.WriteOptions{PartitionBy: []string{"k"}, Properties: map[string]string{"owner": "then"}}
	staged := x.Stage(firstBatch, pair("a", 1))
	edited := x.Other()
	edited.Columns, edited.Options = "extra DATE", table.WriteOptions{MergeSchema: true,
		Properties: map[string]string{"owner": "now"}}
	for range 2 {
		edited.Must(edited.Publish(staged))
	}
	x.Holds(pair("a", 1))
	latest := x.Latest()
	if latest.Version() != 0 || latest.Metadata().Configuration["owner"] != "then" ||
		latest.Mark("job") != firstBatch.Mark {
		t.Errorf("version %d has %+v", latest.Version(), latest.Metadata())
	}
}

func TestAStagedBatchMeetsTheTableAsItIsNow(t *testing.T) {
	for mention, meanwhile := range map[string]func(*deltatest.Table){
		"no longer at": func(x *deltatest.Table) {
			x.Must(x.Folder.Delete(x.Ctx, x.Names("_delta_log")...))
			x.Append()
		},
		"gone":       func(x *deltatest.Table) { x.Must(x.Folder.Delete(x.Ctx, x.Names("part")...)) },
		"is damaged": func(x *deltatest.Table) { x.Must(x.Folder.Put(x.Ctx, x.Names("part")[0], []byte("PAR1"))) },
		"constraint small": func(x *deltatest.Table) {
			metadata := x.Latest().Metadata()
			metadata.Configuration = map[string]string{"delta.constraints.small": "n < 5"}
			_, err := x.Log().Commit(x.Ctx, x.Latest(), txlog.Transaction{Metadata: &metadata})
			x.Must(err)
		},
		"partitioned by [k]": func(x *deltatest.Table) {
			x.Options = table.WriteOptions{PartitionBy: []string{"k"}, OverwriteSchema: true}
			x.Must(x.Try(table.Change{Mode: table.Replace}))
		},
	} {
		x := deltatest.New(t)
		x.Append()
		staged := x.Stage(firstBatch, pair("a", 7))
		meanwhile(x.Other())
		deltatest.WantRefusal(t, x.Other().Publish(staged), mention)
		x.Holds()
	}
	deltatest.WantRefusal(t, deltatest.New(t).Publish([]byte(`{"format":99}`)), "newer version")
}

func TestAMergeSurvivesAFaultAtEachCall(t *testing.T) {
	change := firstBatch
	change.Mode = table.Merge
	for _, fault := range []storagetest.Fault{storagetest.Fail, storagetest.LandThenFail} {
		for fatal, died := 1, true; died; fatal++ {
			x := deltatest.New(t)
			x.Options.Key = []string{"k"}
			x.Append(pair("a", 1), pair("b", 1))
			staged, calls := x.Stage(change, pair("b", 2), pair("c", 2)), 0
			x.Intercept(func(storagetest.Call) storagetest.Fault {
				calls++
				if calls == fatal {
					return fault
				}
				return map[bool]storagetest.Fault{true: storagetest.Fail}[calls > fatal]
			})
			died = x.Publish(staged) != nil
			x.Must(x.Other().Publish(staged))
			x.Holds(pair("a", 1), pair("b", 2), pair("c", 2))
		}
	}
}

func TestRestore(t *testing.T) {
	x := deltatest.New(t)
	x.Append(pair("a", 1))
	x.Columns, x.Options.MergeSchema = "k STRING, extra INT", true
	x.Must(x.Try(table.Change{Mode: table.Replace}, `{"k":"b","extra":2}`))
	x.BeforeCommits(1, func() { x.Other().Append(`{"k":"c"}`) })
	_, err := x.Restore(x.Ctx, 0)
	x.Must(err)
	x.Holds(pair("a", 1))

	_, err = compaction.Vacuum(x.Ctx, x.Log(), compaction.VacuumOptions{Retention: new(time.Duration), Force: true})
	x.Must(err)
	_, err = x.Restore(x.Ctx, 1)
	deltatest.WantRefusal(t, err, "cannot restore version 1", "vacuum")
	x.Holds(pair("a", 1))
}

package table_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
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

const vectors, feed, tracking = "delta.enableDeletionVectors", "delta.enableChangeDataFeed", "delta.enableRowTracking"

func enabled(names ...string) map[string]string {
	properties := map[string]string{}
	for _, name := range names {
		properties[name] = "true"
	}
	return properties
}

// modelRow is a row as JSON, with what the table should know of it. A new row's id is -1 until it is seen.
type modelRow struct {
	text string
	deltatest.Tracked
}

func TestChangesAgreeWithAMapWhateverTheFeatures(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := deltatest.New(t)
		x.Columns, x.Options.Key = "k STRING, id INT, p INT", []string{"id", "k"}
		x.Options.PartitionBy = rapid.SampledFrom([][]string{nil, {"k"}, {"p"}}).Draw(t, "partitions")
		x.Options.TargetFileSize = rapid.SampledFrom([]int64{0, 0, 1}).Draw(t, "size")
		x.Options.Properties = map[string]string{
			"delta.columnMapping.mode": rapid.SampledFrom([]string{"none", "id"}).Draw(t, "mapping"),
		}
		for _, name := range []string{vectors, feed, tracking} {
			x.Options.Properties[name] = fmt.Sprint(rapid.Bool().Draw(t, name))
		}
		key := rapid.Custom(func(t *rapid.T) string {
			return fmt.Sprintf(`{"k":%s,"id":%s`, rapid.SampledFrom([]string{`"a"`, `"b/"`, "null"}).Draw(t, "k"),
				rapid.SampledFrom([]string{"1", "2", "3", "null"}).Draw(t, "id"))
		})
		model, usedIDs := map[string]modelRow{}, map[int64]bool{}
		for range rapid.IntRange(1, 6).Draw(t, "batches") {
			var deleted, written, changes []string
			version, replaces := x.Latest().Version()+1, false
			for _, key := range rapid.SliceOfNDistinct(key, 0, 8, rapid.ID).Draw(t, "keys") {
				old, exists := model[key]
				replaces = replaces || exists
				if rapid.IntRange(0, 3).Draw(t, "deletes") == 0 {
					deleted = append(deleted, key+"}")
					if exists {
						changes = append(changes, "delete "+old.text)
					}
					delete(model, key)
					continue
				}
				row := modelRow{fmt.Sprintf(`%s,"p":%d}`, key, rapid.IntRange(0, 2).Draw(t, "p")), old.Tracked}
				row.Version = version
				if exists {
					changes = append(changes, "update_preimage "+old.text, "update_postimage "+row.text)
				} else {
					changes, row.ID = append(changes, "insert "+row.text), -1
				}
				model[key], written = row, append(written, row.text)
			}
			x.Must(x.Publish(x.StageChanges(merge, deleted, written...)))
			if !replaces || x.Options.Properties[feed] == "false" {
				changes = nil
			}
			slices.Sort(changes)
			if !slices.Equal(x.Feed(), changes) {
				t.Fatalf("the feed is %q, want %q", x.Feed(), changes)
			}
			keepUp(t, x)
			wantModel(t, x, model, usedIDs)
		}
	})
}

func keepUp(t *rapid.T, x *deltatest.Table) {
	var err error
	switch rapid.IntRange(0, 5).Draw(t, "upkeep") {
	case 0:
		_, err = compaction.Optimize(x.Ctx, x.Log(), compaction.Options{})
	case 1:
		_, err = compaction.Optimize(x.Ctx, x.Log(),
			compaction.Options{Clustering: compaction.ClusterBy("id"), TargetFileSize: 100})
	case 2:
		err = x.Log().Checkpoint(x.Ctx)
	case 3:
		_, err = compaction.Vacuum(x.Ctx, x.Log(), compaction.VacuumOptions{Retention: new(time.Duration), Force: true})
	}
	x.Must(err)
}

func wantModel(t *rapid.T, x *deltatest.Table, model map[string]modelRow, usedIDs map[int64]bool) {
	var rows []string
	for _, row := range model {
		rows = append(rows, row.text)
	}
	x.Holds(rows...)
	if x.Options.Properties[tracking] == "false" {
		return
	}
	found := x.Other().Tracking()
	for key, row := range model {
		if id := found[row.text].ID; row.ID < 0 && !usedIDs[id] {
			row.ID, usedIDs[id] = id, true
		}
		model[key] = row
		if found[row.text] != row.Tracked {
			t.Fatalf("%s is %+v, want %+v", row.text, found[row.text], row.Tracked)
		}
	}
}

func TestAKeyedWriteSurvivesAFaultAtEachCallWithEveryFeature(t *testing.T) {
	marked := table.Change{Mode: table.Merge, Stream: "job", Mark: txlog.Mark{Generation: 1, Attempt: 1}}
	for _, fault := range []storagetest.Fault{storagetest.Fail, storagetest.LandThenFail} {
		for at, isReached := 1, true; isReached; at++ {
			x := deltatest.New(t)
			x.Options.Key, x.Options.Properties = []string{"k"}, enabled(vectors, feed, tracking)
			x.Append(pair("a", 1), pair("b", 1), pair("c", 1))
			staged := x.StageChanges(marked, []string{pair("a", 0)}, pair("b", 2))
			calls := 0
			x.Intercept(func(storagetest.Call) storagetest.Fault {
				calls++
				if calls == at {
					return fault
				}
				return storagetest.None
			})
			_ = x.Publish(staged) // The next process settles it.
			isReached = calls >= at
			next := x.Other()
			next.Must(next.Publish(staged))
			next.Holds(pair("b", 2), pair("c", 1))
			if len(next.Feed()) != 3 || next.Tracking()[pair("b", 2)] != (deltatest.Tracked{ID: 1, Version: 1}) {
				t.Fatalf("after a fault at call %d: %q, %v", at, next.Feed(), next.Tracking())
			}
		}
	}
}

func TestAPlanThatLostARaceIsMadeAgainAndLeavesNoFiles(t *testing.T) {
	x := deltatest.New(t)
	x.Options.Key, x.Options.Properties = []string{"k"}, enabled(vectors, feed, tracking)
	x.Append(pair("a", 1), pair("b", 1), pair("c", 1))
	other := x.Other()
	other.Options = x.Options
	x.BeforeCommits(1, func() { other.Must(other.Try(merge, pair("a", 2), pair("d", 2))) })
	x.Must(x.Try(merge, pair("b", 3), pair("d", 3)))
	want := map[string]deltatest.Tracked{
		pair("a", 2): {ID: 0, Version: 1}, pair("b", 3): {ID: 1, Version: 2},
		pair("c", 1): {ID: 2, Version: 0}, pair("d", 3): {ID: 4, Version: 2},
	}
	if got := x.Tracking(); !maps.Equal(got, want) {
		t.Errorf("the rows are %v", got)
	}
	if got := x.Feed(); !slices.Contains(got, "update_preimage "+pair("d", 2)) || len(got) != 4 {
		t.Errorf("the feed is %q", got)
	}
	if len(x.Names("part")) != 3 || len(x.Names("deletion")) != 2 || len(x.Names("_change_data")) != 2 {
		t.Errorf("the folder holds %q", x.Names(""))
	}
}

func TestVacuumJustBeforeACommitLeavesAllThatItNeeds(t *testing.T) {
	x := deltatest.New(t)
	x.Options.Key, x.Options.Properties = []string{"k"}, enabled(vectors, feed, tracking)
	x.Append(pair("a", 1), pair("b", 1), pair("c", 1))
	vacuum := func() {
		other := x.Other()
		_, err := compaction.Vacuum(other.Ctx, other.Log(),
			compaction.VacuumOptions{Retention: new(time.Duration), Force: true})
		x.Must(err)
	}
	for batch, k := range []string{"a", "b"} {
		mark := txlog.Mark{Generation: 1, Batch: int64(batch), Attempt: 1}
		staged := x.StageChanges(table.Change{Mode: table.Merge, Stream: "job", Mark: mark}, []string{pair(k, 0)})
		vacuum()
		x.BeforeCommits(1, vacuum)
		x.Must(x.Publish(staged))
		if got := x.Feed(); !slices.Equal(got, []string{"delete " + pair(k, 1)}) {
			t.Errorf("the feed is %q", got)
		}
	}
	time.Sleep(2 * time.Millisecond) // The log's times are whole milliseconds.
	vacuum()
	x.Holds(pair("c", 1))
	if len(x.Names("part")) != 1 || len(x.Names("deletion")) != 1 || len(x.Names("_change_data")) != 0 {
		t.Errorf("the folder holds %q", x.Names(""))
	}
}

func TestVectorsFollowTheTableUnlessTheWriterDeclines(t *testing.T) {
	for _, c := range []struct{ isEnabled, declines, marks bool }{{}, {true, false, true}, {true, true, false}} {
		x := deltatest.New(t)
		x.Options.Properties = map[string]string{vectors: fmt.Sprint(c.isEnabled)}
		x.Append(pair("a", 1), pair("b", 1))
		x.Options = table.WriteOptions{RewritesFiles: c.declines}
		x.Delete("k = 'a'")
		x.Holds(pair("b", 1))
		file := slices.Collect(x.Latest().Files())[0]
		isLoose := strings.HasPrefix(file.Stats, `{"numRecords":2,`) &&
			strings.Contains(file.Stats, `"tightBounds":false`)
		if (file.DeletionVector != nil) != c.marks || isLoose != c.marks {
			t.Errorf("%+v: %+v", c, file)
		}
		if reader := x.Latest().Protocol().MinReaderVersion; (reader == 3) != c.isEnabled {
			t.Errorf("%+v: the reader version is %d", c, reader)
		}
	}
}

func TestTheFeedOfOtherWritesIsDeletesAndInserts(t *testing.T) {
	x := deltatest.New(t)
	x.Options.Key, x.Options.Properties = []string{"k"}, enabled(feed)
	x.Append(pair("a", 1), pair("a", 2), pair("b", 3), pair("c", 4))
	want := func(changes ...string) {
		t.Helper()
		if got := x.Feed(); !slices.Equal(got, changes) {
			t.Errorf("the feed is %q, want %q", got, changes)
		}
	}
	x.Must(x.Try(merge, pair("a", 5)))
	want("delete "+pair("a", 2), "update_postimage "+pair("a", 5), "update_preimage "+pair("a", 1))
	x.Must(x.Try(table.Change{Mode: table.Replace, Where: "n < 4"}, pair("b", 0)))
	want("delete "+pair("b", 3), "insert "+pair("b", 0))
	x.Must(x.Publish(x.StageChanges(table.Change{Mode: table.Revise}, []string{pair("c", 0)}, pair("c", 6))))
	want("delete "+pair("c", 4), "insert "+pair("c", 6))

	x.Columns, x.Options.MergeSchema = "k STRING, _commit_version INT", true
	deltatest.WantRefusal(t, x.Try(merge), "_commit_version", "rename")
}

func TestAnIndexSparesLaterRunsFromReadingAFile(t *testing.T) {
	x := deltatest.New(t)
	x.Options = table.WriteOptions{Key: []string{"k"}, Properties: enabled(vectors), IndexDir: t.TempDir()}
	rows := make([]string, 10_000)
	for n := range rows {
		rows[n] = pair(fmt.Sprint(n), n)
	}
	x.Append(rows...)
	large, reads, round := x.Names("part")[0], 0, 0
	update := func() {
		round++
		run := x.Other()
		run.Options, reads = x.Options, 0
		run.Intercept(func(call storagetest.Call) storagetest.Fault {
			if call.Op == storagetest.ReadAt && strings.HasSuffix(call.Name, large) {
				reads++
			}
			return storagetest.None
		})
		// One of the two was replaced by the round before.
		for n := round; n <= round+1; n++ {
			rows[n*500] = pair(fmt.Sprint(n*500), -round)
		}
		run.Must(run.Try(merge, rows[round*500], rows[(round+1)*500]))
		x.Holds(rows...)
	}
	indexes := func() []string {
		names, err := filepath.Glob(filepath.Join(x.Options.IndexDir, "*", "*.index"))
		x.Must(err)
		return names
	}
	for update(); len(indexes()) == 0 && round < 8; {
		update()
	}
	update()
	if reads > 0 || round < 3 {
		t.Fatalf("round %d read the file %d times", round, reads)
	}

	stored, err := os.ReadFile(indexes()[0])
	x.Must(err)
	x.Must(os.WriteFile(indexes()[0], make([]byte, len(stored)), 0o600))
	update()
	if reads == 0 {
		t.Error("a damaged index was believed")
	}
	x.Options.IndexDir = filepath.Join(os.DevNull, "no folder")
	update()
}

func TestFetchedRowsHaveTheWritersTypes(t *testing.T) {
	x := deltatest.New(t)
	x.Columns = "k BIGINT, x DOUBLE, s STRUCT<a: DECIMAL(20,4), b: ARRAY<TIMESTAMP_NTZ>, c: INT>"
	x.Append(`{"k":1,"x":0.5,"s":{"a":"7","b":["2024-01-01T00:00:00"],"c":1}}`, `{"k":2,"s":{"a":"1e15"}}`)
	x.Columns, x.Options.Key = "s STRUCT<b: ARRAY<DATE>, a: INT>, x FLOAT, k INT", []string{"k"}
	got, err := x.Fetch(`{"k":1}`)
	if want := `{"s":{"b":["2024-01-01"],"a":7},"x":0.5,"k":1}`; !slices.Equal(got, []string{want}) {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = x.Fetch(`{"k":2}`)
	deltatest.WantRefusal(t, err, "select it as DECIMAL(20,4)")
}

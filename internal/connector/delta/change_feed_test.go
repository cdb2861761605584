package delta_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltachange"
	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

func newChangeFeed(t *testing.T, settings spec.Source) (*deltatest.Table, *sourcetest.Driver) {
	settings.Changes = &spec.Changes{Format: spec.DeltaChanges, Key: []string{"k"}}
	x, d := newStream(t, settings)
	d.Select = []string{"k", "n", spec.ChangeType}
	return x, d
}

func change(kind, k string, n int) string {
	return fmt.Sprintf(`{"k":%q,"n":%d,"_change_type":%q}`, k, n, kind)
}

func TestRewrittenFilesGiveOnlyWhatChanged(t *testing.T) {
	x, d := newChangeFeed(t, spec.Source{MaxFilesPerBatch: 1})
	x.Append(pair("a", 1), pair("b", 1), pair("c", 1))
	d.Want(change("snapshot", "a", 1), change("snapshot", "b", 1), change("snapshot", "c", 1))
	x.Append(pair("d", 1))
	x.Delete("k = 'b'")
	x.Must(x.Try(table.Change{Mode: table.Replace}, pair("a", 1), pair("d", 2), pair("e", 1)))
	x.Delete("n > 0")
	d.Want(change("upsert", "d", 1))
	d.Want(change("delete", "b", 1))
	d.Restart()
	d.Want(change("upsert", "d", 2), change("upsert", "e", 1), change("delete", "c", 1))
	d.Want(change("delete", "a", 1), change("delete", "d", 2), change("delete", "e", 1))
	d.Want()
}

func TestDeletionVectorsAreComparedBothWays(t *testing.T) {
	x, d := newChangeFeed(t, spec.Source{StartingVersion: "1"})
	x.Append(pair("a", 0), pair("b", 1), pair("c", 2), pair("d", 3))
	file, vector := slices.Collect(x.Latest().Files())[0], "null"
	mark := func(dataChange bool, rows ...uint64) {
		const action = `{%q:{"path":%q,"size":%d,"dataChange":%t,"deletionVector":%s}}`
		removal := fmt.Sprintf(action, "remove", file.Path, file.Size, dataChange, vector)
		vector = deltatest.InlineVector(rows...)
		x.PutCommit(fmt.Sprintf(action, "add", file.Path, file.Size, dataChange, vector), removal)
	}
	mark(true, 1)
	d.Want(change("delete", "b", 1))
	mark(true, 1, 3)
	d.Want(change("delete", "d", 3))
	mark(true, 0, 3)
	d.Want(change("upsert", "b", 1), change("delete", "a", 0))
	mark(false, 0, 2, 3)
	d.Want()
}

// putChangeFile commits one of the partition n=7, beside an added file that is not there to be read.
func putChangeFile(x *deltatest.Table, keysAndTypes ...string) {
	fields := []schema.Field{
		{Name: "k", Type: schema.Of(schema.String)}, {Name: "_change_type", Type: schema.Of(schema.String)},
	}
	columns, content := column.NewAll(fields), new(bytes.Buffer)
	for i, value := range keysAndTypes {
		columns[i%2].AppendString(value)
	}
	writer, err := parquetio.NewWriter(content, fields, "snappy")
	x.Must(err)
	x.Must(writer.Write(columns, 0, columns[0].Len))
	x.Must(writer.Close())
	name := fmt.Sprintf("_change_data/%d.parquet", x.Latest().Version())
	x.Must(x.Folder.PutIfAbsent(x.Ctx, name, content.Bytes()))
	x.PutCommit(`{"commitInfo":{"inCommitTimestamp":1500}}`, `{"add":{"path":"absent","size":9,"dataChange":true}}`,
		fmt.Sprintf(`{"cdc":{"path":%q,"size":%d,"partitionValues":{"n":"7"}}}`, name, content.Len()))
}

func TestChangeFilesStandForTheirCommit(t *testing.T) {
	x, d := newChangeFeed(t, spec.Source{StartingVersion: "1"})
	x.Options.PartitionBy = []string{"n"}
	x.Append(pair("a", 7))
	putChangeFile(x, "b", "update_postimage", "a", "update_preimage", "c", "delete", "d", "insert")
	d.Want(change("upsert", "b", 7), change("upsert", "d", 7), change("delete", "a", 7), change("delete", "c", 7))

	d.Select = []string{"k", spec.ChangeTime, spec.ChangePosition}
	d.Restart()
	putChangeFile(x, "e", "insert")
	d.Want(`{"k":"e","_change_time":"1970-01-01T00:00:01.500000Z","_change_position":null}`)
	putChangeFile(x, "e", "upsert")
	d.Refuses(`_change_type is "upsert"`)
}

func TestPastTheLimitAllDeletesComeFirst(t *testing.T) {
	x := deltatest.OnDisk(t)
	x.Append(pair("a", 1), pair("b", 1))
	x.Must(x.Try(table.Change{Mode: table.Replace}, pair("a", 1)))
	log, err := txlog.Open(t.Context(), x.Folder.String(), x.Logger)
	x.Must(err)
	commit, err := log.Read(t.Context(), 1)
	x.Must(err)
	difference := deltachange.Difference{Key: []int{0}, Limit: 1}
	difference.Folder, err = datafile.FolderOf(t.Context(), log, x.Latest())
	x.Must(err)
	difference.Before, difference.After, _, err = deltachange.SidesOf(t.Context(), log, commit)
	x.Must(err)
	var got []string
	for changes, err := range difference.Read(t.Context()) {
		x.Must(err)
		got = append(got, fmt.Sprint(changes.Rows, changes.AreDeletes))
	}
	if want := []string{"2 true", "1 false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAChangeFeedNeedsItsKey(t *testing.T) {
	x, d := newChangeFeed(t, spec.Source{})
	x.Columns = "kk STRING"
	x.Append(`{"kk":"a"}`)
	d.Refuses("the table has no column k", "kk")
}

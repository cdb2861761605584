package delta_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"lakehouse.example/ingest/internal/connector/delta"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
	"lakehouse.example/ingest/table"
)

var pair = deltatest.Pair

func newStream(t *testing.T, settings spec.Source) (*deltatest.Table, *sourcetest.Driver) {
	x := deltatest.OnDisk(t)
	settings.Path = x.Folder.String()
	return x, sourcetest.New(t, delta.Open, settings)
}

func TestARestartGoesOnWithinTheSnapshotOrACommit(t *testing.T) {
	x, d := newStream(t, spec.Source{MaxFilesPerBatch: 2})
	x.Options.PartitionBy = []string{"k"}
	x.Append(pair("a", 1), pair("b", 1), pair("c", 1))
	first := d.Want(pair("a", 1), pair("b", 1))
	if len(first.Behind) != 1 || first.Backlog != 1 || first.WorkDone != first.Work || first.WorkAfter*2 != first.Work {
		t.Errorf("%+v, of which %d was done", first.Range, first.WorkDone)
	}
	x.Append(pair("a", 2), pair("b", 2))
	d.Restart()
	if second := d.Want(pair("c", 1), pair("a", 2)); second.Behind != nil || second.Backlog != 1 {
		t.Errorf("%+v", second.Range)
	}
	d.Restart()
	last := d.Want(pair("b", 2))
	idle := d.Want()
	if !idle.Empty || idle.Pinned || idle.Backlog != 0 || !slices.Equal(idle.End, last.End) {
		t.Errorf("%+v", idle.Range)
	}
}

func TestABoundedRunEndsWhereItBegan(t *testing.T) {
	x, d := newStream(t, spec.Source{MaxFilesPerBatch: 1})
	d.Bounded = true
	x.Append(pair("replaced", 0))
	_, err := d.Columns()
	x.Must(err)
	x.Must(x.Try(table.Change{Mode: table.Replace}, pair("a", 1)))
	d.Want(pair("a", 1))
	x.Append(pair("b", 2))
	d.Want()
}

func TestRowsComeInOrderWithTheirFileAndPlace(t *testing.T) {
	x, d := newStream(t, spec.Source{})
	d.Select = []string{"_file", "n"}
	var rows, want []string
	for n := range 20_000 {
		rows = append(rows, pair("a", n))
	}
	x.Append(rows...)
	file := slices.Collect(x.Latest().Files())[0]
	x.PutCommit(fmt.Sprintf(`{"remove":{"path":%q}}`, file.Path),
		fmt.Sprintf(`{"add":{"path":%q,"size":%d,"deletionVector":%s}}`, file.Path, file.Size,
			deltatest.InlineVector(0, 9000)))
	name := filepath.Join(x.Folder.String(), file.Path)
	for n := range rows {
		if n != 0 && n != 9000 {
			want = append(want, fmt.Sprintf(`{"_file":%q,"n":%d}`, name, n))
		}
	}
	planned, err := d.Plan()
	x.Must(err)
	defer planned.Release()
	reader := planned.NewReader()
	_, err = reader.Claim(t.Context())
	x.Must(err)
	_, err = reader.Decode(t.Context())
	x.Must(err)
	position, record := reader.Record(0)
	if position != (source.Position{File: name, Line: 2}) || string(record) != want[0] {
		t.Errorf("%+v: %s", position, record)
	}
	d.Restart()
	d.Want(want...)
}

func TestRowsBeforeAChangeAreDeliveredUnlessAllWereAskedFor(t *testing.T) {
	x, d := newStream(t, spec.Source{StartingVersion: "0"})
	x.Append(pair("a", 1))
	x.Delete("n = 1")
	d.Unlimited = true
	d.Refuses("version 1", "ignore_deletes")
	d.Unlimited = false
	d.Want(pair("a", 1))
	d.Refuses("version 1", "ignore_deletes")
}

func TestSchemaChanges(t *testing.T) {
	x, d := newStream(t, spec.Source{IgnoreChanges: true})
	x.Append(pair("a", 1))
	d.Want(pair("a", 1))
	x.Columns, x.Options.MergeSchema = "k STRING, n BIGINT, extra INT", true
	x.Append(`{"k":"b","n":2,"extra":3}`)
	d.Want(pair("b", 2))

	x.Columns, x.Options.OverwriteSchema = "k STRING, n STRING", true
	x.Must(x.Try(table.Change{Mode: table.Replace}, `{"k":"c","n":"three"}`))
	d.Refuses("column n of", "another type", "version 2")
	d.Want(`{"k":"c","n":"three"}`)
}

func TestALogThatLostUnreadCommitsIsRefused(t *testing.T) {
	x, d := newStream(t, spec.Source{})
	x.Options.Properties = map[string]string{"delta.logRetentionDuration": "interval 0 days"}
	x.Append(pair("a", 0))
	d.Want(pair("a", 0))
	x.Append(pair("a", 1))
	x.Append(pair("a", 2))
	x.Must(x.Log().Checkpoint(x.Ctx))
	_, err := x.Log().Clean(x.Ctx)
	x.Must(err)
	d.Refuses("version 1", "cleaned", "ingest reset")

	late := sourcetest.New(t, delta.Open, spec.Source{Path: d.Settings.Path, StartingTimestamp: "2020-01-01"})
	late.Refuses("starting_version: 2")
}

func TestALogThatWasCutBackIsRefused(t *testing.T) {
	x, d := newStream(t, spec.Source{})
	x.Append(pair("a", 0))
	x.Append(pair("a", 1))
	d.Want(pair("a", 0), pair("a", 1))
	x.Must(os.Remove(filepath.Join(d.Settings.Path, deltatest.CommitName(1))))
	d.Refuses("has read version 1", "cut back")
}

func TestThePositionKeepsUpWithCommitsThatBringNoRows(t *testing.T) {
	x, d := newStream(t, spec.Source{})
	x.Append(pair("a", 0))
	d.Want(pair("a", 0))
	for range 100 {
		x.PutCommit("{}")
	}
	if passed := d.Want(); !passed.Pinned {
		t.Errorf("%+v", passed.Range)
	}
}

func TestAPositionOfFormat1Resumes(t *testing.T) {
	x, d := newStream(t, spec.Source{})
	x.Options.PartitionBy = []string{"k"}
	x.Append(pair("a", 1))
	x.Append(pair("b", 2), pair("c", 2))
	id := x.Latest().Metadata().ID
	d.ResumeFrom(fmt.Sprintf(`{"table_id":%q,"version":1,"index":1}`, id))
	d.Want(pair("c", 2))
	d.ResumeFrom(fmt.Sprintf(`{"table_id":%q,"version":1,"index":1,"in_snapshot":true}`, id))
	d.Want(pair("b", 2), pair("c", 2))
}

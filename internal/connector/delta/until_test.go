package delta_test

import (
	"os"
	"path/filepath"
	"testing"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/table"
)

func TestReadingAgainStopsAtEveryPlaceOfTheJob(t *testing.T) {
	for _, start := range []string{"", "0"} {
		x, d := newStream(t, spec.Source{MaxFilesPerBatch: 1, StartingVersion: start})
		x.Options.PartitionBy = []string{"k"}
		rows := []string{pair("a", 1), pair("b", 1), pair("c", 1), pair("d", 2), pair("e", 2), pair("f", 3)}
		x.Append(rows[:3]...)
		d.Again().CatchesUp()
		for i, row := range rows {
			d.Want(row)
			if i == 0 {
				x.Append(rows[3:5]...)
				x.Append(rows[5])
			}
			again := d.Again()
			again.CatchesUp(rows[:i+1]...)
			again = d.Again()
			again.Settings.StartingVersion, again.Settings.MaxFilesPerBatch = "", 0
			again.CatchesUp(rows[:i+1]...)
		}
	}
}

func TestReadingAgainShowsTheTableAsItWasAtTheJobsPlace(t *testing.T) {
	x, d := newStream(t, spec.Source{IgnoreDeletes: true})
	x.Append(pair("a", 1))
	x.Append(pair("b", 2))
	d.Want(pair("a", 1), pair("b", 2))
	x.Delete("n = 1")
	x.Append(pair("c", 3))
	d.Want(pair("c", 3))
	x.Must(x.Try(table.Change{Mode: table.Replace}, pair("b", 2), pair("c", 3), pair("d", 4)))
	d.Again().CatchesUp(pair("b", 2), pair("c", 3))
	for start, want := range map[string][]string{"3": {pair("c", 3)}, "latest": nil} {
		again := d.Again()
		again.Settings.StartingVersion = start
		again.CatchesUp(want...)
	}
}

func TestReadingAgainRefusesWhatItCannotMatch(t *testing.T) {
	x, d := newStream(t, spec.Source{MaxFilesPerBatch: 1})
	x.Append(pair("a", 1))
	x.Append(pair("b", 2))
	d.Want(pair("a", 1))
	byCommits := d.Again()
	byCommits.Settings.StartingVersion = "0"
	byCommits.Refuses("still reading version 1", "earliest")

	other := deltatest.OnDisk(t)
	other.Append(pair("a", 1))
	replaced := d.Again()
	replaced.Settings.Path = other.Folder.String()
	replaced.Refuses("replaced")

	x.Must(os.Remove(filepath.Join(d.Settings.Path, deltatest.CommitName(1))))
	d.Again().Refuses("has read version 1", "cut back")
}

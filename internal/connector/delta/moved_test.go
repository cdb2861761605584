package delta_test

import (
	"fmt"
	"os"
	"testing"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

func copyOf(t *testing.T, x *deltatest.Table) *deltatest.Table {
	copied := deltatest.OnDisk(t)
	x.Must(os.CopyFS(copied.Folder.String(), os.DirFS(x.Folder.String())))
	return copied
}

func TestOnlyACopyWithTheSameHistoryGoesOn(t *testing.T) {
	for name, settings := range map[string]spec.Source{
		"in the snapshot": {MaxFilesPerBatch: 1}, "after it": {},
		"after a commit": {StartingVersion: "1"}, "before any": {StartingVersion: "latest"},
	} {
		t.Run(name, func(t *testing.T) {
			x, d := newStream(t, settings)
			x.Append(pair("a", 1))
			fork, other := copyOf(t, x), deltatest.OnDisk(t)
			other.Append(pair("a", 1))
			x.Append(pair("b", 2))
			first := d.Next()

			d.MoveTo(other.Folder.String())
			d.Refuses("has the id", "_delta_log", "ingest reset")
			d.MoveTo(fork.Folder.String())
			d.Refuses("is at version 0", "copy the later commits")
			fork.Append(pair("b", 2))
			d.Refuses("version 1 of", "not the one that this job read")

			copied := copyOf(t, x)
			d.MoveTo(copied.Folder.String())
			if first.Backlog > 0 {
				d.Want(pair("b", 2))
			}
			d.Want()
			d.Restart()
			copied.Append(pair("c", 3))
			d.Want(pair("c", 3))
		})
	}
}

func TestAPositionWithoutADigestMovesByTheTablesID(t *testing.T) {
	x, d := newStream(t, spec.Source{})
	x.Append(pair("a", 1))
	x.Append(pair("b", 2))
	d.ResumeFrom(fmt.Sprintf(`{"table_id":%q,"version":1,"index":0}`, x.Latest().Metadata().ID))
	d.MoveTo(copyOf(t, x).Folder.String())
	d.Want(pair("b", 2))
	sourcetest.Mentions(t, d.Log(), "cannot be compared")
}

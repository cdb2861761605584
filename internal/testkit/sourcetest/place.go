package sourcetest

import (
	"slices"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lakehouse.example/ingest/internal/connector/source"
)

// Again returns a new reading with the same settings, which stops where d now is.
func (d *Driver) Again() *Driver {
	again := New(d.t, d.open, d.Settings)
	again.Select, again.Zone, again.Bounded = d.Select, d.Zone, true
	again.Until = &source.Place{Offset: d.offset, Seen: slices.Clone(d.seen)}
	return again
}

// CatchesUp reads to the end twice: in one run, and with a restart after each batch. Both must give these rows,
// and have a backlog until their last batch.
func (d *Driver) CatchesUp(rows ...string) {
	d.t.Helper()
	offset, seen := d.offset, slices.Clip(d.seen)
	for _, restarts := range []bool{false, true} {
		d.Restart()
		d.offset, d.seen = offset, seen
		var got []string
		for isThere := false; !isThere; {
			batch := d.Next()
			got, isThere = append(got, batch.Rows...), batch.Empty
			if (batch.Backlog > 0) != (len(got) < len(rows)) {
				d.t.Fatalf("a backlog of %d after %v, on the way to %v", batch.Backlog, got, rows)
			}
			if restarts {
				d.Restart()
			}
		}
		if diff := cmp.Diff(rows, got, cmpopts.EquateEmpty()); diff != "" {
			d.t.Errorf("rows, with restarts %t (-want +got):\n%.2000s", restarts, diff)
		}
	}
}

// MoveTo makes the next batch go on at another path.
func (d *Driver) MoveTo(path string) {
	d.Restart()
	d.Settings.Path, d.Moved = path, true
}

// ResumeAt makes the next batch go on from a place as a checkpoint holds it.
func (d *Driver) ResumeAt(place source.Place) {
	d.Restart()
	d.offset, d.seen = place.Offset, place.Seen
}

package repair

import (
	"fmt"

	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/sinks"
)

// Uncounted stands for a number of rows that could not be worked out.
const Uncounted = -1

// Rebuild is a reset that removes the sink's rows, for the next run to write them again.
type Rebuild struct {
	History History
	Loss    Loss
	// Old is what the sink holds. Its Rows may be Uncounted.
	Old sinks.Contents
	// Records is what the next run would read, and Rows what that gives once every window has closed.
	// Both may be Uncounted.
	Records, Rows int64
	// Rereads is false if the user has chosen to start elsewhere than the job's beginning.
	Rereads bool
	// OwnStart says that the next run starts where the job file says, which may be "latest".
	OwnStart bool
}

// Counts says what would be removed and what would be put back.
func (r Rebuild) Counts() string {
	removed := "rows that cannot be counted"
	if r.Old.Rows != Uncounted {
		removed = words.Count(r.Old.Rows, "row")
	}
	counts := fmt.Sprintf("remove %s; the next run puts back %s, from %s",
		removed, words.Count(r.Rows, "row"), words.Count(r.Records, "record"))
	if r.Old.Rows == 0 {
		counts = "remove 0 rows, since the sink has none"
	} else if r.Rows == Uncounted {
		counts = fmt.Sprintf("remove %s; how many the next run puts back cannot be worked out ahead", removed)
	}
	if edited := r.Old.Edited; edited > 0 {
		counts += fmt.Sprintf(". That undoes what others did to %s that they deleted or changed",
			words.Count(edited, "row"))
	}
	return counts
}

// Concerns lists the ways in which the new table would lack rows of the old one.
func (r Rebuild) Concerns() Concerns {
	const keep = "To keep the table, use --keep-output"
	var c Concerns
	isCounted := r.Rows != Uncounted
	switch {
	case r.Old.Rows == 0:
	case r.Loss.Any():
		c.lose("%s, so their rows would be deleted for good. %s", r.Loss, keep)
	case !r.Rereads:
	case r.OwnStart && isCounted && r.Records < r.History.Read:
		c.lose("from the start in the job file, the next run would read %s of the %s that the job read; "+
			"add --start earliest", words.Number(r.Records), words.Count(r.History.Read, "record"))
	case r.History.Partial && r.Loss.Trimmed:
		c.lose("the topic has lost its oldest records, and the checkpoint does not say whether the sink holds "+
			"rows of them. %s", keep)
	case isCounted && r.Rows < r.Old.Rows && r.History.Partial:
		c.lose("the new table would lack %s, and the checkpoint does not say what the old one was made of. %s",
			words.Count(r.Old.Rows-r.Rows, "row"), keep)
	case r.Rows == 0:
		c.lose("the job as it is now makes no row of what the source holds; see why with ingest check. %s", keep)
	}
	return c
}

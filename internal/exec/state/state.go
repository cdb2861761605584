// Package state is the one layer under every stateful step. It has the form of state files, the
// memory budget, the index by expiry time and the changes since the last save. A step keeps its own
// layout of entries behind [Store].
//
// A state file is an Arrow stream with a row for each entry: its key as column.AppendKey writes
// it, a number that tells apart the entries of one key, the watermark that frees it, and the
// step's own columns, named by what they mean. An entry replaces any of the same key and number in
// an older file.
package state

import "math"

// Times are microseconds since 1970. These two stand for none.
const (
	// Beginning is the watermark before any event.
	Beginning int64 = math.MinInt64
	// Never is when an entry is freed if no watermark frees it.
	Never int64 = math.MaxInt64
)

// Store is one table of a step's entries. Those that the watermark has freed count as gone.
type Store interface {
	// Count and Save are for after a batch's last rows, and change nothing.
	Count(watermark int64) Counts
	Save(w *Writer, snapshot bool, watermark int64) error
	// Load adds the entries that it does not have yet. The newest file comes first.
	Load(rows *Rows, watermark int64) error
	// End drops what the watermark has freed, and forgets what changed.
	End(watermark int64)
}

// Counts are the entries that stay after a batch, those of them that it changed, and those that it freed.
type Counts struct{ Held, Changed, Removed, Bytes int64 }

// Plus adds up two tables' counts.
func (c Counts) Plus(o Counts) Counts {
	return Counts{c.Held + o.Held, c.Changed + o.Changed, c.Removed + o.Removed, c.Bytes + o.Bytes}
}

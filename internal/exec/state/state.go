// Package state is the one layer under every stateful step: the memory budget, the files, and the way between them.
//
// A step keeps its entries in memory, in a layout of its own, behind [Store]. A [Table] saves what each batch
// changes in them to a tree of sorted files (package lsm), which the checkpoint lists. A table is in one of two
// conditions:
//
//   - Whole: the store has every entry, and the files are only written.
//   - Spilled: the files have every entry, and the store has only those that the batch has touched. The step fetches
//     a key's entries before it first changes them, and reads what is due from the files.
//
// A table spills when the [Budget] is spent, by saving its changes early and emptying its store. It opens spilled
// after a restart, and becomes whole once it fits and has been used enough to pay for loading it.
//
// An entry is a key as column.AppendKey writes it, a number that tells apart the entries of one key, the watermark
// that frees it, and the step's own columns, named by what they mean.
package state

import "lakehouse.example/ingest/internal/exec/state/lsm"

// Times are microseconds since 1970. These two stand for none.
const (
	// Beginning is the watermark before any event.
	Beginning = lsm.Beginning
	// Never is when an entry is freed if no watermark frees it.
	Never = lsm.Never
)

// Store is the entries of one table that are in memory. Those that the watermark has freed count as gone.
type Store interface {
	// Count and Save change nothing. Save writes all entries, or those that changed.
	Count(watermark int64) Counts
	Save(w *Writer, all bool, watermark int64) error
	// Load adds the entries that it does not have yet.
	Load(rows *Rows, watermark int64) error
	// End drops what the watermark has freed, and forgets what changed.
	End(watermark int64)
	// Reset drops all entries, and their memory.
	Reset()
}

// Counts are the entries that stay after a batch, those of them that it changed, those that it freed, and the memory
// that they take.
type Counts struct{ Held, Changed, Removed, Bytes int64 }

// Plus adds up two tables' counts.
func (c Counts) Plus(o Counts) Counts {
	return Counts{c.Held + o.Held, c.Changed + o.Changed, c.Removed + o.Removed, c.Bytes + o.Bytes}
}

package state

import (
	"sync"
	"sync/atomic"

	"lakehouse.example/ingest/internal/exec/state/lsm"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Layout describes a table's entries.
type Layout struct {
	// Suffix follows the step's id in the name of the files' owner. A step's first table may have none.
	// StoredSuffix is what it was before an edit, if that has changed it.
	Suffix, StoredSuffix string
	Columns              []Column
	KeyTypes             []schema.Type
	// Fit says how the stored files differ from what Save writes.
	Fit plan.Fit
	// Arrivals counts, for each shard, the rows that have come, so that their order outlasts a restart.
	Arrivals []int64

	Numbering Numbering
	// Subkey tells apart the entries of one key and period. It is nil if there is only one.
	Subkey func(dst []byte, columns []*column.Vector, row int) []byte
	// FindsEntries says that the step looks for single subkeys.
	FindsEntries bool
	// IsRevised says that an entry may be hidden, or be given a later expiry, before its time.
	IsRevised bool
	// Closes says that the step asks for NextDue.
	Closes bool
	// HasLifetimes says that the first column is how long before its expiry an entry began.
	HasLifetimes bool
	// IsDetail marks a table whose entries are parts of another's, and are not reported as rows.
	IsDetail bool
	// Loaded, unless it is nil, hears that the store has been given all of its entries.
	Loaded func()
	// Format1Columns are those that files of format 1 have, if they differ.
	Format1Columns []Column
}

// Numbering says what an entry's number is.
type Numbering uint8

const (
	// Unnumbered entries are one for each key.
	Unnumbered Numbering = iota
	// ByPeriod keeps together the entries with one number, which are read and freed together.
	ByPeriod
	// WithinKey keeps together the entries of one key, in the order of their numbers.
	WithinKey
)

// Column is one of a step's own columns in its files.
type Column struct {
	schema.Field
	// Widen takes what was stored before a type was widened. Nil means column.WidenNested.
	Widen func(*column.Vector) *column.Vector
}

// Table ties a Store to its files.
type Table struct {
	Layout
	store Store
	// asMap is the store if it is a Map, whose entries are bytes and not rows.
	asMap *Map
	part  *Part
	tree  *lsm.Tree
	// amending guards the entries that are added to the tree beside those of the store, and their account.
	amending sync.Mutex
	amended  Account

	isSpilled, isFormat1 bool
	// watermark is that of the last batch.
	watermark int64
	// held counts the entries in the files. Of those in the store of a spilled table, fetched are among them.
	held    int64
	fetched atomic.Int64
	// changed and removed count what the batch has spilled.
	changed, removed int64
	// due counts the entries that the watermark countedAt frees, once they have all been read.
	due, countedAt int64
	nextDue        int64
	// used counts the lookups and writes since the table spilled.
	used atomic.Int64
	// sharedRows is what the table has added to its budget's spilledRows.
	sharedRows int64
}

// NewTable adds a table to a part, empty and whole.
func (p *Part) NewTable(store Store, layout Layout) *Table {
	t := &Table{Layout: layout, store: store, part: p, watermark: Beginning, countedAt: Beginning, nextDue: Never}
	t.amended.Part = p
	t.tree = lsm.Open(t.options(), nil, Beginning)
	p.tables = append(p.tables, t)
	return t
}

func (t *Table) options() lsm.Options {
	options := lsm.Options{
		Storage: t.part.budget.Storage, FileBytes: t.part.budget.fileBytes(), Header: appendHeader(nil, t.Columns),
		SortBytes: t.part.budget.sortBytes(), Owner: t.Owner(), FindsEntries: t.FindsEntries, IsRevised: t.IsRevised,
		Unpack: t.unpackLog,
	}
	if t.HasLifetimes {
		options.Lifetime = FirstInt
	}
	return options
}

// Owner names the table in a checkpoint.
func (t *Table) Owner() string { return t.part.ID + t.Suffix }

// IsSpilled reports whether the store lacks the entries that the batch has not touched.
func (t *Table) IsSpilled() bool { return t.isSpilled }

// Count is the store's, and adds the entries that are only in files.
func (t *Table) Count(watermark int64) Counts {
	counts := t.store.Count(watermark)
	if t.isSpilled {
		counts.Held += t.held - t.fetched.Load()
	}
	counts.Changed, counts.Removed = counts.Changed+t.changed, counts.Removed+t.removed
	counts.Bytes += t.tree.IndexBytes()
	return counts
}

// save writes all of the store's entries, or those that changed, as new runs. soon is as in a Writer.
func (t *Table) save(all bool, watermark, soon int64) error {
	w := t.newWriter()
	w.soon = soon
	if err := t.store.Save(w, all, watermark); err != nil {
		return err
	}
	t.amended.Report(0)
	return w.close()
}

// spill saves the changes of all the tables before it empties any store, since they may share one.
func spill(tables ...*Table) error {
	for _, t := range tables {
		counts := t.Count(Beginning)
		t.used.Add(counts.Changed - t.changed)
		if !t.isSpilled {
			t.used.Store(0)
		}
		t.held, t.changed, t.removed = counts.Held, counts.Changed, counts.Removed
		t.fetched.Store(0)
		t.isSpilled, t.tree.IsTentative = true, true
		if err := t.tree.SortLogs(); err != nil {
			return err
		}
		if err := t.save(false, Beginning, Beginning); err != nil {
			return err
		}
	}
	for _, t := range tables {
		t.store.Reset()
	}
	for _, t := range tables {
		if err := t.tree.MergeFresh(); err != nil {
			return err
		}
		t.shareIndexes()
	}
	return nil
}

// shareIndexes lets the tree keep indexes in memory, in proportion to its share of the entries that are searched.
func (t *Table) shareIndexes() {
	var rows int64
	if t.isSpilled {
		rows = t.tree.Totals().Rows
	}
	budget := t.part.budget
	all := budget.spilledRows.Add(rows - t.sharedRows)
	t.sharedRows = rows
	t.tree.KeepIndexes(int64(float64(budget.indexBytes()) * float64(rows) / float64(max(all, 1))))
}

// Commit brings the files up to the end of a batch. A spilled table must have been flushed. It reads the store and
// does not change it, and the tables of a job may commit side by side.
func (t *Table) Commit(watermark int64) (counts Counts, err error) {
	t.tree.IsTentative = t.isSpilled
	if t.isSpilled {
		counts, err = t.countSpilled(watermark)
	} else {
		counts, err = t.saveWhole(watermark)
	}
	if err != nil {
		return counts, err
	}
	horizon := t.foresee(watermark, counts, 2*batchesInLog)
	t.watermark = watermark
	t.held = counts.Held
	t.changed = 0
	t.removed = 0
	t.countedAt = Beginning
	if t.held == 0 {
		t.tree.Close()
	}
	t.tree.Free(watermark)
	if err := t.tree.SortLogsOutlasting(horizon); err != nil {
		return counts, err
	}
	if err := t.tree.Merge(lsm.Upkeep{IsSearched: t.isSpilled, Held: t.held}); err != nil {
		return counts, err
	}
	t.shareIndexes()
	if t.isSpilled && t.Closes {
		t.nextDue, err = t.tree.NextDue()
	}
	return counts, err
}

func (t *Table) countSpilled(watermark int64) (Counts, error) {
	counts := t.Count(watermark)
	if watermark == Beginning {
		return counts, nil
	}
	if t.countedAt != watermark {
		if err := t.Due(watermark)(func(*Entry) error { return nil }); err != nil {
			return counts, err
		}
	}
	counts.Held, counts.Removed = counts.Held-t.due, counts.Removed+t.due
	// Entries that were spilled twice were counted twice.
	counts.Changed = min(counts.Changed, counts.Held)
	return counts, nil
}

func (t *Table) saveWhole(watermark int64) (Counts, error) {
	counts := t.Count(watermark)
	all := wantsSnapshot(t.tree.Totals(), counts)
	if all {
		t.tree.Close()
	} else if counts.Changed == 0 && t.amended.Bytes() == 0 {
		return counts, nil
	}
	return counts, t.save(all, watermark, t.foresee(watermark, counts, batchesInLog))
}

// batchesInLog is how soon an entry must expire to be saved unsorted.
const batchesInLog = 4

// foresee returns the watermark of so many batches on, if it keeps its pace. While that is not known, it is hopeful.
// After a small batch the job has caught up and may stop, so it expects nothing, and no restart is left with sorting.
func (t *Table) foresee(watermark int64, counts Counts, batches int64) int64 {
	const fewEntries, fewBytes, longestPace = 4096, 4 * megabyte, 1 << 56
	switch {
	case counts.Changed < fewEntries && counts.Bytes/max(counts.Held, 1)*counts.Changed < fewBytes:
		return Beginning
	case t.watermark == Beginning || watermark > Never-batches*longestPace:
		return Never - 1
	default:
		return watermark + batches*min(watermark-t.watermark, longestPace)
	}
}

// wantsSnapshot reports whether writing all entries is better than a merge, which must read them first.
// It does so only if that is little work, or little more than the batch has anyway.
func wantsSnapshot(files lsm.Totals, counts Counts) bool {
	const fewEntries, fewBytes, manyRuns = 100_000, 16 * megabyte, 7
	isSmall := counts.Held <= fewEntries && counts.Bytes <= fewBytes
	isMostlyGarbage := files.Rows+counts.Changed > 2*counts.Held
	return counts.Changed >= counts.Held || isMostlyGarbage && (isSmall || counts.Held <= 4*counts.Changed) ||
		isSmall && files.Runs >= manyRuns && counts.Held <= 64*counts.Changed
}

// End is the store's.
func (t *Table) End(watermark int64) { t.store.End(watermark) }

// NextDue returns the earliest expiry in a spilled table that Closes, after Commit. It may be Never.
func (t *Table) NextDue() int64 { return t.nextDue }

// LastDue returns the latest expiry before Never in a spilled table's files, or Beginning.
func (t *Table) LastDue() int64 { return t.tree.LastDue() }

// FirstBirth returns a time before which no entry of a spilled table began, after Commit. It may be Never.
func (t *Table) FirstBirth() int64 { return t.tree.FirstBirth() }

// wholeBytes guesses how much memory all the entries would take.
func (t *Table) wholeBytes() int64 {
	const growth, overhead = 1.5, 48
	files := t.tree.Totals()
	return int64(float64(t.held) * (growth*float64(files.Bytes)/float64(max(files.Rows, 1)) + overhead))
}

// load gives the store all the entries, or fails with errNoRoom.
func (t *Table) load() error {
	if err := t.tree.SortLogs(); err != nil {
		return err
	}
	checkRoom := func() error {
		if t.part.budget.room() < 0 || t.part.isFull.Load() {
			return errNoRoom
		}
		return nil
	}
	if t.asMap != nil {
		return t.All()(func(e *Entry) error {
			t.asMap.load(e)
			if len(t.asMap.entries)%pieceRows == 0 {
				t.asMap.report()
				return checkRoom()
			}
			return nil
		})
	}
	return t.Decode(t.All(), func(rows *Rows) error {
		if err := t.store.Load(rows, t.watermark); err != nil {
			return err
		}
		return checkRoom()
	})
}

func (t *Table) finishLoading() {
	if t.Loaded != nil {
		t.Loaded()
	}
}

package lsm

import (
	"iter"
	"slices"
	"sync/atomic"

	"lakehouse.example/ingest/internal/value/keytable"
)

// Options describe a tree's entries and files.
type Options struct {
	Storage Storage
	// Header is kept in each file, for the owner.
	Header []byte
	// FileBytes ends a file, and a step of a merge.
	FileBytes int64
	// SortBytes is the memory for the entries of one new run.
	SortBytes int
	// Owner and IsTentative are what Storage is told of new files.
	Owner       string
	IsTentative bool
	// FindsEntries lets probes ask for OneEntry, at the price of larger filters.
	FindsEntries bool
	// IsRevised says that an entry may be deleted, or replaced by one with a later expiry, before its own.
	IsRevised bool
	// IsUnhashed makes all hashes 0, so that entries are in the order of their keys.
	IsUnhashed bool
	// Unpack returns the entries in a piece of a log, given its Header. It may be nil if nothing is logged.
	Unpack func(header, piece []byte) Entries
	// Lifetime returns how long before its expiry an entry began. It may be nil.
	Lifetime func(*Entry) int64
}

// Tree is the files of one table. Readers may search it side by side, while Add alone is called beside them.
// After an error it is good only for Close.
type Tree struct {
	Options
	runs    []*run
	pending buffer
	log     *writer
	// freed is the watermark of the last batch. The entries that had expired by then are gone, whatever files hold.
	freed int64
	// Credit is how many bytes merges may still read. It should outlast a restart.
	Credit int64
	// written counts the bytes that the batch has flushed.
	written    int64
	indexBytes atomic.Int64
	// nextDue is the entry that NextDue last found.
	nextDue Name
	gaps    map[gapKey]*gap
}

// run is files in order, which share no position.
type run struct {
	files []*file
	// merge is as in Info.
	merge int64
	// isFresh marks the runs of the batch under way.
	isFresh bool
}

// find returns the first file that does not end before a position, or the number of files.
func (r *run) find(p Position) int {
	low, high := 0, len(r.files)
	for low < high {
		middle := int(uint(low+high) >> 1)
		if r.files[middle].last.isBefore(p) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

func (r *run) size() (bytes int64) {
	for _, f := range r.files {
		bytes += f.Size
	}
	return bytes
}

// Open returns a tree with the files that Files listed, at the watermark that it had reached. It reads nothing.
func Open(options Options, files []Info, watermark int64) *Tree {
	t := &Tree{Options: options, freed: watermark}
	for i, info := range files {
		if i == 0 || info.run != files[i-1].run {
			t.runs = append(t.runs, &run{merge: info.merge})
		}
		last := t.runs[len(t.runs)-1]
		last.files = append(last.files, newFile(t, info, t.Storage.Open(info)))
	}
	return t
}

// Files lists the files, oldest first.
func (t *Tree) Files() (files []Info) {
	for age, r := range t.runs {
		for _, f := range r.files {
			info := f.Info
			info.run, info.merge = int64(age), r.merge
			files = append(files, info)
		}
	}
	return files
}

func (t *Tree) files() iter.Seq[*file] {
	return func(yield func(*file) bool) {
		for _, r := range t.runs {
			for _, f := range r.files {
				if !yield(f) {
					return
				}
			}
		}
	}
}

// StoredHeader returns that of the newest file. The tree must have one.
func (t *Tree) StoredHeader() ([]byte, error) {
	f := t.runs[len(t.runs)-1].files[0]
	err := f.open()
	return f.header, err
}

func (t *Tree) hash(key []byte) uint64 {
	if t.IsUnhashed {
		return 0
	}
	return keytable.Hash(key)
}

// Add takes a copy of an entry, whose hash it fills in. Searches see it after Flush.
func (t *Tree) Add(e *Entry) {
	e.Hash = t.hash(e.Key)
	t.pending.add(e)
}

// PendingBytes returns the memory that the entries take which wait for Flush.
func (t *Tree) PendingBytes() int { return t.pending.size() }

// Flush writes the entries that were added as a new run.
func (t *Tree) Flush() error {
	if len(t.pending.items) == 0 {
		return nil
	}
	files, err := t.writeBuffer(&t.pending)
	if err != nil {
		return err
	}
	t.addFresh(files)
	return nil
}

// FlushIfFull is Flush once the entries take SortBytes.
func (t *Tree) FlushIfFull() error {
	if t.pending.size() < t.SortBytes {
		return nil
	}
	return t.Flush()
}

func (t *Tree) addFresh(files []*file) {
	fresh := &run{files: files, isFresh: true}
	t.runs, t.written = append(t.runs, fresh), t.written+fresh.size()
}

// Drain returns all entries in order, also those that wait for Flush, and leaves the tree empty.
func (t *Tree) Drain() Entries {
	return func(visit func(*Entry) error) error {
		defer t.Close()
		if len(t.runs) == 0 {
			return t.pending.drain(visit)
		}
		if err := t.Flush(); err != nil {
			return err
		}
		return t.All()(visit)
	}
}

// All returns the entries in order.
func (t *Tree) All() Entries { return t.Periods(Beginning, Never) }

// Periods returns, in order, the entries of the periods from first up to and including last.
func (t *Tree) Periods(first, last int64) Entries { return t.scan(0, first, last) }

// Changed is Periods for the entries that the batch under way has flushed.
func (t *Tree) Changed(first, last int64) Entries { return t.scan(t.firstFresh(), first, last) }

func (t *Tree) scan(oldest int, first, last int64) Entries {
	return func(visit func(*Entry) error) error {
		r := t.NewReader()
		r.seekRuns(oldest, len(t.runs), Position{Period: first})
		for e := r.Next(); e != nil && e.Period <= last; e = r.Next() {
			if err := visit(e); err != nil {
				return err
			}
		}
		return r.err
	}
}

func (t *Tree) firstFresh() int {
	age := len(t.runs)
	for age > 0 && t.runs[age-1].isFresh {
		age--
	}
	return age
}

// Free ends a batch. The entries that expire by the watermark are gone, with the files that hold no others.
func (t *Tree) Free(watermark int64) {
	t.freed = watermark
	for _, r := range t.runs {
		r.isFresh = false
		r.drop(func(f *file) bool { return f.Expiry <= watermark })
	}
	t.dropEmptyRuns()
}

func (r *run) drop(isGone func(*file) bool) {
	r.files = slices.DeleteFunc(r.files, func(f *file) bool {
		if isGone(f) {
			closeAll([]*file{f})
			return true
		}
		return false
	})
}

func (t *Tree) dropEmptyRuns() {
	t.runs = slices.DeleteFunc(t.runs, func(r *run) bool { return len(r.files) == 0 })
}

// Close drops all entries and files. The tree may then be filled again.
func (t *Tree) Close() {
	for _, r := range t.runs {
		closeAll(r.files)
	}
	t.runs, t.pending, t.gaps = nil, buffer{}, nil
}

// Totals sum up a tree's files.
type Totals struct {
	Runs        int
	Rows, Bytes int64
}

// Totals counts the entries that are hidden or have expired too.
func (t *Tree) Totals() Totals {
	totals := Totals{Runs: len(t.runs)}
	for f := range t.files() {
		totals.Rows, totals.Bytes = totals.Rows+f.Rows, totals.Bytes+f.Size
	}
	return totals
}

// IndexBytes returns the memory that indexes take. It may be called at any time.
func (t *Tree) IndexBytes() int64 { return t.indexBytes.Load() }

// KeepIndexes lets indexes stay in memory once they are read, up to so many bytes. Each lookup asks every run, so
// the newest runs, which are the smallest, come first. It returns how many bytes they may then take.
func (t *Tree) KeepIndexes(bytes int64) (kept int64) {
	for _, r := range slices.Backward(t.runs) {
		for _, f := range r.files {
			own := f.indexBytes + (f.Rows/segmentEntries+1)*indexOverhead
			bytes -= own
			if bytes >= 0 {
				f.keepsIndexes, kept = true, kept+own
			} else {
				f.dropIndexes()
			}
		}
	}
	return kept
}

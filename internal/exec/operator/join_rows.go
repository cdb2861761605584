package operator

import (
	"encoding/binary"
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
)

// A join keeps each side's rows in pages, in the order that they came. That is about the order in which they expire,
// so whole pages go from the front and serve again, and no row is moved.
const (
	pageBits = 13
	pageRows = 1 << pageBits
	// pageBytes ends a page of wide rows early.
	pageBytes = 32 << 20
)

// joinRows is one side's table.
type joinRows struct {
	state.Account
	table *state.Table
	plan  *plan.Plan
	// ids are the kept columns. columns holds, by id, a vector for each page.
	ids     []int
	columns [][]*column.Vector
	pages   []*joinPage
	// dropped counts the pages that have gone from the front, and spare holds those of the last batch.
	dropped int64
	spare   []*joinPage
	// heads is a hash table with a link to the newest row of each chain.
	heads  []link
	hashes []uint64

	// held counts the rows that are not gone, and stored all in the pages, which take so many bytes.
	held, stored, bytes int
	// rowBytes bounds the size of one row, and lastExpiry its expiry.
	rowBytes   int
	lastExpiry int64
	// arrived counts all the rows that were ever added.
	arrived [1]int64
	// matched holds the rows that found their first partner in this batch.
	matched []column.Place
	// amended holds the arrivals of the rows in files that have found their first partner since the last spill.
	amended map[int64]bool
}

type joinPage struct {
	rows chunk
	// entries, arrivals and isMatched follow the rows.
	entries   []joinEntry
	arrivals  []int64
	isMatched []bool
	longKeys  []byte
	// first and last bound the expiries of the rows that are not gone.
	first, last int64
	// saved counts the rows that came in earlier batches.
	saved, bytes int
}

// joinEntry is all that a search needs of a row, in half a cache line.
type joinEntry struct {
	key     shortKey
	earlier link
	// expiry is state.Gone once the row has been freed.
	expiry int64
}

func (s *stepBase) newJoinRows(suffix string, side *plan.JoinSide, firstColumn int, closes bool) *joinRows {
	r := &joinRows{plan: s.node.Plan, ids: side.Kept, columns: make([][]*column.Vector, s.node.Plan.Width())}
	r.Part, r.lastExpiry = s.part, state.Beginning
	r.table = s.addTable(r, side.Keys, state.Layout{
		Suffix: suffix, Columns: append([]state.Column{matchedColumn}, s.keptColumns(side.Kept, firstColumn)...),
		Numbering: state.WithinKey, Arrivals: r.arrived[:], Closes: closes, Loaded: r.finishLoading,
	})
	return r
}

func (r *joinRows) entry(at column.Place) *joinEntry { return &r.pages[at.Vector].entries[at.Row] }

// lastPage returns a page with room for a row.
func (r *joinRows) lastPage() *joinPage {
	var full *joinPage
	if len(r.pages) > 0 {
		full = r.pages[len(r.pages)-1]
		if len(full.entries) < pageRows && full.bytes < pageBytes {
			return full
		}
	}
	page := r.newPage(full)
	r.pages = append(r.pages, page)
	for _, id := range r.ids {
		r.columns[id] = append(r.columns[id], page.rows.columns[id])
	}
	return page
}

// newPage returns an empty one with as much room as full, which may be nil.
func (r *joinRows) newPage(full *joinPage) *joinPage {
	page := &joinPage{first: state.Never, last: state.Beginning}
	switch last := len(r.spare) - 1; {
	case last >= 0:
		old := r.spare[last]
		r.spare = r.spare[:last]
		old.rows.reset()
		page.rows, page.entries, page.longKeys = old.rows, old.entries[:0], old.longKeys[:0]
		page.arrivals, page.isMatched = old.arrivals[:0], old.isMatched[:0]
	case full != nil:
		rows := len(full.entries)
		page.rows = newChunk(r.plan.Width())
		page.entries = make([]joinEntry, 0, rows)
		page.arrivals = make([]int64, 0, rows)
		page.isMatched = make([]bool, 0, rows)
		for _, id := range r.ids {
			page.rows.columns[id] = column.NewLike(full.rows.columns[id])
		}
	default:
		page.rows = newEmptyChunk(r.plan, r.ids)
	}
	return page
}

// add keeps the selected rows of c, and notes their places. keys, expiries and places go by c's rows.
func (r *joinRows) add(
	c *chunk, selection []int32, keys *keytable.Keys, expiries []int64, places []column.Place,
) error {
	r.reserve(len(selection))
	for left := selection; len(left) > 0; {
		page := r.lastPage()
		start := len(page.entries)
		some := left[:min(len(left), pageRows-start)]
		left = left[len(some):]
		page.rows.appendRows(c, r.ids, some)
		for i, row := range some {
			page.add(keys.At(row), keys.Hashes[row], expiries[row], r.arrived[0]+int64(i))
			places[row] = column.Place{Vector: int32(len(r.pages) - 1), Row: int32(start + i)}
		}
		r.hashes = column.Gather(r.hashes[:0], keys.Hashes, some)
		r.link(len(r.pages)-1, start, r.hashes)
		r.arrived[0] += int64(len(some))
		r.held, r.stored = r.held+len(some), r.stored+len(some)
		if err := r.measure(page); err != nil {
			return err
		}
	}
	r.Report(r.size())
	return nil
}

func (p *joinPage) add(key []byte, hash uint64, expiry, arrival int64) {
	entry := joinEntry{key: newShortKey(key, hash), expiry: expiry}
	if entry.key.isLong() {
		entry.key.setOffset(len(p.longKeys))
		p.longKeys = append(binary.LittleEndian.AppendUint32(p.longKeys, uint32(len(key))), key...)
	}
	p.entries = append(p.entries, entry)
	p.arrivals = append(p.arrivals, arrival)
	p.isMatched = append(p.isMatched, false)
	p.first, p.last = min(p.first, expiry), max(p.last, expiry)
}

func (r *joinRows) measure(page *joinPage) error {
	const entryBytes = 32 + 8 + 1
	bytes := page.rows.size(r.ids) + len(page.longKeys) + entryBytes*len(page.entries)
	r.bytes, page.bytes = r.bytes+bytes-page.bytes, bytes
	r.lastExpiry = max(r.lastExpiry, page.last)
	return state.CheckSizes(page.rows.columns)
}

func (r *joinRows) size() int { return r.bytes + 8*len(r.heads) + 8*cap(r.matched) }

// gather fills some columns of out with the given rows.
func (r *joinRows) gather(out *chunk, ids []int, places []column.Place) {
	for _, id := range ids {
		out.emptyOf(id, r.plan.Types[id]).AppendPlaces(r.columns[id], places)
	}
}

// eachDue visits the rows that a watermark frees, in the order that they came.
func (r *joinRows) eachDue(watermark int64, visit func(*joinPage, column.Place)) {
	for index, page := range r.pages {
		if page.first > watermark {
			continue
		}
		for row := range page.entries {
			if expiry := page.entries[row].expiry; expiry <= watermark && expiry != state.Gone {
				visit(page, column.Place{Vector: int32(index), Row: int32(row)})
			}
		}
	}
}

// expiries returns the earliest, and the latest before state.Never.
func (r *joinRows) expiries() (first, last int64) {
	if r.table.IsSpilled() {
		return r.table.NextDue(), r.table.LastDue()
	}
	first, last = state.Never, state.Beginning
	for _, page := range r.pages {
		first = min(first, page.first)
		if page.last != state.Never {
			last = max(last, page.last)
		}
	}
	return first, last
}

func (r *joinRows) End(watermark int64) {
	r.matched = r.matched[:0]
	for _, page := range r.pages {
		page.saved = len(page.entries)
		if page.first <= watermark {
			r.held -= page.free(watermark)
		}
	}
	gone := 0
	for gone < len(r.pages) && r.pages[gone].last == state.Beginning {
		r.stored, r.bytes = r.stored-len(r.pages[gone].entries), r.bytes-r.pages[gone].bytes
		gone++
	}
	r.spare = append([]*joinPage(nil), r.pages[:gone]...)
	r.pages, r.dropped = slices.Delete(r.pages, 0, gone), r.dropped+int64(gone)
	for _, id := range r.ids {
		r.columns[id] = slices.Delete(r.columns[id], 0, gone)
	}
	// A row from far ahead keeps all pages after its own, and a quiet stream a table that is too large.
	if r.stored > 4*r.held+pageRows || len(r.heads) > 16*r.stored+pageRows {
		r.keepOnly(r.open(true, watermark))
	}
	r.Report(r.size())
}

func (r *joinRows) Reset() {
	r.pages = nil
	r.spare = nil
	r.heads = nil
	r.columns = make([][]*column.Vector, len(r.columns))
	r.held, r.stored, r.bytes, r.matched, r.amended = 0, 0, 0, nil, nil
	r.Report(0)
}

// free returns how many rows it has freed.
func (p *joinPage) free(watermark int64) (freed int) {
	p.first, p.last = state.Never, state.Beginning
	for i := range p.entries {
		switch entry := &p.entries[i]; {
		case entry.expiry == state.Gone:
		case entry.expiry <= watermark:
			entry.expiry = state.Gone
			freed++
		default:
			p.first, p.last = min(p.first, entry.expiry), max(p.last, entry.expiry)
		}
	}
	return freed
}

// keepOnly copies the given rows into new pages, between batches.
func (r *joinRows) keepOnly(places []column.Place) {
	old := *r
	r.pages = nil
	r.spare = nil
	r.heads = nil
	r.columns = make([][]*column.Vector, len(r.columns))
	r.held, r.stored, r.bytes = len(places), len(places), 0
	for len(places) > 0 {
		page := r.lastPage()
		some := places[:min(len(places), pageRows-len(page.entries), rowsFor(r.rowBytes))]
		places = places[len(some):]
		for _, id := range r.ids {
			page.rows.columns[id].AppendPlaces(old.columns[id], some)
		}
		var buffer shortKeyBytes
		for _, at := range some {
			from := old.pages[at.Vector]
			key := from.keyOf(int(at.Row), &buffer)
			page.add(key, keytable.Hash(key), from.entries[at.Row].expiry, from.arrivals[at.Row])
			page.isMatched[len(page.entries)-1] = from.isMatched[at.Row]
		}
		page.rows.rows, page.saved = len(page.entries), len(page.entries)
		_ = r.measure(page) // A page ends long before its offsets do.
	}
	r.reserve(0)
}

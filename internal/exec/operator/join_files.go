package operator

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
)

// A row's number is its arrival, and this is its first column.
var matchedColumn = state.Column{Field: schema.Field{Name: "#matched", Type: schema.Of(schema.Boolean)}}

func (r *joinRows) Count(watermark int64) state.Counts {
	counts := state.Counts{Bytes: r.Bytes()}
	r.eachDue(watermark, func(*joinPage, column.Place) { counts.Removed++ })
	r.eachOpen(false, watermark, func(_ int, rows []int32) { counts.Changed += int64(len(rows)) })
	counts.Held = int64(r.held) - counts.Removed
	return counts
}

// eachOpen visits, page by page, the rows that outlast a watermark: all of them, or those that the batch changed.
func (r *joinRows) eachOpen(all bool, watermark int64, visit func(page int, rows []int32)) {
	matched := map[int32][]int32{}
	for _, at := range r.matched {
		if page := r.pages[at.Vector]; !all && int(at.Row) < page.saved && page.entries[at.Row].expiry > watermark {
			matched[at.Vector] = append(matched[at.Vector], at.Row)
		}
	}
	var rows []int32
	for index, page := range r.pages {
		rows = append(rows[:0], matched[int32(index)]...)
		slices.Sort(rows)
		first := page.saved
		if all {
			first = 0
		}
		for row := first; row < len(page.entries) && page.last > watermark; row++ {
			if page.entries[row].expiry > watermark {
				rows = append(rows, int32(row))
			}
		}
		if len(rows) > 0 {
			visit(index, rows)
		}
	}
}

func (r *joinRows) open(all bool, watermark int64) (places []column.Place) {
	r.eachOpen(all, watermark, func(page int, rows []int32) {
		for _, row := range rows {
			places = append(places, column.Place{Vector: int32(page), Row: row})
		}
	})
	return places
}

func (r *joinRows) Save(w *state.Writer, all bool, watermark int64) (err error) {
	r.eachOpen(all, watermark, func(index int, rows []int32) {
		if err == nil {
			err = r.savePage(w, r.pages[index], rows)
		}
	})
	return err
}

func (r *joinRows) savePage(w *state.Writer, page *joinPage, rows []int32) error {
	var buffer shortKeyBytes
	for _, row := range rows {
		w.Add(page.keyOf(int(row), &buffer), page.arrivals[row], page.entries[row].expiry)
		w.Columns[0].AppendBool(page.isMatched[row])
	}
	for i, id := range r.ids {
		w.Columns[1+i].AppendRows(page.rows.columns[id], rows)
	}
	return w.Flush()
}

func (r *joinRows) Load(rows *state.Rows, watermark int64) error {
	for row := 0; row < rows.Keys.Len; {
		page := r.lastPage()
		var open []int32
		for ; row < rows.Keys.Len && len(page.entries) < pageRows; row++ {
			if expiry := rows.Expiries.Ints[row]; expiry > watermark {
				key := rows.Keys.BytesAt(row)
				page.add(key, keytable.Hash(key), expiry, rows.Starts.Ints[row])
				page.isMatched[len(page.entries)-1] = rows.Columns[0].IsTrue(row)
				open = append(open, int32(row))
			}
		}
		for i, id := range r.ids {
			page.rows.columns[id].AppendRows(rows.Columns[1+i], open)
		}
		page.rows.rows = len(page.entries)
		if err := r.measure(page); err != nil {
			return err
		}
	}
	// The rows will be copied once more.
	r.Report(2 * r.size())
	return nil
}

// finishLoading puts loaded rows back in the order that they came.
func (r *joinRows) finishLoading() {
	for _, page := range r.pages {
		r.rowBytes = max(r.rowBytes, page.rows.widest(r.ids))
	}
	places := r.open(true, state.Beginning)
	arrival := func(at column.Place) int64 { return r.pages[at.Vector].arrivals[at.Row] }
	slices.SortFunc(places, func(a, b column.Place) int { return cmp.Compare(arrival(a), arrival(b)) })
	r.keepOnly(places)
	r.Report(r.size())
}

package operator

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/keytable"
)

// heldRows is a table of whole rows, each with a key and an expiry, in the order that they came.
// Window functions keep their rows in it, and add their own index over the keys.
type heldRows struct {
	state.Ledger
	table *state.Table
	plan  *plan.Plan
	ids   []int
	// reindex hears that the rows have new numbers, and the keys too.
	reindex func()
	// arrived counts all the rows that were ever added.
	arrived [1]int64
	heldContent
	// firstUnsaved is the arrival of the first row that the files do not have.
	firstUnsaved int64
}

type heldContent struct {
	rows chunk
	keys keytable.Table
	// entries follows the rows.
	entries []heldEntry
	// rowBytes bounds the size of one.
	rowBytes int
}

type heldEntry struct {
	arrival, expiry int64
	key             int32
}

// newHeldRows returns the step's table.
func (o *over) newHeldRows(reindex func()) *heldRows {
	h := &heldRows{plan: o.node.Plan, ids: o.step.Kept, reindex: reindex}
	h.Part = o.part
	h.empty()
	h.table = o.addTable(h, o.step.Partition, state.Layout{
		Columns: o.keptColumns(h.ids, 0), Numbering: state.WithinKey, Arrivals: h.arrived[:],
		IsRevised: o.step.Top != nil, Closes: true, Loaded: h.finishLoading,
	})
	return h
}

// empty leaves the account as it was.
func (h *heldRows) empty() {
	account := h.Account
	h.Ledger = state.NewLedger(h.Part, func(id int32) int64 { return h.entries[id].expiry })
	h.Account, h.heldContent = account, heldContent{rows: newEmptyChunk(h.plan, h.ids)}
	h.Most = mostHeldBytes
}

// add keeps the given rows of c, whose keys and expiries go by c's rows. The caller then calls settle.
func (h *heldRows) add(c *chunk, rows []int32, keys *keytable.Keys, expiries []int64) {
	h.rows.appendRows(c, h.ids, rows)
	for _, row := range rows {
		key := h.keys.Intern(keys.At(row), keys.Hashes[row])
		h.Mark(h.addEntry(heldEntry{arrival: h.arrived[0], expiry: expiries[row], key: key}))
		h.arrived[0]++
	}
}

func (h *heldRows) addEntry(entry heldEntry) (id int32) {
	id = int32(len(h.entries))
	h.entries = append(h.entries, entry)
	h.Add(id, entry.expiry)
	return id
}

// remove drops a row before its time.
func (h *heldRows) remove(id int32) {
	entry := &h.entries[id]
	if entry.arrival < h.firstUnsaved {
		h.table.Hide(h.keys.Key(entry.key), entry.arrival, entry.expiry)
	}
	entry.expiry = state.Gone
	h.Removed()
}

func (h *heldRows) size() int {
	// The last four bytes stand for the step's own index.
	const entrySize = 24 + 4
	return h.rows.size(h.ids) + h.keys.Bytes() + 4*h.keys.Len() + entrySize*cap(h.entries)
}

// settle reports the table's size. rowBytes bounds the rows that were just added.
func (h *heldRows) settle(rowBytes int) error {
	h.rowBytes = max(h.rowBytes, rowBytes)
	h.Resize(h.size())
	return state.CheckSizes(h.rows.columns)
}

// keepOnly copies the given rows into a new table.
func (h *heldRows) keepOnly(ids []int32) {
	old := h.heldContent
	isChanged := make([]bool, len(old.entries))
	h.Each(func(id int32) { isChanged[id] = true })
	h.empty()
	h.entries = make([]heldEntry, 0, len(ids))
	h.rows.appendRows(&old.rows, h.ids, ids)
	h.rowBytes = h.rows.widest(h.ids)
	for _, id := range ids {
		entry := old.entries[id]
		key := old.keys.Key(entry.key)
		entry.key = h.keys.Intern(key, keytable.Hash(key))
		if own := h.addEntry(entry); isChanged[id] {
			h.Mark(own)
		}
	}
	h.Resize(h.size())
	h.reindex()
}

// finishLoading puts loaded rows back in the order that they came.
func (h *heldRows) finishLoading() {
	h.firstUnsaved = h.arrived[0]
	ids := appendSequence(nil, 0, len(h.entries))
	slices.SortFunc(ids, func(a, b int32) int { return cmp.Compare(h.entries[a].arrival, h.entries[b].arrival) })
	h.keepOnly(ids)
}

func (h *heldRows) Save(w *state.Writer, all bool, watermark int64) error {
	for ids := range slices.Chunk(h.Open(all, watermark), rowsFor(h.rowBytes)) {
		for _, id := range ids {
			entry := &h.entries[id]
			w.Add(h.keys.Key(entry.key), entry.arrival, entry.expiry)
		}
		for i, id := range h.ids {
			w.Columns[i].AppendRows(h.rows.columns[id], ids)
		}
		if err := w.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (h *heldRows) Load(rows *state.Rows, watermark int64) error {
	var open []int32
	for row, expiry := range rows.Expiries.Ints {
		if expiry <= watermark {
			continue
		}
		key := rows.Keys.BytesAt(row)
		h.addEntry(heldEntry{
			arrival: rows.Starts.Ints[row], expiry: expiry, key: h.keys.Intern(key, keytable.Hash(key)),
		})
		open = append(open, int32(row))
	}
	for i, id := range h.ids {
		h.rows.columns[id].AppendRows(rows.Columns[i], open)
	}
	h.rows.rows += len(open)
	return h.settle(0)
}

func (h *heldRows) Reset() {
	h.firstUnsaved = h.arrived[0]
	h.empty()
	h.Report(0)
	h.reindex()
}

func (h *heldRows) End(watermark int64) {
	h.firstUnsaved = h.arrived[0]
	if isSparse := h.Close(watermark, func(id int32) { h.entries[id].expiry = state.Gone }); isSparse {
		h.keepOnly(h.Open(true, watermark))
	}
}

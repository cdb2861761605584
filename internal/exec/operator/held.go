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
	plan *plan.Plan
	ids  []int
	// reindex hears that the rows have new numbers, and the keys too.
	reindex func()
	// arrived counts all the rows that were ever added.
	arrived [1]int64
	heldContent
	// isLoading is set while the rows are as files gave them: newest file first, and some more than once.
	isLoading bool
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

// newHeldRows returns the step's table, which keeps the given columns.
func (s *stepBase) newHeldRows(ids []int, reindex func()) *heldRows {
	h := &heldRows{plan: s.node.Plan, ids: ids, reindex: reindex}
	h.Ledger = state.NewLedger(s.part, func(id int32) int64 { return h.entries[id].expiry })
	h.rows = newEmptyChunk(h.plan, ids)
	s.addTable("", h, plan.KeysOf(s.node.Step), s.keptColumns(ids, 0)).Arrivals = h.arrived[:]
	return h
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

// remove drops a row before its time. It may come back from an older file, so the step must then remove it again.
func (h *heldRows) remove(id int32) {
	h.entries[id].expiry = state.Gone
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
	return cmp.Or(h.Resize(h.size()), state.CheckSizes(h.rows.columns))
}

// keepOnly copies the given rows into a new table.
func (h *heldRows) keepOnly(ids []int32) {
	old, ledger := h.heldContent, h.Ledger
	isChanged := make([]bool, len(old.entries))
	h.Each(func(id int32) { isChanged[id] = true })
	h.heldContent = heldContent{rows: newEmptyChunk(h.plan, h.ids), entries: make([]heldEntry, 0, len(ids))}
	h.Ledger = state.NewLedger(ledger.Part, ledger.TimeOf)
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
	h.Replace(&ledger, h.size())
	h.reindex()
}

// finishLoading puts loaded rows back in the order that they came, each in its newest form.
func (h *heldRows) finishLoading() {
	if !h.isLoading {
		return
	}
	h.isLoading = false
	ids := appendSequence(nil, 0, len(h.entries))
	slices.SortFunc(ids, func(a, b int32) int {
		return cmp.Or(cmp.Compare(h.entries[a].arrival, h.entries[b].arrival), cmp.Compare(a, b))
	})
	h.keepOnly(slices.CompactFunc(ids, func(a, b int32) bool { return h.entries[a].arrival == h.entries[b].arrival }))
}

func (h *heldRows) Save(w *state.Writer, snapshot bool, watermark int64) error {
	for ids := range slices.Chunk(h.Open(snapshot, watermark), rowsFor(h.rowBytes)) {
		for _, id := range ids {
			entry := &h.entries[id]
			w.Add(h.keys.Key(entry.key), entry.arrival, entry.expiry)
		}
		for i, id := range h.ids {
			w.Columns[i].AppendRows(h.rows.columns[id], ids)
		}
		if err := w.FlushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

func (h *heldRows) Load(rows *state.Rows, watermark int64) error {
	h.isLoading = true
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

func (h *heldRows) End(watermark int64) {
	if isSparse := h.Close(watermark, func(id int32) { h.entries[id].expiry = state.Gone }); isSparse {
		h.keepOnly(h.Open(true, watermark))
	}
}

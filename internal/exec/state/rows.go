package state

import (
	"slices"

	"lakehouse.example/ingest/internal/exec/state/lsm"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
)

// Entry is one as its file has it.
type Entry = lsm.Entry

// Entries visits some, until the first error.
type Entries = lsm.Entries

// Rows are entries as columns. Starts holds their numbers.
type Rows struct {
	Keys, Starts, Expiries *column.Vector
	Columns                []*column.Vector
	// IsFormat1 marks rows with the table's Format1Columns.
	IsFormat1 bool
}

// A piece of rows ends at so many, or at so many bytes.
const pieceRows, pieceBytes = 4096, megabyte

func newRows(fields []schema.Field) Rows {
	long := schema.Of(schema.Long)
	return Rows{
		Keys: column.New(schema.Of(schema.Binary)), Starts: column.New(long), Expiries: column.New(long),
		Columns: column.NewAll(fields),
	}
}

// NewRows returns none, with the table's columns.
func (t *Table) NewRows() *Rows { return new(newRows(fieldsOf(t.Columns))) }

// Len returns their number.
func (r *Rows) Len() int { return r.Keys.Len }

// Reset empties them.
func (r *Rows) Reset() {
	r.Keys.Reset()
	r.Starts.Reset()
	r.Expiries.Reset()
	column.ResetAll(r.Columns)
}

// Add begins an entry. The caller appends to its Columns.
func (r *Rows) Add(key []byte, start, expiry int64) {
	r.Keys.AppendBytes(key)
	r.Starts.AppendInt(start)
	r.Expiries.AppendInt(expiry)
}

// AddKeys is Add for some of a table's keys.
func (r *Rows) AddKeys(keys *keytable.Table, ids []int32, start, expiry int64) {
	data, offsets := r.Keys.Bytes, r.Keys.Offsets
	for _, id := range ids {
		data = append(data, keys.Key(id)...)
		offsets = append(offsets, int32(len(data)))
	}
	r.Keys.Bytes, r.Keys.Offsets, r.Keys.Len = data, offsets, r.Keys.Len+len(ids)
	r.Starts.AppendInts(start, len(ids))
	r.Expiries.AppendInts(expiry, len(ids))
}

// NumberOf returns an entry's.
func (t *Table) NumberOf(e *Entry) int64 {
	if t.Numbering == WithinKey {
		return readNumber(e.Subkey)
	}
	return e.Period
}

// AppendEntry decodes one of the table's entries.
func (t *Table) AppendEntry(to *Rows, e *Entry) error {
	to.Add(e.Key, t.NumberOf(e), e.Expiry)
	if rest, ok := readRow(to.Columns, e.Value); !ok || len(rest) > 0 {
		return ErrMalformed
	}
	return nil
}

// Decode visits entries a piece at a time. The rows are lent for the call.
func (t *Table) Decode(entries Entries, visit func(*Rows) error) error {
	return t.decodeAs(fieldsOf(t.Columns), entries, visit)
}

func (t *Table) decodeAs(fields []schema.Field, entries Entries, visit func(*Rows) error) error {
	rows := newRows(fields)
	return t.decodeInto(&rows, entries, visit)
}

func (t *Table) decodeInto(rows *Rows, entries Entries, visit func(*Rows) error) error {
	bytes := 0
	rows.Reset()
	err := entries(func(e *Entry) error {
		bytes += len(e.Key) + len(e.Value)
		if err := t.AppendEntry(rows, e); err != nil || rows.Len() < pieceRows && bytes < pieceBytes {
			return err
		}
		bytes = 0
		defer rows.Reset()
		return visit(rows)
	})
	if err != nil || rows.Len() == 0 {
		return err
	}
	return visit(rows)
}

// Writer takes a Store's entries.
type Writer struct {
	Rows
	table *Table
	entry Entry
	// The entries that expire by soon are logged, and not sorted.
	soon   int64
	packer packer
	// logged takes those entries when they are mixed with others. It may be nil.
	logged *Rows
}

func (t *Table) newWriter() *Writer { return &Writer{Rows: *t.NewRows(), table: t, soon: Beginning} }

// Flush is for whenever all entries are whole, and at least every few thousand.
func (w *Writer) Flush() error {
	defer w.Reset()
	if err := CheckSizes(append([]*column.Vector{w.Keys}, w.Columns...)); err != nil {
		return err
	}
	return w.encode(&w.Rows)
}

func (w *Writer) encode(rows *Rows) error {
	expiries := rows.Expiries.Ints
	if len(expiries) > 0 && slices.Max(expiries) <= w.soon {
		return w.log(rows)
	}
	var soon []int32
	for row, expiry := range expiries {
		if expiry <= w.soon {
			soon = append(soon, int32(row))
			continue
		}
		w.table.encodeRow(&w.entry, rows, row)
		w.table.tree.Add(&w.entry)
	}
	if err := w.table.tree.FlushIfFull(); err != nil || len(soon) == 0 {
		return err
	}
	if w.logged == nil {
		w.logged = w.table.NewRows()
	}
	defer w.logged.Reset()
	logged := w.logged.vectors()
	for i, v := range rows.vectors() {
		logged[i].AppendRows(v, soon)
	}
	return w.log(w.logged)
}

func (w *Writer) log(rows *Rows) error {
	pack := func(dst []byte) []byte { return w.packer.pack(dst, rows.vectors()) }
	return w.table.tree.Log(int64(rows.Len()), slices.Max(rows.Expiries.Ints), pack)
}

func (w *Writer) close() error {
	if err := w.Flush(); err != nil {
		return err
	}
	if err := w.table.tree.Flush(); err != nil {
		return err
	}
	return w.table.tree.CloseLog()
}

// encodeRow makes e a row's entry, and reuses its memory.
func (t *Table) encodeRow(e *Entry, rows *Rows, row int) {
	t.name(e, rows.Keys.BytesAt(row), rows.Starts.Ints[row])
	if t.Subkey != nil {
		e.Subkey = t.Subkey(e.Subkey, rows.Columns, row)
	}
	e.Expiry = rows.Expiries.Ints[row]
	e.Value = appendRow(e.Value[:0], rows.Columns, row)
}

func (t *Table) name(e *Entry, key []byte, number int64) {
	e.Key, e.Subkey = key, e.Subkey[:0]
	switch t.Numbering {
	case ByPeriod:
		e.Period = number
	case WithinKey:
		e.Subkey = AppendNumber(e.Subkey, number)
	case Unnumbered:
	}
}

// Hide deletes from the files an entry that the store has removed before its expiry, or given another number.
// The table must be IsRevised. Any goroutine may call it.
func (t *Table) Hide(key []byte, number, expiry int64) {
	e := Entry{Expiry: expiry, IsDeleted: true}
	t.name(&e, key, number)
	t.amend(&e)
}

// Amend replaces an entry of a spilled table that the store does not have. Searches see that after the next spill.
// Any goroutine may call it.
func (t *Table) Amend(rows *Rows, row int) {
	var e Entry
	t.encodeRow(&e, rows, row)
	t.amend(&e)
}

func (t *Table) amend(e *Entry) {
	t.amending.Lock()
	defer t.amending.Unlock()
	t.tree.Add(e)
	if !e.IsDeleted {
		t.changed++
	}
	t.amended.Report(t.tree.PendingBytes())
}

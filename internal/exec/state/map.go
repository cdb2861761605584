package state

import (
	"encoding/binary"
	"iter"
	"strings"

	"github.com/tidwall/btree"

	"lakehouse.example/ingest/internal/value/schema"
)

// Map holds values by a key and, within a key, in the order of their subkeys. It is for one goroutine at a time.
//
// It copies what it is given. What it returns is lent until the next call, or the next turn of a loop. A loop over
// its entries must not call it. It frees nothing by itself, so a step deletes what it no longer needs.
//
// A Map that fails acts as if it were empty, until Settle reports it. A step calls that before it passes on rows.
type Map struct {
	account Account
	entries btree.Map[string, []byte]
	// changed holds the names of the entries that the batch has put or deleted, and hidden those of
	// the deletions in the files that have been loaded.
	changed, hidden map[string]bool
	bytes           int
	removed         int64
}

// MapColumns are those of a Map's files. A null is a deletion.
var MapColumns = []Column{{Field: schema.Field{Name: "value", Type: schema.Of(schema.Binary)}}}

const entryOverhead = 64

// NewMap returns an empty Map.
func NewMap(part *Part) *Map {
	return &Map{account: Account{Part: part}, changed: map[string]bool{}, hidden: map[string]bool{}}
}

func nameOf(key, subkey []byte) string {
	return string(binary.AppendUvarint(nil, uint64(len(key)))) + string(key) + string(subkey)
}

// Get returns an entry's value, which may be empty.
func (m *Map) Get(key, subkey []byte) (value []byte, found bool) {
	return m.entries.Get(nameOf(key, subkey))
}

// Put adds or replaces an entry.
func (m *Map) Put(key, subkey, value []byte) {
	name := nameOf(key, subkey)
	m.set(name, value)
	m.changed[name] = true
}

func (m *Map) set(name string, value []byte) {
	old, replaced := m.entries.Set(name, append([]byte{}, value...))
	m.bytes += len(value) - len(old)
	if !replaced {
		m.bytes += len(name) + entryOverhead
	}
}

// Delete removes an entry if there is one.
func (m *Map) Delete(key, subkey []byte) {
	name := nameOf(key, subkey)
	if old, found := m.entries.Delete(name); found {
		m.bytes -= len(name) + len(old) + entryOverhead
		m.changed[name] = true
		m.removed++
	}
}

// Ascend yields a key's subkeys and values, from the first subkey that is not less than from.
func (m *Map) Ascend(key, from []byte) iter.Seq2[[]byte, []byte] {
	prefix := nameOf(key, nil)
	return func(yield func(subkey, value []byte) bool) {
		m.entries.Ascend(prefix+string(from), func(name string, value []byte) bool {
			subkey, isOwn := strings.CutPrefix(name, prefix)
			return isOwn && yield([]byte(subkey), value)
		})
	}
}

// Descend yields a key's subkeys and values backwards, from the last subkey that is less than before. Given nil, it
// starts at the key's last entry.
func (m *Map) Descend(key, before []byte) iter.Seq2[[]byte, []byte] {
	prefix := nameOf(key, nil)
	end := prefix + string(before)
	if before == nil {
		end = successor(prefix)
	}
	return func(yield func(subkey, value []byte) bool) {
		m.entries.Descend(end, func(name string, value []byte) bool {
			subkey, isOwn := strings.CutPrefix(name, prefix)
			return name == end || isOwn && yield([]byte(subkey), value)
		})
	}
}

// Keys yields each key that has an entry, once, in no stated order. It reads the whole Map.
func (m *Map) Keys() iter.Seq[[]byte] {
	return func(yield func(key []byte) bool) {
		last := ""
		m.entries.Scan(func(name string, _ []byte) bool {
			length, width := binary.Uvarint([]byte(name))
			prefix := name[:width+int(length)]
			isNew := prefix != last
			last = prefix
			return !isNew || yield([]byte(prefix[width:]))
		})
	}
}

// successor returns the least name after all that have the prefix.
func successor(prefix string) string {
	next := []byte(prefix)
	for next[len(next)-1] == 0xff {
		next = next[:len(next)-1]
	}
	next[len(next)-1]++
	return string(next)
}

// Settle reports the Map's size to the budget, and any failure since the last call.
func (m *Map) Settle() error { return m.account.Settle(m.bytes) }

// Count implements Store.
func (m *Map) Count(int64) Counts {
	return Counts{
		Held: int64(m.entries.Len()), Changed: int64(len(m.changed)), Removed: m.removed, Bytes: int64(m.bytes),
	}
}

// Save implements Store.
func (m *Map) Save(w *Writer, snapshot bool, _ int64) (err error) {
	write := func(name string, value []byte) bool {
		w.Add([]byte(name), 0, Never)
		if value == nil {
			w.Columns[0].AppendNull()
		} else {
			w.Columns[0].AppendBytes(value)
		}
		err = w.FlushIfFull()
		return err == nil
	}
	if snapshot {
		m.entries.Scan(write)
		return err
	}
	for name := range m.changed {
		value, _ := m.entries.Get(name)
		if !write(name, value) {
			break
		}
	}
	return err
}

// Load implements Store.
func (m *Map) Load(rows *Rows, _ int64) error {
	for row := range rows.Keys.Len {
		name := string(rows.Keys.BytesAt(row))
		_, isKnown := m.entries.Get(name)
		switch {
		case isKnown || m.hidden[name]:
		case rows.Columns[0].IsNull(row):
			m.hidden[name] = true
		default:
			m.set(name, rows.Columns[0].BytesAt(row))
		}
	}
	return m.Settle()
}

// End implements Store.
func (m *Map) End(int64) {
	m.changed, m.hidden, m.removed = map[string]bool{}, map[string]bool{}, 0
}

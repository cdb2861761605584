package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"iter"

	"lakehouse.example/ingest/internal/exec/state/lsm"
	"lakehouse.example/ingest/internal/value/keytable"
)

// Map holds values by a key and, within a key, in the order of their subkeys. It is for one goroutine at a time.
//
// It copies what it is given. What it returns is lent until the next call, or the next turn of a loop. A loop over
// its entries must not call it. It frees nothing by itself, so a step deletes what it no longer needs.
//
// A Map that fails acts as if it were empty, until Settle reports it. A step calls that before it passes on rows.
//
// Once it has spilled, what it has in memory lies over what is in its files, entry by entry. So no key needs to be
// in memory whole.
type Map struct {
	mapContent
	table   *Table
	account Account
	// held counts the entries that have been added since the memory was emptied, less those that were deleted.
	held, removed int64

	reader *lsm.Reader
	tree   *lsm.Tree
	// name and asked are scratch space.
	name  []byte
	asked lsm.Name
	err   error
}

// NewMap adds a table to a part, and returns its empty Map.
func (p *Part) NewMap(suffix string) *Map {
	m := &Map{account: Account{Part: p}}
	m.table = p.NewTable((*mapStore)(m), Layout{Suffix: suffix, FindsEntries: true, Loaded: m.report})
	m.table.asMap = m
	return m
}

// nameOf returns the bytes that stand for an entry in memory, which are lent until the next call.
func (m *Map) nameOf(key, subkey []byte) []byte {
	m.name = append(append(binary.AppendUvarint(m.name[:0], uint64(len(key))), key...), subkey...)
	return m.name
}

// ask returns a reader of the files, and the name to give it.
func (m *Map) ask(key, subkey []byte) (*lsm.Reader, *lsm.Name) {
	if m.tree != m.table.tree {
		m.tree, m.reader = m.table.tree, m.table.tree.NewReader()
	}
	m.table.used.Add(1)
	m.asked = lsm.Name{Position: lsm.Position{Hash: keytable.Hash(key)}, Key: key, Subkey: subkey}
	return m.reader, &m.asked
}

// know returns the id of an entry, which need not exist, once the memory has what the files say of it.
func (m *Map) know(key, subkey []byte) int32 {
	id := m.intern(m.nameOf(key, subkey))
	e := &m.entries[id]
	if e.is(known) {
		return id
	}
	e.flags |= known
	if m.table.isSpilled {
		reader, name := m.ask(key, subkey)
		if found := reader.Get(name, reader.Probe(name, lsm.OneEntry)); found != nil {
			m.setValue(e, found.Value)
			e.flags |= live | stored
		}
	}
	return id
}

// find is know, but may return noEntry for one that does not exist.
func (m *Map) find(key, subkey []byte) int32 {
	if m.table.isSpilled {
		return m.know(key, subkey)
	}
	name := m.nameOf(key, subkey)
	return m.names.Find(name, keytable.Hash(name))
}

// Get returns an entry's value, which may be empty.
func (m *Map) Get(key, subkey []byte) (value []byte, found bool) {
	id := m.find(key, subkey)
	if id == noEntry || !m.entries[id].is(live) {
		return nil, false
	}
	return m.valueOf(id), true
}

// Put adds or replaces an entry.
func (m *Map) Put(key, subkey, value []byte) {
	id := m.know(key, subkey)
	e := &m.entries[id]
	if !e.is(live) {
		m.held++
	}
	m.setValue(e, value)
	e.flags |= live
	m.markChanged(id)
	m.list(id)
}

// Delete removes an entry if there is one.
func (m *Map) Delete(key, subkey []byte) {
	id := m.find(key, subkey)
	if id == noEntry || !m.entries[id].is(live) {
		return
	}
	m.held, m.removed = m.held-1, m.removed+1
	m.setValue(&m.entries[id], nil)
	m.entries[id].flags &^= live
	m.markChanged(id)
	m.unlist(id)
}

// Ascend yields a key's subkeys and values, from the first subkey that is not less than from.
func (m *Map) Ascend(key, from []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(subkey, value []byte) bool) { m.scan(key, from, ascending, yield) }
}

// Descend yields a key's subkeys and values backwards, from the last subkey that is less than before. Given nil, it
// starts at the key's last entry.
func (m *Map) Descend(key, before []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(subkey, value []byte) bool) { m.scan(key, before, descending, yield) }
}

// scan merges the entries that are listed in memory with those of the files that they do not hide.
func (m *Map) scan(key, bound []byte, direction int, yield func(subkey, value []byte) bool) {
	var next *Entry
	if m.table.isSpilled {
		next = m.firstStored(key, bound, direction)
	}
	m.beginWalk(m.nameOf(key, nil), bound, direction)
	for id := m.nextListed(); id != noEntry || next != nil; {
		if id != noEntry && (next == nil || bytes.Compare(next.Subkey, m.walk.subkeyOf(m.names.Key(id))) == direction) {
			if !yield(m.walk.subkeyOf(m.names.Key(id)), m.valueOf(id)) {
				return
			}
			id = m.nextListed()
			continue
		}
		if !yield(next.Subkey, next.Value) {
			return
		}
		next, _ = m.nextStored()
	}
}

func (m *Map) firstStored(key, bound []byte, direction int) *Entry {
	reader, name := m.ask(key, bound)
	runs := reader.Probe(name, lsm.WholeKey)
	switch {
	case runs == 0:
		return nil
	case direction == ascending:
		reader.Ascend(name, runs)
	default:
		reader.Descend(name, runs)
	}
	first, passed := m.nextStored()
	reader.NoteGap(passed)
	return first
}

// nextStored returns the search's next entry that has not changed, or nil, and how many it has passed that have.
func (m *Map) nextStored() (next *Entry, passed int) {
	for next = m.reader.Next(); next != nil; next, passed = m.reader.Next(), passed+1 {
		name := m.nameOf(next.Key, next.Subkey)
		if id := m.names.Find(name, keytable.Hash(name)); id == noEntry || !m.entries[id].is(changed) {
			break
		}
	}
	return next, passed
}

// Keys yields each key that has an entry, once, in no stated order. It reads the whole Map.
func (m *Map) Keys() iter.Seq[[]byte] {
	return func(yield func(key []byte) bool) {
		if m.table.isSpilled {
			m.err = cmp.Or(m.err, m.storedKeys(yield))
			return
		}
		for id, e := range m.entries {
			key, subkey := splitName(m.names.Key(int32(id)))
			if len(subkey) == 0 && (e.is(live) || e.left != noEntry) && !yield(key) {
				return
			}
		}
	}
}

func (m *Map) storedKeys(yield func(key []byte) bool) error {
	if err := spill(m.table); err != nil {
		return err
	}
	var last []byte
	err := m.table.All()(func(e *Entry) error {
		if last != nil && bytes.Equal(last, e.Key) {
			return nil
		}
		last = append(last[:0:0], e.Key...)
		if last == nil {
			last = []byte{}
		}
		if !yield(e.Key) {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// Settle reports any failure so far, and spills the Map if the budget is spent. A long loop calls it now and then.
func (m *Map) Settle() error {
	if m.err == nil && m.reader != nil {
		m.err = m.reader.Err()
	}
	m.report()
	budget := m.table.part.budget
	if m.err == nil && (m.account.isFull() || budget.isWorthSpilling(m.account.Bytes()) && budget.room() < 0) {
		m.err = spill(m.table)
	}
	return m.err
}

func (m *Map) report() { m.account.Report(m.size()) }

func (m *Map) load(e *Entry) {
	id := m.intern(m.nameOf(e.Key, e.Subkey))
	m.setValue(&m.entries[id], e.Value)
	m.entries[id].flags |= known | live | stored
	m.list(id)
	m.held++
}

// mapStore is a Map as its Table sees it.
type mapStore Map

func (m *mapStore) Count(int64) Counts {
	return Counts{Held: m.held, Changed: int64(len(m.changed)), Removed: m.removed, Bytes: m.account.Bytes()}
}

func (m *mapStore) Save(_ *Writer, all bool, _ int64) error {
	if m.reader != nil && m.reader.Err() != nil || m.err != nil {
		return (*Map)(m).Settle()
	}
	count := len(m.changed)
	if all {
		count = len(m.entries)
	}
	saved := Entry{Expiry: Never}
	for i := range count {
		id := int32(i)
		if !all {
			id = m.changed[i]
		}
		// An entry that came and went since the last save leaves no trace.
		if e := &m.entries[id]; e.is(live) || e.is(stored) && !all {
			saved.Key, saved.Subkey = splitName(m.names.Key(id))
			saved.Value, saved.IsDeleted = m.valueOf(id), !e.is(live)
			m.table.tree.Add(&saved)
			if err := m.table.tree.FlushIfFull(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Load is not called, since a Map's entries are no rows.
func (*mapStore) Load(*Rows, int64) error { return ErrMalformed }

func (m *mapStore) End(int64) {
	m.removed = 0
	m.forgetChanges()
	if m.isSparse(int(m.held)) {
		m.mapContent = m.compacted()
	}
	(*Map)(m).report()
}

func (m *mapStore) Reset() {
	m.mapContent, m.held, m.removed = mapContent{}, 0, 0
	m.account.Report(0)
}

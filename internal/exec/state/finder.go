package state

import (
	"lakehouse.example/ingest/internal/exec/state/lsm"
	"lakehouse.example/ingest/internal/value/keytable"
)

// Finder is one goroutine's way to look up keys in the files of a spilled table. It works in rounds: Begin, Ask for
// each of many names, and then read the answers by their place among the questions.
type Finder struct {
	table  *Table
	tree   *lsm.Tree
	reader *lsm.Reader
	names  []lsm.Name
	// runs follows the names, or is nil until the first answer is wanted.
	runs  []lsm.Runs
	rows  *Rows
	ids   []int32
	scope lsm.Scope
}

// NewFinder returns one, which takes next to no memory until it is used.
func (t *Table) NewFinder() *Finder { return &Finder{table: t} }

// Begin starts a round.
func (f *Finder) Begin() {
	if f.tree != f.table.tree {
		f.tree, f.reader, f.rows = f.table.tree, f.table.tree.NewReader(), f.table.NewRows()
	}
	f.names, f.runs, f.scope = f.names[:0], nil, lsm.WholeKey
}

// Ask adds a key, which must stay as it is during the round. The period is 0 unless the table is ByPeriod.
func (f *Finder) Ask(period int64, key []byte) {
	f.names = append(f.names, lsm.Name{Position: lsm.Position{Period: period, Hash: keytable.Hash(key)}, Key: key})
}

// AskEntry is Ask for one subkey of a table that FindsEntries. A round has only one of the two.
func (f *Finder) AskEntry(period int64, key, subkey []byte) {
	f.Ask(period, key)
	f.names[len(f.names)-1].Subkey, f.scope = subkey, lsm.OneEntry
}

func (f *Finder) runsOf(question int) lsm.Runs {
	if f.runs == nil {
		f.runs = f.reader.ProbeAll(f.names, f.scope)
		f.table.used.Add(int64(len(f.names)))
	}
	return f.runs[question]
}

// Err returns the error that has made answers empty, if there was one.
func (f *Finder) Err() error { return f.reader.Err() }

// Get returns the one entry that was asked for, or nil. It is lent until the next call.
func (f *Finder) Get(question int) *Entry {
	return f.reader.Get(&f.names[question], f.runsOf(question))
}

// Descend begins on a key's entries from the highest number down, unless it has none. Next gives them.
func (f *Finder) Descend(question int) bool {
	runs := f.runsOf(question)
	if runs != 0 {
		f.reader.Descend(&f.names[question], runs)
	}
	return runs != 0
}

// Next returns an entry, which is lent until the next call, or nil after the last.
func (f *Finder) Next() *Entry { return f.reader.Next() }

// Answers visits all the entries of the keys that were asked for, a piece at a time. For each row, questions says
// which it answers.
func (f *Finder) Answers(visit func(rows *Rows, questions []int32) error) error {
	f.ids = f.ids[:0]
	return f.table.decodeInto(f.rows, f.answers, func(rows *Rows) error {
		defer func() { f.ids = f.ids[:0] }()
		return visit(rows, f.ids)
	})
}

func (f *Finder) answers(visit func(*Entry) error) error {
	hasOneEach := f.table.Numbering != WithinKey && f.table.Subkey == nil
	for question := range f.names {
		var e *Entry
		switch runs := f.runsOf(question); {
		case runs == 0:
		case hasOneEach:
			e = f.Get(question)
		default:
			f.reader.Ascend(&f.names[question], runs)
			e = f.Next()
		}
		for ; e != nil; e = f.Next() {
			f.ids = append(f.ids, int32(question))
			if err := visit(e); err != nil {
				return err
			}
			if hasOneEach {
				break
			}
		}
	}
	return f.Err()
}

// Fetch is a round for the keys that a store has just numbered: those from the id first on. The store must add all
// the entries that load is given. ids has the key of each.
func (f *Finder) Fetch(period int64, keys *keytable.Table, first int, load func(rows *Rows, ids []int32) error) error {
	f.Begin()
	for id := first; id < keys.Len(); id++ {
		f.Ask(period, keys.Key(int32(id)))
	}
	return f.Answers(func(rows *Rows, ids []int32) error {
		for i := range ids {
			ids[i] += int32(first)
		}
		f.table.fetched.Add(int64(len(ids)))
		return load(rows, ids)
	})
}

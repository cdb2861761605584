package operator

import (
	"slices"

	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/internal/value/schema"
)

// joinTable is the static side of a join, indexed by its keys. Workers only read it.
type joinTable struct {
	// rows has a last row of nulls, for a left join's unmatched rows.
	rows            *chunk
	rowBytes, bytes int
	keys            keytable.Table
	// matches[starts[id]:starts[id+1]] are the rows with a key.
	starts, matches []int32
	// spool has the rows instead, if they are many.
	spool *state.Spool
}

// index takes the key of each of the rows.
func (t *joinTable) index(ids []int, keyIDs []int32, keys int) {
	var sorted partition
	sorted.sort(appendSequence(nil, 0, t.rows.rows), keyIDs, keys)
	t.starts = sorted.starts
	t.matches = sorted.rows
	t.rowBytes = t.rows.size(ids) / max(1, t.rows.rows)
	for _, id := range ids {
		t.rows.columns[id].AppendNull()
	}
}

func (t *joinTable) find(keys *keytable.Keys, row int) []int32 {
	id := t.keys.Find(keys.At(int32(row)), keys.Hashes[row])
	if id < 0 {
		return nil
	}
	return t.matches[t.starts[id]:t.starts[id+1]]
}

// joinBuilder is the stage that makes a joinTable.
type joinBuilder struct {
	base
	budget *state.Budget
	// room is the memory that the table may take.
	room    int64
	program *expr.Program
	ids     []int
	table   joinTable
	// keyIDs follows the table's rows.
	keyIDs  []int32
	encoded keytable.Keys
}

func newJoinBuilder(b base, join *plan.LookupJoin, budget *state.Budget) *joinBuilder {
	s := &joinBuilder{base: b, budget: budget, program: expr.Compile(join.StaticKeys...),
		ids: distinct(join.Static.Output)}
	s.room = budget.Limit / 2
	for _, other := range b.worker.engine.joins {
		s.room -= int64(other.bytes)
	}
	s.table.rows = new(newEmptyChunk(b.node.Plan, s.ids))
	return s
}

func (s *joinBuilder) size() int {
	return s.table.rows.size(s.ids) + s.table.keys.Bytes() + 8*len(s.keyIDs)
}

func (s *joinBuilder) push(c *chunk) error {
	c, keys, err := s.eval(s.program, c)
	if err != nil {
		return err
	}
	s.encoded.Encode(keys, c.rows)
	// Keys with a null stay out, so that nothing equals them.
	s.selection = slices.DeleteFunc(appendSequence(s.selection[:0], 0, c.rows), func(row int32) bool {
		return slices.ContainsFunc(keys, func(v *column.Vector) bool { return v.IsNull(int(row)) })
	})
	t := &s.table
	if t.spool != nil {
		return s.spoolRows(c, s.selection)
	}
	t.rows.appendRows(c, s.ids, s.selection)
	s.keyIDs = t.keys.InternRows(s.keyIDs, &s.encoded, s.selection)
	fits := int64(s.size()) <= s.room && t.rows.size(s.ids) <= mostHeldBytes
	if err := state.CheckSizes(t.rows.columns); err != nil || fits {
		return err
	}
	return s.moveToSpool()
}

func (s *joinBuilder) moveToSpool() error {
	var fields []schema.Field
	for _, id := range s.ids {
		fields = append(fields, schema.Field{Type: s.node.Plan.Types[id]})
	}
	held, keyIDs := s.table, s.keyIDs
	s.table, s.keyIDs = joinTable{spool: s.budget.NewSpool(fields)}, nil
	columns := held.rows.vectorsOf(nil, s.ids)
	keyOf := func(row int32) []byte { return held.keys.Key(keyIDs[row]) }
	return s.table.spool.Add(columns, appendSequence(nil, 0, held.rows.rows), keyOf)
}

func (s *joinBuilder) spoolRows(c *chunk, rows []int32) error {
	return s.table.spool.Add(c.vectorsOf(nil, s.ids), rows, s.encoded.At)
}

func (s *joinBuilder) finish() (*joinTable, error) {
	t := s.table
	if t.spool == nil {
		t.index(s.ids, s.keyIDs, t.keys.Len())
		t.bytes = s.size()
		return &t, nil
	}
	bytes, err := t.spool.Finish(s.room / 2)
	t.bytes = int(bytes)
	return &t, err
}

// spooledMatches is a worker's table of just the rows in a spool that have a chunk's keys.
type spooledMatches struct {
	joinTable
	from   *state.Spool
	finder *state.Finder
	keyIDs []int32
}

// fetch makes it the table for so many rows of keys.
func (m *spooledMatches) fetch(spool *state.Spool, ids []int, keys *keytable.Keys, rows int) error {
	if m.from != spool {
		m.from, m.finder = spool, spool.NewFinder()
	}
	m.rows.reset()
	m.keys.Reset()
	m.keyIDs = m.keyIDs[:0]
	for row := range int32(rows) {
		m.keys.Intern(keys.At(row), keys.Hashes[row])
	}
	err := m.finder.Fetch(0, &m.keys, 0, func(stored *state.Rows, keyIDs []int32) error {
		for i, id := range ids {
			m.rows.columns[id].AppendRange(stored.Columns[i], 0, stored.Len())
		}
		m.rows.rows += stored.Len()
		m.keyIDs = append(m.keyIDs, keyIDs...)
		return state.CheckSizes(m.rows.columns)
	})
	if err == nil {
		m.index(ids, m.keyIDs, m.keys.Len())
	}
	return err
}

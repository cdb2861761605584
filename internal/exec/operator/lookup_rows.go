package operator

import (
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Lookup is a static table. It is in memory while it is small, and otherwise in files.
type Lookup struct {
	budget *state.Budget
	fields []schema.Field
	// columns and rows are empty once there is a spool.
	columns []*column.Vector
	rows    int
	spool   *state.Spool
}

// NewLookup returns one without rows, for the columns that a Scan lists.
func (e *Engine) NewLookup(fields []schema.Field) *Lookup {
	return &Lookup{budget: &e.budget, fields: fields, columns: column.NewAll(fields)}
}

// mostHeldBytes keeps a column within its offsets, which are 32 bits wide.
const mostHeldBytes = 1 << 30

// Add takes a copy of the next rows.
func (l *Lookup) Add(columns []*column.Vector, rows int) error {
	if l.spool == nil {
		for i, v := range l.columns {
			v.AppendRange(columns[i], 0, rows)
		}
		l.rows += rows
		if int64(column.SizeOf(l.columns)) <= min(l.budget.Limit/4, mostHeldBytes) {
			return nil
		}
		columns, rows = l.columns, l.rows
		l.columns, l.rows, l.spool = nil, 0, l.budget.NewSpool(l.fields)
	}
	return l.spool.Add(columns, appendSequence(nil, 0, rows), nil)
}

// Finish is for after the last rows.
func (l *Lookup) Finish() (err error) {
	if l.spool != nil {
		_, err = l.spool.Finish(0)
	}
	return err
}

// Close lets go of a lookup's files.
func (l *Lookup) Close() {
	if l.spool != nil {
		l.spool.Close()
	}
}

// each visits the rows in order, some at a time.
func (l *Lookup) each(visit func(columns []*column.Vector, rows int) error) error {
	switch {
	case l.spool != nil:
		return l.spool.Decode(l.spool.All(), func(rows *state.Rows) error { return visit(rows.Columns, rows.Len()) })
	case l.rows > 0:
		return visit(l.columns, l.rows)
	default:
		return nil
	}
}

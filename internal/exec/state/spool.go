package state

import (
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Spool keeps rows in local files, by key and in the order that they came. It is for a table that is read from
// elsewhere at each start, and so is in no checkpoint. It is filled, then finished, and then only read.
type Spool struct {
	*Table
	writer *Writer
	count  int64
}

// NewSpool returns an empty one.
func (b *Budget) NewSpool(fields []schema.Field) *Spool {
	layout := Layout{Numbering: WithinKey}
	for _, field := range fields {
		layout.Columns = append(layout.Columns, Column{Field: field})
	}
	t := (&Part{ID: "lookup", budget: b}).NewTable(nil, layout)
	t.isSpilled, t.tree.IsTentative = true, true
	return &Spool{Table: t, writer: t.newWriter()}
}

// Add takes some rows of columns. keyOf is nil for a spool that is only to be read in order.
func (s *Spool) Add(columns []*column.Vector, rows []int32, keyOf func(row int32) []byte) error {
	if keyOf == nil {
		// A file can end between periods.
		s.Numbering, s.tree.IsUnhashed = ByPeriod, true
	}
	var order []byte
	for some := range slices.Chunk(rows, pieceRows) {
		for i, row := range some {
			if keyOf == nil {
				order = AppendNumber(order[:0], int64(i))
				s.writer.Add(order, s.count, Never)
			} else {
				s.writer.Add(keyOf(row), s.count+int64(i), Never)
			}
		}
		for i, v := range s.writer.Columns {
			v.AppendRows(columns[i], some)
		}
		s.count += int64(len(some))
		if err := s.writer.Flush(); err != nil {
			return err
		}
	}
	if keyOf == nil {
		return nil
	}
	return s.tree.MergeFresh()
}

// Finish ends the adding, and lets the indexes of the files take up to so many bytes. It returns what they may take.
func (s *Spool) Finish(indexBytes int64) (int64, error) {
	err := s.writer.close()
	s.writer = nil
	return s.tree.KeepIndexes(indexBytes), err
}

// Close deletes the files.
func (s *Spool) Close() { s.tree.Close() }

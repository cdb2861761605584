package decode

import (
	"fmt"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// wholeScanner reads each record as the one column that the text and binary formats have. A tombstone is null.
type wholeScanner struct {
	field  schema.Field
	parser cell.Parser
}

func (s *wholeScanner) Append(columns []*column.Vector, row int, record []byte) error {
	if len(columns) == 0 {
		return nil
	}
	v := columns[0]
	if record == nil {
		v.AppendNull()
	} else if err := s.parser.Append(v, record); err != nil {
		return err
	}
	if s.field.NotNull && v.IsNull(row) {
		v.Truncate(row)
		return fmt.Errorf("column %s: %w", s.field.Name, cell.ErrRequired)
	}
	return nil
}

func (*wholeScanner) AppendUndeclared(dst []byte) []byte { return dst }

func (*wholeScanner) Names() []string { return nil }

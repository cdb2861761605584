package decode

import (
	"fmt"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// wholeColumn returns the column that takes each record of the text and binary formats, if there is one.
// Any others are for the values of partition folders.
func (f *Format) wholeColumn() (schema.Field, bool) {
	at := schema.Index(f.declared, "value")
	if len(f.declared) == 1 {
		at = 0
	}
	if at < 0 || len(f.declared) > 1 && f.settings.Type != "files" {
		return schema.Field{}, false
	}
	return f.declared[at], true
}

func (f *Format) checkWholeColumn() error {
	whole, found := f.wholeColumn()
	usual, suits := "STRING", !whole.Type.Kind.IsNested()
	if f.Name == Binary {
		usual, suits = "BINARY", whole.Type.Kind == schema.Binary
	}
	if !found || !suits {
		return failure.Settingf("schema", "format %s has one plain column, value %s by default; "+
			"beside one named value, a files source may declare those of its partition folders", f.Name, usual)
	}
	return nil
}

// wholeScanner reads each record as one value. A tombstone is null.
type wholeScanner struct {
	field schema.Field
	// at is the field's place among the wanted columns, or -1.
	at     int
	parser cell.Parser
}

func (b *Batch) newWholeScanner() *wholeScanner {
	field, _ := b.format.wholeColumn()
	return &wholeScanner{field, schema.Index(b.data, field.Name), cell.Parser{Options: b.format.cells}}
}

func (s *wholeScanner) Append(columns []*column.Vector, row int, record []byte) error {
	if s.at >= 0 {
		if err := s.appendValue(columns[s.at], record); err != nil {
			columns[s.at].Truncate(row)
			return fmt.Errorf("column %s: %w", s.field.Name, err)
		}
	}
	for _, v := range columns {
		if v.Len == row {
			v.AppendNull()
		}
	}
	return nil
}

func (s *wholeScanner) appendValue(v *column.Vector, record []byte) error {
	if record == nil {
		v.AppendNull()
	} else if err := s.parser.Append(v, record); err != nil {
		return err
	}
	if s.field.NotNull && v.IsNull(v.Len-1) {
		return cell.ErrRequired
	}
	return nil
}

func (*wholeScanner) AppendUndeclared(dst []byte) []byte { return dst }

func (*wholeScanner) Names() []string { return nil }

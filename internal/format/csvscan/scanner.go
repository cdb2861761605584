package csvscan

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Scanner decodes rows for one goroutine.
type Scanner struct {
	cellSplitter
	dialect Dialect
	layout  *Layout
	parser  cell.Parser
	// wanted holds the wanted columns' places among those declared.
	wanted []int
}

// New returns a scanner for the wanted columns, which are all or some of the
// dialect's. Until SetLayout, cells come in the declared order.
func New(dialect Dialect, wanted []schema.Field) *Scanner {
	s := &Scanner{dialect: dialect, layout: dialect.positional(dialect.Delimiter)}
	s.parser.Options = dialect.Cells
	for _, field := range wanted {
		s.wanted = append(s.wanted, schema.Index(dialect.Declared, field.Name))
	}
	return s
}

// SetLayout says which file the next rows come from.
func (s *Scanner) SetLayout(layout *Layout) {
	s.layout, s.parser.CommaDecimalsNearby = layout, layout.commaDecimals
}

// Append decodes one row into columns, which follow the wanted fields and hold
// row rows so far. After an error they are as they were.
func (s *Scanner) Append(columns []*column.Vector, row int, record []byte) error {
	last := len(record) - 1
	if last >= 0 && record[last] <= '\r' {
		record = bytes.TrimRight(record, "\r\n")
	}
	if err := s.split(s.layout, record); err != nil {
		return err
	}
	if s.quoted && s.layout.doubtsQuotes && s.swallowsRows(record) {
		return errSwallows
	}
	if len(s.cells) != len(s.layout.names) {
		if err := s.fitWidth(); err != nil {
			return err
		}
	}
	if s.layout.rejectsTotals && s.layout.isTotal(s.cells) {
		return errTotal
	}
	for i, v := range columns {
		if err := s.appendCell(v, s.wanted[i]); err != nil {
			for _, v := range columns {
				v.Truncate(row)
			}
			return fmt.Errorf("column %s: %w", s.dialect.Declared[s.wanted[i]].Name, err)
		}
	}
	return nil
}

// fitWidth accepts a row with blank cells to spare, and a short one if the job fills those.
func (s *Scanner) fitWidth() error {
	width, advice := len(s.layout.names), "quote any cell that holds the delimiter"
	switch missing := width - len(s.cells); {
	case missing > 0 && s.dialect.FillsShortRows:
		s.cells = append(s.cells, make([][]byte, missing)...)
		return nil
	case missing > 0:
		advice = "if the last ones may be left out, set short_rows: fill in the source"
	case usedWidth(s.cells) <= width:
		return nil
	}
	return fmt.Errorf("the row has %d cells between %q where %d are expected; %s",
		len(s.cells), s.layout.delimiter, width, advice)
}

var errSwallows = errors.New(`the row is ambiguous: a quoted cell spans lines that would each be a whole row; ` +
	`in the source, set quote: "" if quotes are plain text, or quote: '"' if they enclose cells`)

// swallowsRows reports whether a record's first line, and at least half of its others, are rows if quotes are text.
func (s *Scanner) swallowsRows(record []byte) bool {
	first, rest, spans := bytes.Cut(record, []byte("\n"))
	hasWidth := func(line []byte) bool {
		cells := bytes.Count(line, []byte{s.layout.delimiter}) + 1
		return cells == len(s.layout.names) || s.dialect.FillsShortRows && cells > 1 && cells < len(s.layout.names)
	}
	if !spans || !hasWidth(first) {
		return false
	}
	plain := *s.layout
	plain.quote, plain.doubtsQuotes = 0, false
	var lines, rows int
	for line := range bytes.Lines(rest) {
		if plain.isBlank(line) || plain.isComment(line) {
			continue
		}
		lines++
		// The closing quote may be all that keeps a line from being a row.
		if hasWidth(line) && s.dialect.decode(&plain, bytes.ReplaceAll(line, []byte(`"`), nil)) != nil {
			rows++
		}
	}
	return rows > 0 && 2*rows >= lines
}

// usedWidth counts cells up to the last one that is not blank.
func usedWidth(cells [][]byte) int {
	width := len(cells)
	for width > 0 && len(bytes.TrimSpace(cells[width-1])) == 0 {
		width--
	}
	return width
}

func (s *Scanner) appendCell(v *column.Vector, declared int) error {
	place := s.layout.places[declared]
	if place < 0 || s.isNull(s.cells[place], v) {
		v.AppendNull()
	} else if err := s.parser.Append(v, s.cells[place]); err != nil {
		text := bytes.TrimSpace(s.cells[place])
		if !bytes.ContainsAny(text, "0123456789") && v.Layout != column.BytesLayout {
			return fmt.Errorf("%w; if it stands for no value, set null_value: %s", err, cell.Quote(text))
		}
		return err
	}
	if s.dialect.Declared[declared].NotNull && v.IsNull(v.Len-1) {
		return cell.ErrRequired
	}
	return nil
}

func (s *Scanner) isNull(text []byte, v *column.Vector) bool {
	switch string(text) {
	case "":
		return true
	case "NULL", "null", `\N`: // As databases export it. In a column of text it may be meant.
		return v.Layout != column.BytesLayout || string(text) == s.dialect.NullValue
	default:
		return string(text) == s.dialect.NullValue
	}
}

// AppendUndeclared appends, as a JSON object, the cells of the last row that no
// declared column takes. If they are all empty it appends nothing.
func (s *Scanner) AppendUndeclared(dst []byte) []byte {
	separator := byte('{')
	for place, name := range s.layout.names {
		if len(s.cells[place]) > 0 && !slices.Contains(s.layout.places, place) {
			dst = jsonscan.AppendKey(append(dst, separator), name)
			dst = jsonscan.AppendQuoted(dst, s.cells[place])
			separator = ','
		}
	}
	if separator == ',' {
		dst = append(dst, '}')
	}
	return dst
}

// Names lists the file's columns.
func (s *Scanner) Names() []string { return s.layout.names }

package csvscan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/column"
)

// findColumns decides whether the file has a header. Unless the job says so, only a row that names a column is one.
func (d Dialect) findColumns(l *Layout, s sample) error {
	first, declared := s.rows[0], strings.Join(l.names, ", ")
	mayBeHeader := len(first.cells) == len(d.Declared) && isWords(first) && !d.couldBeData(first, s.delimiter)
	switch {
	case d.Header != nil && !*d.Header:
		return nil
	case s.named == 1 && len(d.Declared) > 1 && d.Header == nil && d.couldBeData(s.rows[s.header], s.delimiter):
		return failure.Settingf("header", "its row %s names only one of the columns %s; "+
			"set header: true if it is a header, or header: false if it is data",
			cell.Quote(s.rows[s.header].text), declared)
	case s.named > 0:
		return d.useHeader(l, s, s.header)
	case !d.hasDeclaredWidth(s) || d.Header != nil && usedWidth(first.cells) != len(d.Declared):
		return failure.Settingf("schema", "no row at its top names the columns %s, and the first has %d cells, "+
			"not %d: %s; correct schema or delimiter, or set header: false if there is no header%s",
			declared, len(first.cells), len(d.Declared), cell.Quote(first.text), adviseOnWidth(first, len(d.Declared)))
	case d.Header != nil:
		return d.useHeader(l, s, 0)
	case d.typedColumns() == 0 || d.typedColumns() > 1 && mayBeHeader:
		return failure.Settingf("header", "its first row, %s, names none of the columns %s; set header: false if it "+
			"is data, or header: true to skip it and take the columns by position", cell.Quote(first.text), declared)
	case mayBeHeader:
		l.Doubts = append(l.Doubts, "the first row names no column, so it is rejected as data and the columns go "+
			"by position; if it is a header, use its names in schema, or set header: true")
	}
	return nil
}

func adviseOnWidth(first sampleRow, declared int) string {
	switch {
	case first.text[0] == '#':
		return `; for comments, set comment: "#"`
	case len(first.cells) < declared:
		return "; for rows that lack their last cells, set short_rows: fill"
	default:
		return ""
	}
}

// typedColumns counts those that do not take just any text.
func (d Dialect) typedColumns() (count int) {
	for _, field := range d.Declared {
		if column.LayoutOf(field.Type.Kind) != column.BytesLayout {
			count++
		}
	}
	return count
}

// decode returns a row as the declared columns, or nil if it does not fit them.
func (d Dialect) decode(l *Layout, row []byte) []*column.Vector {
	d.Cells.OnDistantEpoch, d.Cells.OnEarlyEpoch, d.Cells.OnRounded = nil, nil, nil
	scanner := New(d, d.Declared)
	columns := column.NewAll(d.Declared)
	scanner.SetLayout(l)
	if scanner.Append(columns, 0, row) != nil {
		return nil
	}
	return columns
}

// isData reports whether a row fits the schema by position, with more than text to show for it.
func (d Dialect) isData(row sampleRow, delimiter byte) bool {
	return slices.ContainsFunc(d.decode(d.positional(delimiter), row.text), func(v *column.Vector) bool {
		return v.Layout != column.BytesLayout && !v.IsNull(0)
	})
}

// couldBeData reports whether a row fits the schema by position, and is more than a title in its first cell.
func (d Dialect) couldBeData(row sampleRow, delimiter byte) bool {
	return usedWidth(row.cells) >= min(2, len(d.Declared)) && d.decode(d.positional(delimiter), row.text) != nil
}

// isWords tells what may be a header from a row of data that is only faulty.
func isWords(row sampleRow) bool {
	return figures(row) == 0 && usedWidth(row.cells) == len(row.cells)
}

func namesOf(row sampleRow) []string {
	names := make([]string, usedWidth(row.cells))
	for place := range names {
		names[place] = string(bytes.TrimSpace(row.cells[place]))
	}
	return names
}

func (d Dialect) useHeader(l *Layout, s sample, at int) error {
	header := s.rows[at]
	l.Start = header.end
	l.Above = header.linesAbove
	l.headerRow = bytes.Clone(header.text)
	if at > 0 {
		l.Doubts = append(l.Doubts, "the lines above the header are skipped as a title")
	}
	if err := d.useNames(l, namesOf(header)); err != nil {
		return err
	}
	l.padded = len(l.names) > 1 && l.delimiter != ' ' &&
		bytes.Count(header.text, []byte{l.delimiter, ' '}) >= len(l.names)-1
	return nil
}

// useNames matches the columns by name. Only a header that has none of them, and as many cells, goes by position.
func (d Dialect) useNames(l *Layout, names []string) error {
	l.names, l.places = names, d.match(names)
	var spare []string
	for place, name := range names {
		if !slices.Contains(l.places, place) {
			spare = append(spare, name)
		} else if slices.Contains(names[place+1:], name) {
			return failure.Permanentf("its header has the column %q twice; rename or remove one", name)
		}
	}
	for declared, field := range d.Declared {
		doubt := fmt.Sprintf("the header has no column %q, so ", field.Name)
		switch {
		case l.places[declared] >= 0:
			continue
		case len(spare) == len(d.Declared) && len(spare) == len(names) && l.fieldsLine == nil:
			l.places[declared] = declared
			doubt += fmt.Sprintf("%q is read in its place", names[declared])
		case len(spare) == 1:
			doubt += fmt.Sprintf("it is null; the header has %q, which schema does not declare", spare[0])
		default:
			doubt += "it is null" + suggest.Hint(field.Name, spare)
		}
		l.Doubts = append(l.Doubts, doubt)
	}
	return nil
}

// countNamed counts the declared columns among names.
func (d Dialect) countNamed(names []string) int {
	return len(slices.DeleteFunc(d.match(names), func(place int) bool { return place < 0 }))
}

// match returns the place of each declared column among names, or -1. An exact
// name comes before one in another letter case, and that before "Order ID" for order_id.
func (d Dialect) match(names []string) []int {
	places := slices.Repeat([]int{-1}, len(d.Declared))
	for _, fold := range []func(string) string{strings.TrimSpace, strings.ToLower, lettersAndDigits} {
		for place, name := range names {
			for declared, field := range d.Declared {
				isFree := places[declared] < 0 && !slices.Contains(places, place)
				if isFree && fold(name) != "" && fold(name) == fold(field.Name) {
					places[declared] = place
				}
			}
		}
	}
	return places
}

func lettersAndDigits(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

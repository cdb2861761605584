package csvscan

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Dialect is what the job file says about its CSV.
type Dialect struct {
	Declared []schema.Field
	// Delimiter is zero and Header is nil when each file must show it.
	Delimiter byte
	Header    *bool
	// Backslashes escape quotes, and themselves, inside a quoted cell.
	Backslashes bool
	NullValue   string
	// TotalRows is "skip" or "keep". If it is empty, a row of totals under a header is malformed.
	TotalRows string
	Cells     cell.Options
}

// Layout is how one file is written.
type Layout struct {
	// Start is the offset after the header and any title above it.
	Start int
	// Doubts are what the user should be told about how the columns were matched.
	Doubts []string

	delimiter   byte
	backslashes bool
	headerRow   []byte
	// names has an entry for each cell of a row.
	names []string
	// places holds the cell of each declared column, or -1.
	places []int
	// padded is set when spaces around the cells are only there for the eye.
	padded        bool
	commaDecimals bool
	// notNumeric are the cells that a row of totals leaves blank, or gives to its label.
	notNumeric                 []int
	skipsTotals, rejectsTotals bool
}

func (d Dialect) positional(delimiter byte) *Layout {
	l := &Layout{delimiter: cmp.Or(delimiter, ','), backslashes: d.Backslashes, names: schema.Names(d.Declared)}
	for place := range d.Declared {
		l.places = append(l.places, place)
	}
	return l
}

// sample is the first rows of a file, as one delimiter splits them.
type sample struct {
	delimiter byte
	rows      []sampleRow
	// header is the row that names the most declared columns, and named is how many.
	header, named int
}

type sampleRow struct {
	text  []byte
	cells [][]byte
	end   int
}

const usualDelimiters = ",;\t|"

// separatorHint is the first line by which Excel is told the delimiter.
var separatorHint = regexp.MustCompile(`(?i)^"?sep=([[:ascii:]])"?\r?\n`)

// Sniff works out the layout of the file that starts with head. Columns are
// matched by name where the header allows it, and else by position, as in Spark.
func (d Dialect) Sniff(head []byte, atEOF bool) (*Layout, error) {
	delimiters, start := []byte(usualDelimiters), 0
	if hint := separatorHint.FindSubmatch(head); hint != nil {
		delimiters, start = hint[1], len(hint[0])
	}
	if d.Delimiter != 0 {
		delimiters = []byte{d.Delimiter}
	}
	var best sample
	for i, delimiter := range delimiters {
		s := d.sample(head, start, atEOF, delimiter)
		if i == 0 || s.named > best.named || best.named == 0 && !d.hasDeclaredWidth(best) && d.hasDeclaredWidth(s) {
			best = s
		}
	}
	layout := d.positional(best.delimiter)
	layout.Start = start
	if len(best.rows) == 0 {
		return layout, nil
	}
	if err := d.findColumns(layout, best); err != nil {
		return nil, err
	}
	for declared, place := range layout.places {
		if place >= 0 && !d.Declared[declared].Type.Kind.IsNumeric() {
			layout.notNumeric = append(layout.notNumeric, place)
		}
	}
	layout.skipsTotals, layout.rejectsTotals = d.TotalRows == "skip", d.TotalRows == "" && layout.headerRow != nil
	layout.commaDecimals = slices.ContainsFunc(best.rows, func(row sampleRow) bool { return d.hasDecimalComma(layout, row) })
	return layout, nil
}

// SniffWithout is Sniff for a file that may leave out the optional columns, and does if it has no header.
func (d Dialect) SniffWithout(optional []string, head []byte, atEOF bool) (*Layout, error) {
	rest := d
	rest.Declared = slices.DeleteFunc(slices.Clone(d.Declared), func(field schema.Field) bool {
		return slices.ContainsFunc(optional, func(name string) bool { return strings.EqualFold(name, field.Name) })
	})
	if len(rest.Declared) == 0 || len(rest.Declared) == len(d.Declared) {
		return d.Sniff(head, atEOF)
	}
	layout, err := rest.Sniff(head, atEOF)
	if err != nil {
		return nil, err
	}
	places := d.match(layout.names)
	for i, field := range rest.Declared {
		places[schema.Index(d.Declared, field.Name)] = layout.places[i]
	}
	layout.places = places
	return layout, nil
}

func (d Dialect) sample(head []byte, start int, atEOF bool, delimiter byte) sample {
	const mostRows = 50
	s, layout := sample{delimiter: delimiter}, d.positional(delimiter)
	seeking := d.Header == nil || *d.Header
	for start < len(head) && len(s.rows) < mostRows {
		text, taken := layout.Split(head[start:], atEOF)
		if taken == 0 {
			break
		}
		var splitter cellSplitter
		if start += taken; !layout.IsRecord(text) || splitter.split(layout, text) != nil {
			continue
		}
		row := sampleRow{text: text, cells: splitter.cells, end: start}
		s.rows = append(s.rows, row)
		// No header comes after data, and one word in a later row does not make one.
		if seeking = seeking && !d.isData(row, delimiter); seeking {
			named := len(slices.DeleteFunc(d.match(namesOf(row)), func(place int) bool { return place < 0 }))
			if named > s.named && (len(s.rows) == 1 || named >= min(2, len(d.Declared))) {
				s.header, s.named = len(s.rows)-1, named
			}
			seeking = s.named < len(d.Declared)
		}
	}
	return s
}

func (d Dialect) hasDeclaredWidth(s sample) bool {
	return slices.ContainsFunc(s.rows, func(row sampleRow) bool { return len(row.cells) == len(d.Declared) })
}

// isData reports whether a row fits the schema by position, with more than text to show for it.
func (d Dialect) isData(row sampleRow, delimiter byte) bool {
	scanner, columns := New(d, d.Declared), column.NewAll(d.Declared)
	scanner.SetLayout(d.positional(delimiter))
	return scanner.Append(columns, 0, row.text) == nil &&
		slices.ContainsFunc(columns, func(v *column.Vector) bool { return v.Layout != column.BytesLayout && !v.IsNull(0) })
}

func (d Dialect) findColumns(l *Layout, s sample) error {
	first := s.rows[0]
	switch {
	case s.named > 0:
		return d.useHeader(l, s.rows[s.header])
	case d.Header != nil && !*d.Header, d.Header == nil && d.isData(first, s.delimiter):
		return nil
	case usedWidth(first.cells) != len(d.Declared):
		return failure.Settingf("schema", "no row at its top names the columns %s, and the first has %d cells, not %d: %s; "+
			"correct schema or delimiter, or set header: false if there is no header",
			strings.Join(l.names, ", "), usedWidth(first.cells), len(d.Declared), cell.Quote(first.text))
	case d.Header != nil || len(s.rows) > 1 && d.isData(s.rows[1], s.delimiter) && isWords(first):
		return d.useHeader(l, first)
	default:
		return failure.Settingf("header", "its first row, %s, names none of the columns %s; set header: false if it is data, "+
			"or header: true to skip it and take the columns by position", cell.Quote(first.text), strings.Join(l.names, ", "))
	}
}

// isWords tells a header from a row of data that is only faulty.
func isWords(row sampleRow) bool {
	return !slices.ContainsFunc(namesOf(row), func(name string) bool { return name == "" || unicode.IsDigit([]rune(name)[0]) })
}

func namesOf(row sampleRow) []string {
	names := make([]string, usedWidth(row.cells))
	for place := range names {
		names[place] = string(bytes.TrimSpace(row.cells[place]))
	}
	return names
}

func (d Dialect) useHeader(l *Layout, header sampleRow) error {
	l.Start, l.headerRow, l.names = header.end, bytes.Clone(header.text), namesOf(header)
	l.places = d.match(l.names)
	l.padded = len(l.names) > 1 && l.delimiter != ' ' &&
		bytes.Count(header.text, []byte{l.delimiter, ' '}) >= len(l.names)-1
	inOrder := len(l.names) == len(d.Declared)
	for declared, place := range l.places {
		inOrder = inOrder && (place < 0 || place == declared)
		if place >= 0 && slices.Contains(l.names[place+1:], l.names[place]) {
			return failure.Permanentf("its header has the column %q twice; rename or remove one", l.names[place])
		}
	}
	for declared, field := range d.Declared {
		switch {
		case l.places[declared] >= 0:
		case inOrder:
			l.places[declared] = declared
			l.Doubts = append(l.Doubts, fmt.Sprintf("the header has no column %q, so %q is read in its place", field.Name, l.names[declared]))
		default:
			l.Doubts = append(l.Doubts, fmt.Sprintf("the header has no column %q, so it is null%s", field.Name, suggest.Hint(field.Name, l.names)))
		}
	}
	return nil
}

// match returns the place of each declared column among names, or -1. An exact
// name comes before one in another letter case, and that before "Order ID" for order_id.
func (d Dialect) match(names []string) []int {
	places := slices.Repeat([]int{-1}, len(d.Declared))
	for _, fold := range []func(string) string{strings.TrimSpace, strings.ToLower, lettersAndDigits} {
		for place, name := range names {
			for declared, field := range d.Declared {
				if places[declared] < 0 && fold(name) != "" && fold(name) == fold(field.Name) && !slices.Contains(places, place) {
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

func (d Dialect) hasDecimalComma(l *Layout, row sampleRow) bool {
	for declared, place := range l.places {
		if d.Declared[declared].Type.Kind.IsNumeric() && place >= 0 && place < len(row.cells) &&
			bytes.IndexByte(row.cells[place], ',') >= 0 && cell.HasDecimalComma(row.cells[place]) {
			return true
		}
	}
	return false
}

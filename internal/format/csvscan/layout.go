package csvscan

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/value/schema"
)

// Dialect is what the job file says about its CSV.
type Dialect struct {
	Declared []schema.Field
	// Delimiter is zero and Header is nil when each file must show it.
	Delimiter byte
	Header    *bool
	// Quote is one character, or none. With nil it is the usual one, where a file leaves no doubt of that.
	Quote *string
	// Backslashes escape quotes, and themselves, inside a quoted cell.
	Backslashes bool
	// Comment, if it is not empty, starts the lines that are no rows.
	Comment   string
	NullValue string
	// FillsShortRows gives nulls for the cells that a row lacks at its end.
	FillsShortRows bool
	// TotalRows is "skip" or "keep". If it is empty, a row of totals under a header is malformed.
	TotalRows string
	// BlankRows is "skip" or "keep". If it is empty, a row of empty cells is kept unless only such rows follow.
	BlankRows string
	Cells     cell.Options
}

// Layout is how one file is written.
type Layout struct {
	// Start is the offset after the header, and Above counts the lines before that.
	Start, Above int
	// Doubts are what the user should be told about how the columns were matched.
	Doubts []string

	delimiter byte
	// quote is zero for none. doubtsQuotes is set if it may be plain text.
	quote                     byte
	doubtsQuotes, backslashes bool
	comment                   []byte
	// The names come from a header row, or from a comment.
	headerRow, fieldsLine []byte
	// headerIsData is set if the header, where it comes again, is also a valid row.
	headerIsData bool
	blankRows    string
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
	l := &Layout{
		delimiter: cmp.Or(delimiter, ','), backslashes: d.Backslashes, comment: []byte(d.Comment),
		blankRows: d.BlankRows, names: schema.Names(d.Declared),
	}
	if d.Quote == nil {
		l.quote = '"'
	} else if *d.Quote != "" {
		l.quote = (*d.Quote)[0]
	}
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
	// end is the offset after the row.
	end, linesAbove int
}

const usualDelimiters = ",;\t|"

// separatorHint is the first line by which Excel is told the delimiter.
var separatorHint = regexp.MustCompile(`(?i)^"?sep=([[:ascii:]])"?\r?\n`)

// Sniff works out the layout of the file that starts with head. Columns are
// matched by name where there is a header, and else by position, as in Spark.
func (d Dialect) Sniff(head []byte, atEOF bool) (*Layout, error) {
	layout, rows, err := d.findLayout(head, atEOF)
	if err != nil {
		return nil, err
	}
	for declared, place := range layout.places {
		if place >= 0 && !d.Declared[declared].Type.Kind.IsNumeric() {
			layout.notNumeric = append(layout.notNumeric, place)
		}
	}
	layout.commaDecimals = slices.ContainsFunc(rows, func(row sampleRow) bool { return d.hasDecimalComma(layout, row) })
	layout.headerIsData = layout.headerRow != nil && d.decode(layout, layout.headerRow) != nil
	layout.skipsTotals = d.TotalRows == "skip"
	layout.rejectsTotals = d.TotalRows == "" && layout.headerRow != nil
	layout.doubtsQuotes = d.Quote == nil && len(layout.names) > 1
	return layout, nil
}

func (d Dialect) findLayout(head []byte, atEOF bool) (*Layout, []sampleRow, error) {
	if line := d.fieldsLine(head); line != nil {
		return d.layoutOfFields(line, head, atEOF)
	}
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
		if i == 0 || s.named > best.named || best.named == 0 && d.bestWidth(s) > d.bestWidth(best) {
			best = s
		}
	}
	layout := d.positional(best.delimiter)
	layout.Start, layout.Above = start, min(start, 1)
	if len(best.rows) == 0 {
		return layout, nil, nil
	}
	return layout, best.rows, d.findColumns(layout, best)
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
	s := sample{delimiter: delimiter}
	layout := d.positional(delimiter)
	seeking := d.Header == nil || *d.Header
	for start < len(head) && len(s.rows) < mostRows {
		text, taken := layout.Split(head[start:], atEOF)
		if taken == 0 {
			break
		}
		row := sampleRow{text: text, end: start + taken}
		start = row.end
		var splitter cellSplitter
		if layout.isBlank(text) || layout.isComment(text) || splitter.split(layout, text) != nil {
			continue
		}
		row.cells = splitter.cells
		// No header comes after data, and one word in a later row does not make one.
		seeking = seeking && !d.isData(row, delimiter)
		if seeking {
			named := d.countNamed(namesOf(row))
			if named > s.named && (len(s.rows) == 0 || named >= min(2, len(d.Declared))) {
				s.header, s.named = len(s.rows), named
			}
			row.linesAbove = bytes.Count(head[:row.end-taken], []byte("\n"))
			// A title, or a row that groups the columns, leaves cells empty.
			isFull := !slices.ContainsFunc(row.cells, func(text []byte) bool { return len(text) == 0 })
			seeking = s.named < len(d.Declared) && (d.Header != nil || !isFull || !d.couldBeData(row, delimiter))
		}
		s.rows = append(s.rows, row)
	}
	return s
}

// bestWidth returns the most cells that a row has whose width suits the schema, or zero.
func (d Dialect) bestWidth(s sample) (best int) {
	for _, row := range s.rows {
		width := len(row.cells)
		if width > len(d.Declared) && usedWidth(row.cells) == len(d.Declared) {
			width = len(d.Declared)
		}
		if width == len(d.Declared) || d.FillsShortRows && width < len(d.Declared) {
			best = max(best, width)
		}
	}
	return best
}

func (d Dialect) hasDeclaredWidth(s sample) bool { return d.bestWidth(s) > 0 }

func (d Dialect) hasDecimalComma(l *Layout, row sampleRow) bool {
	for declared, place := range l.places {
		if d.Declared[declared].Type.Kind.IsNumeric() && place >= 0 && place < len(row.cells) &&
			bytes.IndexByte(row.cells[place], ',') >= 0 && cell.HasDecimalComma(row.cells[place]) {
			return true
		}
	}
	return false
}

package csvscan

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/schema"
)

// fieldsWord starts the comment in which the logs of CloudFront, IIS and Zeek name their columns.
var fieldsWord = regexp.MustCompile(`^(?i) ?fields(?::[ \t]*|\t)`)

func (l *Layout) isComment(line []byte) bool {
	return len(l.comment) > 0 && bytes.HasPrefix(line, l.comment)
}

func (l *Layout) isFieldsLine(line []byte) bool {
	return l.isComment(line) && fieldsWord.Match(line[len(l.comment):])
}

// fieldsLine returns the first comment at the top of head that names the columns, or nil.
func (d Dialect) fieldsLine(head []byte) []byte {
	l := d.positional(0)
	for line := range bytes.Lines(head) {
		line = bytes.TrimRight(line, "\r\n")
		if d.Header != nil && !*d.Header || len(line) > 0 && !l.isComment(line) {
			break
		}
		if l.isFieldsLine(line) {
			return line
		}
	}
	return nil
}

// splitFields returns the names in such a comment, and the sample of the delimiter that gives rows as many cells.
// The names may lie between spaces though the cells do not.
func (d Dialect) splitFields(line, head []byte, atEOF bool) (names []string, best sample) {
	text := fieldsWord.ReplaceAllString(string(line[len(d.Comment):]), "")
	names = strings.Fields(text)
	if at := strings.IndexAny(text, usualDelimiters); at >= 0 {
		names = strings.Split(text, text[at:at+1])
	}
	delimiters := []byte("\t ,;|")
	if d.Delimiter != 0 {
		delimiters = []byte{d.Delimiter}
	}
	d.Header = new(false)
	d.Declared = make([]schema.Field, len(names))
	d.FillsShortRows = true
	for i, delimiter := range delimiters {
		s := d.sample(head, 0, atEOF, delimiter)
		if i == 0 || d.bestWidth(s) > d.bestWidth(best) {
			best = s
		}
	}
	return names, best
}

func (d Dialect) layoutOfFields(line, head []byte, atEOF bool) (*Layout, []sampleRow, error) {
	names, s := d.splitFields(line, head, atEOF)
	if d.countNamed(names) == 0 {
		return nil, nil, failure.Settingf("schema", "its line %s names none of the columns %s; "+
			"use its names in schema, or set header: false to take the columns by position",
			cell.Quote(line), strings.Join(schema.Names(d.Declared), ", "))
	}
	l := d.positional(s.delimiter)
	l.fieldsLine = slices.Clone(line)
	return l, s.rows, d.useNames(l, names)
}

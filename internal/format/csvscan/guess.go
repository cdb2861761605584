package csvscan

import (
	"bytes"
	"regexp"
	"slices"
)

// Shape is what can be told of CSV without a schema.
type Shape struct {
	Delimiter byte
	Width     int
	// Backslashes is set if they escape quotes.
	Backslashes bool
	// Header is nil if the first row looks like data.
	Header []string
	// Commented is set for a log whose header is a #Fields line. Such logs have no quoting.
	Commented bool
}

// escapedQuote finds a \" inside a quoted cell that can neither end the cell nor be a doubled quote.
var escapedQuote = regexp.MustCompile(`(?m)(?:^|[,;\t|])"[^"\n]*\\"[^",;\t| \r\n]`)

// GuessShape picks the delimiter that gives most rows one width. If none does, the width is 1.
func GuessShape(head []byte, atEOF bool) Shape {
	log := Dialect{Comment: "#", Quote: new("")}
	if line := log.fieldsLine(head); line != nil {
		names, s := log.splitFields(line, head, atEOF)
		return Shape{Delimiter: s.delimiter, Width: len(names), Header: names, Commented: true}
	}
	d := Dialect{Header: new(false), Backslashes: escapedQuote.Match(head)}
	delimiters, start := []byte(usualDelimiters), 0
	if hint := separatorHint.FindSubmatch(head); hint != nil {
		delimiters, start = hint[1], len(hint[0])
	}
	best, width, agreeing := d.sample(head, start, atEOF, delimiters[0]), 1, 0
	for _, delimiter := range delimiters {
		s, rowsOfWidth := d.sample(head, start, atEOF, delimiter), map[int]int{}
		for _, row := range s.rows {
			cells := len(row.cells)
			rowsOfWidth[cells]++
			rows := rowsOfWidth[cells]
			if cells > 1 && 2*rows > len(s.rows) && (rows > agreeing || rows == agreeing && cells > width) {
				best, width, agreeing = s, cells, rows
			}
		}
	}
	// A title does not reach as far as the rows under it do.
	rows, used := slices.DeleteFunc(best.rows, func(row sampleRow) bool { return len(row.cells) != width }), 1
	for _, row := range rows {
		used = max(used, usedWidth(row.cells))
	}
	shape := Shape{Delimiter: best.delimiter, Width: used, Backslashes: d.Backslashes}
	first := slices.IndexFunc(rows, func(row sampleRow) bool { return 2*usedWidth(row.cells) > used })
	if first < 0 || !looksLikeHeader(rows[first], rows[first+1:]) {
		return shape
	}
	// A row that only groups the columns has fewer names than the header under it.
	rows = rows[first:]
	if len(rows) > 2 && figures(rows[1]) == 0 && figures(rows[2]) > 0 &&
		distinctNames(rows[0]) < distinctNames(rows[1]) {
		rows = rows[1:]
	}
	shape.Header = namesOf(rows[0])
	return shape
}

func distinctNames(row sampleRow) int {
	names := slices.DeleteFunc(namesOf(row), func(name string) bool { return name == "" })
	slices.Sort(names)
	return len(slices.Compact(names))
}

// looksLikeHeader is true for a row with no figures, or with fewer than any that follows.
func looksLikeHeader(row sampleRow, following []sampleRow) bool {
	own := figures(row)
	return own == 0 || len(following) > 1 &&
		!slices.ContainsFunc(following, func(next sampleRow) bool { return figures(next) <= own })
}

// figures counts the cells that start as a number or a date does.
func figures(row sampleRow) (count int) {
	for _, text := range row.cells {
		text = bytes.TrimLeft(text, " +-(.")
		if len(text) > 0 && text[0]-'0' <= 9 {
			count++
		}
	}
	return count
}

// Package csvscan decodes CSV (RFC 4180) straight into columns, and works out
// how a file is laid out from its first rows.
//
// encoding/csv would not do: it allocates for each row, and one stray quote
// makes it swallow the rows that follow.
package csvscan

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
)

// Split finds the first row of data, without its line ending. It takes no bytes
// if it needs more. A row whose quote is never properly closed ends with its line.
func (l *Layout) Split(data []byte, atEOF bool) (row []byte, taken int) {
	end := lineEnd(data, 0)
	if l.hasQuote(data[:end]) && !l.isComment(data) {
		if quoted, ok := l.quotedRowEnd(data, atEOF); ok {
			end = quoted
		}
	}
	if end == len(data) && !atEOF {
		return nil, 0
	}
	taken = min(end+1, len(data))
	// Unlike bytes.TrimRight, this leaves an empty row its place in data.
	for end > 0 && data[end-1] == '\r' {
		end--
	}
	return data[:end], taken
}

func (l *Layout) hasQuote(text []byte) bool {
	return l.quote != 0 && bytes.IndexByte(text, l.quote) >= 0
}

func lineEnd(data []byte, from int) int {
	if end := bytes.IndexByte(data[from:], '\n'); end >= 0 {
		return from + end
	}
	return len(data)
}

// quotedRowEnd finds the first newline outside quotes, or else the end of data.
func (l *Layout) quotedRowEnd(data []byte, atEOF bool) (end int, ok bool) {
	for i := 0; ; i++ {
		open := l.pastSpaces(data, i)
		if open < len(data) && data[open] == l.quote {
			closing := l.closingQuote(data, open+1)
			if closing < 0 {
				return len(data), !atEOF
			}
			i = l.pastSpaces(data, closing+1)
			if i < len(data) && data[i] != l.delimiter && data[i] != '\r' && data[i] != '\n' {
				return 0, false
			}
		}
		for i < len(data) && data[i] != l.delimiter && data[i] != '\n' {
			i++
		}
		if i == len(data) || data[i] == '\n' {
			return i, true
		}
	}
}

func (l *Layout) pastSpaces(data []byte, i int) int {
	for i < len(data) && data[i] == ' ' && l.delimiter != ' ' {
		i++
	}
	return i
}

// closingQuote returns the first quote from i on that is not doubled or escaped, or -1.
func (l *Layout) closingQuote(data []byte, i int) int {
	for {
		next := bytes.IndexByte(data[i:], l.quote)
		if next < 0 {
			return -1
		}
		if l.backslashes && (next-len(bytes.TrimRight(data[i:i+next], `\`)))%2 == 1 {
			i += next + 1
			continue
		}
		i += next
		if i+1 == len(data) || data[i+1] != l.quote {
			return i
		}
		i += 2
	}
}

var errQuote = errors.New(`a quoted cell is not closed properly; a quote inside one is written "", ` +
	`or \" with escape: '\' in the source. If quotes are plain text, set quote: ""`)

// cellSplitter holds the cells of one row.
type cellSplitter struct {
	cells    [][]byte
	unquoted []byte
	// quoted is set if the row has a quote anywhere.
	quoted bool
}

func (c *cellSplitter) split(l *Layout, row []byte) error {
	c.cells, c.unquoted = c.cells[:0], c.unquoted[:0]
	c.quoted = l.hasQuote(row)
	if !l.padded && !c.quoted {
		c.cells = appendPlainCells(c.cells, row, l.delimiter)
		return nil
	}
	for i := 0; i <= len(row); i++ {
		open := l.pastSpaces(row, i)
		if c.quoted && open < len(row) && row[open] == l.quote {
			closing := l.closingQuote(row, open+1)
			if closing < 0 {
				return errQuote
			}
			i = l.pastSpaces(row, closing+1)
			if i < len(row) && row[i] != l.delimiter {
				return errQuote
			}
			c.cells = append(c.cells, c.unquote(l, row[open+1:closing]))
			continue
		}
		start := i
		for i < len(row) && row[i] != l.delimiter {
			i++
		}
		text := row[start:i]
		if l.padded {
			text = bytes.Trim(text, " ")
		}
		c.cells = append(c.cells, text)
	}
	return nil
}

// appendPlainCells splits a row without quotes, eight bytes at a time.
func appendPlainCells(cells [][]byte, row []byte, delimiter byte) [][]byte {
	const eachByte, lowBits = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	start, i := 0, 0
	for ; i+8 <= len(row); i += 8 {
		w := binary.LittleEndian.Uint64(row[i:]) ^ uint64(delimiter)*eachByte
		for zeros := ^(w&lowBits + lowBits | w | lowBits); zeros != 0; zeros &= zeros - 1 {
			end := i + bits.TrailingZeros64(zeros)>>3
			cells, start = append(cells, row[start:end]), end+1
		}
	}
	for ; i < len(row); i++ {
		if row[i] == delimiter {
			cells, start = append(cells, row[start:i]), i+1
		}
	}
	return append(cells, row[start:])
}

func (c *cellSplitter) unquote(l *Layout, text []byte) []byte {
	if !l.backslashes && bytes.IndexByte(text, l.quote) < 0 {
		return text
	}
	start := len(c.unquoted)
	for i := 0; i < len(text); i++ {
		// An escape or a quote is never the last byte, or the cell would not have ended there.
		if text[i] == l.quote || l.backslashes && text[i] == '\\' && (text[i+1] == l.quote || text[i+1] == '\\') {
			i++
		}
		c.unquoted = append(c.unquoted, text[i])
	}
	return c.unquoted[start:]
}

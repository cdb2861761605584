package csvscan

import "bytes"

// Meaning is what a line of a file is.
type Meaning int

const (
	// Row is data.
	Row Meaning = iota
	// Skipped holds none: it is blank, a comment, the header again, or totals that the job skips.
	Skipped
	// LikeHeader is a valid row that is also the header again, as where files were joined.
	LikeHeader
	// Empty is a valid row of nulls, or else padding, which spreadsheets put after the last row.
	Empty
	// NewFields is a comment that names other columns for the rows after it.
	NewFields
)

// MeaningOf sorts a line that Split gave. One that could be data is never Skipped, unless the job says so.
func (l *Layout) MeaningOf(line []byte) Meaning {
	switch {
	case l.isBlank(line):
		return l.meaningOfBlank(line)
	case l.isComment(line):
		if l.fieldsLine != nil && l.isFieldsLine(line) && !bytes.Equal(line, l.fieldsLine) {
			return NewFields
		}
		return Skipped
	case !bytes.Equal(bytes.TrimPrefix(line, []byte("\ufeff")), l.headerRow):
		if l.skipsTotals && l.isTotalLine(line) {
			return Skipped
		}
		return Row
	case l.headerIsData && len(line) == len(l.headerRow):
		return LikeHeader
	default:
		return Skipped
	}
}

func (l *Layout) isBlank(line []byte) bool { return l.BlankPrefix(line) == len(line) }

// BlankPrefix counts the bytes at the start of data that are delimiters, spaces or line endings.
func (l *Layout) BlankPrefix(data []byte) int {
	for i, c := range data {
		if c != l.delimiter && c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return i
		}
	}
	return len(data)
}

func (l *Layout) meaningOfBlank(line []byte) Meaning {
	switch {
	case l.blankRows == "skip" || bytes.Count(line, []byte{l.delimiter})+1 < len(l.names):
		return Skipped
	case l.blankRows == "keep":
		return Row
	default:
		return Empty
	}
}

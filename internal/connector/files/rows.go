package files

import (
	"errors"

	"lakehouse.example/ingest/internal/format/csvscan"
	"lakehouse.example/ingest/internal/format/decode"
)

// errNewLayout ends a piece early, since all of its records must have one layout.
var errNewLayout = errors.New("the columns change")

// rows finds the records of a CSV file.
type rows struct {
	in     *stream
	format *decode.Format
	// blanksAhead counts the blank bytes that are known to come before a line with more in it.
	blanksAhead int
}

func (r *rows) split(data []byte, atEOF bool) (row []byte, taken int, err error) {
	row, taken = r.in.layout.Split(data, atEOF)
	if taken == 0 {
		return nil, 0, nil
	}
	switch r.in.layout.MeaningOf(row) {
	case csvscan.Row:
	case csvscan.Skipped:
		row = nil
	case csvscan.LikeHeader:
		r.format.WarnOfFile(r.in.file.path, "a row is the same as the header, and is kept since it is valid data; "+
			"if files were joined, leave such rows out with WHERE")
	case csvscan.Empty:
		if r.blanksAhead <= 0 {
			r.blanksAhead = r.in.layout.BlankPrefix(data)
		}
		if r.blanksAhead == len(data) {
			return r.skipPadding(data, atEOF)
		}
		r.format.WarnOfFile(r.in.file.path, "a row of empty cells is read as a row of nulls; "+
			"set blank_rows to skip such rows, or to keep them without this warning")
	case csvscan.NewFields:
		return r.changeLayout(data, atEOF, taken)
	}
	r.blanksAhead -= min(taken, r.blanksAhead)
	return row, taken, nil
}

// skipPadding skips data that is blank throughout, if the file ends with it.
func (r *rows) skipPadding(data []byte, atEOF bool) ([]byte, int, error) {
	r.blanksAhead = 0
	if !atEOF {
		return nil, 0, nil
	}
	return nil, len(data), nil
}

// changeLayout takes the comment that starts data for the header of the rows after it.
func (r *rows) changeLayout(data []byte, atEOF bool, taken int) (_ []byte, _ int, err error) {
	const enoughToSniff = 64 << 10
	switch in := r.in; {
	case len(in.piece.records) > 0:
		return nil, 0, errNewLayout
	case len(data) < enoughToSniff && !atEOF:
		return nil, 0, nil
	default:
		in.layout, err = r.format.SniffCSV(in.file.path, in.file.folders, data, atEOF)
		if err != nil {
			return nil, 0, err
		}
		return nil, taken, nil
	}
}

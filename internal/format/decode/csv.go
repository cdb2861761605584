package decode

import (
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/format/csvscan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/schema"
)

func (f *Format) parseDialect() error {
	s := f.settings
	switch s.DecimalSeparator {
	case "":
	case ".", ",":
		f.cells.DecimalSeparator = s.DecimalSeparator[0]
	default:
		return failure.Settingf("decimal_separator", `decimal_separator is "." or ",", not %q`, s.DecimalSeparator)
	}
	f.csv = csvscan.Dialect{
		Declared: f.declared, Cells: f.cells, Header: s.Header, Quote: s.Quote, Backslashes: s.Escape == `\`,
		Comment: s.Comment, NullValue: s.NullValue, TotalRows: s.TotalRows, BlankRows: s.BlankRows,
		FillsShortRows: s.ShortRows == "fill",
	}
	// A row of nulls is no data to a job that would reject it.
	needsValue := s.EventTime != "" || slices.ContainsFunc(f.declared, func(c schema.Field) bool { return c.NotNull })
	if needsValue && s.BlankRows == "" {
		f.csv.BlankRows = "skip"
	}
	if s.Escape != "" && s.Escape != `\` && s.Escape != `"` {
		return failure.Settingf("escape", `escape is '\' or '"', not %q`, s.Escape)
	}
	switch {
	case s.Delimiter == "":
	case s.Delimiter == "tab" || s.Delimiter == `\t`:
		f.csv.Delimiter = '\t'
	case len(s.Delimiter) == 1 && !strings.ContainsAny(s.Delimiter, "\"\r\n"):
		f.csv.Delimiter = s.Delimiter[0]
	default:
		return failure.Settingf("delimiter",
			`delimiter is one ASCII character, such as ";", or the word tab; not %q`, s.Delimiter)
	}
	q := s.Quote
	if q != nil && (len(*q) > 1 || strings.ContainsAny(*q, " \r\n\\,;|\t"+s.Delimiter)) {
		return failure.Settingf("quote", `quote is one character that is no delimiter, or "" for none; not %q`, *q)
	}
	return nil
}

// SniffCSV works out the layout of the named file from its start, and warns of what is doubtful in it.
func (f *Format) SniffCSV(name string, folders []Folder, head []byte, atEOF bool) (*csvscan.Layout, error) {
	layout, err := f.csv.SniffWithout(schema.Names(WithFolders(nil, folders)), head, atEOF)
	if err != nil {
		return nil, err
	}
	for _, doubt := range layout.Doubts {
		f.WarnOfFile(name, doubt)
	}
	return layout, nil
}

// WarnOfFile logs a doubt, for the first file that raises it.
func (f *Format) WarnOfFile(name, doubt string) { f.warnOnce(doubt, "file", name) }

// SetLayout says how the CSV of the next blocks is written.
func (d *Decoder) SetLayout(layout *csvscan.Layout) {
	if csv, ok := d.scanner.(*csvscan.Scanner); ok {
		csv.SetLayout(layout)
	}
}

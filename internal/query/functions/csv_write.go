package functions

import (
	"bytes"
	"fmt"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

func csvFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "to_csv(value STRUCT, options MAP<STRING,STRING>?) STRING",
			Typing:    typeToCSV,
			Prepare:   func(n *expr.Node) expr.RowFunc { return must(newCSVWriter(n)).writeLine },
			Summary: "The fields as a line of CSV. Options: quoteAll (false), ignoreLeadingWhiteSpace and " +
				"ignoreTrailingWhiteSpace (true), and those of from_csv.",
		},
		{
			Signature: "schema_of_csv(sample STRING, options MAP<STRING,STRING>?) STRING",
			Typing:    typeSchemaOfCSV,
			Exact:     true,
			Summary:   "The type of a constant line, for from_csv.",
		},
	}
}

type csvWriter struct {
	*csvReader
	form                            render.JSON
	quotesAll, trimsStart, trimsEnd bool
}

func newCSVWriter(n *expr.Node) (w *csvWriter, err error) {
	w = &csvWriter{csvReader: defaultCSVReader(n), trimsStart: true, trimsEnd: true}
	switches := map[string]*bool{
		"quoteall": &w.quotesAll, "ignoreleadingwhitespace": &w.trimsStart, "ignoretrailingwhitespace": &w.trimsEnd,
	}
	err = readOptions(n, 1, func(name, value string) (err error) {
		setting := switches[strings.ToLower(name)]
		if setting == nil {
			return w.set(name, value)
		}
		*setting, err = parseSwitch(name, value)
		return err
	})
	if err == nil {
		w.form, err = w.printer()
	}
	return w, err
}

func typeToCSV(b *expr.Binding, n *expr.Node) *expr.Node {
	for _, field := range n.Args[0].Type.Fields {
		if field.Type.Kind > schema.YearMonthInterval {
			return b.Failf(n.Pos, "to_csv of %s is not supported: use to_json on %s", field.Type, field.Name)
		}
	}
	if _, err := newCSVWriter(n); err != nil {
		return b.Failf(n.Args[1].Pos, "%v", err)
	}
	return n
}

// writeLine gives null for a line with nothing in it.
func (w *csvWriter) writeLine(s *expr.Step) error {
	isBlank := func(r rune) bool { return r <= ' ' }
	line := s.Scratch[:0]
	for i, field := range s.Args[0].Children {
		if i > 0 {
			line = append(line, w.separator...)
		}
		if field.IsNull(s.At(0)) {
			line = w.appendQuoted(line, w.null, w.quotesAll)
			continue
		}
		w.cell = appendCellText(w.cell[:0], &w.form, field, s.At(0))
		cell := w.cell
		if w.trimsStart {
			cell = bytes.TrimLeftFunc(cell, isBlank)
		}
		if w.trimsEnd {
			cell = bytes.TrimRightFunc(cell, isBlank)
		}
		line = w.appendQuoted(line, cell, w.quotesAll || len(cell) == 0 || i == 0 && cell[0] == '#')
	}
	s.Scratch = line
	if len(line) == 0 {
		return nil
	}
	return s.PutBytes(line)
}

func (w *csvWriter) appendQuoted(line, cell []byte, always bool) []byte {
	if !always && !bytes.Contains(cell, w.separator) && !bytes.ContainsAny(cell, "\r\n"+string(w.quote)) {
		return append(line, cell...)
	}
	line = append(line, w.quote)
	for _, c := range cell {
		if c == w.quote || c == w.escape {
			line = append(line, w.escape)
		}
		line = append(line, c)
	}
	return append(line, w.quote)
}

func typeSchemaOfCSV(b *expr.Binding, n *expr.Node) *expr.Node {
	rest := []byte(b.ConstantText(n, 0, "the sample"))
	r := defaultCSVReader(n)
	r.zone = b.Zone()
	if err := readOptions(n, 1, r.set); err != nil {
		return b.Failf(n.Args[1].Pos, "%v", err)
	}
	var fields []schema.Field
	for more := true; more; {
		rest, more = r.nextCell(rest)
		fields = append(fields, schema.Field{Name: fmt.Sprint("_c", len(fields)), Type: r.inferCell()})
	}
	return expr.Text(schema.StructOf(fields...).String(), n.Pos)
}

func (r *csvReader) inferCell() schema.Type {
	if len(r.cell) == 0 || bytes.Equal(r.cell, r.null) {
		return stringType
	}
	t := r.firstFitting(r.cell, schema.Int, schema.Long, schema.Double, schema.Date, schema.Timestamp, schema.Boolean)
	digits := bytes.TrimLeft(r.cell, "+-0")
	isWhole := len(bytes.TrimLeft(digits, "0123456789")) == 0
	if t.Kind == schema.Double && isWhole && len(digits) <= schema.MaxPrecision {
		return schema.DecimalOf(len(digits), 0)
	}
	return t
}

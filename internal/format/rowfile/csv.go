package rowfile

import (
	"bytes"
	"io"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

type csvLines struct {
	out        io.Writer
	text, cell []byte
}

// NewCSV writes a header, and returns a writer of rows as RFC 4180 has them, with values as in JSON. A null
// is an empty cell and an empty string a quoted one, which package encoding/csv cannot tell apart.
func NewCSV(out io.Writer, fields []schema.Field) (Writer, error) {
	var header []byte
	for i, field := range fields {
		if i > 0 {
			header = append(header, ',')
		}
		header = appendCell(header, []byte(field.Name))
	}
	_, err := out.Write(append(header, '\n'))
	return &csvLines{out: out}, err
}

func (c *csvLines) Write(columns []*column.Vector, start, end int) error {
	c.text = c.text[:0]
	for row := start; row < end; row++ {
		for i, v := range columns {
			if i > 0 {
				c.text = append(c.text, ',')
			}
			if !v.IsNull(row) {
				c.text = appendCell(c.text, c.valueOf(v, row))
			}
		}
		c.text = append(c.text, '\n')
	}
	_, err := c.out.Write(c.text)
	return err
}

func (c *csvLines) valueOf(v *column.Vector, row int) []byte {
	if v.Type.Kind == schema.String {
		return v.BytesAt(row)
	}
	c.cell = render.AppendJSON(c.cell[:0], v, row)
	if c.cell[0] == '"' && v.Type.Kind != schema.Variant {
		return []byte(gjson.ParseBytes(c.cell).Str)
	}
	return c.cell
}

func (*csvLines) Close() error { return nil }

func appendCell(line, value []byte) []byte {
	isPlain := len(value) > 0 && !bytes.ContainsAny(value, ",\"\r\n") && len(bytes.TrimSpace(value)) == len(value)
	if isPlain {
		return append(line, value...)
	}
	line = append(line, '"')
	line = append(line, bytes.ReplaceAll(value, []byte(`"`), []byte(`""`))...)
	return append(line, '"')
}

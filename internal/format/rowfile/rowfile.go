// Package rowfile writes rows as CSV or as lines of JSON, so that no value is changed.
package rowfile

import (
	"io"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// Writer writes one file.
type Writer interface {
	// Write adds rows start to end of some columns.
	Write(columns []*column.Vector, start, end int) error
	// Close finishes the file, and leaves its io.Writer open.
	Close() error
}

type jsonLines struct {
	out    io.Writer
	fields []schema.Field
	text   []byte
}

// NewJSON returns a writer of an object for each row, on a line of its own.
func NewJSON(out io.Writer, fields []schema.Field) Writer {
	return &jsonLines{out: out, fields: fields}
}

func (j *jsonLines) Write(columns []*column.Vector, start, end int) error {
	j.text = j.text[:0]
	for row := start; row < end; row++ {
		j.text = append(render.AppendJSONRow(j.text, j.fields, columns, row), '\n')
	}
	_, err := j.out.Write(j.text)
	return err
}

func (*jsonLines) Close() error { return nil }

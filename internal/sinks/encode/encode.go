// Package encode writes rows as Avro or Protobuf, behind the id of their schema in a Confluent schema registry.
//
// A subject is treated as a table is. If it exists, rows are written in its latest version, whose fields are
// matched by name. If not, a schema is made from the columns. A value is written exactly, or refused.
package encode

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// appender appends one value of a vector.
type appender func(dst []byte, v *column.Vector, row int) ([]byte, error)

// Encoder writes rows in one schema.
type Encoder struct {
	subject *subject
	// schema has no ID until it is registered.
	schema sr.SubjectSchema
	// indexes place a Protobuf message in its file.
	indexes   []int
	appendRow appender
}

// Open checks columns against the latest schema of the topic's values, if there is one. It registers nothing.
func Open(ctx context.Context, settings spec.Sink, columns []schema.Field) (*Encoder, error) {
	s, err := newSubject(*settings.SchemaRegistry, settings.Topic+"-value")
	if err != nil {
		return nil, err
	}
	e := &Encoder{subject: s}
	if e.schema, err = s.latest(ctx); err != nil {
		return nil, err
	}
	if e.schema.ID == 0 {
		if e.schema.Schema, err = derive(settings.Format, columns); err != nil {
			return nil, failure.Settingf("format", "%w", err)
		}
	}
	if !strings.EqualFold(e.schema.Type.String(), settings.Format) {
		return nil, failure.Settingf("format", "the schema of %q is %s, and format is %s",
			s.name, e.schema.Type, settings.Format)
	}
	references, err := s.references(ctx, e.schema.Schema, nil)
	if err != nil {
		return nil, err
	}
	if e.schema.Type == sr.TypeAvro {
		e.appendRow, err = compileAvro(e.schema.Schema.Schema, references, columns)
	} else {
		e.appendRow, e.indexes, err = compileProtobuf(ctx, e.schema.Schema.Schema, references, settings.Message,
			columns)
	}
	if err != nil {
		return nil, failure.Settingf("schema_registry", "the output does not fit the schema of %q: %w; "+
			"change the query or message_value, or register a version that fits", s.name, err)
	}
	return e, nil
}

func derive(format string, columns []schema.Field) (derived sr.Schema, err error) {
	if format == "avro" {
		derived.Schema, err = avro.Derive(columns)
		return derived, err
	}
	derived.Type = sr.TypeProtobuf
	derived.Schema, err = deriveProtobuf(columns)
	return derived, err
}

// Register creates the subject if it was missing. It comes before Append.
func (e *Encoder) Register(ctx context.Context) error {
	if e.schema.ID != 0 {
		return nil
	}
	var err error
	e.schema.ID, err = e.subject.register(ctx, e.schema.Schema)
	return err
}

// Append appends one of rows, which is a struct of the columns. An error names the column that does not fit.
func (e *Encoder) Append(dst []byte, rows *column.Vector, row int) ([]byte, error) {
	dst, err := new(sr.ConfluentHeader).AppendEncode(dst, e.schema.ID, e.indexes)
	if err != nil {
		return dst, err
	}
	return e.appendRow(dst, rows, row)
}

func compileAvro(text string, references []reference, columns []schema.Field) (appender, error) {
	var used []string
	for _, r := range references {
		used = append(used, r.text)
	}
	target, err := avro.Parse(text, used...)
	if err != nil {
		return nil, err
	}
	return avro.Encoding{}.Appender(target, schema.StructOf(columns...))
}

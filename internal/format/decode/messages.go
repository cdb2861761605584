package decode

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/protobuf"
	"lakehouse.example/ingest/internal/format/registry"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/schema"
)

// messageReader reads bare binary messages, which all have one schema.
type messageReader interface {
	AppendJSON(dst, message []byte) ([]byte, error)
	Flat(wanted []schema.Field) cell.RowReader
}

func (f *Format) openRegistry() (err error) {
	if f.settings.SchemaRegistry != nil {
		f.registry, err = registry.New(*f.settings.SchemaRegistry, registry.Options{
			Format: f.Name, Message: f.settings.Message, Connect: f.IsDebezium(), ColumnsOfAvro: f.ColumnsOfAvro,
			Warn: func(message, subject string) { f.warnOnce(message, "subject", subject) },
		})
	}
	return err
}

// NeedsSample reports whether the columns can only be found from the input
// itself: a file of it, or the registry's subject for one of its topics.
func (f *Format) NeedsSample() bool { return f.declared == nil && f.settings.SchemaFile == "" }

// Declare settles the columns of a format that NeedsSample.
func (f *Format) Declare(fields []schema.Field) { f.declared = withoutNullTypes(fields) }

// withoutNullTypes makes a STRING of each column that a file gives no type, since no table can hold that.
func withoutNullTypes(fields []schema.Field) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		t := &fields[i].Type
		t.Fields = withoutNullTypes(t.Fields)
		if t.Kind == schema.Null {
			t.Kind = schema.String
		}
	}
	return fields
}

// Declared returns the columns of the data.
func (f *Format) Declared() []schema.Field { return f.declared }

// DeclareFromRegistry settles them as those of the topic's latest schema.
func (f *Format) DeclareFromRegistry(ctx context.Context, topic string) (err error) {
	f.declared, err = f.registry.Columns(ctx, topic)
	return err
}

// Columns reads any schema file, and returns what Source.Columns does, given the source's own metadata.
// A data column hides the metadata column of the same name.
func (f *Format) Columns(ctx context.Context, own ...schema.Field) (data, metadata []schema.Field, err error) {
	if f.settings.SchemaFile != "" && f.message == nil {
		f.message, err = f.loadSchemaFile(ctx)
		if err != nil {
			return nil, nil, err
		}
	}
	if f.registry != nil {
		f.registry.Declare(f.declared)
	}
	var ofChanges []schema.Field
	if f.IsDebezium() {
		if ofChanges, err = f.openDebezium(); err != nil {
			return nil, nil, err
		}
	}
	f.metadata = slices.DeleteFunc(slices.Concat(own, ofChanges, []schema.Field{
		{Name: valueColumn, Type: schema.Of(schema.Binary)},
		{Name: rescuedColumn, Type: schema.Of(schema.String)},
	}), func(field schema.Field) bool { return schema.Index(f.declared, field.Name) >= 0 })
	return f.declared, f.metadata, nil
}

// loadSchemaFile also takes the columns from the file, unless they are declared.
func (f *Format) loadSchemaFile(ctx context.Context) (messageReader, error) {
	path := f.settings.SchemaFile
	if f.Name == Avro {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, failure.Settingf("schema_file", "%w", err)
		}
		// Only UTF-16 that is cut short can fail, and then the parser says so.
		text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
		parsed, err := avro.Parse(string(text))
		if err != nil {
			return nil, failure.Settingf("schema_file", "%s: %w", path, err)
		}
		if f.declared == nil {
			f.declared, err = f.ColumnsOfAvro(parsed)
		}
		return avro.NewReader(parsed, avro.Target{Columns: f.declared, Connect: f.IsDebezium()}), err
	}
	file, err := protobuf.Load(ctx, path)
	if err != nil {
		return nil, failure.Settingf("schema_file", "%s: %w", path, err)
	}
	message, err := file.Named(f.settings.Message)
	if err != nil {
		return nil, failure.Settingf("message", "%w", err)
	}
	if f.declared == nil {
		f.declared = message.Fields()
	}
	return protobuf.NewReader(message, protobuf.Target{Columns: f.declared}), nil
}

// Messages gives what Kafka's records have beside their values. What one lacks is nil.
type Messages interface {
	Key(record int) []byte
	Header(record int, name string) []byte
}

// SetTopic says where the records of the next block come from.
func (d *Decoder) SetTopic(topic string, messages Messages) { d.topic, d.messages = topic, messages }

// text returns a record as its scanner takes it.
func (d *Decoder) text(ctx context.Context, index int, record []byte) (text []byte, err error) {
	switch f := d.batch.format; {
	case f.Name == Binary:
		return record, nil
	case f.registry != nil:
		framed := registry.Record{Topic: d.topic, Header: d.messages.Header(index, registry.Header), Value: record}
		d.transcoded, err = f.registry.AppendJSON(ctx, d.transcoded[:0], framed)
		return d.transcoded, err
	case f.message != nil:
		d.transcoded, err = f.message.AppendJSON(d.transcoded[:0], record)
		return d.transcoded, err
	case len(record) > 0 && record[0] == byteOrderMark[0]:
		return bytes.TrimPrefix(record, byteOrderMark), nil
	default:
		return record, nil
	}
}

var byteOrderMark = []byte("\ufeff")

// hint ends the detail of a malformed record that suggests a setting is at fault.
func (f *Format) hint(record []byte, fault error) string {
	switch notText := errors.Is(fault, cell.ErrNotUTF8); {
	case len(record) == 0 || f.Name == Binary:
		return ""
	case record[0] == 0 && f.registry == nil && f.settings.Type == "kafka":
		return "; if it starts with a schema id, use schema_registry, with the format of its schema"
	case notText && f.cells.Typed:
		return "; declare the column that holds such bytes as BINARY in schema"
	case notText && f.settings.Type == "files" && f.settings.Encoding == "":
		return "; name its encoding in the source, such as encoding: windows-1252"
	case notText && f.settings.Type == "files":
		return "; it is not " + f.settings.Encoding + " either, so check encoding"
	case notText && f.settings.Type == "kafka":
		return "; format: binary keeps any bytes"
	case record[0] == '#' && f.Name == CSV && f.settings.Type == "files":
		return `; if the line is a comment, set comment: "#" in the source`
	case f.settings.Format == "" && f.Name == JSON && !bytes.ContainsAny(record[:1], "{[ \t"):
		return "; if the data is not JSON, set format"
	default:
		return ""
	}
}

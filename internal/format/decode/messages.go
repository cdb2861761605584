package decode

import (
	"bytes"
	"context"
	"os"
	"slices"

	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/format/protobuf"
	"lakehouse.example/ingest/internal/format/registry"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/schema"
)

// messageType is the one schema of bare binary messages.
type messageType interface {
	Fields() []schema.Field
	AppendJSON(dst, message []byte) ([]byte, error)
}

func (f *Format) openRegistry() (err error) {
	if f.settings.SchemaRegistry != nil {
		f.registry, err = registry.New(*f.settings.SchemaRegistry, f.Name)
	}
	return err
}

// NeedsSample reports whether the columns can only be found from the input
// itself: a file of it, or the registry's subject for one of its topics.
func (f *Format) NeedsSample() bool { return f.declared == nil && f.settings.SchemaFile == "" }

// Declare settles the columns of a format that NeedsSample.
func (f *Format) Declare(fields []schema.Field) { f.declared = fields }

// DeclareFromRegistry settles them as those of the topic's latest schema.
func (f *Format) DeclareFromRegistry(ctx context.Context, topic string) (err error) {
	f.declared, err = f.registry.Columns(ctx, topic, f.settings.Message)
	return err
}

// Columns reads any schema file, and returns what Source.Columns does. A data
// column hides the metadata column of the same name.
func (f *Format) Columns(ctx context.Context, ownMetadata ...schema.Field) (data, metadata []schema.Field, err error) {
	if f.settings.SchemaFile != "" && f.message == nil {
		if f.message, err = f.loadSchemaFile(ctx); err != nil {
			return nil, nil, err
		}
		if f.declared == nil {
			f.declared = f.message.Fields()
		}
	}
	f.metadata = slices.DeleteFunc(slices.Concat(ownMetadata, []schema.Field{
		{Name: valueColumn, Type: schema.Of(schema.Binary)},
		{Name: rescuedColumn, Type: schema.Of(schema.String)},
	}), func(field schema.Field) bool { return schema.Index(f.declared, field.Name) >= 0 })
	return f.declared, f.metadata, nil
}

func (f *Format) loadSchemaFile(ctx context.Context) (messageType, error) {
	path := f.settings.SchemaFile
	if f.Name == Avro {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, failure.Settingf("schema_file", "%w", err)
		}
		parsed, err := avro.Parse(string(bytes.TrimPrefix(text, byteOrderMark)))
		if err != nil {
			return nil, failure.Settingf("schema_file", "%s: %w", path, err)
		}
		return parsed, nil
	}
	file, err := protobuf.Load(ctx, path)
	if err != nil {
		return nil, failure.Settingf("schema_file", "%s: %w", path, err)
	}
	message, err := file.Named(f.settings.Message)
	if err != nil {
		return nil, failure.Settingf("message", "%w", err)
	}
	return message, nil
}

// text returns a record as its scanner takes it.
func (d *Decoder) text(ctx context.Context, record []byte) (text []byte, err error) {
	switch f := d.batch.format; {
	case f.Name == Binary:
		return record, nil
	case f.registry != nil:
		d.transcoded, err = f.registry.AppendJSON(ctx, d.transcoded[:0], record)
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
func (f *Format) hint(record []byte) string {
	switch {
	case len(record) == 0 || f.Name == Binary:
		return ""
	case record[0] == 0 && f.registry == nil && f.settings.Type == "kafka":
		return "; if it starts with a schema id, use schema_registry, with the format of its schema"
	case f.settings.Format == "" && f.Name == JSON && !bytes.ContainsAny(record[:1], "{[ \t"):
		return "; if the data is not JSON, set format"
	default:
		return ""
	}
}

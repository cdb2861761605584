// Package decode turns records into blocks of columns, whatever their source.
//
// A Format is what a source's settings say about its records. For each range it
// gives a Batch, and that gives each worker a Decoder. The subpackages hold the
// formats themselves. Avro and Protobuf are rewritten as JSON and scanned as
// such, so that names, types and _rescued follow one set of rules.
package decode

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/csvscan"
	"lakehouse.example/ingest/internal/format/debezium"
	"lakehouse.example/ingest/internal/format/registry"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// The values of the format key.
const (
	JSON     = "json"
	CSV      = "csv"
	Text     = "text"
	Binary   = "binary"
	Parquet  = "parquet"
	Avro     = "avro"
	Protobuf = "protobuf"
)

// The metadata columns that every format has.
const (
	valueColumn   = "_value"
	rescuedColumn = "_rescued"
)

// Format says how to decode a source's records.
type Format struct {
	// Name is one of the constants above.
	Name string

	// declared is the schema. For data that carries its own, it is nil until that has been read.
	declared, metadata []schema.Field

	settings spec.Source
	log      *slog.Logger
	cells    cell.Options
	csv      csvscan.Dialect
	// One of registry and message is set where each record is a binary message.
	registry *registry.Registry
	message  messageReader
	// debezium is set, once the columns are known, where the records are its events.
	debezium *debezium.Table

	warned     sync.Map
	hasRounded atomic.Bool
}

// NewFormat checks the keys that describe records. It does no I/O.
func NewFormat(settings spec.Source, env source.Env) (*Format, error) {
	f := &Format{Name: FormatOf(settings), settings: settings, log: env.Log}
	typed := f.Name == Parquet || f.Name == Avro || f.Name == Protobuf
	f.cells = cell.Options{
		Zone: cmp.Or(env.Zone, time.UTC), AlsoISO: typed, Typed: typed, Exact: typed && settings.Schema == "",
		OnRounded: f.warnOfRounding,
	}
	steps := []func() error{
		f.checkKeys, f.checkDebezium, f.parseSchema, f.parseTimeFormats, f.parseDialect, f.openRegistry,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *Format) checkKeys() error {
	s := f.settings
	for _, key := range []struct {
		name    string
		given   bool
		formats []string
	}{
		{"delimiter", s.Delimiter != "", []string{CSV}},
		{"escape", s.Escape != "", []string{CSV}},
		{"quote", s.Quote != nil, []string{CSV}},
		{"comment", s.Comment != "", []string{CSV}},
		{"short_rows", s.ShortRows != "", []string{CSV}},
		{"blank_rows", s.BlankRows != "", []string{CSV}},
		{"header", s.Header != nil, []string{CSV}},
		{"null_value", s.NullValue != "", []string{CSV}},
		{"total_rows", s.TotalRows != "", []string{CSV}},
		{"encoding", s.Encoding != "", []string{JSON, CSV, Text}},
		{"message", s.Message != "", []string{Protobuf}},
		{"schema_file", s.SchemaFile != "", []string{Avro, Protobuf}},
		{"schema_registry", s.SchemaRegistry != nil, []string{Avro, Protobuf, JSON}},
	} {
		if key.given && !slices.Contains(key.formats, f.Name) {
			return failure.Settingf(key.name, "%s does not apply to format %s; remove it, or set format: %s",
				key.name, f.Name, key.formats[0])
		}
	}
	switch inFiles := s.Type == "files"; {
	case f.Name == Parquet && !inFiles:
		return failure.Settingf("format", "only a files source reads parquet")
	case f.Name == Avro && inFiles && s.SchemaFile != "":
		return failure.Settingf("schema_file", "Avro files carry their own schema; remove schema_file")
	case s.SchemaFile != "" && s.SchemaRegistry != nil:
		return failure.Settingf("schema_file",
			"give schema_file for bare messages or schema_registry for framed ones, not both")
	case (f.Name == Protobuf || f.Name == Avro && !inFiles) && s.SchemaFile == "" && s.SchemaRegistry == nil:
		return failure.Settingf("format", "format %s needs schema_file or, for Kafka, schema_registry", f.Name)
	}
	return nil
}

func (f *Format) parseSchema() (err error) {
	switch {
	case f.settings.Schema != "":
		f.declared, err = sql.ParseSchema(f.settings.Schema)
		if err != nil {
			return failure.Settingf("schema", "%w", err)
		}
	case f.Name == Text:
		f.declared = []schema.Field{{Name: "value", Type: schema.Of(schema.String)}}
	case f.Name == Binary:
		f.declared = []schema.Field{{Name: "value", Type: schema.Of(schema.Binary)}}
	case f.Name == JSON || f.Name == CSV:
		return failure.Settingf("schema",
			"format %s needs a schema, such as `schema: id STRING, ts TIMESTAMP`", f.Name)
	}
	if f.Name == Text || f.Name == Binary {
		if err := f.checkWholeColumn(); err != nil {
			return err
		}
	}
	for _, field := range f.declared {
		if f.Name == CSV && field.Type.Kind.IsNested() {
			return failure.Settingf("schema",
				"CSV cannot hold %s %s; declare it STRING and use from_json", field.Name, field.Type)
		}
		if field.Type.Contains(schema.DayTimeInterval) || field.Type.Contains(schema.YearMonthInterval) {
			return failure.Settingf("schema", "column %s: an interval cannot be read; "+
				"declare it STRING or a number, and convert it in the query", field.Name)
		}
	}
	return nil
}

func (f *Format) warnOfRounding(number []byte, to schema.Type) {
	if !f.hasRounded.Load() && !f.hasRounded.Swap(true) {
		f.log.Warn("a number is rounded to fit its column; to keep it whole, widen the column's type in schema",
			"number", cell.Excerpt(number), "type", to.String())
	}
}

// warnOnce logs a message the first time that it comes.
func (f *Format) warnOnce(message, key, value string) {
	if _, again := f.warned.LoadOrStore(message, true); !again {
		f.log.Warn(message, key, value)
	}
}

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
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/csvscan"
	"lakehouse.example/ingest/internal/format/registry"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/datetime"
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
	message  messageType
	warned   sync.Map
}

// NewFormat checks the keys that describe records. It does no I/O.
func NewFormat(settings spec.Source, env source.Env) (*Format, error) {
	f := &Format{Name: FormatOf(settings), settings: settings, log: env.Log}
	f.cells.Zone, f.cells.AlsoISO = cmp.Or(env.Zone, time.UTC), f.Name == Parquet || f.Name == Avro || f.Name == Protobuf
	for _, step := range []func() error{f.checkKeys, f.parseSchema, f.parseTimeFormats, f.parseSeparators, f.openRegistry} {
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
		{"header", s.Header != nil, []string{CSV}},
		{"null_value", s.NullValue != "", []string{CSV}},
		{"total_rows", s.TotalRows != "", []string{CSV}},
		{"encoding", s.Encoding != "", []string{JSON, CSV, Text}},
		{"message", s.Message != "", []string{Protobuf}},
		{"schema_file", s.SchemaFile != "", []string{Avro, Protobuf}},
		{"schema_registry", s.SchemaRegistry != nil, []string{Avro, Protobuf, JSON}},
	} {
		if key.given && !slices.Contains(key.formats, f.Name) {
			return failure.Settingf(key.name, "%s does not apply to format %s; remove it, or set format: %s", key.name, f.Name, key.formats[0])
		}
	}
	switch inFiles := s.Type == "files"; {
	case f.Name == Parquet && !inFiles:
		return failure.Settingf("format", "only a files source reads parquet")
	case f.Name == Avro && inFiles && s.SchemaFile != "":
		return failure.Settingf("schema_file", "Avro files carry their own schema; remove schema_file")
	case s.SchemaFile != "" && s.SchemaRegistry != nil:
		return failure.Settingf("schema_file", "give schema_file for bare messages or schema_registry for framed ones, not both")
	case (f.Name == Protobuf || f.Name == Avro && !inFiles) && s.SchemaFile == "" && s.SchemaRegistry == nil:
		return failure.Settingf("format", "format %s needs schema_file or, for Kafka, schema_registry", f.Name)
	}
	return nil
}

func (f *Format) parseSchema() (err error) {
	switch {
	case f.settings.Schema != "":
		if f.declared, err = sql.ParseSchema(f.settings.Schema); err != nil {
			return failure.Settingf("schema", "%w", err)
		}
	case f.Name == Text:
		f.declared = []schema.Field{{Name: "value", Type: schema.Of(schema.String)}}
	case f.Name == Binary:
		f.declared = []schema.Field{{Name: "value", Type: schema.Of(schema.Binary)}}
	case f.Name == JSON || f.Name == CSV:
		return failure.Settingf("schema", "format %s needs a schema, such as `schema: id STRING, ts TIMESTAMP`", f.Name)
	}
	if f.Name == Text && (len(f.declared) != 1 || f.declared[0].Type.Kind.IsNested()) {
		return failure.Settingf("schema", "format text has one plain column, value STRING by default")
	}
	if f.Name == Binary && (len(f.declared) != 1 || f.declared[0].Type.Kind != schema.Binary) {
		return failure.Settingf("schema", "format binary has one column, value BINARY; remove schema")
	}
	for _, field := range f.declared {
		if f.Name == CSV && field.Type.Kind.IsNested() {
			return failure.Settingf("schema", "CSV cannot hold %s %s; declare it STRING and use from_json", field.Name, field.Type)
		}
		if field.Type.Contains(schema.DayTimeInterval) || field.Type.Contains(schema.YearMonthInterval) {
			return failure.Settingf("schema", "column %s: an interval cannot be read; declare it STRING or a number, and convert it in the query", field.Name)
		}
	}
	return nil
}

var epochUnits = map[string]time.Duration{
	"epoch_seconds": time.Second, "epoch_millis": time.Millisecond, "epoch_micros": time.Microsecond,
}

func (f *Format) parseTimeFormats() (err error) {
	f.cells.OnDistantEpoch = sync.OnceFunc(func() {
		f.log.Warn("a number read as epoch seconds falls after the year 5000; " +
			"if it counts smaller units, set timestamp_format to epoch_millis or epoch_micros")
	})
	if f.cells.EpochUnit = epochUnits[f.settings.TimestampFormat]; f.cells.EpochUnit == 0 {
		if given := f.settings.TimestampFormat; strings.HasPrefix(strings.ToLower(given), "epoch") {
			return failure.Settingf("timestamp_format", "timestamp_format cannot be %q%s", given, suggest.Hint(given, slices.Sorted(maps.Keys(epochUnits))))
		}
		if f.cells.TimestampPattern, err = compilePattern(f.settings.TimestampFormat); err != nil {
			return failure.Settingf("timestamp_format", "%w; give a pattern such as dd/MM/yyyy HH:mm, or epoch_seconds, epoch_millis or epoch_micros", err)
		}
	}
	if f.cells.DatePattern, err = compilePattern(f.settings.DateFormat); err != nil {
		return failure.Settingf("date_format", "%w; give a pattern such as dd/MM/yyyy", err)
	}
	return nil
}

func compilePattern(text string) (*datetime.Pattern, error) {
	if text == "" {
		return nil, nil
	}
	pattern, err := datetime.CompilePattern(text)
	if err != nil {
		return nil, err
	}
	return pattern, pattern.CheckParsable()
}

func (f *Format) parseSeparators() error {
	switch separator := f.settings.DecimalSeparator; separator {
	case "":
	case ".", ",":
		f.cells.DecimalSeparator = separator[0]
	default:
		return failure.Settingf("decimal_separator", `decimal_separator is "." or ",", not %q`, separator)
	}
	f.csv = csvscan.Dialect{Declared: f.declared, Header: f.settings.Header, NullValue: f.settings.NullValue, TotalRows: f.settings.TotalRows, Cells: f.cells}
	if f.csv.Backslashes = f.settings.Escape == `\`; !f.csv.Backslashes && f.settings.Escape != "" && f.settings.Escape != `"` {
		return failure.Settingf("escape", `escape is '\' or '"', not %q`, f.settings.Escape)
	}
	switch delimiter := f.settings.Delimiter; {
	case delimiter == "":
	case delimiter == "tab" || delimiter == `\t`:
		f.csv.Delimiter = '\t'
	case len(delimiter) == 1 && delimiter != `"` && delimiter != "\n" && delimiter != "\r":
		f.csv.Delimiter = delimiter[0]
	default:
		return failure.Settingf("delimiter", `delimiter is one ASCII character, such as ";", or the word tab; not %q`, delimiter)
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
		f.warnOnce(doubt, "file", name)
	}
	return layout, nil
}

func (f *Format) warnOnce(message, key, value string) {
	if _, again := f.warned.LoadOrStore(message, true); !again {
		f.log.Warn(message, key, value)
	}
}

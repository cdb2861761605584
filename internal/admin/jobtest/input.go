package jobtest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/connector/files"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/extension"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
)

func (t *trial) standInForInput(ctx context.Context, j *job.Job) error {
	actual := pipeline.New(j, t.log)
	defer actual.Close()
	own := t.job
	own.Sources, own.Lookups = nil, maps.Clone(j.Lookups)
	own.Extensions.Sources = map[string]extension.OpenSource{}
	for _, s := range j.Sources {
		copied := *s
		if s.Watermark != nil {
			// The wall clock has no say in a test.
			copied.Watermark = new(*s.Watermark)
			copied.Watermark.IdleTimeout = nil
		}
		if err := t.replace(ctx, actual, s.Name, &copied.Source, false); err != nil {
			return j.Blame(s.Key, err)
		}
		own.Sources = append(own.Sources, &copied)
	}
	for name, lookup := range j.Lookups {
		isGiven := func(step map[string]job.TestRows) bool { return step[name].Key != "" }
		if !slices.ContainsFunc(t.Steps, isGiven) && isLocal(lookup.Source) {
			continue
		}
		if err := t.replace(ctx, actual, name, &lookup.Source, true); err != nil {
			return j.Blame("lookups."+name, err)
		}
		own.Lookups[name] = lookup
	}
	return nil
}

func isLocal(settings spec.Source) bool {
	return settings.Path != "" && !storage.IsCloud(settings.Path) && !strings.Contains(settings.Path, "${")
}

// replace points a table's settings at a stand-in with the same columns.
func (t *trial) replace(
	ctx context.Context, actual *pipeline.Pipeline, name string, settings *spec.Source, isWhole bool,
) error {
	table, err := t.columnsOf(ctx, actual, name, *settings)
	if err != nil {
		return err
	}
	model := standIn{trial: t, name: name, settings: *settings, table: table, isWhole: isWhole}
	t.job.Extensions.Sources[strings.ToLower(name)] = model.asSource
	*settings = spec.Source{Type: "go", Function: name, Changes: settings.Changes}
	return nil
}

func (s *standIn) asSource(_ spec.Source, env source.Env) (source.Source, error) {
	opened := *s
	opened.env = env
	return &opened, nil
}

// columnsOf returns those that the job file, the test or this machine's files give a table.
func (t *trial) columnsOf(
	ctx context.Context, actual *pipeline.Pipeline, name string, settings spec.Source,
) (table plan.Table, err error) {
	if ddl, isGiven := t.Schemas[name]; isGiven && (settings.Type == "delta" || settings.Type == "go") {
		table.Data, err = sql.ParseSchema(ddl)
		if settings.Changes.HasFormat(spec.DeltaChanges) {
			table.Metadata = []schema.Field{
				{Name: spec.ChangeType, Type: schema.Of(schema.String)},
				{Name: spec.ChangeTime, Type: schema.Of(schema.Timestamp)},
			}
		}
		return table, t.job.Blame(t.Key+".schemas."+name, failure.Permanent(err))
	} else if isGiven {
		settings.Schema = ddl
	}
	isDeclared := settings.Schema != "" || settings.SchemaFile != "" || settings.Type == "rate" ||
		settings.Format == decode.Text || settings.Format == decode.Binary
	if settings.Schema != "" {
		settings = withFormat(settings, decode.FormatOf(settings))
	}
	if isDeclared || isLocal(settings) || settings.Type == "go" {
		settings.TLS, settings.SASL = nil, nil
		if table, err = actual.TableOf(ctx, settings); err == nil || isDeclared {
			return table, err
		}
	}
	return table, failure.Permanentf("the columns of %s cannot be read here; give them in the test, as in "+
		`schemas: {%[1]s: "id BIGINT, ts TIMESTAMP"}`, name)
}

// withFormat returns settings that need no registry or schema file. Those for text stay if the format does.
func withFormat(settings spec.Source, format string) spec.Source {
	isText := format == decode.JSON || format == decode.CSV || format == decode.Text || format == decode.Binary
	if isText && decode.FormatOf(settings) == format {
		settings.Format, settings.SchemaRegistry = format, nil
		return settings
	}
	if !isText && settings.Type != "files" || format == decode.Protobuf {
		format = decode.JSON
	}
	return spec.Source{
		Type: settings.Type, Path: settings.Path, Brokers: settings.Brokers, Topics: settings.Topics,
		TopicPattern: settings.TopicPattern, Address: settings.Address,
		Format: format, Schema: settings.Schema, Changes: settings.Changes,
	}
}

// standIn is a source that gives a test's rows, as a files source reads them.
type standIn struct {
	*trial
	name     string
	settings spec.Source
	table    plan.Table
	env      source.Env
	// isWhole is set for a lookup, which has the rows of the last step that gave any.
	isWhole bool

	wanted []schema.Field
	// read counts the steps whose rows the job has.
	read  int
	files source.Source
}

func (s *standIn) Columns(context.Context) (data, metadata []schema.Field, err error) {
	return s.table.Data, s.table.Metadata, nil
}

func (s *standIn) Resume(_ context.Context, from source.Start) error {
	s.wanted = from.Wanted
	if from.Offset == nil {
		return nil
	}
	return json.Unmarshal(from.Offset, &s.read)
}

func (s *standIn) Plan(ctx context.Context) (*source.Range, error) {
	given := s.Steps[s.step][s.name]
	for step := s.step; s.isWhole && step >= 0 && given.Key == ""; step-- {
		given = s.Steps[step][s.name]
	}
	input := &source.Range{Empty: true}
	if s.read <= s.step && (len(given.Rows) > 0 || given.File != "") {
		var err error
		if input, err = s.open(ctx, given); err != nil {
			return nil, s.job.Blame(given.Key, err)
		}
		s.read = s.step + 1
	}
	input.End, input.Seen, input.Pinned = []byte(strconv.Itoa(s.read)), nil, false
	return input, nil
}

func (s *standIn) open(ctx context.Context, given job.TestRows) (_ *source.Range, err error) {
	settings, fields := s.settings, s.table.Data
	settings.Type, settings.Path = "files", given.File
	format := cmp.Or(decode.FormatOf(spec.Source{Type: "files", Path: given.File}), decode.FormatOf(s.settings))
	if given.File == "" {
		if settings.Path, err = s.write(given); err != nil {
			return nil, err
		}
		format = decode.JSON
	}
	settings.Format = decode.FormatOf(s.settings)
	settings = withFormat(settings, format)
	settings.Start, settings.Folders, settings.Own, settings.S3, settings.OrderedNames = "", nil, nil, nil, false
	if !settings.Changes.HasFormat(spec.DebeziumChanges) {
		settings.Changes = nil
	}
	// A row may give what its source would say about it, such as _offset.
	if settings.Format == decode.JSON && settings.Changes == nil {
		isOwn := func(f schema.Field) bool { return f.Name == "_value" || f.Name == "_rescued" }
		fields = slices.Concat(fields, slices.DeleteFunc(slices.Clone(s.table.Metadata), isOwn))
	}
	settings.Schema = schema.DDL(fields)
	input, opened, err := readFile(ctx, settings, s.env, s.wanted)
	s.files = opened
	return input, err
}

// write saves rows as a file, under a name that shows in a reject.
func (s *standIn) write(given job.TestRows) (path string, err error) {
	var lines bytes.Buffer
	for _, row := range given.Rows {
		var event struct{ Op, Payload json.RawMessage }
		isBareRow := json.Unmarshal(row, &event) == nil && event.Op == nil && event.Payload == nil
		if isBareRow && s.settings.Changes.HasFormat(spec.DebeziumChanges) {
			row = fmt.Appendf(nil, `{"op":"c","after":%s}`, row)
		}
		if s.settings.Format == decode.Binary {
			row = withValueAsBytes(row)
		}
		lines.Write(append(row[:len(row):len(row)], '\n'))
	}
	path = filepath.Join(s.folder, given.Key+".jsonl")
	return path, os.WriteFile(path, lines.Bytes(), 0o600)
}

// withValueAsBytes takes a row's value for its text, or else for its JSON, where the decoder would want base64.
func withValueAsBytes(row json.RawMessage) json.RawMessage {
	var columns map[string]json.RawMessage
	if json.Unmarshal(row, &columns) != nil || columns["value"] == nil || string(columns["value"]) == "null" {
		return row
	}
	text := string(columns["value"])
	_ = json.Unmarshal(columns["value"], &text) // It stays as it is unless it is a string.
	columns["value"], _ = json.Marshal([]byte(text))
	row, _ = json.Marshal(columns)
	return row
}

func (*standIn) Committed(context.Context, json.RawMessage) {}

func (s *standIn) Close() {
	if s.files != nil {
		s.files.Close()
	}
}

// readFile plans all of a file. Those of the wanted columns that it cannot have are null. Close the source when done.
func readFile(
	ctx context.Context, settings spec.Source, env source.Env, wanted []schema.Field,
) (*source.Range, source.Source, error) {
	if _, err := os.Stat(settings.Path); err != nil {
		return nil, nil, failure.Permanent(err)
	}
	opened, err := files.Open(settings, env)
	if err != nil {
		return nil, nil, err
	}
	data, metadata, err := opened.Columns(ctx)
	if err != nil {
		return nil, opened, err
	}
	known := slices.Concat(data, metadata)
	start := source.Start{Wanted: among(wanted, known), Bounded: true, Unlimited: true}
	if err := opened.Resume(ctx, start); err != nil {
		return nil, opened, err
	}
	input, err := opened.Plan(ctx)
	if err != nil || input.Empty {
		return input, opened, err
	}
	newReader := input.NewReader
	input.NewReader = func() source.Reader { return &widening{newReader(), known, wanted} }
	return input, opened, nil
}

func among(wanted, known []schema.Field) []schema.Field {
	return slices.DeleteFunc(slices.Clone(wanted), func(f schema.Field) bool { return schema.Index(known, f.Name) < 0 })
}

// widening adds to a reader's blocks the wanted columns that it does not know.
type widening struct {
	source.Reader
	known, wanted []schema.Field
}

func (w *widening) Decode(ctx context.Context) (*source.Block, error) {
	block, err := w.Reader.Decode(ctx)
	return w.widen(block, w.wanted), err
}

func (w *widening) Narrow(ctx context.Context, wanted []schema.Field) (*source.Block, error) {
	block, err := w.Reader.(source.Narrower).Narrow(ctx, among(wanted, w.known))
	return w.widen(block, wanted), err
}

func (w *widening) widen(block *source.Block, wanted []schema.Field) *source.Block {
	if block == nil {
		return nil
	}
	wide := *block
	wide.Columns = source.Project(among(wanted, w.known), block.Columns, len(block.Records), wanted)
	return &wide
}

package infer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"lakehouse.example/ingest/internal/connector/files"
	"lakehouse.example/ingest/internal/format/csvscan"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
)

func (d *draft) findFormat(ctx context.Context) error {
	s := &d.Source
	if s.Format == "" && s.SchemaFile != "" {
		s.Format = decode.Protobuf
		if slices.Contains([]string{".avsc", ".json"}, strings.ToLower(filepath.Ext(s.SchemaFile))) {
			s.Format = decode.Avro
		}
	}
	switch {
	case s.SchemaRegistry != nil:
		return d.findRegisteredFormat(ctx)
	case s.Type == "kafka":
		return d.findTopicFormat(ctx)
	}
	isTable, err := isDeltaTable(ctx, s.Path)
	if isTable || err != nil {
		s.Type = "delta"
		return err
	}
	return d.findFileFormat(ctx)
}

func isDeltaTable(ctx context.Context, path string) (bool, error) {
	if !storage.IsCloud(path) {
		// A bad pattern is the files source's to report.
		commits, _ := filepath.Glob(filepath.Join(path, "_delta_log", "*.json"))
		return len(commits) > 0, nil
	}
	store, err := storage.Open(ctx, path)
	if err != nil {
		return false, err
	}
	for _, err := range store.List(ctx, "_delta_log/", "") {
		return err == nil, err
	}
	return false, nil
}

var dataExtension = regexp.MustCompile(`(?i)^\.(jsonl?|ndjson|[ct]sv|parquet|avro)$`)

func (d *draft) findFileFormat(ctx context.Context) error {
	s := &d.Source
	glimpse, err := files.Peek(ctx, *s)
	if err != nil {
		return err
	}
	d.folders = glimpse.Folders
	d.besideInput = glimpse.Folder && strings.HasPrefix(d.Folder+"/", s.Path+"/")
	isData := dataExtension.MatchString(glimpse.Extension)
	if d.besideInput && glimpse.Extension != "" || glimpse.Folder && glimpse.Mixed && isData {
		s.Path = strings.TrimSuffix(s.Path, "/") + "/**/*" + glimpse.Extension + "*"
		d.pathNote = "Files of other kinds are left out."
	}
	switch {
	case bytes.HasPrefix(glimpse.Head, []byte("PAR1")):
		s.Format = cmp.Or(s.Format, decode.Parquet)
	case bytes.HasPrefix(glimpse.Head, []byte("Obj\x01")):
		s.Format = cmp.Or(s.Format, decode.Avro)
	case s.Format != decode.Protobuf && s.Format != decode.Binary:
		encoding, err := htmlindex.Get(cmp.Or(s.Encoding, "utf-8"))
		if err != nil {
			return failure.Permanentf(
				"--encoding %q is unknown; common ones are windows-1252, iso-8859-2 and shift_jis", s.Encoding)
		}
		// What cannot be decoded is replaced.
		head, _, _ := transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), glimpse.Head)
		if s.Format == "" && isData && strings.HasSuffix(strings.ToLower(glimpse.Extension), "sv") {
			s.Format = decode.CSV
		}
		d.findTextFormat(bytes.ReplaceAll(head, []byte("\r"), []byte("\n")), glimpse.Whole)
	}
	return nil
}

// jsonStart allows for a few broken lines at the top.
var jsonStart = regexp.MustCompile(`^(?:\s*\[)?\s*\{|^(?:.*\n+){1,3}\{"`)

func (d *draft) findTextFormat(head []byte, whole bool) {
	s, shape := &d.Source, csvscan.GuessShape(head, whole)
	switch {
	case s.Format != "":
	case jsonStart.Match(head):
		s.Format = decode.JSON
	case shape.Width > 1 && !isLog(head):
		s.Format = decode.CSV
	default:
		s.Format = decode.Text
	}
	if s.Format != decode.CSV {
		return
	}
	if shape.Backslashes {
		s.Escape = `\`
	}
	if s.Type == "files" && shape.Commented {
		s.Comment, s.Quote, s.NullValue = "#", new(""), "-"
	}
	if s.Type == "files" && shape.Header != nil {
		for _, name := range shape.Header {
			if name != "" && schema.Index(d.columns, name) < 0 {
				d.columns = append(d.columns, schema.Field{Name: name, Type: schema.Of(schema.String)})
			}
		}
		return
	}
	for place := range shape.Width {
		d.columns = append(d.columns, schema.Field{Name: fmt.Sprintf("c%d", place+1), Type: schema.Of(schema.String)})
	}
	s.Delimiter = string(shape.Delimiter)
	d.schemaNotes = append(d.schemaNotes, "There is no header, so name the columns here.")
	if s.Type == "files" {
		s.Header = new(false)
	}
}

func (d *draft) findTopicFormat(ctx context.Context) error {
	const enough = 50
	if d.Source.SchemaFile != "" || d.Source.Format == decode.Binary {
		return nil
	}
	asText := d.Source
	asText.Format = decode.Text
	var values [][]byte
	err := readRaw(ctx, asText, func(value []byte) {
		if len(values) < enough && len(value) > 0 {
			values = append(values, bytes.Clone(value))
		}
	})
	binary := slices.DeleteFunc(slices.Clone(values), func(value []byte) bool {
		return utf8.Valid(value) && !bytes.ContainsFunc(value, func(r rune) bool { return r < '\t' })
	})
	switch {
	case err != nil:
		return err
	case len(values) == 0:
		return failure.Permanentf("topic %q has no records to learn from; try again when it has, "+
			"or give a file of them", d.Source.Topics[0])
	case 2*len(binary) > len(values) && binary[0][0] == 0:
		return failure.Permanentf("the records seem to start with a schema id; " +
			"name their registry with --schema-registry URL")
	case 2*len(binary) > len(values):
		return failure.Permanentf("the records are not text; for Avro or Protobuf, give their schema with " +
			"--schema-file FILE or --schema-registry URL, or keep their bytes with --format binary")
	}
	d.findTextFormat(bytes.Join(values, []byte("\n")), true)
	return nil
}

// findRegisteredFormat offers each format in turn, until the topic's subject agrees.
func (d *draft) findRegisteredFormat(ctx context.Context) error {
	if d.Source.Format != "" {
		return nil
	}
	for _, d.Source.Format = range []string{decode.Avro, decode.Protobuf} {
		opened, err := openers["kafka"](d.Source, quiet)
		if err != nil {
			return err
		}
		_, _, err = opened.Columns(ctx)
		opened.Close()
		setting, ok := errors.AsType[*failure.SettingError](err)
		if !ok || setting.Key != "format" {
			return err
		}
	}
	d.Source.Format = decode.JSON
	return nil
}

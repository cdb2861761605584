package infer

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/debezium"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/format/registry"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// events is what a sample holds of Debezium's.
type events struct {
	count, others int
	// described is the last schema that came with one, and rows the shape of the rows in those without.
	described []byte
	rows      shape
}

func (e *events) add(record []byte) {
	described, payload, isWrapped := debezium.Unwrap(record)
	members := maps.Collect(jsonscan.Items(payload))
	if !isEnvelope(func(name string) bool { return members[name] != nil }) {
		e.others++
		return
	}
	e.count++
	if isWrapped && described[0] == '{' {
		e.described = append(e.described[:0], described...)
	} else if after := members["after"]; after != nil {
		e.rows.addJSON(after, 0)
	}
}

func isEnvelope(has func(name string) bool) bool {
	return has("op") && has("source") && (has("after") || has("before"))
}

// findChanges makes the source one with changes if the sample is Debezium's events, and then finds their rows' schema.
func (d *draft) findChanges(ctx context.Context) (err error) {
	var columns []schema.Field
	switch d.Source.Format {
	case decode.JSON:
		columns, err = d.rowOfJSONEvents(ctx)
	case decode.Avro:
		columns, err = d.rowOfAvroEvents(ctx)
	}
	switch {
	case err != nil:
		return err
	case columns == nil && d.Key != nil:
		return failure.Permanentf("--key is for Debezium's events, and the sample is something else")
	case columns == nil:
		return nil
	}
	key, err := d.findKey(ctx, columns)
	d.Source.Changes = &spec.Changes{Format: spec.DebeziumChanges, Key: key}
	return err
}

func (d *draft) rowOfJSONEvents(ctx context.Context) (columns []schema.Field, err error) {
	var sample events
	err = readRaw(ctx, d.Source, func(record []byte) {
		// A few records show that a sample is something else.
		if sample.count > 0 || sample.others < 100 {
			sample.add(unframed(record))
		}
	})
	switch {
	case err != nil || sample.count <= sample.others:
		return nil, err
	case sample.described != nil:
		columns, err = debezium.ColumnsOf(sample.described)
	case len(sample.rows.fields) == 0:
		err = failure.Permanentf("the sample holds Debezium's events, but none with a row; try again when it does")
	default:
		columns, err = d.columnsOfShape(&sample.rows)
		d.schemaNotes = append(d.schemaNotes,
			"These events come without their schema, so decimals show as base64, and dates and times as numbers.",
			"Declare those as the database does, such as DECIMAL(12,2), DATE or TIMESTAMP_NTZ.")
	}
	d.Source.Schema = schema.DDL(columns)
	return columns, failure.Permanent(err)
}

func (d *draft) rowOfAvroEvents(ctx context.Context) ([]schema.Field, error) {
	opened, err := openers[d.Source.Type](d.Source, quiet)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	fields, _, err := opened.Columns(ctx)
	after := schema.Index(fields, "after")
	if err != nil || after < 0 || !isEnvelope(func(name string) bool { return schema.Index(fields, name) >= 0 }) {
		return nil, err
	}
	return fields[after].Type.Fields, nil
}

// findKey takes the user's word, or the names in the messages' keys, or else a column named id.
func (d *draft) findKey(ctx context.Context, columns []schema.Field) (key []string, err error) {
	if d.Key != nil {
		return d.Key, nil
	}
	if d.Source.Type == "kafka" {
		if key, err = d.namesInMessageKey(ctx); err != nil {
			return nil, err
		}
	}
	isUnknown := func(name string) bool { return schema.Index(columns, name) < 0 }
	switch {
	case key != nil && !slices.ContainsFunc(key, isUnknown):
		return key, nil
	case isUnknown("id"):
		return nil, failure.Permanentf("the sample holds Debezium's events, and does not say which of %s "+
			"are the table's primary key; name them with --key", strings.Join(schema.Names(columns), ", "))
	default:
		d.keyNote = "Chosen by its name. It must be the table's primary key."
		return []string{columns[schema.Index(columns, "id")].Name}, nil
	}
}

func (d *draft) namesInMessageKey(ctx context.Context) (names []string, err error) {
	var key []byte
	raw := d.Source
	raw.Format, raw.Schema, raw.SchemaFile, raw.SchemaRegistry = decode.Binary, "", "", nil
	err = read(ctx, raw, func(_, metadata []schema.Field) []schema.Field {
		return []schema.Field{metadata[schema.Index(metadata, "_key")]}
	}, func(block *source.Block) {
		for row := 0; row < len(block.Records) && len(key) == 0; row++ {
			key = bytes.Clone(block.Columns[0].BytesAt(row))
		}
	})
	if err != nil {
		return nil, err
	}
	if d.Source.SchemaRegistry != nil && registry.IsFramed(key) {
		schemas, err := registry.New(*d.Source.SchemaRegistry, registry.Options{Format: d.Source.Format, Connect: true})
		if err != nil {
			return nil, err
		}
		// A key that cannot be read leaves the other ways to find its columns.
		key, _ = schemas.AppendJSON(ctx, nil, registry.Record{Topic: d.Source.Topics[0], IsKey: true, Value: key})
	}
	_, payload, _ := debezium.Unwrap(key)
	for name := range jsonscan.Items(payload) {
		names = append(names, name)
	}
	return names, nil
}

func list(names []string) string {
	items := make([]string, len(names))
	for i, name := range names {
		items[i] = scalar(name)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (d *draft) writeChanges(p *page) {
	p.linef("  changes:\n    format: debezium")
	if key := list(d.Source.Changes.Key); d.keyNote == "" {
		p.linef("    key: %s", key)
	} else {
		p.linef("    key: %s  # %s", key, d.keyNote)
	}
}

// mirrorKey returns the key's columns under the names that the sink gives them.
func (d *draft) mirrorKey() (names []string) {
	for _, name := range d.Source.Changes.Key {
		names = append(names, notInDelta.ReplaceAllString(name, "_"))
	}
	return names
}

package kafka

import (
	"slices"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// layout holds the places of the columns that make each part of a message. headers and timestamp have at most one.
type layout struct{ key, value, headers, timestamp []int }

func checkFormat(settings spec.Sink) error {
	needsRegistry := settings.Format == "avro" || settings.Format == "protobuf"
	switch {
	case !needsRegistry && !slices.Contains([]string{"", "json", "binary"}, settings.Format):
		return failure.Settingf("format", "format is json, avro, protobuf or binary")
	case needsRegistry && settings.SchemaRegistry == nil:
		return failure.Settingf("format", "format: %s needs a schema_registry", settings.Format)
	case !needsRegistry && settings.SchemaRegistry != nil:
		return failure.Settingf("schema_registry", "schema_registry is for format: avro or protobuf")
	case settings.Message != "" && settings.Format != "protobuf":
		return failure.Settingf("message", "message is for format: protobuf")
	}
	return nil
}

func newLayout(settings spec.Sink, columns []schema.Field) (l layout, err error) {
	isRaw := settings.Format == "binary"
	for _, part := range []struct {
		places  *[]int
		setting string
		names   []string
		// sparkName is the column that Spark's sink takes for the part.
		sparkName string
	}{
		{&l.key, "message_key", settings.MessageKey, "key"},
		{&l.headers, "message_headers", optional(settings.MessageHeaders), "headers"},
		{&l.timestamp, "message_timestamp", optional(settings.MessageTimestamp), ""},
		{&l.value, "message_value", settings.MessageValue, ""},
	} {
		if isRaw && part.names == nil && schema.Index(columns, part.sparkName) >= 0 {
			part.names = []string{part.sparkName}
		}
		if *part.places, err = placesOf(columns, part.setting, part.names); err != nil {
			return l, err
		}
	}
	if l.value == nil {
		l.value = l.rest(len(columns), isRaw)
	}
	return l, l.checkTypes(columns, isRaw)
}

func optional(name string) []string {
	if name == "" {
		return nil
	}
	return []string{name}
}

func placesOf(columns []schema.Field, setting string, names []string) (places []int, err error) {
	for _, name := range names {
		at := schema.Index(columns, name)
		if at < 0 {
			return nil, failure.Settingf(setting, "%s names %s, which the query does not select%s",
				setting, name, suggest.Hint(name, schema.Names(columns)))
		}
		places = append(places, at)
	}
	return places, nil
}

// rest returns the columns that are the value by default. A record repeats its key and time, and raw bytes cannot.
func (l layout) rest(count int, isRaw bool) (places []int) {
	apart := l.headers
	if isRaw {
		apart = slices.Concat(l.key, l.headers, l.timestamp)
	}
	for place := range count {
		if !slices.Contains(apart, place) {
			places = append(places, place)
		}
	}
	return places
}

func (l layout) checkTypes(columns []schema.Field, isRaw bool) error {
	value := pick(columns, l.value)
	headers := pick(columns, l.headers)
	timestamp := pick(columns, l.timestamp)
	switch {
	case isRaw && (len(value) != 1 || !isBytes(value[0].Type)):
		return failure.Settingf("format", "format: binary writes one STRING or BINARY column as the value, and that "+
			"would be (%s); select only it beside the key and headers, or name it in message_value", schema.DDL(value))
	case len(value) == 0 && len(headers) > 0:
		return failure.Settingf("message_headers", "no column is left for the message's value; select one")
	case len(headers) > 0 && !isHeaders(headers[0].Type):
		return failure.Settingf("message_headers", "the column of headers is %s; make it an "+
			"ARRAY<STRUCT<key: STRING, value: BINARY>> or a MAP<STRING, STRING>", schema.DDL(headers))
	case len(timestamp) > 0 && timestamp[0].Type.Kind != schema.Timestamp:
		return failure.Settingf("message_timestamp", "the column is %s; CAST it to TIMESTAMP", schema.DDL(timestamp))
	}
	return nil
}

func isBytes(t schema.Type) bool { return t.Kind == schema.String || t.Kind == schema.Binary }

func isHeaders(t schema.Type) bool {
	if t.Kind == schema.Array && t.Element().Kind == schema.Struct {
		t = t.Element()
		// A struct in the other order would swap the two without a word.
		if schema.Index(t.Fields, "value") == 0 {
			return false
		}
	} else if t.Kind != schema.Map {
		return false
	}
	return len(t.Fields) == 2 && t.Fields[0].Type.Kind == schema.String && isBytes(t.Fields[1].Type)
}

func pick[T any](all []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = all[place]
	}
	return picked
}

package debezium

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// The places of the fields that are read of an event, and of its source.
const (
	opField = iota
	sourceField
	beforeField
	afterField
	schemaField
	payloadField
)

const (
	timeField = iota
	lsnField
	fileField
	posField
	commitLSNField
	changeLSNField
)

// envelopeFields are all text, since connectors differ in what they put under one name.
var envelopeFields = func() []schema.Field {
	fields := textFields("op", "source", "before", "after", "schema", "payload")
	fields[sourceField].Type = schema.StructOf(
		textFields("ts_ms", "lsn", "file", "pos", "commit_lsn", "change_lsn")...)
	return fields
}()

func textFields(names ...string) (fields []schema.Field) {
	for _, name := range names {
		fields = append(fields, schema.Field{Name: name, Type: schema.Of(schema.String)})
	}
	return fields
}

// envelope is the event being read.
type envelope struct {
	reader  *Reader
	scanner *jsonscan.Scanner
	// fields follow envelopeFields, and hold one row.
	fields []*column.Vector
	// text is the event without its schema, and layout says how its rows are read.
	text   []byte
	layout *layout

	// The row in after has gone to the reader's columns, and the key in before to its key, unless they have a fault.
	after                   []byte
	hasBefore               bool
	afterFault, beforeFault error
	schema, payload         []byte

	// wrapper is all that came before the payload of the last event with a schema, and wrapped is its layout.
	wrapper []byte
	wrapped *layout
}

func (e *envelope) init(r *Reader) {
	e.reader, e.fields = r, column.NewAll(envelopeFields)
	e.scanner = jsonscan.New(envelopeFields, envelopeFields, cell.Options{})
	e.scanner.Delegate(e.readBefore, beforeField)
	e.scanner.Delegate(e.readAfter, afterField)
	for index, place := range map[int]*[]byte{schemaField: &e.schema, payloadField: &e.payload} {
		e.scanner.Convert(func(v *column.Vector, value []byte) error {
			*place = value
			v.AppendNull()
			return nil
		}, index)
	}
}

// read decodes an event, and reports whether it is null.
func (e *envelope) read(event []byte) (bool, error) {
	if e.wrapped != nil && bytes.HasPrefix(event, e.wrapper) {
		rest, err := e.scan(event[len(e.wrapper):], e.wrapped)
		if err == nil && string(rest) == "}" {
			return false, nil
		}
	}
	rest, err := e.scan(event, e.reader.layouts.bare)
	switch {
	case err != nil && isNull(event):
		return true, nil
	case err != nil || len(rest) > 0:
		return false, cmp.Or(jsonscan.Check(event), notAnEvent(err))
	case len(e.operation()) > 0 || e.after != nil:
		return false, nil
	case e.payload != nil:
		return false, e.readPayload(event)
	default:
		_, payload, isWrapped := Unwrap(event)
		return isWrapped && isNull(payload), nil
	}
}

func (e *envelope) readPayload(event []byte) error {
	described, err := e.reader.layouts.ofEvent(e.schema)
	if err != nil {
		return err
	}
	// It lies in the scanner's copy of the event, if that made one, which the next scan overwrites.
	payload := bytes.Clone(e.payload)
	unclosed := bytes.TrimSpace(bytes.TrimSuffix(bytes.TrimSpace(event), []byte("}")))
	wrapper, isLast := bytes.CutSuffix(unclosed, payload)
	if isLast && bytes.HasSuffix(bytes.TrimSpace(wrapper), []byte(`"payload":`)) {
		e.wrapper, e.wrapped = append(e.wrapper[:0], wrapper...), described
	}
	_, err = e.scan(payload, described)
	return notAnEvent(err)
}

// scan reads the object that starts text, and returns what follows it.
func (e *envelope) scan(text []byte, described *layout) (rest []byte, err error) {
	e.forget()
	if e.after != nil {
		truncate(e.reader.data, e.reader.rows)
	}
	e.after, e.hasBefore, e.schema, e.payload, e.layout = nil, false, nil, nil, described
	length, err := e.scanner.AppendLeading(e.fields, 0, text)
	e.text = text[:length]
	return bytes.TrimSpace(text[length:]), err
}

// forget makes the envelope that of no event.
func (e *envelope) forget() { column.ResetAll(e.fields) }

func (e *envelope) readAfter(v *column.Vector, text []byte) (length int, err error) {
	v.AppendNull()
	if e.after != nil {
		truncate(e.reader.data, e.reader.rows)
	}
	length, e.afterFault, err = readRow(e.layout.rows, e.reader.data, e.reader.rows, text)
	e.after = text[:length]
	return length, err
}

func (e *envelope) readBefore(v *column.Vector, text []byte) (length int, err error) {
	v.AppendNull()
	column.ResetAll(e.reader.key)
	e.hasBefore = true
	length, e.beforeFault, err = readRow(e.layout.keys, e.reader.key, 0, text)
	return length, err
}

var errSyntax = errors.New("it is not valid JSON")

// readRow returns the row's fault apart from any of syntax, since the operation may not need the row.
func readRow(rows *jsonscan.Scanner, columns []*column.Vector, row int, text []byte) (length int, fault, err error) {
	length, fault = rows.AppendLeading(columns, row, text)
	if fault == nil {
		return length, nil, nil
	}
	if text[0] == '"' {
		fault = errors.New("the row is text and not an object, as MongoDB's connector sends it; " +
			"have the connector flatten its events, and use sequence_by and delete_when")
	}
	length, isValid := jsonscan.ValidPrefix(text)
	if !isValid {
		return 0, nil, errSyntax
	}
	return length, fault, nil
}

func (e *envelope) operation() []byte { return textOf(e.fields[opField]) }

// source returns a field of the event's source, which is empty if there is none.
func (e *envelope) source(field int) []byte { return textOf(e.fields[sourceField].Children[field]) }

func textOf(v *column.Vector) []byte {
	if v.Len == 0 {
		return nil
	}
	return v.BytesAt(0)
}

// checkNoChange accepts an event without op if it is a heartbeat, a transaction's marker or a change of schema.
func (e *envelope) checkNoChange() error {
	members := map[string]string{}
	for name, value := range jsonscan.Items(e.text) {
		members[name] = string(value)
	}
	has := func(name string) bool { return members[name] != "" }
	isHeartbeat := len(members) == 1 && has("ts_ms")
	isMarker := has("id") && has("event_count") && (members["status"] == `"BEGIN"` || members["status"] == `"END"`)
	isDefinition := has("source") && (has("ddl") || has("tableChanges"))
	if e.after == nil && !e.hasBefore && (isHeartbeat || isMarker || isDefinition) {
		return nil
	}
	return notAnEvent(errors.New("it has no op"))
}

func notAnEvent(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("the record is no Debezium event: %w; if it is a flattened one, "+
		"remove changes.format and use sequence_by and delete_when", cause)
}

// Unwrap splits JSON that has just a schema and a payload. Any other is all payload.
func Unwrap(text []byte) (schema, payload []byte, isWrapped bool) {
	for name, value := range jsonscan.Items(text) {
		switch name {
		case "schema":
			schema = value
		case "payload":
			payload = value
		default:
			return nil, text, false
		}
	}
	if schema == nil || payload == nil {
		return nil, text, false
	}
	return schema, payload, true
}

package debezium

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/value/schema"
)

// connectSchema is a type as Kafka Connect's JSON converter writes it. A nil one is unknown.
type connectSchema struct {
	Type string `json:"type"`
	// Name says what the values mean, and Field is the name that they go by in a struct.
	Name       string            `json:"name"`
	Field      string            `json:"field"`
	Parameters map[string]string `json:"parameters"`
	Fields     []*connectSchema  `json:"fields"`
	Items      *connectSchema    `json:"items"`
	Values     *connectSchema    `json:"values"`
}

func parseSchema(text []byte) (*connectSchema, error) {
	var parsed connectSchema
	if err := json.Unmarshal(text, &parsed); err != nil {
		return nil, fmt.Errorf("the record's schema is not one of Kafka Connect's: %w", err)
	}
	return &parsed, nil
}

// row returns the schema of the rows in an event.
func (s *connectSchema) row() *connectSchema { return cmp.Or(s.field("after"), s.field("before")) }

func (s *connectSchema) field(name string) (found *connectSchema) {
	if s == nil {
		return nil
	}
	for _, field := range s.Fields {
		if field != nil && (field.Field == name || found == nil && strings.EqualFold(field.Field, name)) {
			found = field
		}
	}
	return found
}

func (s *connectSchema) element() *connectSchema {
	if s == nil {
		return nil
	}
	return cmp.Or(s.Items, s.Values)
}

// meaning is what a named type's values stand for.
type meaning struct {
	what what
	unit time.Duration
}

type what int

const (
	itself what = iota
	aDecimal
	aDate
	// aTimestamp has no zone, and anInstant is text with one.
	aTimestamp
	anInstant
	aTimeOfDay
	// aDocument is JSON as text.
	aDocument
)

const variableScale = "io.debezium.data.VariableScaleDecimal"

var meanings = map[string]meaning{
	"org.apache.kafka.connect.data.Decimal":   {what: aDecimal},
	"org.apache.kafka.connect.data.Date":      {what: aDate},
	"org.apache.kafka.connect.data.Timestamp": {aTimestamp, time.Millisecond},
	"org.apache.kafka.connect.data.Time":      {aTimeOfDay, time.Millisecond},
	variableScale:                             {what: aDecimal},
	"io.debezium.data.Json":                   {what: aDocument},
	"io.debezium.time.Date":                   {what: aDate},
	"io.debezium.time.Timestamp":              {aTimestamp, time.Millisecond},
	"io.debezium.time.MicroTimestamp":         {aTimestamp, time.Microsecond},
	"io.debezium.time.NanoTimestamp":          {aTimestamp, time.Nanosecond},
	"io.debezium.time.ZonedTimestamp":         {what: anInstant},
	"io.debezium.time.Time":                   {aTimeOfDay, time.Millisecond},
	"io.debezium.time.MicroTime":              {aTimeOfDay, time.Microsecond},
	"io.debezium.time.NanoTime":               {aTimeOfDay, time.Nanosecond},
}

func (s *connectSchema) meaning() meaning {
	if s == nil {
		return meaning{}
	}
	return meanings[s.Name]
}

// scale is a decimal's, or noScale.
func (s *connectSchema) scale() int {
	scale, err := strconv.Atoi(s.Parameters["scale"])
	if err != nil {
		return noScale
	}
	return scale
}

// ColumnsOf returns those of the rows in an event that has the given schema.
func ColumnsOf(eventSchema []byte) ([]schema.Field, error) {
	parsed, err := parseSchema(eventSchema)
	if err != nil {
		return nil, err
	}
	row := parsed.row().columnType()
	if row.Kind != schema.Struct {
		return nil, errors.New("it is not the schema of Debezium's events, since it has no row in after")
	}
	return row.Fields, nil
}

var columnKinds = map[string]schema.Kind{
	"boolean": schema.Boolean, "int8": schema.Byte, "int16": schema.Short, "int32": schema.Int, "int64": schema.Long,
	"float": schema.Float, "double": schema.Double, "bytes": schema.Binary,
}

var kindsByMeaning = map[what]schema.Kind{
	aDate: schema.Date, aTimestamp: schema.TimestampNTZ, anInstant: schema.Timestamp, aTimeOfDay: schema.String,
	aDocument: schema.String,
}

func (s *connectSchema) columnType() schema.Type {
	text := schema.Of(schema.String)
	switch what := s.meaning().what; {
	case s == nil:
		return text
	case what == aDecimal:
		return s.decimalType()
	case what != itself:
		return schema.Of(kindsByMeaning[what])
	case s.Type == "array":
		return schema.ArrayOf(s.Items.columnType())
	case s.Type == "map":
		return schema.MapOf(text, s.Values.columnType())
	case s.Type == "struct" && len(s.Fields) > 0:
		var fields []schema.Field
		for _, field := range s.Fields {
			if field != nil {
				fields = append(fields, schema.Field{Name: field.Field, Type: field.columnType()})
			}
		}
		return schema.StructOf(fields...)
	default:
		return schema.Of(cmp.Or(columnKinds[s.Type], schema.String))
	}
}

// decimalType gives a NUMERIC without bounds the type that Spark does, and one that no DECIMAL holds is text.
func (s *connectSchema) decimalType() schema.Type {
	const sparksScale = 18
	if s.Name == variableScale {
		return schema.DecimalOf(schema.MaxPrecision, sparksScale)
	}
	precision, err := strconv.Atoi(s.Parameters["connect.decimal.precision"])
	if err != nil {
		precision = schema.MaxPrecision
	}
	scale := s.scale()
	if scale < 0 || scale > precision || precision < 1 || precision > schema.MaxPrecision {
		return schema.Of(schema.String)
	}
	return schema.DecimalOf(precision, scale)
}

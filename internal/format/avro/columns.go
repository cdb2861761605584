package avro

import (
	"fmt"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/value/schema"
)

// valueColumn holds the whole of a message that is no record.
const valueColumn = "value"

// Fields returns the columns, with the types that Spark gives them. A record inside itself is a STRING of JSON.
func (s *Schema) Fields() []schema.Field {
	t := typeOf(s, nil)
	if t.Kind != schema.Struct {
		return []schema.Field{{Name: valueColumn, Type: t}}
	}
	return t.Fields
}

var columnKinds = map[kind]schema.Kind{
	booleanKind: schema.Boolean, intKind: schema.Int, longKind: schema.Long,
	floatKind: schema.Float, doubleKind: schema.Double, bytesKind: schema.Binary, fixedKind: schema.Binary,
	stringKind: schema.String, enumKind: schema.String, nullKind: schema.String,
}

// timeType is a logical type that counts units since 1970.
type timeType struct {
	stored kind
	column schema.Kind
	unit   time.Duration
}

var timeTypes = map[string]timeType{
	"date":                   {intKind, schema.Date, 24 * time.Hour},
	"timestamp-millis":       {longKind, schema.Timestamp, time.Millisecond},
	"timestamp-micros":       {longKind, schema.Timestamp, time.Microsecond},
	"timestamp-nanos":        {longKind, schema.Timestamp, time.Nanosecond},
	"local-timestamp-millis": {longKind, schema.TimestampNTZ, time.Millisecond},
	"local-timestamp-micros": {longKind, schema.TimestampNTZ, time.Microsecond},
	"local-timestamp-nanos":  {longKind, schema.TimestampNTZ, time.Nanosecond},
}

func typeOf(s *Schema, inside []*Schema) schema.Type {
	text := schema.Of(schema.String)
	switch {
	case s.kind == recordKind && (len(s.fields) == 0 || slices.Contains(inside, s)):
		return text
	case s.kind == recordKind:
		var fields []schema.Field
		for _, f := range s.fields {
			fields = append(fields, schema.Field{Name: f.name, Type: typeOf(f.schema, append(inside, s))})
		}
		return schema.StructOf(fields...)
	case s.kind == arrayKind:
		return schema.ArrayOf(typeOf(s.items, inside))
	case s.kind == mapKind:
		return schema.MapOf(text, typeOf(s.items, inside))
	case s.kind == unionKind:
		return typeOfUnion(s, inside)
	case s.logical == "decimal" && s.precision > schema.MaxPrecision:
		return text
	case s.logical == "decimal":
		return schema.DecimalOf(s.precision, s.scale)
	case timeTypes[s.logical].unit != 0:
		return schema.Of(timeTypes[s.logical].column)
	default:
		return schema.Of(columnKinds[s.kind])
	}
}

func typeOfUnion(union *Schema, inside []*Schema) schema.Type {
	var members []schema.Field
	for i, member := range union.members() {
		members = append(members, schema.Field{Name: memberName(i), Type: typeOf(member, inside)})
	}
	switch {
	case union.hasMembers():
		return schema.StructOf(members...)
	case len(members) == 0:
		return schema.Of(schema.String)
	default:
		return slices.MaxFunc(members, func(a, b schema.Field) int { return int(a.Type.Kind) - int(b.Type.Kind) }).Type
	}
}

func memberName(index int) string { return fmt.Sprintf("member%d", index) }

// members returns a union's branches but null, or any other type itself.
func (s *Schema) members() []*Schema {
	if s.kind != unionKind {
		return []*Schema{s}
	}
	return slices.DeleteFunc(slices.Clone(s.branches), func(branch *Schema) bool { return branch.kind == nullKind })
}

// hasMembers reports whether a type is read as a struct with a field for each branch.
// A union is, unless its branches, null aside, are one type or widen to one.
func (s *Schema) hasMembers() bool {
	members := s.members()
	allAre := func(narrow, wide kind) bool {
		return !slices.ContainsFunc(members, func(m *Schema) bool {
			return m.logical != "" || m.kind != narrow && m.kind != wide
		})
	}
	return len(members) > 1 && !allAre(intKind, longKind) && !allAre(floatKind, doubleKind)
}

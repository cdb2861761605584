package txlog

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// shape maps a Go type of an action to a column of a checkpoint. The JSON tags
// give the names, so the two forms of the log cannot drift apart.
type shape struct {
	schema.Type
	members []member
}

type member struct {
	shape
	index []int
	// optional members are null when they are zero.
	optional bool
}

var scalarKinds = map[reflect.Kind]schema.Kind{
	reflect.Bool: schema.Boolean, reflect.Int32: schema.Int, reflect.Int64: schema.Long, reflect.String: schema.String,
}

func shapeOf(t reflect.Type) shape {
	text := schema.Of(schema.String)
	switch t.Kind() {
	case reflect.Pointer:
		return shapeOf(t.Elem())
	case reflect.Map:
		return shape{Type: schema.MapOf(text, text)}
	case reflect.Slice:
		return shape{Type: schema.ArrayOf(text)}
	case reflect.Struct:
		s := shape{Type: schema.StructOf()}
		for _, field := range reflect.VisibleFields(t) {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if !field.Anonymous && name != "commitInfo" {
				m := member{shapeOf(field.Type), field.Index, options != ""}
				s.Fields = append(s.Fields, schema.Field{Name: name, Type: m.Type})
				s.members = append(s.members, m)
			}
		}
		return s
	default:
		return shape{Type: schema.Of(scalarKinds[t.Kind()])}
	}
}

// read sets the zero value to from a row of v.
func (s *shape) read(to reflect.Value, v *column.Vector, row int) {
	if v.IsNull(row) {
		return
	}
	if to.Kind() == reflect.Pointer {
		to.Set(reflect.New(to.Type().Elem()))
		to = to.Elem()
	}
	switch s.Kind {
	case schema.Struct:
		s.readMembers(to, v.Children, row)
	case schema.Map:
		start, end := v.Span(row)
		if start < end {
			entries := make(map[string]string, end-start)
			for i := start; i < end; i++ {
				entries[string(v.Children[0].BytesAt(i))] = string(v.Children[1].BytesAt(i))
			}
			to.Set(reflect.ValueOf(entries))
		}
	case schema.Array:
		var elements []string
		for i, end := v.Span(row); i < end; i++ {
			elements = append(elements, string(v.Children[0].BytesAt(i)))
		}
		to.Set(reflect.ValueOf(elements))
	case schema.String:
		to.SetString(string(v.BytesAt(row)))
	case schema.Boolean:
		to.SetBool(v.IsTrue(row))
	default:
		to.SetInt(v.Ints[row])
	}
}

func (s *shape) readMembers(to reflect.Value, vectors []*column.Vector, row int) {
	for i := range s.members {
		s.members[i].read(to.FieldByIndex(s.members[i].index), vectors[i], row)
	}
}

// write adds from to v. Fields of a struct beyond the shape's own are left to the caller.
func (s *shape) write(v *column.Vector, from reflect.Value) {
	from = reflect.Indirect(from)
	switch s.Kind {
	case schema.Struct:
		s.writeMembers(v.Children, from)
		v.CloseStruct()
	case schema.Map:
		entries := from.Convert(reflect.TypeFor[map[string]string]()).Interface().(map[string]string)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			v.Children[0].AppendString(key)
			if entries[key] == "" && from.Type() == reflect.TypeFor[PartitionValues]() {
				v.Children[1].AppendNull()
			} else {
				v.Children[1].AppendString(entries[key])
			}
		}
		v.CloseList()
	case schema.Array:
		for i := range from.Len() {
			v.Children[0].AppendString(from.Index(i).String())
		}
		v.CloseList()
	case schema.String:
		v.AppendString(from.String())
	case schema.Boolean:
		v.AppendBool(from.Bool())
	default:
		v.AppendInt(from.Int())
	}
}

func (s *shape) writeMembers(vectors []*column.Vector, from reflect.Value) {
	for i := range s.members {
		value := from.FieldByIndex(s.members[i].index)
		if s.members[i].optional && value.IsZero() {
			vectors[i].AppendNull()
		} else {
			s.members[i].write(vectors[i], value)
		}
	}
}

// withAddFields returns a checkpoint's columns with more fields at the end of add, and the place of add.
func (s *shape) withAddFields(extra ...schema.Field) (fields []schema.Field, add int) {
	fields = slices.Clone(s.Fields)
	add = schema.Index(s.Fields, "add")
	fields[add].Type = schema.StructOf(slices.Concat(fields[add].Type.Fields, extra)...)
	return fields, add
}

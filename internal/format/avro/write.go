package avro

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/format/fit"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Appender encodes one value of a vector. An error names the column that does not fit.
type Appender = func(dst []byte, v *column.Vector, row int) ([]byte, error)

// Encoding says how values are written. The zero Encoding writes a value exactly, or refuses it.
type Encoding struct {
	// RoundsTimes lets a time lose the digits that its logical type lacks, as in Spark.
	RoundsTimes bool
}

// Appender writes values of one type in a schema. Fields go by name, and of a union it uses the first branch
// that holds each value.
func (e Encoding) Appender(s *Schema, from schema.Type) (Appender, error) {
	appendValue, err := e.valueAppender(s, from)
	null := slices.IndexFunc(s.branches, func(branch *Schema) bool { return branch.kind == nullKind })
	return func(dst []byte, v *column.Vector, row int) ([]byte, error) {
		switch {
		case !v.IsNull(row):
			return appendValue(dst, v, row)
		case null >= 0:
			return binary.AppendVarint(dst, int64(null)), nil
		case s.kind == nullKind:
			return dst, nil
		default:
			return dst, fit.ErrNull
		}
	}, err
}

// valueAppender is for values that are not null.
func (e Encoding) valueAppender(s *Schema, from schema.Type) (Appender, error) {
	switch {
	case from.Kind == schema.Null && (s.kind == unionKind || s.kind == nullKind):
		return nil, nil
	case s.hasMembers() && isMembers(from, len(s.members())):
		return e.memberAppender(s, from.Fields)
	case s.kind == unionKind:
		return e.branchAppender(s, from)
	case s.kind == recordKind && from.Kind == schema.Struct:
		return e.recordAppender(s, from.Fields)
	case s.kind == arrayKind && from.Kind == schema.Array,
		s.kind == mapKind && from.Kind == schema.Map && from.Fields[0].Type.Kind == schema.String:
		return e.blockAppender(s.items, from)
	}
	appendFlat := e.flatAppender(s, from.Kind)
	if appendFlat == nil {
		return nil, fit.TypeError(from, s.String())
	}
	return func(dst []byte, v *column.Vector, row int) ([]byte, error) {
		dst, fits := appendFlat(dst, v, row)
		if !fits {
			return dst, fit.ValueError(v, row, s.String())
		}
		return dst, nil
	}, nil
}

func (e Encoding) branchAppender(union *Schema, from schema.Type) (Appender, error) {
	choices := make([]Appender, len(union.branches))
	unfit := fit.TypeError(from, union.String())
	for i, branch := range union.branches {
		appendValue, err := e.valueAppender(branch, from)
		if err == nil {
			choices[i], unfit = appendValue, nil
		} else if unfit != nil && branch.kind == recordKind && from.Kind == schema.Struct {
			unfit = err
		}
	}
	return func(dst []byte, v *column.Vector, row int) (out []byte, err error) {
		for i, appendValue := range choices {
			if appendValue == nil {
				continue
			}
			if out, err = appendValue(binary.AppendVarint(dst, int64(i)), v, row); err == nil {
				break
			}
		}
		return out, err
	}, unfit
}

// isMembers reports whether t is the struct that a union of so many types is read as.
func isMembers(t schema.Type, count int) bool {
	for i, field := range t.Fields {
		if field.Name != memberName(i) {
			return false
		}
	}
	return len(t.Fields) == count
}

// memberAppender writes the first member that is not null.
func (e Encoding) memberAppender(union *Schema, columns []schema.Field) (Appender, error) {
	members := union.members()
	appenders := make([]Appender, len(members))
	for i, member := range members {
		var err error
		if appenders[i], err = e.Appender(member, columns[i].Type); err != nil {
			return nil, fit.InColumn(columns[i].Name, err)
		}
	}
	appendNull, _ := e.Appender(union, schema.Of(schema.Null))
	return func(dst []byte, v *column.Vector, row int) ([]byte, error) {
		for i, child := range v.Children {
			if !child.IsNull(row) {
				branch := slices.Index(union.branches, members[i])
				return appenders[i](binary.AppendVarint(dst, int64(branch)), child, row)
			}
		}
		return appendNull(dst, v.Children[0], row)
	}, nil
}

func (e Encoding) recordAppender(record *Schema, columns []schema.Field) (Appender, error) {
	// A field has either a column and its appender, or a default.
	type source struct {
		place    int
		append   Appender
		fallback []byte
	}
	sources := make([]source, len(record.fields))
	taken := make([]bool, len(columns))
	for i, f := range record.fields {
		s := source{place: schema.Index(columns, f.name)}
		var err error
		if s.place >= 0 {
			taken[s.place] = true
			s.append, err = e.Appender(f.schema, columns[s.place].Type)
		} else {
			s.fallback, err = f.encodedDefault()
		}
		if err != nil {
			return nil, fit.InColumn(f.name, err)
		}
		sources[i] = s
	}
	return func(dst []byte, v *column.Vector, row int) (_ []byte, err error) {
		for _, s := range sources {
			if s.append == nil {
				dst = append(dst, s.fallback...)
			} else if dst, err = s.append(dst, v.Children[s.place], row); err != nil {
				return dst, fit.InColumn(columns[s.place].Name, err)
			}
		}
		return dst, nil
	}, fit.CheckCovered(columns, taken)
}

// encodedDefault is what a field holds when there is no column for it: its default, or else null.
func (f field) encodedDefault() ([]byte, error) {
	value := f.fallback
	if !value.Exists() {
		value = gjson.Parse("null")
	}
	encoded, ok := appendDefault(nil, f.schema, value, 0)
	if !ok {
		return nil, errors.New("the query does not select it, and the schema gives it no default")
	}
	return encoded, nil
}

// blockAppender writes an array or a map.
func (e Encoding) blockAppender(items *Schema, from schema.Type) (Appender, error) {
	last := len(from.Fields) - 1
	appendItem, err := e.Appender(items, from.Fields[last].Type)
	return func(dst []byte, v *column.Vector, row int) (_ []byte, err error) {
		start, end := v.Span(row)
		if end > start {
			dst = binary.AppendVarint(dst, int64(end-start))
		}
		for i := start; i < end && err == nil; i++ {
			if from.Kind == schema.Map {
				dst = appendSized(dst, v.Children[0].BytesAt(i))
			}
			dst, err = appendItem(dst, v.Children[last], i)
		}
		return append(dst, 0), err
	}, err
}

package encode

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func compileAvro(text string, references []reference, columns []schema.Field) (appender, error) {
	names := avroNames{}
	for _, used := range references {
		if _, err := names.parse(used.text); err != nil {
			return nil, fmt.Errorf("its reference %s: %w", used.name, err)
		}
	}
	root, err := names.parse(text)
	if err != nil {
		return nil, err
	}
	return root.appender(schema.StructOf(columns...))
}

// appender writes a column as t. Of a union it uses the first branch that holds each value.
func (t *avroType) appender(from schema.Type) (appender, error) {
	if t.Type != union {
		appendValue, err := t.valueAppender(from)
		return func(dst []byte, v *column.Vector, row int) ([]byte, error) {
			if v.IsNull(row) {
				return dst, errNull
			}
			return appendValue(dst, v, row)
		}, err
	}
	null := slices.IndexFunc(t.branches, func(branch *avroType) bool { return branch.Type == "null" })
	choices, unfit := make([]appender, len(t.branches)), mismatch(from, t.String())
	fits := from.Kind == schema.Null
	for i, branch := range t.branches {
		appendValue, err := branch.valueAppender(from)
		if err == nil {
			choices[i], fits = appendValue, true
		} else if branch.Type == "record" && from.Kind == schema.Struct {
			unfit = err
		}
	}
	if !fits {
		return nil, unfit
	}
	return func(dst []byte, v *column.Vector, row int) (out []byte, err error) {
		if v.IsNull(row) {
			if null < 0 {
				return dst, errNull
			}
			return binary.AppendVarint(dst, int64(null)), nil
		}
		for i, appendValue := range choices {
			if appendValue == nil {
				continue
			}
			if out, err = appendValue(binary.AppendVarint(dst, int64(i)), v, row); err == nil {
				break
			}
		}
		return out, err
	}, nil
}

// valueAppender is for values that are not null.
func (t *avroType) valueAppender(from schema.Type) (appender, error) {
	switch {
	case t.Type == "record" && from.Kind == schema.Struct:
		return t.recordAppender(from.Fields)
	case t.Type == "array" && from.Kind == schema.Array:
		return t.Items.blockAppender(from)
	case t.Type == "map" && from.Kind == schema.Map && from.Fields[0].Type.Kind == schema.String:
		return t.Values.blockAppender(from)
	}
	appendFlat := t.flatAppender(from.Kind)
	if appendFlat == nil {
		return nil, mismatch(from, t.String())
	}
	return func(dst []byte, v *column.Vector, row int) ([]byte, error) {
		dst, fits := appendFlat(dst, v, row)
		if !fits {
			return dst, misfit(v, row, t.String())
		}
		return dst, nil
	}, nil
}

func (t *avroType) recordAppender(columns []schema.Field) (appender, error) {
	// A field has either a column and its appender, or a default.
	type source struct {
		place    int
		append   appender
		fallback []byte
	}
	sources, taken := make([]source, len(t.Fields)), make([]bool, len(columns))
	for i, field := range t.Fields {
		s := source{place: schema.Index(columns, field.Name)}
		var err error
		if s.place >= 0 {
			taken[s.place] = true
			s.append, err = field.Type.appender(columns[s.place].Type)
		} else {
			s.fallback, err = field.fallback()
		}
		if err != nil {
			return nil, inColumn(field.Name, err)
		}
		sources[i] = s
	}
	return func(dst []byte, v *column.Vector, row int) (_ []byte, err error) {
		for _, s := range sources {
			if s.append == nil {
				dst = append(dst, s.fallback...)
			} else if dst, err = s.append(dst, v.Children[s.place], row); err != nil {
				return dst, inColumn(columns[s.place].Name, err)
			}
		}
		return dst, nil
	}, checkCovered(columns, taken)
}

// blockAppender writes an array or a map whose items are of the type t.
func (t *avroType) blockAppender(from schema.Type) (appender, error) {
	last := len(from.Fields) - 1
	appendItem, err := t.appender(from.Fields[last].Type)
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

// fallback encodes what a field holds when there is no column for it: its default, or else null.
func (f avroField) fallback() ([]byte, error) {
	value := f.Default
	if value == nil {
		value = json.RawMessage("null")
	}
	encoded, ok := f.Type.appendDefault(nil, string(value))
	if !ok {
		return nil, errors.New("the query does not select it, and the schema gives it no plain default")
	}
	return encoded, nil
}

// appendDefault knows the defaults that are one value, or empty.
func (t *avroType) appendDefault(dst []byte, value string) (_ []byte, ok bool) {
	var text string
	isText := value[0] == '"' && json.Unmarshal([]byte(value), &text) == nil
	whole, notWhole := strconv.ParseInt(value, 10, 64)
	number, notNumber := strconv.ParseFloat(value, 64)
	switch t.Type {
	case union:
		for i, branch := range t.branches {
			if encoded, ok := branch.appendDefault(binary.AppendVarint(dst, int64(i)), value); ok {
				return encoded, true
			}
		}
	case "null":
		return dst, value == "null"
	case "boolean":
		at := slices.Index([]string{"false", "true"}, value)
		return append(dst, byte(at)), at >= 0
	case "int", "long":
		return binary.AppendVarint(dst, whole), notWhole == nil
	case "float":
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(number))), notNumber == nil
	case "double":
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(number)), notNumber == nil
	case "string":
		return appendSized(dst, []byte(text)), isText
	case "enum":
		at := slices.Index(t.Symbols, text)
		return binary.AppendVarint(dst, int64(at)), at >= 0
	case "array", "map", "bytes":
		return append(dst, 0), value == "[]" || value == "{}" || value == `""`
	}
	return dst, false
}

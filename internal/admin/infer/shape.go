package infer

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	// An object with more names than mostFields is a map. The record itself keeps mostColumns.
	mostFields  = 100
	mostColumns = 1000
	deepest     = 16
)

// form is a set of the ways in which values were written.
type form uint8

const (
	object form = 1 << iota
	array
	quoted
	number
	boolean
	// csvCell may stand for any plain type.
	csvCell
)

// shape is all that the sample holds at one place in its records.
type shape struct {
	name  string
	forms form
	// values are the plain ones, without quotes.
	values  [][]byte
	fields  []*shape
	byName  map[string]*shape
	element *shape
}

// field ignores letter case and outer spaces, as the decoders do.
func (s *shape) field(name string) *shape {
	name = strings.TrimSpace(name)
	key := strings.ToLower(name)
	if found := s.byName[key]; found != nil {
		return found
	}
	added := &shape{name: name}
	if s.byName == nil {
		s.byName = map[string]*shape{}
	}
	if name != "" && len(s.fields) < mostColumns {
		s.fields, s.byName[key] = append(s.fields, added), added
	}
	return added
}

func (s *shape) addJSON(value []byte, depth int) {
	switch first := value[0]; {
	case first == 'n':
	case first == 't' || first == 'f':
		s.forms |= boolean
	case first == '"':
		s.forms, s.values = s.forms|quoted, append(s.values, jsonscan.Unquote(value))
	case depth == deepest:
		s.forms |= quoted
	case first == '{':
		s.forms |= object
		for name, member := range jsonscan.Items(value) {
			s.field(name).addJSON(member, depth+1)
		}
	case first == '[':
		if s.forms |= array; s.element == nil {
			s.element = &shape{name: s.name}
		}
		for _, element := range jsonscan.Items(value) {
			s.element.addJSON(element, depth+1)
		}
	default:
		s.forms, s.values = s.forms|number, append(s.values, bytes.Clone(value))
	}
}

// leaves lists the places under s that hold plain values.
func (s *shape) leaves() (all []*shape) {
	for _, field := range s.fields {
		if field.forms == object {
			all = append(all, field.leaves()...)
		} else if len(field.values) > 0 {
			all = append(all, field)
		}
	}
	return all
}

// typeOf gives STRING, which takes any value, to a place whose values differ in kind.
func (r *reading) typeOf(s *shape) schema.Type {
	text := schema.Of(schema.String)
	switch {
	case s.forms == object && len(s.fields) > mostFields:
		return schema.MapOf(text, text)
	case s.forms == object && len(s.fields) > 0:
		return schema.StructOf(r.fieldsOf(s)...)
	case s.forms == array:
		return schema.ArrayOf(r.typeOf(s.element))
	case s.forms == boolean:
		return schema.Of(schema.Boolean)
	case s.forms&(object|array|boolean) != 0:
		return text
	default:
		return r.plainType(s)
	}
}

func (r *reading) fieldsOf(s *shape) (fields []schema.Field) {
	for _, field := range s.fields {
		fields = append(fields, schema.Field{Name: field.name, Type: r.typeOf(field)})
	}
	return fields
}

func (d *draft) findSchema(ctx context.Context) (err error) {
	var root shape
	switch d.Source.Format {
	case decode.JSON:
		err = readRaw(ctx, d.Source, func(record []byte) {
			if record[0] == 0 {
				record = record[len("\x00 id "):]
			}
			root.addJSON(record[bytes.IndexByte(record, '{'):], 0)
		})
	case decode.CSV:
		err = d.readCells(ctx, &root)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	if len(root.fields) == 0 {
		return failure.Permanentf("the sample holds no %s record with a field; if it is something else, set --format", d.Source.Format)
	}
	r, err := d.settleSpellings(root.leaves())
	if err != nil {
		return err
	}
	d.Source.Schema = schema.DDL(decode.WithFolders(r.fieldsOf(&root), d.folders))
	return nil
}

func (d *draft) readCells(ctx context.Context, root *shape) error {
	if len(d.columns) == 0 {
		return nil
	}
	asText := d.Source
	asText.Schema = schema.DDL(d.columns)
	for _, field := range d.columns {
		root.field(field.Name).forms = csvCell
	}
	return read(ctx, asText, func(data, _ []schema.Field) []schema.Field { return data }, func(block *source.Block) {
		for i, place := range root.fields {
			for row := range block.Records {
				// The decoder takes these for nulls in any column but one of text.
				if text := bytes.TrimSpace(block.Columns[i].BytesAt(row)); !slices.Contains([]string{"", "NULL", "null", `\N`}, string(text)) {
					place.values = append(place.values, bytes.Clone(text))
				}
			}
		}
	})
}

package infer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/words"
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
	values [][]byte
	// others counts the values that are not plain, and firstOther shows one.
	others     int
	firstOther string
	fields     []*shape
	byName     map[string]*shape
	element    *shape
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
	if strings.IndexByte("tf{[", value[0]) >= 0 {
		s.others++
		if s.others == 1 {
			s.firstOther = cell.Excerpt(value)
		}
	}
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
		s.forms |= array
		if s.element == nil {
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

// oddities returns a comment for each place under s that is a STRING, though most of its values are numbers.
func (r *reading) oddities(s *shape, path string) (notes []string) {
	for _, field := range s.fields {
		notes = append(notes, r.oddities(field, strings.TrimPrefix(path+"."+field.name, "."))...)
	}
	if s.element != nil {
		notes = append(notes, r.oddities(s.element, path)...)
	}
	mayBeNumbers := s.forms&(number|csvCell) != 0 || moneyName.MatchString(spaced(s.name))
	if !mayBeNumbers || len(s.values) == 0 || r.typeOf(s).Kind != schema.String {
		return notes
	}
	odd, shown := s.others, s.firstOther
	for _, value := range s.values {
		if !r.holdsNumbers([][]byte{value}) {
			odd, shown = odd+1, cmp.Or(shown, cell.Excerpt(value))
		}
	}
	all := len(s.values) + s.others
	if odd > 0 && 2*odd <= all {
		notes = append(notes, fmt.Sprintf("%q is a STRING because of %q; %s of its %s values are numbers.",
			path, shown, words.Number(int64(all-odd)), words.Number(int64(all))))
	}
	return notes
}

func (r *reading) fieldsOf(s *shape) (fields []schema.Field) {
	for _, field := range s.fields {
		fields = append(fields, schema.Field{Name: field.name, Type: r.typeOf(field)})
	}
	return fields
}

func (d *draft) findSchema(ctx context.Context) (err error) {
	if d.Source.Changes != nil {
		return nil
	}
	var root shape
	switch d.Source.Format {
	case decode.JSON:
		err = readRaw(ctx, d.Source, func(record []byte) { root.addJSON(unframed(record), 0) })
	case decode.CSV:
		err = d.readCells(ctx, &root)
	case decode.Text:
		if len(d.folders) > 0 {
			line := []schema.Field{{Name: "value", Type: schema.Of(schema.String)}}
			d.Source.Schema = schema.DDL(decode.WithFolders(line, d.folders))
		}
		return nil
	default:
		return nil
	}
	if err != nil {
		return err
	}
	if len(root.fields) == 0 {
		return failure.Permanentf("the sample holds no %s record with a field; if it is something else, set --format",
			d.Source.Format)
	}
	columns, err := d.columnsOfShape(&root)
	d.Source.Schema = schema.DDL(decode.WithFolders(columns, d.folders))
	return err
}

func (d *draft) columnsOfShape(root *shape) ([]schema.Field, error) {
	r, err := d.settleSpellings(root.leaves())
	if err != nil {
		return nil, err
	}
	d.schemaNotes = append(d.schemaNotes, r.oddities(root, "")...)
	return r.fieldsOf(root), nil
}

// unframed returns a valid record of JSON without a registry's frame, whose id may hold a brace.
func unframed(record []byte) []byte {
	switch record[0] {
	case 0:
		record = record[len("\x00 id "):]
	case 1:
		record = record[1+len(uuid.UUID{}):]
	}
	return record[bytes.IndexByte(record, '{'):]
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
	all := func(data, _ []schema.Field) []schema.Field { return data }
	return read(ctx, asText, all, func(block *source.Block) {
		for i, place := range root.fields {
			for row := range block.Records {
				// The decoder takes the first four for nulls, and skips the header where it comes again,
				// in any column but one of text.
				text := bytes.TrimSpace(block.Columns[i].BytesAt(row))
				if !slices.Contains([]string{"", "NULL", "null", `\N`, place.name}, string(text)) {
					place.values = append(place.values, bytes.Clone(text))
				}
			}
		}
	})
}

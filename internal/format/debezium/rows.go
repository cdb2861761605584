package debezium

import (
	"bytes"
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// mostLayouts bounds the memory for input whose schema is ever new.
const mostLayouts = 256

// layout decodes the rows of one schema: whole, or only their keys.
type layout struct{ rows, keys *jsonscan.Scanner }

// layouts holds one for each schema that has come, by its text.
type layouts struct {
	table          *Table
	wanted         []schema.Field
	bare           *layout
	events, byKeys map[string]*layout
}

func newLayouts(t *Table, wanted []schema.Field) layouts {
	l := layouts{table: t, wanted: wanted, events: map[string]*layout{}, byKeys: map[string]*layout{}}
	l.bare = l.build(nil)
	return l
}

func (l *layouts) ofEvent(text []byte) (*layout, error) {
	return l.find(l.events, text, (*connectSchema).row)
}

func (l *layouts) ofKey(text []byte) (*jsonscan.Scanner, error) {
	found, err := l.find(l.byKeys, text, func(key *connectSchema) *connectSchema {
		if key.Type == "struct" {
			return key
		}
		key.Field = l.table.Key[0].Name
		return &connectSchema{Fields: []*connectSchema{key}}
	})
	if err != nil {
		return nil, err
	}
	return found.keys, nil
}

func (l *layouts) find(
	known map[string]*layout, text []byte, rowOf func(*connectSchema) *connectSchema,
) (*layout, error) {
	if text == nil {
		return l.bare, nil
	}
	if found := known[string(text)]; found != nil {
		return found, nil
	}
	parsed, err := parseSchema(text)
	if err != nil {
		return nil, err
	}
	if len(known) == mostLayouts {
		clear(known)
	}
	built := l.build(rowOf(parsed))
	known[string(text)] = built
	return built, nil
}

// build takes nil for rows without a schema.
func (l *layouts) build(row *connectSchema) *layout {
	return &layout{rows: l.table.newScanner(l.wanted, row), keys: l.table.newScanner(l.table.Key, row)}
}

func (t *Table) newScanner(wanted []schema.Field, row *connectSchema) *jsonscan.Scanner {
	c := &converter{table: t, cells: cell.Parser{Options: t.Cells}}
	c.scanner = jsonscan.New(t.Columns, wanted, t.Cells)
	for i, field := range wanted {
		c.install(field.Name, field.Type, row.field(field.Name), []int{i})
	}
	return c.scanner
}

// converter reads the values that Debezium does not write as JSON usually has them.
type converter struct {
	table   *Table
	scanner *jsonscan.Scanner
	cells   cell.Parser
	// bytes and text are scratch space.
	bytes, text []byte
}

type conversion = func(v *column.Vector, value []byte) error

// install takes over the values at indexes, or inside them, which belong to the named column.
func (c *converter) install(name string, t schema.Type, sent *connectSchema, indexes []int) {
	for i, field := range t.Fields {
		inner := sent.field(field.Name)
		if t.Kind != schema.Struct {
			inner = sent.element()
		}
		if t.Kind != schema.Map || i > 0 {
			c.install(name, field.Type, inner, append(slices.Clip(indexes), i))
		}
	}
	if convert := c.conversionFor(name, t.Kind, sent); convert != nil {
		c.scanner.Convert(convert, indexes...)
	}
}

// conversionFor returns nil for values that need none.
func (c *converter) conversionFor(name string, kind schema.Kind, sent *connectSchema) conversion {
	isTimestamp := kind == schema.Timestamp || kind == schema.TimestampNTZ
	isTime := isTimestamp || kind == schema.Date
	meaning := sent.meaning()
	switch {
	case kind == schema.Boolean:
		return c.boolean
	case kind == schema.Variant && meaning.what == aDocument:
		return c.document
	case kind == schema.Variant:
		return c.scanner.AppendValue // Unlike the scanner's own way, it leaves a NULL of the database one of SQL.
	case meaning.what == aDecimal && (kind.IsNumeric() || kind == schema.String):
		return c.decimalOfScale(sent.scale())
	case meaning.what == aDate && (isTime || kind == schema.String):
		return c.date
	case meaning.what == aTimestamp && (isTime || kind == schema.String):
		return c.timestampIn(meaning.unit)
	case meaning.what == aTimeOfDay && (kind == schema.String || kind == schema.Time):
		return c.timeOfDayIn(meaning.unit)
	case sent != nil && isTime:
		return c.timeAsText
	case sent != nil:
		return nil
	case kind == schema.Decimal:
		return c.bareDecimal
	case kind == schema.Date:
		return c.date
	case isTimestamp:
		return c.bareTimestamp(name, cmp.Or(c.table.timeUnits[name], c.cells.EpochUnit))
	default:
		return nil
	}
}

// boolean also takes MySQL's BOOLEAN, which is a number.
func (c *converter) boolean(v *column.Vector, value []byte) error {
	switch string(value) {
	case "true", "1":
		v.AppendBool(true)
	case "false", "0":
		v.AppendBool(false)
	default:
		return c.scanner.AppendValue(v, value)
	}
	return nil
}

// document reads a JSON column, which comes as text.
func (c *converter) document(v *column.Vector, value []byte) error {
	if value[0] != '"' {
		return c.scanner.AppendValue(v, value)
	}
	text := jsonscan.Unquote(value)
	if bytes.Equal(text, c.table.placeholder.bytes) {
		return c.scanner.AppendValue(v, value)
	}
	return c.cells.Append(v, text)
}

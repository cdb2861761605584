package sql

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/schema"
)

var typeNames = map[string]schema.Kind{
	"VOID": schema.Null, "BOOLEAN": schema.Boolean, "TINYINT": schema.Byte, "BYTE": schema.Byte,
	"SMALLINT": schema.Short, "SHORT": schema.Short, "INT": schema.Int, "INTEGER": schema.Int,
	"BIGINT": schema.Long, "LONG": schema.Long, "FLOAT": schema.Float, "REAL": schema.Float, "DOUBLE": schema.Double,
	"DECIMAL": schema.Decimal, "DEC": schema.Decimal, "NUMERIC": schema.Decimal,
	"STRING": schema.String, "VARCHAR": schema.String, "CHAR": schema.String, "CHARACTER": schema.String,
	"BINARY": schema.Binary, "DATE": schema.Date, "TIMESTAMP": schema.Timestamp, "TIMESTAMP_LTZ": schema.Timestamp,
	"TIMESTAMP_NTZ": schema.TimestampNTZ, "TIME": schema.Time, "INTERVAL": schema.DayTimeInterval,
	"VARIANT": schema.Variant, "ARRAY": schema.Array, "MAP": schema.Map, "STRUCT": schema.Struct,
}

// foreignTypes gives the nearest type for those that are not supported, or belong to other dialects.
var foreignTypes = map[string]string{
	"JSON": "VARIANT", "TEXT": "STRING", "UUID": "STRING",
	"GEOMETRY": "BINARY", "GEOGRAPHY": "BINARY", "DATETIME": "TIMESTAMP",
}

func (p *parser) dataType() schema.Type {
	defer p.nest()()
	if !isName(p.peek(0)) {
		p.unexpected("a type")
	}
	t := p.take()
	kind, known := typeNames[strings.ToUpper(t.text)]
	switch {
	case foreignTypes[t.key] != "":
		p.failf(t.pos, "the type %s is not supported: use %s", t.key, foreignTypes[t.key])
	case !known:
		p.failf(t.pos, "unknown type %q%s", t.text, suggest.Hint(t.text, slices.Sorted(maps.Keys(typeNames))))
	case kind == schema.Decimal:
		return p.decimalType(t.pos)
	case kind == schema.Time:
		return p.timeType(t.pos)
	case kind == schema.DayTimeInterval:
		return p.intervalType()
	case kind.IsNested():
		return p.nestedType(kind)
	case kind == schema.String && p.at("("):
		parenthesized(p, p.size)
	case kind == schema.Timestamp && p.accept("WITHOUT", "TIME", "ZONE"):
		kind = schema.TimestampNTZ
	}
	return schema.Of(kind)
}

func (p *parser) size() int {
	size, err := strconv.Atoi(p.peek(0).text)
	if err != nil || p.peek(0).kind != numberToken {
		p.unexpected("a whole number")
	}
	p.take()
	return size
}

func (p *parser) decimalType(pos Pos) schema.Type {
	if !p.accept("(") {
		return schema.DecimalOf(10, 0)
	}
	t := schema.DecimalOf(p.size(), 0)
	if p.accept(",") {
		t.Scale = p.size()
	}
	p.expect(")")
	if t.Precision < 1 || t.Precision > schema.MaxPrecision || t.Scale > t.Precision {
		p.failf(pos, "%s is not a type: the precision is 1 to %d, and the scale at most the precision",
			t, schema.MaxPrecision)
	}
	return t
}

func (p *parser) timeType(pos Pos) schema.Type {
	t := schema.TimeOf(schema.TimeDigits)
	if p.accept("(") {
		t.Precision = p.size()
		p.expect(")")
	}
	if t.Precision > schema.TimeDigits {
		p.failf(pos, "%s is not a type: it has at most %d digits after the seconds", t, schema.TimeDigits)
	}
	p.accept("WITHOUT", "TIME", "ZONE")
	return t
}

func (p *parser) nestedType(kind schema.Kind) (t schema.Type) {
	if kind == schema.Struct && (p.accept("<>") || p.accept("<", ">")) {
		return schema.StructOf()
	}
	p.expect("<")
	switch kind {
	case schema.Array:
		t = schema.ArrayOf(p.dataType())
	case schema.Map:
		key := p.dataType()
		p.expect(",")
		t = schema.MapOf(key, p.dataType())
	default:
		t = schema.StructOf(p.fields()...)
	}
	p.expect(">")
	return t
}

func (p *parser) fields() []schema.Field {
	seen := map[string]bool{}
	return list(p, func() schema.Field {
		pos, field := p.pos(), schema.Field{Name: p.name()}
		folded := strings.ToLower(field.Name)
		if seen[folded] {
			p.failf(pos, "the name %q is used twice; letter case does not tell names apart", field.Name)
		}
		seen[folded] = true
		p.accept(":")
		field.Type = p.dataType()
		field.NotNull = p.accept("NOT", "NULL")
		if p.accept("COMMENT") {
			p.text()
		}
		return field
	})
}

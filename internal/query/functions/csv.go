package functions

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// csvReader reads one line by the rules of Spark's from_csv, which are not those of a CSV source:
// a backslash escapes, nothing is guessed, and a bad cell is null.
type csvReader struct {
	formatOptions
	separator, null []byte
	quote, escape   byte
	// cell is the one in hand. Unless it was quoted, an empty one is null.
	cell   []byte
	quoted bool
}

func defaultCSVReader(n *expr.Node) *csvReader {
	return &csvReader{formatOptions: defaultOptions(n), separator: []byte{','}, quote: '"', escape: '\\'}
}

func newCSVReader(n *expr.Node) (*csvReader, error) {
	r := defaultCSVReader(n)
	return r, readOptions(n, 2, r.set)
}

func (r *csvReader) set(name, value string) error {
	key := strings.ToLower(name)
	switch key {
	case "sep", "delimiter":
		r.separator = []byte(strings.ReplaceAll(value, `\t`, "\t"))
		if value == "" {
			return fmt.Errorf("the option %s cannot be empty", name)
		}
	case "quote", "escape":
		if len(value) != 1 {
			return fmt.Errorf("%s = %q is not supported: give one ASCII character", name, value)
		}
		if key == "quote" {
			r.quote = value[0]
		} else {
			r.escape = value[0]
		}
	case "nullvalue":
		r.null = []byte(value)
	default:
		return r.formatOptions.set(name, value, "sep, quote, escape, nullValue")
	}
	return nil
}

func typeFromCSV(b *expr.Binding, n *expr.Node) *expr.Node {
	fields, err := sql.ParseSchema(b.ConstantText(n, 1, "the schema"))
	if err != nil {
		return b.Failf(n.Args[1].Pos, "in the schema of from_csv: %v", err)
	}
	for _, field := range fields {
		kind := field.Type.Kind
		if kind.IsNested() || kind.IsInterval() || kind == schema.Time || kind == schema.Null {
			return b.Failf(n.Args[1].Pos, "%s is not supported in from_csv: read %s as a STRING",
				field.Type, field.Name)
		}
	}
	r, err := newCSVReader(n)
	if err != nil {
		return b.Failf(n.Args[2].Pos, "%v", err)
	}
	return r.typeRecord(b, n, schema.StructOf(fields...))
}

func fromCSV(n *expr.Node) expr.RowFunc {
	r := must(newCSVReader(n))
	r.trimsCorrupt = true
	return r.readRecords(n.Type, "CSV", func(schema.Type) recordReader { return r.appendLine })
}

func (r *csvReader) appendLine(v *column.Vector, rest []byte) bool {
	fits, more := true, len(rest) > 0
	for _, field := range v.Children {
		fits = fits && more
		if more {
			rest, more = r.nextCell(rest)
			if (len(r.cell) > 0 || r.quoted) && !bytes.Equal(r.cell, r.null) {
				fits = r.appendCell(field) && fits
			}
		}
		field.AppendNulls(v.Len + 1 - field.Len)
	}
	v.CloseStruct()
	return fits && !more
}

// nextCell sets r.cell, and returns what follows its separator, if it has one.
func (r *csvReader) nextCell(text []byte) (rest []byte, more bool) {
	r.cell = r.cell[:0]
	r.quoted = len(text) > 0 && text[0] == r.quote
	if r.quoted {
		text = r.unquote(text[1:])
	}
	plain, rest, more := bytes.Cut(text, r.separator)
	r.cell = append(r.cell, plain...)
	return rest, more
}

// unquote reads up to the closing quote. If the cell goes on after that, its quotes are part of it.
func (r *csvReader) unquote(text []byte) (rest []byte) {
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == r.escape && i+1 < len(text) && (text[i+1] == r.quote || text[i+1] == r.escape):
			i++
		case c == r.quote:
			rest = bytes.TrimLeft(text[i+1:], " ")
			if len(rest) == 0 || bytes.HasPrefix(rest, r.separator) {
				return rest
			}
			r.cell = slices.Insert(r.cell, 0, r.quote)
			return text[i:]
		}
		r.cell = append(r.cell, text[i])
	}
	return nil
}

// appendCell adds r.cell to v, if it is of v's type.
func (r *csvReader) appendCell(v *column.Vector) bool {
	t := &v.Type
	switch v.Layout {
	case column.BytesLayout:
		v.AppendBytes(r.cell)
		return true
	case column.DecimalLayout:
		digits := slices.DeleteFunc(asciiDigits(r.cell), func(c byte) bool { return c == ',' })
		value, ok := decimal.Parse(digits, t.Precision, t.Scale)
		if ok {
			v.AppendDecimal(value)
		}
		return ok
	case column.FloatLayout:
		value, ok := r.float(t.Kind)
		if ok {
			v.AppendFloat(value)
		}
		return ok
	default:
		value, ok := r.whole(t.Kind)
		if ok {
			v.AppendInt(value)
		}
		return ok
	}
}

func (r *csvReader) float(kind schema.Kind) (float64, bool) {
	value, ok := readFloat(r.cell, kind)
	word := bytes.TrimLeft(datetime.TrimBlanks(r.cell), "+-")
	if ok && !isFinite(value) && word[0] > '9' {
		// Unlike a cast, it minds the letter case of these words.
		ok = string(word) == "NaN" || string(word) == "Infinity" || string(word) == "Inf" && math.IsInf(value, 0)
	}
	return value, ok
}

func (r *csvReader) whole(kind schema.Kind) (int64, bool) {
	text := r.cell
	switch {
	case kind == schema.Boolean:
		isTrue := bytes.EqualFold(text, []byte("true"))
		return bit(isTrue), isTrue || bytes.EqualFold(text, []byte("false"))
	case kind.IsIntegral():
		value, err := strconv.ParseInt(string(asciiDigits(text)), 10, bitSize(kind))
		return value, err == nil
	case kind == schema.Date && r.date != nil:
		return r.date.ParseDate(text)
	case kind == schema.Date:
		return datetime.ParseDate(text)
	case kind == schema.Timestamp && r.timestamp != nil:
		return r.timestamp.Parse(text, r.zone)
	case kind == schema.Timestamp:
		return datetime.ParseTimestamp(text, r.zone)
	case r.ntz != nil:
		return r.ntz.ParseNTZ(text)
	default:
		value, ok := datetime.ParseTimestampNTZ(text)
		return value, ok && !datetime.HasZone(text)
	}
}

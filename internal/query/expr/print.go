package expr

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/variant"
)

// String returns n as Spark SQL, with every cast written out. Checkpoints keep
// these strings, so a change to their form makes old checkpoints not fit.
func (n *Node) String() string { return string(n.appendSQL(nil)) }

func (n *Node) appendSQL(dst []byte) []byte {
	arg := func(dst []byte, i int) []byte {
		if i == 1 && n.Function != nil && n.Function.HasKey && n.Args[i].Value != nil {
			return fmt.Appendf(dst, "<key %.8x>", sha256.Sum256(n.Args[i].appendSQL(nil)))
		}
		return n.Args[i].appendSQL(dst)
	}
	last := len(n.Args) - 1
	switch n.Op {
	case opColumn:
		return append(dst, n.name...)
	case opVariable:
		return append(dst, schema.QuoteName(n.name)...)
	case opConstant:
		return appendValue(dst, n.Value, 0)
	case opField:
		return append(append(arg(dst, 0), '.'), schema.QuoteName(n.name)...)
	case opLambda:
		return arg(append(appendList(append(dst, '('), 0, last, arg), ") -> "...), last)
	case "cast", "try_cast":
		return fmt.Appendf(arg(fmt.Appendf(dst, "%s(", strings.ToUpper(n.Op)), 0), " AS %s)", TypeName(n.Type))
	case "timestampadd", "timestampdiff":
		unit, _ := n.Args[0].Text()
		return append(appendList(fmt.Appendf(dst, "%s(%s, ", n.Op, unit), 1, len(n.Args), arg), ')')
	default:
		return appendOperation(dst, n.Op, len(n.Args), arg)
	}
}

// argPrinter appends one argument of an operation.
type argPrinter func(dst []byte, i int) []byte

func appendList(dst []byte, start, end int, arg argPrinter) []byte {
	for i := start; i < end; i++ {
		if i > start {
			dst = append(dst, ", "...)
		}
		dst = arg(dst, i)
	}
	return dst
}

var (
	prefixes = map[string]string{"not": "(NOT ", "negative": "(- ", "positive": "(+ ", "~": "(~"}
	suffixes = map[string]string{"isnull": " IS NULL)", "isnotnull": " IS NOT NULL)"}
	infixes  = map[string]string{"and": "AND", "or": "OR", "div": "div"}
)

// appendOperation prints an operator in its own syntax, and anything else as a call.
func appendOperation(dst []byte, op string, count int, arg argPrinter) []byte {
	infix := infixes[op]
	if op != "" && op[0] < 'A' || op == "^" || op == "|" {
		infix = op
	}
	switch {
	case prefixes[op] != "" && count == 1:
		return append(arg(append(dst, prefixes[op]...), 0), ')')
	case suffixes[op] != "" && count == 1:
		return append(arg(append(dst, '('), 0), suffixes[op]...)
	case infix != "" && count == 2:
		return append(arg(fmt.Appendf(arg(append(dst, '('), 0), " %s ", infix), 1), ')')
	case op == "[]" && count == 2:
		return append(arg(append(arg(dst, 0), '['), 1), ']')
	case op == "in" && count > 1:
		return append(appendList(append(arg(append(dst, '('), 0), " IN ("...), 1, count, arg), "))"...)
	case op == "case":
		dst = append(dst, "CASE"...)
		for i := 0; i+1 < count; i += 2 {
			dst = arg(append(arg(append(dst, " WHEN "...), i), " THEN "...), i+1)
		}
		if count%2 == 1 {
			dst = arg(append(dst, " ELSE "...), count-1)
		}
		return append(dst, " END"...)
	default:
		return append(appendList(append(append(dst, op...), '('), 0, count, arg), ')')
	}
}

// TypeName is Type.String, with the units of an interval.
func TypeName(t schema.Type) string {
	if t.Kind.IsInterval() {
		return "INTERVAL " + t.Qualifier()
	}
	return t.String()
}

var numberSuffixes = map[schema.Kind]string{
	schema.Byte: "Y", schema.Short: "S", schema.Long: "L", schema.Float: "F", schema.Double: "D", schema.Decimal: "BD",
}

// appendValue prints a value as SQL that gives the same value and type.
func appendValue(dst []byte, v *column.Vector, row int) []byte {
	t := v.Type
	switch {
	case t.Kind == schema.Null:
		return append(dst, "NULL"...)
	case v.IsNull(row):
		return fmt.Appendf(dst, "CAST(NULL AS %s)", TypeName(t))
	case t.Kind.IsNested():
		return appendNestedValue(dst, v, row)
	case t.Kind == schema.String && utf8.Valid(v.BytesAt(row)):
		return append(dst, quote(string(v.BytesAt(row)))...)
	case t.Kind == schema.String:
		return fmt.Appendf(dst, "CAST(X'%X' AS STRING)", v.BytesAt(row))
	case t.Kind == schema.Variant:
		return appendVariant(dst, v, row)
	case t.Kind == schema.Binary:
		return fmt.Appendf(dst, "X'%X'", v.BytesAt(row))
	}
	text := string(render.AppendText(nil, v, row, time.UTC))
	switch {
	case t.Kind == schema.Timestamp:
		return fmt.Appendf(dst, "TIMESTAMP '%sZ'", text)
	case t.Kind == schema.Date || t.Kind == schema.TimestampNTZ:
		return fmt.Appendf(dst, "%s '%s'", t, text)
	case t.Kind == schema.Time && t.Precision == schema.TimeDigits:
		return fmt.Appendf(dst, "TIME '%s'", text)
	case t.Kind == schema.Time, t.Kind.IsFloating() && (!isFinite(v.Floats[row]) || text == "-0.0"),
		t.Kind == schema.Decimal && t.Precision != literalPrecision(text, t.Scale):
		return fmt.Appendf(dst, "CAST('%s' AS %s)", text, t)
	default:
		return append(append(dst, text...), numberSuffixes[t.Kind]...)
	}
}

// appendVariant adds the bytes of a variant that its JSON does not give back, such as a date.
func appendVariant(dst []byte, v *column.Vector, row int) []byte {
	json := render.AppendJSON(nil, v, row)
	parsed := column.New(v.Type)
	dst = fmt.Appendf(dst, "parse_json(%s)", quote(string(json)))
	if variant.AppendJSON(parsed, json) != nil || !bytes.Equal(parsed.BytesAt(0), v.BytesAt(row)) {
		dst = fmt.Appendf(dst, " /* %X */", v.BytesAt(row))
	}
	return dst
}

// literalPrecision returns the precision that a decimal has when its text is read as SQL.
func literalPrecision(text string, scale int) int {
	digits := strings.TrimLeft(strings.Replace(text, ".", "", 1), "-0")
	return max(len(digits), scale, 1)
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func appendNestedValue(dst []byte, v *column.Vector, row int) []byte {
	if v.Type.Kind == schema.Struct {
		return appendOperation(dst, "named_struct", len(v.Children), func(dst []byte, i int) []byte {
			return appendValue(append(dst, quote(v.Type.Fields[i].Name)+", "...), v.Children[i], row)
		})
	}
	name, width := strings.ToLower(v.Type.Kind.String()), len(v.Children)
	start, end := v.Span(row)
	if start == end {
		return fmt.Appendf(dst, "CAST(%s() AS %s)", name, v.Type)
	}
	return appendOperation(dst, name, (end-start)*width, func(dst []byte, i int) []byte {
		return appendValue(dst, v.Children[i%width], start+i/width)
	})
}

var stringEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "\x00", `\u0000`)

func quote(text string) string { return "'" + stringEscapes.Replace(text) + "'" }

// excerpt shortens SQL for a message.
func excerpt(text []byte) string {
	const longest = 80
	if len(text) <= longest {
		return string(text)
	}
	return strings.ToValidUTF8(string(text[:longest]), "") + "… (" + strconv.Itoa(len(text)) + " bytes)"
}

// CatalogName returns a type's name as typeof gives it.
func CatalogName(t schema.Type) string {
	if !t.Kind.IsNested() {
		return strings.ToLower(TypeName(t))
	}
	parts := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		parts[i] = CatalogName(field.Type)
		if t.Kind == schema.Struct {
			parts[i] = field.Name + ":" + parts[i]
		}
	}
	return strings.ToLower(t.Kind.String()) + "<" + strings.Join(parts, ",") + ">"
}

// ShowValue prints the start of a value as SQL, for a message.
func ShowValue(v *column.Vector, row int) string { return excerpt(appendValue(nil, v, row)) }

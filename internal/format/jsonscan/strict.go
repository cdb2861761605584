package jsonscan

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// Strict decodes values by exactly the rules of Spark's from_json, for one goroutine.
type Strict struct{ scanner Scanner }

// NewStrict returns a decoder for a struct, array or map type. Of the options, it
// uses the zone and the patterns.
func NewStrict(t schema.Type, options cell.Options) *Strict {
	return &Strict{Scanner{root: newNode(t, t, "", 0), cells: cell.Parser{Options: options}, strict: true}}
}

// Append adds one row to v, whatever text holds. Blank text is null. A struct's
// field of the wrong type is null. Text that is otherwise unreadable gives a struct
// of nulls, or a null array or map. Append reports whether all was well, for FAILFAST.
func (d *Strict) Append(v *column.Vector, text []byte) bool {
	s, row := &d.scanner, v.Len
	s.load(text)
	if s.space(0) == len(text) {
		v.AppendNull()
		return true
	}
	if s.rootValue(v) {
		return s.err == nil
	}
	v.Truncate(row)
	if s.loadRequoted(text) && s.rootValue(v) {
		return s.err == nil
	}
	v.Truncate(row)
	if v.Layout != column.StructLayout {
		v.AppendNull()
		return false
	}
	for _, child := range v.Children {
		child.AppendNull()
	}
	v.CloseStruct()
	return false
}

// rootValue reads the first value of the text. Like Spark, it ignores what follows.
func (s *Scanner) rootValue(v *column.Vector) bool {
	s.err = nil
	i := s.space(0)
	if s.at(i) == '{' && s.root.kind == schema.Array && s.root.children[0].kind == schema.Struct {
		if s.value(i, s.root.children[0], v.Children[0]) == failed {
			return false
		}
		v.CloseList()
		return true
	}
	return s.at(i) != 'n' && s.value(i, s.root, v) != failed
}

func (s *Scanner) valueOrNull(i int, n *node, v *column.Vector) int {
	row := v.Len
	end := s.value(i, n, v)
	if end != failed || isSyntax(s.err) {
		return end
	}
	v.Truncate(row)
	v.AppendNull()
	return s.skip(i, n.depth-1)
}

var errNotSparkValue = errors.New("the value is not of the declared type")

// appendAsSpark converts a valid JSON value other than a string.
func (s *Scanner) appendAsSpark(v *column.Vector, token []byte) error {
	kind := v.Type.Kind
	switch {
	case kind == schema.String:
		v.Bytes = appendCompact(v.Bytes, token)
		v.CloseBytes()
		return nil
	case bytes.IndexByte([]byte("{[tf"), token[0]) >= 0:
	case kind.IsFloating() && string(token) == "-0":
		return cell.AppendLiteral(v, token[1:])
	case kind.IsFloating(), kind == schema.Decimal, kind.IsIntegral() && isInteger(token):
		return cell.AppendLiteral(v, token)
	case kind == schema.Timestamp && isInteger(token):
		return s.cells.AppendEpoch(v, token)
	}
	return errNotSparkValue
}

func isInteger(number []byte) bool { return !bytes.ContainsAny(number, ".eEIN") }

// appendCompact writes a valid value as Spark does when it reads one as a STRING:
// without spaces, and with its strings and fractions printed afresh.
func appendCompact(dst, value []byte) []byte {
	// The value lies inside a padded record, so a lexer may read it in place.
	l := lexer{cursor: cursorAt(value), data: value}
	for i := 0; i < len(value); i = l.space(i) {
		first := value[i]
		if bytes.IndexByte([]byte("{}[],:"), first) >= 0 {
			dst = append(dst, first)
			i++
			continue
		}
		token := value[i:l.skip(i, 0)]
		i += len(token)
		switch {
		case first == '"' && bytes.IndexByte(token, '\\') >= 0:
			dst = render.AppendJSONString(dst, appendUnescaped(nil, token[1:len(token)-1]))
		case string(token) == "-0":
			dst = append(dst, '0')
		case bytes.IndexByte([]byte(`"ntf`), first) >= 0 || isInteger(token):
			dst = append(dst, token...)
		default:
			number, _ := strconv.ParseFloat(string(token), 64) // Out of range is infinite.
			dst = render.AppendFloat(dst, number, 64)
		}
	}
	return dst
}

// appendTextAsSpark converts the contents of a string.
func appendTextAsSpark(v *column.Vector, text []byte, options *cell.Options) error {
	kind := v.Type.Kind
	if kind == schema.Decimal {
		return cell.AppendLiteral(v, bytes.ReplaceAll(text, []byte(","), nil))
	}
	if kind.IsFloating() && slices.ContainsFunc(nonFinite, func(word []byte) bool { return bytes.Equal(word, text) }) {
		return cell.AppendLiteral(v, text)
	}
	value, ok := parseTimeAsSpark(kind, text, options)
	if !ok {
		return errNotSparkValue
	}
	v.AppendInt(value)
	return nil
}

func parseTimeAsSpark(kind schema.Kind, text []byte, options *cell.Options) (int64, bool) {
	switch {
	case kind == schema.Date && options.DatePattern != nil:
		return options.DatePattern.ParseDate(text)
	case kind == schema.Date:
		return datetime.ParseDate(text)
	case kind == schema.Timestamp && options.TimestampPattern != nil:
		return options.TimestampPattern.Parse(text, options.Zone)
	case kind == schema.Timestamp:
		return datetime.ParseTimestamp(text, options.Zone)
	case kind == schema.TimestampNTZ && !datetime.HasZone(text):
		return datetime.ParseTimestampNTZ(text)
	default:
		return 0, false
	}
}

package jsonscan

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/variant"
)

// field reads a struct's field. Under Spark's rules, one of the wrong type is null.
func (s *Scanner) field(i int, n *node, v *column.Vector) int {
	if s.strict {
		return s.valueOrNull(i, n, v)
	}
	return s.value(i, n, v)
}

// value appends the value at i to v. It holds the fast paths, and leaves the rest to anyValue.
func (s *Scanner) value(i int, n *node, v *column.Vector) int {
	c := s.cursor
	switch n.kind {
	case schema.String:
		if c.at(i) != '"' {
			break
		}
		if end := c.plainText(i + 1); c.at(end) == '"' {
			appendShort(v, s.data[i+1:end])
			return end + 1
		}
	case schema.Long, schema.Int:
		value, scale, next := c.plainNumber(i)
		if next != 0 && scale == 0 && cell.Fits(value, n.kind) {
			v.AppendInt(value)
			return next
		}
	case schema.Double:
		value, scale, next := c.plainNumber(i)
		if next != 0 && cell.AppendExactDouble(v, value, scale) {
			return next
		}
	case schema.Decimal:
		value, scale, next := c.plainNumber(i)
		if next != 0 && cell.AppendExactDecimal(v, value, scale) {
			return next
		}
	case schema.Timestamp, schema.TimestampNTZ:
		if next := s.plainTimestamp(i, n, v); next != 0 {
			return next
		}
	case schema.Boolean:
		if uint32(c.word(i)) == trueWord {
			v.AppendInt(1)
			return i + len("true")
		}
		if c.at(i) == 'f' && uint32(c.word(i+1)) == falseTail {
			v.AppendInt(0)
			return i + len("false")
		}
	default:
	}
	return s.anyValue(i, n, v)
}

// appendShort is v.AppendBytes for text in a padded record. It copies a short one as a fixed block.
func appendShort(v *column.Vector, text []byte) {
	const block = 16
	size := len(v.Bytes)
	if len(text) > block || cap(v.Bytes)-size < block {
		v.AppendBytes(text)
		return
	}
	*(*[block]byte)(v.Bytes[size : size+block]) = [block]byte(text[:block])
	v.Bytes = v.Bytes[:size+len(text)]
	v.CloseBytes()
}

// plainTimestamp reads an ISO time or a whole number. For anything else it returns zero.
func (s *Scanner) plainTimestamp(i int, n *node, v *column.Vector) int {
	if s.cells.TimestampPattern != nil {
		return 0
	}
	if s.at(i) == '"' {
		micros, length := s.cells.LeadingISO(s.data[i+1:], n.kind)
		if length == 0 || s.at(i+1+length) != '"' {
			return 0
		}
		v.AppendInt(micros)
		return i + length + len(`""`)
	}
	count, scale, next := s.plainNumber(i)
	if next != 0 && scale == 0 && n.kind == schema.Timestamp {
		if micros, ok := s.cells.Epoch(count); ok {
			v.AppendInt(micros)
			return next
		}
	}
	return 0
}

func (s *Scanner) anyValue(i int, n *node, v *column.Vector) int {
	switch first := s.at(i); {
	case uint32(s.word(i)) == nullWord && n.kind != schema.Variant:
		v.AppendNull()
		return i + len("null")
	case n.kind == delegated:
		return s.delegate(i, n, v)
	case first == '{' && n.kind == schema.Struct:
		i = s.object(i, n, v.Children, v.Len)
		if i != failed {
			v.CloseStruct()
		}
		return i
	case first == '{' && n.kind == schema.Map, first == '[' && n.kind == schema.Array:
		return s.list(i, n, v)
	}
	end := s.skip(i, n.depth-1)
	if end == failed {
		return failed
	}
	if err := s.appendToken(v, s.data[i:end]); err != nil {
		return s.reject(n, err)
	}
	return end
}

// list reads an array or a map.
func (s *Scanner) list(i int, n *node, v *column.Vector) int {
	closer, last := s.at(i)+2, len(n.children)-1
	i, more := s.firstItem(i, closer)
	for more {
		if n.kind == schema.Map {
			i = s.mapKey(i, n, v)
			if i == failed {
				return failed
			}
		}
		i, more = s.nextItem(s.value(i, n.children[last], v.Children[last]), closer)
	}
	if i == failed {
		return failed
	}
	if n.kind == schema.Map && !s.strict {
		s.repeats.drop(v)
	}
	v.CloseList()
	return i
}

func (s *Scanner) mapKey(i int, n *node, v *column.Vector) int {
	key, i := s.memberKey(i)
	if i == failed {
		return failed
	}
	keys := v.Children[0]
	s.text = appendUnescaped(s.text[:0], key)
	if err := s.cells.Append(keys, s.text); err != nil {
		return s.reject(n, err)
	}
	if keys.IsNull(keys.Len - 1) {
		return s.reject(n, errors.New("a key of the map is blank"))
	}
	return i
}

// appendToken converts a valid JSON value that no fast path took.
func (s *Scanner) appendToken(v *column.Vector, token []byte) error {
	kind, first := v.Type.Kind, token[0]
	switch {
	case kind == schema.Variant:
		return variant.AppendJSON(v, token)
	case first == '"' && kind == schema.String:
		v.Bytes = appendUnescaped(v.Bytes, token[1:len(token)-1])
		v.CloseBytes()
		return nil
	case first == '"':
		s.text = appendUnescaped(s.text[:0], token[1:len(token)-1])
		return s.appendText(v, s.text)
	case s.strict:
		return s.appendAsSpark(v, token)
	case kind == schema.String:
		v.AppendBytes(token)
		return nil
	case first == '{' || first == '[' || first == 't' || first == 'f':
	case kind.IsNumeric():
		return s.cells.AppendNumber(v, token)
	case kind == schema.Timestamp || kind == schema.TimestampNTZ || kind == schema.Date:
		// A pattern such as yyyyMMdd may describe the number. Otherwise Spark's rule holds.
		err := s.cells.Append(v, token)
		if err != nil && kind == schema.Timestamp && isInteger(token) {
			return s.cells.AppendEpoch(v, token)
		}
		return err
	}
	return cell.Mismatch(cell.Excerpt(token), v.Type)
}

// appendText converts the contents of a string to a type other than STRING.
func (s *Scanner) appendText(v *column.Vector, text []byte) error {
	switch kind := v.Type.Kind; {
	case kind == schema.Binary:
		decoded, err := base64.StdEncoding.AppendDecode(v.Bytes, text)
		if err != nil {
			return fmt.Errorf("%s is not base64, which is how JSON holds BINARY; declare the column STRING",
				cell.Quote(text))
		}
		v.Bytes = decoded
		v.CloseBytes()
		return nil
	case s.strict:
		return appendTextAsSpark(v, text, &s.cells.Options)
	case kind == schema.Boolean && !isBooleanText(bytes.TrimSpace(text)):
		return cell.Mismatch(cell.Quote(text), v.Type)
	default:
		return s.cells.Append(v, text)
	}
}

func isBooleanText(text []byte) bool {
	return len(text) == 0 || bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))
}

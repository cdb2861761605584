package avro

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
)

// appendDefault encodes a field's default as a writer would have, so that it is read as any other value is.
// It reports false if there is none, or it is not of the field's type.
func appendDefault(dst []byte, s *Schema, value gjson.Result, depth int) ([]byte, bool) {
	const deepest = 16 // A record's default may lean on the defaults of its fields, and so on itself.
	if !value.Exists() || depth > deepest {
		return nil, false
	}
	switch s.kind {
	case nullKind:
		return dst, value.Type == gjson.Null
	case booleanKind:
		return append(dst, byte(value.Int())), value.IsBool()
	case intKind, longKind:
		number, err := strconv.ParseInt(value.Raw, 10, 64)
		return binary.AppendVarint(dst, number), err == nil && (s.kind == longKind || number == int64(int32(number)))
	case floatKind, doubleKind:
		number, err := strconv.ParseFloat(value.String(), 64) // NaN is written in quotes.
		if s.kind == floatKind {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(number))), err == nil
		}
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(number)), err == nil
	case stringKind:
		return appendSized(dst, []byte(value.Str)), value.Type == gjson.String
	case bytesKind:
		return appendSized(dst, bytesOf(value)), value.Type == gjson.String
	case fixedKind:
		return append(dst, bytesOf(value)...), value.Type == gjson.String && int64(len(bytesOf(value))) == s.size
	case enumKind:
		at := slices.Index(s.symbols, value.Str)
		return binary.AppendVarint(dst, int64(at)), at >= 0
	case unionKind:
		for at, branch := range s.branches {
			if encoded, ok := appendDefault(binary.AppendVarint(dst, int64(at)), branch, value, depth+1); ok {
				return encoded, true
			}
		}
		return nil, false
	case recordKind:
		return appendDefaultRecord(dst, s, value, depth)
	default:
		return appendDefaultItems(dst, s, value, depth)
	}
}

func appendSized(dst, data []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

// bytesOf reads a string whose characters each stand for a byte.
func bytesOf(value gjson.Result) (data []byte) {
	for _, r := range value.Str {
		data = append(data, byte(r))
	}
	return data
}

func appendDefaultRecord(dst []byte, s *Schema, value gjson.Result, depth int) ([]byte, bool) {
	given, ok := value.Map(), value.IsObject()
	for i := 0; ok && i < len(s.fields); i++ {
		member, isGiven := given[s.fields[i].name]
		if !isGiven {
			member = s.fields[i].fallback
		}
		dst, ok = appendDefault(dst, s.fields[i].schema, member, depth+1)
	}
	return dst, ok
}

// appendDefaultItems gives each item of an array or a map a block of its own.
func appendDefaultItems(dst []byte, s *Schema, value gjson.Result, depth int) ([]byte, bool) {
	ok := s.kind == arrayKind && value.IsArray() || s.kind == mapKind && value.IsObject()
	if !ok {
		return nil, false
	}
	value.ForEach(func(key, item gjson.Result) bool {
		dst = binary.AppendVarint(dst, 1)
		if s.kind == mapKind {
			dst = appendSized(dst, []byte(key.Str))
		}
		dst, ok = appendDefault(dst, s.items, item, depth+1)
		return ok
	})
	return binary.AppendVarint(dst, 0), ok
}

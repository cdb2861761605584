package render

import (
	"encoding/base64"
	"math"
	"time"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// JSON is a way to write values as compact JSON.
type JSON struct {
	Zone                          *time.Location
	Timestamp, TimestampNTZ, Date *datetime.Pattern
	// OmitNulls leaves out the fields of a struct that are null.
	OmitNulls bool
	// Scientific writes very small decimals with an exponent.
	Scientific bool
}

var lossless = JSON{
	Zone:         time.UTC,
	Timestamp:    mustCompile("yyyy-MM-dd'T'HH:mm:ss.SSSSSS'Z'"),
	TimestampNTZ: mustCompile("yyyy-MM-dd'T'HH:mm:ss.SSSSSS"),
	Date:         mustCompile("yyyy-MM-dd"),
}

// SparkJSON returns the form that to_json writes by default.
func SparkJSON(zone *time.Location) JSON {
	return JSON{
		Zone:         zone,
		Timestamp:    mustCompile("yyyy-MM-dd'T'HH:mm:ss.SSSXXXXX"),
		TimestampNTZ: mustCompile("yyyy-MM-dd'T'HH:mm:ss.SSS"),
		Date:         lossless.Date,
		OmitNulls:    true,
		Scientific:   true,
	}
}

func mustCompile(pattern string) *datetime.Pattern {
	compiled, err := datetime.CompilePattern(pattern)
	if err != nil {
		panic(err)
	}
	return compiled
}

// AppendJSON writes a row's value so that nothing is lost: nulls are kept, timestamps have all their
// digits, NaN and the infinities are strings, binary is base64, and maps are objects.
func AppendJSON(dst []byte, v *column.Vector, row int) []byte { return lossless.Append(dst, v, row) }

// AppendJSONRow writes a row of several columns as an object, in the form of AppendJSON.
func AppendJSONRow(dst []byte, fields []schema.Field, vectors []*column.Vector, row int) []byte {
	return lossless.appendObject(dst, fields, vectors, row)
}

// Append writes a row's value.
func (j *JSON) Append(dst []byte, v *column.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	kind := v.Type.Kind
	switch {
	case kind == schema.Struct:
		return j.appendObject(dst, v.Type.Fields, v.Children, row)
	case kind == schema.Array:
		return append(j.appendEntries(append(dst, '['), v, row), ']')
	case kind == schema.Map:
		return append(j.appendEntries(append(dst, '{'), v, row), '}')
	case kind == schema.Variant:
		return AppendText(dst, v, row, j.Zone)
	case kind == schema.String:
		return AppendJSONString(dst, v.BytesAt(row))
	case kind == schema.Decimal && j.Scientific:
		return decimal.AppendScientific(dst, v.Decimals[row], v.Type.Scale)
	case kind > schema.String || kind.IsFloating() && (math.IsNaN(v.Floats[row]) || math.IsInf(v.Floats[row], 0)):
		return quoteFrom(j.appendBare(dst, v, row), len(dst))
	default:
		return AppendText(dst, v, row, j.Zone)
	}
}

// appendBare writes the text of a value that JSON holds as a string.
func (j *JSON) appendBare(dst []byte, v *column.Vector, row int) []byte {
	switch v.Type.Kind {
	case schema.Binary:
		return base64.StdEncoding.AppendEncode(dst, v.BytesAt(row))
	case schema.Date:
		return j.Date.AppendDate(dst, v.Ints[row])
	case schema.Timestamp:
		return j.Timestamp.Append(dst, v.Ints[row], j.Zone)
	case schema.TimestampNTZ:
		return j.TimestampNTZ.Append(dst, v.Ints[row], time.UTC)
	case schema.Decimal, schema.Array, schema.Map, schema.Struct:
		return j.Append(dst, v, row)
	default:
		return AppendText(dst, v, row, j.Zone)
	}
}

// quoteFrom turns dst[start:] into a JSON string.
func quoteFrom(dst []byte, start int) []byte {
	end := len(dst)
	dst = AppendJSONString(dst, dst[start:end])
	return append(dst[:start], dst[end:]...)
}

func (j *JSON) appendEntries(dst []byte, v *column.Vector, row int) []byte {
	start, end := v.Span(row)
	for i := start; i < end; i++ {
		if i > start {
			dst = append(dst, ',')
		}
		if v.Type.Kind == schema.Map {
			dst = append(quoteFrom(j.appendBare(dst, v.Children[0], i), len(dst)), ':')
		}
		dst = j.Append(dst, v.Children[len(v.Children)-1], i)
	}
	return dst
}

func (j *JSON) appendObject(dst []byte, fields []schema.Field, vectors []*column.Vector, row int) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for i, v := range vectors {
		if j.OmitNulls && v.IsNull(row) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = j.Append(append(AppendJSONString(dst, []byte(fields[i].Name)), ':'), v, row)
	}
	return append(dst, '}')
}

var shortEscapes = [...]byte{'\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r', '"': '"', '\\': '\\'}

// AppendJSONString quotes text with the escapes that Spark writes. Bytes that are not UTF-8 become U+FFFD.
func AppendJSONString(dst, text []byte) []byte {
	const hex = "0123456789ABCDEF"
	dst = append(dst, '"')
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c >= utf8.RuneSelf:
			r, width := utf8.DecodeRune(text[i:])
			dst, i = utf8.AppendRune(dst, r), i+width-1
		case c >= ' ' && c != '"' && c != '\\':
			dst = append(dst, c)
		case shortEscapes[c] != 0:
			dst = append(dst, '\\', shortEscapes[c])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(dst, '"')
}

package state

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// An entry's value is its columns, one after another. Each begins with a varint: a number, a float with its bytes
// reversed, the low half of a decimal, a length, or a zero for a struct. A null is a zero in two bytes, which no
// number is written as.

// ErrMalformed is for entries that have the right checksums, and still make no sense.
var ErrMalformed = failure.Permanentf("an entry of a state file is malformed; start anew with ingest reset")

func zigzag(n int64) uint64 { return uint64(n<<1 ^ n>>63) }

func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

func appendRow(dst []byte, columns []*column.Vector, row int) []byte {
	for _, v := range columns {
		if v.IsNull(row) {
			dst = append(dst, 0x80, 0)
			continue
		}
		switch v.Layout {
		case column.IntLayout:
			dst = binary.AppendUvarint(dst, zigzag(v.Ints[row]))
		case column.FloatLayout:
			dst = binary.AppendUvarint(dst, bits.ReverseBytes64(math.Float64bits(v.Floats[row])))
		case column.DecimalLayout:
			low := int64(v.Decimals[row].LowBits())
			dst = binary.AppendUvarint(binary.AppendUvarint(dst, zigzag(low)), zigzag(v.Decimals[row].HighBits()))
		case column.BytesLayout:
			value := v.BytesAt(row)
			dst = append(binary.AppendUvarint(dst, uint64(len(value))), value...)
		case column.ListLayout:
			start, end := v.Span(row)
			dst = binary.AppendUvarint(dst, uint64(end-start))
			for element := start; element < end; element++ {
				dst = appendRow(dst, v.Children, element)
			}
		case column.StructLayout:
			dst = appendRow(append(dst, 0), v.Children, row)
		}
	}
	return dst
}

// readRow adds the row at the start of data to the columns, and returns the rest.
func readRow(columns []*column.Vector, data []byte) (rest []byte, ok bool) {
	for _, v := range columns {
		head, width := binary.Uvarint(data)
		if width <= 0 {
			return nil, false
		}
		data = data[width:]
		if head == 0 && width > 1 {
			v.AppendNull()
		} else if data, ok = readValue(v, head, data); !ok {
			return nil, false
		}
	}
	return data, true
}

func readValue(v *column.Vector, head uint64, data []byte) (rest []byte, ok bool) {
	switch v.Layout {
	case column.IntLayout:
		v.AppendInt(unzigzag(head))
	case column.FloatLayout:
		v.AppendFloat(math.Float64frombits(bits.ReverseBytes64(head)))
	case column.DecimalLayout:
		high, width := binary.Uvarint(data)
		v.AppendDecimal(decimal128.New(unzigzag(high), uint64(unzigzag(head))))
		return data[max(width, 0):], width > 0
	case column.BytesLayout:
		if head > uint64(len(data)) {
			return nil, false
		}
		v.AppendBytes(data[:head])
		return data[head:], true
	case column.ListLayout:
		for range head {
			if data, ok = readRow(v.Children, data); !ok {
				return nil, false
			}
		}
		v.CloseList()
	case column.StructLayout:
		v.CloseStruct()
		return readRow(v.Children, data)
	}
	return data, true
}

// FirstInt returns an entry's first column, which must be a number or a boolean, without decoding the rest.
func FirstInt(e *Entry) int64 {
	head, _ := binary.Uvarint(e.Value)
	return unzigzag(head)
}

// AppendNumber appends a number in few bytes, which compare as the numbers do.
func AppendNumber(dst []byte, n int64) []byte {
	if n < 0 {
		return binary.BigEndian.AppendUint64(append(dst, 0), uint64(n))
	}
	width := (bits.Len64(uint64(n)) + 7) / 8
	dst = binary.BigEndian.AppendUint64(append(dst, byte(width+1)), uint64(n)<<(64-8*width))
	return dst[:len(dst)-8+width]
}

func readNumber(data []byte) (n int64) {
	for _, digit := range data[min(1, len(data)):] {
		n = n<<8 | int64(digit)
	}
	return n
}

// A file's header lists its columns, each as its name, its kind, a decimal's digits and its parts.

// storedKinds gives each kind its number in a header. A new one goes at the end.
var storedKinds = []schema.Kind{
	schema.Null, schema.Boolean, schema.Byte, schema.Short, schema.Int, schema.Long, schema.Decimal, schema.Float,
	schema.Double, schema.String, schema.Binary, schema.Date, schema.Timestamp, schema.TimestampNTZ,
	schema.DayTimeInterval, schema.YearMonthInterval, schema.Array, schema.Map, schema.Struct, schema.Variant,
	schema.CalendarInterval, schema.Time,
}

func appendHeader(dst []byte, columns []Column) []byte { return appendFields(dst, fieldsOf(columns)) }

func fieldsOf(columns []Column) (fields []schema.Field) {
	for _, c := range columns {
		fields = append(fields, c.Field)
	}
	return fields
}

func appendFields(dst []byte, fields []schema.Field) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(fields)))
	for _, f := range fields {
		dst = append(binary.AppendUvarint(dst, uint64(len(f.Name))), f.Name...)
		kind := slices.Index(storedKinds, f.Type.Kind)
		dst = appendFields(append(dst, byte(kind), byte(f.Type.Precision), byte(f.Type.Scale)), f.Type.Fields)
	}
	return dst
}

func parseHeader(header []byte) ([]schema.Field, error) {
	fields, rest, ok := readFields(header)
	if !ok || len(rest) > 0 {
		return nil, ErrMalformed
	}
	return fields, nil
}

func readFields(data []byte) (fields []schema.Field, rest []byte, ok bool) {
	const typeBytes = 3
	count, width := binary.Uvarint(data)
	if width <= 0 {
		return nil, nil, false
	}
	data = data[width:]
	for range count {
		length, width := binary.Uvarint(data)
		if width <= 0 || length > uint64(len(data)) || int(length)+typeBytes > len(data)-width {
			return nil, nil, false
		}
		name, kind := data[width:][:length], data[width:][length:]
		if int(kind[0]) >= len(storedKinds) {
			return nil, nil, false
		}
		t := schema.Type{Kind: storedKinds[kind[0]], Precision: int(kind[1]), Scale: int(kind[2])}
		if t.Fields, data, ok = readFields(kind[typeBytes:]); !ok || !hasItsParts(t) {
			return nil, nil, false
		}
		fields = append(fields, schema.Field{Name: string(name), Type: t})
	}
	return fields, data, true
}

func hasItsParts(t schema.Type) bool {
	parts := map[schema.Kind]int{schema.Array: 1, schema.Map: 2, schema.Struct: len(t.Fields)}
	return len(t.Fields) == parts[t.Kind]
}

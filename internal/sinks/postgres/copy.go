package postgres

import (
	"encoding/binary"
	"io"
	"math"
	"math/bits"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	// copyHeader is the signature, no flags and no extension.
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
	nullLength  = math.MaxUint32
	flushSize   = 60 << 10
)

var network = binary.BigEndian

// writeCopy writes rows in COPY's binary format, each followed by its place.
func writeCopy(w io.Writer, each database.EachChunk, copied []copiedColumn) error {
	out := []byte(copyHeader)
	var place uint64
	err := each(func(columns []*column.Vector, count int) error {
		for row := range count {
			out = network.AppendUint16(out, uint16(len(columns)+1))
			for i, v := range columns {
				out = copied[i].appendField(out, v, row)
			}
			out = network.AppendUint64(network.AppendUint32(out, 8), place)
			place++
			if len(out) >= flushSize {
				if _, err := w.Write(out); err != nil {
					return err
				}
				out = out[:0]
			}
		}
		return nil
	})
	if err == nil {
		_, err = w.Write(append(out, copyTrailer...))
	}
	return err
}

// copiedColumn is the form in which a column is copied: a type, or an array of it.
type copiedColumn struct {
	sqlType
	dimensions int
}

// copiedAs sends nested values as text, since the table may keep them as jsonb, json or text.
func copiedAs(c database.Column, t schema.Type) copiedColumn {
	dimensions, element := c.Dimensions(t)
	if database.IsJSON(element) {
		element = schema.Of(schema.String)
	}
	return copiedColumn{sqlTypes[element.Kind], dimensions}
}

func (c copiedColumn) String() string { return c.name + strings.Repeat("[]", c.dimensions) }

func (c copiedColumn) appendField(out []byte, v *column.Vector, row int) []byte {
	out = network.AppendUint32(out, nullLength)
	if v.IsNull(row) {
		return out
	}
	start := len(out)
	if c.dimensions > 0 {
		out = c.appendArray(out, v, row)
	} else {
		out = appendValue(out, v, row)
	}
	network.PutUint32(out[start-4:], uint32(len(out)-start))
	return out
}

// appendArray writes the count of dimensions, a flag that Postgres works out for itself, the elements' type,
// each dimension's length and first index, and the elements. The array is known to be rectangular.
func (c copiedColumn) appendArray(out []byte, v *column.Vector, row int) []byte {
	for _, field := range [...]uint32{uint32(c.dimensions), 0, c.oid} {
		out = network.AppendUint32(out, field)
	}
	start, end := row, row+1
	for range c.dimensions {
		arrays := max(end-start, 1)
		start, end, v = int(v.Offsets[start]), int(v.Offsets[end]), v.Children[0]
		out = network.AppendUint32(network.AppendUint32(out, uint32((end-start)/arrays)), 1)
	}
	for i := start; i < end; i++ {
		out = copiedColumn{}.appendField(out, v, i)
	}
	return out
}

func appendValue(out []byte, v *column.Vector, row int) []byte {
	switch v.Type.Kind {
	case schema.Boolean:
		return append(out, byte(v.Ints[row]))
	case schema.Byte, schema.Short:
		return network.AppendUint16(out, uint16(v.Ints[row]))
	case schema.Int:
		return network.AppendUint32(out, uint32(v.Ints[row]))
	case schema.Long:
		return network.AppendUint64(out, uint64(v.Ints[row]))
	case schema.Decimal:
		return appendNumeric(out, v.Decimals[row], v.Type.Scale)
	case schema.Float:
		return network.AppendUint32(out, math.Float32bits(float32(v.Floats[row])))
	case schema.Double:
		return network.AppendUint64(out, math.Float64bits(v.Floats[row]))
	case schema.String, schema.Binary:
		return append(out, v.BytesAt(row)...)
	case schema.Date:
		return network.AppendUint32(out, uint32(v.Ints[row]-epochDays))
	case schema.Timestamp, schema.TimestampNTZ:
		return network.AppendUint64(out, uint64(v.Ints[row]-epochMicros))
	case schema.Time:
		return network.AppendUint64(out, uint64(v.Ints[row]))
	case schema.DayTimeInterval:
		return appendInterval(out, v.Ints[row], 0)
	case schema.YearMonthInterval:
		return appendInterval(out, 0, v.Ints[row])
	default:
		return render.AppendJSON(out, v, row)
	}
}

// appendInterval uses no days, which in Postgres are not always 24 hours long.
func appendInterval(out []byte, micros, months int64) []byte {
	return network.AppendUint32(network.AppendUint32(network.AppendUint64(out, uint64(micros)), 0), uint32(months))
}

// appendNumeric writes a count of digits, the weight of the first, a sign, the
// scale, and digits in base 10,000 that are aligned on the decimal point.
func appendNumeric(out []byte, value decimal128.Num, scale int) []byte {
	const negative, base, baseDigits = 0x4000, 10_000, 4
	var sign uint16
	if value.Sign() < 0 {
		sign, value = negative, value.Negate()
	}
	fractionDigits := (scale + baseDigits - 1) / baseDigits
	// The last digit is padded with zeros if the scale does not fill it.
	padding := [...]uint64{1, 10, 100, 1000}[fractionDigits*baseDigits-scale]
	var digits [12]uint16
	first := len(digits)
	for high, low := uint64(value.HighBits()), value.LowBits(); high != 0 || low != 0; padding = 1 {
		divisor := base / padding
		var digit uint64
		low, digit = bits.Div64(high%divisor, low, divisor)
		high /= divisor
		first--
		digits[first] = uint16(digit * padding)
	}
	count := len(digits) - first
	for _, field := range [...]uint16{uint16(count), uint16(count - fractionDigits - 1), sign, uint16(scale)} {
		out = network.AppendUint16(out, field)
	}
	for _, digit := range digits[first:] {
		out = network.AppendUint16(out, digit)
	}
	return out
}

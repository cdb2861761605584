package cell

import (
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// MostPlainDigits is how many digits always fit in an int64.
const MostPlainDigits = 18

// PowersOfTen are those that fit in an int64.
var PowersOfTen = [MostPlainDigits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// Fits reports whether an integer is in the range of an integral kind.
func Fits(value int64, kind schema.Kind) bool {
	switch kind {
	case schema.Int:
		return value == int64(int32(value))
	case schema.Short:
		return value == int64(int16(value))
	case schema.Byte:
		return value == int64(int8(value))
	default:
		return true
	}
}

// AppendExactDecimal appends unscaled / 10^scale if that takes neither rounding nor more than 64 bits.
func AppendExactDecimal(v *column.Vector, unscaled int64, scale int) bool {
	shift := v.Type.Scale - scale
	room := min(v.Type.Precision, MostPlainDigits) - shift
	if shift < 0 || room < 0 || max(unscaled, -unscaled) >= PowersOfTen[room] {
		return false
	}
	v.AppendDecimal(decimal128.FromI64(unscaled * PowersOfTen[shift]))
	return true
}

// AppendExactDouble appends unscaled / 10^scale if both are exact as doubles, so that the quotient
// is rounded correctly.
func AppendExactDouble(v *column.Vector, unscaled int64, scale int) bool {
	if !within(unscaled, 1<<53) {
		return false
	}
	v.AppendFloat(float64(unscaled) / float64(PowersOfTen[scale]))
	return true
}

// appendPlain is the fast path for numbers such as -12.50. It leaves any other text alone.
func (p *Parser) appendPlain(v *column.Vector, text []byte) bool {
	unscaled, scale, ok := plainNumber(text)
	switch kind := v.Type.Kind; {
	case !ok, scale > 0 && p.DecimalSeparator == ',', scale == len("234") && p.CommaDecimalsNearby:
		return false
	case kind == schema.Decimal:
		return AppendExactDecimal(v, unscaled, scale)
	case kind == schema.Double:
		return AppendExactDouble(v, unscaled, scale)
	case kind.IsIntegral() && scale == 0 && Fits(unscaled, kind):
		v.AppendInt(unscaled)
		return true
	default:
		return false
	}
}

// plainNumber reads a short text, which is not empty, as unscaled / 10^scale.
func plainNumber(text []byte) (unscaled int64, scale int, ok bool) {
	negative := text[0] == '-'
	if negative {
		text = text[1:]
	}
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			unscaled = 10*unscaled + int64(c-'0')
		case c == '.' && scale == 0 && i < len(text)-1:
			scale = len(text) - 1 - i
		default:
			return 0, 0, false
		}
	}
	if negative {
		unscaled = -unscaled
	}
	// A double keeps the sign of zero.
	return unscaled, scale, len(text) <= MostPlainDigits && (unscaled != 0 || !negative)
}

// EndOfPlainTime is the year 9999, in microseconds since 1970. Times between the two need no check.
const EndOfPlainTime = 253_370_764_800_000_000

// RowReader reads binary messages straight into columns. It is for one goroutine.
type RowReader interface {
	// AppendRow reports whether the message is one that it can take. If not, it may have added to some columns.
	AppendRow(columns []*column.Vector, message []byte) bool
}

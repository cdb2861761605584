package decimal

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/holiman/uint256"
)

// Parse reads [+-]digits[.digits][e[+-]digits] as DECIMAL(precision, scale).
func Parse(text []byte, precision, scale int) (decimal128.Num, bool) {
	w, from, ok := scan(text)
	if !ok {
		return decimal128.Num{}, false
	}
	return w.narrow(from, precision, scale, HalfUp)
}

// IsNumber reports whether text has the form that Parse reads, whatever its size.
func IsNumber(text []byte) bool {
	_, _, ok := scan(text)
	return ok
}

// scan returns the first digits of a number, more than enough to round it HALF_UP, and their scale.
func scan(text []byte) (w wide, scale int, ok bool) {
	const keptDigits = 60
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		w.negative, text = text[0] == '-', text[1:]
	}
	point := false
	for i, c := range text {
		digit := uint64(c - '0')
		switch {
		case c == '.' && !point:
			point = true
			continue
		case c|0x20 == 'e':
			exponent, err := strconv.ParseInt(string(text[i+1:]), 10, 32)
			return w, scale - int(exponent), ok && err == nil
		case digit > 9:
			return w, 0, false
		case w.magnitude.LtUint64(1e18):
			w.magnitude[0] = w.magnitude[0]*10 + digit
		case w.magnitude.Lt(&powers[keptDigits]):
			w.magnitude.AddUint64(w.magnitude.Mul(&w.magnitude, &uint256.Int{10}), digit)
		default:
			scale--
		}
		ok = true
		if point {
			scale++
		}
	}
	return w, scale, ok
}

// Append prints a value with all the digits of its scale and no exponent.
func Append(dst []byte, value decimal128.Num, scale int) []byte {
	w := widen(value)
	if w.negative {
		dst = append(dst, '-')
	}
	start := len(dst)
	if w.magnitude.IsUint64() {
		dst = strconv.AppendUint(dst, w.magnitude[0], 10)
	} else {
		const lowDigits = 19
		high, low := bits.Div64(w.magnitude[1], w.magnitude[0], powers[lowDigits][0])
		dst = strconv.AppendUint(dst, high, 10)
		dst = padZeros(strconv.AppendUint(dst, low, 10), len(dst), lowDigits)
	}
	if scale == 0 {
		return dst
	}
	dst = padZeros(dst, start, scale+1)
	return slices.Insert(dst, len(dst)-scale, '.')
}

// padZeros puts zeros before dst[start:] until it is width long.
func padZeros(dst []byte, start, width int) []byte {
	for len(dst)-start < width {
		dst = slices.Insert(dst, start, '0')
	}
	return dst
}

// AppendScientific is Append, but prints a value under 0.000001 with an exponent, as Java does.
func AppendScientific(dst []byte, value decimal128.Num, scale int) []byte {
	var buffer [48]byte
	digits, negative := bytes.CutPrefix(Append(buffer[:0], value, 0), []byte{'-'})
	exponent := len(digits) - 1 - scale
	if exponent >= -6 {
		return Append(dst, value, scale)
	}
	if negative {
		dst = append(dst, '-')
	}
	dst = append(dst, digits[0])
	if len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	return strconv.AppendInt(append(dst, 'E'), int64(exponent), 10)
}

// ToFloat returns the nearest floating-point number of 32 or 64 bits.
func ToFloat(value decimal128.Num, scale, bitSize int) float64 {
	// Both numbers are exact as doubles, so their quotient is rounded once.
	n, ok := small(value)
	if ok && max(n, -n) < 1<<53 && scale <= 22 && bitSize == 64 {
		return float64(n) / math.Pow10(scale)
	}
	var buffer [48]byte
	f, _ := strconv.ParseFloat(string(Append(buffer[:0], value, scale)), bitSize) // Every decimal is in range.
	return f
}

// FromFloat rounds the shortest digits that print f to DECIMAL(precision, scale).
func FromFloat(f float64, precision, scale int) (decimal128.Num, bool) {
	var buffer [32]byte
	return Parse(strconv.AppendFloat(buffer[:0], f, 'e', -1, 64), precision, scale)
}

// ToInt cuts a value towards zero, if an int64 can hold the result.
func ToInt(value decimal128.Num, scale int) (int64, bool) {
	n, ok := small(value)
	if ok && scale <= smallDigits {
		return n / smallPower(scale), true
	}
	whole, ok := Round(value, scale, smallDigits+1, 0, Down)
	n = int64(whole.LowBits())
	return n, ok && whole.HighBits() == n>>63
}

// RoundFloat rounds the shortest digits that print f to a number of places, as Spark's round does.
func RoundFloat(f float64, places int, mode Rounding, bitSize int) float64 {
	var buffer [48]byte
	w, scale, finite := scan(strconv.AppendFloat(buffer[:0], f, 'e', -1, 64))
	if f == 0 {
		return 0
	}
	if !finite || scale <= places {
		return f
	}
	rounded, _ := w.narrow(scale, smallDigits+1, places, mode) // Dropping digits of a double cannot overflow.
	if places >= 0 && places <= 22 {
		return ToFloat(rounded, places, bitSize)
	}
	text := strconv.AppendInt(append(Append(buffer[:0], rounded, 0), 'e'), int64(-places), 10)
	f, _ = strconv.ParseFloat(string(text), bitSize) // Out of range gives an infinity, as in Spark.
	return f
}

// FromBigEndian reads an unscaled value as Parquet and Kafka Connect store one: a two's complement, not empty.
func FromBigEndian(stored []byte) decimal128.Num {
	high := int64(int8(stored[0])) >> 7
	low := uint64(high)
	for _, b := range stored {
		high, low = high<<8|int64(low>>56), low<<8|uint64(b)
	}
	return decimal128.New(high, low)
}

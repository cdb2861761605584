// Package decimal does exact arithmetic on the unscaled values of DECIMAL columns.
//
// Results are rounded HALF_UP to the scale asked for, and come with false when
// they do not fit the precision. Nothing allocates: small values take a 64-bit
// path, and the rest are worked at 256 bits.
package decimal

import (
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/holiman/uint256"
)

// powers holds every power of ten that fits in 256 bits.
var powers = func() (table [78]uint256.Int) {
	table[0].SetOne()
	for i := 1; i < len(table); i++ {
		table[i].Mul(&table[i-1], uint256.NewInt(10))
	}
	return table
}()

// smallDigits is the most digits that always fit in an int64.
const smallDigits = 18

// small returns n as an int64 that can be negated, if it is one.
func small(n decimal128.Num) (int64, bool) {
	value := int64(n.LowBits())
	return value, n.HighBits() == value>>63 && value != math.MinInt64
}

func smallPower(digits int) int64 { return int64(powers[digits][0]) }

// smallProduct multiplies two results of small, if the product is well within an int64.
func smallProduct(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b)))
	return a * b, high == 0 && low < 1<<62
}

// smallShifted returns n times a power of ten, if that is well within an int64.
func smallShifted(n decimal128.Num, digits int) (int64, bool) {
	value, ok := small(n)
	if !ok || digits < 0 || digits > smallDigits {
		return 0, false
	}
	return smallProduct(value, smallPower(digits))
}

// wide is a sign and a magnitude.
type wide struct {
	negative  bool
	magnitude uint256.Int
}

func widen(n decimal128.Num) wide {
	negative := n.HighBits() < 0
	if negative {
		n = n.Negate()
	}
	return wide{negative, uint256.Int{n.LowBits(), uint64(n.HighBits())}}
}

// shift multiplies by a power of ten, and reports whether the product fits.
func (w *wide) shift(digits int) bool {
	if digits == 0 || w.magnitude.IsZero() {
		return true
	}
	if digits >= len(powers) {
		return false
	}
	_, overflow := w.magnitude.MulOverflow(&w.magnitude, &powers[digits])
	return !overflow
}

// Rounding says what becomes of the digits that are dropped.
type Rounding uint8

// The ways to round.
const (
	HalfUp Rounding = iota
	HalfEven
	Down
	Floor
	Ceiling
)

func (w *wide) divide(divisor *uint256.Int, mode Rounding) {
	var remainder, lacking uint256.Int
	w.magnitude.DivMod(&w.magnitude, divisor, &remainder)
	half := remainder.Cmp(lacking.Sub(divisor, &remainder))
	var away bool
	switch mode {
	case HalfUp:
		away = half >= 0
	case HalfEven:
		away = half > 0 || half == 0 && w.magnitude[0]&1 == 1
	case Floor, Ceiling:
		away = !remainder.IsZero() && w.negative == (mode == Floor)
	case Down:
	}
	if away {
		w.magnitude.AddUint64(&w.magnitude, 1)
	}
}

// narrow moves w from one scale to another and returns it at 128 bits.
func (w *wide) narrow(from, precision, to int, mode Rounding) (decimal128.Num, bool) {
	if to < from {
		w.divide(&powers[min(from-to, len(powers)-1)], mode)
	} else if !w.shift(to - from) {
		return decimal128.Num{}, false
	}
	if !w.magnitude.Lt(&powers[precision]) {
		return decimal128.Num{}, false
	}
	n := decimal128.New(int64(w.magnitude[1]), w.magnitude[0])
	if w.negative {
		n = n.Negate()
	}
	return n, true
}

// Fits reports whether an unscaled value has at most precision digits.
func Fits(value decimal128.Num, precision int) bool {
	if n, ok := small(value); ok {
		return precision > smallDigits || max(n, -n) < smallPower(precision)
	}
	w := widen(value)
	return w.magnitude.Lt(&powers[precision])
}

func fitSmall(value int64, precision int) (decimal128.Num, bool) {
	return decimal128.FromI64(value), precision > smallDigits || max(value, -value) < smallPower(precision)
}

// Rescale converts a value with the scale from to DECIMAL(precision, scale).
func Rescale(value decimal128.Num, from, precision, scale int) (decimal128.Num, bool) {
	if n, ok := smallShifted(value, scale-from); ok {
		return fitSmall(n, precision)
	}
	n, ok := smallShifted(value, 0)
	if ok && from > scale && from-scale <= smallDigits {
		return fitSmall(smallQuotient(n, smallPower(from-scale)), precision)
	}
	return Round(value, from, precision, scale, HalfUp)
}

// Round is Rescale with a choice of rounding. A negative scale rounds to tens, hundreds and so on,
// and gives a result with the scale 0.
func Round(value decimal128.Num, from, precision, scale int, mode Rounding) (decimal128.Num, bool) {
	w := widen(value)
	if scale < 0 {
		w.divide(&powers[min(from-scale, len(powers)-1)], mode)
		from, scale = scale, 0
	}
	return w.narrow(from, precision, scale, mode)
}

// smallQuotient divides two results of smallProduct, rounding HALF_UP.
func smallQuotient(a, b int64) int64 {
	quotient, remainder := a/b, a%b
	if 2*max(remainder, -remainder) < max(b, -b) {
		return quotient
	}
	if (a < 0) != (b < 0) {
		return quotient - 1
	}
	return quotient + 1
}

// align brings two values to the larger of their scales, which cannot overflow.
func align(a decimal128.Num, aScale int, b decimal128.Num, bScale int) (x, y wide, scale int) {
	x, y, scale = widen(a), widen(b), max(aScale, bScale)
	x.shift(scale - aScale)
	y.shift(scale - bScale)
	return x, y, scale
}

func (w *wide) add(other *wide) {
	switch {
	case w.negative == other.negative:
		w.magnitude.Add(&w.magnitude, &other.magnitude)
	case w.magnitude.Lt(&other.magnitude):
		w.magnitude.Sub(&other.magnitude, &w.magnitude)
		w.negative = other.negative
	default:
		w.magnitude.Sub(&w.magnitude, &other.magnitude)
	}
}

// Add returns a + b as DECIMAL(precision, scale).
func Add(a decimal128.Num, aScale int, b decimal128.Num, bScale, precision, scale int) (decimal128.Num, bool) {
	if x, ok := smallShifted(a, scale-aScale); ok {
		if y, ok := smallShifted(b, scale-bScale); ok {
			return fitSmall(x+y, precision)
		}
	}
	x, y, common := align(a, aScale, b, bScale)
	x.add(&y)
	return x.narrow(common, precision, scale, HalfUp)
}

// Subtract returns a - b as DECIMAL(precision, scale).
func Subtract(a decimal128.Num, aScale int, b decimal128.Num, bScale, precision, scale int) (decimal128.Num, bool) {
	return Add(a, aScale, b.Negate(), bScale, precision, scale)
}

// Multiply returns a * b as DECIMAL(precision, scale).
func Multiply(a decimal128.Num, aScale int, b decimal128.Num, bScale, precision, scale int) (decimal128.Num, bool) {
	smallA, aOK := small(a)
	smallB, bOK := small(b)
	product, ok := smallProduct(smallA, smallB)
	if ok && aOK && bOK && scale == aScale+bScale {
		return fitSmall(product, precision)
	}
	x, y := widen(a), widen(b)
	x.magnitude.Mul(&x.magnitude, &y.magnitude)
	x.negative = x.negative != y.negative
	return x.narrow(aScale+bScale, precision, scale, HalfUp)
}

// Divide returns a / b as DECIMAL(precision, scale). It also fails when b is zero.
func Divide(a decimal128.Num, aScale int, b decimal128.Num, bScale, precision, scale int) (decimal128.Num, bool) {
	if x, ok := smallShifted(a, scale+bScale-aScale); ok {
		y, ok := smallShifted(b, 0)
		if ok && y != 0 {
			return fitSmall(smallQuotient(x, y), precision)
		}
	}
	return divide(a, b, scale+bScale-aScale, precision, HalfUp)
}

// Quotient is Divide, but cuts the result towards zero.
func Quotient(a decimal128.Num, aScale int, b decimal128.Num, bScale, precision, scale int) (decimal128.Num, bool) {
	return divide(a, b, scale+bScale-aScale, precision, Down)
}

func divide(a, b decimal128.Num, shift, precision int, mode Rounding) (decimal128.Num, bool) {
	x, y := widen(a), widen(b)
	// A dividend past 256 bits would give more digits than any decimal holds.
	if y.magnitude.IsZero() || !x.shift(max(shift, 0)) || !y.shift(max(-shift, 0)) {
		return decimal128.Num{}, false
	}
	x.negative = x.negative != y.negative
	x.divide(&y.magnitude, mode)
	return x.narrow(0, precision, 0, mode)
}

// Remainder returns a % b, with the sign of a, as DECIMAL(precision, scale). It also fails when b is zero.
func Remainder(a decimal128.Num, aScale int, b decimal128.Num, bScale, precision, scale int) (decimal128.Num, bool) {
	x, y, common := align(a, aScale, b, bScale)
	x.magnitude.Mod(&x.magnitude, &y.magnitude)
	n, ok := x.narrow(common, precision, scale, HalfUp)
	return n, ok && !y.magnitude.IsZero()
}

// PositiveRemainder is Remainder, but adds a positive b to a negative result.
func PositiveRemainder(
	a decimal128.Num, aScale int, b decimal128.Num, bScale, precision, scale int,
) (decimal128.Num, bool) {
	x, y, common := align(a, aScale, b, bScale)
	x.magnitude.Mod(&x.magnitude, &y.magnitude)
	if x.negative && !y.negative && !x.magnitude.IsZero() {
		x.add(&y)
	}
	n, ok := x.narrow(common, precision, scale, HalfUp)
	return n, ok && !y.magnitude.IsZero()
}

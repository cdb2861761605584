package functions

import "math"

// power is Java's pow. Go's loses digits with each squaring, so that 10 to the 33 is not 1e33.
func power(base, exponent float64) float64 {
	if math.Abs(base) == 1 && !isFinite(exponent) {
		return math.NaN()
	}
	if isSubnormal(base) && exponent != math.Trunc(exponent) {
		return math.Exp(exponent * ln(base))
	}
	rough := math.Pow(base, exponent)
	whole, fraction := math.Modf(exponent)
	size := math.Abs(rough)
	if whole == 0 || !(size > 1e-290 && size < 1e290 && math.Abs(whole) < 1<<62) {
		return rough
	}
	result, square := longFloat{1, 0}, longFloat{base, 0}
	if whole < 0 {
		inverse := 1 / base
		square = longFloat{inverse, math.FMA(-inverse, base, 1) / base}
	}
	for n := int64(math.Abs(whole)); n > 0; n, square = n/2, square.times(square) {
		if n%2 == 1 {
			result = result.times(square)
		}
	}
	return result.times(longFloat{math.Pow(base, fraction), 0}).high
}

// longFloat is a number with twice a double's digits: the nearest double, and what that leaves.
type longFloat struct{ high, low float64 }

func (a longFloat) times(b longFloat) longFloat {
	product := float64(a.high * b.high) // The conversion forbids fusing, which would hide the error.
	rest := math.FMA(a.high, b.high, -product) + (a.high*b.low + a.low*b.high)
	high := product + rest
	return longFloat{high, rest - (high - product)}
}

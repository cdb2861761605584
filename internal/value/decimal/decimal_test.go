package decimal

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

func power(digits int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(digits)), nil)
}

func exact(value decimal128.Num, scale int) *big.Rat {
	return new(big.Rat).SetFrac(value.BigInt(), power(scale))
}

// rounded is what an exact result should become. FloatString rounds halves away from zero.
func rounded(result *big.Rat, precision, scale int) (decimal128.Num, bool) {
	unscaled, _ := new(big.Int).SetString(strings.Replace(result.FloatString(scale), ".", "", 1), 10)
	if unscaled.CmpAbs(power(precision)) >= 0 {
		return decimal128.Num{}, false
	}
	return decimal128.FromBigInt(unscaled), true
}

// draw favours nines, fives and zeros, which carry and tie, and lengths on both sides of 64 bits.
func draw(r *rand.Rand) (value decimal128.Num, scale int) {
	alphabet := []string{"0123456789", "9", "05", "0"}[r.IntN(4)]
	digits := []byte{"+-"[r.IntN(2)], "0159"[r.IntN(4)]}
	for range r.IntN([]int{4, 21, 38}[r.IntN(3)]) {
		digits = append(digits, alphabet[r.IntN(len(alphabet))])
	}
	unscaled, _ := new(big.Int).SetString(string(digits), 10)
	return decimal128.FromBigInt(unscaled), r.IntN([]int{4, 39}[r.IntN(2)])
}

func remainder(z, a, b *big.Rat) *big.Rat {
	z.Quo(a, b)
	z.SetInt(new(big.Int).Quo(z.Num(), z.Denom()))
	return z.Sub(a, z.Mul(z, b))
}

func TestArithmeticIsExact(t *testing.T) {
	for name, operation := range map[string]struct {
		ours    func(decimal128.Num, int, decimal128.Num, int, int, int) (decimal128.Num, bool)
		model   func(z, a, b *big.Rat) *big.Rat
		divides bool
	}{
		"+": {Add, (*big.Rat).Add, false}, "-": {Subtract, (*big.Rat).Sub, false},
		"*": {Multiply, (*big.Rat).Mul, false},
		"/": {Divide, (*big.Rat).Quo, true}, "%": {Remainder, remainder, true},
	} {
		r := rand.New(rand.NewPCG(1, 2))
		for range 10_000 {
			a, aScale := draw(r)
			b, bScale := draw(r)
			scale := min([]int{max(aScale, bScale), aScale + bScale, r.IntN(39)}[r.IntN(3)], 38)
			precision := max(scale, []int{38, 1 + r.IntN(38)}[r.IntN(2)])
			want, fits := decimal128.Num{}, false
			if !operation.divides || b.Sign() != 0 {
				want, fits = rounded(operation.model(new(big.Rat), exact(a, aScale), exact(b, bScale)), precision,
					scale)
			}
			got, ok := operation.ours(a, aScale, b, bScale, precision, scale)
			if ok != fits || ok && got != want {
				t.Fatalf("%s %s %s as (%d,%d) is %s, %t; want %s, %t",
					Append(nil, a, aScale), name, Append(nil, b, bScale),
					precision, scale, Append(nil, got, scale), ok, Append(nil, want, scale), fits)
			}
		}
	}
}

func TestConversionsAreExact(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 10_000 {
		value, from := draw(r)
		number, text := exact(value, from), Append(nil, value, from)
		if string(text) != number.FloatString(from) {
			t.Fatalf("%s prints as %s", number.FloatString(from), text)
		}
		if want, _ := number.Float64(); ToFloat(value, from, 64) != want {
			t.Fatalf("%s as a double is %v, want %v", text, ToFloat(value, from, 64), want)
		}
		whole := new(big.Int).Quo(number.Num(), number.Denom())
		integer, ok := ToInt(value, from)
		if ok != whole.IsInt64() || ok && integer != whole.Int64() {
			t.Fatalf("%s as an integer is %d, %t", text, integer, ok)
		}
		precision := 1 + r.IntN(38)
		scale := r.IntN(precision + 1)
		want, fits := rounded(number, precision, scale)
		got, ok := Rescale(value, from, precision, scale)
		if ok != fits || ok && got != want {
			t.Fatalf("%s rescaled to (%d,%d) is %s, %t", text, precision, scale, Append(nil, got, scale), ok)
		}
		got, ok = Parse(AppendScientific(nil, value, from), precision, scale)
		if ok != fits || ok && got != want {
			t.Fatalf("%s read as (%d,%d) is %s, %t", text, precision, scale, Append(nil, got, scale), ok)
		}
	}
}

func TestRoundingModes(t *testing.T) {
	tenths := []int64{25, 35, -25, 21, -21}
	for mode, want := range map[Rounding][]int64{
		HalfUp: {3, 4, -3, 2, -2}, HalfEven: {2, 4, -2, 2, -2}, Down: {2, 3, -2, 2, -2}, Floor: {2, 3, -3, 2, -3},
		Ceiling: {3, 4, -2, 3, -2},
	} {
		for i, value := range tenths {
			got, _ := Round(decimal128.FromI64(value), 1, 38, 0, mode)
			if got != decimal128.FromI64(want[i]) {
				t.Errorf("mode %d rounds %d tenths to %s, want %d", mode, value, Append(nil, got, 0), want[i])
			}
		}
	}
	if got := RoundFloat(2.675, 2, HalfUp, 64); got != 2.68 {
		t.Errorf("2.675 rounds to %v; its shortest digits round to 2.68", got)
	}
}

func TestWhatIsNotADecimal(t *testing.T) {
	for _, text := range []string{
		"", "-", ".", "1.2.3", "1e", "e1", "1,000", " 1", "0x10", "1e2147483647", strings.Repeat("9", 500),
	} {
		if got, ok := Parse([]byte(text), 38, 2); ok {
			t.Errorf("%q is read as %s", text, Append(nil, got, 2))
		}
	}
	for _, f := range []float64{math.NaN(), math.Inf(1), 1e37} {
		if got, ok := FromFloat(f, 38, 2); ok {
			t.Errorf("%v becomes %s", f, Append(nil, got, 2))
		}
	}
}

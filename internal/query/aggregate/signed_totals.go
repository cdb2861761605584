package aggregate

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"

	"lakehouse.example/ingest/internal/value/column"
)

// stored reads what a Total appended. Past its end it gives zeros, so that nothing stands for no rows.
type stored []byte

func (s *stored) number() int64 {
	n, width := binary.Varint(*s)
	*s = (*s)[max(width, 0):]
	return n
}

func (s *stored) bytes() []byte {
	length := s.number()
	taken := (*s)[:length]
	*s = (*s)[length:]
	return taken
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

type countTotal struct{ count int64 }

func (t *countTotal) Load(from []byte) { t.count, _ = binary.Varint(from) }

func (t *countTotal) Add(_ []*column.Vector, _ int, count int64) { t.count += count }

func (t *countTotal) Append(dst []byte) []byte { return appendNumbers(dst, t.count) }

func (t *countTotal) Result(out *column.Vector) error {
	out.AppendInt(t.count)
	return nil
}

// exactTotal is an exactSummer with one group.
type exactTotal struct{ summer exactSummer }

var onlyGroup = []int32{0}

func (t *exactTotal) Load(from []byte) {
	s := stored(from)
	t.summer.cells[0] = exactSum{uint64(s.number()), uint64(s.number()), s.number(), s.number()}
}

func (t *exactTotal) Add(args []*column.Vector, row int, count int64) {
	var low, middle uint64
	if values := args[0]; values.Layout == column.DecimalLayout {
		low = values.Decimals[row].LowBits()
		middle = uint64(values.Decimals[row].HighBits())
	} else {
		low, middle = uint64(values.Ints[row]), uint64(values.Ints[row]>>63)
	}
	// The product of two numbers in two's complement, to 192 bits.
	high, factor, extension := uint64(int64(middle)>>63), uint64(count), uint64(count>>63)
	carry0, word0 := bits.Mul64(low, factor)
	carry1, part1 := bits.Mul64(middle, factor)
	carry2, part2 := bits.Mul64(low, extension)
	sum := &t.summer.cells[0]
	sum.add(word0, carry0, int64(high*factor+middle*extension+low*extension), count)
	sum.add(0, part1, int64(carry1), 0)
	sum.add(0, part2, int64(carry2), 0)
}

func (t *exactTotal) Append(dst []byte) []byte {
	sum := &t.summer.cells[0]
	return appendNumbers(dst, int64(sum.low), int64(sum.middle), sum.high, sum.count)
}

func (t *exactTotal) Result(out *column.Vector) error { return t.summer.result(onlyGroup, out) }

// exactFloat is mantissa × 2^exponent. Doubles and their products add up in it without rounding.
type exactFloat struct {
	mantissa big.Int
	exponent int64
}

func (e *exactFloat) setFloat(f float64) *exactFloat {
	const mantissaBits = 53
	fraction, exponent := math.Frexp(f)
	e.mantissa.SetInt64(int64(fraction * (1 << mantissaBits)))
	e.exponent = int64(exponent - mantissaBits)
	return e
}

func (e *exactFloat) setProduct(a, b *exactFloat) *exactFloat {
	e.mantissa.Mul(&a.mantissa, &b.mantissa)
	e.exponent = a.exponent + b.exponent
	return e
}

// add adds other so many times. scratch is any other number.
func (e *exactFloat) add(other *exactFloat, count int64, scratch *big.Int) {
	scratch.Mul(scratch.SetInt64(count), &other.mantissa)
	switch {
	case scratch.Sign() == 0:
		return
	case e.mantissa.Sign() == 0:
		e.exponent = other.exponent
	case e.exponent > other.exponent:
		e.mantissa.Lsh(&e.mantissa, uint(e.exponent-other.exponent))
		e.exponent = other.exponent
	default:
		scratch.Lsh(scratch, uint(other.exponent-e.exponent))
	}
	e.mantissa.Add(&e.mantissa, scratch)
}

// over returns the nearest double to the number divided by n.
func (e *exactFloat) over(n int64) float64 {
	var exact, quotient big.Float
	exact.SetMantExp(exact.SetInt(&e.mantissa), int(e.exponent))
	if n == 1 {
		nearest, _ := exact.Float64()
		return nearest
	}
	const ample = 192
	nearest, _ := quotient.SetPrec(ample).Quo(&exact, new(big.Float).SetInt64(n)).Float64()
	return nearest
}

func (e *exactFloat) load(from *stored) {
	sign := from.number()
	e.exponent = from.number()
	e.mantissa.SetBytes(from.bytes())
	if sign < 0 {
		e.mantissa.Neg(&e.mantissa)
	}
}

// append drops the low zeros, so that a tiny value leaves no trace once it is taken back.
func (e *exactFloat) append(dst []byte) []byte {
	zeros := e.mantissa.TrailingZeroBits()
	e.mantissa.Rsh(&e.mantissa, zeros)
	e.exponent += int64(zeros)
	if e.mantissa.Sign() == 0 {
		e.exponent = 0
	}
	digits := e.mantissa.Bytes()
	return append(appendNumbers(dst, int64(e.mantissa.Sign()), e.exponent, int64(len(digits))), digits...)
}

// floatTotal sums doubles exactly, and rounds only its result. What is not finite is counted apart.
type floatTotal struct {
	average                         bool
	count, nans, positive, negative int64
	sum, value                      exactFloat
	scratch                         big.Int
}

func (t *floatTotal) Load(from []byte) {
	s := stored(from)
	t.count, t.nans, t.positive, t.negative = s.number(), s.number(), s.number(), s.number()
	t.sum.load(&s)
}

func (t *floatTotal) Add(args []*column.Vector, row int, count int64) {
	t.count += count
	switch value := args[0].Floats[row]; {
	case math.IsNaN(value):
		t.nans += count
	case math.IsInf(value, 1):
		t.positive += count
	case math.IsInf(value, -1):
		t.negative += count
	default:
		t.sum.add(t.value.setFloat(value), count, &t.scratch)
	}
}

func (t *floatTotal) Append(dst []byte) []byte {
	return t.sum.append(appendNumbers(dst, t.count, t.nans, t.positive, t.negative))
}

func (t *floatTotal) Result(out *column.Vector) error {
	switch {
	case t.count == 0:
		out.AppendNull()
	case t.nans > 0 || t.positive > 0 && t.negative > 0:
		out.AppendFloat(math.NaN())
	case t.positive > 0:
		out.AppendFloat(math.Inf(1))
	case t.negative > 0:
		out.AppendFloat(math.Inf(-1))
	case t.average:
		out.AppendFloat(t.sum.over(1) / float64(t.count))
	default:
		out.AppendFloat(t.sum.over(1))
	}
	return nil
}

// momentTotal has the exact sums of x, y and their products. With one argument, y is x.
type momentTotal struct {
	statistic        statistic
	count, notFinite int64
	x, y, xx, yy, xy exactFloat
	a, b, product    exactFloat
	scratch          big.Int
}

func (t *momentTotal) sums() []*exactFloat { return []*exactFloat{&t.x, &t.y, &t.xx, &t.yy, &t.xy} }

func (t *momentTotal) Load(from []byte) {
	s := stored(from)
	t.count, t.notFinite = s.number(), s.number()
	for _, sum := range t.sums() {
		sum.load(&s)
	}
}

func (t *momentTotal) Add(args []*column.Vector, row int, count int64) {
	x, y := args[0].Floats[row], args[len(args)-1].Floats[row]
	t.count += count
	if math.IsNaN(x) || math.IsNaN(y) || math.IsInf(x, 0) || math.IsInf(y, 0) {
		t.notFinite += count
		return
	}
	a, b := t.a.setFloat(x), t.b.setFloat(y)
	t.x.add(a, count, &t.scratch)
	t.y.add(b, count, &t.scratch)
	t.xx.add(t.product.setProduct(a, a), count, &t.scratch)
	t.yy.add(t.product.setProduct(b, b), count, &t.scratch)
	t.xy.add(t.product.setProduct(a, b), count, &t.scratch)
}

func (t *momentTotal) Append(dst []byte) []byte {
	dst = appendNumbers(dst, t.count, t.notFinite)
	for _, sum := range t.sums() {
		dst = sum.append(dst)
	}
	return dst
}

// centred returns the sum of the products of two arguments' distances from their means.
func (t *momentTotal) centred(products, first, second *exactFloat) float64 {
	if t.notFinite > 0 || t.count == 0 {
		return math.NaN()
	}
	var scaled exactFloat
	scaled.add(products, t.count, &t.scratch)
	scaled.add(t.product.setProduct(first, second), -1, &t.scratch)
	return scaled.over(t.count)
}

func (t *momentTotal) Result(out *column.Vector) error {
	value, ok := t.statistic(moments{
		n:  float64(t.count),
		xx: t.centred(&t.xx, &t.x, &t.x), yy: t.centred(&t.yy, &t.y, &t.y), xy: t.centred(&t.xy, &t.x, &t.y),
	})
	if ok {
		out.AppendFloat(value)
	} else {
		out.AppendNull()
	}
	return nil
}

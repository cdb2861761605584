package expr

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

func mathFunctions() []*function {
	unary := func(name string, compute func(float64) float64, summary string) *function {
		return &function{signature: name + "(x DOUBLE) DOUBLE", row: func(s *step) error { return s.putFloat(compute(s.float(0))) }, summary: summary}
	}
	binary := func(compute func(a, b float64) float64) rowFunc {
		return func(s *step) error { return s.putFloat(compute(s.float(0), s.float(1))) }
	}
	return []*function{
		{signature: "round(x NUMBER, places INT = 0)", typing: typeRound, row: round(decimal.HalfUp), namesDefaults: true,
			summary: "x to a constant number of places, halves away from zero. Negative places round to tens, hundreds and so on."},
		{signature: "bround(x NUMBER, places INT = 0)", typing: typeRound, row: round(decimal.HalfEven), namesDefaults: true,
			summary: "Like round, but halves go to the even neighbour."},
		{signature: "floor(x, places INT?)", typing: typeFloor, row: round(decimal.Floor), summary: "x rounded down: a BIGINT or a decimal."},
		{signature: "ceil(x, places INT?)", aliases: "ceiling", typing: typeFloor, row: round(decimal.Ceiling),
			summary: "x rounded up: a BIGINT or a decimal."},
		unary("rint", math.RoundToEven, "The nearest whole number, halves to the even one."),
		{signature: "sign(x DOUBLE|INTERVAL) DOUBLE", aliases: "signum", row: sign, summary: "-1, 0 or 1."},
		{signature: "isnan(x DOUBLE|FLOAT) BOOLEAN", row: isNaN, seesNulls: true, summary: "Whether x is NaN; false for null."},
		unary("sqrt", math.Sqrt, "The square root; NaN below zero."),
		unary("cbrt", math.Cbrt, "The cube root."),
		{signature: "pow(base DOUBLE, exponent DOUBLE) DOUBLE", aliases: "power", row: binary(power), summary: "The base raised to the exponent."},
		unary("exp", math.Exp, "e raised to x."),
		unary("expm1", math.Expm1, "exp(x) - 1, accurate near zero."),
		{signature: "ln(x DOUBLE) DOUBLE", row: logarithm(ln, 0), summary: "The natural logarithm; null unless x is above zero."},
		{signature: "log10(x DOUBLE) DOUBLE", row: logarithm(log10, 0), summary: "The logarithm to base 10."},
		{signature: "log2(x DOUBLE) DOUBLE", typing: means("ln(x) / ln(2)"), summary: "The logarithm to base 2."},
		{signature: "log1p(x DOUBLE) DOUBLE", row: logarithm(math.Log1p, -1), summary: "ln(1 + x), accurate near zero."},
		{signature: "log(base DOUBLE, x DOUBLE?) DOUBLE", syntax: "log([base DOUBLE,] x DOUBLE)", row: logToBase,
			summary: "The logarithm to the base, or the natural one."},
		{signature: "hypot(a DOUBLE, b DOUBLE) DOUBLE", row: binary(math.Hypot), summary: "sqrt(a * a + b * b), without overflow on the way."},
		{signature: "width_bucket(x DOUBLE, low DOUBLE, high DOUBLE, count BIGINT) BIGINT", row: widthBucket,
			summary: "Which of so many equal buckets holds x, counting from 1; 0 before them, and count + 1 after."},
		{signature: "factorial(n INT) BIGINT", row: factorial, summary: "n!; null outside 0 to 20."},
		unary("sin", math.Sin, "The sine of x radians."),
		unary("cos", math.Cos, "The cosine."),
		unary("tan", math.Tan, "The tangent."),
		unary("cot", func(x float64) float64 { return 1 / math.Tan(x) }, "The cotangent."),
		unary("sec", func(x float64) float64 { return 1 / math.Cos(x) }, "The secant."),
		unary("csc", func(x float64) float64 { return 1 / math.Sin(x) }, "The cosecant."),
		unary("asin", math.Asin, "The inverse sine."),
		unary("acos", math.Acos, "The inverse cosine."),
		unary("atan", math.Atan, "The inverse tangent."),
		{signature: "atan2(y DOUBLE, x DOUBLE) DOUBLE", row: binary(atan2),
			summary: "The angle of the point (x, y)."},
		unary("sinh", math.Sinh, "The hyperbolic sine."),
		unary("cosh", math.Cosh, "The hyperbolic cosine."),
		unary("tanh", math.Tanh, "The hyperbolic tangent."),
		unary("asinh", asinh, "The inverse hyperbolic sine."),
		unary("acosh", math.Acosh, "The inverse hyperbolic cosine."),
		unary("atanh", math.Atanh, "The inverse hyperbolic tangent."),
		unary("degrees", func(x float64) float64 { return x * (180 / math.Pi) }, "Radians as degrees."),
		unary("radians", func(x float64) float64 { return x * (math.Pi / 180) }, "Degrees as radians."),
		{signature: "pi() DOUBLE", row: func(s *step) error { return s.putFloat(math.Pi) }, summary: "π."},
		{signature: "e() DOUBLE", row: func(s *step) error { return s.putFloat(math.E) }, summary: "Euler's number."},
		{signature: "rand(seed?) DOUBLE", syntax: "rand()", aliases: "random", typing: unseeded, varies: byRow,
			row: func(s *step) error { return s.putFloat(rand.Float64()) }, summary: "A random number from 0 up to 1."},
		{signature: "randn(seed?) DOUBLE", syntax: "randn()", typing: unseeded, varies: byRow,
			row: func(s *step) error { return s.putFloat(rand.NormFloat64()) }, summary: "A random number from the standard normal distribution."},
	}
}

func unseeded(b *binding, n *Node) *Node {
	if len(n.Args) > 0 {
		return b.failf(n.Pos, "%s with a seed is not supported, since Spark's sequence depends on its partitions: leave the seed out, or sample with pmod(xxhash64(id), 100)", n.Op)
	}
	return n
}

func typeRound(b *binding, n *Node) *Node {
	scale := n.Args[1].value
	if scale == nil {
		return b.failf(n.Args[1].Pos, "the places of %s must be a constant", n.Op)
	}
	if t := n.Args[0].Type; t.Kind == schema.Decimal {
		places := int(scale.Ints[0] * bit(!scale.IsNull(0)))
		kept := max(min(places, t.Scale), 0)
		n.Type = schema.DecimalOf(min(max(t.Precision-t.Scale+1+kept, 1-places), schema.MaxPrecision), kept)
	}
	return n
}

func typeFloor(b *binding, n *Node) *Node {
	if !n.Type.Kind.IsNumeric() {
		if n.Type = doubleType; len(n.Args) == 2 {
			n.Type = classes["DECIMAL"].fromString
		}
		n.Args[0] = b.coerce(n.Args[0], n.Type)
	}
	switch t := n.Type; {
	case len(n.Args) == 2 && t.Kind == schema.Float:
		n.Args[0] = b.cast(n.Args[0], schema.DecimalOf(14, 7))
	case len(n.Args) == 2 && t.Kind == schema.Double:
		n.Args[0] = b.cast(n.Args[0], schema.DecimalOf(30, 15))
	case len(n.Args) == 2:
		n.Args[0] = b.cast(n.Args[0], asDecimal(t))
	case t.Kind.IsIntegral():
		return b.cast(n.Args[0], longType)
	case t.Kind.IsFloating():
		n.Type = longType
	case t.Scale > 0:
		n.Type = schema.DecimalOf(t.Precision-t.Scale+1, 0)
	}
	if len(n.Args) == 2 {
		return typeRound(b, n)
	}
	return n
}

func round(mode decimal.Rounding) rowFunc {
	return func(s *step) error {
		places, t := 0, &s.node.Type
		if len(s.args) > 1 {
			places = s.int(1)
		}
		switch floating := s.args[0].Type.Kind.IsFloating(); {
		case floating && mode == decimal.Floor:
			return s.putLong(saturate(math.Floor(s.float(0))))
		case floating && mode == decimal.Ceiling:
			return s.putLong(saturate(math.Ceil(s.float(0))))
		case floating:
			return s.putFloat(decimal.RoundFloat(s.float(0), places, mode, bitSize(t.Kind)))
		case t.Kind == schema.Decimal:
			value, scale := s.decimal(0)
			return s.putFitted(decimal.Round(value, scale, t.Precision, min(places, t.Scale), mode))
		default:
			rounded, _ := decimal.Round(decimal128.FromI64(s.long(0)), 0, schema.MaxPrecision, min(places, 0), mode) // 20 digits fit.
			return s.putExact(decimal.ToInt(rounded, 0))
		}
	}
}

func sign(s *step) error {
	if s.args[0].Type.Kind.IsInterval() {
		return s.putFloat(float64(cmp.Compare(s.long(0), 0)))
	}
	x := s.float(0)
	if x == 0 || math.IsNaN(x) {
		return s.putFloat(x)
	}
	return s.putFloat(math.Copysign(1, x))
}

func isNaN(s *step) error { return s.putBool(!s.isNull(0) && math.IsNaN(s.float(0))) }

// isSubnormal picks out the positive numbers whose logarithm Go gets wrong on some processors.
func isSubnormal(x float64) bool { return x > 0 && x < 0x1p-1022 }

func ln(x float64) float64 {
	if isSubnormal(x) {
		return math.Log(x*0x1p64) - 64*math.Ln2
	}
	return math.Log(x)
}

// asinh uses Spark's formula, which loses digits near zero and far below it.
func asinh(x float64) float64 {
	if math.IsInf(x*x, 0) {
		return math.Asinh(x)
	}
	return ln(x + math.Sqrt(float64(x*x)+1))
}

func widthBucket(s *step) error {
	x, low, high, count := s.float(0), s.float(1), s.float(2), s.long(3)
	if count <= 0 || count == math.MaxInt64 || math.IsNaN(x) || low == high || !isFinite(low) || !isFinite(high) {
		return nil
	}
	if low > high {
		x, low, high = -x, -low, -high
	}
	switch {
	case x < low:
		return s.putLong(0)
	case x >= high:
		return s.putLong(count + 1)
	default:
		return s.putLong(saturate(float64(count)*(x-low)/(high-low)) + 1)
	}
}

// log10 is exact for powers of ten, which Go's is not.
func log10(x float64) float64 {
	result := ln(x) / math.Ln10
	if nearest := math.Round(result); isFinite(nearest) && math.Pow10(int(nearest)) == x {
		return nearest
	}
	return result
}

func logarithm(compute func(float64) float64, asymptote float64) rowFunc {
	return func(s *step) error {
		if s.float(0) <= asymptote {
			return nil
		}
		return s.putFloat(compute(s.float(0)))
	}
}

func logToBase(s *step) error {
	base, x := math.E, s.float(len(s.args)-1)
	if len(s.args) == 2 {
		base = s.float(0)
	}
	if base <= 0 || x <= 0 {
		return nil
	}
	return s.putFloat(ln(x) / ln(base))
}

func factorial(s *step) error {
	if s.long(0) < 0 || s.long(0) > 20 {
		return nil
	}
	product := int64(1)
	for factor := range s.long(0) {
		product *= factor + 1
	}
	return s.putLong(product)
}

func bitFunctions() []*function {
	bitwise := func(op string, compute func(a, b int64) int64, summary string) *function {
		return &function{signature: op + "(a, b)", syntax: "a " + op + " b", typing: typeBitwise, summary: summary,
			row: func(s *step) error { return s.putLong(compute(s.long(0), s.long(1))) }}
	}
	shift := func(name, op string, compute func(x int64, by, width int) int64, summary string) *function {
		return &function{signature: name + "(x INT|BIGINT, bits INT)", aliases: op, summary: summary, row: func(s *step) error {
			width := bitSize(s.node.Type.Kind)
			return s.putLong(wrap(compute(s.long(0), s.int(1)&(width-1), width), s.node.Type.Kind))
		}}
	}
	return []*function{
		bitwise("&", func(a, b int64) int64 { return a & b }, "The bits set in both."),
		bitwise("|", func(a, b int64) int64 { return a | b }, "The bits set in either."),
		bitwise("^", func(a, b int64) int64 { return a ^ b }, "The bits set in just one."),
		{signature: "~(x INTEGER)", syntax: "~x", row: func(s *step) error { return s.putLong(^s.long(0)) }, summary: "Every bit flipped."},
		shift("shiftleft", "<<", func(x int64, by, _ int) int64 { return x << by }, "x moved left."),
		shift("shiftright", ">>", func(x int64, by, _ int) int64 { return x >> by }, "x moved right, keeping its sign."),
		shift("shiftrightunsigned", ">>>", func(x int64, by, width int) int64 { return int64(uint64(x) << (64 - width) >> (64 - width + by)) },
			"x moved right, filling with zeros."),
		{signature: "bit_count(x INTEGER|BOOLEAN) INT", exact: true, row: func(s *step) error { return s.putInt(bits.OnesCount64(uint64(s.long(0)))) },
			summary: "How many bits are set, with x widened to 64."},
		{signature: "bit_get(x INTEGER, place INT) TINYINT", aliases: "getbit", row: getBit, summary: "One bit, counting from 0 for the lowest."},
	}
}

func typeBitwise(b *binding, n *Node) *Node {
	if n.Type = b.unify(n.Args); n.Type.Kind == schema.Null {
		n.Type = intType
	} else if !n.Type.Kind.IsIntegral() {
		return b.failf(n.Pos, "%s takes integers, not %s", n.Op, n.Type)
	}
	return n
}

func getBit(s *step) error {
	if place := s.int(1); place >= 0 && place < bitSize(s.args[0].Type.Kind) {
		return s.putLong(s.long(0) >> place & 1)
	}
	return sparkError("INVALID_PARAMETER_VALUE", "%s has no bit %d", s.args[0].Type, s.int(1))
}

// atan2 takes -0 as 0, like Spark, and keeps the sign of y, which Go loses when y/x underflows.
func atan2(y, x float64) float64 { return math.Copysign(math.Atan2(y+0, x+0), y+0) }

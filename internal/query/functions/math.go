package functions

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

func mathFunctions() []*expr.Function {
	unary := func(name string, compute func(float64) float64, summary string) *expr.Function {
		return &expr.Function{
			Signature: name + "(x DOUBLE) DOUBLE",
			Row:       func(s *expr.Step) error { return s.PutFloat(compute(s.Float(0))) },
			Summary:   summary,
		}
	}
	binary := func(compute func(a, b float64) float64) expr.RowFunc {
		return func(s *expr.Step) error { return s.PutFloat(compute(s.Float(0), s.Float(1))) }
	}
	return []*expr.Function{
		{
			Signature:     "round(x NUMBER, places INT = 0)",
			Typing:        typeRound,
			Row:           round(decimal.HalfUp),
			NamesDefaults: true,
			Summary: "x to a constant number of places, halves away from zero. " +
				"Negative places round to tens, hundreds and so on.",
		},
		{
			Signature:     "bround(x NUMBER, places INT = 0)",
			Typing:        typeRound,
			Row:           round(decimal.HalfEven),
			NamesDefaults: true,
			Summary:       "Like round, but halves go to the even neighbour.",
		},
		{
			Signature: "floor(x, places INT?)",
			Typing:    typeFloor,
			Row:       round(decimal.Floor),
			Summary:   "x rounded down: a BIGINT or a decimal.",
		},
		{
			Signature: "ceil(x, places INT?)",
			Aliases:   "ceiling",
			Typing:    typeFloor,
			Row:       round(decimal.Ceiling),
			Summary:   "x rounded up: a BIGINT or a decimal.",
		},
		unary("rint", math.RoundToEven, "The nearest whole number, halves to the even one."),
		{Signature: "sign(x DOUBLE|INTERVAL) DOUBLE", Aliases: "signum", Row: sign, Summary: "-1, 0 or 1."},
		{
			Signature: "isnan(x DOUBLE|FLOAT) BOOLEAN",
			Row:       isNaN,
			SeesNulls: true,
			Summary:   "Whether x is NaN; false for null.",
		},
		unary("sqrt", math.Sqrt, "The square root; NaN below zero."),
		unary("cbrt", math.Cbrt, "The cube root."),
		{
			Signature: "pow(base DOUBLE, exponent DOUBLE) DOUBLE",
			Aliases:   "power",
			Row:       binary(power),
			Summary:   "The base raised to the exponent.",
		},
		unary("exp", math.Exp, "e raised to x."),
		unary("expm1", math.Expm1, "exp(x) - 1, accurate near zero."),
		{
			Signature: "ln(x DOUBLE) DOUBLE",
			Row:       logarithm(ln, 0),
			Summary:   "The natural logarithm; null unless x is above zero.",
		},
		{Signature: "log10(x DOUBLE) DOUBLE", Row: logarithm(log10, 0), Summary: "The logarithm to base 10."},
		{Signature: "log2(x DOUBLE) DOUBLE", Typing: expr.Means("ln(x) / ln(2)"), Summary: "The logarithm to base 2."},
		{
			Signature: "log1p(x DOUBLE) DOUBLE",
			Row:       logarithm(math.Log1p, -1),
			Summary:   "ln(1 + x), accurate near zero.",
		},
		{
			Signature: "log(base DOUBLE, x DOUBLE?) DOUBLE",
			Syntax:    "log([base DOUBLE,] x DOUBLE)",
			Row:       logToBase,
			Summary:   "The logarithm to the base, or the natural one.",
		},
		{
			Signature: "hypot(a DOUBLE, b DOUBLE) DOUBLE",
			Row:       binary(math.Hypot),
			Summary:   "sqrt(a * a + b * b), without overflow on the way.",
		},
		{
			Signature: "width_bucket(x DOUBLE|INTERVAL, low DOUBLE|INTERVAL, high DOUBLE|INTERVAL, count " +
				"BIGINT) BIGINT",
			Typing:  alikeBounds,
			Row:     widthBucket,
			Summary: "Which of so many equal buckets holds x, counting from 1; 0 before them, and count + 1 after.",
		},
		{Signature: "factorial(n INT) BIGINT", Row: factorial, Summary: "n!; null outside 0 to 20."},
		unary("sin", math.Sin, "The sine of x radians."),
		unary("cos", math.Cos, "The cosine."),
		unary("tan", math.Tan, "The tangent."),
		unary("cot", func(x float64) float64 { return 1 / math.Tan(x) }, "The cotangent."),
		unary("sec", func(x float64) float64 { return 1 / math.Cos(x) }, "The secant."),
		unary("csc", func(x float64) float64 { return 1 / math.Sin(x) }, "The cosecant."),
		unary("asin", math.Asin, "The inverse sine."),
		unary("acos", math.Acos, "The inverse cosine."),
		unary("atan", math.Atan, "The inverse tangent."),
		{
			Signature: "atan2(y DOUBLE, x DOUBLE) DOUBLE",
			Row:       binary(atan2),
			Summary:   "The angle of the point (x, y).",
		},
		unary("sinh", math.Sinh, "The hyperbolic sine."),
		unary("cosh", math.Cosh, "The hyperbolic cosine."),
		unary("tanh", math.Tanh, "The hyperbolic tangent."),
		unary("asinh", asinh, "The inverse hyperbolic sine."),
		unary("acosh", math.Acosh, "The inverse hyperbolic cosine."),
		unary("atanh", math.Atanh, "The inverse hyperbolic tangent."),
		unary("degrees", func(x float64) float64 { return x * (180 / math.Pi) }, "Radians as degrees."),
		unary("radians", func(x float64) float64 { return x * (math.Pi / 180) }, "Degrees as radians."),
		{Signature: "pi() DOUBLE", Row: func(s *expr.Step) error { return s.PutFloat(math.Pi) }, Summary: "π."},
		{
			Signature: "e() DOUBLE",
			Row:       func(s *expr.Step) error { return s.PutFloat(math.E) },
			Summary:   "Euler's number.",
		},
		{
			Signature: "rand(seed?) DOUBLE",
			Syntax:    "rand()",
			Aliases:   "random",
			Typing:    unseeded,
			Varies:    expr.ByRow,
			Row:       func(s *expr.Step) error { return s.PutFloat(rand.Float64()) },
			Summary:   "A random number from 0 up to 1.",
		},
		{
			Signature: "randn(seed?) DOUBLE",
			Syntax:    "randn()",
			Typing:    unseeded,
			Varies:    expr.ByRow,
			Row:       func(s *expr.Step) error { return s.PutFloat(rand.NormFloat64()) },
			Summary:   "A random number from the standard normal distribution.",
		},
	}
}

func typeRound(b *expr.Binding, n *expr.Node) *expr.Node {
	scale := n.Args[1].Value
	if scale == nil {
		return b.Failf(n.Args[1].Pos, "the places of %s must be a constant", n.Op)
	}
	t := n.Args[0].Type
	if t.Kind == schema.Decimal {
		places := 0
		if !scale.IsNull(0) {
			places = int(scale.Ints[0])
		}
		kept := max(min(places, t.Scale), 0)
		n.Type = schema.DecimalOf(min(max(t.Precision-t.Scale+1+kept, 1-places), schema.MaxPrecision), kept)
	}
	return n
}

func typeFloor(b *expr.Binding, n *expr.Node) *expr.Node {
	if !n.Type.Kind.IsNumeric() {
		n.Type = doubleType
		if len(n.Args) == 2 {
			n.Type = schema.DecimalOf(38, 18)
		}
		n.Args[0] = b.Coerce(n.Args[0], n.Type)
	}
	t := n.Type
	switch {
	case len(n.Args) == 2 && t.Kind == schema.Float:
		n.Args[0] = b.Cast(n.Args[0], schema.DecimalOf(14, 7))
	case len(n.Args) == 2 && t.Kind == schema.Double:
		n.Args[0] = b.Cast(n.Args[0], schema.DecimalOf(30, 15))
	case len(n.Args) == 2:
		n.Args[0] = b.Cast(n.Args[0], expr.AsDecimal(t))
	case t.Kind.IsIntegral():
		return b.Cast(n.Args[0], longType)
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

func round(mode decimal.Rounding) expr.RowFunc {
	return func(s *expr.Step) error {
		places, t := 0, &s.Node.Type
		if len(s.Args) > 1 {
			places = s.Int(1)
		}
		floating := s.Args[0].Type.Kind.IsFloating()
		switch {
		case floating && mode == decimal.Floor:
			return s.PutLong(saturate(math.Floor(s.Float(0))))
		case floating && mode == decimal.Ceiling:
			return s.PutLong(saturate(math.Ceil(s.Float(0))))
		case floating:
			return s.PutFloat(decimal.RoundFloat(s.Float(0), places, mode, bitSize(t.Kind)))
		case t.Kind == schema.Decimal:
			value, scale := s.Decimal(0)
			fitted, ok := decimal.Round(value, scale, t.Precision, min(places, t.Scale), mode)
			return putFitted(s, fitted, ok)
		default:
			// 20 digits fit.
			rounded, _ := decimal.Round(decimal128.FromI64(s.Long(0)), 0, schema.MaxPrecision, min(places, 0), mode)
			result, ok := decimal.ToInt(rounded, 0)
			return putExact(s, result, ok)
		}
	}
}

func sign(s *expr.Step) error {
	if s.Args[0].Type.Kind.IsInterval() {
		return s.PutFloat(float64(cmp.Compare(s.Long(0), 0)))
	}
	x := s.Float(0)
	if x == 0 || math.IsNaN(x) {
		return s.PutFloat(x)
	}
	return s.PutFloat(math.Copysign(1, x))
}

func isNaN(s *expr.Step) error { return s.PutBool(!s.IsNull(0) && math.IsNaN(s.Float(0))) }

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

func alikeBounds(b *expr.Binding, n *expr.Node) *expr.Node {
	for _, bound := range n.Args[1:3] {
		if x := n.Args[0]; bound.Type.Kind != x.Type.Kind && !bound.IsNull() && !x.IsNull() {
			return b.Failf(bound.Pos, "width_bucket cannot take %s and %s", x.Type, bound.Type)
		}
	}
	return n
}

func widthBucket(s *expr.Step) error {
	number := s.Float
	if s.Args[0].Type.Kind.IsInterval() {
		number = func(arg int) float64 { return float64(s.Long(arg)) }
	}
	x := number(0)
	low := number(1)
	high := number(2)
	count := s.Long(3)
	if count <= 0 || count == math.MaxInt64 || math.IsNaN(x) || low == high || !isFinite(low) || !isFinite(high) {
		return nil
	}
	if low > high {
		x, low, high = -x, -low, -high
	}
	switch {
	case x < low:
		return s.PutLong(0)
	case x >= high:
		return s.PutLong(count + 1)
	default:
		return s.PutLong(saturate(float64(count)*(x-low)/(high-low)) + 1)
	}
}

// log10 is exact for powers of ten, which Go's is not.
func log10(x float64) float64 {
	result := ln(x) / math.Ln10
	nearest := math.Round(result)
	if isFinite(nearest) && math.Pow10(int(nearest)) == x {
		return nearest
	}
	return result
}

func logarithm(compute func(float64) float64, asymptote float64) expr.RowFunc {
	return func(s *expr.Step) error {
		if s.Float(0) <= asymptote {
			return nil
		}
		return s.PutFloat(compute(s.Float(0)))
	}
}

func logToBase(s *expr.Step) error {
	base, x := math.E, s.Float(len(s.Args)-1)
	if len(s.Args) == 2 {
		base = s.Float(0)
	}
	if base <= 0 || x <= 0 {
		return nil
	}
	return s.PutFloat(ln(x) / ln(base))
}

func factorial(s *expr.Step) error {
	if s.Long(0) < 0 || s.Long(0) > 20 {
		return nil
	}
	product := int64(1)
	for factor := range s.Long(0) {
		product *= factor + 1
	}
	return s.PutLong(product)
}

func bitFunctions() []*expr.Function {
	bitwise := func(op string, compute func(a, b int64) int64, summary string) *expr.Function {
		return &expr.Function{
			Signature: op + "(a, b)",
			Syntax:    "a " + op + " b",
			Typing:    typeBitwise,
			Row:       func(s *expr.Step) error { return s.PutLong(compute(s.Long(0), s.Long(1))) },
			Summary:   summary,
		}
	}
	shift := func(name, op string, compute func(x int64, by, width int) int64, summary string) *expr.Function {
		return &expr.Function{
			Signature: name + "(x INT|BIGINT, bits INT)",
			Aliases:   op,
			Row: func(s *expr.Step) error {
				width := bitSize(s.Node.Type.Kind)
				return s.PutLong(wrap(compute(s.Long(0), s.Int(1)&(width-1), width), s.Node.Type.Kind))
			},
			Summary: summary,
		}
	}
	return []*expr.Function{
		bitwise("&", func(a, b int64) int64 { return a & b }, "The bits set in both."),
		bitwise("|", func(a, b int64) int64 { return a | b }, "The bits set in either."),
		bitwise("^", func(a, b int64) int64 { return a ^ b }, "The bits set in just one."),
		{
			Signature: "~(x INTEGER)",
			Syntax:    "~x",
			Row:       func(s *expr.Step) error { return s.PutLong(^s.Long(0)) },
			Summary:   "Every bit flipped.",
		},
		shift("shiftleft", "<<", func(x int64, by, _ int) int64 { return x << by }, "x moved left."),
		shift("shiftright", ">>", func(x int64, by, _ int) int64 { return x >> by },
			"x moved right, keeping its sign."),
		shift("shiftrightunsigned", ">>>", func(x int64, by, width int) int64 {
			return int64(uint64(x) << (64 - width) >> (64 - width + by))
		},
			"x moved right, filling with zeros."),
		{
			Signature: "bit_count(x INTEGER|BOOLEAN) INT",
			Exact:     true,
			Row:       func(s *expr.Step) error { return s.PutInt(bits.OnesCount64(uint64(s.Long(0)))) },
			Summary:   "How many bits are set, with x widened to 64.",
		},
		{
			Signature: "bit_get(x INTEGER, place INT) TINYINT",
			Aliases:   "getbit",
			Row:       getBit,
			Summary:   "One bit, counting from 0 for the lowest.",
		},
	}
}

func typeBitwise(b *expr.Binding, n *expr.Node) *expr.Node {
	n.Type = b.Unify(n.Args)
	if n.Type.Kind == schema.Null {
		n.Type = intType
	} else if !n.Type.Kind.IsIntegral() {
		return b.Failf(n.Pos, "%s takes integers, not %s", n.Op, n.Type)
	}
	return n
}

func getBit(s *expr.Step) error {
	place := s.Int(1)
	if place >= 0 && place < bitSize(s.Args[0].Type.Kind) {
		return s.PutLong(s.Long(0) >> place & 1)
	}
	return sparkError("INVALID_PARAMETER_VALUE", "%s has no bit %d", s.Args[0].Type, s.Int(1))
}

// atan2 takes -0 as 0, like Spark, and keeps the sign of y, which Go loses when y/x underflows.
func atan2(y, x float64) float64 { return math.Copysign(math.Atan2(y+0, x+0), y+0) }

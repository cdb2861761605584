package functions

import (
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/schema"
)

// operation is one of the binary operators of arithmetic.
type operation uint8

const (
	add operation = iota
	subtract
	multiply
	divide
	remainder
	positiveRemainder
	integerDivide
)

// tryForms names the function that gives null where an operation fails.
var tryForms = map[string]string{
	"+": "try_add", "-": "try_subtract", "*": "try_multiply", "/": "try_divide", "%": "try_mod", "cast": "try_cast",
}

func tryAdvice(op string) string {
	if tryForms[op] == "" {
		return ""
	}
	return "; use " + tryForms[op] + " to get null instead"
}

func arithmeticFunctions() []*expr.Function {
	entry := func(o operation, f expr.Function) *expr.Function {
		f.Typing, f.Build, f.Reaches = o.typing, o.kernel, o.reaches
		return &f
	}
	return []*expr.Function{
		entry(add, expr.Function{
			Signature: "+(a, b)",
			Syntax:    "a + b",
			Summary:   "The sum; also a date plus days, or a time plus an interval.",
		}),
		entry(subtract, expr.Function{
			Signature: "-(a, b)",
			Syntax:    "a - b",
			Summary:   "The difference; between two times, an interval.",
		}),
		entry(multiply, expr.Function{
			Signature: "*(a, b)",
			Syntax:    "a * b",
			Summary:   "The product; also an interval times a number.",
		}),
		entry(divide, expr.Function{
			Signature: "/(a, b)",
			Syntax:    "a / b",
			Summary:   "The quotient: a DOUBLE, unless a decimal or an interval is divided.",
		}),
		entry(remainder, expr.Function{
			Signature: "%(a, b)",
			Syntax:    "a % b",
			Aliases:   "mod",
			Summary:   "The remainder, with the sign of a.",
		}),
		entry(positiveRemainder, expr.Function{
			Signature: "pmod(a, b)",
			Summary:   "The remainder, never negative for a positive b.",
		}),
		entry(integerDivide, expr.Function{
			Signature: "div(a, b)",
			Syntax:    "a div b",
			Summary:   "The quotient cut towards zero, as a BIGINT.",
		}),
		entry(add, expr.Function{Signature: "try_add(a, b)", Lenient: true, Summary: "a + b, or null on overflow."}),
		entry(subtract, expr.Function{
			Signature: "try_subtract(a, b)",
			Lenient:   true,
			Summary:   "a - b, or null on overflow.",
		}),
		entry(multiply, expr.Function{
			Signature: "try_multiply(a, b)",
			Lenient:   true,
			Summary:   "a * b, or null on overflow.",
		}),
		entry(divide, expr.Function{
			Signature: "try_divide(a, b)",
			Lenient:   true,
			Summary:   "a / b, or null if b is zero or on overflow.",
		}),
		entry(remainder, expr.Function{
			Signature: "try_mod(a, b)",
			Lenient:   true,
			Summary:   "a % b, or null if b is zero.",
		}),
		{
			Signature: "negative(x NUMBER|INTERVAL)",
			Syntax:    "-x",
			Row:       negate,
			Summary:   "x with the other sign; also `negative(x)`.",
		},
		{
			Signature: "positive(x NUMBER|INTERVAL)",
			Syntax:    "+x",
			Build:     always(expr.Retype),
			Summary:   "x itself; also `positive(x)`.",
		},
		{Signature: "abs(x NUMBER|INTERVAL)", Row: absolute, Summary: "x without its sign."},
	}
}

// reaches follows Spark, which looks at a number's divisor first. In a try form, a zero there settles the result.
func (o operation) reaches(s *expr.Step, arg int) bool {
	if o >= divide && !s.Node.Type.Kind.IsInterval() {
		return fromTheRight(s, arg) && (arg == 1 || !s.Lenient || !isZero(s, 1))
	}
	return !s.AnyNull(0, arg)
}

func isZero(s *expr.Step, arg int) bool {
	switch s.Args[arg].Layout {
	case column.FloatLayout:
		return s.Float(arg) == 0
	case column.DecimalLayout:
		value, _ := s.Decimal(arg)
		return value.Sign() == 0
	default:
		return s.Long(arg) == 0
	}
}

func (o operation) typing(b *expr.Binding, n *expr.Node) *expr.Node {
	left, right := n.Args[0].Type, n.Args[1].Type
	n.Guarded = n.Function.Lenient && (!left.Kind.IsNumeric() || !right.Kind.IsNumeric())
	var ok bool
	switch {
	case left.Kind == schema.CalendarInterval || right.Kind == schema.CalendarInterval:
		n.Type, ok = o.typeCalendar(b, n.Args)
	case left.Kind == schema.Time || right.Kind == schema.Time:
		n.Type, ok = o.typeClock(b, n.Args)
	case isTemporal(left.Kind) || isTemporal(right.Kind):
		n.Type, ok = o.typeTemporal(b, n.Args)
	default:
		n.Type, ok = o.typeNumbers(b, n.Args)
	}
	if !ok {
		return b.Failf(n.Pos, "%s cannot take %s and %s", n.Function.Usage(), expr.TypeName(left), expr.TypeName(right))
	}
	// Text that is moved by an interval is text again.
	if n.Type.Kind == schema.Timestamp && (left.Kind == schema.String || right.Kind == schema.String) {
		return b.Cast(b.Finish(n), stringType)
	}
	return n
}

// typeNumbers casts a pair of operands and returns the type of the result.
func (o operation) typeNumbers(b *expr.Binding, pair []*expr.Node) (schema.Type, bool) {
	t, ok := expr.CommonType(pair[0].Type, pair[1].Type)
	switch {
	case !ok || t.Kind != schema.Null && !t.Kind.IsNumeric() || o == integerDivide && t.Kind.IsFloating():
		return t, false
	case t.Kind == schema.Decimal && (o != divide || pair[0].Type.Kind != schema.Null):
		b.NarrowLiterals(pair)
		for i, n := range pair {
			if n.Type.Kind != schema.Null {
				t = expr.AsDecimal(n.Type)
			} else {
				t = expr.AsDecimal(pair[1-i].Type)
			}
			pair[i] = b.Cast(n, t)
		}
		return o.decimalType(pair[0].Type, pair[1].Type), true
	case o == integerDivide:
		t = longType
	case o == divide || t.Kind == schema.Null:
		b.Unify(pair)
		t = doubleType
	}
	pair[0], pair[1] = b.Cast(pair[0], t), b.Cast(pair[1], t)
	return t, true
}

// decimalType gives up digits after the point, down to six, when a result would have over 38.
func (o operation) decimalType(a, b schema.Type) schema.Type {
	aWhole, bWhole := a.Precision-a.Scale, b.Precision-b.Scale
	whole, scale := 0, max(a.Scale, b.Scale)
	switch o {
	case add, subtract:
		whole = max(aWhole, bWhole) + 1
	case multiply:
		whole, scale = aWhole+bWhole+1, a.Scale+b.Scale
	case divide:
		whole, scale = aWhole+b.Scale, max(6, a.Scale+b.Precision+1)
	case remainder, positiveRemainder:
		whole = min(aWhole, bWhole)
	case integerDivide:
		return longType
	}
	if whole+scale > schema.MaxPrecision {
		return schema.DecimalOf(schema.MaxPrecision, max(schema.MaxPrecision-whole, min(scale, 6)))
	}
	return schema.DecimalOf(whole+scale, scale)
}

func (o operation) kernel(n *expr.Node) expr.Kernel {
	left, right := n.Args[0].Type.Kind, n.Args[1].Type.Kind
	switch {
	case right == schema.CalendarInterval:
		return expr.PerRow(o.moveBySpan)
	case left == schema.Time:
		return expr.PerRow(o.moveClock)
	case isDatetime(left) || left.IsInterval() && left != right:
		return expr.PerRow(o.temporal(left, right))
	case left == schema.Decimal && o == integerDivide:
		return expr.PerRow(divideDecimalsToInteger)
	case left == schema.Decimal:
		return o.decimals
	case left.IsFloating():
		return o.floats
	default:
		return o.integers
	}
}

func addExact(a, b int64) (int64, bool) { return a + b, (a^(a+b))&(b^(a+b)) >= 0 }

func subtractExact(a, b int64) (int64, bool) { return a - b, (a^b)&(a^(a-b)) >= 0 }

func multiplyExact(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int64(low), int64(high)-(a>>63&b)-(b>>63&a) == int64(low)>>63
}

func (o operation) integers(s *expr.Step) {
	out := s.Allocate().Ints
	a := s.Args[0].Ints[:len(out)]
	b := s.Args[1].Ints[:len(out)]
	spare := uint(64-bitSize(s.Node.Type.Kind)) & 63
	var ok bool
	switch o {
	case add:
		for i := range out {
			out[i], ok = addExact(a[i], b[i])
			if !ok || out[i]<<spare>>spare != out[i] {
				s.Reject(i, overflow)
			}
		}
	case subtract:
		for i := range out {
			out[i], ok = subtractExact(a[i], b[i])
			if !ok || out[i]<<spare>>spare != out[i] {
				s.Reject(i, overflow)
			}
		}
	case multiply:
		for i := range out {
			out[i], ok = multiplyExact(a[i], b[i])
			if !ok || out[i]<<spare>>spare != out[i] {
				s.Reject(i, overflow)
			}
		}
	default:
		o.divideIntegers(s, out, a, b)
	}
}

func (o operation) divideIntegers(s *expr.Step, out, a, b []int64) {
	for i := range out {
		switch {
		case b[i] == 0:
			s.Reject(i, o.byZero)
		case o == integerDivide && a[i] == math.MinInt64 && b[i] == -1:
			s.Reject(i, overflow)
		case o == integerDivide:
			out[i] = a[i] / b[i]
		default:
			out[i] = a[i] % b[i]
			if out[i] < 0 && o == positiveRemainder {
				out[i] = wrap(out[i]+b[i], max(s.Node.Type.Kind, schema.Int)) % b[i]
			}
		}
	}
}

func (o operation) floats(s *expr.Step) {
	out := s.Allocate().Floats
	a, b := s.Args[0].Floats[:len(out)], s.Args[1].Floats[:len(out)]
	switch o {
	case add:
		for i := range out {
			out[i] = a[i] + b[i]
		}
	case subtract:
		for i := range out {
			out[i] = a[i] - b[i]
		}
	case multiply:
		for i := range out {
			out[i] = a[i] * b[i]
		}
	default:
		o.divideFloats(s, out, a, b)
	}
	if s.Node.Type.Kind == schema.Float {
		for i, value := range out {
			out[i] = float64(float32(value))
		}
	}
}

func (o operation) divideFloats(s *expr.Step, out, a, b []float64) {
	for i := range out {
		switch {
		case b[i] == 0:
			s.Reject(i, o.byZero)
		case o == divide:
			out[i] = a[i] / b[i]
		default:
			out[i] = math.Mod(a[i], b[i])
			if out[i] < 0 && o == positiveRemainder {
				out[i] = math.Mod(narrowed(out[i]+b[i], s.Node.Type.Kind), b[i])
			}
		}
	}
}

type decimalFunc func(
	a decimal128.Num, aScale int, b decimal128.Num, bScale, precision, scale int,
) (decimal128.Num, bool)

var decimalFuncs = [...]decimalFunc{
	add: decimal.Add, subtract: decimal.Subtract, multiply: decimal.Multiply, divide: decimal.Divide,
	remainder: decimal.Remainder, positiveRemainder: decimal.PositiveRemainder,
}

func (o operation) decimals(s *expr.Step) {
	out, a, b, compute := s.Allocate(), s.Args[0], s.Args[1], decimalFuncs[o]
	precision, scale := out.Type.Precision, out.Type.Scale
	for i := range out.Decimals {
		var ok bool
		out.Decimals[i], ok = compute(a.Decimals[i], a.Type.Scale, b.Decimals[i], b.Type.Scale, precision, scale)
		if !ok && o >= divide && b.Decimals[i].Sign() == 0 {
			s.Reject(i, o.byZero)
		} else if !ok {
			s.Reject(i, decimalOverflow)
		}
	}
}

func divideDecimalsToInteger(s *expr.Step) error {
	a, aScale := s.Decimal(0)
	b, bScale := s.Decimal(1)
	if b.Sign() == 0 {
		return integerDivide.byZero(s)
	}
	// As in Spark, a quotient past BIGINT keeps its low bits.
	quotient, ok := decimal.Quotient(a, aScale, b, bScale, schema.MaxPrecision, 0)
	if !ok {
		return decimalOverflow(s)
	}
	return s.PutLong(int64(quotient.LowBits()))
}

func (o operation) byZero(s *expr.Step) error {
	class := "DIVIDE_BY_ZERO"
	if o == remainder || o == positiveRemainder {
		class = "REMAINDER_BY_ZERO"
	} else if s.Node.Type.Kind.IsInterval() {
		class = "INTERVAL_DIVIDED_BY_ZERO"
	}
	return sparkError(class, "%s divides by zero%s", s.ShowCall(), tryAdvice(s.Node.Op))
}

func overflow(s *expr.Step) error {
	return sparkError("ARITHMETIC_OVERFLOW", "%s overflows %s%s",
		s.ShowCall(), expr.TypeName(s.Node.Type), tryAdvice(s.Node.Op))
}

// putExact adds an integer, date or interval, if computing it did not overflow and it fits.
func putExact(s *expr.Step, value int64, ok bool) error {
	if !ok || wrap(value, s.Node.Type.Kind) != value {
		return overflow(s)
	}
	return s.PutLong(value)
}

func negate(s *expr.Step) error {
	switch s.Out.Layout {
	case column.FloatLayout:
		return s.PutFloat(-s.Float(0))
	case column.DecimalLayout:
		value, _ := s.Decimal(0)
		return s.PutDecimal(value.Negate())
	default:
		result, ok := subtractExact(0, s.Long(0))
		return putExact(s, result, ok)
	}
}

func absolute(s *expr.Step) error {
	switch s.Out.Layout {
	case column.FloatLayout:
		return s.PutFloat(math.Abs(s.Float(0)))
	case column.DecimalLayout:
		value, _ := s.Decimal(0)
		return s.PutDecimal(value.Abs())
	default:
		value := s.Long(0)
		return putExact(s, max(value, -value), value != math.MinInt64)
	}
}

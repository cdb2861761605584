package expr

import (
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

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
var tryForms = map[string]string{"+": "try_add", "-": "try_subtract", "*": "try_multiply", "/": "try_divide", "%": "try_mod", "cast": "try_cast"}

func tryAdvice(op string) string {
	if tryForms[op] == "" {
		return ""
	}
	return "; use " + tryForms[op] + " to get null instead"
}

func arithmeticFunctions() []*function {
	entry := func(o operation, f function) *function {
		f.typing, f.build, f.reaches = o.typing, o.kernel, o.reaches
		return &f
	}
	return []*function{
		entry(add, function{signature: "+(a, b)", syntax: "a + b", summary: "The sum; also a date plus days, or a time plus an interval."}),
		entry(subtract, function{signature: "-(a, b)", syntax: "a - b", summary: "The difference; between two times, an interval."}),
		entry(multiply, function{signature: "*(a, b)", syntax: "a * b", summary: "The product; also an interval times a number."}),
		entry(divide, function{signature: "/(a, b)", syntax: "a / b", summary: "The quotient: a DOUBLE, unless a decimal or an interval is divided."}),
		entry(remainder, function{signature: "%(a, b)", syntax: "a % b", aliases: "mod", summary: "The remainder, with the sign of a."}),
		entry(positiveRemainder, function{signature: "pmod(a, b)", summary: "The remainder, never negative for a positive b."}),
		entry(integerDivide, function{signature: "div(a, b)", syntax: "a div b", summary: "The quotient cut towards zero, as a BIGINT."}),
		entry(add, function{signature: "try_add(a, b)", lenient: true, summary: "a + b, or null on overflow."}),
		entry(subtract, function{signature: "try_subtract(a, b)", lenient: true, summary: "a - b, or null on overflow."}),
		entry(multiply, function{signature: "try_multiply(a, b)", lenient: true, summary: "a * b, or null on overflow."}),
		entry(divide, function{signature: "try_divide(a, b)", lenient: true, summary: "a / b, or null if b is zero or on overflow."}),
		entry(remainder, function{signature: "try_mod(a, b)", lenient: true, summary: "a % b, or null if b is zero."}),
		{signature: "negative(x NUMBER|INTERVAL)", syntax: "-x", row: negate, summary: "x with the other sign; also `negative(x)`."},
		{signature: "positive(x NUMBER|INTERVAL)", syntax: "+x", build: always(retype), summary: "x itself; also `positive(x)`."},
		{signature: "abs(x NUMBER|INTERVAL)", row: absolute, summary: "x without its sign."},
	}
}

// reaches follows Spark, which looks at a number's divisor first. In a try form, a zero there settles the result.
func (o operation) reaches(s *step, arg int) bool {
	if o >= divide && !s.node.Type.Kind.IsInterval() {
		return fromTheRight(s, arg) && (arg == 1 || !s.lenient || !s.isZero(1))
	}
	return !s.anyNull(0, arg)
}

func (s *step) isZero(arg int) bool {
	switch s.args[arg].Layout {
	case column.FloatLayout:
		return s.float(arg) == 0
	case column.DecimalLayout:
		value, _ := s.decimal(arg)
		return value.Sign() == 0
	default:
		return s.long(arg) == 0
	}
}

func (o operation) typing(b *binding, n *Node) *Node {
	left, right := n.Args[0].Type, n.Args[1].Type
	n.guarded = functions[n.Op].lenient && (!left.Kind.IsNumeric() || !right.Kind.IsNumeric())
	var ok bool
	if isTemporal(left.Kind) || isTemporal(right.Kind) {
		n.Type, ok = o.typeTemporal(b, n.Args)
	} else {
		n.Type, ok = o.typeNumbers(b, n.Args)
	}
	if !ok {
		return b.failf(n.Pos, "%s cannot take %s and %s", functions[n.Op].usage(), typeName(left), typeName(right))
	}
	// Text that is moved by an interval is text again.
	if n.Type.Kind == schema.Timestamp && (left.Kind == schema.String || right.Kind == schema.String) {
		return b.cast(b.finish(n), stringType)
	}
	return n
}

// typeNumbers casts a pair of operands and returns the type of the result.
func (o operation) typeNumbers(b *binding, pair []*Node) (schema.Type, bool) {
	t, ok := commonType(pair[0].Type, pair[1].Type)
	switch {
	case !ok || t.Kind != schema.Null && !t.Kind.IsNumeric() || o == integerDivide && t.Kind.IsFloating():
		return t, false
	case t.Kind == schema.Decimal && (o != divide || pair[0].Type.Kind != schema.Null):
		b.narrowLiterals(pair)
		for i, n := range pair {
			if n.Type.Kind != schema.Null {
				t = asDecimal(n.Type)
			} else {
				t = asDecimal(pair[1-i].Type)
			}
			pair[i] = b.cast(n, t)
		}
		return o.decimalType(pair[0].Type, pair[1].Type), true
	case o == integerDivide:
		t = longType
	case o == divide || t.Kind == schema.Null:
		b.unify(pair)
		t = doubleType
	}
	pair[0], pair[1] = b.cast(pair[0], t), b.cast(pair[1], t)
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

func (o operation) kernel(n *Node) kernel {
	left, right := n.Args[0].Type.Kind, n.Args[1].Type.Kind
	switch {
	case isDatetime(left) || left.IsInterval() && left != right:
		return perRow(o.temporal(left, right))
	case left == schema.Decimal && o == integerDivide:
		return perRow(divideDecimalsToInteger)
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

func (o operation) integers(s *step) {
	out := s.allocate().Ints
	a, b, spare := s.args[0].Ints[:len(out)], s.args[1].Ints[:len(out)], uint(64-bitSize(s.node.Type.Kind))&63
	var ok bool
	switch o {
	case add:
		for i := range out {
			if out[i], ok = addExact(a[i], b[i]); !ok || out[i]<<spare>>spare != out[i] {
				s.reject(i, overflow)
			}
		}
	case subtract:
		for i := range out {
			if out[i], ok = subtractExact(a[i], b[i]); !ok || out[i]<<spare>>spare != out[i] {
				s.reject(i, overflow)
			}
		}
	case multiply:
		for i := range out {
			if out[i], ok = multiplyExact(a[i], b[i]); !ok || out[i]<<spare>>spare != out[i] {
				s.reject(i, overflow)
			}
		}
	default:
		o.divideIntegers(s, out, a, b)
	}
}

func (o operation) divideIntegers(s *step, out, a, b []int64) {
	for i := range out {
		switch {
		case b[i] == 0:
			s.reject(i, o.byZero)
		case o == integerDivide && a[i] == math.MinInt64 && b[i] == -1:
			s.reject(i, overflow)
		case o == integerDivide:
			out[i] = a[i] / b[i]
		default:
			if out[i] = a[i] % b[i]; out[i] < 0 && o == positiveRemainder {
				out[i] = wrap(out[i]+b[i], max(s.node.Type.Kind, schema.Int)) % b[i]
			}
		}
	}
}

func (o operation) floats(s *step) {
	out := s.allocate().Floats
	a, b := s.args[0].Floats[:len(out)], s.args[1].Floats[:len(out)]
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
	if s.node.Type.Kind == schema.Float {
		for i, value := range out {
			out[i] = float64(float32(value))
		}
	}
}

func (o operation) divideFloats(s *step, out, a, b []float64) {
	for i := range out {
		switch {
		case b[i] == 0:
			s.reject(i, o.byZero)
		case o == divide:
			out[i] = a[i] / b[i]
		default:
			if out[i] = math.Mod(a[i], b[i]); out[i] < 0 && o == positiveRemainder {
				out[i] = math.Mod(narrowed(out[i]+b[i], s.node.Type.Kind), b[i])
			}
		}
	}
}

type decimalFunc func(a decimal128.Num, aScale int, b decimal128.Num, bScale, precision, scale int) (decimal128.Num, bool)

var decimalFuncs = [...]decimalFunc{
	add: decimal.Add, subtract: decimal.Subtract, multiply: decimal.Multiply, divide: decimal.Divide,
	remainder: decimal.Remainder, positiveRemainder: decimal.PositiveRemainder,
}

func (o operation) decimals(s *step) {
	out, a, b, compute := s.allocate(), s.args[0], s.args[1], decimalFuncs[o]
	for i := range out.Decimals {
		var ok bool
		out.Decimals[i], ok = compute(a.Decimals[i], a.Type.Scale, b.Decimals[i], b.Type.Scale, out.Type.Precision, out.Type.Scale)
		if !ok && o >= divide && b.Decimals[i].Sign() == 0 {
			s.reject(i, o.byZero)
		} else if !ok {
			s.reject(i, decimalOverflow)
		}
	}
}

func divideDecimalsToInteger(s *step) error {
	a, aScale := s.decimal(0)
	b, bScale := s.decimal(1)
	if b.Sign() == 0 {
		return integerDivide.byZero(s)
	}
	// As in Spark, a quotient past BIGINT keeps its low bits.
	quotient, ok := decimal.Quotient(a, aScale, b, bScale, schema.MaxPrecision, 0)
	if !ok {
		return decimalOverflow(s)
	}
	return s.putLong(int64(quotient.LowBits()))
}

func (o operation) byZero(s *step) error {
	class := "DIVIDE_BY_ZERO"
	if o == remainder || o == positiveRemainder {
		class = "REMAINDER_BY_ZERO"
	} else if s.node.Type.Kind.IsInterval() {
		class = "INTERVAL_DIVIDED_BY_ZERO"
	}
	return sparkError(class, "%s divides by zero%s", s.showCall(), tryAdvice(s.node.Op))
}

func overflow(s *step) error {
	return sparkError("ARITHMETIC_OVERFLOW", "%s overflows %s%s", s.showCall(), typeName(s.node.Type), tryAdvice(s.node.Op))
}

// putExact adds an integer, date or interval, if computing it did not overflow and it fits.
func (s *step) putExact(value int64, ok bool) error {
	if !ok || wrap(value, s.node.Type.Kind) != value {
		return overflow(s)
	}
	return s.putLong(value)
}

func negate(s *step) error {
	switch s.out.Layout {
	case column.FloatLayout:
		return s.putFloat(-s.float(0))
	case column.DecimalLayout:
		value, _ := s.decimal(0)
		return s.putDecimal(value.Negate())
	default:
		return s.putExact(subtractExact(0, s.long(0)))
	}
}

func absolute(s *step) error {
	switch s.out.Layout {
	case column.FloatLayout:
		return s.putFloat(math.Abs(s.float(0)))
	case column.DecimalLayout:
		value, _ := s.decimal(0)
		return s.putDecimal(value.Abs())
	default:
		value := s.long(0)
		return s.putExact(max(value, -value), value != math.MinInt64)
	}
}

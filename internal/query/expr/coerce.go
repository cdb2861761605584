package expr

import (
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/value/schema"
)

var (
	nullType      = schema.Of(schema.Null)
	intType       = schema.Of(schema.Int)
	longType      = schema.Of(schema.Long)
	doubleType    = schema.Of(schema.Double)
	stringType    = schema.Of(schema.String)
	timestampType = schema.Of(schema.Timestamp)
)

// SameType is Type.Equal, but minds the units of intervals and the letter case of names.
func SameType(a, b schema.Type) bool {
	return a.Kind == b.Kind && a.Precision == b.Precision && a.Scale == b.Scale &&
		(!a.Kind.IsInterval() || a.Qualifier() == b.Qualifier()) &&
		slices.EqualFunc(a.Fields, b.Fields, func(x, y schema.Field) bool {
			return (a.Kind != schema.Struct || x.Name == y.Name) && SameType(x.Type, y.Type)
		})
}

func isTimestamp(k schema.Kind) bool { return k == schema.Timestamp || k == schema.TimestampNTZ }

func isDatetime(k schema.Kind) bool { return k == schema.Date || isTimestamp(k) }

// EveryField reports whether two nested types have one shape, and test holds for each pair of their parts.
func EveryField(a, b schema.Type, test func(a, b schema.Type) bool) bool {
	return a.Kind == b.Kind &&
		slices.EqualFunc(a.Fields, b.Fields, func(x, y schema.Field) bool { return test(x.Type, y.Type) })
}

// coercible reports whether Spark casts an argument to a function's type unasked.
func coercible(from, to schema.Type) bool {
	return from.Kind == schema.String && !to.Kind.IsNested() && to.Kind != schema.Variant || assignable(from, to)
}

func assignable(from, to schema.Type) bool {
	if from.Kind.IsNested() {
		return EveryField(from, to, assignable)
	}
	return from.Kind == to.Kind || from.Kind == schema.Null || to.Kind == schema.String ||
		from.Kind.IsNumeric() && to.Kind.IsNumeric() || isDatetime(from.Kind) && isDatetime(to.Kind)
}

// Coerce casts n as Spark would for a function that takes the given type.
func (b *Binding) Coerce(n *Node, to schema.Type) *Node {
	if !coercible(n.Type, to) {
		b.Failf(n.Pos, "%s must be %s, but it is %s", Describe(n), TypeName(to), TypeName(n.Type))
	}
	return b.Cast(n, to)
}

// AsDecimal returns the decimal type that holds every value of an integer or decimal type.
func AsDecimal(t schema.Type) schema.Type {
	if t.Kind == schema.Decimal {
		return t
	}
	return schema.DecimalOf([...]int{3, 5, 10, 20}[t.Kind-schema.Byte], 0)
}

// CommonType returns the narrowest type to which Spark widens both a and b.
func CommonType(a, b schema.Type) (schema.Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == schema.Null || SameType(a, b):
		return b, true
	case b.Kind.IsNumeric():
		return commonNumber(a, b), a.Kind.IsNumeric()
	case b.Kind == schema.String && a.Kind.IsIntegral():
		return longType, true
	case b.Kind == schema.String && a.Kind.IsNumeric():
		return doubleType, true
	case b.Kind == schema.String:
		return a, true
	case a.Kind == schema.String:
		return b, b.Kind <= schema.Time || b.Kind == schema.Variant
	case a.Kind == schema.Timestamp:
		return a, b.Kind == schema.TimestampNTZ
	case a.Kind == schema.Date:
		return b, isTimestamp(b.Kind)
	case a.Kind == schema.Time:
		return schema.TimeOf(max(a.Precision, b.Precision)), b.Kind == schema.Time
	case a.Kind.IsInterval() && a.Kind == b.Kind:
		aFrom, aTo := a.Units()
		bFrom, bTo := b.Units()
		return schema.IntervalOf(min(aFrom, bFrom), max(aTo, bTo)), true
	default:
		return commonNested(a, b)
	}
}

// commonNumber widens two different numeric types, of which b has the later kind.
func commonNumber(a, b schema.Type) schema.Type {
	switch {
	case b.Kind.IsFloating():
		return doubleType
	case b.Kind.IsIntegral() || !a.Kind.IsNumeric():
		return b
	}
	a = AsDecimal(a)
	whole := max(a.Precision-a.Scale, b.Precision-b.Scale)
	scale := min(max(a.Scale, b.Scale), schema.MaxPrecision-whole)
	return schema.DecimalOf(whole+scale, scale)
}

func commonNested(a, b schema.Type) (schema.Type, bool) {
	if a.Kind != b.Kind || len(a.Fields) != len(b.Fields) {
		return a, false
	}
	fields := make([]schema.Field, len(a.Fields))
	for i, field := range a.Fields {
		other := b.Fields[i]
		t, ok := CommonType(field.Type, other.Type)
		if !ok || a.Kind == schema.Struct && !strings.EqualFold(field.Name, other.Name) {
			return a, false
		}
		fields[i] = schema.Field{Name: field.Name, Type: t, NotNull: field.NotNull && other.NotNull}
	}
	return schema.Type{Kind: a.Kind, Fields: fields}, true
}

// Unify casts nodes, in place, to their common type, and returns it.
func (b *Binding) Unify(nodes []*Node) schema.Type {
	t := nullType
	for _, n := range nodes {
		wider, ok := CommonType(t, n.Type)
		if !ok {
			b.Failf(n.Pos, "%s is %s, which has no common type with %s; CAST one side",
				Describe(n), TypeName(n.Type), TypeName(t))
			break
		}
		t = wider
	}
	for i, n := range nodes {
		nodes[i] = b.Cast(n, t)
	}
	return t
}

// NarrowLiterals gives an integer written beside a decimal only the digits that it has.
func (b *Binding) NarrowLiterals(pair []*Node) {
	for i, n := range pair {
		if n.Written && n.Type.Kind > schema.Byte && n.Type.Kind.IsIntegral() && pair[1-i].Type.Kind == schema.Decimal {
			digits := strings.TrimPrefix(strconv.FormatInt(n.Value.Ints[0], 10), "-")
			pair[i] = b.Cast(n, schema.DecimalOf(len(digits), 0))
		}
	}
}

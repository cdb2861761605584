package column

import (
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/schema"
)

// integerDigits is the precision of the decimal that holds any value of an integer kind.
var integerDigits = map[schema.Kind]int{schema.Byte: 3, schema.Short: 5, schema.Int: 10, schema.Long: 19}

// CanWiden reports whether every value of one flat type is also a value of another.
func CanWiden(from, to schema.Type) bool {
	switch {
	case from.Kind == schema.Decimal && to.Kind == schema.Decimal:
		return to.Scale >= from.Scale && to.Precision-to.Scale >= from.Precision-from.Scale
	case from.Kind.IsIntegral():
		return to.Kind.IsIntegral() && to.Kind >= from.Kind ||
			to.Kind == schema.Decimal && to.Precision-to.Scale >= integerDigits[from.Kind] ||
			to.Kind == schema.Float && from.Kind <= schema.Short || to.Kind == schema.Double && from.Kind <= schema.Int
	default:
		return from.Kind == to.Kind && !from.Kind.IsNested() ||
			from.Kind == schema.Float && to.Kind == schema.Double ||
			from.Kind == schema.Date && to.Kind == schema.TimestampNTZ
	}
}

// Widen returns v's rows as a type that holds them all. It may share v's memory.
func Widen(v *Vector, to schema.Type) *Vector {
	const microsPerDay = 86_400_000_000
	wide := &Vector{Type: to, Layout: LayoutOf(to.Kind), Len: v.Len, Nulls: v.Nulls}
	switch {
	case v.Layout == IntLayout && wide.Layout == FloatLayout:
		wide.Floats = convert[float64](v.Ints)
	case v.Layout == IntLayout && wide.Layout == DecimalLayout:
		for _, value := range v.Ints {
			wide.Decimals = append(wide.Decimals, decimal128.FromI64(value).IncreaseScaleBy(int32(to.Scale)))
		}
	case v.Layout == DecimalLayout && to.Scale != v.Type.Scale:
		for _, value := range v.Decimals {
			wide.Decimals = append(wide.Decimals, value.IncreaseScaleBy(int32(to.Scale-v.Type.Scale)))
		}
	case v.Type.Kind == schema.Date && to.Kind == schema.TimestampNTZ:
		for _, days := range v.Ints {
			wide.Ints = append(wide.Ints, days*microsPerDay)
		}
	default:
		*wide = *v
		wide.Type = to
	}
	return wide
}

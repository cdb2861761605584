package functions

import (
	"math"
	"time"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/decimal"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/variant"
)

func castFromVariant(n *expr.Node) expr.Kernel {
	caster := newVariantCaster(n)
	return expr.PerRow(func(s *expr.Step) error { return caster.append(s, s.Out, variant.Of(s.Bytes(0)), s.Lenient) })
}

// variantCaster casts what a variant holds, whose type only the value tells, by the rules of that type's own cast.
type variantCaster struct {
	zone  *time.Location
	casts map[scalarPair]*scalarCast
}

type scalarPair struct{ from, to scalarType }

type scalarType struct {
	kind             schema.Kind
	precision, scale int
}

// scalarCast converts the one row of from. It has none if there is no such cast.
type scalarCast struct {
	from *column.Vector
	part expr.Part
}

func newVariantCaster(n *expr.Node) *variantCaster {
	return &variantCaster{zone: n.Zone, casts: map[scalarPair]*scalarCast{}}
}

// append adds a row to out. If lenient, each part that cannot be cast is null, and otherwise an error.
func (c *variantCaster) append(s *expr.Step, out *column.Vector, v variant.Value, lenient bool) error {
	from, to := v.Kind(), out.Type.Kind
	isContainer := from == variant.Object || from == variant.Array
	switch {
	case to == schema.Variant:
		variant.AppendPart(out, v)
	case from == variant.Null:
		out.AppendNull()
	case from == variant.Array && to == schema.Array, from == variant.Object && to == schema.Map:
		return c.appendEntries(s, out, v, lenient)
	case from == variant.Object && to == schema.Struct:
		return c.appendStruct(s, out, v, lenient)
	case to == schema.String && (isContainer || from == variant.UUID || from == variant.TimeOfDay):
		out.Bytes = render.AppendBareVariant(out.Bytes, v, c.zone)
		out.CloseBytes()
	case !isContainer && !to.IsNested() && c.appendScalar(s, out, v):
	case lenient:
		out.AppendNull()
	default:
		return sparkError("INVALID_VARIANT_CAST", "the variant %.80s cannot be cast to %s; "+
			"use try_variant_get or try_cast to get null instead", render.AppendVariant(nil, v, c.zone), out.Type)
	}
	return nil
}

func (c *variantCaster) appendEntries(s *expr.Step, out *column.Vector, v variant.Value, lenient bool) error {
	for name, part := range v.Parts() {
		if out.Type.Kind == schema.Map {
			out.Children[0].AppendBytes(name)
		}
		if err := c.append(s, out.Children[len(out.Children)-1], part, lenient); err != nil {
			return err
		}
	}
	out.CloseList()
	return nil
}

func (c *variantCaster) appendStruct(s *expr.Step, out *column.Vector, v variant.Value, lenient bool) error {
	for i, field := range out.Type.Fields {
		if member, isFound := v.Member(field.Name); !isFound {
			out.Children[i].AppendNull()
		} else if err := c.append(s, out.Children[i], member, lenient); err != nil {
			return err
		}
	}
	out.CloseStruct()
	return nil
}

// appendScalar reports whether the value could be cast.
func (c *variantCaster) appendScalar(s *expr.Step, out *column.Vector, v variant.Value) bool {
	if v.Kind() == variant.UUID || v.Kind() == variant.TimeOfDay {
		return false
	}
	from := scalarTypeOf(v)
	if from.Equal(out.Type) {
		appendVariantScalar(out, v)
		return true
	}
	cast := c.castFor(from, out.Type)
	if cast.from == nil || from.Kind == schema.Long && out.Type.Kind == schema.Timestamp && !fitsAsSeconds(v.Int()) {
		return false
	}
	cast.from.Reset()
	appendVariantScalar(cast.from, v)
	result, _ := cast.part.Eval(s, cast.from, true)
	if result.IsNull(0) {
		return false
	}
	out.AppendRow(result, 0)
	return true
}

// fitsAsSeconds is false where a plain cast would give the last time there is, and Spark refuses a variant.
func fitsAsSeconds(n int64) bool {
	return n <= math.MaxInt64/datetime.MicrosPerSecond && n >= math.MinInt64/datetime.MicrosPerSecond
}

func (c *variantCaster) castFor(from, to schema.Type) *scalarCast {
	pair := scalarPair{scalarType{from.Kind, from.Precision, from.Scale}, scalarType{to.Kind, to.Precision, to.Scale}}
	cast := c.casts[pair]
	if cast != nil {
		return cast
	}
	cast = new(scalarCast)
	c.casts[pair] = cast
	if expr.Castable(from, to) {
		lists := &expr.Node{
			Op: "try_cast", Zone: c.zone, Type: schema.ArrayOf(to), Args: []*expr.Node{{Type: schema.ArrayOf(from)}},
		}
		cast.from, cast.part = column.New(from), expr.NewPart(lists, 0, castKernel)
	}
	return cast
}

// scalarKinds give the nearest type to the kinds that Spark lacks.
var scalarKinds = [...]schema.Kind{
	variant.Null: schema.Null, variant.Boolean: schema.Boolean, variant.Long: schema.Long,
	variant.Double: schema.Double, variant.Float: schema.Float, variant.Date: schema.Date,
	variant.Timestamp: schema.Timestamp, variant.TimestampNanos: schema.Timestamp,
	variant.TimestampNTZ: schema.TimestampNTZ, variant.TimestampNTZNanos: schema.TimestampNTZ,
	variant.Binary: schema.Binary, variant.String: schema.String, variant.UUID: schema.String,
	variant.TimeOfDay: schema.String,
}

func scalarTypeOf(v variant.Value) schema.Type {
	if v.Kind() != variant.Decimal {
		return schema.Of(scalarKinds[v.Kind()])
	}
	unscaled, scale := v.Decimal()
	precision := max(scale, 1)
	for !decimal.Fits(unscaled, precision) {
		precision++
	}
	return schema.DecimalOf(precision, scale)
}

// appendVariantScalar adds v to a vector of its own scalarTypeOf.
func appendVariantScalar(out *column.Vector, v variant.Value) {
	const nanosPerMicro = 1000
	switch kind := v.Kind(); {
	case kind == variant.Decimal:
		unscaled, _ := v.Decimal()
		out.AppendDecimal(unscaled)
	case kind == variant.TimestampNanos || kind == variant.TimestampNTZNanos:
		out.AppendInt(datetime.FloorDiv(v.Int(), nanosPerMicro))
	case out.Layout == column.FloatLayout:
		out.AppendFloat(v.Float())
	case out.Layout == column.BytesLayout:
		out.AppendBytes(v.Bytes())
	default:
		out.AppendInt(v.Int())
	}
}

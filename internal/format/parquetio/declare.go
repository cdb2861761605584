package parquetio

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakehouse.example/ingest/internal/value/schema"
)

// step leads from a vector, or from the list of columns, to one of its children.
type step struct {
	child    int
	optional bool
	// repeated is set when the child is an array or a map.
	repeated bool
}

// route is the way from the root of the schema to a field.
type route struct {
	steps          []step
	path           []string
	maxDef, maxRep byte
	// outside is the path as far as the first array or map.
	outside []string
}

// declare adds a field to the footer's schema, and a leaf writer for each of its leaves.
func (w *Writer) declare(field schema.Field, at step, r route) error {
	t := field.Type
	element := format.SchemaElement{
		Name: field.Name, RepetitionType: thrift.New(format.Required), FieldID: fieldID(field),
	}
	if at.optional {
		element.RepetitionType = thrift.New(format.Optional)
		r.maxDef++
	}
	at.repeated = t.Kind == schema.Array || t.Kind == schema.Map
	r.steps = append(slices.Clip(r.steps), at)
	r.path = append(slices.Clip(r.path), field.Name)
	if r.maxRep == 0 {
		r.outside = r.path
	}
	if t.Kind == schema.Variant {
		w.declareVariant(element, r)
		return nil
	}
	if !t.Kind.IsNested() {
		if !describeLeaf(&element, t) {
			return fmt.Errorf("a Parquet file cannot hold %s", t)
		}
		w.addLeaf(r, t, element)
		return nil
	}
	if len(t.Fields) == 0 || r.maxDef > deepest {
		return fmt.Errorf("a Parquet file cannot hold a struct without fields, or one nested so deep")
	}
	element.NumChildren = thrift.New(int32(len(t.Fields)))
	if at.repeated {
		entries := format.SchemaElement{
			Name: "list", RepetitionType: thrift.New(format.Repeated), NumChildren: element.NumChildren,
		}
		annotate(&element, new(format.ListType), deprecated.List)
		if t.Kind == schema.Map {
			entries.Name = "key_value"
			annotate(&element, new(format.MapType), deprecated.Map)
		}
		element.NumChildren = thrift.New[int32](1)
		w.footer.Schema = append(w.footer.Schema, element, entries)
		r.path = append(slices.Clip(r.path), entries.Name)
		r.maxDef++
		r.maxRep++
	} else {
		w.footer.Schema = append(w.footer.Schema, element)
	}
	for i, child := range t.Fields {
		if err := w.declare(child, step{child: i, optional: t.Kind != schema.Map || i > 0}, r); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) addLeaf(r route, t schema.Type, element format.SchemaElement) *leafWriter {
	first := len(w.leaves) == 0 || !slices.Equal(w.leaves[len(w.leaves)-1].outside, r.outside)
	leaf := newLeafWriter(r, t, element, first)
	w.footer.Schema = append(w.footer.Schema, element)
	w.leaves = append(w.leaves, leaf)
	return leaf
}

// fieldID returns 0 for a field without an id.
func fieldID(field schema.Field) int32 {
	id, _ := strconv.ParseInt(string(field.Metadata[FieldIDKey]), 10, 32)
	return int32(id)
}

func annotate(element *format.SchemaElement, logical format.LogicalTypeValue, converted deprecated.ConvertedType) {
	element.LogicalType = format.LogicalType{Value: logical}
	element.ConvertedType = thrift.New(converted)
}

var physicalTypes = map[schema.Kind]format.Type{
	schema.Boolean: format.Boolean, schema.Byte: format.Int32, schema.Short: format.Int32, schema.Int: format.Int32,
	schema.Long: format.Int64, schema.Float: format.Float, schema.Double: format.Double, schema.Decimal: format.Int32,
	schema.String: format.ByteArray, schema.Binary: format.ByteArray, schema.Date: format.Int32,
	schema.Timestamp: format.Int64, schema.TimestampNTZ: format.Int64, schema.Time: format.Int64,
	schema.Null: format.Int32,
}

// describeLeaf gives an element the types that Spark would, and reports whether there are any.
func describeLeaf(element *format.SchemaElement, t schema.Type) bool {
	physical, ok := physicalTypes[t.Kind]
	micros := format.TimeUnit{Value: new(format.MicroSeconds)}
	switch t.Kind {
	case schema.Byte:
		annotate(element, &format.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8)
	case schema.Short:
		annotate(element, &format.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case schema.String:
		annotate(element, new(format.StringType), deprecated.UTF8)
	case schema.Date:
		annotate(element, new(format.DateType), deprecated.Date)
	case schema.Timestamp:
		annotate(element, &format.TimestampType{IsAdjustedToUTC: true, Unit: micros}, deprecated.TimestampMicros)
	case schema.TimestampNTZ:
		element.LogicalType.Value = &format.TimestampType{Unit: micros}
	case schema.Time:
		element.LogicalType.Value = &format.TimeType{Unit: micros}
	case schema.Null:
		element.LogicalType.Value = new(format.NullType)
	case schema.Decimal:
		annotate(element, &format.DecimalType{Precision: int32(t.Precision), Scale: int32(t.Scale)}, deprecated.Decimal)
		element.Precision = thrift.New(int32(t.Precision))
		element.Scale = thrift.New(int32(t.Scale))
		if t.Precision > 18 {
			physical = format.FixedLenByteArray
			element.TypeLength = thrift.New(int32(math.Ceil((float64(t.Precision)*math.Log2(10) + 1) / 8)))
		} else if t.Precision > 9 {
			physical = format.Int64
		}
	}
	element.Type = thrift.New(physical)
	return ok
}

package avro

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"

	"lakehouse.example/ingest/internal/format/fit"
	"lakehouse.example/ingest/internal/value/schema"
)

// Derive returns a schema for rows. Every field has a default, so that a later version may add or drop any.
func Derive(columns []schema.Field) (string, error) {
	derived, err := deriver{}.typeOf(schema.StructOf(columns...), "ingest.Row")
	return string(derived), err
}

// DeriveAsSpark returns the schema in which Spark writes a value when it is given none.
func DeriveAsSpark(value schema.Field) (string, error) {
	derived, err := deriver{asSpark: true}.slotOf(value, "topLevelRecord")
	return string(derived), err
}

type deriver struct{ asSpark bool }

// definition is a type in its long form.
type definition struct {
	Type      kind              `json:"type"`
	Name      string            `json:"name,omitempty"`
	Logical   string            `json:"logicalType,omitempty"`
	Precision int               `json:"precision,omitempty"`
	Scale     int               `json:"scale,omitempty"`
	Size      int               `json:"size,omitempty"`
	Fields    []fieldDefinition `json:"fields,omitzero"`
	Items     json.RawMessage   `json:"items,omitempty"`
	Values    json.RawMessage   `json:"values,omitempty"`
}

type fieldDefinition struct {
	Name    string          `json:"name"`
	Type    json.RawMessage `json:"type"`
	Default json.RawMessage `json:"default,omitempty"`
}

var flatDefinitions = map[schema.Kind]definition{
	schema.Boolean: {Type: booleanKind}, schema.Byte: {Type: intKind}, schema.Short: {Type: intKind},
	schema.Int: {Type: intKind}, schema.Long: {Type: longKind}, schema.Float: {Type: floatKind},
	schema.Double: {Type: doubleKind}, schema.String: {Type: stringKind}, schema.Binary: {Type: bytesKind},
	schema.Date:         {Type: intKind, Logical: "date"},
	schema.Timestamp:    {Type: longKind, Logical: "timestamp-micros"},
	schema.TimestampNTZ: {Type: longKind, Logical: "local-timestamp-micros"},
	schema.Time:         {Type: longKind, Logical: "time-micros"},
}

// slotOf is typeOf, with room for null.
func (d deriver) slotOf(f schema.Field, name string) (json.RawMessage, error) {
	if d.asSpark && f.Type.Kind == schema.Null {
		return json.Marshal(nullKind)
	}
	inner, err := d.typeOf(f.Type, name)
	switch {
	case !d.asSpark:
		return fmt.Appendf(nil, `["null",%s]`, inner), err
	case f.NotNull:
		return inner, err
	default:
		return fmt.Appendf(nil, `[%s,"null"]`, inner), err
	}
}

// typeOf takes the full name that t gets if it needs one.
func (d deriver) typeOf(t schema.Type, name string) (_ json.RawMessage, err error) {
	derived, isFlat := flatDefinitions[t.Kind]
	switch {
	case isFlat && derived.Logical == "":
		return json.Marshal(derived.Type)
	case isFlat:
	case t.Kind == schema.Decimal:
		derived = definition{Type: bytesKind, Logical: "decimal", Precision: t.Precision, Scale: t.Scale}
		if d.asSpark {
			derived.Type, derived.Name = fixedKind, name
			derived.Size = int(math.Ceil((float64(t.Precision)*math.Log2(10) + 1) / 8))
		}
	case t.Kind == schema.Array:
		derived.Type = arrayKind
		derived.Items, err = d.slotOf(t.Fields[0], name)
	case t.Kind == schema.Map && t.Fields[0].Type.Kind == schema.String:
		derived.Type = mapKind
		derived.Values, err = d.slotOf(t.Fields[1], name)
	case t.Kind == schema.Struct:
		derived.Type, derived.Name = recordKind, name
		derived.Fields, err = d.fieldsOf(t.Fields, name)
	default:
		err = fmt.Errorf("there is no %s in Avro; CAST it, or use to_json", t)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(derived)
}

func (d deriver) fieldsOf(columns []schema.Field, record string) ([]fieldDefinition, error) {
	fields := make([]fieldDefinition, len(columns))
	for i, c := range columns {
		slot, err := d.slotOf(c, record+"."+c.Name+"_Row")
		if err = cmp.Or(fit.CheckName(c.Name), err); err != nil {
			return nil, fit.InColumn(c.Name, err)
		}
		fields[i] = fieldDefinition{Name: c.Name, Type: slot}
		if !d.asSpark {
			fields[i].Default = json.RawMessage("null")
		}
	}
	return fields, nil
}

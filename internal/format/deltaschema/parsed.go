package deltaschema

import (
	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// ParsedStatsType returns the type of stats_parsed in a log checkpoint.
func (l *Layout) ParsedStatsType() schema.Type {
	long := schema.Of(schema.Long)
	data := Pick(l.Physical, l.Data)
	fields := []schema.Field{{Name: "numRecords", Type: long}}
	bounds := mapLeaves(data, func(t schema.Type) (schema.Type, bool) {
		return t, HasBounds(t)
	})
	if len(bounds.Fields) > 0 {
		fields = append(fields, schema.Field{Name: "minValues", Type: bounds},
			schema.Field{Name: "maxValues", Type: bounds})
	}
	if counts := mapLeaves(data, func(schema.Type) (schema.Type, bool) { return long, true }); len(counts.Fields) > 0 {
		fields = append(fields, schema.Field{Name: "nullCount", Type: counts})
	}
	return schema.StructOf(append(fields, schema.Field{Name: "tightBounds", Type: schema.Of(schema.Boolean)})...)
}

// HasBounds reports whether statistics give the least and the greatest value of a type.
func HasBounds(t schema.Type) bool {
	return t.Kind != schema.Null && t.Kind != schema.Binary && t.Kind <= schema.TimestampNTZ
}

// mapLeaves changes or drops each field that is not a struct, and drops structs that end up empty.
func mapLeaves(fields []schema.Field, change func(schema.Type) (schema.Type, bool)) schema.Type {
	changed := schema.StructOf()
	for _, field := range fields {
		t, keep := change(field.Type)
		if field.Type.Kind == schema.Struct {
			t = mapLeaves(field.Type.Fields, change)
			keep = len(t.Fields) > 0
		}
		if keep {
			changed.Fields = append(changed.Fields, schema.Field{Name: field.Name, Type: t})
		}
	}
	return changed
}

// AppendParsedStats adds a file's statistics to a vector of ParsedStatsType. What cannot be read is null.
func AppendParsedStats(v *column.Vector, stats string) { appendParsed(v, gjson.Parse(stats)) }

func appendParsed(v *column.Vector, value gjson.Result) {
	switch {
	case v.Layout == column.StructLayout && value.IsObject():
		members := value.Map()
		for i, field := range v.Type.Fields {
			appendParsed(v.Children[i], members[field.Name])
		}
		v.CloseStruct()
	case !appendScalar(v, value):
		v.AppendNull()
	}
}

func appendScalar(v *column.Vector, value gjson.Result) bool {
	switch value.Type {
	case gjson.String:
		return AppendValue(v, value.Str)
	case gjson.Number, gjson.True, gjson.False:
		return v.Layout != column.BytesLayout && AppendValue(v, value.Raw)
	default:
		return false
	}
}

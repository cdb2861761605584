package column

import "lakehouse.example/ingest/internal/value/schema"

// WidenNested is Widen for each flat part of a type of the same shape.
func WidenNested(v *Vector, to schema.Type) *Vector {
	if !to.Kind.IsNested() {
		return Widen(v, to)
	}
	wide := *v
	wide.Type, wide.Children = to, make([]*Vector, len(v.Children))
	for i, child := range v.Children {
		wide.Children[i] = WidenNested(child, to.Fields[i].Type)
	}
	return &wide
}

// Narrow returns a view of v with only those fields of its structs that to has.
func Narrow(v *Vector, to schema.Type) *Vector {
	if to.Kind != schema.Struct || v.Type.Equal(to) {
		return v
	}
	narrow := *v
	narrow.Type, narrow.Children = to, make([]*Vector, len(to.Fields))
	for i, field := range to.Fields {
		narrow.Children[i] = Narrow(v.Children[schema.Index(v.Type.Fields, field.Name)], field.Type)
	}
	return &narrow
}

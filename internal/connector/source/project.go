package source

import (
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Project shows columns, which follow fields and hold rows rows, as the wanted ones. It copies no values, so a
// wanted type must be held as the present one is. Columns and struct fields that are missing are null.
func Project(fields []schema.Field, columns []*column.Vector, rows int, wanted []schema.Field) []*column.Vector {
	views := make([]*column.Vector, len(wanted))
	for i, field := range wanted {
		at := slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == field.Name })
		if at < 0 {
			at = schema.Index(fields, field.Name)
		}
		if at < 0 {
			views[i] = nulls(field.Type, rows)
		} else {
			views[i] = viewAs(columns[at], field.Type)
		}
	}
	return views
}

func viewAs(v *column.Vector, t schema.Type) *column.Vector {
	if t.Kind == schema.Null || v.Type.Kind == schema.Null {
		return nulls(t, v.Len)
	}
	view := *v
	view.Type, view.Children = t, nil
	if t.Kind == schema.Struct {
		view.Children = Project(v.Type.Fields, v.Children, v.Len, t.Fields)
		return &view
	}
	for i, child := range v.Children {
		view.Children = append(view.Children, viewAs(child, t.Fields[i].Type))
	}
	return &view
}

func nulls(t schema.Type, rows int) *column.Vector {
	v := column.New(t)
	v.AppendNulls(rows)
	return v
}

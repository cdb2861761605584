package functions

import (
	"fmt"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
)

// generatorFunctions give the rows that they make as an array of structs, for the planner to spread out.
func generatorFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "json_tuple(json STRING, key STRING, more STRING...)",
			Typing:    typeJSONTuple,
			Row:       jsonTuple,
			Generates: true,
			SeesNulls: true,
			Exact:     true,
			Summary:   "One row with the text of each key of a JSON object, in the columns c0, c1 and so on.",
		},
		{
			Signature: "stack(rows INT, first, more...)",
			Typing:    typeStack,
			Generates: true,
			Exact:     true,
			Summary:   "The values dealt into so many rows, in the columns col0, col1 and so on.",
		},
	}
}

func typeJSONTuple(_ *expr.Binding, n *expr.Node) *expr.Node {
	fields := make([]schema.Field, len(n.Args)-1)
	for i := range fields {
		fields[i] = schema.Field{Name: fmt.Sprint("c", i), Type: stringType}
	}
	n.Type = schema.ArrayOf(schema.StructOf(fields...))
	return n
}

func jsonTuple(s *expr.Step) error {
	object, row := parseJSON(s), s.Out.Children[0]
	for i, cell := range row.Children {
		var found gjson.Result
		if object.IsObject() && !s.IsNull(0) && !s.IsNull(i+1) {
			for key, member := range object.ForEach {
				if key.Str == string(s.Bytes(i+1)) && member.Type != gjson.Null {
					found = member
				}
			}
		}
		if found.Exists() {
			cell.Bytes, _ = appendFound(cell.Bytes, found, nil, true)
			cell.CloseBytes()
		} else {
			cell.AppendNull()
		}
	}
	row.CloseStruct()
	return s.PutList()
}

func typeStack(b *expr.Binding, n *expr.Node) *expr.Node {
	const mostRows = 10_000
	count, values := n.Args[0], n.Args[1:]
	if count.Value == nil || count.IsNull() || count.Value.Ints[0] < 1 || count.Value.Ints[0] > mostRows {
		return b.Failf(count.Pos, "the rows of stack must be a constant from 1 to %d", mostRows)
	}
	rows := make([]*expr.Node, count.Value.Ints[0])
	width := (len(values) + len(rows) - 1) / len(rows)
	for row := range rows {
		var pairs []*expr.Node
		for i := range width {
			value := expr.NullOf(nullType, n.Pos)
			at := row*width + i
			if at < len(values) {
				value = values[at]
			}
			pairs = append(pairs, expr.Text(fmt.Sprint("col", i), n.Pos), value)
		}
		rows[row] = b.Apply(n.Pos, "named_struct", pairs...)
	}
	return b.Apply(n.Pos, "array", rows...)
}

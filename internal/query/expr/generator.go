package expr

import (
	"fmt"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/value/schema"
)

// generatorFunctions give the rows that they make as an array of structs, for the planner to spread out.
func generatorFunctions() []*function {
	return []*function{
		{signature: "json_tuple(json STRING, key STRING, more STRING...)", typing: typeJSONTuple, row: jsonTuple, generates: true, seesNulls: true, exact: true,
			summary: "One row with the text of each key of a JSON object, in the columns c0, c1 and so on."},
		{signature: "stack(rows INT, first, more...)", typing: typeStack, generates: true, exact: true,
			summary: "The values dealt into so many rows, in the columns col0, col1 and so on."},
	}
}

func typeJSONTuple(_ *binding, n *Node) *Node {
	fields := make([]schema.Field, len(n.Args)-1)
	for i := range fields {
		fields[i] = schema.Field{Name: fmt.Sprint("c", i), Type: stringType}
	}
	n.Type = schema.ArrayOf(schema.StructOf(fields...))
	return n
}

func jsonTuple(s *step) error {
	object, row := s.json(), s.out.Children[0]
	for i, cell := range row.Children {
		var found gjson.Result
		if object.IsObject() && !s.isNull(0) && !s.isNull(i+1) {
			for key, member := range object.ForEach {
				if key.Str == string(s.bytes(i+1)) && member.Type != gjson.Null {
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
	return s.putList()
}

func typeStack(b *binding, n *Node) *Node {
	const mostRows = 10_000
	count, values := n.Args[0], n.Args[1:]
	if count.value == nil || count.isNull() || count.value.Ints[0] < 1 || count.value.Ints[0] > mostRows {
		return b.failf(count.Pos, "the rows of stack must be a constant from 1 to %d", mostRows)
	}
	rows := make([]*Node, count.value.Ints[0])
	width := (len(values) + len(rows) - 1) / len(rows)
	for row := range rows {
		var pairs []*Node
		for i := range width {
			value := nullOf(nullType, n.Pos)
			if at := row*width + i; at < len(values) {
				value = values[at]
			}
			pairs = append(pairs, textConstant(fmt.Sprint("col", i), n.Pos), value)
		}
		rows[row] = b.apply(n.Pos, "named_struct", pairs...)
	}
	return b.apply(n.Pos, "array", rows...)
}

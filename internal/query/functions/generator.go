package functions

import (
	"cmp"
	"errors"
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
		{
			Signature: "range(start BIGINT, end BIGINT?, step BIGINT?, partitions INT?)",
			Syntax:    "range([start BIGINT,] end BIGINT, step BIGINT = 1)",
			Typing:    returning(schema.ArrayOf(schema.StructOf(schema.Field{Name: "id", Type: longType}))),
			Row:       countUp,
			Generates: true,
			Summary:   "The numbers from start, or 0, and short of end, in the column id; at most 8 million.",
		},
	}
}

func countUp(s *expr.Step) error {
	start, end, step := int64(0), s.Long(0), int64(1)
	if len(s.Args) > 1 {
		start, end = end, s.Long(1)
	}
	if len(s.Args) > 2 {
		step = s.Long(2)
	}
	if step == 0 {
		return errors.New("the step of range cannot be 0")
	}
	if (float64(end)-float64(start))/float64(step) > largestValue/8 {
		return errValueTooLarge
	}
	rows := s.Out.Children[0]
	for id, fits := start, true; fits && cmp.Compare(end, id) == cmp.Compare(step, 0); id, fits = addExact(id, step) {
		rows.Children[0].AppendInt(id)
		rows.CloseStruct()
	}
	return s.PutList()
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

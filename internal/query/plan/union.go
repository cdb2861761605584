package plan

import (
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
)

func (p *planner) union(written *sql.Union, visible *commonTables) (*relation, error) {
	var inputs []*relation
	for _, query := range written.Queries {
		inputs = append(inputs, p.query(query, visible))
	}
	first := inputs[0]
	unknown := unknownRelation()
	unknown.partial = first.partial
	unknown.name(unknownColumns(first.names())...)
	if err := checkUnion(written, inputs); err != nil {
		return unknown, err
	}
	step := &Union{Columns: make([][]Computed, len(inputs))}
	result := &relation{node: &Node{Step: step}, streaming: first.streaming, isLookup: first.isLookup}
	for i, a := range first.attributes {
		var branches []*expr.Node
		for _, input := range inputs {
			branches = append(branches, input.attributes[i].node)
		}
		unified, err := p.operators.Unify(branches...)
		if err != nil {
			return unknown, sql.Errorf(written.Pos, "column %d of the UNION, %s, has no one type: %v", i+1, a.name, err)
		}
		column := p.newColumn(a.node.String(), unified[0].Type, a.node.Pos)
		for j, input := range inputs {
			step.Columns[j] = append(step.Columns[j], Computed{ID: idOf(column), Expr: p.project(input, unified[j])[0]})
		}
		result.name(attribute{name: a.name, node: column})
	}
	for _, input := range inputs {
		result.node.Inputs = append(result.node.Inputs, input.node)
	}
	return result, nil
}

func checkUnion(written *sql.Union, inputs []*relation) error {
	isUnknown := func(a attribute) bool { return a.node == nil }
	for _, input := range inputs {
		if input.partial || input.unplanned || slices.ContainsFunc(input.attributes, isUnknown) {
			return errFollows
		}
	}
	first := inputs[0]
	for i, input := range inputs {
		switch pos := written.Queries[i].Pos; {
		case len(input.attributes) != len(first.attributes):
			return sql.Errorf(pos, "this SELECT of the UNION has %d columns, and the first has %d; "+
				"they go by position, so select NULL for what one lacks",
				len(input.attributes), len(first.attributes))
		case input.pace() != first.pace():
			return sql.Errorf(pos, "a UNION cannot mix a stream with a lookup, whose rows belong to no batch; "+
				"name the lookup under sources")
		}
	}
	return nil
}

// moveIntoUnion applies a condition to each input.
func (p *planner) moveIntoUnion(node *Node, step *Union, condition *expr.Node) (moved bool, err error) {
	var onInputs []*expr.Node
	for _, columns := range step.Columns {
		onInputs = append(onInputs, substitute(condition, columns))
	}
	if slices.Contains(onInputs, nil) {
		return false, nil
	}
	for i, onInput := range onInputs {
		if err := p.place(&node.Inputs[i], onInput, true); err != nil {
			return true, err
		}
	}
	return true, nil
}

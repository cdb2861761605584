package plan

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
)

// prune fills in each node's Output and drops what nobody uses, so that the
// decoder skips those fields and a wrong value in one rejects nothing.
func (p *planner) prune() error {
	pruneColumns(p.Root, p.Root.Output)
	return p.pruneStructs()
}

func pruneColumns(node *Node, used []int) {
	node.Output = used
	isUsed := setOf(used)
	switch step := node.Step.(type) {
	case *Scan:
		fields, ids := step.Fields, step.IDs
		step.Fields, step.IDs = nil, nil
		for i, id := range ids {
			if isUsed[id] {
				step.Fields, step.IDs = append(step.Fields, fields[i]), append(step.IDs, id)
			}
		}
		return
	case *Project:
		step.Columns = slices.DeleteFunc(step.Columns, func(c Computed) bool { return !isUsed[c.ID] })
	}
	needed := slices.Clone(used)
	for _, e := range node.Step.expressions() {
		for _, column := range columnsIn(*e) {
			needed = append(needed, idOf(column))
		}
	}
	slices.Sort(needed)
	needed = slices.Compact(needed)
	from := func(input *Node) []int {
		made := setOf(madeBy(input))
		return slices.DeleteFunc(slices.Clone(needed), func(id int) bool { return !made[id] })
	}
	if join, ok := node.Step.(*Join); ok {
		pruneColumns(join.Static, from(join.Static))
	}
	pruneColumns(node.Input, from(node.Input))
}

// usage is which parts of a column the query reads.
type usage struct {
	whole  bool
	fields map[string]*usage
}

func (u *usage) add(path []string) {
	if len(path) == 0 {
		u.whole = true
		return
	}
	if u.fields == nil {
		u.fields = map[string]*usage{}
	}
	u.fields[path[0]] = cmp.Or(u.fields[path[0]], &usage{})
	u.fields[path[0]].add(path[1:])
}

func (u *usage) narrow(t schema.Type) schema.Type {
	if u.whole {
		return t
	}
	var fields []schema.Field
	for _, field := range t.Fields {
		if used := u.fields[field.Name]; used != nil {
			field.Type = used.narrow(field.Type)
			fields = append(fields, field)
		}
	}
	return schema.StructOf(fields...)
}

// fieldPath takes apart column.a.b, giving nil for anything else.
func fieldPath(n *expr.Node) (column *expr.Node, path []string) {
	if _, bare := n.ColumnID(); bare {
		return n, nil
	}
	name, isField := n.FieldName()
	if !isField || n.Args[0].Type.Kind != schema.Struct {
		return nil, nil
	}
	column, path = fieldPath(n.Args[0])
	return column, append(path, name)
}

// pruneStructs cuts the source's structs down to the fields that are read.
func (p *planner) pruneStructs() (err error) {
	var expressions []**expr.Node
	for node := p.Root; node != nil; node = node.Input {
		expressions = append(expressions, node.Step.expressions()...)
	}
	usages := make([]usage, p.Width)
	for _, id := range p.Root.Output {
		usages[id].whole = true
	}
	for _, e := range expressions {
		expr.Walk(*e, func(part *expr.Node) bool {
			column, path := fieldPath(part)
			if column != nil {
				usages[idOf(column)].add(path)
			}
			return column == nil
		})
	}
	narrowed := map[int]schema.Type{}
	for i, id := range p.Source.IDs {
		if !usages[id].whole {
			narrowed[id] = usages[id].narrow(p.Source.Fields[i].Type)
			p.Source.Fields[i].Type = narrowed[id]
		}
	}
	for _, e := range expressions {
		*e = expr.Rewrite(*e, func(part *expr.Node) *expr.Node {
			column, path := fieldPath(part)
			if column == nil || narrowed[idOf(column)].Kind != schema.Struct {
				return nil
			}
			n := expr.Column(idOf(column), column.String(), narrowed[idOf(column)], column.Pos)
			for _, name := range path {
				if err == nil {
					n, err = p.operators.Field(n, name)
				}
			}
			return n
		})
	}
	return err
}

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
	p.pruneScans()
	p.keepColumns()
	return p.pruneStructs()
}

// pruneScans leaves every scan of a source the fields that any of them uses, since a record is bad for a whole query.
func (p *planner) pruneScans() {
	isUsed := map[string]map[int]bool{}
	var scans []*Scan
	for node := range p.Root.All() {
		scan, isScan := node.Step.(*Scan)
		if !isScan {
			continue
		}
		if isUsed[scan.Source] == nil {
			isUsed[scan.Source] = map[int]bool{}
		}
		output := setOf(node.Output)
		for i, id := range scan.IDs {
			isUsed[scan.Source][i] = isUsed[scan.Source][i] || output[id]
		}
		scans = append(scans, scan)
	}
	for _, scan := range scans {
		scan.keep(func(i, _ int) bool { return isUsed[scan.Source][i] })
	}
}

func (s *Scan) keep(isUsed func(index, id int) bool) {
	fields, ids := s.Fields, s.IDs
	s.Fields, s.IDs = nil, nil
	for i, id := range ids {
		if isUsed(i, id) {
			s.Fields = append(s.Fields, fields[i])
			s.IDs = append(s.IDs, id)
		}
	}
}

func pruneColumns(node *Node, used []int) {
	node.Output = used
	isUsed := setOf(used)
	isUnused := func(c Computed) bool { return !isUsed[c.ID] }
	switch step := node.Step.(type) {
	case *Scan:
		if step.Lookup != "" {
			step.keep(func(_, id int) bool { return isUsed[id] })
		}
		return
	case *Project:
		step.Columns = slices.DeleteFunc(step.Columns, isUnused)
	case *Union:
		for i := range step.Columns {
			step.Columns[i] = slices.DeleteFunc(step.Columns[i], isUnused)
		}
	case *StreamJoin:
		kept := withColumnsOf(used, present(&step.Condition))
		for i := range step.Sides {
			step.Sides[i].Kept = step.Sides[i].ids.among(kept)
		}
	case *Over:
		step.Kept = setOf(madeBy(node.Input())).among(withColumnsOf(slices.Concat(used, step.Reads()), nil))
	case *Current:
		step.Kept = withColumnsOf(used, nil)
	case *Remember:
		step.Kept = withColumnsOf(used, nil)
	case *Everything:
		step.Kept = withColumnsOf(used, nil)
	case *Net:
		step.Kept = withColumnsOf(used, nil)
	case *Identify:
		step.Columns = slices.DeleteFunc(withColumnsOf(used, nil), func(id int) bool { return id == step.ID })
	}
	needed := withColumnsOf(used, node.Step.expressions())
	inputs := node.Inputs
	if join, ok := node.Step.(*LookupJoin); ok {
		inputs = []*Node{join.Static, node.Input()}
	}
	for _, input := range inputs {
		pruneColumns(input, setOf(madeBy(input)).among(needed))
	}
}

// withColumnsOf returns ids and the columns that the expressions read, ascending and each once.
func withColumnsOf(ids []int, expressions []**expr.Node) []int {
	all := slices.Clone(ids)
	for _, e := range expressions {
		for _, column := range columnsIn(*e) {
			all = append(all, idOf(column))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// among returns those of ids that are in the set.
func (s idSet) among(ids []int) []int {
	return slices.DeleteFunc(slices.Clone(ids), func(id int) bool { return !s[id] })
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

// pruneStructs cuts the sources' structs down to the fields that are read.
func (p *planner) pruneStructs() (err error) {
	var expressions []**expr.Node
	for node := range p.Root.All() {
		expressions = append(expressions, node.Step.expressions()...)
	}
	usages := make([]*usage, p.Width())
	for id := range usages {
		usages[id] = &usage{}
	}
	first := map[string]*Scan{}
	for _, scan := range p.Scans {
		first[scan.Source] = cmp.Or(first[scan.Source], scan)
		for i, id := range scan.IDs {
			usages[id] = usages[first[scan.Source].IDs[i]]
		}
	}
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
	for _, scan := range p.Scans {
		for i, id := range scan.IDs {
			if !usages[id].whole {
				narrowed[id] = usages[id].narrow(scan.Fields[i].Type)
				scan.Fields[i].Type, p.Types[id] = narrowed[id], narrowed[id]
			}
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

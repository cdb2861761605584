package plan

import (
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
)

// joinLookupsFully plans a full join of two lookups as their left join, and then the right one's unmatched rows.
// It rewrites the names in both over the result.
func (p *planner) joinLookupsFully(
	written *sql.Join, left, right, both *relation, conditions []*expr.Node, visible *commonTables,
) (*relation, error) {
	matched, err := p.joinRelations(&sql.Join{Pos: written.Pos, Kind: sql.LeftJoin}, left, right, conditions)
	if err != nil || p.failures > 0 {
		return matched, err
	}
	leftAgain := p.from(written.Left, visible)
	rightAgain := p.from(written.Right, visible)
	conditions = p.joinConditions(written, leftAgain, rightAgain, p.sideBySide(leftAgain, rightAgain))
	anti := &sql.Join{Pos: written.Pos, Kind: sql.AntiJoin}
	unmatched, err := p.joinRelations(anti, rightAgain, leftAgain, conditions)
	if err != nil || p.failures > 0 {
		return matched, err
	}
	step, united := &Union{Columns: make([][]Computed, 2)}, map[int]*expr.Node{}
	for i, a := range slices.Concat(left.attributes, right.attributes) {
		other := expr.NullOf(a.node.Type, written.Pos)
		if i >= len(left.attributes) {
			other = rightAgain.attributes[i-len(left.attributes)].node
		}
		column := p.newColumn(a.node.String(), a.node.Type, a.node.Pos)
		step.Columns[0] = append(step.Columns[0], Computed{ID: idOf(column), Expr: a.node})
		step.Columns[1] = append(step.Columns[1], Computed{ID: idOf(column), Expr: p.project(unmatched, other)[0]})
		united[idOf(a.node)] = column
	}
	for i, a := range both.attributes {
		both.attributes[i].node = expr.Rewrite(a.node, func(n *expr.Node) *expr.Node {
			if id, isColumn := n.ColumnID(); isColumn {
				return united[id]
			}
			return nil
		})
	}
	return &relation{node: &Node{Step: step, Inputs: []*Node{matched.node, unmatched.node}}}, nil
}

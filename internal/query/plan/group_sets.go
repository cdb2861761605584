package plan

import (
	"fmt"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

// groupingSets is ROLLUP, CUBE or GROUPING SETS. Each row is repeated with the id of each set, and one Aggregate
// groups by that id and by all the keys, which are null where the set lacks them.
type groupingSets struct {
	// keys are in the order written. In an id, the first has the highest bit, which is 1 if the set lacks it.
	keys []*expr.Node
	ids  []int64
	// id is the column that the Aggregate reads.
	id *expr.Node
	// asked holds the calls of grouping and grouping_id, by the columns that stand for them until the keys are known.
	asked map[int]levelCall
}

type levelCall struct {
	name string
	args []*expr.Node
}

func (s *groupingSets) bitOf(key *expr.Node) int64 {
	index := slices.IndexFunc(s.keys, func(other *expr.Node) bool { return expr.Equal(key, other) })
	if index < 0 {
		return 0
	}
	return 1 << (len(s.keys) - 1 - index)
}

// bindSets takes the bound entries of GROUP BY, and the sets as places among them.
func (g *grouping) bindSets(written *sql.Query, entries []*expr.Node) error {
	const mostKeys = 63
	if len(g.keys) > mostKeys {
		return sql.Errorf(written.Pos, "grouping sets take at most %d keys", mostKeys)
	}
	g.sets.keys = slices.Clone(g.keys)
	for _, set := range written.GroupingSets {
		id := int64(1<<len(g.keys) - 1)
		for _, place := range set {
			id &^= g.sets.bitOf(entries[place])
		}
		g.sets.ids = append(g.sets.ids, id)
	}
	return nil
}

// repeatForSets adds the rows and the keys that tell the sets apart.
func (g *grouping) repeatForSets(r *relation, pos sql.Pos) (err error) {
	long := schema.Of(schema.Long)
	var ids []*expr.Node
	for _, id := range g.sets.ids {
		ids = append(ids, expr.IntConstant(long, id, pos))
	}
	// A set that is written twice gives its rows twice.
	step := &Generate{Positions: len(slices.Compact(slices.Sorted(slices.Values(g.sets.ids)))) < len(ids)}
	if step.Positions {
		place := g.newColumn(g.unique("grouping_set()"), schema.Of(schema.Int), pos)
		step.IDs = append(step.IDs, idOf(place))
		g.keys = append(g.keys, place)
	}
	// The sets are part of the meaning, since state that lacks one would give it too few rows.
	step.List, err = g.operators.Apply(pos, "array", ids...)
	g.sets.id = g.newColumn(g.unique(fmt.Sprintf("grouping_id(%s)", step.List)), long, pos)
	step.IDs = append(step.IDs, idOf(g.sets.id))
	g.keys = append(g.keys, g.sets.id)
	r.add(step)
	return err
}

// masked returns a key as the Aggregate groups by it. One that every set has stays as it is, and so does its event
// time.
func (g *grouping) masked(key *expr.Node) *expr.Node {
	if g.sets == nil {
		return key
	}
	bit := g.sets.bitOf(key)
	if !slices.ContainsFunc(g.sets.ids, func(id int64) bool { return id&bit != 0 }) {
		return key
	}
	masked, err := g.newScope(nil, "GROUP BY").compose(key.Pos, fmt.Sprintf("if(id & %dL = 0, key, NULL)", bit),
		map[string]*expr.Node{"id": g.sets.id, "key": key})
	if !g.sound(err) {
		return key
	}
	return masked
}

// levelCall binds grouping(key) or grouping_id(keys).
func (s scope) levelCall(call *sql.Call) (*expr.Node, error) {
	g := s.grouping
	if g == nil || g.sets == nil {
		return nil, sql.Errorf(call.Pos, "%s belongs in the SELECT, HAVING or ORDER BY of a query with ROLLUP, CUBE "+
			"or GROUPING SETS", call.Name)
	}
	result := schema.Of(schema.Long)
	if call.Name == "grouping" {
		result = schema.Of(schema.Byte)
		if len(call.Args) != 1 {
			return nil, sql.Errorf(call.Pos, "grouping takes one key of GROUP BY")
		}
	}
	s.grouping = nil
	args, err := s.bindAll(call.Args)
	column := s.newColumn(call.Name+"("+list(args)+")", result, call.Pos)
	g.sets.asked[idOf(column)] = levelCall{call.Name, args}
	g.resultIDs[idOf(column)] = true
	return column, err
}

// level returns what a column of levelCall stands for after the Aggregate, or nil for any other node.
func (g *grouping) level(n *expr.Node) *expr.Node {
	columnID, isColumn := n.ColumnID()
	if g.sets == nil || !isColumn || g.sets.asked[columnID].name == "" {
		return nil
	}
	call, id := g.sets.asked[columnID], at(g.after(g.sets.id), n.Pos)
	if call.name == "grouping_id" {
		if len(call.args) > 0 && !slices.EqualFunc(call.args, g.sets.keys, expr.Equal) {
			g.sound(sql.Errorf(n.Pos, "grouping_id takes no arguments, or all the keys in order: %s",
				list(g.sets.keys)))
		}
		return id
	}
	bit := g.sets.bitOf(call.args[0])
	if bit == 0 {
		g.sound(sql.Errorf(n.Pos, "grouping takes a key of GROUP BY, and %s is none", call.args[0]))
	}
	isLacking, err := g.newScope(nil, "grouping").compose(n.Pos, fmt.Sprintf("tinyint(id & %dL != 0)", bit),
		map[string]*expr.Node{"id": id})
	g.sound(err)
	return isLacking
}

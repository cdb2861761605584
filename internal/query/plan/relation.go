package plan

import (
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
)

// relation is a planned table and the names that a query may use for its columns.
type relation struct {
	node       *Node
	attributes []attribute
	// byName finds attributes by their folded names. Only name and setNames keep it true.
	byName map[string][]int
	// streaming is set if the rows come from a source, and aggregated if they then passed an Aggregate.
	streaming, aggregated bool
	// isLookup is set beside streaming if all of those sources are lookups with changes.
	isLookup bool
	// partial means that a mistake hides some of the columns. unplanned means that one hides where
	// the rows come from, so streaming and aggregated may be wrong.
	partial, unplanned bool
}

// attribute is a name for a column.
type attribute struct {
	table, name string
	// node is nil if a mistake keeps it from being known.
	node *expr.Node
	// hidden keeps metadata out of any *.
	hidden bool
	// shadowed is the second copy of a USING column, which needs its table's name.
	shadowed bool
}

// use returns the column as used at pos.
func (a attribute) use(pos sql.Pos) (*expr.Node, error) {
	if a.node == nil {
		return nil, errFollows
	}
	return at(a.node, pos), nil
}

func (r *relation) add(step Step) { r.node = &Node{Step: step, Inputs: []*Node{r.node}} }

// unknownRelation stands for a table that a mistake keeps from being planned.
func unknownRelation() *relation {
	return &relation{node: &Node{Step: &Scan{}}, partial: true, unplanned: true}
}

// unknownColumns gives names to what a mistake keeps from being planned.
func unknownColumns(names []string) (columns []attribute) {
	for _, name := range names {
		columns = append(columns, attribute{name: name})
	}
	return columns
}

// name adds attributes.
func (r *relation) name(attributes ...attribute) {
	if r.byName == nil {
		r.byName = map[string][]int{}
	}
	for _, a := range attributes {
		folded := expr.Fold(a.name)
		r.byName[folded] = append(r.byName[folded], len(r.attributes))
		r.attributes = append(r.attributes, a)
	}
}

// setNames replaces all the attributes.
func (r *relation) setNames(attributes []attribute) {
	r.attributes, r.byName = nil, nil
	r.name(attributes...)
}

// find returns the attributes with a name, in one table or, given "", in any.
func (r *relation) find(table, name string) (found []int) {
	for _, i := range r.byName[expr.Fold(name)] {
		if a := r.attributes[i]; table == "" && !a.shadowed || table != "" && strings.EqualFold(a.table, table) {
			found = append(found, i)
		}
	}
	visible := slices.DeleteFunc(slices.Clone(found), func(i int) bool { return r.attributes[i].hidden })
	if len(visible) > 0 {
		return visible
	}
	return found
}

// resolve finds the column that a dotted name starts with, and says how many of its parts that took.
func (r *relation) resolve(parts []string) (found []int, used int) {
	if len(parts) > 1 {
		found = r.find(parts[0], parts[1])
		if len(found) > 0 {
			return found, 2
		}
	}
	return r.find("", parts[0]), 1
}

// missingPart returns the part to blame in a name that does not resolve.
func (r *relation) missingPart(parts []string) string {
	if len(parts) > 1 && r.hasTable(parts[0]) {
		return parts[1]
	}
	return parts[0]
}

// named returns the column that a key of the job file names.
func (r *relation) named(name string) (*expr.Node, error) {
	if found := r.find("", name); len(found) > 0 {
		return r.attributes[found[0]].use(0)
	} else if r.partial {
		return nil, errFollows
	}
	return nil, unknownColumn(name, r.names())
}

func (r *relation) names() (names []string) {
	seen := map[string]bool{}
	for _, a := range r.attributes {
		if !a.shadowed && !seen[a.name] {
			names, seen[a.name] = append(names, a.name), true
		}
	}
	return names
}

func (r *relation) ids() idSet {
	ids := idSet{}
	for _, a := range r.attributes {
		if a.node != nil {
			ids[idOf(a.node)] = true
		}
	}
	return ids
}

func (r *relation) hasTable(table string) bool {
	return slices.ContainsFunc(r.attributes, func(a attribute) bool { return strings.EqualFold(a.table, table) })
}

// rename puts all the columns under one table name and, if columns are given, under those.
func (r *relation) rename(pos sql.Pos, table string, columns []string) error {
	visible := 0
	for i := range r.attributes {
		a := &r.attributes[i]
		a.table = table
		if a.hidden {
			continue
		}
		if visible < len(columns) {
			a.name = columns[visible]
		}
		visible++
	}
	switch {
	case len(columns) == 0:
		return nil
	case r.partial:
		r.setNames(nil) // Which column takes which name is not known.
		return nil
	case len(columns) != visible:
		r.setNames(nil)
		r.partial = true
		return sql.Errorf(pos, "%d names are given for %d columns; give one for each", len(columns), visible)
	}
	r.setNames(r.attributes)
	return nil
}

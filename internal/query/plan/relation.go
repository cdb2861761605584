package plan

import (
	"maps"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/suggest"
)

// relation is a planned table and the names that a query may use for its columns.
type relation struct {
	node       *Node
	attributes []attribute
	// places finds attributes by their folded names. Only name and setNames keep it true.
	places map[string][]int
	// streaming is set if the rows come from the source, and aggregated if they then passed an Aggregate.
	streaming, aggregated bool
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

func (r *relation) add(step Step) { r.node = &Node{Step: step, Input: r.node} }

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
	if r.places == nil {
		r.places = map[string][]int{}
	}
	for _, a := range attributes {
		folded := expr.Fold(a.name)
		r.places[folded] = append(r.places[folded], len(r.attributes))
		r.attributes = append(r.attributes, a)
	}
}

// setNames replaces all the attributes.
func (r *relation) setNames(attributes []attribute) {
	r.attributes, r.places = nil, nil
	r.name(attributes...)
}

// find returns the attributes with a name, in one table or, given "", in any.
func (r *relation) find(table, name string) (found []int) {
	for _, i := range r.places[expr.Fold(name)] {
		if a := r.attributes[i]; table == "" && !a.shadowed || table != "" && strings.EqualFold(a.table, table) {
			found = append(found, i)
		}
	}
	if visible := slices.DeleteFunc(slices.Clone(found), func(i int) bool { return r.attributes[i].hidden }); len(visible) > 0 {
		return visible
	}
	return found
}

// resolve finds the column that a dotted name starts with, and says how many of its parts that took.
func (r *relation) resolve(parts []string) (found []int, used int) {
	if len(parts) > 1 {
		if found = r.find(parts[0], parts[1]); len(found) > 0 {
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
		if a.table = table; a.hidden {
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

// tables is what FROM may name: a chain of common tables that ends at the stream.
type tables struct {
	common *sql.CommonTable
	outer  *tables
	stream *relation
}

// from plans an entry of FROM. A common table is planned anew at each use.
func (p *planner) from(written sql.Relation, visible *tables) *relation {
	r, err := p.fromEntry(written, visible)
	if p.sound(err); r == nil {
		return unknownRelation()
	}
	return r
}

// fromEntry returns, beside any error, the relation as far as it is known.
func (p *planner) fromEntry(written sql.Relation, visible *tables) (*relation, error) {
	// Common tables that each use the one before twice would otherwise take for ever.
	const mostColumns, mostTables = 100_000, 100_000
	switch p.tablesRead++; {
	case p.tooLarge:
		return nil, errFollows
	case p.Width > mostColumns || p.tablesRead > mostTables:
		p.tooLarge = true
		return nil, sql.Errorf(written.Position(), "the query passes the limit of %d columns in all its subqueries", mostColumns)
	}
	switch w := written.(type) {
	case *sql.TableName:
		r, err := p.table(w, visible)
		if err != nil {
			return nil, err
		}
		if w.Alias == "" {
			return r, r.rename(w.Pos, w.Name, nil)
		}
		return r, r.rename(w.Pos, w.Alias, w.Columns)
	case *sql.Subquery:
		r := p.query(w.Query, visible)
		return r, r.rename(w.Pos, w.Alias, w.Columns)
	case *sql.Join:
		return p.join(w, visible)
	case *sql.LateralView:
		return p.lateralView(w, visible)
	default:
		return nil, sql.Errorf(written.Position(), "this form of FROM is not supported")
	}
}

func (p *planner) table(written *sql.TableName, visible *tables) (*relation, error) {
	known := []string{"source"}
	for ; visible.common != nil; visible = visible.outer {
		if common := visible.common; strings.EqualFold(common.Name, written.Name) {
			r := p.query(common.Query, visible.outer)
			return r, r.rename(common.Pos, common.Name, common.Columns)
		}
		known = append(known, visible.common.Name)
	}
	if strings.EqualFold(written.Name, "source") {
		stream := visible.stream
		if stream == nil {
			return nil, sql.Errorf(written.Pos, "the query reads source twice, and joins of two streams are not supported; join a lookup instead")
		}
		visible.stream = nil
		return stream, nil
	}
	for _, name := range slices.Sorted(maps.Keys(p.lookups)) {
		if strings.EqualFold(name, written.Name) {
			return p.scan(name, p.lookups[name]), nil
		}
		known = append(known, name)
	}
	return nil, sql.Errorf(written.Pos, "there is no table named %s (the stream is called source, and other tables come from lookups)%s",
		written.Name, suggest.Hint(written.Name, known))
}

package plan

import (
	"cmp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

// pivot groups by the columns that it does not name, with each aggregate once for each value.
func (p *planner) pivot(written *sql.Pivot, visible *commonTables) (*relation, error) {
	r := p.from(written.Input, visible)
	if r.partial {
		return nil, errFollows
	}
	var named []sql.Expr
	for _, item := range written.Aggregates {
		named = append(named, item.Expr)
	}
	for _, name := range written.Columns {
		named = append(named, name)
	}
	s := pivotScope{scope: p.newScope(r, "PIVOT")}
	if err := s.checkAggregates(written); err != nil {
		return nil, err
	}
	s.grouping = p.newGrouping()
	columns := r.without(named)
	for _, key := range columns {
		if key.node == nil {
			return nil, errFollows
		}
		if err := s.grouping.addKey(key.node, written.Pos); err != nil {
			return nil, err
		}
	}
	for _, value := range written.Values {
		own, err := s.columnsFor(written, value)
		if err != nil {
			return nil, err
		}
		columns = append(columns, own...)
	}
	s.grouping.apply(r, nil, written.Pos)
	var values []*expr.Node
	for _, column := range columns {
		values = append(values, s.grouping.after(column.node))
	}
	for i, column := range p.project(r, values...) {
		columns[i].node = column
	}
	r.setNames(columns)
	return r, nil
}

// without returns the columns of a * that none of the expressions names.
func (r *relation) without(written []sql.Expr) (others []attribute) {
	isNamed := map[int]bool{}
	for _, e := range written {
		sql.Walk(e, func(part sql.Expr) bool {
			if name, isName := part.(*sql.Name); isName {
				found, _ := r.resolve(name.Parts)
				for _, i := range found {
					isNamed[i] = true
				}
			}
			return true
		})
	}
	for i, a := range r.attributes {
		if !isNamed[i] && !a.hidden && !a.shadowed {
			others = append(others, a)
		}
	}
	return others
}

// pivotScope lets each aggregate see only the rows of one value.
type pivotScope struct {
	scope
	matches sql.Expr
	// areNumbers is set if all the aggregates give numbers or booleans. Spark then gives null for a value that has no
	// rows, even for a count. Otherwise it gives the aggregate of no rows, and first and last skip nulls.
	areNumbers bool
}

func (s *pivotScope) checkAggregates(written *sql.Pivot) error {
	trial := s.scope
	trial.grouping, s.areNumbers = s.newGrouping(), true
	for _, item := range written.Aggregates {
		bound, err := trial.bind(item.Expr)
		if err != nil {
			return err
		}
		if !trial.grouping.resultIDs.readBy(bound) {
			return sql.Errorf(item.Expr.Position(), "PIVOT takes aggregates, such as sum(amount)")
		}
		s.areNumbers = s.areNumbers && (bound.Type.Kind.IsNumeric() || bound.Type.Kind == schema.Boolean)
	}
	return nil
}

// Call implements expr.Scope.
func (s pivotScope) Call(call *sql.Call) (*expr.Node, error) {
	if !s.catalog.isAggregate(call.Name) {
		return s.scope.Call(call)
	}
	narrowed := *call
	narrowed.Filter = allOf(s.matches, call.Filter)
	isByPosition := strings.HasPrefix(call.Name, "first") || strings.HasPrefix(call.Name, "last")
	narrowed.IgnoreNulls = call.IgnoreNulls || isByPosition && !s.areNumbers
	return s.scope.Call(&narrowed)
}

// allOf joins the conditions that are not nil.
func allOf(conditions ...sql.Expr) (all sql.Expr) {
	for _, condition := range conditions {
		if all == nil {
			all = condition
		} else if condition != nil {
			all = &sql.Operator{Pos: all.Position(), Op: "and", Args: []sql.Expr{all, condition}}
		}
	}
	return all
}

// partsOf takes (a, b) apart.
func partsOf(written sql.Expr) []sql.Expr {
	call, isCall := written.(*sql.Call)
	if !isCall || call.Name != "struct" {
		return []sql.Expr{written}
	}
	parts := slices.Clone(call.Args)
	for i, part := range parts {
		if named, isNamed := part.(*sql.Named); isNamed {
			parts[i] = named.Expr
		}
	}
	return parts
}

func (s pivotScope) columnsFor(written *sql.Pivot, value sql.SelectItem) (columns []attribute, err error) {
	label, err := s.labelOf(value)
	if err != nil {
		return nil, err
	}
	if s.matches, err = s.matching(written.Columns, value.Expr); err != nil {
		return nil, err
	}
	binder := s.binder()
	binder.Scope = s
	for _, item := range written.Aggregates {
		bound, err := binder.Bind(s.nullWithoutRows(item.Expr))
		if err != nil {
			return nil, err
		}
		name := label
		if len(written.Aggregates) > 1 {
			name += "_" + cmp.Or(strings.Join(item.Aliases, ""), functions.Catalog().OutputName(item.Expr))
		}
		columns = append(columns, attribute{name: name, node: bound})
	}
	return columns, nil
}

func (s pivotScope) nullWithoutRows(value sql.Expr) sql.Expr {
	pos := value.Position()
	if !s.areNumbers {
		return value
	}
	hasRows := &sql.Cast{Pos: pos, Expr: &sql.Call{Pos: pos, Name: "count"}, Type: schema.Of(schema.Boolean)}
	return &sql.Operator{Pos: pos, Op: "case", Args: []sql.Expr{hasRows, value}}
}

func (s pivotScope) labelOf(value sql.SelectItem) (string, error) {
	pos := value.Expr.Position()
	asText := &sql.Cast{Pos: pos, Expr: value.Expr, Type: schema.Of(schema.String)}
	bound, err := s.newScope(oneRow(), "PIVOT").bind(asText)
	if err != nil {
		return "", err
	}
	if _, isConstant := bound.Constant(); !isConstant {
		return "", sql.Errorf(pos, "the values of PIVOT must be constants")
	}
	label, isText := bound.Text()
	if !isText {
		label = "null"
	}
	return cmp.Or(strings.Join(value.Aliases, ""), label), nil
}

// matching returns the condition that the columns have a value.
func (s pivotScope) matching(columns []*sql.Name, value sql.Expr) (all sql.Expr, err error) {
	parts := []sql.Expr{value}
	if len(columns) > 1 {
		parts = partsOf(value)
	}
	if len(parts) != len(columns) {
		return nil, sql.Errorf(value.Position(), "this has %d values for %d columns", len(parts), len(columns))
	}
	for i, name := range columns {
		column, err := s.bind(name)
		if err != nil {
			return nil, err
		}
		wanted := &sql.Cast{Pos: value.Position(), Expr: parts[i], Type: column.Type}
		all = allOf(all, &sql.Operator{Pos: wanted.Pos, Op: "<=>", Args: []sql.Expr{name, wanted}})
	}
	return all, nil
}

// unpivot makes a row of each group of columns.
func (p *planner) unpivot(written *sql.Unpivot, visible *commonTables) (*relation, error) {
	r := p.from(written.Input, visible)
	var named []sql.Expr
	var rows [][]*expr.Node
	for _, group := range written.Groups {
		pos := group.Columns[0].Pos
		if len(group.Columns) != len(written.Values) {
			return nil, sql.Errorf(pos, "this has %d columns for %d values", len(group.Columns), len(written.Values))
		}
		var names []string
		for _, name := range group.Columns {
			named = append(named, name)
			names = append(names, name.Parts[len(name.Parts)-1])
		}
		cells, err := p.newScope(r, "UNPIVOT").bindAll(named[len(named)-len(names):])
		if err != nil {
			return nil, err
		}
		rows = append(rows, slices.Insert(cells, 0, expr.Text(cmp.Or(group.Label, strings.Join(names, "_")), pos)))
	}
	made, err := p.stack(r, "unpivot", append([]string{written.Label}, written.Values...), rows)
	if err != nil {
		return nil, err
	}
	r.setNames(append(r.without(named), made...))
	if written.Alias != "" {
		p.sound(r.rename(written.Pos, written.Alias, nil))
	}
	if written.KeepsNulls {
		return r, nil
	}
	return r, p.dropAllNull(r, made[1:])
}

// dropAllNull drops the rows in which none of the columns has a value.
func (p *planner) dropAllNull(r *relation, columns []attribute) (err error) {
	hasValue := expr.IntConstant(schema.Of(schema.Boolean), 0, 0)
	for _, column := range columns {
		parts := map[string]*expr.Node{"earlier": hasValue, "x": column.node}
		hasValue, err = p.newScope(r, "UNPIVOT").compose(column.node.Pos, "earlier OR x IS NOT NULL", parts)
		if err != nil {
			return err
		}
	}
	return p.filter(r, hasValue)
}

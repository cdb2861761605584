package plan

import (
	"math"
	"slices"
	"strconv"

	"lakehouse.example/ingest/internal/aggregate"
	"lakehouse.example/ingest/internal/expr"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/schema"
	"lakehouse.example/ingest/internal/sql"
)

// selection is one SELECT while it is planned. Its clauses are first bound over
// the input, and then rewritten over the Aggregate if there is one.
type selection struct {
	scope
	written *sql.Query
	items   []attribute
	// generated are the generators among the items, whose columns the items already name.
	generated []*Generate
	having    *expr.Node
	order     Sort
}

func (p *planner) query(written *sql.Query, visible *tables) (*relation, error) {
	for i := range written.With {
		visible = &tables{common: &written.With[i], outer: visible}
	}
	if written.From == nil {
		return nil, sql.Errorf(written.Pos, "this SELECT has no FROM; read from source or a lookup")
	}
	r, err := p.from(written.From, visible)
	if err != nil {
		return nil, err
	}
	s := &selection{scope: p.newScope(r, "SELECT"), written: written}
	for _, step := range []func() error{s.where, s.bindItems, s.bindKeys, s.bindHaving, s.bindOrder, s.group, s.output, s.sortAndLimit} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	r.attributes = s.items
	return r, nil
}

func (s *selection) where() error {
	if s.written.Where == nil {
		return nil
	}
	condition, err := s.newScope(s.input, "WHERE").bindCondition(s.written.Where)
	if err != nil {
		return err
	}
	return s.filter(s.input, condition)
}

func (s *selection) aggregates() bool {
	q := s.written
	var items []sql.Expr
	for _, item := range q.Items {
		items = append(items, item.Expr)
	}
	return len(q.GroupBy) > 0 || q.GroupByAll || q.Having != nil || findCall(items, aggregate.Exists) != nil
}

func (s *selection) bindItems() (err error) {
	if s.window, err = s.findWindow(s.written, s.input); err != nil {
		return err
	}
	if s.aggregates() {
		s.grouping = s.newGrouping()
	}
	for _, item := range s.written.Items {
		// An item may name the ones before it.
		s.aliases = slices.DeleteFunc(slices.Clone(s.items), func(a attribute) bool { return s.isGenerated(a.node) })
		bound, err := s.bindItem(item)
		if err != nil {
			return err
		}
		s.items = append(s.items, bound...)
	}
	s.aliases = s.items
	return nil
}

func (s *selection) isGenerated(n *expr.Node) bool {
	return slices.ContainsFunc(s.generated, func(g *Generate) bool { return reads(n, g.IDs...) })
}

func (s *selection) bindItem(item sql.SelectItem) ([]attribute, error) {
	call, isCall := item.Expr.(*sql.Call)
	if isCall && generatorFor(call.Name) != nil {
		step, columns, err := s.generator(call, item.Aliases)
		s.generated = append(s.generated, step)
		return columns, err
	}
	if star, ok := item.Expr.(*sql.Star); ok {
		columns, names, err := s.Star(star)
		items := make([]attribute, len(columns))
		for i := range columns {
			items[i] = attribute{name: names[i], node: columns[i]}
		}
		return items, err
	}
	value, err := s.bind(item.Expr)
	if err != nil {
		return nil, err
	}
	name := expr.OutputName(item.Expr)
	switch {
	case len(item.Aliases) > 1:
		return nil, sql.Errorf(item.Expr.Position(), "this gives one column; give it one name")
	case len(item.Aliases) == 1:
		name = item.Aliases[0]
	case isCall && isWindowCall(call.Name):
		name = call.Name
	}
	return []attribute{{name: name, node: value}}, nil
}

// bindOrPosition binds an entry of GROUP BY or ORDER BY, where a number is an item's position.
func (s *selection) bindOrPosition(in scope, written sql.Expr) (*expr.Node, error) {
	literal, ok := written.(*sql.Literal)
	if !ok || literal.Type.Kind != schema.Int {
		return in.bind(written)
	}
	position, err := strconv.Atoi(literal.Text)
	if err != nil || position < 1 || position > len(s.items) {
		return nil, sql.Errorf(literal.Pos, "%s %s names no column; the SELECT has positions 1 to %d", in.clause, literal.Text, len(s.items))
	}
	return s.items[position-1].node, nil
}

func (s *selection) bindKeys() error {
	in := s.scope
	in.clause, in.grouping = "GROUP BY", nil
	for _, written := range s.written.GroupBy {
		key, err := s.bindOrPosition(in, written)
		if err != nil {
			return err
		}
		if err := s.addKey(key, written.Position()); err != nil {
			return err
		}
	}
	if !s.written.GroupByAll {
		return nil
	}
	for _, item := range s.items {
		if _, constant := item.node.Constant(); !constant && !reads(item.node, s.grouping.step.CallIDs...) {
			if err := s.addKey(item.node, item.node.Pos); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *selection) addKey(key *expr.Node, pos sql.Pos) error {
	if s.isGenerated(key) {
		return sql.Errorf(pos, "cannot group by a generator of the same SELECT; move it to a LATERAL VIEW")
	}
	return s.grouping.addKey(key, pos)
}

func (s *selection) bindHaving() (err error) {
	if s.written.Having != nil {
		in := s.scope
		in.clause, in.preferColumn = "HAVING", s.grouping.isKey
		s.having, err = in.bindCondition(s.written.Having)
	}
	return err
}

func (s *selection) bindOrder() error {
	in := s.scope
	in.clause, in.preferColumn = "ORDER BY", func(*expr.Node) bool { return false }
	for _, written := range s.written.OrderBy {
		key, err := s.bindOrPosition(in, written.Expr)
		if err != nil {
			return err
		}
		if key.Type.Contains(schema.Map) {
			return sql.Errorf(written.Expr.Position(), "cannot order by %s, which holds a map", key)
		}
		s.order.Keys = append(s.order.Keys, SortKey{Expr: key, Descending: written.Descending, NullsFirst: written.NullsFirst})
	}
	return nil
}

func (s *selection) group() error {
	if s.grouping == nil && s.window != nil {
		return s.expandWindow(s.input, s.window)
	} else if s.grouping == nil {
		return nil
	}
	pos := s.written.Pos
	if len(s.written.GroupBy) > 0 {
		pos = s.written.GroupBy[0].Position()
	}
	if err := s.grouping.apply(s.input, s.window, pos); err != nil {
		return err
	}
	later := withOptional(s.order.expressions(), &s.having)
	for i := range s.items {
		later = append(later, &s.items[i].node)
	}
	for _, step := range s.generated {
		later = append(later, &step.List)
	}
	if err := s.rewriteAfter(s.grouping, later); err != nil || s.having == nil {
		return err
	}
	return s.filter(s.input, s.having)
}

func (s *selection) rewriteAfter(g *grouping, nodes []**expr.Node) (err error) {
	for _, n := range nodes {
		if !s.isGenerated(*n) {
			if *n, err = g.after(*n); err != nil {
				return err
			}
		}
	}
	return nil
}

// output computes the items. DISTINCT is a grouping by all of them.
func (s *selection) output() error {
	for _, step := range s.generated {
		if err := s.generate(s.input, step); err != nil {
			return err
		}
	}
	if s.written.Distinct {
		if err := s.distinct(); err != nil {
			return err
		}
	}
	values := make([]*expr.Node, len(s.items))
	for i, item := range s.items {
		values[i] = item.node
	}
	for i, column := range s.project(s.input, values...) {
		s.items[i].node = column
	}
	return nil
}

func (s *selection) distinct() error {
	g, later := s.newGrouping(), s.order.expressions()
	s.generated = nil
	for i, item := range s.items {
		if err := g.addKey(item.node, item.node.Pos); err != nil {
			return err
		}
		later = append(later, &s.items[i].node)
	}
	if err := g.apply(s.input, nil, s.written.Pos); err != nil {
		return err
	}
	return s.rewriteAfter(g, later)
}

func (s *selection) sortAndLimit() error {
	bounded := !s.input.streaming || s.input.aggregated && s.Mode == job.Complete
	if len(s.order.Keys) > 0 {
		if !bounded {
			return sql.Errorf(s.written.OrderBy[0].Expr.Position(),
				"a stream cannot be sorted: ORDER BY works only after an aggregate in complete mode; remove it, and sort when you read the table")
		}
		s.input.add(&s.order)
	}
	written := s.written.Limit
	if written == nil {
		return nil
	}
	if !bounded {
		return sql.Errorf(written.Position(), "LIMIT works only after an aggregate in complete mode; remove it, or try the job with a console sink")
	}
	limit, err := s.newScope(s.input, "LIMIT").bind(written)
	if err != nil {
		return err
	}
	value, constant := limit.Constant()
	if !constant || !limit.Type.Kind.IsIntegral() || value.IsNull(0) || value.Ints[0] < 0 || value.Ints[0] > math.MaxInt32 {
		return sql.Errorf(written.Position(), "LIMIT takes a constant whole number, zero or more")
	}
	if len(s.order.Keys) == 0 {
		s.input.add(&Sort{}) // Which rows stay must not depend on how groups are sharded.
	}
	s.input.add(&Limit{Rows: int(value.Ints[0])})
	return nil
}

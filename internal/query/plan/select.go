package plan

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// selection is one SELECT while it is planned. Its clauses are first bound over
// the input, and then rewritten over the Aggregate if there is one.
type selection struct {
	scope
	written *sql.Query
	items   []attribute
	// generated are the generators among the items, whose columns the items already name.
	generated    []*Generate
	generatedIDs idSet
	having       *expr.Node
	qualify      *expr.Node
	order        Sort
	// keysUnknown is set after a mistake in the grouping keys.
	keysUnknown bool
	// unnamed and uncounted are set if a mistake hides the names of some items, or their number.
	unnamed, uncounted bool
}

func withCommonTables(written *sql.Query, visible *commonTables) *commonTables {
	for i := range written.With {
		visible = &commonTables{CommonTable: &written.With[i], outer: visible}
	}
	return visible
}

func (p *planner) query(written *sql.Query, visible *commonTables) *relation {
	visible = withCommonTables(written, visible)
	return p.selectFrom(p.fromClause(written, visible), written, visible)
}

// selectFrom plans all of a query but its WITH and its FROM.
func (p *planner) selectFrom(r *relation, written *sql.Query, visible *commonTables) *relation {
	r = p.where(r, written.Where, visible)
	s := &selection{scope: p.newScope(r, "SELECT"), written: written, generatedIDs: idSet{}}
	s.overs = &overs{named: written.Windows, ids: idSet{}}
	s.subqueries = &subqueries{visible: visible}
	s.bindItems()
	s.bindKeys()
	s.bindHaving()
	s.bindQualify()
	s.bindOrder()
	s.group()
	s.applyOvers()
	s.output()
	s.sort()
	s.sound(s.limit())
	r.setNames(s.items)
	r.partial = s.unnamed
	return r
}

// resultClauses returns the expressions that are computed after the grouping, but those of HAVING and ORDER BY.
func resultClauses(q *sql.Query) (all []sql.Expr) {
	for _, item := range q.Items {
		all = append(all, item.Expr)
	}
	for _, named := range q.Windows {
		all = append(all, named.Spec.Expressions()...)
	}
	return append(all, q.Qualify)
}

func (p *planner) aggregates(q *sql.Query) bool {
	isAggregate := func(call *sql.Call) bool { return call.Over == nil && p.catalog.isAggregate(call.Name) }
	return len(q.GroupBy) > 0 || q.GroupingSets != nil || q.GroupByAll || q.Having != nil ||
		findCall(resultClauses(q), isAggregate) != nil
}

func (s *selection) bindItems() {
	s.window = s.findWindow(s.written, s.input)
	s.keysUnknown = s.window == unknownWindow
	if s.aggregates(s.written) {
		s.grouping = s.newGrouping()
	}
	if s.written.GroupingSets != nil {
		s.grouping.sets = &groupingSets{asked: map[int]levelCall{}}
	}
	for _, item := range s.written.Items {
		bound, err := s.bindItem(item)
		if !s.sound(err) {
			bound = s.unknownItem(item)
		}
		s.items = append(s.items, bound...)
		// An item may name the ones before it.
		s.aliases.name(slices.DeleteFunc(bound, func(a attribute) bool { return s.isGenerated(a.node) })...)
	}
	s.aliases.setNames(s.items)
}

// unknownItem names an item that has a mistake.
func (s *selection) unknownItem(item sql.SelectItem) []attribute {
	if len(item.Aliases) > 0 {
		return unknownColumns(item.Aliases)
	}
	// Once mended, the item may have any name, and a * or a generator any number of them.
	call, isCall := item.Expr.(*sql.Call)
	_, isStar := item.Expr.(*sql.Star)
	s.unnamed = true
	s.uncounted = s.uncounted || isStar || isCall && generatorFor(call.Name) != nil
	return unknownColumns([]string{""})
}

func (s *selection) isGenerated(n *expr.Node) bool { return s.generatedIDs.readBy(n) }

func (s *selection) bindItem(item sql.SelectItem) ([]attribute, error) {
	call, isCall := item.Expr.(*sql.Call)
	if isCall && generatorFor(call.Name) != nil {
		step, columns, err := s.generator(call, item.Aliases)
		if err == nil {
			s.generated = append(s.generated, step)
			maps.Copy(s.generatedIDs, setOf(step.IDs))
		}
		return columns, err
	}
	if star, ok := item.Expr.(*sql.Star); ok {
		return s.expand(star)
	}
	value, err := s.bind(item.Expr)
	if err != nil {
		return nil, err
	}
	name := functions.Catalog().OutputName(item.Expr)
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
	if s.uncounted {
		return nil, errFollows
	} else if err != nil || position < 1 || position > len(s.items) {
		return nil, sql.Errorf(literal.Pos, "%s %s names no column; the SELECT has positions 1 to %d",
			in.clause, literal.Text, len(s.items))
	}
	if item := s.items[position-1].node; item != nil {
		return item, nil
	}
	return nil, errFollows
}

func (s *selection) bindKeys() {
	in := s.scope
	in.clause, in.grouping, in.overs = "GROUP BY", nil, nil
	var entries []*expr.Node
	for _, written := range s.written.GroupBy {
		key, err := s.bindOrPosition(in, written)
		if !s.sound(err) || !s.sound(s.addKey(key, written.Position())) {
			s.keysUnknown = true
		}
		entries = append(entries, key)
	}
	if s.written.GroupingSets != nil && !s.keysUnknown {
		s.keysUnknown = !s.sound(s.grouping.bindSets(s.written, entries))
	}
	if !s.written.GroupByAll {
		return
	}
	for _, item := range s.items {
		if item.node == nil {
			s.keysUnknown = true
			continue
		}
		_, constant := item.node.Constant()
		isKey := !constant && !s.grouping.resultIDs.readBy(item.node)
		if isKey && !s.sound(s.addKey(item.node, item.node.Pos)) {
			s.keysUnknown = true
		}
	}
}

func (s *selection) addKey(key *expr.Node, pos sql.Pos) error {
	if s.isGenerated(key) {
		return sql.Errorf(pos, "cannot group by a generator of the same SELECT; move it to a LATERAL VIEW")
	}
	return s.grouping.addKey(key, pos)
}

func (s *selection) bindHaving() {
	if s.written.Having == nil {
		return
	}
	in := s.scope
	in.clause, in.preferColumn, in.overs = "HAVING", s.grouping.isKey, nil
	having, err := in.bindCondition(s.written.Having)
	if err == nil && s.overs.ids.readBy(having) {
		err = sql.Errorf(s.written.Having.Position(), "HAVING comes before window functions; "+
			"move this condition to QUALIFY")
	}
	if s.sound(err) {
		s.having = having
	}
}

func (s *selection) bindQualify() {
	if s.written.Qualify == nil {
		return
	}
	in := s.scope
	in.clause = "QUALIFY"
	if s.grouping != nil {
		in.preferColumn = s.grouping.isKey
	}
	var err error
	s.qualify, err = in.bindCondition(s.written.Qualify)
	s.sound(err)
}

func (s *selection) applyOvers() {
	for _, step := range s.overs.steps {
		s.addOver(s.input, step)
	}
	if s.qualify != nil {
		s.sound(s.filter(s.input, s.qualify))
	}
}

func (s *selection) bindOrder() {
	in := s.scope
	in.clause, in.preferColumn = "ORDER BY", func(*expr.Node) bool { return false }
	for _, written := range s.sortKeys() {
		key, err := s.bindOrPosition(in, written.Expr)
		if err == nil && !key.Type.IsComparable() {
			err = sql.Errorf(written.Expr.Position(), "cannot order by %s, which holds a map or a variant", key)
		}
		if s.sound(err) {
			bound := SortKey{Expr: key, Descending: written.Descending, NullsFirst: written.NullsFirst}
			s.order.Keys = append(s.order.Keys, bound)
		}
	}
}

// sortKeys writes out ORDER BY ALL, unless a column has that name.
func (s *selection) sortKeys() (keys []sql.SortKey) {
	written := s.written.OrderBy
	if len(written) != 1 || len(s.aliases.find("", "all")) > 0 {
		return written
	}
	if name, ok := written[0].Expr.(*sql.Name); !ok || !strings.EqualFold(strings.Join(name.Parts, "."), "all") {
		return written
	}
	for i := range s.items {
		key := written[0]
		key.Expr = &sql.Literal{Pos: key.Expr.Position(), Type: schema.Of(schema.Int), Text: strconv.Itoa(i + 1)}
		keys = append(keys, key)
	}
	return keys
}

func (s *selection) group() {
	s.checkSubqueries()
	if s.grouping == nil {
		s.subqueries.joinAll(s.input)
	}
	switch {
	case s.keysUnknown:
		s.input.unplanned = true
		return
	case s.grouping == nil && s.window != nil:
		s.sound(s.expandWindow(s.input, s.window))
		return
	case s.grouping == nil:
		return
	}
	pos := s.written.Pos
	if len(s.written.GroupBy) > 0 {
		pos = s.written.GroupBy[0].Position()
	}
	laterKeys := s.subqueries.joinBefore(s.grouping, s.input)
	s.grouping.apply(s.input, s.window, pos)
	later := slices.Concat(s.order.expressions(), present(&s.having, &s.qualify), laterKeys)
	for _, step := range s.overs.steps {
		later = append(later, step.expressions()...)
	}
	for i := range s.items {
		later = append(later, &s.items[i].node)
	}
	for _, step := range s.generated {
		later = append(later, &step.List)
	}
	s.rewriteAfter(s.grouping, later)
	s.subqueries.joinAll(s.input)
	if s.having != nil {
		s.sound(s.filter(s.input, s.having))
	}
}

func (s *selection) rewriteAfter(g *grouping, nodes []**expr.Node) {
	for _, n := range nodes {
		if !s.isGenerated(*n) {
			*n = g.after(*n)
		}
	}
}

// output computes the items. DISTINCT is a grouping by all of them.
func (s *selection) output() {
	for _, step := range s.generated {
		s.sound(s.generate(s.input, step))
	}
	if s.written.Distinct {
		s.distinct()
	}
	var known []*attribute
	var values []*expr.Node
	for i, item := range s.items {
		if item.node != nil {
			known = append(known, &s.items[i])
			values = append(values, item.node)
		}
	}
	for i, column := range s.project(s.input, values...) {
		known[i].node = column
	}
}

func (s *selection) distinct() {
	g, later := s.newGrouping(), s.order.expressions()
	s.generatedIDs = nil
	for i, item := range s.items {
		if item.node == nil || !s.sound(g.addKey(item.node, item.node.Pos)) {
			s.keysUnknown = true
		}
		later = append(later, &s.items[i].node)
	}
	if s.keysUnknown {
		s.input.unplanned = true
		return
	}
	g.apply(s.input, nil, s.written.Pos)
	s.rewriteAfter(g, later)
}

// mayBeBounded is false if the rows are known never to end. A call with a mistake may be meant for an aggregate.
func (s *selection) mayBeBounded() bool {
	return !s.input.streaming || s.Mode == spec.Complete && !s.input.isLookup && (s.input.aggregated || s.failures > 0)
}

func (s *selection) sort() {
	if len(s.written.OrderBy) == 0 {
		return
	}
	if !s.mayBeBounded() {
		s.sound(sql.Errorf(s.written.OrderBy[0].Expr.Position(),
			"a stream cannot be sorted: ORDER BY works only after an aggregate in complete mode; "+
				"remove it, and sort when you read the table"))
	}
	s.input.add(&s.order)
}

func (s *selection) limit() error {
	written := s.written.Limit
	if written == nil {
		return nil
	}
	if !s.mayBeBounded() {
		return sql.Errorf(written.Position(), "LIMIT works only after an aggregate in complete mode; "+
			"remove it, or try the job with a console sink")
	}
	limit, err := s.newScope(s.input, "LIMIT").bind(written)
	if err != nil {
		return err
	}
	value, constant := limit.Constant()
	isWhole := constant && limit.Type.Kind.IsIntegral() && !value.IsNull(0)
	if !isWhole || value.Ints[0] < 0 || value.Ints[0] > math.MaxInt32 {
		return sql.Errorf(written.Position(), "LIMIT takes a constant whole number, zero or more")
	}
	if len(s.order.Keys) == 0 && !s.RunsOnce {
		s.input.add(&Sort{}) // Which rows stay must not depend on how groups are sharded.
	}
	s.input.add(&Limit{Rows: int(value.Ints[0])})
	return nil
}

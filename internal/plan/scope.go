package plan

import (
	"errors"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/aggregate"
	"lakehouse.example/ingest/internal/expr"
	"lakehouse.example/ingest/internal/schema"
	"lakehouse.example/ingest/internal/sql"
)

// scope resolves the names and the special calls of one clause. It is an expr.Scope.
type scope struct {
	*planner
	input *relation
	// clause is for messages.
	clause string
	// window is the SELECT's window or session, if it has one and this clause may use it.
	window *timeWindow
	// grouping collects aggregate calls. It is nil where none may stand.
	grouping *grouping
	// aliases are select items that may be named. A column of the same name wins if preferColumn says so.
	aliases      *relation
	preferColumn func(*expr.Node) bool
}

func (p *planner) newScope(input *relation, clause string) scope {
	return scope{planner: p, input: input, clause: clause, aliases: &relation{}}
}

func (s scope) binder() *expr.Binder {
	return &expr.Binder{Zone: s.Zone, Scope: s, OtherFunctions: otherFunctions(), Fields: s.operators.Fields}
}

func (s scope) bind(written sql.Expr) (*expr.Node, error) {
	if s.full() {
		return nil, errFollows
	}
	return s.binder().Bind(written)
}

// bindAll binds the arguments of a call, in which a * stands for its columns.
func (s scope) bindAll(written []sql.Expr) (args []*expr.Node, err error) {
	var errs []error
	for _, arg := range written {
		bound := make([]*expr.Node, 1)
		if star, ok := arg.(*sql.Star); ok {
			bound, _, err = s.Star(star)
		} else {
			bound[0], err = s.bind(arg)
		}
		if args = append(args, bound...); err != nil {
			errs = append(errs, err)
		}
		if len(errs) == expr.MostMistakes {
			break
		}
	}
	return args, errors.Join(errs...)
}

func (s scope) bindCondition(written sql.Expr) (*expr.Node, error) {
	condition, err := s.bind(written)
	if err != nil {
		return nil, err
	}
	if kind := condition.Type.Kind; kind != schema.Boolean && kind != schema.Null {
		return nil, sql.Errorf(written.Position(), "%s needs a condition, but this is %s; compare it with something", s.clause, condition.Type)
	}
	return s.operators.Cast(condition, schema.Of(schema.Boolean))
}

// Column implements expr.Scope.
func (s scope) Column(name *sql.Name) (*expr.Node, int, error) {
	column, used, err := s.inputColumn(name)
	if column != nil && (s.preferColumn == nil || s.preferColumn(column)) {
		return column, used, nil
	}
	if found := s.aliases.find("", name.Parts[0]); len(found) > 0 {
		if alias := s.aliases.attributes[found[0]].node; alias != nil {
			return alias, 1, nil
		}
		return nil, 0, errFollows
	}
	if column != nil || err != nil {
		return column, used, err
	}
	missing := name.Parts[0]
	switch {
	case s.input.partial:
		return nil, 0, errFollows
	case len(name.Parts) > 1 && s.input.hasTable(missing):
		missing = name.Parts[1]
	case isWindowCall(strings.ToLower(missing)):
		return nil, 0, sql.Errorf(name.Pos, "there is no column named %s here; it comes from GROUP BY %[1]s(time, …), and is for SELECT and HAVING", missing)
	}
	return nil, 0, sql.Errorf(name.Pos, "%v", unknownColumn(missing, s.input.names()))
}

// inputColumn returns nil, and no error, for a name that the input lacks.
func (s scope) inputColumn(name *sql.Name) (*expr.Node, int, error) {
	found, used := s.input.find("", name.Parts[0]), 1
	if len(name.Parts) > 1 {
		if qualified := s.input.find(name.Parts[0], name.Parts[1]); len(qualified) > 0 {
			found, used = qualified, 2
		}
	}
	if len(found) == 0 {
		switch {
		case s.window == unknownWindow && isWindowCall(strings.ToLower(name.Parts[0])):
			return nil, 0, errFollows
		case s.window != nil && s.window != unknownWindow && strings.EqualFold(name.Parts[0], s.window.name):
			return at(s.window.column, name.Pos), 1, nil
		}
		return nil, 0, nil
	}
	first := s.input.attributes[found[0]]
	for _, i := range found {
		if other := s.input.attributes[i]; other.node == nil {
			return nil, 0, errFollows
		} else if idOf(other.node) != idOf(first.node) {
			return nil, 0, sql.Errorf(name.Pos, "%s is ambiguous: %s and %s both have it; put the table's name before it",
				first.name, describeTable(first.table), describeTable(other.table))
		}
	}
	return at(first.node, name.Pos), used, nil
}

func describeTable(table string) string {
	if table == "" {
		return "a subquery"
	}
	return table
}

// at returns a column as used at pos.
func at(column *expr.Node, pos sql.Pos) *expr.Node {
	used := *column
	used.Pos = pos
	return &used
}

// Call implements expr.Scope.
func (s scope) Call(call *sql.Call) (*expr.Node, error) {
	switch {
	case aggregate.Exists(call.Name):
		return s.aggregateCall(call)
	case isWindowCall(call.Name):
		return s.windowCall(call)
	case generatorFor(call.Name) != nil:
		return nil, sql.Errorf(call.Pos, "%s must be a whole entry of SELECT, or in a LATERAL VIEW; move it to a subquery", call.Name)
	default:
		return nil, nil
	}
}

func (s scope) aggregateCall(written *sql.Call) (*expr.Node, error) {
	if s.grouping == nil {
		return nil, sql.Errorf(written.Pos, "the aggregate %s cannot be used in %s; aggregates belong in SELECT and HAVING", written.Name, s.clause)
	}
	inner := s.newScope(s.input, "another aggregate")
	inner.window = s.window
	writtenArgs := written.Args
	if len(writtenArgs) == 1 && written.Name == "count" && !written.Distinct {
		if star, ok := writtenArgs[0].(*sql.Star); ok && len(star.Qualifier) == 0 {
			writtenArgs = nil
		}
	}
	args, err := inner.bindAll(writtenArgs)
	var filter *expr.Node
	var filterErr error
	if written.Filter != nil {
		inner.clause = "FILTER"
		filter, filterErr = inner.bindCondition(written.Filter)
	}
	if err := errors.Join(err, filterErr); err != nil {
		return nil, err
	}
	call, err := aggregate.Bind(s.operators, written, args, filter)
	if err != nil {
		return nil, err
	}
	return s.grouping.resultOf(call, written.Pos), nil
}

// Star implements expr.Scope.
func (s scope) Star(star *sql.Star) (columns []*expr.Node, names []string, err error) {
	attributes, err := s.expand(star)
	if err != nil {
		return nil, nil, err
	}
	for _, a := range attributes {
		if a.node == nil {
			return nil, nil, errFollows
		}
		columns, names = append(columns, a.node), append(names, a.name)
	}
	return columns, names, nil
}

// expand returns the columns that a * stands for.
func (s scope) expand(star *sql.Star) (columns []attribute, err error) {
	if s.input.partial {
		return nil, errFollows
	}
	attributes, err := s.starAttributes(star)
	if err != nil {
		return nil, err
	}
	all, excepted := &relation{}, map[int]bool{}
	for _, a := range attributes {
		a.shadowed = false
		all.name(a)
	}
	var errs []error
	for _, except := range star.Except {
		name, table := except.Parts[len(except.Parts)-1], ""
		if len(except.Parts) > 1 {
			table = except.Parts[0]
		}
		found := all.find(table, name)
		if len(found) == 0 && len(errs) < expr.MostMistakes {
			errs = append(errs, sql.Errorf(except.Pos, "EXCEPT takes whole columns, and %v", unknownColumn(name, all.names())))
		}
		for _, i := range found {
			excepted[i] = true
		}
	}
	for i, a := range attributes {
		if !excepted[i] {
			column, _ := a.use(star.Pos) // An unknown column stays so.
			columns = append(columns, attribute{name: a.name, node: column})
		}
	}
	return columns, errors.Join(errs...)
}

func (s scope) starAttributes(star *sql.Star) ([]attribute, error) {
	qualifier := star.Qualifier
	if len(qualifier) == 0 || len(qualifier) == 1 && s.input.hasTable(qualifier[0]) {
		return slices.DeleteFunc(slices.Clone(s.input.attributes), func(a attribute) bool {
			return a.hidden || len(qualifier) == 0 && a.shadowed || len(qualifier) == 1 && !strings.EqualFold(a.table, qualifier[0])
		}), nil
	}
	whole, err := s.bind(&sql.Name{Pos: star.Pos, Parts: qualifier})
	if err != nil {
		return nil, err
	}
	if whole.Type.Kind != schema.Struct {
		return nil, sql.Errorf(star.Pos, ".* needs a table or a struct, but %s is %s", strings.Join(qualifier, "."), whole.Type)
	}
	attributes := make([]attribute, len(whole.Type.Fields))
	for i, field := range whole.Type.Fields {
		attributes[i].name = field.Name
		if attributes[i].node, err = s.operators.Field(whole, field.Name); err != nil {
			return nil, err
		}
	}
	return attributes, nil
}

package plan

import (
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
	aliases      []attribute
	preferColumn func(*expr.Node) bool
}

func (p *planner) newScope(input *relation, clause string) scope {
	return scope{planner: p, input: input, clause: clause}
}

func (s scope) binder() *expr.Binder {
	return &expr.Binder{Zone: s.Zone, Scope: s, OtherFunctions: otherFunctions()}
}

func (s scope) bind(written sql.Expr) (*expr.Node, error) { return s.binder().Bind(written) }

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
	for _, alias := range s.aliases {
		if strings.EqualFold(alias.name, name.Parts[0]) {
			return alias.node, 1, nil
		}
	}
	if column != nil || err != nil {
		return column, used, err
	}
	missing := name.Parts[0]
	switch {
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
		if s.window != nil && strings.EqualFold(name.Parts[0], s.window.name) {
			return at(s.window.column, name.Pos), 1, nil
		}
		return nil, 0, nil
	}
	first := s.input.attributes[found[0]]
	for _, i := range found[1:] {
		if other := s.input.attributes[i]; idOf(other.node) != idOf(first.node) {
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
	var args []*expr.Node
	for _, arg := range written.Args {
		if star, ok := arg.(*sql.Star); ok && written.Name == "count" {
			if written.Distinct || len(star.Qualifier) > 0 {
				columns, _, err := inner.Star(star)
				if err != nil {
					return nil, err
				}
				args = append(args, columns...)
			}
			continue
		}
		bound, err := inner.bind(arg)
		if err != nil {
			return nil, err
		}
		args = append(args, bound)
	}
	var filter *expr.Node
	if written.Filter != nil {
		inner.clause = "FILTER"
		var err error
		if filter, err = inner.bindCondition(written.Filter); err != nil {
			return nil, err
		}
	}
	call, err := aggregate.Bind(s.operators, written, args, filter)
	if err != nil {
		return nil, err
	}
	return s.grouping.resultOf(call, written.Pos), nil
}

// Star implements expr.Scope.
func (s scope) Star(star *sql.Star) (columns []*expr.Node, names []string, err error) {
	attributes, err := s.starAttributes(star)
	if err != nil {
		return nil, nil, err
	}
	for _, except := range star.Except {
		name := except.Parts[len(except.Parts)-1]
		kept := slices.DeleteFunc(slices.Clone(attributes), func(a attribute) bool {
			return strings.EqualFold(a.name, name) && (len(except.Parts) == 1 || strings.EqualFold(a.table, except.Parts[0]))
		})
		if len(kept) == len(attributes) {
			return nil, nil, sql.Errorf(except.Pos, "EXCEPT takes whole columns, and %v", unknownColumn(name, (&relation{attributes: attributes}).names()))
		}
		attributes = kept
	}
	for _, a := range attributes {
		columns, names = append(columns, at(a.node, star.Pos)), append(names, a.name)
	}
	return columns, names, nil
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

package plan

import (
	"errors"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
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
	// overs collects window functions. It is nil where none may stand.
	overs *overs
	// subqueries is nil where none may stand.
	subqueries *subqueries
	// aliases are select items that may be named. A column of the same name wins if preferColumn says so.
	aliases      *relation
	preferColumn func(*expr.Node) bool
}

func (p *planner) newScope(input *relation, clause string) scope {
	return scope{planner: p, input: input, clause: clause, aliases: &relation{}}
}

func (s scope) binder() *expr.Binder {
	return &expr.Binder{
		Functions: functions.Catalog(), Zone: s.Zone, Scope: s,
		OtherFunctions: otherFunctions(), Fields: s.operators.Fields, Own: s.catalog.Functions,
	}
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
		args = append(args, bound...)
		if err != nil {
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
		return nil, sql.Errorf(written.Position(), "%s needs a condition, but this is %s; compare it with something",
			s.clause, condition.Type)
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
	missing := s.input.missingPart(name.Parts)
	switch {
	case s.input.partial:
		return nil, 0, errFollows
	case isWindowCall(strings.ToLower(name.Parts[0])):
		return nil, 0, sql.Errorf(name.Pos, "there is no column named %s here; "+
			"it comes from GROUP BY %[1]s(time, …), and is for SELECT and HAVING", missing)
	}
	return nil, 0, sql.Errorf(name.Pos, "%v", unknownColumn(missing, s.input.names()))
}

// inputColumn returns nil, and no error, for a name that the input lacks.
func (s scope) inputColumn(name *sql.Name) (*expr.Node, int, error) {
	found, used := s.input.resolve(name.Parts)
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
	if used == 1 && s.hidesWindow(first) {
		return at(s.window.column, name.Pos), 1, nil
	}
	for _, i := range found {
		if other := s.input.attributes[i]; other.node == nil {
			return nil, 0, errFollows
		} else if idOf(other.node) != idOf(first.node) {
			return nil, 0, sql.Errorf(name.Pos, "%s is ambiguous: %s and %s both have it; "+
				"put the table's name before it", first.name, describeTable(first.table), describeTable(other.table))
		}
	}
	return at(first.node, name.Pos), used, nil
}

// hidesWindow reports whether the SELECT groups by a window of its own under the name of its input's.
func (s scope) hidesWindow(input attribute) bool {
	return s.grouping != nil && s.window != nil && strings.EqualFold(input.name, s.window.name) &&
		input.node != nil && isWindowType(input.node.Type)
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
	case call.Subquery != nil:
		return s.subqueryCall(call)
	case call.Name == "grouping" || call.Name == "grouping_id":
		return s.levelCall(call)
	case call.Over != nil:
		return s.overCall(call)
	case slices.Contains(overFunctions, call.Name):
		return nil, sql.Errorf(call.Pos, "%s is a window function; add OVER (PARTITION BY … ORDER BY …)", call.Name)
	case s.catalog.isAggregate(call.Name):
		return s.aggregateCall(call)
	case isWindowCall(call.Name):
		return s.windowCall(call)
	case generatorFor(call.Name) != nil:
		return nil, sql.Errorf(call.Pos, "%s must be a whole entry of SELECT, or in a LATERAL VIEW; "+
			"move it to a subquery", call.Name)
	default:
		return nil, nil
	}
}

func (s scope) aggregateCall(written *sql.Call) (*expr.Node, error) {
	if s.grouping == nil {
		return nil, sql.Errorf(written.Pos, "the aggregate %s cannot be used in %s; "+
			"aggregates belong in SELECT and HAVING", written.Name, s.clause)
	}
	inner := s.newScope(s.input, "another aggregate")
	inner.window, inner.subqueries = s.window, s.subqueries
	call, err := inner.bindAggregate(written)
	if err != nil {
		return nil, err
	}
	return s.grouping.resultOf(call, written.Pos), nil
}

func (s scope) bindAggregate(written *sql.Call) (*aggregate.Call, error) {
	writtenArgs := written.Args
	if len(writtenArgs) == 1 && written.Name == "count" && !written.Distinct {
		if star, ok := writtenArgs[0].(*sql.Star); ok && len(star.Qualifier) == 0 {
			writtenArgs = nil
		}
	}
	args, err := s.bindAll(writtenArgs)
	var filter *expr.Node
	var filterErr error
	if written.Filter != nil {
		s.clause = "FILTER"
		filter, filterErr = s.bindCondition(written.Filter)
	}
	if err := errors.Join(err, filterErr); err != nil {
		return nil, err
	}
	if own := s.catalog.Aggregates[written.Name]; own != nil {
		return own.Bind(s.operators, written, args, filter)
	}
	return aggregate.Bind(s.operators, written, args, filter)
}

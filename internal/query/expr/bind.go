package expr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// MostMistakes bounds how many are sought, since each one's hint looks through every name.
const MostMistakes = 50

// Binder resolves and types expressions. An error is an *sql.Error, or several that are joined.
type Binder struct {
	// Functions must be set: even a literal is typed by a cast.
	Functions *Catalog
	// Zone is the job's time zone. Nil is UTC.
	Zone  *time.Location
	Scope Scope
	// OtherFunctions are the names that Scope.Call knows, to suggest for a misspelt one.
	OtherFunctions []string
	// Fields, unless nil, saves searching a struct anew for each of its fields.
	Fields FieldIndex
	// Own are the job's functions.
	Own map[string]*OwnFunction
}

// Bind types a parsed expression.
func (b *Binder) Bind(e sql.Expr) (*Node, error) {
	return bound(b, func(b *Binding) *Node { return b.bind(e) })
}

// Apply returns a function or operator over arguments that are already bound.
func (b *Binder) Apply(pos sql.Pos, name string, args ...*Node) (*Node, error) {
	return bound(b, func(b *Binding) *Node { return b.Apply(pos, name, args...) })
}

// Field returns n.name, for a struct, an array of structs or a map.
func (b *Binder) Field(n *Node, name string) (*Node, error) {
	return bound(b, func(b *Binding) *Node { return b.Field(n.Pos, n, name) })
}

// Cast returns CAST(n AS to).
func (b *Binder) Cast(n *Node, to schema.Type) (*Node, error) {
	return bound(b, func(b *Binding) *Node { return b.Cast(n, to) })
}

// Coerce casts n as Spark would for a function that takes the given type.
func (b *Binder) Coerce(n *Node, to schema.Type) (*Node, error) {
	return bound(b, func(b *Binding) *Node { return b.Coerce(n, to) })
}

// Unify casts nodes to the type in which they would be compared.
func (b *Binder) Unify(nodes ...*Node) ([]*Node, error) {
	return bound(b, func(b *Binding) []*Node {
		nodes = slices.Clone(nodes)
		if len(nodes) == 2 {
			b.NarrowLiterals(nodes)
		}
		b.Unify(nodes)
		return nodes
	})
}

func bound[T any](binder *Binder, work func(*Binding) T) (result T, err error) {
	b := &Binding{binder: binder}
	done := work(b)
	if b.err == nil {
		return done, nil
	}
	return result, errors.Join(b.mistakes...)
}

// Binding is one use of a Binder. An expression that holds a mistake gives a null constant, and no further mistake.
type Binding struct {
	binder *Binder
	// variables are those of the lambdas around the expression in hand, innermost last.
	variables []*Node
	// depth counts the variables of lambdas further out, which are in use but out of sight.
	depth int
	// err is the first mistake in the expression in hand, and mistakes are those of the whole.
	err      error
	mistakes []error
}

// Zone returns the job's time zone.
func (b *Binding) Zone() *time.Location { return cmp.Or(b.binder.Zone, time.UTC) }

// within returns a binder with the same functions and zone, and another scope.
func (b *Binding) within(scope Scope) *Binder {
	return &Binder{Functions: b.binder.Functions, Zone: b.binder.Zone, Scope: scope}
}

// Failed reports whether the expression in hand holds a mistake.
func (b *Binding) Failed() bool { return b.err != nil }

func (b *Binding) fail(pos sql.Pos, err error) *Node {
	if b.err == nil {
		b.err, b.mistakes = err, append(b.mistakes, err)
	}
	return NullOf(nullType, pos)
}

// Failf records a mistake, and returns a node to stand for the expression that holds it.
func (b *Binding) Failf(pos sql.Pos, format string, args ...any) *Node {
	return b.fail(pos, sql.Errorf(pos, format, args...))
}

// bind looks for mistakes in e whatever became of the operands beside it.
func (b *Binding) bind(e sql.Expr) *Node {
	beside := b.err
	if len(b.mistakes) >= MostMistakes {
		b.err = b.mistakes[0]
		return NullOf(nullType, e.Position())
	}
	b.err = nil
	n := b.bindAlone(e)
	b.err = cmp.Or(beside, b.err)
	return n
}

func (b *Binding) bindAlone(e sql.Expr) *Node {
	switch e := e.(type) {
	case *sql.Literal:
		return b.literal(e)
	case *sql.Name:
		return b.name(e)
	case *sql.FieldAccess:
		return b.Field(e.Pos, b.bind(e.Expr), e.Name)
	case *sql.Cast:
		if e.Try {
			return b.convert(e.Pos, "try_cast", b.bind(e.Expr), e.Type)
		}
		return b.convert(e.Pos, "cast", b.bind(e.Expr), e.Type)
	case *sql.Operator:
		args := make([]*Node, len(e.Args))
		for i, arg := range e.Args {
			args[i] = b.bind(arg)
		}
		return b.Apply(e.Pos, e.Op, args...)
	case *sql.Call:
		return b.call(e)
	case *sql.Lambda:
		return b.Failf(e.Pos, "a lambda is not supported here: it belongs in a function such as transform or filter; "+
			"to read a field, use a dot or get_json_object")
	default:
		return b.Failf(e.Position(), "* belongs in the select list, count(*) or struct(*)")
	}
}

// largestConstant keeps a constant that is copied to every row of a chunk within a vector's reach.
const largestConstant = 128 << 10

func (b *Binding) literal(e *sql.Literal) *Node {
	t := e.Type
	switch {
	case t.Kind == schema.Null:
		return NullOf(t, e.Pos)
	case t.Kind.IsInterval():
		amount, _ := strconv.ParseInt(e.Text, 10, 64) // The parser wrote it.
		return IntConstant(t, amount, e.Pos)
	case len(e.Text) > largestConstant:
		return b.Failf(e.Pos, "a constant holds at most %d KB; put larger data in a lookup", largestConstant>>10)
	}
	n := b.Cast(Text(e.Text, e.Pos), t)
	malformed := n.Value == nil && b.namedTime(e.Text, t.Kind) == nil
	if malformed || t.Kind.IsFloating() && !isFinite(n.Value.Floats[0]) {
		return b.Failf(e.Pos, "%s is not a valid %s", excerpt([]byte(quote(e.Text))), t)
	}
	n.Written = n.Value != nil
	return n
}

// isBareCall reports whether a name is a function that needs no parentheses.
func isBareCall(name *sql.Name) bool {
	bare := []string{"current_date", "current_time", "current_timestamp"}
	return len(name.Parts) == 1 && slices.Contains(bare, strings.ToLower(name.Parts[0]))
}

func (b *Binding) name(name *sql.Name) *Node {
	n, used, err := b.resolve(name)
	if err != nil && isBareCall(name) {
		return b.Apply(name.Pos, strings.ToLower(name.Parts[0]))
	} else if err != nil {
		return b.fail(name.Pos, err)
	}
	for _, part := range name.Parts[used:] {
		n = b.Field(name.Pos, n, part)
	}
	return n
}

func (b *Binding) resolve(name *sql.Name) (n *Node, used int, err error) {
	for _, variable := range slices.Backward(b.variables) {
		if strings.EqualFold(variable.name, name.Parts[0]) {
			return variable, 1, nil
		}
	}
	return b.scope().Column(name)
}

func (b *Binding) scope() Scope {
	if b.binder.Scope == nil {
		return FieldScope(nil)
	}
	return b.binder.Scope
}

// Field returns n.name, for a struct, an array of structs or a map.
func (b *Binding) Field(pos sql.Pos, n *Node, name string) *Node {
	if n.Type.Kind == schema.Map {
		return b.Apply(pos, "[]", n, Text(name, pos))
	}
	fields, isStruct := structFields(n.Type)
	indexes := b.binder.Fields.find(fields, name)
	switch {
	case !isStruct && n.Type.Kind == schema.String:
		return b.Failf(pos, "%s is a STRING, which has no field %q; read JSON text with get_json_object or from_json",
			Describe(n), name)
	case !isStruct:
		return b.Failf(pos, "%s is %s, which has no field %q", Describe(n), n.Type, name)
	case len(indexes) == 0:
		return b.Failf(pos, "%s has no field %q%s", Describe(n), name, suggest.Hint(name, schema.Names(fields)))
	case len(indexes) > 1:
		return b.Failf(pos, "%s has two fields named %q", Describe(n), name)
	}
	index := indexes[0]
	return b.Finish(&Node{
		Op: opField, Args: []*Node{n}, Type: fieldType(n.Type, index), Pos: pos, name: fields[index].Name, index: index,
	})
}

// Describe returns the start of n as SQL, for a message.
func Describe(n *Node) string { return excerpt(n.appendSQL(nil)) }

func (b *Binding) call(call *sql.Call) *Node {
	if own := b.binder.Own[call.Name]; own != nil {
		return b.callOwn(own, call)
	}
	if n, err := b.scope().Call(call); err != nil {
		return b.fail(call.Pos, err)
	} else if n != nil {
		return n
	}
	if call.Subquery != nil {
		return b.Failf(call.Pos, "a subquery is not supported here")
	}
	f := b.lookup(call.Pos, call.Name)
	switch {
	case f == nil:
		b.checkArguments(call)
		return b.fail(call.Pos, nil)
	case call.Distinct || call.Filter != nil || call.IgnoreNulls:
		return b.Failf(call.Pos, "DISTINCT, FILTER and IGNORE NULLS belong to aggregates, and %s is not one", call.Name)
	case f.Generates:
		return b.Failf(call.Pos,
			"%s makes rows, so it must be a whole entry of the select list, or follow LATERAL VIEW", call.Name)
	case f.name == "struct":
		return b.structOf(call)
	}
	var args []*Node
	for _, arg := range call.Args {
		star, isStar := arg.(*sql.Star)
		lambda, isLambda := arg.(*sql.Lambda)
		switch {
		case isStar:
			nodes, _ := b.star(star)
			args = append(args, nodes...)
		case isLambda && f.Variables != nil && len(args) > 0:
			args = append(args, b.lambda(f, lambda, args))
		default:
			args = append(args, b.bind(arg))
		}
	}
	n := b.Apply(call.Pos, call.Name, args...)
	if f.Renames == nil || b.Failed() {
		return n
	}
	names := make([]string, len(call.Args))
	for i, arg := range call.Args {
		names[i] = writtenName(arg)
	}
	return f.Renames(b, n, names)
}

// checkArguments finds the mistakes in a call to a function that is unknown.
func (b *Binding) checkArguments(call *sql.Call) {
	for _, arg := range call.Args {
		switch arg.(type) {
		case *sql.Star, *sql.Lambda:
		default:
			b.bind(arg)
		}
	}
}

func (b *Binding) star(star *sql.Star) ([]*Node, []string) {
	nodes, names, err := b.scope().Star(star)
	if err != nil {
		b.fail(star.Pos, err)
	}
	return nodes, names
}

// writtenName returns the name of a column or a field, and nothing for any other expression.
func writtenName(e sql.Expr) string {
	switch e := e.(type) {
	case *sql.Name:
		return e.Parts[len(e.Parts)-1]
	case *sql.FieldAccess:
		return e.Name
	default:
		return ""
	}
}

// structOf names the fields of struct(…) as they were written.
func (b *Binding) structOf(call *sql.Call) *Node {
	var args []*Node
	for _, arg := range call.Args {
		name := cmp.Or(writtenName(arg), fmt.Sprintf("col%d", len(args)/2+1))
		switch e := arg.(type) {
		case *sql.Star:
			nodes, names := b.star(e)
			for i, n := range nodes {
				args = append(args, Text(names[i], e.Pos), n)
			}
			continue
		case *sql.Named:
			name, arg = e.Name, e.Expr
		}
		args = append(args, Text(name, call.Pos), b.bind(arg))
	}
	return b.Apply(call.Pos, "named_struct", args...)
}

// lambda binds the next argument of f, whose variables take their types from the arguments before it.
func (b *Binding) lambda(f *Function, e *sql.Lambda, earlier []*Node) *Node {
	if !b.castArguments(e.Pos, f, earlier) {
		return b.fail(e.Pos, nil)
	}
	types, least := f.Variables(earlier)
	count := len(e.Parameters)
	if count < least || count > len(types) {
		return b.Failf(e.Pos, "the lambda has the wrong number of variables for %s", f.Usage())
	}
	outer := len(b.variables)
	for i, name := range e.Parameters {
		if slices.ContainsFunc(e.Parameters[:i], func(other string) bool { return strings.EqualFold(name, other) }) {
			return b.Failf(e.Pos, "the lambda has two variables named %q", name)
		}
		variable := &Node{Op: opVariable, Type: types[i], Pos: e.Pos, id: b.depth + outer + i, name: name}
		b.variables = append(b.variables, variable)
	}
	body := b.bind(e.Body)
	n := &Node{Op: opLambda, Args: append(slices.Clone(b.variables[outer:]), body), Type: body.Type, Pos: e.Pos}
	n.countTerms()
	b.variables = b.variables[:outer]
	return n
}

// Apply returns a call of a function or operator.
func (b *Binding) Apply(pos sql.Pos, name string, args ...*Node) *Node {
	f := b.lookup(pos, name)
	if b.err != nil {
		return b.fail(pos, nil)
	}
	if !f.takes(len(args)) {
		return b.Failf(pos, "%s cannot take %d arguments; it is %s", name, len(args), f.Usage())
	}
	n := &Node{Op: f.name, Function: f, Args: slices.Clone(args), Type: f.result, Pos: pos}
	for _, p := range f.parameters[min(len(args), len(f.parameters)):] {
		if p.fallback != nil {
			n.Args = append(n.Args, b.bind(p.fallback))
		}
	}
	if !b.castArguments(pos, f, n.Args) {
		return b.fail(pos, nil)
	}
	if n.Type.Kind == schema.Null && len(n.Args) > 0 {
		n.Type = n.Args[0].Type
	}
	if f.Typing != nil {
		other := f.Typing(b, n)
		if other != n {
			return other
		}
	}
	if !f.SeesNulls && f.Control == nil && slices.ContainsFunc(n.Args, (*Node).IsNull) {
		return NullOf(n.Type, pos)
	}
	return b.Finish(n)
}

// mostFields bounds a type, which can double in size with each lambda or subquery.
const mostFields = 100_000

// countFields counts at every depth, and stops once it is past the limit.
func countFields(t schema.Type, limit int) (count int) {
	for i := 0; i < len(t.Fields) && count <= limit; i++ {
		count += 1 + countFields(t.Fields[i].Type, limit-count-1)
	}
	return count
}

// Finish completes a typed node, and folds it if it is constant. A constant that
// fails is left to fail on the rows that reach it.
func (b *Binding) Finish(n *Node) *Node {
	n.Zone = b.Zone()
	n.countTerms()
	if n.terms > sql.MostTerms {
		b.Failf(n.Pos, "the expression has over %d terms, which is the limit", sql.MostTerms)
	}
	if countFields(n.Type, mostFields) > mostFields {
		return b.Failf(n.Pos, "the expression's type has over %d fields, which is the limit", mostFields)
	}
	if b.err != nil {
		return NullOf(n.Type, n.Pos)
	}
	varies := n.Function != nil && n.Function.Varies != Never
	if varies || slices.ContainsFunc(n.Args, func(arg *Node) bool { return arg.Value == nil }) {
		return n
	}
	program := compileVerbatim(n)
	results, errs := program.Eval(Input{Rows: 1})
	if len(errs) > 0 || program.usedNow || results[0].Size() > 2*largestConstant {
		return n
	}
	value := column.New(n.Type)
	value.AppendRow(results[0], 0)
	return constant(value, n.Pos)
}

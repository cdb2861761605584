package expr

import (
	"slices"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// OwnFunction is a function that a job defines. It hides any other of its name, but only where the job's SQL calls it.
type OwnFunction struct {
	Name string
	// Params are what the arguments are cast to, unless TakesAny is set.
	Params   []schema.Field
	TakesAny bool
	// Returns is VOID if the result has the type of Body.
	Returns schema.Type

	// Body is SQL over the Params. If it is nil, Call computes the function.
	Body sql.Expr
	// Call returns a value for each row, and the rows that failed. Its error is no row's fault, and ends the batch.
	// Any number of goroutines may call it.
	Call func(args []*column.Vector, rows int) (*column.Vector, []RowError, error)
	// IsDeterministic lets Call be repeated for a row within a batch.
	IsDeterministic bool
}

// BindBody types the Body over its Params, to find its mistakes.
func (b *Binder) BindBody(f *OwnFunction) (*Node, error) {
	inner := *b
	inner.Scope = FieldScope(f.Params)
	n, err := inner.Bind(f.Body)
	if err != nil || f.Returns.Kind == schema.Null {
		return n, err
	}
	return b.Cast(n, f.Returns)
}

func (b *Binding) callOwn(f *OwnFunction, call *sql.Call) *Node {
	if call.Distinct || call.Filter != nil || call.IgnoreNulls || call.Over != nil {
		return b.Failf(call.Pos, "DISTINCT, FILTER, IGNORE NULLS and OVER belong to aggregates, and %s is not one",
			call.Name)
	}
	var args []*Node
	for _, arg := range call.Args {
		if star, isStar := arg.(*sql.Star); isStar {
			nodes, _ := b.star(star)
			args = append(args, nodes...)
		} else {
			args = append(args, b.bind(arg))
		}
	}
	if !f.TakesAny {
		b.castToParams(call.Pos, f.Name, f.Params, args)
	}
	switch {
	case b.Failed():
		return b.fail(call.Pos, nil)
	case f.Body != nil:
		return b.expand(call.Pos, f, args)
	}
	// Even a deterministic one may be edited, so it is never folded or computed again for a row that is taken back.
	function := &Function{SeesNulls: true, Varies: ByRow, Build: func(*Node) Kernel { return f.compute }}
	if f.IsDeterministic {
		function.Varies = ByBatch
	}
	return b.Finish(&Node{Op: "`" + f.Name + "`", Function: function, Args: args, Type: f.Returns, Pos: call.Pos})
}

// CastToParams casts the arguments of a call, in place, to the types of a function that a job defines.
func (b *Binder) CastToParams(pos sql.Pos, name string, params []schema.Field, args []*Node) error {
	_, err := bound(b, func(b *Binding) bool {
		b.castToParams(pos, name, params, args)
		return true
	})
	return err
}

func (b *Binding) castToParams(pos sql.Pos, name string, params []schema.Field, args []*Node) {
	if len(args) != len(params) {
		b.Failf(pos, "%s cannot take %d arguments; it is %[1]s(%[3]s)", name, len(args), schema.DDL(params))
		return
	}
	for i, param := range params {
		if !coercible(args[i].Type, param.Type) {
			b.Failf(pos, "in %s(%s), %s must be %s, but %s is %s",
				name, schema.DDL(params), param.Name, param.Type, Describe(args[i]), TypeName(args[i].Type))
		}
		args[i] = b.Cast(args[i], param.Type)
	}
}

// expand writes out a function's Body over its arguments.
func (b *Binding) expand(pos sql.Pos, f *OwnFunction, args []*Node) *Node {
	binder := b.within(paramScope{fieldScope(f.Params), args})
	binder.Own = b.binder.Own
	inner := &Binding{binder: binder, depth: b.depth + len(b.variables)}
	body := inner.bind(f.Body)
	if f.Returns.Kind != schema.Null {
		body = inner.Cast(body, f.Returns)
	}
	if inner.err != nil {
		return b.Failf(pos, "in %s: %v", f.Name, inner.err)
	}
	// A random value stays the one node, so that it is drawn once.
	if body.isRandom() {
		return body
	}
	result := *body
	result.Pos, result.Written = pos, false
	return &result
}

// paramScope gives a function's parameters the values of a call's arguments.
type paramScope struct {
	fieldScope
	args []*Node
}

func (s paramScope) Column(name *sql.Name) (*Node, int, error) {
	param, used, err := s.fieldScope.Column(name)
	if err != nil {
		return nil, 0, err
	}
	return s.args[param.id], used, nil
}

func (s paramScope) Star(*sql.Star) ([]*Node, []string, error) {
	return slices.Clone(s.args), schema.Names(s.fieldScope), nil
}

func (f *OwnFunction) compute(s *Step) {
	program, out := s.frame.program, s.Reset()
	if program.interruption != nil || s.Rows == 0 {
		out.AppendNulls(s.Rows)
		return
	}
	result, failures, err := f.Call(s.Args, s.Rows)
	if err != nil {
		program.interruption = err
		out.AppendNulls(s.Rows)
		return
	}
	out.AppendRange(result, 0, s.Rows)
	for _, failed := range failures {
		s.Fail(int(failed.Row), failed.Err)
	}
}

// Interruption returns the error, if any, that kept a job's own function from answering. No result counts after it.
func (p *Program) Interruption() error { return p.interruption }

package expr

import (
	"cmp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

// Function defines a scalar function or an operator.
type Function struct {
	// Signature names the function and types its arguments and result:
	//
	//	lpad(text STRING, length INT, pad STRING = ' ') STRING
	//
	// A type is one of SQL's, a TextClass, or one of ANY, LAMBDA, NUMBER, INTEGER, DECIMAL, TIME, INTERVAL, ARRAY,
	// MAP and STRUCT; or several with | between them. A ? after it makes the argument optional, and ... lets it repeat
	// or be absent. Without a result type, the result has the first argument's, unless Typing says otherwise.
	Signature string
	// Syntax is how the manual shows an operator.
	Syntax string
	// Aliases are its other names, with spaces between them.
	Aliases string
	Summary string

	// Typing may be nil if the signature says it all.
	Typing Typing
	// Variables gives the types of the next lambda's variables, and how many it must name.
	Variables func(earlier []*Node) (types []schema.Type, least int)
	// Renames sees a finished call with the name, if any, of the column or field that each argument was written as.
	Renames func(b *Binding, n *Node, names []string) *Node

	// The evaluator is one of these four. Row computes one row, and Prepare returns such a function
	// after work of its own. Build returns a loop over whole columns. Control is like Build, but
	// decides for itself which arguments to evaluate for which rows.
	Row     RowFunc
	Prepare func(n *Node) RowFunc
	Build   func(n *Node) Kernel
	Control func(s *Step) Kernel

	// SeesNulls is false if any null argument makes the result null.
	SeesNulls bool
	// Lenient gives null in place of the function's own errors.
	Lenient bool
	// Reaches says whether Spark evaluates an argument in the current row, and so meets its errors.
	// By default it goes from left to right, and stops at a null unless SeesNulls is set.
	Reaches func(s *Step, arg int) bool
	// Exact refuses an argument of another atomic type, where other functions cast it.
	Exact bool
	// NamesDefaults shows omitted arguments in the name of an unaliased column.
	NamesDefaults bool
	// HasKey says that the second argument is a secret, which must not be printed if it is a constant.
	HasKey bool
	// Generates marks a function that makes rows, which only the planner may apply.
	Generates bool
	Varies    Variation

	// These come from the signature.
	name       string
	parameters []parameter
	result     schema.Type
}

// Typing sees a node once its arguments fit the signature. It adjusts and returns it, or returns
// another, finished node that stands for it; a function that always does so needs no evaluator.
type Typing func(b *Binding, n *Node) *Node

// Variation says what besides its arguments a function's result depends on.
type Variation uint8

// A result varies with nothing else, with the batch, or from row to row.
const (
	Never Variation = iota
	ByBatch
	ByRow
)

func (f *Function) parseSignature(textClasses []TextClass) {
	open := strings.Index(f.Signature, "(")
	closing := strings.LastIndex(f.Signature, ")")
	f.name = f.Signature[:open]
	if result := f.Signature[closing+1:]; result != "" {
		f.result = must(sql.ParseType(result))
	}
	for text := range strings.SplitSeq(f.Signature[open+1:closing], ", ") {
		if text == "" {
			continue
		}
		var p parameter
		text, fallback, hasFallback := strings.Cut(text, " = ")
		text, p.repeats = strings.CutSuffix(text, "...")
		text, p.optional = strings.CutSuffix(text, "?")
		p.name, text, _ = strings.Cut(text, " ")
		p.types = strings.Split(cmp.Or(text, "ANY"), "|")
		for _, class := range textClasses {
			if class.Name == text {
				p.check = class.Check
			}
		}
		if hasFallback {
			p.fallback = must(sql.ParseExpr(fallback))
		}
		f.parameters = append(f.parameters, p)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Usage is the function as the manual and messages show it.
func (f *Function) Usage() string {
	return cmp.Or(f.Syntax, f.Signature[:strings.LastIndex(f.Signature, ")")+1])
}

// takes reports whether a call may have so many arguments.
func (f *Function) takes(count int) bool {
	if count >= len(f.parameters) {
		return count == len(f.parameters) || len(f.parameters) > 0 && f.parameters[len(f.parameters)-1].repeats
	}
	next := f.parameters[count]
	return next.optional || next.repeats || next.fallback != nil
}

// Means types a function that is a short way to write another expression, whose
// columns are the function's parameters.
func Means(text string) Typing {
	return func(b *Binding, n *Node) *Node {
		inner := &Binding{binder: b.within(argumentScope{call: n}), depth: b.depth + len(b.variables)}
		e := must(sql.ParseExpr(text))
		result := *inner.bind(e)
		if inner.err != nil {
			return b.Failf(n.Pos, "in %s: %v", n.Op, inner.err)
		}
		result.Pos, result.Written = n.Pos, false
		return &result
	}
}

type argumentScope struct {
	fieldScope
	call *Node
}

func (s argumentScope) Column(name *sql.Name) (*Node, int, error) {
	i := slices.IndexFunc(s.call.Function.parameters, func(p parameter) bool { return p.name == name.Parts[0] })
	return s.call.Args[i], 1, nil
}

// Result returns the type that the signature gives the result, or VOID.
func (f *Function) Result() schema.Type { return f.result }

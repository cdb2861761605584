package expr

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/javaregexp"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// function is one entry of the table, from which docs/functions.md is generated.
type function struct {
	// signature names the function and types its arguments and result:
	//
	//	lpad(text STRING, length INT, pad STRING = ' ') STRING
	//
	// A type is one of SQL's or of the classes below, or several with | between them. A ? after it
	// makes the argument optional, and ... lets it repeat or be absent. Without a result type, the
	// result has the first argument's, unless typing says otherwise.
	signature string
	// syntax is how the manual shows an operator.
	syntax  string
	aliases string
	summary string

	// typing sees a node once its arguments fit the signature. It adjusts and returns it, or returns
	// another, finished node that stands for it; a function that always does so needs no evaluator.
	typing func(b *binding, n *Node) *Node
	// variables gives the types of the next lambda's variables, and how many it must name.
	variables func(earlier []*Node) (types []schema.Type, least int)

	// The evaluator is one of these four. row computes one row, and prepare returns such a function
	// after work of its own. build returns a loop over whole columns. control is like build, but
	// decides for itself which arguments to evaluate for which rows.
	row     rowFunc
	prepare func(n *Node) rowFunc
	build   func(n *Node) kernel
	control func(s *step) kernel

	// seesNulls is false if any null argument makes the result null.
	seesNulls bool
	// lenient gives null in place of the function's own errors.
	lenient bool
	// reaches says whether Spark evaluates an argument in the current row, and so meets its errors.
	// By default it goes from left to right, and stops at a null unless seesNulls is set.
	reaches func(s *step, arg int) bool
	// exact refuses an argument of another atomic type, where other functions cast it.
	exact bool
	// namesDefaults shows omitted arguments in the name of an unaliased column.
	namesDefaults bool
	// generates marks a function that makes rows, which only the planner may apply.
	generates bool
	varies    variation

	// These come from the signature.
	name       string
	parameters []parameter
	result     schema.Type
}

// variation says what besides its arguments a function's result depends on.
type variation uint8

const (
	never variation = iota
	byBatch
	byRow
)

type parameter struct {
	name              string
	types             []string
	fallback          sql.Expr
	optional, repeats bool
}

// family is a section of the manual.
type family struct {
	title     string
	functions []*function
}

func families() []family {
	return []family{
		{"Comparison and logic", logicFunctions()},
		{"Conditions and nulls", conditionFunctions()},
		{"Casts", castFunctions()},
		{"Arithmetic", arithmeticFunctions()},
		{"Mathematics", mathFunctions()},
		{"Bits", bitFunctions()},
		{"Strings", textFunctions()},
		{"Matching", matchFunctions()},
		{"Encoding and formatting", encodingFunctions()},
		{"Hashes", hashFunctions()},
		{"URLs", urlFunctions()},
		{"Converting times", timeConversionFunctions()},
		{"Parts of times", timePartFunctions()},
		{"Calculating with times", timeCalculationFunctions()},
		{"JSON and CSV", jsonFunctions()},
		{"Arrays", arrayFunctions()},
		{"Structs and maps", mapFunctions()},
		{"Lambdas", lambdaFunctions()},
		{"Generators", generatorFunctions()},
	}
}

// functions holds the table by name and by alias.
var functions = map[string]*function{}

// The table is filled here because its entries refer back to it.
func init() {
	for _, family := range families() {
		for _, f := range family.functions {
			f.parseSignature()
			for _, name := range append(strings.Fields(f.aliases), f.name) {
				functions[name] = f
			}
		}
	}
}

func (f *function) parseSignature() {
	open, closing := strings.Index(f.signature, "("), strings.LastIndex(f.signature, ")")
	f.name = f.signature[:open]
	if result := f.signature[closing+1:]; result != "" {
		f.result = must(sql.ParseType(result))
	}
	for text := range strings.SplitSeq(f.signature[open+1:closing], ", ") {
		if text == "" {
			continue
		}
		var p parameter
		text, fallback, hasFallback := strings.Cut(text, " = ")
		text, p.repeats = strings.CutSuffix(text, "...")
		text, p.optional = strings.CutSuffix(text, "?")
		p.name, text, _ = strings.Cut(text, " ")
		p.types = strings.Split(cmp.Or(text, "ANY"), "|")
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

// usage is the function as the manual and messages show it.
func (f *function) usage() string {
	return cmp.Or(f.syntax, f.signature[:strings.LastIndex(f.signature, ")")+1])
}

func (f *function) takes(count int) bool {
	if count >= len(f.parameters) {
		return count == len(f.parameters) || len(f.parameters) > 0 && f.parameters[len(f.parameters)-1].repeats
	}
	next := f.parameters[count]
	return next.optional || next.repeats || next.fallback != nil
}

// Exists reports whether name, in lower case, is a scalar function.
func Exists(name string) bool { return functions[name] != nil }

func (b *binding) lookup(pos sql.Pos, name string) *function {
	if f := functions[name]; f != nil {
		return f
	}
	if advice := adviceFor(name); advice != "" {
		b.failf(pos, "the function %s is not supported: %s", name, advice)
	} else if slices.Contains(b.OtherFunctions, name) {
		b.failf(pos, "%s cannot be used here", name)
	} else {
		known := slices.Concat(slices.Sorted(maps.Keys(functions)), b.OtherFunctions)
		b.failf(pos, "unknown function %s%s", name, cmp.Or(suggest.Hint(name, known), "; docs/functions.md lists them all"))
	}
	return nil
}

// class is a set of types that a signature can name.
type class struct {
	has func(schema.Kind) bool
	// fromNull and fromString are what a bare NULL and a string become; VOID means that they are refused.
	fromNull, fromString schema.Type
}

func only(kind schema.Kind) func(schema.Kind) bool {
	return func(k schema.Kind) bool { return k == kind }
}

var classes = map[string]class{
	"ANY":      {has: func(schema.Kind) bool { return true }},
	"LAMBDA":   {has: func(schema.Kind) bool { return true }},
	"NUMBER":   {schema.Kind.IsNumeric, doubleType, doubleType},
	"INTEGER":  {has: schema.Kind.IsIntegral, fromNull: intType},
	"DECIMAL":  {only(schema.Decimal), schema.DecimalOf(38, 18), schema.DecimalOf(38, 18)},
	"INTERVAL": {has: schema.Kind.IsInterval},
	"ARRAY":    {has: only(schema.Array), fromNull: schema.ArrayOf(nullType)},
	"MAP":      {has: only(schema.Map), fromNull: schema.MapOf(nullType, nullType)},
	"STRUCT":   {has: only(schema.Struct)},
}

// textClasses are strings that are checked while binding, if they are constant.
var textClasses = map[string]func(text string) error{
	"PATTERN": func(text string) error { _, err := datetime.CompilePattern(text); return err },
	"REGEXP":  func(text string) error { _, err := javaregexp.Compile(text); return err },
	"CHARSET": func(text string) error { _, err := loadCharset(text); return err },
	"ZONE":    func(text string) error { _, err := datetime.LoadZone(text); return err },
}

// acceptedAs returns the type to which an argument of type t is cast to be of the named type or class.
func acceptedAs(t schema.Type, name string) (schema.Type, bool) {
	c, isClass := classes[name]
	switch {
	case textClasses[name] != nil:
		return stringType, coercible(t, stringType)
	case !isClass:
		wanted := must(sql.ParseType(name))
		return wanted, coercible(t, wanted)
	case c.has(t.Kind):
		return t, true
	case t.Kind == schema.Null:
		return c.fromNull, c.fromNull.Kind != schema.Null
	default:
		return c.fromString, t.Kind == schema.String && c.fromString.Kind != schema.Null
	}
}

// accepts returns the type that an argument takes: its own if that will do, or else the first that it can become.
func (p *parameter) accepts(t schema.Type) (to schema.Type, ok bool) {
	for _, name := range p.types {
		if candidate, fits := acceptedAs(t, name); fits && (!ok || sameType(candidate, t)) {
			to, ok = candidate, true
		}
	}
	return to, ok
}

// castArguments casts args, in place, to the types of f's signature.
func (b *binding) castArguments(pos sql.Pos, f *function, args []*Node) bool {
	for i, arg := range args {
		p := &f.parameters[min(i, len(f.parameters)-1)]
		to, ok := p.accepts(arg.Type)
		if f.exact && to.Kind != arg.Type.Kind && arg.Type.Kind != schema.Null {
			ok = false
		}
		if !ok || (arg.Op == opLambda) != (p.types[0] == "LAMBDA") {
			b.failf(pos, "in %s, %s must be %s, but %s is %s", f.usage(), p.name, strings.Join(p.types, " or "), describe(arg), typeName(arg.Type))
		}
		args[i] = b.cast(arg, to)
		b.checkText(args[i], p.types[0])
	}
	return b.err == nil
}

func (b *binding) checkText(arg *Node, class string) {
	if text, ok := arg.text(); ok && textClasses[class] != nil {
		if err := textClasses[class](text); err != nil {
			b.failf(arg.Pos, "%v", err)
		}
	}
}

// constantText returns an argument that must be a constant string.
func (b *binding) constantText(n *Node, arg int, what string) string {
	text, ok := n.Args[arg].text()
	if !ok {
		b.failf(n.Args[arg].Pos, "%s of %s must be a constant string", what, n.Op)
	}
	return text
}

// means types a function that is a short way to write another expression, whose
// columns are the function's parameters.
func means(text string) func(*binding, *Node) *Node {
	return func(b *binding, n *Node) *Node {
		inner := &binding{Binder: &Binder{Zone: b.Zone, Scope: argumentScope{call: n}}, depth: b.depth + len(b.variables)}
		e := must(sql.ParseExpr(text))
		result := *inner.bind(e)
		if inner.err != nil {
			return b.failf(n.Pos, "in %s: %v", n.Op, inner.err)
		}
		result.Pos, result.written = n.Pos, false
		return &result
	}
}

type argumentScope struct {
	fieldScope
	call *Node
}

func (s argumentScope) Column(name *sql.Name) (*Node, int, error) {
	i := slices.IndexFunc(functions[s.call.Op].parameters, func(p parameter) bool { return p.name == name.Parts[0] })
	return s.call.Args[i], 1, nil
}

// Package expr types and evaluates Spark's scalar expressions, in ANSI mode.
//
// A Binder turns parsed SQL into a tree of Nodes, in which every cast is
// explicit and constants are folded. Compile turns Nodes into a Program, which
// evaluates them a column at a time and reports the rows that fail.
//
// The package defines no function or operator itself. Each is a Function in the Catalog that the Binder is given,
// which types its calls through a Binding and computes them through a Step.
package expr

import (
	"bytes"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Node is a typed expression. Treat it as immutable.
type Node struct {
	// Op is the canonical name of a function or operator, or column, constant, field, variable or lambda.
	Op   string
	Args []*Node
	Type schema.Type
	Pos  sql.Pos

	// The fields down to Zone are for those who define functions.

	// Function is nil unless Op names one.
	Function *Function
	// Value is a constant's, as one row.
	Value *column.Vector
	// Written marks a constant that stood in the SQL, whose digits decide its precision beside a decimal.
	Written bool
	// Guarded makes the result null even where it is an argument that fails.
	Guarded bool
	// Nullable marks a column that Spark is known to take for nullable.
	Nullable bool
	// Zone is the job's. It is set after the node is typed.
	Zone *time.Location

	// id tells columns apart, and the variables of lambdas.
	id int
	// name is a column's, a variable's or a field's.
	name string
	// index is a field's, in its struct.
	index int
	// terms counts the nodes below this one, each as often as it is used.
	terms int
}

// The operations that are not in the catalog.
const (
	opColumn   = "column"
	opConstant = "constant"
	opField    = "field"
	opVariable = "variable"
	// A lambda's arguments are its variables and then its body.
	opLambda = "lambda"
)

// Column returns a reference to the input column with the given id.
func Column(id int, name string, t schema.Type, pos sql.Pos) *Node {
	return &Node{Op: opColumn, Type: t, Pos: pos, id: id, name: name}
}

func constant(value *column.Vector, pos sql.Pos) *Node {
	return &Node{Op: opConstant, Type: value.Type, Pos: pos, Value: value}
}

// NullOf returns a null constant.
func NullOf(t schema.Type, pos sql.Pos) *Node {
	value := column.New(t)
	value.AppendNull()
	return constant(value, pos)
}

// IntConstant returns a constant of a type that is held as an integer.
func IntConstant(t schema.Type, n int64, pos sql.Pos) *Node {
	value := column.New(t)
	value.AppendInt(n)
	return constant(value, pos)
}

// Text returns a string constant.
func Text(text string, pos sql.Pos) *Node {
	value := column.New(stringType)
	value.AppendString(text)
	return constant(value, pos)
}

// ColumnID returns the id of the column that n is.
func (n *Node) ColumnID() (int, bool) { return n.id, n.Op == opColumn }

// FieldName returns the name of the field that n takes from Args[0], a struct or an array of structs.
func (n *Node) FieldName() (string, bool) { return n.name, n.Op == opField }

// Constant returns the value of n, as one row, if it has only one.
func (n *Node) Constant() (*column.Vector, bool) { return n.Value, n.Value != nil }

// IsNull reports whether n is a null constant.
func (n *Node) IsNull() bool { return n.Value != nil && n.Value.IsNull(0) }

// IsNullable reports whether Spark is sure to take n for nullable. It knows the plain cases only.
func (n *Node) IsNullable() bool {
	passesNulls := n.Op == opField || n.Function != nil && !n.Function.SeesNulls && n.Function.Control == nil
	return n.Nullable || n.IsNull() || passesNulls && slices.ContainsFunc(n.Args, (*Node).IsNullable)
}

// Text returns the value of a string constant.
func (n *Node) Text() (string, bool) {
	if n.Value == nil || n.Type.Kind != schema.String || n.IsNull() {
		return "", false
	}
	return string(n.Value.BytesAt(0)), true
}

// Deterministic reports whether n gives one answer for one row in one batch.
func (n *Node) Deterministic() bool {
	return !n.contains(func(part *Node) bool { return part.isRandom() })
}

func (n *Node) isRandom() bool { return n.Function != nil && n.Function.Varies == ByRow }

func (n *Node) contains(match func(*Node) bool) bool {
	return match(n) || slices.ContainsFunc(n.Args, func(arg *Node) bool { return arg.contains(match) })
}

// Equal reports whether a and b are the same expression, wherever they were written.
func Equal(a, b *Node) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	return a.Op == b.Op && a.id == b.id && a.Guarded == b.Guarded && (a.Op == opColumn || SameType(a.Type, b.Type)) &&
		(a.Op != opField || a.name == b.name) && slices.EqualFunc(a.Args, b.Args, Equal) &&
		(a.Value == nil || bytes.Equal(appendValue(nil, a.Value, 0), appendValue(nil, b.Value, 0)))
}

// Walk calls visit for n and, wherever that returns true, for its arguments.
func Walk(n *Node, visit func(*Node) bool) {
	if n == nil || !visit(n) {
		return
	}
	for _, arg := range n.Args {
		Walk(arg, visit)
	}
}

// Rewrite returns a copy of n in which each subtree for which replace returns a node is that node.
// A replacement has the type of what it replaces, less perhaps struct fields that nothing takes from it.
func Rewrite(n *Node, replace func(*Node) *Node) *Node {
	if n == nil {
		return nil
	}
	if replacement := replace(n); replacement != nil {
		return replacement
	}
	args := make([]*Node, len(n.Args))
	for i, arg := range n.Args {
		args[i] = Rewrite(arg, replace)
	}
	if slices.Equal(args, n.Args) {
		return n
	}
	rewritten := *n
	rewritten.Args = args
	rewritten.countTerms()
	if n.Op == opField {
		fields, _ := structFields(args[0].Type)
		if n.index >= len(fields) || fields[n.index].Name != n.name {
			rewritten.index = schema.Index(fields, n.name)
		}
		rewritten.Type = fieldType(args[0].Type, rewritten.index)
	}
	return &rewritten
}

func (n *Node) countTerms() {
	n.terms = 0
	for _, arg := range n.Args {
		n.terms = min(n.terms+arg.terms+1, sql.MostTerms+1)
	}
}

// structFields returns the fields of a struct, or of the structs in an array.
func structFields(t schema.Type) ([]schema.Field, bool) {
	if t.Kind == schema.Array {
		t = t.Element()
	}
	return t.Fields, t.Kind == schema.Struct
}

// fieldType returns the type of taking a field from t, by its index among structFields.
func fieldType(t schema.Type, index int) schema.Type {
	if t.Kind == schema.Array {
		return schema.ArrayOf(t.Element().Fields[index].Type)
	}
	return t.Fields[index].Type
}

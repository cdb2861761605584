package aggregate

import (
	"fmt"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Call is an aggregate function with its arguments checked.
type Call struct {
	// Args are evaluated for each row, and Filter picks the rows unless it is nil.
	Args   []*expr.Node
	Filter *expr.Node
	Type   schema.Type

	name     string
	distinct bool
	// try marks try_sum and try_avg, which are named sum and avg.
	try bool
	// options are the constant arguments, as text.
	options []string
	// finishing are those that shape the result, and not the state.
	finishing []string
	// nullableArgs counts the leading arguments that may be null. A null in any other skips the row.
	nullableArgs   int
	newAccumulator func() accumulator
}

// IsAssociative reports whether the result is known to be the very same however the states of its parts are merged.
// That of a sum of doubles is not.
func (c *Call) IsAssociative() bool {
	switch c.name {
	case "count", "count_if", "min", "max", "bool_and", "bool_or", "approx_count_distinct":
		return true
	case "sum", "avg":
		return c.Type.Kind == schema.Decimal || c.Type.Kind.IsIntegral()
	default:
		return false
	}
}

// Inputs returns what [Set.Add] needs evaluated: the arguments, then the filter.
func (c *Call) Inputs() []*expr.Node {
	if c.Filter == nil {
		return c.Args
	}
	return append(slices.Clip(c.Args), c.Filter)
}

// StateType is the type of the call's exported state.
func (c *Call) StateType() schema.Type { return c.newAccumulator().stateType() }

// String returns the call as SQL.
func (c *Call) String() string {
	if c.try {
		return "try_" + c.Meaning()
	}
	return c.with(slices.Concat(c.options, c.finishing))
}

// Meaning is the same for two calls if one can go on from the other's state. Checkpoints compare it.
func (c *Call) Meaning() string { return c.with(c.options) }

func (c *Call) with(options []string) string {
	var parts []string
	for _, arg := range c.Args {
		parts = append(parts, arg.String())
	}
	list := strings.Join(append(parts, options...), ", ")
	if list == "" {
		list = "*"
	}
	if c.distinct {
		list = "DISTINCT " + list
	}
	text := c.name + "(" + list + ")"
	if c.Filter != nil {
		text += " FILTER (WHERE " + c.Filter.String() + ")"
	}
	return text
}

func lookup(name string) *function {
	for i := range catalog {
		if slices.Contains(catalog[i].names, name) {
			return &catalog[i]
		}
	}
	return nil
}

// Exists reports whether name, in lower case, is an aggregate function.
func Exists(name string) bool { return lookup(name) != nil }

// Names returns every name that Exists knows.
func Names() []string {
	var names []string
	for _, f := range catalog {
		names = append(names, f.names...)
	}
	return names
}

// Reference describes each function for the manual.
func Reference() []struct{ Signature, Summary string } {
	entries := make([]struct{ Signature, Summary string }, len(catalog))
	for i, f := range catalog {
		entries[i].Signature, entries[i].Summary = f.signature(), f.summary
		if len(f.names) > 1 {
			entries[i].Summary += " Also `" + strings.Join(f.names[1:], "`, `") + "`."
		}
	}
	return entries
}

// binding is a call on its way through a function's checks.
type binding struct {
	*Call
	binder  *expr.Binder
	written *sql.Call
}

// Bind checks a call to a function that Exists. args and filter are the call's
// own, already bound; count(*) has no args.
func Bind(binder *expr.Binder, written *sql.Call, args []*expr.Node, filter *expr.Node) (*Call, error) {
	f := lookup(written.Name)
	b := &binding{&Call{Args: args, Filter: filter, name: f.names[0], distinct: written.Distinct}, binder, written}
	if len(args) < f.least || len(args) > f.most {
		return nil, b.errorf("is called with %d arguments; write %s", len(args), f.signature())
	}
	if err := f.bind(b); err != nil {
		return nil, err
	}
	b.noteOrder()
	if written.IgnoreNulls && !f.takesIgnoreNulls {
		return nil, b.errorf("does not take IGNORE NULLS; remove it")
	}
	return b.Call, b.applyDistinct()
}

// applyDistinct lets a call with DISTINCT collect its values before it folds them.
func (b *binding) applyDistinct() error {
	if !b.distinct {
		return nil
	}
	fields := b.argFields()
	finish := finishWith(b.newAccumulator)
	if b.OnlyCounts() {
		finish = nil
	}
	b.newAccumulator = func() accumulator { return newCollector(fields, true, finish) }
	return b.wantComparable(b.Args...)
}

func (b *binding) errorf(format string, args ...any) error {
	return sql.Errorf(b.written.Pos, "%s %s", b.written.Name, fmt.Sprintf(format, args...))
}

func (b *binding) wrongType(arg *expr.Node, wanted string) error {
	hint := "cast it"
	if arg.Type.Kind == schema.Boolean {
		hint = "use count_if, or cast it to INT"
	}
	return b.errorf("takes %s, but %s is %s; %s", wanted, arg, arg.Type, hint)
}

// coerce casts each argument to kind, where Spark would.
func (b *binding) coerce(kind schema.Kind, wanted string) error {
	for i, arg := range b.Args {
		coerced, err := b.binder.Coerce(arg, schema.Of(kind))
		if err != nil {
			return b.wrongType(arg, wanted)
		}
		b.Args[i] = coerced
	}
	return nil
}

func (b *binding) wantComparable(args ...*expr.Node) error {
	for _, arg := range args {
		if arg.Type.Contains(schema.CalendarInterval) {
			return b.errorf("cannot compare %s; use make_dt_interval or make_ym_interval", arg)
		}
		if arg.Type.Contains(schema.Variant) {
			return b.errorf("cannot compare %s: a VARIANT has no order or equality; cast it, or use to_json on it", arg)
		}
		if !arg.Type.IsComparable() {
			return b.errorf("cannot compare %s: comparing maps is not supported; use map_entries or to_json on it", arg)
		}
	}
	return nil
}

// takeOption removes the last argument, a constant, and returns it as type t.
func (b *binding) takeOption(t schema.Type) (*column.Vector, error) {
	last := len(b.Args) - 1
	arg := b.Args[last]
	b.Args = b.Args[:last]
	if coerced, err := b.binder.Coerce(arg, t); err == nil {
		value, ok := coerced.Constant()
		if ok && !value.IsNull(0) {
			return value, nil
		}
	}
	return nil, b.errorf("takes a constant %s in place of %s", t, arg)
}

func (b *binding) argFields() []schema.Field {
	fields := make([]schema.Field, len(b.Args))
	for i, arg := range b.Args {
		fields[i] = field(fmt.Sprint("arg", i), arg.Type)
	}
	return fields
}

package plan

import (
	"fmt"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

// generator is a function that makes rows. Each also has a form ending in _outer.
type generator struct {
	name              string
	positions, inline bool
	// computed takes the rows from the function of that name, not from one argument.
	computed bool
}

var generators = []generator{
	{name: "explode"}, {name: "posexplode", positions: true}, {name: "inline", inline: true},
	{name: "json_tuple", inline: true, computed: true}, {name: "stack", inline: true, computed: true},
	{name: "range", inline: true, computed: true}, {name: "variant_explode", inline: true, computed: true},
}

func generatorFor(name string) *generator {
	for i := range generators {
		if generators[i].name == strings.TrimSuffix(name, "_outer") {
			return &generators[i]
		}
	}
	return nil
}

// fields returns the columns that g makes of a list, under Spark's names, or nil if it cannot take the list.
func (g *generator) fields(list schema.Type) []schema.Field {
	var fields []schema.Field
	if g.positions {
		fields = append(fields, schema.Field{Name: "pos", Type: schema.Of(schema.Int)})
	}
	switch {
	case g.inline && list.Kind == schema.Array && list.Element().Kind == schema.Struct:
		return list.Element().Fields
	case !g.inline && list.Kind == schema.Array:
		return append(fields, schema.Field{Name: "col", Type: list.Element()})
	case !g.inline && list.Kind == schema.Map:
		return append(fields, list.Fields...)
	default:
		return nil
	}
}

// generator binds a call to a generator, and names its columns.
func (s scope) generator(call *sql.Call, names []string) (*Generate, []attribute, error) {
	g := generatorFor(call.Name)
	if g == nil {
		return nil, nil, sql.Errorf(call.Pos, "%s is not supported as a generator; use explode, posexplode or inline",
			call.Name)
	}
	list, err := s.generatorList(g, call)
	if err != nil {
		return nil, nil, err
	}
	fields := g.fields(list.Type)
	if fields == nil {
		wanted := "an array or a map"
		if g.inline {
			wanted = "an array of structs"
		}
		return nil, nil, sql.Errorf(call.Pos, "%s takes %s, but %s is %s; split and from_json make one from text",
			call.Name, wanted, list, list.Type)
	}
	step := &Generate{List: list, Outer: g.name != call.Name, Positions: g.positions, Inline: g.inline}
	made := &relation{}
	for _, field := range fields {
		meaning := s.unique(fmt.Sprintf("explode(%s).%s", list, schema.QuoteName(field.Name)))
		column := s.newColumn(meaning, field.Type, call.Pos)
		step.IDs = append(step.IDs, idOf(column))
		made.name(attribute{name: field.Name, node: column})
	}
	err = made.rename(call.Pos, "", names)
	return step, made.attributes, err
}

// generatorList returns the array or map whose entries become rows.
func (s scope) generatorList(g *generator, call *sql.Call) (*expr.Node, error) {
	args, err := s.bindAll(call.Args)
	switch {
	case err != nil:
		return nil, err
	case g.computed:
		return s.binder().Apply(call.Pos, g.name, args...)
	case len(args) != 1:
		return nil, sql.Errorf(call.Pos, "%s takes one argument", call.Name)
	default:
		return args[0], nil
	}
}

func (p *planner) lateralView(written *sql.LateralView, visible *commonTables) (*relation, error) {
	r := p.from(written.Input, visible)
	step, columns, err := p.newScope(r, "LATERAL VIEW").generator(written.Generator, written.Columns)
	if err != nil {
		columns = unknownColumns(written.Columns)
		r.partial = r.partial || len(columns) == 0
	}
	for _, column := range columns {
		column.table = written.Alias
		r.name(column)
	}
	if err != nil {
		return r, err
	}
	step.Outer = step.Outer || written.Outer
	return r, p.generate(r, step)
}

// generate adds step to r. Like Spark, it first filters out rows whose column
// is empty, and so they do not move the watermark.
func (p *planner) generate(r *relation, step *Generate) error {
	_, bare := step.List.ColumnID()
	if bare && !step.Outer && len(p.Clocks) > 0 {
		size, err := p.operators.Apply(step.List.Pos, "size", step.List)
		if err != nil {
			return err
		}
		var filled *expr.Node
		if filled, err = p.operators.Cast(size, schema.Of(schema.Boolean)); err != nil {
			return err
		}
		if err := p.filter(r, filled); err != nil {
			return err
		}
	}
	r.add(step)
	return nil
}

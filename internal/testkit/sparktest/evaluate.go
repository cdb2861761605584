package sparktest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/query/aggregate"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/functions"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// table is a recording's columns as vectors.
type table struct {
	fields []schema.Field
	input  expr.Input
}

func newTable(columns []Column) (*table, error) {
	t := &table{input: expr.Input{Rows: len(columns[0].Values)}}
	for _, c := range columns {
		columnType, err := sql.ParseType(c.Type)
		if err != nil {
			return nil, err
		}
		values := column.New(columnType)
		for _, text := range c.Values {
			n, err := bind(&expr.Binder{Functions: functions.Catalog()}, fmt.Sprintf("CAST(%s AS %s)", text, c.Type))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", text, err)
			}
			value, ok := n.Constant()
			if !ok {
				return nil, fmt.Errorf("%s is not a constant %s", text, c.Type)
			}
			values.AppendRow(value, 0)
		}
		t.fields = append(t.fields, schema.Field{Name: c.Name, Type: columnType})
		t.input.Columns = append(t.input.Columns, values)
	}
	return t, nil
}

func bind(binder *expr.Binder, text string) (*expr.Node, error) {
	parsed, err := sql.ParseExpr(text)
	if err != nil {
		return nil, err
	}
	return binder.Bind(parsed)
}

// answer is ingest's side of a case.
func (t *table) answer(c Case) Answer {
	zone, err := datetime.LoadZone(c.Zone)
	if err != nil {
		return Answer{Refused: err.Error()}
	}
	binder := &expr.Binder{Functions: functions.Catalog(), Zone: zone, Scope: expr.FieldScope(t.fields)}
	if c.Aggregate {
		return t.aggregate(binder, c.SQL)
	}
	n, err := bind(binder, c.SQL)
	if err != nil {
		return Answer{Refused: err.Error()}
	}
	// The second run meets whatever the first left in the program's buffers.
	program, someRows := expr.Compile(n), t.input
	someRows.Selection = []int32{1, 2, int32(t.input.Rows - 1)}
	program.Eval(someRows)
	results, errs := program.Eval(t.input)
	answer := answerOf(results[0], n.Type)
	for _, failed := range errs {
		answer.Values[failed.Row] = "!" + failed.Err.Error()
	}
	return answer
}

func bindAggregate(binder *expr.Binder, text string) (*aggregate.Call, error) {
	parsed, err := sql.ParseExpr(text)
	if err != nil {
		return nil, err
	}
	call := parsed.(*sql.Call)
	var args []*expr.Node
	for _, arg := range call.Args {
		if _, isStar := arg.(*sql.Star); isStar {
			continue
		}
		n, err := binder.Bind(arg)
		if err != nil {
			return nil, err
		}
		args = append(args, n)
	}
	var filter *expr.Node
	if call.Filter != nil {
		filter, err = binder.Bind(call.Filter)
		if err != nil {
			return nil, err
		}
	}
	return aggregate.Bind(binder, call, args, filter)
}

// aggregate adds up the even and the odd rows apart and merges their states, as two workers would.
func (t *table) aggregate(binder *expr.Binder, text string) Answer {
	call, err := bindAggregate(binder, text)
	if err != nil {
		return Answer{Refused: err.Error()}
	}
	inputs, errs := expr.Compile(call.Inputs()...).Eval(t.input)
	if len(errs) > 0 {
		return Answer{Type: expr.CatalogName(call.Type), Failed: errs[0].Err.Error()}
	}
	groupOf := t.input.Columns[schema.Index(t.fields, GroupColumn)].Ints
	var all []int32
	for group := range int32(slices.Max(groupOf) + 1) {
		all = append(all, group)
	}
	calls, scratch := []*aggregate.Call{call}, new(aggregate.Scratch)
	merged := aggregate.NewSet(calls)
	merged.Grow(len(all))
	for first := range 2 {
		var groups, rows []int32
		for row := first; row < t.input.Rows; row += 2 {
			groups = append(groups, int32(groupOf[row]))
			rows = append(rows, int32(row))
		}
		part := aggregate.NewSet(calls)
		states := []*column.Vector{column.New(call.StateType())}
		part.Grow(len(all))
		part.Add(groups, rows, inputs, 0, scratch)
		part.Export(all, states)
		merged.Merge(all, all, states, scratch)
	}
	results := column.New(call.Type)
	if err := merged.Results(all, []*column.Vector{results}); err != nil {
		return Answer{Type: expr.CatalogName(call.Type), Failed: err.Error()}
	}
	return answerOf(results, call.Type)
}

func answerOf(results *column.Vector, t schema.Type) Answer {
	answer := Answer{Type: expr.CatalogName(t)}
	for row := range results.Len {
		answer.Values = append(answer.Values, show(results, row))
	}
	return answer
}

// show prints times as their numbers and bytes in hexadecimal, so that no formatting can hide a difference.
func show(v *column.Vector, row int) string {
	kind := v.Type.Kind
	switch {
	case v.IsNull(row):
		return "null"
	case kind.IsNested():
		start, end := row, row+1
		if kind != schema.Struct {
			start, end = v.Span(row)
		}
		var parts []string
		for i := start; i < end; i++ {
			for _, child := range v.Children {
				parts = append(parts, show(child, i))
			}
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case kind == schema.String && utf8.Valid(v.BytesAt(row)):
		return "'" + string(v.BytesAt(row)) + "'"
	case kind == schema.CalendarInterval:
		return string(render.AppendText(nil, v, row, nil))
	case kind == schema.Variant:
		return string(render.AppendJSON(nil, v, row))
	case v.Layout == column.BytesLayout:
		return fmt.Sprintf("x%x", v.BytesAt(row))
	case kind == schema.Time: // Spark counts nanoseconds.
		return strconv.FormatInt(v.Ints[row]*1000, 10)
	case kind >= schema.Date:
		return strconv.FormatInt(v.Ints[row], 10)
	default:
		return string(render.AppendText(nil, v, row, nil))
	}
}

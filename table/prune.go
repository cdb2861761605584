package table

import (
	"slices"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// fileTest is false only for a file in which no row meets some condition.
type fileTest func(*txlog.Add) bool

func anyFile(*txlog.Add) bool { return true }

// pruner turns conditions into tests of a file's partition values and statistics.
type pruner struct{ layout *deltaschema.Layout }

var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

func (p pruner) test(n *expr.Node) fileTest {
	switch n.Op {
	case "and", "or":
		tests, decisive := make([]fileTest, len(n.Args)), n.Op == "or"
		for i, arg := range n.Args {
			tests[i] = p.test(arg)
		}
		return func(file *txlog.Add) bool {
			return slices.ContainsFunc(tests, func(test fileTest) bool { return test(file) == decisive }) == decisive
		}
	case "isnull":
		return p.onExtent(n.Args[0], func(e deltaschema.Extent) bool { return e.MayHaveNull })
	case "isnotnull":
		return p.onExtent(n.Args[0], func(e deltaschema.Extent) bool { return e.MayHaveValue })
	case "in":
		return p.compare(n.Args[0], "=", n.Args[1:]...)
	case "=", "<", "<=", ">", ">=":
		if _, constant := n.Args[0].Constant(); constant {
			return p.compare(n.Args[1], mirrored[n.Op], n.Args[0])
		}
		return p.compare(n.Args[0], n.Op, n.Args[1])
	default:
		return anyFile
	}
}

// compare tests whether left may compare so with any of others.
func (p pruner) compare(left *expr.Node, op string, others ...*expr.Node) fileTest {
	values := make([]*column.Vector, len(others))
	for i, other := range others {
		var constant bool
		values[i], constant = other.Constant()
		if !constant || !other.Type.Equal(left.Type) {
			return anyFile
		}
	}
	return p.onExtent(left, func(e deltaschema.Extent) bool {
		return slices.ContainsFunc(values, func(value *column.Vector) bool {
			switch {
			case value.IsNull(0) || !e.MayHaveValue:
				return false
			case op == "<":
				return e.Low == nil || column.Compare(e.Low, 0, value, 0) < 0
			case op == ">":
				return e.High == nil || column.Compare(e.High, 0, value, 0) > 0
			case op == "<=":
				return e.Low == nil || column.Compare(e.Low, 0, value, 0) <= 0
			case op == ">=":
				return e.High == nil || column.Compare(e.High, 0, value, 0) >= 0
			default:
				return e.Overlaps(value, 0, 0)
			}
		})
	})
}

// onExtent applies judge to the extent of n, if that is a column or a field, perhaps widened.
func (p pruner) onExtent(n *expr.Node, judge func(deltaschema.Extent) bool) fileTest {
	stored := n
	if n.Op == "cast" && column.CanWiden(n.Args[0].Type, n.Type) && n.Args[0].Type.Kind != schema.Date {
		stored = n.Args[0]
	}
	path := pathOf(stored)
	if path == nil || stored.Type.Kind.IsNested() {
		return anyFile
	}
	extentOf := p.layout.ExtentOf(path)
	return func(file *txlog.Add) bool {
		e := extentOf(file.PartitionValues, file.Stats)
		if e.Low != nil {
			e.Low = column.Widen(e.Low, n.Type)
		}
		if e.High != nil {
			e.High = column.Widen(e.High, n.Type)
		}
		return judge(e)
	}
}

// pathOf returns the index at each depth of the column or struct field that n is, or nil.
func pathOf(n *expr.Node) []int {
	if index, ok := n.ColumnID(); ok {
		return []int{index}
	}
	if name, ok := n.FieldName(); ok && n.Args[0].Type.Kind == schema.Struct {
		if parent := pathOf(n.Args[0]); parent != nil {
			return append(parent, schema.Index(n.Args[0].Type.Fields, name))
		}
	}
	return nil
}

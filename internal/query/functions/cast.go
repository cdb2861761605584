package functions

import (
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

func castFunctions() []*expr.Function {
	needsType := func(b *expr.Binding, n *expr.Node) *expr.Node {
		return b.Failf(n.Pos, "write it as %s", n.Function.Syntax)
	}
	all := []*expr.Function{
		{
			Signature: "cast(x)",
			Syntax:    "CAST(x AS type)",
			Typing:    needsType,
			Build:     castKernel,
			Summary:   "Converts x, and fails the row if it cannot; also `x::type`.",
		},
		{
			Signature: "try_cast(x)",
			Syntax:    "TRY_CAST(x AS type)",
			Typing:    needsType,
			Build:     castKernel,
			Lenient:   true,
			Summary:   "Converts x, or gives null if it cannot.",
		},
		{Signature: "typeof(x) STRING", Typing: typeOf, Summary: "The name of x's type."},
	}
	const types = "boolean tinyint smallint int bigint float double decimal string binary date timestamp time"
	for name := range strings.FieldsSeq(types) {
		all = append(all, &expr.Function{
			Signature: name + "(x)",
			Typing:    expr.Means("CAST(x AS " + name + ")"),
			Summary:   "Short for a cast to that type.",
		})
	}
	return all
}

func typeOf(_ *expr.Binding, n *expr.Node) *expr.Node {
	return expr.Text(expr.CatalogName(n.Args[0].Type), n.Pos)
}

func castKernel(n *expr.Node) expr.Kernel {
	from, to := n.Args[0].Type.Kind, n.Type.Kind
	switch {
	case from == schema.Null:
		return func(s *expr.Step) { s.Reset().AppendNulls(s.Rows) }
	case from == schema.Variant:
		return castFromVariant(n)
	case to == schema.Variant:
		return expr.PerRow(toVariant(n))
	case (from == schema.String || from == schema.Binary) && column.LayoutOf(to) == column.BytesLayout,
		from.IsIntegral() && to.IsIntegral() && from <= to, from == schema.Boolean && to.IsIntegral(),
		from == schema.Float && to == schema.Double:
		return expr.Retype
	case to == schema.String:
		return expr.PerRow(func(s *expr.Step) error {
			return s.PutAppended(render.AppendText(s.Out.Bytes, s.Args[0], s.Row, s.Zone()))
		})
	case from == schema.String:
		return expr.PerRow(parser(n.Type))
	case from.IsNested():
		return castNested(n)
	case to == schema.Time:
		return expr.PerRow(func(s *expr.Step) error {
			return s.PutLong(datetime.TruncateClock(s.Long(0), n.Type.Precision))
		})
	case isDatetime(from) && isDatetime(to):
		return expr.PerRow(convertDatetime)
	default:
		return numberCast(n.Args[0].Type, n.Type)
	}
}

func convertDatetime(s *expr.Step) error {
	days, clock := civilTime(s, 0)
	if s.Node.Type.Kind == schema.Date {
		return s.PutLong(days)
	}
	micros, ok := datetime.Instant(days, clock, zoneOf(s, s.Node.Type))
	return putTimestamp(s, micros, ok)
}

// castNested casts each child of an array, map or struct as a column of its own.
func castNested(n *expr.Node) expr.Kernel {
	parts := make([]expr.Part, len(n.Type.Fields))
	for i := range parts {
		parts[i] = expr.NewPart(n, i, castIfNeeded)
	}
	return func(s *expr.Step) {
		whole := s.Args[0]
		s.Relist(whole, whole.Children...)
		for i, part := range parts {
			isKey := i == 0 && n.Type.Kind == schema.Map
			child, errs := part.Eval(s, whole.Children[i], s.Lenient && !isKey)
			s.Out.Children[i] = child
			for _, failed := range errs {
				failOwner(s, whole, failed)
			}
		}
	}
}

func castIfNeeded(n *expr.Node) expr.Kernel {
	if expr.SameType(n.Args[0].Type, n.Type) {
		return expr.Retype
	}
	return castKernel(n)
}

// failOwner fails the row of whole to which a failed row of one of its children belongs.
func failOwner(s *expr.Step, whole *column.Vector, failed expr.RowError) {
	row := int(failed.Row)
	if whole.Layout == column.ListLayout {
		next, _ := slices.BinarySearch(whole.Offsets, failed.Row+1)
		row = next - 1
		if row < 0 || row >= whole.Len || whole.IsNull(row) {
			return
		}
		s.Out.SetNull(row)
	}
	s.Fail(row, failed.Err)
}

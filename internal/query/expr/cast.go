package expr

import (
	"cmp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

func castFunctions() []*function {
	needsType := func(b *binding, n *Node) *Node { return b.failf(n.Pos, "write it as %s", functions[n.Op].syntax) }
	all := []*function{
		{signature: "cast(x)", syntax: "CAST(x AS type)", typing: needsType, build: castKernel,
			summary: "Converts x, and fails the row if it cannot; also `x::type`."},
		{signature: "try_cast(x)", syntax: "TRY_CAST(x AS type)", typing: needsType, build: castKernel, lenient: true,
			summary: "Converts x, or gives null if it cannot."},
		{signature: "typeof(x) STRING", typing: typeOf, summary: "The name of x's type."},
	}
	for _, name := range []string{"boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "string", "binary", "date", "timestamp"} {
		all = append(all, &function{signature: name + "(x)", typing: means("CAST(x AS " + name + ")"), summary: "Short for a cast to that type."})
	}
	return all
}

func typeOf(_ *binding, n *Node) *Node { return textConstant(CatalogName(n.Args[0].Type), n.Pos) }

func (b *binding) cast(n *Node, to schema.Type) *Node {
	if sameType(n.Type, to) {
		return n
	}
	return b.convert(n.Pos, "cast", n, to)
}

// convert returns a cast or a try_cast.
func (b *binding) convert(pos sql.Pos, op string, n *Node, to schema.Type) *Node {
	if text, ok := n.text(); ok {
		n = cmp.Or(b.namedTime(text, to.Kind), n)
	}
	switch {
	case sameType(n.Type, to):
		same := *n
		same.written = false
		return &same
	case !castable(n.Type, to):
		b.failf(pos, "%s is %s, which cannot be cast to %s%s", describe(n), typeName(n.Type), typeName(to), castAdvice(n.Type.Kind, to.Kind))
	}
	return b.finish(&Node{Op: op, Args: []*Node{n}, Type: to, Pos: pos})
}

// namedTimes are the words that stand for a time in a constant, though not in data.
var namedTimes = map[string]string{
	"epoch": "DATE '1970-01-01'", "now": "now()", "today": "current_date()", "yesterday": "current_date() - 1", "tomorrow": "current_date() + 1",
}

// namedTime returns nil unless text is one of namedTimes, on its way to a date or a timestamp.
func (b *binding) namedTime(text string, to schema.Kind) *Node {
	word := strings.ToLower(strings.TrimSpace(text))
	switch {
	case !isDatetime(to) || namedTimes[word] == "":
		return nil
	case word == "epoch" && to == schema.Timestamp:
		return intConstant(timestampType, 0, 0)
	default:
		return must((&Binder{Zone: b.Zone}).Bind(must(sql.ParseExpr(namedTimes[word]))))
	}
}

func castable(from, to schema.Type) bool {
	f, t := from.Kind, to.Kind
	either := func(a, b func(schema.Kind) bool) bool { return a(f) && b(t) || a(t) && b(f) }
	isExact := func(k schema.Kind) bool { return k.IsIntegral() || k == schema.Decimal }
	switch {
	case f == schema.Null || t == schema.String:
		return true
	case f.IsNested() || t.IsNested():
		return everyField(from, to, castable)
	default:
		return f == t || f == schema.String && t != schema.Null || either(isDatetime, isDatetime) || either(schema.Kind.IsInterval, isExact) ||
			either(schema.Kind.IsNumeric, func(k schema.Kind) bool { return k.IsNumeric() || k == schema.Boolean || k == schema.Timestamp })
	}
}

func castAdvice(from, to schema.Kind) string {
	switch {
	case from == schema.Date && to.IsNumeric():
		return "; use unix_date"
	case from.IsNumeric() && to == schema.Date:
		return "; use date_from_unix_date"
	case from == schema.String && to.IsNested():
		return "; use from_json"
	default:
		return ""
	}
}

func castKernel(n *Node) kernel {
	switch from, to := n.Args[0].Type.Kind, n.Type.Kind; {
	case from == schema.Null:
		return func(s *step) { s.reset().AppendNulls(s.rows) }
	case column.LayoutOf(from) == column.BytesLayout && column.LayoutOf(to) == column.BytesLayout,
		from.IsIntegral() && to.IsIntegral() && from <= to, from == schema.Boolean && to.IsIntegral(),
		from == schema.Float && to == schema.Double:
		return retype
	case to == schema.String:
		return perRow(func(s *step) error { return s.putAppended(render.AppendText(s.out.Bytes, s.args[0], s.row, s.zone())) })
	case from == schema.String:
		return perRow(parser(n.Type))
	case from.IsNested():
		return castNested(n)
	case isDatetime(from) && isDatetime(to):
		return perRow(convertDatetime)
	default:
		return numberCast(n.Args[0].Type, n.Type)
	}
}

// retype passes values on under another type with the same layout.
func retype(s *step) {
	s.view = *s.args[0]
	s.view.Type = s.node.Type
	s.out = &s.view
}

func convertDatetime(s *step) error {
	days, clock := s.civil(0)
	if s.node.Type.Kind == schema.Date {
		return s.putLong(days)
	}
	return s.putTimestamp(datetime.Instant(days, clock, s.zoneOf(s.node.Type)))
}

// castNested casts each child of an array, map or struct as a column of its own.
func castNested(n *Node) kernel {
	parts := make([]*step, len(n.Type.Fields))
	for i, field := range n.Type.Fields {
		from := &Node{Type: n.Args[0].Type.Fields[i].Type}
		parts[i] = newStep(nil, &Node{Op: n.Op, Args: []*Node{from}, Type: field.Type, zone: n.zone})
		parts[i].args, parts[i].masks, parts[i].run = make([]*column.Vector, 1), []int{-1}, retype
		if !sameType(from.Type, field.Type) {
			parts[i].run = castKernel(parts[i].node)
		}
	}
	return func(s *step) {
		whole := s.args[0]
		s.relist(whole, whole.Children...)
		for i, part := range parts {
			isKey := i == 0 && n.Type.Kind == schema.Map
			part.args[0], part.rows, part.errs, part.lenient = whole.Children[i], whole.Children[i].Len, part.errs[:0], s.lenient && !isKey
			part.run(part)
			s.out.Children[i] = part.out
			for _, failed := range part.errs {
				s.failOwner(whole, failed)
			}
		}
	}
}

// failOwner fails the row of whole to which a failed row of one of its children belongs.
func (s *step) failOwner(whole *column.Vector, failed RowError) {
	row := int(failed.Row)
	if whole.Layout == column.ListLayout {
		next, _ := slices.BinarySearch(whole.Offsets, failed.Row+1)
		if row = next - 1; row < 0 || row >= whole.Len || whole.IsNull(row) {
			return
		}
		s.out.SetNull(row)
	}
	s.fail(row, failed.Err)
}

// CatalogName returns a type's name as typeof gives it.
func CatalogName(t schema.Type) string {
	if !t.Kind.IsNested() {
		return strings.ToLower(typeName(t))
	}
	parts := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		if parts[i] = CatalogName(field.Type); t.Kind == schema.Struct {
			parts[i] = field.Name + ":" + parts[i]
		}
	}
	return strings.ToLower(t.Kind.String()) + "<" + strings.Join(parts, ",") + ">"
}

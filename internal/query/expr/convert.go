package expr

import (
	"cmp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

// Cast returns n as a value of the given type.
func (b *Binding) Cast(n *Node, to schema.Type) *Node {
	if SameType(n.Type, to) {
		return n
	}
	return b.convert(n.Pos, "cast", n, to)
}

// convert returns a cast or a try_cast.
func (b *Binding) convert(pos sql.Pos, op string, n *Node, to schema.Type) *Node {
	if text, ok := n.Text(); ok {
		n = cmp.Or(b.namedTime(text, to.Kind), n)
	}
	switch {
	case SameType(n.Type, to):
		same := *n
		same.Written = false
		return &same
	case !Castable(n.Type, to):
		b.Failf(pos, "%s is %s, which cannot be cast to %s%s",
			Describe(n), TypeName(n.Type), TypeName(to), castAdvice(n.Type.Kind, to.Kind))
	}
	return b.Finish(&Node{Op: op, Function: b.lookup(pos, op), Args: []*Node{n}, Type: to, Pos: pos})
}

// namedTimes are the words that stand for a time in a constant, though not in data.
var namedTimes = map[string]string{
	"epoch": "DATE '1970-01-01'", "now": "now()", "today": "current_date()", "yesterday": "current_date() - 1",
	"tomorrow": "current_date() + 1",
}

// namedTime returns nil unless text is one of namedTimes, on its way to a date or a timestamp.
func (b *Binding) namedTime(text string, to schema.Kind) *Node {
	word := strings.ToLower(strings.TrimSpace(text))
	switch {
	case !isDatetime(to) || namedTimes[word] == "":
		return nil
	case word == "epoch" && to == schema.Timestamp:
		return IntConstant(timestampType, 0, 0)
	default:
		return must(b.within(nil).Bind(must(sql.ParseExpr(namedTimes[word]))))
	}
}

// Castable reports whether CAST takes one type to another.
func Castable(from, to schema.Type) bool {
	f, t := from.Kind, to.Kind
	either := func(a, b func(schema.Kind) bool) bool { return a(f) && b(t) || a(t) && b(f) }
	isExact := func(k schema.Kind) bool { return k.IsIntegral() || k == schema.Decimal }
	castsAsNumber := func(k schema.Kind) bool { return k.IsNumeric() || k == schema.Boolean || k == schema.Timestamp }
	switch {
	case f == schema.Null || t == schema.String:
		return true
	case f == schema.Variant:
		return isInVariants(to, true)
	case t == schema.Variant:
		return isInVariants(from, false)
	case f.IsNested() || t.IsNested():
		return EveryField(from, to, Castable)
	default:
		return f == t || f == schema.String && t != schema.Null || either(isDatetime, isDatetime) ||
			f == schema.Time && isExact(t) ||
			either(schema.Kind.IsInterval, isExact) || either(schema.Kind.IsNumeric, castsAsNumber)
	}
}

// isInVariants reports whether a variant can stand for every value of t. A cast makes no objects.
func isInVariants(t schema.Type, withObjects bool) bool {
	isObject := t.Kind == schema.Struct || t.Kind == schema.Map
	hasOtherKeys := t.Kind == schema.Map && t.Fields[0].Type.Kind != schema.String
	if t.Kind.IsInterval() || t.Kind == schema.Time || t.Kind == schema.Null || hasOtherKeys || isObject &&
		!withObjects {
		return false
	}
	return !slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return !isInVariants(f.Type, withObjects) })
}

func castAdvice(from, to schema.Kind) string {
	switch {
	case from == schema.Date && to.IsNumeric():
		return "; use unix_date"
	case from.IsNumeric() && to == schema.Date:
		return "; use date_from_unix_date"
	case from.IsNested() && to == schema.Variant:
		return "; use to_variant_object"
	case from == schema.String && to.IsNested():
		return "; use from_json"
	default:
		return ""
	}
}

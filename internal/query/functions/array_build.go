package functions

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

func arrayBuildingFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "array_append(array ARRAY, value)",
			Typing:    thenMeans(withElement, "concat(array, array(value))"),
			Summary:   "The array with the value at its end.",
		},
		{
			Signature: "array_prepend(array ARRAY, value)",
			Typing:    expr.Means("array_insert(array, 1, value)"),
			Summary:   "The array with the value at its start.",
		},
		{
			Signature: "array_insert(array ARRAY, index INT, value)",
			Typing:    typeInsert,
			Row:       insertElement,
			SeesNulls: true,
			Reaches:   func(s *expr.Step, arg int) bool { return !s.AnyNull(0, arg) },
			Summary: "The array with the value at the index, counting from 1, or back from the end; " +
				"nulls fill any gap.",
		},
		{
			Signature: "arrays_zip(arrays ARRAY...)",
			Typing:    typeZip,
			Renames:   nameZipped,
			Row:       zipArrays,
			Summary: "A struct of the elements at each place, with fields named after the columns, or 0, " +
				"1 and so on.",
		},
		{
			Signature: "array_remove(array ARRAY, value)",
			Typing:    typeRemove,
			Row:       removeElement,
			Summary:   "The array without the elements that equal the value.",
		},
		{
			Signature: "array_compact(array ARRAY)",
			Typing:    expr.Means("filter(array, element -> element IS NOT NULL)"),
			Summary:   "The array without its nulls.",
		},
		{
			Signature: "array_repeat(value, times INT)",
			Typing:    typeRepeatedElement,
			Row:       repeatElement,
			SeesNulls: true,
			Exact:     true,
			Summary:   "An array of the value, so many times over.",
		},
		{
			Signature: "slice(array ARRAY, start INT, length INT)",
			Row:       sliceArray,
			Summary:   "Part of the array, counting from 1, or back from the end if start is negative.",
		},
		{
			Signature: "flatten(arrays ARRAY)",
			Typing:    typeFlatten,
			Row:       flatten,
			Summary:   "One array of the elements of an array of arrays; null if one of them is.",
		},
		{
			Signature:     "sort_array(array ARRAY, ascending BOOLEAN = true)",
			Typing:        ordered,
			Row:           sortArray,
			NamesDefaults: true,
			Summary:       "The elements in order, with null as the smallest.",
		},
		{
			Signature: "array_sort(array ARRAY, compare LAMBDA?)",
			Variables: twoElements,
			Typing:    typeSortBy,
			Control:   sortBy,
			Summary: "The elements in ascending order with nulls last, or by `(a, b) -> ...`, " +
				"which is negative if a comes first.",
		},
		{
			Signature: "sequence(start, stop, step?)",
			Typing:    typeSequence,
			Row:       sequence,
			Summary:   "The integers, dates or timestamps from start to stop; by default in steps of 1 or of a day.",
		},
	}
}

// addEntries adds all of an array or map argument to the result that is being built.
func addEntries(s *expr.Step, arg int) {
	start, end := s.Span(arg)
	for c, child := range s.Out.Children {
		child.AppendRange(s.Args[arg].Children[c], start, end)
	}
}

// listOrder fills s.Order with the rows of the first argument's elements, for putOrdered once they are rearranged.
func listOrder(s *expr.Step) []int32 {
	s.Order = s.Order[:0]
	for _, i := range elementsOf(s, 0) {
		s.Order = append(s.Order, int32(i))
	}
	return s.Order
}

func putOrdered(s *expr.Step) error {
	s.Out.Children[0].AppendRows(s.Args[0].Children[0], s.Order)
	return s.PutList()
}

func typeInsert(b *expr.Binding, n *expr.Node) *expr.Node {
	pair := withElement(b, &expr.Node{Op: n.Op, Args: []*expr.Node{n.Args[0], n.Args[2]}, Type: n.Type, Pos: n.Pos})
	if !b.Failed() {
		n.Args[0], n.Args[2], n.Type = pair.Args[0], pair.Args[1], pair.Type
	}
	return n
}

func insertElement(s *expr.Step) error {
	if s.AnyNull(0, 2) {
		return nil
	}
	start, end := s.Span(0)
	at := start + s.Int(1) - 1
	switch {
	case s.Int(1) == 0:
		return errIndexZero
	case max(s.Int(1), -s.Int(1)) > largestValue/8:
		return errValueTooLarge
	case s.Int(1) < 0:
		at = end + s.Int(1) + 1
	}
	out := s.Out.Children[0]
	elements := s.Args[0].Children[0]
	within := min(max(at, start), end)
	out.AppendRange(elements, start, within)
	out.AppendNulls(max(at-end, 0))
	out.AppendRow(s.Args[2], s.At(2))
	out.AppendNulls(max(start-at, 0))
	out.AppendRange(elements, within, end)
	return s.PutList()
}

func typeZip(_ *expr.Binding, n *expr.Node) *expr.Node {
	fields := make([]schema.Field, len(n.Args))
	for i, arg := range n.Args {
		fields[i] = schema.Field{Name: strconv.Itoa(i), Type: arg.Type.Element()}
	}
	n.Type = schema.ArrayOf(schema.StructOf(fields...))
	return n
}

// nameZipped renames the fields of arrays_zip after those of its arguments that were written as names.
func nameZipped(b *expr.Binding, n *expr.Node, names []string) *expr.Node {
	if len(names) != len(n.Type.Element().Fields) {
		return n
	}
	fields := slices.Clone(n.Type.Element().Fields)
	for i, name := range names {
		fields[i].Name = cmp.Or(name, fields[i].Name)
	}
	return b.Cast(n, schema.ArrayOf(schema.StructOf(fields...)))
}

func zipArrays(s *expr.Step) error {
	structs, length := s.Out.Children[0], longestLength(s)
	for arg, field := range structs.Children {
		start, end := s.Span(arg)
		field.AppendRange(s.Args[arg].Children[0], start, end)
		field.AppendNulls(length - (end - start))
	}
	structs.Len += length
	return s.PutList()
}

// typeRemove makes FLOAT of an integer and a FLOAT, which elsewhere make DOUBLE.
func typeRemove(b *expr.Binding, n *expr.Node) *expr.Node {
	element, value := n.Type.Element(), n.Args[1].Type
	switch {
	case element.Kind.IsIntegral() && value.Kind == schema.Float:
		n.Args[0] = b.Cast(n.Args[0], schema.ArrayOf(value))
	case element.Kind == schema.Float && value.Kind.IsIntegral():
		n.Args[1] = b.Cast(n.Args[1], element)
	}
	return withElement(b, n)
}

func removeElement(s *expr.Step) error {
	s.Order = slices.DeleteFunc(listOrder(s), func(i int32) bool {
		return column.Compare(s.Args[0].Children[0], int(i), s.Args[1], s.At(1)) == 0
	})
	return putOrdered(s)
}

func typeRepeatedElement(_ *expr.Binding, n *expr.Node) *expr.Node {
	n.Type = schema.ArrayOf(n.Type)
	return n
}

func repeatElement(s *expr.Step) error {
	if s.IsNull(1) {
		return nil
	}
	elements := s.Out.Children[0]
	for i, before := 0, elements.Size(); i < s.Int(1); i++ {
		elements.AppendRow(s.Args[0], s.At(0))
		if i == 0 && (elements.Size()-before)*s.Int(1) > largestValue {
			return errValueTooLarge
		}
	}
	return s.PutList()
}

func sliceArray(s *expr.Step) error {
	start, end := s.Span(0)
	from, length := start+s.Int(1)-1, s.Int(2)
	switch {
	case s.Int(1) == 0 || length < 0:
		return sparkError("INVALID_PARAMETER_VALUE",
			"slice takes a start other than 0 and a length of 0 or more, not %d and %d", s.Int(1), length)
	case s.Int(1) < 0:
		from = end + s.Int(1)
	}
	if from >= start && from < end {
		s.Out.Children[0].AppendRange(s.Args[0].Children[0], from, min(from+length, end))
	}
	return s.PutList()
}

func typeFlatten(b *expr.Binding, n *expr.Node) *expr.Node {
	n.Type = n.Type.Element()
	if n.Type.Kind != schema.Array {
		return b.Failf(n.Pos, "flatten takes an array of arrays, not %s", n.Args[0].Type)
	}
	return n
}

func flatten(s *expr.Step) error {
	if hasNullElement(s, 0) {
		return nil
	}
	for arrays, i := range elementsOf(s, 0) {
		start, end := arrays.Span(i)
		s.Out.Children[0].AppendRange(arrays.Children[0], start, end)
	}
	return s.PutList()
}

func sortArray(s *expr.Step) error {
	elements, nullsLast := s.Args[0].Children[0], len(s.Args) == 1
	descending := !nullsLast && s.Long(1) == 0
	slices.SortStableFunc(listOrder(s), func(a, b int32) int {
		if descending || nullsLast && elements.IsNull(int(a)) != elements.IsNull(int(b)) {
			a, b = b, a
		}
		return column.Compare(elements, int(a), elements, int(b))
	})
	return putOrdered(s)
}

func typeSequence(b *expr.Binding, n *expr.Node) *expr.Node {
	t := b.Unify(n.Args[:2])
	if t.Kind.IsIntegral() {
		t = b.Unify(n.Args)
	}
	if !t.Kind.IsIntegral() && (!isDatetime(t.Kind) || len(n.Args) == 3 && !n.Args[2].Type.Kind.IsInterval()) {
		return b.Failf(n.Pos, "sequence takes integers, or two dates or timestamps and an interval")
	}
	n.Type = schema.ArrayOf(t)
	return n
}

func sequence(s *expr.Step) error {
	start := s.Long(0)
	stop := s.Long(1)
	kind := s.Args[0].Type.Kind
	by := int64(1)
	if stop < start {
		by = -1
	}
	if len(s.Args) == 3 {
		by = s.Long(2)
	} else if isDatetime(kind) {
		by *= datetime.MicrosPerDay
	}
	if start != stop && (by == 0 || (by < 0) != (stop < start)) {
		return fmt.Errorf("the step of %s does not lead from its start to its stop", s.ShowCall())
	}
	for i := range int64(largestValue / 8) {
		offset, fits := multiplyExact(i, by)
		value, ok := advanceSequence(s, start, offset)
		if !ok || !fits || i > 0 && by == 0 || by > 0 && value > stop || by < 0 && value < stop {
			return s.PutList()
		}
		s.Out.Children[0].AppendInt(value)
	}
	return errValueTooLarge
}

// advanceSequence moves the start of a sequence by a multiple of its step.
func advanceSequence(s *expr.Step, start, offset int64) (int64, bool) {
	t := &s.Args[0].Type
	byMonths := s.Args[len(s.Args)-1].Type.Kind == schema.YearMonthInterval
	switch {
	case t.Kind.IsIntegral():
		return addExact(start, offset)
	case t.Kind == schema.Date && byMonths:
		return datetime.AddMonths(start, offset), true
	case t.Kind == schema.Date:
		return start + datetime.FloorDiv(offset, datetime.MicrosPerDay), true
	case byMonths:
		return addMonths(start, offset, zoneOf(s, *t))
	case len(s.Args) == 3 && s.Long(2)%datetime.MicrosPerDay != 0:
		return addExact(start, offset)
	default:
		return addDayTime(start, offset, zoneOf(s, *t))
	}
}

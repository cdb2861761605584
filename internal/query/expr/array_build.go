package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

func arrayBuildingFunctions() []*function {
	return []*function{
		{signature: "array_append(array ARRAY, value)", typing: thenMeans(withElement, "concat(array, array(value))"), summary: "The array with the value at its end."},
		{signature: "array_prepend(array ARRAY, value)", typing: means("array_insert(array, 1, value)"), summary: "The array with the value at its start."},
		{signature: "array_insert(array ARRAY, index INT, value)", typing: typeInsert, row: insertElement, seesNulls: true,
			reaches: func(s *step, arg int) bool { return !s.anyNull(0, arg) },
			summary: "The array with the value at the index, counting from 1, or back from the end; nulls fill any gap."},
		{signature: "arrays_zip(arrays ARRAY...)", typing: typeZip, row: zipArrays,
			summary: "A struct of the elements at each place, with fields named after the columns, or 0, 1 and so on."},
		{signature: "array_remove(array ARRAY, value)", typing: typeRemove, row: removeElement, summary: "The array without the elements that equal the value."},
		{signature: "array_compact(array ARRAY)", typing: means("filter(array, element -> element IS NOT NULL)"), summary: "The array without its nulls."},
		{signature: "array_repeat(value, times INT)", typing: typeRepeatedElement, row: repeatElement, seesNulls: true, exact: true, summary: "An array of the value, so many times over."},
		{signature: "slice(array ARRAY, start INT, length INT)", row: sliceArray, summary: "Part of the array, counting from 1, or back from the end if start is negative."},
		{signature: "flatten(arrays ARRAY)", typing: typeFlatten, row: flatten, summary: "One array of the elements of an array of arrays; null if one of them is."},
		{signature: "sort_array(array ARRAY, ascending BOOLEAN = true)", typing: ordered, row: sortArray, namesDefaults: true,
			summary: "The elements in order, with null as the smallest."},
		{signature: "array_sort(array ARRAY, compare LAMBDA?)", variables: twoElements, typing: typeSortBy, control: sortBy,
			summary: "The elements in ascending order with nulls last, or by `(a, b) -> ...`, which is negative if a comes first."},
		{signature: "sequence(start, stop, step?)", typing: typeSequence, row: sequence,
			summary: "The integers, dates or timestamps from start to stop; by default in steps of 1 or of a day."},
	}
}

// thenMeans is means, after the arguments have been cast.
func thenMeans(typing func(*binding, *Node) *Node, text string) func(*binding, *Node) *Node {
	return func(b *binding, n *Node) *Node {
		typing(b, n)
		return means(text)(b, n)
	}
}

// addEntries adds all of an array or map argument to the result that is being built.
func (s *step) addEntries(arg int) {
	start, end := s.span(arg)
	for c, child := range s.out.Children {
		child.AppendRange(s.args[arg].Children[c], start, end)
	}
}

// listOrder fills s.order with the rows of the first argument's elements, for putOrdered once they are rearranged.
func (s *step) listOrder() []int32 {
	s.order = s.order[:0]
	for _, i := range s.elements(0) {
		s.order = append(s.order, int32(i))
	}
	return s.order
}

func (s *step) putOrdered() error {
	s.out.Children[0].AppendRows(s.args[0].Children[0], s.order)
	return s.putList()
}

func typeInsert(b *binding, n *Node) *Node {
	pair := withElement(b, &Node{Op: n.Op, Args: []*Node{n.Args[0], n.Args[2]}, Type: n.Type, Pos: n.Pos})
	if b.err == nil {
		n.Args[0], n.Args[2], n.Type = pair.Args[0], pair.Args[1], pair.Type
	}
	return n
}

func insertElement(s *step) error {
	if s.anyNull(0, 2) {
		return nil
	}
	start, end := s.span(0)
	at := start + s.int(1) - 1
	switch {
	case s.int(1) == 0:
		return errIndexZero
	case max(s.int(1), -s.int(1)) > largestValue/8:
		return errValueTooLarge
	case s.int(1) < 0:
		at = end + s.int(1) + 1
	}
	out, elements, within := s.out.Children[0], s.args[0].Children[0], min(max(at, start), end)
	out.AppendRange(elements, start, within)
	out.AppendNulls(max(at-end, 0))
	out.AppendRow(s.args[2], s.at(2))
	out.AppendNulls(max(start-at, 0))
	out.AppendRange(elements, within, end)
	return s.putList()
}

func typeZip(_ *binding, n *Node) *Node {
	fields := make([]schema.Field, len(n.Args))
	for i, arg := range n.Args {
		fields[i] = schema.Field{Name: strconv.Itoa(i), Type: arg.Type.Element()}
	}
	n.Type = schema.ArrayOf(schema.StructOf(fields...))
	return n
}

// nameZipped renames the fields of arrays_zip after those of its arguments that were written as names.
func (b *binding) nameZipped(n *Node, written []sql.Expr) *Node {
	if b.err != nil || len(written) != len(n.Type.Element().Fields) {
		return n
	}
	fields := slices.Clone(n.Type.Element().Fields)
	for i, arg := range written {
		fields[i].Name = cmp.Or(writtenName(arg), fields[i].Name)
	}
	return b.cast(n, schema.ArrayOf(schema.StructOf(fields...)))
}

func zipArrays(s *step) error {
	structs, length := s.out.Children[0], s.longest()
	for arg, field := range structs.Children {
		start, end := s.span(arg)
		field.AppendRange(s.args[arg].Children[0], start, end)
		field.AppendNulls(length - (end - start))
	}
	structs.Len += length
	return s.putList()
}

// typeRemove makes FLOAT of an integer and a FLOAT, which elsewhere make DOUBLE.
func typeRemove(b *binding, n *Node) *Node {
	switch element, value := n.Type.Element(), n.Args[1].Type; {
	case element.Kind.IsIntegral() && value.Kind == schema.Float:
		n.Args[0] = b.cast(n.Args[0], schema.ArrayOf(value))
	case element.Kind == schema.Float && value.Kind.IsIntegral():
		n.Args[1] = b.cast(n.Args[1], element)
	}
	return withElement(b, n)
}

func removeElement(s *step) error {
	s.order = slices.DeleteFunc(s.listOrder(), func(i int32) bool {
		return column.Compare(s.args[0].Children[0], int(i), s.args[1], s.at(1)) == 0
	})
	return s.putOrdered()
}

func typeRepeatedElement(_ *binding, n *Node) *Node {
	n.Type = schema.ArrayOf(n.Type)
	return n
}

func repeatElement(s *step) error {
	if s.isNull(1) {
		return nil
	}
	elements := s.out.Children[0]
	for i, before := 0, elements.Size(); i < s.int(1); i++ {
		if elements.AppendRow(s.args[0], s.at(0)); i == 0 && (elements.Size()-before)*s.int(1) > largestValue {
			return errValueTooLarge
		}
	}
	return s.putList()
}

func sliceArray(s *step) error {
	start, end := s.span(0)
	from, length := start+s.int(1)-1, s.int(2)
	switch {
	case s.int(1) == 0 || length < 0:
		return sparkError("INVALID_PARAMETER_VALUE", "slice takes a start other than 0 and a length of 0 or more, not %d and %d", s.int(1), length)
	case s.int(1) < 0:
		from = end + s.int(1)
	}
	if from >= start && from < end {
		s.out.Children[0].AppendRange(s.args[0].Children[0], from, min(from+length, end))
	}
	return s.putList()
}

func typeFlatten(b *binding, n *Node) *Node {
	if n.Type = n.Type.Element(); n.Type.Kind != schema.Array {
		return b.failf(n.Pos, "flatten takes an array of arrays, not %s", n.Args[0].Type)
	}
	return n
}

func flatten(s *step) error {
	if s.hasNullElement(0) {
		return nil
	}
	for arrays, i := range s.elements(0) {
		start, end := arrays.Span(i)
		s.out.Children[0].AppendRange(arrays.Children[0], start, end)
	}
	return s.putList()
}

func ordered(b *binding, n *Node) *Node {
	b.requireOrder(n, n.Args[0].Type)
	return n
}

func sortArray(s *step) error {
	elements, nullsLast := s.args[0].Children[0], len(s.args) == 1
	descending := !nullsLast && s.long(1) == 0
	slices.SortStableFunc(s.listOrder(), func(a, b int32) int {
		if descending || nullsLast && elements.IsNull(int(a)) != elements.IsNull(int(b)) {
			a, b = b, a
		}
		return column.Compare(elements, int(a), elements, int(b))
	})
	return s.putOrdered()
}

func typeSequence(b *binding, n *Node) *Node {
	t := b.unify(n.Args[:2])
	if t.Kind.IsIntegral() {
		t = b.unify(n.Args)
	}
	if !t.Kind.IsIntegral() && (!isDatetime(t.Kind) || len(n.Args) == 3 && !n.Args[2].Type.Kind.IsInterval()) {
		return b.failf(n.Pos, "sequence takes integers, or two dates or timestamps and an interval")
	}
	n.Type = schema.ArrayOf(t)
	return n
}

func sequence(s *step) error {
	start, stop, kind := s.long(0), s.long(1), s.args[0].Type.Kind
	by := 1 - 2*bit(stop < start)
	if len(s.args) == 3 {
		by = s.long(2)
	} else if isDatetime(kind) {
		by *= datetime.MicrosPerDay
	}
	if start != stop && (by == 0 || (by < 0) != (stop < start)) {
		return fmt.Errorf("the step of %s does not lead from its start to its stop", s.showCall())
	}
	for i := range int64(largestValue / 8) {
		offset, fits := multiplyExact(i, by)
		value, ok := s.advance(start, offset)
		if !ok || !fits || i > 0 && by == 0 || by > 0 && value > stop || by < 0 && value < stop {
			return s.putList()
		}
		s.out.Children[0].AppendInt(value)
	}
	return errValueTooLarge
}

// advance moves the start of a sequence by a multiple of its step.
func (s *step) advance(start, offset int64) (int64, bool) {
	t := &s.args[0].Type
	switch byMonths := s.args[len(s.args)-1].Type.Kind == schema.YearMonthInterval; {
	case t.Kind.IsIntegral():
		return addExact(start, offset)
	case t.Kind == schema.Date && byMonths:
		return datetime.AddMonths(start, offset), true
	case t.Kind == schema.Date:
		return start + datetime.FloorDiv(offset, datetime.MicrosPerDay), true
	case byMonths:
		return addMonths(start, offset, s.zoneOf(*t))
	case len(s.args) == 3 && s.long(2)%datetime.MicrosPerDay != 0:
		return addExact(start, offset)
	default:
		return addDayTime(start, offset, s.zoneOf(*t))
	}
}

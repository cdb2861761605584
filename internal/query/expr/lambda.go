package expr

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func lambdaFunctions() []*function {
	entry := func(f function, variables func([]*Node) ([]schema.Type, int), finish func(*step, *visit) error) *function {
		f.variables, f.control = variables, overElements(finish)
		return &f
	}
	return []*function{
		entry(function{signature: "transform(array ARRAY, f LAMBDA)", typing: typeTransform,
			summary: "The results of `x -> ...`, or of `(x, index) -> ...`, for each element."}, elementAndIndex, collect),
		entry(function{signature: "filter(array ARRAY, f LAMBDA)", typing: typePredicate, summary: "The elements for which f is true."}, elementAndIndex, keep),
		entry(function{signature: "exists(array ARRAY, f LAMBDA) BOOLEAN", typing: typePredicate, summary: "Whether f is true for any element."}, entryTypes, settledBy(1)),
		entry(function{signature: "forall(array ARRAY, f LAMBDA) BOOLEAN", typing: typePredicate, summary: "Whether f is true for every element."}, entryTypes, settledBy(0)),
		entry(function{signature: "zip_with(a ARRAY, b ARRAY, f LAMBDA)", typing: typeTransform,
			summary: "The results of `(x, y) -> ...` for the elements at each place; the shorter array gives nulls."}, entryTypes, collect),
		entry(function{signature: "map_filter(map MAP, f LAMBDA)", typing: typePredicate, summary: "The entries for which `(key, value) -> ...` is true."}, entryTypes, keep),
		entry(function{signature: "transform_keys(map MAP, f LAMBDA)", typing: typeTransformSide(0), summary: "The map with f's results as its keys."}, entryTypes, replaceSide(0)),
		entry(function{signature: "transform_values(map MAP, f LAMBDA)", typing: typeTransformSide(1), summary: "The map with f's results as its values."}, entryTypes, replaceSide(1)),
		{signature: "aggregate(array ARRAY, start, merge LAMBDA, finish LAMBDA?)", aliases: "reduce", variables: foldVariables, typing: typeFold, control: fold,
			summary: "Folds each element into the start with `(sum, x) -> ...`, and then applies `sum -> ...`."},
	}
}

// entryTypes gives a variable to the elements of each array, or to the keys and values of a map.
func entryTypes(collections []*Node) (types []schema.Type, least int) {
	for _, collection := range collections {
		for _, field := range collection.Type.Fields {
			types = append(types, field.Type)
		}
	}
	return types, len(types)
}

func elementAndIndex(earlier []*Node) (types []schema.Type, least int) {
	return []schema.Type{earlier[0].Type.Element(), intType}, 1
}

func typeTransform(_ *binding, n *Node) *Node {
	n.Type = schema.ArrayOf(n.Args[len(n.Args)-1].Type)
	return n
}

func typePredicate(b *binding, n *Node) *Node {
	if f := n.Args[1]; f.Type.Kind != schema.Boolean && f.Type.Kind != schema.Null {
		return b.failf(f.Pos, "the lambda of %s must give a BOOLEAN, not %s", n.Op, typeName(f.Type))
	}
	return n
}

func typeTransformSide(side int) func(*binding, *Node) *Node {
	return func(b *binding, n *Node) *Node {
		sides, _ := entryTypes(n.Args[:1])
		sides[side] = n.Args[1].Type
		return b.mapResult(n, sides[0], sides[1])
	}
}

// lambda evaluates a body once for many values of its variables. Its frame has a row for each, whose
// parent is the row that the value came from.
type lambda struct {
	*frame
	values []*column.Vector
	body   *step
}

func newLambda(s *step, n *Node) *lambda {
	l := &lambda{frame: s.frame.child()}
	last := len(n.Args) - 1
	l.variables = n.Args[:last]
	for _, variable := range l.variables {
		bound := newStep(l.frame, variable)
		bound.run = func(*step) {}
		l.steps[l.program.identify(variable)] = bound
		l.values = append(l.values, bound.out)
	}
	l.body = l.compile(n.Args[last])
	return l
}

func (l *lambda) reset() {
	l.selection = l.selection[:0]
	for _, values := range l.values {
		values.Reset()
	}
}

// compileOperands makes the first arguments of a step its inputs, for evalArguments.
func (s *step) compileOperands(count int) {
	s.args = make([]*column.Vector, count)
	for _, arg := range s.node.Args[:count] {
		s.inputs, s.masks = append(s.inputs, s.frame.compile(arg)), append(s.masks, -1)
	}
}

// visit is the part of a lambda's rows, from start to end, that came from one row.
type visit struct {
	*lambda
	results    *column.Vector
	start, end int
}

// firstError returns the error of the first of the visit's rows before end that has one.
func (v *visit) firstError(end int) error {
	errs := v.body.errs
	i, _ := slices.BinarySearchFunc(errs, v.start, func(failed RowError, row int) int { return int(failed.Row) - row })
	if i < len(errs) && int(errs[i].Row) < end {
		return errs[i].Err
	}
	return nil
}

// overElements runs a lambda for the elements of every row at once, and then finishes each row.
func overElements(finish func(*step, *visit) error) func(*step) kernel {
	return func(s *step) kernel {
		last := len(s.node.Args) - 1
		s.compileOperands(last)
		v := &visit{lambda: newLambda(s, s.node.Args[last])}
		finishRows := perRow(func(s *step) error {
			v.start, v.end = v.end, v.end+s.longest()
			return finish(s, v)
		})
		return func(s *step) {
			s.evalArguments()
			v.reset()
			for s.row = 0; s.row < s.rows; s.row++ {
				if !s.anyNull(0, last) {
					v.addRow(s)
				}
			}
			v.open(false)
			v.results, v.end = v.body.eval(), 0
			finishRows(s)
		}
	}
}

func (s *step) longest() (length int) {
	for arg := range s.args {
		length = max(length, s.length(arg))
	}
	return length
}

// addRow gives the variables the entries of the current row. One that is left over is the index.
func (l *lambda) addRow(s *step) {
	count, values := s.longest(), l.values
	for arg, collection := range s.args {
		start, end := s.span(arg)
		for _, child := range collection.Children {
			values[0].AppendRange(child, start, end)
			values[0].AppendNulls(count - (end - start))
			values = values[1:]
		}
	}
	for i := range count {
		if l.selection = append(l.selection, int32(s.row)); len(values) > 0 {
			values[0].AppendInt(int64(i))
		}
	}
}

func collect(s *step, v *visit) error {
	s.out.Children[0].AppendRange(v.results, v.start, v.end)
	return cmp.Or(v.firstError(v.end), s.putList())
}

func keep(s *step, v *visit) error {
	for i := v.start; i < v.end; i++ {
		for c := 0; c < len(s.out.Children) && v.results.IsTrue(i); c++ {
			s.out.Children[c].AppendRow(v.values[c], i)
		}
	}
	return cmp.Or(v.firstError(v.end), s.putList())
}

// settledBy stops, as OR and AND do, at the first result that equals decisive.
func settledBy(decisive int64) func(*step, *visit) error {
	return func(s *step, v *visit) error {
		unknown := false
		for i := v.start; i < v.end; i++ {
			if v.results.IsNull(i) {
				unknown = true
			} else if v.results.Ints[i] == decisive {
				return cmp.Or(v.firstError(i+1), s.putLong(decisive))
			}
		}
		if err := v.firstError(v.end); err != nil || unknown {
			return err
		}
		return s.putLong(1 - decisive)
	}
}

func replaceSide(side int) func(*step, *visit) error {
	return func(s *step, v *visit) error {
		s.out.Children[side].AppendRange(v.results, v.start, v.end)
		s.out.Children[1-side].AppendRange(v.values[1-side], v.start, v.end)
		return cmp.Or(v.firstError(v.end), s.putEntries())
	}
}

func foldVariables(earlier []*Node) (types []schema.Type, least int) {
	switch len(earlier) {
	case 2:
		return []schema.Type{earlier[1].Type, earlier[0].Type.Element()}, 2
	case 3:
		return []schema.Type{earlier[1].Type}, 1
	default:
		return nil, 0
	}
}

func typeFold(b *binding, n *Node) *Node {
	if start, merge := n.Args[1], n.Args[2]; !sameShape(start.Type, merge.Type) {
		return b.failf(merge.Pos, "the merge of aggregate gives %s, but its start is %s; CAST the start", typeName(merge.Type), typeName(start.Type))
	}
	if n.Type = n.Args[1].Type; len(n.Args) == 4 {
		n.Type = n.Args[3].Type
	}
	return n
}

// folding merges the first elements of all rows at once, then the second, and so on.
type folding struct {
	merge, finish *lambda
	// active lists the rows whose sums so far are in running.
	active  []int32
	running *column.Vector
	// finished holds the sums of the other rows, at their places.
	finished *column.Vector
	places   []int32
}

func fold(s *step) kernel {
	s.compileOperands(2)
	sum := s.node.Args[1].Type
	f := &folding{merge: newLambda(s, s.node.Args[2]), running: column.New(sum), finished: column.New(sum)}
	if len(s.node.Args) == 4 {
		f.finish = newLambda(s, s.node.Args[3])
	}
	return f.run
}

func (f *folding) run(s *step) {
	s.evalArguments()
	f.active, f.places = f.active[:0], resized(f.places, s.rows)
	for row := range int32(s.rows) {
		if !s.args[0].IsNull(int(row)) {
			f.active = append(f.active, row)
		}
	}
	s.order = append(s.order[:0], f.active...)
	rows := s.order
	f.finished.Reset()
	f.running.Reset()
	f.running.AppendRows(s.args[1], f.active)
	for place := 0; len(f.active) > 0; place++ {
		f.mergeAt(s, place)
	}
	results := f.finished
	if f.finish != nil {
		f.finish.reset()
		for i, row := range rows {
			f.finish.selection = append(f.finish.selection, row)
			f.finish.values[0].AppendRow(f.finished, int(f.places[row]))
			f.places[row] = int32(i)
		}
		f.finish.open(false)
		results = s.adopt(f.finish.body)
	}
	out := s.reset()
	for _, row := range rows {
		out.AppendNulls(int(row) - out.Len)
		out.AppendRow(results, int(f.places[row]))
	}
	out.AppendNulls(s.rows - out.Len)
}

func (f *folding) mergeAt(s *step, place int) {
	f.merge.reset()
	for i, row := range f.active {
		if start, end := s.args[0].Span(int(row)); start+place < end {
			f.merge.selection = append(f.merge.selection, row)
			f.merge.values[0].AppendRow(f.running, i)
			f.merge.values[1].AppendRow(s.args[0].Children[0], start+place)
		} else {
			f.places[row] = int32(f.finished.Len)
			f.finished.AppendRow(f.running, i)
		}
	}
	f.merge.open(false)
	f.active = append(f.active[:0], f.merge.selection...)
	f.running.Reset()
	f.running.AppendRange(s.adopt(f.merge.body), 0, len(f.active))
}

func twoElements(earlier []*Node) (types []schema.Type, least int) {
	element := earlier[0].Type.Element()
	return []schema.Type{element, element}, 2
}

func typeSortBy(b *binding, n *Node) *Node {
	if len(n.Args) == 1 {
		return ordered(b, n)
	}
	if compare := n.Args[1]; compare.Type.Kind != schema.Int {
		return b.failf(compare.Pos, "the lambda of array_sort must give an INT, not %s", typeName(compare.Type))
	}
	return n
}

var errNullComparison = sparkError("COMPARATOR_RETURNS_NULL", "the lambda of array_sort gave null; give 0 for elements that are equal")

// sortBy runs its lambda for one pair of elements at a time.
func sortBy(s *step) kernel {
	s.compileOperands(1)
	sortRows := perRow(sortArray)
	if len(s.node.Args) == 2 {
		compare := newLambda(s, s.node.Args[1])
		sortRows = perRow(func(s *step) (err error) {
			slices.SortStableFunc(s.listOrder(), func(a, b int32) (order int) {
				if err == nil {
					order, err = compare.pair(s, a, b)
				}
				return order
			})
			return cmp.Or(err, s.putOrdered())
		})
	}
	return func(s *step) {
		s.evalArguments()
		sortRows(s)
	}
}

func (l *lambda) pair(s *step, a, b int32) (order int, err error) {
	l.reset()
	l.selection = append(l.selection, int32(s.row))
	l.values[0].AppendRow(s.args[0].Children[0], int(a))
	l.values[1].AppendRow(s.args[0].Children[0], int(b))
	l.open(false)
	switch result := l.body.eval(); {
	case len(l.body.errs) > 0:
		return 0, l.body.errs[0].Err
	case result.IsNull(0):
		return 0, errNullComparison
	default:
		return int(result.Ints[0]), nil
	}
}

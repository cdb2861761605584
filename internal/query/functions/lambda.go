package functions

import (
	"cmp"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func lambdaFunctions() []*expr.Function {
	return []*expr.Function{
		{
			Signature: "transform(array ARRAY, f LAMBDA)",
			Typing:    typeTransform,
			Variables: elementAndIndex,
			Control:   overElements(collect),
			Summary:   "The results of `x -> ...`, or of `(x, index) -> ...`, for each element.",
		},
		{
			Signature: "filter(array ARRAY, f LAMBDA)",
			Typing:    typePredicate,
			Variables: elementAndIndex,
			Control:   overElements(keep),
			Summary:   "The elements for which f is true.",
		},
		{
			Signature: "exists(array ARRAY, f LAMBDA) BOOLEAN",
			Typing:    typePredicate,
			Variables: entryTypes,
			Control:   overElements(settledBy(1)),
			Summary:   "Whether f is true for any element.",
		},
		{
			Signature: "forall(array ARRAY, f LAMBDA) BOOLEAN",
			Typing:    typePredicate,
			Variables: entryTypes,
			Control:   overElements(settledBy(0)),
			Summary:   "Whether f is true for every element.",
		},
		{
			Signature: "zip_with(a ARRAY, b ARRAY, f LAMBDA)",
			Typing:    typeTransform,
			Variables: entryTypes,
			Control:   overElements(collect),
			Summary:   "The results of `(x, y) -> ...` for the elements at each place; the shorter array gives nulls.",
		},
		{
			Signature: "map_filter(map MAP, f LAMBDA)",
			Typing:    typePredicate,
			Variables: entryTypes,
			Control:   overElements(keep),
			Summary:   "The entries for which `(key, value) -> ...` is true.",
		},
		{
			Signature: "map_zip_with(a MAP, b MAP, f LAMBDA)",
			Typing:    typeZipMaps,
			Variables: keyAndBothValues,
			Control:   zipMaps,
			Summary:   "The keys of both maps, each with the result of `(key, x, y) -> ...`; a missing value is null.",
		},
		{
			Signature: "transform_keys(map MAP, f LAMBDA)",
			Typing:    typeTransformSide(0),
			Variables: entryTypes,
			Control:   replaceSide(0),
			Summary:   "The map with f's results as its keys.",
		},
		{
			Signature: "transform_values(map MAP, f LAMBDA)",
			Typing:    typeTransformSide(1),
			Variables: entryTypes,
			Control:   replaceSide(1),
			Summary:   "The map with f's results as its values.",
		},
		{
			Signature: "aggregate(array ARRAY, start, merge LAMBDA, finish LAMBDA?)",
			Aliases:   "reduce",
			Variables: foldVariables,
			Typing:    typeFold,
			Control:   fold,
			Summary:   "Folds each element into the start with `(sum, x) -> ...`, and then applies `sum -> ...`.",
		},
	}
}

// entryTypes gives a variable to the elements of each array, or to the keys and values of a map.
func entryTypes(collections []*expr.Node) (types []schema.Type, least int) {
	for _, collection := range collections {
		for _, field := range collection.Type.Fields {
			types = append(types, field.Type)
		}
	}
	return types, len(types)
}

func elementAndIndex(earlier []*expr.Node) (types []schema.Type, least int) {
	return []schema.Type{earlier[0].Type.Element(), intType}, 1
}

func typeTransform(_ *expr.Binding, n *expr.Node) *expr.Node {
	n.Type = schema.ArrayOf(n.Args[len(n.Args)-1].Type)
	return n
}

func typePredicate(b *expr.Binding, n *expr.Node) *expr.Node {
	f := n.Args[1]
	if f.Type.Kind != schema.Boolean && f.Type.Kind != schema.Null {
		return b.Failf(f.Pos, "the lambda of %s must give a BOOLEAN, not %s", n.Op, expr.TypeName(f.Type))
	}
	return n
}

func typeTransformSide(side int) expr.Typing {
	return func(b *expr.Binding, n *expr.Node) *expr.Node {
		sides, _ := entryTypes(n.Args[:1])
		sides[side] = n.Args[1].Type
		return mapResult(b, n, sides[0], sides[1])
	}
}

// visit is the part of a lambda's rows, from start to end, that came from one row.
type visit struct {
	lambda     *expr.Lambda
	errs       []expr.RowError
	results    *column.Vector
	start, end int
}

// firstError returns the error of the first of the visit's rows before end that has one.
func (v *visit) firstError(end int) error {
	errs := v.errs
	i, _ := slices.BinarySearchFunc(errs, v.start, func(failed expr.RowError, row int) int {
		return int(failed.Row) - row
	})
	if i < len(errs) && int(errs[i].Row) < end {
		return errs[i].Err
	}
	return nil
}

// overElements runs a lambda for the elements of every row at once, and then finishes each row.
func overElements(finish func(*expr.Step, *visit) error) func(*expr.Step) expr.Kernel {
	return func(s *expr.Step) expr.Kernel {
		last := len(s.Node.Args) - 1
		s.CompileOperands(last)
		v := &visit{lambda: s.CompileLambda(last)}
		finishRows := expr.PerRow(func(s *expr.Step) error {
			v.start, v.end = v.end, v.end+longestLength(s)
			return finish(s, v)
		})
		return func(s *expr.Step) {
			s.EvalArguments()
			v.lambda.Reset()
			for s.Row = 0; s.Row < s.Rows; s.Row++ {
				if !s.AnyNull(0, last) {
					addRow(s, v.lambda)
				}
			}
			v.results, v.errs = v.lambda.Eval()
			v.end = 0
			finishRows(s)
		}
	}
}

func longestLength(s *expr.Step) (length int) {
	for arg := range s.Args {
		length = max(length, lengthOf(s, arg))
	}
	return length
}

// addRow gives the variables the entries of the current row. One that is left over is the index.
func addRow(s *expr.Step, l *expr.Lambda) {
	count, values := longestLength(s), l.Values
	for arg, collection := range s.Args {
		start, end := s.Span(arg)
		for _, child := range collection.Children {
			values[0].AppendRange(child, start, end)
			values[0].AppendNulls(count - (end - start))
			values = values[1:]
		}
	}
	for i := range count {
		l.Add(int32(s.Row))
		if len(values) > 0 {
			values[0].AppendInt(int64(i))
		}
	}
}

func collect(s *expr.Step, v *visit) error {
	s.Out.Children[0].AppendRange(v.results, v.start, v.end)
	return cmp.Or(v.firstError(v.end), s.PutList())
}

func keep(s *expr.Step, v *visit) error {
	for i := v.start; i < v.end; i++ {
		for c := 0; c < len(s.Out.Children) && v.results.IsTrue(i); c++ {
			s.Out.Children[c].AppendRow(v.lambda.Values[c], i)
		}
	}
	return cmp.Or(v.firstError(v.end), s.PutList())
}

// settledBy stops, as OR and AND do, at the first result that equals decisive.
func settledBy(decisive int64) func(*expr.Step, *visit) error {
	return func(s *expr.Step, v *visit) error {
		unknown := false
		for i := v.start; i < v.end; i++ {
			if v.results.IsNull(i) {
				unknown = true
			} else if v.results.Ints[i] == decisive {
				return cmp.Or(v.firstError(i+1), s.PutLong(decisive))
			}
		}
		err := v.firstError(v.end)
		if err != nil || unknown {
			return err
		}
		return s.PutLong(1 - decisive)
	}
}

// replaceSide makes a map whose keys, or values, are the lambda's results.
func replaceSide(side int) func(*expr.Step) expr.Kernel {
	return func(s *expr.Step) expr.Kernel {
		var seen valueSet
		return overElements(func(s *expr.Step, v *visit) error {
			s.Out.Children[side].AppendRange(v.results, v.start, v.end)
			s.Out.Children[1-side].AppendRange(v.lambda.Values[1-side], v.start, v.end)
			return cmp.Or(v.firstError(v.end), putEntries(s, &seen))
		})(s)
	}
}

func foldVariables(earlier []*expr.Node) (types []schema.Type, least int) {
	switch len(earlier) {
	case 2:
		return []schema.Type{earlier[1].Type, earlier[0].Type.Element()}, 2
	case 3:
		return []schema.Type{earlier[1].Type}, 1
	default:
		return nil, 0
	}
}

func typeFold(b *expr.Binding, n *expr.Node) *expr.Node {
	start, merge := n.Args[1], n.Args[2]
	if !sameShape(start.Type, merge.Type) {
		return b.Failf(merge.Pos, "the merge of aggregate gives %s, but its start is %s; CAST the start",
			expr.TypeName(merge.Type), expr.TypeName(start.Type))
	}
	n.Type = n.Args[1].Type
	if len(n.Args) == 4 {
		n.Type = n.Args[3].Type
	}
	return n
}

// folding merges the first elements of all rows at once, then the second, and so on.
type folding struct {
	merge, finish *expr.Lambda
	// active lists the rows whose sums so far are in running.
	active  []int32
	running *column.Vector
	// finished holds the sums of the other rows, at the rows that resultRows gives.
	finished   *column.Vector
	resultRows []int32
}

func fold(s *expr.Step) expr.Kernel {
	s.CompileOperands(2)
	sum := s.Node.Args[1].Type
	f := &folding{merge: s.CompileLambda(2), running: column.New(sum), finished: column.New(sum)}
	if len(s.Node.Args) == 4 {
		f.finish = s.CompileLambda(3)
	}
	return f.run
}

func (f *folding) run(s *expr.Step) {
	s.EvalArguments()
	f.active = f.active[:0]
	f.resultRows = slices.Grow(f.resultRows[:0], s.Rows)[:s.Rows]
	for row := range int32(s.Rows) {
		if !s.Args[0].IsNull(int(row)) {
			f.active = append(f.active, row)
		}
	}
	s.Order = append(s.Order[:0], f.active...)
	rows := s.Order
	f.finished.Reset()
	f.running.Reset()
	f.running.AppendRows(s.Args[1], f.active)
	for index := 0; len(f.active) > 0; index++ {
		f.mergeAt(s, index)
	}
	if !s.CheckSize(f.finished) {
		return
	}
	results := f.finished
	if f.finish != nil {
		f.finish.Reset()
		for i, row := range rows {
			f.finish.Add(row)
			f.finish.Values[0].AppendRow(f.finished, int(f.resultRows[row]))
			f.resultRows[row] = int32(i)
		}
		results = f.finish.EvalFor(s)
	}
	out := s.Reset()
	for _, row := range rows {
		out.AppendNulls(int(row) - out.Len)
		out.AppendRow(results, int(f.resultRows[row]))
	}
	out.AppendNulls(s.Rows - out.Len)
}

func (f *folding) mergeAt(s *expr.Step, index int) {
	f.merge.Reset()
	for i, row := range f.active {
		start, end := s.Args[0].Span(int(row))
		if start+index < end {
			f.merge.Add(row)
			f.merge.Values[0].AppendRow(f.running, i)
			f.merge.Values[1].AppendRow(s.Args[0].Children[0], start+index)
		} else {
			f.resultRows[row] = int32(f.finished.Len)
			f.finished.AppendRow(f.running, i)
		}
	}
	f.active = append(f.active[:0], f.merge.Rows()...)
	f.running.Reset()
	f.running.AppendRange(f.merge.EvalFor(s), 0, len(f.active))
}

func twoElements(earlier []*expr.Node) (types []schema.Type, least int) {
	element := earlier[0].Type.Element()
	return []schema.Type{element, element}, 2
}

func typeSortBy(b *expr.Binding, n *expr.Node) *expr.Node {
	if len(n.Args) == 1 {
		return ordered(b, n)
	}
	compare := n.Args[1]
	if compare.Type.Kind != schema.Int {
		return b.Failf(compare.Pos, "the lambda of array_sort must give an INT, not %s", expr.TypeName(compare.Type))
	}
	return n
}

var errNullComparison = sparkError("COMPARATOR_RETURNS_NULL",
	"the lambda of array_sort gave null; give 0 for elements that are equal")

// sortBy runs its lambda for one pair of elements at a time.
func sortBy(s *expr.Step) expr.Kernel {
	s.CompileOperands(1)
	sortRows := expr.PerRow(sortArray)
	if len(s.Node.Args) == 2 {
		compare := s.CompileLambda(1)
		sortRows = expr.PerRow(func(s *expr.Step) (err error) {
			slices.SortStableFunc(listOrder(s), func(a, b int32) (order int) {
				if err == nil {
					order, err = comparePair(s, compare, a, b)
				}
				return order
			})
			return cmp.Or(err, putOrdered(s))
		})
	}
	return func(s *expr.Step) {
		s.EvalArguments()
		sortRows(s)
	}
}

func comparePair(s *expr.Step, l *expr.Lambda, a, b int32) (order int, err error) {
	l.Reset()
	l.Add(int32(s.Row))
	l.Values[0].AppendRow(s.Args[0].Children[0], int(a))
	l.Values[1].AppendRow(s.Args[0].Children[0], int(b))
	result, errs := l.Eval()
	switch {
	case len(errs) > 0:
		return 0, errs[0].Err
	case result.IsNull(0):
		return 0, errNullComparison
	default:
		return int(result.Ints[0]), nil
	}
}

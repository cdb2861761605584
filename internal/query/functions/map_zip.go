package functions

import (
	"cmp"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/schema"
)

func keyAndBothValues(maps []*expr.Node) (types []schema.Type, least int) {
	if len(maps) != 2 {
		return nil, 0
	}
	a, b := maps[0].Type.Fields, maps[1].Type.Fields
	key, _ := expr.CommonType(a[0].Type, b[0].Type)
	return []schema.Type{key, a[1].Type, b[1].Type}, 3
}

func typeZipMaps(b *expr.Binding, n *expr.Node) *expr.Node {
	first, second := n.Args[0].Type.Fields[0].Type, n.Args[1].Type.Fields[0].Type
	key, ok := expr.CommonType(first, second)
	if !ok || mixesText(first, second) {
		return b.Failf(n.Pos, "map_zip_with cannot take keys of %s and %s; CAST one of the maps", first, second)
	}
	for i, arg := range n.Args[:2] {
		n.Args[i] = b.Cast(arg, schema.MapOf(key, arg.Type.Fields[1].Type))
	}
	return mapResult(b, n, key, n.Args[2].Type)
}

// zipMaps runs the lambda for the keys of every row at once.
func zipMaps(s *expr.Step) expr.Kernel {
	s.CompileOperands(2)
	v := &visit{lambda: s.CompileLambda(2)}
	finishRows := expr.PerRow(func(s *expr.Step) error {
		rows := v.lambda.Rows()
		for v.start = v.end; v.end < len(rows) && int(rows[v.end]) == s.Row; {
			v.end++
		}
		s.Out.Children[0].AppendRange(v.lambda.Values[0], v.start, v.end)
		s.Out.Children[1].AppendRange(v.results, v.start, v.end)
		return cmp.Or(v.firstError(v.end), s.PutList())
	})
	return func(s *expr.Step) {
		s.EvalArguments()
		v.lambda.Reset()
		for s.Row = 0; s.Row < s.Rows; s.Row++ {
			if !s.AnyNull(0, 2) {
				addKeysOfBoth(s, v.lambda)
			}
		}
		v.results, v.errs = v.lambda.Eval()
		v.end = 0
		finishRows(s)
	}
}

// addKeysOfBoth gives the variables the first map's keys, and then those that only the second has.
func addKeysOfBoth(s *expr.Step, l *expr.Lambda) {
	first, second := s.Args[0].Children, s.Args[1].Children
	unmatched := map[string]int{}
	start, end := s.Span(1)
	for i := start; i < end; i++ {
		s.Scratch = second[0].AppendKey(s.Scratch[:0], i)
		unmatched[string(s.Scratch)] = i
	}
	for _, i := range elementsOf(s, 0) {
		l.Add(int32(s.Row))
		l.Values[0].AppendRow(first[0], i)
		l.Values[1].AppendRow(first[1], i)
		s.Scratch = first[0].AppendKey(s.Scratch[:0], i)
		if partner, found := unmatched[string(s.Scratch)]; found {
			l.Values[2].AppendRow(second[1], partner)
			delete(unmatched, string(s.Scratch))
		} else {
			l.Values[2].AppendNull()
		}
	}
	for i := start; i < end; i++ {
		s.Scratch = second[0].AppendKey(s.Scratch[:0], i)
		if _, isLeft := unmatched[string(s.Scratch)]; isLeft {
			l.Add(int32(s.Row))
			l.Values[0].AppendRow(second[0], i)
			l.Values[1].AppendNull()
			l.Values[2].AppendRow(second[1], i)
		}
	}
}

package functions

import (
	"cmp"
	"math/bits"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/sketch"
)

func sketchFunctions() []*expr.Function {
	all := []*expr.Function{
		{
			Signature: "hll_sketch_estimate(sketch BINARY) BIGINT",
			Row:       estimating(sketch.HLLEstimate),
			Summary:   "The number of distinct values in a sketch from hll_sketch_agg.",
		},
		{
			Signature: "hll_union(a BINARY, b BINARY, any_precision BOOLEAN = false) BINARY",
			Row:       uniteHLLs,
			Summary:   "A sketch of the values in either.",
		},
		{
			Signature: "theta_sketch_estimate(sketch BINARY) BIGINT",
			Row:       estimating(sketch.ThetaEstimate),
			Summary:   "The number of distinct values in a sketch from theta_sketch_agg.",
		},
		{
			Signature: "theta_union(a BINARY, b BINARY, precision INT = 12) BINARY",
			Row:       uniteThetas,
			Summary:   "A sketch of the values in either.",
		},
		{
			Signature: "theta_intersection(a BINARY, b BINARY) BINARY",
			Row:       combining(sketch.IntersectThetas),
			Summary:   "A sketch of the values in both.",
		},
		{
			Signature: "theta_difference(a BINARY, b BINARY) BINARY",
			Row:       combining(sketch.SubtractThetas),
			Summary:   "A sketch of the values in a and not in b.",
		},
		{
			Signature: "bitmap_bucket_number(n BIGINT) BIGINT",
			Row:       bitmapBucket,
			Summary:   "Which bitmap holds n. Grouping by it lets bitmaps count distinct integers exactly.",
		},
		{Signature: "bitmap_bit_position(n BIGINT) BIGINT", Row: bitmapPosition, Summary: "Where n is in that bitmap."},
		{Signature: "bitmap_count(bitmap BINARY) BIGINT", Row: countBits, Exact: true,
			Summary: "The bits that are set."},
	}
	for _, kind := range []schema.Kind{schema.Long, schema.Float, schema.Double} {
		all = append(all, kllFunctions(kind)...)
	}
	return all
}

func kllFunctions(kind schema.Kind) []*expr.Function {
	suffix := strings.ToLower(kind.String())
	with := func(compute func(*expr.Step, sketch.KLL) error) expr.RowFunc {
		return func(s *expr.Step) error {
			read := sketch.NewKLL(kind, 0)
			if err := read.Merge(s.Bytes(0)); err != nil {
				return err
			}
			return compute(s, read)
		}
	}
	return []*expr.Function{
		{
			Signature: "kll_sketch_get_quantile_" + suffix + "(sketch BINARY, rank)",
			Typing:    typeOneOrMany(doubleType, schema.Of(kind)),
			Row:       with(forOneOrMany(appendQuantile)),
			Summary: "The value at a rank from 0 to 1, or at each of an array, in a sketch from kll_sketch_agg_" +
				suffix + ".",
		},
		{
			Signature: "kll_sketch_get_rank_" + suffix + "(sketch BINARY, value)",
			Typing:    typeOneOrMany(schema.Of(kind), doubleType),
			Row:       with(forOneOrMany(appendRank)),
			Summary:   "The share of its values up to one, or up to each of an array.",
		},
		{
			Signature: "kll_sketch_get_n_" + suffix + "(sketch BINARY) BIGINT",
			Row:       with(func(s *expr.Step, read sketch.KLL) error { return s.PutLong(read.Count()) }),
			Summary:   "The number of its values.",
		},
		{
			Signature: "kll_sketch_merge_" + suffix + "(a BINARY, b BINARY) BINARY",
			Row:       with(mergeKLL),
			Summary:   "A sketch of the values of both.",
		},
		{
			Signature: "kll_sketch_to_string_" + suffix + "(sketch BINARY) STRING",
			Row:       with(func(s *expr.Step, read sketch.KLL) error { return s.PutString(read.String()) }),
			Summary:   "Its size and error, for people to read.",
		},
	}
}

func estimating(estimate func([]byte) (int64, error)) expr.RowFunc {
	return func(s *expr.Step) error {
		count, err := estimate(s.Bytes(0))
		return cmp.Or(err, s.PutLong(count))
	}
}

func combining(combine func(a, b []byte) ([]byte, error)) expr.RowFunc {
	return func(s *expr.Step) error {
		combined, err := combine(s.Bytes(0), s.Bytes(1))
		return cmp.Or(err, s.PutBytes(combined))
	}
}

func putUnion(s *expr.Step, union sketch.Sketch, parts ...[]byte) error {
	for _, part := range parts {
		if err := union.Merge(part); err != nil {
			return err
		}
	}
	return s.PutBytes(union.Bytes())
}

func uniteHLLs(s *expr.Step) error {
	a, b := s.Bytes(0), s.Bytes(1)
	for _, stored := range [][]byte{a, b} {
		if _, err := sketch.HLLEstimate(stored); err != nil {
			return err
		}
	}
	if sketch.HLLPrecision(a) != sketch.HLLPrecision(b) && s.Long(2) == 0 {
		return sketch.ErrPrecisions
	}
	return putUnion(s, sketch.NewHLL(min(sketch.HLLPrecision(a), sketch.HLLPrecision(b))), a, b)
}

func uniteThetas(s *expr.Step) error {
	precision := s.Int(2)
	if precision < sketch.LeastThetaPrecision || precision > sketch.MostThetaPrecision {
		return sparkError("THETA_INVALID_LG_NOM_ENTRIES", "the precision is from %d to %d, not %d",
			sketch.LeastThetaPrecision, sketch.MostThetaPrecision, precision)
	}
	return putUnion(s, sketch.NewTheta(precision), s.Bytes(0), s.Bytes(1))
}

func mergeKLL(s *expr.Step, first sketch.KLL) error { return putUnion(s, first, s.Bytes(1)) }

// typeOneOrMany types a function whose second argument and result are both arrays, or neither.
func typeOneOrMany(argument, result schema.Type) expr.Typing {
	return func(b *expr.Binding, n *expr.Node) *expr.Node {
		wanted := argument
		n.Type = result
		if n.Args[1].Type.Kind == schema.Array {
			wanted = schema.ArrayOf(argument)
			n.Type = schema.ArrayOf(result)
		}
		n.Args[1] = b.Coerce(n.Args[1], wanted)
		return n
	}
}

// kllQuestion appends what a sketch says of one value.
type kllQuestion func(out *column.Vector, read sketch.KLL, asked *column.Vector, row int) error

func forOneOrMany(ask kllQuestion) func(*expr.Step, sketch.KLL) error {
	return func(s *expr.Step, read sketch.KLL) error {
		if s.Node.Type.Kind != schema.Array {
			return ask(s.Out, read, s.Args[1], s.At(1))
		}
		answers, asked := s.Out.Children[0], s.Args[1].Children[0]
		start, end := s.Span(1)
		for i := start; i < end; i++ {
			if asked.IsNull(i) {
				answers.AppendNull()
			} else if err := ask(answers, read, asked, i); err != nil {
				return err
			}
		}
		return s.PutList()
	}
}

func appendQuantile(out *column.Vector, read sketch.KLL, ranks *column.Vector, row int) error {
	return read.AppendQuantile(out, ranks.Floats[row])
}

func appendRank(out *column.Vector, read sketch.KLL, values *column.Vector, row int) error {
	rank, err := read.Rank(values, row)
	out.AppendFloat(rank)
	return err
}

func bitmapBucket(s *expr.Step) error {
	n := s.Long(0)
	if n > 0 {
		return s.PutLong(1 + (n-1)/sketch.BitmapBits)
	}
	return s.PutLong(n / sketch.BitmapBits)
}

func bitmapPosition(s *expr.Step) error {
	n := s.Long(0)
	if n > 0 {
		return s.PutLong((n - 1) % sketch.BitmapBits)
	}
	return s.PutLong(-n % sketch.BitmapBits)
}

func countBits(s *expr.Step) error {
	count := 0
	for _, part := range s.Bytes(0) {
		count += bits.OnesCount8(part)
	}
	return s.PutInt(count)
}

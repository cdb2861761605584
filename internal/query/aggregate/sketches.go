package aggregate

import (
	"fmt"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/sketch"
)

func sketchFunctions() []function {
	all := []function{
		{
			names: names("hll_sketch_agg"), parameters: "x[, precision]", least: 1, most: 2, bind: bindHLL,
			summary: "An HLL sketch of integers, strings or bytes, with 2^`precision` (12) registers.",
		},
		{
			names: names("hll_union_agg"), parameters: "sketch[, any_precision]", least: 1, most: 2, bind: bindHLLUnion,
			summary: "The union of HLL sketches. Their precisions must be equal, unless `any_precision` is true.",
		},
		{
			names: names("theta_sketch_agg"), parameters: "x[, precision]", least: 1, most: 2, bind: bindTheta(false),
			summary: "A Theta sketch that keeps 2^`precision` (12) hashes.",
		},
		{
			names: names("theta_union_agg"), parameters: "sketch[, precision]", least: 1, most: 2,
			bind:    bindTheta(true),
			summary: "The union of Theta sketches.",
		},
		{
			names: names("theta_intersection_agg"), parameters: "sketch", least: 1, most: 1,
			bind:    bindThetaIntersection,
			summary: "The intersection of Theta sketches; null if there are none.",
		},
		{
			names: names("bitmap_construct_agg"), parameters: "position", least: 1, most: 1, bind: bindBitmap,
			summary: "A bitmap of positions from `bitmap_bit_position`.",
		},
		{
			names: names("bitmap_or_agg"), parameters: "bitmap", least: 1, most: 1, bind: bindBitmaps(false),
			summary: "The union of bitmaps.",
		},
		{
			names: names("bitmap_and_agg"), parameters: "bitmap", least: 1, most: 1, bind: bindBitmaps(true),
			summary: "The intersection of bitmaps.",
		},
	}
	for _, kind := range []schema.Kind{schema.Long, schema.Float, schema.Double} {
		suffix := strings.ToLower(kind.String())
		all = append(all, function{
			names: names("kll_sketch_agg_" + suffix), parameters: "x[, size]", least: 1, most: 2, bind: bindKLL(kind),
			summary: "A KLL sketch of quantiles, of the given `size` (200).",
		}, function{
			names: names("kll_merge_agg_" + suffix), parameters: "sketch[, size]", least: 1, most: 2,
			bind: bindKLLMerge(kind), summary: "Such sketches, merged.",
		})
	}
	return all
}

// takeSize takes the second argument, if there is one.
func (b *binding) takeSize(usual, least, most int) (int, error) {
	size := usual
	if len(b.Args) == 2 {
		option, err := b.takeOption(schema.Of(schema.Int))
		if err != nil {
			return 0, err
		}
		size = int(option.Ints[0])
		if size < least || size > most {
			return 0, b.errorf("takes a number from %d to %d as its second argument", least, most)
		}
	}
	b.options = append(b.options, strconv.Itoa(size))
	return size, nil
}

// guard replaces the argument with an expression of x that fails where the accumulator could not go on.
// That way a bad value rejects its record, and never reaches state.
func (b *binding) guard(text string) error {
	arg, binder := b.Args[0], *b.binder
	binder.Scope = expr.FieldScope([]schema.Field{field("x", arg.Type)})
	parsed, err := sql.ParseExpr(text)
	if err != nil {
		return err
	}
	guarded, err := binder.Bind(parsed)
	b.Args[0] = expr.Rewrite(guarded, func(n *expr.Node) *expr.Node {
		if _, isColumn := n.ColumnID(); isColumn {
			return arg
		}
		return nil
	})
	return err
}

func (b *binding) sketchValues(newSketch func() sketch.Sketch) {
	b.Type, b.newAccumulator = schema.Of(schema.Binary), func() accumulator { return &sketcher{newSketch: newSketch} }
}

// mergeSketches takes the name of a scalar function that fails for bytes that are no sketch, or nothing.
func (b *binding) mergeSketches(reader string, newSketch func() sketch.Sketch) error {
	b.Type = schema.Of(schema.Binary)
	b.newAccumulator = func() accumulator { return &sketcher{newSketch: newSketch, takesSketches: true} }
	if err := b.coerce(schema.Binary, "BINARY"); err != nil || reader == "" {
		return err
	}
	return b.guard("if(" + reader + "(x) IS NULL, NULL, x)")
}

const usualPrecision = 12

func bindHLL(b *binding) error {
	precision, err := b.takeSize(usualPrecision, sketch.LeastHLLPrecision, sketch.MostHLLPrecision)
	b.sketchValues(func() sketch.Sketch { return sketch.NewHLL(precision) })
	switch kind := b.Args[0].Type.Kind; {
	case err != nil, kind == schema.String, kind == schema.Binary, kind.IsIntegral():
		return err
	case kind.IsNumeric(), kind == schema.Null:
		return b.coerce(schema.Int, "an integer")
	default:
		return b.coerce(schema.String, "an integer, a string or bytes")
	}
}

func bindHLLUnion(b *binding) error {
	anyPrecision := false
	if len(b.Args) == 2 {
		option, err := b.takeOption(schema.Of(schema.Boolean))
		if err != nil {
			return err
		}
		anyPrecision = option.IsTrue(0)
		b.finishing = []string{strconv.FormatBool(anyPrecision)}
	}
	err := b.mergeSketches("hll_sketch_estimate", nil)
	b.newAccumulator = func() accumulator {
		unions := sketcher{newSketch: func() sketch.Sketch { return sketch.NewHLL(0) }, takesSketches: true}
		return &hllUniter{sketcher: unions, anyPrecision: anyPrecision}
	}
	return err
}

func bindTheta(merges bool) func(*binding) error {
	return func(b *binding) error {
		precision, err := b.takeSize(usualPrecision, sketch.LeastThetaPrecision, sketch.MostThetaPrecision)
		newSketch := func() sketch.Sketch { return sketch.NewTheta(precision) }
		b.sketchValues(newSketch)
		switch t := b.Args[0].Type; {
		case err != nil:
			return err
		case merges:
			return b.mergeSketches("theta_sketch_estimate", newSketch)
		case t.Kind.IsIntegral(), t.Kind.IsFloating(), t.Kind == schema.String, t.Kind == schema.Binary,
			t.Kind == schema.Array && (t.Element().Kind == schema.Int || t.Element().Kind == schema.Long):
			return nil
		default:
			return b.wrongType(b.Args[0], "an integer, a DOUBLE, a string, bytes or an array of integers")
		}
	}
}

func bindThetaIntersection(b *binding) error {
	return b.mergeSketches("theta_sketch_estimate", func() sketch.Sketch { return new(sketch.ThetaIntersection) })
}

func bindKLL(kind schema.Kind) func(*binding) error {
	return func(b *binding) error {
		size, err := b.takeSize(sketch.UsualKLLSize, sketch.LeastKLLSize, sketch.MostKLLSize)
		if err != nil {
			return err
		}
		b.sketchValues(func() sketch.Sketch { return sketch.NewKLL(kind, size) })
		given := b.Args[0].Type.Kind
		if given.IsNumeric() && (given > kind || given == schema.Decimal) {
			return b.wrongType(b.Args[0], kind.String())
		}
		return b.coerce(kind, kind.String())
	}
}

func bindKLLMerge(kind schema.Kind) func(*binding) error {
	return func(b *binding) error {
		size, err := b.takeSize(0, sketch.LeastKLLSize, sketch.MostKLLSize)
		if err != nil {
			return err
		}
		reader := "kll_sketch_get_n_" + strings.ToLower(kind.String())
		return b.mergeSketches(reader, func() sketch.Sketch { return sketch.NewKLL(kind, size) })
	}
}

func bindBitmap(b *binding) error {
	b.sketchValues(func() sketch.Sketch { return sketch.NewBitmap(false) })
	if err := b.coerce(schema.Long, "a position"); err != nil {
		return err
	}
	return b.guard(fmt.Sprintf("if(x < 0 OR x >= %d, raise_error('a position must come from bitmap_bit_position'), x)",
		sketch.BitmapBits))
}

func bindBitmaps(intersects bool) func(*binding) error {
	return func(b *binding) error {
		return b.mergeSketches("", func() sketch.Sketch { return sketch.NewBitmap(intersects) })
	}
}

// sketcher keeps a sketch for each group that has values.
type sketcher struct {
	cells[sketch.Sketch]
	newSketch     func() sketch.Sketch
	takesSketches bool
	held          int
	// err is set if a sketch that could be read alone could not be merged.
	err error
}

// change keeps the count of bytes true.
func (s *sketcher) change(group int32, v *column.Vector, row int, isSketch bool) {
	if s.cells[group] == nil {
		s.cells[group] = s.newSketch()
		s.held += s.cells[group].Size()
	}
	own := s.cells[group]
	s.held -= own.Size()
	if !isSketch {
		own.Add(v, row)
	} else if err := own.Merge(v.BytesAt(row)); err != nil {
		s.err = err
	}
	s.held += own.Size()
}

func (s *sketcher) add(groups, rows []int32, args []*column.Vector, _ int64) {
	for i, group := range groups {
		s.change(group, args[0], int(rows[i]), s.takesSketches)
	}
}

// stateType is empty for a group without values.
func (*sketcher) stateType() schema.Type { return schema.Of(schema.Binary) }

func (s *sketcher) merge(groups, rows []int32, states *column.Vector) {
	for i, group := range groups {
		if len(states.BytesAt(int(rows[i]))) > 0 {
			s.change(group, states, int(rows[i]), true)
		}
	}
}

func (s *sketcher) export(groups []int32, states *column.Vector) {
	for _, group := range groups {
		if own := s.cells[group]; own != nil {
			states.Bytes = append(states.Bytes, own.Bytes()...)
		}
		states.CloseBytes()
	}
}

func (s *sketcher) result(groups []int32, out *column.Vector) error {
	for _, group := range groups {
		own := s.cells[group]
		if own == nil {
			own = s.newSketch()
		}
		if stored := own.Bytes(); stored != nil {
			out.AppendBytes(stored)
		} else {
			out.AppendNull()
		}
	}
	return s.err
}

func (s *sketcher) bytes() int { return s.cells.bytes() + s.held }

// hllUniter also notes each group's precisions. They count only in the result, so that a query which fails
// for them can be mended and go on from its state.
type hllUniter struct {
	sketcher
	// precisions has a bit for each.
	precisions   cells[int64]
	anyPrecision bool
}

func (u *hllUniter) grow(n int) {
	u.sketcher.grow(n)
	u.precisions.grow(n)
}

func (u *hllUniter) add(groups, rows []int32, args []*column.Vector, first int64) {
	u.sketcher.add(groups, rows, args, first)
	for i, group := range groups {
		u.precisions[group] |= 1 << sketch.HLLPrecision(args[0].BytesAt(int(rows[i])))
	}
}

func (u *hllUniter) stateType() schema.Type {
	return schema.StructOf(field("sketch", u.sketcher.stateType()), field("precisions", longType))
}

func (u *hllUniter) merge(groups, rows []int32, states *column.Vector) {
	u.sketcher.merge(groups, rows, states.Children[0])
	for i, group := range groups {
		u.precisions[group] |= states.Children[1].Ints[rows[i]]
	}
}

func (u *hllUniter) export(groups []int32, states *column.Vector) {
	u.sketcher.export(groups, states.Children[0])
	for _, group := range groups {
		states.Children[1].AppendInt(u.precisions[group])
		states.CloseStruct()
	}
}

func (u *hllUniter) result(groups []int32, out *column.Vector) error {
	for _, group := range groups {
		if seen := u.precisions[group]; seen&(seen-1) != 0 && !u.anyPrecision {
			return sketch.ErrPrecisions
		}
	}
	return u.sketcher.result(groups, out)
}

func (u *hllUniter) bytes() int { return u.sketcher.bytes() + u.precisions.bytes() }

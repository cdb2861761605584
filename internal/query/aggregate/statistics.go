package aggregate

import (
	"math"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func statisticalFunctions() []function {
	ofPairs := func(name string, bind func(*binding) error, summary string) function {
		return function{names: names(name), parameters: "y, x", least: 2, most: 2, bind: bind, summary: summary}
	}
	regression := func(name, summary string) function {
		return ofPairs(name, bindStatistic(regressions[name]), summary)
	}
	return []function{
		{
			names: names("skewness"), parameters: "x", least: 1, most: 1, bind: bindShape(skewness),
			summary: "The population skewness; null if `x` is constant.",
		},
		{
			names: names("kurtosis"), parameters: "x", least: 1, most: 1, bind: bindShape(kurtosis),
			summary: "The population kurtosis, less 3; null if `x` is constant.",
		},
		ofPairs("regr_count", bindPairCount, "The number of rows where neither is null. Only those count in `regr_*`."),
		ofPairs("regr_avgx", bindPairMean(1), "The mean of `x`."),
		ofPairs("regr_avgy", bindPairMean(0), "The mean of `y`."),
		regression("regr_slope", "The slope of the line that fits best by least squares."),
		regression("regr_intercept", "That line's `y` where `x` is 0."),
		regression("regr_r2", "The share of the variance of `y` that the line explains."),
		regression("regr_sxx", "The sum of the squares of the distances of `x` from its mean."),
		regression("regr_syy", "The same for `y`."),
		regression("regr_sxy", "The sum of the products of the two distances."),
	}
}

// regressions take y first, so their x is the y of moments.
var regressions = map[string]statistic{
	"regr_slope":     func(m moments) (float64, bool) { return m.xy / m.yy, m.yy != 0 },
	"regr_intercept": func(m moments) (float64, bool) { return m.meanX - m.xy/m.yy*m.meanY, m.yy != 0 },
	"regr_r2":        determination,
	"regr_sxx":       func(m moments) (float64, bool) { return m.yy, m.n > 0 },
	"regr_syy":       func(m moments) (float64, bool) { return m.xx, m.n > 0 },
	"regr_sxy":       func(m moments) (float64, bool) { return m.xy, m.n > 0 },
}

// determination is null for a constant x, and else 1 for a constant y.
func determination(m moments) (float64, bool) {
	if m.xx == 0 {
		return 1, m.yy != 0
	}
	r, _ := correlation(m)
	return r * r, m.yy != 0
}

// wantNumbers reads strings as numbers, and leaves numbers as they are.
func (b *binding) wantNumbers() (err error) {
	for i, arg := range b.Args {
		if arg.Type.Kind.IsNumeric() {
			continue
		}
		if b.Args[i], err = b.binder.Coerce(arg, doubleType); err != nil {
			return b.wrongType(arg, "a number")
		}
	}
	return nil
}

func bindPairCount(b *binding) error {
	b.name = "count"
	if err := b.wantNumbers(); err != nil {
		return err
	}
	return bindCount(b)
}

// bindPairMean makes avg of one argument, where the other is not null.
func bindPairMean(arg int) func(*binding) error {
	return func(b *binding) error {
		if b.distinct {
			return b.errorf("with DISTINCT is not supported: select the distinct pairs in a subquery")
		}
		if err := b.wantNumbers(); err != nil {
			return err
		}
		value := b.Args[arg]
		paired, err := b.binder.Apply(value.Pos, "nvl2", b.Args[1-arg], value, expr.NullOf(value.Type, value.Pos))
		if err != nil {
			return err
		}
		b.name, b.Args = "avg", []*expr.Node{paired}
		return bindSum(true, false)(b)
	}
}

// shape is a running mean, and the sums of the second, third and fourth powers of the distances from it.
type shape struct{ n, mean, m2, m3, m4 float64 }

func (a *shape) merge(b shape) {
	if a.n == 0 {
		*a = b
		return
	}
	if b.n == 0 {
		return
	}
	n, distance := a.n+b.n, b.mean-a.mean
	share, pairs := distance/n, a.n*b.n
	a.m4 += b.m4 + share*share*share*distance*pairs*(a.n*a.n-pairs+b.n*b.n) +
		6*share*share*(a.n*a.n*b.m2+b.n*b.n*a.m2) + 4*share*(a.n*b.m3-b.n*a.m3)
	a.m3 += b.m3 + share*share*distance*pairs*(a.n-b.n) + 3*share*(a.n*b.m2-b.n*a.m2)
	a.m2 += b.m2 + share*distance*pairs
	a.n, a.mean = n, a.mean+share*b.n
}

func skewness(s shape) float64 { return math.Sqrt(s.n) * s.m3 / math.Sqrt(s.m2*s.m2*s.m2) }

func kurtosis(s shape) float64 { return s.n*s.m4/(s.m2*s.m2) - 3 }

func bindShape(measure func(shape) float64) func(*binding) error {
	return func(b *binding) error {
		b.Type, b.newAccumulator = doubleType, func() accumulator { return &shapeKeeper{measure: measure} }
		return b.coerce(schema.Double, "a number")
	}
}

type shapeKeeper struct {
	cells[shape]
	measure func(shape) float64
}

func (k *shapeKeeper) add(groups, rows []int32, args []*column.Vector, _ int64) {
	for i, group := range groups {
		value := args[0].Floats[rows[i]]
		// This is NaN for a value that is not finite, as the result must be.
		k.cells[group].merge(shape{n: 1, mean: value, m2: value * 0})
	}
}

func (*shapeKeeper) stateType() schema.Type {
	var fields []schema.Field
	for _, name := range []string{"n", "mean", "m2", "m3", "m4"} {
		fields = append(fields, field(name, doubleType))
	}
	return schema.StructOf(fields...)
}

func (k *shapeKeeper) merge(groups, rows []int32, states *column.Vector) {
	for i, group := range groups {
		at := func(part int) float64 { return states.Children[part].Floats[rows[i]] }
		k.cells[group].merge(shape{at(0), at(1), at(2), at(3), at(4)})
	}
}

func (k *shapeKeeper) export(groups []int32, states *column.Vector) {
	for _, group := range groups {
		s := k.cells[group]
		for part, value := range [...]float64{s.n, s.mean, s.m2, s.m3, s.m4} {
			states.Children[part].AppendFloat(value)
		}
		states.CloseStruct()
	}
}

func (k *shapeKeeper) result(groups []int32, out *column.Vector) error {
	for _, group := range groups {
		if s := k.cells[group]; s.m2 == 0 {
			out.AppendNull()
		} else {
			out.AppendFloat(k.measure(s))
		}
	}
	return nil
}

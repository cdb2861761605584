package aggregate

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

type function struct {
	// names are the function's own, then its aliases.
	names            []string
	parameters       string
	least, most      int
	summary          string
	bind             func(*binding) error
	takesIgnoreNulls bool
}

func (f *function) signature() string { return f.names[0] + "(" + f.parameters + ")" }

func names(all ...string) []string { return all }

var catalog = slices.Concat(commonFunctions, frequencyFunctions(), statisticalFunctions(), sketchFunctions())

var commonFunctions = []function{
	{
		names: names("count"), parameters: "* or x, …", least: 0, most: math.MaxInt,
		bind:    bindCount,
		summary: "The number of rows, or of rows where no argument is null.",
	},
	{
		names: names("count_if"), parameters: "condition", least: 1, most: 1,
		bind:    bindCountIf,
		summary: "The number of rows where the condition is true.",
	},
	{
		names: names("sum"), parameters: "x", least: 1, most: 1,
		bind:    bindSum(false, false),
		summary: "The total. Integers give BIGINT, and decimals gain ten digits.",
	},
	{
		names: names("try_sum"), parameters: "x", least: 1, most: 1,
		bind:    bindSum(false, true),
		summary: "As `sum`, but null where the total overflows.",
	},
	{
		names: names("avg", "mean"), parameters: "x", least: 1, most: 1,
		bind:    bindSum(true, false),
		summary: "The mean. Decimals gain four places, and other numbers give DOUBLE.",
	},
	{
		names: names("try_avg"), parameters: "x", least: 1, most: 1,
		bind:    bindSum(true, true),
		summary: "As `avg`, but null where the mean overflows.",
	},
	{
		names: names("min"), parameters: "x", least: 1, most: 1,
		bind:    bindExtreme(foldMin, -1),
		summary: "The least value.",
	},
	{
		names: names("max"), parameters: "x", least: 1, most: 1,
		bind:    bindExtreme(foldMax, 1),
		summary: "The greatest value.",
	},
	{
		names: names("min_by"), parameters: "x, y", least: 2, most: 2,
		bind:    bindExtremeBy(-1),
		summary: "`x` of the row with the least `y`; of the later row in a tie.",
	},
	{
		names: names("max_by"), parameters: "x, y", least: 2, most: 2,
		bind:    bindExtremeBy(1),
		summary: "`x` of the row with the greatest `y`; of the later row in a tie.",
	},
	{
		names: names("first", "first_value", "any_value"), parameters: "x[, ignore_nulls]", least: 1, most: 2,
		bind: bindByPosition(false), takesIgnoreNulls: true,
		summary: "The first value in source order.",
	},
	{
		names: names("last", "last_value"), parameters: "x[, ignore_nulls]", least: 1, most: 2,
		bind: bindByPosition(true), takesIgnoreNulls: true,
		summary: "The last value in source order.",
	},
	{
		names: names("bool_and", "every"), parameters: "condition", least: 1, most: 1,
		bind:    bindLogic(foldAnd),
		summary: "Whether the condition holds in all rows.",
	},
	{
		names: names("bool_or", "any", "some"), parameters: "condition", least: 1, most: 1,
		bind:    bindLogic(foldOr),
		summary: "Whether the condition holds in any row.",
	},
	{
		names: names("bit_and"), parameters: "n", least: 1, most: 1,
		bind:    bindBits(foldAnd),
		summary: "The bits set in every value.",
	},
	{
		names: names("bit_or"), parameters: "n", least: 1, most: 1,
		bind:    bindBits(foldOr),
		summary: "The bits set in any value.",
	},
	{
		names: names("bit_xor"), parameters: "n", least: 1, most: 1,
		bind:    bindBits(foldXor),
		summary: "The bits set in an odd number of values.",
	},
	{
		names: names("stddev", "stddev_samp", "std"), parameters: "x", least: 1, most: 1,
		bind:    bindStatistic(sampleDeviation),
		summary: "The sample standard deviation.",
	},
	{
		names: names("stddev_pop"), parameters: "x", least: 1, most: 1,
		bind:    bindStatistic(populationDeviation),
		summary: "The population standard deviation.",
	},
	{
		names: names("variance", "var_samp"), parameters: "x", least: 1, most: 1,
		bind:    bindStatistic(sampleCovariance),
		summary: "The sample variance.",
	},
	{
		names: names("var_pop"), parameters: "x", least: 1, most: 1,
		bind:    bindStatistic(populationCovariance),
		summary: "The population variance.",
	},
	{
		names: names("covar_samp"), parameters: "x, y", least: 2, most: 2,
		bind:    bindStatistic(sampleCovariance),
		summary: "The sample covariance.",
	},
	{
		names: names("covar_pop"), parameters: "x, y", least: 2, most: 2,
		bind:    bindStatistic(populationCovariance),
		summary: "The population covariance.",
	},
	{
		names: names("corr"), parameters: "x, y", least: 2, most: 2,
		bind:    bindStatistic(correlation),
		summary: "Pearson's correlation; null if either argument is constant.",
	},
	{
		names: names("collect_list", "array_agg"), parameters: "x", least: 1, most: 1,
		bind:    bindCollect(false),
		summary: "The values that are not null, in source order.",
	},
	{
		names: names("collect_set"), parameters: "x", least: 1, most: 1,
		bind:    bindCollect(true),
		summary: "The distinct values that are not null, in order of first appearance.",
	},
	{
		names: names("listagg", "string_agg"), parameters: "x[, separator]", least: 1, most: math.MaxInt,
		bind:    bindListAgg,
		summary: "The values that are not null as one text, in source order or `WITHIN GROUP (ORDER BY …)`.",
	},
	{
		names: names("approx_count_distinct"), parameters: "x[, relative_sd]", least: 1, most: 2,
		bind:    bindCardinality,
		summary: "An estimate of the number of distinct values, with a standard error of `relative_sd` (0.05).",
	},
	{
		names: names("percentile_approx", "approx_percentile"), parameters: "x, fraction or array[, accuracy]",
		least: 2, most: 3,
		bind:    bindApproxPercentile,
		summary: "A value whose rank is within 1/`accuracy` (10,000) of the fraction.",
	},
	{
		names: names("percentile"), parameters: "x, fraction or array", least: 2, most: 2,
		bind: bindPercentile(interpolated),
		summary: "The exact percentile, interpolated, as is `percentile_cont(fraction) WITHIN GROUP (ORDER BY x)`. " +
			"It keeps every value.",
	},
	{
		names: names("percentile_disc"), parameters: "fraction) WITHIN GROUP (ORDER BY x", least: 2, most: 2,
		bind:    bindPercentile(discrete),
		summary: "The first value that has at least the fraction of the values up to it. It keeps every value.",
	},
	{
		names: names("median"), parameters: "x", least: 1, most: 1,
		bind:    bindPercentile(interpolated),
		summary: "The exact median, interpolated. It keeps every value.",
	},
}

func bindCount(b *binding) error {
	// count(1) is count(*), also to a checkpoint.
	if len(b.Args) == 1 && !b.distinct {
		value, ok := b.Args[0].Constant()
		if ok && !value.IsNull(0) {
			b.Args = nil
		}
	}
	if len(b.Args) == 0 && b.distinct {
		return b.errorf("with DISTINCT needs its columns named")
	}
	b.Type, b.newAccumulator = longType, func() accumulator { return new(counter) }
	return nil
}

func bindCountIf(b *binding) (err error) {
	if err := b.coerce(schema.Boolean, "a condition"); err != nil {
		return err
	}
	condition := b.Args[0]
	if b.Filter != nil {
		condition, err = b.binder.Apply(condition.Pos, "and", b.Filter, condition)
		if err != nil {
			return err
		}
	}
	b.name, b.Filter = "count", condition
	if !b.distinct {
		b.Args = nil
	}
	return bindCount(b)
}

func bindSum(average, try bool) func(*binding) error {
	return func(b *binding) (err error) {
		input := b.Args[0].Type
		b.name, b.try = strings.TrimPrefix(b.name, "try_"), try
		switch {
		case input.Kind == schema.Decimal && average:
			precision, scale := input.Precision+4, input.Scale+4
			b.Type = schema.DecimalOf(min(precision, schema.MaxPrecision), min(scale, schema.MaxPrecision))
		case input.Kind == schema.Decimal:
			b.Type = schema.DecimalOf(min(input.Precision+10, schema.MaxPrecision), input.Scale)
		case input.Kind.IsIntegral() && average:
			b.Type = doubleType
		case input.Kind.IsIntegral():
			b.Type = longType
		case input.Kind.IsInterval() && average:
			b.Type = schema.Of(input.Kind)
		case input.Kind.IsInterval():
			b.Type = input
		default:
			b.Type, b.newAccumulator = doubleType, func() accumulator { return &floatSummer{average: average} }
			if input.Kind == schema.Timestamp {
				b.Args[0], err = b.binder.Cast(b.Args[0], doubleType)
				return err
			}
			return b.coerce(schema.Double, "a number")
		}
		b.newAccumulator = func() accumulator { return &exactSummer{input: input, average: average, try: try} }
		return nil
	}
}

func (b *binding) fold(operation foldOperation) {
	input := b.Args[0].Type
	b.Type, b.newAccumulator = input, func() accumulator { return &folder{operation: operation, input: input} }
}

func (b *binding) pick(direction int, later bool) {
	fields := b.argFields()
	b.Type, b.newAccumulator = b.Args[0].Type, func() accumulator { return newPicker(direction, later, fields) }
}

func bindExtreme(operation foldOperation, direction int) func(*binding) error {
	return func(b *binding) error {
		layout := column.LayoutOf(b.Args[0].Type.Kind)
		if layout == column.IntLayout || layout == column.FloatLayout {
			b.fold(operation)
		} else {
			b.pick(direction, false)
		}
		return b.wantComparable(b.Args[0])
	}
}

func bindExtremeBy(direction int) func(*binding) error {
	return func(b *binding) error {
		b.nullableArgs = 1
		b.pick(direction, true)
		return b.wantComparable(b.Args[1])
	}
}

func bindByPosition(later bool) func(*binding) error {
	return func(b *binding) error {
		ignoreNulls := b.written.IgnoreNulls
		if len(b.Args) == 2 {
			option, err := b.takeOption(schema.Of(schema.Boolean))
			if err != nil {
				return err
			}
			ignoreNulls = ignoreNulls || option.IsTrue(0)
		}
		if ignoreNulls {
			b.options = []string{"true"}
		} else {
			b.nullableArgs = 1
		}
		b.pick(0, later)
		return nil
	}
}

func bindLogic(operation foldOperation) func(*binding) error {
	return func(b *binding) error {
		err := b.coerce(schema.Boolean, "a condition")
		b.fold(operation)
		return err
	}
}

func bindBits(operation foldOperation) func(*binding) error {
	return func(b *binding) error {
		if b.Args[0].Type.Kind == schema.Null {
			if err := b.coerce(schema.Int, "an integer"); err != nil {
				return err
			}
		}
		if !b.Args[0].Type.Kind.IsIntegral() {
			return b.wrongType(b.Args[0], "an integer")
		}
		b.fold(operation)
		return nil
	}
}

func bindStatistic(s statistic) func(*binding) error {
	return func(b *binding) error {
		b.Type, b.newAccumulator = doubleType, func() accumulator { return &momentKeeper{statistic: s} }
		return b.coerce(schema.Double, "a number")
	}
}

func bindCollect(distinct bool) func(*binding) error {
	return func(b *binding) error {
		fields := b.argFields()
		b.Type = schema.ArrayOf(b.Args[0].Type)
		b.newAccumulator = func() accumulator { return newCollector(fields, distinct, finishList) }
		if distinct {
			return b.wantComparable(b.Args[0])
		}
		return nil
	}
}

func bindCardinality(b *binding) error {
	const coarsest, finest = 4, 18
	deviation := 0.05
	if len(b.Args) == 2 {
		option, err := b.takeOption(doubleType)
		if err != nil {
			return err
		}
		deviation = option.Floats[0]
	}
	precision := math.Ceil(2 * math.Log2(1.106/deviation))
	if math.IsNaN(precision) || precision < coarsest || precision > finest {
		return b.errorf("takes a relative_sd from 0.0022 to 0.39; for an exact answer use count(DISTINCT …)")
	}
	b.options = []string{formatFloat(deviation)}
	b.Type, b.newAccumulator = longType, func() accumulator { return &cardinalitySketcher{precision: int(precision)} }
	return b.wantComparable(b.Args[0])
}

func formatFloat(f float64) string { return strconv.FormatFloat(f, 'g', -1, 64) }

// takeFractions takes a percentile's second argument, and sets the result to one value or an array.
func (b *binding) takeFractions(result schema.Type) ([]float64, error) {
	wanted := doubleType
	b.Type = result
	if b.Args[1].Type.Kind == schema.Array {
		wanted = schema.ArrayOf(doubleType)
		b.Type = schema.ArrayOf(result)
	}
	option, err := b.takeOption(wanted)
	if err != nil {
		return nil, err
	}
	if wanted.Kind == schema.Array {
		option = option.Children[0]
	}
	for i, fraction := range option.Floats {
		if option.IsNull(i) || math.IsNaN(fraction) || fraction < 0 || fraction > 1 {
			return nil, b.errorf("takes fractions from 0 to 1, such as 0.95 for the 95th percentile")
		}
		b.options = append(b.options, formatFloat(fraction))
	}
	return slices.Clone(option.Floats), nil
}

func bindApproxPercentile(b *binding) error {
	accuracy := int64(10_000)
	if len(b.Args) == 3 {
		option, err := b.takeOption(longType)
		if err != nil {
			return err
		}
		accuracy = option.Ints[0]
		if accuracy < 1 {
			return b.errorf("needs an accuracy of at least 1")
		}
	}
	input := b.Args[0].Type
	isTime := input.Kind >= schema.Date && input.Kind <= schema.YearMonthInterval && input.Kind != schema.Time
	if !input.Kind.IsNumeric() && !isTime {
		input = doubleType
	}
	fractions, err := b.takeFractions(input)
	if err != nil {
		return err
	}
	b.options = append(b.options, strconv.FormatInt(accuracy, 10))
	b.newAccumulator = func() accumulator { return &quantileSketcher{fractions: fractions, accuracy: accuracy} }
	if input.Kind == schema.Double {
		return b.coerce(schema.Double, "a number or a time")
	}
	return nil
}

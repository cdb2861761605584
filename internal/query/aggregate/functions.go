package aggregate

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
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

var catalog = []function{
	{names("count"), "* or x, …", 0, math.MaxInt, "The number of rows, or of rows where no argument is null.", bindCount, false},
	{names("count_if"), "condition", 1, 1, "The number of rows where the condition is true.", bindCountIf, false},
	{names("sum"), "x", 1, 1, "The total. Integers give BIGINT, and decimals gain ten digits.", bindSum(false, false), false},
	{names("try_sum"), "x", 1, 1, "As `sum`, but null where the total overflows.", bindSum(false, true), false},
	{names("avg", "mean"), "x", 1, 1, "The mean. Decimals gain four places, and other numbers give DOUBLE.", bindSum(true, false), false},
	{names("try_avg"), "x", 1, 1, "As `avg`, but null where the mean overflows.", bindSum(true, true), false},
	{names("min"), "x", 1, 1, "The least value.", bindExtreme(foldMin, -1), false},
	{names("max"), "x", 1, 1, "The greatest value.", bindExtreme(foldMax, 1), false},
	{names("min_by"), "x, y", 2, 2, "`x` of the row with the least `y`; of the later row in a tie.", bindExtremeBy(-1), false},
	{names("max_by"), "x, y", 2, 2, "`x` of the row with the greatest `y`; of the later row in a tie.", bindExtremeBy(1), false},
	{names("first", "first_value", "any_value"), "x[, ignore_nulls]", 1, 2, "The first value in source order.", bindByPlace(false), true},
	{names("last", "last_value"), "x[, ignore_nulls]", 1, 2, "The last value in source order.", bindByPlace(true), true},
	{names("bool_and", "every"), "condition", 1, 1, "Whether the condition holds in all rows.", bindLogic(foldAnd), false},
	{names("bool_or", "any", "some"), "condition", 1, 1, "Whether the condition holds in any row.", bindLogic(foldOr), false},
	{names("bit_and"), "n", 1, 1, "The bits set in every value.", bindBits(foldAnd), false},
	{names("bit_or"), "n", 1, 1, "The bits set in any value.", bindBits(foldOr), false},
	{names("bit_xor"), "n", 1, 1, "The bits set in an odd number of values.", bindBits(foldXor), false},
	{names("stddev", "stddev_samp", "std"), "x", 1, 1, "The sample standard deviation.", bindStatistic(sampleDeviation), false},
	{names("stddev_pop"), "x", 1, 1, "The population standard deviation.", bindStatistic(populationDeviation), false},
	{names("variance", "var_samp"), "x", 1, 1, "The sample variance.", bindStatistic(sampleCovariance), false},
	{names("var_pop"), "x", 1, 1, "The population variance.", bindStatistic(populationCovariance), false},
	{names("covar_samp"), "x, y", 2, 2, "The sample covariance.", bindStatistic(sampleCovariance), false},
	{names("covar_pop"), "x, y", 2, 2, "The population covariance.", bindStatistic(populationCovariance), false},
	{names("corr"), "x, y", 2, 2, "Pearson's correlation; null if either argument is constant.", bindStatistic(correlation), false},
	{names("collect_list", "array_agg"), "x", 1, 1, "The values that are not null, in source order.", bindCollect(false), false},
	{names("collect_set"), "x", 1, 1, "The distinct values that are not null, in order of first appearance.", bindCollect(true), false},
	{names("listagg", "string_agg"), "x[, separator]", 1, 2, "The values that are not null as one text, in source order.", bindListAgg, false},
	{names("approx_count_distinct"), "x[, relative_sd]", 1, 2, "An estimate of the number of distinct values, with a standard error of `relative_sd` (0.05).", bindCardinality, false},
	{names("percentile_approx", "approx_percentile"), "x, fraction or array[, accuracy]", 2, 3, "A value whose rank is within 1/`accuracy` (10,000) of the fraction.", bindApproxPercentile, false},
	{names("percentile"), "x, fraction or array", 2, 2, "The exact percentile, interpolated, as is `percentile_cont(fraction) WITHIN GROUP (ORDER BY x)`. It keeps every value.", bindPercentile, false},
	{names("median"), "x", 1, 1, "The exact median, interpolated. It keeps every value.", bindPercentile, false},
}

func bindCount(b *binding) error {
	// count(1) is count(*), also to a checkpoint.
	if len(b.Args) == 1 && !b.distinct {
		if value, ok := b.Args[0].Constant(); ok && !value.IsNull(0) {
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
		if condition, err = b.binder.Apply(condition.Pos, "and", b.Filter, condition); err != nil {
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
			b.Type = schema.DecimalOf(min(input.Precision+4, schema.MaxPrecision), min(input.Scale+4, schema.MaxPrecision))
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
		if layout := column.LayoutOf(b.Args[0].Type.Kind); layout == column.IntLayout || layout == column.FloatLayout {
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

func bindByPlace(later bool) func(*binding) error {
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

func bindListAgg(b *binding) error {
	if b.Args[0].Type.Kind == schema.Binary {
		return b.errorf("of BINARY is not supported: CAST it to STRING, or use base64")
	}
	var separator []byte
	if len(b.Args) == 2 {
		option, err := b.takeOption(schema.Of(schema.String))
		if err != nil {
			return err
		}
		separator = render.AppendValidUTF8(nil, option.BytesAt(0))
	}
	if err := b.coerce(schema.String, "text"); err != nil {
		return err
	}
	fields := b.argFields()
	b.Type, b.newAccumulator = b.Args[0].Type, func() accumulator { return newCollector(fields, false, finishJoined(separator)) }
	return nil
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
		wanted, b.Type = schema.ArrayOf(doubleType), schema.ArrayOf(result)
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
		if accuracy = option.Ints[0]; accuracy < 1 {
			return b.errorf("needs an accuracy of at least 1")
		}
	}
	input := b.Args[0].Type
	isTime := input.Kind >= schema.Date && input.Kind <= schema.YearMonthInterval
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

func bindPercentile(b *binding) (err error) {
	if b.Args[0].Type.Kind.IsInterval() {
		return b.errorf("of an interval is not supported: use percentile_approx, or CAST the interval to BIGINT")
	}
	fractions := []float64{0.5}
	b.Type = doubleType
	if len(b.Args) == 2 {
		if fractions, err = b.takeFractions(doubleType); err != nil {
			return err
		}
	}
	fields := []schema.Field{field("arg0", doubleType)}
	b.newAccumulator = func() accumulator { return newCollector(fields, false, finishPercentile(fractions)) }
	return b.coerce(schema.Double, "a number")
}

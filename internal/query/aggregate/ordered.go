package aggregate

import (
	"math"
	"slices"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// The parser puts the expressions of WITHIN GROUP (ORDER BY …) among a call's arguments: first for mode and the
// percentiles, and last for listagg.

// noteOrder tells calls apart by the directions of their keys.
func (b *binding) noteOrder() {
	for _, key := range b.written.Order {
		direction := "ASC"
		if key.Descending {
			direction = "DESC"
		}
		if key.Descending == key.NullsFirst {
			direction += " with nulls at the other end"
		}
		b.finishing = append(b.finishing, direction)
	}
}

func (b *binding) isDescending() bool {
	return len(b.written.Order) > 0 && b.written.Order[0].Descending
}

func bindListAgg(b *binding) error {
	order := b.written.Order
	keys := slices.Clone(b.Args[len(b.Args)-len(order):])
	b.Args = b.Args[:len(b.Args)-len(order)]
	if len(b.Args) < 1 || len(b.Args) > 2 {
		return b.errorf("is called with %d arguments; write listagg(x[, separator])", len(b.Args))
	}
	if b.distinct && slices.ContainsFunc(keys, func(key *expr.Node) bool { return !expr.Equal(key, b.Args[0]) }) {
		return b.errorf("with DISTINCT can be ordered only by its own value")
	}
	separator, err := b.takeSeparator()
	if err != nil {
		return err
	}
	// Only leading arguments may be null, so the keys go first.
	b.Type, b.Args, b.nullableArgs = b.Args[0].Type, append(slices.Clip(keys), b.Args[0]), len(keys)
	fields, join := b.argFields(), finishJoined(separator)
	finish := func(held []*column.Vector, rows []int32, out *column.Vector) error {
		slices.SortStableFunc(rows, func(a, b int32) int {
			for i, key := range order {
				if found := compareBy(held[i], int(a), int(b), key.Descending, key.NullsFirst); found != 0 {
					return found
				}
			}
			return 0
		})
		return join(held[len(order):], rows, out)
	}
	b.newAccumulator = func() accumulator { return newCollector(fields, false, finish) }
	return b.wantComparable(keys...)
}

// takeSeparator also makes the value text, unless it is bytes.
func (b *binding) takeSeparator() (separator []byte, err error) {
	t := schema.Of(schema.String)
	if b.Args[0].Type.Kind == schema.Binary {
		t = b.Args[0].Type
	}
	if len(b.Args) == 2 && b.Args[1].IsNull() {
		b.Args = b.Args[:1]
	}
	if len(b.Args) == 2 {
		b.finishing = []string{b.Args[1].String()}
		option, err := b.takeOption(t)
		if err != nil {
			return nil, err
		}
		separator = option.BytesAt(0)
	}
	if t.Kind == schema.String {
		separator = render.AppendValidUTF8(nil, separator)
	}
	return separator, b.coerce(t.Kind, "text")
}

func compareBy(v *column.Vector, a, b int, descending, nullsFirst bool) int {
	if v.IsNull(a) || v.IsNull(b) {
		descending = !nullsFirst
	}
	if descending {
		a, b = b, a
	}
	return column.Compare(v, a, v, b)
}

// quantileRule picks or computes a quantile of values that are in order.
type quantileRule func(values []float64, fraction float64) float64

// interpolated lies between the two nearest values.
func interpolated(values []float64, fraction float64) float64 {
	position := fraction * float64(len(values)-1)
	below := int(position)
	if float64(below) == position || values[below] == values[below+1] {
		return values[below]
	}
	return (float64(below+1)-position)*values[below] + (position-float64(below))*values[below+1]
}

// discrete is the first value that has at least the fraction of the values up to it.
func discrete(values []float64, fraction float64) float64 {
	return values[max(int(math.Ceil(fraction*float64(len(values))))-1, 0)]
}

func bindPercentile(rule quantileRule) func(*binding) error {
	return func(b *binding) (err error) {
		b.Type = doubleType
		if kind := b.Args[0].Type.Kind; kind.IsInterval() {
			b.Type = schema.Of(kind)
		}
		fractions := []float64{0.5}
		isInterval := b.Type.Kind.IsInterval()
		if len(b.Args) == 2 {
			if fractions, err = b.takeFractions(b.Type); err != nil {
				return err
			}
		}
		if !isInterval {
			err = b.coerce(schema.Double, "a number")
		}
		fields := b.argFields()
		finish := finishPercentile(rule, fractions, b.isDescending())
		b.newAccumulator = func() accumulator { return newCollector(fields, false, finish) }
		return err
	}
}

func finishPercentile(rule quantileRule, fractions []float64, descending bool) finisher {
	return func(held []*column.Vector, rows []int32, out *column.Vector) error {
		values := make([]float64, len(rows))
		for i, row := range rows {
			values[i] = asFloat(held[0], int(row))
		}
		slices.SortFunc(values, column.CompareFloats)
		if descending {
			slices.Reverse(values)
		}
		appendQuantiles(out, len(values) == 0, fractions, func(fraction float64, out *column.Vector) {
			appendFromFloat(out, rule(values, fraction))
		})
		return nil
	}
}

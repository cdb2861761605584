package deltaschema

import (
	"math"
	"slices"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// Extent is what the log promises about one column of one file.
type Extent struct {
	// Low and High hold a row each, or are nil where nothing is known.
	Low, High                 *column.Vector
	MayHaveNull, MayHaveValue bool
}

// Overlaps reports whether the file may hold a value from row first to row last of values.
func (e Extent) Overlaps(values *column.Vector, first, last int) bool {
	return e.MayHaveValue && (e.Low == nil || column.Compare(e.Low, 0, values, last) <= 0) &&
		(e.High == nil || column.Compare(e.High, 0, values, first) >= 0)
}

// ExtentFunc finds an Extent from the partition values and statistics of an add action.
type ExtentFunc func(partitionValues map[string]string, stats string) Extent

// ExtentOf returns the ExtentFunc for a column or struct field, given as its place at each depth.
func (l *Layout) ExtentOf(path []int) ExtentFunc {
	field, key := schema.Field{Type: schema.StructOf(l.Physical...)}, ""
	for _, place := range path {
		field = field.Type.Fields[place]
		key += "." + gjson.Escape(field.Name)
	}
	if slices.Contains(l.Partitions, path[0]) {
		return func(partitionValues map[string]string, _ string) Extent {
			value, text := column.New(field.Type), partitionValues[field.Name]
			if text == "" || !AppendValue(value, text) {
				return Extent{MayHaveNull: true, MayHaveValue: text != ""}
			}
			return Extent{Low: value, High: value, MayHaveValue: true}
		}
	}
	return func(_ map[string]string, stats string) Extent {
		extent := Extent{MayHaveNull: true, MayHaveValue: true}
		if nulls := gjson.Get(stats, "nullCount"+key); nulls.Type == gjson.Number {
			rows, known := Rows(stats)
			extent.MayHaveNull, extent.MayHaveValue = nulls.Int() != 0, !known || nulls.Int() != rows
		}
		if hasSoundBounds(field.Type) {
			extent.Low = parseBound(field.Type, gjson.Get(stats, "minValues"+key))
			extent.High = loosen(parseBound(field.Type, gjson.Get(stats, "maxValues"+key)))
		}
		return extent
	}
}

// Rows returns the number of rows that a file's statistics give, deleted ones included.
func Rows(stats string) (rows int64, known bool) {
	count := gjson.Get(stats, "numRecords")
	return count.Int(), count.Type == gjson.Number
}

// hasSoundBounds is false for floats, whose bounds may leave out NaN, and for
// decimals too long to survive the writers that pass them through a float.
func hasSoundBounds(t schema.Type) bool {
	const floatDigits = 15
	return HasBounds(t) && !t.Kind.IsFloating() && t.Precision <= floatDigits
}

func parseBound(t schema.Type, value gjson.Result) *column.Vector {
	if bound := column.New(t); appendScalar(bound, value) {
		return bound
	}
	return nil
}

// loosen allows for the writers that cut an upper bound short.
func loosen(high *column.Vector) *column.Vector {
	switch {
	case high == nil:
	case high.Type.Kind == schema.String:
		high.Bytes = append(high.Bytes, 0xff)
		high.Offsets[1]++
	case high.Type.Kind == schema.Timestamp || high.Type.Kind == schema.TimestampNTZ:
		high.Ints[0] = min(high.Ints[0], math.MaxInt64-datetime.MicrosPerMilli) + datetime.MicrosPerMilli
	}
	return high
}

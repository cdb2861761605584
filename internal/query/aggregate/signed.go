package aggregate

import (
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Where rows can be taken back, a call either has a Total, or is computed anew from the values that its group has.

// Total is one group's running value, from which rows can be subtracted exactly.
type Total interface {
	// Load replaces the value with one that Append wrote. Nil stands for no rows.
	Load(stored []byte)
	// Add folds in a row of the call's Args so many times. The count is negative to take it back.
	Add(args []*column.Vector, row int, count int64)
	Append(dst []byte) []byte
	// Result appends the call's value.
	Result(out *column.Vector) error
}

// NewTotal returns nil if the call has none. For a call that IsDistinct, add each value once.
func (c *Call) NewTotal() Total {
	switch c.name {
	case "count":
		return new(countTotal)
	case "sum", "avg":
		input, average := c.Args[0].Type, c.name == "avg"
		if input.Kind == schema.Double {
			return &floatTotal{average: average}
		}
		return &exactTotal{exactSummer{cells: make(cells[exactSum], 1), input: input, average: average, try: c.try}}
	}
	if statistic := statistics[c.name]; statistic != nil {
		return &momentTotal{statistic: statistic}
	}
	return nil
}

var statistics = map[string]statistic{
	"stddev": sampleDeviation, "stddev_pop": populationDeviation, "corr": correlation,
	"variance": sampleCovariance, "var_pop": populationCovariance,
	"covar_samp": sampleCovariance, "covar_pop": populationCovariance,
}

// IsDistinct reports whether the call was written with DISTINCT.
func (c *Call) IsDistinct() bool { return c.distinct }

// NeedsValues reports whether a group must keep the call's distinct arguments, for rows to be taken back.
func (c *Call) NeedsValues() bool { return c.distinct || c.NewTotal() == nil }

// Counts reports whether a row of the call's Inputs counts in it.
func (c *Call) Counts(inputs []*column.Vector, row int) bool {
	if c.Filter != nil && !inputs[len(c.Args)].IsTrue(row) {
		return false
	}
	for _, arg := range inputs[c.nullableArgs:len(c.Args)] {
		if arg.IsNull(row) {
			return false
		}
	}
	return true
}

// Extreme is -1 if only the row whose last argument is least decides the call's value, 1 if only that
// where it is greatest does, and otherwise 0.
func (c *Call) Extreme() int {
	switch c.name {
	case "min", "min_by", "bool_and":
		return -1
	case "max", "max_by", "bool_or":
		return 1
	default:
		return 0
	}
}

// Direction is 1 if adding rows never lowers the call's value, -1 if it never raises it, and otherwise 0.
func (c *Call) Direction() int {
	switch c.name {
	case "count", "max":
		return 1
	case "min":
		return -1
	default:
		return 0
	}
}

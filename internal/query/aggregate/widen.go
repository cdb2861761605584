package aggregate

import (
	"math/big"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// HoldsHashes reports whether the call's state holds hashes of its values, which differ from one type to the next.
func (c *Call) HoldsHashes() bool {
	return c.name == "approx_count_distinct" || c.name == "hll_sketch_agg" || c.name == "theta_sketch_agg"
}

// WidenState returns states that the call exported over narrower values, as it would export them now.
func (c *Call) WidenState(states *column.Vector) *column.Vector {
	to := c.StateType()
	if _, isExact := c.newAccumulator().(*exactSummer); !isExact {
		return column.WidenNested(states, to)
	}
	return rescaleSums(states, to)
}

// rescaleSums multiplies all 192 bits of each sum.
func rescaleSums(states *column.Vector, to schema.Type) *column.Vector {
	lows, highs := states.Children[0], states.Children[1]
	digits := int64(to.Fields[0].Type.Scale - lows.Type.Scale)
	factor := new(big.Int).Exp(big.NewInt(10), big.NewInt(digits), nil)
	wordMask := new(big.Int).SetUint64(1<<64 - 1)
	word := func(n *big.Int, place uint) uint64 {
		shifted := new(big.Int).Rsh(n, 64*place)
		return shifted.And(shifted, wordMask).Uint64()
	}
	wide := column.New(to)
	for row := range states.Len {
		if states.IsNull(row) {
			wide.AppendNull()
			continue
		}
		sum := big.NewInt(highs.Ints[row])
		sum.Lsh(sum, 64).Add(sum, new(big.Int).SetUint64(uint64(lows.Decimals[row].HighBits())))
		sum.Lsh(sum, 64).Add(sum, new(big.Int).SetUint64(lows.Decimals[row].LowBits()))
		sum.Mul(sum, factor)
		wide.Children[0].AppendDecimal(decimal128.New(int64(word(sum, 1)), word(sum, 0)))
		wide.Children[1].AppendInt(int64(word(sum, 2)))
		wide.Children[2].AppendRow(states.Children[2], row)
		wide.CloseStruct()
	}
	return wide
}

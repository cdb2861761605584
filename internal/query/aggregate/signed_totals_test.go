package aggregate

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// churn adds each of the values some times, and then takes back the odd ones, through the stored form.
// It returns how many of each are left.
func churn(random *rand.Rand, total Total, values *column.Vector) []int64 {
	counts := make([]int64, values.Len)
	total.Load(nil)
	for row := range counts {
		counts[row] = 1 + random.Int64N(1<<uint(random.IntN(20)))
		total.Add([]*column.Vector{values}, row, counts[row])
	}
	for row := 1; row < values.Len; row += 2 {
		total.Load(total.Append(nil))
		total.Add([]*column.Vector{values}, row, -counts[row])
		counts[row] = 0
	}
	return counts
}

func TestASumOfDoublesIsTheNearestToTheExactOne(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		values, total, exact := column.New(doubleType), &floatTotal{}, new(big.Rat)
		for range 20 {
			values.AppendFloat(math.Ldexp(random.NormFloat64(), random.IntN(2050)-1074))
		}
		for row, count := range churn(random, total, values) {
			value := new(big.Rat).SetFloat64(values.Floats[row])
			exact.Add(exact, value.Mul(value, big.NewRat(count, 1)))
		}
		out := column.New(doubleType)
		if want, _ := exact.Float64(); total.Result(out) != nil || out.Floats[0] != want {
			t.Fatalf("got %v, want %v", out.Floats, want)
		}
	}
}

func TestASumOfDecimalsMayOverflowOnTheWay(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	wide := schema.DecimalOf(38, 0)
	for range 200 {
		values, exact := column.New(wide), new(big.Int)
		for row := range 20 {
			highBits := []uint{30, 62}[row%2]
			values.AppendDecimal(decimal128.New(random.Int64N(1<<highBits)-1<<(highBits-1), random.Uint64()))
		}
		total := &exactTotal{exactSummer{cells: make(cells[exactSum], 1), input: wide}}
		for row, count := range churn(random, total, values) {
			exact.Add(exact, new(big.Int).Mul(values.Decimals[row].BigInt(), big.NewInt(count)))
		}
		out := column.New(wide)
		if err := total.Result(out); err != nil || out.Decimals[0].BigInt().Cmp(exact) != 0 {
			t.Fatalf("got %v and %v, want %v", out.Decimals, err, exact)
		}
	}
}

func TestAVarianceFarFromZeroLosesNoDigits(t *testing.T) {
	values := column.New(doubleType)
	total := &momentTotal{statistic: sampleCovariance}
	for _, value := range []float64{1e15 + 1, 1e300, 1e15 + 3, math.NaN()} {
		values.AppendFloat(value)
	}
	total.Load(nil)
	for _, change := range [][2]int{{0, 1}, {1, 1}, {2, 1}, {3, 1}, {1, -1}, {3, -1}} {
		total.Add([]*column.Vector{values}, change[0], int64(change[1]))
		total.Load(total.Append(nil))
	}
	if out := column.New(doubleType); total.Result(out) != nil || out.Floats[0] != 2 {
		t.Errorf("got %v, want 2", out.Floats)
	}
}

package aggregate

import (
	"math"
	"math/bits"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/sparkhash"
)

// cardinalitySketcher is approx_count_distinct: a HyperLogLog sketch with Spark's hash and registers, so
// that its estimates are Spark's, which no library's are. A group without values has no registers.
type cardinalitySketcher struct {
	cells[[]uint8]
	// precision is how many bits of a hash choose its register.
	precision int
	hasher    sparkhash.Hasher
	held      int
}

func (c *cardinalitySketcher) registers(group int32) []uint8 {
	if c.cells[group] == nil {
		c.cells[group] = make([]uint8, 1<<c.precision)
		c.held += 1 << c.precision
	}
	return c.cells[group]
}

func (c *cardinalitySketcher) add(groups, rows []int32, args []*column.Vector, _ int64) {
	for i, group := range groups {
		hash := c.hasher.XXHash64(args[0], int(rows[i]), sparkhash.Seed)
		register := &c.registers(group)[hash>>(64-c.precision)]
		*register = max(*register, uint8(min(bits.LeadingZeros64(hash<<c.precision), 64-c.precision)+1))
	}
}

// stateType holds the registers, a byte each.
func (*cardinalitySketcher) stateType() schema.Type { return schema.Of(schema.Binary) }

func (c *cardinalitySketcher) merge(groups, rows []int32, states *column.Vector) {
	for i, group := range groups {
		stored := states.BytesAt(int(rows[i]))
		if len(stored) > 0 {
			registers := c.registers(group)
			for j, rank := range stored {
				registers[j] = max(registers[j], rank)
			}
		}
	}
}

func (c *cardinalitySketcher) export(groups []int32, states *column.Vector) {
	for _, group := range groups {
		states.AppendBytes(c.cells[group])
	}
}

func (c *cardinalitySketcher) result(groups []int32, out *column.Vector) error {
	for _, group := range groups {
		out.AppendInt(int64(math.Round(estimate(c.cells[group]))))
	}
	return nil
}

func (c *cardinalitySketcher) bytes() int { return c.cells.bytes() + c.held }

func estimate(registers []uint8) float64 {
	if registers == nil {
		return 0
	}
	m, empty, sum := float64(len(registers)), 0.0, 0.0
	for _, rank := range registers {
		sum += 1 / float64(uint64(1)<<rank)
		if rank == 0 {
			empty++
		}
	}
	scale := alpha(m) * m * m
	raw := scale / sum
	switch {
	case raw >= 5*m || empty == 0:
		return raw
	case raw <= 2.5*m:
		return m * math.Log(m/empty)
	default:
		// Here the raw estimate is a little high. Spark corrects it by measured tables, and this by Ertl's series.
		return scale / (sum - empty + m*sigma(empty/m))
	}
}

func alpha(m float64) float64 {
	switch m {
	case 16:
		return 0.673
	case 32:
		return 0.697
	case 64:
		return 0.709
	default:
		return 0.7213 / (1 + 1.079/m)
	}
}

// sigma is x + x² + 2x⁴ + 4x⁸ + …, for x below 1.
func sigma(x float64) float64 {
	sum := x
	for weight := 1.0; x > 1e-20; weight *= 2 {
		x *= x
		sum += weight * x
	}
	return sum
}

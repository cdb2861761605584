package aggregate

import (
	"github.com/axiomhq/hyperloglog"

	"lakehouse.example/ingest/internal/column"
	"lakehouse.example/ingest/internal/keytable"
	"lakehouse.example/ingest/internal/schema"
)

type cardinalitySketch struct {
	*hyperloglog.Sketch
	// size estimates the sketch's bytes, which the library does not tell.
	size int
}

// cardinalitySketcher is approx_count_distinct.
type cardinalitySketcher struct {
	cells[cardinalitySketch]
	precision uint8
	key       []byte
	held      int
	// err is a sketch that could not be stored or read back. It spoils the results.
	err error
}

// sketch returns a group's sketch, which is about to grow by some bytes.
func (c *cardinalitySketcher) sketch(group int32, growth int) *hyperloglog.Sketch {
	const emptySize = 256
	cell := &c.cells[group]
	if cell.Sketch == nil {
		cell.Sketch, _ = hyperloglog.NewSketch(c.precision, true) // The binder checked the precision.
		growth += emptySize
	}
	growth = min(growth, 1<<c.precision-cell.size)
	cell.size += growth
	c.held += growth
	return cell.Sketch
}

func (c *cardinalitySketcher) add(groups, rows []int32, args []*column.Vector, _ int64) {
	for i, group := range groups {
		c.key = args[0].AppendKey(c.key[:0], int(rows[i]))
		c.sketch(group, 4).InsertHash(keytable.Hash(c.key))
	}
}

// stateType is empty for a group without values.
func (*cardinalitySketcher) stateType() schema.Type { return schema.Of(schema.Binary) }

func (c *cardinalitySketcher) merge(groups, rows []int32, states *column.Vector) {
	for i, group := range groups {
		stored := states.BytesAt(int(rows[i]))
		if len(stored) == 0 {
			continue
		}
		var other hyperloglog.Sketch
		if err := other.UnmarshalBinary(stored); err != nil {
			c.err = err
		} else if err := c.sketch(group, len(stored)).Merge(&other); err != nil {
			c.err = err
		}
	}
}

func (c *cardinalitySketcher) export(groups []int32, states *column.Vector) {
	for _, group := range groups {
		if sketch := c.cells[group].Sketch; sketch != nil {
			states.Bytes, _ = sketch.AppendBinary(states.Bytes) // Only the interface that it meets can fail.
		}
		states.CloseBytes()
	}
}

func (c *cardinalitySketcher) result(groups []int32, out *column.Vector) error {
	for _, group := range groups {
		var estimate uint64
		if sketch := c.cells[group].Sketch; sketch != nil {
			estimate = sketch.Clone().Estimate() // Estimating rearranges a sketch.
		}
		out.AppendInt(int64(estimate))
	}
	return c.err
}

func (c *cardinalitySketcher) bytes() int { return c.cells.bytes() + c.held }

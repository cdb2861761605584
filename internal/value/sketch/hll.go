package sketch

import (
	"bytes"
	"errors"
	"math"

	"github.com/apache/datasketches-go/hll"

	"lakehouse.example/ingest/internal/value/column"
)

// The range of an HLL sketch's precision, which is the logarithm of its number of registers.
const (
	LeastHLLPrecision = 4
	MostHLLPrecision  = 21
)

// Places in a stored HLL sketch.
const (
	precisionAt = 3
	tableSizeAt = 4
	flagsAt     = 5
	modeAt      = 7
	registersAt = 40
)

// HLL counts distinct integers, strings or bytes.
type HLL struct {
	// union is nil until a sketch without a precision of its own is given one.
	union hll.Union
}

// NewHLL returns an empty sketch. With a precision of 0, it takes that of the first one that it merges.
func NewHLL(precision int) *HLL {
	if precision == 0 {
		return new(HLL)
	}
	return &HLL{must(hll.NewUnion(precision))}
}

// ErrPrecisions says that two HLL sketches differ where they must not.
var ErrPrecisions = errors.New("[HLL_UNION_DIFFERENT_LG_K] the sketches have different precisions; " +
	"pass true as the last argument to merge them at the lower")

// HLLPrecision returns that of a stored sketch which has been merged without an error.
func HLLPrecision(stored []byte) int { return int(stored[precisionAt]) }

// Add implements Sketch. The library fails only for a sketch that it has damaged itself.
func (h *HLL) Add(v *column.Vector, row int) {
	if v.Layout == column.BytesLayout {
		_ = h.union.UpdateSlice(v.BytesAt(row))
	} else {
		_ = h.union.UpdateInt64(v.Ints[row])
	}
}

// Merge implements Sketch. The result has the lower of two precisions.
func (h *HLL) Merge(stored []byte) error {
	return reading("HLL", func() error {
		precision := HLLPrecision(stored)
		if precision < LeastHLLPrecision || max(precision, int(stored[tableSizeAt])) > MostHLLPrecision {
			return errors.ErrUnsupported
		}
		if h.union == nil {
			h.union = must(hll.NewUnion(precision))
		}
		if hasRegisters(stored) && precision < h.union.GetLgConfigK() {
			own := h.Bytes()
			h.union = must(hll.NewUnion(precision))
			if err := h.mergeFolded(own); err != nil {
				return err
			}
		}
		return h.mergeFolded(stored)
	})
}

// hasRegisters is false while a sketch still lists its hashes, which suit any precision.
func hasRegisters(stored []byte) bool { return stored[modeAt]&3 == 2 }

// mergeFolded first lowers a sketch's precision to the union's, which the library cannot do.
func (h *HLL) mergeFolded(stored []byte) error {
	other := must(hll.NewHllSketchFromSlice(bytes.Clone(stored), true))
	precision := h.union.GetLgConfigK()
	if hasRegisters(stored) && HLLPrecision(stored) > precision {
		const isOutOfOrder, needsTotals = 16, 32
		wide := must(must(other.CopyAs(hll.TgtHllTypeHll8)).ToUpdatableSlice())
		folded := wide[:registersAt+1<<precision]
		for i, rank := range wide[len(folded):] {
			at := registersAt + i%(1<<precision)
			folded[at] = max(folded[at], rank)
		}
		folded[precisionAt], folded[flagsAt] = byte(precision), isOutOfOrder|needsTotals
		other = must(hll.NewHllSketchFromSlice(folded, true))
	}
	return h.union.UpdateSketch(other)
}

// Bytes implements Sketch.
func (h *HLL) Bytes() []byte {
	const usualPrecision = 12
	if h.union == nil {
		return NewHLL(usualPrecision).Bytes()
	}
	return must(h.union.ToUpdatableSlice())
}

// Size implements Sketch.
func (h *HLL) Size() int {
	if h.union == nil {
		return 0
	}
	return 200 + 2*h.union.GetUpdatableSerializationBytes()
}

// HLLEstimate returns the number of distinct values in a stored sketch.
func HLLEstimate(stored []byte) (count int64, err error) {
	h := NewHLL(0)
	if err := h.Merge(stored); err != nil {
		return 0, err
	}
	err = reading("HLL", func() error {
		estimate, err := must(h.union.GetResult(hll.TgtHllTypeHll8)).GetEstimate()
		count = int64(math.Round(estimate))
		return err
	})
	return count, err
}

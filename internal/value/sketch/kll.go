package sketch

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/datasketches-go/kll"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// The sizes of a KLL sketch.
const (
	LeastKLLSize = 8
	UsualKLLSize = 200
	MostKLLSize  = math.MaxUint16
)

// KLL estimates the quantiles of BIGINT, FLOAT or DOUBLE values.
type KLL interface {
	Sketch
	fmt.Stringer
	Count() int64
	// AppendQuantile adds the least value whose rank is at least the given one.
	AppendQuantile(out *column.Vector, rank float64) error
	// Rank returns the share of the values that are at most the given one.
	Rank(v *column.Vector, row int) (float64, error)
}

// NewKLL returns an empty sketch. With a size of 0, it takes that of the first one that it merges.
func NewKLL(kind schema.Kind, size int) KLL {
	switch kind {
	case schema.Float:
		return newQuantiles[float32](size)
	case schema.Double:
		return newQuantiles[float64](size)
	default:
		return newQuantiles[int64](size)
	}
}

type number interface{ int64 | float32 | float64 }

type quantiles[T number] struct {
	items   *kll.ItemsSketch[T]
	hasSize bool
}

func newQuantiles[T number](size int) *quantiles[T] {
	const narrowestLevel = 8
	k := uint16(cmp.Or(size, UsualKLLSize))
	return &quantiles[T]{must(kll.NewKllItemsSketch(k, narrowestLevel, cmp.Less[T], coder[T]{})), size != 0}
}

func valueAt[T number](v *column.Vector, row int) T {
	if v.Layout == column.FloatLayout {
		return T(v.Floats[row])
	}
	return T(v.Ints[row])
}

func (q *quantiles[T]) Add(v *column.Vector, row int) {
	if value := valueAt[T](v, row); !math.IsNaN(float64(value)) {
		q.items.Update(value)
	}
}

func (q *quantiles[T]) Merge(stored []byte) error {
	return reading("KLL", func() error {
		other, err := kll.NewKllItemsSketchFromSlice(stored, cmp.Less[T], coder[T]{})
		if err != nil || len(must(other.ToSlice())) != len(stored) {
			return errors.ErrUnsupported
		}
		if !q.hasSize || q.items.IsEmpty() && q.items.GetK() == other.GetK() {
			q.items, q.hasSize = other, true
		} else {
			q.items.Merge(other)
		}
		return nil
	})
}

func (q *quantiles[T]) Bytes() []byte { return must(q.items.ToSlice()) }

func (q *quantiles[T]) Size() int {
	return 200 + 8*max(int(q.items.GetK()), int(q.items.GetNumRetained()))
}

func (q *quantiles[T]) Count() int64 { return int64(q.items.GetN()) }

func (q *quantiles[T]) String() string {
	return fmt.Sprintf("KLL sketch: K %d, N %d, retained %d, rank error %.3f%%",
		q.items.GetK(), q.Count(), q.items.GetNumRetained(), 100*q.items.GetNormalizedRankError(false))
}

var errEmptyKLL = errors.New("[KLL_INVALID_INPUT_SKETCH_BUFFER] the sketch is empty")

func (q *quantiles[T]) AppendQuantile(out *column.Vector, rank float64) error {
	if q.items.IsEmpty() {
		return errEmptyKLL
	}
	if !(rank >= 0 && rank <= 1) {
		return fmt.Errorf("[KLL_SKETCH_INVALID_QUANTILE_RANGE] a rank is from 0 to 1, not %v", rank)
	}
	return reading("KLL", func() error {
		value, err := q.items.GetQuantile(rank, true)
		if out.Layout == column.FloatLayout {
			out.AppendFloat(float64(value))
		} else {
			out.AppendInt(int64(value))
		}
		return err
	})
}

func (q *quantiles[T]) Rank(v *column.Vector, row int) (rank float64, err error) {
	if q.items.IsEmpty() {
		return 0, errEmptyKLL
	}
	err = reading("KLL", func() (err error) {
		rank, err = q.items.GetRank(valueAt[T](v, row), true)
		return err
	})
	return rank, err
}

// coder stores numbers as the library's own coders do, but checks a count before it makes room for it.
type coder[T number] struct{}

func (coder[T]) SizeOf(item T) int { return binary.Size(item) }

func (c coder[T]) SizeOfMany(stored []byte, offset, count int) (int, error) {
	size := count * c.SizeOf(0)
	if count < 0 || offset+size > len(stored) {
		return 0, io.ErrUnexpectedEOF
	}
	return size, nil
}

func (c coder[T]) SerializeOneToSlice(item T) []byte { return c.SerializeManyToSlice([]T{item}) }

func (coder[T]) SerializeManyToSlice(items []T) []byte {
	return must(binary.Append(nil, binary.LittleEndian, items))
}

func (c coder[T]) DeserializeManyFromSlice(stored []byte, offset, count int) ([]T, error) {
	if _, err := c.SizeOfMany(stored, offset, count); err != nil {
		return nil, err
	}
	items := make([]T, count)
	_, err := binary.Decode(stored[offset:], binary.LittleEndian, items)
	return items, err
}

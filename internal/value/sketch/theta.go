package sketch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/datasketches-go/theta"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// The range of a Theta sketch's precision, which is the logarithm of the number of hashes that it keeps.
const (
	LeastThetaPrecision = 5
	MostThetaPrecision  = 26
)

// Theta counts distinct values by keeping their lowest hashes.
type Theta struct {
	precision uint8
	// added has the values, and merged the sketches. Either may be nil.
	added  *theta.QuickSelectUpdateSketch
	merged *theta.Union
	// mergedHashes is at least the number that merged keeps.
	mergedHashes int
}

// NewTheta returns an empty sketch.
func NewTheta(precision int) *Theta { return &Theta{precision: uint8(precision)} }

// Add implements Sketch. The library's only errors say that a value was a repeat, or was not needed.
func (t *Theta) Add(v *column.Vector, row int) {
	if t.added == nil {
		t.added = must(theta.NewQuickSelectUpdateSketch(theta.WithUpdateSketchLgK(t.precision)))
	}
	switch v.Layout {
	case column.IntLayout:
		_ = t.added.UpdateInt64(v.Ints[row])
	case column.FloatLayout:
		_ = t.added.UpdateFloat64(v.Floats[row])
	case column.ListLayout:
		t.addBytes(packed(v, row))
	default:
		t.addBytes(v.BytesAt(row))
	}
}

func (t *Theta) addBytes(value []byte) {
	if len(value) > 0 {
		_ = t.added.UpdateBytes(value)
	}
}

// packed returns an array of INT or BIGINT as Java holds it.
func packed(v *column.Vector, row int) (value []byte) {
	elements := v.Children[0]
	start, end := v.Span(row)
	for i := start; i < end; i++ {
		element := elements.Ints[i]
		if elements.IsNull(i) {
			element = 0
		}
		value = binary.LittleEndian.AppendUint64(value, uint64(element))
		if elements.Type.Kind == schema.Int {
			value = value[:len(value)-4]
		}
	}
	return value
}

func readTheta(stored []byte) (read *theta.CompactSketch, err error) {
	err = reading("THETA", func() error {
		// The library makes room for as many hashes as the bytes claim to hold.
		wrapped, err := theta.WrapCompactSketch(stored, theta.DefaultSeed)
		if err != nil || int(wrapped.NumRetained()) > 8*len(stored) {
			return errors.ErrUnsupported
		}
		read, err = theta.Decode(bytes.Clone(stored), theta.DefaultSeed)
		return err
	})
	return read, err
}

func writeTheta(s *theta.CompactSketch, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	if s.IsEmpty() {
		return []byte{1, 3, 3, 0, 0, 0x1e, 0, 0}, nil // Java leaves the seed out.
	}
	var stored bytes.Buffer
	encoder := theta.NewEncoder(&stored, true)
	err = encoder.Encode(s)
	if err == nil && s.NumRetained() == 1 && !s.IsEstimationMode() {
		const isSingle = 0x20 // Java marks such a sketch, and the library does not.
		stored.Bytes()[flagsAt] |= isSingle
	}
	return stored.Bytes(), err
}

func (t *Theta) unite(other theta.Sketch) error {
	if t.merged == nil {
		t.merged = must(theta.NewUnion(theta.WithUnionLgK(t.precision)))
	}
	t.mergedHashes = min(t.mergedHashes+int(other.NumRetained()), 2<<t.precision)
	return t.merged.Update(other)
}

// Merge implements Sketch.
func (t *Theta) Merge(stored []byte) error {
	other, err := readTheta(stored)
	if err != nil {
		return err
	}
	return t.unite(other)
}

// Bytes implements Sketch.
func (t *Theta) Bytes() []byte {
	if t.added == nil {
		t.added = must(theta.NewQuickSelectUpdateSketch(theta.WithUpdateSketchLgK(t.precision)))
	}
	all := must(theta.NewUnion(theta.WithUnionLgK(t.precision)))
	err := all.Update(t.added)
	if t.merged != nil {
		err = errors.Join(err, all.Update(must(t.merged.OrderedResult())))
	}
	return must(writeTheta(must(all, err).OrderedResult()))
}

// Size implements Sketch.
func (t *Theta) Size() int {
	hashes := t.mergedHashes
	if t.added != nil {
		hashes += int(t.added.NumRetained())
	}
	return 1000 + 32*hashes
}

// ThetaIntersection holds the values that all of its sketches have.
type ThetaIntersection struct{ common []byte }

// Add implements Sketch, for a value that is itself a sound sketch.
func (t *ThetaIntersection) Add(v *column.Vector, row int) { _ = t.Merge(v.BytesAt(row)) }

// Merge implements Sketch.
func (t *ThetaIntersection) Merge(stored []byte) (err error) {
	if t.common == nil {
		t.common = stored
	}
	t.common, err = IntersectThetas(t.common, stored)
	return err
}

// Bytes implements Sketch.
func (t *ThetaIntersection) Bytes() []byte { return t.common }

// Size implements Sketch.
func (t *ThetaIntersection) Size() int { return cap(t.common) }

// IntersectThetas returns a sketch of the values that are in both.
func IntersectThetas(a, b []byte) ([]byte, error) {
	common := theta.NewIntersection()
	for _, stored := range [][]byte{a, b} {
		read, err := readTheta(stored)
		if err != nil {
			return nil, err
		}
		if err := common.Update(read); err != nil {
			return nil, err
		}
	}
	return writeTheta(common.OrderedResult())
}

// SubtractThetas returns a sketch of the values that are in a and not in b.
func SubtractThetas(a, b []byte) ([]byte, error) {
	kept, err := readTheta(a)
	if err != nil {
		return nil, err
	}
	unwanted, err := readTheta(b)
	if err != nil {
		return nil, err
	}
	return writeTheta(theta.ANotB(kept, unwanted, theta.DefaultSeed, true))
}

// ThetaEstimate returns the number of distinct values in a stored sketch.
func ThetaEstimate(stored []byte) (int64, error) {
	read, err := readTheta(stored)
	if err != nil {
		return 0, err
	}
	return int64(math.Round(read.Estimate())), nil
}

package sketch

import (
	"bytes"

	"lakehouse.example/ingest/internal/value/column"
)

// BitmapBits is the size of every bitmap.
const BitmapBits = 1 << 15

// Bitmap is a set of positions below BitmapBits.
type Bitmap struct {
	bits       []byte
	intersects bool
}

// NewBitmap returns one that merges others by union, or by intersection.
func NewBitmap(intersects bool) *Bitmap {
	if intersects {
		return &Bitmap{bytes.Repeat([]byte{0xff}, BitmapBits/8), true}
	}
	return &Bitmap{bits: make([]byte, BitmapBits/8)}
}

// Add implements Sketch.
func (b *Bitmap) Add(v *column.Vector, row int) { b.bits[v.Ints[row]/8] |= 1 << (v.Ints[row] % 8) }

// Merge implements Sketch. It takes bytes of any length.
func (b *Bitmap) Merge(stored []byte) error {
	stored = stored[:min(len(stored), len(b.bits))]
	for i, bits := range stored {
		if b.intersects {
			b.bits[i] &= bits
		} else {
			b.bits[i] |= bits
		}
	}
	if b.intersects {
		clear(b.bits[len(stored):])
	}
	return nil
}

// Bytes implements Sketch.
func (b *Bitmap) Bytes() []byte { return b.bits }

// Size implements Sketch.
func (b *Bitmap) Size() int { return len(b.bits) }

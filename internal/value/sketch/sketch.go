// Package sketch holds the summaries that SQL keeps as BINARY: HLL, Theta and KLL sketches, and bitmaps.
// Their bytes are those that Spark reads and writes, so either engine can go on from the other's.
package sketch

import (
	"fmt"

	"lakehouse.example/ingest/internal/value/column"
)

// Sketch sums up values.
type Sketch interface {
	// Add takes a value that is not null.
	Add(v *column.Vector, row int)
	// Merge takes the Bytes of another sketch of the same family. It keeps none of them.
	Merge(stored []byte) error
	// Bytes returns nil if there is no result.
	Bytes() []byte
	// Size returns about how much memory the sketch takes.
	Size() int
}

// reading runs the library over bytes that may be anything, for which it does not always return an error.
func reading(family string, read func() error) (err error) {
	defer func() {
		if recover() != nil || err != nil {
			err = fmt.Errorf("[%s_INVALID_INPUT_SKETCH_BUFFER] the bytes are not a %[1]s sketch of this type", family)
		}
	}()
	return read()
}

// must is for calls that fail only for settings that have been checked.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

package column

import (
	"runtime"
	"slices"
)

// Place is a row of one of several vectors.
type Place struct{ Vector, Row int32 }

// AppendPlaces adds the rows at the given places of from, in the order given.
func (v *Vector) AppendPlaces(from []*Vector, places []Place) {
	if v.Layout == ListLayout || v.Layout == StructLayout {
		for _, at := range places {
			v.AppendRow(from[at.Vector], int(at.Row))
		}
		return
	}
	// Each loop does one thing, so that the processor has many of its cache misses under way at once.
	switch v.Layout {
	case IntLayout:
		v.Ints = slices.Grow(v.Ints, len(places))[:v.Len+len(places)]
		for i, added := 0, v.Ints[v.Len:]; i < len(places); i++ {
			added[i] = from[places[i].Vector].Ints[places[i].Row]
		}
	case FloatLayout:
		for _, at := range places {
			v.Floats = append(v.Floats, from[at.Vector].Floats[at.Row])
		}
	case DecimalLayout:
		for _, at := range places {
			v.Decimals = append(v.Decimals, from[at.Vector].Decimals[at.Row])
		}
	default:
		v.appendBytesAt(from, places)
	}
	for i, at := range places {
		if from[at.Vector].IsNull(int(at.Row)) {
			v.SetNull(v.Len + i)
		}
	}
	v.Len += len(places)
}

// appendBytesAt fetches the offsets, then the first byte of each value, and only then copies.
func (v *Vector) appendBytesAt(from []*Vector, places []Place) {
	const together = 256
	var values [together][]byte
	for some := range slices.Chunk(places, together) {
		for i, at := range some {
			values[i] = from[at.Vector].BytesAt(int(at.Row))
		}
		var touched byte
		for _, value := range values[:len(some)] {
			if len(value) > 0 {
				touched |= value[0]
			}
		}
		runtime.KeepAlive(touched)
		data, offsets := v.Bytes, v.Offsets
		for _, value := range values[:len(some)] {
			data = append(data, value...)
			offsets = append(offsets, int32(len(data)))
		}
		v.Bytes, v.Offsets = data, offsets
	}
}

// NewLike returns an empty vector with room for about as much as model holds.
func NewLike(model *Vector) *Vector {
	v := New(model.Type)
	v.Ints = slices.Grow(v.Ints, len(model.Ints))
	v.Floats = slices.Grow(v.Floats, len(model.Floats))
	v.Decimals = slices.Grow(v.Decimals, len(model.Decimals))
	v.Offsets = slices.Grow(v.Offsets, len(model.Offsets))
	v.Bytes = slices.Grow(v.Bytes, len(model.Bytes)+len(model.Bytes)/16)
	return v
}

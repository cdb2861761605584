package column

import "slices"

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
		v.Ints = slices.Grow(v.Ints, len(places))
		for _, at := range places {
			v.Ints = append(v.Ints, from[at.Vector].Ints[at.Row])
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

func (v *Vector) appendBytesAt(from []*Vector, places []Place) {
	end := v.Offsets[v.Len]
	for _, at := range places {
		offsets := from[at.Vector].Offsets
		end += offsets[at.Row+1] - offsets[at.Row]
		v.Offsets = append(v.Offsets, end)
	}
	for _, at := range places {
		v.Bytes = append(v.Bytes, from[at.Vector].BytesAt(int(at.Row))...)
	}
}

// NewLike returns an empty vector with room for about as much as model holds.
func NewLike(model *Vector) *Vector {
	v := New(model.Type)
	v.Ints, v.Floats = slices.Grow(v.Ints, len(model.Ints)), slices.Grow(v.Floats, len(model.Floats))
	v.Decimals, v.Offsets = slices.Grow(v.Decimals, len(model.Decimals)), slices.Grow(v.Offsets, len(model.Offsets))
	v.Bytes = slices.Grow(v.Bytes, len(model.Bytes)+len(model.Bytes)/16)
	return v
}

package column

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// AppendInt adds a row to a vector with the IntLayout.
func (v *Vector) AppendInt(value int64) {
	v.Ints = append(v.Ints, value)
	v.Len++
}

// AppendInts adds n rows with one value.
func (v *Vector) AppendInts(value int64, n int) {
	v.Ints = slices.Grow(v.Ints, n)[:v.Len+n]
	added := v.Ints[v.Len:]
	for i := range added {
		added[i] = value
	}
	v.Len += n
}

// AppendBool adds a row to a boolean vector.
func (v *Vector) AppendBool(value bool) {
	var bit int64
	if value {
		bit = 1
	}
	v.AppendInt(bit)
}

// AppendFloat adds a row to a FLOAT or DOUBLE vector.
func (v *Vector) AppendFloat(value float64) {
	v.Floats = append(v.Floats, value)
	v.Len++
}

// AppendDecimal adds an unscaled value to a decimal vector.
func (v *Vector) AppendDecimal(value decimal128.Num) {
	v.Decimals = append(v.Decimals, value)
	v.Len++
}

// AppendBytes adds a row to a string or binary vector.
func (v *Vector) AppendBytes(value []byte) {
	v.Bytes = append(v.Bytes, value...)
	v.CloseBytes()
}

// AppendString adds a row to a string or binary vector.
func (v *Vector) AppendString(value string) {
	v.Bytes = append(v.Bytes, value...)
	v.CloseBytes()
}

// CloseBytes makes a row of what was appended to Bytes since the last row.
func (v *Vector) CloseBytes() {
	v.Offsets = append(v.Offsets, int32(len(v.Bytes)))
	v.Len++
}

// CloseList makes an array or map of the rows added to the children since the last one.
func (v *Vector) CloseList() {
	v.Offsets = append(v.Offsets, int32(v.Children[0].Len))
	v.Len++
}

// CloseStruct makes a struct of the row just added to each child.
func (v *Vector) CloseStruct() { v.Len++ }

// AppendNull adds a null row.
func (v *Vector) AppendNull() { v.AppendNulls(1) }

// AppendNulls adds n null rows.
func (v *Vector) AppendNulls(n int) {
	if n == 0 {
		return
	}
	switch v.Layout {
	case IntLayout:
		v.Ints = append(v.Ints, make([]int64, n)...)
	case FloatLayout:
		v.Floats = append(v.Floats, make([]float64, n)...)
	case DecimalLayout:
		v.Decimals = append(v.Decimals, make([]decimal128.Num, n)...)
	case BytesLayout, ListLayout:
		for range n {
			v.Offsets = append(v.Offsets, v.Offsets[v.Len])
		}
	case StructLayout:
		for _, child := range v.Children {
			child.AppendNulls(n)
		}
	}
	v.padNulls()
	for range n {
		v.Nulls = append(v.Nulls, true)
	}
	v.Len += n
}

func (v *Vector) padNulls() {
	v.Nulls = append(v.Nulls, make([]bool, v.Len-len(v.Nulls))...)
}

// AppendRow adds row i of from, which has the same layout throughout.
func (v *Vector) AppendRow(from *Vector, i int) { v.AppendRange(from, i, i+1) }

// AppendRange adds rows start to end of from.
func (v *Vector) AppendRange(from *Vector, start, end int) {
	if start < len(from.Nulls) {
		v.padNulls()
		v.Nulls = append(v.Nulls, from.Nulls[start:min(end, len(from.Nulls))]...)
	}
	switch v.Layout {
	case IntLayout:
		v.Ints = append(v.Ints, from.Ints[start:end]...)
	case FloatLayout:
		v.Floats = append(v.Floats, from.Floats[start:end]...)
	case DecimalLayout:
		v.Decimals = append(v.Decimals, from.Decimals[start:end]...)
	case BytesLayout, ListLayout:
		first, last := from.Offsets[start], from.Offsets[end]
		shift := v.Offsets[v.Len] - first
		for _, offset := range from.Offsets[start+1 : end+1] {
			v.Offsets = append(v.Offsets, offset+shift)
		}
		if v.Layout == BytesLayout {
			v.Bytes = append(v.Bytes, from.Bytes[first:last]...)
		}
		for c, child := range v.Children {
			child.AppendRange(from.Children[c], int(first), int(last))
		}
	case StructLayout:
		for c, child := range v.Children {
			child.AppendRange(from.Children[c], start, end)
		}
	}
	v.Len += end - start
}

// AppendRows adds the given rows of from, in the order given.
func (v *Vector) AppendRows(from *Vector, rows []int32) {
	if v.Layout == ListLayout {
		for _, row := range rows {
			v.AppendRow(from, int(row))
		}
		return
	}
	if from.MayHaveNulls() {
		v.padNulls()
		for _, row := range rows {
			v.Nulls = append(v.Nulls, from.IsNull(int(row)))
		}
	}
	switch v.Layout {
	case IntLayout:
		v.Ints = Gather(v.Ints, from.Ints, rows)
	case FloatLayout:
		v.Floats = Gather(v.Floats, from.Floats, rows)
	case DecimalLayout:
		v.Decimals = Gather(v.Decimals, from.Decimals, rows)
	case BytesLayout:
		data, offsets := v.Bytes, v.Offsets
		for _, row := range rows {
			data = append(data, from.BytesAt(int(row))...)
			offsets = append(offsets, int32(len(data)))
		}
		v.Bytes, v.Offsets = data, offsets
	default:
		for c, child := range v.Children {
			child.AppendRows(from.Children[c], rows)
		}
	}
	v.Len += len(rows)
}

// Gather appends from[row] to dst for each of rows.
func Gather[T any](dst, from []T, rows []int32) []T {
	start := len(dst)
	dst = slices.Grow(dst, len(rows))[:start+len(rows)]
	added := dst[start:]
	for i, row := range rows {
		added[i] = from[row]
	}
	return dst
}

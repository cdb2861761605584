package column

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Compare orders row i of a against row j of b, which has the same type, as
// Spark sorts: null first, NaN last, strings by their bytes.
func Compare(a *Vector, i int, b *Vector, j int) int {
	aNull, bNull := a.IsNull(i), b.IsNull(j)
	switch {
	case aNull && bNull:
		return 0
	case aNull:
		return -1
	case bNull:
		return 1
	}
	switch a.Layout {
	case IntLayout:
		return cmp.Compare(a.Ints[i], b.Ints[j])
	case FloatLayout:
		return CompareFloats(a.Floats[i], b.Floats[j])
	case DecimalLayout:
		return a.Decimals[i].Cmp(b.Decimals[j])
	case BytesLayout:
		return bytes.Compare(a.BytesAt(i), b.BytesAt(j))
	case ListLayout:
		aStart, aEnd := a.Span(i)
		bStart, bEnd := b.Span(j)
		for k := range min(aEnd-aStart, bEnd-bStart) {
			order := compareChildren(a, aStart+k, b, bStart+k)
			if order != 0 {
				return order
			}
		}
		return cmp.Compare(aEnd-aStart, bEnd-bStart)
	default:
		return compareChildren(a, i, b, j)
	}
}

func compareChildren(a *Vector, i int, b *Vector, j int) int {
	for c, child := range a.Children {
		order := Compare(child, i, b.Children[c], j)
		if order != 0 {
			return order
		}
	}
	return 0
}

// CompareFloats orders as Spark does: NaN equals itself and is above everything else.
func CompareFloats(a, b float64) int {
	// cmp puts NaN lowest, so compare the mirror images.
	return cmp.Compare(-b, -a)
}

// AppendKey appends to dst bytes that are equal for two rows of one type
// exactly when GROUP BY puts the rows together. The form is fixed, so that
// checkpoints may hold these bytes and their hashes.
func (v *Vector) AppendKey(dst []byte, i int) []byte {
	if v.IsNull(i) {
		return append(dst, 0)
	}
	switch v.Layout {
	case IntLayout:
		return AppendIntKey(dst, v.Ints[i])
	case FloatLayout:
		return binary.LittleEndian.AppendUint64(append(dst, 1), math.Float64bits(NormalizeFloat(v.Floats[i])))
	case DecimalLayout:
		dst = binary.LittleEndian.AppendUint64(append(dst, 1), v.Decimals[i].LowBits())
		return binary.LittleEndian.AppendUint64(dst, uint64(v.Decimals[i].HighBits()))
	case BytesLayout:
		return AppendBytesKey(dst, v.BytesAt(i))
	case ListLayout:
		start, end := v.Span(i)
		dst = binary.AppendUvarint(dst, uint64(end-start)+1)
		for row := start; row < end; row++ {
			dst = AppendRowKey(dst, v.Children, row)
		}
		return dst
	default:
		return AppendRowKey(append(dst, 1), v.Children, i)
	}
}

// AppendIntKey is AppendKey for a value with the IntLayout.
func AppendIntKey(dst []byte, value int64) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, 1), uint64(value))
}

// AppendBytesKey is AppendKey for a value with the BytesLayout.
func AppendBytesKey(dst, value []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
}

// AppendRowKey appends the key of row i of each vector in turn.
func AppendRowKey(dst []byte, vectors []*Vector, i int) []byte {
	for _, v := range vectors {
		dst = v.AppendKey(dst, i)
	}
	return dst
}

// AppendFromKey adds the row that AppendKey wrote at the start of key, and returns the rest.
func (v *Vector) AppendFromKey(key []byte) []byte {
	head, width := binary.Uvarint(key)
	key = key[width:]
	if head == 0 {
		v.AppendNull()
		return key
	}
	switch v.Layout {
	case IntLayout:
		v.AppendInt(int64(binary.LittleEndian.Uint64(key)))
		return key[8:]
	case FloatLayout:
		v.AppendFloat(math.Float64frombits(binary.LittleEndian.Uint64(key)))
		return key[8:]
	case DecimalLayout:
		v.AppendDecimal(decimal128.New(int64(binary.LittleEndian.Uint64(key[8:])), binary.LittleEndian.Uint64(key)))
		return key[16:]
	case BytesLayout:
		v.AppendBytes(key[:head-1])
		return key[head-1:]
	case ListLayout:
		for range head - 1 {
			key = AppendRowFromKey(v.Children, key)
		}
		v.CloseList()
		return key
	default:
		v.CloseStruct()
		return AppendRowFromKey(v.Children, key)
	}
}

// AppendRowFromKey is the inverse of AppendRowKey. It returns the rest of key.
func AppendRowFromKey(vectors []*Vector, key []byte) []byte {
	for _, v := range vectors {
		key = v.AppendFromKey(key)
	}
	return key
}

package parquetio

import (
	"encoding/binary"
	"io"
	"math"
	"reflect"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/parquet-go/parquet-go/format"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/decimal"
)

// CanCopy reports whether [Writer.Copy] gives what writing the file's rows would:
// this package wrote it alike, and its footer has all that [Writer.Stats] needs.
func (w *Writer) CanCopy(f *File) bool {
	if f.footer.CreatedBy != w.footer.CreatedBy || !reflect.DeepEqual(f.footer.Schema, w.footer.Schema) {
		return false
	}
	from, err := f.wholeFooter()
	if err != nil {
		return false
	}
	for _, group := range from.RowGroups {
		for i, leaf := range w.leaves {
			chunk := &group.Columns[i].MetaData
			hasBounds := len(chunk.Statistics.MaxValue) > 0 || chunk.Statistics.NullCount == group.NumRows
			if leaf.maxRep > 0 || leaf.part != nil || !hasBounds || chunk.Codec != leaf.codec.CompressionCodec() {
				return false
			}
		}
	}
	return true
}

// Copy adds a file's row groups without decoding them. Their pages keep their checksums.
func (w *Writer) Copy(f *File) error {
	if err := w.flushRowGroup(); err != nil {
		return err
	}
	from, err := f.wholeFooter()
	if err != nil {
		return explain(err, nil, nil)
	}
	source := &window{source: f.tail.source, data: w.copied}
	defer func() { w.copied = source.data }()
	for _, group := range from.RowGroups {
		source.end = group.FileOffset + group.TotalCompressedSize
		for at := group.FileOffset; at < source.end; at += int64(len(source.data)) {
			if err := source.fetch(at); err != nil {
				return explain(err, nil, source.err)
			}
			if err := w.emit(source.data); err != nil {
				return err
			}
		}
		moved := w.written - source.end
		group.FileOffset += moved
		group.Ordinal = int16(len(w.footer.RowGroups))
		for i, leaf := range w.leaves {
			chunk := &group.Columns[i].MetaData
			chunk.DataPageOffset += moved
			if chunk.DictionaryPageOffset > 0 {
				chunk.DictionaryPageOffset += moved
			}
			leaf.total.Nulls += chunk.Statistics.NullCount
			if chunk.Statistics.NullCount < group.NumRows {
				leaf.total.include(leaf.bound(chunk.Statistics.MinValue), 0, leaf.bound(chunk.Statistics.MaxValue), 0)
			}
		}
		w.footer.RowGroups = append(w.footer.RowGroups, group)
		w.footer.NumRows += group.NumRows
	}
	return nil
}

// CopyTo writes the whole file as it is stored.
func (f *File) CopyTo(out io.Writer) error {
	source := f.tail
	source.borrowed = true
	_, err := io.CopyBuffer(out, io.NewSectionReader(&source, 0, source.end), make([]byte, min(source.end, fetchBytes)))
	return err
}

// bound undoes footerBounds for one value.
func (l *leafWriter) bound(plain []byte) *column.Vector {
	v, physical := column.New(l.gathered.Type), l.element.Type.V
	var word [8]byte
	copy(word[:], plain)
	bits := binary.LittleEndian.Uint64(word[:])
	n := int64(bits)
	if physical == format.Int32 {
		n = int64(int32(bits))
	}
	switch {
	case physical == format.ByteArray:
		v.AppendBytes(plain)
	case physical == format.Float:
		v.AppendFloat(float64(math.Float32frombits(uint32(bits))))
	case physical == format.Double:
		v.AppendFloat(math.Float64frombits(bits))
	case physical == format.FixedLenByteArray:
		v.AppendDecimal(decimal.FromBigEndian(plain))
	case v.Layout == column.DecimalLayout:
		v.AppendDecimal(decimal128.FromI64(n))
	default:
		v.AppendInt(n)
	}
	return v
}

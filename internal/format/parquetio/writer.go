// Package parquetio reads and writes Parquet files as column vectors.
//
// Both use parquet-go's encodings, codecs and footer, and handle pages themselves.
// Its column writers take only one boxed value at a time, and its reader refuses
// files that Spark and older writers made.
package parquetio

import (
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/compress/snappy"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// FieldIDKey is the key of a field's metadata that holds its Parquet field id.
// The writer stores the id, and the reader then matches by id instead of by name.
const FieldIDKey = "parquet.field.id"

const (
	magic = "PAR1"
	// A row group waits in memory, compressed, until it has this many bytes or rows.
	rowGroupBytes = 16 << 20
	rowGroupRows  = 1 << 20
	// sliceRows is how many rows a column encodes before it looks at the size of its page.
	sliceRows = 4096
	// parallelValues is the smallest write that pays for goroutines.
	parallelValues = 16 << 10
)

var codecs = map[string]compress.Codec{
	"": new(fastSnappy), "snappy": new(fastSnappy), "zstd": &parquet.Zstd, "gzip": &parquet.Gzip,
	"none": &parquet.Uncompressed,
}

// fastSnappy trades a few percent of size for half again the speed.
type fastSnappy struct{ snappy.Codec }

func (*fastSnappy) Encode(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}

// Writer writes one file. Every field is optional but a map's key.
type Writer struct {
	out     io.Writer
	written int64
	footer  format.FileMetaData
	leaves  []*leafWriter
	// rows counts those of the open row group.
	rows int64
	// copied is the memory through which Copy passes bytes.
	copied []byte
}

// CheckCompression fails unless NewWriter takes the name.
func CheckCompression(name string) error {
	if codecs[name] == nil {
		return failure.Permanentf("unknown compression %q; choose from snappy, zstd, gzip, none", name)
	}
	return nil
}

// NewWriter begins a file. The compression is snappy (the default), zstd, gzip or none.
func NewWriter(out io.Writer, fields []schema.Field, compression string) (*Writer, error) {
	if err := CheckCompression(compression); err != nil {
		return nil, err
	}
	w := &Writer{out: out, footer: format.FileMetaData{Version: 1, CreatedBy: "ingest version 1.0.0"}}
	w.footer.Schema = append(w.footer.Schema,
		format.SchemaElement{Name: "schema", NumChildren: thrift.New(int32(len(fields)))})
	for i, field := range fields {
		if err := w.declare(field, step{child: i, optional: true}, route{}); err != nil {
			return nil, fmt.Errorf("column %s: %w", schema.QuoteName(field.Name), err)
		}
	}
	for _, leaf := range w.leaves {
		leaf.codec = codecs[compression]
		w.footer.ColumnOrders = append(w.footer.ColumnOrders, format.ColumnOrder{Value: new(format.TypeDefinedOrder)})
	}
	return w, w.emit([]byte(magic))
}

// Write adds rows start to end of the vectors, which follow the writer's fields. It keeps none of them.
func (w *Writer) Write(vectors []*column.Vector, start, end int) error {
	for start < end {
		stop := min(end, start+16*sliceRows)
		err := w.eachLeaf((stop-start)*len(w.leaves) >= parallelValues, func(leaf *leafWriter) error {
			return leaf.write(vectors, start, stop)
		})
		if err != nil {
			return err
		}
		w.rows += int64(stop - start)
		if w.rows >= rowGroupRows || w.buffered() >= rowGroupBytes {
			if err := w.flushRowGroup(); err != nil {
				return err
			}
		}
		start = stop
	}
	return nil
}

func (w *Writer) eachLeaf(parallel bool, do func(*leafWriter) error) error {
	var next atomic.Int64
	work := func() error {
		for i := next.Add(1); i <= int64(len(w.leaves)); i = next.Add(1) {
			if err := do(w.leaves[i-1]); err != nil {
				return err
			}
		}
		return nil
	}
	if !parallel {
		return work()
	}
	var workers errgroup.Group
	for range min(runtime.GOMAXPROCS(0), len(w.leaves)) {
		workers.Go(work)
	}
	return workers.Wait()
}

func (w *Writer) buffered() (size int64) {
	for _, leaf := range w.leaves {
		size += leaf.buffered()
	}
	return size
}

// Size returns the file's size once it is closed. Until then it is an estimate, on the high side.
func (w *Writer) Size() int64 { return w.written + w.buffered() }

// Reached reports whether the file has grown to about the given size.
func (w *Writer) Reached(size int64) (bool, error) {
	if w.Size() < size {
		return false, nil
	}
	// What is not yet compressed may shrink a lot: first the open pages, then the dictionaries.
	enough := size - size/8
	err := w.eachLeaf(false, (*leafWriter).flushPage)
	if err != nil || w.Size() < enough {
		return false, err
	}
	err = w.flushRowGroup()
	return w.Size() >= enough, err
}

// Rows counts the rows written.
func (w *Writer) Rows() int64 { return w.footer.NumRows + w.rows }

func (w *Writer) emit(data []byte) error {
	n, err := w.out.Write(data)
	w.written += int64(n)
	return err
}

func (w *Writer) flushRowGroup() error {
	if w.rows == 0 {
		return nil
	}
	if err := w.eachLeaf(w.rows*int64(len(w.leaves)) >= parallelValues, (*leafWriter).flushPage); err != nil {
		return err
	}
	group := format.RowGroup{NumRows: w.rows, FileOffset: w.written, Ordinal: int16(len(w.footer.RowGroups))}
	for _, leaf := range w.leaves {
		pages, metadata, err := leaf.finishChunk(w.written)
		if err != nil {
			return err
		}
		for _, page := range pages {
			if err := w.emit(page); err != nil {
				return err
			}
			recycle(page)
		}
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: metadata})
		group.TotalByteSize += metadata.TotalUncompressedSize
		group.TotalCompressedSize += metadata.TotalCompressedSize
	}
	w.footer.RowGroups = append(w.footer.RowGroups, group)
	w.footer.NumRows += w.rows
	w.rows = 0
	return nil
}

// Close finishes the file. It does not close the io.Writer.
func (w *Writer) Close() error {
	if err := w.flushRowGroup(); err != nil {
		return err
	}
	for _, leaf := range w.leaves {
		leaf.release()
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &w.footer)
	if err != nil {
		return err
	}
	return w.emit(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
}

// Stats describes, after Close, each column and struct field that holds no other, in schema order.
// An array, a map or a variant has one entry, with a count of nulls and no bounds.
func (w *Writer) Stats() []Stats {
	var all []Stats
	for _, leaf := range w.leaves {
		if leaf.reports {
			all = append(all, leaf.total)
		}
	}
	return all
}

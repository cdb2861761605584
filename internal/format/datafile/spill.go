package datafile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// spill is a temporary file of segments, each a small Parquet file. The zero spill is empty.
type spill struct {
	file *os.File
	size int64
}

type segment struct{ offset, size int64 }

// heldRows are rows that have been put aside: first the spilled ones, then those that wait in memory.
type heldRows struct {
	spilled []segment
	waiting []*column.Vector
}

// add returns how many bytes the picked rows take.
func (h *heldRows) add(fields []schema.Field, data []*column.Vector, picked []int32) int {
	before := column.SizeOf(h.waiting)
	if h.waiting == nil {
		h.waiting = column.NewAll(fields)
	}
	appendRows(h.waiting, data, picked)
	return column.SizeOf(h.waiting) - before
}

func (h *heldRows) spillTo(s *spill, fields []schema.Field) error {
	if h.waiting == nil {
		return nil
	}
	written, err := s.write(fields, h.waiting)
	if err == nil {
		h.spilled, h.waiting = append(h.spilled, written), nil
	}
	return err
}

// drain lends take all the rows, in order, and forgets them.
func (h *heldRows) drain(s *spill, fields []schema.Field, take func(data []*column.Vector, rows int) error) error {
	spilled, waiting := h.spilled, h.waiting
	*h = heldRows{}
	for _, part := range spilled {
		if err := s.read(part, fields, take); err != nil {
			return err
		}
	}
	if waiting == nil {
		return nil
	}
	return take(waiting, waiting[0].Len)
}

func (s *spill) write(fields []schema.Field, data []*column.Vector) (segment, error) {
	var encoded bytes.Buffer
	writer, err := parquetio.NewWriter(&encoded, fields, "snappy")
	if err != nil {
		return segment{}, err
	}
	if err := errors.Join(writer.Write(data, 0, data[0].Len), writer.Close()); err != nil {
		return segment{}, err
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "ingest-partitions-"); err == nil {
			err = os.Remove(s.file.Name()) // It then goes with the process, however that ends.
		}
	}
	if err == nil {
		_, err = s.file.Write(encoded.Bytes())
	}
	if err != nil {
		return segment{}, fmt.Errorf("clustering, or a batch with many partitions, needs a temporary file; "+
			"set TMPDIR to a folder with room: %w", err)
	}
	written := segment{s.size, int64(encoded.Len())}
	s.size += written.size
	return written, nil
}

func (s *spill) read(part segment, fields []schema.Field, take func([]*column.Vector, int) error) error {
	file, err := parquetio.Open(io.NewSectionReader(s.file, part.offset, part.size), part.size)
	if err != nil {
		return err
	}
	for chunk, err := range file.Read(fields) {
		if err == nil {
			err = take(chunk.Columns, chunk.Rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *spill) close() {
	if s.file != nil {
		s.file.Close()
		s.file = nil
	}
}

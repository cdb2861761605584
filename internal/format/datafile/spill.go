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
		return segment{}, fmt.Errorf("a batch with many partitions needs a temporary file; "+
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

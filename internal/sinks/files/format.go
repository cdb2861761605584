package files

import (
	"cmp"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/format/rowfile"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
)

const parquet, jsonLines, csv = "parquet", "json", "csv"

type format struct {
	Name        string `json:"name"`
	Compression string `json:"compression"`
}

func formatOf(settings spec.Sink) format {
	if name := cmp.Or(settings.Format, parquet); name != parquet {
		return format{name, cmp.Or(settings.Compression, "none")}
	}
	return format{parquet, cmp.Or(settings.Compression, "snappy")}
}

var textExtensions = map[string]string{"none": "", "gzip": ".gz", "zstd": ".zst"}

func (f format) check() error {
	_, suitsText := textExtensions[f.Compression]
	switch {
	case f.Name == parquet:
		return parquetio.CheckCompression(f.Compression)
	case f.Name != jsonLines && f.Name != csv:
		return failure.Settingf("format", "the format of a files sink is parquet, json or csv")
	case !suitsText:
		return failure.Settingf("compression", "the compression of %s files is none, gzip or zstd", f.Name)
	}
	return nil
}

func (f format) extension() string {
	if f.Name == parquet {
		return "." + parquet
	}
	return "." + f.Name + textExtensions[f.Compression]
}

// write turns staged Parquet into JSON or CSV.
func (f format) write(out io.Writer, staged *parquetio.File) error {
	compressed, err := f.compress(out)
	if err != nil {
		return err
	}
	err = f.writeText(compressed, staged)
	return cmp.Or(err, compressed.Close())
}

func (f format) writeText(out io.Writer, staged *parquetio.File) error {
	fields, err := staged.Fields()
	if err != nil {
		return err
	}
	rows := rowfile.NewJSON(out, fields)
	if f.Name == csv {
		if rows, err = rowfile.NewCSV(out, fields); err != nil {
			return err
		}
	}
	for chunk, err := range staged.Read(fields) {
		if err == nil {
			err = rows.Write(chunk.Columns, 0, chunk.Rows)
		}
		if err != nil {
			return err
		}
	}
	return rows.Close()
}

type uncompressed struct{ io.Writer }

func (uncompressed) Close() error { return nil }

func (f format) compress(out io.Writer) (io.WriteCloser, error) {
	switch f.Compression {
	case "gzip":
		return gzip.NewWriter(out), nil
	case "zstd":
		return zstd.NewWriter(out, zstd.WithEncoderConcurrency(1))
	default:
		return uncompressed{out}, nil
	}
}

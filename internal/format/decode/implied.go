package decode

import (
	"path"
	"strings"

	"lakehouse.example/ingest/internal/spec"
)

// FormatOf returns the format of a source's records: the one that it names, or else the one that it implies.
func FormatOf(settings spec.Source) string {
	name := strings.ToLower(settings.Path)
	extension := path.Ext(strings.TrimSuffix(name, CompressionOf(name)))
	isPlain := settings.Type == "socket" || extension == ".txt" || extension == ".log"
	switch {
	case settings.Format != "":
		return settings.Format
	case isPlain && settings.Schema == "":
		return Text
	case extension == ".csv" || extension == ".tsv":
		return CSV
	case extension == ".parquet":
		return Parquet
	case extension == ".avro":
		return Avro
	default:
		return JSON
	}
}

// CompressionOf returns a file name's extension if that stands for a compression.
func CompressionOf(name string) string {
	switch extension := strings.ToLower(path.Ext(name)); extension {
	case ".gz", ".gzip", ".zst", ".zstd", ".bz2":
		return extension
	default:
		return ""
	}
}

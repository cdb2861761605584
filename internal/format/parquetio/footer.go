package parquetio

import (
	"errors"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakehouse.example/ingest/internal/report/failure"
)

var errEncrypted = failure.Permanentf("it is encrypted, which is not supported; write a plain copy")

// footer is what reading needs of a file's metadata. The library's own type requires fields that
// writers may leave out, such as the value of a property.
type footer struct {
	Schema     thrift.Slice[format.SchemaElement] `thrift:"2,required"`
	NumRows    int64                              `thrift:"3,required"`
	RowGroups  []rowGroup                         `thrift:"4,required"`
	Properties []property                         `thrift:"5,optional"`
	CreatedBy  string                             `thrift:"6,optional"`
	Encryption *struct{}                          `thrift:"8,optional"`
}

type property struct {
	Key   string `thrift:"1,required"`
	Value string `thrift:"2,optional"`
}

type rowGroup struct {
	Columns []columnChunk `thrift:"1,required"`
	NumRows int64         `thrift:"3,required"`
}

type columnChunk struct {
	MetaData chunkMetaData `thrift:"3,optional"`
}

type chunkMetaData struct {
	Codec                 format.CompressionCodec `thrift:"4,required"`
	NumValues             int64                   `thrift:"5,required"`
	TotalUncompressedSize int64                   `thrift:"6,required"`
	TotalCompressedSize   int64                   `thrift:"7,required"`
	DataPageOffset        int64                   `thrift:"9,required"`
	DictionaryPageOffset  int64                   `thrift:"11,optional"`
}

func parseFooter(stored []byte) (f footer, err error) {
	// The first pass keeps nothing. The decoder allocates by the lengths that it finds, so a damaged
	// one would exhaust the memory.
	whole := new(thrift.CompactProtocol).NewReaderFromBytes(stored)
	if err := thrift.NewDecoder(whole).Decode(&struct{}{}); err != nil {
		return f, err
	}
	reader := new(thrift.CompactProtocol).NewReaderFromBytes(stored)
	err = thrift.NewDecoder(reader).Decode(&f)
	switch {
	case err != nil:
		return f, err
	case f.Encryption != nil:
		return f, errEncrypted
	case reader.BytesRead() < len(stored):
		return f, errors.New("its footer ends too soon")
	default:
		return f, nil
	}
}

// property returns a value of the free metadata.
func (f *footer) property(key string) (value string, found bool) {
	for _, entry := range f.Properties {
		if entry.Key == key {
			return entry.Value, true
		}
	}
	return "", false
}

// wholeFooter returns all the metadata, statistics included, of a file that this package wrote.
func (f *File) wholeFooter() (whole format.FileMetaData, err error) {
	err = thrift.Unmarshal(new(thrift.CompactProtocol), f.storedFooter, &whole)
	return whole, err
}

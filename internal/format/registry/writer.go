package registry

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	"lakehouse.example/ingest/internal/format/avro"
	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/protobuf"
	"lakehouse.example/ingest/internal/value/schema"
)

// writer reads the records that name one schema, or says why they cannot be read.
type writer struct {
	err     error
	fetched time.Time

	avro *avro.Reader
	// isBytes is set for Avro's bytes, which serializers write without their length.
	isBytes bool

	file   *protobuf.File
	target protobuf.Target
	// message is the job's word on the type of the records. It may be empty.
	message string
	// readers holds a *protobuf.Reader for each protobuf.Message.
	readers sync.Map
}

// appendJSON takes what follows the schema id in the frame, and the body if that is apart from it.
func (w *writer) appendJSON(dst, afterID, body []byte) ([]byte, error) {
	if w.avro != nil {
		if body == nil {
			body = afterID
		}
		if w.isBytes {
			body = append(binary.AppendVarint(nil, int64(len(body))), body...)
		}
		return w.avro.AppendJSON(dst, body)
	}
	indexes, rest, err := cutIndexes(afterID)
	if err != nil {
		return dst, err
	}
	if body == nil {
		body = rest
	}
	candidates := w.file.At(indexes)
	if len(candidates) == 0 {
		return dst, fmt.Errorf("the schema has no message at the indexes %v", indexes)
	}
	return w.readerOf(w.choose(candidates, body)).AppendJSON(dst, body)
}

func (w *writer) readerOf(message protobuf.Message) *protobuf.Reader {
	reader, known := w.readers.Load(message)
	if !known {
		reader, _ = w.readers.LoadOrStore(message, protobuf.NewReader(message, w.target))
	}
	return reader.(*protobuf.Reader)
}

// flat is for Registry.Flat, and takes what follows the schema id.
func (w *writer) flat(afterID []byte, wanted []schema.Field) (body []byte, reader cell.RowReader) {
	if w.avro != nil {
		return afterID, w.avro.Flat(wanted)
	}
	indexes, body, err := cutIndexes(afterID)
	if candidates := w.file.At(indexes); err == nil && len(candidates) == 1 {
		reader = w.readerOf(candidates[0]).Flat(wanted)
	}
	return body, reader
}

// choose settles indexes that could mean two messages: by the one that the job names, or else by the first that fits.
func (w *writer) choose(candidates []protobuf.Message, body []byte) protobuf.Message {
	if len(candidates) == 1 {
		return candidates[0]
	}
	at := slices.IndexFunc(candidates, func(m protobuf.Message) bool { return m.GoesBy(w.message) })
	if at < 0 {
		at = slices.IndexFunc(candidates, func(m protobuf.Message) bool { return m.Fits(body) })
	}
	return candidates[max(at, 0)]
}

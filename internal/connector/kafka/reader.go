package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/datetime"
	"lakehouse.example/ingest/internal/value/schema"
)

// The metadata columns, which have the types of Spark's.
const (
	topicColumn     = "_topic"
	partitionColumn = "_partition"
	offsetColumn    = "_offset"
	timestampColumn = "_kafka_timestamp"
	keyColumn       = "_key"
	headersColumn   = "_headers"
)

var metadataColumns = []schema.Field{
	{Name: topicColumn, Type: schema.Of(schema.String)},
	{Name: partitionColumn, Type: schema.Of(schema.Int)},
	{Name: offsetColumn, Type: schema.Of(schema.Long)},
	{Name: timestampColumn, Type: schema.Of(schema.Timestamp)},
	{Name: keyColumn, Type: schema.Of(schema.Binary)},
	{Name: headersColumn, Type: schema.ArrayOf(schema.StructOf(
		schema.Field{Name: "key", Type: schema.Of(schema.String)},
		schema.Field{Name: "value", Type: schema.Of(schema.Binary)},
	))},
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// reader is one worker's view of a fetcher.
type reader struct {
	fetcher      *fetcher
	decoder      *decode.Decoder
	decompressor kgo.Decompressor
	buffers      buffers
	piece        piece
	// records and values have an entry for each record of the block.
	records []record
	values  [][]byte
}

func (f *fetcher) newReader() source.Reader {
	r := &reader{fetcher: f, decoder: f.batch.NewDecoder()}
	r.decompressor = kgo.DefaultDecompressor(&r.buffers)
	return r
}

func (r *reader) Claim(ctx context.Context) (ok bool, err error) {
	r.piece, ok, err = r.fetcher.next(ctx)
	return ok, err
}

func (r *reader) Decode(ctx context.Context) (*source.Block, error) {
	r.records, r.values = r.records[:0], r.values[:0]
	r.buffers.reset()
	for i := range r.piece.batches {
		if err := r.unpack(&r.piece.batches[i]); err != nil {
			return nil, fmt.Errorf("the record batch at offset %d of %s is damaged: %w", r.piece.batches[i].FirstOffset,
				r.piece.partition, err)
		}
	}
	return r.decodeWith(ctx, r.decoder)
}

// Narrow implements source.Narrower. The records are still unpacked.
func (r *reader) Narrow(ctx context.Context, wanted []schema.Field) (*source.Block, error) {
	return r.decodeWith(ctx, r.decoder.Narrowed(wanted))
}

func (r *reader) decodeWith(ctx context.Context, decoder *decode.Decoder) (*source.Block, error) {
	decoder.SetTopic(r.piece.topic, r)
	block, err := decoder.Decode(ctx, r.values)
	if err == nil {
		err = r.checkTruncate(decoder)
	}
	if err != nil {
		return nil, err
	}
	block.Partition, block.Work = r.piece.String(), int64(block.Read)
	for name, v := range decoder.Metadata() {
		r.fill(name, v, block.Records)
	}
	return block, nil
}

// unpack adds those of a batch's records that are in the range.
func (r *reader) unpack(b *batch) error {
	if crc32.Checksum(b.raw[checksumEnd:], castagnoli) != uint32(b.CRC) {
		return errors.New("it fails its checksum")
	}
	data := b.Records
	if codec := kgo.CompressionCodecType(b.Attributes & codecBits); codec != kgo.CodecNone {
		var err error
		if data, err = r.decompressor.Decompress(data, codec); err != nil {
			return err
		}
		r.buffers.keep(data)
	}
	for in, left := (wire{data: data}), b.NumRecords; left > 0; left-- {
		next, value := in.record(b)
		if in.damaged {
			return errors.New("a record runs past its end")
		}
		if next.offset >= r.piece.from && next.offset < r.piece.stop {
			r.records = append(r.records, next)
			r.values = append(r.values, value)
		}
	}
	return nil
}

func (r *reader) fill(name string, v *column.Vector, rows []int32) {
	for _, row := range rows {
		record := &r.records[row]
		switch name {
		case topicColumn:
			v.AppendString(r.piece.topic)
		case partitionColumn:
			v.AppendInt(int64(r.piece.id))
		case offsetColumn:
			v.AppendInt(record.offset)
		case timestampColumn:
			v.AppendInt(record.millis * datetime.MicrosPerMilli)
		case keyColumn:
			appendNullable(v, record.key)
		case headersColumn:
			appendHeaders(v, record.headers)
		}
	}
}

func appendNullable(v *column.Vector, value []byte) {
	if value == nil {
		v.AppendNull()
	} else {
		v.AppendBytes(value)
	}
}

// appendHeaders gives null for none, as Spark does.
func appendHeaders(v *column.Vector, headers []byte) {
	in, entries := wire{data: headers}, v.Children[0]
	count := in.varint()
	if count <= 0 {
		v.AppendNull()
		return
	}
	for ; count > 0 && !in.damaged; count-- {
		key, value := in.bytes(), in.bytes()
		for i, field := range entries.Type.Fields {
			if field.Name == "key" {
				entries.Children[i].AppendBytes(bytes.ToValidUTF8(key, []byte("\uFFFD")))
			} else {
				appendNullable(entries.Children[i], value)
			}
		}
		entries.CloseStruct()
	}
	v.CloseList()
}

func (r *reader) Place(index int) source.Position {
	return source.Position{Topic: r.piece.topic, Partition: r.piece.id, Offset: r.records[index].offset}
}

func (r *reader) Record(index int) (source.Position, []byte) { return r.Place(index), r.values[index] }

// buffers lends the decompressor one stretch of memory for all of a block's batches.
type buffers struct {
	memory []byte
	// used counts the block's bytes so far, those that did not fit included.
	used int
}

func (b *buffers) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	return b.memory[min(b.used, len(b.memory)):]
}

func (*buffers) PutDecompressBytes([]byte) {}

func (b *buffers) keep(decompressed []byte) { b.used += len(decompressed) }

func (b *buffers) reset() {
	const largest = 8 << 20
	if b.used > len(b.memory) && b.used <= largest {
		b.memory = make([]byte, b.used+b.used/4)
	}
	b.used = 0
}

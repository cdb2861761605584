package kafka

import (
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// messageColumns are what is staged: finished messages, which the topic is known to take.
// A file of format 1 has the first two, and no null value.
var messageColumns = []schema.Field{
	{Name: "key", Type: schema.Of(schema.Binary)},
	{Name: "value", Type: schema.Of(schema.Binary)},
	{Name: "headers", Type: schema.ArrayOf(schema.StructOf(
		schema.Field{Name: "key", Type: schema.Of(schema.String)},
		schema.Field{Name: "value", Type: schema.Of(schema.Binary)},
	))},
	{Name: "millis", Type: schema.Of(schema.Long)},
}

// The places of messageColumns.
const (
	keyPart = iota
	valuePart
	headersPart
	millisPart
)

const (
	// batchOverhead is more than Kafka adds to a lone message, and headerOverhead to a header.
	batchOverhead  = 128
	headerOverhead = 2 * binary.MaxVarintLen32
)

// messages are staged columns.
type messages []*column.Vector

// size returns the least max.message.bytes that is sure to take a message.
func (m messages) size(row int) int {
	size := batchOverhead + len(m[keyPart].BytesAt(row)) + len(m[valuePart].BytesAt(row))
	if len(m) <= headersPart {
		return size
	}
	entries := m[headersPart].Children[0].Children
	for i, end := m[headersPart].Span(row); i < end; i++ {
		size += headerOverhead + len(entries[0].BytesAt(i)) + len(entries[1].BytesAt(i))
	}
	return size
}

// record copies a message, since the client keeps what it is given and the columns are only lent.
func (m messages) record(topic string, row int) *kgo.Record {
	record := &kgo.Record{Topic: topic, Key: copyOf(m[keyPart], row), Value: copyOf(m[valuePart], row)}
	if len(m) <= headersPart {
		return record
	}
	entries := m[headersPart].Children[0].Children
	for i, end := m[headersPart].Span(row); i < end; i++ {
		header := kgo.RecordHeader{Key: string(entries[0].BytesAt(i)), Value: copyOf(entries[1], i)}
		record.Headers = append(record.Headers, header)
	}
	if !m[millisPart].IsNull(row) {
		record.Timestamp = time.UnixMilli(m[millisPart].Ints[row])
	}
	return record
}

// copyOf is nil for a null only: Kafka tells that from an empty value.
func copyOf(v *column.Vector, row int) []byte {
	if v.IsNull(row) {
		return nil
	}
	return append([]byte{}, v.BytesAt(row)...)
}

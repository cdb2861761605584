package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func FuzzRecordAgainstKmsg(f *testing.F) {
	f.Add(int64(0), int32(0), []byte(nil), []byte{})
	f.Add(int64(-1<<40), int32(8191), []byte("key"), bytes.Repeat([]byte("value"), 2000))
	f.Add(int64(-64), int32(64), []byte{}, []byte("\x0c\x00\x00\x00\x01\x7e\x00"))
	f.Fuzz(func(t *testing.T, millis int64, offset int32, key, value []byte) {
		(&wire{data: value}).record(&batch{}) // Any bytes must be safe to read.

		want := kmsg.Record{
			TimestampDelta64: millis, OffsetDelta: offset, Key: key, Value: value, Headers: []kmsg.Header{{Key: "a"}},
		}
		body := want.AppendTo(nil)[1:]
		in := wire{data: append(binary.AppendVarint(nil, int64(len(body))), body...)}
		got, gotValue := in.record(&batch{})
		if in.damaged || in.at != len(in.data) || got.millis != millis || got.offset != int64(offset) ||
			string(got.headers) != "\x02\x02a\x01" ||
			!bytes.Equal(got.key, key) || (got.key == nil) != (key == nil) || !bytes.Equal(gotValue, value) ||
			(gotValue == nil) != (value == nil) {
			t.Errorf("it is read as %+v with the value %q", got, gotValue)
		}
	})
}

// BenchmarkUnpack reads a fetch of 1,000 records of 150 bytes, each with a key and a header.
func BenchmarkUnpack(b *testing.B) {
	const count = 1000
	stored := kmsg.RecordBatch{Magic: 2, NumRecords: count, LastOffsetDelta: count - 1}
	for i := range int32(count) {
		record := kmsg.Record{
			OffsetDelta: i, Key: []byte("customer-123"), Value: bytes.Repeat([]byte("v"), 150),
			Headers: []kmsg.Header{{Key: "trace", Value: []byte("0123456789abcdef")}},
		}
		body := record.AppendTo(nil)[1:]
		stored.Records = append(binary.AppendVarint(stored.Records, int64(len(body))), body...)
	}
	raw := stored.AppendTo(nil)
	stored.Length = int32(len(raw) - lengthEnd)
	stored.CRC = int32(crc32.Checksum(raw[checksumEnd:], castagnoli))
	answer := kmsg.FetchResponseTopicPartition{RecordBatches: stored.AppendTo(nil)}

	b.Run("ingest", func(b *testing.B) {
		r := &reader{piece: piece{stop: count}}
		for b.Loop() {
			s := segment{stop: count}
			r.records, r.values = r.records[:0], r.values[:0]
			if s.accept(answer) != nil || r.unpack(&s.fetched[0]) != nil || len(r.values) != count {
				b.Fatal("the batch was not read")
			}
		}
	})
	b.Run("franz-go", func(b *testing.B) {
		options := kgo.ProcessFetchPartitionOpts{Pools: []kgo.Pool{&recordPool{}}}
		for b.Loop() {
			read, _ := kgo.ProcessFetchPartition(options, &answer, kgo.DefaultDecompressor(), nil)
			if len(read.Records) != count {
				b.Fatal("the batch was not read", read.Err)
			}
		}
	})
}

// recordPool spares franz-go the allocations that it can do without.
type recordPool struct {
	parsed  [1000]kmsg.Record
	records [1000]kgo.Record
}

func (p *recordPool) GetKRecords(n int) []kmsg.Record { return p.parsed[:n] }
func (p *recordPool) GetRecords(n int) []kgo.Record   { return p.records[:n] }
func (*recordPool) PutKRecords([]kmsg.Record)         {}
func (*recordPool) PutRecords([]kgo.Record)           {}

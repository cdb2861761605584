//go:build integration

package bench

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protowire"

	"lakehouse.example/ingest/integration/internal/rig"
)

const topicEvents, topicPartitions = 5_000_000, 4

// sale is an event that has the same fields in every format.
type sale struct {
	id, millis int64
	amount     float64
	// texts follow saleTexts.
	texts [5]string
}

var saleTexts = []string{"store", "customer", "country", "device", "page"}

func (s sale) asJSON() []byte {
	at := time.UnixMilli(s.millis).UTC().Format("2006-01-02T15:04:05.000Z")
	value := fmt.Appendf(nil, `{"id":%d,"ts":"%s","amount":%g`, s.id, at, s.amount)
	for i, text := range s.texts {
		value = fmt.Appendf(value, `,"%s":"%s"`, saleTexts[i], text)
	}
	return append(value, '}')
}

func (s sale) asAvro() []byte {
	value := binary.AppendVarint(binary.AppendVarint([]byte{0, 0, 0, 0, 1}, s.id), s.millis)
	value = binary.LittleEndian.AppendUint64(value, math.Float64bits(s.amount))
	for _, text := range s.texts {
		value = append(binary.AppendVarint(value, int64(len(text))), text...)
	}
	return value
}

func (s sale) asProtobuf() []byte {
	varint := func(to []byte, field protowire.Number, n int64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(to, field, protowire.VarintType), uint64(n))
	}
	at := varint(varint(nil, 1, s.millis/1000), 2, s.millis%1000*1e6)
	value := varint([]byte{0, 0, 0, 0, 2, 0}, 1, s.id)
	value = protowire.AppendBytes(protowire.AppendTag(value, 2, protowire.BytesType), at)
	value = protowire.AppendFixed64(protowire.AppendTag(value, 3, protowire.Fixed64Type), math.Float64bits(s.amount))
	for i, text := range s.texts {
		value = protowire.AppendString(protowire.AppendTag(value, protowire.Number(4+i), protowire.BytesType), text)
	}
	return value
}

// saleSchemas returns Avro's and Protobuf's.
func saleSchemas() (avro, protobuf sr.Schema) {
	avro.Schema = `{"type": "record", "name": "Sale", "fields": [{"name": "id", "type": "long"},
		{"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
		{"name": "amount", "type": "double"}`
	protobuf.Schema = `syntax = "proto3"; import "google/protobuf/timestamp.proto";
		message Sale { int64 id = 1; google.protobuf.Timestamp ts = 2; double amount = 3;`
	for i, name := range saleTexts {
		avro.Schema += fmt.Sprintf(`, {"name": %q, "type": "string"}`, name)
		protobuf.Schema += fmt.Sprintf(" string %s = %d;", name, 4+i)
	}
	return sr.Schema{Schema: avro.Schema + "]}"}, sr.Schema{Schema: protobuf.Schema + "}", Type: sr.TypeProtobuf}
}

func topicOfSales(t *testing.T, encode func(sale) []byte) (topic string) {
	kafka := rig.SharedKafka(t)
	random := rand.New(rand.NewPCG(1, 2))
	topic = kafka.NewTopic(t, topicPartitions)
	producer := kafka.Client(t, kgo.ProducerLinger(10*time.Millisecond),
		kgo.ProducerBatchCompression(kgo.SnappyCompression()))
	for i := range int64(topicEvents) {
		// Quarters add up exactly, in any order.
		s := sale{i, 1_740_787_200_000 + i/2 + random.Int64N(5000), float64(random.IntN(2000)) / 4, [...]string{
			fmt.Sprint("store-", random.IntN(1000)), fmt.Sprint("customer-", random.IntN(1_000_000)), "DE", "android",
			fmt.Sprint("/products/", random.IntN(50_000)),
		}}
		producer.Produce(t.Context(),
			&kgo.Record{Topic: topic, Partition: int32(i % topicPartitions), Value: encode(s)}, nil)
	}
	rig.Must(t, producer.Flush(t.Context()))
	return topic
}

func minutesOfSales(t *testing.T, broker, topic, format string) workload {
	w := minutesBy(t, "", "store")
	w.source = fmt.Sprintf("{type: kafka, brokers: [%q], topics: [%s], "+
		"schema: 'ts TIMESTAMP, store STRING, amount DOUBLE', format: %s}", broker, topic, format)
	return w
}

func (w workload) checkCounted(t *testing.T, table string) {
	got := rig.QueryDuckDB(t, "SELECT sum(n)::BIGINT AS n FROM delta_scan('"+table+"')")
	if got[0] != fmt.Sprintf(`{"n":%d}`, topicEvents) {
		t.Errorf("%s counts %s", w.source, got)
	}
}

func TestBenchFormatsFromKafka(t *testing.T) {
	broker, registry := rig.SharedKafka(t).Address, srfake.New()
	t.Cleanup(registry.Close)
	avroTopic := topicOfSales(t, sale.asAvro)
	protobufTopic := topicOfSales(t, sale.asProtobuf)
	avroSchema, protobufSchema := saleSchemas()
	registry.SeedSchema(avroTopic+"-value", 1, 1, avroSchema)
	registry.SeedSchema(protobufTopic+"-value", 1, 2, protobufSchema)

	registered := fmt.Sprintf(", schema_registry: {url: %q}", registry.URL())
	json := minutesOfSales(t, broker, topicOfSales(t, sale.asJSON), "json")
	avro := minutesOfSales(t, broker, avroTopic, "avro"+registered)
	protobuf := minutesOfSales(t, broker, protobufTopic, "protobuf"+registered)
	results := rig.Alternate(json.ours(t), avro.ours(t), protobuf.ours(t))
	json.checkCounted(t, json.table())
	avro.checkAnswer(t, "FROM delta_scan('"+json.table()+"')")
	protobuf.checkAnswer(t, "FROM delta_scan('"+json.table()+"')")
	t.Logf("JSON %s; Avro %s; Protobuf %s", results[0], results[1], results[2])
	t.Logf("times JSON's speed: Avro %s, Protobuf %s",
		rig.AtLeast(results[0].Seconds/results[1].Seconds, 1), rig.AtLeast(results[0].Seconds/results[2].Seconds, 1))
}

// TestBenchDistantServers has a relay in every run, so that only the delay differs.
func TestBenchDistantServers(t *testing.T) {
	const distant = 30 * time.Millisecond
	kafka := rig.SharedKafka(t)
	minio := rig.SharedMinIO(t)
	topic := topicOfSales(t, sale.asJSON)
	w := minutesOfSales(t, kafka.RelayAddress, topic, "json")
	timeWith := func(toKafka, toS3 time.Duration) func() rig.Usage {
		return func() (usage rig.Usage) {
			t.Run("run", func(t *testing.T) {
				store := rig.FreeAddress(t)
				table := minio.NewBucket(t) + "/table"
				rig.Relay(t, kafka.RelayAddress, kafka.RelayTarget, toKafka)
				rig.Relay(t, store, strings.TrimPrefix(minio.Endpoint, "http://"), toS3)
				job := rig.WriteFile(t, filepath.Join(t.TempDir(), "job.yaml"), fmt.Sprintf(
					"name: bench\nsource: %s\nwatermark: {column: ts, delay: 10 seconds}\nquery: %q\n"+
						"sink: {type: delta, path: %q}\ns3: {endpoint: 'http://%s'}\n", w.source, w.query, table,
					store))
				usage = rig.Measure(t, rig.Ingest(t, "run", job, "--available-now", "--finalize"))
				w.checkCounted(t, table)
			})
			return usage
		}
	}
	results := rig.Alternate(timeWith(0, 0), timeWith(distant, 0), timeWith(0, distant), timeWith(distant, distant))
	for i, what := range []string{"Kafka", "S3", "both"} {
		t.Logf("with %s distant %s, against %s: %s times the speed",
			what, results[1+i], results[0], rig.AtLeast(results[0].Seconds/results[1+i].Seconds, 0.7))
	}
}

//go:build integration

package spark

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"lakehouse.example/ingest/integration/internal/rig"
)

const (
	avroFields = `{"type": "record", "name": "Sale", "fields": [{"name": "id", "type": "long"},
		{"name": "ts", "type": {"type": "long", "logicalType": "timestamp-micros"}}`
	firstAvro = avroFields + "]}"
	laterAvro = avroFields + `, {"name": "store", "type": "string", "default": "none"}]}`
	protobuf  = `syntax = "proto3"; package shop; import "google/protobuf/timestamp.proto";
		message Sale { int64 id = 1; google.protobuf.Timestamp ts = 2; string store = 3; }`
)

func TestConformanceAvroAndProtobuf(t *testing.T) {
	kafka, registry := rig.SharedKafka(t), srfake.New()
	t.Cleanup(registry.Close)
	topicOf := func(values ...string) string {
		topic := kafka.NewTopic(t, 1)
		records := []*kgo.Record{{Topic: topic}} // A tombstone.
		for _, value := range values {
			records = append(records, &kgo.Record{Topic: topic, Value: []byte(value)})
		}
		rig.Must(t, kafka.Client(t).ProduceSync(t.Context(), records...).FirstErr())
		return topic
	}
	framed := topicOf("\x00\x00\x00\x00\x01\x02\x06", "\x00\x00\x00\x00\x02\x04\x06\x02a")
	registry.SeedSchema(framed+"-value", 1, 1, sr.Schema{Schema: firstAvro})
	registry.SeedSchema(framed+"-value", 2, 2, sr.Schema{Schema: laterAvro})
	topics := map[string]string{
		"framed": framed + "], format: avro, schema_registry: {url: '" + registry.URL() + "'}",
		"bare":   topicOf("\x04\x06\x02a") + "], format: avro, schema_file: sale.avsc",
		"proto": topicOf("\x08\x02\x12\x03\x10\xb8\x17\x1a\x01a", "\x08\x01") +
			"], format: protobuf, schema_file: sale.proto",
	}
	sources, outputs := "sources:\n", "outputs:\n"
	for name, rest := range topics {
		sources += fmt.Sprintf("  %s: {type: kafka, brokers: %q, topics: [%s}\n", name, kafka.Address, rest)
		outputs += fmt.Sprintf("  %s: {query: SELECT * FROM %[1]s, sink: {type: delta, path: out/%[1]s}}\n", name)
	}
	newTwin := func() *job {
		j := newJob(t, "name: messages\ncheckpoint: checkpoint\ntrigger: available_now\n"+sources+outputs)
		j.write("sale.avsc", laterAvro)
		j.write("sale.proto", protobuf)
		return j
	}
	ours, sparks := newTwin(), newTwin()
	rig.MustRun(t, ours.ingest("run"))
	rig.MustRun(t, rig.WithSpark(t, sparks.ingest("run", "--engine", "spark"), "spark_formats"))
	for name := range topics {
		wantLines(t, sparks.rowsOf(name), ours.rowsOf(name)...)
	}
	wantLines(t, sparks.rowsOf("bare"), `{"id":2,"ts":"1970-01-01T00:00:00.000003Z","store":"a"}`)
}

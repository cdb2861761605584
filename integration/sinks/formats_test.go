//go:build integration

package sinks

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

func TestAJobWritesAvroAndProtobufThatAnotherReads(t *testing.T) {
	// The bodies are spelled out, so that the reader cannot hide a mistake that it shares with the writer.
	for format, body := range map[string]string{"avro": "\x02\x04é\x02\x05", "protobuf": "\x00\x0a\x02é\x10\xfd" +
		"\xff\xff\xff\xff\xff\xff\xff\xff\x01"} {
		t.Run(format, func(t *testing.T) {
			node, registry := rig.SharedKafka(t), srfake.New()
			defer registry.Close()
			topic := sinktest.NewTopic(t, node.Address)
			j := newJob(t, topic.Target())
			j.query = "SELECT *, map('origin', k) AS tags, timestamp_millis(1700000000123) AS at FROM source"
			j.sink["format"], j.sink["schema_registry"] = format, fmt.Sprintf("{url: %q}", registry.URL())
			j.sink["message_key"], j.sink["message_value"] = "[k]", "[k, n]"
			j.sink["message_headers"], j.sink["message_timestamp"] = "tags", "at"
			j.run(pair("é", -3))
			j.run(pair("b", 2))
			if got, want := string(topic.Messages()[0].Value), "\x00\x00\x00\x00\x01"+body; got != want {
				t.Errorf("the first message is %q, want %q", got, want)
			}

			dir := t.TempDir()
			reader := rig.WriteFile(t, filepath.Join(dir, "job.yaml"), fmt.Sprintf(`name: back
source: {type: kafka, brokers: [%s], topics: [%s], format: %s, schema_registry: {url: %q}}
query: SELECT k, n, _key AS key, _headers[0].value AS origin, unix_millis(_kafka_timestamp) AS at FROM source
sink: {type: delta, path: table}
`, node.Address, topic.Name, format, registry.URL()))
			rig.MustRun(t, rig.Ingest(t, "run", reader, "--available-now"))
			sinktest.WantLines(t, rig.DeltaRS.Read(t, filepath.Join(dir, "table"), ""),
				`{"k":"b","n":2,"key":"62","origin":"62","at":1700000000123}`,
				`{"k":"é","n":-3,"key":"c3a9","origin":"c3a9","at":1700000000123}`)
		})
	}
}

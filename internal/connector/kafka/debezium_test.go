package kafka_test

import (
	"fmt"
	"math/big"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

func (c *cluster) readDebezium(schema string, selected ...string) *cluster {
	c.Settings.Schema, c.Select = schema, selected
	c.Settings.Changes = &spec.Changes{Format: spec.DebeziumChanges, Key: []string{"n"}}
	return c
}

// keyed takes no value for a tombstone, and a header's name and value after it.
func keyed(key, value string, header ...string) *kgo.Record {
	record := &kgo.Record{Key: []byte(key)}
	if value != "" {
		record.Value = []byte(value)
	}
	if header != nil {
		record.Headers = []kgo.RecordHeader{{Key: header[0], Value: []byte(header[1])}}
	}
	return record
}

func TestDebeziumsChangeOfKey(t *testing.T) {
	c := newCluster(t, 1).readDebezium("n INT", "n", spec.ChangeType, spec.ChangeOldKey, "_offset")
	c.send(
		keyed(`{"n":1}`, `{"before":{"n":1},"op":"d"}`, "__debezium.newkey", `{"n":2}`),
		keyed(`{"n":1}`, "", "__debezium.newkey", `{"n":2}`),
		keyed(`{"n":2}`, `{"after":{"n":2,"more":0},"op":"c"}`, "__debezium.oldkey", `{"n":1}`),
		keyed(`{"n":2}`, `{"before":{"n":2},"op":"d"}`),
	)
	batch := c.Want(
		`{"n":1,"_change_type":"delete","_change_old_key":{"n":1},"_offset":0}`,
		`{"n":2,"_change_type":"upsert","_change_old_key":{"n":1},"_offset":2}`,
		`{"n":2,"_change_type":"delete","_change_old_key":null,"_offset":3}`,
	)
	if batch.Read != 4 || batch.Tombstones != 1 || fmt.Sprint(batch.Undeclared) != "[more]" {
		t.Errorf("read %d, with %d tombstones and the undeclared %v", batch.Read, batch.Tombstones, batch.Undeclared)
	}
}

func TestATombstoneAloneDeletesItsKey(t *testing.T) {
	c := newCluster(t, 1).readDebezium("n DECIMAL(5,1), v INT", "n", "v", spec.ChangeType)
	const cents = `{"type":"struct","fields":[{"field":"n","name":"org.apache.kafka.connect.data.Decimal",` +
		`"parameters":{"scale":"0"}}]}`
	c.send(keyed(`{"n":1}`, ""), keyed(`2`, "null"), keyed(`{"schema":`+cents+`,"payload":{"n":"Aw=="}}`, ""))
	c.Want(`{"n":1.0,"v":null,"_change_type":"tombstone"}`, `{"n":2.0,"v":null,"_change_type":"tombstone"}`,
		`{"n":3.0,"v":null,"_change_type":"tombstone"}`)

	for _, key := range []string{`Struct{n=1}`, `{"other":1}`} {
		c.send(keyed(key, ""))
		sourcetest.Mentions(t, fmt.Sprint(c.Next().Rejects), "the tombstone's key", "changes.tombstones: ignore")
	}
	c.Settings.Changes.Tombstones = "ignore"
	c.send(keyed(`{"n":1}`, ""))
	c.Want()
}

func TestATruncateNeedsOnePartition(t *testing.T) {
	c := newCluster(t, 1).readDebezium("n INT", "n", spec.ChangeType)
	c.produce(0, `{"op":"t"}`)
	c.Want(`{"n":null,"_change_type":"truncate"}`)

	c = newCluster(t, 2).readDebezium("n INT", "n", spec.ChangeType)
	c.produce(1, `{"op":"c","after":{"n":1}}`, `{"op":"t"}`)
	c.Refuses("offset 1 of orders-1 truncates", "2 partitions", "ingest reset")
}

const debeziumAvro = `{"type":"record","name":"Envelope","fields":[
	{"name":"before","type":["null",{"type":"record","name":"Value","fields":[
		{"name":"n","type":"int"},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":12,"scale":2,
			"connect.name":"org.apache.kafka.connect.data.Decimal"}},
		{"name":"at","type":["null",{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}]},
		{"name":"day","type":{"type":"int","connect.name":"io.debezium.time.Date"}},
		{"name":"note","type":"string"}]}]},
	{"name":"after","type":["null","Value"]},
	{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"ts_ms","type":"long"}]}},
	{"name":"op","type":"string"}]}`

func TestDebeziumAsAvro(t *testing.T) {
	const keyAvro = `{"type":"record","name":"Key","fields":[{"name":"n","type":"int"}]}`
	c, registry := withRegistry(t, "avro")
	c.readDebezium("", "n", "price", "at", "day", "note", spec.ChangeType, spec.ChangeTime, spec.ChangeUnchanged)
	registry.SeedSchema("orders-value", 1, 7, sr.Schema{Schema: debeziumAvro})
	registry.SeedSchema("orders-key", 1, 8, sr.Schema{Schema: keyAvro})
	row := map[string]any{
		"n": 1, "price": big.NewRat(-1, 100), "at": int64(-1500), "day": -1, "note": "__debezium_unavailable_value",
	}
	event := c.avro(debeziumAvro, map[string]any{
		"before": nil, "after": map[string]any{"Value": row}, "source": map[string]any{"ts_ms": int64(1)}, "op": "u",
	})
	key := framed(8, c.avro(keyAvro, map[string]any{"n": 1}))
	c.send(keyed(key, framed(7, event)), keyed(key, ""))
	c.Want(
		`{"n":1,"price":-0.01,"at":"1969-12-31T23:59:59.998500","day":"1969-12-31","note":null,`+
			`"_change_type":"upsert","_change_time":"1970-01-01T00:00:00.001000Z","_change_unchanged":["note"]}`,
		`{"n":1,"price":null,"at":null,"day":null,"note":null,`+
			`"_change_type":"tombstone","_change_time":null,"_change_unchanged":null}`,
	)
}

package command

import (
	"strings"
	"testing"
)

func TestInitDraftsAMirrorOfDebeziumsTable(t *testing.T) {
	const described = `{"schema":{"fields":[{"field":"after","type":"struct","fields":[` +
		`{"field":"id","type":"int32"},{"field":"day","type":"int32","name":"io.debezium.time.Date"},` +
		`{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal",` +
		`"parameters":{"scale":"2","connect.decimal.precision":"9"}}]}]},"payload":%s}`
	events := []string{
		`{"after":{"id":1,"day":0,"price":"AQ=="},"source":{},"op":"r"}`,
		`{"after":{"id":2,"day":-1,"price":"/w=="},"source":{},"op":"c"}`,
		`{"before":{"id":1},"after":null,"source":{},"op":"d"}`,
	}
	w := newWorkspace(t)
	w.write("orders.jsonl", sampleLines(described, events...))
	w.draftJob([]string{"orders.jsonl"}, "id INT, day DATE, price DECIMAL(9,2)", "format: debezium", "key: [id]")
	w.wantRows("out/orders", `{"id":2,"day":"1969-12-31","price":-0.01}`)

	w = newWorkspace(t)
	w.write("bare.jsonl", strings.ReplaceAll(sampleLines("%s", events...), `"id"`, `"no"`))
	w.refuse([]string{"init", "bare.jsonl"}, "which of no, day, price", "--key")
	w.draftJob([]string{"bare.jsonl", "--key", "no"}, "no BIGINT, day BIGINT, price STRING", "without their schema")
	w.wantRows("out/bare", `{"no":2,"day":-1,"price":"/w=="}`)
}

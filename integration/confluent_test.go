//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"lakehouse.example/ingest/integration/internal/rig"
)

// produced is a record for Confluent's serializers. See confluent_serialize.py.
type produced struct {
	Format     string `json:"format"`
	Schema     string `json:"schema"`
	Record     string `json:"record"`
	Message    string `json:"message"`
	Subject    string `json:"subject"`
	IDInHeader bool   `json:"id_in_header"`
}

type confluentJob struct {
	*topicJob
	registry *srfake.Registry
}

// newConfluentJob takes the columns from the registry if ddl is empty.
func newConfluentJob(t *testing.T, format, ddl string) confluentJob {
	j := confluentJob{newTopicJob(t, 1), srfake.New()}
	t.Cleanup(j.registry.Close)
	j.source["format"], j.source["schema"] = format, fmt.Sprintf("%q", ddl)
	j.source["schema_registry"] = fmt.Sprintf("{url: %q}", j.registry.URL())
	if ddl == "" {
		delete(j.source, "schema")
	}
	return j
}

func (j confluentJob) send(all ...produced) {
	j.t.Helper()
	for i := range all {
		all[i].Format = j.source["format"]
	}
	requests, err := json.Marshal(all)
	j.must(err)
	serializer := rig.Python(j.t, "confluent_serialize.py", j.registry.URL(), j.topic)
	serializer.Stdin = bytes.NewReader(requests)
	var records []*kgo.Record
	j.must(json.Unmarshal([]byte(rig.MustRun(j.t, serializer)), &records))
	for _, record := range records {
		record.Topic = j.topic
	}
	j.ProduceRecords(j.t, records...)
}

// keepAsText has the registry hand out text for the descriptor that a client registers, as Confluent's does.
func (j confluentJob) keepAsText(text string) {
	body, err := json.Marshal(sr.Schema{Type: sr.TypeProtobuf, Schema: text})
	j.must(err)
	j.registry.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/subjects/"+j.topic+"-value") {
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		return false
	})
}

func TestConfluentsAvro(t *testing.T) {
	const older = `{"type": "record", "name": "Order", "namespace": "my-shop", "fields": [
		{"name": "n", "type": "int"}, {"name": "raw", "type": "bytes"}]}`
	const newer = `{"type": "record", "name": "Order", "namespace": "my-shop", "fields": [
		{"name": "count", "aliases": ["n"], "type": "long"}, {"name": "raw", "type": "string"},
		{"name": "unit", "type": "string", "default": "kg"},
		{"name": "note", "type": ["string", "null"], "default": null}]}`
	const union = `[{"type": "record", "name": "Ping", "fields": [{"name": "n", "type": "int"}]},
		{"type": "record", "name": "Pong", "fields": [{"name": "s", "type": "string"}]}]`
	for name, c := range map[string]struct {
		ddl     string
		records []produced
		want    []string
	}{
		"a schema that changed": {
			records: []produced{
				{Schema: older, Record: `{"n": 1, "raw": b"a"}`},
				{Schema: newer, Record: `{"count": 2, "raw": "é", "unit": "g", "note": "x"}`},
				{Schema: older, Record: `{"n": 3, "raw": b"b"}`, IDInHeader: true},
			},
			want: []string{
				`{"count":1,"raw":"a","unit":"kg","note":null}`, `{"count":2,"raw":"é","unit":"g","note":"x"}`,
				`{"count":3,"raw":"b","unit":"kg","note":null}`,
			},
		},
		"a union at the top": {
			ddl:     "n INT, s STRING",
			records: []produced{{Schema: union, Record: `{"n": 1}`}, {Schema: union, Record: `{"s": "a"}`}},
			want:    []string{`{"n":1,"s":null}`, `{"n":null,"s":"a"}`},
		},
		"bytes at the top": {
			records: []produced{{Schema: `"bytes"`, Record: `b"\xff"`}}, want: []string{`{"value":"/w=="}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := newConfluentJob(t, "avro", c.ddl)
			j.send(c.records...)
			j.run()
			j.wantRows(c.want...)
		})
	}
}

func TestConfluentsIDsInAContext(t *testing.T) {
	j := newConfluentJob(t, "avro", "n INT")
	j.registry.SeedSchema("other-value", 1, 1, sr.Schema{Schema: `"string"`})
	j.send(produced{Schema: avroVersions[0], Record: `{"n": 7}`, Subject: ":.eu:" + j.topic + "-value"})
	j.run()
	j.wantRows(`{"n":7}`)
}

func TestConfluentsProtobuf(t *testing.T) {
	const head = `syntax = "proto3"; import "google/type/date.proto"; import "google/protobuf/any.proto";
		import "confluent/type/decimal.proto"; import "confluent/meta.proto";
		message Unused { string s = 1; }
		message Order { `
	const tail = ` google.type.Date day = 2; google.protobuf.Any extra = 3;
		confluent.type.Decimal price = 4 [(confluent.field_meta) = {doc: "Net"}];
		message Line { int32 n = 1; } }`
	const text = head + `map<string, int32> sizes = 1;` + tail
	const spelledOut = head + `repeated SizesEntry sizes = 1;
		message SizesEntry { option map_entry = true; string key = 1; int32 value = 2; }` + tail
	const order = `sizes {key: "a" value: 1} day {year: 2024 month: 3 day: 9} price {value: "\377" scale: 2}
		extra {type_url: "example/Unknown" value: "\010\001"}`
	const orderRow = `{"sizes":{"a":1},"day":"2024-03-09","price":-0.01,"n":null}`
	const lineRow = `{"sizes":null,"day":null,"price":null,"n":5}`
	for name, registered := range map[string]string{"descriptor": "", "text": text, "entries": spelledOut} {
		t.Run(name, func(t *testing.T) {
			j := newConfluentJob(t, "protobuf", "sizes MAP<STRING, INT>, day DATE, price DECIMAL(5,2), n INT")
			if registered != "" {
				j.keepAsText(registered)
			}
			j.send(produced{Schema: text, Message: "Order", Record: order},
				produced{Schema: text, Message: "Order.Line", Record: "n: 5"},
				produced{Schema: text, Message: "Order", Record: order, IDInHeader: true},
				produced{Schema: text, Message: "Order.Line", Record: "n: 5", IDInHeader: true})
			j.run()
			j.wantRows(orderRow, orderRow, lineRow, lineRow)
		})
	}
}

func TestConfluentsJSON(t *testing.T) {
	const object = `{"title": "Order", "type": "object"}`
	j := newConfluentJob(t, "json", "n INT")
	j.send(produced{Schema: object, Record: `{"n": 1}`}, produced{Schema: object, Record: `{"n": 2}`, IDInHeader: true})
	j.run()
	j.wantRows(numbered(1, 3)...)
}

func TestConfluentsRecordOfAnUnusableSchemaIsHeldOrRejected(t *testing.T) {
	j := newConfluentJob(t, "avro", "n INT")
	j.send(produced{Schema: avroVersions[0], Record: `{"n": 1}`},
		produced{Schema: avroVersions[1], Record: `{"n": 2, "note": ""}`})
	j.registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return r.URL.Path == "/schemas/ids/1" && json.NewEncoder(w).Encode(sr.Schema{Schema: `"Undefined"`}) == nil
	})
	j.rest = "rejects: {max_ratio: 0}"
	j.fails(2, "id 1, cannot be used", "max_ratio")
	j.rest = "rejects: {max_ratio: 1}"
	j.run()
	j.wantRows(`{"n":2}`)
}

package sinks_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/bufbuild/protocompile"
	"github.com/google/go-cmp/cmp"
	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/testkit/sinktest"
	"lakehouse.example/ingest/sinks"
)

// registryJob writes a topic through a registry, and reads it with other libraries.
type registryJob struct {
	*sinktest.Job
	t        *testing.T
	topic    sinktest.Topic
	registry *sr.Client
}

func newRegistryJob(t *testing.T, format, columns string) registryJob {
	j, topic := newTopicJob(t, columns)
	server := srfake.New()
	t.Cleanup(server.Close)
	j.Format, j.SchemaRegistry = format, &sinks.Registry{URL: server.URL()}
	client, err := sr.NewClient(sr.URLs(server.URL()))
	must(t, err)
	return registryJob{j, t, topic, client}
}

func (j registryJob) register(subject string, schema sr.Schema) {
	j.t.Helper()
	_, err := j.registry.RegisterSchema(j.t.Context(), subject, schema, -1, -1)
	must(j.t, err)
}

// written writes a row in a new run, and returns the body of its message and the schema that it names.
func (j registryJob) written(row string) (body []byte, schema string) {
	j.t.Helper()
	must(j.t, j.Open())
	before := map[string]bool{}
	for _, m := range j.topic.Messages() {
		before[fmt.Sprint(m.Partition, m.Offset)] = true
	}
	j.Write(sinks.Append, row)
	for _, m := range j.topic.Messages() {
		if !before[fmt.Sprint(m.Partition, m.Offset)] {
			body = m.Value
		}
	}
	id, body, err := new(sr.ConfluentHeader).DecodeID(body)
	must(j.t, err)
	registered, err := j.registry.SchemaByID(j.t.Context(), id)
	must(j.t, err)
	return body, registered.Schema
}

// refuses wants each row to be refused with its text.
func (j registryJob) refuses(rows map[string]string) {
	j.t.Helper()
	for row, mention := range rows {
		_, err := j.StageRecords(sinks.Append, j.Record(row))
		sinktest.WantRefusal(j.t, err, mention, "Nothing of this batch was written")
	}
}

// refusesColumns wants each output to be refused with its text.
func (j registryJob) refusesColumns(outputs map[string]string) {
	j.t.Helper()
	for columns, mention := range outputs {
		j.SetColumns(columns)
		sinktest.WantRefusal(j.t, j.Open(), mention)
	}
}

func wantAvro[T any](j registryJob, row string, want T, references ...string) {
	j.t.Helper()
	body, text := j.written(row)
	var schema avro.Schema
	var err error
	names := &avro.SchemaCache{}
	for _, definition := range append(references, text) {
		schema, err = avro.ParseWithCache(definition, "", names)
		must(j.t, err)
	}
	var got T
	must(j.t, avro.Unmarshal(schema, body, &got))
	sameNumber := cmp.Comparer(func(a, b *big.Rat) bool { return a == b || a != nil && b != nil && a.Cmp(b) == 0 })
	if diff := cmp.Diff(want, got, sameNumber); diff != "" {
		j.t.Errorf("(-want +got):\n%s", diff)
	}
}

const (
	everyType = "N BIGINT, S STRING, B BINARY, Yes BOOLEAN, F FLOAT, D DOUBLE, Amount DECIMAL(38,2), Day DATE, " +
		"At TIMESTAMP, L ARRAY<INT>, M MAP<STRING, STRUCT<X: TINYINT>>"
	everyValue = `{"N": "9007199254740993", "S": "é", "B": "/w==", "Yes": true, "F": 1.5, "D": 0.1, "Amount": "-1.28",
		"Day": "2024-01-31", "At": "1969-12-31T23:59:59.999999Z", "L": [-1, 2], "M": [{"key": "a", "value": {"X": 3}}]}`
)

func TestAvroIsWrittenInASchemaMadeFromTheColumns(t *testing.T) {
	type inner struct{ X *int }
	type row struct {
		N       *int64
		S       *string
		B       *[]byte
		Yes     *bool
		F       *float32
		D       *float64
		Amount  **big.Rat
		Day, At *time.Time
		L       *[]*int
		M       *map[string]*inner
	}
	j := newRegistryJob(t, "avro", everyType)
	must(t, j.Open())
	if subjects, err := j.registry.Subjects(t.Context()); err != nil || len(subjects) > 0 {
		t.Errorf("opening the sink registered %q: %v", subjects, err)
	}
	wantAvro(j, everyValue, row{
		new(int64(9007199254740993)), new("é"), &[]byte{0xff}, new(true), new(float32(1.5)), new(0.1),
		new(big.NewRat(-128, 100)), new(time.Date(2024, 1, 31, 0, 0, 0, 0, time.UTC)), new(time.UnixMicro(-1)),
		&[]*int{new(-1), new(2)}, &map[string]*inner{"a": {new(3)}},
	})
	wantAvro(j, `{"L": [null], "Amount": "1.28"}`, row{L: &[]*int{nil}, Amount: new(big.NewRat(128, 100))})
	wantAvro(j, `{}`, row{})
}

func TestAvroIsWrittenInTheSubjectsLatestSchema(t *testing.T) {
	const state = `{"type": "enum", "name": "shop.State", "symbols": ["NEW", "PAID"]}`
	j := newRegistryJob(t, "avro", "id BIGINT, at TIMESTAMP, price DECIMAL(9,3), state STRING, share DOUBLE")
	j.register("state", sr.Schema{Schema: state})
	j.register(j.Topic+"-value", sr.Schema{
		References: []sr.SchemaReference{{Name: "shop.State", Subject: "state", Version: 1}},
		Schema: `{"type": "record", "name": "Order", "namespace": "shop", "fields": [
			{"name": "Region", "type": "string", "default": "eu"}, {"name": "Note", "type": ["string", "null"]},
			{"name": "State", "type": "State"}, {"name": "ID", "type": "int"},
			{"name": "Share", "type": ["float", "null"]},
			{"name": "At", "type": {"type": "long", "logicalType": "timestamp-millis"}},
			{"name": "Price", "type":
				{"type": "fixed", "name": "Price", "size": 4, "logicalType": "decimal", "precision": 5, "scale": 2}}]}`,
	})
	type order struct {
		Region, State string
		Note          *string
		ID            int
		Share         *float32
		At            time.Time
		Price         *big.Rat
	}
	const good = `{"id": 1, "at": "1970-01-01T00:00:00.002Z", "price": "-1.5", "state": "PAID", "share": 0.5}`
	wantAvro(j, good, order{"eu", "PAID", nil, 1, new(float32(0.5)), time.UnixMilli(2), big.NewRat(-3, 2)}, state)
	with := func(old, bad string) string { return strings.Replace(good, old, bad, 1) }
	j.refuses(map[string]string{
		with(`"id": 1`, `"id": 2147483648`): "column id: the schema's int",
		with(`"id": 1`, `"id": null`):       "column id: the schema takes no null",
		with(".002Z", ".0021Z"):             "timestamp-millis",
		with("-1.5", "1.505"):               "decimal(5,2)",
		with("-1.5", "1000"):                "decimal(5,2)",
		with("PAID", "paid"):                `"paid"`,
		with("0.5", "0.1"):                  "column share",
	})
	const rest = "at TIMESTAMP, price DECIMAL(9,3), state STRING"
	j.refusesColumns(map[string]string{
		"id INT, more INT, " + rest: "column more: the schema has no such field",
		"id STRING, " + rest:        "it is STRING, and the schema has int",
		"share FLOAT, " + rest:      "column ID: the query does not select it",
	})
	j.Format = "protobuf"
	sinktest.WantRefusal(t, j.Open(), "is AVRO, and format is protobuf")
}

func (j registryJob) wantProtobuf(row, want string) {
	j.t.Helper()
	body, text := j.written(row)
	indexes, body, err := new(sr.ConfluentHeader).DecodeIndex(body, 1)
	must(j.t, err)
	source := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"x": text})}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(source)}
	files, err := compiler.Compile(j.t.Context(), "x")
	must(j.t, err)
	message := dynamicpb.NewMessage(files[0].Messages().Get(indexes[0]))
	must(j.t, proto.Unmarshal(body, message))
	got, err := json.Marshal(json.RawMessage(protojson.Format(message)))
	if err != nil || string(got) != want {
		j.t.Errorf("got %s, want %s: %v", got, want, err)
	}
}

func TestProtobufIsWrittenInASchemaMadeFromTheColumns(t *testing.T) {
	j := newRegistryJob(t, "protobuf", everyType)
	j.wantProtobuf(everyValue, `{"N":"9007199254740993","S":"é","B":"/w==","Yes":true,"F":1.5,"D":0.1,`+
		`"Amount":"-1.28","Day":"2024-01-31","At":"1969-12-31T23:59:59.999999Z","L":[-1,2],"M":{"a":{"X":3}}}`)
	j.wantProtobuf(`{"N": 0}`, `{"N":"0"}`)
	j.refuses(map[string]string{`{"L": [null]}`: "column L: the schema takes no null"})
	// The fields keep their numbers, whatever the order of the columns.
	j.SetColumns("Day DATE, S STRING")
	j.wantProtobuf(`{"Day": "2024-01-31", "S": "s"}`, `{"S":"s","Day":"2024-01-31"}`)
}

func TestProtobufIsWrittenInTheSubjectsLatestSchema(t *testing.T) {
	j := newRegistryJob(t, "protobuf", "id BIGINT, state STRING, note STRING, card STRING, cash DECIMAL(20,0)")
	j.Message = "Order"
	j.register(j.Topic+"-value", sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3";
		import "google/protobuf/wrappers.proto";
		message Other {}
		message Order {
			enum State { NEW = 0; PAID = 5; }
			uint32 id = 9; optional State state = 2; google.protobuf.StringValue note = 3;
			oneof payment { string card = 4; uint64 cash = 5; }
		}`})
	j.wantProtobuf(`{"id": 4294967295, "state": "PAID", "note": "", "cash": "18446744073709551615"}`,
		`{"id":4294967295,"state":"PAID","note":"","cash":"18446744073709551615"}`)
	j.refuses(map[string]string{
		`{"id": -1}`:                          "uint32",
		`{}`:                                  "column id: the schema takes no null",
		`{"id": 1, "state": "LOST"}`:          `"LOST"`,
		`{"id": 1, "card": "c", "cash": "1"}`: "oneof payment",
	})
	j.refusesColumns(map[string]string{"id BIGINT, more INT": "column more", "id DOUBLE": "the schema has uint32"})
}

func TestColumnsThatMakeNoSchemaAreRefused(t *testing.T) {
	for format, nested := range map[string]string{"avro": "MAP<INT, INT>", "protobuf": "ARRAY<ARRAY<INT>>"} {
		newRegistryJob(t, format, "n INT").refusesColumns(map[string]string{
			"`count(1)` INT": "give it one with AS", "s STRUCT<x: " + nested + ">": "column s: column x",
		})
	}
}

func TestARegistrysErrorsAreSortedAndShowNoPassword(t *testing.T) {
	for status, isPermanent := range map[int]bool{http.StatusUnauthorized: true, http.StatusBadGateway: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			_, password, _ := r.BasicAuth()
			if isPermanent {
				fmt.Fprintf(w, `{"message": %q}`, password)
			}
		}))
		t.Cleanup(server.Close)
		j := newRegistryJob(t, "avro", "n INT")
		j.SchemaRegistry.URL = strings.Replace(server.URL, "//", "//me:hunter2@", 1)
		err := j.Open()
		if err == nil || failure.IsPermanent(err) != isPermanent || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("HTTP %d: %v", status, err)
		}
	}
}

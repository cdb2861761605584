package kafka_test

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protowire"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
	"lakehouse.example/ingest/internal/value/schema"
)

const (
	firstAvro  = `{"type":"record","name":"Order","fields":[{"name":"n","type":"int"}]}`
	secondAvro = `{"type":"record","name":"Order","fields":[{"name":"note","type":["null","string"],"default":null},` +
		`{"name":"n","type":"long"}]}`
)

func withRegistry(t *testing.T, format string, options ...srfake.Option) (*cluster, *srfake.Registry) {
	c, registry := newCluster(t, 1), srfake.New(options...)
	t.Cleanup(registry.Close)
	c.Settings.Format, c.Settings.SchemaRegistry = format, &spec.Registry{URL: spec.Secret(registry.URL())}
	return c, registry
}

func framed(id uint32, body string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, id)) + body
}

func (c *cluster) avro(definition string, record map[string]any) string {
	encoded, err := avro.Marshal(avro.MustParse(definition), record)
	c.must(err)
	return string(encoded)
}

func TestSeveralAvroSchemasInABatchAndAFieldAddedMidRun(t *testing.T) {
	c, registry := withRegistry(t, "avro")
	registry.SeedSchema("orders-value", 1, 7, sr.Schema{Schema: firstAvro})
	c.Settings.Schema, c.Select = "", []string{"n", "_rescued"}
	c.produce(0, framed(7, c.avro(firstAvro, map[string]any{"n": 1})))
	c.Want(`{"n":1,"_rescued":null}`)

	registry.SeedSchema("orders-value", 2, 8, sr.Schema{Schema: secondAvro})
	mixed := []string{framed(8, c.avro(secondAvro, map[string]any{"n": int64(2), "note": "hi"})),
		framed(7, c.avro(firstAvro, map[string]any{"n": 3}))}
	c.produce(0, mixed...)
	c.Want(`{"n":2,"_rescued":"{\"note\":\"hi\"}"}`, `{"n":3,"_rescued":null}`)

	c.Select = nil
	c.Restart()
	c.produce(0, mixed...)
	c.Want(`{"note":"hi","n":2}`, `{"note":null,"n":3}`)
}

func TestARegistryOutageIsNotBlamedOnTheRecord(t *testing.T) {
	c, registry := withRegistry(t, "avro")
	registry.SeedSchema("orders-value", 1, 7, sr.Schema{Schema: firstAvro})
	c.produce(0, framed(7, c.avro(firstAvro, map[string]any{"n": 1})))
	for _, status := range []int{http.StatusNotFound, http.StatusOK} {
		registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			http.Error(w, "<html>a proxy's page</html>", status)
			return true
		})
		if batch, err := c.Try(); err == nil || failure.IsPermanent(err) {
			t.Errorf("HTTP %d gives the error %v, and rejects %v", status, err, batch.Rejects)
		}
		registry.ClearInterceptors()
	}
	passing := make(chan int, 2)
	passing <- http.StatusServiceUnavailable
	passing <- http.StatusTooManyRequests
	close(passing)
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		status, down := <-passing
		if down {
			w.WriteHeader(status)
		}
		return down
	})
	c.Want(number(1))
}

func TestRecordsThatTheRegistryCannotExplainAreMalformed(t *testing.T) {
	c, registry := withRegistry(t, "avro")
	registry.SeedSchema("orders-value", 1, 7, sr.Schema{Schema: firstAvro})
	c.produce(0, number(1), framed(9, "\x02"), framed(7, ""), framed(7, "\x02\x02"), framed(7, "\x02"))
	batch := c.Next()
	if !slices.Equal(batch.Rows, numbers(1, 2)) || len(batch.Rejects) != 4 {
		t.Fatalf("rows %v, rejects %v", batch.Rows, batch.Rejects)
	}
	for i, mention := range []string{"schema_file", "no schema with the record's id, 9", "ends too soon", "left over"} {
		sourcetest.Mentions(t, batch.Rejects[i].Detail, mention)
	}
}

func TestRegistryCredentials(t *testing.T) {
	c, registry := withRegistry(t, "avro",
		srfake.WithAuth("Basic "+base64.StdEncoding.EncodeToString([]byte("me:right-secret"))))
	registry.SeedSchema("orders-value", 1, 7, sr.Schema{Schema: firstAvro})
	c.produce(0, framed(7, "\x02"))
	c.Settings.SchemaRegistry.URL = spec.Secret(strings.Replace(registry.URL(), "//", "//me:wrong-secret@", 1))
	if _, err := c.Try(); !failure.IsPermanent(err) || strings.Contains(err.Error(), "secret") {
		t.Errorf("the error is %v", err)
	}
	c.Settings.SchemaRegistry = &spec.Registry{
		URL: spec.Secret(registry.URL()), Username: "me", Password: "right-secret",
	}
	c.Want(number(1))
}

func varintField(field protowire.Number, value uint64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value))
}

func bytesField(field protowire.Number, value string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, field, protowire.BytesType), value))
}

func TestProtobufWithReferencesAndMessageIndexes(t *testing.T) {
	c, registry := withRegistry(t, "protobuf")
	registry.SeedSchema("money", 1, 3,
		sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message Money { int64 cents = 1; }`})
	registry.SeedSchema("orders-value", 1, 4, sr.Schema{
		Type: sr.TypeProtobuf, References: []sr.SchemaReference{{Name: "money.proto", Subject: "money", Version: 1}},
		Schema: `syntax = "proto3"; import "money.proto"; message Ping { int32 n = 2; } message Order { int32 n = 1; ` +
			`Money total = 2; }`,
	})
	const firstMessage, secondMessage = "\x00", "\x02\x02"
	c.produce(0, framed(4, secondMessage+varintField(1, 5)+bytesField(2, varintField(1, 250))),
		framed(4, firstMessage+varintField(2, 6)))
	c.Settings.Schema = ""
	c.Refuses("set message", "Order, Ping")
	c.Settings.Message = "Order"
	c.Want(`{"n":5,"total":{"cents":250}}`, `{"n":6,"total":null}`)
}

func TestFramedJSON(t *testing.T) {
	c, _ := withRegistry(t, "json")
	c.produce(0, framed(1, number(0)), number(1))
	c.Want(numbers(0, 2)...)

	c.Settings.SchemaRegistry = nil
	c.Restart()
	c.produce(0, framed(1, number(0)))
	sourcetest.Mentions(t, c.Next().Rejects[0].Detail, "schema_registry")
}

func TestBareMessagesWithASchemaFile(t *testing.T) {
	for name, c := range map[string]struct{ format, definition, record string }{
		"order.avsc":  {"avro", "\ufeff" + firstAvro, "\x0a"},
		"order.proto": {"protobuf", "\ufeffsyntax = \"proto3\";\r\nmessage Order { int32 n = 1; }", varintField(1, 5)},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, 1)
			path := filepath.Join(t.TempDir(), name)
			cluster.must(os.WriteFile(path, []byte(c.definition), 0o644))
			cluster.Settings.Format, cluster.Settings.SchemaFile, cluster.Settings.Schema = c.format, path, ""
			cluster.produce(0, c.record, framed(1, c.record))
			batch := cluster.Next()
			columns, _ := cluster.Columns()
			if schema.DDL(columns) != "n INT" || !slices.Equal(batch.Rows, numbers(5, 6)) || len(batch.Rejects) != 1 {
				t.Fatalf("columns %v, rows %v, rejects %v", columns, batch.Rows, batch.Rejects)
			}
			sourcetest.Mentions(t, batch.Rejects[0].Detail, "use schema_registry")
		})
	}
}

func TestCSVAndTextRecords(t *testing.T) {
	c := newCluster(t, 1)
	c.Settings.Format, c.Settings.Schema, c.Settings.Delimiter = "csv", "n INT, note STRING", ";"
	c.produce(0, "1;\"a\nb\"\r\n")
	c.Want(`{"n":1,"note":"a\nb"}`)
	c.Settings.Format, c.Settings.Schema, c.Settings.Delimiter = "text", "", ""
	c.Restart()
	c.produce(0, "a\nb", "")
	c.Want(`{"value":"a\nb"}`, `{"value":""}`)
}

func TestBinaryKeepsEveryRecordAsItCame(t *testing.T) {
	c := newCluster(t, 1)
	c.Settings.Format, c.Settings.Schema, c.Select = "binary", "", []string{"value", "_value"}
	c.produce(0, "\xff\x00", "", "\ufeff")
	c.send(&kgo.Record{Topic: "orders"})
	c.Want(`{"value":"/wA=","_value":"/wA="}`, `{"value":"","_value":""}`, `{"value":"77u/","_value":"77u/"}`,
		`{"value":null,"_value":null}`)
}

func TestOlderAvroIsResolvedAgainstTheLatestVersion(t *testing.T) {
	const older = `{"type":"record","name":"Order","fields":[{"name":"n","type":"int"},{"name":"raw","type":"bytes"}]}`
	const latest = `{"type":"record","name":"Order","fields":[{"name":"count","aliases":["n"],"type":"long"},
		{"name":"raw","type":"string"},{"name":"unit","type":"string","default":"kg"}]}`
	for subject, ddl := range map[string]string{"orders-value": "", "Order": "count BIGINT, raw STRING, unit STRING"} {
		c, registry := withRegistry(t, "avro")
		registry.SeedSchema(subject, 1, 1, sr.Schema{Schema: older})
		registry.SeedSchema(subject, 2, 2, sr.Schema{Schema: latest})
		c.Settings.Schema = ddl
		c.produce(0, framed(1, "\x02\x02a"))
		c.Want(`{"count":1,"raw":"a","unit":"kg"}`)
	}
}

func TestAMessageAfterAMapIsFoundByEitherCount(t *testing.T) {
	c, registry := withRegistry(t, "protobuf")
	registry.SeedSchema("orders-value", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3";
		message Outer { map<string, string> m = 1; message A { int32 a = 1; } message B { int32 b = 1; } }`})
	at := func(index byte) string { return framed(1, "\x04\x00"+string(2*index)+varintField(1, 5)) }
	c.Settings.Schema = "a INT, b INT"
	c.produce(0, at(0), at(1), at(2))
	c.Want(`{"a":5,"b":null}`, `{"a":null,"b":5}`, `{"a":null,"b":5}`)
	c.Settings.Message = "A"
	c.Restart()
	c.produce(0, at(1))
	c.Want(`{"a":5,"b":null}`)
}

// serve answers requests, given by path and subject, with these schemas.
func serve(registry *srfake.Registry, schemas map[string]sr.SubjectSchema) {
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		found, known := schemas[strings.TrimSpace(r.URL.Path+" "+r.URL.Query().Get("subject"))]
		return known && json.NewEncoder(w).Encode(found) == nil
	})
}

func TestASchemasGUIDInAHeaderOrAPrefix(t *testing.T) {
	c, registry := withRegistry(t, "avro")
	guid := uuid.UUID{1, 2, 3}
	serve(registry, map[string]sr.SubjectSchema{
		"/schemas/guids/" + guid.String(): {Schema: sr.Schema{Schema: firstAvro}},
	})
	id := append([]byte{1}, guid[:]...)
	c.send(&kgo.Record{Value: []byte{0},
		Headers: []kgo.RecordHeader{{Key: "a"}, {Key: "__value_schema_id", Value: id}}})
	c.produce(0, string(id)+"\x02")
	c.Want(numbers(0, 2)...)
}

func TestAnIDAndItsReferencesAreLookedUpInTheSubjectsContext(t *testing.T) {
	c, registry := withRegistry(t, "avro")
	registry.SeedSchema("other", 1, 1, sr.Schema{Schema: secondAvro})
	serve(registry, map[string]sr.SubjectSchema{
		"/schemas/ids/1 orders-value": {Subject: ":.eu:orders-value", Schema: sr.Schema{
			Schema: `"Order"`, References: []sr.SchemaReference{{Name: "Order", Subject: "order", Version: 1}},
		}},
		"/subjects/:.eu:order/versions/1": {Schema: sr.Schema{Schema: firstAvro}},
	})
	c.produce(0, framed(1, "\x02"))
	c.Want(number(1))
}

func TestASchemaThatCannotBeUsedCostsOnlyItsRecords(t *testing.T) {
	c, registry := withRegistry(t, "avro")
	registry.SeedSchema("orders-value", 1, 1, sr.Schema{Schema: firstAvro})
	broken := sr.SubjectSchema{Schema: sr.Schema{Schema: `"Undefined"`}}
	serve(registry, map[string]sr.SubjectSchema{
		"/schemas/ids/2 orders-value": broken, "/subjects/orders-value/versions/latest": broken,
		"/schemas/ids/3 orders-value": {Schema: sr.Schema{
			Schema: firstAvro, References: []sr.SchemaReference{{Name: "Gone", Subject: "gone", Version: 1}},
		}},
	})
	c.produce(0, framed(2, "\x02"), framed(3, "\x02"), framed(1<<31, "\x02"), framed(1, "\x02"))
	batch := c.Next()
	if !slices.Equal(batch.Rows, numbers(1, 2)) || len(batch.Rejects) != 3 {
		t.Fatalf("rows %v, rejects %v", batch.Rows, batch.Rejects)
	}
	sourcetest.Mentions(t, batch.Rejects[0].Detail, "id 2", `"Undefined" is not defined`, "format: binary")
	sourcetest.Mentions(t, batch.Rejects[1].Detail, `version 1 of "gone"`)
	sourcetest.Mentions(t, c.Log(), "latest version cannot be used")
	c.Settings.Schema = ""
	c.Restart()
	c.Refuses("declare the columns in schema")
}

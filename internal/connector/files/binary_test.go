package files_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
	"github.com/parquet-go/parquet-go"
	"google.golang.org/protobuf/encoding/protowire"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
	"lakehouse.example/ingest/internal/value/schema"
)

var noon = time.Date(2024, 3, 9, 12, 0, 0, 0, time.UTC)

func (f *folder) wantColumns(ddl string) {
	f.t.Helper()
	columns, err := f.Columns()
	if err != nil || schema.DDL(columns) != ddl {
		f.t.Errorf("the columns are %s, and the error %v; want %s", schema.DDL(columns), err, ddl)
	}
}

func parquetOf[Row any](t *testing.T, rows ...Row) string {
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(9000)); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestParquetCarriesItsSchema(t *testing.T) {
	type older struct {
		N int32 `parquet:"N"`
	}
	type newer struct {
		At   time.Time `parquet:"at,timestamp(millisecond)"`
		N    int64     `parquet:"n"`
		Tags []string  `parquet:"tags,list"`
	}
	f := newFolder(t, spec.Source{Path: "*.parquet"})
	f.save("b.parquet", parquetOf(t, older{1})).save("a.parquet", parquetOf(t, newer{noon, 2, []string{"x"}}))
	f.wantColumns("at TIMESTAMP, n BIGINT, tags ARRAY<STRING>")
	f.Want(`{"at":null,"n":1,"tags":null}`, `{"at":"2024-03-09T12:00:00.000000Z","n":2,"tags":["x"]}`)
	f.save("c.parquet", parquetOf(t, older{1})[:40]).Refuses("c.parquet", "not a whole Parquet file")
}

func TestParquetValuesAreConvertedAsThoseOfJSON(t *testing.T) {
	type row struct {
		At     time.Time `parquet:"at,timestamp(millisecond)"`
		Local  time.Time `parquet:"local,timestamp(microsecond:local)"`
		Text   string    `parquet:"text"`
		Amount float64   `parquet:"amount"`
		Name   []byte    `parquet:"name"`
		Extra  int32     `parquet:"extra"`
	}
	f := newFolder(t, spec.Source{
		Format: "parquet", TimestampFormat: "dd/MM/yyyy HH",
		Schema: "at TIMESTAMP, local TIMESTAMP, text TIMESTAMP, amount DECIMAL(4,2), name STRING",
	})
	f.Zone = time.FixedZone("", 60*60)
	f.Select = []string{"at", "local", "text", "amount", "name", "_rescued"}
	good := row{noon, noon.Add(time.Hour), "09/03/2024 13", 1.1, []byte("é"), 7}
	bad := good
	bad.Amount = 100
	batch := f.save("a", parquetOf(t, good, bad)).Next()
	const at = `"2024-03-09T12:00:00.000000Z"`
	want := `{"at":` + at + `,"local":` + at + `,"text":` + at + `,"amount":1.10,"name":"é","_rescued":"{\"extra\":7}"}`
	if !slices.Equal(batch.Rows, []string{want}) || len(batch.Rejects) != 1 || batch.Rejects[0].Line != 2 {
		t.Fatalf("rows %v, rejects %v", batch.Rows, batch.Rejects)
	}
	sourcetest.Mentions(t, batch.Rejects[0].Record, `"amount":100`)
}

func TestALargeParquetFileKeepsItsOrder(t *testing.T) {
	type row struct {
		N int32 `parquet:"n"`
	}
	rows := make([]row, 40_000)
	for n := range rows {
		rows[n].N = int32(n)
	}
	for _, ddl := range []string{"n INT", "n INT NOT NULL"} {
		newFolder(t, spec.Source{Format: "parquet", Schema: ddl}).save("a", parquetOf(t, rows...)).
			Want(numbers(len(rows))...)
	}
}

func avroOf(t *testing.T, definition string, codec ocf.CodecName, records ...map[string]any) string {
	var file bytes.Buffer
	// The library would leave out aliases, defaults and the logical types that it does not know.
	asWritten := ocf.WithSchemaMarshaler(func(avro.Schema) ([]byte, error) { return []byte(definition), nil })
	encoder, err := ocf.NewEncoder(definition, &file, ocf.WithCodec(codec), asWritten)
	for i := 0; i < len(records) && err == nil; i++ {
		err = encoder.Encode(records[i])
	}
	if err != nil || encoder.Close() != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestAvroTypes(t *testing.T) {
	const definition = `{"type": "record", "name": "Order", "fields": [
		{"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
		{"name": "day", "type": {"type": "int", "logicalType": "date"}},
		{"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
		{"name": "note", "type": ["null", "string"]},
		{"name": "either", "type": ["null", "string", "boolean"]},
		{"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}},
		{"name": "raw", "type": "bytes"},
		{"name": "weights", "type": {"type": "array", "items": "float"}},
		{"name": "prices", "type": {"type": "map", "values": "double"}},
		{"name": "user", "type": {"type": "record", "name": "User", "fields": [{"name": "id", "type": "long"}]}}]}`
	f := newFolder(t, spec.Source{Path: "a.avro"}).save("a.avro", avroOf(t, definition, ocf.Null, map[string]any{
		"at": noon, "day": noon, "amount": big.NewRat(-1234, 100), "note": "a\n\"b\"", "either": true, "state": "PAID",
		"raw":     []byte{0xff},
		"weights": []float32{0.1, 1e20}, "prices": map[string]float64{"é": 2.5},
		"user": map[string]any{"id": int64(1) << 62},
	}))
	f.wantColumns("at TIMESTAMP, day DATE, amount DECIMAL(9,2), note STRING, either STRUCT<member0: STRING, " +
		"member1: BOOLEAN>, " +
		"state STRING, raw BINARY, weights ARRAY<FLOAT>, prices MAP<STRING, DOUBLE>, user STRUCT<id: BIGINT>")
	f.Want(`{"at":"2024-03-09T12:00:00.000000Z","day":"2024-03-09","amount":-12.34,"note":"a\n\"b\"",` +
		`"either":{"member0":null,"member1":true},` +
		`"state":"PAID","raw":"/w==","weights":[0.1,1.0E20],"prices":{"é":2.5},"user":{"id":4611686018427387904}}`)
}

func TestAvroCodecsAndDamage(t *testing.T) {
	const definition = `{"type": "record", "name": "Row", "fields": [{"name": "n", "type": "int"}]}`
	records := make([]map[string]any, 1000)
	for n := range records {
		records[n] = map[string]any{"n": n}
	}
	for _, codec := range []ocf.CodecName{ocf.Null, ocf.Deflate, ocf.Snappy, ocf.ZStandard} {
		f := newFolder(t, spec.Source{Format: "avro"})
		whole := avroOf(t, definition, codec, records...)
		f.save("a", whole).Want(numbers(len(records))...)
		f.save("b", whole[:len(whole)-20]).Refuses("/b:", "cut short")
	}
}

func TestProtobufFiles(t *testing.T) {
	definition := filepath.Join(t.TempDir(), "order.proto")
	err := os.WriteFile(definition, []byte(`syntax = "proto3"; package shop; import "google/protobuf/timestamp.proto";
		message Order {
			enum State { NEW = 0; PAID = 1; }
			string order_id = 1; google.protobuf.Timestamp at = 2; uint64 big = 3; State state = 4;
			repeated int32 sizes = 5; optional bool gift = 6;
		}`), 0o644)
	if err != nil {
		t.Fatal(err)
	}
	varint := func(field protowire.Number, value uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value)
	}
	nested := func(field protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), value)
	}
	var content []byte
	for _, message := range [][]byte{
		slices.Concat(nested(1, []byte("a\n")), nested(2, varint(1, uint64(noon.Unix()))), varint(3, 1<<63),
			varint(4, 1), nested(5, []byte{1, 2})),
		{}, {0xff},
	} {
		content = protowire.AppendBytes(content, message)
	}
	f := newFolder(t, spec.Source{Format: "protobuf", SchemaFile: definition}).save("a", string(content))
	f.wantColumns("order_id STRING, at TIMESTAMP, big DECIMAL(20,0), state STRING, sizes ARRAY<INT>, gift BOOLEAN")
	batch := f.Next()
	want := `{"order_id":"a\n","at":"2024-03-09T12:00:00.000000Z","big":9223372036854775808,` +
		`"state":"PAID","sizes":[1,2],"gift":null}
{"order_id":"","at":null,"big":0,"state":"NEW","sizes":[],"gift":null}`
	if strings.Join(batch.Rows, "\n") != want || len(batch.Rejects) != 1 || batch.Rejects[0].Line != 3 {
		t.Errorf("rows %v, rejects %v", batch.Rows, batch.Rejects)
	}
	f.save("b", string(content[:5])).Refuses("ends inside a message")
}

func TestABinaryFileIsOneRowOfItsStoredBytes(t *testing.T) {
	f := newFolder(t, spec.Source{Format: "binary"})
	var rows []string
	for i, content := range []string{"\ufeffa\r\nb\n", "\xff\x00", gzipped("a"), strings.Repeat("large\n", 200_000)} {
		f.save(fmt.Sprint(i), content)
		rows = append(rows, `{"value":"`+base64.StdEncoding.EncodeToString([]byte(content))+`"}`)
	}
	f.wantColumns("value BINARY")
	f.Want(rows...)
}

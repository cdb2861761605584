package files_test

import (
	"bytes"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/hamba/avro/v2/ocf"
	"github.com/parquet-go/parquet-go"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

// columnOf returns a Parquet file with the one column v.
func columnOf(t *testing.T, node parquet.Node, values ...any) string {
	var file bytes.Buffer
	writer := parquet.NewWriter(&file, parquet.NewSchema("row", parquet.Group{"v": node}))
	for _, value := range values {
		if _, err := writer.WriteRows([]parquet.Row{{parquet.ValueOf(value).Level(0, 0, 0)}}); err != nil {
			t.Fatal(err)
		}
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestParquetTypesThatSparkLacks(t *testing.T) {
	id := [16]byte{0: 0xff, 15: 1}
	wide := new(big.Int).Exp(big.NewInt(10), big.NewInt(40), nil).Bytes()
	for _, c := range []struct{ ddl, file, want string }{
		{"v STRING", columnOf(t, parquet.UUID(), id), `"ff000000-0000-0000-0000-000000000001"`},
		{"v STRING NOT NULL", columnOf(t, parquet.UUID(), id), `"ff000000-0000-0000-0000-000000000001"`},
		{"v BINARY", columnOf(t, parquet.UUID(), id), `"/wAAAAAAAAAAAAAAAAAAAQ=="`},
		{"", columnOf(t, parquet.Time(parquet.Millisecond), int32(37_800_250)), `"10:30:00.25"`},
		{"", columnOf(t, parquet.Time(parquet.Nanosecond), int64(1)), `"00:00:00.000000001"`},
		{"", columnOf(t, parquet.Decimal(39, 45, parquet.ByteArrayType), wide), `"10.` + strings.Repeat("0", 39) + `"`},
	} {
		newFolder(t, spec.Source{Format: "parquet", Schema: c.ddl}).save("a", c.file).Want(`{"v":` + c.want + `}`)
	}
}

func TestAParquetStringThatIsNotUTF8IsMalformed(t *testing.T) {
	for _, ddl := range []string{"v STRING", "v STRING NOT NULL"} {
		for _, node := range []parquet.Node{parquet.String(), parquet.Leaf(parquet.ByteArrayType)} {
			// The two halves of an é would pass as one text.
			f := newFolder(t, spec.Source{Format: "parquet", Schema: ddl})
			batch := f.save("a", columnOf(t, node, "a", "\xc3", "\xa9", "é")).Next()
			if len(batch.Rows) != 2 || batch.Rows[1] != `{"v":"é"}` || len(batch.Rejects) != 2 ||
				batch.Rejects[1].Line != 3 {
				t.Fatalf("rows %v, rejects %v", batch.Rows, batch.Rejects)
			}
			sourcetest.Mentions(t, batch.Rejects[0].Detail, "column v", "not UTF-8")
		}
	}
}

func TestTheNewestFilesTypesChangeNoOlderValue(t *testing.T) {
	decimal := func(scale int) parquet.Node { return parquet.Decimal(scale, 9, parquet.Int32Type) }
	double := parquet.Leaf(parquet.DoubleType)
	float := parquet.Leaf(parquet.FloatType)
	instant := parquet.Timestamp(parquet.Microsecond)
	for name, c := range map[string]struct {
		older, newest parquet.Node
		changed, kept any
		want          string
	}{
		"places":         {decimal(4), decimal(2), int32(12345), int32(12300), "1.23"},
		"double decimal": {double, decimal(2), 1.2345, 1.23, "1.23"},
		"float":          {double, float, 0.123456789012, 0.5, "0.5"},
		"float's range":  {double, float, 1e300, 1e20, "1.0E20"},
		"large integer":  {parquet.Int(64), double, int64(1<<53 + 1), int64(1 << 53), "9.007199254740992E15"},
		"code":           {parquet.String(), parquet.Int(32), "007", "7", "7"},
		"blank":          {parquet.String(), parquet.Int(32), "", "7", "7"},
		"time":           {instant, parquet.Date(), noon.UnixMicro(), nil, ""},
		"number":         {parquet.Int(64), instant, noon.UnixMilli(), nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t, spec.Source{Format: "parquet"})
			want := []string(nil)
			f.save("a", columnOf(t, c.older, c.changed))
			if c.kept != nil {
				f.save("b", columnOf(t, c.older, c.kept))
				want = append(want, `{"v":`+c.want+`}`)
			}
			f.save("c", columnOf(t, c.newest)).wantOneReject(1, "would change as", want...)
		})
	}
}

func TestAColumnThatTheNewestFileLacksDrawsAWarning(t *testing.T) {
	type older struct{ V, Gone int32 }
	f := newFolder(t, spec.Source{Format: "parquet"}).save("a", parquetOf(t, older{1, 2}))
	f.save("b", columnOf(t, parquet.Int(32))).Want(`{"v":1}`)
	sourcetest.Mentions(t, f.Log(), "column Gone is left out")
}

func TestAnInstantBecomesLocalInTheJobsZone(t *testing.T) {
	late := time.Date(2024, 3, 9, 23, 30, 0, 0, time.UTC)
	const nanos = `{"type": "record", "name": "Row", "fields": [
		{"name": "v", "type": {"type": "long", "logicalType": "timestamp-nanos"}}]}`
	for format, content := range map[string]string{
		"parquet": columnOf(t, parquet.Timestamp(parquet.Microsecond), late.UnixMicro()),
		"avro":    avroOf(t, nanos, ocf.Null, map[string]any{"v": late.UnixNano() + 999}),
	} {
		for ddl, want := range map[string]string{
			"v DATE": "2024-03-10", "v TIMESTAMP_NTZ": "2024-03-10T00:30:00.000000",
			"v TIMESTAMP": "2024-03-09T23:30:00.000000Z", "": "2024-03-09T23:30:00.000000Z",
		} {
			f := newFolder(t, spec.Source{Format: format, Schema: ddl}).save("a", content)
			f.Zone = time.FixedZone("", 60*60)
			f.Want(`{"v":"` + want + `"}`)
		}
	}
}

func TestOlderAvroFilesAreResolvedAgainstTheNewest(t *testing.T) {
	const older = `{"type": "record", "name": "Row", "fields": [{"name": "raw", "type": "bytes"}]}`
	const newer = `{"type": "record", "name": "Row", "fields": [
		{"name": "text", "aliases": ["raw"], "type": "string"}, {"name": "n", "type": "int", "default": 7}]}`
	f := newFolder(t, spec.Source{Format: "avro"})
	f.save("a", avroOf(t, older, ocf.Null, map[string]any{"raw": []byte{0xff}}, map[string]any{"raw": []byte("é")}))
	f.save("b", avroOf(t, newer, ocf.Null)).wantOneReject(1, "not UTF-8", `{"text":"é","n":7}`)
}

package parquetio_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/internal/value/variant"
)

const everyType = `b BOOLEAN, i8 TINYINT, i32 INT, i64 BIGINT, f FLOAT, d DOUBLE,
	d5 DECIMAL(5,2), d18 DECIMAL(18,0), d38 DECIMAL(38,10),
	s STRING, bin BINARY, day DATE, ts TIMESTAMP, wall TIMESTAMP_NTZ, list ARRAY<STRING>, lists ARRAY<ARRAY<INT>>,
	deep STRUCT<m: MAP<STRING, ARRAY<STRUCT<x: INT, y: STRING>>>, inner: STRUCT<z: DOUBLE>>,
	doc VARIANT, docs ARRAY<VARIANT>`

func fieldsOf(t testing.TB, ddl string) []schema.Field {
	fields, err := sql.ParseSchema(ddl)
	if err != nil {
		t.Fatal(err)
	}
	return fields
}

// appendRandom adds a value. Strings come from as many as variety, which decides whether a dictionary pays.
func appendRandom(random *rand.Rand, v *column.Vector, variety int) {
	small := random.Int64N(256) - 128
	switch {
	case random.IntN(5) == 0:
		v.AppendNull()
	case v.Type.Kind == schema.Boolean:
		v.AppendBool(small < 0)
	case v.Layout == column.IntLayout:
		v.AppendInt(small)
	case v.Layout == column.FloatLayout:
		v.AppendFloat(float64(small) / 4)
	case v.Layout == column.DecimalLayout:
		v.AppendDecimal(decimal128.FromI64(small).IncreaseScaleBy(int32(v.Type.Precision - 3)))
	case v.Type.Kind == schema.Variant:
		if err := variant.AppendJSON(v, fmt.Appendf(nil, `{"k%d": [%d]}`, random.IntN(variety), small)); err != nil {
			panic(err)
		}
	case v.Layout == column.BytesLayout:
		v.AppendString(strings.Repeat(fmt.Sprint(random.IntN(variety)), random.IntN(3)*4))
	case v.Layout == column.StructLayout:
		for _, child := range v.Children {
			appendRandom(random, child, variety)
		}
		v.CloseStruct()
	default:
		for i := range random.IntN(4) {
			appendRandom(random, v.Children[len(v.Children)-1], variety)
			if v.Type.Kind == schema.Map {
				v.Children[0].AppendString(fmt.Sprint(i))
			}
		}
		v.CloseList()
	}
}

// randomFile returns a file that was written in uneven steps, and its rows as JSON.
func randomFile(t testing.TB, fields []schema.Field, count int, compression string) ([]byte, []string) {
	random := rand.New(rand.NewPCG(uint64(count), 1))
	vectors := column.NewAll(fields)
	rows := make([]string, count)
	for row := range rows {
		for _, v := range vectors {
			appendRandom(random, v, 1+row*row/100)
		}
		rows[row] = string(render.AppendJSONRow(nil, fields, vectors, row))
	}
	var file bytes.Buffer
	writer, err := parquetio.NewWriter(&file, fields, compression)
	for start := 0; start < count && err == nil; {
		end := min(count, start+1+random.IntN(count))
		err, start = writer.Write(vectors, start, end), end
	}
	err = errors.Join(err, writer.Close())
	if err != nil || writer.Size() != int64(file.Len()) {
		t.Fatalf("wrote %d bytes, and counted %d: %v", file.Len(), writer.Size(), err)
	}
	return file.Bytes(), rows
}

// read returns the wanted columns as JSON, or else those that the file declares.
func read(source io.ReaderAt, size int, wanted []schema.Field) (rows []string, err error) {
	file, err := parquetio.Open(source, int64(size))
	if err == nil && wanted == nil {
		wanted, err = file.Fields()
	}
	if err != nil {
		return nil, err
	}
	for chunk, err := range file.Read(wanted) {
		if err != nil {
			return nil, err
		}
		for row := range chunk.Rows {
			rows = append(rows, string(render.AppendJSONRow(nil, wanted, chunk.Columns, row)))
		}
	}
	return rows, nil
}

func wantRows(t *testing.T, file []byte, wanted []schema.Field, want ...string) {
	t.Helper()
	got, err := read(bytes.NewReader(file), len(file), wanted)
	if err != nil || len(got) != len(want) {
		t.Fatalf("read %d rows of %d: %v", len(got), len(want), err)
	}
	for row := range got {
		if got[row] != want[row] {
			t.Fatalf("row %d is\n%s, want\n%s", row, got[row], want[row])
		}
	}
}

func TestRowsComeBackAsTheyWent(t *testing.T) {
	for count, compression := range map[int]string{
		0: "snappy", 1: "gzip", 300: "zstd", 2000: "none", 60_000: "snappy",
	} {
		file, rows := randomFile(t, fieldsOf(t, everyType), count, compression)
		wantRows(t, file, nil, rows...)
	}
}

func TestAShreddedVariantIsPutTogetherAgain(t *testing.T) {
	file, err := os.ReadFile("testdata/shredded.parquet")
	if err != nil || !bytes.Contains(file, []byte("typed_value")) {
		t.Fatal("no shredded file:", err)
	}
	wantRows(t, file, fieldsOf(t, "v VARIANT"), `{"v":{"a":1,"b":{"c":[1.5,2.5]},"s":"x"}}`,
		`{"v":{"a":2,"b":{"c":[null,"y"],"d":true}}}`, `{"v":{"a":null,"b":{"c":[]},"rare":[{}]}}`, `{"v":null}`,
		`{"v":null}`)
}

func written[Row any](t *testing.T, rows ...Row) []byte {
	var file bytes.Buffer
	if err := parquet.Write(&file, rows); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestFormsThatWeDoNotWrite(t *testing.T) {
	type point struct {
		X int32 `parquet:"x"`
	}
	type row struct {
		Legacy   deprecated.Int96 `parquet:"legacy"`
		Millis   time.Time        `parquet:"millis,timestamp(millisecond)"`
		Nanos    time.Time        `parquet:"nanos,timestamp(nanosecond)"`
		Unsigned uint32           `parquet:"unsigned"`
		Fixed    [3]byte          `parquet:"fixed,decimal(2:5)"`
		Bare     []point          `parquet:"bare"`
	}
	const lastJulianDay = 5373484
	file := written(t,
		row{
			deprecated.Int96{1000, 0, lastJulianDay}, time.UnixMilli(-1), time.Unix(0, -1), 1 << 31,
			[3]byte{0xff, 0xff, 0xfe}, []point{{1}, {2}},
		})
	wantRows(t, file, nil,
		`{"legacy":"9999-12-31T00:00:00.000001Z","millis":"1969-12-31T23:59:59.999000Z",`+
			`"nanos":"1969-12-31T23:59:59.999999Z",`+
			`"unsigned":2147483648,"fixed":-0.02,"bare":[{"x":1},{"x":2}]}`)
	wantRows(t, file, fieldsOf(t, "FIXED DECIMAL(10,4), absent INT, bare ARRAY<STRUCT<y: INT>>"),
		`{"FIXED":-0.0200,"absent":null,"bare":[{"y":null},{"y":null}]}`)
	for ddl, mention := range map[string]string{
		"unsigned INT": "does not fit in INT", "fixed DATE": "column fixed is DECIMAL(5,2)",
	} {
		_, err := read(bytes.NewReader(file), len(file), fieldsOf(t, ddl))
		if !failure.IsPermanent(err) || !strings.Contains(err.Error(), mention) {
			t.Errorf("as %s: %v", ddl, err)
		}
	}
}

type failingSource struct{}

var errOutage = errors.New("outage")

func (failingSource) ReadAt([]byte, int64) (int, error) { return 0, errOutage }

func TestAnOutageIsNotDamage(t *testing.T) {
	_, err := read(failingSource{}, 100, nil)
	if !errors.Is(err, errOutage) || failure.IsPermanent(err) {
		t.Error(err)
	}
}

func TestAFlippedBitInAPageIsFound(t *testing.T) {
	file, _ := randomFile(t, fieldsOf(t, "n BIGINT"), 1000, "none")
	file = slices.Clone(file)
	file[len(file)/2] ^= 1
	if _, err := read(bytes.NewReader(file), len(file), nil); !failure.IsPermanent(err) {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	file, _ := randomFile(f, fieldsOf(f, "n INT, list ARRAY<STRUCT<s: STRING, d: DECIMAL(20,2)>>"), 5, "none")
	f.Add(file)
	f.Fuzz(func(t *testing.T, content []byte) {
		_, err := read(bytes.NewReader(content), len(content), nil)
		if err != nil && !failure.IsPermanent(err) {
			t.Error(err)
		}
	})
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestDamageAnywhereIsRefusedOrHarmless(t *testing.T) {
	sound, rows := randomFile(t, fieldsOf(t, "n INT, list ARRAY<STRUCT<s: STRING, d: DECIMAL(20,2)>>"), 5, "snappy")
	// The last two are a size of two gigabytes, and the start of a list of two billion structs.
	for _, damage := range [][]byte{
		{0}, {0x7e}, {0xff}, {0xfe, 0xff, 0xff, 0xff, 0x0f}, {0xfc, 0xff, 0xff, 0xff, 0xff, 0x07},
	} {
		for place := range sound {
			file := slices.Clone(sound)
			copy(file[place:], damage)
			before := allocated()
			got, err := read(bytes.NewReader(file), len(file), nil)
			if took := allocated() - before; took > 100<<20 {
				t.Errorf("%x at byte %d of %d took %d MB", damage, place, len(file), took>>20)
			}
			if err != nil && !failure.IsPermanent(err) || err == nil && len(got) != len(rows) {
				t.Errorf("%x at byte %d of %d: %d rows: %v", damage, place, len(file), len(got), err)
			}
		}
	}
}

func TestLZ4IsReadWholeAndRefusedDamaged(t *testing.T) {
	type row struct {
		Text *string `parquet:"text"`
	}
	rows := slices.Repeat([]row{{new("again and again and again")}, {}}, 10)
	for _, version := range []int{1, 2} {
		var file bytes.Buffer
		err := parquet.Write(&file, rows, parquet.Compression(&parquet.Lz4Raw), parquet.DataPageVersion(version))
		if err != nil {
			t.Fatal(err)
		}
		got, err := read(bytes.NewReader(file.Bytes()), file.Len(), nil)
		if err != nil || len(got) != len(rows) {
			t.Errorf("pages of version %d: %d rows: %v", version, len(got), err)
		}
	}
	// Other bytes that are labelled as LZ4 have a right checksum, and cannot be unpacked.
	content, err := os.ReadFile("testdata/false-lz4.parquet")
	if err != nil {
		t.Fatal(err)
	}
	_, err = read(bytes.NewReader(content), len(content), nil)
	if !failure.IsPermanent(err) || !strings.Contains(err.Error(), "lz4") {
		t.Errorf("got %v", err)
	}
}

func TestAStringThatIsNotUTF8IsNotWritten(t *testing.T) {
	fields := fieldsOf(t, "tags ARRAY<STRING>")
	vectors := column.NewAll(fields)
	vectors[0].Children[0].AppendString("caf\xe9")
	vectors[0].CloseList()
	writer, err := parquetio.NewWriter(io.Discard, fields, "")
	if err == nil {
		err = writer.Write(vectors, 0, 1)
	}
	if !failure.IsPermanent(err) || !strings.Contains(err.Error(), "column tags holds a STRING that is not UTF-8") {
		t.Errorf("got %v", err)
	}
}

func TestAPropertyNeedsNoValue(t *testing.T) {
	type row struct {
		N int32 `parquet:"n"`
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, []row{{7}}, parquet.KeyValueMetadata("key", "abc")); err != nil {
		t.Fatal(err)
	}
	// The key takes in the bytes of the value's field, so that the footer keeps its length.
	edited := bytes.Replace(file.Bytes(), []byte("\x03key\x18\x03abc"), []byte("\x08key-only"), 1)
	if bytes.Equal(edited, file.Bytes()) {
		t.Fatal("the property was not found")
	}
	wantRows(t, edited, nil, `{"n":7}`)
}

func TestAColumnThatStartsInsideARowIsDamaged(t *testing.T) {
	var file bytes.Buffer
	lists := parquet.NewSchema("row", parquet.Group{"v": parquet.Repeated(parquet.Int(32))})
	writer := parquet.NewWriter(&file, lists)
	item := func(n int32, repetition int) parquet.Value { return parquet.Int32Value(n).Level(repetition, 1, 0) }
	_, err := writer.WriteRows([]parquet.Row{{item(1, 1), item(2, 0)}})
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	rows, err := read(bytes.NewReader(file.Bytes()), file.Len(), nil)
	if !errors.Is(err, parquetio.ErrDamaged) || !strings.Contains(err.Error(), "middle of a row") {
		t.Errorf("the rows are %v, and the error %v", rows, err)
	}
}

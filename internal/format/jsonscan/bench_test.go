package jsonscan_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/format/cell"
	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

var eventFields = []schema.Field{
	{Name: "ts", Type: schema.Of(schema.Timestamp)},
	{Name: "store", Type: schema.Of(schema.String)},
	{Name: "amount", Type: schema.DecimalOf(12, 2)},
	{Name: "id", Type: schema.Of(schema.String)},
	{Name: "user_id", Type: schema.Of(schema.Long)},
	{Name: "country", Type: schema.Of(schema.String)},
	{Name: "qty", Type: schema.Of(schema.Int)},
	{Name: "price", Type: schema.Of(schema.Double)},
	{Name: "paid", Type: schema.Of(schema.Boolean)},
	{Name: "page", Type: schema.Of(schema.String)},
}

// events returns lines of about 200 bytes with the ten eventFields.
func events(count int) [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	var text []byte
	for i := range count {
		at := time.UnixMilli(1_709_978_400_000 + int64(i/2+random.IntN(5000))).UTC()
		text = fmt.Appendf(text,
			`{"id":"order-%010d","ts":"%s","store":"store-%d","country":"DE","user_id":%d,"qty":%d,`+
				`"price":%.3f,"amount":%.2f,"paid":%t,"page":"/products/%d/reviews"}`+"\n",
			i, at.Format("2006-01-02T15:04:05.000Z"), random.IntN(1000), random.Int64N(1e11), random.IntN(10),
			200*random.Float64(), 1000*random.Float64(), random.IntN(2) == 0, random.IntN(100_000))
	}
	return paddedLines(text)
}

func paddedLines(text []byte) (lines [][]byte) {
	text = append(text, make([]byte, jsonscan.Padding)...)
	for {
		line, rest, found := bytes.Cut(text, []byte("\n"))
		if !found {
			return lines
		}
		lines, text = append(lines, line), rest
	}
}

func decodeAll(t testing.TB, scanner *jsonscan.Scanner, columns []*column.Vector, lines [][]byte) {
	for _, v := range columns {
		v.Reset()
	}
	for row := 0; row < len(lines); row++ {
		row += scanner.AppendRun(columns, row, lines[row:])
		if row == len(lines) {
			break
		}
		if err := scanner.Append(columns, row, lines[row]); err != nil {
			t.Fatal(err)
		}
	}
}

func benchmark(b *testing.B, wanted []schema.Field, lines [][]byte) {
	scanner := jsonscan.New(wanted, wanted, cell.Options{Zone: time.UTC})
	columns := column.NewAll(wanted)
	fastest := time.Hour
	for b.Loop() {
		start := time.Now()
		decodeAll(b, scanner, columns, lines)
		fastest = min(fastest, time.Since(start))
	}
	b.ReportMetric(float64(fastest)/float64(len(lines)), "ns/record")
}

// blockLines is about as many as a source decodes at a time.
const blockLines = 2500

func BenchmarkThreeOfTenFields(b *testing.B) { benchmark(b, eventFields[:3], events(blockLines)) }

func BenchmarkTenOfTenFields(b *testing.B) { benchmark(b, eventFields, events(blockLines)) }

func BenchmarkWikipediaEdits(b *testing.B) {
	file, err := os.Open(filepath.Join(os.Getenv("INGEST_SHARED"), "real-events", "wikipedia-edits.jsonl.gz"))
	if err != nil {
		b.Skip("INGEST_SHARED does not name the folder of public data")
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		b.Fatal(err)
	}
	text, err := io.ReadAll(unzipped)
	if err != nil {
		b.Fatal(err)
	}
	wanted := parseSchema(b, "time TIMESTAMP, channel STRING, added BIGINT")
	lines := paddedLines(text)[20_000:][:2*blockLines]
	b.Run("as published", func(b *testing.B) { benchmark(b, wanted, lines) })
	b.Run("without nulls", func(b *testing.B) { benchmark(b, wanted, rewritten(lines, false)) })
	b.Run("shuffled", func(b *testing.B) { benchmark(b, wanted, rewritten(lines, true)) })
}

var flatMember = regexp.MustCompile(`"\w+":(?:"(?:[^"\\]|\\.)*"|[^,}]+)`)

// rewritten leaves out the members that are null, and may give each record an order of its own.
func rewritten(lines [][]byte, shuffle bool) [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	var text []byte
	for _, line := range lines {
		members := slices.DeleteFunc(flatMember.FindAll(line, -1),
			func(member []byte) bool { return bytes.HasSuffix(member, []byte(":null")) })
		if shuffle {
			random.Shuffle(len(members), reflect.Swapper(members))
		}
		text = fmt.Appendf(text, "{%s}\n", bytes.Join(members, []byte(",")))
	}
	return paddedLines(text)
}

func TestValidRecordsDoNotAllocate(t *testing.T) {
	lines := append(events(100),
		[]byte(`{ "page": "Łódź \u00e9\n", "extra": [1e3, {"a": null}], "QTY": "7", "price": 1e-3, "ts": 5,
		"id": 1, "store": "", "amount": "1", "user_id": 1.0, "country": true, "paid": "TRUE" }`))
	scanner := jsonscan.New(eventFields, eventFields, cell.Options{Zone: time.UTC})
	columns := column.NewAll(eventFields)
	if allocations := testing.AllocsPerRun(5, func() { decodeAll(t, scanner, columns, lines) }); allocations != 0 {
		t.Errorf("%v allocations for a block, want none", allocations)
	}
}

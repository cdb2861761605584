package files_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/connector/files"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/spec"
)

// largeFiles are about 10 MB of the same events in several forms.
var largeFiles = map[string]struct{ header, form string }{
	"a.json": {"", `{"id":"order-%010[1]d","ts":"2024-03-09T10:00:%02[2]d.123Z","store":"store-%[3]d",` +
		`"country":"DE","user_id":%[4]d,"qty":%[2]d,` +
		`"price":%[3]d.125,"amount":%[3]d.%02[2]d,"paid":true,"page":"/products/%[1]d/reviews"}`},
	"a.csv": {"id,ts,store,country,user_id,qty,price,amount,paid,page\n",
		"order-%010[1]d,2024-03-09T10:00:%02[2]d.123Z,store-%[3]d,DE,%[4]d,%[2]d," +
			"%[3]d.125,%[3]d.%02[2]d,true,/products/%[1]d/reviews"},
}

const largeRecords = 50_000

func saveLarge(t testing.TB, name string) string {
	kind := largeFiles[strings.TrimSuffix(name, ".zst")]
	text := []byte(kind.header)
	for n := range largeRecords {
		text = fmt.Appendf(text, kind.form+"\n", n, n*7%60, n*7919%1000, n*104729)
	}
	if strings.HasSuffix(name, ".zst") {
		text = []byte(zstandard(string(text)))
	}
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, text, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// readLarge decodes three fields of a file on one reader, and calls visit after each block.
func readLarge(t testing.TB, path string, visit func()) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx := t.Context()
	opened, err := files.Open(spec.Source{Path: path, Schema: "ts TIMESTAMP, store STRING, amount DECIMAL(12,2)"},
		source.Env{Log: slog.New(slog.DiscardHandler)})
	must(err)
	defer opened.Close()
	data, _, err := opened.Columns(ctx)
	must(err)
	must(opened.Resume(ctx, source.Start{Wanted: data}))
	planned, err := opened.Plan(ctx)
	must(err)
	defer planned.Release()
	for reader, rows := planned.NewReader(), 0; rows < largeRecords; visit() {
		if more, err := reader.Claim(ctx); !more {
			t.Fatalf("the file ends after %d rows: %v", rows, err)
		}
		block, err := reader.Decode(ctx)
		must(err)
		rows += len(block.Records)
	}
}

func TestALargeFileComesInManyBlocksThatHardlyAllocate(t *testing.T) {
	for name := range largeFiles {
		var counts []uint64
		readLarge(t, saveLarge(t, name), func() {
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			counts = append(counts, stats.Mallocs)
		})
		// The first blocks grow the buffers.
		const warm, most = 4, 40
		if len(counts) < 2*warm {
			t.Fatalf("%s comes in %d blocks, too few to share among cores", name, len(counts))
		}
		if each := (counts[len(counts)-1] - counts[warm]) / uint64(len(counts)-1-warm); each > most {
			t.Errorf("%s: %d allocations for a block of thousands of records, want at most %d", name, each, most)
		}
	}
}

func BenchmarkLargeFile(b *testing.B) {
	for _, name := range []string{"a.json", "a.json.zst", "a.csv"} {
		b.Run(name, func(b *testing.B) {
			path := saveLarge(b, name)
			for b.Loop() {
				readLarge(b, path, func() {})
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*largeRecords), "ns/record")
		})
	}
}

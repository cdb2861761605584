package datafile_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/table"
)

func TestPartitionValuesAreEscapedTwice(t *testing.T) {
	x := deltatest.New(t)
	x.Options.PartitionBy = []string{"k"}
	x.Append(deltatest.Pair("a:b c", 1))
	file := slices.Collect(x.Latest().Files())[0]
	if !strings.HasPrefix(file.Path, "k=a%253Ab%20c/") || x.Names("k=a%3Ab c/") == nil {
		t.Errorf("the log has %s, and the folder %q", file.Path, x.Names(""))
	}
}

func TestAnyTextCanBeAPartitionOnDisk(t *testing.T) {
	x := deltatest.OnDisk(t)
	x.Options.PartitionBy = []string{"k"}
	long := strings.Repeat("é/", 200)
	rows := []string{`{"k":"\u0000\n","n":0}`}
	for n, k := range []string{"..", "../../out", "a", "A", long + "1", long + "2", "__HIVE_DEFAULT_PARTITION__",
		"x/_delta_log/y"} {
		rows = append(rows, deltatest.Pair(k, n))
	}
	x.Append(rows...)
	x.Holds(rows...)
	if len(x.Names("k=")) != len(rows) {
		t.Errorf("the folder holds %q", x.Names(""))
	}
}

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestThousandsOfPartitionsGetAFileEachInBoundedMemory(t *testing.T) {
	const partitions, chunks, rowBytes = 2000, 80, 1000
	x := deltatest.New(t)
	x.Columns, x.Options.PartitionBy = "p INT, n INT, filler STRING", []string{"p"}
	x.Append()
	folder, err := datafile.FolderOf(x.Ctx, x.Log(), x.Latest())
	x.Must(err)
	router := folder.NewRouter(datafile.Format{}, "part")
	columns := column.NewAll(folder.Fields)
	filler := strings.Repeat("x", rowBytes)
	before := liveHeap()
	for n := range int64(chunks) {
		column.ResetAll(columns)
		for p := range int64(partitions) {
			columns[0].AppendInt(p)
			columns[1].AppendInt(n)
			columns[2].AppendString(filler)
		}
		_, err := router.Write(x.Ctx, columns, partitions)
		x.Must(err)
	}
	if held := liveHeap() - before; held > partitions*chunks*rowBytes/3 {
		t.Errorf("it holds %d MB", held>>20)
	}
	files, err := router.Close(x.Ctx)
	x.Must(err)
	if len(slices.Concat(files...)) != partitions {
		t.Fatalf("%d files", len(slices.Concat(files...)))
	}
	x.PutCommit(fmt.Sprintf(`{"add":{"path":%q,"size":%d,"partitionValues":{"p":"7"}}}`, files[7][0].Path,
		files[7][0].Size))
	rows, err := x.Read(table.ScanOptions{Columns: []string{"n"}})
	for n := range chunks {
		if err != nil || len(rows) != chunks || rows[n] != fmt.Sprintf(`{"n":%d}`, n) {
			t.Fatalf("a partition's rows are not in order: %v, %v", rows, err)
		}
	}
}

package parquetio_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/value/schema"
)

func openBytes(t *testing.T, file []byte) *parquetio.File {
	t.Helper()
	opened, err := parquetio.Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

// join puts files together, copying those that copies says, and returns the result and its statistics.
func join(t *testing.T, fields []schema.Field, files [][]byte, copies ...bool) ([]byte, string) {
	var joined bytes.Buffer
	w, err := parquetio.NewWriter(&joined, fields, "")
	for i, file := range files {
		opened := openBytes(t, file)
		if !w.CanCopy(opened) {
			t.Fatalf("file %d cannot be copied", i)
		} else if copies[i] {
			err = errors.Join(err, w.Copy(opened))
			continue
		}
		for chunk, readErr := range opened.Read(fields) {
			err = errors.Join(err, readErr, w.Write(chunk.Columns, 0, chunk.Rows))
		}
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return joined.Bytes(), deltaschema.FormatStats(w.Rows(), w.Stats())
}

func TestCopiedRowGroupsGiveTheSameRowsAndStatistics(t *testing.T) {
	fields := fieldsOf(t,
		"b BOOLEAN, tiny TINYINT, i INT, l BIGINT, f FLOAT, d DOUBLE, s STRING, bin BINARY, day DATE, ts TIMESTAMP, "+
			"small DECIMAL(7,2), middle DECIMAL(15,2), wide DECIMAL(22,2), widest DECIMAL(38,10), "+
			"outer STRUCT<x: INT, inner: STRUCT<y: STRING>>")
	var files [][]byte
	var rows []string
	for _, count := range []int{30, 12, 20} {
		file, some := randomFile(t, fields, count, "")
		files, rows = append(files, file), append(rows, some...)
	}
	_, want := join(t, fields, files, false, false, false)
	for _, copies := range [][]bool{{true, true, true}, {false, true, false}} {
		joined, stats := join(t, fields, files, copies...)
		again, statsAgain := join(t, fields, [][]byte{joined}, true)
		wantRows(t, again, fields, rows...)
		if stats != want || statsAgain != want {
			t.Errorf("statistics\n%s\n%s\nwant\n%s", stats, statsAgain, want)
		}
	}
}

func TestOnlyAFileThatWasWrittenAlikeIsCopied(t *testing.T) {
	flat := fieldsOf(t, "n BIGINT")
	listed := fieldsOf(t, "n ARRAY<INT>")
	file := func(fields []schema.Field, compression string) []byte {
		content, _ := randomFile(t, fields, 20, compression)
		return content
	}
	for what, test := range map[string]struct {
		fields []schema.Field
		file   []byte
	}{
		"another compression": {flat, file(flat, "zstd")},
		"other columns":       {slices.Concat(flat, fieldsOf(t, "added INT")), file(flat, "")},
		"an array":            {listed, file(listed, "")},
		"another writer": {flat, written(t, struct {
			N *int64 `parquet:"n"`
		}{new(int64)})},
	} {
		w, err := parquetio.NewWriter(new(bytes.Buffer), test.fields, "")
		if err != nil || w.CanCopy(openBytes(t, test.file)) {
			t.Errorf("%s: copied, or %v", what, err)
		}
	}
}

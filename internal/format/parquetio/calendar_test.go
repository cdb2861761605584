package parquetio_test

import (
	"bytes"
	"os"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/value/datetime"
)

func TestSparksLegacyCalendarReadsAsItWasWritten(t *testing.T) {
	written := []string{
		"0001-01-01 00:00:00", "0100-03-01 12:00:00", "1000-02-28 23:59:59", "1500-03-01 00:00:00",
		"1582-10-04 23:30:00",
		"1582-10-15 00:30:00", "1850-06-01 10:00:00", "1899-12-31 12:00:00", "1900-01-02 00:00:00",
		"2024-07-01 12:00:00",
	}
	for name, zoneName := range map[string]string{
		"utc-micros": "UTC", "los-angeles-int96": "America/Los_Angeles", "kolkata-micros": "Asia/Kolkata",
		"berlin-millis": "Europe/Berlin", "corrected-int96": "America/Los_Angeles",
	} {
		content, err := os.ReadFile("testdata/" + name + ".parquet")
		if err != nil {
			t.Fatal(err)
		}
		file, err := parquetio.Open(bytes.NewReader(content), int64(len(content)))
		if err != nil {
			t.Fatal(err)
		}
		zone, _ := datetime.LookupZone([]byte(zoneName))
		for chunk, err := range file.Read(fieldsOf(t, "d DATE, ts TIMESTAMP, ntz TIMESTAMP_NTZ, days ARRAY<DATE>")) {
			if err != nil || chunk.Rows != len(written) {
				t.Fatalf("%s: %d rows, %v", name, chunk.Rows, err)
			}
			for row, want := range written {
				for _, got := range []string{
					datetime.Civil(chunk.Columns[0].Ints[row]).Format(time.DateOnly),
					time.UnixMicro(chunk.Columns[1].Ints[row]).In(zone).Format(time.DateTime),
					time.UnixMicro(chunk.Columns[2].Ints[row]).UTC().Format(time.DateTime),
					datetime.Civil(chunk.Columns[3].Children[0].Ints[row]).Format(time.DateOnly),
				} {
					if got != want[:len(got)] {
						t.Errorf("%s: %s reads as %s", name, want, got)
					}
				}
			}
		}
	}
}

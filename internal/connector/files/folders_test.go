package files_test

import (
	"testing"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

func TestPartitionFoldersGiveTheirColumns(t *testing.T) {
	type row struct {
		N int32 `parquet:"n"`
	}
	for name, c := range map[string]struct{ format, content string }{
		"JSON":                  {"json", number(1)},
		"CSV":                   {"csv", "n\n1\n"},
		"CSV with more columns": {"csv", "x,n,y\n7,1,7\n"},
		"CSV with no header":    {"csv", "1\n"},
		"Parquet":               {"parquet", parquetOf(t, row{1})},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t, spec.Source{Format: c.format, Schema: "day DATE, n INT, store STRING"})
			f.save("Day=2025-03-01/hour=9/store=A%2FB/a", c.content).save("day=2025-03-02/store=50%/a", c.content)
			f.save("day=__HIVE_DEFAULT_PARTITION__/store=/store=a", c.content)
			f.Want(`{"day":"2025-03-01","n":1,"store":"A/B"}`, `{"day":"2025-03-02","n":1,"store":"50%"}`,
				`{"day":null,"n":1,"store":null}`)
			if log := f.Log(); log != "" {
				t.Errorf("the log holds %s", log)
			}
		})
	}
}

func TestARecordsOwnValueComesBeforeItsFolders(t *testing.T) {
	for format, content := range map[string]string{
		"json": `{"n":1,"k":"a"}` + "\n" + `{"k":"b"}`, "csv": "k,n\na,1\nb,\n",
	} {
		f := newFolder(t, spec.Source{Format: format, Schema: "n INT, k STRING"})
		f.save("n=2/a", content).Want(`{"n":1,"k":"a"}`, `{"n":2,"k":"b"}`)
		f.save("n=two/a", content).Want(`{"n":1,"k":"a"}`, `{"n":null,"k":"b"}`)
		sourcetest.Mentions(t, f.Log(), "gives no value to column n", "two")
	}
}

func TestPartitionFoldersAddToTheSchemaThatFilesCarry(t *testing.T) {
	type row struct {
		N int32 `parquet:"n"`
	}
	f := newFolder(t, spec.Source{Format: "parquet"}).save("zip=01067/a", parquetOf(t, row{1}))
	f.wantColumns("n INT, zip STRING")
	f.Want(`{"n":1,"zip":"01067"}`)
}

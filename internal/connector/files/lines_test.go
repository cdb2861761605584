package files_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

func csvFolder(t *testing.T, settings spec.Source, content string) *folder {
	settings.Format = "csv"
	return newFolder(t, settings).save("a", content)
}

// wantOneReject reads a batch of these rows and of one malformed record, at the line.
func (f *folder) wantOneReject(line int64, mention string, rows ...string) {
	f.t.Helper()
	batch := f.Next()
	if !slices.Equal(batch.Rows, rows) || len(batch.Rejects) != 1 || batch.Rejects[0].Line != line {
		f.t.Fatalf("rows %v, rejects %.200v", batch.Rows, batch.Rejects)
	}
	sourcetest.Mentions(f.t, batch.Rejects[0].Detail, mention)
}

func (f *folder) wantSkipped(lines int) {
	f.t.Helper()
	sourcetest.Mentions(f.t, f.Log(), "skipped lines", fmt.Sprintf(" lines=%d ", lines))
}

func TestAFirstRowThatNamesNoColumnIsNoHeader(t *testing.T) {
	fruit := spec.Source{Schema: "id INT, name STRING"}
	fig := `{"id":2,"name":"fig"}`
	csvFolder(t, fruit, "NULL,apple\n2,fig\n").Want(`{"id":null,"name":"apple"}`, fig)
	csvFolder(t, fruit, "one,apple\n2,fig\n").wantOneReject(1, `"one" is not a valid INT`, fig)
	csvFolder(t, fruit, "apple\n2,fig\n").wantOneReject(1, "1 cells", fig)
	csvFolder(t, fruit, "NULL,name\n2,fig\n").Refuses("names only one", "header: false")
	csvFolder(t, spec.Source{Schema: "id INT, tax INT"}, "sku,discount\n1,5\n").Refuses("sku,discount", "id, tax")
}

func TestAColumnThatTheHeaderLacksTakesNoOther(t *testing.T) {
	f := csvFolder(t, spec.Source{Schema: "id INT, tax INT", Header: new(true)}, "id,discount\n1,5\n")
	f.Want(`{"id":1,"tax":null}`)
	sourcetest.Mentions(t, f.Log(), `no column \"tax\"`, "discount")
}

func TestALineThatCouldBeDataIsData(t *testing.T) {
	const nulls, one, two = `{"a":null,"b":null}`, `{"a":"1","b":"x"}`, `{"a":"2","b":"y"}`
	words := spec.Source{Schema: "a STRING, b STRING"}
	csvFolder(t, words, "a,b\n1,x\na,b\n2,y\n").Want(one, `{"a":"a","b":"b"}`, two)
	csvFolder(t, words, "1,x\n2,y\na,b\n1,x\n").Refuses("header: false")
	csvFolder(t, spec.Source{Schema: "v STRING"}, "v\nv\n\n \nx\n\n").
		Want(`{"v":"v"}`, `{"v":null}`, `{"v":" "}`, `{"v":"x"}`)

	const padded = "a,b\n1,x\n,\n,\n\n2,y\n,\n,\n"
	f := csvFolder(t, words, padded)
	f.Want(one, nulls, nulls, two)
	f.wantSkipped(3)
	sourcetest.Mentions(t, f.Log(), "blank_rows")
	csvFolder(t, spec.Source{Schema: words.Schema, BlankRows: "keep"}, padded).Want(one, nulls, nulls, two, nulls,
		nulls)
	csvFolder(t, spec.Source{Schema: words.Schema, BlankRows: "skip"}, padded).Want(one, two)
	csvFolder(t, spec.Source{Schema: "a STRING NOT NULL, b STRING"}, padded).Want(one, two)
}

func TestSkippedLinesAreCounted(t *testing.T) {
	for name, c := range map[string]struct {
		content string
		skipped int
	}{
		"a.csv":      {"Report\n\nn,note\n0,\n\nn,note\n1,\nTotal,1\n" + strings.Repeat(",\n", 400_000), 400_005},
		"a.json":     {"\n" + number(0) + "\n \n" + number(1) + "\n", 2},
		"large.json": {number(0) + strings.Repeat("\n", 1_200_000) + number(1), 1_199_999},
	} {
		settings := spec.Source{Path: name, Schema: numberSchema}
		if name == "a.csv" {
			settings.TotalRows = "skip"
		}
		f := newFolder(t, settings).save(name, c.content)
		f.Want(numbers(2)...)
		f.wantSkipped(c.skipped)
	}
}

func TestQuotesThatMayBePlainText(t *testing.T) {
	const log = "1\t\"a\t200\n2\tb\t500\n3\tc\"\t200\n"
	settings := spec.Source{Schema: "n INT, path STRING, status INT"}
	csvFolder(t, settings, log).wantOneReject(1, `quote: ""`)
	csvFolder(t, settings, "1,\"a,b\nc,d\",200\n").Want(`{"n":1,"path":"a,b\nc,d","status":200}`)
	settings.Quote = new("")
	csvFolder(t, settings, log).Want(
		`{"n":1,"path":"\"a","status":200}`, `{"n":2,"path":"b","status":500}`, `{"n":3,"path":"c\"","status":200}`)
	settings.Quote = new(`"`)
	csvFolder(t, settings, log).Want(`{"n":1,"path":"a\t200\n2\tb\t500\n3\tc","status":200}`)
	settings.Quote = new("'")
	csvFolder(t, settings, `1,'it''s, "a',200`).Want(`{"n":1,"path":"it's, \"a","status":200}`)
}

func TestAFieldsCommentIsTheHeaderOfTheRowsAfterIt(t *testing.T) {
	const log = "#Version: \"1.0\n#Fields: sc-status n\n200\t1\n#Fields: n extra sc-status\n2\tx\t500\n#Remark\nbad\n"
	f := csvFolder(t, spec.Source{Schema: "n INT, sc_status INT", Comment: "#"}, log)
	f.wantOneReject(7, "1 cells", `{"n":1,"sc_status":200}`, `{"n":2,"sc_status":500}`)
	f.wantSkipped(4)
	csvFolder(t, spec.Source{Schema: "a INT, b INT", Comment: "#"}, log).Refuses("#Fields: sc-status n", "a, b")
	csvFolder(t, spec.Source{Schema: "a INT, b INT"}, "#Version: 1.0\n1\t2\n").
		wantOneReject(1, `comment: "#"`, `{"a":1,"b":2}`)
}

func TestLogsThatGainALastField(t *testing.T) {
	const older, newer = `{"n":1,"path":"a","ms":null}`, `{"n":2,"path":"b","ms":7}`
	settings := spec.Source{Schema: "n INT, path STRING, ms INT"}
	csvFolder(t, settings, "1\ta\n").Refuses("short_rows: fill")
	csvFolder(t, settings, "1\ta\n2\tb\t7\n").wantOneReject(1, "short_rows: fill", newer)
	settings.ShortRows = "fill"
	csvFolder(t, settings, "1\ta\n").save("b", "2\tb\t7\n").Want(older, newer)
}

func TestAnEventTimeInALargerUnitThanDeclaredIsRejected(t *testing.T) {
	const now, born = `"2024-03-29T10:00:00.000000Z"`, `"1970-01-20T19:28:26.400000Z"`
	f := newFolder(t,
		spec.Source{Schema: "ts TIMESTAMP, born TIMESTAMP", TimestampFormat: "epoch_millis", EventTime: "ts"})
	f.save("a", `{"ts":1711706400}`+"\n"+`{"ts":1711706400000,"born":1711706400}`)
	f.wantOneReject(1, "seconds read as epoch_millis (2024-03-29T10:00:00Z)", `{"ts":`+now+`,"born":`+born+`}`)
	sourcetest.Mentions(t, f.Log(), "early 1970", "epoch_seconds")

	f = newFolder(t, spec.Source{Schema: "ts TIMESTAMP", TimestampFormat: "epoch_micros", EventTime: "ts"})
	f.save("a", `{"ts":1711706400000}`).wantOneReject(1, "timestamp_format to epoch_millis")
}

func TestRoundingDrawsAWarning(t *testing.T) {
	f := csvFolder(t, spec.Source{Schema: "v DECIMAL(5,2)"}, "v\n1.2300\n120e-3\n")
	f.Want(`{"v":1.23}`, `{"v":0.12}`)
	if f.Log() != "" {
		t.Errorf("the log holds %s", f.Log())
	}
	f.save("b", "v\n1.2345\n").Want(`{"v":1.23}`)
	sourcetest.Mentions(t, f.Log(), "rounded", "1.2345", "DECIMAL(5,2)")
}

func TestBytesThatAreNotTextAreNeverReplaced(t *testing.T) {
	for _, encoding := range []string{"utf-8", "shift_jis"} {
		newFolder(t, spec.Source{Format: "text", Encoding: encoding}).save("a", "a\nb\xff\n").
			wantOneReject(2, "check encoding", `{"value":"a"}`)
	}
	f := csvFolder(t, spec.Source{Schema: numberSchema}, "n,note\n0,caf\xe9\n1,\n")
	f.Select = []string{"n", "_rescued"}
	f.wantOneReject(2, "not UTF-8", `{"n":1,"_rescued":null}`)

	f = newFolder(t, spec.Source{Schema: numberSchema, OrderedNames: true}).save("\xff", number(1))
	f.Select = []string{"_file"}
	f.Want(`{"_file":"` + f.dir + `/%FF"}`)
	f.Restart()
	f.Want()
}

func TestTextTakesTheColumnsOfItsFolders(t *testing.T) {
	newFolder(t, spec.Source{Format: "text", Schema: "dt DATE, value STRING"}).save("dt=2025-03-01/a", "line").
		Want(`{"dt":"2025-03-01","value":"line"}`)
}

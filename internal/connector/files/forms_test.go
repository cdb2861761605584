package files_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

const (
	orderSchema = "order_id STRING, ts TIMESTAMP, amount DECIMAL(12,2)"
	firstOrder  = `{"order_id":"é1","ts":"2024-03-29T10:00:00Z","amount":1234.50}`
	secondOrder = `{"order_id":"b","ts":"2024-03-29T22:30:00Z","amount":-7.00}`
	cleanJSON   = firstOrder + "\n" + secondOrder + "\n"
	cleanCSV    = "order_id,ts,amount\né1,2024-03-29T10:00:00Z,1234.50\nb,2024-03-29T22:30:00Z,-7.00\n"
)

func replace(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func utf16(text string, order unicode.Endianness) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

// savedForms are the ways to save any text.
func savedForms(clean string) map[string]string {
	return map[string]string{
		"byte-order mark":   "\ufeff" + clean,
		"UTF-16LE":          utf16(replace(clean, "\n", "\r\n"), unicode.LittleEndian),
		"UTF-16BE":          utf16(clean, unicode.BigEndian),
		"CRLF":              replace(clean, "\n", "\r\n"),
		"CRCRLF":            replace(clean, "\n", "\r\r\n"),
		"CR":                replace(clean, "\n", "\r"),
		"blank lines":       "\n" + replace(clean, "\n", "\n\n \t\r\n"),
		"no final newline":  strings.TrimSpace(clean),
		"space before time": replace(clean, "T10", " 10", "T22", " 22", ":00Z", ":00"),
		"zone offsets":      replace(clean, "10:00:00Z", "11:00:00+01:00", "22:30:00Z", "17:30:00.000-0500"),
		"day first":         replace(clean, "2024-03-29T", "29/03/2024 ", ":00Z", ""),
		"month first": replace(clean, "2024-03-29T10:00:00Z", "3/29/2024 10:00 AM", "2024-03-29T22:30:00Z",
			"3/29/2024 10:30:00 PM"),
		"dotted date":     replace(clean, "2024-03-29T", "29.03.2024 ", "Z", ""),
		"named month":     replace(clean, "2024-03-29T", "29 Mar 2024 ", "Z", " GMT"),
		"epoch seconds":   replace(clean, "2024-03-29T10:00:00Z", "1711706400", "2024-03-29T22:30:00Z", "1711751400.0"),
		"capital names":   replace(clean, "order_id", "ORDER_ID", "amount", "Amount"),
		"spaces in names": replace(clean, "order_id", " order_id", "amount", "amount "),
		"exponent":        replace(clean, "1234.50", "1.2345E3"),
	}
}

func wantOrders(t *testing.T, format string, formSets ...map[string]string) {
	want := newFolder(t, spec.Source{Schema: orderSchema}).save("a", cleanJSON).Next().Rows
	if len(want) != 2 || !strings.Contains(want[0], "2024-03-29T10:00:00") || !strings.Contains(want[0], "1234.50") {
		t.Fatalf("the clean file gives %v", want)
	}
	for _, forms := range formSets {
		for name, content := range forms {
			t.Run(name, func(t *testing.T) {
				newFolder(t, spec.Source{Format: format, Schema: orderSchema}).save("a", content).Want(want...)
			})
		}
	}
}

func TestJSONAsPeopleSaveIt(t *testing.T) {
	pretty := replace(cleanJSON, "{", "{\n  ", `,"`, ",\n  \"", `":`, `": `, "}", "\n}")
	wantOrders(t, "json", savedForms(cleanJSON), map[string]string{
		"array on one line":  "[" + firstOrder + "," + secondOrder + "]",
		"array of lines":     "[\n" + firstOrder + ",\n" + secondOrder + "\n]\n",
		"an array a line":    "[" + firstOrder + "]\n[]\n[" + secondOrder + "]\n",
		"pretty objects":     pretty,
		"pretty array":       replace("[\n"+strings.Replace(pretty, "}", "},", 1)+"]", "\n", "\r\n  "),
		"no separator":       firstOrder + secondOrder,
		"commas after lines": replace(cleanJSON, "}", "},"),
		"indented lines":     replace(cleanJSON, "{", "  {", "}", "}\t"),
		"numbers in quotes":  replace(cleanJSON, "1234.50", `"1234.50"`, "-7.00", `" -7 "`),
		"grouped thousands":  replace(cleanJSON, "1234.50", `"1,234.50"`),
		"escapes":            replace(cleanJSON, "é", `\u00e9`, "ts", `\u0074s`),
		"single quotes":      replace(cleanJSON, `"`, `'`),
		"joined with marks":  "\ufeff" + firstOrder + "\n\ufeff" + secondOrder,
		"reordered keys": firstOrder + "\n" +
			`{"amount":-7,"more":[{}],"ts":"2024-03-29T22:30:00Z","order_id":"b"}`,
	})
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	header, rows, _ := strings.Cut(cleanCSV, "\n")
	wantOrders(t, "csv", savedForms(cleanCSV), map[string]string{
		"semicolons":           replace(cleanCSV, ",", ";"),
		"decimal commas":       replace(cleanCSV, ",", ";", "1234.50", "1.234,50", ".00\n", ",00\n"),
		"tabs":                 replace(cleanCSV, ",", "\t"),
		"pipes":                replace(cleanCSV, ",", "|"),
		"separator hint":       "sep=;\n" + replace(cleanCSV, ",", ";"),
		"all quoted":           `"` + strings.TrimSuffix(replace(cleanCSV, ",", `","`, "\n", "\"\n\""), `"`),
		"spaces after commas":  replace(cleanCSV, ",", ", "),
		"title":                "Orders, March 2024\n\n" + cleanCSV,
		"padded title":         "Orders,,\nAll amounts in euros,,\n,,\n" + cleanCSV + ",,\n,,\n",
		"no header":            rows,
		"header again":         replace(cleanCSV, "\nb,", "\n"+header+"\nb,"),
		"names as words":       replace(cleanCSV, "order_id", "Order ID"),
		"trailing delimiters":  replace(cleanCSV, "\n", ",\n"),
		"grouped and brackets": replace(cleanCSV, "1234.50", `"1,234.50"`, "-7.00", "(7.00)"),
		"reordered":            "amount,order_id,ts\n1234.50,é1,2024-03-29T10:00:00Z\n-7,b,2024-03-29T22:30:00Z\n",
		"index column":         "," + replace(cleanCSV, "\né", "\n0,é", "\nb", "\n1,b"),
		"note over two lines": replace(cleanCSV, "amount\n", "amount,note\n", ".50\n", ".50,\"a,\n\"\"b\"\"\"\n",
			".00\n", ".00,\n"),
	})
}

func TestAnAmbiguousValueNamesTheKeyThatSettlesIt(t *testing.T) {
	for _, c := range []struct {
		kind, value, key string
		settled          spec.Source
		want             string
	}{
		{
			"TIMESTAMP", "03/04/2025 10:00", "timestamp_format", spec.Source{TimestampFormat: "dd/MM/yyyy HH:mm"},
			"2025-04-03T10:00",
		},
		{
			"TIMESTAMP", "45360.5", "timestamp_format", spec.Source{TimestampFormat: "epoch_seconds"},
			"1970-01-01T12:36:00.5",
		},
		{"DATE", "03/04/2025", "date_format", spec.Source{DateFormat: "MM/dd/yyyy"}, "2025-03-04"},
		{"DATE", "13/04/25", "date_format", spec.Source{DateFormat: "dd/MM/yy"}, "2025-04-13"},
		{"DOUBLE", "1,234", "decimal_separator", spec.Source{DecimalSeparator: ","}, "1.234"},
		{"DOUBLE", "1,234", "decimal_separator", spec.Source{DecimalSeparator: "."}, "1234"},
		{"INT", "1.000", "decimal_separator", spec.Source{DecimalSeparator: ","}, "1000"},
	} {
		for name, content := range map[string]string{
			"a.json": `{"v":"` + c.value + `"}`, "a.csv": "v\n\"" + c.value + `"`,
		} {
			c.settled.Path, c.settled.Schema = name, "v "+c.kind
			doubtful := newFolder(t, spec.Source{Path: name, Schema: c.settled.Schema}).save(name, content).Next()
			if len(doubtful.Rejects) != 1 {
				t.Fatalf("%s in %s is read as %v", c.value, name, doubtful.Rows)
			}
			sourcetest.Mentions(t, doubtful.Rejects[0].Detail, "column v", c.value, "ambiguous", c.key)
			sourcetest.Mentions(t, strings.Join(newFolder(t, c.settled).save(name, content).Next().Rows, ""), c.want)
		}
	}
}

func TestAPointAmongDecimalCommasIsAmbiguous(t *testing.T) {
	batch := newFolder(t, spec.Source{Format: "csv", Schema: "id STRING, v DOUBLE"}).save("a",
		"id;v\na;1.234\nb;0,5\n").Next()
	if !slices.Equal(batch.Rows, []string{`{"id":"b","v":0.5}`}) || len(batch.Rejects) != 1 {
		t.Fatalf("rows %v, rejects %v", batch.Rows, batch.Rejects)
	}
	sourcetest.Mentions(t, batch.Rejects[0].Detail, "ambiguous", "decimal_separator")
}

func TestAnotherEncodingIsNamed(t *testing.T) {
	for format, content := range map[string]string{
		"json": "{\"v\":\"caf\xe9\"}", "csv": "v\ncaf\xe9", "text": "caf\xe9",
	} {
		batch := newFolder(t, spec.Source{Format: format, Schema: "v STRING"}).save("a", content).Next()
		if len(batch.Rejects) != 1 {
			t.Fatalf("%s gives %v", format, batch.Rows)
		}
		sourcetest.Mentions(t, batch.Rejects[0].Detail, "not UTF-8", "encoding: windows-1252")
		newFolder(t, spec.Source{Format: format, Schema: "v STRING", Encoding: "windows-1252"}).save("a", content).
			Want(`{"v":"café"}`)
	}
}

func TestABrokenRecordCostsOnlyItself(t *testing.T) {
	for _, c := range []struct {
		name, format, content string
		line                  int64
		mention               string
	}{
		{"first line cut short", "json", "{\"n\":\n{\"n\":0}\n{\"n\":1}", 1, "invalid JSON"},
		{"wrong type", "json", "{\"n\":0}\n\n{\"n\":\"one\"}\n{\"n\":1}", 3, `column n: "one" is not a valid INT`},
		{"too large for INT", "json", "{\"n\":0}\n{\"n\":2147483648}\n{\"n\":1}", 2, "not a valid INT"},
		{"not an object", "json", "{\"n\":0}\nnull\n{\"n\":1}", 2, "expected an object"},
		{"in an array", "json", "[\n{\"n\":0},\n{\"n\":,},\n{\"n\":1}]", 3, "invalid JSON"},
		{"left open", "json", "{\n \"n\": 0\n}\n{\n \"n\": 5\n{\n \"n\": 1\n}\n", 4, "invalid JSON"},
		{"array cut short", "json", "[{\"n\":0},\n{\"n\":1},\n", 3, "before its array is closed"},
		{
			"too deep", "json",
			"{\"n\":0}\n{\"a\":" + strings.Repeat("[", 256) + strings.Repeat("]", 256) + "}\n{\"n\":1}", 2,
			"nested more than 256",
		},
		{"stray quote", "csv", "n,note\n0,a\n5,\"b\n1,\"c\"\n", 3, "not closed"},
		{"extra cell", "csv", "n,note\n0,\"a\nb\"\n5,b,c\n1,c\n", 4, "3 cells"},
		{"total row", "csv", "n,note\n0,a\n1,b\nTotal,\n", 4, `"Total" is not a valid INT`},
	} {
		t.Run(c.name, func(t *testing.T) {
			batch := newFolder(t, spec.Source{Format: c.format, Schema: numberSchema}).save("a", c.content).Next()
			if !slices.Equal(batch.Rows, numbers(2)) || len(batch.Rejects) != 1 || batch.Rejects[0].Line != c.line {
				t.Fatalf("rows %v, rejects %v", batch.Rows, batch.Rejects)
			}
			sourcetest.Mentions(t, batch.Rejects[0].Detail, c.mention)
		})
	}
}

func TestLargeFilesOfEveryForm(t *testing.T) {
	rows := numbers(40_000)
	padding := strings.Repeat("x", 20)
	for name, content := range map[string]string{
		"array.json": "[" + strings.Join(rows, ",                    ") + "]",
		"pretty.json": replace(strings.Join(rows, "\n"), "{", "{\n  \"a\": [\n{\"b\": \"}"+padding+"\"}],\n  ", "}",
			"\n}"),
		"lines.csv":   "n,note\r\n" + replace(strings.Join(rows, ""), `{"n":`, "", "}", ",\"a\r\n"+padding+"\"\r\n"),
		"returns.csv": "n,note\r" + replace(strings.Join(rows, ""), `{"n":`, "", "}", ","+padding+"\r"),
		"plain.csv":   "n,note\n" + replace(strings.Join(rows, ""), `{"n":`, "", "}", ","+padding+"\n"),
	} {
		t.Run(name, func(t *testing.T) {
			newFolder(t, spec.Source{Path: name, Schema: numberSchema}).save(name, content).Want(rows...)
		})
	}
}

func TestCSVSettings(t *testing.T) {
	const words = "a STRING, b STRING"
	csv := func(settings spec.Source, content string) *folder {
		settings.Format = "csv"
		return newFolder(t, settings).save("a", content)
	}
	csv(spec.Source{Schema: words}, "x,y\nz,w").Refuses("header: false", "header: true")
	csv(spec.Source{Schema: words, Header: new(false)}, "a,b\nz,").Want(`{"a":"a","b":"b"}`, `{"a":"z","b":null}`)
	csv(spec.Source{Schema: words, Header: new(true)}, "x,y\nz,w").Want(`{"a":"z","b":"w"}`)
	csv(spec.Source{Schema: words}, "a,b,a\n1,2,3").Refuses(`"a" twice`)
	csv(spec.Source{Schema: words, Delimiter: "~"}, "b~a\n1,2~3").Want(`{"a":"3","b":"1,2"}`)
	csv(spec.Source{Schema: "a STRING, b INT", NullValue: "N/A"}, "a,b\nN/A,N/A\nNULL,NULL").Want(`{"a":null,"b":null}`,
		`{"a":"NULL","b":null}`)

	missing := csv(spec.Source{Schema: "id INT, amount INT"}, "note,amonut,id\nhi,2,1")
	missing.Select = []string{"id", "amount", "_rescued"}
	missing.Want(`{"id":1,"amount":null,"_rescued":"{\"note\":\"hi\",\"amonut\":\"2\"}"}`)
	sourcetest.Mentions(t, missing.Log(), `no column \"amount\"`, "amonut")

	csv(spec.Source{Schema: words}, "a,b\n1,2").save("b", "b;a\n4;3").Want(`{"a":"1","b":"2"}`, `{"a":"3","b":"4"}`)
}

func TestARowOfTotalsIsNotCountedSilently(t *testing.T) {
	read := func(totalRows string) *folder {
		return newFolder(t,
			spec.Source{Format: "csv", Schema: "brand STRING, city STRING, n INT", TotalRows: totalRows}).
			save("a", "brand,city,n\nTotal,Lyon,1\nTotal:,,1\n")
	}
	const station = `{"brand":"Total","city":"Lyon","n":1}`
	read("skip").Want(station)
	read("keep").Want(station, `{"brand":"Total:","city":null,"n":1}`)
	batch := read("").Next()
	if !slices.Equal(batch.Rows, []string{station}) || len(batch.Rejects) != 1 ||
		!strings.Contains(batch.Rejects[0].Detail, "total_rows") {
		t.Errorf("rows %v, rejects %v", batch.Rows, batch.Rejects)
	}
}

func TestTextKeepsBlankLines(t *testing.T) {
	newFolder(t, spec.Source{Path: "*.log"}).save("a.log", "\ufeffone\r\n\r\n {two} ").Want(`{"value":"one"}`,
		`{"value":""}`, `{"value":" {two} "}`)
}

func TestTimesWithoutAZoneAreInTheJobs(t *testing.T) {
	f := newFolder(t, spec.Source{Schema: "ts TIMESTAMP"}).save("a",
		`{"ts":"2024-07-01 12:00:00"}{"ts":"1 July 2024 12:00"}{"ts":"2024-07-01T10:00:00Z"}`)
	f.Zone = time.FixedZone("", 2*60*60)
	rows := f.Next().Rows
	if len(rows) != 3 || len(slices.Compact(rows)) != 1 {
		t.Errorf("the times differ: %v", rows)
	}
}

func TestCSVWithBackslashesAsSparkWritesIt(t *testing.T) {
	const content = "s,n\n" + `"{\"a\":\"x,y\"}",1` + "\n" + `"C:\\dir\\",2` + "\n" + `"a\b ""c""` + "\n" + `\"",3` +
		"\n" + `a\b,4`
	newFolder(t, spec.Source{Format: "csv", Schema: "s STRING, n INT", Escape: `\`}).save("a", content).
		Want(`{"s":"{\"a\":\"x,y\"}","n":1}`, `{"s":"C:\\dir\\","n":2}`, `{"s":"a\\b \"c\"\n\"","n":3}`,
			`{"s":"a\\b","n":4}`)
	newFolder(t, spec.Source{Format: "csv", Schema: "s STRING, n INT"}).save("a", "s,n\n"+`"C:\dir\",1`).
		Want(`{"s":"C:\\dir\\","n":1}`)
}

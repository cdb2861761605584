package command

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// draftJob saves the job that init prints, which must hold each of mentions, and runs it.
func (w *workspace) draftJob(args []string, mentions ...string) {
	w.t.Helper()
	text := w.succeed(append([]string{"init"}, args...)...).stdout
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			w.t.Errorf("the job lacks %q:\n%s", mention, text)
		}
	}
	w.write("job.yaml", text)
	w.succeed(slices.Concat(runJob, []string{"--finalize"})...)
	if strings.Contains(text, "\ntests:") {
		w.succeed(testJob...)
	}
}

// sampleHours are the counts of three records at 10:00, 10:30 and 13:00 on 29 March 2024.
var sampleHours = []string{
	`{"window_start":"2024-03-29T10:00:00.000000Z","window_end":"2024-03-29T11:00:00.000000Z","events":2}`,
	`{"window_start":"2024-03-29T13:00:00.000000Z","window_end":"2024-03-29T14:00:00.000000Z","events":1}`,
}

// sampleLines fills a form, in which %s stands for a time, once for each.
func sampleLines(form string, times ...string) (text string) {
	for _, time := range times {
		text += strings.ReplaceAll(form, "%s", time) + "\n"
	}
	return text
}

var (
	sampleISO     = []string{"2024-03-29T10:00:00Z", "2024-03-29T10:30:00Z", "2024-03-29T13:00:00Z"}
	sampleSeconds = []string{"1711706400", "1711708200", "1711717200"}
)

func TestInitDraftsAJobThatRuns(t *testing.T) {
	type parquetRow struct {
		Millis int64 `parquet:"eventTime"`
	}
	for name, c := range map[string]struct {
		content  string
		mentions []string
	}{
		"types": {
			sampleLines(`{"id":7,"updated_at":"2025-01-01T00:00:00Z","ts":"%s","price":1.5,"weight":1.5,`+
				`"ok":true,"day":"2024-03-29","tags":["a"],"none":null,"zip":"01067"}`, sampleISO...),
			[]string{
				"id BIGINT", "column: ts", "price DECIMAL(18,2)", "weight DOUBLE", "ok BOOLEAN", "day DATE",
				"tags ARRAY<STRING>", "none STRING", "zip STRING",
			},
		},
		"mixed types": {
			`{"ts":"` + sampleISO[0] + `","a":1,"b":1,"c":{"d":1}}` + "\n{oops\n" +
				sampleLines(`{"TS":"%s","a":"x","b":0.5,"c":[]}`, sampleISO[1:]...),
			[]string{"a STRING", "b DOUBLE", "c STRING", "1 could not be read"},
		},
		"odd names": {
			sampleLines(`{"it's a: #time":"%s","${HOME}":1,"a`+"`"+`, b":2,"tab\t!":3,"":4,"select":5}`, sampleISO...),
			nil,
		},
		"nested milliseconds": {
			sampleLines(`{"id":1711706400,"meta":{"created":%s000}}`, sampleSeconds...),
			[]string{"timestamp_millis(meta.created)"},
		},
		"seconds":        {sampleLines(`{"time":%s.25}`, sampleSeconds...), []string{"timestamp_seconds(time)"}},
		"padded seconds": {sampleLines(`{"time":%s.00}`, sampleSeconds...), []string{"timestamp_seconds("}},
		"quoted microseconds": {
			sampleLines(`{"event_time":"%s000000"}`, sampleSeconds...), []string{"timestamp_micros("},
		},
		"nanoseconds": {sampleLines(`{"ts":%s000000000}`, sampleSeconds...), []string{"DIV 1000"}},
		"pretty array": {
			"\ufeff[\r\n" + strings.TrimSuffix(sampleLines(" {\r\n  \"at\": \"%s\"\r\n },", sampleISO...), ",\n") + "]",
			[]string{"format: json"},
		},
		"compressed": {gzipText(t, sampleLines(`{"ts":"%s"}`, sampleISO...)), nil},
		"spreadsheet": {
			"Sales;;;\r\n;;;\r\nOrder No;Sold at;Sum;Paid\r\n" +
				sampleLines("007;29/03/2024 %s;1.234,50;TRUE\r", "10:00", "10:30", "13:00"),
			[]string{
				"`Order No` STRING", "Sum DECIMAL(18,2)", "Paid BOOLEAN", `decimal_separator: ","`,
				"timestamp_format: d/M/yyyy H:mm",
			},
		},
		"two header rows": {
			"Sale,,Sale\nts,store,n\n" + sampleLines("%s,a,5", sampleISO...),
			[]string{"ts TIMESTAMP, store STRING, n BIGINT"},
		},
		"no header": {
			sampleLines("a\t%s\t5", sampleISO...), []string{"c1 STRING, c2 TIMESTAMP, c3 BIGINT", "header: false"},
		},
		"parquet": {
			parquetText(t, parquetRow{1711706400000}, parquetRow{1711708200000}, parquetRow{1711717200000}),
			[]string{"format: parquet"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			w.write("in/Orders #1", c.content)
			w.draftJob([]string{"in/Orders #1"}, c.mentions...)
			w.wantRows("out/orders-1", sampleHours...)
		})
	}
}

func TestInitSetsTheDelayByTheDisorder(t *testing.T) {
	for mention, lag := range map[string]func(n int) int{
		"delay: 10 seconds":  func(int) int { return 0 },
		"delay: 5 minutes":   func(n int) int { return n % 10 / 9 * 100 },
		"up to 1m39s out of": func(n int) int { return n % 10 / 9 * 100 },
		"newest first":       func(n int) int { return 2 * n },
	} {
		var times []string
		for n := range 100 {
			times = append(times, fmt.Sprint(1711706400+n-lag(n)))
		}
		w := newWorkspace(t)
		w.write("a.json", sampleLines(`{"ts":%s}`, times...)+`{"ts":"2099-01-01"}`)
		if text := w.succeed("init", "a.json").stdout; !strings.Contains(text, mention) {
			t.Errorf("the job lacks %q:\n%s", mention, text)
		}
	}
}

func TestInitInsideTheInputFolderAndFromATable(t *testing.T) {
	w := newWorkspace(t)
	w.write("a.json", sampleLines(`{"ts":"%s"}`, sampleISO...))
	w.draftJob([]string{"."})
	table := "_out/" + w.dir[strings.LastIndexByte(w.dir, '/')+1:]
	w.succeed(runJob...)
	w.wantRows(table, sampleHours...)

	next := newWorkspace(t)
	next.draftJob([]string{w.path(table), "--time", "window_end"}, "type: delta", "column: window_end")
	rows := next.rows(table[1:])
	if len(rows) != 2 || !strings.Contains(rows[0], `"window_start":"2024-03-29T11:00`) {
		t.Errorf("the rows are %v", rows)
	}
}

func TestInitWithoutATimeCopiesTheRows(t *testing.T) {
	w := newWorkspace(t)
	w.write("stores.json", `{"store name":"a","store_name":"b","size":{"in m2":1711706400}}`)
	w.draftJob([]string{"stores.json"}, "--time COLUMN")
	w.wantRows("out/stores", `{"store_name_":"a","store_name":"b","size":"{\"in m2\":1711706400}"}`)
}

func TestInitSaysWhatItCannotSettle(t *testing.T) {
	w := newWorkspace(t)
	w.write("a.csv", "sold,n\n03/04/2025 10:00,1\n")
	w.refuse([]string{"init", "a.csv"}, "column sold", "03/04/2025",
		"--timestamp-format 'd/M/yyyy H:mm' or --timestamp-format 'M/d/yyyy H:mm'")
	settled := []string{"init", "a.csv", "--timestamp-format", "d/M/yyyy H:mm"}
	w.refuse(append(settled, "--time", "solld"), `"sold"`)
	w.refuse(append(settled, "--time", "n"), "holds no times")
	w.succeed(append(settled, "-o", "job.yaml")...)
	w.refuse(append(settled, "-o", "job.yaml"), "exists already")
	w.succeed(slices.Concat(runJob, []string{"--finalize"})...)
	w.wantRows("out/a",
		`{"window_start":"2025-04-03T10:00:00.000000Z","window_end":"2025-04-03T10:01:00.000000Z","events":1}`)

	w.write("b.csv", "name,n\ncaf\xe9,1\n")
	w.refuse([]string{"init", "b.csv"}, "--encoding windows-1252")
	w.write("c.xlsx", "PK\x03\x04\x00")
	w.refuse([]string{"init", "c.xlsx"}, "save it as CSV")
	w.write("empty/_SUCCESS", "")
	w.refuse([]string{"init", "empty"}, "no file to learn from")
	w.refuse([]string{"init", "orders"}, `no file or folder "orders"`, "kafka://")
	w.refuse([]string{"init", "kafka://127.0.0.1:1/orders", "--sasl", "plain"}, "KAFKA_PASSWORD")
}

func TestInitDeclaresPartitionFolders(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("sales/region=EU/a.csv", "item,n\nx,1\n")
	w.succeed("init", "sales", "-o", "job.yaml")
	w.succeed(runJob...)
	w.wantRows("out/sales", `{"item":"x","n":1,"region":"EU"}`)
}

func TestInitFindsBackslashesBeforeQuotes(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		`"{\"a\":1,\"b\":2}",1`: `{"s":"{\"a\":1,\"b\":2}","n":1}`,
		`"C:\dir\",1`:           `{"s":"C:\\dir\\","n":1}`,
		`"a \""b",1`:            `{"s":"a \\\"b","n":1}`,
	} {
		w := newWorkspace(t)
		w.write("a.csv", "s,n\n"+content)
		w.succeed("init", "a.csv", "-o", "job.yaml")
		w.succeed(runJob...)
		w.wantRows("out/a", want)
	}
}

func TestInitCountsDataWithAColumnNamedWindow(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("a.json", `{"ts":"2025-01-01T00:00:00Z","window":"main"}`)
	w.succeed("init", "a.json", "-o", "job.yaml")
	w.succeed("run", "job.yaml", "--available-now", "--finalize")
	w.wantRows("out/a",
		`{"window_start":"2025-01-01T00:00:00.000000Z","window_end":"2025-01-01T00:01:00.000000Z","events":1}`)
}

func TestInitFindsTheTimeInWebLogs(t *testing.T) {
	const browser = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko)"
	clocks := []string{"10:00:00", "10:30:00", "13:00:00"}
	for name, c := range map[string]struct{ content, mention string }{
		"nginx": {
			sampleLines(`192.0.2.1 - - [29/Mar/2024:%s +0100] "GET /a HTTP/1.1" 200 5 "-" "`+browser+`"`,
				"11:00:00", "11:30:00", "14:00:00"),
			"value STRING, dt STRING, hour STRING",
		},
		"CloudFront": {
			"#Version: 1.0\n#Fields: date time sc-bytes cs(User-Agent) cs-uri-query\n" +
				sampleLines("2024-03-29\t%s\t5\t\"Mozilla/5.0%20(a;%20b)\t-", clocks...),
			"`sc-bytes` BIGINT",
		},
		"IIS": {
			"#Fields: date time c-ip\r\n" + sampleLines("2024-03-29 %s 192.0.2.1\r", clocks...), `quote: ""`,
		},
		"application": {sampleLines("2024-03-29 %s,123 INFO started; waiting", clocks...), "format: text"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			w.write("logs/dt=2024-03-28/hour=09/a.log.gz", gzipText(t, c.content))
			w.draftJob([]string{"logs"}, c.mention)
			w.wantRows("out/logs", sampleHours...)
		})
	}
}

func TestInitShowsTheValueThatKeepsAColumnFromBeingNumbers(t *testing.T) {
	t.Parallel()
	for content, mention := range map[string]string{
		"k,n\na,1\nb,N/A\nc,2.5\n":                     `# "n" is a STRING because of "N/A"; 2 of its 3 values`,
		`{"a":{"n":1}}{"a":{"n":"x\ny"}}{"a":{"n":2}}`: `# "a.n" is a STRING because of "x\ny"`,
		`{"n":1}{"n":false}{"n":2}`:                    `# "n" is a STRING because of "false"`,
	} {
		w := newWorkspace(t)
		w.write("a", content)
		w.draftJob([]string{"a"}, mention)
	}
}

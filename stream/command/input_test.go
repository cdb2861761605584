package command

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hamba/avro/v2/ocf"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"golang.org/x/text/encoding/unicode"
)

// writeInputJob saves a job that copies a source into the table out. Rest holds further top-level keys.
func (w *workspace) writeInputJob(source, rest string) {
	w.write("job.yaml", "name: input\nsource: {"+source+"}\nsink: {type: delta, path: out}\n"+rest)
}

func gzipText(t *testing.T, text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if _, err := io.WriteString(writer, text); errors.Join(err, writer.Close()) != nil {
		t.Fatal(err)
	}
	return packed.String()
}

// zstdText gives one frame. Frames may be joined, and repeated, into a file that expands to any size.
func zstdText(t *testing.T, text string) string {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		t.Fatal(err)
	}
	return string(encoder.EncodeAll([]byte(text), nil))
}

func parquetText[Row any](t *testing.T, rows ...Row) string {
	var file bytes.Buffer
	if err := parquet.Write(&file, rows); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestEveryFileFormat(t *testing.T) {
	type row struct {
		N    int32  `parquet:"n" avro:"n"`
		Note string `parquet:"note" avro:"note"`
	}
	var avro bytes.Buffer
	encoder, err := ocf.NewEncoder(`{"type": "record", "name": "Row", "fields": [{"name": "n", "type": "int"}, `+
		`{"name": "note", "type": "string"}]}`, &avro)
	if err != nil || errors.Join(encoder.Encode(row{1, "é"}), encoder.Close()) != nil {
		t.Fatal(err)
	}
	const declared, rescued = ", schema: n INT", `{"n":1,"_rescued":"{\"note\":\"é\"}"}`
	for name, c := range map[string]struct{ content, keys, want string }{
		"a.json":     {`{"n":1,"note":"é"}`, declared, rescued},
		"a.json.gz":  {gzipText(t, `{"n":1,"note":"é"}`), declared, rescued},
		"a.csv.zst":  {zstdText(t, "n,note\n1,é\n"), declared, rescued},
		"a.parquet":  {parquetText(t, row{1, "é"}), declared, rescued},
		"b.parquet":  {parquetText(t, row{1, "é"}), "", `{"n":1,"note":"é","_rescued":null}`},
		"a.avro":     {avro.String(), "", `{"n":1,"note":"é","_rescued":null}`},
		"a.protobuf": {"\x06\x08\x01\x12\x02é", ", format: protobuf, schema_file: row.proto" + declared, rescued},
		"a.txt":      {"é\r\n", "", `{"value":"é","_rescued":null}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			w.write(name, c.content)
			w.write("row.proto", "\ufeffsyntax = \"proto3\";\r\nmessage Row { int32 n = 1; string note = 2; }")
			w.writeInputJob("type: files, path: "+name+c.keys,
				"query: SELECT *, _rescued FROM source WHERE endswith(_file, '/"+name+"')")
			w.succeed(runJob...)
			w.wantRows("out", c.want)
		})
	}
}

func TestFilesAndAJobAsPeopleSaveThem(t *testing.T) {
	const clean = `{"id":"é","ts":"2024-03-29T10:00:00.000000Z","amount":1234.50}`
	for format, forms := range map[string][]string{
		"json": {
			"\ufeff" + clean + "\r\n", "\n\n" + clean + "\n \n", clean, "[\n" + clean + "\n]",
			strings.ReplaceAll(clean, ",", ",\n  "),
			`{"Amount ":"1234.5"," ID":"é","TS":"2024-03-29 11:00:00+01:00"}`,
		},
		"csv": {
			"\ufeffid,ts,amount\r\né,2024-03-29 10:00:00,1234.5\r\n", "Amount; TS ;ID\n1.234,50;29.03.2024 10:00;é",
			"Orders in March\n\nid\tts\tamount\n\né\t3/29/2024 10:00 AM\t\"1,234.50\"\n\n",
		},
	} {
		w := newWorkspace(t)
		for i, form := range forms {
			w.write(fmt.Sprintf("in/%d", i), form)
		}
		job, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(
			"name: saved \nsource:\n  type: files\n  path: .\\in\n  format: "+format+"\n  schema: id STRING, ts "+
				"TIMESTAMP, amount DECIMAL(12,2)\n"+
				"query: |\n  SELECT * -- all\n  FROM source\nsink:\n  type: delta\n  path: out", "\n", "\r\n"))
		w.write("job.yaml", job)
		w.succeed(runJob...)
		w.wantRows("out", slices.Repeat([]string{clean}, len(forms))...)
	}
}

func TestAnAmbiguousFileStopsTheJobUntilAKeySettlesIt(t *testing.T) {
	w := newWorkspace(t)
	source := "type: files, path: a.csv, schema: 'day DATE, amount DOUBLE'"
	w.write("a.csv", "day;amount\n03/04/2025;1,234\n")
	for _, step := range [][2]string{{"date_format", "dd/MM/yyyy"}, {"decimal_separator", "','"}} {
		w.writeInputJob(source, "")
		w.refuse(runJob, "a.csv", "is ambiguous", step[0])
		source += ", " + step[0] + ": " + step[1]
	}
	w.writeInputJob(source, "")
	w.succeed(runJob...)
	w.wantRows("out", `{"day":"2025-04-03","amount":1.234}`)
}

func TestAFieldThatIsAlwaysNullDrawsAWarning(t *testing.T) {
	w := newWorkspace(t)
	w.write("a.json", `{"id":1,"amount":2}`)
	w.writeInputJob("type: files, path: a.json, schema: 'id INT, amuont INT'", "")
	if log := w.succeed(runJob...).stderr; !strings.Contains(log, "column amuont is null in every record") ||
		!strings.Contains(log, `the data has \"amount\"`) {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestOrderedNamesResumeAfterTheLast(t *testing.T) {
	w := newWorkspace(t)
	w.writeInputJob("type: files, path: in, schema: n INT, ordered_names: true", "")
	w.write("in/2024/b.json", `{"n":1}`)
	w.succeed(runJob...)
	w.write("in/2024/a.json", `{"n":2}`)
	w.write("in/2025/a.json", `{"n":3}`)
	w.succeed(runJob...)
	w.wantRows("out", `{"n":1}`, `{"n":3}`)
}

func TestRateCountsOnAcrossRuns(t *testing.T) {
	w := newWorkspace(t)
	w.writeInputJob("type: rate, rows_per_second: 1000", "query: SELECT value FROM source")
	w.succeed(runJob...)
	first := len(w.rows("out"))
	w.succeed(runJob...)
	want := make([]string, len(w.rows("out")))
	for value := range want {
		want[value] = fmt.Sprintf(`{"value":%d}`, value)
	}
	w.wantRows("out", want...)
	if first < 1000 || len(want) <= first {
		t.Errorf("the runs end at %d and %d rows", first, len(want))
	}
}

func TestSocketReadsLinesAndSaysThatItCannotReplay(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer listener.Close()
		if connection, err := listener.Accept(); err == nil {
			fmt.Fprint(connection, "{\"n\":1}\r\n{\"n\":2}")
			connection.Close()
		}
	}()
	w := newWorkspace(t)
	w.writeInputJob(fmt.Sprintf("type: socket, address: '%s', schema: n INT", listener.Addr()), "")
	if log := w.succeed(runJob...).stderr; !strings.Contains(log, "cannot replay") {
		t.Errorf("the log is:\n%s", log)
	}
	w.wantRows("out", `{"n":1}`, `{"n":2}`)
	if got := w.run(runJob...); got.exit != exitFailed || !strings.Contains(got.stderr, "nothing answers at address") {
		t.Errorf("without a server, exit %d:\n%s", got.exit, got.stderr)
	}
}

// runWithinLimits runs the job, which must take under five seconds of processor time and under a gigabyte of memory.
func (w *workspace) runWithinLimits() (log string, exit int) {
	w.t.Helper()
	cmd := w.command(slices.Concat(runJob, []string{"--parallelism", "2"})...)
	output, _ := cmd.CombinedOutput() // The exit code tells.
	used := cmd.ProcessState.UserTime()
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
	if runtime.GOOS == "darwin" {
		peak >>= 10
	}
	w.t.Logf("%s, %d MB", used, peak)
	if !builtWithRace() && (used > 5*time.Second || peak > 1000) {
		w.t.Errorf("the run took %s and %d MB", used, peak)
	}
	return string(output), cmd.ProcessState.ExitCode()
}

func TestARecordPastALimitCostsOnlyItself(t *testing.T) {
	megabytes := func(count int, filler string) string {
		return strings.Repeat(zstdText(t, strings.Repeat(filler, 1<<20/len(filler))), count)
	}
	around := func(before, middle, after string) string { return zstdText(t, before) + middle + zstdText(t, after) }
	for name, c := range map[string]struct{ format, content, mention string }{
		"a line": {"json", around("{\"n\":1}\n{\"a\":\"", megabytes(1100, "x"), "\"}\n{\"n\":2}"),
			"limit of 64 MB"},
		"in an array": {"json", around(`[{"n":1},{"a":[`, megabytes(66, `{"n":0},`), `"]}"]},{"n":2}]`),
			"limit of 64 MB"},
		"a CSV cell": {"csv", around("n,a\n1,\n0,", megabytes(66, "x"), "\n2,"), "limit of 64 MB"},
		"nesting": {"json", around("{\"n\":1}\n{\"a\":", megabytes(10, "["), "\n{\"n\":2}"),
			"nested more than 256"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.write("a.zst", c.content)
			w.writeInputJob("type: files, path: a.zst, schema: n INT, format: "+c.format, "")
			if log, exit := w.runWithinLimits(); exit != 0 || !strings.Contains(log, "malformed=1") ||
				!strings.Contains(log, c.mention) {
				t.Fatalf("exit %d:\n%.2000s", exit, log)
			}
			w.wantRows("out", `{"n":1}`, `{"n":2}`)
		})
	}
}

func TestLargeRecordsAreNotReadAhead(t *testing.T) {
	const files, each = 16, 2
	w := newWorkspace(t)
	record := zstdText(t, `{"n":1,"a":"`) + strings.Repeat(zstdText(t, strings.Repeat("x", 1<<20)), 20) +
		zstdText(t, "\"}\n")
	for i := range files {
		w.write(fmt.Sprintf("in/%d.zst", i), strings.Repeat(record, each))
	}
	w.writeInputJob("type: files, path: in, schema: n INT", "")
	if log, exit := w.runWithinLimits(); exit != 0 {
		t.Fatalf("exit %d:\n%.2000s", exit, log)
	}
	w.wantRows("out", slices.Repeat([]string{`{"n":1}`}, files*each)...)
}

func TestACompressedFileIsStreamed(t *testing.T) {
	const frames, lines = 1100, 1024
	w := newWorkspace(t)
	line := `{"n":1,"a":"` + strings.Repeat("x", 1009) + "\"}\n"
	w.write("a.zst", strings.Repeat(zstdText(t, strings.Repeat(line, lines)), frames))
	w.writeInputJob("type: files, path: a.zst, schema: n INT",
		"output_mode: complete\nquery: SELECT sum(n) AS n FROM source")
	if log, exit := w.runWithinLimits(); exit != 0 {
		t.Fatalf("exit %d:\n%.2000s", exit, log)
	}
	w.wantRows("out", fmt.Sprintf(`{"n":%d}`, frames*lines))
}

func TestAJobFilePastOrNearItsLimitIsRefusedQuickly(t *testing.T) {
	const limit = 1 << 20
	var keys strings.Builder
	for n := 0; keys.Len() < limit-100; n++ {
		fmt.Fprintf(&keys, "k%d: 1\n", n)
	}
	for name, c := range map[string]struct{ content, mention string }{
		"too large":     {strings.Repeat("#", limit+1), "limit of 1 MB"},
		"brackets":      {"name: " + strings.Repeat("[", limit-10), "limit"},
		"nested lists":  {strings.Repeat("- ", limit/2-10), "limit"},
		"many keys":     {keys.String(), "limit"},
		"one long line": {"name: [" + strings.Repeat("a,", limit/2-10) + "]", "limit"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.write("job.yaml", c.content)
			if log, exit := w.runWithinLimits(); exit != exitNeedsPerson || !strings.Contains(log, c.mention) {
				t.Errorf("exit %d:\n%.500s", exit, log)
			}
		})
	}
}

// builtWithRace reports whether time and memory are those of the race detector.
func builtWithRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestAJobNeverReadsWhatItWrites(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	const job = `name: a
source: {type: files, path: ., schema: n INT}
sink: {type: delta, path: out}
checkpoint: state
rejects: {path: bad}
`
	w.write("job.yaml", job)
	w.write("1.json", `{"n":1}`+"\nbroken")
	w.succeed(runJob...)
	w.write("outside/2.json", `{"n":2}`)
	w.succeed(runJob...)
	w.wantRows("out", `{"n":1}`, `{"n":2}`)
	if rejects := w.rows("bad"); len(rejects) != 1 {
		t.Errorf("the rejects are %q", rejects)
	}

	w.write("job.yaml", "name: b\nsource: {type: delta, path: out}\nsink: {type: delta, path: ./out/, shared: true}")
	w.refuse(runJob, "job.yaml:3", "sink.path is also source.path")
	w.write("job.yaml", "name: b\nsource: {type: files, path: outside, schema: n INT}\nsink: {type: delta, path: ., "+
		"auto_vacuum: true}")
	w.refuse(runJob, "job.yaml:3", "auto_vacuum would delete its files")
}

func TestADeltaTableIsNotReadAsFiles(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("1.json", `{"n":1}`)
	w.write("job.yaml",
		"name: a\nsource: {type: files, path: 1.json, schema: n INT}\nsink: {type: delta, path: lake/table}")
	w.succeed(runJob...)
	for _, path := range []string{"lake/table", "lake", "lake/table/*.parquet"} {
		w.writeInputJob("type: files, format: parquet, path: "+path, "")
		w.refuse(runJob, w.path("lake/table")+" is a Delta table", "type: delta")
	}
}

func TestAMisspeltEpochUnitNamesTheNearest(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.writeInputJob("type: files, path: ., schema: ts TIMESTAMP, timestamp_format: epoch_milis", "")
	w.refuse(runJob, `did you mean "epoch_millis"?`)
}

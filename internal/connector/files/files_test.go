package files_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"lakehouse.example/ingest/internal/connector/files"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
	"lakehouse.example/ingest/internal/testkit/storagetest"
)

// folder is a local folder and the job that reads it.
type folder struct {
	*sourcetest.Driver
	t     *testing.T
	dir   string
	saved int64
}

func newFolder(t *testing.T, settings spec.Source) *folder {
	dir := t.TempDir()
	settings.Path = filepath.Join(dir, settings.Path)
	return &folder{Driver: sourcetest.New(t, files.Open, settings), t: t, dir: dir}
}

// save writes a file that is newer than any saved before it.
func (f *folder) save(name, content string) *folder {
	f.t.Helper()
	f.saved++
	path := filepath.Join(f.dir, name)
	modified := time.Unix(1_700_000_000+f.saved, 0)
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644),
		os.Chtimes(path, modified, modified))
	if err != nil {
		f.t.Fatal(err)
	}
	return f
}

const numberSchema = "n INT"

func number(n int) string { return fmt.Sprintf(`{"n":%d}`, n) }

func numbers(count int) []string {
	rows := make([]string, count)
	for n := range rows {
		rows[n] = number(n)
	}
	return rows
}

func gzipped(text string) string {
	var out bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = writer.Write([]byte(text)) // A buffer takes everything.
	writer.Close()
	return out.String()
}

func zstandard(text string) string {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	return string(encoder.EncodeAll([]byte(text), nil))
}

func TestEachFileIsReadOnceOldestFirst(t *testing.T) {
	f := newFolder(t, spec.Source{Schema: numberSchema})
	f.save("z.json", number(1)).save("deep/er/a.json", number(2)).save("m.json", number(3))
	f.save("_tmp/a.json", number(0)).save(".a.json", number(0)).save("_SUCCESS", "done").save("soon.json", "")
	first := f.Want(number(1), number(2), number(3))
	idle := f.Want()
	if !idle.Empty || !bytes.Equal(idle.End, first.End) {
		t.Errorf("with nothing new: empty %t at %s, after %s", idle.Empty, idle.End, first.End)
	}
	f.Restart()
	f.save("a b.json", number(4)).save("soon.json", number(5)).Want(number(4), number(5))
}

func TestFilesOfOneAgeAreReadByName(t *testing.T) {
	f := newFolder(t, spec.Source{Schema: numberSchema})
	for _, n := range []int{2, 0, 1} {
		f.saved = 0
		f.save(fmt.Sprint(n, ".json"), number(n))
	}
	f.Want(numbers(3)...)
}

func TestAChangedFileDrawsAWarningAndIsNotReadAgain(t *testing.T) {
	f := newFolder(t, spec.Source{Schema: numberSchema}).save("a.json", number(1))
	f.Want(number(1))
	f.Restart()
	f.save("a.json", number(1)+"\n"+number(2)).Want()
	sourcetest.Mentions(t, f.Log(), "changed after it was read", "a.json")
}

func TestMaxFilesPerBatch(t *testing.T) {
	f := newFolder(t, spec.Source{Schema: numberSchema, MaxFilesPerBatch: 2})
	f.Bounded = true
	for n := range 3 {
		f.save(fmt.Sprint(n), number(n))
	}
	first := f.Want(number(0), number(1))
	if first.Backlog != 1 || first.Work != 14 || first.WorkAfter != 7 || first.WorkDone != 14 {
		t.Errorf("%d bytes were read of %+v", first.WorkDone, first.Range)
	}
	for n := 3; n < 6; n++ {
		f.save(fmt.Sprint(n), number(n))
	}
	f.Want(number(2))
	f.Want()
	f.Unlimited = true
	f.Restart()
	f.Want(number(3), number(4), number(5))
}

func TestPathSelectsFiles(t *testing.T) {
	for path, want := range map[string][]int{
		"2024/01/a.json": {0}, "2024": {0, 1, 2}, "2024/*/a.json": {0, 2}, "**/*.json": {0, 2, 3}, "202?/01": {0, 1},
		"2024/{01,03}/*.txt": {1}, "[old]": {3}, "2024/_x.json": {4},
	} {
		t.Run(path, func(t *testing.T) {
			f := newFolder(t, spec.Source{Path: path, Schema: numberSchema})
			for n, name := range []string{
				"2024/01/a.json", "2024/01/b.txt", "2024/02/a.json", "[old]/c.json", "2024/_x.json",
			} {
				f.save(name, number(n))
			}
			var rows []string
			for _, n := range want {
				rows = append(rows, number(n))
			}
			f.Want(rows...)
		})
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for mention, settings := range map[string]spec.Source{
		"does not exist":            {Path: "missing", Schema: numberSchema},
		"not a valid glob":          {Path: "[a", Schema: numberSchema},
		"needs a schema":            {},
		"unknown encoding":          {Schema: numberSchema, Encoding: "ebcdic-7"},
		"does not apply to format":  {Schema: numberSchema, Delimiter: ";"},
		"one ASCII character":       {Format: "csv", Schema: numberSchema, Delimiter: "||"},
		"CSV cannot hold":           {Format: "csv", Schema: "a ARRAY<INT>"},
		"one plain column":          {Format: "text", Schema: "a STRING, b STRING"},
		"needs schema_file":         {Format: "protobuf"},
		"no file to take":           {Format: "parquet"},
		"epoch_millis":              {Schema: numberSchema, TimestampFormat: "millis"},
		`decimal_separator is "."`:  {Schema: numberSchema, DecimalSeparator: "comma"},
		"interval cannot be read":   {Schema: "a INTERVAL DAY"},
		"carry their own schema":    {Format: "avro", SchemaFile: "a.avsc"},
		"no such file or directory": {Format: "protobuf", SchemaFile: "missing.proto"},
	} {
		t.Run(mention, func(t *testing.T) { newFolder(t, settings).Refuses(mention) })
	}
}

func TestMetadataColumns(t *testing.T) {
	const record = `{"n": 1, "extra": {"a": [1]}}`
	f := newFolder(t, spec.Source{Schema: numberSchema}).save("a.json", record+"\n"+number(2))
	f.Select = []string{"_rescued", "n", "_file", "_value"}
	f.Want(
		`{"_rescued":"{\"extra\":{\"a\": [1]}}","n":1,"_file":"`+f.dir+
			`/a.json","_value":"eyJuIjogMSwgImV4dHJhIjogeyJhIjogWzFdfX0="}`,
		`{"_rescued":null,"n":2,"_file":"`+f.dir+`/a.json","_value":"eyJuIjoyfQ=="}`)
}

func TestAColumnThatIsAlwaysNullDrawsOneWarning(t *testing.T) {
	f := newFolder(t, spec.Source{Schema: "n INT, amuont INT, user STRUCT<naem: STRING>, rare INT"})
	f.save("a.json", `{"n":1,"amount":2,"user":{"name":"a"}}`+"\n"+`{"rare":1}`).Next()
	f.save("b.json", number(1)).Next()
	sourcetest.Mentions(t, f.Log(), `column amuont is null in every record of the first batch; the data has \"amount\"`,
		`user.naem`, `\"user.name\"`)
	if warnings := strings.Count(f.Log(), "is null in every record"); warnings != 2 {
		t.Errorf("%d warnings, want 2:\n%s", warnings, f.Log())
	}
}

func TestWarningsAboutNullColumnsAreCapped(t *testing.T) {
	columns := []string{"n INT"}
	for i := range 50 {
		columns = append(columns, fmt.Sprintf("c%d INT", i))
	}
	f := newFolder(t, spec.Source{Schema: strings.Join(columns, ", ")})
	f.save("a.json", number(1)).Next()
	sourcetest.Mentions(t, f.Log(), "column c19 is null", "30 more columns are null")
}

// The lines vary in length, and some are longer than a piece, so that cuts fall everywhere.
func TestALargeFileKeepsItsOrderAndLineNumbers(t *testing.T) {
	var text strings.Builder
	var rows []string
	var broken []int64
	for line := int64(1); line <= 30_000; line++ {
		padding := int(line * 7919 % 97)
		if line%9001 == 0 {
			padding = 1_200_000
		}
		switch {
		case line%1013 == 0:
			broken = append(broken, line)
			fmt.Fprintf(&text, "{\"n\":%d,\n", line)
		case line%211 == 0:
			text.WriteString("\r\n")
		default:
			rows = append(rows, number(int(line)))
			fmt.Fprintf(&text, "{\"n\":%d,\"padding\":%q}\n", line, strings.Repeat("x", padding))
		}
	}
	for name, content := range map[string]string{
		"a.json": text.String(), "marked.json": "\ufeff" + text.String(), "a.json.gz": gzipped(text.String()),
		"a.json.zst": zstandard(text.String()),
	} {
		t.Run(name, func(t *testing.T) {
			batch := newFolder(t, spec.Source{Schema: numberSchema}).save(name, content).Next()
			var lines []int64
			for _, reject := range batch.Rejects {
				lines = append(lines, reject.Line)
				if reject.Record != fmt.Sprintf(`{"n":%d,`, reject.Line) {
					t.Errorf("line %d is given as %q", reject.Line, reject.Record)
				}
			}
			if !slices.Equal(batch.Rows, rows) || !slices.Equal(lines, broken) {
				t.Errorf("%d rows, want %d; broken lines %v, want %v", len(batch.Rows), len(rows), lines, broken)
			}
		})
	}
}

// Lines of 16 bytes end exactly where pieces do, and a prefix moves them across that point.
func TestLinesThatEndWhereAPieceDoes(t *testing.T) {
	const count = 70_000
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, "{\"n\":%9d}\n", n)
	}
	for _, prefix := range []string{"{", "{ ", "{" + strings.Repeat(" ", 15)} {
		newFolder(t, spec.Source{Schema: numberSchema}).save("a.json", prefix+text.String()[1:]).Want(numbers(count)...)
	}
}

// bzipped5 is {"n":5}, since the standard library cannot write bzip2.
const bzipped5 = "BZh11AY&SY" +
	"\xc5\xf1\x0e\xdb\x00\x00\x02\x99\x80\x10\x00\x02\x10\x00\x01\x00\x0a\x20\x00\x21\x80\x0c" +
	"\x02\x5b\x06\xdc\x5d\xc9\x14\xe1\x42\x43\x17\xc4\x3b\x6c"

func TestCompressionIsKnownByContent(t *testing.T) {
	f := newFolder(t, spec.Source{Schema: numberSchema})
	f.save("firehose-1", gzipped(number(0))).save("joined.gz", gzipped(number(1)+"\n")+gzipped(number(2)))
	f.save("unpacked-by-a-browser.gz", number(3)).save("part", zstandard(number(4)))
	f.save("old.bz2", bzipped5).Want(numbers(6)...)
}

func TestAFileOfAnotherKindIsNamed(t *testing.T) {
	for content, mention := range map[string]string{
		"PAR1\x15\x04": "format: parquet", "Obj\x01\x04": "format: avro", "PK\x03\x04\x14": "save it as CSV",
		"\xfd7zXZ": "xz",
		gzipped(strings.Join(numbers(5000), "\n"))[:2000]: "cut short",
	} {
		newFolder(t, spec.Source{Schema: numberSchema}).save("a", content).Refuses(mention, "/a:")
	}
}

func TestARecordPastTheLimitCostsOnlyItself(t *testing.T) {
	text := number(0) + "\n" + `{"n":1,"padding":"` + strings.Repeat("x", 65<<20) + "\"}\n" + number(1) + "\n{\n"
	for name, content := range map[string]string{"a.json": text, "a.json.zst": zstandard(text)} {
		batch := newFolder(t, spec.Source{Schema: numberSchema}).save(name, content).Next()
		if !slices.Equal(batch.Rows, numbers(2)) || len(batch.Rejects) != 2 || batch.Rejects[0].Line != 2 ||
			batch.Rejects[1].Line != 4 {
			t.Fatalf("%s: rows %v, rejects %.100v", name, batch.Rows, batch.Rejects)
		}
		sourcetest.Mentions(t, batch.Rejects[0].Detail, "limit of 64 MB")
	}
}

func TestAFileRemovedAfterListingIsRetried(t *testing.T) {
	f := newFolder(t, spec.Source{Schema: numberSchema}).save("a.json", number(1)).save("b.json", number(2))
	planned, err := f.Plan()
	err = errors.Join(err, os.Remove(filepath.Join(f.dir, "a.json")))
	if err != nil {
		t.Fatal(err)
	}
	_, err = f.Read(planned)
	if err == nil || failure.IsPermanent(err) {
		t.Fatalf("the error is %v, want a passing one", err)
	}
	f.Want(number(2))
}

type bucket struct {
	*storagetest.S3
	t     *testing.T
	store storage.Store
}

func newBucket(t *testing.T) bucket {
	server := storagetest.NewS3(t)
	store, err := storage.Open(t.Context(), server.Location("in"))
	if err != nil {
		t.Fatal(err)
	}
	return bucket{server, t, store}
}

func (b bucket) put(name, content string) {
	if err := b.store.Put(b.t.Context(), name, []byte(content)); err != nil {
		b.t.Fatal(err)
	}
}

func (b bucket) reader(path string, ordered bool) *sourcetest.Driver {
	return sourcetest.New(b.t, files.Open,
		spec.Source{Path: b.URL(path), S3: &spec.S3{Endpoint: b.Endpoint}, Schema: numberSchema, OrderedNames: ordered})
}

func TestS3(t *testing.T) {
	b := newBucket(t)
	large := numbers(10_000)
	b.put("a.json.gz", gzipped(number(-2)))
	b.put("b c/d+e.json", number(-1))
	b.put("large.json", strings.Join(large, strings.Repeat(" ", 1000)+"\n"))
	b.reader("in", false).Want(slices.Concat([]string{number(-2), number(-1)}, large)...)
	b.reader("in/a.json.gz", false).Want(number(-2))
	b.reader("in/*/*.json", false).Want(number(-1))
}

func TestABrokenDownloadIsNotBlamedOnTheFile(t *testing.T) {
	b := newBucket(t)
	content := gzipped(strings.Join(numbers(5000), "\n"))
	b.put("a.json.gz", content)
	b.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasSuffix(r.URL.Path, ".gz") || r.Header.Get("Range") != "" && r.Header.Get("Range") != "bytes=0-" {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		fmt.Fprint(w, content[:2000])
	})
	reader := b.reader("in", false)
	batch, err := reader.Try()
	b.Intercept(nil)
	if err != nil && !failure.IsPermanent(err) {
		batch, err = reader.Try()
	}
	if err != nil || !slices.Equal(batch.Rows, numbers(5000)) {
		t.Errorf("%d rows, and the error %v", len(batch.Rows), err)
	}
}

func TestOrderedNamesKeepNothingForEachFile(t *testing.T) {
	const old = 1200 // More than a page of a listing.
	b := newBucket(t)
	for n := range old {
		b.put(fmt.Sprintf("%07d.json", n), number(n))
	}
	reader := b.reader("in", true)
	first := reader.Want(numbers(old)...)
	if len(first.Seen) > 0 || len(first.End) > 70 {
		t.Errorf("the checkpoint gets %d names and %s", len(first.Seen), first.End)
	}
	reader.Restart()
	if _, err := reader.Columns(); err != nil {
		t.Fatal(err)
	}
	b.put("1000000.json", number(-1))
	before := b.Requests()
	reader.Want(number(-1))
	if b.Requests()-before != 2 {
		t.Errorf("%d requests, want one to list and one to read", b.Requests()-before)
	}
}

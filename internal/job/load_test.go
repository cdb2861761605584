package job

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
)

const sales = `name: sales
source:
  type: kafka
  brokers: [localhost:9092]
  topics: [orders]
  schema: id STRING, ts TIMESTAMP
watermark:
  column: ts
  delay: 5 minutes
query: |
  SELECT id
  FROM source
sink:
  type: delta
  path: s3://lake/sales/
`

func load(t *testing.T, text string) (*Job, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("job.yaml", []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Load("job.yaml")
}

func mustLoad(t *testing.T, text string) *Job {
	t.Helper()
	job, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func TestDefaults(t *testing.T) {
	job := mustLoad(t, sales)
	if job.Checkpoint != "s3://lake/sales/_checkpoints/sales" || job.Rejects.Path != job.Checkpoint+"/rejects" {
		t.Errorf("checkpoint %s, rejects %s", job.Checkpoint, job.Rejects.Path)
	}
	if job.Trigger != (Trigger{Interval: 10 * time.Second}) || *job.Sources[0].Watermark.MaxFuture != 24*time.Hour ||
		job.Outputs[0].Mode != spec.Append || !job.Outputs[0].Sink.AutoCompact || job.Outputs[0].Sink.Key != nil ||
		job.Rejects.MaxRatio != 0.1 {
		t.Errorf("wrong defaults: %+v", job)
	}
}

func TestValues(t *testing.T) {
	t.Setenv("BROKERS", "a:1, b:2")
	t.Setenv("PASSWORD", "x: [y] #z")
	job := mustLoad(t, `name: 007/a
s3: &lake {region: eu-west-1, endpoint: "http://127.0.0.1:9000"}
source:
  type: kafka
  brokers: ${BROKERS}
  topics: orders
  start: {"orders": {"0": 5}}
  tls: true
  sasl: {mechanism: PLAIN, username: "${NOBODY:-me}", password: "${PASSWORD}"}
lookups:
  stores: {type: files, path: stores.csv, refresh: 1h30m, s3: *lake}
query: SELECT '$${kept}'
sink: {type: delta, path: out, key: [], target_file_size: 128MB, s3: {region: us-east-2}}
trigger: 0s
`)
	folder, _ := filepath.Abs(".")
	want := spec.Source{
		Type: "kafka", Brokers: []string{"a:1", "b:2"}, Topics: []string{"orders"}, Start: `{"orders": {"0": 5}}`,
		TLS:  &spec.TLS{},
		SASL: &spec.SASL{Mechanism: "plain", Username: "me", Password: "x: [y] #z"}, S3: job.S3,
	}
	if diff := cmp.Diff(want, job.Sources[0].Source, cmpopts.IgnoreFields(spec.Source{}, "Own")); diff != "" {
		t.Error(diff)
	}
	stores := job.Lookups["stores"]
	if *stores.Refresh != 90*time.Minute || stores.Path != filepath.Join(folder, "stores.csv") {
		t.Errorf("lookup %+v", stores)
	}
	if sink := job.Outputs[0].Sink; sink.Key == nil || sink.TargetFileSize != 128<<20 ||
		sink.S3.Region != "us-east-2" || sink.S3.Endpoint == "" {
		t.Errorf("sink %+v", sink)
	}
	if job.Outputs[0].Query != "SELECT '${kept}'" || job.Trigger != (Trigger{}) ||
		!strings.HasSuffix(job.Checkpoint, "/_checkpoints/007%2Fa") {
		t.Errorf("job %+v", job)
	}
}

func TestFilesSavedOnWindows(t *testing.T) {
	want := mustLoad(t, sales)
	ignored := []cmp.Option{
		cmpopts.IgnoreFields(Job{}, "file", "Timezone"), cmpopts.IgnoreFields(spec.Source{}, "Own"),
		cmpopts.IgnoreUnexported(Output{}),
	}
	crlf := strings.ReplaceAll(sales, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, text := range []string{crlf, "\ufeff" + crlf, wide, "---\n" + strings.TrimSpace(sales)} {
		if diff := cmp.Diff(want, mustLoad(t, text), ignored...); diff != "" {
			t.Error(diff)
		}
	}
}

func TestPortsAndVariablesInsideBrackets(t *testing.T) {
	t.Setenv("HOST", "kafka-1")
	const rest = "\nname: a\ncheckpoint: c\nsink: {type: postgres, url: postgres://u:${HOST}@h:5432/db, table: t}"
	want := []string{"127.0.0.1:9092", "localhost:1", "kafka-1:2", "b:3", "kafka-1:4", "c:5,d:6"}
	const brokers = "[127.0.0.1:9092, localhost:1, ${HOST}:2, b:${PORT:-3}, ${HOST}:${PORT:-4}, ${MORE:-c:5,d:6}]"
	for _, source := range []string{
		"source: {type: kafka, brokers: " + brokers + ", start: 2025-03-01T10:00:00Z}",
		"source:\n  type: kafka\n  brokers: " + brokers + "\n  start: 2025-03-01T10:00:00Z",
	} {
		job := mustLoad(t, source+rest)
		diff, url := cmp.Diff(want, job.Sources[0].Brokers), job.Outputs[0].Sink.URL
		if diff != "" || job.Sources[0].Start != "2025-03-01T10:00:00Z" || url != "postgres://u:kafka-1@h:5432/db" {
			t.Errorf("start is %s, the URL %s, and the brokers differ by %s", job.Sources[0].Start,
				string(job.Outputs[0].Sink.URL), diff)
		}
	}
	if got := mustLoad(t,
		"source: {type: socket, address: localhost:9999}"+rest).Sources[0].Address; got != "localhost:9999" {
		t.Errorf("the address is %s", got)
	}
}

func TestMistakesNameTheirLineAndTheWayOn(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"  schema:", "  shema:", `job.yaml:6:3: unknown key "source.shema"; did you mean "schema"?`},
		{"  delay:", "delay:", `job.yaml:9:1: unknown key "delay"; indent it under watermark`},
		{"  path: s3", "  trigger: 1s\n  path: s3",
			`job.yaml:15:3: unknown key "sink.trigger"; it belongs at the top level, without indentation`},
		{"type: kafka", "type: kafak", `job.yaml:3:3: source.type cannot be "kafak"; did you mean "kafka"?`},
		{"5 minutes", "5", `job.yaml:9:3: watermark.delay: "5" is not a duration; write a number and a unit, as in ` +
			`"5 minutes" or "5m"`},
		{"5 minutes", "5 minuts",
			`job.yaml:9:3: watermark.delay: "5 minuts" has the unknown unit "minuts"; did you mean "minutes"?`},
		{"  delay: 5 minutes\n", "", `job.yaml:7:1: watermark.delay is missing; add it`},
		{"[orders]", "[orders]\n  path: in",
			`job.yaml:6:3: source.path does not apply to type kafka, only to files, delta; remove it`},
		{"name: sales", "name: ${UNSET_NAME}", `job.yaml:1:1: name: the variable UNSET_NAME is not set; set it, or ` +
			`give a default with ${UNSET_NAME:-value}`},
		{"name: sales", "name: ${UNSET_NAME-a}", "job.yaml:1:1: name: " + errForm.Error()},
		{"name: sales", "name: ${ UNSET_NAME }", "job.yaml:1:1: name: " + errForm.Error()},
		{"name: sales", "name: ${UNSET_NAME:-${OTHER:-a}}", "job.yaml:1:1: name: " + errForm.Error()},
		{"name: sales", "name: ''", `job.yaml:1:1: name is empty; give it a value`},
		{"name: sales", "name: a\nparallelism: 0", `job.yaml:2:1: parallelism: it must be at least 1`},
		{"name: sales", "name: a\ntrigger: availableNow",
			`job.yaml:2:1: trigger: "availableNow" is not a trigger; did you mean "available_now"?`},
		{
			"name: sales", "name: a\nlookups:\n  d: {type: delta, path: d,\n    starting_version: 3}",
			"job.yaml:4:5: lookups.d.starting_version is for streams, and a lookup is the whole of its table's " +
				"latest version; remove it",
		},
		{
			"name: sales", "name: a\nlookups:\n  D: {type: delta, path: a}\n  d: {type: delta, path: b}",
			"job.yaml:4:3: the lookup D and the lookup d are one name to a query, which ignores letter case; rename " +
				"one",
		},
		{"  schema:", "  changes: {key: [id]}\n  schema:", "job.yaml:8:1: a source with changes takes no watermark, " +
			"since any of its rows may change at any time; remove it"},
		{
			"name: sales", "name: a\nlookups:\n  d: {type: files, path: d,\n    changes: {format: delta, key: id}}",
			"job.yaml:4:15: format: delta is the change feed of a delta source, and this is a files source; " +
				"use debezium, or sequence_by and delete_when",
		},
		{
			"name: sales", "name: a\nlookups:\n  d: {type: rate, changes: {key: value},\n    refresh: 1s}",
			"job.yaml:4:5: a lookup with changes takes them in before every batch; remove refresh",
		},
		{
			"name: sales", "name: a\nlookups:\n  d: {type: rate,\n    changes: {key: []}}",
			"job.yaml:4:15: lookups.d.changes.key is empty; list the columns that identify a row",
		},
		{"s3://lake", "hdfs://lake", "job.yaml:15:3: sink.path: hdfs:// is not supported; " +
			"use a local path, s3://, gs://, abfss:// or az://"},
		{"path: s3://lake/sales/", "table: lake.sales", "job.yaml:15:3: sink.table needs a catalog; " +
			"add one at the top level, as in catalog: {type: glue}, or use path"},
		{"path: s3://lake/sales/", "table: sales\ncatalog: {type: glue}",
			`job.yaml:15:3: "sales" does not name a table of Glue; write database.table`},
		{"  type: delta\n  path: " +
			"s3://lake/sales/", "  type: console", `job.yaml:13:1: a console sink needs a checkpoint; add one at the ` +
			`top level, as in "checkpoint: ./checkpoint"`},
	} {
		_, err := load(t, strings.Replace(sales, c.old, c.replacement, 1))
		if !failure.IsPermanent(err) || err.Error() != c.want {
			t.Errorf("got  %v\nwant %s", err, c.want)
		}
	}
}

func TestBrokenYAMLShowsNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"sink:\n  url: postgres://a:hunter2@b\n table: t\n": "job.yaml:3:",
		"sink:\n\turl: postgres://a:hunter2@b\n":            "tabs",
		"name:\u00a0 a\nsink:\n  type: delta\n":             "no-break spaces",
		"```yaml\nname: a\n```\n":                           "remove the lines",
		"# \xf6\nname: K\xf6ln\n": "job.yaml:2:7: this value holds a character that is not " +
			"UTF-8",
		"sink: {type: delta, path: 'C:\\lake'}": "sink.path is a place on Windows",
		"name: a\nname: b\n":                    "job.yaml:2:",
		"":                                      "empty",
		"a: " + strings.Repeat("[", 100_000):    "limit",
		strings.Repeat("#", maxFileSize+1):      "1 MB",
	} {
		_, err := load(t, text)
		if !failure.IsPermanent(err) || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want a message with %q", err, want)
		}
	}
}

func TestSQLErrorsPointIntoTheFile(t *testing.T) {
	t.Setenv("SALT", "a very secret salt")
	for query, want := range map[string]string{
		"|\n  SELECT é,\n    oops FROM source": "job.yaml:12:5: bad ${NONE}\n      oops FROM source\n      ^",
		">\n  SELECT id,\n  oops":              "job.yaml:12:3: bad ${NONE}\n    oops\n    ^",
		`"SELECT \"s\", oops"`: "job.yaml:10:23: bad ${NONE}\n  query: \"SELECT \\\"s\\\", oops\"\n  " +
			"                      ^",
		"SELECT '${SALT}', oops": "job.yaml:10:26: bad ${SALT}\n  query: SELECT '${SALT}', oops\n      " +
			"                     ^",
	} {
		job := mustLoad(t, strings.Replace(sales, "|\n  SELECT id\n  FROM source", query, 1))
		message := "bad ${NONE}"
		if strings.Contains(query, "SALT") {
			message = "bad a very secret salt"
		}
		err := job.Blame("query", sql.Errorf(sql.Pos(strings.Index(job.Outputs[0].Query, "oops")), "%s", message))
		if !failure.IsPermanent(err) || err.Error() != want {
			t.Errorf("got\n%v\nwant\n%s", err, want)
		}
	}
}

func TestSizesAreReadAsSparkAndKubernetesWriteThem(t *testing.T) {
	for _, text := range []string{"2GB", "2g", "2 GiB", "2Gi", "2048Mi"} {
		if got := mustLoad(t, sales+"memory_limit: "+text).MemoryLimit; got != 2<<30 {
			t.Errorf("%s is %d bytes", text, got)
		}
	}
}

func TestAnUnknownZoneNamesTheNearest(t *testing.T) {
	files := fstest.MapFS{"Europe/Berlin": {}, "Europe/Dublin": {}, "America/New_York": {}, "Etc/GMT+2": {}}
	for name, want := range map[string]string{
		"europe/berlin": `"Europe/Berlin"?`, "Europe/Berln": `"Europe/Berlin"?`, "New York": `"America/New_York"?`,
		"Europe/Munich": "use a region", "GMT+25": "use a region",
	} {
		if _, err := parseZone(name, files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

//go:build integration

package spark

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestExportedProgramsPassRuffAndMypy(t *testing.T) {
	jobs, err := filepath.Glob(rig.Root("stream", "command", "testdata", "export", "*.yaml"))
	if err != nil || len(jobs) == 0 {
		t.Fatal("no jobs:", err)
	}
	dir := t.TempDir()
	programs := []string{rig.Root("internal", "spark", "python", "launch.py")}
	for _, file := range jobs {
		export := rig.Ingest(t, "export", "spark", file)
		export.Env = append(export.Env, "BROKERS=127.0.0.1:1", "PASSWORD=p", "SALT=s")
		programs = append(programs, rig.WriteFile(t,
			filepath.Join(dir, "job_"+filepath.Base(strings.TrimSuffix(file, "yaml"))+"py"), rig.MustRun(t, export)))
	}
	rig.MustRun(t, rig.Command(t, rig.Tool(t, "python", "bin", "ruff"),
		append([]string{"check", "--no-cache", "--line-length", "120"}, programs...)...))
	rig.MustRun(t, rig.Command(t, rig.Tool(t, "python", "bin", "mypy"),
		append([]string{"--strict", "--ignore-missing-imports", "--cache-dir", rig.Root(".tools", "mypy-cache")},
			programs...)...))
}

// sameOnBoth runs a job on each engine, in a folder whose name needs quoting, and returns Spark's rows.
func sameOnBoth(t *testing.T, files map[string]string, env ...string) []string {
	t.Helper()
	var results [2][]string
	for i := range results {
		j := &job{t: t, dir: filepath.Join(t.TempDir(), "a \"b\" 'c' {d} [e] `f` $g"), env: env}
		for name, content := range files {
			j.write(name, content)
		}
		if i == 0 {
			rig.MustRun(t, j.ingest("run"))
		} else {
			rig.MustRun(t, j.exported())
		}
		results[i] = j.rows()
	}
	wantLines(t, results[1], results[0]...)
	return results[1]
}

func TestConformanceTextStaysText(t *testing.T) {
	t.Parallel()
	job, err := os.ReadFile(rig.Root("stream", "command", "testdata", "export", "quoting.yaml"))
	rig.Must(t, err)
	rows := sameOnBoth(t, map[string]string{
		"job.yaml": string(job),
		"in/it's {1}.jsonl": `{"a` + "`" + `b":"x","c\"d":1,"e.f":{"at":1700000000123}}` +
			"\n\n" + `{"a` + "`" + `b":"x","c\"d":2,"e.f":{"at":1700000001123}}` + "\n",
		"the \"names\".jsonl": `{"id":"x","name":"\\n"}`,
	}, `SALT=";{0}$x`)
	if len(rows) != 1 || !strings.Contains(rows[0], `${HOME}`) || !strings.Contains(rows[0], `;{0}$x`) {
		t.Errorf("rows %q", rows)
	}
}

func TestConformanceDeltaAndCSVSources(t *testing.T) {
	t.Parallel()
	first := newJob(t, `name: first
source: {type: files, path: in.csv, format: csv, delimiter: ';',
  schema: 'id INT, unused INT, at TIMESTAMP', timestamp_format: dd.MM.yyyy}
query: SELECT id, at, _file LIKE '/%/in.csv' AS named FROM source
sink: {type: delta, path: out/table, partition_by: [id]}
trigger: once
`)
	first.write("in.csv", "id;unused;at\n1;x;02.03.2024\nbad;2;03.03.2024\n2;3;\n")
	result := rig.Run(t, first.onConnect())
	if result.Exit != 0 || !strings.Contains(result.Stderr, "malformed=1") {
		t.Fatal(result.Stderr)
	}
	want := []string{`{"id":1,"at":"2024-03-02T00:00:00.000000Z","named":true}`, `{"id":2,"at":null,"named":true}`}
	wantLines(t, first.rows(), want...)
	wantRefusal(t, first.ingest("run"), "only a kafka source")

	second := fmt.Sprintf(`name: second
source: {type: delta, path: %[1]q}
lookups: {again: {type: delta, path: %[1]q}}
query: SELECT source.* FROM source JOIN again USING (id)
sink: {type: delta, path: out/table}
trigger: available_now
`, first.path("out/table"))
	wantLines(t, sameOnBoth(t, map[string]string{"job.yaml": second}), want...)
}

func TestConformanceCSVWithBackslashEscapes(t *testing.T) {
	t.Parallel()
	wantLines(t, sameOnBoth(t, map[string]string{
		"in.csv": "id,note\n" + `1,"say \"hi\", twice"` + "\n",
		"job.yaml": "name: notes\n" +
			`source: {type: files, path: in.csv, escape: '\', schema: 'id INT, note STRING'}` +
			"\nsink: {type: delta, path: out/table}\ntrigger: available_now\n",
	}), `{"id":1,"note":"say \"hi\", twice"}`)
}

func TestConformanceKafkaLoginAndMetadata(t *testing.T) {
	t.Parallel()
	kafka := rig.SharedKafka(t)
	topic := kafka.NewTopic(t, 1)
	kafka.ProduceRecords(t,
		&kgo.Record{
			Topic: topic, Key: []byte("k"), Value: []byte(`{"id":1}`),
			Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}},
		},
		&kgo.Record{Topic: topic, Key: []byte("gone")}, &kgo.Record{Topic: topic, Value: []byte(`{"id":`)},
		&kgo.Record{Topic: topic, Value: []byte(`{"id":2}`)})
	rows := sameOnBoth(t, map[string]string{"job.yaml": fmt.Sprintf(`name: secure
source:
  type: kafka
  brokers: [%q]
  topics: [%s]
  schema: id INT
  start: 2020-01-01
  tls: {ca_file: %q}
  sasl: {mechanism: scram-sha-512, username: %s, password: "${PASSWORD}"}
query: SELECT *, _offset, _key, _value, try_element_at(_headers, 1).key AS header FROM source
sink: {type: delta, path: out/table}
trigger: available_now
`, kafka.SASLTLSAddress, topic, kafka.CAFile, rig.KafkaUser)}, "PASSWORD="+rig.KafkaPassword)
	if len(rows) != 2 {
		t.Errorf("rows %q", rows)
	}
}

func TestConformanceDatabaseValues(t *testing.T) {
	for name, server := range databases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := server(t).NewDatabase(t)
			var tables [2][]string
			for i, engine := range []string{"ingest", "spark"} {
				j := newJob(t, fmt.Sprintf("name: values\nsource: {type: files, path: in, schema: "+
					"'k STRING, ts TIMESTAMP, d DECIMAL(20,4), x DOUBLE, ok BOOLEAN'}\n"+
					"query: SELECT *, to_date(ts) AS day, CAST(ts AS TIMESTAMP_NTZ) AS wall, "+
					"unhex('00ff') AS `50%% \"b\"`, struct(k, ts, d, array(x) AS xs) AS nested FROM source\n"+
					"sink: {type: %s, url: %q, table: '%s %%s', key: [k]}\ncheckpoint: checkpoint\n"+
					"trigger: available_now\ntimezone: Europe/Berlin\n", name, db.URL, engine))
				j.write("in/1.jsonl", `{"k":"a'%s\\","d":1}`+"\n"+
					`{"k":"a'%s\\","ts":"2024-10-27T00:30:00.000001Z","d":1234567890123456.7891,"x":0.1,"ok":true}`+
					"\n"+`{"d":2}`+"\n"+`{"d":3}`)
				rig.MustRun(t, rig.WithSparkConnect(t, j.ingest("run", "--engine", engine)))
				tables[i] = db.Lines(t, fmt.Sprintf(`SELECT * FROM "%s %%s"`, engine))
			}
			wantLines(t, tables[1], tables[0]...)
			if len(tables[0]) != 2 {
				t.Errorf("rows %q", tables[0])
			}
		})
	}
}

// This one goes through spark-submit, whose JVM must not see the terminal's signal.
func TestConformanceS3WithProgressAndSignal(t *testing.T) {
	minio, address := rig.SharedMinIO(t), rig.FreeAddress(t)
	table := minio.NewBucket(t) + "/sales"
	f := newFeed(t, "append", "{type: delta, path: "+table+"}", 60, 100_000)
	text, err := os.ReadFile(f.path("job.yaml"))
	rig.Must(t, err)
	f.write("job.yaml", strings.Replace(string(text), "checkpoint: out/checkpoint\n", "", 1))
	f.env = append(f.env, "AWS_ENDPOINT_URL="+minio.Endpoint)
	f.sendEach(0, 90)
	f.runOurs()
	f.sendEach(90, 150)

	spark := rig.Start(t, rig.WithSpark(t, f.ingest("run", "--engine", "spark", "--json", "--listen", address,
		"--spark-conf", "spark.hadoop.fs.s3a.aws.credentials.provider="+
			"software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider"), "spark_s3"))
	awaitLog(t, spark, `"written":2}`, 1)
	response, err := http.Get("http://" + address + "/metrics")
	rig.Must(t, err)
	defer response.Body.Close()
	if metrics, _ := io.ReadAll(response.Body); !strings.Contains(string(metrics), "ingest_batches_total") {
		t.Errorf("metrics:\n%s", metrics)
	}
	spark.Signal(syscall.SIGINT)
	wantEnd(t, spark, 0)

	f.runOurs("--finalize")
	var rows []string
	for _, line := range lines(rig.MustRun(t, minio.Reach(rig.Ingest(t, "table", "cat", table, "--format", "jsonl")))) {
		rows = append(rows, brief(t, line))
	}
	wantLines(t, rows, f.batchAnswer()...)
}

func TestConformanceFailuresThatNeedAPerson(t *testing.T) {
	const text = `name: j
source: {type: files, path: in, schema: v INT}
query: SELECT 1 / v AS x FROM source
sink: {type: delta, path: out/table}
trigger: once
`
	j := newJob(t, text)
	j.write("in/1.jsonl", `{"v":0}`)
	wantRefusal(t, rig.WithSpark(t, j.ingest("run", "--engine", "spark", "--spark-conf",
		"spark.driver.extraClassPath=none")), "io.delta:delta-spark")
	if _, err := os.Stat(j.path("out")); err == nil {
		t.Error("the job was handed to a Spark that cannot run it")
	}
	wantRefusal(t, j.onConnect(), "DIVIDE_BY_ZERO")
}

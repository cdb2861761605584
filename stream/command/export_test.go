package command

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var updateExports = flag.Bool("update-exports", false, "write the golden files of ingest export spark")

var exportEnv = []string{"BROKERS=broker-from-env:9092", "PASSWORD=password-from-env", "SALT=salt-from-env",
	"DELAY=7 minutes"}

// A golden file holds the parts of a program that are generated: its header, settings, readers and build function.
func TestExportMatchesGoldenFiles(t *testing.T) {
	jobs, err := filepath.Glob("testdata/export/*.yaml")
	if err != nil || len(jobs) == 0 {
		t.Fatal("no jobs:", err)
	}
	for _, file := range jobs {
		t.Run(filepath.Base(file), func(t *testing.T) {
			w := newWorkspace(t)
			w.env = exportEnv
			w.write("job.yaml", readFile(t, file))
			exported := w.succeed("export", "spark", "job.yaml")
			for _, secret := range []string{"from-env", "7 minutes", "written-in-the-file"} {
				if strings.Contains(exported.stdout+exported.stderr, secret) {
					t.Errorf("the export shows %q", secret)
				}
			}
			if !strings.Contains(exported.stderr, "drops late and malformed rows") {
				t.Errorf("the export does not say what differs:\n%s", exported.stderr)
			}
			if entries, _ := os.ReadDir(w.dir); len(entries) != 1 {
				t.Errorf("the export left %v", entries)
			}
			program := strings.ReplaceAll(exported.stdout, w.dir, "/jobs")
			header, _, _ := strings.Cut(program, "TAKEN_OVER =")
			_, generated, _ := strings.Cut(program, "\nNAME =")
			generated, _, _ = strings.Cut(generated, "# Errors that no retry")
			got := header + "\nNAME =" + generated
			golden := strings.TrimSuffix(file, "yaml") + "golden"
			if *updateExports {
				if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(readFile(t, golden), got); diff != "" {
				t.Errorf("(-golden +exported); if that is right, run with -update-exports:\n%s", diff)
			}
		})
	}
}

func TestExportShowsNoPasswordOfAURL(t *testing.T) {
	for _, url := range []string{
		"postgres://u:hunter2@db/shop", "postgres://u:${UNSET:-hunter2}@db/shop", "postgres://u:hunter2${SALT}@db/shop",
		"postgres://db/shop?password=hunter2", "host=db password=hunter2", "${UNSET:-postgres://u:hunter2@db/shop}",
		"postgres://u:a@hunter2@db/shop",
	} {
		w := newWorkspace(t)
		w.env = exportEnv
		w.write("job.yaml", "name: j\nsource: {type: files, path: in, schema: v INT}\ncheckpoint: c\nsink: {type: "+
			"postgres, table: t, url: '"+url+"'}")
		if program := w.succeed("export", "spark", "job.yaml").stdout; strings.Contains(program, "hunter2") ||
			!strings.Contains(program, `env("INGEST_SINK_URL")`) {
			t.Errorf("the export of %s shows its password", url)
		}
	}
}

const sparkSink = "\nsink: {type: delta, path: out}\n"

func TestSparkRefusesByName(t *testing.T) {
	const source, watermark = "source: {type: files, path: in, schema: 'k STRING, ts TIMESTAMP'",
		"watermark: {column: ts, delay: 1m"
	for mention, text := range map[string]string{
		"idle_timeout": source + "}\n" + watermark + ", idle_timeout: 1m}" + sparkSink,
		"local days": source + "}\n" + watermark +
			"}\nquery: SELECT to_date(ts) AS d, count(*) AS n FROM source GROUP BY 1" + sparkSink,
		"emit_after": source + "}\n" + watermark + ", emit_after: 2025-01-01}\nquery: SELECT k FROM source " +
			"GROUP BY k, session_window(ts, '1 hour')" + sparkSink,
		"windows overlap": source + "}\n" + watermark + ", emit_after: 2025-01-01}\nquery: SELECT k FROM source " +
			"GROUP BY k, window(ts, '2 hours', '1 hour')" + sparkSink,
		"_rescued":          source + "}\nquery: SELECT _rescued FROM source" + sparkSink,
		"take in _file":     source + "}\nquery: SELECT struct(*) AS s, _file FROM source" + sparkSink,
		"decimal_separator": source + ", decimal_separator: ','}" + sparkSink,
		"encoding":          source + ", encoding: utf-16}" + sparkSink,
		"kafka sink":        source + "}\ncheckpoint: c\nsink: {type: kafka, brokers: '127.0.0.1:1', topic: t}",
		"order of records":  source + "}\n" + watermark + "}\ndedupe: [ts]\nsink: {type: delta, path: out, key: [k]}",
		"refresh": source + "}\nlookups: {l: {type: files, path: l, schema: k STRING, refresh: 1m}}" +
			sparkSink,
		"rate source": "source: {type: rate}" + sparkSink,
		"aws_msk_iam": "source: {type: kafka, brokers: '127.0.0.1:1', topics: t, schema: v INT, sasl: " +
			"{mechanism: aws_msk_iam}}" + sparkSink,
		"array or map": "source: {type: files, path: in, schema: 'at ARRAY<TIMESTAMP>', timestamp_format: " +
			"epoch_millis}" + sparkSink,
	} {
		w := newWorkspace(t)
		w.write("job.yaml", "name: j\n"+text)
		w.refuse([]string{"export", "spark", "job.yaml"}, "job.yaml:", mention)
		w.refuse([]string{"run", "job.yaml", "--engine", "spark"}, mention)
	}
}

func TestSparkEngineMistakesNeedAPerson(t *testing.T) {
	w := newWorkspace(t)
	w.write("in/a.json", `{"v":1}`)
	w.write("job.yaml", "name: j\nsource: {type: files, path: in, schema: v INT}"+sparkSink)
	w.env = []string{"SPARK_HOME=" + w.path("nowhere"), "SPARK_REMOTE="}
	w.refuse([]string{"run", "job.yaml", "--engine", "spark"}, "Spark is missing", "pip install pyspark",
		"SPARK_REMOTE")
	w.refuse([]string{"run", "job.yaml", "--engine", "spark", "--available-now", "--finalize"}, "--finalize")
	w.refuse([]string{"run", "job.yaml", "--engine", "flink"}, "ingest or spark")
	w.refuse([]string{"run", "job.yaml", "--spark-conf", "a=b"}, "needs --engine spark")
	w.refuse([]string{"run", "job.yaml", "--engine", "spark", "--spark-conf", "a"}, "KEY=VALUE")
	w.refuse([]string{"export"}, "export spark")
	if _, err := os.Stat(w.path("out")); err == nil {
		t.Error("a refused run wrote something")
	}
}

func TestExportTakesTheFormatFromThePathAsARunDoes(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("stores.csv", "id,city\n1,Oslo\n")
	w.write("job.yaml", "name: j\nsource: {type: files, path: 'in/*.parquet', schema: id INT}\n"+
		"lookups: {stores: {type: files, path: stores.csv, schema: 'id INT, city STRING'}}\n"+
		"query: SELECT * FROM source JOIN stores USING (id)\nsink: {type: delta, path: out}\n")
	wantMentions(t, w.succeed("export", "spark", "job.yaml").stdout,
		`spark.readStream.schema("id INT").format("parquet")`, `spark.read.schema(schema).format("csv")`)
}

func TestExportRefusesATableUnderTheInput(t *testing.T) {
	t.Parallel()
	newMinuteJob(t, "path: out", "path: in/out").refuse([]string{"export", "spark", "job.yaml"}, "source.path",
		"own table")
}

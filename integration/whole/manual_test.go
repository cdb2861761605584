//go:build integration

package whole

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/manualtest"
	"lakehouse.example/ingest/stream"
)

// reader has the servers and the data that the manual's jobs take for granted.
type reader struct {
	kafka *rig.Kafka
	minio *rig.MinIO
	// shared is the bucket that jobs read from, and topics begins the name of each topic.
	shared, topics, registry string
}

func putObject(t *testing.T, minio *rig.MinIO, location string, content []byte) {
	t.Helper()
	bucket, key, _ := strings.Cut(strings.TrimPrefix(location, "s3://"), "/")
	_, err := minio.Client().PutObject(t.Context(),
		&s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: bytes.NewReader(content)})
	rig.Must(t, err)
}

const samplePayment = `{"order_id": "o-large", "ts": "2025-03-01T11:52:00Z", "amount": 1200.00}`

// sampleChange is an event of Debezium's that fits both the orders and the customers of the manual.
const sampleChange = `{"op": "c", "after": {"id": 1, "customer": 1, "amount": 12.50, "tier": "gold"}}`

func sampleOrders(t *testing.T) string {
	return readFile(t, rig.Root("examples/orders/in/orders.jsonl")) +
		`{"id": "o-large", "ts": "2025-03-01T11:50:00Z", "store": "oslo", "amount": 1200.00}`
}

func newReader(t *testing.T) *reader {
	r := &reader{kafka: rig.SharedKafka(t), minio: rig.SharedMinIO(t)}
	r.shared, r.topics = r.minio.NewBucket(t), r.kafka.NewTopic(t, 1)+"-"
	for _, topic := range []string{"orders", "payments", "large-orders", "card-payments", "shop.public.orders"} {
		r.kafka.CreateTopic(t, r.topics+topic, 1)
	}
	r.kafka.Produce(t, r.topics+"orders", 0, strings.Split(sampleOrders(t), "\n")...)
	r.kafka.Produce(t, r.topics+"card-payments", 0, samplePayment)

	r.kafka.Produce(t, r.topics+"shop.public.orders", 0, sampleChange)

	const paymentSchema = `{"type":"record","name":"Payment","fields":[{"name":"id","type":"string"}]}`
	registry := srfake.New()
	t.Cleanup(registry.Close)
	registry.SeedSchema(r.topics+"payments-value", 1, 1, sr.Schema{Schema: paymentSchema})
	// The schema's id, and then a string of three bytes.
	r.kafka.Produce(t, r.topics+"payments", 0, "\x00\x00\x00\x00\x01\x06p-1")
	r.registry = registry.URL()

	var clicks bytes.Buffer
	packed := gzip.NewWriter(&clicks)
	fmt.Fprintln(packed, `{"ts":"2025-03-01T10:00:00Z","page":"/"}`)
	rig.Must(t, packed.Close())
	putObject(t, r.minio, r.shared+"/clicks/2025/03/01.json.gz", clicks.Bytes())
	rig.Append.Apply(t, r.shared+"/orders", "SELECT id, ts::TIMESTAMPTZ AS ts, store, amount::DECIMAL(12,2) AS "+
		"amount FROM '"+rig.Root("examples/orders/in/orders.jsonl")+"'")
	return r
}

// localize changes only how a job reaches its servers. Logins, roles and keys have tests of their own.
func (r *reader) localize(t *testing.T, job string) string {
	for _, rule := range [][2]string{
		{`brokers: (\[.*\]|localhost:9092)`, "brokers: " + r.kafka.Address},
		// Catalogs have tests of their own, so a table's name gives way to its path.
		{`(?m)^catalog:.*\n|^  table: shop\.big_orders\n`, ""},
		{`table: shop\.orders`, "path: s3://lake/orders"},
		{`(topics: \[?|topic: )`, "${1}" + r.topics},
		{`http://localhost:8081`, r.registry},
		{`(?m)^  (tls|sasl|s3):.*\n(    .*\n)*|^s3:\n(  .*\n)*`, ""},
		{`(?m)(^source:\n(?:  .*\n)*?  path: )s3://[\w-]+`, "${1}s3a" + strings.TrimPrefix(r.shared, "s3")},
		{`s3://[\w-]+`, r.minio.NewBucket(t)},
	} {
		job = regexp.MustCompile(rule[0]).ReplaceAllString(job, rule[1])
	}
	return job
}

// run wants a job, saved in dir, to write rows.
func (r *reader) run(t *testing.T, dir, job string) {
	t.Helper()
	cmd := r.minio.Reach(rig.Ingest(t, "run", rig.WriteFile(t, filepath.Join(dir, "job.yaml"), r.localize(t, job)),
		"--available-now", "--finalize", "--json"))
	cmd.Env = append(cmd.Env, "KAFKA_BROKERS="+r.kafka.Address)
	if strings.Contains(job, "DATABASE_URL") {
		cmd.Env = append(cmd.Env, "DATABASE_URL="+rig.SharedPostgres(t).NewDatabase(t).URL)
	}
	var rows stream.Rows
	for line := range strings.Lines(rig.MustRun(t, cmd)) {
		var p stream.Progress
		if json.Unmarshal([]byte(line), &p) == nil {
			rows = rows.Plus(p.Rows)
		}
	}
	// A rate source has no rows yet when a bounded run begins.
	if rows.Written == 0 && !strings.Contains(job, "type: rate") {
		t.Errorf("the job wrote nothing: %+v\n%s", rows, job)
	}
}

func TestEveryJobInTheManualRuns(t *testing.T) {
	r := newReader(t)
	for _, page := range manualtest.Pages(t) {
		for _, job := range manualtest.Jobs(t, page) {
			t.Run(filepath.Base(page), func(t *testing.T) {
				dir := t.TempDir()
				rig.WriteFile(t, dir+"/orders/1.jsonl", sampleOrders(t))
				rig.WriteFile(t, dir+"/payments/1.jsonl", samplePayment)
				rig.WriteFile(t, dir+"/stores.csv", readFile(t, rig.Root("examples/enrich/stores.csv")))
				rig.WriteFile(t, dir+"/exports/march.csv", "booked;account;amount\n01/03/2025;rent;1.200,50\n")
				rig.WriteFile(t, dir+"/customers/1.jsonl", sampleChange)
				rig.WriteFile(t, dir+"/stock/1.jsonl", `{"item": 1, "store": "oslo", "worth": 5, "version": 1}`)
				r.run(t, dir, job)
			})
		}
	}
	copied := t.TempDir()
	rig.Must(t, os.CopyFS(copied, os.DirFS(rig.Root("examples"))))
	examples, _ := filepath.Glob(copied + "/*/job.yaml")
	deployed, _ := filepath.Glob(rig.Root("deploy/compose/jobs/*.yaml"))
	for _, path := range examples {
		t.Run("example "+filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			rig.Must(t, os.RemoveAll(filepath.Dir(path)+"/out"))
			r.run(t, filepath.Dir(path), readFile(t, path))
		})
	}
	for _, path := range deployed {
		t.Run("compose "+filepath.Base(path), func(t *testing.T) { r.run(t, t.TempDir(), readFile(t, path)) })
	}
	if len(examples) == 0 || len(deployed) == 0 {
		t.Errorf("%d examples, and %d jobs for Compose", len(examples), len(deployed))
	}
}

func TestOrdinaryMistakesInTheTutorialsLastJobSayWhatToDo(t *testing.T) {
	r := newReader(t)
	jobs := manualtest.Jobs(t, rig.Root("docs/tutorial.md"))
	job := strings.Replace(r.localize(t, jobs[len(jobs)-1]), "${KAFKA_BROKERS}", r.kafka.Address, 1)
	for _, mistake := range []struct{ old, replacement, advice string }{
		{r.kafka.Address, rig.FreeAddress(t), "brokers"},
		{r.kafka.Address, "${KAFKA_BROKER}", "KAFKA_BROKER is not set"},
		{"orders]", "ordres]", "did you mean"},
		{"s3://bucket", "s3://no-such-bucket", "create it"},
		{"sum(amount)", "sum(amounts)", `did you mean "amount"`},
		{"5 minutes", "5", "a number and a unit"},
		{"  delay:", "delay:", "indent it under watermark"},
		{"  format:", "\tformat:", "indent with spaces"},
		{"ts TIMESTAMP", "ts STRING", "must be TIMESTAMP"},
		{"format: json", "format: csv", "format"},
		{"GROUP BY window(ts, '1 hour'), store", "GROUP BY window(ts, '1 hour')", "group by it"},
		{"'1 hour'", "'1 month'", "date_trunc"},
	} {
		path := rig.WriteFile(t, filepath.Join(t.TempDir(), "job.yaml"),
			strings.Replace(job, mistake.old, mistake.replacement, 1))
		result := rig.Run(t, r.minio.Reach(rig.Ingest(t, "check", path)))
		t.Log(result.Stderr)
		if result.Exit != 2 {
			t.Errorf("%s: exit %d", mistake.replacement, result.Exit)
		}
		wantMentions(t, result.Stderr, "job.yaml:", mistake.advice)
	}
}

func TestTheJSONSchemaTakesTheManualsJobsAndNoMistakes(t *testing.T) {
	dir := t.TempDir()
	schema := rig.WriteFile(t, dir+"/schema.json", rig.MustRun(t, rig.Ingest(t, "schema")))
	validate := func(jobs ...string) rig.Result {
		return rig.Run(t, rig.Command(t, rig.Tool(t, "python", "bin", "check-jsonschema"),
			append([]string{"--no-cache", "--schemafile", schema}, jobs...)...))
	}
	jobs, _ := filepath.Glob(rig.Root("examples/*/job.yaml"))
	for _, page := range manualtest.Pages(t) {
		for _, job := range manualtest.Jobs(t, page) {
			jobs = append(jobs, rig.WriteFile(t, fmt.Sprintf("%s/%d.yaml", dir, len(jobs)), job))
		}
	}
	jobs = append(jobs, rig.WriteFile(t, dir+"/lookups.yaml", `name: x
catalog: {type: glue}
source: {type: rate}
lookups:
  named: {type: delta, table: shop.stores}
  changing: {type: kafka, brokers: b, topics: t, changes: {format: debezium, key: id}}
sink: {type: console}
`))
	if result := validate(jobs...); result.Exit != 0 {
		t.Error(result.Stdout, result.Stderr)
	}
	mistaken := rig.WriteFile(t, dir+"/mistaken.yaml", "name: x\nsource: {type: kafak, topic: a}\nparallelism: 0\n")
	wantMentions(t, validate(mistaken).Stdout, "kafak", "'topic' was unexpected", "'sink' is a required",
		"less than the minimum")
}

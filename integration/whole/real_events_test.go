//go:build integration

package whole

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestWikipediaEditsFromKafkaToS3AcrossKills(t *testing.T) {
	const kills, partitions, editsAtOnce = 20, 4, 100
	file := rig.Shared(t, "real-events", "wikipedia-edits.jsonl.gz")
	kafka, minio := rig.SharedKafka(t), rig.SharedMinIO(t)
	topic := kafka.NewTopic(t, partitions)
	table := minio.NewBucket(t) + "/edits"
	job := rig.WriteFile(t, filepath.Join(t.TempDir(), "job.yaml"), fmt.Sprintf(`name: edits
source:
  type: kafka
  brokers: [%s]
  topics: [%s]
  format: json
  schema: time TIMESTAMP, channel STRING, added BIGINT
watermark:
  column: time
  delay: 2 hours
query: |
  SELECT window.start AS hour, channel, count(*) AS edits, sum(added) AS added
  FROM source GROUP BY window(time, '1 hour'), channel
sink:
  type: delta
  path: %s
trigger: 0s
`, kafka.Address, topic, table))
	ingest := func(flags ...string) *exec.Cmd {
		return minio.Reach(rig.Ingest(t, append([]string{"run", job}, flags...)...))
	}

	// A hundred edits span less than the delay, and each hundred is acknowledged before the next is sent.
	producer := kafka.Client(t)
	random := rand.New(rand.NewPCG(1, 2))
	chunks := slices.Collect(slices.Chunk(rig.RealEvents(t, "wikipedia-edits"), editsAtOnce))
	batches := 0
	for life := range kills {
		running := rig.Start(t, ingest())
		for _, edits := range chunks[life*len(chunks)/kills : (life+1)*len(chunks)/kills] {
			var records []*kgo.Record
			for _, edit := range edits {
				records = append(records, &kgo.Record{Topic: topic, Partition: random.Int32N(partitions), Value: edit})
			}
			rig.Must(t, producer.ProduceSync(t.Context(), records...).FirstErr())
			time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
		}
		// Most lives should get somewhere, however slow the machine is.
		if life%4 != 0 {
			running.Await(t, "a batch", func() bool { return strings.Contains(running.Log(), "batch committed") })
		}
		if exit := running.Stop(syscall.SIGKILL); exit != -1 {
			t.Fatalf("the job ended by itself, with %d:\n%s", exit, running.Log())
		}
		batches += strings.Count(running.Log(), "batch committed")
	}
	rig.MustRun(t, ingest("--available-now", "--finalize"))
	t.Logf("%d kills among %d batches", kills, batches)

	want := rig.QueryDuckDB(t, fmt.Sprintf(`SELECT date_trunc('hour', time) AS hour, channel,
		count(*) AS edits, sum(added)::BIGINT AS added
		FROM read_json('%s', columns = {time: 'TIMESTAMP', channel: 'VARCHAR', added: 'BIGINT'}) GROUP BY ALL`, file))
	for _, reader := range []rig.Reader{rig.DeltaRS, rig.DuckDB} {
		wantSame(t, string(reader), want, reader.Read(t, table, ""))
	}
}

func TestEarthquakesByDayAndNetwork(t *testing.T) {
	file := rig.Shared(t, "real-events", "earthquakes.jsonl.gz")
	dir := t.TempDir()
	job := rig.WriteFile(t, filepath.Join(dir, "job.yaml"), fmt.Sprintf(`name: earthquakes
source:
  type: files
  path: %s
  format: json
  schema: properties STRUCT<time BIGINT, net STRING>
watermark:
  column: ts
  expression: timestamp_millis(properties.time)
  delay: 1 minute
query: SELECT to_date(ts) AS day, properties.net AS network, count(*) AS n FROM source GROUP BY ALL
sink:
  type: delta
  path: table
`, file))
	rig.MustRun(t, rig.Ingest(t, "run", job, "--available-now", "--finalize"))
	want := rig.QueryDuckDB(t, "SELECT epoch_ms(properties.time)::DATE AS day, properties.net AS network, count(*) "+
		"AS n FROM '"+file+"' GROUP BY ALL")
	wantSame(t, "delta-rs", want, rig.DeltaRS.Read(t, filepath.Join(dir, "table"), ""))
}

func TestStatusAndSkewNameThePartition(t *testing.T) {
	kafka := rig.SharedKafka(t)
	topic := kafka.NewTopic(t, 2)
	job := rig.WriteFile(t, filepath.Join(t.TempDir(), "job.yaml"), fmt.Sprintf(`name: held
source: {type: kafka, brokers: [%q], topics: [%s], format: json, schema: ts TIMESTAMP}
watermark: {column: ts, delay: 0s}
query: SELECT count(*) AS n FROM source GROUP BY window(ts, '1 hour')
sink: {type: delta, path: table}
trigger: 100 days
`, kafka.Address, topic))
	at := func(clock string) string { return `{"ts":"2025-03-01T` + clock + `Z"}` }
	kafka.Produce(t, topic, 0, at("12:00:00"))
	kafka.Produce(t, topic, 1, at("10:00:40"), at("10:00:00"), at("10:01:00"), at("10:02:00"), at("10:03:00"))
	wantMentions(t, rig.MustRun(t, rig.Ingest(t, "skew", job)),
		topic+"-0: 1 event, at most 0s out of order", topic+"-1: 5 events, at most 40s out of order",
		"Recommended: delay: 1 minute")

	editFile(t, job, "format: json", "format: json, max_records_per_batch: 3")
	running := rig.Start(t, rig.Ingest(t, "run", job))
	running.Await(t, "a batch", func() bool { return strings.Contains(running.Log(), "batch committed") })
	running.Stop(syscall.SIGTERM)
	wantMentions(t, rig.MustRun(t, rig.Ingest(t, "status", job)), "behind by 3 records", "no window has closed",
		"Partition "+topic+"-1 holds it back", "only up to the event time 2025-03-01T10:00:40.000Z")
	wantMentions(t, rig.MustRun(t, rig.Ingest(t, "status", job, "--json")), `"heldBy":"backlog"`,
		`{"name":"`+topic+`-1","offset":2,"lag":3,`)
}

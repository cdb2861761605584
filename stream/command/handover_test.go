package command

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/spark"
)

// topicJob is a job over one partition, in which the record at offset n is dated n seconds.
type topicJob struct {
	*workspace
	client  *kgo.Client
	records int
}

const perMinute = "query: SELECT unix_seconds(window.start) AS start, count(*) AS n FROM source GROUP BY window(ts, " +
	"'1 minute')"

func newTopicJob(t *testing.T, keys string) *topicJob {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "events"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	j := &topicJob{workspace: newWorkspace(t)}
	if j.client, err = kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...),
		kgo.DefaultProduceTopic("events")); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(j.client.Close)
	j.write("job.yaml", fmt.Sprintf("name: j\nsource: {type: kafka, brokers: %q, topics: events, schema: ts "+
		"TIMESTAMP, max_records_per_batch: 20}\n"+
		"watermark: {column: ts, delay: 10s}\nsink: {type: delta, path: out}\ncheckpoint: checkpoint\n%s\n",
		cluster.ListenAddrs()[0], keys))
	return j
}

func (j *topicJob) produce(seconds ...int) {
	for _, second := range seconds {
		if err := j.client.ProduceSync(j.t.Context(),
			kgo.StringRecord(fmt.Sprintf(`{"ts":%d}`, second))).FirstErr(); err != nil {
			j.t.Fatal(err)
		}
	}
}

func (j *topicJob) produceUpTo(end int) {
	for ; j.records < end; j.records++ {
		j.produce(j.records)
	}
}

var handOver = []string{"export", "spark", "job.yaml", "--hand-over"}

// handOver returns what Spark is told, and the offset that it starts at.
func (j *topicJob) handOver() (h spark.Handover, offset int) {
	j.t.Helper()
	j.succeed(handOver...)
	files, _ := filepath.Glob(j.path("checkpoint/spark/*/handover.json"))
	var offsets map[string]map[string]int
	if json.Unmarshal([]byte(readFile(j.t, files[len(files)-1])), &h) != nil ||
		json.Unmarshal([]byte(h.Offsets), &offsets) != nil {
		j.t.Fatal("cannot read", files)
	}
	return h, offsets["events"]["0"]
}

// planSparkBatch leaves what Spark does before it computes a batch.
func (j *topicJob) planSparkBatch(h spark.Handover, id, watermarkSeconds, end int) {
	j.write(fmt.Sprintf("checkpoint/spark/%d/offsets/%d", h.Generation, id),
		fmt.Sprintf("v1\n{\"batchWatermarkMs\":%d}\n{\"events\":{\"0\":%d}}", watermarkSeconds*1000, end))
}

// writeSparkBatch also commits the batch's mark, without rows.
func (j *topicJob) writeSparkBatch(h spark.Handover, id, watermarkSeconds, end int) {
	j.planSparkBatch(h, id, watermarkSeconds, end)
	commits, _ := filepath.Glob(j.path("out/_delta_log/*.json"))
	j.write(fmt.Sprintf("out/_delta_log/%020d.json", len(commits)),
		fmt.Sprintf(`{"txn":{"appId":"ingest:j","version":%d}}`, h.FirstMark+int64(id)))
}

var finalize = append(runJob[:len(runJob):len(runJob)], "--finalize")

func minutes(starts ...int) (rows []string) {
	for _, start := range starts {
		rows = append(rows, fmt.Sprintf(`{"start":%d,"n":60}`, start))
	}
	return rows
}

func TestHandOverRereadsOnlyWhatOpenWindowsNeed(t *testing.T) {
	t.Parallel()
	j := newTopicJob(t, perMinute)
	j.produceUpTo(330)
	j.succeed(runJob...)
	h, offset := j.handOver()
	if !h.Rebuild || *h.OpenFrom != 300_000_000 || offset > 300 || offset < 180 {
		t.Errorf("Spark starts at %d with %+v", offset, h)
	}
	if again, _ := j.handOver(); again.Generation != h.Generation {
		t.Errorf("a second hand-over began generation %d", again.Generation)
	}
	j.succeed("check", "job.yaml")
	j.refuse([]string{"backfill", "job.yaml", "--from", "1970-01-01", "--to", "1970-01-01T00:01:00Z"}, "with Spark")

	// Spark never ran.
	j.produceUpTo(360)
	j.succeed(finalize...)
	j.wantRows("out", minutes(0, 60, 120, 180, 240, 300)...)
}

func TestHandBackGoesByTheSinksMark(t *testing.T) {
	t.Parallel()
	j := newTopicJob(t, perMinute)
	j.produceUpTo(100)
	j.succeed(runJob...)
	h, _ := j.handOver()
	j.produceUpTo(240)
	j.writeSparkBatch(h, 0, 0, 110)
	j.writeSparkBatch(h, 1, 99, 150)
	j.writeSparkBatch(h, 2, 139, 170)
	// Spark crashed in this batch, which would have closed the window at 120.
	j.planSparkBatch(h, 3, 189, 240)
	j.refuse([]string{"reset", "job.yaml", "--start", "current", "--keep-output", "--yes"}, "Spark's last batch")

	// In batches of 20, the watermark would pass this record before it is read.
	j.produce(121)
	if log := j.succeed(runJob...).stderr; !strings.Contains(log, `\"0\":110`) {
		t.Errorf("the job did not go on from Spark's batch 0:\n%s", log)
	}
	j.produce(61)
	if log := j.succeed(finalize...).stderr; !strings.Contains(log, "late=1") {
		t.Errorf("a record of a window that Spark closed was not late:\n%s", log)
	}
	j.wantRows("out", append(minutes(0, 180), `{"start":120,"n":61}`)...)
}

func (j *topicJob) removeNewest(patterns ...string) {
	for _, pattern := range patterns {
		files, _ := filepath.Glob(j.path(pattern))
		if err := os.Remove(files[len(files)-1]); err != nil {
			j.t.Fatal(err)
		}
	}
}

// A hand-over writes these in turn, so a crash leaves all but some last ones.
var handOverWrites = []string{"checkpoint/offsets/*", "out/_delta_log/*.json", "checkpoint/commits/*",
	"checkpoint/spark/*/handover.json"}

func TestHandOverSurvivesACrashAtEachStep(t *testing.T) {
	for step := range handOverWrites {
		for _, next := range [][]string{runJob, handOver} {
			t.Run(fmt.Sprint(step, next[0]), func(t *testing.T) {
				t.Parallel()
				j := newTopicJob(t, perMinute)
				j.produceUpTo(90)
				j.succeed(runJob...)
				j.handOver()
				j.removeNewest(handOverWrites[step:]...)
				j.produceUpTo(120)
				j.succeed(next...)
				j.succeed(finalize...)
				j.wantRows("out", minutes(0, 60)...)
			})
		}
	}
}

func TestHandBackThatSparkOvertookIsDoneAgain(t *testing.T) {
	t.Parallel()
	j := newTopicJob(t, "query: SELECT unix_seconds(ts) AS second FROM source")
	h, _ := j.handOver()
	j.produceUpTo(1)
	j.writeSparkBatch(h, 0, 0, 1)
	j.succeed(runJob...)
	// The batch that takes the job back was decided and no more, and Spark wrote on.
	j.removeNewest(handOverWrites[1:3]...)
	j.produceUpTo(3)
	j.writeSparkBatch(h, 1, 0, 2)
	j.succeed(runJob...)
	j.wantRows("out", `{"second":2}`)
}

func TestHandOverRefusals(t *testing.T) {
	for mention, keys := range map[string]string{
		"dedupe":          "dedupe: [ts]",
		"session":         "query: SELECT count(*) AS n FROM source GROUP BY session_window(ts, '5 seconds'), 'all'",
		"windows overlap": "query: SELECT count(*) AS n FROM source GROUP BY window(ts, '2 minutes', '1 minute')",
	} {
		t.Run(mention, func(t *testing.T) {
			t.Parallel()
			j := newTopicJob(t, keys)
			j.produceUpTo(5)
			j.succeed(runJob...)
			j.refuse(handOver, "cannot be handed to Spark", mention)
			j.succeed("reset", "job.yaml", "--start", "current", "--keep-output", "--yes")
			h, offset := j.handOver()
			if h.Rebuild || offset != 5 {
				t.Errorf("after a reset, Spark starts at %d with %+v", offset, h)
			}
			j.writeSparkBatch(h, 0, 0, 5)
			j.refuse(runJob, "cannot be handed back", mention)
		})
	}
}

func TestHandOverNeedsTheRecordsOfOpenWindows(t *testing.T) {
	t.Parallel()
	j := newTopicJob(t, perMinute)
	j.produceUpTo(90)
	j.succeed(runJob...)
	var cut kadm.Offsets
	cut.AddOffset("events", 0, 70, -1)
	if _, err := kadm.NewClient(j.client).DeleteRecords(t.Context(), cut); err != nil {
		t.Fatal(err)
	}
	j.refuse(handOver, "must read the records of its open groups again")
	j.produceUpTo(200)
	j.succeed(runJob...)
	j.handOver()
}

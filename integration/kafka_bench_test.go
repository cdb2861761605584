//go:build integration

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/integration/internal/rig"
)

const (
	topicEvents     = 5_000_000
	topicPartitions = 4
)

// fillWithOrders sends events of ten fields and about 200 bytes, 2,000 to a second and up to five seconds out of order.
func (j *topicJob) fillWithOrders(codec kgo.CompressionCodec) {
	random := rand.New(rand.NewPCG(1, 2))
	producer := j.Client(j.t, kgo.ProducerBatchCompression(codec), kgo.ProducerLinger(10*time.Millisecond))
	defer producer.Close()
	for i := range topicEvents {
		at := time.UnixMilli(1_709_978_400_000 + int64(i/2-random.IntN(5000))).UTC()
		value := fmt.Appendf(nil,
			`{"id":"order-%010d","ts":"%s","store":"store-%d","country":"DE","user_id":%d,"qty":%d,`+
				`"price":%d.%03d,"amount":%d.%02d,"paid":%t,"page":"/products/%d/reviews"}`,
			i, at.Format("2006-01-02T15:04:05.000Z"), random.IntN(1000), random.Int64N(1e11), random.IntN(10),
			random.IntN(200), random.IntN(1000), random.IntN(1000), random.IntN(100), random.IntN(2) == 0,
			random.IntN(100_000))
		producer.Produce(j.t.Context(), &kgo.Record{Topic: j.topic, Partition: int32(i % topicPartitions),
			Value: value}, func(_ *kgo.Record, err error) {
			if err != nil {
				j.t.Error(err)
			}
		})
	}
	j.must(producer.Flush(j.t.Context()))
}

func (j *topicJob) timeDiscarding() time.Duration {
	start := time.Now()
	consumer := j.Client(j.t, kgo.ConsumeTopics(j.topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(j.t.Context(), 5*time.Minute)
	defer cancel()
	for read := 0; read < topicEvents; {
		fetches := consumer.PollFetches(ctx)
		j.must(fetches.Err())
		read += fetches.NumRecords()
	}
	return time.Since(start)
}

// timeWindows runs the job from nothing to its exit, and checks that it counted every event.
func (j *topicJob) timeWindows() rig.Usage {
	j.must(os.RemoveAll(filepath.Join(j.dir, "table")))
	usage := rig.Measure(j.t, rig.Ingest(j.t, "run", j.file(), "--available-now", "--finalize"))
	counted := 0
	for _, line := range j.rows("") {
		var row struct{ Orders int }
		j.must(json.Unmarshal([]byte(line), &row))
		counted += row.Orders
	}
	if counted != topicEvents {
		j.t.Errorf("the windows hold %d of %d events", counted, topicEvents)
	}
	return usage
}

// TestBenchKafka sets one-minute windows into Delta beside a consumer that only discards the records.
func TestBenchKafka(t *testing.T) {
	for name, codec := range map[string]kgo.CompressionCodec{"uncompressed": kgo.NoCompression(),
		"snappy": kgo.SnappyCompression()} {
		t.Run(name, func(t *testing.T) {
			j := newTopicJob(t, topicPartitions)
			j.source["schema"] = "ts TIMESTAMP, store STRING, amount DECIMAL(12,2)"
			j.rest = "watermark: {column: ts, delay: 10 seconds}\n" +
				"query: SELECT window.start AS minute, store, count(*) AS orders, sum(amount) AS revenue FROM source " +
				"GROUP BY window(ts, '1 minute'), store"
			j.fillWithOrders(codec)
			var ourRuns, theirRuns []rig.Usage
			for range 3 {
				ourRuns = append(ourRuns, j.timeWindows())
				theirRuns = append(theirRuns, rig.Usage{Seconds: j.timeDiscarding().Seconds()})
			}
			ours, theirs := rig.Median(ourRuns), rig.Median(theirRuns)
			t.Logf("ingest %s, %.2f M events/s; franz-go, discarding, %.2f M/s; ratio %.2f (target 0.70)",
				ours, topicEvents/ours.Seconds/1e6, topicEvents/theirs.Seconds/1e6, theirs.Seconds/ours.Seconds)
			_, err := j.admin().DeleteTopic(t.Context(), j.topic)
			j.must(err)
		})
	}
}

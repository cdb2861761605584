//go:build integration

package bench

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/integration/internal/rig"
)

var flowFor = flag.Duration("flow", time.Minute, "how long the continuous trigger is measured")

const (
	flowRate       = 10_000
	flowPartitions = 4
	flowWarmUp     = 10 * time.Second
	continuousJob  = `name: relay
source: {type: kafka, brokers: [%[1]s], topics: [%[2]s], schema: "id BIGINT, store STRING, amount DECIMAL(9,2)"}
query: SELECT id, upper(store) AS store, amount * 2 AS amount FROM source WHERE amount >= 0
sink: {type: kafka, brokers: [%[1]s], topic: %[3]s, message_key: [store]}
checkpoint: checkpoint
trigger: continuous 1 second
`
)

// arrivals returns when a consumer first saw each of so many ids in a topic.
func arrivals(ctx context.Context, consumer *kgo.Client, count int) []time.Time {
	times := make([]time.Time, count)
	for missing := count; missing > 0 && ctx.Err() == nil; {
		fetches := consumer.PollFetches(ctx)
		now := time.Now()
		fetches.EachRecord(func(record *kgo.Record) {
			if id := gjson.GetBytes(record.Value, "id").Int(); times[id].IsZero() {
				times[id] = now
				missing--
			}
		})
	}
	return times
}

// TestBenchContinuous sets the job beside a bare client that only copies the records.
func TestBenchContinuous(t *testing.T) {
	k := rig.SharedKafka(t)
	t.Run("a bare client", func(t *testing.T) {
		in := k.NewTopic(t, flowPartitions)
		out := k.NewTopic(t, flowPartitions)
		client := k.Client(t, kgo.ConsumeTopics(in), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		go func() {
			for t.Context().Err() == nil {
				client.PollFetches(t.Context()).EachRecord(func(r *kgo.Record) {
					client.Produce(t.Context(), &kgo.Record{Topic: out, Partition: r.Partition, Value: r.Value}, nil)
				})
			}
		}()
		measureFlow(t, k, in, out)
	})
	t.Run("ingest", func(t *testing.T) {
		in := k.NewTopic(t, flowPartitions)
		out := k.NewTopic(t, flowPartitions)
		file := rig.WriteFile(t, filepath.Join(t.TempDir(), "job.yaml"), fmt.Sprintf(continuousJob, k.Address, in, out))
		running := rig.Start(t, rig.Ingest(t, "run", file))
		measureFlow(t, k, in, out)
		if running.Stop(syscall.SIGTERM) != 0 {
			t.Fatalf("the job failed:\n%s", running.Log())
		}
	})
}

// measureFlow says how much later a consumer sees each record in one topic than in the other.
func measureFlow(t *testing.T, k *rig.Kafka, in, out string) {
	count := int((flowWarmUp + *flowFor).Seconds() * flowRate)
	ctx, cancel := context.WithTimeout(t.Context(), flowWarmUp+*flowFor+time.Minute)
	defer cancel()
	watch := func(topic string) <-chan []time.Time {
		seen := make(chan []time.Time, 1)
		consumer := k.Client(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		go func() { seen <- arrivals(ctx, consumer, count) }()
		return seen
	}
	inSource, inSink := watch(in), watch(out)

	producer, started := k.Client(t), time.Now()
	for id := range count {
		time.Sleep(time.Until(started.Add(time.Duration(id) * time.Second / flowRate)))
		value := fmt.Appendf(nil, `{"id":%d,"store":"store-%d","amount":%d.5,"page":"/products/%[1]d"}`,
			id, id%100, id%999)
		producer.Produce(ctx, &kgo.Record{Topic: in, Partition: int32(id / 10 % flowPartitions), Value: value}, nil)
	}
	before, after := <-inSource, <-inSink
	if ctx.Err() != nil {
		t.Fatal("not every record arrived")
	}
	var added []time.Duration
	for id := int(flowWarmUp.Seconds() * flowRate); id < count; id++ {
		added = append(added, after[id].Sub(before[id]))
	}
	millis := func(d time.Duration) float64 { return 1000 * d.Seconds() }
	t.Logf("%d records at %d a second; milliseconds added: median %.1f, 99th percentile %s", len(added), flowRate,
		median(added, millis), rig.AtMost(quantile(added, 0.99, millis), 20))
}

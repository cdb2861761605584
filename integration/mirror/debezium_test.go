//go:build integration

package mirror

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/format/debezium"
)

var record = flag.Bool("record", false, "run no job, and save a short run's events and answers in testdata")

var kinds = []string{"postgres", "mysql"}

// Only customers is truncated, which takes one partition.
var partitions = map[string]int32{"orders": 3, "customers": 1}

// recording is all that Debezium sent, in the order of arrival, and what the database then held.
type recording struct {
	Events  []event
	Answers answers
}

type event struct {
	Table      string
	Partition  int32
	Key, Value json.RawMessage
	Headers    []kgo.RecordHeader
}

// capture is a shop that Debezium follows.
type capture struct {
	*shop
	connector *rig.Debezium
	prefix    string
	consumer  *kgo.Client
	events    []event
}

func newCapture(t *testing.T, kind string, keys int) *capture {
	k, s := rig.SharedKafka(t), newShop(t, kind, keys)
	c := &capture{shop: s, prefix: s.Name}
	for table, count := range partitions {
		k.CreateTopic(t, c.prefix+"."+table, count)
	}
	c.consumer = k.Client(t, kgo.ConsumeTopics(c.prefix+".orders", c.prefix+".customers"))
	c.connector = rig.StartDebezium(t, k, s.Database, c.prefix, "table.include.list=.*[.](orders|customers)")
	c.connector.Await(t, "the snapshot", func() bool { return c.poll() >= keys/3+customerCount })
	c.awaitConnector()
	return c
}

func (c *capture) poll() (count int) {
	ctx, cancel := context.WithTimeout(c.t.Context(), 100*time.Millisecond)
	defer cancel()
	c.consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
		table := strings.TrimPrefix(r.Topic, c.prefix+".")
		c.events = append(c.events, event{table, r.Partition, r.Key, r.Value, r.Headers})
	})
	return len(c.events)
}

// awaitConnector returns once Kafka has all that was committed.
// It adds an order to each partition, and waits for those.
func (c *capture) awaitConnector() {
	const enoughForEachPartition = 12
	random, revisions := rand.New(rand.NewPCG(2, 2)), map[string]bool{}
	customer := -c.revision.Add(1)
	c.Run(c.t, fmt.Sprintf("INSERT INTO customers VALUES (%d, 'none')", customer))
	revisions[fmt.Sprintf(`"after":{"id":%d,`, customer)] = true
	for range enoughForEachPartition {
		id := int(-c.revision.Add(1))
		c.Run(c.t, c.insert(random, id))
		revisions[fmt.Sprintf(`"after":{"id":%d,`, id)] = true
	}
	seen := len(c.events)
	c.connector.Await(c.t, "the last changes", func() bool {
		for c.poll(); seen < len(c.events); seen++ {
			for revision := range revisions {
				if bytes.Contains(c.events[seen].Value, []byte(revision)) {
					delete(revisions, revision)
				}
			}
		}
		return len(revisions) == 0
	})
}

// trade runs transactions on three connections until stop is called, which returns how many were committed.
func (c *capture) trade(pause time.Duration) (stop func() int64) {
	var isOver atomic.Bool
	var committed atomic.Int64
	var traders sync.WaitGroup
	for seed := range uint64(3) {
		traders.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 3)); !isOver.Load() && c.t.Context().Err() == nil; {
				if c.transact(random) {
					committed.Add(1)
				}
				time.Sleep(pause)
			}
		})
	}
	return func() int64 {
		isOver.Store(true)
		traders.Wait()
		return committed.Load()
	}
}

// repeats counts the events that the connector sent twice.
func (c *capture) repeats() (count int) {
	seen := map[string]bool{}
	for _, e := range c.events {
		_, payload, _ := debezium.Unwrap(e.Value)
		row, _, _ := strings.Cut(string(payload), `"source"`)
		if e.Table == "orders" && strings.Contains(row, `"after":{`) {
			if seen[row] {
				count++
			}
			seen[row] = true
		}
	}
	return count
}

func TestConformanceDebeziumWithAHundredKills(t *testing.T) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			if *record {
				recordShop(t, kind)
				return
			}
			c := newCapture(t, kind, 150)
			j := newJob(t, kind, rig.SharedKafka(t).Address, c.prefix, 40, "")
			stop := c.trade(60 * time.Millisecond)
			recoveries := j.kill(100, map[int]func(){
				25: func() { c.connector.Crash(t) },
				50: func() { c.awaitConnector(); c.Run(t, "TRUNCATE TABLE customers") },
				75: func() { c.connector.Crash(t) },
			})
			committed := stop()
			c.awaitConnector()
			j.catchUp()
			want := c.answers()
			j.wants(want)
			t.Logf("%d transactions, %d events of which %d rows came twice, %d versions; "+
				"%d runs finished a killed one's batch",
				committed, len(c.events), c.repeats(), len(want["history"]), recoveries)
			if c.repeats() == 0 || recoveries == 0 {
				t.Error("no change came twice, or no kill fell within a commit, so the test shows too little")
			}
		})
	}
}

// kill ends so many runs at random times, takes the steps that are due before each, and counts the recoveries.
func (j job) kill(kills int, steps map[int]func()) (recoveries int) {
	const killsPerTiming = 10
	random := rand.New(rand.NewPCG(4, 4))
	lifetime := time.Duration(0)
	for kill := range kills {
		if step := steps[kill]; step != nil {
			step()
		}
		started := time.Now()
		running := rig.Start(j.t, rig.Ingest(j.t, "run", j.file, "--json"))
		if kill%killsPerTiming == 0 {
			running.Await(j.t, "batches", func() bool { return strings.Count(running.Log(), `"batchId"`) >= 3 })
			lifetime = min(time.Since(started), time.Second)
		} else {
			time.Sleep(time.Duration(random.Int64N(int64(lifetime))))
		}
		if exit := running.Stop(syscall.SIGKILL); exit != -1 || strings.Contains(running.Log(), "retry_in") {
			j.t.Fatalf("run %d failed before it was killed, or exited (%d):\n%s", kill, exit, running.Log())
		}
		recoveries += strings.Count(running.Log(), "finishing a batch")
	}
	return recoveries
}

func recordingOf(kind string) string { return "testdata/" + kind + ".json.zst" }

func recordShop(t *testing.T, kind string) {
	c := newCapture(t, kind, 30)
	stop := c.trade(150 * time.Millisecond)
	time.Sleep(6 * time.Second)
	c.Run(t, "TRUNCATE TABLE customers")
	time.Sleep(time.Second)
	c.connector.Crash(t)
	time.Sleep(6 * time.Second)
	stop()
	c.awaitConnector()
	if c.repeats() == 0 {
		t.Fatal("no change came twice; record again")
	}
	text, err := json.Marshal(recording{c.events, c.answers()})
	rig.Must(t, err)
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(recordingOf(kind), packer.EncodeAll(text, nil), 0o644))
}

func TestRecordedDebeziumGivesTheDatabasesAnswers(t *testing.T) {
	const bareSettings = ", decimal_handling: precise, time_units: {placed: micros, due: millis}"
	for _, kind := range kinds {
		t.Run(kind+" with schemas", func(t *testing.T) { replay(t, kind, 100, "") })
		t.Run(kind+" bare in one batch", func(t *testing.T) { replay(t, kind, 1_000_000, bareSettings) })
	}
}

// replay leaves out the events' schemas if there are settings in their place.
func replay(t *testing.T, kind string, batchSize int, settings string) {
	packed, err := os.ReadFile(recordingOf(kind))
	rig.Must(t, err)
	text, err := zstd.DecodeTo(nil, packed)
	rig.Must(t, err)
	var recorded recording
	rig.Must(t, json.Unmarshal(text, &recorded))

	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions["orders"], "shop.orders"),
		kfake.SeedTopics(partitions["customers"], "shop.customers"))
	defer cluster.Close()
	bytesOf := func(value []byte) []byte {
		if settings != "" {
			_, value, _ = debezium.Unwrap(value)
		}
		if string(value) == "null" {
			return nil
		}
		return value
	}
	var records []*kgo.Record
	for _, e := range recorded.Events {
		records = append(records, &kgo.Record{
			Topic: "shop." + e.Table, Partition: e.Partition,
			Key: bytesOf(e.Key), Value: bytesOf(e.Value), Headers: e.Headers,
		})
	}
	k := &rig.Kafka{Address: cluster.ListenAddrs()[0]}
	j := newJob(t, kind, k.Address, "shop", batchSize, settings)
	for part := range slices.Chunk(records, max(3*batchSize, len(records)/2+1)) {
		k.ProduceRecords(t, part...)
		j.catchUp()
	}
	j.wants(recorded.Answers)
}

//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func TestKafkaDataLoss(t *testing.T) {
	recreate := func(j *topicJob) {
		_, err := j.admin().DeleteTopic(j.t.Context(), j.topic)
		j.must(err)
		j.AwaitPartitions(j.t, j.topic, 0)
		j.CreateTopic(j.t, j.topic, 1)
	}
	expire := func(j *topicJob) {
		var before kadm.Offsets
		before.AddOffset(j.topic, 0, 6, -1)
		_, err := j.admin().DeleteRecords(j.t.Context(), before)
		j.must(err)
	}
	for name, loss := range map[string]struct {
		happen  func(*topicJob)
		later   int
		mention string
	}{
		"recreated shorter": {recreate, 1, "created again"},
		"recreated longer":  {recreate, 9, "after offset 3 of partition 0"},
		"retention":         {expire, 2, "offsets 3 to 5"},
	} {
		t.Run(name, func(t *testing.T) {
			j := newTopicJob(t, 1)
			j.produce(0, numbered(0, 3)...)
			j.run()
			j.produce(0, numbered(3, 6)...)
			loss.happen(j)
			j.produce(0, numbered(100, 100+loss.later)...)
			j.fails(2, loss.mention, "on_data_loss: skip", "ingest reset")
			j.wantRows(numbered(0, 3)...)
			j.source["on_data_loss"] = "skip"
			j.run()
			j.wantRows(slices.Concat(numbered(0, 3), numbered(100, 100+loss.later))...)
		})
	}
}

func TestKafkaTopicsThatEndInAMarker(t *testing.T) {
	j := newTopicJob(t, 2)
	producer := j.Client(t, kgo.TransactionalID(j.topic), kgo.DefaultProduceTopic(j.topic))
	transact := func(partition int32, value string) {
		j.must(producer.BeginTransaction())
		j.must(producer.ProduceSync(t.Context(), &kgo.Record{Partition: partition, Value: []byte(value)}).FirstErr())
	}
	for n, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryAbort, kgo.TryCommit} {
		transact(int32(n/2), numbered(n, n+1)[0])
		j.must(producer.EndTransaction(t.Context(), outcome))
	}
	// A transaction cannot begin before the markers of the last one are written.
	transact(0, `{"n":4}`)
	j.run()
	j.wantRows(`{"n":0}`, `{"n":3}`)

	running := j.start()
	j.must(producer.EndTransaction(t.Context(), kgo.TryCommit))
	j.awaitRows(running, `{"n":0}`, `{"n":3}`, `{"n":4}`)
}

func TestKafkaRangesThatEndInACompactedGap(t *testing.T) {
	j := newTopicJob(t, 1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0.001",
		"delete.retention.ms=0")
	clock := time.Now().Add(-time.Hour)
	send := func(key string, value []byte) {
		clock = clock.Add(time.Second) // Each record starts a segment.
		j.ProduceRecords(t, &kgo.Record{Topic: j.topic, Key: []byte(key), Value: value, Timestamp: clock})
	}
	send("kept", []byte(`{"n":0}`))
	for _, value := range numbered(1, 6) {
		send("replaced", []byte(value))
	}
	send("last", []byte(`{"n":6}`))
	for compacted := false; !compacted; time.Sleep(50 * time.Millisecond) {
		consumer := j.Client(t,
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{j.topic: {0: kgo.NewOffset().At(1)}}))
		fetches := consumer.PollRecords(t.Context(), 1)
		j.must(fetches.Err())
		compacted = fetches.Records()[0].Offset == 5
		consumer.Close()
	}
	j.source["max_records_per_batch"] = "2"
	j.run()
	j.wantRows(`{"n":0}`, `{"n":5}`, `{"n":6}`)
}

func TestKafkaKilledAndThenGivenMorePartitions(t *testing.T) {
	j := newTopicJob(t, 2)
	j.source["max_records_per_batch"] = "1000"
	j.produce(0, numbered(0, 10_000)...)
	j.produce(1, numbered(10_000, 20_000)...)
	running := j.start()
	j.awaitBatches(running, 2)
	running.Stop(syscall.SIGKILL)
	_, err := j.admin().UpdatePartitions(t.Context(), 4, j.topic)
	j.must(err)
	j.AwaitPartitions(t, j.topic, 4)
	for partition := range 4 {
		j.produce(int32(partition), numbered(20_000+10*partition, 20_010+10*partition)...)
	}
	j.run()
	j.wantRows(numbered(0, 20_040)...)
}

func TestKafkaEveryFormOfStart(t *testing.T) {
	for start, firstRead := range map[string]int{
		"earliest": 0, "latest": 3, "2024-03-09T10:00:00Z": 2, `'{"TOPIC": {"0": 1, "1": -2}}'`: 1,
		"{TOPIC: {0: -1, 1: 1}}": 2,
	} {
		t.Run(start, func(t *testing.T) {
			j := newTopicJob(t, 2)
			for n, value := range numbered(0, 3) {
				j.ProduceRecords(t, &kgo.Record{Topic: j.topic, Partition: int32(min(n, 1)), Value: []byte(value),
					Timestamp: time.Date(2024, 3, 9, 8+n, 0, 0, 0, time.UTC)})
			}
			j.source["start"] = strings.ReplaceAll(start, "TOPIC", j.topic)
			j.run()
			// The start counts once, so a record that is older than it is read all the same.
			j.ProduceRecords(t, &kgo.Record{Topic: j.topic, Value: []byte(`{"n":3}`), Timestamp: time.Unix(1, 0)})
			j.run()
			j.wantRows(numbered(firstRead, 4)...)
		})
	}
}

func TestKafkaTombstonesMetadataAndReportedOffsets(t *testing.T) {
	j := newTopicJob(t, 2)
	delete(j.source, "topics")
	j.source["topic_pattern"], j.source["report_offsets_to"] = j.topic+".*", j.topic
	j.rest = `query: |
  SELECT n, substr(_topic, -3) = '-eu' AS eu, _partition, _offset, unix_millis(_kafka_timestamp) AS at,
         CAST(_key AS STRING) AS key, CAST(get(_headers, 0).value AS STRING) AS header,
         CAST(_value AS STRING) AS raw, _rescued
  FROM source`
	j.CreateTopic(t, j.topic+"-eu", 1)
	at := time.UnixMilli(1234)
	j.ProduceRecords(t,
		&kgo.Record{Topic: j.topic, Partition: 1, Timestamp: at, Key: []byte("k"), Value: []byte(`{"n":1}`),
			Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("b")}}},
		&kgo.Record{Topic: j.topic, Partition: 1, Timestamp: at, Key: []byte("k")},
		&kgo.Record{Topic: j.topic, Partition: 1, Timestamp: at, Value: []byte(`{"x":2}`)},
		&kgo.Record{Topic: j.topic + "-eu", Timestamp: at, Value: []byte(`{}`)})
	if report := j.run(); !strings.Contains(report, `"tombstone":1`) {
		t.Errorf("no tombstone is counted: %s", report)
	}
	j.wantRows(
		`{"n":1,"eu":false,"_partition":1,"_offset":0,"at":1234,"key":"k","header":"b","raw":"{\"n\":1}",`+
			`"_rescued":null}`,
		`{"n":null,"eu":false,"_partition":1,"_offset":2,"at":1234,"key":null,"header":null,"raw":"{\"x\":2}",`+
			`"_rescued":"{\"x\":2}"}`,
		`{"n":null,"eu":true,"_partition":0,"_offset":0,"at":1234,"key":null,"header":null,"raw":"{}","_rescued":null}`)
	reported, err := j.admin().FetchOffsets(t.Context(), j.topic)
	if offset, _ := reported.Lookup(j.topic, 1); err != nil || offset.At != 3 {
		t.Errorf("the group is at %+v, and the error is %v", reported, err)
	}
}

func TestKafkaTwoSchemasAndARegistryOutage(t *testing.T) {
	j, registry := newTopicJob(t, 1), srfake.New()
	defer registry.Close()
	const order = `{"type": "record", "name": "Order", "fields": [%s{"name": "n", "type": "int"}]}`
	registry.SeedSchema(j.topic+"-value", 1, 1, sr.Schema{Schema: fmt.Sprintf(order, "")})
	registry.SeedSchema(j.topic+"-value", 2, 2,
		sr.Schema{Schema: fmt.Sprintf(order, `{"name": "note", "type": "string", "default": ""},`)})
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	j.source["format"], j.source["schema_registry"] = "avro", fmt.Sprintf("{url: %q}", registry.URL())
	j.produce(0, "\x00\x00\x00\x00\x01\x00", "\x00\x00\x00\x00\x02\x02a\x02")
	running := j.start()
	running.Await(t, "a retry", func() bool { return strings.Contains(running.Log(), "HTTP 503") })
	registry.ClearInterceptors()
	j.awaitRows(running, numbered(0, 2)...)
}

func TestKafkaRestartIsRiddenOut(t *testing.T) {
	j := newTopicJob(t, 2)
	j.produce(0, numbered(0, 5)...)
	running := j.start()
	j.awaitRows(running, numbered(0, 5)...)
	j.Kill()
	j.Start(t)
	j.produce(0, numbered(5, 8)...)
	j.produce(1, numbered(8, 10)...)
	j.awaitRows(running, numbered(0, 10)...)
}

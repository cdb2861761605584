package kafka_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"lakehouse.example/ingest/internal/connector/kafka"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

const topic = "orders"

// cluster is three fake brokers, and a job that reads them.
type cluster struct {
	*kfake.Cluster
	*sourcetest.Driver
	t *testing.T
}

func newCluster(t *testing.T, partitions int32, options ...kfake.Opt) *cluster {
	fake := kfake.MustCluster(append(options, kfake.SeedTopics(partitions, topic))...)
	t.Cleanup(fake.Close)
	settings := spec.Source{Type: "kafka", Brokers: fake.ListenAddrs(), Topics: []string{topic}, Schema: "n INT"}
	return &cluster{fake, sourcetest.New(t, kafka.Open, settings), t}
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.ListenAddrs()...), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	c.must(err)
	c.t.Cleanup(client.Close)
	return client
}

func (c *cluster) send(records ...*kgo.Record) {
	c.t.Helper()
	c.must(c.client().ProduceSync(c.t.Context(), records...).FirstErr())
}

func (c *cluster) produce(partition int32, values ...string) {
	c.t.Helper()
	c.send(records(partition, values...)...)
}

func records(partition int32, values ...string) (all []*kgo.Record) {
	for _, value := range values {
		all = append(all, &kgo.Record{Partition: partition, Value: []byte(value)})
	}
	return all
}

func number(n int) string { return fmt.Sprintf(`{"n":%d}`, n) }

// numbers returns the records from first up to stop.
func numbers(first, stop int) (rows []string) {
	for n := first; n < stop; n++ {
		rows = append(rows, number(n))
	}
	return rows
}

func TestPartitionsAreReadInOrderAndResumed(t *testing.T) {
	c := newCluster(t, 4)
	c.produce(3, number(2))
	c.produce(0, numbers(0, 2)...)
	first := c.Want(numbers(0, 3)...)
	idle := c.Want()
	if !idle.Empty || idle.Pinned || !bytes.Equal(idle.End, first.End) {
		t.Errorf("with nothing new: %+v at %s, after %s", idle.Range, idle.End, first.End)
	}
	c.Restart()
	c.produce(0, number(3))
	c.Want(number(3))
}

func TestEveryCodecAndCutsInsideRecordBatches(t *testing.T) {
	const each = 9000
	c := newCluster(t, 1)
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(),
		kgo.Lz4Compression(), kgo.ZstdCompression()}
	for i, codec := range codecs {
		client := c.client(kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(20_000))
		c.must(client.ProduceSync(t.Context(), records(0, numbers(i*each, (i+1)*each)...)...).FirstErr())
	}
	c.Settings.MaxRecordsPerBatch = 19_997
	for first := 0; first < len(codecs)*each; first += c.Settings.MaxRecordsPerBatch {
		c.Want(numbers(first, min(first+c.Settings.MaxRecordsPerBatch, len(codecs)*each))...)
	}
}

func TestARecordLargerThanAFetch(t *testing.T) {
	c := newCluster(t, 3, kfake.NumBrokers(1), kfake.BrokerConfigs(map[string]string{"message.max.bytes": "10000000"}))
	client := c.client(kgo.ProducerBatchMaxBytes(8<<20), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for n := range int32(3) {
		c.must(client.ProduceSync(t.Context(), records(n, number(int(n))+strings.Repeat(" ", 3<<20))...).FirstErr())
	}
	c.Want(numbers(0, 3)...)
}

func TestALimitedBatchSaysWhichPartitionsAreBehind(t *testing.T) {
	c := newCluster(t, 3)
	c.produce(0, numbers(0, 100)...)
	c.produce(1, number(-1))
	c.Settings.MaxRecordsPerBatch, c.Bounded = 51, true
	first := c.Want(append(numbers(0, 50), number(-1))...)
	if !slices.Equal(first.Behind, []string{"orders-0"}) || first.Backlog != 50 {
		t.Errorf("behind %v by %d", first.Behind, first.Backlog)
	}
	sourcetest.Mentions(t, string(first.Latest), `{"orders":{"0":100`)
	c.produce(1, numbers(0, 60)...)
	if last := c.Want(numbers(50, 100)...); len(last.Behind) > 0 || last.Backlog != 0 {
		t.Errorf("at the end of a bounded run, behind %v by %d", last.Behind, last.Backlog)
	}
	c.Want()
	c.Unlimited = true
	c.Restart()
	c.Want(numbers(0, 60)...)
}

func TestEveryFormOfStart(t *testing.T) {
	c := newCluster(t, 2)
	at := func(partition int32, n, hour int) *kgo.Record {
		return &kgo.Record{
			Partition: partition, Value: []byte(number(n)), Timestamp: time.Date(2024, 3, 9, hour, 0, 0, 0, time.UTC),
		}
	}
	c.send(at(0, 0, 9), at(0, 1, 10), at(0, 2, 11), at(1, 3, 9))
	for start, want := range map[spec.Text][]string{
		"":                                 numbers(0, 4),
		"Earliest":                         numbers(0, 4),
		"latest":                           nil,
		"2024-03-09T10:00:00Z":             numbers(1, 3),
		"2024-03-09 11:30":                 numbers(2, 3),
		"2024-03-10":                       nil,
		"1709978400000":                    numbers(1, 3),
		`{"orders": {"0": 2, "1": -2}}`:    numbers(2, 4),
		`{"orders": {"0": -2, "1": -1}}`:   numbers(0, 3),
		`{"orders": {"0": "2", "1": "1"}}`: numbers(2, 3),
	} {
		t.Run(string(start), func(t *testing.T) {
			reader := sourcetest.New(t, kafka.Open, c.Settings)
			reader.Settings.Start, reader.Zone = start, time.FixedZone("", 60*60)
			if first := reader.Want(want...); first.Empty && !first.Pinned {
				t.Error("the start would be found anew after a restart")
			}
		})
	}
	for start, mention := range map[spec.Text]string{
		"yesterday":                           "start is earliest, latest",
		"1709978400":                          "epoch milliseconds",
		`{"orders": {"0": 1}}`:                "no offset for orders-1",
		`{"orders": {"0": 1, "1": 9}}`:        "holds offsets 0 to 1",
		`{"orders": {"0": 1, "1": 1, "2":0}}`: "partition 2",
	} {
		reader := sourcetest.New(t, kafka.Open, c.Settings)
		reader.Settings.Start = start
		reader.Refuses(mention)
	}
}

func TestLatestIsResolvedOnce(t *testing.T) {
	c := newCluster(t, 1)
	c.produce(0, number(0))
	c.Settings.Start = "latest"
	c.Want()
	c.Restart()
	c.produce(0, number(1))
	c.Want(number(1))
}

func TestMetadataTombstonesAndRejects(t *testing.T) {
	c := newCluster(t, 2)
	at := time.UnixMilli(1_709_978_400_123)
	c.send(
		&kgo.Record{Partition: 1, Timestamp: at, Key: []byte("k"), Value: []byte(number(1)),
			Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("b")}, {Key: "c"}}},
		&kgo.Record{Partition: 1, Key: []byte("k")},
		&kgo.Record{Partition: 1, Value: []byte("oops")},
		&kgo.Record{Partition: 1, Timestamp: at, Value: []byte(number(2))})
	c.Select = []string{"_topic", "_partition", "_offset", "n", "_kafka_timestamp", "_key", "_headers"}
	batch := c.Next()
	want := []string{
		`{"_topic":"orders","_partition":1,"_offset":0,"n":1,"_kafka_timestamp":"2024-03-09T10:00:00.123000Z",` +
			`"_key":"aw==","_headers":[{"key":"a","value":"Yg=="},{"key":"c","value":null}]}`,
		`{"_topic":"orders","_partition":1,"_offset":3,"n":2,"_kafka_timestamp":"2024-03-09T10:00:00.123000Z",` +
			`"_key":null,"_headers":null}`,
	}
	if !slices.Equal(batch.Rows, want) || batch.Tombstones != 1 || len(batch.Rejects) != 1 {
		t.Fatalf("rows %v, %d tombstones, rejects %v", batch.Rows, batch.Tombstones, batch.Rejects)
	}
	got := batch.Rejects[0]
	if got.Topic != topic || got.Partition != 1 || got.Offset != 2 || got.Record != "oops" {
		t.Errorf("the reject is %+v", got)
	}
}

func TestTransactions(t *testing.T) {
	c := newCluster(t, 1)
	one := c.client(kgo.TransactionalID("one"))
	other := c.client(kgo.TransactionalID("other"))
	begin := func(client *kgo.Client, n int) {
		c.must(client.BeginTransaction())
		c.must(client.ProduceSync(t.Context(), records(0, number(n))...).FirstErr())
	}
	begin(one, -1)
	begin(other, 0)
	c.must(one.EndTransaction(t.Context(), kgo.TryAbort))
	begin(one, 1)
	c.must(one.EndTransaction(t.Context(), kgo.TryCommit))
	c.Want()
	c.must(other.EndTransaction(t.Context(), kgo.TryCommit))
	begin(one, -2)
	c.must(one.EndTransaction(t.Context(), kgo.TryAbort))
	c.Want(number(0), number(1))
	if !c.Want().Empty {
		t.Error("the position stays before the last marker")
	}

	oneByOne := sourcetest.New(t, kafka.Open, c.Settings)
	oneByOne.Settings.MaxRecordsPerBatch = 1
	var rows []string
	for batch := oneByOne.Next(); !batch.Empty; batch = oneByOne.Next() {
		rows = append(rows, batch.Rows...)
	}
	if !slices.Equal(rows, numbers(0, 2)) {
		t.Errorf("an offset at a time gives %v", rows)
	}
}

func TestNewTopicsAndPartitionsAreReadFromTheirStart(t *testing.T) {
	c := newCluster(t, 1)
	c.Settings.Topics, c.Settings.TopicPattern, c.Settings.Start = nil, "orders(-..)?", "latest"
	c.Want()
	_, err := kadm.NewClient(c.client()).UpdatePartitions(t.Context(), 2, topic)
	c.must(err)
	c.produce(1, number(0))
	for n, name := range []string{"orders-eu", "orders-europe", "old-orders"} {
		c.must(c.CreateTopic(name, 1, nil))
		c.send(&kgo.Record{Topic: name, Value: []byte(number(1 + n))})
	}
	c.Want(number(0), number(1))
}

func TestLostRecords(t *testing.T) {
	recreate := func(count int) func(*cluster) {
		return func(c *cluster) {
			c.must(c.DeleteTopic(topic))
			c.must(c.CreateTopic(topic, 1, nil))
			c.produce(0, numbers(100, 100+count)...)
		}
	}
	for _, loss := range []struct {
		name      string
		happen    func(*cluster)
		options   []kfake.Opt
		mention   string
		surviving []string
	}{
		{"retention", func(c *cluster) { c.must(c.DeleteRecords(topic, 0, 5)) }, nil,
			"offsets 3 to 4 of orders-0", numbers(5, 6)},
		{"recreated shorter", recreate(2), nil, "created again", numbers(100, 102)},
		{"recreated longer", recreate(9), nil, "offset 3 of partition 0", numbers(100, 109)},
		{"recreated without ids", recreate(2), []kfake.Opt{kfake.MaxVersions(kversion.V2_4_0())},
			"cut back to offset 2", numbers(100, 102)},
	} {
		t.Run(loss.name, func(t *testing.T) {
			c := newCluster(t, 1, loss.options...)
			c.produce(0, numbers(0, 3)...)
			c.Want(numbers(0, 3)...)
			c.produce(0, numbers(3, 6)...)
			loss.happen(c)
			c.Refuses(loss.mention, "on_data_loss: skip", "ingest reset")
			c.Settings.OnDataLoss = "skip"
			c.Want(loss.surviving...)
			sourcetest.Mentions(t, c.Log(), loss.mention)
			c.Settings.OnDataLoss = "fail"
			c.Restart()
			c.Want()
		})
	}
}

func TestRetentionThatStrikesAfterPlanning(t *testing.T) {
	c := newCluster(t, 1)
	c.produce(0, numbers(0, 2)...)
	c.produce(0, numbers(2, 4)...)
	planned, err := c.Plan()
	c.must(err)
	c.must(c.DeleteRecords(topic, 0, 2))
	_, err = c.Read(planned)
	if !failure.IsPermanent(err) || !strings.Contains(err.Error(), "offsets 0 to 1 of orders-0") {
		t.Errorf("the error is %v", err)
	}
}

func TestLeadersMoveBetweenAndDuringBatches(t *testing.T) {
	c := newCluster(t, 6)
	for round := range 3 {
		for partition := range 6 {
			c.produce(int32(partition), number(6*round+partition))
		}
		planned, err := c.Plan()
		c.must(err)
		c.ShufflePartitionLeaders()
		if batch, err := c.Read(planned); err != nil || !slices.Equal(batch.Rows, numbers(6*round, 6*round+6)) {
			t.Fatalf("rows %v, and the error %v", batch.Rows, err)
		}
	}
}

func TestAStalledFetchIsNotTakenForTheEnd(t *testing.T) {
	c := newCluster(t, 1)
	c.produce(0, number(0))
	var stalled atomic.Bool
	stalled.Store(true)
	c.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		return request.ResponseKind(), nil, stalled.Load()
	})
	_, err := sourcetest.New(t, kafka.OpenImpatient, c.Settings).Try()
	if err == nil || failure.IsPermanent(err) || !strings.Contains(err.Error(), "orders-0 stalled") {
		t.Fatalf("the error is %v", err)
	}
	stalled.Store(false)
	c.Want(number(0))
}

func TestOffsetsAreReportedToAGroup(t *testing.T) {
	c := newCluster(t, 2)
	c.produce(1, numbers(0, 3)...)
	c.Settings.ReportOffsetsTo = "lag"
	c.Next()
	reported, err := kadm.NewClient(c.client()).FetchOffsets(t.Context(), "lag")
	c.must(err)
	if offset, _ := reported.Lookup(topic, 1); offset.At != 3 {
		t.Errorf("the group is at %+v", reported)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	c := newCluster(t, 1)
	for mention, change := range map[string]func(*spec.Source){
		`did you mean "orders"`:          func(s *spec.Source) { s.Topics = []string{"order"} },
		"list several as":                func(s *spec.Source) { s.Topics = []string{"a, b"} },
		"either topics or topic_pattern": func(s *spec.Source) { s.TopicPattern = "a" },
		"regular expression":             func(s *spec.Source) { s.Topics, s.TopicPattern = nil, "*" },
		"no scheme":                      func(s *spec.Source) { s.Brokers = []string{"kafka://127.0.0.1:1"} },
		"not host:port":                  func(s *spec.Source) { s.Brokers = []string{"127.0.0.1:port"} },
		"needs a username":               func(s *spec.Source) { s.SASL = &spec.SASL{Mechanism: "plain"} },
		"go together":                    func(s *spec.Source) { s.TLS = &spec.TLS{KeyFile: "key.pem"} },
		"missing.pem":                    func(s *spec.Source) { s.TLS = &spec.TLS{CAFile: "missing.pem"} },
		"only a files source":            func(s *spec.Source) { s.Format = "parquet" },
		"schema_registry":                func(s *spec.Source) { s.Format = "avro" },
	} {
		t.Run(mention, func(t *testing.T) {
			reader := sourcetest.New(t, kafka.Open, c.Settings)
			change(&reader.Settings)
			reader.Refuses(mention)
		})
	}
}

func TestAPositionOfFormat1Resumes(t *testing.T) {
	const stored = `{"offsets":{"orders":{"0":2,"1":0}},"topic_ids":{"orders":%q},"epochs":{"orders":{"0":0,"1":0}}}`
	c := newCluster(t, 2)
	c.produce(0, numbers(0, 3)...)
	c.produce(1, number(3))
	c.ResumeFrom(fmt.Sprintf(stored, base64.RawURLEncoding.EncodeToString(c.TopicInfo(topic).TopicID[:])))
	c.Want(numbers(2, 4)...)
	c.ResumeFrom(fmt.Sprintf(stored, "AAAAAAAAAAAAAAAAAAAAAQ"))
	if _, err := c.Plan(); !failure.IsPermanent(err) {
		t.Errorf("another topic's id gave %v", err)
	}
}

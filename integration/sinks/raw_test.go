//go:build integration

package sinks

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

// awkwardRecords mixes nulls, empty values, bytes that are not UTF-8 and repeated headers, in every part.
func awkwardRecords(topic string, count int) (records []*kgo.Record) {
	random := rand.New(rand.NewPCG(1, 2))
	awkward := [][]byte{nil, {}, {0}, {0xff, 0xfe, '\n'}, []byte("null"), []byte(`{"a": 1}`), []byte("\xef\xbb\xbfé ")}
	part := func() []byte { return awkward[random.IntN(len(awkward))] }
	for range count {
		record := &kgo.Record{
			Topic: topic, Key: part(), Value: part(), Timestamp: time.UnixMilli(random.Int64N(1 << 40)),
		}
		for range random.IntN(4) {
			name := []string{"", "a", "é"}[random.IntN(3)]
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: part()})
		}
		records = append(records, record)
	}
	return records
}

func TestRawRecordsGoThroughDeltaAndBackUnchanged(t *testing.T) {
	node, dir := rig.SharedKafka(t), t.TempDir()
	from := sinktest.NewTopic(t, node.Address)
	to := sinktest.NewTopic(t, node.Address)
	node.CreateTopic(t, from.Name, 1)
	sent := awkwardRecords(from.Name, 5000)
	node.ProduceRecords(t, sent...)
	run := func(job string) {
		rig.MustRun(t, rig.Ingest(t, "run", rig.WriteFile(t, filepath.Join(dir, "job.yaml"), job), "--available-now"))
	}
	run(fmt.Sprintf(`name: land
source: {type: kafka, brokers: [%s], topics: [%s], format: binary}
query: SELECT _key AS key, value, _headers AS headers, _kafka_timestamp AS time FROM source
sink: {type: delta, path: raw}
`, node.Address, from.Name))
	run(fmt.Sprintf(`name: replay
source: {type: delta, path: raw}
sink: {type: kafka, brokers: [%s], topic: %s, format: binary, message_timestamp: time}
checkpoint: checkpoint
`, node.Address, to.Name))

	type content struct {
		Key, Value []byte
		Headers    []kgo.RecordHeader
		Millis     int64
	}
	contents := func(records []*kgo.Record) (all []content) {
		for _, r := range records {
			headers := append([]kgo.RecordHeader{}, r.Headers...)
			all = append(all, content{r.Key, r.Value, headers, r.Timestamp.UnixMilli()})
		}
		return all
	}
	if diff := cmp.Diff(contents(sent), contents(to.Messages())); diff != "" {
		t.Errorf("(-sent +got):\n%.3000s", diff)
	}
}

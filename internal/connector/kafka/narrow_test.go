package kafka_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

func TestARecordIsBadOnlyForThoseWhoReadItsBadField(t *testing.T) {
	c := newCluster(t, 2)
	c.Settings.Schema = "n INT, m INT"
	c.produce(0, `{"n":1,"m":"x"}`, `{"n":"x","m":2}`, `{"n":3,"m":4}`, "{")
	headers := []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}
	c.send(&kgo.Record{Partition: 1}, &kgo.Record{Partition: 1, Value: []byte(`{"m":[]}`), Headers: headers})
	const metadata = "_offset BIGINT, _headers ARRAY<STRUCT<key: STRING, value: BINARY>>"
	c.Narrows(sourcetest.Part{Columns: "n INT, m INT, " + metadata, Malformed: 4},
		sourcetest.Part{Columns: "_offset BIGINT, n INT, _headers ARRAY<STRUCT<key: STRING>>", Malformed: 2},
		sourcetest.Part{Columns: "m INT", Malformed: 3}, sourcetest.Part{Malformed: 1})
}

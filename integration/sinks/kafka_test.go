//go:build integration

package sinks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
	"lakehouse.example/ingest/sinks"
)

// newTopicJob returns a job for a new topic of three partitions. Each of settings is "key=value".
func newTopicJob(t *testing.T, settings ...string) (*job, sinktest.Topic) {
	node := rig.SharedKafka(t)
	topic := sinktest.NewTopic(t, node.Address)
	node.CreateTopic(t, topic.Name, 3, settings...)
	return newJob(t, topic.Target()), topic
}

func TestKafkaGetsEachChangeInUpdateModeAndEveryRowInCompleteMode(t *testing.T) {
	for mode, want := range map[string][]string{
		"update": {"a|1", "b|1", "a|3"}, "complete": {"a|1", "b|1", "a|3", "b|1"},
	} {
		j, _ := newTopicJob(t)
		j.query, j.mode = totals, mode
		j.arrive(pair("a", 1), pair("b", 1))
		j.run(pair("a", 2))
		j.wantRows(want...)
	}
}

func TestKafkaMessagesAreExactJSONUnderTheirKey(t *testing.T) {
	j, topic := newTopicJob(t)
	j.schema = "k STRING, n BIGINT, amount DECIMAL(38,10), ts TIMESTAMP, tags ARRAY<STRING>"
	const value = `{"k":"a\u0000\"","n":9007199254740993,"amount":1234567890123456789012345678.0123456789,` +
		`"ts":"2024-01-01T23:59:59.807126Z","tags":["x",null]}`
	for _, key := range []string{"[]", "[n]", "[K, n]"} {
		j.sink["message_key"] = key
		j.run(value)
	}
	var keys []string
	for _, message := range topic.Messages() {
		keys = append(keys, cmp.Or(string(message.Key), "none"))
		sinktest.WantLines(t, []string{string(message.Value)}, value)
	}
	sinktest.WantLines(t, keys, "none", "9007199254740993", `{"k":"a\u0000\"","n":9007199254740993}`)
	j.sink["message_key"] = "[amuont]"
	j.refused("message_key", "amount")
}

func TestKafkaKeepsTheRowsOfOneKeyInOrder(t *testing.T) {
	j, topic := newTopicJob(t)
	j.sink["message_key"] = "[k]"
	want, got := map[string][]string{}, map[string][]string{}
	for file := range 3 {
		var records []string
		for n := file * 5000; n < (file+1)*5000; n++ {
			k := fmt.Sprint("k", n%10)
			records = append(records, pair(k, n))
			want[k] = append(want[k], fmt.Sprint(k, "|", n))
		}
		j.run(records...)
	}
	partitions := map[string]bool{}
	for _, message := range topic.Messages() {
		got[string(message.Key)] = append(got[string(message.Key)], sinktest.PairOf(t, message.Value))
		partitions[fmt.Sprint(string(message.Key), " in ", message.Partition)] = true
	}
	for k := range want {
		if !slices.Equal(got[k], want[k]) || len(partitions) != len(want) {
			t.Fatalf("the rows of %s are out of order, or keys are split: %v", k, partitions)
		}
	}
}

func TestAMessageThatTheTopicRefusesStopsTheJobWhileAnEditCanStillHelp(t *testing.T) {
	j, _ := newTopicJob(t, "cleanup.policy=compact", "max.message.bytes=2000")
	j.arrive(pair("a", 1), `{"n": 2}`, pair(strings.Repeat("x", 2000), 3))
	j.refused("compacted", "set message_key")
	j.sink["message_key"] = "[k]"
	j.refused("a null in k", "Nothing of this batch was written")
	j.query += " WHERE k IS NOT NULL"
	j.refused("largest column is k", "max.message.bytes")
	j.query += " AND length(k) < 100"
	j.run()
	j.wantRows("a|1")
}

func TestAMessagesTimeIsCheckedAgainstTheTopicsRules(t *testing.T) {
	newSink := func(setting string) *sinktest.Job {
		_, topic := newTopicJob(t, setting)
		j := sinktest.NewJob(t, topic.Target().Config, "at TIMESTAMP")
		j.MessageTimestamp = "at"
		return j
	}
	j := newSink("message.timestamp.after.max.ms=60000")
	_, err := j.StageRecords(sinks.Append, j.Record(`{"at": "2999-01-01T00:00:00Z"}`))
	sinktest.WantRefusal(t, err, "column at", "Nothing of this batch was written")
	sinktest.WantRefusal(t, newSink("message.timestamp.type=LogAppendTime").Open(), "CreateTime")
}

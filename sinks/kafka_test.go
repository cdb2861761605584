package sinks_test

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakehouse.example/ingest/internal/testkit/sinktest"
	"lakehouse.example/ingest/sinks"
)

func newTopicJob(t *testing.T, columns string) (*sinktest.Job, sinktest.Topic) {
	topic := sinktest.NewTopic(t, fakeKafka(t).ListenAddrs()[0])
	return sinktest.NewJob(t, topic.Target().Config, columns), topic
}

func spell(data []byte) string {
	if data == nil {
		return "null"
	}
	return fmt.Sprintf("%q", data)
}

// spelled returns each message's key, value and headers.
func spelled(messages []*kgo.Record) (lines []string) {
	for _, m := range messages {
		parts := []string{spell(m.Key), spell(m.Value)}
		for _, header := range m.Headers {
			parts = append(parts, header.Key+"="+spell(header.Value))
		}
		lines = append(lines, strings.Join(parts, " "))
	}
	return lines
}

func TestRawMessagesKeepEveryByteAndNull(t *testing.T) {
	j, topic := newTopicJob(t, "key BINARY, value BINARY, headers ARRAY<STRUCT<key: STRING, value: BINARY>>")
	j.Format = "binary"
	j.Write(sinks.Append, `{"key": "", "value": ""}`, `{"key": "/w==", "headers": []}`, `{}`,
		`{"value": "/wA=", "headers": [{"key": "a", "value": "/g=="}, {"key": "a"}, {"key": "", "value": ""}]}`)
	sinktest.WantLines(t, spelled(topic.Messages()),
		`"" ""`, `"\xff" null`, `null null`, `null "\xff\x00" a="\xfe" a=null =""`)
	_, err := j.StageRecords(sinks.Append, j.Record(`{"headers": [{"value": ""}]}`))
	sinktest.WantRefusal(t, err, "column headers has no key", "Nothing of this batch was written")
}

func TestEachPartOfAMessageComesFromTheColumnsNamed(t *testing.T) {
	j, topic := newTopicJob(t, "id INT, n INT, tags MAP<STRING, STRING>, at TIMESTAMP")
	j.MessageKey = []string{"id"}
	j.MessageValue = []string{"n"}
	j.MessageHeaders = "tags"
	j.MessageTimestamp = "at"
	j.Write(sinks.Append, `{"id": 7, "n": 1, "tags": [{"key": "a", "value": "b"}], "at": "2024-01-31T10:00:00.123Z"}`)
	messages := topic.Messages()
	sinktest.WantLines(t, spelled(messages), `"7" "{\"n\":1}" a="b"`)
	if want := time.Date(2024, 1, 31, 10, 0, 0, 123e6, time.UTC); !messages[0].Timestamp.Equal(want) {
		t.Errorf("the message's time is %s", messages[0].Timestamp)
	}
	_, err := j.StageRecords(sinks.Append, j.Record(`{"at": "1969-12-31T23:59:59Z"}`))
	sinktest.WantRefusal(t, err, "column at", "before 1970")
}

func TestStagedMessagesOfFormat2AreRead(t *testing.T) {
	j, topic := newTopicJob(t, "other INT")
	files := os.DirFS("../internal/testkit/sinktest/testdata/format-2/kafka")
	must(t, os.CopyFS(j.Staging, files))
	staged, err := fs.ReadFile(files, "staged.json")
	must(t, err)
	must(t, j.Publish(sinktest.Batch{Mark: sinks.Mark{Generation: 1, Attempt: 1}, Staged: staged}))
	messages := topic.Messages()
	sinktest.WantLines(t, spelled(messages), `"a" "{\"k\":\"a\",\"n\":1}" h="v" i=null`,
		`null "{\"k\":null,\"n\":2}"`, `"b" "{\"k\":\"b\",\"n\":null}"`)
	if !slices.ContainsFunc(messages, func(m *kgo.Record) bool { return m.Timestamp.UnixMilli() == 1000 }) {
		t.Error("no message has the time that was staged")
	}
}

func TestColumnsThatMakeNoMessageAreRefused(t *testing.T) {
	j, _ := newTopicJob(t, "value STRING, n INT, swapped ARRAY<STRUCT<value: STRING, key: STRING>>")
	plain := j.Config
	for mention, edit := range map[string]func(){
		"name it in message_value":  func() { j.Format = "binary" },
		"would be (n INT)":          func() { j.Format, j.MessageValue = "binary", []string{"n"} },
		"message_value names valeu": func() { j.MessageValue = []string{"valeu"} },
		"ARRAY<STRUCT<key: STRING":  func() { j.MessageHeaders = "swapped" },
		"CAST it to TIMESTAMP":      func() { j.MessageTimestamp = "n" },
		"needs a schema_registry":   func() { j.Format = "avro" },
		"is for format: avro":       func() { j.SchemaRegistry = &sinks.Registry{} },
		"is for format: protobuf":   func() { j.Message = "Order" },
	} {
		j.Config = plain
		edit()
		sinktest.WantRefusal(t, j.Open(), mention)
	}
}

// ingest check does this to try the connection when the query has mistakes.
func TestATopicOpensWithNoColumns(t *testing.T) {
	j, _ := newTopicJob(t, "n INT")
	j.Schema = arrow.NewSchema(nil, nil)
	must(t, j.Open())
}

func TestTheMarksTopicIsMadeWhereSmallSegmentsAreForbidden(t *testing.T) {
	cluster := fakeKafka(t)
	cluster.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		asked := request.(*kmsg.CreateTopicsRequest).Topics[0]
		response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
		response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: asked.Topic, ErrorCode: kerr.PolicyViolation.Code}}
		isSegment := func(c kmsg.CreateTopicsRequestTopicConfig) bool { return c.Name == "segment.bytes" }
		return response, nil, slices.ContainsFunc(asked.Configs, isSegment)
	})
	topic := sinktest.NewTopic(t, cluster.ListenAddrs()[0])
	sinktest.NewJob(t, topic.Target().Config, "k STRING, n BIGINT").Write(sinks.Append, `{"k": "a", "n": 1}`)
	sinktest.WantLines(t, topic.Target().Rows(), "a|1")
	configs, err := kadm.NewClient(topic.Client()).DescribeTopicConfigs(t.Context(), "_ingest_marks."+topic.Name)
	must(t, err)
	isCompacted := func(c kadm.Config) bool { return c.Key == "cleanup.policy" && c.MaybeValue() == "compact" }
	if !slices.ContainsFunc(configs[0].Configs, isCompacted) {
		t.Error("the marks' topic is not compacted")
	}
}

func TestTheUpdatesOfANullKeyStayInOrder(t *testing.T) {
	for _, mode := range []sinks.Mode{sinks.Upsert, sinks.Immediate} {
		j, topic := newTopicJob(t, "k STRING, n BIGINT")
		j.MessageKey = []string{"k"}
		var want []string
		for n := range 12 {
			j.Write(mode, fmt.Sprintf(`{"n": %d}`, n))
			want = append(want, fmt.Sprint("NULL|", n))
		}
		if got := topic.Target().Rows(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", mode, got, want)
		}
	}
}

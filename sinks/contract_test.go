package sinks_test

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/testkit/sinktest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/sinks"
	"lakehouse.example/ingest/table"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestContractOfDelta(t *testing.T) {
	sinktest.Run(t, "delta", func(t *testing.T) sinktest.Target {
		path := filepath.Join(t.TempDir(), "table")
		return sinktest.Target{
			Config: sinks.Config{Path: path}, StagedIn: path,
			Rows: func() []string { return deltaPairs(t, path) },
			Drop: func() { must(t, os.RemoveAll(path)) },
		}
	})
}

func deltaPairs(t *testing.T, path string) (pairs []string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(path, "_delta_log", "00000000000000000000.json")); err != nil {
		return nil
	}
	opened, err := table.Open(t.Context(), path, slog.New(slog.DiscardHandler))
	must(t, err)
	scan, err := opened.Scan(t.Context(), table.ScanOptions{})
	must(t, err)
	fields, err := schema.FromArrow(scan.Schema().Fields())
	must(t, err)
	for record, err := range scan.Batches(t.Context()) {
		must(t, err)
		columns := column.FromRecord(fields, record)
		for row := range int(record.NumRows()) {
			pairs = append(pairs, sinktest.PairOf(t, render.AppendJSONRow(nil, fields, columns, row)))
		}
	}
	return pairs
}

func fakeKafka(t *testing.T) *kfake.Cluster {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DefaultNumPartitions(3))
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func TestContractOfKafka(t *testing.T) {
	broker := fakeKafka(t).ListenAddrs()[0]
	sinktest.Run(t, "kafka", func(t *testing.T) sinktest.Target { return sinktest.NewTopic(t, broker).Target() })
}

// captureStdout returns a function that gives all that has been printed since.
func captureStdout(t *testing.T) func() string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	must(t, err)
	original := os.Stdout
	os.Stdout = file
	t.Cleanup(func() {
		os.Stdout = original
		file.Close()
	})
	return func() string {
		printed, err := os.ReadFile(file.Name())
		must(t, err)
		return string(printed)
	}
}

func TestContractOfConsole(t *testing.T) {
	sinktest.Run(t, "console", func(t *testing.T) sinktest.Target {
		printed := captureStdout(t)
		return sinktest.Target{Rows: func() (pairs []string) {
			for line := range strings.Lines(printed()) {
				row := strings.Trim(strings.ReplaceAll(line, " ", ""), "|\n")
				if line[0] == '|' && !strings.HasPrefix(row, "k|n") {
					pairs = append(pairs, row)
				}
			}
			return pairs
		}}
	})
}

func TestAKafkaMarkOfFormat1IsRead(t *testing.T) {
	cluster := fakeKafka(t)
	topic := sinktest.NewTopic(t, cluster.ListenAddrs()[0])
	j := sinktest.NewJob(t, topic.Target().Config, "k STRING, n BIGINT")
	j.Write(sinks.Append, `{"k": "a", "n": 1}`)
	id := base64.RawURLEncoding.EncodeToString(cluster.TopicInfo(topic.Name).TopicID[:])
	must(t, topic.Client(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(t.Context(), &kgo.Record{
		Topic: "_ingest_marks." + topic.Name, Key: []byte(j.Job),
		Value: fmt.Appendf(nil, `{"version":1,"topicId":%q,"generation":2,"batch":7,"attempt":9007199254740993}`, id),
	}).FirstErr())
	mark, _, err := j.Sink().Inspect(t.Context(), []byte(`{"batch":7}`))
	must(t, err)
	if mark != (sinks.Mark{Generation: 2, Batch: 7, Attempt: 9007199254740993}) {
		t.Errorf("the mark is %+v", mark)
	}
}

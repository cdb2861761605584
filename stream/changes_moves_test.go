package stream_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/stream"
)

const documentPartitions = 3

// documents is a Postgres table whose large column is sent only when it is set, and whose keys change.
type documents struct {
	rows map[int]document
	// log has the events of each partition, and versions every body that a row has had, with repeats.
	log      [documentPartitions][]*kgo.Record
	versions []string
	lsn      int
}

type document struct {
	body string
	n    int
}

func (d *documents) send(id int, event string, headers ...kgo.RecordHeader) {
	record := &kgo.Record{Partition: int32(id % documentPartitions), Key: fmt.Appendf(nil, `{"id":%d}`, id)}
	record.Headers = headers
	if event != "" {
		record.Value = fmt.Appendf(nil, `{%s,"source":{"connector":"postgresql","lsn":%d,"ts_ms":%[2]d}}`, event, d.lsn)
	}
	d.log[record.Partition] = append(d.log[record.Partition], record)
}

func (d *documents) put(op string, id int, row document, isSent bool, headers ...kgo.RecordHeader) {
	d.rows[id], d.versions = row, append(d.versions, row.body)
	if !isSent {
		row.body = "__debezium_unavailable_value"
	}
	d.send(id, fmt.Sprintf(`"op":%q,"after":{"id":%d,"body":%q,"n":%d}`, op, id, row.body, row.n), headers...)
}

func (d *documents) remove(id int, headers ...kgo.RecordHeader) {
	delete(d.rows, id)
	d.send(id, fmt.Sprintf(`"op":"d","before":{"id":%d}`, id), headers...)
	d.send(id, "")
}

func keyHeader(name string, id int) kgo.RecordHeader {
	return kgo.RecordHeader{Key: "__debezium." + name, Value: fmt.Appendf(nil, `{"id":%d}`, id)}
}

func (d *documents) change(random *rand.Rand) {
	const keys = 10
	d.lsn++
	id, other := random.IntN(keys), random.IntN(keys)
	row, exists := d.rows[id]
	_, isTaken := d.rows[other]
	switch kind := random.IntN(8); {
	case !exists || kind == 0:
		d.put("c", id, document{fmt.Sprint("body", d.lsn), d.lsn}, true)
	case kind == 1:
		d.remove(id)
	case kind < 4 || isTaken:
		d.put("u", id, document{row.body, d.lsn}, false)
	default:
		d.remove(id, keyHeader("newkey", other))
		d.put("c", other, row, kind == 4, keyHeader("oldkey", id))
	}
}

func TestAKeyChangesWhicheverPartitionIsReadFirst(t *testing.T) {
	eachSeed(t, *pipelineDraws/10, func(t *testing.T, random *rand.Rand) {
		cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(documentPartitions, "documents"))
		t.Cleanup(cluster.Close)
		client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("documents"),
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(client.Close)
		job := loadJob(t, fmt.Sprintf(`name: documents
source: {type: kafka, brokers: %q, topics: documents, format: json, schema: "id INT, body STRING, n INT",
  max_records_per_batch: 20, changes: {format: debezium, key: [id]}}
outputs:
  mirror: {query: SELECT * FROM source, output_mode: update, sink: {type: delta, path: "s3://mirror"}}
  kept: {query: "SELECT * FROM source WHERE n > 0", output_mode: update, sink: {type: delta, path: "s3://kept"}}
  past: {query: SELECT * FROM source, output_mode: update, sink: {type: delta, path: "s3://past", history: true}}
checkpoint: s3://checkpoint
`, cluster.ListenAddrs()[0]))
		ctx := storagetest.Serve(t.Context(), storage.NewMemory())
		table := &documents{rows: map[int]document{}}
		for range 80 {
			table.change(random)
		}
		// The partitions get their events at different speeds.
		for runsLeft := 4; runsLeft > 0; runsLeft-- {
			for i, events := range table.log {
				sent := len(events)
				if runsLeft > 1 {
					sent = random.IntN(sent + 1)
				}
				if err := client.ProduceSync(ctx, events[:sent]...).FirstErr(); err != nil {
					t.Fatal(err)
				}
				table.log[i] = events[sent:]
			}
			options := stream.RunOptions{AvailableNow: true, Log: slog.New(slog.DiscardHandler)}
			if err := job.Run(ctx, options); err != nil {
				t.Fatal(err)
			}
		}
		var bodies []string
		for _, row := range table.rows {
			bodies = append(bodies, row.body)
		}
		for name, want := range map[string][]string{"mirror": bodies, "kept": bodies, "past": table.versions} {
			got := readColumn(ctx, t, "s3://"+name, "body")
			if diff := cmp.Diff(slices.Sorted(slices.Values(want)), got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("%s (-database +table):\n%s", name, diff)
			}
		}
	})
}

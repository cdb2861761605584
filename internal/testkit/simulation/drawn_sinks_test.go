package simulation

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakehouse.example/ingest/internal/connector/kafkaclient"
	"lakehouse.example/ingest/internal/sinks/database"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/randomjob"
	"lakehouse.example/ingest/stream"
	"lakehouse.example/ingest/table"
)

// drawnSink gives the column line of the rows that a reader would find.
type drawnSink interface {
	lines(ctx context.Context) ([]string, error)
}

func tableOf(q randomjob.Query) string { return "s3://out/" + q.Name }

func (o *drawnOutput) isDelta() bool {
	_, isDelta := o.sink.(tableSink)
	return isDelta
}

// isTable reports whether the sink's rows can be replaced.
func (o *drawnOutput) isTable() bool {
	_, isDatabase := o.sink.(*databaseSink)
	return isDatabase || o.isDelta()
}

// drawSink also returns the sink's keys in the job file.
func (d *drawnWorld) drawSink(q randomjob.Query) (keys string, _ drawnSink) {
	switch kind := pick(d.random, "delta", "delta", "deletion vectors", "files", "postgres", "postgres", "kafka",
		"go"); {
	case kind == "go" && !d.isUpdating:
		return "type: go, function: " + q.Name, &ownSink{scheduler: d.scheduler, name: q.Name, last: -1}
	case kind == "postgres":
		keys = `type: postgres, url: "postgres://127.0.0.1:1/model", table: ` + q.Name
		if !d.isUpdating {
			keys += ", key: []"
		}
		return keys, &databaseSink{scheduler: d.scheduler, name: q.Name}
	case kind == "kafka":
		keys = fmt.Sprintf("type: kafka, brokers: [%q], topic: %s", brokerAddress, q.Name)
		return keys, newTopicSink(d.scheduler, d.broker(), q.Name, d.isUpdating)
	case kind == "files" && !d.isUpdating:
		keys = fmt.Sprintf("type: files, format: json, path: %q", tableOf(q))
		return keys, filesSink{storage.Sub(d.store, "out/"+q.Name)}
	case kind == "deletion vectors" && d.isUpdating:
		keys = ", deletion_vectors: true"
	}
	return fmt.Sprintf("type: delta, path: %q, properties: {delta.checkpointInterval: 7}%s", tableOf(q), keys),
		tableSink(tableOf(q))
}

// withServers returns a context in which a process reaches the models of databases and of Kafka.
func (d *drawnWorld) withServers(ctx context.Context, a *actor) context.Context {
	ctx = database.WithServer(ctx, func(table string) database.Server {
		at := slices.IndexFunc(d.outputs, func(o *drawnOutput) bool { return o.query.Name == table })
		return connection{d.outputs[at].sink.(*databaseSink), a}
	})
	return kafkaclient.WithOption(ctx, kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		return d.broker().dial(ctx, a, network, address)
	}))
}

type tableSink string

func (location tableSink) lines(ctx context.Context) (lines []string, _ error) {
	opened, err := table.Open(ctx, string(location), silent)
	if err != nil {
		return nil, err
	}
	if snapshot, err := opened.Log().Refresh(ctx); err != nil || !snapshot.Exists() {
		return nil, err
	}
	scan, err := opened.Scan(ctx, table.ScanOptions{Columns: []string{"line"}})
	if err != nil {
		return nil, err
	}
	for batch, err := range scan.Batches(ctx) {
		if err != nil {
			return nil, err
		}
		lines = appendLines(lines, batch)
	}
	return lines, nil
}

type filesSink struct{ folder storage.Store }

func (s filesSink) lines(ctx context.Context) (lines []string, _ error) {
	for file, err := range s.folder.List(ctx, "", "") {
		if err != nil {
			return nil, err
		}
		if strings.ContainsAny(file.Name[:1], "_.") {
			continue
		}
		content, _ := s.folder.Read(ctx, file.Name)
		for text := range bytes.Lines(content) {
			var row struct{ Line string }
			if err := json.Unmarshal(text, &row); err != nil {
				return nil, err
			}
			lines = append(lines, row.Line)
		}
	}
	return lines, nil
}

// ownSink is a database behind a user's own sink. It stores the last batch's number with the rows, in one
// transaction, which meets the faults that any write does.
type ownSink struct {
	*scheduler
	name            string
	rows, lastBatch []string
	last            int64
}

func (s *ownSink) lines(context.Context) ([]string, error) { return s.rows, nil }

func (s *ownSink) openFor(a *actor) stream.OpenSink {
	deliver := func(ctx context.Context, batch int64, rows arrow.Table) error {
		var lines []string
		for batches := array.NewTableReader(rows, 0); batches.Next(); {
			lines = appendLines(lines, batches.RecordBatch())
		}
		return a.request(ctx, "deliver", s.name, true, func(context.Context) error {
			s.apply(batch, lines)
			return nil
		})
	}
	return func(context.Context, map[string]string) (stream.Sink, error) { return deliver, nil }
}

func (s *ownSink) apply(batch int64, lines []string) {
	if batch == s.last && !slices.Equal(lines, s.lastBatch) {
		s.must(fmt.Errorf("%s gets batch %d again, with other rows", s.name, batch))
	}
	if batch > s.last {
		s.last, s.lastBatch, s.rows = batch, lines, append(s.rows, lines...)
	}
}

func appendLines(lines []string, batch arrow.RecordBatch) []string {
	column := batch.Column(batch.Schema().FieldIndices("line")[0])
	for row := range column.Len() {
		lines = append(lines, strings.Clone(column.ValueStr(row)))
	}
	return lines
}

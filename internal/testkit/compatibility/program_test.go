package compatibility_test

// This program is written against the released names, and has run against the released code.
// An edit that it needs in order to pass is one that every user's program would need too.

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/compaction"
	"lakehouse.example/ingest/sinks"
	"lakehouse.example/ingest/stream"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

const job = `name: totals
source: {type: files, path: in, format: json, schema: "k STRING, v BIGINT"}
query: SELECT k, sum(v) AS total FROM source GROUP BY k
output_mode: update
checkpoint: progress
sink: {type: delta, path: out}
`

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func Example_job() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "job"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "job.yaml")
	check(os.WriteFile(path, []byte(job), 0o644))
	check(os.Mkdir(filepath.Join(dir, "in"), 0o755))
	records := `{"k": "a", "v": 1}` + "\n" + `{"k": "a", "v": 2}` + "\n{broken\n"
	check(os.WriteFile(filepath.Join(dir, "in", "0.json"), []byte(records), 0o644))

	review := must(stream.Check(ctx, path, nil))
	fmt.Println("columns:", review.Columns[0].Name, review.Columns[1].Name, review.Columns[1].Type)

	loaded := must(stream.Load(path))
	report := func(p stream.Progress) {
		fmt.Println("batch:", p.Name, p.BatchID, p.NumInputRows, p.Rows.Malformed, p.Sink.NumOutputRows)
	}
	check(loaded.Run(ctx, stream.RunOptions{AvailableNow: true, Observer: stream.Observer{Batch: report}}))
	status := must(loaded.Status(ctx, nil))
	fmt.Println("status:", status.Name, status.BatchID, status.Rows.Read, status.State[0].NumRowsTotal)
	printRows(ctx, filepath.Join(dir, "out"), "")

	progress := must(checkpoint.Open(ctx, filepath.Join(dir, "progress"), loaded.Name()))
	fmt.Println("next batch:", must(progress.NextID(ctx)))
	check(loaded.Reset(ctx, stream.ResetOptions{TruncateOutput: true}))
	fmt.Println("generation:", must(progress.Latest(ctx)).Generation)
	printRows(ctx, filepath.Join(dir, "out"), "")
	// Output:
	// columns: k total BIGINT
	// batch: totals 0 3 1 1
	// status: totals 0 3 1
	// rows: [a=3]
	// next batch: 1
	// generation: 2
	// rows: []
}

func Example_table() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "table"))
	defer os.RemoveAll(dir)
	columns := arrow.NewSchema([]arrow.Field{
		{Name: "k", Type: arrow.BinaryTypes.String, Nullable: true},
		{Name: "total", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	}, nil)
	rows := func(text string) arrow.RecordBatch {
		batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, columns, strings.NewReader(text))
		return must(batch, err)
	}
	location := filepath.Join(dir, "out")

	sink := must(sinks.Open(ctx, sinks.Config{
		Job: "mine", Type: "delta", Path: location, Staging: filepath.Join(dir, "staged"),
		Schema: columns, Zone: time.UTC, Log: slog.New(slog.DiscardHandler),
	}))
	defer sink.Close(ctx)
	mark := sinks.Mark{Generation: 1, Batch: 0, Attempt: 7}
	stager := must(sink.Stage(ctx, mark, sinks.Append))
	check(stager.Write(ctx, rows(`[{"k": "a", "total": 1}]`)))
	staged := must(stager.Finish(ctx))
	for range 2 {
		must(sink.Publish(ctx, sinks.Mark{}, mark, staged))
	}
	printRows(ctx, location, "")

	writer := must(must(table.Open(ctx, location, nil)).NewWriter(ctx, columns, table.WriteOptions{}))
	must(writer.Write(ctx, table.Change{Mode: table.Append}, rows(`[{"k": "b", "total": 2}]`)))

	log := must(txlog.Open(ctx, location, nil))
	merged := must(compaction.Optimize(ctx, log, compaction.Options{}))
	head := must(log.Refresh(ctx))
	fmt.Println("files:", merged.FilesRemoved, merged.FilesAdded, head.FileCount())
	fmt.Println("mark:", head.Mark("mine") == txlog.Mark{Generation: 1, Batch: 0, Attempt: 7})
	printRows(ctx, location, "total > 1")
	// Output:
	// rows: [a=1]
	// files: 2 1 1
	// mark: true
	// rows: [b=2]
}

func printRows(ctx context.Context, location, where string) {
	scan := must(must(table.Open(ctx, location, nil)).Scan(ctx, table.ScanOptions{Where: where}))
	var rows []string
	for batch, err := range scan.Batches(ctx) {
		check(err)
		for i := range int(batch.NumRows()) {
			rows = append(rows, batch.Column(0).ValueStr(i)+"="+batch.Column(1).ValueStr(i))
		}
	}
	fmt.Println("rows:", rows)
}

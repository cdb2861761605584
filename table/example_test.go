package table_test

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

var salesSchema = arrow.NewSchema([]arrow.Field{
	{Name: "store", Type: arrow.BinaryTypes.String},
	{Name: "orders", Type: arrow.PrimitiveTypes.Int64},
}, nil)

func salesRows(text string) arrow.RecordBatch {
	rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, salesSchema, strings.NewReader(text))
	check(err)
	return rows
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// This creates a table, merges a row into it by key, and reads both versions.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "sales")
	check(err)
	defer os.RemoveAll(dir)

	sales, err := table.Open(ctx, dir, nil)
	check(err)
	writer, err := sales.NewWriter(ctx, salesSchema, table.WriteOptions{Key: []string{"store"}})
	check(err)
	first, err := writer.Write(ctx, table.Change{},
		salesRows(`[{"store": "Oslo", "orders": 2}, {"store": "Lima", "orders": 7}]`))
	check(err)
	second, err := writer.Write(ctx, table.Change{Mode: table.Merge}, salesRows(`[{"store": "Oslo", "orders": 3}]`))
	check(err)

	for _, snapshot := range []*txlog.Snapshot{first, second} {
		scan, err := sales.Scan(ctx,
			table.ScanOptions{Snapshot: snapshot, Columns: []string{"orders"}, Where: "store = 'Oslo'"})
		check(err)
		for rows, err := range scan.Batches(ctx) {
			check(err)
			fmt.Println("version", snapshot.Version(), rows.Column(0))
		}
	}
	// Output:
	// version 0 [2]
	// version 1 [3]
}

// A program that stores what Stage returns can publish it after a crash, and the rows appear once.
func ExampleWriter_Publish() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "sales")
	check(err)
	defer os.RemoveAll(dir)

	sales, err := table.Open(ctx, dir, nil)
	check(err)
	writer, err := sales.NewWriter(ctx, salesSchema, table.WriteOptions{})
	check(err)
	batch, err := writer.Begin(ctx,
		table.Change{Stream: "orders", Mark: txlog.Mark{Generation: 1, Batch: 0, Attempt: 1}})
	check(err)
	check(batch.Write(ctx, salesRows(`[{"store": "Oslo", "orders": 2}]`)))
	staged, err := batch.Stage(ctx)
	check(err)

	for range 2 {
		after, err := writer.Publish(ctx, staged, nil)
		check(err)
		fmt.Println("version", after.Version(), "has", after.FileCount(), "file")
	}
	// Output:
	// version 0 has 1 file
	// version 0 has 1 file
}

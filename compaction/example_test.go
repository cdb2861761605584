package compaction_test

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakehouse.example/ingest/compaction"
	"lakehouse.example/ingest/table"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// This compacts a table after each of twelve small commits, merges what is left, and deletes the old files.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "readings")
	check(err)
	defer os.RemoveAll(dir)

	readings, err := table.Open(ctx, dir, nil)
	check(err)
	columns := arrow.NewSchema([]arrow.Field{{Name: "value", Type: arrow.PrimitiveTypes.Int64}}, nil)
	writer, err := readings.NewWriter(ctx, columns, table.WriteOptions{})
	check(err)
	rows := array.NewRecordBuilder(memory.DefaultAllocator, columns)
	for value := range int64(12) {
		rows.Field(0).(*array.Int64Builder).Append(value)
		_, err = writer.Write(ctx, table.Change{}, rows.NewRecordBatch())
		check(err)
		_, err = compaction.Compact(ctx, readings.Log(), compaction.Options{})
		check(err)
	}
	fmt.Println("compacted:", readings.Log().Head().FileCount())

	_, err = compaction.Optimize(ctx, readings.Log(), compaction.Options{})
	check(err)
	fmt.Println("optimized:", readings.Log().Head().FileCount())

	// Nobody reads the older versions here, so none need be kept.
	vacuumed, err := compaction.Vacuum(ctx, readings.Log(),
		compaction.VacuumOptions{Retention: new(time.Duration(0)), Force: true})
	check(err)
	fmt.Println("deleted:", len(vacuumed.Files))
	// Output:
	// compacted: 3
	// optimized: 1
	// deleted: 13
}

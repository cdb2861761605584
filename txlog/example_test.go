package txlog_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"lakehouse.example/ingest/txlog"
)

// This creates a table for a Parquet file that exists already, and then shows two writers removing it at once.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "sales")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	sales, err := txlog.Open(ctx, dir, nil)
	if err != nil {
		panic(err)
	}
	monday := &txlog.Add{Path: "monday.parquet", Size: 1024}
	created, err := sales.Commit(ctx, sales.Head(), txlog.Transaction{
		Operation: "CREATE TABLE",
		Protocol:  &txlog.Protocol{MinReaderVersion: 1, MinWriterVersion: 2},
		Metadata: &txlog.Metadata{
			ID:           "5fba94ed-9794-4965-ba6e-6ee3c0d22af9",
			SchemaString: `{"type":"struct","fields":[{"name":"amount","type":"long","nullable":true,"metadata":{}}]}`,
		},
		Add: []*txlog.Add{monday},
	})
	if err != nil {
		panic(err)
	}
	for file := range created.Files() {
		fmt.Println("version", created.Version(), "has", file.Path)
	}

	for range 2 {
		_, err = sales.Commit(ctx, created, txlog.Transaction{Operation: "DELETE", Remove: []*txlog.Add{monday}})
		fmt.Println("conflict:", errors.Is(err, txlog.ErrConflict))
	}
	for commit, err := range sales.History(ctx) {
		if err != nil {
			panic(err)
		}
		fmt.Println(commit.Version, commit.Operation())
	}
	// Output:
	// version 0 has monday.parquet
	// conflict: false
	// conflict: true
	// 1 DELETE
	// 0 CREATE TABLE
}

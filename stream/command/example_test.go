package command_test

import (
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakehouse.example/ingest/stream"
	"lakehouse.example/ingest/stream/command"
)

// A build of ingest whose jobs can call is_even.
func ExampleMain() {
	isEven := stream.Function{
		Params: "n BIGINT", Returns: "BOOLEAN",
		Call: func(args arrow.RecordBatch, out array.Builder) error {
			for _, n := range args.Column(0).(*array.Int64).Int64Values() {
				out.(*array.BooleanBuilder).Append(n%2 == 0)
			}
			return nil
		},
	}
	os.Args = []string{"ingest", "test", "testdata/is_even.yaml"}
	command.Main(stream.Extensions{Functions: map[string]stream.Function{"is_even": isEven}})
	// Output: ok   odd numbers are dropped
}

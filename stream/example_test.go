package stream_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakehouse.example/ingest/stream"
)

// clicks is a source with one click in each batch. Its position is how many it has given.
type clicks []string

func (clicks) Schema() *arrow.Schema {
	return arrow.NewSchema([]arrow.Field{
		{Name: "visitor", Type: arrow.BinaryTypes.String},
		{Name: "ts", Type: arrow.FixedWidthTypes.Timestamp_us},
	}, nil)
}

func (c clicks) Read(_ context.Context, after string, emit func(arrow.RecordBatch) error) (string, error) {
	given, _ := strconv.Atoi(after)
	if given == len(c) {
		return after, nil
	}
	rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, c.Schema(), strings.NewReader("["+c[given]+"]"))
	if err != nil {
		return "", stream.Permanent(err)
	}
	return strconv.Itoa(given + 1), emit(rows)
}

func (clicks) Close() error { return nil }

func openClicks(context.Context, map[string]string) (stream.Source, error) {
	return clicks{
		`{"visitor": "ann", "ts": "2025-01-01T10:00:00Z"}`,
		`{"visitor": "ann", "ts": "2025-01-01T10:04:00Z"}`,
		`{"visitor": "bo", "ts": "2025-01-01T10:20:00Z"}`,
	}, nil
}

// openPrinter is a sink that prints its rows as JSON.
func openPrinter(context.Context, map[string]string) (stream.Sink, error) {
	return func(_ context.Context, _ int64, rows arrow.Table) error {
		for reader := array.NewTableReader(rows, 0); reader.Next(); {
			if err := array.RecordToJSON(reader.RecordBatch(), os.Stdout); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// printQuery runs a query over the clicks to their end.
func printQuery(added stream.Extensions, query string, views ...stream.ViewDefinition) error {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	added.Sources = map[string]stream.OpenSource{"clicks": openClicks}
	added.Sinks = map[string]stream.OpenSink{"printer": openPrinter}
	job, err := added.Define(stream.Definition{
		Name: "example", Checkpoint: folder, Views: views,
		Sources: []stream.SourceDefinition{
			{Name: "clicks", Type: "go", EventTime: "ts", Options: stream.Options{"function": "clicks"}},
		},
		Outputs: []stream.OutputDefinition{
			{Name: "out", Query: query, Sink: "go", Options: stream.Options{"function": "printer"}},
		},
	})
	if err != nil {
		return err
	}
	options := stream.RunOptions{AvailableNow: true, Finalize: true, Log: slog.New(slog.DiscardHandler)}
	return job.Run(context.Background(), options)
}

// A job built in code, from a source of the program's own into a sink of its own.
func ExampleExtensions_Define() {
	if err := printQuery(stream.Extensions{}, "SELECT visitor FROM clicks WHERE minute(ts) > 0"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"visitor":"ann"}
	// {"visitor":"bo"}
}

func ExampleSource() {
	const query = "SELECT count(*) AS n FROM clicks GROUP BY window(ts, '1 day')"
	if err := printQuery(stream.Extensions{}, query); err != nil {
		log.Fatal(err)
	}
	// Output: {"n":3}
}

func ExampleSink() {
	var written int64 = -1
	var sink stream.Sink = func(_ context.Context, batch int64, rows arrow.Table) error {
		// A batch may come twice. A real sink stores this number with the rows.
		if batch > written {
			written = batch
			fmt.Println("batch", batch, "has", rows.NumRows(), "row")
		}
		return nil
	}
	folder, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(folder)
	job, err := stream.Extensions{
		Sources: map[string]stream.OpenSource{"clicks": openClicks},
		Sinks: map[string]stream.OpenSink{
			"mine": func(context.Context, map[string]string) (stream.Sink, error) { return sink, nil },
		},
	}.Define(stream.Definition{
		Name: "example", Checkpoint: folder,
		Sources: []stream.SourceDefinition{{Name: "clicks", Type: "go", Options: stream.Options{"function": "clicks"}}},
		Outputs: []stream.OutputDefinition{{Name: "out", Sink: "go", Options: stream.Options{"function": "mine"}}},
	})
	if err == nil {
		err = job.Run(context.Background(), stream.RunOptions{AvailableNow: true})
	}
	fmt.Println(err)
	// Output:
	// batch 0 has 1 row
	// batch 1 has 1 row
	// batch 2 has 1 row
	// <nil>
}

func ExampleFunction() {
	shout := stream.Function{
		Params: "text STRING", Returns: "STRING",
		Call: func(args arrow.RecordBatch, out array.Builder) error {
			texts := args.Column(0).(*array.String)
			for i := range texts.Len() {
				out.(*array.StringBuilder).Append(strings.ToUpper(texts.Value(i)) + "!")
			}
			return nil
		},
	}
	added := stream.Extensions{Functions: map[string]stream.Function{"shout": shout}}
	if err := printQuery(added, "SELECT shout(visitor) AS name FROM clicks"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"name":"ANN!"}
	// {"name":"ANN!"}
	// {"name":"BO!"}
}

func ExampleAccumulator() {
	longest := stream.Accumulator[string]{
		Params: "text STRING", Returns: "STRING",
		Add: func(state *string, args arrow.RecordBatch, row int) {
			if text := args.Column(0).(*array.String).Value(row); len(text) > len(*state) {
				*state = text
			}
		},
		Merge: func(state *string, other string) {
			if len(other) > len(*state) {
				*state = other
			}
		},
		Result: func(state string, out array.Builder) error {
			out.(*array.StringBuilder).Append(state)
			return nil
		},
	}
	added := stream.Extensions{Aggregates: map[string]stream.Aggregate{"longest": longest}}
	const query = "SELECT longest(visitor) AS name FROM clicks GROUP BY window(ts, '1 hour')"
	if err := printQuery(added, query); err != nil {
		log.Fatal(err)
	}
	// Output: {"name":"ann"}
}

// Each visitor's clicks are counted, until five minutes pass without one.
func ExampleKeyed() {
	type visit struct {
		Clicks int64
		Ends   time.Time
	}
	visits := stream.Keyed[visit]{
		Columns: "clicks BIGINT",
		OnRows: func(key *stream.Key[visit], rows arrow.RecordBatch) error {
			if key.State == nil {
				key.State = &visit{}
			}
			times := rows.Column(1).(*array.Timestamp)
			key.CancelTimer(key.State.Ends)
			key.State.Clicks += rows.NumRows()
			key.State.Ends = times.Value(times.Len() - 1).ToTime(arrow.Microsecond).Add(5 * time.Minute)
			key.SetTimer(key.State.Ends)
			return nil
		},
		OnTimer: func(key *stream.Key[visit], _ time.Time) error {
			key.Out().Field(0).(*array.Int64Builder).Append(key.State.Clicks)
			key.State = nil
			return nil
		},
	}
	added := stream.Extensions{Processors: map[string]stream.Processor{"count_visits": visits}}
	view := stream.ViewDefinition{
		Name: "visits", Query: "SELECT visitor, ts FROM clicks", Processor: "count_visits", Key: []string{"visitor"},
	}
	if err := printQuery(added, "SELECT * FROM visits", view); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"clicks":2,"visitor":"ann"}
	// {"clicks":1,"visitor":"bo"}
}

func ExampleErrPermanent() {
	switch err := printQuery(stream.Extensions{}, "SELECT visiter FROM clicks"); {
	case errors.Is(err, stream.ErrTakenOver):
		fmt.Println("another run has the job")
	case errors.Is(err, stream.ErrPermanent):
		fmt.Println("this needs a person")
	case err != nil:
		fmt.Println("this may pass")
	}
	// Output: this needs a person
}

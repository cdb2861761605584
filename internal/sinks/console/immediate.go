package console

import (
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/storage"
)

// printer is a stager that prints each of its writes as a table of its own. What it stages is empty.
type printer struct {
	sink.Stager
	config sink.Config
	mark   sink.Mark
}

func (p printer) Write(ctx context.Context, rows arrow.RecordBatch) error {
	own := &console{Config: p.config}
	own.Staging = storage.NewMemory()
	stager, err := own.Stage(ctx, p.mark, sink.Append)
	if err == nil {
		err = stager.Write(ctx, rows)
	}
	var table json.RawMessage
	if err == nil {
		table, err = stager.Finish(ctx)
	}
	if err == nil {
		_, err = own.Publish(ctx, sink.Mark{}, p.mark, table)
	}
	return err
}

package delta

import (
	"context"
	"fmt"
	"strings"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

func (d *deltaSink) Backfill(ctx context.Context, span sink.Span) (sink.Replacement, error) {
	where, err := condition(d.columns, span)
	if err != nil {
		return nil, err
	}
	began, err := d.log.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	fingerprints := &fingerprinter{log: d.log, span: span}
	before, err := fingerprints.of(ctx, began)
	if err != nil {
		return nil, err
	}
	approve := func(base *txlog.Snapshot) error {
		if err := sink.CheckNoReset(began.Mark(d.job), base.Mark(d.job)); err != nil {
			return err
		}
		now, err := fingerprints.of(ctx, base)
		if err == nil && now != before {
			return sink.ErrSpanChanged
		}
		return err
	}
	batch, err := d.writer.Begin(ctx, table.Change{Mode: table.Replace, Where: where})
	if err != nil {
		return nil, err
	}
	return &replacement{Batch: batch, writer: d.writer, approve: approve}, nil
}

// condition returns a span as SQL, which the table's history then shows.
func condition(columns []schema.Field, span sink.Span) (string, error) {
	t := schema.StructOf(columns...)
	names := make([]string, len(span.Column))
	for i, name := range span.Column {
		place := schema.Index(t.Fields, name)
		if place < 0 {
			return "", failure.Permanentf("the output has no column %s", strings.Join(span.Column, "."))
		}
		t, names[i] = t.Fields[place].Type, "`"+strings.ReplaceAll(name, "`", "``")+"`"
	}
	ends := column.New(t)
	ends.AppendInt(span.From)
	ends.AppendInt(span.To)
	name := strings.Join(names, ".")
	from := deltaschema.PartitionValue(ends, 0)
	to := deltaschema.PartitionValue(ends, 1)
	return fmt.Sprintf("%[1]s >= %[2]s '%[3]s' AND %[1]s < %[2]s '%[4]s'", name, t, from, to), nil
}

type replacement struct {
	*table.Batch
	writer  *table.Writer
	approve func(*txlog.Snapshot) error
	// offered is set once a commit may hold the files.
	offered bool
}

func (r *replacement) Commit(ctx context.Context) error {
	staged, err := r.Stage(ctx)
	if err != nil {
		return err
	}
	r.offered = true
	_, err = r.writer.Publish(ctx, staged, r.approve)
	return err
}

func (r *replacement) Abort(ctx context.Context) {
	if !r.offered {
		r.Batch.Abort(ctx)
	}
}

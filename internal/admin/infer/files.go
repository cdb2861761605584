package infer

import (
	"context"
	"fmt"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

// Files completes the settings of a files source whose format is given, for a query that has no job file.
// The columns of CSV without a header get Spark's names.
func Files(ctx context.Context, settings spec.Source) (spec.Source, error) {
	d := &draft{Request: Request{Source: settings}}
	if err := d.findFormat(ctx); err != nil {
		return settings, err
	}
	if d.Source.Type != settings.Type {
		return settings, failure.Permanentf("this is a Delta table, whose files also hold rows that are gone; " +
			"read it as delta.`PATH`")
	}
	if err := d.findSchema(ctx); err != nil || d.Source.Header == nil || *d.Source.Header {
		return d.Source, err
	}
	fields, err := sql.ParseSchema(d.Source.Schema)
	for i := range min(len(d.columns), len(fields)) {
		fields[i].Name = fmt.Sprint("_c", i)
	}
	d.Source.Schema = schema.DDL(fields)
	return d.Source, err
}

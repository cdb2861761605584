package sourcetest

import (
	"context"
	"errors"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/schema"
)

// Part is some of a source's columns, as DDL, and how many records are malformed for a job that reads only those.
type Part struct {
	Columns   string
	Malformed int
}

// Narrows reads a new job's first batch with all the columns, and narrows each block to each part.
// Every part, and the whole after them, must be as a job that wants only its columns reads it.
func (d *Driver) Narrows(all Part, parts ...Part) {
	d.t.Helper()
	together := d.reading(all)
	for _, part := range parts {
		together.parts = append(together.parts, d.fieldsOf(part))
	}
	whole := together.Next()
	d.checkPart(all, whole)
	for i, part := range parts {
		d.checkPart(part, whole.narrowed[i])
	}
}

func (d *Driver) fieldsOf(part Part) []schema.Field {
	if part.Columns == "" {
		return []schema.Field{}
	}
	fields, err := sql.ParseSchema(part.Columns)
	if err != nil {
		d.t.Fatal(err)
	}
	return fields
}

func (d *Driver) reading(part Part) *Driver {
	job := New(d.t, d.open, d.Settings)
	job.Zone, job.Bounded, job.exactly = d.Zone, true, d.fieldsOf(part)
	return job
}

func (d *Driver) checkPart(part Part, got Batch) {
	d.t.Helper()
	want := d.reading(part).Next()
	if want.Read == 0 || len(want.Rejects) != part.Malformed {
		d.t.Errorf("(%s): of %d records, want %d malformed: %v", part.Columns, want.Read, part.Malformed,
			want.Rejects[:min(5, len(want.Rejects))])
	}
	if diff := cmp.Diff(outcomeOf(want), outcomeOf(got)); diff != "" {
		d.t.Errorf("(%s) (-alone +narrowed):\n%.2000s", part.Columns, diff)
	}
}

// outcome leaves out the bytes of rejects, which for typed input show all the columns that were read.
type outcome struct {
	Rows             []string
	Rejects          []Reject
	Read, Tombstones int
}

func outcomeOf(b Batch) outcome {
	o := outcome{Rows: b.Rows, Read: b.Read, Tombstones: b.Tombstones}
	for _, reject := range b.Rejects {
		o.Rejects = append(o.Rejects, Reject{Position: reject.Position, Detail: reject.Detail})
	}
	return o
}

// narrow looks at no block until it has them all, since they must be valid together.
func (d *Driver) narrow(ctx context.Context, reader source.Reader) ([]Batch, error) {
	narrower, ok := reader.(source.Narrower)
	if !ok && len(d.parts) > 0 {
		return nil, errors.New("the reader is no source.Narrower")
	}
	var blocks []*source.Block
	for _, wanted := range d.parts {
		block, err := narrower.Narrow(ctx, wanted)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	batches := make([]Batch, len(blocks))
	for i, block := range blocks {
		d.collect(reader, d.parts[i], block, &batches[i])
	}
	return batches, nil
}

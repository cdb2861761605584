package delta

import (
	"context"
	"slices"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltachange"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

func (d *deltaSink) Count(ctx context.Context, span sink.Span, sum string) (c sink.Contents, err error) {
	head, err := d.log.Refresh(ctx)
	if err != nil || !head.Exists() {
		return c, err
	}
	folder, err := datafile.FolderOf(ctx, d.log, head)
	if err != nil {
		return c, err
	}
	files := slices.Collect(head.Files())
	if c.Total, err = deltachange.Rows(ctx, folder, files); err != nil {
		return c, err
	}
	rows, isDated := findRows(folder, span)
	switch {
	case !isDated:
		c.Undated = c.Total
		return c, nil
	case len(span.Column) == 0:
		c.Rows = c.Total
	default:
		if err := rows.count(ctx, files, sum, &c); err != nil {
			return c, err
		}
	}
	err = d.countEdits(ctx, head.Version(), rows, &c)
	return c, err
}

// spanRows finds the rows of a span in a table's files. A span with no column holds them all.
type spanRows struct {
	sink.Span
	folder *datafile.Folder
	// path is the index of the span's column, then of any field in it.
	path     []int
	bounds   *column.Vector
	extentOf deltaschema.ExtentFunc
}

// findRows reports false if the table lacks the span's column.
func findRows(folder *datafile.Folder, span sink.Span) (*spanRows, bool) {
	r := &spanRows{Span: span, folder: folder}
	if len(span.Column) == 0 {
		return r, true
	}
	t := schema.StructOf(folder.Fields...)
	for _, name := range span.Column {
		index := schema.Index(t.Fields, name)
		if index < 0 {
			return nil, false
		}
		r.path, t = append(r.path, index), t.Fields[index].Type
	}
	r.bounds, r.extentOf = column.New(t), folder.ExtentOf(r.path)
	r.bounds.AppendInt(span.From)
	r.bounds.AppendInt(span.To - 1)
	return r, true
}

func (r *spanRows) mayHold(file *txlog.Add) bool {
	return r.path == nil || r.extentOf(file.PartitionValues, file.Stats).Overlaps(r.bounds, 0, 1)
}

// locate tests a row of the span's column.
func (r *spanRows) locate(v *column.Vector, row int) (isDated, isWithin bool) {
	for _, index := range r.path[1:] {
		if v.IsNull(row) {
			return false, false
		}
		v = v.Children[index]
	}
	if v.IsNull(row) {
		return false, false
	}
	return true, v.Ints[row] >= r.From && v.Ints[row] < r.To
}

func (r *spanRows) count(ctx context.Context, files []*txlog.Add, sum string, c *sink.Contents) error {
	wanted := []schema.Field{r.folder.Fields[r.path[0]]}
	index := schema.Index(r.folder.Fields, sum)
	c.HasSum = index >= 0 && r.folder.Fields[index].Type.Kind.IsIntegral()
	if c.HasSum {
		wanted = append(wanted, r.folder.Fields[index])
	}
	files = slices.DeleteFunc(files, func(file *txlog.Add) bool {
		return !r.mayHold(file) && !r.extentOf(file.PartitionValues, file.Stats).MayHaveNull
	})
	for chunk, err := range r.folder.Read(ctx, wanted, files...) {
		if err != nil {
			return err
		}
		for row := range chunk.Rows {
			isDated, isWithin := r.locate(chunk.Columns[0], row)
			if !isDated {
				c.Undated++
			}
			if !isWithin {
				continue
			}
			c.Rows++
			if c.HasSum && !chunk.Columns[1].IsNull(row) {
				c.Sum += chunk.Columns[1].Ints[row]
			}
		}
	}
	return nil
}

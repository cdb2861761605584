package database

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// deleteTimeout is for finding a span's rows, which may take a scan of the table.
const deleteTimeout = time.Hour

// replacement stages on the local disk, since the running job prunes the checkpoint's staged files.
type replacement struct {
	*stager
	span   *Span
	folder string
	// began is the job's mark at the start.
	began sink.Mark
	// asked is span as the caller gave it, and rowsBefore counts its rows at the start.
	asked      sink.Span
	rowsBefore int64
}

func (d *database) Backfill(ctx context.Context, span sink.Span) (sink.Replacement, error) {
	resolved, err := d.resolve(span)
	if err != nil {
		return nil, err
	}
	state, err := d.Inspect(ctx, nil)
	if err != nil {
		return nil, err
	}
	before, err := d.Count(ctx, span, "")
	if err != nil {
		return nil, err
	}
	r := &replacement{span: resolved, began: state.Mark, asked: span, rowsBefore: before.Rows}
	if r.folder, err = os.MkdirTemp("", "ingest-backfill"); err != nil {
		return nil, err
	}
	store, err := storage.Open(ctx, r.folder)
	if err == nil {
		r.stager, err = d.newStager(ctx, store, sink.Mark{}, sink.Replace)
	}
	if err != nil {
		os.RemoveAll(r.folder)
		return nil, err
	}
	return r, nil
}

func (d *database) Count(ctx context.Context, span sink.Span, sum string) (contents sink.Contents, err error) {
	err = d.transact(ctx, deleteTimeout, func(ctx context.Context, tx Tx) error {
		table, err := d.describe(ctx, tx)
		if err == nil {
			contents, err = d.countIn(ctx, tx, table, span, sum)
		}
		return err
	})
	return contents, err
}

func (d *database) countIn(
	ctx context.Context, tx Tx, table *Table, span sink.Span, sum string,
) (contents sink.Contents, err error) {
	if !table.Exists {
		return contents, nil
	}
	var resolved *Span
	isDated := false
	if len(span.Column) > 0 {
		_, isDated = findColumn(table.Columns, span.Column[0])
	}
	if isDated {
		if resolved, err = d.resolve(span); err != nil {
			return contents, err
		}
	}
	summed, hasSum := findColumn(table.Columns, sum)
	if !hasSum {
		summed.Name = ""
	}
	contents, err = tx.Count(ctx, resolved, summed.Name)
	contents.HasSum = hasSum
	if len(span.Column) > 0 && !isDated {
		contents = sink.Contents{Total: contents.Total, Undated: contents.Total}
	}
	return contents, err
}

// resolve spells a span's names as the table does, and its bounds as text.
func (d *database) resolve(span sink.Span) (*Span, error) {
	var path []string
	t := schema.StructOf(d.Columns...)
	for _, name := range span.Column {
		at := schema.Index(t.Fields, name)
		if at < 0 {
			return nil, failure.Permanentf("the output has no column %s", strings.Join(span.Column, "."))
		}
		path, t = append(path, t.Fields[at].Name), t.Fields[at].Type
	}
	if t.Kind != schema.Date && t.Kind != schema.Timestamp && t.Kind != schema.TimestampNTZ {
		return nil, failure.Permanentf("%s is %s, not a time", strings.Join(path, "."), t)
	}
	if c, found := findColumn(d.known.Load().Columns, path[0]); found {
		path[0] = c.Name
	}
	bounds := column.New(t)
	bounds.AppendInt(span.From)
	bounds.AppendInt(span.To)
	text := func(row int) string { return strings.Trim(string(render.AppendJSON(nil, bounds, row)), `"`) }
	return &Span{Column: path[0], Path: path[1:], From: text(0), To: text(1)}, nil
}

func (r *replacement) Commit(ctx context.Context) error {
	defer r.Abort(ctx)
	b, err := r.seal()
	if err != nil {
		return err
	}
	return r.transact(ctx, deleteTimeout+timeFor(b.Rows), func(ctx context.Context, tx Tx) error {
		table, err := r.lock(ctx, tx)
		if err != nil {
			return err
		}
		marks, err := marksOf(ctx, tx, table)
		if err = cmp.Or(err, sink.CheckNoReset(r.began, marks[r.Job])); err != nil {
			return err
		}
		now, err := r.countIn(ctx, tx, table, r.asked, "")
		if err != nil {
			return err
		}
		if now.Rows != r.rowsBefore {
			return sink.ErrSpanChanged
		}
		if err := r.apply(ctx, tx, table, change{batch: b, store: r.store, span: r.span}); err != nil {
			return err
		}
		return tx.Commit(ctx)
	})
}

func (r *replacement) Abort(ctx context.Context) {
	r.stager.Abort(ctx)
	os.RemoveAll(r.folder)
}

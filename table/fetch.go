package table

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// Fetch lends take the rows that the table now holds for some keys, in any order. Both have the
// writer's schema, but only the key's columns of keys count. A column that the table lacks is null.
func (w *Writer) Fetch(ctx context.Context, keys arrow.RecordBatch, take func(arrow.RecordBatch) error) error {
	if len(w.options.Key) == 0 {
		return failure.Settingf("key", "fetching rows needs a key")
	}
	latest, err := w.log.Refresh(ctx)
	if err != nil || !latest.Exists() {
		return err
	}
	to, _, err := w.prepare(ctx)
	if err != nil {
		return err
	}
	wanted, err := w.keysOf(to, keys)
	if err != nil {
		return err
	}
	set := w.newKeySet(to)
	set.add(wanted, int(keys.NumRows()))
	set.seal()
	var candidates []*txlog.Add
	for file := range latest.Files() {
		if set.mayMatch(file) {
			candidates = append(candidates, file)
		}
	}
	found, err := findAll(ctx, to.folder, set, candidates)
	if err != nil {
		return err
	}
	indexes, err := indexesOf(schema.Names(w.fields), to.folder.Fields, "the table")
	if err != nil {
		return err
	}
	stored := deltaschema.Pick(to.folder.Fields, indexes)
	output := schema.ToArrow(w.fields)
	return readFound(ctx, to.folder, found, stored, func(chunk datafile.Chunk) error {
		columns, err := narrow(w.fields, stored, chunk.Columns)
		if err != nil {
			return err
		}
		return take(column.ToRecord(output, columns, chunk.Rows))
	})
}

// narrow undoes conform.
func narrow(wanted, stored []schema.Field, vectors []*column.Vector) (narrowed []*column.Vector, err error) {
	for _, field := range wanted {
		v := *vectors[schema.Index(stored, field.Name)]
		switch {
		case field.Type.Kind == schema.Null:
			rows := v.Len
			v = *column.New(field.Type)
			v.AppendNulls(rows)
		case field.Type.Kind.IsNested():
			v.Children, err = narrow(field.Type.Fields, v.Type.Fields, v.Children)
		case !field.Type.Equal(v.Type):
			v, err = cast(v, field)
		}
		if err != nil {
			return nil, err
		}
		v.Type = field.Type
		narrowed = append(narrowed, &v)
	}
	return narrowed, nil
}

func cast(v column.Vector, to schema.Field) (column.Vector, error) {
	node, err := bind("stored", []schema.Field{{Name: "stored", Type: v.Type}}, time.UTC, to.Type)
	if err != nil {
		return v, err
	}
	results, failed := expr.Compile(node).Eval(expr.Input{Columns: []*column.Vector{&v}, Rows: v.Len})
	if len(failed) > 0 {
		return v, failure.Permanentf(
			"a row that must be read back has a value in %s that is no %s; select it as %s: %w",
			schema.QuoteName(to.Name), to.Type, v.Type, failed[0].Err)
	}
	return *results[0], nil
}

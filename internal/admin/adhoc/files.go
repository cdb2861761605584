package adhoc

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"lakehouse.example/ingest/internal/admin/infer"
	"lakehouse.example/ingest/internal/connector/files"
	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
)

// fileSet is read as a files source with the settings that `ingest init` would give it.
type fileSet struct {
	settings spec.Source
	env      source.Env
	table    plan.Table
}

func openFiles(
	ctx context.Context, format, path string, zone *time.Location, log *slog.Logger,
) (_ *fileSet, err error) {
	if !storage.IsCloud(path) {
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
	}
	f := &fileSet{env: source.Env{Zone: zone, Log: log}}
	if f.settings, err = infer.Files(ctx, spec.Source{Type: "files", Format: format, Path: path}); err != nil {
		return nil, err
	}
	opened, err := files.Open(f.settings, f.env)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	f.table.Data, f.table.Metadata, err = opened.Columns(ctx)
	return f, err
}

func (f *fileSet) columns() plan.Table { return f.table }

func (f *fileSet) read(ctx context.Context, wanted []schema.Field, _ []*expr.Node, emit operator.Emit) error {
	opened, err := files.Open(f.settings, f.env)
	if err != nil {
		return err
	}
	defer opened.Close()
	if _, _, err := opened.Columns(ctx); err != nil {
		return err
	}
	if err := opened.Resume(ctx, source.Start{Wanted: wanted, Bounded: true, Unlimited: true}); err != nil {
		return err
	}
	all, err := opened.Plan(ctx)
	if err != nil {
		return err
	}
	defer pipeline.Release(all)
	return pipeline.EachBlock(ctx, all, func(block *source.Block, reader source.Reader) error {
		if len(block.Malformed) == 0 {
			return emit(block.Columns, len(block.Records))
		}
		position, _ := reader.Record(block.Malformed[0].Record)
		return failure.Permanentf("%s: %s. A job can declare the schema, and set bad records aside",
			fmt.Sprint(position.File, ":", position.Line), block.Malformed[0].Detail)
	})
}

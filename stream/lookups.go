package stream

import (
	"context"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
)

// lookups keeps an engine's static tables as fresh as the job asks.
type lookups struct {
	*query
	engine *operator.Engine
	tables map[*plan.Scan]operator.Lookup
	readAt map[*plan.Scan]time.Time
}

func (l *lookups) refresh(ctx context.Context, now time.Time) error {
	if l.tables == nil {
		l.tables, l.readAt = map[*plan.Scan]operator.Lookup{}, map[*plan.Scan]time.Time{}
	}
	changed := false
	for _, scan := range l.plan.Lookups {
		age := l.job.Lookups[scan.Lookup].Refresh
		if at, read := l.readAt[scan]; read && (age == nil || now.Sub(at) < *age) {
			continue
		}
		table, err := l.readLookup(ctx, scan)
		if err != nil {
			return l.job.Blame("lookups."+scan.Lookup, err)
		}
		l.tables[scan], l.readAt[scan], changed = table, now, true
	}
	if !changed {
		return nil
	}
	return l.job.Blame("", l.engine.SetLookups(l.tables, now.UnixMicro()))
}

func (l *lookups) readLookup(ctx context.Context, scan *plan.Scan) (operator.Lookup, error) {
	settings := l.job.Lookups[scan.Lookup].Source
	table := operator.Lookup{Columns: column.NewAll(scan.Fields)}
	opened, _, err := l.openSource(ctx, settings)
	if err != nil {
		return table, err
	}
	defer opened.Close()
	if err := opened.Resume(ctx, source.Start{Wanted: scan.Fields, Bounded: true, Unlimited: true}); err != nil {
		return table, err
	}
	input, err := opened.Plan(ctx)
	if err != nil {
		return table, err
	}
	defer release(input)
	if input.Empty && settings.Type == "files" {
		return table, failure.Settingf("path", "the lookup %s has no file at %s, so no row would match; correct the path", scan.Lookup, settings.Path)
	}
	// A column's offsets are 32 bits wide.
	limit := min(memoryLimit(l.job), 1<<30)
	err = eachBlock(ctx, input, func(block *source.Block, reader source.Reader) error {
		if len(block.Malformed) > 0 {
			position, _ := reader.Record(block.Malformed[0].Record)
			return failure.Permanentf("the lookup %s has a malformed record at %s: %s; correct it, or the lookup's schema",
				scan.Lookup, describePosition(position), block.Malformed[0].Detail)
		}
		for i, v := range table.Columns {
			v.AppendRange(block.Columns[i], 0, len(block.Records))
		}
		table.Rows += len(block.Records)
		if int64(column.SizeOf(table.Columns)) > limit {
			return failure.Permanentf("the lookup %s is held in memory, and is past memory_limit or the limit of 1 GB; use fewer of its columns or rows", scan.Lookup)
		}
		return nil
	})
	return table, err
}

// eachBlock reads a range in order, on the calling goroutine.
func eachBlock(ctx context.Context, input *source.Range, visit func(*source.Block, source.Reader) error) error {
	if input.Empty {
		return nil
	}
	reader := input.NewReader()
	for {
		if found, err := reader.Claim(ctx); err != nil || !found {
			return err
		}
		block, err := reader.Decode(ctx)
		if err != nil {
			return err
		}
		if err := visit(block, reader); err != nil {
			return err
		}
	}
}

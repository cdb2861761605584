package pipeline

import (
	"context"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/schema"
)

// lookups holds an engine's static tables, each once for every set of columns that is read.
type lookups map[string]*lookup

type lookup struct {
	rows   *operator.Lookup
	readAt time.Time
}

// RefreshLookups reads the lookups that are older than the job allows. One that cannot be read again stays as it was.
func (e *Engine) RefreshLookups(ctx context.Context, now time.Time) error {
	// A join with VALUES needs preparing too, though it reads nothing.
	tables, changed := map[*plan.Scan]*operator.Lookup{}, e.lookups == nil
	if e.lookups == nil {
		e.lookups = lookups{}
	}
	for _, o := range e.Outputs {
		for _, scan := range o.Plan.Lookups {
			key := scan.Lookup + " " + schema.DDL(scan.Fields)
			current, err := e.refresh(ctx, scan, e.lookups[key], now)
			if err != nil {
				return err
			}
			if known := e.lookups[key]; known != nil && known != current {
				known.rows.Close()
			}
			changed = changed || current != e.lookups[key]
			e.lookups[key], tables[scan] = current, current.rows
		}
	}
	if !changed {
		return nil
	}
	return e.Pipeline.Job.Blame("", e.SetLookups(tables, now.UnixMicro()))
}

// refresh returns a lookup's rows for a batch. known may be nil.
func (e *Engine) refresh(ctx context.Context, scan *plan.Scan, known *lookup, now time.Time) (*lookup, error) {
	p := e.Pipeline
	if known != nil && !known.isDue(p.Job.Lookups[scan.Lookup].Refresh, now) {
		return known, nil
	}
	rows := e.NewLookup(scan.Fields)
	err := p.readLookup(ctx, scan, rows)
	if err == nil {
		return &lookup{rows, now}, nil
	}
	rows.Close()
	err = p.Job.Blame("lookups."+scan.Lookup, err)
	if known == nil || ctx.Err() != nil || failure.IsPermanent(err) && p.hasOtherColumns(ctx, scan.Lookup) {
		return nil, err
	}
	p.Log.Warn("cannot read a lookup again; the job goes on with its last rows, and tries in the next batch",
		"lookup", scan.Lookup, "read_at", known.readAt, "error", err)
	return known, nil
}

func (l *lookup) isDue(age *time.Duration, now time.Time) bool {
	return age != nil && now.After(l.readAt) && now.Sub(l.readAt) >= *age
}

// hasOtherColumns tells a table that was changed, which waiting will not mend, from one that is being replaced.
func (p *Pipeline) hasOtherColumns(ctx context.Context, name string) bool {
	table, err := p.TableOf(ctx, p.Job.Lookups[name].Source)
	return err == nil && !schema.StructOf(table.Data...).Equal(schema.StructOf(p.Catalog.Lookups[name].Data...))
}

func (p *Pipeline) readLookup(ctx context.Context, scan *plan.Scan, into *operator.Lookup) error {
	settings := p.Job.Lookups[scan.Lookup].Source
	opened, _, err := p.open(ctx, settings, p.Log)
	if err != nil {
		return err
	}
	defer opened.Close()
	if err := opened.Resume(ctx, source.Start{Wanted: scan.Fields, Bounded: true, Unlimited: true}); err != nil {
		return err
	}
	input, err := opened.Plan(ctx)
	if err != nil {
		return err
	}
	defer Release(input)
	if input.Empty && settings.Type == "files" {
		return failure.Settingf("path", "the lookup %s has no file at %s, so no row would match; correct the path",
			scan.Lookup, settings.Path)
	}
	err = EachBlock(ctx, input, func(block *source.Block, reader source.Reader) error {
		if len(block.Malformed) > 0 {
			position, _ := reader.Record(block.Malformed[0].Record)
			return failure.Permanentf("the lookup %s has a malformed record at %s: %s; "+
				"correct it, or the lookup's schema", scan.Lookup, describePosition(position),
				block.Malformed[0].Detail)
		}
		return into.Add(block.Columns, len(block.Records))
	})
	if err != nil {
		return err
	}
	return into.Finish()
}

// EachBlock reads a range in order, on the calling goroutine.
func EachBlock(ctx context.Context, input *source.Range, visit func(*source.Block, source.Reader) error) error {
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

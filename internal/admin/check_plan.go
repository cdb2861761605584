package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
)

func (c *checking) planQueries(ctx context.Context) {
	j := c.Job
	for _, o := range c.Outputs {
		c.review.Outputs = append(c.review.Outputs, OutputReview{Name: o.Name})
	}
	for _, s := range c.Sources {
		c.readColumns(ctx, s)
	}
	lookups := c.readLookups(ctx)
	if !j.HasMistakeIn("functions", "python") {
		for _, mistake := range c.LoadPython(ctx) {
			c.passes("", mistake)
		}
	}
	switch {
	case j.HasMistakeIn("lookups") && len(lookups) == 0 || len(c.Sources) == 0 || j.HasMistakeIn("functions"):
		// Not even the names of the tables or the functions are known.
		for _, o := range c.Outputs {
			_, err := sql.ParseQuery(o.Query)
			c.passes(o.QueryKey, err)
		}
	case j.HasMistakeIn(c.keysOfQueries()...):
		c.checkQueriesAlone(lookups)
	default:
		for _, mistake := range c.Plan(lookups) {
			c.passes("", mistake)
		}
	}
}

// keysOfQueries returns the keys that plans are made from.
func (c *checking) keysOfQueries() []string {
	keys := []string{"watermark", "dedupe", "views"}
	for _, s := range c.Sources {
		keys = append(keys, s.Key+".watermark", s.Key+".dedupe", s.Key+".changes")
	}
	for _, o := range c.Outputs {
		keys = append(keys, o.KeyOf("output_mode"), o.KeyOf("query"), o.KeyOf("query_file"))
	}
	return keys
}

func (c *checking) readColumns(ctx context.Context, s *pipeline.Source) {
	if c.Opener(s.Source.Source) == nil {
		return
	}
	if !c.offline {
		// A mistake that is known may be the cause of this one.
		err := c.OpenSource(ctx, s, s.Source.Source)
		if !c.Job.HasMistakeIn(s.Key, "s3") {
			c.passes(s.Key, err)
		}
		return
	}
	s.Table = c.offlineTable(ctx, s.Key, s.Source.Source)
}

// offlineTable returns the columns that the job file or this machine's files give, and otherwise an unknown table.
func (c *checking) offlineTable(ctx context.Context, key string, settings spec.Source) plan.Table {
	isDeclared := settings.Schema != "" || settings.SchemaFile != "" && settings.SchemaRegistry == nil ||
		slices.Contains([]string{"text", "binary"}, settings.Format) || settings.Type == "rate"
	if settings.Path != "" && !storage.IsCloud(settings.Path) || isDeclared {
		// Certificates are as absent from a pull request as the servers are.
		settings.TLS, settings.SASL = nil, nil
		table, err := c.TableOf(ctx, settings)
		if err == nil {
			return table
		}
		if isDeclared {
			c.passes(key, err)
		}
	}
	if !isDeclared {
		c.warn("the columns of %s are not in the job file, so the queries over it were checked only in part", key)
	}
	return plan.Table{Unknown: true}
}

func (c *checking) readLookups(ctx context.Context) map[string]plan.Table {
	lookups := map[string]plan.Table{}
	for _, name := range slices.Sorted(maps.Keys(c.Job.Lookups)) {
		key, settings := "lookups."+name, c.Job.Lookups[name].Source
		lookups[name] = plan.Table{Unknown: true}
		switch {
		case c.Job.HasMistakeIn("lookups"):
		case c.offline:
			lookups[name] = c.offlineTable(ctx, key, settings)
		default:
			if table, err := c.TableOf(ctx, settings); c.passes(key, err) {
				lookups[name] = table
			}
		}
	}
	return lookups
}

// checkQueriesAlone finds the mistakes in the SQL that a mistake in another key would hide.
func (c *checking) checkQueriesAlone(lookups map[string]plan.Table) {
	catalog := c.NewCatalog(lookups)
	if len(c.FunctionMistakes(catalog)) > 0 {
		return
	}
	for i := range catalog.Sources {
		loosen(&catalog.Sources[i].Timing)
		catalog.Sources[i].Changes = nil
	}
	for i := range catalog.Views {
		loosen(&catalog.Views[i].Timing)
	}
	for _, o := range c.Outputs {
		mistakesIn := func(mode spec.OutputMode) []error {
			query := pipeline.QueryOf(o.Output)
			query.Mode, query.Sink = mode, plan.Sink{}
			_, mistakes := catalog.Build(query)
			return mistakes
		}
		// Only what is wrong in any output mode is sure to be a mistake.
		inComplete := mistakesIn(spec.Complete)
		for _, mistake := range mistakesIn(spec.Update) {
			setting, ok := errors.AsType[*failure.SettingError](mistake)
			if ok && setting.Key == o.QueryKey && o.Query != "" && includes(inComplete, mistake) {
				c.passes("", mistake)
			}
		}
	}
}

// loosen leaves of a timing only what names a column.
func loosen(t *spec.Timing) {
	t.Dedupe = nil
	if w := t.Watermark; w != nil {
		t.Watermark = &spec.Watermark{Column: w.Column, Expression: w.Expression, Delay: new(time.Duration)}
	}
}

package job

import (
	"context"
	"errors"
	"net/url"

	"lakehouse.example/ingest/internal/catalog"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
)

// outage is a catalog that could not be asked, which is no mistake in the job file.
type outage struct{ error }

func isOutage(err error) bool {
	_, ok := errors.AsType[outage](err)
	return ok
}

// locateTables gives a path to each Delta table that the job names, as if the file had it.
func (d *decoder) locateTables(written *document) {
	job := &written.Job
	if written.CatalogSection != nil {
		d.openCatalog(job, *written.CatalogSection)
	}
	if written.OnlySource != nil {
		d.locateSource(job, "source", &written.OnlySource.Source)
	}
	for name, source := range written.NamedSources {
		d.locateSource(job, "sources."+name, &source.Source)
	}
	for name, lookup := range job.Lookups {
		d.locateSource(job, "lookups."+name, &lookup.Source)
		job.Lookups[name] = lookup
	}
	d.locateSink(job, "sink", &written.Sink)
	for name, output := range written.NamedOutputs {
		d.locateSink(job, "outputs."+name+".sink", &output.Sink)
	}
}

// openCatalog does no I/O.
func (d *decoder) openCatalog(job *Job, settings spec.Catalog) {
	mistakes := len(d.problems)
	d.require("catalog", "type")
	if settings.Type == "unity" {
		d.require("catalog", "url")
	}
	if d.offline {
		settings.URL = "" // Its variable may not be set.
	}
	opened, err := catalog.New(settings, job.S3)
	if err != nil {
		d.report("catalog.url", "%v", err)
	}
	if settings.Type != "" && len(d.problems) == mistakes {
		job.Catalog = opened
	}
}

// locateSource gives a Delta source or lookup that names a table its path.
func (d *decoder) locateSource(job *Job, section string, source *spec.Source) {
	switch {
	case source.TableName == "" || source.Type != "delta":
	case d.has(section + ".path"):
		d.report(section+".table", "table and path both say where the table is; remove one")
	default:
		source.Path = d.locate(job, section, source.TableName, "", job.Catalog.Locate)
	}
}

// locateSink does the same for a Delta sink, which may have both.
func (d *decoder) locateSink(job *Job, section string, sink *spec.Sink) {
	if sink.Table == "" || sink.Type != "delta" {
		return
	}
	mistakes := len(d.problems)
	given := d.resolvePath(section+".path", sink.Path)
	if len(d.problems) > mistakes {
		d.problems = d.problems[:mistakes] // The path is checked again, with all others.
		return
	}
	find := func(ctx context.Context, name string) (string, error) {
		return job.Catalog.LocateSink(ctx, name, given)
	}
	sink.Path = d.locate(job, section, sink.Table, given, find)
}

// locate asks the catalog. Offline or after a mistake it returns the given path, or else one that stands for the name.
func (d *decoder) locate(
	job *Job, section, name, given string, find func(context.Context, string) (string, error),
) string {
	key := section + ".table"
	if given == "" {
		d.entries[section+".path"] = d.entries[key]
		given = "s3://catalog.invalid/" + url.PathEscape(name)
	}
	if job.Catalog == nil {
		if !d.has("catalog") {
			d.report(key, "%s needs a catalog; add one at the top level, as in catalog: {type: glue}, or use path", key)
		}
		return given
	}
	path, err := given, job.Catalog.CheckName(name)
	if err == nil && !d.offline {
		path, err = find(context.Background(), name)
	}
	if err == nil {
		return path
	}
	if !failure.IsPermanent(err) {
		err = outage{err}
	}
	d.reportAt(d.placeOf(key), err)
	return given
}

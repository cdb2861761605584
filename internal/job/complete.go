package job

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/schema"
)

var requiredForType = map[string]map[string][]string{
	"source": {"kafka": {"brokers"}, "files": {"path"}, "delta": {"path"}, "socket": {"address"},
		"go": {"function"}},
	"sink": {"delta": {"path"}, "postgres": {"url", "table"}, "mysql": {"url", "table"},
		"kafka": {"brokers", "topic"}, "files": {"path"}, "python": {"function"}, "go": {"function"}},
}

// complete checks what no single key can, and fills in the defaults that depend on other keys.
func (d *decoder) complete(written *document) *Job {
	job := &written.Job
	d.require("", "name")
	d.checkName(job.Name)
	job.Sources, job.Views, job.Outputs = d.sourcesOf(written), d.viewsOf(written), d.outputsOf(written)
	for _, source := range job.Sources {
		d.completeSource(source.Key, &source.Source, job.S3)
		if source.Changes != nil {
			d.refuseTiming(source)
			continue
		}
		d.completeTiming(&source.Timing)
		if source.Watermark != nil {
			source.EventTime = source.Watermark.Column
		} else if len(source.Dedupe) > 0 {
			d.report(source.DedupeKey,
				"dedupe needs a watermark, whose delay says how long a key is remembered; add one")
		}
	}
	for _, view := range job.Views {
		d.completeTiming(&view.Timing)
	}
	for _, name := range slices.Sorted(maps.Keys(job.Lookups)) {
		d.completeLookup(job, name)
	}
	for _, output := range job.Outputs {
		d.completeOutput(job, output)
	}
	d.completeCode(job)
	d.checkTests(job)
	d.checkTableNames(job)
	d.checkSinksDiffer(job)
	d.completeCheckpoint(job)
	streamChangingLookups(job)
	for _, source := range job.Sources {
		d.separateInput(job, source)
	}
	return job
}

func (d *decoder) completeTiming(timing *spec.Timing) {
	if watermark := timing.Watermark; watermark != nil {
		d.require(timing.WatermarkKey, "column", "delay")
		watermark.MaxFuture = cmp.Or(watermark.MaxFuture, new(24*time.Hour))
	}
}

func (d *decoder) completeOutput(job *Job, output *Output) {
	section, sink := output.KeyOf("sink"), &output.Sink
	d.require(section, "type")
	d.require(section, requiredForType["sink"][sink.Type]...)
	sink.Path = d.resolvePath(section+".path", sink.Path)
	sink.S3 = layered(job.S3, sink.S3)
	if sink.Type == "files" && output.Mode != spec.Append {
		d.report(output.KeyOf("output_mode"), "a files sink can only add rows; "+
			"set output_mode: append, or write to delta, postgres or mysql")
	}
	if sink.Shared && output.Mode == spec.Complete && sink.Type != "kafka" {
		d.report(section+".shared",
			"complete mode replaces every row, another job's too, so its sink cannot be shared; "+
				"use update mode, or a table of its own")
	}
	switch {
	case d.completeSQL(output.section, &output.SQL):
	case len(job.Sources) == 1:
		output.Query = "SELECT * FROM " + schema.QuoteName(job.Sources[0].Name)
	case len(job.Sources) > 1:
		d.require(output.section, "query")
	}
}

// completeSQL reads a query_file, and reports whether the section has a query in either form.
func (d *decoder) completeSQL(section string, query *SQL) bool {
	query.QueryKey = keyIn(section, "query")
	fileKey := keyIn(section, "query_file")
	if query.QueryFile == "" {
		return d.has(query.QueryKey) || d.has(fileKey)
	}
	if d.has(query.QueryKey) {
		d.report(fileKey, "query and query_file both give the query; remove one")
		return true
	}
	text, err := readText(query.QueryFile)
	if err != nil {
		d.report(fileKey, "cannot read the query: %v", err)
		return true
	}
	own := &file{name: query.QueryFile, lines: strings.Split(text, "\n")}
	read := entry{key: d.placeOf(fileKey), value: place{1, 1}, written: text, in: own}
	d.entries[query.QueryKey] = entry{key: read.key}
	query.Query, _ = d.expandEntry(query.QueryKey, read)
	return true
}

// require reports the keys that a section lacks, unless a misspelling there may be the cause.
func (d *decoder) require(section string, names ...string) {
	if section != "" && !d.has(section) {
		return
	}
	for _, name := range names {
		key := keyIn(section, name)
		e, given := d.entries[key]
		explained := slices.ContainsFunc(d.problems, func(p *problem) bool {
			return strings.Contains(p.err.Error(), `"`+name+`"`) || p.at == e.key || p.at == d.entries[section].key
		})
		switch {
		case explained:
		case !given:
			d.report(section, "%s is missing; add it", key)
		case e.value != place{} && strings.TrimSpace(e.expanded) == "":
			d.report(key, "%s is empty; give it a value", key)
		}
	}
}

func (d *decoder) checkName(name string) {
	const longest = 128
	if len(name) > longest || name == "." || name == ".." || strings.ContainsFunc(name, unicode.IsControl) {
		d.report("name", "name must be one line of at most %d bytes, and not only dots", longest)
	}
}

func (d *decoder) completeSource(section string, source *spec.Source, shared *spec.S3) {
	d.require(section, "type")
	d.require(section, requiredForType["source"][source.Type]...)
	source.Path = d.resolvePath(section+".path", source.Path)
	source.S3 = layered(shared, source.S3)
	d.completeChanges(section, source)
}

func (d *decoder) completeLookup(job *Job, name string) {
	lookup, section := job.Lookups[name], "lookups."+name
	if lookup.Changes == nil {
		d.checkWholeLookup(section, lookup.Type)
	} else if lookup.Refresh != nil {
		d.report(section+".refresh", "a lookup with changes takes them in before every batch; remove refresh")
	}
	if lookup.Changes != nil || lookup.Type == "" || isReadWhole(lookup.Type) {
		d.completeSource(section, &lookup.Source, job.S3)
		job.Lookups[name] = lookup
	}
}

func isReadWhole(sourceType string) bool { return sourceType == "files" || sourceType == "delta" }

func (d *decoder) checkWholeLookup(section, sourceType string) {
	for _, key := range []string{section + ".starting_version", section + ".starting_timestamp"} {
		if d.has(key) {
			d.report(key, "%s is for streams, and a lookup is the whole of its table's latest version; remove it", key)
		}
	}
	if sourceType != "" && !isReadWhole(sourceType) {
		d.report(section+".type", "a lookup's type is files or delta, not %s, unless it has changes", sourceType)
	}
}

// streamChangingLookups moves the lookups with changes to the sources, since the job keeps its place in them.
func streamChangingLookups(job *Job) {
	for _, name := range slices.Sorted(maps.Keys(job.Lookups)) {
		if lookup := job.Lookups[name]; lookup.Changes != nil {
			job.Sources = append(job.Sources,
				&Source{Source: lookup.Source, Name: name, Key: "lookups." + name, IsLookup: true})
			delete(job.Lookups, name)
		}
	}
}

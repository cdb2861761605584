package job

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The names that the short forms stand for.
const (
	ShortSource = "source"
	ShortOutput = "output"
)

// mostEntries bounds each of sources, views and outputs.
const mostEntries = 200

func isValidName(name string) bool {
	const longest = 64
	isOther := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && r != '_' && r != '-' }
	length := utf8.RuneCountInString(name)
	return length > 0 && length <= longest && name[0] != '-' && !strings.ContainsFunc(name, isOther)
}

// namesIn checks the names under a section, and returns them in the file's order.
func namesIn[T any](d *decoder, section string, named map[string]*T) []string {
	names := slices.SortedFunc(maps.Keys(named), func(a, b string) int {
		first := d.placeOf(section + "." + a)
		second := d.placeOf(section + "." + b)
		return cmp.Or(cmp.Compare(first.line, second.line), cmp.Compare(first.column, second.column))
	})
	if len(names) > mostEntries {
		d.report(section, "%s has %d entries, past the limit of %d; split the job", section, len(names), mostEntries)
		return nil
	}
	for _, name := range names {
		if !isValidName(name) {
			d.report(section+"."+name, "the name %q must be at most 64 letters, digits, _ and -; rename it", name)
		}
	}
	return names
}

// refuseBeside reports the short-form keys that stand beside their long form.
func (d *decoder) refuseBeside(long string, shortKeys ...string) {
	for _, key := range shortKeys {
		if d.has(key) {
			d.report(key, "%s cannot stand beside %s; move it into one of the entries of %[2]s", key, long)
		}
	}
}

// requireEntry reports a long form without entries, unless a mistake in it is the cause.
func (d *decoder) requireEntry(section string, entries int) {
	isExplained := slices.ContainsFunc(d.problems, func(p *problem) bool { return p.at == d.placeOf(section) })
	if entries == 0 && !isExplained {
		d.report(section, "%s is empty; add an entry under it", section)
	}
}

func (d *decoder) sourcesOf(written *document) (sources []*Source) {
	if !d.has("sources") {
		return d.shortSource(written)
	}
	d.refuseBeside("sources", "source", "watermark", "dedupe")
	d.requireEntry("sources", len(written.NamedSources))
	for _, name := range namesIn(d, "sources", written.NamedSources) {
		source := written.NamedSources[name]
		source.Name, source.Key = name, "sources."+name
		source.WatermarkKey, source.DedupeKey = source.Key+".watermark", source.Key+".dedupe"
		sources = append(sources, source)
	}
	return sources
}

// shortSource takes the watermark and dedupe from inside the source, or from the top.
func (d *decoder) shortSource(written *document) []*Source {
	d.require("", "source")
	source := cmp.Or(written.OnlySource, &Source{})
	source.Name, source.Key = ShortSource, "source"
	source.WatermarkKey, source.DedupeKey = "source.watermark", "source.dedupe"
	for _, key := range []string{"watermark", "dedupe"} {
		if d.has(key) && d.has("source."+key) {
			d.report(key, "%s stands both in source and at the top; remove one", key)
		}
	}
	if !d.has("source.watermark") {
		source.Watermark, source.WatermarkKey = written.Watermark, "watermark"
	}
	if !d.has("source.dedupe") {
		source.Dedupe, source.DedupeKey = written.Dedupe, "dedupe"
	}
	return []*Source{source}
}

func (d *decoder) viewsOf(written *document) (views []*View) {
	for _, name := range namesIn(d, "views", written.NamedViews) {
		view, section := written.NamedViews[name], "views."+name
		view.Name, view.WatermarkKey, view.DedupeKey = name, section+".watermark", section+".dedupe"
		isBareSQL := view.QueryKey != ""
		if !isBareSQL && !d.completeSQL(section, &view.SQL) {
			d.require(section, "query")
		}
		views = append(views, view)
	}
	return views
}

func (d *decoder) outputsOf(written *document) (outputs []*Output) {
	if !d.has("outputs") {
		d.require("", "sink")
		written.Output.Name = ShortOutput
		return []*Output{&written.Output}
	}
	d.refuseBeside("outputs", "query", "query_file", "output_mode", "sink")
	d.requireEntry("outputs", len(written.NamedOutputs))
	taken := map[string]string{}
	for _, name := range namesIn(d, "outputs", written.NamedOutputs) {
		output := written.NamedOutputs[name]
		output.Name, output.section = name, "outputs."+name
		d.require(output.section, "sink")
		if other, doubled := taken[strings.ToLower(name)]; doubled {
			d.report(output.section, "the outputs %s and %s differ only in letter case; rename one", other, name)
		}
		taken[strings.ToLower(name)] = name
		outputs = append(outputs, output)
	}
	return outputs
}

// checkTableNames refuses two sources, views or lookups that a query could not tell apart.
func (d *decoder) checkTableNames(job *Job) {
	taken := map[string]string{}
	claim := func(kind, name, key string) {
		if other, doubled := taken[strings.ToLower(name)]; doubled {
			d.report(key, "%s and the %s %s are one name to a query, which ignores letter case; rename one", other,
				kind, name)
		}
		taken[strings.ToLower(name)] = "the " + kind + " " + name
	}
	for _, source := range job.Sources {
		claim("source", source.Name, source.Key)
	}
	for _, view := range job.Views {
		claim("view", view.Name, "views."+view.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(job.Lookups)) {
		claim("lookup", name, "lookups."+name)
	}
}

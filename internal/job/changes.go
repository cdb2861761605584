package job

import (
	"maps"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/spec"
)

// completeChanges checks the changes of the source or lookup at section.
func (d *decoder) completeChanges(section string, source *spec.Source) {
	changes, key := source.Changes, section+".changes"
	if changes == nil {
		return
	}
	d.require(key, "key")
	d.checkChangeKey(key+".key", changes.Key)
	d.checkChangeFormat(section, source)
	if changes.Format != "" && changes.DeleteWhen != "" {
		d.report(key+".delete_when", "format %s says itself which changes are deletes; remove delete_when, "+
			"and leave rows out with WHERE", changes.Format)
	}
	for _, name := range []string{"decimal_handling", "time_units", "unavailable_value", "tombstones"} {
		if d.has(key+"."+name) && changes.Format != spec.DebeziumChanges {
			d.report(key+"."+name, "%s applies only to format: debezium; remove it", name)
		}
	}
	for _, column := range slices.Sorted(maps.Keys(changes.TimeUnits)) {
		if unit := changes.TimeUnits[column]; unit != "millis" && unit != "micros" && unit != "nanos" {
			d.report(key+".time_units."+column, "the unit of %s cannot be %q; write millis, micros or nanos",
				column, unit)
		}
	}
}

func (d *decoder) checkChangeKey(key string, columns []string) {
	if columns != nil && len(columns) == 0 {
		d.report(key, "%s is empty; list the columns that identify a row", key)
	}
	for i, name := range columns {
		if slices.ContainsFunc(columns[:i], func(other string) bool { return strings.EqualFold(name, other) }) {
			d.report(key, "%s has %s twice; remove one", key, name)
		}
	}
}

func (d *decoder) checkChangeFormat(section string, source *spec.Source) {
	key, format := section+".changes.format", source.Changes.Format
	switch {
	case source.Type == "":
	case format == spec.DeltaChanges && source.Type != "delta":
		d.report(key, "format: delta is the change feed of a delta source, and this is a %s source; "+
			"use debezium, or sequence_by and delete_when", source.Type)
	case format == spec.DebeziumChanges && (source.Type == "delta" || source.Type == "rate"):
		d.report(key, "a %s source holds no Debezium records; read them from kafka or files", source.Type)
	case format == spec.DeltaChanges:
		for _, name := range []string{"ignore_deletes", "ignore_changes", "skip_change_commits"} {
			if d.has(section + "." + name) {
				d.report(section+"."+name, "%s leaves changes out, and changes reads them all; remove one", name)
			}
		}
	}
}

// refuseTiming reports a watermark or dedupe on a source that changes.
func (d *decoder) refuseTiming(source *Source) {
	if source.Watermark != nil {
		d.report(source.WatermarkKey, "a source with changes takes no watermark, since any of its rows "+
			"may change at any time; remove it")
	}
	if len(source.Dedupe) > 0 {
		d.report(source.DedupeKey, "a source with changes takes no dedupe, since it has one row for each key; "+
			"remove it")
	}
}

// MaxRejectRatio returns rejects.max_ratio for an output. Unless the job sets it, one that reads
// changes may reject nothing, since a lost change leaves a wrong table.
func (j *Job) MaxRejectRatio(readsChanges bool) float64 {
	if _, isSet := j.file.entries["rejects.max_ratio"]; readsChanges && !isSet {
		return 0
	}
	return j.Rejects.MaxRatio
}

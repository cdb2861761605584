package table

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
)

const constraintPrefix = "delta.constraints."

// property is a delta.* table property that a writer may set.
type property struct {
	// values lists what it may be. A nil list allows any text, and wholeNumber any such number.
	values []string
	// feature is what the protocol must support, unless the value is the first of values.
	feature string
	// atCreation is set where an existing table would need its rows checked or its schema rewritten.
	atCreation bool
}

var (
	falseOrTrue = []string{"false", "true"}
	wholeNumber = []string{"a whole number"}
)

var properties = map[string]property{
	"delta.appendOnly":                    {values: falseOrTrue, feature: "appendOnly"},
	"delta.autoOptimize.autoCompact":      {},
	"delta.autoOptimize.optimizeWrite":    {values: falseOrTrue},
	"delta.checkpoint.writeStatsAsJson":   {values: falseOrTrue},
	"delta.checkpoint.writeStatsAsStruct": {values: falseOrTrue},
	"delta.checkpointInterval":            {values: wholeNumber},
	"delta.checkpointPolicy":              {values: []string{"classic", "v2"}, feature: "v2Checkpoint"},
	deltaschema.MappingMode: {
		values: []string{"none", "name", "id"}, feature: "columnMapping", atCreation: true,
	},
	"delta.dataSkippingNumIndexedCols":   {values: wholeNumber},
	"delta.dataSkippingStatsColumns":     {},
	"delta.deletedFileRetentionDuration": {},
	"delta.enableChangeDataFeed":         {values: falseOrTrue, feature: "changeDataFeed"},
	"delta.enableDeletionVectors":        {values: falseOrTrue, feature: "deletionVectors"},
	"delta.enableExpiredLogCleanup":      {values: falseOrTrue},
	"delta.enableInCommitTimestamps":     {values: falseOrTrue, feature: "inCommitTimestamp", atCreation: true},
	datafile.RowTracking:                 {values: falseOrTrue, feature: "rowTracking", atCreation: true},
	typeWidening:                         {values: falseOrTrue, feature: "typeWidening"},
	"delta.logRetentionDuration":         {},
	"delta.targetFileSize":               {},
}

func (d *definition) setProperties(wanted map[string]string, isNew bool) error {
	for _, given := range slices.Sorted(maps.Keys(wanted)) {
		name, p, err := findProperty(given)
		if err != nil {
			return err
		}
		value := wanted[given]
		if p.values != nil {
			value = strings.ToLower(value)
		}
		if current, set := d.Metadata.Configuration[name]; set && current == value {
			continue
		}
		if !p.allows(value) {
			return failure.Settingf("properties", "the property %s is %q; write %s", name, value,
				strings.Join(p.values, " or "))
		}
		if p.atCreation && !isNew {
			return failure.Settingf("properties",
				"ingest sets %s only on a table that it creates; set it with ALTER TABLE first", name)
		}
		d.setProperty(name, value)
		if p.feature != "" && (p.values == nil || value != p.values[0]) {
			d.Protocol = d.Protocol.With(p.feature)
		}
	}
	if isNew && d.Metadata.Enabled(datafile.RowTracking) {
		d.nameRowColumns()
	}
	if !d.changed {
		return nil
	}
	_, err := d.Metadata.FileRetention()
	if err == nil {
		_, err = d.Metadata.LogRetention()
	}
	if err != nil {
		return failure.Settingf("properties", "%w", err)
	}
	return nil
}

// findProperty also returns the name as Delta spells it.
func findProperty(name string) (string, property, error) {
	lower := strings.ToLower(name)
	known := slices.Sorted(maps.Keys(properties))
	if strings.HasPrefix(lower, constraintPrefix) {
		return lower, property{feature: "checkConstraints", atCreation: true}, nil
	}
	if i := slices.IndexFunc(known, func(other string) bool { return strings.EqualFold(other, name) }); i >= 0 {
		return known[i], properties[known[i]], nil
	}
	if strings.HasPrefix(lower, "delta.") {
		return "", property{}, failure.Settingf("properties", "ingest cannot set the property %s%s", name,
			suggest.Hint(name, known))
	}
	return name, property{}, nil
}

func (p property) allows(value string) bool {
	if slices.Equal(p.values, wholeNumber) {
		number, err := strconv.ParseInt(value, 10, 32)
		return err == nil && number >= -1
	}
	return p.values == nil || slices.Contains(p.values, value)
}

package table

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// definition is a table's protocol and metadata as a write needs them to be.
type definition struct {
	Protocol txlog.Protocol `json:"protocol"`
	Metadata txlog.Metadata `json:"metadata"`
	// changed is set if the metadata is not yet the table's, and overwritten if the table's files do not fit it.
	changed, overwritten bool
	widened              []widening
}

// define checks that rows with the given fields may be written to s, which it creates or extends as options allow.
func define(s *txlog.Snapshot, fields []schema.Field, options WriteOptions) (d definition, err error) {
	var existing []schema.Field
	if s.Exists() {
		d = definition{Protocol: s.Protocol(), Metadata: s.Metadata()}
		if err := s.CheckWrite(); err != nil {
			return d, err
		}
		if existing, err = deltaschema.Parse(d.Metadata.SchemaString); err != nil {
			return d, failure.Permanent(err)
		}
	} else {
		d.Protocol = txlog.Protocol{MinReaderVersion: 1, MinWriterVersion: 2}
		d.Metadata = txlog.Metadata{ID: uuid.NewString(), CreatedTime: time.Now().UnixMilli()}
	}
	if err := d.setProperties(options.Properties, !s.Exists()); err != nil {
		return d, err
	}
	d.overwritten = options.OverwriteSchema && s.Exists() && !d.suits(existing, fields, options.PartitionBy)
	if d.overwritten {
		existing = nil
	}
	isNew := !s.Exists() || d.overwritten
	e := evolution{mayChange: options.MergeSchema || isNew, mapped: deltaschema.IsMapped(d.Metadata.Configuration)}
	e.usedID, _ = strconv.Atoi(d.Metadata.Configuration[deltaschema.MappingMaxID]) // Absent is 0.
	e.lastID = e.usedID
	if fields, err = e.merge(existing, fields, ""); err != nil {
		return d, err
	}
	d.widened = e.widened
	if len(d.widened) > 0 {
		if err := d.allowWidening(); err != nil {
			return d, err
		}
	}
	if e.added || len(d.widened) > 0 {
		d.Metadata.SchemaString, d.changed = deltaschema.Format(fields), true
		if e.mapped {
			d.setProperty(deltaschema.MappingMaxID, strconv.Itoa(e.lastID))
		}
		if schema.StructOf(fields...).Contains(schema.TimestampNTZ) {
			d.Protocol = d.Protocol.With("timestampNtz")
		}
		if schema.StructOf(fields...).Contains(schema.Variant) && !d.Protocol.Supports("variantType-preview") {
			d.Protocol = d.Protocol.With("variantType")
		}
	}
	return d, d.setPartitions(options.PartitionBy, fields, isNew)
}

// suits reports whether the table takes rows with the given fields as it is, and
// leaves none of its columns null. It then keeps what its owner declared, such as NOT NULL.
func (d definition) suits(existing, fields []schema.Field, partitionBy []string) bool {
	_, err := new(evolution).merge(existing, fields, "")
	staysNull := func(field schema.Field) bool {
		isFilled := field.Metadata[generationKey] != nil || field.Metadata[defaultKey] != nil
		return schema.Index(fields, field.Name) < 0 && !isFilled
	}
	return err == nil && d.setPartitions(partitionBy, existing, false) == nil &&
		!slices.ContainsFunc(existing, staysNull)
}

func (d *definition) setProperty(name, value string) {
	properties := map[string]string{}
	maps.Copy(properties, d.Metadata.Configuration)
	properties[name] = value
	d.Metadata.Configuration, d.changed = properties, true
}

func (d *definition) setPartitions(names []string, fields []schema.Field, isNew bool) error {
	indexes, err := indexesOf(names, fields, "the output")
	if err != nil {
		return failure.Settingf("partition_by", "partition_by: %w", err)
	}
	for i, index := range indexes {
		if field := fields[index]; !deltaschema.CanPartition(field.Type) {
			return failure.Settingf("partition_by", "cannot partition by %s, which is %s; select a plain value from it",
				field.Name, field.Type)
		} else if slices.Index(indexes, index) != i {
			return failure.Settingf("partition_by", "partition_by names %s twice", field.Name)
		}
	}
	names = schema.Names(deltaschema.Pick(fields, indexes))
	switch {
	case isNew:
		d.Metadata.PartitionColumns = names
	case len(names) > 0 && !slices.EqualFunc(names, d.Metadata.PartitionColumns, strings.EqualFold):
		return failure.Settingf("partition_by",
			"partition_by is %v, but the table is partitioned by %v; remove the key to follow the table, "+
				"write to a new one, or start it over with `ingest reset --truncate-output`",
			names, d.Metadata.PartitionColumns)
	}
	if len(d.Metadata.PartitionColumns) == len(fields) {
		return failure.Settingf("partition_by", "a table needs at least one column that is not in partition_by")
	}
	return nil
}

// checkRewrites returns an error if rows may not be taken out of the table.
func (d definition) checkRewrites() error {
	if d.Metadata.Enabled("delta.appendOnly") {
		return failure.Permanentf("the table has delta.appendOnly set, so its rows cannot be replaced or deleted; " +
			"set it to false in properties, or only append")
	}
	return nil
}

func (d definition) hasChangeFeed() bool { return d.Metadata.Enabled("delta.enableChangeDataFeed") }

func (d definition) allowsVectors() bool {
	return d.Protocol.Supports("deletionVectors") && d.Metadata.Enabled("delta.enableDeletionVectors")
}

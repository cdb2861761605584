package deltaschema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// The names that column mapping uses in a table's properties and a field's metadata.
const (
	MappingMode     = "delta.columnMapping.mode"
	MappingMaxID    = "delta.columnMapping.maxColumnId"
	MappingID       = "delta.columnMapping.id"
	MappingPhysical = "delta.columnMapping.physicalName"
)

// Layout says where one version of a table keeps each column.
type Layout struct {
	// Fields are the columns as users see them.
	Fields []schema.Field
	// Physical are the same columns under the names that files, statistics and partition values use.
	Physical []schema.Field
	// Partitions are the places in Fields of the partition columns, and Data those of the others.
	Partitions, Data []int

	properties map[string]string
}

// NewLayout reads the parts of a metaData action.
func NewLayout(schemaString string, partitionColumns []string, properties map[string]string) (*Layout, error) {
	fields, err := Parse(schemaString)
	if err != nil {
		return nil, err
	}
	l := &Layout{Fields: fields, properties: properties}
	l.Physical = physical(fields, IsMapped(properties), true)
	for _, name := range partitionColumns {
		i := schema.Index(fields, name)
		if i < 0 || !CanPartition(fields[i].Type) {
			return nil, fmt.Errorf("the table is partitioned by %s, which is not one of its plain columns",
				schema.QuoteName(name))
		}
		l.Partitions = append(l.Partitions, i)
	}
	for i := range fields {
		if !slices.Contains(l.Partitions, i) {
			l.Data = append(l.Data, i)
		}
	}
	return l, nil
}

// With returns the layout of files that hold more columns than the table, at the end and under their own names.
func (l *Layout) With(extra ...schema.Field) *Layout {
	wider := *l
	wider.Fields = slices.Concat(l.Fields, extra)
	wider.Physical = slices.Concat(l.Physical, extra)
	for i := range extra {
		wider.Data = append(slices.Clip(wider.Data), len(l.Fields)+i)
	}
	return &wider
}

// IsPartition reports whether the column at a place in Fields is a partition column.
func (l *Layout) IsPartition(place int) bool { return slices.Contains(l.Partitions, place) }

// CanPartition reports whether the values of a type can name partitions.
func CanPartition(t schema.Type) bool { return !t.Kind.IsNested() && t.Kind != schema.Variant }

// IsMapped reports whether a table with the given properties uses column mapping.
func IsMapped(properties map[string]string) bool {
	mode := strings.ToLower(properties[MappingMode])
	return mode == "name" || mode == "id"
}

func physical(fields []schema.Field, mapped, withIDs bool) []schema.Field {
	var renamed []schema.Field
	for _, field := range fields {
		stored := schema.Field{Name: field.Name, Type: field.Type}
		stored.Type.Fields = physical(field.Type.Fields, mapped, withIDs)
		if name := Text(field, MappingPhysical); mapped && name != "" {
			stored.Name = name
			if withIDs {
				stored.Metadata = map[string]json.RawMessage{parquetio.FieldIDKey: field.Metadata[MappingID]}
			}
		}
		renamed = append(renamed, stored)
	}
	return renamed
}

// ToRead returns what to ask of a Parquet file for some of Fields, whose structs may lack fields.
func (l *Layout) ToRead(wanted []schema.Field) []schema.Field {
	return physical(withMetadata(wanted, l.Fields), IsMapped(l.properties),
		strings.EqualFold(l.properties[MappingMode], "id"))
}

func withMetadata(wanted, declared []schema.Field) []schema.Field {
	wanted = slices.Clone(wanted)
	for i, field := range wanted {
		if j := schema.Index(declared, field.Name); j >= 0 {
			wanted[i].Metadata = declared[j].Metadata
			wanted[i].Type.Fields = withMetadata(field.Type.Fields, declared[j].Type.Fields)
		}
	}
	return wanted
}

// Pick returns the elements at the given places.
func Pick[T schema.Field | *column.Vector](all []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = all[place]
	}
	return picked
}

// IndexedColumns returns how many leaves, from the first, get statistics. Negative is all.
func (l *Layout) IndexedColumns() int {
	// Statistics for more columns than were asked for do no harm.
	if l.properties["delta.dataSkippingStatsColumns"] != "" {
		return -1
	}
	if count, err := strconv.Atoi(l.properties["delta.dataSkippingNumIndexedCols"]); err == nil {
		return count
	}
	return 32
}

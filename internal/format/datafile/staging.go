package datafile

import (
	"math"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// NewStaging returns a Folder that is no table, for rows on their way to the partitions of
// another folder. Its files lie side by side, under names that no reader takes for Parquet.
func NewStaging(store storage.Store, fields []schema.Field, partitionBy []string) (*Folder, error) {
	layout, err := deltaschema.NewLayout(deltaschema.Format(deltaschema.Plain(fields)), partitionBy, nil)
	return &Folder{
		Layout: layout, Store: store, PartitionZone: time.UTC, location: store.String(), isStaging: true,
	}, err
}

// WholePartitionFolder returns the folders of a partition for readers that take its values from their names.
func (f *Folder) WholePartitionFolder(values txlog.PartitionValues) (string, error) {
	const longestName = 255
	folders := f.partitionFolder(values, math.MaxInt)
	for folder := range strings.SplitSeq(folders, "/") {
		if len(folder) > longestName {
			return "", failure.Permanentf("the partition %.60s… needs a folder whose name has over %d bytes; "+
				"partition by something shorter, such as a hash of it", folder, longestName)
		}
	}
	return folders, nil
}

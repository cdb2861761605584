package delta

import (
	"slices"

	"lakehouse.example/ingest/internal/value/schema"
)

// addedColumns names the columns that a table has gained since the query was planned.
func addedColumns(planned, now []schema.Field) []string {
	return slices.DeleteFunc(schema.Names(now), func(name string) bool { return schema.Index(planned, name) >= 0 })
}

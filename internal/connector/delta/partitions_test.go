package delta_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

// partitionedBy returns a stream of one row, in a partition p of the given Delta type and text.
func partitionedBy(t *testing.T, deltaType, text string) *sourcetest.Driver {
	x, d := newStream(t, spec.Source{})
	x.Append(pair("a", 1))
	file := slices.Collect(x.Latest().Files())[0]
	columns := fmt.Sprintf(`{"type":"struct","fields":[{"name":"n","type":"long"},{"name":"p","type":%q}]}`, deltaType)
	x.PutCommit(
		fmt.Sprintf(`{"metaData":{"id":%q,"schemaString":%q,"partitionColumns":["p"]}}`, x.Latest().Metadata().ID,
			columns),
		fmt.Sprintf(`{"add":{"path":%q,"size":%d,"partitionValues":{"p":%q}}}`, file.Path, file.Size, text))
	d.Select = []string{"p"}
	return d
}

func TestAPartitionTimeWithoutAZoneIsNeverGuessed(t *testing.T) {
	london, err := time.LoadLocation("Europe/London")
	if err != nil {
		t.Fatal(err)
	}
	const local, tenUTC = "2024-07-01 10:00:00", `{"p":"2024-07-01T10:00:00.000000Z"}`
	partitionedBy(t, "timestamp", local).Want(tenUTC)

	d := partitionedBy(t, "timestamp", local)
	d.Zone = london
	d.Refuses("partition_timezone", local)
	d.Settings.PartitionTimezone = london
	d.Want(`{"p":"2024-07-01T09:00:00.000000Z"}`)

	d = partitionedBy(t, "timestamp", "2024-07-01T10:00:00.000000Z")
	d.Zone = london
	d.Want(tenUTC)

	d = partitionedBy(t, "timestamp", local)
	d.Zone, d.Select = london, []string{"n"}
	d.Want(`{"n":1}`)
}

func TestBinaryPartitionValuesAreReadAsEitherEngineWritesThem(t *testing.T) {
	partitionedBy(t, "binary", `\u00FF\u0000\u0061`).Want(`{"p":"/wBh"}`)
	partitionedBy(t, "binary", "é").Want(`{"p":"w6k="}`)
	partitionedBy(t, "string", `\u0061`).Want(`{"p":"\\u0061"}`)
}

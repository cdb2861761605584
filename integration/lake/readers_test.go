//go:build integration

package lake

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

var (
	sqlReaders = []rig.Reader{rig.Ourselves, rig.DeltaRS, rig.DuckDB, rig.Spark}
	allReaders = append(sqlReaders, rig.PyArrow)
)

// sample is a job whose input is the rows of a DuckDB query, which also gives the right answer to any filter.
type sample struct {
	*job
	// query has a column id. Those under fed have been given to the job.
	query string
	fed   int
}

func newSample(t *testing.T, table, query, sinkKeys string) *sample {
	s := &sample{job: newJob(t, table, ""), query: query}
	rig.WriteFile(t, s.path("job.yaml"),
		fmt.Sprintf("name: copy\nsource: {type: files, path: in, format: parquet, max_files_per_batch: 1}\n"+
			"sink: {type: delta, path: %q, %s}\n", table, sinkKeys))
	rig.Must(t, os.Mkdir(s.path("in"), 0o755))
	return s
}

// write runs the job over the query's next rows.
func (s *sample) write(batches, rows int) {
	s.t.Helper()
	for range batches {
		rig.QueryDuckDB(s.t,
			fmt.Sprintf("COPY (FROM (%s) WHERE id >= %d AND id < %d ORDER BY id) TO '%s/%08[2]d.parquet'",
				s.query, s.fed, s.fed+rows, s.path("in")))
		s.fed += rows
	}
	s.run()
}

// agree checks that every reader finds the query's own rows under each filter, which must select some.
// Spark is slow to ask, so outside the conformance run it gets only the first two.
func (s *sample) agree(stage string, readers []rig.Reader, filters ...string) {
	s.t.Helper()
	for i, filter := range filters {
		want := rig.QueryDuckDB(s.t, fmt.Sprintf("FROM (%s) WHERE id < %d AND (%s)", s.query, s.fed, filter))
		if len(want) == 0 {
			s.t.Errorf("%s: no row has %s, so it shows nothing", stage, filter)
		}
		for _, reader := range readers {
			if reader == rig.Spark && i >= 2 && !strings.HasPrefix(s.t.Name(), "TestConformance") {
				continue
			}
			wantRows(s.t, fmt.Sprintf("%s, read by %s where %s", stage, reader, filter),
				reader.Read(s.t, s.table, filter), want)
		}
	}
}

func TestConformanceOfSparkUnderEveryFilter(t *testing.T) {
	t.Run("upkeep", TestReadersAgreeThroughUpkeep)
	t.Run("floats", TestReadersFilterInfinityAndNaN)
	t.Run("decimals", TestReadersFindARareDecimalInTheLastRowGroup)
	t.Run("partitions", TestReadersAgreeOnAwkwardPartitions)
}

const everyType = `SELECT id, id::TINYINT AS tiny, (id * 100)::SMALLINT AS small, id % 3 = 0 AS flag,
	TIMESTAMPTZ '2025-03-01 23:59:59.807126' + to_seconds(id * 3600) AS moment,
	TIMESTAMP '1969-12-31 23:59:59.999999' + to_microseconds(id * 1001) AS wall, DATE '2025-01-01' + id::INT AS day,
	(id / 10)::FLOAT AS single, id / 7 AS ratio, (id * 1.25 - 10)::DECIMAL(12,2) AS amount,
	(1234567890123456789012345678.0000000001 + id * 0.0000000001)::DECIMAL(38,10) AS exact,
	9007199254740993 + id AS big,
	repeat('x', 40) || 'é😀' || id AS long_text, CASE WHEN id % 8 > 3 THEN 'store ' || id END AS store,
	NULL::INT AS blank,
	encode('b' || id) AS bytes, {'n': id, 'deep': {'s': 's' || id}} AS nested,
	[id, NULL] AS items, MAP {'k': id} AS pairs
	FROM range(100) ids(id)`

var everyTypeFilters = []string{
	"true",
	"moment = TIMESTAMP '2025-03-01 23:59:59.807126'",
	"moment > TIMESTAMP '2025-03-02 06:59:59.807125' AND moment < TIMESTAMP '2025-03-02 07:59:59.807127'",
	"day = DATE '2025-01-04' AND tiny = 3 AND small >= 300 AND flag",
	"amount = -6.25 AND ratio > 0.42 AND single > 0.25",
	"exact = CAST('1234567890123456789012345678.0000000004' AS DECIMAL(38,10))",
	"big = 9007199254740993",
	"long_text = 'xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxé😀7'",
	"store IS NULL AND blank IS NULL",
	"store >= 'store 7'",
	"nested.deep.s = 's5'",
}

func TestReadersAgreeThroughUpkeep(t *testing.T) {
	s := newSample(t, minioTable(t), everyType, "")
	s.write(3, 4)
	s.agree("as written", allReaders, everyTypeFilters...)

	s.write(21, 4)
	s.vacuumNow()
	shown := s.show()
	if shown.NumFiles > 9 || shown.Version < 24 {
		t.Fatalf("the table has not been compacted: %+v", shown)
	}
	s.agree("compacted, checkpointed and vacuumed", allReaders,
		append(everyTypeFilters, "moment = TIMESTAMP '2025-03-05 22:59:59.807126'")...)
}

func TestReadersFindMicrosecondsInALogCheckpoint(t *testing.T) {
	for _, asStruct := range []string{"false", "true"} {
		s := newSample(t, localTable(t), everyType,
			"auto_compact: false, properties: {delta.checkpointInterval: 1, delta.checkpoint.writeStatsAsStruct: "+
				asStruct+"}")
		s.write(2, 1)
		removeLogBefore(t, s.table, 1)
		s.agree("writeStatsAsStruct "+asStruct, allReaders, "moment = TIMESTAMP '2025-03-01 23:59:59.807126'",
			"exact > 1 AND big = 9007199254740993")
	}
}

func TestReadersFilterInfinityAndNaN(t *testing.T) {
	s := newSample(t, localTable(t), `SELECT id, (['1', 'Infinity', 'NaN', '-Infinity', '2', '3', '-0.5', 'NaN', `+
		`'NaN'])[id + 1]::DOUBLE AS x FROM range(9) ids(id)`, "")
	s.write(3, 3)
	s.agree("as written", allReaders, "x = 1", "x < 2", "x = CAST('Infinity' AS DOUBLE)", "x = CAST('NaN' AS DOUBLE)",
		"id = 2")
	// To PyArrow alone, NaN is not greater than a number.
	s.agree("as written", sqlReaders, "x > 2.5")
	keepUp(t, s.table)
	s.agree("compacted", sqlReaders, "x = 1", "x > 2.5")
}

func TestReadersFindARareDecimalInTheLastRowGroup(t *testing.T) {
	const rows = 1_100_000
	s := newSample(t, localTable(t),
		fmt.Sprintf(`SELECT id, (CASE id WHEN %d THEN 9999999999999999999999999999.9999999999
		WHEN %d THEN -0.0000000001 ELSE 1.5 END)::DECIMAL(38,10) AS exact FROM range(%d) ids(id)`,
			rows-1, rows-2, rows), "")
	s.write(1, rows)
	groups := rig.QueryDuckDB(t, "SELECT DISTINCT row_group_id AS n FROM parquet_metadata('"+s.table+"/*.parquet')")
	wantRows(t, "row groups", groups, []string{`{"n":0}`, `{"n":1}`})
	s.agree("as written", allReaders, "exact > 2", "exact < 0",
		"exact = CAST('9999999999999999999999999999.9999999999' AS DECIMAL(38,10))")
}

func TestReadersAgreeOnAwkwardPartitions(t *testing.T) {
	const query = `SELECT id, (['A/A', 'B B', 'R&D', '50%', NULL, 'a+b=c:d?é#', '%2F'])[id % 7 + 1] AS store,
		CASE WHEN id % 7 <> 1 THEN TIMESTAMPTZ '2025-03-01 23:59:59.807126' END AS moment FROM range(84) ids(id)`
	for name, table := range map[string]string{"disk": localTable(t), "MinIO": minioTable(t)} {
		s := newSample(t, table, query, "partition_by: [store, moment]")
		s.write(2, 7)
		s.agree(name, allReaders, "true")
		s.write(10, 7)
		s.vacuumNow()
		if shown := s.show(); shown.NumFiles > 3*7 {
			t.Fatalf("the table has not been compacted: %+v", shown)
		}
		s.agree(name+", after upkeep", allReaders, "true", "store IN ('A/A', 'B B', 'R&D', '50%')",
			"store IS NULL", "moment = TIMESTAMP '2025-03-01 23:59:59.807126'")
	}
}

func TestReadersAgreeOnEveryPartitionType(t *testing.T) {
	query := "SELECT id, tiny, flag, wall, day, amount, big, ratio FROM (" + everyType + ")"
	s := newSample(t, localTable(t), query, "partition_by: [tiny, flag, wall, day, amount, big, ratio]")
	s.write(1, 12)
	s.agree("as written", sqlReaders, "true", "amount < 0 AND flag AND day > DATE '2025-01-02'")
}

// Only pages of some size are stored as differences.
func TestReadersAgreeOnEveryEncoding(t *testing.T) {
	const query = `SELECT id, (hash(id) >> 1)::BIGINT AS scattered, nullif(id % 7, 0)::INT AS small,
		(id / 8)::DECIMAL(12, 3) AS amount, if(id = 9000, -9223372036854775807, id) AS outlier,
		'customer-é' || hash(id) % 10000000 AS prefixed, md5(id::TEXT) AS unlike, repeat('x', id % 19) AS few,
		['a long beginning ' || id, NULL] AS listed FROM range(20000) t(id)`
	s := newSample(t, localTable(t), query, "")
	s.write(1, 20_000)
	s.agree("as written", allReaders, "id % 97 = 0 OR outlier < 0", "prefixed > 'customer-é999'")
	encodings := rig.QueryDuckDB(t, "SELECT encodings FROM parquet_metadata('"+s.table+"/*.parquet')")
	for _, wanted := range []string{"DELTA_BINARY_PACKED", "DELTA_BYTE_ARRAY", "RLE_DICTIONARY"} {
		if !strings.Contains(strings.Join(encodings, ""), wanted) {
			t.Errorf("no column is in %s: %s", wanted, encodings)
		}
	}
}

func TestReadersAgreeOnCodecsAndTableFeatures(t *testing.T) {
	// PyArrow is left out: delta-rs refuses it column mapping and deletion vectors.
	for _, keys := range []string{
		"compression: zstd, properties: {delta.columnMapping.mode: name}",
		"compression: gzip, properties: {delta.enableInCommitTimestamps: true, delta.enableDeletionVectors: true}",
		"compression: none, key: [id], target_file_size: 2KB",
	} {
		s := newSample(t, localTable(t), everyType, keys)
		s.write(11, 4)
		s.agree(keys, sqlReaders, "nested.n > 2")
	}
}

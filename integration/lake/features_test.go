//go:build integration

package lake

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
	"lakehouse.example/ingest/sinks"
)

// inSpark puts the name of a table in place of $table.
func inSpark(table, sql string) string { return strings.ReplaceAll(sql, "$table", "delta.`"+table+"`") }

// sparkTable is how Spark makes a table of pairs with some feature.
type sparkTable struct {
	// columns follow id and v. clauses follow USING delta.
	columns, clauses string
	// alterations run once the table has its first rows.
	alterations []string
	// rule holds for every row at the end.
	rule string
}

func withProperties(properties ...string) string {
	return "TBLPROPERTIES (" + strings.Join(properties, ", ") + ")"
}

const (
	rowTracking      = "delta.enableRowTracking = true"
	deletionVectors  = "delta.enableDeletionVectors = true"
	changeFeed       = "delta.enableChangeDataFeed = true"
	v2Checkpoints    = "delta.checkpointPolicy = 'v2'"
	commitTimestamps = "delta.enableInCommitTimestamps = true"
	columnDefaults   = "delta.feature.allowColumnDefaults = 'supported'"
)

func TestSparkAndWeTakeTurnsOnATableOfManyFeatures(t *testing.T) {
	takeTurns(t, sparkTable{
		columns: ", twice BIGINT GENERATED ALWAYS AS (id * 2)",
		clauses: "CLUSTER BY (v) " + withProperties(rowTracking, deletionVectors, changeFeed, v2Checkpoints,
			commitTimestamps, "delta.columnMapping.mode = 'id'"),
		rule: "twice = id * 2",
	})
}

func TestConformanceSparkAndWeTakeTurnsOnEachFeature(t *testing.T) {
	for name, table := range map[string]sparkTable{
		"row tracking": {clauses: withProperties(rowTracking)},
		"row tracking with vectors": {
			clauses: "PARTITIONED BY (v) " + withProperties(rowTracking, deletionVectors),
		},
		"row tracking that came later":  {alterations: []string{"SET " + withProperties(rowTracking)}},
		"row ids that are only offered": {clauses: withProperties("delta.feature.rowTracking = 'supported'")},
		"clustering":                    {clauses: "CLUSTER BY (v, id)"},
		"V2 checkpoints":                {clauses: withProperties(v2Checkpoints, "delta.checkpointInterval = 1")},
		"in-commit timestamps":          {alterations: []string{"SET " + withProperties(commitTimestamps)}},
		"column mapping": {
			columns: ", gone INT, old INT", clauses: withProperties("delta.columnMapping.mode = 'name'", changeFeed),
			alterations: []string{"DROP COLUMN gone", "RENAME COLUMN old TO gone"}, rule: "gone IS NULL",
		},
		"checkpoint protection": {
			clauses: withProperties(deletionVectors, "delta.logRetentionDuration = 'interval 0 seconds'",
				"delta.deletedFileRetentionDuration = 'interval 0 seconds'"),
			alterations: []string{"DROP FEATURE deletionVectors"},
		},
		"type widening": {
			columns: ", n INT DEFAULT 7", clauses: withProperties(columnDefaults, "delta.enableTypeWidening = true"),
			alterations: []string{"ALTER COLUMN n TYPE DECIMAL(12,2)"}, rule: "n = 7",
		},
		"generated columns": {
			columns: ", odd BIGINT GENERATED ALWAYS AS (id % 2)", clauses: "PARTITIONED BY (odd)", rule: "odd = id % 2",
		},
		"defaults": {
			columns: ", note STRING DEFAULT 'none'", clauses: withProperties(columnDefaults), rule: "note = 'none'",
		},
		"check constraints": {alterations: []string{"ADD CONSTRAINT positive CHECK (id > 0)"}},
	} {
		t.Run(name, func(t *testing.T) { takeTurns(t, table) })
	}
}

// takeTurns has Spark make a table, which we append to, upsert and compact, and which Spark then writes again.
func takeTurns(t *testing.T, table sparkTable) {
	j := newJob(t, localTable(t), pairColumns)
	query := func(sql string) []string { return rig.QuerySpark(t, inSpark(j.table, sql)) }
	rig.CreateInSpark(t, j.table, pairColumns+table.columns, table.clauses)
	query("INSERT INTO $table (id, v) VALUES (1, 'a'), (2, 'a'), (3, 'a'), (4, 'a')")
	for _, alteration := range table.alterations {
		query("ALTER TABLE $table " + alteration)
	}
	tracksRows := strings.Contains(fmt.Sprint(table), rowTracking)
	tracked := func(columns string) []string {
		if !tracksRows {
			return nil
		}
		return query("SELECT id, " + columns + " FROM $table WHERE id <= 6")
	}

	j.feed(pair(5, "b"), pair(6, "b"))
	j.run()
	rowIDs := tracked("_metadata.row_id")
	j.define("copy", pairColumns, "  key: [id]")
	j.feed(pair(2, "c"), pair(5, "c"), pair(7, "c"))
	j.feed(pair(3, "d"), pair(5, "d"))
	j.run()
	versions := tracked("_metadata.row_commit_version")
	keepUp(t, j.table)
	wantRows(t, "versions after compaction", tracked("_metadata.row_commit_version"), versions)

	query("UPDATE $table SET v = 'e' WHERE id = 6")
	query("INSERT INTO $table (id, v) VALUES (8, 'e')")
	rig.RunSpark(t, inSpark(j.table, "OPTIMIZE $table"))
	j.feed(pair(1, "f"), pair(9, "f"))
	j.run()

	wantRows(t, "Spark", query("SELECT id, v FROM $table WHERE "+cmp.Or(table.rule, "true")), []string{
		pair(1, "f"), pair(2, "c"), pair(3, "d"), pair(4, "a"), pair(5, "d"), pair(6, "e"), pair(7, "c"), pair(8, "e"),
		pair(9, "f"),
	})
	wantRows(t, "ingest", rig.Ourselves.Read(t, j.table, ""), rig.Spark.Read(t, j.table, ""))
	if tracksRows {
		wantRows(t, "row ids", tracked("_metadata.row_id"), rowIDs)
		wantRows(t, "distinct ids", query("SELECT count(DISTINCT _metadata.row_id) AS n FROM $table"),
			[]string{`{"n":9}`})
	}
	if strings.Contains(table.clauses, "CLUSTER BY") && !strings.Contains(query("DESCRIBE DETAIL $table")[0], `["v"`) {
		t.Error("the table has lost its clustering columns")
	}
}

func TestOtherEnginesReadOurVectorsAndFeed(t *testing.T) {
	table := localTable(t)
	j := sinktest.NewJob(t, sinks.Config{
		Type: "delta", Path: table, DeletionVectors: new(true), PartitionBy: []string{"v"},
		Properties: map[string]string{"delta.enableChangeDataFeed": "true", "delta.checkpointInterval": "3"},
	}, pairColumns, "id")
	rows := map[int]string{}
	var feed []string
	// change deletes the ids from 0 to end that step divides, or else moves them to a partition.
	change := func(version, step, end int, v string) {
		var deleted, written []string
		for id := 0; id < end; id += step {
			note := func(kind, row string) {
				feed = append(feed,
					fmt.Sprintf(`%s,"_change_type":%q,"_commit_version":%d}`, row[:len(row)-1], kind, version))
			}
			old, exists := rows[id]
			switch {
			case v == "" && exists:
				note("delete", old)
			case v != "" && exists:
				note("update_preimage", old)
				note("update_postimage", pair(id, v))
			case v != "":
				note("insert", pair(id, v))
			}
			delete(rows, id)
			if v == "" {
				deleted = append(deleted, pair(id, v))
			} else {
				written = append(written, pair(id, v))
				rows[id] = pair(id, v)
			}
		}
		j.Change(sinks.Upsert, deleted, written...)
	}
	// The vectors are of each kind that Roaring has: sparse, dense and in runs.
	change(0, 1, 12_000, "a")
	change(1, 1000, 13_000, "b c")
	change(2, 2, 10_000, "")
	change(3, 1, 100, "a")
	change(4, 3000, 12_000, "d/")
	rig.Must(t, j.Open())

	want := slices.Sorted(maps.Values(rows))
	for _, reader := range []rig.Reader{rig.Ourselves, rig.Spark, rig.DeltaRS, rig.DuckDB} {
		wantRows(t, string(reader), reader.Read(t, table, ""), want)
		wantRows(t, string(reader)+" with a filter", reader.Read(t, table, "id IN (2, 102, 11000, 11001)"),
			slices.Sorted(slices.Values([]string{pair(2, "a"), pair(11000, "b c"), pair(11001, "a")})))
	}
	wantRows(t, "Spark's answer from statistics", rig.QuerySpark(t, inSpark(table, "SELECT count(*) AS n FROM $table")),
		[]string{fmt.Sprintf(`{"n":%d}`, len(want))})
	slices.Sort(feed)
	wantRows(t, "Spark's feed", rig.QuerySpark(t, inSpark(table,
		"SELECT id, v, _change_type, _commit_version FROM table_changes('$table', 0)")), feed)
	wantRows(t, "delta-rs's feed", rig.ReadFeed(t, table), feed)
}

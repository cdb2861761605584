//go:build integration

package sinks

import (
	"fmt"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
	"lakehouse.example/ingest/sinks"
)

// adviceIn returns the statement with which an error ends.
func adviceIn(t *testing.T, err error) string {
	t.Helper()
	_, statement, found := strings.Cut(fmt.Sprint(err), ":\n  ")
	if !found {
		t.Fatalf("no statement in: %v", err)
	}
	return statement
}

func TestTheRightToDeleteIsAskedForOnlyWhereRowsCanLeave(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *job, db *rig.Database) {
		target := resultTable(t, db)
		j := sinktest.NewJob(t, target.Config, "k STRING, n BIGINT", "k")
		j.Write(sinks.Upsert, pair("a", 1))
		db.Run(t, fmt.Sprintf(either(db,
			"CREATE USER %s PASSWORD '%s'; GRANT SELECT, INSERT, UPDATE ON result, _ingest_marks TO %[1]s",
			"CREATE USER %s IDENTIFIED BY '%s'; GRANT SELECT, INSERT, UPDATE ON %[1]s.* TO %[1]s"),
			db.Name, rig.DatabasePassword))
		j.URL = strings.Replace(db.URL, rig.DatabaseUser, db.Name, 1)
		rig.Must(t, j.Open())
		j.Deletes = true
		err := j.Open()
		sinktest.WantRefusal(t, err, "GRANT DELETE")
		db.Run(t, adviceIn(t, err))
		j.Change(sinks.Upsert, []string{pair("a", 0)}, pair("b", 2))
		sinktest.WantLines(t, target.Rows(), "b|2")
	})
}

func TestAHistoryRefusesAUniqueIndexOnItsColumns(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *job, db *rig.Database) {
		db.Run(t, "CREATE TABLE result (id serial PRIMARY KEY, k varchar(9), n bigint, CONSTRAINT once UNIQUE (k, n))")
		target := resultTable(t, db)
		target.Config.History = true
		j := sinktest.NewJob(t, target.Config, "k STRING, n BIGINT", "k")
		err := j.Open()
		sinktest.WantRefusal(t, err, "unique index on (k, n)")
		db.Run(t, "ALTER TABLE result DROP CONSTRAINT once")
		j.Write(sinks.Revise, pair("a", 1), pair("a", 1), pair("A", 1), pair("b", 1))
		j.Change(sinks.Revise, []string{pair("b", 0)})
		db.Run(t, adviceIn(t, err))
		j.Change(sinks.Revise, []string{pair("a", 0)}, pair("a", 2))
		sinktest.WantLines(t, target.Rows(), "a|2", "A|1")
	})
}

// keyCase is a key's column in the table and in the output, and three values of it.
type keyCase struct{ column, ddl, kept, deleted, absent string }

func TestKeysAreFoundInColumnsOfOtherTypes(t *testing.T) {
	const id = `"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"`
	onBoth(t, func(t *testing.T, _ *job, db *rig.Database) {
		cases := []keyCase{
			{"varchar(3)", "STRING", `"abc"`, `"é"`, `"abcd"`},
			{"varchar(3)", "STRING", `"abc"`, `"b"`, `"ABC"`},
			{"char(3)", "STRING", `"a"`, `"b"`, `"a "`},
			{"smallint", "BIGINT", `1`, `2`, `65537`},
			{"numeric(20,3)", "DECIMAL(5,1)", `"1.5"`, `"2"`, `"3"`},
			{"numeric(20,3)", "INT", `1`, `2`, `3`},
			{"double precision", "FLOAT", `0.1`, `0.2`, `0.3`},
			{"timestamp(3)", "TIMESTAMP", `"2024-01-01T00:00:00.001Z"`, `"2024-01-01T00:00:00Z"`,
				`"2024-01-01T00:00:00.0011Z"`},
			{"time", "STRING", `"10:00:00"`, `"11:00:00"`, `"12:00:00"`},
			either(db,
				keyCase{"uuid", "STRING", id, strings.ReplaceAll(id, "A", "B"),
					strings.ReplaceAll(id, "A", "C")},
				keyCase{"varchar(9) CHARSET latin1", "STRING", `"ä"`, `"é"`,
					`"a"`}),
			either(db,
				keyCase{"int[][]", "ARRAY<ARRAY<BIGINT>>",
					`[[1, null], [3, 4]]`, `[]`, `[[1]]`},
				keyCase{"enum('x','y')", "STRING", `"x"`, `"y"`, `"1"`}),
		}
		for _, c := range cases {
			for _, index := range []string{"its own", "the advised one"} {
				t.Run(c.column+" with "+index, func(t *testing.T) {
					db.Run(t, "DROP TABLE IF EXISTS result; CREATE TABLE result (k "+c.column+" NOT NULL, n bigint)")
					j := sinktest.NewJob(t, resultTable(t, db).Config, "k "+c.ddl+", n BIGINT", "k")
					statement := "ALTER TABLE result ADD PRIMARY KEY (k)"
					if index != "its own" {
						statement = adviceIn(t, j.Open())
					}
					db.Run(t, statement)
					kept := `{"k": ` + c.kept + `}`
					deleted := `{"k": ` + c.deleted + `}`
					absent := `{"k": ` + c.absent + `}`
					j.Write(sinks.Upsert, kept, deleted)
					j.Change(sinks.Upsert, []string{deleted, absent, `{}`})
					sinktest.WantLines(t, j.Fetch(kept, deleted, absent), j.Lines(j.Record(kept))...)
				})
			}
		}
	})
}

func TestPostgresGivesBackWhatMySQLCannotHold(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t)
	db.Run(t, "CREATE TABLE result (k text PRIMARY KEY, x float8, day date, tags text[], amounts numeric[], doc jsonb)")
	j := sinktest.NewJob(t, resultTable(t, db).Config,
		"k STRING, x DOUBLE, day DATE, tags ARRAY<STRING>, amounts ARRAY<DECIMAL(5,2)>, doc STRING", "k")
	row := `{"k": "a", "x": "NaN", "day": -1000000, "tags": ["", null, "{\"}"],` +
		`"amounts": ["1.50"], "doc": "{\"a\": 1}"}`
	j.Write(sinks.Upsert, row)
	sinktest.WantLines(t, j.Fetch(row), j.Lines(j.Record(row))...)
	db.Run(t, "UPDATE result SET day = 'infinity'")
	sinktest.WantRefusal(t, j.Sink().Fetch(t.Context(), j.Record(row), nil), "column day", "out of range")
}

func TestMySQLFindsAFewKeysWithoutScanningTheTable(t *testing.T) {
	db := rig.SharedMySQL(t).NewDatabase(t)
	for _, mode := range []sinks.Mode{sinks.Upsert, sinks.Revise} {
		db.Run(t, "DROP TABLE IF EXISTS result")
		target := resultTable(t, db)
		j := sinktest.NewJob(t, target.Config, "k STRING, n BIGINT", "k", "n")
		j.History = mode == sinks.Revise
		all := make([]string, 1000)
		for n := range all {
			all[n] = pair(fmt.Sprint(n), n)
		}
		j.Write(mode, all...)
		// A DELETE that scanned the table would wait for this row's lock.
		other, err := db.BeginTx(t.Context(), nil)
		rig.Must(t, err)
		_, err = other.ExecContext(t.Context(), "INSERT INTO result (k, n) VALUES ('locked', 0)")
		rig.Must(t, err)
		j.Change(mode, []string{all[7], `{"n": 1}`, `{"k": "1"}`})
		rig.Must(t, other.Rollback())
		sinktest.WantLines(t, j.Fetch(all[7], all[8]), `{"k":"8","n":8}`)
	}
}

func TestAVariantIsStoredAsJSONAndFetchedBack(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		j.query = `SELECT k, n, parse_json('{"a": [1, 12345678901234567890.25, null], "b": "é"}') AS doc FROM source`
		j.sink["key"] = "[k]"
		j.run(pair("a", 1))
		sinktest.WantLines(t, db.Lines(t, either(db, "SELECT doc::text FROM result", "SELECT doc FROM result")),
			either(db, `{"a": [1, 12345678901234567890.25, null], "b": "é"}`,
				`{"a":[1,12345678901234567890.25,null],"b":"é"}`))

		reader := sinktest.NewJob(t, resultTable(t, db).Config, "k STRING, doc VARIANT", "k")
		row := `{"k": "a"}`
		if fetched := reader.Fetch(row); len(fetched) != 1 || !strings.Contains(fetched[0], "12345678901234567890.25") {
			t.Errorf("fetched %q", fetched)
		}
	})
}

//go:build integration

package sinks

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
	"lakehouse.example/ingest/sinks"
)

// columnCase is a column that holds one value of a type, as stored, and would change the others.
type columnCase struct {
	column, sparkType string
	exact, stored     string
	changed           []string
}

// run wants each value that would be changed to be refused before its batch is decided.
func (c columnCase) run(t *testing.T, db *rig.Database) {
	db.Run(t, "DROP TABLE IF EXISTS result; CREATE TABLE result (v "+c.column+")")
	j := sinktest.NewJob(t, resultTable(t, db).Config, "v "+c.sparkType)
	for _, value := range c.changed {
		_, err := j.StageRecords(sinks.Append, j.Record(`{"v": `+value+`}`))
		sinktest.WantRefusal(t, err, "column v", "Nothing of this batch was written")
	}
	j.Write(sinks.Append, `{"v": `+c.exact+`}`, `{"v": null}`)
	read := either(db, "SELECT v::text FROM result", "SELECT CONCAT(v) FROM result")
	sinktest.WantLines(t, db.Lines(t, read), c.stored, "NULL")
}

func TestPostgresNeverCutsOrRoundsAValue(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t)
	db.Run(t, `CREATE DOMAIN short AS varchar(3); CREATE DOMAIN code AS short; CREATE DOMAIN codes AS code[];
		CREATE DOMAIN cents AS numeric(4,2); CREATE DOMAIN price AS cents; CREATE TYPE pair AS (a int, b cents)`)
	longName := strconv.Quote(strings.Repeat("n", 64))
	for _, c := range []columnCase{
		{"varchar(3)[]", "STRING", `"{abc,d}"`, "{abc,d}", []string{`"{abcd}"`}},
		{"varchar(3)[]", "ARRAY<STRING>", `["abc"]`, "{abc}", []string{`["a", "abcd"]`, `["abc "]`}},
		{"code", "STRING", `"abc"`, "abc", []string{`"abcd"`, `"abc "`}},
		{"codes", "STRING", `"{abc}"`, "{abc}", []string{`"{\"abc \"}"`}},
		{"codes", "ARRAY<STRING>", `["abc"]`, "{abc}", []string{`["abcd"]`}},
		{"price", "DECIMAL(9,2)", `"1.25"`, "1.25", []string{`"100"`}},
		{"price[]", "STRING", `"{1.5}"`, "{1.50}", []string{`"{1.255}"`}},
		{"pair", "STRING", `"(1,1.5)"`, "(1,1.50)", []string{`"(1,1.255)"`}},
		{"bit(4)", "STRING", `"1010"`, "1010", []string{`"10101"`, `"10"`}},
		{"varbit(4)", "STRING", `"10"`, "10", []string{`"10101"`}},
		{"name", "STRING", `"n"`, "n", []string{longName}},
		{"name[]", "STRING", `"{n}"`, "{n}", []string{`"{` + longName[1:65] + `}"`}},
		{`"char"`, "STRING", `"a"`, "a", []string{`"ab"`, `"é"`}},
		{"char(3)", "STRING", `"a"`, "a", []string{`"a "`}},
		{"time(0)", "STRING", `"10:00"`, "10:00:00", []string{`"10:00:00.6"`}},
		{"time", "STRING", `"10:00:00.50"`, "10:00:00.5", []string{`"10:00:00.1234567"`, `"10:00+02"`}},
		{"time(0)[]", "ARRAY<STRING>", `["10:00"]`, "{10:00:00}", []string{`["10:00:00.6"]`}},
		{"interval day", "STRING", `"2 days"`, "2 days", []string{`"2 days 3 hours"`}},
		{"money", "STRING", `"1.5"`, "$1.50", []string{`"1.255"`}},
		{"date[]", "STRING", `"{2024-01-31}"`, "{2024-01-31}", []string{`"{2024-01-31 10:00}"`}},
		{"jsonb", "STRING", `"{\"a\": [1, 1]}"`, `{"a": [1, 1]}`, []string{`"[{\"a\": 1, \"a\": 2}]"`}},
	} {
		t.Run(c.column+" from "+c.sparkType, func(t *testing.T) { c.run(t, db) })
	}
}

func TestPostgresArraysAreWritten(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t)
	const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	for _, c := range []columnCase{
		{"int[]", "ARRAY<INT>", `[1, null, -3]`, "{1,NULL,-3}", nil},
		{"int[]", "ARRAY<BIGINT>", `[]`, "{}", []string{`[1, 2147483648]`}},
		{"int[]", "ARRAY<ARRAY<INT>>", `[[1, 2, 3], [4, 5, 6]]`, "{{1,2,3},{4,5,6}}",
			[]string{`[[1], [2, 3]]`, `[[]]`, `[[1], null]`}},
		{"int[]", "ARRAY<ARRAY<INT>>", `[]`, "{}", nil},
		{"text[]", "ARRAY<STRING>", `["NULL", "a,\"\\", "", null]`, `{"NULL","a,\"\\","",NULL}`, nil},
		{"boolean[]", "ARRAY<BOOLEAN>", `[true, false]`, "{t,f}", nil},
		{"float8[]", "ARRAY<DOUBLE>", `[0.30000000000000004]`, "{0.30000000000000004}", nil},
		{"numeric(4,2)[]", "ARRAY<DECIMAL(9,1)>", `["-1.5"]`, "{-1.50}", []string{`["100"]`}},
		{"bytea[]", "ARRAY<BINARY>", `["/wA="]`, `{"\\xff00"}`, nil},
		{"date[]", "ARRAY<DATE>", `["2024-01-31"]`, "{2024-01-31}", nil},
		{"timestamptz(0)[]", "ARRAY<TIMESTAMP>", `["2024-01-31T10:00:00Z"]`, `{"2024-01-31 10:00:00+00"}`,
			[]string{`["2024-01-31T10:00:00.5Z"]`}},
		{"uuid[]", "ARRAY<STRING>", `["` + id + `"]`, "{" + id + "}", nil},
		{"jsonb[]", "ARRAY<STRUCT<a: INT>>", `[{"a": 1}]`, `{"{\"a\": 1}"}`, nil},
	} {
		t.Run(c.column+" from "+c.sparkType, func(t *testing.T) { c.run(t, db) })
	}
	db.Run(t, "DROP TABLE result; CREATE TABLE result (k int[] PRIMARY KEY, n bigint)")
	j := sinktest.NewJob(t, resultTable(t, db).Config, "k ARRAY<INT>, n BIGINT", "k")
	j.Write(sinks.Upsert, `{"k": [1], "n": 1}`, `{"k": [1, 2], "n": 1}`, `{"k": [1], "n": 2}`)
	sinktest.WantLines(t, db.Lines(t, "SELECT k, n FROM result"), "{1}|2", "{1,2}|1")
	j.SetColumns("k ARRAY<DOUBLE>, n BIGINT")
	sinktest.WantRefusal(t, j.Open(), "integer[]", "ARRAY<DOUBLE>")
}

func TestMySQLNeverChangesAValue(t *testing.T) {
	db := rig.SharedMySQL(t).NewDatabase(t)
	for _, c := range []columnCase{
		{"char(3)", "STRING", `"a"`, "a", []string{`"a "`}},
		{"binary(2)", "BINARY", `"YWI="`, "ab", []string{`"YQ=="`}},
		{`enum('new','it''s')`, "STRING", `"it's"`, "it's", []string{`"NEW"`, `"1"`, `"new "`}},
		{"set('a','b')", "STRING", `"a,b"`, "a,b", []string{`"b,a"`, `"a,a"`, `"A"`, `"3"`}},
		{"time", "STRING", `"10:00:00.0"`, "10:00:00", []string{`"10:00:00.6"`, `"1000"`, `"2024-01-31 10:00:00"`}},
		{"time(2)", "STRING", `"-100:00:00.25"`, "-100:00:00.25", []string{`"10:00:00.255"`}},
		{"year", "STRING", `"2024"`, "2024", []string{`"24"`, `"2024.6"`}},
		{"json", "STRING", `"[0.1, 18446744073709551615]"`, "[0.1, 18446744073709551615]",
			[]string{`"[0.12345678901234567890]"`, `"18446744073709551617"`, `"{\"a\": 1, \"a\": 2}"`}},
	} {
		t.Run(c.column, func(t *testing.T) { c.run(t, db) })
	}
	for _, column := range []string{"bit(8)", "double(10,2)", "point"} {
		db.Run(t, "DROP TABLE result; CREATE TABLE result (v "+column+")")
		sinktest.WantRefusal(t, sinktest.NewJob(t, resultTable(t, db).Config, "v STRING").Open(), column, "cannot hold")
	}
}

func TestPostgresNeverMergesKeysThatOnlyItsIndexTakesForEqual(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t)
	db.Run(t, `CREATE EXTENSION citext;
		CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`)
	for _, definition := range []string{
		"(k text NOT NULL, n bigint); CREATE UNIQUE INDEX ON result (k COLLATE blind)",
		"(k text COLLATE blind PRIMARY KEY, n bigint)",
		"(k citext PRIMARY KEY, n bigint)",
	} {
		for _, columns := range []string{"k STRING, n BIGINT", "k STRING"} {
			db.Run(t, "DROP TABLE IF EXISTS result; CREATE TABLE result "+definition)
			j := sinktest.NewJob(t, resultTable(t, db).Config, columns, "k")
			j.Write(sinks.Upsert, `{"k": "a"}`, `{"k": "a"}`)
			j.Write(sinks.Upsert, `{"k": "a"}`)
			for _, rows := range [][]string{{`{"k": "A"}`}, {`{"k": "b"}`, `{"k": "B"}`}} {
				_, err := j.StageRecords(sinks.Upsert, j.Record(rows...))
				sinktest.WantRefusal(t, err, "another key", "Nothing of this batch was written")
			}
			sinktest.WantLines(t, db.Lines(t, "SELECT k FROM result"), "a")
		}
	}
}

// followAdvice runs the statement with which a message ends.
func followAdvice(t *testing.T, db *rig.Database, before string, err error) {
	t.Helper()
	sinktest.WantRefusal(t, err, ":\n  ALTER TABLE")
	if t.Failed() {
		t.FailNow()
	}
	_, statement, _ := strings.Cut(err.Error(), ":\n  ")
	db.Run(t, before+statement)
}

func TestAnUnloggedTableIsRefused(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t)
	for _, create := range []string{
		"CREATE UNLOGGED TABLE result (k text, n bigint)",
		`CREATE TABLE result (k text, n bigint) PARTITION BY LIST (k);
		CREATE UNLOGGED TABLE part PARTITION OF result DEFAULT`,
	} {
		db.Run(t, "DROP TABLE IF EXISTS result; "+create)
		newJob(t, resultTable(t, db)).command(2, []string{"check"}, "UNLOGGED")
		j := sinktest.NewJob(t, resultTable(t, db).Config, "k STRING, n BIGINT")
		followAdvice(t, db, "", j.Open())
		j.Write(sinks.Append, pair("a", 1))
	}
}

func TestAMySQLKeyOfTimestampsDoesNotDependOnTheSession(t *testing.T) {
	db := rig.SharedMySQL(t).NewDatabase(t)
	const sessionKey = `, _ingest_key binary(32) AS (UNHEX(SHA2(CONCAT(IFNULL(SHA2(k, 256), '-')), 256)))
		STORED INVISIBLE COMMENT '["k"]' UNIQUE`
	for _, key := range []string{"", sessionKey} {
		db.Run(t, "DROP TABLE IF EXISTS result; CREATE TABLE result (k timestamp NULL, n bigint"+key+");"+
			"INSERT INTO result VALUES ('2024-01-31 10:00:00', 1)")
		j := sinktest.NewJob(t, resultTable(t, db).Config, "k TIMESTAMP, n BIGINT", "k")
		followAdvice(t, db, "SET time_zone = '+09:00';", j.Open())
		j.Write(sinks.Upsert, `{"k": "2024-01-31T10:00:00Z", "n": 2}`)
		sinktest.WantLines(t, db.Lines(t, "SELECT k, n FROM result"), "2024-01-31 10:00:00|2")
	}
}

func TestTheSuggestedStatementWidensAColumn(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *job, db *rig.Database) {
		for _, c := range []struct{ narrow, wide, old, fresh string }{
			{"INT", "BIGINT", "1", "3000000000"},
			{"FLOAT", "DOUBLE", "1.5", "0.1"},
			{"DECIMAL(4,2)", "DECIMAL(9,2)", "1.25", "1000.25"},
			{"DECIMAL(9,2)", "DECIMAL(9,3)", "1.250", "1.125"},
		} {
			db.Run(t, "DROP TABLE IF EXISTS result")
			row := func(k string, n int) string { return fmt.Sprintf(`{"k": %s, "n": %d}`, k, n) }
			j := sinktest.NewJob(t, resultTable(t, db).Config, "k "+c.narrow+", n BIGINT", "k")
			j.Write(sinks.Upsert, row(c.old, 1))
			j.SetColumns("k " + c.wide + ", n BIGINT")
			err := j.Open()
			if err == nil {
				_, err = j.StageRecords(sinks.Upsert, j.Record(row(c.fresh, 2)))
			}
			followAdvice(t, db, "", err)
			rig.Must(t, j.Open())
			j.Write(sinks.Upsert, row(c.old, 2), row(c.fresh, 2))
			sinktest.WantLines(t, db.Lines(t, "SELECT k, n FROM result"), c.old+"|2", c.fresh+"|2")
		}
	})
}

func TestAWiderTypeGoesOnWhereTheColumnHoldsItsValues(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *job, db *rig.Database) {
		j := sinktest.NewJob(t, resultTable(t, db).Config, "k INT, n DECIMAL(4,2)", "k")
		j.Write(sinks.Upsert, `{"k": 1, "n": "1.25"}`)
		j.SetColumns("k BIGINT, n DECIMAL(9,2)")
		rig.Must(t, j.Open())
		j.Write(sinks.Upsert, `{"k": 1, "n": "2.25"}`)
		sinktest.WantLines(t, db.Lines(t, "SELECT k, n FROM result"), "1|2.25")
	})
}

func TestLetterCaseAloneIsNoChange(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *job, db *rig.Database) {
		target := resultTable(t, db)
		j := sinktest.NewJob(t, target.Config, "k STRING, n BIGINT", "k")
		j.Write(sinks.Upsert, pair("a", 1))
		j.SetColumns("K STRING, N BIGINT")
		j.Key, j.MergeSchema = []string{"K"}, true
		rig.Must(t, j.Open())
		j.Write(sinks.Upsert, `{"K": "a", "N": 2}`)
		sinktest.WantLines(t, target.Rows(), "a|2")
	})
}

func TestAWarningNeedsNoLog(t *testing.T) {
	target := postgres.newTarget(t)
	j := sinktest.NewJob(t, target.Config, "k STRING, n BIGINT")
	j.Log = nil
	j.Write(sinks.Append, `{"k": "a\u0000", "n": 1}`)
	sinktest.WantLines(t, target.Rows(), "a\uFFFD|1")
}

func TestAPublishedTableIsWritten(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t)
	db.Run(t, "CREATE PUBLICATION everything FOR ALL TABLES")
	target := resultTable(t, db)
	j := sinktest.NewJob(t, target.Config, "k STRING, n BIGINT", "k")
	j.Write(sinks.Upsert, pair("a", 1))
	j.Write(sinks.Replace, pair("b", 1))
	db.Run(t, "ALTER TABLE result REPLICA IDENTITY DEFAULT")
	decided := j.Stage(sinks.Upsert, pair("b", 2))
	followAdvice(t, db, "", j.Publish(decided))
	rig.Must(t, j.Publish(decided))
	sinktest.WantLines(t, target.Rows(), "b|2")
}

func TestWhatOnlyTheDatabaseCanRefuseIsFoundBeforeTheBatchIsDecided(t *testing.T) {
	const plain = "(k text, n bigint)"
	onBoth(t, func(t *testing.T, _ *job, db *rig.Database) {
		cases := either(db, map[string]string{
			plain + "; CREATE INDEX ON result (k)":                         pair(incompressible(0, 10_000), 1),
			plain + "; CREATE INDEX ON result ((1 / n))":                   pair("a", 0),
			"(k text, n bigint, g int GENERATED ALWAYS AS (1 / n) STORED)": pair("a", 0),
			plain + ` PARTITION BY LIST (k);
				CREATE TABLE part PARTITION OF result (CHECK (n > 0)) DEFAULT`: pair("a", 0),
			plain + ` PARTITION BY LIST (k);
				CREATE TABLE part PARTITION OF result FOR VALUES IN ('good')`: pair("a", 1),
			plain + `; CREATE OR REPLACE FUNCTION positive() RETURNS trigger LANGUAGE plpgsql
				AS 'BEGIN ASSERT NEW.n > 0; RETURN NEW; END';
				CREATE TRIGGER positive BEFORE INSERT ON result FOR EACH ROW EXECUTE FUNCTION positive()`: pair("a", 0),
		}, map[string]string{
			"(k text, n bigint, g tinyint AS (n) STORED)":                        pair("a", 1000),
			"(k text, n bigint, INDEX ((CAST(k AS CHAR(4)))))":                   pair("too long", 1),
			"(k text, n decimal(20) unsigned)":                                   pair("a", -1),
			plain + " PARTITION BY RANGE (n) (PARTITION p VALUES LESS THAN (9))": pair("a", 9),
			plain + `; CREATE TRIGGER positive BEFORE INSERT ON result FOR EACH ROW
				IF NEW.n = 0 THEN SIGNAL SQLSTATE '45000'; END IF`: pair("a", 0),
		})
		for definition, bad := range cases {
			db.Run(t, "DROP TABLE IF EXISTS result; CREATE TABLE result "+definition)
			j := sinktest.NewJob(t, resultTable(t, db).Config, "k STRING, n BIGINT")
			_, err := j.StageRecords(sinks.Append, j.Record(bad))
			sinktest.WantRefusal(t, err, "Nothing of this batch was written")
			j.Write(sinks.Append, pair("good", 1))
			sinktest.WantLines(t, db.Lines(t, "SELECT k, n FROM result"), "good|1")
		}
	})
}

func TestARowTooWideForTheDatabaseIsFoundBeforeTheBatchIsDecided(t *testing.T) {
	onBoth(t, func(_ *testing.T, j *job, db *rig.Database) {
		var selected []string
		for i := range either(db, 500, 200) {
			selected = append(selected, fmt.Sprint("k AS c", i))
		}
		j.query = "SELECT k, n, " + strings.Join(selected, ", ") + " FROM source"
		value := strings.Repeat("v", either(db, 20, 40))
		j.arrive(pair(value, 1))
		j.refused("Nothing of this batch was written")
		j.query = "SELECT k, n FROM source"
		j.run()
		j.wantRows(value + "|1")
	})
}

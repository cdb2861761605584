//go:build integration

package sinks

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

// exactValues pair an expression with the column that it gets and the text that the database gives back.
var exactValues = []struct{ expression, postgresType, mysqlType, postgres, mysql string }{
	{"true", "boolean", "tinyint(1)", "true", "1"},
	{"CAST(-128 AS TINYINT)", "smallint", "tinyint", "-128", ""},
	{"CAST(-32768 AS SMALLINT)", "smallint", "smallint", "-32768", ""},
	{"2147483647", "integer", "int", "2147483647", ""},
	{"CAST('-9223372036854775808' AS BIGINT)", "bigint", "bigint", "-9223372036854775808", ""},
	{"CAST(1.5 AS FLOAT)", "real", "float", "1.5", ""},
	{"CAST('1.7976931348623157E308' AS DOUBLE)", "double precision", "double", "1.7976931348623157e+308",
		"1.7976931348623157e308"},
	{"CAST('0.30000000000000004' AS DOUBLE)", "double precision", "double", "0.30000000000000004", ""},
	{"CAST('-9999999999999999999999999999.9999999999' AS DECIMAL(38,10))", "numeric(38,10)", "decimal(38,10)",
		"-9999999999999999999999999999.9999999999", ""},
	{"CAST('0.000000000001' AS DECIMAL(20,12))", "numeric(20,12)", "decimal(20,12)", "0.000000000001", ""},
	{"CAST(0 AS DECIMAL(12,2))", "numeric(12,2)", "decimal(12,2)", "0.00", ""},
	{`'größe 😀 \\ \' "\t '`, "text", "longtext", "größe 😀 \\ ' \"\t ", ""},
	{"unhex('415C27')", "bytea", "longblob", `\x415c27`, `A\'`},
	{"DATE '0001-01-01'", "date", "date", "0001-01-01", ""},
	{"DATE '1582-10-10'", "date", "date", "1582-10-10", ""},
	{"TIMESTAMP '1969-12-31 23:59:59.999999Z'", "timestamp with time zone", "datetime(6)",
		"1969-12-31 23:59:59.999999+00", "1969-12-31 23:59:59.999999"},
	{"TIMESTAMP '9999-12-31 23:59:59.807126'", "timestamp with time zone", "datetime(6)",
		"9999-12-31 22:59:59.807126+00", "9999-12-31 22:59:59.807126"},
	{"TIMESTAMP_NTZ '2024-03-31 02:30:00.000001'", "timestamp without time zone", "datetime(6)",
		"2024-03-31 02:30:00.000001", ""},
	{"TIME '23:59:59.999999'", "time without time zone", "time(6)", "23:59:59.999999", ""},
	{"CAST('0:01' AS TIME(0))", "time without time zone", "time(6)", "00:01:00", "00:01:00.000000"},
	{"array(9007199254740993, NULL)", "jsonb", "json", "[9007199254740993, null]", ""},
	{"array(CAST('0.30000000000000004' AS DOUBLE), CAST('NaN' AS DOUBLE))", "jsonb", "json",
		`[0.30000000000000004, "NaN"]`, ""},
	{"array(CAST('12345678901234567890.10' AS DECIMAL(22,2)))", "jsonb", "longtext", "[12345678901234567890.10]", ""},
	{`map('a"', array('\\'))`, "jsonb", "json", `{"a\"": ["\\"]}`, ""},
	{"named_struct('t', TIMESTAMP '2024-01-01 00:00:00.000001Z', 'x', CAST(NULL AS INT))", "jsonb", "json",
		`{"t": "2024-01-01T00:00:00.000001Z", "x": null}`, ""},
}

func TestValuesArriveExactly(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, j *job, db *rig.Database) {
		var selected, key []string
		for i, v := range exactValues {
			selected = append(selected, fmt.Sprintf("CASE WHEN k = 'value' THEN %s END AS c%d", v.expression, i))
			if !strings.HasPrefix(v.expression, "map") {
				key = append(key, fmt.Sprint("c", i))
			}
		}
		j.query = "SELECT k, n, " + strings.Join(selected, ", ") + " FROM source"
		j.rest = "timezone: Europe/Berlin\n"
		j.sink["key"] = "[" + strings.Join(key, ", ") + "]"
		j.run(pair("value", 1), pair("null", 1))
		j.run(pair("value", 2), pair("null", 2), pair("value", 3))
		j.wantRows("value|3", "null|2")
		for i, v := range exactValues {
			sinktest.WantLines(t, db.Lines(t,
				fmt.Sprintf(either(db, "SELECT c%d::text FROM result", "SELECT CONCAT(c%d) FROM result"), i)),
				either(db, v.postgres, cmp.Or(v.mysql, v.postgres)), "NULL")
			sinktest.WantLines(t, db.Lines(t, fmt.Sprintf(either(db,
				"SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'result'::regclass AND "+
					"attname = 'c%d'",
				"SELECT column_type FROM information_schema.columns WHERE table_schema = DATABASE() AND column_name "+
					"= 'c%d'"), i)),
				either(db, v.postgresType, v.mysqlType))
		}
	})
}

func TestRandomDecimalsEqualTheDatabasesReadingOfTheirText(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		random := rand.New(rand.NewPCG(1, 2))
		var records, selected, same []string
		for range 2000 {
			digits := make([]byte, 1+random.IntN(38))
			for i := range digits {
				digits[i] = "000000123456789"[random.IntN(15)]
			}
			records = append(records, pair([]string{"", "-"}[random.IntN(2)]+string(digits), 0))
		}
		for scale := range either(db, 39, 31) {
			selected = append(selected, fmt.Sprintf("CAST(concat(k, 'e-%d') AS DECIMAL(38,%[1]d)) AS d%[1]d", scale))
			same = append(same, fmt.Sprintf("d%d = CAST(concat(k, 'e-%[1]d') AS DECIMAL(38,%[1]d))", scale))
		}
		j.query = "SELECT k, " + strings.Join(selected, ", ") + " FROM source"
		j.run(records...)
		sinktest.WantLines(t, db.Lines(t, "SELECT count(*) FROM result WHERE "+strings.Join(same, " AND ")),
			strconv.Itoa(len(records)))
	})
}

func TestPostgresKeepsWhatMySQLRefuses(t *testing.T) {
	for _, v := range []struct{ expression, postgres, mysqlSays string }{
		{"CAST('NaN' AS DOUBLE)", "NaN", "only finite numbers"},
		{"CAST('-Infinity' AS FLOAT)", "-Infinity", "only finite numbers"},
		{"date_add(DATE '9999-12-31', 1)", "10000-01-01", "out of range"},
		{"INTERVAL '1 02:00:00.5' DAY TO SECOND", "26:00:00.5", "no type for an interval"},
		{"INTERVAL '-1-2' YEAR TO MONTH", "-1 years -2 mons", "no type for an interval"},
	} {
		onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
			j.query = "SELECT " + v.expression + " AS v FROM source"
			j.arrive(`{}`)
			if db.Type == "mysql" {
				j.refused("column v", v.mysqlSays)
				return
			}
			j.run()
			sinktest.WantLines(t, db.Lines(t, "SELECT v::text FROM result"), v.postgres)
		})
	}
}

func TestNULBecomesAReplacementCharacterInPostgresAndStaysInMySQL(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, j *job, db *rig.Database) {
		j.query, j.sink["key"] = "SELECT k, n, array(k) AS nested FROM source", "[k]"
		j.arrive(`{"k": "a\u0000b", "n": 1}`, `{"k": "\\u0000", "n": 1}`, `{"k": "a\u0000b", "n": 2}`)
		j.ends(0, either(db, []string{"U+FFFD", "values=2"}, nil)...)
		j.wantRows(either(db, "a\uFFFDb|2", "a\x00b|2"), `\u0000|1`)
		sinktest.WantLines(t, db.Lines(t, "SELECT nested FROM result"), either(db, "[\"a\uFFFDb\"]", `["a\u0000b"]`),
			`["\\u0000"]`)
	})
}

func TestBytesThatAreNotUTF8AreReplacedInText(t *testing.T) {
	onBoth(t, func(_ *testing.T, j *job, _ *rig.Database) {
		j.query = "SELECT CAST(unhex(k) AS STRING) AS k, n FROM source"
		j.arrive(pair("61ff62", 1))
		j.ends(0)
		j.wantRows("a\uFFFDb|1")
	})
}

func TestARowThatTheTableRefusesStopsTheJobWhileAnEditCanStillHelp(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *job, db *rig.Database) {
		for _, c := range []struct{ columns, record, mention string }{
			{"k varchar(4), n bigint", pair("größer", 1), `"größer": it is too long`},
			{"k text, n smallint", pair("a", 32768), "32768: it is out of range"},
			{"k text, n numeric(4,2)", pair("a", 100), "100: it is out of range"},
			{"k text NOT NULL, n bigint", `{"n": 1}`, "NOT NULL"},
			{"k text, n bigint, CONSTRAINT positive CHECK (n > 0)", pair("a", -1), "positive"},
			{"k text, n bigint UNIQUE", pair("a", 7), "uplicate"},
		} {
			t.Run(c.columns, func(t *testing.T) {
				db.Run(t, "DROP TABLE IF EXISTS result; CREATE TABLE result ("+c.columns+")")
				j := newJob(t, resultTable(t, db))
				j.arrive(pair("größ", 7), c.record)
				if always := j.start(); always.Wait() != 2 {
					t.Errorf("an always-on run did not exit 2:\n%s", always.Log())
				}
				j.refused(c.mention, "Nothing of this batch was written")
				j.wantRows()
				j.query += " WHERE k = 'größ'"
				j.run()
				sinktest.WantLines(t, db.Lines(t, "SELECT k FROM result"), "größ")
			})
		}
	})
}

func TestMySQLNeverMergesKeysThatOnlyItsCollationTakesForEqual(t *testing.T) {
	db := rig.SharedMySQL(t).NewDatabase(t)
	db.Run(t, "CREATE TABLE result (k varchar(9) PRIMARY KEY, n bigint)")
	j := newJob(t, resultTable(t, db))
	j.sink["key"] = "[k]"
	j.run(pair("a", 1), pair("a", 2))
	j.arrive(pair("A", 3))
	j.refused("utf8mb4_0900_bin")
	j.wantRows("a|2")
	db.Run(t, "ALTER TABLE result MODIFY k varchar(9) COLLATE utf8mb4_0900_bin")
	j.run()
	j.wantRows("a|2", "A|3")
}

func TestPostgresReadsTextIntoItsOwnTypes(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t)
	db.Run(t, "CREATE TABLE result (k uuid PRIMARY KEY, n bigint) PARTITION BY HASH (k); "+
		"CREATE TABLE part PARTITION OF result FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
	j := newJob(t, resultTable(t, db))
	j.sink["key"] = "[k]"
	const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	j.run(pair(id, 1), pair(strings.ToUpper(id), 2))
	j.wantRows(id + "|2")
	j.arrive(pair("none", 3))
	j.refused("uuid", "Nothing of this batch was written")
}

func TestLongKeysAndLargeValues(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		j.query = `SELECT repeat(k, n) AS k, repeat('\'\\', 1000000) AS large FROM source`
		j.sink["key"] = "[k]"
		j.run(pair("a", 2600), pair("a", 2601), pair("a", 2600))
		j.arrive(pair("a", 100_000))
		want := []string{"2600|2000000", "2601|2000000"}
		if db.Type == "postgres" {
			j.refused("a key can take only 2680 bytes")
		} else {
			j.run()
			want = append(want, "100000|2000000")
		}
		sinktest.WantLines(t, db.Lines(t, "SELECT length(k), length(large) FROM result"), want...)
	})
}

func TestAnExistingColumnOfTimesGetsUTCAndIsNeverRounded(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		db.Run(t, "CREATE TABLE result (ts timestamp(3))")
		j.schema, j.rest = "ts TIMESTAMP", "timezone: Asia/Tokyo\n"
		j.run(`{"ts": "2024-01-01 09:00:00.123"}`)
		j.arrive(`{"ts": "2024-01-01 09:00:00.1234"}`)
		j.refused("would be rounded")
		sinktest.WantLines(t, db.Lines(t, "SELECT CONCAT(ts) FROM result"), "2024-01-01 00:00:00.123")
	})
}

//go:build integration

package sinks

import (
	"cmp"
	"strconv"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
	"lakehouse.example/ingest/internal/testkit/sinktest"
)

func TestATableThatDoesNotFitIsRefusedBeforeTheFirstBatch(t *testing.T) {
	cases := []struct {
		name string
		// mysql is needed only where it differs.
		create, mysql string
		mentions      []string
	}{
		{"a missing column", "TABLE result (k varchar(9) PRIMARY KEY, m bigint)", "",
			[]string{"no column n", "merge_schema: true"}},
		{"a type that would round", "TABLE result (k varchar(9) PRIMARY KEY, n real)", "",
			[]string{"column n", "BIGINT exactly", "to bigint"}},
		{"a required column", "TABLE result (k varchar(9) PRIMARY KEY, n bigint, owner int NOT NULL)", "",
			[]string{"column owner", "NOT NULL"}},
		{"a generated column", "TABLE result (k varchar(9) PRIMARY KEY, n bigint GENERATED ALWAYS AS (1) STORED)", "",
			[]string{"generates column n"}},
		{"no index", "TABLE result (k varchar(9), n bigint)", "", []string{"no unique index", "(k)"}},
		{"a wider index", "TABLE result (k varchar(9), n bigint, PRIMARY KEY (k, n))", "", []string{"no unique index"}},
		{"an index that lets nulls repeat", "TABLE result (k varchar(9) UNIQUE, n bigint)", "", []string{"null in k"}},
		{
			"a partial index", "TABLE result (k text NOT NULL, n bigint); " +
				"CREATE UNIQUE INDEX ON result (k) WHERE n > 0",
			"TABLE result (k varchar(9) NOT NULL, n bigint, UNIQUE (k(3)))", []string{"no unique index"},
		},
		{"a view", "VIEW result AS SELECT 'a' AS k, 1 AS n", "", []string{"table"}},
	}
	onBoth(t, func(t *testing.T, _ *job, db *rig.Database) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				create := either(db, c.create, cmp.Or(c.mysql, c.create))
				db.Run(t, "CREATE "+create)
				defer db.Run(t, "DROP "+strings.Fields(create)[0]+" result")
				j := newJob(t, resultTable(t, db))
				j.sink["key"] = "[k]"
				j.refused(append(c.mentions, "job.yaml:")...)
				j.command(2, []string{"check"}, c.mentions...)
			})
		}
		if db.HasTable(t, "_ingest_marks") {
			t.Error("a refused job wrote to the database")
		}
	})
}

func TestMySQLRefusesATableWithoutTransactions(t *testing.T) {
	db := rig.SharedMySQL(t).NewDatabase(t)
	db.Run(t, "CREATE TABLE result (k text, n bigint) ENGINE=MyISAM")
	newJob(t, resultTable(t, db)).refused("MyISAM", "InnoDB")
}

func TestTheSuggestedStatementGivesATableItsKey(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		db.Run(t, "CREATE TABLE result (k varchar(9), n bigint); INSERT INTO result VALUES (NULL, 1), ('a', 1), "+
			"('b', 1)")
		j.sink["key"] = "[k]"
		_, advice, _ := strings.Cut(j.ends(2, "or run:"), "or run:\n")
		statement, _, _ := strings.Cut(advice, "\n")
		db.Run(t, statement)
		j.run(`{"n": 2}`, pair("a", 2))
		j.wantRows("NULL|2", "a|2", "b|1")
	})
}

func TestAnExistingTableKeepsItsOwnColumnsAndRows(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, j *job, db *rig.Database) {
		db.Run(t, `CREATE TABLE result (id serial, "N" numeric(30,2), note varchar(9) NOT NULL DEFAULT 'new',
			"K" varchar(9) PRIMARY KEY);
			INSERT INTO result ("K", "N", note) VALUES ('a', 1, 'mine'), ('b', 1, 'mine')`)
		j.sink["key"] = "[k]"
		j.run(pair("a", 2), pair("c", 3))
		sinktest.WantLines(t, db.Lines(t, `SELECT "K", "N", note FROM result`), "a|2.00|mine", "b|1.00|mine",
			"c|3.00|new")
	})
}

func TestMergeSchemaAddsColumns(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, j *job, db *rig.Database) {
		j.sink["key"] = "[k]"
		j.run(pair("a", 1), pair("b", 1))
		j.schema += ", amount DECIMAL(12,2), tags ARRAY<INT>"
		j.arrive(`{"k": "b", "n": 2, "amount": 1.50, "tags": [1]}`)
		j.refused("no column amount", "merge_schema")
		j.sink["merge_schema"] = "true"
		j.run()
		j.query = "SELECT n, k FROM source"
		j.run(pair("b", 3), pair("c", 1))
		sinktest.WantLines(t, db.Lines(t, "SELECT * FROM result"), "a|1|NULL|NULL", "b|3|1.50|[1]", "c|1|NULL|NULL")
	})
}

func TestNamesStayText(t *testing.T) {
	names := []string{"select", "Order Date", `say "hi"`, "it's", "back`tick", "a.b", `50%s ? $1 \`,
		"größe); DROP TABLE x; --"}
	onEveryDatabase(t, func(t *testing.T, j *job, db *rig.Database) {
		const table = "My \"Order\" `by`'s ?; --"
		quoted := func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
		var selected, key, read []string
		for _, name := range names {
			selected = append(selected, "k AS `"+strings.ReplaceAll(name, "`", "``")+"`")
			key, read = append(key, strconv.Quote(name)), append(read, quoted(name))
		}
		j.name = "table"
		j.query = "SELECT " + strings.Join(selected, ", ") + ", n AS `From` FROM source"
		j.sink["table"], j.sink["key"] = strconv.Quote(table), "["+strings.Join(key, ", ")+"]"
		const value = `'); \' "x" -- ? $1`
		j.run(pair(value, 1))
		j.query = strings.Replace(j.query, " FROM", ", n AS `Group \"By\"` FROM", 1)
		j.sink["merge_schema"] = "true"
		j.run(pair(value, 2))
		sinktest.WantLines(t,
			db.Lines(t, "SELECT "+strings.Join(read, ", ")+`, "From", "Group ""By""" FROM `+quoted(table)),
			strings.Repeat(value+"|", len(names))+"2|2")
	})
}

func TestATableInAnotherSchema(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		schema := `"Sales ` + db.Name + `"`
		j.sink["table"] = strconv.Quote(schema + `."v1.2"`)
		j.arrive(pair("a", 1))
		j.refused("Sales " + db.Name)
		db.Run(t, "CREATE SCHEMA "+schema)
		j.run()
		sinktest.WantLines(t, db.Lines(t, "SELECT k, n, job FROM "+schema+`."v1.2", `+schema+"._ingest_marks"),
			"a|1|orders")
	})
}

func TestANameThatTheDatabaseWouldCutIsRefused(t *testing.T) {
	onBoth(t, func(_ *testing.T, j *job, _ *rig.Database) {
		long := strings.Repeat("x", 65)
		j.query = "SELECT k AS " + long + " FROM source"
		j.refused(long, "choose another")
	})
}

func TestAUserWhoMayOnlyChangeRows(t *testing.T) {
	onBoth(t, func(t *testing.T, j *job, db *rig.Database) {
		owners := newJob(t, j.Target)
		owners.sink["table"] = "other"
		owners.run(pair("a", 1))
		user := db.Name + "_writer"
		db.Run(t, "CREATE TABLE result (k varchar(9) PRIMARY KEY, n bigint); CREATE USER "+
			user+either(db, " PASSWORD '", " IDENTIFIED BY '")+rig.DatabasePassword+"'")
		db.Run(t, "GRANT SELECT ON result TO "+user+"; GRANT SELECT, INSERT, UPDATE ON _ingest_marks TO "+user)
		j.sink["url"], j.sink["key"] = strings.Replace(db.URL, rig.DatabaseUser, user, 1), "[k]"
		j.arrive(pair("a", 1))
		j.refused("denied", "grant it")
		db.Run(t, "GRANT INSERT, UPDATE ON result TO "+user)
		j.run(pair("a", 2))
		j.wantRows("a|2")
	})
}

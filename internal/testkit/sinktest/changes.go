package sinktest

import (
	"fmt"
	"strings"
	"testing"

	"lakehouse.example/ingest/sinks"
)

func keys(names ...string) (rows []string) {
	for _, name := range names {
		rows = append(rows, fmt.Sprintf(`{"k": %q}`, name))
	}
	return rows
}

func deletes(t *testing.T, target Target) {
	target.Config.Deletes = true
	j := NewJob(t, target.Config, pairs, "k")
	j.Change(sinks.Upsert, keys("before the table"))
	j.Write(sinks.Upsert, pair("a", 1), `{"n": 1}`, pair("A", 1), pair("a ", 1), pair("á", 1), pair("", 1))
	j.Change(sinks.Upsert, keys("a", "absent"), pair("A", 2), pair("b", 2))
	WantLines(t, target.Rows(), "NULL|1", "A|2", "a |1", "á|1", "|1", "b|2")

	aborted, err := j.StageChanges(sinks.Upsert, keys("A"))
	j.must(err)
	aborted.stager.Abort(t.Context())
	b, err := j.StageChanges(sinks.Upsert, []string{`{"n": 7}`, pair("b", 7)})
	j.must(err)
	WantLines(t, target.Rows(), "NULL|1", "A|2", "a |1", "á|1", "|1", "b|2")
	for range 2 {
		j.must(j.Open())
		j.must(j.Publish(b))
		WantLines(t, target.Rows(), "A|2", "a |1", "á|1", "|1")
	}
	j.Change(sinks.Upsert, keys("A", "a ", "á", ""), pair("a", 3))
	WantLines(t, target.Rows(), "a|3")
}

func revisions(t *testing.T, target Target) {
	target.Config.Deletes, target.Config.History = true, true
	j := NewJob(t, target.Config, pairs, "k")
	j.Change(sinks.Revise, keys("a"), pair("a", 1), pair("a", 1), pair("a", 2), pair("A", 1), `{"n": 1}`, `{"n": 2}`)
	WantLines(t, target.Rows(), "a|1", "a|1", "a|2", "A|1", "NULL|1", "NULL|2")
	j.must(j.Open())
	j.Write(sinks.Revise, pair("A", 2))
	j.Change(sinks.Revise, append(keys("a", "a", "absent"), `{}`), pair("a", 3), pair("a", 4))
	WantLines(t, target.Rows(), "a|3", "a|4", "A|1", "A|2")
	WantLines(t, j.Fetch(keys("a", "a")...), `{"k":"a","n":3}`, `{"k":"a","n":4}`)
	j.Write(sinks.Replace, pair("b", 1), pair("b", 2))
	WantLines(t, target.Rows(), "b|1", "b|2")
}

func fetches(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs, "k")
	WantLines(t, j.Fetch(keys("a")...))
	j.Write(sinks.Upsert, pair("a", 1), `{"n": 2}`, pair("A", 3), pair("a ", 4), `{"k": "b"}`)
	j.Write(sinks.Upsert, pair("a", 5))
	WantLines(t, j.Fetch())
	WantLines(t, j.Fetch(append(keys("a", "b", "a", "absent"), `{}`)...),
		`{"k":"a","n":5}`, `{"k":"b","n":null}`, `{"k":null,"n":2}`)

	j.SetColumns("extra DATE, n BIGINT, K STRING")
	j.MergeSchema = true
	j.must(j.Open())
	WantLines(t, j.Fetch(`{"K": "A"}`), `{"extra":null,"n":3,"K":"A"}`)
}

// typedValues give, for each type, two values that are hard to tell apart or to keep.
var typedValues = []struct{ ddl, one, other string }{
	{"BOOLEAN", `true`, `false`},
	{"TINYINT", `-128`, `127`},
	{"BIGINT", `"9007199254740993"`, `"9007199254740992"`},
	{"FLOAT", `0.1`, `0.10000001`},
	{"DOUBLE", `0.30000000000000004`, `0.3`},
	{"DOUBLE", `1e300`, `1e15`},
	{"DECIMAL(38,10)", `"-9999999999999999999999999999.9999999999"`, `"0.1"`},
	{"STRING", `"größe 😀 \\ ' \" "`, `""`},
	{"BINARY", `"AP9cJw=="`, `""`},
	{"DATE", `"0001-01-01"`, `"1582-10-10"`},
	{"TIMESTAMP", `"1969-12-31T23:59:59.999999Z"`, `"2024-01-01T00:00:00Z"`},
	{"TIMESTAMP_NTZ", `"2024-03-31T02:30:00.000001"`, `"2024-03-31T02:30:00"`},
	{"ARRAY<DOUBLE>", `[0.30000000000000004, null, 1e20]`, `[]`},
	{"STRUCT<z: DECIMAL(22,2), a: ARRAY<BINARY>>", `{"z": "12345678901234567890.10", "a": ["AP8="]}`, `{}`},
	{"STRUCT<start: TIMESTAMP, d: DECIMAL(5,2)>", `{"start": "2024-01-01T00:00:00.000001Z", "d": "1.50"}`, `{}`},
}

func everyType(t *testing.T, target Target) {
	ddl, key := pairs+", m MAP<INT, STRING>", []string{}
	members := make([]string, len(typedValues))
	for i, typed := range typedValues {
		name := fmt.Sprint("c", i)
		ddl, key = ddl+", "+name+" "+typed.ddl, append(key, name)
		members[i] = fmt.Sprintf("%q: %s", name, typed.one)
	}
	// Each row differs from the first in one column.
	rows := []string{`{"m": [{"key": 1, "value": "a"}], ` + strings.Join(members, ", ") + "}"}
	for i, typed := range typedValues {
		for _, value := range []string{typed.other, "null"} {
			rows = append(rows, strings.Replace(rows[0], members[i], fmt.Sprintf("%q: %s", key[i], value), 1))
		}
	}
	j := NewJob(t, target.Config, ddl, key...)
	j.Write(sinks.Upsert, rows...)
	WantLines(t, j.Fetch(rows[0]), j.Lines(j.Record(rows[0]))...)
	WantLines(t, j.Fetch(rows...), j.Lines(j.Record(rows...))...)
	j.Change(sinks.Upsert, rows[1:])
	WantLines(t, j.Fetch(rows...), j.Lines(j.Record(rows[0]))...)
	WantLines(t, target.Rows(), "NULL|NULL")
}

func manyKeys(t *testing.T, target Target) {
	j := NewJob(t, target.Config, pairs, "n", "k")
	var rows, deleted, kept []string
	for n := range 9000 {
		rows = append(rows, pair(fmt.Sprint(n%7), n))
		if n%10 == 0 {
			kept = append(kept, fmt.Sprintf("%d|%d", n%7, n))
		} else {
			deleted = append(deleted, rows[n])
		}
	}
	j.Write(sinks.Upsert, rows...)
	WantLines(t, j.Fetch(deleted...), j.Lines(j.Record(deleted...))...)
	j.Change(sinks.Upsert, deleted)
	WantLines(t, target.Rows(), kept...)
}

func tombstones(t *testing.T, target Target) {
	target.Config.Deletes = true
	j := NewJob(t, target.Config, pairs)
	WantRefusal(t, j.Open(), "message_key")
	j.MessageKey = []string{"k"}
	j.Write(sinks.Append, pair("a", 1))
	j.Change(sinks.Append, keys("a", "absent"), pair("b", 2))
	WantLines(t, target.Rows(), "a|1", "a|tombstone", "absent|tombstone", "b|2")
}

func shownDeletes(t *testing.T, target Target) {
	target.Config.Deletes = true
	j := NewJob(t, target.Config, pairs)
	j.Change(sinks.Upsert, keys("a"), pair("b", 2))
	WantLines(t, target.Rows(), "a|NULL|deleted", "b|2")
}

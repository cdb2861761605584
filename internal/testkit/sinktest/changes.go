package sinktest

import (
	"fmt"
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

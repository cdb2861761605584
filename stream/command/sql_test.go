package command

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
)

// sqlWorkspace has a job that runs query over three rows.
func sqlWorkspace(t *testing.T, query string) *workspace {
	w := newWorkspace(t)
	w.write("in/1.jsonl", `{"n": 1, "s": "a"}`+"\n"+`{"n": 2, "s": "a"}`+"\n"+`{"n": 3, "s": "b"}`+"\n")
	w.write("job.yaml", `name: sql
source: {type: files, path: in, format: json, schema: "n INT, s STRING"}
sink: {type: delta, path: out}
query: |
  `+query+"\n")
	return w
}

func TestFunctionsThatVary(t *testing.T) {
	w := sqlWorkspace(t, "SELECT uuid() AS id, uuid() AS other, current_timestamp() AS at, DATE 'today' = "+
		"current_date AND to_date(try_cast('10:30' AS TIMESTAMP)) = current_date AS today FROM source")
	before := time.Now().Truncate(time.Millisecond)
	w.succeed(runJob...)
	ids, times := map[uuid.UUID]bool{}, map[time.Time]bool{}
	for _, line := range w.rows("out") {
		var row struct {
			ID, Other uuid.UUID
			At        time.Time
			Today     bool
		}
		if err := json.Unmarshal([]byte(line), &row); err != nil || row.At.Before(before) || row.At.After(time.Now()) ||
			!row.Today {
			t.Errorf("%s, in a run that started at %s: %v", line, before, err)
		}
		ids[row.ID], ids[row.Other], times[row.At] = true, true, true
	}
	if len(ids) != 6 || len(times) != 1 {
		t.Errorf("one batch of three rows has the ids %v and the times %v", ids, times)
	}
}

func TestCountDistinctAcrossRuns(t *testing.T) {
	w := sqlWorkspace(t,
		"SELECT count(DISTINCT s) AS kinds, sum(DISTINCT n) AS total FROM source\noutput_mode: complete")
	w.succeed(runJob...)
	w.write("in/2.jsonl", `{"n": 3, "s": "c"}`+"\n"+`{"n": 4, "s": "a"}`+"\n")
	w.succeed(runJob...)
	w.wantRows("out", `{"kinds":3,"total":10}`)
}

func TestLeftJoinLateralKeepsARowWithNoElements(t *testing.T) {
	w := sqlWorkspace(t, "SELECT n, t.m FROM source LEFT JOIN LATERAL explode(array_repeat(s, n - 1)) AS t(m) ON true")
	w.succeed(runJob...)
	w.wantRows("out", `{"n":1,"m":null}`, `{"n":2,"m":"a"}`, `{"n":3,"m":"b"}`, `{"n":3,"m":"b"}`)
}

func TestUnsupportedSQLIsRefusedByName(t *testing.T) {
	for query, mentions := range map[string][]string{
		"SELECT sentences(s) AS v FROM source": {"job.yaml:5:10", "sentences is not supported",
			"use split"},
		"SELECT row_number() OVER (ORDER BY n) AS v FROM source": {"could never be final", "no watermark"},
		"SELECT s FROM source WHERE s RLIKE '(?U)a'":             {"the flag (?U) is not supported"},
		"SELECT s, aprox_count_distinct(n) FROM source":          {"unknown function", `"approx_count_distinct"`},
	} {
		sqlWorkspace(t, query).refuse(runJob, mentions...)
	}
}

func TestExpressionDepthLimit(t *testing.T) {
	nested := func(depth int) *workspace {
		return sqlWorkspace(t,
			"SELECT "+strings.Repeat("abs(", depth)+"n"+strings.Repeat(")", depth)+" AS v FROM source")
	}
	w := nested(199)
	w.succeed(runJob...)
	w.wantRows("out", `{"v":1}`, `{"v":2}`, `{"v":3}`)
	nested(201).refuse(runJob, "nested over 200 deep")
	nested(100_000).refuse(runJob, "nested over 200 deep")
}

package command

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"lakehouse.example/ingest/stream"
)

func manyKeys(at string, keys int) (events []string) {
	for key := range keys {
		events = append(events, event(at, fmt.Sprint("key-", key), key))
	}
	return events
}

func TestTheCheckpointAloneRestoresStateThatHasSpilled(t *testing.T) {
	t.Parallel()
	const keys = 30_000
	w := newMinuteJob(t, "trigger:", "memory_limit: 1MB\nstate_dir: cache\ntrigger:")
	w.send(manyKeys("10:00:01", keys)...)
	w.succeed(runJob...)
	var status struct{ State []stream.StateProgress }
	w.mustDo(json.Unmarshal([]byte(w.succeed("status", "job.yaml", "--json").stdout), &status))
	state := status.State[0]
	if !state.IsSpilled || state.NumRowsTotal != keys || state.MemoryUsedBytes > 1<<20 ||
		state.DiskUsedBytes == 0 || state.CheckpointBytes < state.DiskUsedBytes {
		t.Errorf("the state is %+v", state)
	}
	wantMentions(t, w.succeed("status", "job.yaml").stdout, "in memory", "on disk", "in the checkpoint")

	w.mustDo(os.RemoveAll(w.path("cache")))
	w.send(manyKeys("10:00:02", keys/2)...)
	w.succeed(finalizeJob...)
	rows := strings.Join(w.rows("out"), "\n")
	if once, twice := strings.Count(rows, `"n":1,`), strings.Count(rows, `"n":2,`); once != keys/2 || twice != keys/2 {
		t.Errorf("%d groups have one row and %d two, want %d each", once, twice, keys/2)
	}
}

func TestStateThatFitsNeedsNoStateDir(t *testing.T) {
	t.Parallel()
	const keys = 60_000
	w := newMinuteJob(t, "trigger:", "state_dir: job.yaml/cache\ntrigger:")
	for _, at := range []string{"10:00:01", "10:00:02"} {
		w.send(manyKeys(at, keys)...)
		w.succeed(runJob...)
	}
	if got := w.counts(finalizeJob...); got.Written != keys {
		t.Errorf("counts %+v", got)
	}
}

func TestAnEditRewritesStateThatHasSpilled(t *testing.T) {
	t.Parallel()
	const query = "  SELECT int(k) AS id, count(DISTINCT v) AS kinds, string(collect_list(v)) AS every, " +
		"sum(v) AS total " +
		"FROM source GROUP BY window(ts, '1 minute'), k\n"
	w := newWorkspace(t)
	w.write("job.yaml", `name: edited
source: {type: files, path: in, format: json, schema: "ts TIMESTAMP, k DECIMAL(5,0), v DECIMAL(5,0)"}
watermark: {column: ts, delay: 10 seconds}
sink: {type: delta, path: out, merge_schema: true}
memory_limit: 1
state_dir: cache
query: |
`+query)
	at := `{"ts":"2025-03-01T10:00:01Z",`
	w.write("in/1.json", at+`"k":1,"v":5}`+"\n"+at+`"k":1,"v":6}`)
	w.succeed(runJob...)
	w.edit("k DECIMAL(5,0), v DECIMAL(5,0)", "k DECIMAL(12,1), v DECIMAL(12,1)")
	w.edit("sum(v) AS total", "max(v) IS NULL AS late")
	w.mustDo(os.RemoveAll(w.path("cache")))
	w.write("in/2.json", at+`"k":1,"v":5}`+"\n"+at+`"k":2,"v":7.5}`)
	w.succeed(finalizeJob...)
	w.wantRows("out", `{"id":1,"kinds":2,"every":"[5.0, 6.0, 5.0]","total":null,"late":true}`,
		`{"id":2,"kinds":1,"every":"[7.5]","total":null,"late":false}`)
}

func TestALookupPastTheLimitGivesTheSameRows(t *testing.T) {
	t.Parallel()
	const stores = 20_000
	var lookup, events strings.Builder
	for store := range stores {
		fmt.Fprintf(&lookup, `{"id":%d,"region":"region-%d"}`+"\n", store/2, store)
		fmt.Fprintf(&events, `{"id":%d}`+"\n", store)
	}
	var results []string
	for _, limit := range []string{"1GB", "100KB"} {
		w := newWorkspace(t)
		w.write("stores.json", lookup.String())
		w.write("in/1.json", events.String())
		w.write("job.yaml", `name: regions
source: {type: files, path: in, format: json, schema: id INT}
lookups: {stores: {type: files, path: stores.json, schema: "id INT, region STRING"}}
query: SELECT e.id, r FROM source e LEFT JOIN (SELECT id, upper(region) r FROM stores WHERE id % 5 > 0) s USING (id)
sink: {type: delta, path: out}
state_dir: cache
memory_limit: `+limit)
		w.succeed(runJob...)
		if _, err := os.Stat(w.path("cache")); (err == nil) != (limit == "100KB") {
			t.Errorf("with %s, state_dir: %v", limit, err)
		}
		results = append(results, strings.Join(w.rows("out"), "\n"))
	}
	if results[0] != results[1] || strings.Count(results[0], "REGION") != stores/5*4 {
		t.Errorf("the rows differ, or too few have a region:\n%.500s\n\n%.500s", results[0], results[1])
	}
}

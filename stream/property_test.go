package stream_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/spilltest"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/stream"
	"lakehouse.example/ingest/table"
)

var draws = flag.Uint64("draws", 250, "how many queries and streams to compare with the model")

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func drawShape(random *rand.Rand) shape {
	chance := func(in int) bool { return random.IntN(in) == 0 }
	s := shape{
		mode: pick(random, "append", "append", "update", "complete"), aggregates: true, keyed: !chance(5),
		dedupes: chance(4), explodes: chance(5),
		delay: pick[int64](random, 0, 3, 20), filters: chance(3), filterBelow: random.Int64N(5) - 2,
	}
	switch kind := random.IntN(8); {
	case kind < 4:
		s.length = 1 + random.Int64N(30)
		s.slide = pick(random, s.length, 1+random.Int64N(s.length))
		s.offset = random.Int64N(s.slide)
	case kind < 6:
		s.gap, s.longGaps, s.keyed, s.mode = 1+random.Int64N(8), chance(2), true,
			pick(random, "append", "append", "complete")
	case kind < 7:
		s.keyed, s.mode = true, pick(random, "update", "complete")
	default:
		s.aggregates, s.mode = false, "append"
	}
	return s
}

// query gives its whole row as one text, in the column line.
func (s shape) query() string {
	key, from, start, end := "'-'", "source", "0L", "0L"
	var groups []string
	if s.explodes {
		key, from = "tag", "source LATERAL VIEW explode(tags) AS tag"
	} else if s.keyed {
		key = "k"
	}
	if s.filters {
		from += fmt.Sprint(" WHERE v >= ", s.filterBelow)
	}
	if !s.aggregates {
		return fmt.Sprintf("SELECT concat_ws(' ', id, nvl(%s, 'null')) AS line FROM %s", key, from)
	}
	if key != "'-'" {
		groups = append(groups, key)
	}
	switch {
	case s.length > 0:
		groups = append(groups,
			fmt.Sprintf("window(ts, '%d seconds', '%d seconds', '%d seconds')", s.length, s.slide, s.offset))
		start, end = "unix_seconds(window.start)", "unix_seconds(window.end)"
	case s.gap > 0:
		gap := fmt.Sprintf("'%d seconds'", s.gap)
		if s.longGaps {
			gap = fmt.Sprintf("CASE WHEN v %% 2 = 0 THEN '%d seconds' ELSE %s END", 2*s.gap, gap)
		}
		groups = append(groups, "session_window(ts, "+gap+")")
		start, end = "unix_seconds(session_window.start)", "unix_seconds(session_window.end)"
	}
	columns := []string{start, end, key, "count(*)", "count(v)", "sum(v)", "min(v)", "sum(v) FILTER (WHERE v % 2 <> 0)",
		"count(DISTINCT v)",
		"first(v)", "last(v)", "array_join(sort_array(collect_list(string(id))), ',')"}
	for i, column := range columns {
		columns[i] = "nvl(string(" + column + "), 'null')"
	}
	return fmt.Sprintf("SELECT %s AS w, %s AS key, concat_ws(' ', %s) AS line FROM %s GROUP BY %s", start, key,
		strings.Join(columns, ", "), from, strings.Join(groups, ", "))
}

func (s shape) jobFile() string {
	var sinkKey, dedupe string
	if s.mode == "update" {
		sinkKey = ", key: [w, key]"
	}
	if s.dedupes {
		dedupe = "dedupe: [again]"
	}
	return fmt.Sprintf(`name: drawn
source: {type: files, path: "s3://in", format: json, max_files_per_batch: 1,
  schema: "id BIGINT, again INT, ts TIMESTAMP, k STRING, v BIGINT, tags ARRAY<STRING>"}
watermark: {column: ts, delay: %ds}
%s
query: %q
output_mode: %s
sink: {type: delta, path: "s3://out"%s}
rejects: {path: "s3://rejects"}
`, s.delay, dedupe, s.query(), s.mode, sinkKey)
}

func drawFiles(random *rand.Rand) [][]event {
	files := make([][]event, 1+random.IntN(20))
	id := int64(0)
	now := 1_700_000_000 + random.Int64N(100)
	disorder := pick[int64](random, 1, 5, 40)
	for i := range files {
		for range 1 + random.IntN(25) {
			id, now = id+1, now+pick[int64](random, 0, 0, 1, 1, 2, 9)
			files[i] = append(files[i], event{
				id: id, time: now - random.Int64N(disorder), key: pick(random, nil, new("a"), new("b"), new("é")),
				value: pick(random, nil, new(random.Int64N(9)-4), new(random.Int64N(9)-4)),
				tags:  pick(random, nil, []string{}, []string{"x"}, []string{"y", "x", "y"}),
			})
		}
	}
	return files
}

// encode pads each record, which decides how many of them make a chunk.
func encode(events []event, padding int) (content []byte) {
	for _, e := range events {
		key, _ := json.Marshal(e.key)
		tags, _ := json.Marshal(e.tags)
		content = fmt.Appendf(content, `{"id":%d,"again":%d,"ts":%d,"k":%s,"v":%s,"tags":%s,"padding":"%s"}`+"\n",
			e.id, e.id%distinctIDs, e.time, key, text(e.value), tags, strings.Repeat(" ", padding))
	}
	return content
}

func loadJob(t *testing.T, text string) *stream.Job {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.yaml")
	if err := os.WriteFile(path, []byte(text+spilltest.Keys(t)), 0o644); err != nil {
		t.Fatal(err)
	}
	job, err := stream.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// readColumn returns a table's column of text or bytes, sorted. A table that does not exist has none.
func readColumn(ctx context.Context, t *testing.T, location, name string) (values []string) {
	t.Helper()
	opened, err := table.Open(ctx, location, nil)
	if err != nil {
		t.Fatal(err)
	}
	if snapshot, err := opened.Log().Refresh(ctx); err == nil && !snapshot.Exists() {
		return nil
	}
	scan, err := opened.Scan(ctx, table.ScanOptions{Columns: []string{name}})
	if err != nil {
		t.Fatal(err)
	}
	for batch, err := range scan.Batches(ctx) {
		if err != nil {
			t.Fatal(err)
		}
		for row := range int(batch.NumRows()) {
			if bytes, ok := batch.Column(0).(*array.Binary); ok {
				values = append(values, string(bytes.Value(row)))
			} else {
				values = append(values, strings.Clone(batch.Column(0).ValueStr(row)))
			}
		}
	}
	slices.Sort(values)
	return values
}

func TestTheEngineAgreesWithARowAtATimeModel(t *testing.T) {
	for seed := range *draws {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			compareWithModel(t, rand.New(rand.NewPCG(seed, 0)))
		})
	}
}

func compareWithModel(t *testing.T, random *rand.Rand) {
	s, files, padding := drawShape(random), drawFiles(random), 0
	if random.IntN(6) == 0 {
		files, padding = files[:min(len(files), 4)], pick(random, 100_000, 400_000)
	}
	store := storage.NewMemory()
	m := newModel(s)
	job := loadJob(t, s.jobFile())
	ctx := storagetest.Serve(t.Context(), store)
	var rows stream.Rows
	for sent := 0; sent < len(files); {
		some := files[sent:min(len(files), sent+1+random.IntN(len(files)))]
		for _, file := range some {
			sent++
			if store.Put(ctx, fmt.Sprintf("in/%03d.json", sent), encode(file, padding)) != nil {
				t.Fatal("cannot store a file")
			}
		}
		finalize := sent == len(files) && random.IntN(2) == 0
		err := job.Run(ctx, stream.RunOptions{
			AvailableNow: true, Finalize: finalize, Parallelism: 1 + random.IntN(5), Log: slog.New(slog.DiscardHandler),
			Observer: stream.Observer{Batch: func(p stream.Progress) { rows = rows.Plus(p.Rows) }},
		})
		m.run(some)
		if finalize {
			m.finalize()
		}
		if diff := cmp.Diff(slices.Sorted(maps.Values(m.table)), readColumn(ctx, t, "s3://out", "line"),
			cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatalf("after %d files: %v\n%s(-model +engine):\n%s", sent, err, s.jobFile(), diff)
		}
	}
	rejected := map[int64]string{}
	for _, record := range readColumn(ctx, t, "s3://rejects", "record") {
		var e struct{ ID int64 }
		if err := json.Unmarshal([]byte(record), &e); err != nil || rejected[e.ID] != "" {
			t.Fatalf("a reject is damaged, or there twice: %.100s", record)
		}
		rejected[e.ID] = "late"
	}
	if diff := cmp.Diff(m.rejected, rejected); diff != "" || rows.Late != int64(len(rejected)) ||
		rows.Duplicate != m.duplicates {
		t.Errorf("%scounts %+v, want %d duplicates; rejects (-model +engine):\n%s", s.jobFile(), rows, m.duplicates,
			diff)
	}
}

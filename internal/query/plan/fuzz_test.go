package plan

import (
	"testing"
	"time"

	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/spec"
)

// FuzzBuild holds that planning past a mistake neither panics nor ends with no mistake to show.
func FuzzBuild(f *testing.F) {
	f.Add("SELECT window.start, k, sum(v) FILTER (WHERE v > 0) s FROM source GROUP BY window(ts, '1 hour'), 2 HAVING s > 1")
	f.Add("WITH a (x, y) AS (SELECT kk, v FROM source) SELECT DISTINCT * EXCEPT (y), explode(x) FROM a JOIN l USING (x) ORDER BY ALL LIMIT 1")
	f.Add("SELECT t.*, s.* EXCEPT (p.a) FROM source s LEFT ANTI JOIN nope ON k = j, LATERAL posexplode(tags) t(i, tag) WHERE i > v")
	fields, err := sql.ParseSchema("ts TIMESTAMP, k STRING, v INT, tags ARRAY<STRING>, p STRUCT<a: INT, b: STRING>")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, query string) {
		for _, mode := range []spec.OutputMode{spec.Append, spec.Complete} {
			j := &job.Job{Query: query, OutputMode: mode, Timezone: time.UTC, Watermark: &spec.Watermark{Column: "ts", Delay: new(time.Minute)}}
			if p, mistakes := Build(j, Table{Data: fields}, map[string]Table{"l": {Data: fields[1:3]}}); (p == nil) == (len(mistakes) == 0) {
				t.Errorf("in %s mode, the plan is %v and the mistakes are %v", mode, p, mistakes)
			}
		}
	})
}

package plan

import (
	"testing"
	"time"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/spec"
)

// FuzzBuild holds that planning past a mistake neither panics nor ends with no mistake to show.
func FuzzBuild(f *testing.F) {
	f.Add("SELECT window.start, k, sum(v) FILTER (WHERE v > 0) s FROM source GROUP BY window(ts, '1 hour'), 2 HAVING " +
		"s > 1")
	f.Add("WITH a (x, y) AS (SELECT kk, v FROM source) SELECT DISTINCT * EXCEPT (y), explode(x) FROM a JOIN l USING " +
		"(x) ORDER BY ALL LIMIT 1")
	f.Add("SELECT t.*, s.* EXCEPT (p.a) FROM source s LEFT ANTI JOIN nope ON k = j, LATERAL posexplode(tags) t(i, " +
		"tag) WHERE i > v")
	f.Add("SELECT a.k FROM source a FULL JOIN source b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 HOUR")
	f.Add("SELECT k FROM v a WHERE NOT EXISTS (SELECT 1 FROM v b WHERE b.ts = a.ts) UNION ALL SELECT k FROM source")
	f.Add("SELECT k, sum(v) OVER w FROM source WINDOW w AS (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING) " +
		"QUALIFY rank() OVER (PARTITION BY window(ts, '1 hour') ORDER BY v) < 3")
	fields, err := sql.ParseSchema("ts TIMESTAMP, k STRING, v INT, tags ARRAY<STRING>, p STRUCT<a: INT, b: STRING>")
	if err != nil {
		f.Fatal(err)
	}
	catalog := catalogOver(Table{Data: fields})
	catalog.Lookups = map[string]Table{"l": {Data: fields[1:3]}}
	catalog.Views = []View{{Name: "v", SQL: "SELECT ts, k FROM source WHERE v > 0", Key: "views.v"}}
	f.Fuzz(func(t *testing.T, query string) {
		for _, mode := range []spec.OutputMode{spec.Append, spec.Complete} {
			p, mistakes := catalog.Build(Query{SQL: query, Key: "query", Mode: mode})
			if (p == nil) == (len(mistakes) == 0) {
				t.Errorf("in %s mode, the plan is %v and the mistakes are %v", mode, p, mistakes)
			}
		}
	})
}

// catalogOver returns one whose only source has its event time in ts.
func catalogOver(table Table) *Catalog {
	timing := spec.Timing{Watermark: &spec.Watermark{Column: "ts", Delay: new(time.Minute)}}
	return &Catalog{Zone: time.UTC, Sources: []Source{{Name: "source", Table: table, Timing: timing}}}
}

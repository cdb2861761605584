//go:build integration

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

// An output's own cost is that of a job with it alone, less that of a job which decodes the same fields and keeps no
// row.
func TestBenchThreeOutputs(t *testing.T) {
	events := generatedEvents(t, filesOfInput, totalEvents)
	raw := overEvents(t, events, "SELECT * FROM source", "FROM source")
	stores := minutesBy(t, events, "store")
	countries := minutesBy(t, events, "country")
	onlyReading := func(key string) workload {
		return overEvents(t, events, "SELECT ts, "+key+" FROM source WHERE amount < 0", "")
	}
	folder := t.TempDir()
	job := rig.WriteFile(t, filepath.Join(folder, "job.yaml"), fmt.Sprintf(`name: bench
source: {type: files, path: %q, format: json, schema: %q, max_files_per_batch: 2}
watermark: {column: ts, delay: 10 seconds}
outputs:
  raw: {query: %q, sink: {type: delta, path: out/raw/table}}
  stores: {query: %q, sink: {type: delta, path: out/stores/table}}
  countries: {query: %q, sink: {type: delta, path: out/countries/table}}
checkpoint: out/checkpoint
`, events, eventSchema, raw.query, stores.query, countries.query))
	together := func() rig.Usage {
		rig.Must(t, os.RemoveAll(filepath.Join(folder, "out")))
		return rig.Measure(t, rig.Ingest(t, "run", job, "--available-now", "--finalize"))
	}

	results := rig.Alternate(together, raw.ours(t),
		stores.ours(t), onlyReading("store").ours(t), countries.ours(t), onlyReading("country").ours(t))
	for name, alone := range map[string]workload{"raw": raw, "stores": stores, "countries": countries} {
		shared := workload{output: filepath.Join(folder, "out", name)}
		shared.checkAnswer(t, fmt.Sprintf("FROM delta_scan('%s')", alone.table()))
	}
	dearest := results[1].Seconds
	own := max(results[2].Seconds-results[3].Seconds, 0) + max(results[4].Seconds-results[5].Seconds, 0)
	t.Logf("together %s; the dearest alone %s; the others' own work %.2f s, and alone %s and %s",
		results[0], results[1], own, results[2], results[4])
	t.Logf("against the dearest plus the others' own work: %s", rig.AtMost(results[0].Seconds/(dearest+own), 1.2))
}

// The binary of the last release runs the same jobs in turn with this one.
func TestBenchAgainstTheLastRelease(t *testing.T) {
	released := buildRelease(t)
	events := generatedEvents(t, filesOfInput, totalEvents)
	const total = "count(*) AS n, sum(amount) AS total FROM source"
	for _, one := range []struct {
		name string
		workload
	}{
		{"a thousand keys", minutesBy(t, events, "store")},
		{"a million keys", minutesBy(t, events, "customer")},
		{"all columns", overEvents(t, events, "SELECT * FROM source", "")},
		{"sliding", overEvents(t, events,
			"SELECT window.start, store, "+total+" GROUP BY window(ts, '1 hour', '1 minute'), store", "")},
		{"sessions", overEvents(t, events,
			"SELECT session_window.start, store, "+total+" GROUP BY session_window(ts, '2 seconds'), store", "")},
	} {
		t.Run(one.name, func(t *testing.T) {
			before := one.workload
			before.binary, before.output = released, t.TempDir()
			results := rig.Alternate(one.ours(t), before.ours(t))
			one.checkAnswer(t, fmt.Sprintf("FROM delta_scan('%s')", before.table()))
			t.Logf("now %s; the release %s; times its speed: %s",
				results[0], results[1], rig.AtLeast(results[1].Seconds/results[0].Seconds, 0.97))
		})
	}
}

func buildRelease(t *testing.T) (binary string) {
	const released = "d65f028"
	folder := t.TempDir()
	archive := filepath.Join(folder, "source.tar")
	binary = filepath.Join(folder, "ingest")
	rig.MustRun(t, rig.Command(t, "git", "-C", rig.Root(), "archive", "--output", archive, released))
	rig.MustRun(t, rig.Command(t, "tar", "-C", folder, "-xf", archive))
	rig.MustRun(t, rig.Command(t, "go", "build", "-C", folder, "-trimpath", "-o", binary, "./cmd/ingest"))
	return binary
}

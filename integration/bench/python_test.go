//go:build integration

package bench

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestBenchPython(t *testing.T) {
	const files, each = 4, 2_000_000
	input, output := t.TempDir(), t.TempDir()
	for file := range files {
		rig.QueryDuckDB(t, fmt.Sprintf(`COPY (SELECT (hash(range) %% 100000 / 100)::DOUBLE AS amount,
			['Mozilla', 'curl', 'Safari'][range %% 3 + 1] || '/' || range %% 997 ||
				if(range %% 5 = 0, ' Mobile', '') AS agent
			FROM range(%d)) TO '%s/%d.parquet'`, each, input, file))
	}
	ours := func(value string, workers int) func() rig.Usage {
		job := rig.WriteFile(t, t.TempDir()+"/job.yaml", fmt.Sprintf(`name: bench
python: %q
source: {type: files, path: %q, format: parquet}
functions:
  score: {python: "%s:score", returns: DOUBLE, vectorized: true}
  device: {python: "%[3]s:device", returns: STRING}
query: SELECT %s AS value FROM source
sink: {type: delta, path: %s/table}
parallelism: %d
`, rig.Tool(t, "python", "bin", "python"), input, rig.Root("integration", "scripts", "own_functions.py"), value,
			output, workers))
		return func() rig.Usage {
			rig.Must(t, os.RemoveAll(output+"/table"))
			return rig.Measure(t, rig.Ingest(t, "run", job, "--available-now"))
		}
	}
	peer := func(mode string) func() rig.Usage {
		return func() rig.Usage {
			cmd := rig.WithSpark(t, rig.Python(t, "own_functions.py", mode, input, output+"/peer"))
			// The tests' Spark starts quickly at the cost of its best compiler.
			rig.WriteFile(t, cmd.Dir+"/spark-defaults.conf", "spark.master local[2]\nspark.ui.enabled false\n"+
				"spark.driver.bindAddress 127.0.0.1\nspark.driver.host 127.0.0.1\nspark.driver.memory 2g\n")
			seconds, err := strconv.ParseFloat(strings.TrimSpace(rig.MustRun(t, cmd)), 64)
			rig.Must(t, err)
			return rig.Usage{Seconds: seconds}
		}
	}
	t.Run("vectorized", func(t *testing.T) {
		// Both runs start Python and load the file, so that their difference is the calls.
		r := rig.Alternate(ours("score(amount)", 1), ours("amount", 1), peer("arrays"))
		t.Logf("with the function %s; without %s; the function alone %.3f s", r[0], r[1], r[2].Seconds)
		t.Logf("times its own time: %s", rig.AtMost((r[0].Seconds-r[1].Seconds)/r[2].Seconds, 2))
	})
	t.Run("plain", func(t *testing.T) {
		r := rig.Alternate(ours("device(agent)", 2), peer("spark"))
		workload{output: output}.checkAnswer(t, "FROM '"+output+"/peer/*.parquet'")
		t.Logf("ingest %s; PySpark %.3f s", r[0], r[1].Seconds)
		t.Logf("times PySpark's speed: %s", rig.AtLeast(r[1].Seconds/r[0].Seconds, 3))
	})
}

//go:build integration

package code

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/integration/internal/rig"
)

// pythonJob writes a job whose function f is in own.py, over the numbers 1 to 3.
func pythonJob(t *testing.T, code, settings string) (folder, job string) {
	folder = t.TempDir()
	rig.WriteFile(t, folder+"/own.py", "import os, sys, time\nimport pyarrow as pa, pyarrow.compute as pc\n"+code+"\n")
	addFile(t, folder, 0, "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n")
	return folder, rig.WriteFile(t, folder+"/job.yaml", fmt.Sprintf(`name: own
python: %q
source: {type: files, path: in, format: json, schema: n INT}
functions:
  f: {python: "own.py:f", returns: INT, %s}
query: SELECT n, f(n) AS m FROM source
sink: {type: delta, path: out}
rejects: {path: rejects, max_ratio: 1}
trigger: available_now
`, rig.Tool(t, "python", "bin", "python"), settings))
}

func TestWhatPythonDoesToARun(t *testing.T) {
	const once = "def once():\n  mark = __file__ + '.mark'\n  first = not os.path.exists(mark)\n" +
		"  open(mark, 'w').close()\n  return first\n"
	const all, vectorized = "[1, 2, 3]", "vectorized: true"
	for _, c := range []struct {
		name, code, settings string
		exit                 int
		rows, mention        string
	}{
		{"prints", "def f(n):\n  print('x' * 70000); os.write(1, b'\\xff'); return n", "", 0, all, ""},
		{"raises", "def f(n): return n + 0 // (n - 2)", "", 0, "[1, 3]", "ZeroDivisionError"},
		{"exits", "def f(n): return sys.exit(3) if n == 2 else n", "", 0, "[1, 3]", "SystemExit"},
		{"overflows", "def f(n): return 2**40 if n == 2 else n", "", 0, "[1, 3]", "1099511627776"},
		{"raises on arrays", "def f(n):\n  assert 2 not in n.to_pylist()\n  return n", vectorized, 0, "[1, 3]",
			"own.py"},
		{"dies once", once + "def f(n): return os._exit(9) if once() else n", "", 0, all, "died"},
		{"dies always", "def f(n): os.abort()", "", 1, "", "3 times"},
		{"hangs", "def f(n): time.sleep(600)", "timeout: 1s", 1, "", "raise timeout"},
		{"cannot connect", "def f(n): raise ConnectionError('refused')", "", 1, "", "ConnectionError: refused"},
		{"gives the wrong type", "def f(n): return 'text'", "", 2, "", "correct returns"},
		{"gives too few", "def f(n): return n[1:]", vectorized, 2, "", "2 values for 3 rows"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			folder, job := pythonJob(t, c.code, c.settings)
			got := rig.Run(t, rig.Ingest(t, "run", job))
			if got.Exit != c.exit {
				t.Fatalf("exit %d:\n%s", got.Exit, got.Stderr)
			}
			said := got.Stderr
			if c.exit == 0 {
				said += rig.Run(t, rig.Ingest(t, "table", "cat", folder+"/rejects", "--format", "jsonl")).Stdout
				rows := rig.QueryDuckDB(t, "SELECT list(m ORDER BY m)::TEXT AS m FROM delta_scan('"+folder+"/out')")
				wantMentions(t, rows[0], c.rows)
			}
			wantMentions(t, said, c.mention)
		})
	}
}

func TestCheckGivesPythonsOwnWords(t *testing.T) {
	for code, mention := range map[string]string{
		"import no_such_module":     "ModuleNotFoundError: No module named 'no_such_module'",
		"def f(n) return n":         "SyntaxError",
		"def g(n): return n":        "has no attribute 'f'",
		"def f(n): return 'seven'":  "'seven'",
		"def f(n): return n # nope": "no-such-python",
	} {
		_, job := pythonJob(t, code, "")
		if strings.Contains(code, "nope") {
			text, err := os.ReadFile(job)
			rig.Must(t, err)
			rig.WriteFile(t, job, strings.Replace(string(text), "bin/python", "bin/no-such-python", 1))
		}
		got := rig.Run(t, rig.Ingest(t, "check", job))
		if got.Exit != 2 {
			t.Errorf("%s: exit %d", code, got.Exit)
		}
		wantMentions(t, got.Stderr, "job.yaml:", mention)
	}
}

func TestValuesComeBackFromPythonAsTheyWent(t *testing.T) {
	for kind, value := range map[string]string{
		"BIGINT": "9007199254740993", "DOUBLE": "-0.1", "BOOLEAN": "true", "STRING": `"ü\u0000😀"`,
		"DECIMAL(38,10)": "1234567890123456789012345678.0123456789", "DATE": `"0001-01-01"`, "BINARY": `"/wA="`,
		"TIMESTAMP": `"2025-03-30T01:59:59.999999Z"`, "TIMESTAMP_NTZ": `"2025-03-30T02:30:00"`,
		"ARRAY<STRUCT<a INT, b MAP<STRING, DATE>>>": `[null,{"a":1,"b":{"k":"2025-01-01"}}]`,
	} {
		folder := t.TempDir()
		rig.WriteFile(t, folder+"/own.py", "def same(x): return x\n")
		job := rig.WriteFile(t, folder+"/job.yaml", fmt.Sprintf(`name: same
python: %q
timezone: Europe/Berlin
source: {type: files, path: in, format: json, schema: "x %s"}
functions:
  plain: {python: "own.py:same", returns: %[2]q}
  arrays: {python: "own.py:same", returns: %[2]q, vectorized: true}
query: SELECT plain(x) AS a, arrays(x) AS b FROM source
sink: {type: delta, path: out}
tests:
  - {name: same, given: {source: [{x: %[3]s}, {}]}, expect: {output: [{a: %[3]s, b: %[3]s}, {a: null, b: null}]}}
`, rig.Tool(t, "python", "bin", "python"), kind, value))
		if got := rig.Run(t, rig.Ingest(t, "test", job)); got.Exit != 0 {
			t.Errorf("%s:\n%s%s", kind, got.Stdout, got.Stderr)
		}
	}
}

// The function is random, so the sink would notice a repeat that was computed anew.
const randomAndSink = `import json, os, random
here = os.path.dirname(__file__)
with open(here + "/workers", "a") as workers:
    print(os.getpid(), file=workers)

def f(n):
    return n * 1000 + random.randrange(1000)

def write(batch, batch_id):
    text, path = "".join(json.dumps(row) + "\n" for row in batch.to_pylist()), f"{here}/pushed/{batch_id}.json"
    assert not os.path.exists(path) or open(path).read() == text, "a repeat has other rows"
    with open(path + ".new", "w") as file:
        file.write(text)
    os.replace(path + ".new", path)
`

func TestPythonSurvivesKills(t *testing.T)     { killPython(t, 8) }
func TestSoakPythonSurvivesKills(t *testing.T) { killPython(t, 50) }

func killPython(t *testing.T, kills int) {
	const each = 2000
	folder := t.TempDir()
	rig.WriteFile(t, folder+"/own.py", randomAndSink)
	rig.Must(t, os.Mkdir(folder+"/pushed", 0o755))
	job := rig.WriteFile(t, folder+"/job.yaml", fmt.Sprintf(`name: killed
python: %q
source: {type: files, path: in, format: json, schema: n INT, max_files_per_batch: 1}
functions:
  f: {python: "own.py:f", returns: BIGINT}
outputs:
  stored: {query: "SELECT n, f(n) AS m FROM source", sink: {type: delta, path: out}}
  pushed: {query: "SELECT n, f(n) AS m FROM source", sink: {type: python, function: "own.py:write"}}
checkpoint: checkpoint
trigger: 0s
`, rig.Tool(t, "python", "bin", "python")))
	feed := func(file int) {
		var text []byte
		for n := file * each; n < (file+1)*each; n++ {
			text = fmt.Appendf(text, `{"n":%d}`+"\n", n)
		}
		addFile(t, folder, file, string(text))
	}
	var running *exec.Cmd
	start := func() *exec.Cmd {
		rig.WriteFile(t, folder+"/workers", "")
		running = rig.Ingest(t, "run", job)
		return running
	}
	killWorkers := func(int) {
		ids, err := os.ReadFile(filepath.Join(folder, "workers"))
		rig.Must(t, err)
		for text := range strings.FieldsSeq(string(ids)) {
			id, _ := strconv.Atoi(text)
			// One that has ended may have left its id to a stranger.
			if group, _ := syscall.Getpgid(id); group == running.Process.Pid {
				_ = syscall.Kill(id, syscall.SIGKILL) // It may end at any moment.
			}
		}
	}
	killRepeatedly(t, kills, folder+"/out", start, feed, killWorkers)
	rig.MustRun(t, rig.Ingest(t, "run", job, "--available-now"))
	for _, rows := range []string{"delta_scan('" + folder + "/out')", "'" + folder + "/pushed/*.json'"} {
		got := rig.QueryDuckDB(t, "SELECT count(*) AS n, count(DISTINCT n) FILTER (m // 1000 = n) AS sound FROM "+rows)
		if diff := cmp.Diff(fmt.Sprintf(`{"n":%d,"sound":%[1]d}`, 2*kills*each), got[0]); diff != "" {
			t.Errorf("%s:\n%s", rows, diff)
		}
	}
}

package command

import (
	"fmt"
	"strings"
	"testing"
)

// numbered writes a line for each number from 1 to count. In the format, [1] is the number and [2] the one before.
func numbered(count int, format string) string {
	var lines strings.Builder
	for i := 1; i <= count; i++ {
		fmt.Fprintf(&lines, format+"\n", i, i-1)
	}
	return lines.String()
}

const numbersSource = "{type: files, path: in, format: json, schema: n INT}"

// nestedViews returns a job whose views each run a query over the one before.
func nestedViews(count int, query string) string {
	return "name: nested\nsources:\n  v0: " + numbersSource + "\nviews:\n" + numbered(count, "  v%[1]d: "+query) +
		fmt.Sprintf("outputs:\n  last: {query: SELECT * FROM v%d, sink: {type: delta, path: out}}\n", count)
}

func TestViewsNestAsDeepAsTheirLimit(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("job.yaml", nestedViews(200, "SELECT n + 1 AS n FROM v%[2]d"))
	w.write("in/1.json", `{"n":1}`)
	w.succeed(runJob...)
	w.wantRows("out", `{"n":201}`)
}

func TestAJobPastALimitIsRefused(t *testing.T) {
	t.Parallel()
	const output = "  o%[1]d: {query: SELECT * FROM s1, sink: {type: delta, path: out/%[2]d}}"
	const source = "  s%[1]d: {type: files, path: in/%[2]d, format: json, schema: n INT}"
	pipeline := func(sources, outputs int) string {
		return "name: large\ncheckpoint: saved\nsources:\n" + numbered(sources, source) +
			"outputs:\n" + numbered(outputs, output)
	}
	for mention, job := range map[string]string{
		"sources has 201 entries, past the limit of 200": pipeline(201, 1),
		"outputs has 201 entries, past the limit of 200": pipeline(1, 201),
		"views has 201 entries, past the limit of 200":   nestedViews(201, "SELECT * FROM v%[2]d"),
		"limit of 256 reads of sources": nestedViews(200,
			"SELECT * FROM v%[2]d UNION ALL SELECT * FROM v%[2]d"),
	} {
		w := newWorkspace(t)
		w.write("job.yaml", job)
		w.write("in/1.json", `{"n":1}`)
		w.refuse(runJob, mention)
	}
}

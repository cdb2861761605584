package command

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAJoinRevisesAWindowWhosePartnersCanNoLongerCome(t *testing.T) {
	t.Parallel()
	const minutes = "(SELECT window.start AS ts, k, count(*) AS n FROM source GROUP BY window(ts, '1 minute'), k) m"
	for _, from := range []string{
		minutes + " JOIN source e", minutes + " LEFT JOIN source e", "source e RIGHT JOIN " + minutes,
	} {
		w := newWorkspace(t)
		w.write("job.yaml", `name: openers
source: {type: files, path: in, schema: "ts TIMESTAMP, k STRING, v INT"}
watermark: {column: ts, delay: 0s}
query: SELECT m.k, n, v FROM `+from+` ON m.k = e.k AND e.ts BETWEEN m.ts AND m.ts + INTERVAL 5 SECONDS
output_mode: update
sink: {type: delta, path: out, key: [k]}
`)
		for v, second := range []int{2, 30, 40, 50} {
			w.write(fmt.Sprintf("in/%d.jsonl", v),
				fmt.Sprintf(`{"ts": "2025-01-01 10:00:%02d", "k": "a", "v": %d}`, second, v))
			w.succeed("run", "job.yaml", "--available-now")
		}
		got := strings.Fields(w.succeed("table", "cat", "out", "--format", "jsonl").stdout)
		if want := []string{`{"k":"a","n":4,"v":0}`}; !slices.Equal(got, want) {
			t.Errorf("FROM %s gives %s, want %s", from, got, want)
		}
	}
}

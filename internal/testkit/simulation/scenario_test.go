package simulation

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

type mode string

const (
	appendWindows mode = "append"
	update        mode = "update"
	complete      mode = "complete"
	passThrough   mode = "rows"
)

// The folders of the one bucket.
const (
	inputFolder      = "in"
	tableFolder      = "table"
	checkpointFolder = tableFolder + "/_checkpoints/sim"
	rejectsFolder    = checkpointFolder + "/rejects"
)

// scenario is what stays the same through a schedule.
type scenario struct {
	mode        mode
	partitioned bool
	files       [][]record
	// Of a thousand storage calls, about faults meet one. Of a thousand steps, about events begin something.
	faults, events int
}

type record struct {
	time, value    int64
	key            string
	broken, future bool
}

// edit is what may differ from one run of the job to the next.
type edit struct {
	delay, filtered, factor int64
	workers                 int
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func drawScenario(random *rand.Rand) *scenario {
	s := &scenario{
		mode: pick(random, appendWindows, appendWindows, update, complete, passThrough), partitioned: random.IntN(5) == 0,
		faults: pick(random, 10, 30, 80), events: pick(random, 10, 25, 50),
	}
	files := 2 + random.IntN(4)
	if random.IntN(25) == 0 {
		files = pick(random, 12, 34) // Enough for compaction, and for the checkpoint to be pruned.
	}
	// The fake clock starts in 2000.
	first := time.Date(1999, 6, 1, 0, 0, 0, 0, time.UTC).Unix()
	for file := range files {
		records := make([]record, 2+random.IntN(4))
		for i := range records {
			records[i] = record{time: first + int64(50*file+random.IntN(50)), key: pick(random, "a", "b"), value: int64(random.IntN(6))}
			// A first batch with nothing but bad records would stop the job.
			if trouble := random.IntN(24); i > 0 {
				records[i].broken, records[i].future = trouble == 0, trouble == 1
				if trouble == 2 || trouble == 3 {
					records[i].time -= 200
				}
			}
		}
		s.files = append(s.files, records)
	}
	return s
}

func drawEdit(random *rand.Rand) edit {
	return edit{delay: pick[int64](random, 0, 30), filtered: pick[int64](random, 0, 1), factor: pick[int64](random, 1, 100), workers: 1 + random.IntN(3)}
}

func fileName(file int) string { return fmt.Sprintf("%03d.json", file) }

func (s *scenario) fileContent(file int) []byte {
	var text strings.Builder
	for _, r := range s.files[file] {
		if r.future {
			r.time = time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
		}
		if fmt.Fprintf(&text, `{"ts":%d,"k":%q,"v":%d`, r.time, r.key, r.value); !r.broken {
			text.WriteString("}")
		}
		text.WriteString("\n")
	}
	return []byte(text.String())
}

func (s *scenario) jobFile(e edit) string {
	query := "SELECT unix_seconds(window.start) AS w, k, count(*) AS n, sum(v) * %d AS total FROM source WHERE v <> %d GROUP BY window(ts, '1 minute'), k"
	outputMode, sinkKeys := s.mode, ""
	switch s.mode {
	case passThrough:
		query, outputMode = "SELECT unix_seconds(ts) AS w, k, 1L AS n, v * %d AS total FROM source WHERE v <> %d", appendWindows
	case update:
		sinkKeys = ", key: [w, k]"
	}
	if s.partitioned {
		sinkKeys += ", partition_by: [k]"
	}
	return fmt.Sprintf(`name: sim
source: {type: files, path: "s3://%s", format: json, schema: "ts TIMESTAMP, k STRING, v BIGINT", max_files_per_batch: 1}
watermark: {column: ts, delay: %ds}
query: %s
output_mode: %s
sink: {type: delta, path: "s3://%s", properties: {delta.checkpointInterval: 7}%s}
trigger: 1s
memory_limit: 1GB
`, inputFolder, e.delay, fmt.Sprintf(query, e.factor, e.filtered), outputMode, tableFolder, sinkKeys)
}

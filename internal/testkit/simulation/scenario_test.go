package simulation

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// mode is the shape of an output's query.
type mode string

const (
	appendWindows mode = "append"
	update        mode = "update"
	complete      mode = "complete"
	passThrough   mode = "rows"
	join          mode = "join"
)

// scenario is what stays the same through a schedule.
type scenario struct {
	// isPipeline is false for a job in the short form, which has the one source and the one output throughout.
	isPipeline bool
	sources    []*source
	// outputs are all that the job may have at some time.
	outputs []*output
	// Of a thousand storage calls, about faults meet one. Of a thousand steps, about events begin something.
	faults, events int
	// maySpill makes most runs spill all their state, to a disk that is not to be trusted.
	maySpill bool
}

// source is a folder of the one bucket, in which files arrive.
type source struct {
	folder string
	files  [][]record
}

type record struct {
	time, value    int64
	key            string
	broken, future bool
}

// output is a query and the folder of its table. With two sources, it reads their union unless it joins them.
type output struct {
	folder      string
	mode        mode
	sources     []*source
	partitioned bool
	// isOuter makes a join keep the first source's records that match nothing.
	isOuter bool
}

func (o *output) String() string {
	words := []string{o.folder + ":", string(o.mode), "of"}
	for _, s := range o.sources {
		words = append(words, s.folder)
	}
	return strings.Join(words, " ")
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func drawMode(random *rand.Rand) mode {
	return pick(random, appendWindows, appendWindows, update, complete, passThrough)
}

// drawScenario returns a job of one source and one output.
func drawScenario(random *rand.Rand) *scenario {
	only := &output{folder: "table", mode: drawMode(random), partitioned: random.IntN(5) == 0}
	s := &scenario{outputs: []*output{only}, faults: pick(random, 10, 30, 80), events: pick(random, 10, 25, 50)}
	files := 2 + random.IntN(4)
	if random.IntN(25) == 0 {
		files = pick(random, 12, 34) // Enough for compaction, and for the checkpoint to be pruned.
	}
	s.sources = []*source{drawSource(random, "in", files)}
	only.sources = s.sources
	return s
}

// drawPipeline returns a job of several sources and outputs.
func drawPipeline(random *rand.Rand) *scenario {
	s := &scenario{isPipeline: true, faults: pick(random, 3, 10, 40), events: pick(random, 5, 15, 30)}
	for i := range pick(random, 1, 2, 2, 3) {
		files := 2 + random.IntN(4)
		if random.IntN(60) == 0 {
			files = 20
		}
		s.sources = append(s.sources, drawSource(random, fmt.Sprint("in", i), files))
	}
	for i := range 3 + random.IntN(3) {
		o := &output{folder: fmt.Sprint("table", i), mode: drawMode(random), partitioned: random.IntN(10) == 0}
		o.isOuter = random.IntN(2) == 0
		order := random.Perm(len(s.sources))
		o.sources = []*source{s.sources[order[0]]}
		switch draw := random.IntN(6); {
		case draw < 2 && i > 0: // Twins share their stateful step, if they begin together.
			o.mode, o.sources = s.outputs[i-1].mode, s.outputs[i-1].sources
		case draw < 4 && len(order) > 1:
			o.mode = pick(random, o.mode, join)
			o.sources = append(o.sources, s.sources[order[1]])
		}
		s.outputs = append(s.outputs, o)
	}
	return s
}

func drawSource(random *rand.Rand, folder string, files int) *source {
	s := &source{folder: folder}
	// The fake clock starts in 2000.
	first := time.Date(1999, 6, 1, 0, 0, 0, 0, time.UTC).Unix()
	for file := range files {
		records := make([]record, 2+random.IntN(4))
		for i := range records {
			r := &records[i]
			r.time, r.key, r.value = first+int64(50*file+random.IntN(50)), pick(random, "a", "b"), random.Int64N(6)
			// A first batch with nothing but bad records would stop the job.
			trouble := random.IntN(24)
			if i == 0 {
				continue
			}
			r.broken, r.future = trouble == 0, trouble == 1
			if trouble == 2 || trouble == 3 {
				r.time -= 200
			}
		}
		s.files = append(s.files, records)
	}
	return s
}

func (s *scenario) checkpointFolder() string {
	if s.isPipeline {
		return "checkpoint"
	}
	return s.outputs[0].folder + "/_checkpoints/sim"
}

func (s *scenario) countFiles() (files int) {
	for _, source := range s.sources {
		files += len(source.files)
	}
	return files
}

func fileName(file int) string { return fmt.Sprintf("%03d.json", file) }

func (s *source) fileContent(file int) []byte {
	var text strings.Builder
	for _, r := range s.files[file] {
		if r.future {
			r.time = time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
		}
		fmt.Fprintf(&text, `{"ts":%d,"k":%q,"v":%d`, r.time, r.key, r.value)
		if !r.broken {
			text.WriteString("}")
		}
		text.WriteString("\n")
	}
	return []byte(text.String())
}

package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// edit is the job file of one process: all that may differ from one run to the next.
type edit struct {
	isPipeline bool
	outputs    []*output
	// The suffixes end the names of a pipeline's sources and outputs.
	sourceSuffix, outputSuffix string
	delay, filtered, factor    int64
	// odd filters out another value than the rest, which parts it from a twin. It may be nil.
	odd     *output
	workers int
	// spills gives the job so little memory that all state does.
	spills bool
}

func (s *scenario) drawEdit(random *rand.Rand, outputs []*output) *edit {
	e := &edit{
		isPipeline: s.isPipeline, outputs: outputs, delay: pick[int64](random, 0, 30),
		filtered: pick[int64](random, 0, 1), factor: pick[int64](random, 1, 100), workers: 1 + random.IntN(3),
	}
	e.spills = s.maySpill && random.IntN(4) > 0
	if s.isPipeline {
		e.sourceSuffix = pick(random, "", "", "_renamed")
		e.outputSuffix = pick(random, "", "", "_renamed")
		e.odd = pick(random, nil, nil, nil, pick(random, outputs...))
	}
	return e
}

func (e *edit) String() string {
	return fmt.Sprintf("%v, suffixes %q and %q, delay %d, filtered %d but for %v, factor %d, %d workers, spills %t",
		e.outputs, e.sourceSuffix, e.outputSuffix, e.delay, e.filtered, e.odd, e.factor, e.workers, e.spills)
}

func (e *edit) nameOfSource(s *source) string {
	if !e.isPipeline {
		return "source"
	}
	return s.folder + e.sourceSuffix
}

func (e *edit) nameOfOutput(o *output) string {
	if !e.isPipeline {
		return "output"
	}
	return o.folder + e.outputSuffix
}

func (e *edit) filteredBy(o *output) int64 {
	if o == e.odd {
		return 2
	}
	return e.filtered
}

func sourcesOf(outputs []*output) (sources []*source) {
	for _, o := range outputs {
		for _, s := range o.sources {
			if !slices.Contains(sources, s) {
				sources = append(sources, s)
			}
		}
	}
	return sources
}

func (e *edit) jobFile() string {
	limit := "1GB"
	if e.spills {
		limit = "1"
	}
	common := "name: sim\ntrigger: 1s\nstate_dir: " + stateDir + "\nmemory_limit: " + limit + "\n"
	if !e.isPipeline {
		only := e.outputs[0]
		return common + "source: " + e.sourceSection(only.sources[0]) + "\n" + e.outputKeys(only, "")
	}
	var text strings.Builder
	text.WriteString(common + "checkpoint: s3://checkpoint\nsources:\n")
	for _, s := range sourcesOf(e.outputs) {
		fmt.Fprintf(&text, "  %s: %s\n", e.nameOfSource(s), e.sourceSection(s))
	}
	text.WriteString("outputs:\n")
	for _, o := range e.outputs {
		fmt.Fprintf(&text, "  %s:\n%s", e.nameOfOutput(o), e.outputKeys(o, "    "))
	}
	return text.String()
}

func (e *edit) sourceSection(s *source) string {
	return fmt.Sprintf(`{type: files, path: "s3://%s", format: json, schema: "ts TIMESTAMP, k STRING, v BIGINT", `+
		`max_files_per_batch: 1, watermark: {column: ts, delay: %ds}}`, s.folder, e.delay)
}

func (e *edit) outputKeys(o *output, indent string) string {
	outputMode, sinkKeys := o.mode, ""
	switch o.mode {
	case passThrough, join:
		outputMode = appendWindows
	case update:
		sinkKeys = ", key: [w, k]"
	}
	if o.partitioned {
		sinkKeys += ", partition_by: [k]"
	}
	sink := fmt.Sprintf(`{type: delta, path: "s3://%s", properties: {delta.checkpointInterval: 7}%s}`,
		o.folder, sinkKeys)
	return fmt.Sprintf("%[1]squery: %[2]s\n%[1]soutput_mode: %[3]s\n%[1]ssink: %[4]s\n",
		indent, e.query(o), outputMode, sink)
}

func (e *edit) query(o *output) string {
	var inputs []string
	for _, s := range o.sources {
		inputs = append(inputs, fmt.Sprintf("SELECT * FROM %s WHERE v <> %d", e.nameOfSource(s), e.filteredBy(o)))
	}
	union := strings.Join(inputs, " UNION ALL ")
	switch o.mode {
	case join:
		kind := "INNER"
		if o.isOuter {
			kind = "LEFT"
		}
		return fmt.Sprintf("SELECT unix_seconds(a.ts) AS w, a.k, unix_seconds(b.ts) AS n, (a.v + b.v) * %d AS total "+
			"FROM (%s) a %s JOIN (%s) b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 MINUTE",
			e.factor, inputs[0], kind, inputs[1])
	case passThrough:
		return fmt.Sprintf("SELECT unix_seconds(ts) AS w, k, 1L AS n, v * %d AS total FROM (%s)", e.factor, union)
	default:
		return fmt.Sprintf("SELECT unix_seconds(window.start) AS w, k, count(*) AS n, sum(v) * %d AS total "+
			"FROM (%s) GROUP BY window(ts, '1 minute'), k", e.factor, union)
	}
}

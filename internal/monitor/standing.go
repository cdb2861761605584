package monitor

import (
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/stream"
)

// standing is where the job stands: what a status said, carried forward by the batches since.
type standing struct {
	// isWhole is set once a status has added what earlier runs did. It counted the batches up to counted.
	isWhole bool
	counted int64
	// isAhead is set while the totals include a batch that is decided, and not yet in every sink.
	isAhead bool

	rows      stream.Rows
	lastBatch time.Time
	sources   []source
	outputs   []output
	states    []stream.StateProgress
	// steps holds each one's rows in this run.
	steps []stream.Step
}

type source struct {
	Name, Description, WaitsFor string
	NullColumns, NewFields      []string
	// Backlog waited after the last batch.
	Backlog int64
}

type output struct {
	Name, Sink           string
	Rows                 stream.Rows
	Watermark, NextClose time.Time
	// HeldBy names the source or view with the least watermark.
	HeldBy string
}

// withNames completes a report of Spark's, which knows one source and one output, and names neither.
func (s *standing) withNames(p stream.Progress) stream.Progress {
	if len(p.Outputs) > 0 || len(p.Sources) != 1 {
		return p
	}
	from := p.Sources[0]
	to := stream.OutputProgress{Sink: p.Sink.Description, Rows: p.Rows, Watermark: p.EventTime.Watermark}
	from.Name, to.Name = "source", "output"
	if len(s.sources) > 0 && len(s.outputs) > 0 {
		from.Name, to.Name = s.sources[0].Name, s.outputs[0].Name
	}
	p.Sources = []stream.SourceProgress{from}
	p.Outputs = []stream.OutputProgress{to}
	return p
}

// add takes in a batch that has just committed.
func (s *standing) add(p stream.Progress) {
	s.addSteps(p.Steps)
	s.count(p)
}

func (s *standing) addSteps(steps []stream.Step) {
	if len(steps) == 0 {
		return
	}
	steps = slices.Clone(steps)
	isSame := func(a, b stream.Step) bool { return a.Name == b.Name && a.Detail == b.Detail }
	if slices.EqualFunc(steps, s.steps, isSame) {
		for i := range steps {
			steps[i].Rows += s.steps[i].Rows
		}
	}
	s.steps = steps
}

func (s *standing) count(p stream.Progress) {
	s.isAhead = s.isAhead && p.BatchID < s.counted
	if s.isWhole && p.BatchID <= s.counted {
		return
	}
	s.rows = s.rows.Plus(p.Rows)
	s.lastBatch = parseTime(p.Timestamp)
	s.states = p.StateOperators
	for _, from := range p.Sources {
		own := entryOf(&s.sources, func(known source) bool { return known.Name == from.Name })
		*own = source{from.Name, from.Description, from.WaitsFor, from.NullColumns, from.NewFields, from.Backlog}
	}
	for _, to := range p.Outputs {
		own := entryOf(&s.outputs, func(known output) bool { return known.Name == to.Name })
		rows := own.Rows.Plus(to.Rows)
		*own = output{to.Name, to.Sink, rows, parseTime(to.Watermark), parseTime(to.NextClose), to.HeldBy}
	}
}

// entryOf adds an entry if none matches.
func entryOf[T any](list *[]T, matches func(T) bool) *T {
	if i := slices.IndexFunc(*list, matches); i >= 0 {
		return &(*list)[i]
	}
	*list = append(*list, *new(T))
	return &(*list)[len(*list)-1]
}

// adopt starts again from a status. recent are the run's newest batches, some of which the status may not have seen.
func (s *standing) adopt(status stream.Status, recent []stream.Progress) {
	if len(s.steps) == 0 {
		s.steps = status.Steps
	}
	last, isCommitted := committedReport(status, recent)
	missesBatches := len(recent) > 0 && recent[0].BatchID > status.BatchID+1
	if missesBatches || s.isWhole && !isCommitted {
		return
	}
	*s = standing{
		isWhole: true, counted: status.BatchID, isAhead: !isCommitted,
		rows: status.Rows, lastBatch: parseTime(status.LastBatch), states: status.State, steps: s.steps,
	}
	for _, from := range status.Sources {
		own := source{from.Name, from.Source, from.WaitsFor, from.NullColumns, from.NewFields, 0}
		for _, reported := range last.Sources {
			if reported.Name == from.Name {
				own.Backlog = reported.Backlog
			}
		}
		s.sources = append(s.sources, own)
	}
	for _, to := range status.Outputs {
		s.outputs = append(s.outputs,
			output{to.Name, to.Sink, to.Rows, parseTime(to.Watermark), parseTime(to.NextWindowEnd), to.HoldingSource})
	}
	for _, p := range recent {
		s.count(p)
	}
}

// committedReport finds that of a status's last batch, which the status counts from when it is decided.
func committedReport(status stream.Status, recent []stream.Progress) (_ stream.Progress, isCommitted bool) {
	for _, p := range slices.Concat(recent, status.RecentBatches) {
		if p.BatchID == status.BatchID {
			return p, true
		}
	}
	// No report stands for a job without batches, or for a reset.
	return stream.Progress{}, status.LastBatch == ""
}

// levels are what stays as it is from one batch to the next.
type levels struct {
	// isKnown is false for a time before the run.
	isKnown bool
	// watermark is the least of the outputs'.
	watermark                  time.Time
	stateRows, stateBytes      int64
	diskBytes, checkpointBytes int64
}

func (s *standing) levels() levels {
	l := levels{isKnown: true}
	for _, o := range s.outputs {
		if l.watermark.IsZero() || !o.Watermark.IsZero() && o.Watermark.Before(l.watermark) {
			l.watermark = o.Watermark
		}
	}
	for _, state := range s.states {
		l.stateRows += state.NumRowsTotal
		l.stateBytes += state.MemoryUsedBytes
		l.diskBytes += state.DiskUsedBytes
		l.checkpointBytes += state.CheckpointBytes
	}
	return l
}

// clocksOf counts the watermark steps that feed an output.
func (s *standing) clocksOf(name string) (count int) {
	for _, step := range s.steps {
		if step.Name == "watermark" && slices.Contains(step.Outputs, name) {
			count++
		}
	}
	return count
}

// isTimed reports whether an output has a watermark, or will have one.
func (s *standing) isTimed(o output) bool { return !o.Watermark.IsZero() || s.clocksOf(o.Name) > 0 }

// holderOf names what holds an output back. It is empty unless there are several that could.
func (s *standing) holderOf(name string) string {
	i := slices.IndexFunc(s.outputs, func(o output) bool { return o.Name == name })
	if i < 0 || s.clocksOf(name) < 2 {
		return ""
	}
	return s.outputs[i].HeldBy
}

// unit is what the source's backlog counts.
func (s source) unit() string {
	kind, _, _ := strings.Cut(s.Description, "[")
	if kind == "files" || kind == "delta" {
		return "file"
	}
	return "record"
}

package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/progress"
)

// Tally accounts for the records of a batch, or of one worker's blocks.
type Tally struct {
	engine *Engine
	// Sources follows the pipeline's, and Nodes the graph's.
	Sources []SourceTally
	Nodes   []NodeTally
	// rejected follows the engine's outputs.
	rejected []map[operator.Reason]*rejections
	// lostChanges follows them too. It has those of the rejected records that are a source's changes.
	lostChanges []rejections
	unwritten   []rejectedChanges
}

// SourceTally accounts for one source.
type SourceTally struct {
	Read, Tombstones, Skipped int64
	Columns                   map[string]record.Filling
	Undeclared                []string
	Took                      time.Duration
}

// NodeTally accounts for one node.
type NodeTally struct {
	operator.NodeOutcome
	// Late counts the records that were late for it.
	Late int64
	// latest holds the latest event time that a watermark saw of each partition.
	latest map[partition]int64
}

type partition struct{ source, name string }

// rejections are the records that one output left out for one reason.
type rejections struct {
	count int64
	// first are the earliest in the order of reading.
	first []example
}

// mostExamples is how many records a report shows for each output and reason.
const mostExamples = 10

type example struct {
	progress.Rejected
	source int
	block  int64
	record int
}

func (e example) compare(other example) int {
	return cmp.Or(cmp.Compare(e.source, other.source), cmp.Compare(e.block, other.block),
		cmp.Compare(e.record, other.record))
}

// The reasons for a reject. Bad ones are faults of the record or of the job.
var (
	BadReasons = []operator.Reason{operator.Malformed, operator.Future, operator.Error}
	AllReasons = append(slices.Clone(BadReasons), operator.Late)
)

// NewTally returns an empty tally.
func (e *Engine) NewTally() *Tally {
	t := &Tally{engine: e, Sources: make([]SourceTally, len(e.Pipeline.Sources)),
		Nodes: make([]NodeTally, len(e.Graph().Nodes)), lostChanges: make([]rejections, len(e.Outputs))}
	for range e.Outputs {
		byReason := map[operator.Reason]*rejections{}
		for _, reason := range AllReasons {
			byReason[reason] = &rejections{}
		}
		t.rejected = append(t.rejected, byReason)
	}
	return t
}

func (t *Tally) addBlock(s *Source, block *source.Block, outcome *operator.Outcome) {
	own := &t.Sources[s.Index]
	own.Read += int64(block.Read)
	own.Tombstones += int64(block.Tombstones)
	own.Skipped += int64(block.Skipped)
	t.addNodes(outcome.Nodes, s.Name, block.Partition)
}

func (t *Tally) addNodes(nodes []operator.NodeOutcome, source, name string) {
	for i, outcome := range nodes {
		t.Nodes[i].add(outcome)
		if outcome.Times.Count > 0 {
			t.Nodes[i].see(partition{source, name}, outcome.Times.Latest)
		}
	}
}

func (n *NodeTally) add(outcome operator.NodeOutcome) {
	n.Rows, n.Duplicates = n.Rows+outcome.Rows, n.Duplicates+outcome.Duplicates
	n.Deleted += outcome.Deleted
	n.Times.Add(outcome.Times)
}

func (n *NodeTally) see(p partition, t int64) {
	if n.latest == nil {
		n.latest = map[partition]int64{}
	}
	if old, known := n.latest[p]; !known || t > old {
		n.latest[p] = t
	}
}

func (t *Tally) addRejects(f *Feeder, block int64, reader recorder) {
	for _, reject := range f.rejects {
		if reject.Reason == operator.Late && reject.output == reject.Node.Outputs[0] {
			t.Nodes[reject.Node.Index].Late++
		}
		describe := func() example {
			return example{t.describe(f.source, reject, reader), f.source.Index, block, reject.Record}
		}
		t.rejected[reject.output][reject.Reason].note(describe)
		if f.source.Changes != nil {
			t.lostChanges[reject.output].note(describe)
		}
	}
}

func (r *rejections) note(describe func() example) {
	r.count++
	if len(r.first) < mostExamples {
		r.first = append(r.first, describe())
	}
}

func (t *Tally) describe(s *Source, reject outputReject, reader recorder) progress.Rejected {
	const longestExample = 300
	j := t.engine.Pipeline.Job
	position, content := reader.Record(reject.Record)
	shown := progress.Rejected{
		Reason: string(reject.Reason), Detail: detailOf(j, reject.Detail), Position: describePosition(position),
		Source: s.Name, Output: t.engine.Outputs[reject.output].Name,
	}
	if j.Rejects.KeepRecord {
		shown.Record = excerpt(content, longestExample)
	}
	return shown
}

// Add takes in all the feeders of one range.
func (t *Tally) Add(feeders ...*Feeder) {
	index := feeders[0].source.Index
	own := &t.Sources[index]
	own.Columns = fillings(feeders)
	for _, f := range feeders {
		other := f.tally.Sources[index]
		own.Read += other.Read
		own.Tombstones += other.Tombstones
		own.Skipped += other.Skipped
		own.Undeclared = append(own.Undeclared, f.shape.undeclared...)
		for i, node := range f.tally.Nodes {
			t.Nodes[i].add(node.NodeOutcome)
			t.Nodes[i].Late += node.Late
			for p, latest := range node.latest {
				t.Nodes[i].see(p, latest)
			}
		}
		for output, byReason := range f.tally.rejected {
			for reason, more := range byReason {
				t.rejected[output][reason].add(more)
			}
			t.lostChanges[output].add(&f.tally.lostChanges[output])
		}
	}
}

func (r *rejections) add(other *rejections) {
	r.count, r.first = r.count+other.count, append(r.first, other.first...)
	slices.SortFunc(r.first, example.compare)
	r.first = r.first[:min(len(r.first), mostExamples)]
}

// Rows accounts for the records of one of the engine's outputs.
func (t *Tally) Rows(output int) progress.Rows {
	rejected := t.rejected[output]
	rows := progress.Rows{
		Malformed: rejected[operator.Malformed].count, Future: rejected[operator.Future].count,
		Error: rejected[operator.Error].count, Late: rejected[operator.Late].count,
	}
	for _, s := range t.engine.Outputs[output].Sources {
		own := t.Sources[s.Index]
		rows = rows.Plus(progress.Rows{Read: own.Read, Tombstone: own.Tombstones, Skipped: own.Skipped})
	}
	for i, node := range t.engine.Graph().Nodes {
		if !node.Feeds(output) {
			continue
		}
		rows.Duplicate += t.Nodes[i].Duplicates
		if node.Step == nil {
			rows.Written, rows.Deleted = t.Nodes[i].Rows, t.Nodes[i].Deleted
		}
	}
	return rows
}

// Total counts each record once as read, and the rest for every output.
func (t *Tally) Total() (total progress.Rows) {
	for output := range t.engine.Outputs {
		total = total.Plus(t.Rows(output))
	}
	total.Read, total.Tombstone, total.Skipped = 0, 0, 0
	for _, s := range t.Sources {
		total = total.Plus(progress.Rows{Read: s.Read, Tombstone: s.Tombstones, Skipped: s.Skipped})
	}
	return total
}

// Examples returns up to so many of an output's first rejected records for each of the reasons, in the order of
// reading.
func (t *Tally) Examples(output, each int, reasons ...operator.Reason) (shown []progress.Rejected) {
	var found []example
	for _, reason := range reasons {
		first := t.rejected[output][reason].first
		found = append(found, first[:min(len(first), each)]...)
	}
	slices.SortFunc(found, example.compare)
	for _, e := range found {
		shown = append(shown, e.Rejected)
	}
	return shown
}

// AllExamples returns the rejected records that a batch's report shows.
func (t *Tally) AllExamples() (shown []progress.Rejected) {
	for output := range t.engine.Outputs {
		shown = append(shown, t.Examples(output, max(mostExamples/len(t.engine.Outputs), 1), AllReasons...)...)
	}
	return shown
}

// Watermarks returns the nodes by which one of the graph's outputs, or probes, feeds a clock. Nil means any clock.
func (e *Engine) Watermarks(output int, clock *plan.Clock) (nodes []*graph.Node) {
	for _, node := range e.Graph().Nodes {
		step, isWatermark := node.Step.(*plan.Watermark)
		if isWatermark && node.Feeds(output) && (clock == nil || step.Clock.Name == clock.Name) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Latest returns the latest event time of each partition that an output, or a probe, showed a clock.
func (t *Tally) Latest(output int, clock *plan.Clock) map[string]int64 {
	all := map[string]int64{}
	for _, node := range t.engine.Watermarks(output, clock) {
		for p, latest := range t.Nodes[node.Index].latest {
			name := PartitionOf(clock, p.source, p.name)
			if old, known := all[name]; !known || latest > old {
				all[name] = latest
			}
		}
	}
	return all
}

// PartitionOf names a source's partition among all that feed a clock.
func PartitionOf(clock *plan.Clock, source, name string) string {
	if name == "" || len(clock.Sources) == 1 {
		return name
	}
	return name + " of " + source
}

// Timed counts the rows that passed a watermark.
func (t *Tally) Timed() (rows int64) {
	for output := range t.engine.Outputs {
		for _, node := range t.engine.Watermarks(output, nil) {
			rows += t.Nodes[node.Index].Rows
		}
	}
	return rows
}

// Times sums up the event times that the outputs' watermarks saw.
func (t *Tally) Times() (times operator.EventTimes) {
	for i, node := range t.engine.Graph().Nodes {
		if node.Outputs[0] < len(t.engine.Outputs) {
			times.Add(t.Nodes[i].Times)
		}
	}
	return times
}

func describePosition(p source.Position) string {
	switch {
	case p.Topic != "":
		return fmt.Sprintf("topic %s, partition %d, offset %d", p.Topic, p.Partition, p.Offset)
	case p.File != "":
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	default:
		return fmt.Sprintf("record %d", max(p.Line, p.Offset))
	}
}

// excerpt shows the start of a record as one line that is safe for a terminal.
func excerpt(content []byte, longest int) string {
	text := string(content[:min(len(content), longest)])
	if !strconv.CanBackquote(text) {
		text = strconv.Quote(text)
	}
	if len(content) > longest {
		text += "…"
	}
	return text
}

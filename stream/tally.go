package stream

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/job"
	"lakehouse.example/ingest/internal/report/failure"
)

// tally accounts for the records of a batch, or of one worker's blocks.
type tally struct {
	read, timed, duplicates, tombstones, written int64
	rejected                                     map[operator.Reason]int64
	// examples holds the first record rejected for each reason.
	examples   map[operator.Reason]example
	times      operator.EventTimes
	partitions map[string]operator.EventTimes
}

type example struct {
	Rejected
	block  int64
	record int
}

func (e example) compare(other example) int {
	return cmp.Or(cmp.Compare(e.block, other.block), cmp.Compare(e.record, other.record))
}

func (t *tally) init() {
	if t.rejected == nil {
		t.rejected, t.examples, t.partitions = map[operator.Reason]int64{}, map[operator.Reason]example{}, map[string]operator.EventTimes{}
	}
}

func (t *tally) addBlock(block *source.Block, outcome *operator.Outcome) {
	t.init()
	t.read += int64(block.Read)
	t.tombstones += int64(block.Tombstones)
	t.duplicates += int64(outcome.Duplicates)
	t.timed += int64(outcome.Timed)
	t.addTimes(block.Partition, outcome.Times)
}

func (t *tally) addTimes(partition string, times operator.EventTimes) {
	t.times.Add(times)
	if times.Count > 0 {
		times.Add(t.partitions[partition])
		t.partitions[partition] = times
	}
}

func (t *tally) addRejects(j *job.Job, block int64, reader source.Reader, rejects []operator.Reject) {
	const longestExample = 300
	for _, reject := range rejects {
		if t.rejected[reject.Reason]++; t.rejected[reject.Reason] > 1 {
			continue
		}
		position, content := reader.Record(reject.Record)
		shown := Rejected{Reason: string(reject.Reason), Detail: detailOf(j, reject), Position: describePosition(position)}
		if j.Rejects.KeepRecord {
			shown.Record = excerpt(content, longestExample)
		}
		t.examples[reject.Reason] = example{shown, block, reject.Record}
	}
}

func (t *tally) add(other *tally) {
	t.init()
	t.read, t.duplicates, t.tombstones = t.read+other.read, t.duplicates+other.duplicates, t.tombstones+other.tombstones
	t.timed += other.timed
	for reason, n := range other.rejected {
		t.rejected[reason] += n
		if first, known := t.examples[reason]; !known || other.examples[reason].compare(first) < 0 {
			t.examples[reason] = other.examples[reason]
		}
	}
	for partition, times := range other.partitions {
		t.addTimes(partition, times)
	}
}

var (
	badReasons = []operator.Reason{operator.Malformed, operator.Future, operator.Error}
	allReasons = append(slices.Clone(badReasons), operator.Late)
)

// firstOf returns the first record rejected for each of the reasons, in source order.
func (t *tally) firstOf(reasons ...operator.Reason) (first []Rejected) {
	var found []example
	for _, reason := range reasons {
		if e, known := t.examples[reason]; known {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, example.compare)
	for _, e := range found {
		first = append(first, e.Rejected)
	}
	return first
}

// checkRatios stops a job whose rejects look like a mistake in the job rather than in a few records.
func (t *tally) checkRatios(j *job.Job, isFirstBatch bool) error {
	const smallestJudged = 100
	passes := func(n int64, ratio float64) bool {
		return n > 0 && (t.read >= smallestJudged || ratio == 0) && float64(n) > ratio*float64(t.read)
	}
	bad, late := t.rejected[operator.Malformed]+t.rejected[operator.Future]+t.rejected[operator.Error], t.rejected[operator.Late]
	var key, problem, remedy string
	shown := badReasons
	switch limit := j.Rejects.MaxLateRatio; {
	case isFirstBatch && bad > 0 && bad == t.read-t.tombstones:
		key, problem = "source", fmt.Sprintf("every record of the job's first batch was rejected (%d of %[1]d)", bad)
		remedy = "Check the source's format and schema, the watermark and the query"
	case passes(bad, j.Rejects.MaxRatio):
		key, problem = "rejects.max_ratio", fmt.Sprintf("%d of the batch's %d records were rejected, which is past rejects.max_ratio (%v)", bad, t.read, j.Rejects.MaxRatio)
		remedy = "Correct the job or the input, or raise rejects.max_ratio to send such records to the rejects table"
	case limit != nil && passes(late, *limit):
		key, problem = "rejects.max_late_ratio", fmt.Sprintf("%d of the batch's %d records were late, which is past rejects.max_late_ratio (%v)", late, t.read, *limit)
		remedy, shown = "Raise rejects.max_late_ratio to send them to the rejects table; ingest skew suggests a delay for the future", []operator.Reason{operator.Late}
	default:
		return nil
	}
	for _, first := range t.firstOf(shown...) {
		problem += fmt.Sprintf("\n  %d %s; the first at %s: %s", t.rejected[operator.Reason(first.Reason)], first.Reason, first.Position, first.Detail)
		if first.Record != "" {
			problem += "\n    " + first.Record
		}
	}
	return j.Blame(key, failure.Permanentf("%s\nNothing of this batch was committed. %s", problem, remedy))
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

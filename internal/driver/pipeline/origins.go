package pipeline

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/operator"
)

// A changing row meets the query only once its batch is netted, when its block is long gone. So it carries
// its record's origin: the place, and the bytes too if the job would keep them in a reject.

// recorder is the part of a source.Reader that a reject needs.
type recorder interface {
	Record(record int) (source.Position, []byte)
}

// placeNames numbers the topics and files of a batch, to keep origins short.
type placeNames struct {
	sync.Mutex
	all []source.Position
}

func (n *placeNames) add(named source.Position) int {
	n.Lock()
	defer n.Unlock()
	n.all = append(n.all, named)
	return len(n.all) - 1
}

// originWriter writes the origins of one worker's records.
type originWriter struct {
	names      *placeNames
	keepsBytes bool
	reader     source.Reader
	// named has the topic, partition and file of the last record, which have the given number.
	named  *source.Position
	number int
}

func (w *originWriter) append(dst []byte, record int) []byte {
	var at source.Position
	var content []byte
	if placer, ok := w.reader.(source.Placer); ok && !w.keepsBytes {
		at = placer.Place(record)
	} else {
		at, content = w.reader.Record(record)
	}
	named := source.Position{Topic: at.Topic, Partition: at.Partition, File: at.File}
	if w.named == nil || *w.named != named {
		w.named, w.number = new(named), w.names.add(named)
	}
	for _, n := range [...]int64{int64(w.number), at.Offset, at.Line} {
		dst = binary.AppendVarint(dst, n)
	}
	return append(dst, content...)
}

// origins stands for the reader of the records that a step rejected when it was advanced.
type origins struct {
	names *placeNames
	all   [][]byte
}

func (o origins) Record(record int) (source.Position, []byte) {
	rest := o.all[record]
	var numbers [3]int64
	for i := range numbers {
		n, width := binary.Varint(rest)
		numbers[i], rest = n, rest[width:]
	}
	at := o.names.all[numbers[0]]
	at.Offset, at.Line = numbers[1], numbers[2]
	return at, rest
}

// rejectedChanges are the records that one changing source's rows were rejected for, when it was advanced.
type rejectedChanges struct {
	feeder  *Feeder
	origins origins
}

// addAdvance accounts for the rows that a node gave out of its state.
func (t *Tally) addAdvance(node *graph.Node, outcome *operator.Outcome) {
	t.addNodes(outcome.Nodes, "", "")
	if len(outcome.Rejects) == 0 {
		return
	}
	e := t.engine
	f := &Feeder{engine: e, source: e.Pipeline.Source(node.Sources()[0])}
	for _, reject := range outcome.Rejects {
		f.addReject(reject)
	}
	f.sortRejects()
	rejected := rejectedChanges{f, origins{&e.placeNames, slices.Clone(outcome.Origins)}}
	const afterAllBlocks = math.MaxInt64
	t.addRejects(f, afterAllBlocks, rejected.origins)
	t.unwritten = append(t.unwritten, rejected)
}

// AddChanges writes the rejects that a tally got after the reading.
func (w *RejectWriter) AddChanges(ctx context.Context, t *Tally) error {
	for _, rejected := range t.unwritten {
		if err := w.add(ctx, rejected.feeder, rejected.origins); err != nil {
			return err
		}
	}
	t.unwritten = nil
	return nil
}

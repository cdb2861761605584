package pipeline

import (
	"cmp"
	"context"
	"slices"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// Feeder takes the blocks of one source to one worker, and accounts for them.
type Feeder struct {
	engine *Engine
	source *Source
	worker *operator.Worker
	wanted []schema.Field
	scans  []scan
	rows   []operator.Rows
	tally  *Tally
	shape  shapeTally
	// rejects are those of the last block, in order of record and then of output.
	rejects     []outputReject
	origins     originWriter
	restriction operator.Restriction
}

// scan is a set of fields that some outputs read.
type scan struct {
	node *graph.Node
	// indexes are those of its fields in a block.
	indexes []int
	columns []*column.Vector
	// controls are the fields by which a change is applied. It is nil unless the source has changes.
	controls []schema.Field
}

// outputReject is a record that is left out of one of the engine's outputs.
type outputReject struct {
	operator.Reject
	output int
}

// Wanted returns the columns that a source's blocks must hold.
func (e *Engine) Wanted(s *Source) []schema.Field { return s.Wanted(e.Outputs) }

// Feeders starts on a source's blocks, and returns one for each worker. Add them to a Tally when done.
func (e *Engine) Feeders(s *Source) (feeders []*Feeder) {
	j := e.Pipeline.Job
	own := e.Graph().Source(s.Name)
	wanted := e.Wanted(s)
	e.BeginSource(own)
	indexes := map[string]int{}
	for i, field := range wanted {
		indexes[field.Name] = i
	}
	for _, worker := range e.Workers() {
		f := &Feeder{engine: e, source: s, worker: worker, wanted: wanted, tally: e.NewTally()}
		f.origins = originWriter{names: &e.placeNames, keepsBytes: j.Rejects.KeepRecord && j.MaxRejectRatio(true) > 0}
		for _, node := range own.Scans {
			one := scan{node: node, columns: make([]*column.Vector, len(node.Fields())), controls: controlsOf(node)}
			for _, field := range node.Fields() {
				one.indexes = append(one.indexes, indexes[field.Name])
			}
			f.scans = append(f.scans, one)
		}
		feeders = append(feeders, f)
	}
	return feeders
}

func (f *Feeder) blame(err error) error { return f.engine.Pipeline.Job.Blame(f.source.Key, err) }

// Feed runs the block with the given number through the engine.
func (f *Feeder) Feed(ctx context.Context, sequence int64, block *source.Block, reader source.Reader) error {
	f.rows, f.rejects, f.origins.reader = f.rows[:0], f.rejects[:0], reader
	if replayed, isReplay := reader.(*rejectedReader); isReplay {
		f.restriction = operator.Restriction{Outputs: replayed.run[0].outputs,
			PassesDedupe: replayed.run[0].passesDedupe}
	}
	f.worker.Restriction = f.restriction
	for i := range f.scans {
		if !f.restriction.Reaches(f.scans[i].node) {
			f.rows = append(f.rows, operator.Rows{})
			continue
		}
		if err := f.addRows(ctx, &f.scans[i], block, reader); err != nil {
			return f.blame(err)
		}
	}
	outcome, err := f.worker.Process(sequence, f.rows)
	if err != nil {
		return f.engine.Pipeline.Job.Blame("", err)
	}
	for _, reject := range outcome.Rejects {
		f.addReject(reject)
	}
	f.sortRejects()
	f.tally.addBlock(f.source, block, outcome)
	f.tally.addRejects(f, sequence, reader)
	f.shape.add(sequence, block)
	return nil
}

// sortRejects leaves one reject for each record and output.
func (f *Feeder) sortRejects() {
	slices.SortStableFunc(f.rejects, compareRejects)
	f.rejects = slices.CompactFunc(f.rejects, func(a, b outputReject) bool { return compareRejects(a, b) == 0 })
}

func compareRejects(a, b outputReject) int {
	return cmp.Or(cmp.Compare(a.Record, b.Record), cmp.Compare(a.output, b.output))
}

// addRows finds what a scan takes of a block. A record that is malformed only in other fields is sound for it.
func (f *Feeder) addRows(ctx context.Context, s *scan, block *source.Block, reader source.Reader) error {
	fields := s.node.Fields()
	narrower, canNarrow := reader.(source.Narrower)
	isPart := len(f.scans) > 1 && !schema.StructOf(fields...).Equal(schema.StructOf(f.wanted...))
	if len(block.Malformed) > 0 && isPart && canNarrow {
		var err error
		if block, err = narrower.Narrow(ctx, fields); err != nil {
			return err
		}
		copy(s.columns, block.Columns)
	} else {
		for i, index := range s.indexes {
			s.columns[i] = column.Narrow(block.Columns[index], fields[i].Type)
		}
	}
	rows := operator.Rows{Columns: s.columns, Records: block.Records}
	if len(block.Malformed) > 0 && s.controls != nil {
		var err error
		if rows, err = withUnsound(ctx, s, block, reader); err != nil {
			return err
		}
	}
	if s.controls != nil {
		rows.AppendOrigin = f.origins.append
	}
	f.rows = append(f.rows, rows)
	for _, bad := range block.Malformed {
		f.addReject(operator.Reject{Record: bad.Record, Reason: operator.Malformed, Detail: bad.Detail, Node: s.node})
	}
	return nil
}

func (f *Feeder) addReject(reject operator.Reject) {
	if reject.Reason != operator.Late && isAfterDedupe(reject.Node.Original) {
		reject.Detail = afterDedupe + reject.Detail
	}
	for _, output := range reject.Node.Outputs {
		if output < len(f.engine.Outputs) && f.restriction.Admits(output) {
			f.rejects = append(f.rejects, outputReject{reject, output})
		}
	}
}

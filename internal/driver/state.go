package driver

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/checkpoint"
	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/graph"
	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/report/progress"
)

// engine is the pipeline's, with what ties its state to the checkpoint.
type engine struct {
	*pipeline.Engine
	// steps follows the outputs.
	steps [][]record.Step
	// chains holds the files that each table's entries are in, oldest first.
	chains map[*state.Table][]checkpoint.StateFile
	// isOutdated marks the tables whose files have older types or names, until they are written anew.
	isOutdated map[*state.Table]bool
	// described is the graph for reports, and shown the node behind each of its steps.
	described []progress.Step
	shown     []*graph.Node
}

// newEngine returns one for the outputs that the session runs. apart is as in pipeline.EngineOptions.
func (s *session) newEngine(apart []int64) *engine {
	options := pipeline.EngineOptions{Outputs: s.Outputs, Workers: s.run.Parallelism, Apart: apart}
	if s.catchingUp != nil {
		options.Outputs = []*pipeline.Output{s.catchingUp}
	}
	e := &engine{
		Engine: s.NewEngine(s.last, options),
		chains: map[*state.Table][]checkpoint.StateFile{}, isOutdated: map[*state.Table]bool{},
	}
	for i := range e.Outputs {
		e.steps = append(e.steps, e.StepsOf(i, s.last))
	}
	e.described, e.shown = e.Describe()
	return e
}

// watermarkAt returns a stateful node's watermark, given the turns of the engine's outputs.
func watermarkAt(node *graph.Node, turns []turn) int64 {
	return operator.Lagged(node, turns[node.Outputs[0]].watermark)
}

func (s *session) loadState(ctx context.Context) error {
	e, turns := s.engine, s.newBatch(time.Now()).turns
	for _, node := range e.Graph().Stateful() {
		if node.State.Stored == "" {
			continue
		}
		for _, table := range e.Tables(node) {
			e.chains[table] = record.FilesOf(s.last.State, node.State.Stored+table.Suffix)
			e.isOutdated[table] = !table.Fit.IsExact()
			read := func(r io.Reader) error { return table.Read(r, watermarkAt(node, turns)) }
			for _, file := range slices.Backward(e.chains[table]) {
				if err := s.checkpoint.ReadState(ctx, file, read); err != nil {
					return s.Job.Blame("", err)
				}
			}
		}
	}
	return nil
}

// advance has each step give out what closes, and meanwhile saves the state of those that are settled.
func (s *session) advance(ctx context.Context, b *batch) (err error) {
	nodes := s.engine.Graph().Stateful()
	b.states = make([]progress.StateProgress, len(nodes))
	settled, saved := make(chan int, len(nodes)), make(chan error, 1)
	go func() {
		var err error
		for i := range settled {
			if err == nil {
				err = s.saveState(ctx, b, nodes[i], &b.states[i])
			}
		}
		saved <- err
	}()
	for i := 0; i < len(nodes) && err == nil; i++ {
		started := time.Now()
		err = s.engine.Advance(nodes[i], b.tally, func() { settled <- i })
		b.states[i].AllRemovalsTimeMs = time.Since(started).Milliseconds()
	}
	close(settled)
	return cmp.Or(err, <-saved)
}

func (s *session) saveState(ctx context.Context, b *batch, node *graph.Node, report *progress.StateProgress) error {
	started, watermark := time.Now(), watermarkAt(node, b.turns)
	var total state.Counts
	for _, table := range s.engine.Tables(node) {
		counts := table.Count(watermark)
		total = total.Plus(counts)
		if err := s.saveTable(ctx, b, node.State.ID+table.Suffix, table, counts, watermark); err != nil {
			return err
		}
	}
	report.OperatorName, report.ID, report.Outputs = node.Kind(), node.State.ID, strings.Join(s.engine.NamesOf(node), ",")
	report.NumRowsTotal, report.NumRowsUpdated, report.NumRowsRemoved = total.Held, total.Changed, total.Removed
	report.MemoryUsedBytes, report.CommitTimeMs = total.Bytes, time.Since(started).Milliseconds()
	return nil
}

// saveTable writes what a batch changed, and lists in it all the files that the table needs.
func (s *session) saveTable(
	ctx context.Context, b *batch, owner string, table *state.Table, counts state.Counts, watermark int64,
) error {
	e := s.engine
	chain := slices.DeleteFunc(slices.Clone(e.chains[table]), func(f checkpoint.StateFile) bool { return f.Expiry <= watermark })
	rows, snapshot := counts.Changed, e.isOutdated[table] || wantsSnapshot(chain, counts.Held, counts.Changed)
	if snapshot {
		rows, chain = counts.Held, nil
	}
	if rows > 0 {
		var expiry int64
		file, err := s.run.lease.WriteState(ctx, &b.Batch.Batch, owner, func(w io.Writer) (err error) {
			expiry, err = table.Write(w, snapshot, watermark)
			return err
		})
		if err != nil {
			return err
		}
		file.Rows, file.Expiry = rows, expiry
		chain = append(chain, file)
	}
	e.chains[table], e.isOutdated[table] = chain, false
	record.SetFiles(&b.Batch.Batch, owner, chain)
	return nil
}

// wantsSnapshot weighs writing all held entries once against reading a chain of files at each start.
func wantsSnapshot(chain []checkpoint.StateFile, held, changed int64) bool {
	const smallState, shortChain, longChain = 100_000, 16, 256
	stored := changed
	for _, file := range chain {
		stored += file.Rows
	}
	isLong := len(chain) >= longChain || len(chain) >= shortChain && held <= smallState
	return changed == held || stored > 2*held || isLong
}

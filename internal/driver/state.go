package driver

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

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

// advance has each step give out what closes, and meanwhile saves the tables of those that are settled, side by side.
func (s *session) advance(ctx context.Context, b *batch) (err error) {
	nodes := s.engine.Graph().Stateful()
	saves, took := make([][]*tableSave, len(nodes)), make([]time.Duration, len(nodes))
	var saving errgroup.Group
	for i := 0; i < len(nodes) && err == nil; i++ {
		started := time.Now()
		err = s.engine.Advance(nodes[i], b.tally, func() {
			for _, table := range s.engine.Tables(nodes[i]) {
				save := &tableSave{table: table, owner: nodes[i].State.ID + table.Suffix}
				saves[i] = append(saves[i], save)
				saving.Go(func() error { return s.saveTable(ctx, b, save, watermarkAt(nodes[i], b.turns)) })
			}
		})
		took[i] = time.Since(started)
	}
	// The saves are waited for even after an error, since they add to b.
	if saveErr := saving.Wait(); err != nil || saveErr != nil {
		return cmp.Or(err, saveErr)
	}
	for i, node := range nodes {
		report := s.adopt(b, saves[i])
		report.OperatorName, report.ID = node.Kind(), node.State.ID
		report.Outputs, report.AllRemovalsTimeMs = strings.Join(s.engine.NamesOf(node), ","), took[i].Milliseconds()
		b.states = append(b.states, report)
	}
	return nil
}

// tableSave is what a batch has saved of one table.
type tableSave struct {
	table  *state.Table
	owner  string
	counts state.Counts
	// chain holds all the files that the table needs.
	chain []checkpoint.StateFile
	took  time.Duration
}

// saveTable writes what a batch changed, or else all that the table holds.
func (s *session) saveTable(ctx context.Context, b *batch, save *tableSave, watermark int64) error {
	started, table := time.Now(), save.table
	defer func() { save.took = time.Since(started) }()
	isExpired := func(f checkpoint.StateFile) bool { return f.Expiry <= watermark }
	save.counts, save.chain = table.Count(watermark), slices.DeleteFunc(slices.Clone(s.engine.chains[table]), isExpired)
	rows := save.counts.Changed
	snapshot := s.engine.isOutdated[table] || wantsSnapshot(save.chain, save.counts.Held, rows)
	if snapshot {
		rows, save.chain = save.counts.Held, nil
	}
	if rows == 0 {
		return nil
	}
	var expiry int64
	file, err := s.run.lease.WriteState(ctx, &b.Batch.Batch, save.owner, func(w io.Writer) (err error) {
		expiry, err = table.Write(w, snapshot, watermark)
		return err
	})
	file.Rows, file.Expiry = rows, expiry
	save.chain = append(save.chain, file)
	return err
}

// adopt lists in a batch the files of one step's tables, and sums them up.
func (s *session) adopt(b *batch, saves []*tableSave) progress.StateProgress {
	var total state.Counts
	var took time.Duration
	for _, save := range saves {
		s.engine.chains[save.table], s.engine.isOutdated[save.table] = save.chain, false
		record.SetFiles(&b.Batch.Batch, save.owner, save.chain)
		total, took = total.Plus(save.counts), max(took, save.took)
	}
	return progress.StateProgress{
		NumRowsTotal: total.Held, NumRowsUpdated: total.Changed, NumRowsRemoved: total.Removed,
		MemoryUsedBytes: total.Bytes, CommitTimeMs: took.Milliseconds(),
	}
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

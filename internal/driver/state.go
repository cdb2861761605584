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
	"lakehouse.example/ingest/internal/driver/statefiles"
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
	// described is the graph for reports, and shown the node behind each of its steps.
	described []progress.Step
	shown     []*graph.Node
}

// newEngine returns one for the outputs that the session runs. apart is as in pipeline.EngineOptions.
func (s *session) newEngine(apart []int64) *engine {
	options := pipeline.EngineOptions{Outputs: s.Outputs, Workers: s.run.Parallelism, Apart: apart, Storage: s.files}
	if s.catchingUp != nil {
		options.Outputs = []*pipeline.Output{s.catchingUp}
	}
	e := &engine{Engine: s.NewEngine(s.last, options)}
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

// loadState gives each step its files. It reads those of small steps, and leaves the rest until they are needed.
func (s *session) loadState(ctx context.Context) error {
	s.files.Attach(s.run.lease, &s.last.Batch)
	turns := s.newBatch(time.Now()).turns
	for _, node := range s.engine.Graph().Stateful() {
		if node.State.Stored == "" {
			continue
		}
		if err := s.loadStep(ctx, node, watermarkAt(node, turns)); err != nil {
			return s.Job.Blame("", err)
		}
	}
	return nil
}

func (s *session) loadStep(ctx context.Context, node *graph.Node, watermark int64) error {
	part := s.engine.Part(node)
	for _, table := range part.Tables() {
		files := record.FilesOf(s.last.State, node.State.Stored+cmp.Or(table.StoredSuffix, table.Suffix))
		if err := s.openTable(ctx, table, files, watermark); err != nil {
			return err
		}
	}
	if err := part.Resume(watermark); err != nil || !part.IsSpilled() || s.files.CanSpill() {
		return err
	}
	return part.LoadIfItFits()
}

func (s *session) openTable(
	ctx context.Context, table *state.Table, files []checkpoint.StateFile, watermark int64,
) error {
	if len(files) > 0 && files[0].Note == "" {
		read := func(r io.Reader) error { return table.ReadFormat1(r, watermark) }
		for _, file := range slices.Backward(files) {
			if err := s.checkpoint.ReadState(ctx, file, read); err != nil {
				return err
			}
		}
		return nil
	}
	var own []state.File
	for _, f := range files {
		own = append(own,
			state.File{Name: f.Name, Size: f.Size, CRC32C: f.CRC32C, Rows: f.Rows, Expiry: f.Expiry, Note: f.Note})
	}
	return table.Open(own, watermark)
}

// advance has each step give out what closes, and meanwhile saves the tables of those that are settled, side by side.
func (s *session) advance(b *batch) (err error) {
	nodes := s.engine.Graph().Stateful()
	saves := make([][]*tableSave, len(nodes))
	took := make([]time.Duration, len(nodes))
	var saving errgroup.Group
	for i := 0; i < len(nodes) && err == nil; i++ {
		started := time.Now()
		err = s.engine.Advance(nodes[i], b.tally, func() {
			for _, table := range s.engine.Tables(nodes[i]) {
				save := &tableSave{table: table}
				saves[i] = append(saves[i], save)
				saving.Go(func() error { return s.saveTable(b, save, watermarkAt(nodes[i], b.turns)) })
			}
		})
		took[i] = time.Since(started)
	}
	// The saves are waited for even after an error, since they add to b.
	if saveErr := saving.Wait(); err != nil || saveErr != nil {
		return cmp.Or(err, s.Job.Blame("", saveErr))
	}
	for i, node := range nodes {
		record.DropFiles(&b.Batch.Batch, node.State.ID)
		report := adopt(b, saves[i])
		report.OperatorName, report.ID = node.Kind(), node.State.ID
		report.Outputs, report.AllRemovalsTimeMs = strings.Join(s.engine.NamesOf(node), ","), took[i].Milliseconds()
		b.states = append(b.states, report)
	}
	return nil
}

// tableSave is what a batch has saved of one table.
type tableSave struct {
	table  *state.Table
	counts state.Counts
	// files are all that the table needs.
	files []checkpoint.StateFile
	usage statefiles.Usage
	took  time.Duration
}

func (s *session) saveTable(b *batch, save *tableSave, watermark int64) (err error) {
	started := time.Now()
	defer func() { save.took = time.Since(started) }()
	if save.counts, err = save.table.Commit(watermark); err != nil {
		return err
	}
	for _, f := range save.table.Files() {
		if err := s.files.Keep(&b.Batch.Batch, f.Name, &save.usage); err != nil {
			return err
		}
		save.files = append(save.files, checkpoint.StateFile{
			Name: f.Name, Size: f.Size, CRC32C: f.CRC32C, Rows: f.Rows, Expiry: f.Expiry, Note: f.Note,
		})
	}
	return nil
}

// adopt lists in a batch the files of one step's tables, and sums them up.
func adopt(b *batch, saves []*tableSave) (report progress.StateProgress) {
	for _, save := range saves {
		record.SetFiles(&b.Batch.Batch, save.table.Owner(), save.files)
		if !save.table.IsDetail {
			report.NumRowsTotal += save.counts.Held
			report.NumRowsUpdated += save.counts.Changed
			report.NumRowsRemoved += save.counts.Removed
		}
		report.MemoryUsedBytes += save.counts.Bytes
		report.DiskUsedBytes += save.usage.Local
		report.CheckpointBytes += save.usage.Stored
		report.SavedBytes += save.usage.Added
		report.IsSpilled = report.IsSpilled || save.table.IsSpilled()
		report.CommitTimeMs = max(report.CommitTimeMs, save.took.Milliseconds())
	}
	return report
}

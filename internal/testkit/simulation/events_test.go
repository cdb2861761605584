package simulation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lakehouse.example/ingest/compaction"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/stream"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

func (w *world) job(e *edit) *stream.Job { return w.load(e.jobFile(), stream.Extensions{}) }

func (w *world) run(bounded, finalize bool) *actor {
	a := &actor{name: "run", edit: w.drawEdit(w.random, w.wanted), finalizes: finalize}
	job := w.job(a.edit)
	return w.begin(a, func(ctx context.Context) error {
		return job.Run(ctx, stream.RunOptions{
			AvailableNow: bounded, Finalize: finalize, Parallelism: a.edit.workers, Stop: a.stop, Log: silent,
		})
	})
}

// reset is what an operator asks of ingest reset.
type reset struct {
	// only is nil for the whole job.
	only               *output
	truncates, resumes bool
}

func (r *reset) String() string {
	return fmt.Sprintf("only %v, truncates %t, resumes %t", r.only, r.truncates, r.resumes)
}

func (w *world) reset(only *output) *actor {
	r := &reset{only: only, truncates: w.random.IntN(2) == 0, resumes: w.lastDecided >= 0 && w.random.IntN(3) == 0}
	a := &actor{name: "reset", edit: w.drawEdit(w.random, w.wanted), reset: r}
	job := w.job(a.edit)
	options := stream.ResetOptions{Start: "earliest", TruncateOutput: r.truncates, Log: silent}
	// The checkpoint does not know what the table of an output that has come back was made of.
	options.Force = w.isPipeline
	if r.resumes {
		options.Start = "current"
	}
	if only != nil {
		options.Output = a.edit.nameOfOutput(only)
	}
	return w.begin(a, func(ctx context.Context) error { return job.Reset(ctx, options) })
}

// runOrRepair starts a run, or else the reset that the last run asked for.
func (w *world) runOrRepair(bounded, finalize bool) *actor {
	refused := w.refused
	w.refused = nil
	if slices.Contains(w.wanted, refused) {
		return w.reset(refused)
	}
	return w.run(bounded, finalize)
}

// reshape adds an output to the job file, removes one, or does both, and changes their order.
func (w *world) reshape() {
	wanted := slices.Clone(w.wanted)
	for range 1 + w.random.IntN(2) {
		o := pick(w.random, w.outputs...)
		switch index := slices.Index(wanted, o); {
		case index < 0:
			wanted = append(wanted, o)
		case len(wanted) > 1:
			wanted = slices.Delete(wanted, index, index+1)
		}
	}
	w.random.Shuffle(len(wanted), func(i, j int) { wanted[i], wanted[j] = wanted[j], wanted[i] })
	w.wanted = wanted
}

// upkeep runs an operator's command on an output or on the rejects, if that table exists.
func (w *world) upkeep(name string, work func(context.Context, *txlog.Log) error) {
	r := pick(w.random, w.readers[:len(w.outputs)]...)
	if w.random.IntN(4) == 0 {
		r = w.readers[len(w.outputs)]
	}
	if !r.log.Head().Exists() {
		return
	}
	w.spawn(&actor{name: name}, func(ctx context.Context) error {
		log, err := txlog.Open(ctx, "s3://"+r.folder, silent)
		if err != nil {
			return err
		}
		return work(ctx, log)
	})
}

func vacuum(ctx context.Context, log *txlog.Log) error {
	_, err := compaction.Vacuum(ctx, log, compaction.VacuumOptions{Retention: new(time.Duration), Force: true})
	return err
}

func optimize(ctx context.Context, log *txlog.Log) error {
	_, err := compaction.Optimize(ctx, log, compaction.Options{})
	return err
}

var foreignRow = row{K: "foreign"}

// appendForeignRow is another writer's commit, between two of the job's calls.
func (w *world) appendForeignRow() {
	which := w.random.IntN(len(w.outputs))
	r := w.readers[which]
	if w.outputs[which].mode == complete || !r.log.Head().Exists() {
		return
	}
	long := schema.Of(schema.Long)
	fields := []schema.Field{
		{Name: "w", Type: long}, {Name: "k", Type: schema.Of(schema.String)},
		{Name: "n", Type: long}, {Name: "total", Type: long},
	}
	columns := column.NewAll(fields)
	for _, v := range columns {
		if v.Type.Kind == schema.String {
			v.AppendString(foreignRow.K)
		} else {
			v.AppendInt(0)
		}
	}
	var writer *table.Writer
	t, err := table.Open(w.direct, "s3://"+r.folder, silent)
	if err == nil {
		writer, err = t.NewWriter(w.direct, schema.ToArrow(fields), table.WriteOptions{})
	}
	if err == nil {
		_, err = writer.Write(w.direct, table.Change{}, column.ToRecord(schema.ToArrow(fields), columns, 1))
	}
	w.must(err)
	r.foreignRows++
	w.note("another writer appends to", r.folder)
	w.must(r.check(w.direct))
}

// arrive adds the next file of a source that has one left.
func (w *world) arrive() {
	isFinished := func(s *source) bool { return w.arrived[s] == len(s.files) }
	unfinished := slices.DeleteFunc(slices.Clone(w.sources), isFinished)
	if len(unfinished) == 0 {
		return
	}
	s := pick(w.random, unfinished...)
	w.must(w.store.Put(w.direct, s.folder+"/"+fileName(w.arrived[s]), s.fileContent(w.arrived[s])))
	w.arrived[s]++
}

func (w *world) arriveAll() {
	for range w.countFiles() {
		w.arrive()
	}
}

// surprise begins one thing beside whatever is under way.
func (w *world) surprise() {
	kinds := 12
	if w.isPipeline {
		kinds = 20
	}
	switch draw := w.random.IntN(kinds); {
	case draw >= 18:
		w.reshape()
		w.reset(pick(w.random, nil, w.wanted[0]))
	case draw >= 14:
		w.reshape()
		w.run(draw == 14, false)
	case draw >= 12:
		w.reset(pick(w.random, w.wanted...))
	case draw < 2:
		w.run(draw == 0, false)
	case draw < 3:
		w.reset(nil)
	case draw < 5:
		w.upkeep("vacuum", vacuum)
	case draw < 6:
		w.upkeep("optimize", optimize)
	case draw < 8:
		w.appendForeignRow()
	default:
		// A paused run looks dead, so its scheduler starts another.
		w.disturb(draw < 9, 40*w.countFiles())
	}
}

// storm runs the job among faults and surprises.
func (w *world) storm() {
	w.befall(w.faults)
	files, arrived := w.countFiles(), 0
	steps := (25 + w.random.IntN(30)) * files
	if w.isPipeline {
		steps *= 2
	}
	isAtWork := func(a *actor) bool { return a.edit != nil && a.pausedUntil <= w.steps }
	for ; w.steps < steps && !w.broken; w.step() {
		// A pipeline's input lasts longer, so that there is some left for the outputs that are added.
		if arrived*steps <= 2*w.steps*files && (!w.isPipeline || arrived*steps <= w.steps*files) {
			w.arrive()
			arrived++
		}
		if len(w.late) > 0 && w.random.IntN(20) == 0 {
			w.landLate(w.random.IntN(len(w.late)))
		}
		if w.maySpill && w.random.IntN(12) == 0 {
			w.troubleDisk()
		}
		if !slices.ContainsFunc(w.alive(), isAtWork) {
			if w.isPipeline && w.random.IntN(4) == 0 {
				w.reshape()
			}
			w.runOrRepair(w.random.IntN(2) == 0, false)
		} else if w.random.IntN(1000) < w.events {
			w.surprise()
		}
	}
}

// settle ends all that is under way, and lets one run finish the input in peace.
func (w *world) settle() {
	w.calm()
	w.arriveAll()
	// Each output may need one reset, and each reset is asked for by one run.
	var last *actor
	for range 2*len(w.outputs) + 1 {
		last = w.runOrRepair(true, true)
		w.await(last)
		if last.reset == nil && w.refused == nil {
			break
		}
	}
	w.must(last.err)
	w.checkEnd()
}

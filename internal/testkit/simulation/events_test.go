package simulation

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"lakehouse.example/ingest/compaction"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/stream"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

// loaded holds jobs by their text. Schedules run one at a time.
var loaded = map[string]*stream.Job{}

func (w *world) job(e edit) *stream.Job {
	text := w.jobFile(e)
	if loaded[text] == nil {
		path := filepath.Join(w.t.TempDir(), "job.yaml")
		err := os.WriteFile(path, []byte(text), 0o644)
		if err == nil {
			loaded[text], err = stream.Load(path)
		}
		if err != nil {
			w.t.Fatal(err)
		}
	}
	return loaded[text]
}

func (w *world) run(bounded, finalize bool) *actor {
	a := &actor{name: "run", edit: drawEdit(w.random), finalizes: finalize}
	job := w.job(a.edit)
	return w.spawn(a, func(ctx context.Context) error {
		return job.Run(ctx, stream.RunOptions{AvailableNow: bounded, Finalize: finalize, Parallelism: a.edit.workers, Stop: a.stop, Log: silent})
	})
}

func (w *world) reset() {
	a := &actor{name: "reset", edit: drawEdit(w.random), truncates: w.random.IntN(2) == 0, resumes: w.lastDecided >= 0 && w.random.IntN(3) == 0}
	job, options := w.job(a.edit), stream.ResetOptions{Start: "earliest", TruncateOutput: a.truncates, Log: silent}
	if a.resumes {
		options.Start = "current"
	}
	w.spawn(a, func(ctx context.Context) error { return job.Reset(ctx, options) })
}

// upkeep runs an operator's command on the output or on the rejects, if that table exists.
func (w *world) upkeep(name string, work func(context.Context, *txlog.Log) error) {
	folder, r := tableFolder, w.output
	if w.random.IntN(4) == 0 {
		folder, r = rejectsFolder, w.rejects
	}
	if !r.log.Head().Exists() {
		return
	}
	w.spawn(&actor{name: name}, func(ctx context.Context) error {
		log, err := txlog.Open(ctx, "s3://"+folder, silent)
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
	if w.mode == complete || !w.output.log.Head().Exists() {
		return
	}
	long := schema.Of(schema.Long)
	fields := []schema.Field{{Name: "w", Type: long}, {Name: "k", Type: schema.Of(schema.String)}, {Name: "n", Type: long}, {Name: "total", Type: long}}
	columns := column.NewAll(fields)
	for _, v := range columns {
		if v.Type.Kind == schema.String {
			v.AppendString(foreignRow.K)
		} else {
			v.AppendInt(0)
		}
	}
	var writer *table.Writer
	t, err := table.Open(w.direct, "s3://"+tableFolder, silent)
	if err == nil {
		writer, err = t.NewWriter(w.direct, schema.ToArrow(fields), table.WriteOptions{})
	}
	if err == nil {
		_, err = writer.Write(w.direct, table.Change{}, column.ToRecord(schema.ToArrow(fields), columns, 1))
	}
	w.must(err)
	w.foreignRows++
	w.note("another writer appends")
	w.checkTables()
}

func (w *world) arrive() {
	if w.arrived < len(w.files) {
		w.must(w.store.Put(w.direct, inputFolder+"/"+fileName(w.arrived), w.fileContent(w.arrived)))
		w.arrived++
	}
}

func (w *world) stop(a *actor) {
	if a.pausedUntil = 0; !a.stopped {
		a.stopped = true
		close(a.stop)
	}
}

// surprise begins one thing beside whatever is under way.
func (w *world) surprise() {
	alive := w.alive()
	switch draw := w.random.IntN(12); {
	case draw < 2:
		w.run(draw == 0, false)
	case draw < 3:
		w.reset()
	case draw < 5:
		w.upkeep("vacuum", vacuum)
	case draw < 6:
		w.upkeep("optimize", optimize)
	case draw < 8:
		w.appendForeignRow()
	case len(alive) == 0:
	case draw < 9:
		a := pick(w.random, alive...)
		w.note(a.name, "is told to stop")
		w.stop(a)
	default:
		// A paused run looks dead, so its scheduler starts another.
		a := pick(w.random, alive...)
		a.pausedUntil = w.steps + 1 + w.random.IntN(40*len(w.files))
		w.note(a.name, "pauses until step", fmt.Sprint(a.pausedUntil))
	}
}

// storm runs the job among faults and surprises.
func (w *world) storm() {
	w.fate = func(c *call) fate {
		// What befalls a write is the more telling.
		if draw := w.random.IntN(1000); draw < w.faults/4 || c.writes && draw < w.faults*2 {
			return pick(w.random, faults...)
		}
		return served
	}
	for steps := (25 + w.random.IntN(30)) * len(w.files); w.steps < steps && !w.broken; w.step() {
		if w.arrived*steps <= 2*w.steps*len(w.files) {
			w.arrive()
		}
		if len(w.late) > 0 && w.random.IntN(20) == 0 {
			w.landLate(w.random.IntN(len(w.late)))
		}
		if !slices.ContainsFunc(w.alive(), func(a *actor) bool { return a.edit != edit{} && a.pausedUntil <= w.steps }) {
			w.run(w.random.IntN(2) == 0, false)
		} else if w.random.IntN(1000) < w.events {
			w.surprise()
		}
	}
}

// settle ends all that is under way, and lets one run finish the input in peace.
func (w *world) settle() {
	w.fate = noFault
	for _, a := range w.alive() {
		w.stop(a)
	}
	w.await(w.actors...)
	for range w.files {
		w.arrive()
	}
	for len(w.late) > 0 {
		w.landLate(0)
	}
	last := w.run(true, true)
	w.await(last)
	if w.must(last.err); w.model.filesRead != len(w.files) {
		w.must(fmt.Errorf("the last run read %d of %d files", w.model.filesRead, len(w.files)))
	}
	// A new reader starts from the log's own checkpoints.
	w.openReaders()
	if w.checkTables(); w.broken {
		return
	}
	if w.mode != complete && len(w.model.groups) > 0 || !slices.Equal(w.model.outcomes[w.output.outcome].rows, w.newest().rows) ||
		!slices.Equal(w.model.outcomes[w.rejects.outcome].rejects, w.newest().rejects) {
		w.must(fmt.Errorf("the tables stop at the outcomes %d and %d of %d, with %d groups open", w.output.outcome, w.rejects.outcome, len(w.model.outcomes), len(w.model.groups)))
	}
}

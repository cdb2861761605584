package simulation

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/testkit/randomjob"
	"lakehouse.example/ingest/stream"
	"lakehouse.example/ingest/txlog"
)

// firstEvent is about when the drawn records happened.
var firstEvent = time.Unix(1_700_000_000, 0).UTC()

// drawnWorld is a schedule of a drawn job. None of its records is late, so whatever happens on the way, each sink
// must end with the batch answer.
type drawnWorld struct {
	*scheduler
	job     *randomjob.Job
	outputs []*drawnOutput
	// broker starts one when it is first called.
	broker func() *broker
	// arrived counts the files of each source.
	arrived []int
	// A job that needsMending begins with a schema that rejects some sound records.
	needsMending, isMended bool
	maySpill, isUpdating   bool
}

// drawnOutput is a query, and a way to read its sink.
type drawnOutput struct {
	query  randomjob.Query
	sink   drawnSink
	answer []string
}

func newDrawnWorld(t *testing.T, random *rand.Rand) *drawnWorld {
	time.Sleep(time.Until(firstEvent.Add(24 * time.Hour)))
	d := &drawnWorld{maySpill: random.IntN(3) == 0, isUpdating: random.IntN(2) == 0}
	d.scheduler = newScheduler(t, random, d)
	d.broker = sync.OnceValue(func() *broker { return newBroker(d.scheduler) })
	options := randomjob.Options{
		Queries: pick(random, 1, 1, 2, 3), MostSteps: pick(random, 1, 2, 3), MostFiles: pick(random, 2, 3, 5),
		Updates: d.isUpdating, NeverLate: true,
	}
	if d.isUpdating && random.IntN(2) == 0 {
		// It takes some batches for the watermark to free anything.
		options.Closing, options.MostFiles = true, 6
	}
	d.job = randomjob.Draw(random, options)
	d.needsMending = !options.Closing && random.IntN(3) == 0
	all := map[string]int64{}
	for i, s := range d.job.Sources {
		d.arrived = append(d.arrived, 0)
		all[s.Name] = int64(len(slices.Concat(s.Files...)))
		d.needsMending = d.needsMending && !s.IsLog()
		d.job.Sources[i].Schema = strings.Replace(s.Schema, "v BIGINT", "v BIGINT"+mistake, 1)
	}
	for i := 0; d.needsMending && i < len(d.job.Sources); i++ {
		d.job.Sources[i].DelaySeconds = 3600 // So that no replay comes too late.
	}
	for _, q := range d.job.Queries {
		o := &drawnOutput{query: q, answer: d.job.After(q, all, nil).Texts()}
		// A backfill needs the event time among the columns.
		o.query.SQL = strings.Replace(q.SQL, "SELECT ", "SELECT ts, ", 1)
		o.query.Sink, o.sink = d.drawSink(q)
		d.outputs = append(d.outputs, o)
	}
	return d
}

const mistake = " NOT NULL"

// begin starts a process that has the job.
func (d *drawnWorld) begin(name, purpose string, work func(context.Context, *actor, *stream.Job) error) *actor {
	a := &actor{name: name, purpose: purpose}
	var queries []randomjob.Query
	extensions := stream.Extensions{Sinks: map[string]stream.OpenSink{}}
	for _, o := range d.outputs {
		queries = append(queries, o.query)
		if own, isOwn := o.sink.(*ownSink); isOwn {
			extensions.Sinks[o.query.Name] = own.openFor(a)
		}
	}
	limit := "1GB"
	if d.maySpill && d.random.IntN(4) > 0 {
		limit = "1"
	}
	text := d.job.File("s3://", queries...) + "trigger: 1s\nstate_dir: " + stateDir + "\nmemory_limit: " + limit + "\n"
	text = strings.Replace(text, "rejects: {", "rejects: {max_ratio: 1, ", 1)
	if !d.needsMending || d.isMended {
		text = strings.ReplaceAll(text, "v BIGINT"+mistake, "v BIGINT")
	} else {
		a.name += " unmended"
	}
	if len(d.actors) == 0 {
		d.note(text)
	}
	job := d.load(text, extensions)
	return d.spawn(a, func(ctx context.Context) error { return work(d.withServers(ctx, a), a, job) })
}

func (d *drawnWorld) run(bounded, finalize bool) *actor {
	options := stream.RunOptions{
		AvailableNow: bounded, Finalize: finalize, Parallelism: 1 + d.random.IntN(3), Log: silent,
	}
	return d.begin("run", fmt.Sprint("bounded ", bounded), func(ctx context.Context, a *actor, job *stream.Job) error {
		options.Stop = a.stop
		return job.Run(ctx, options)
	})
}

func (d *drawnWorld) replay() *actor {
	return d.begin("replay", "", func(ctx context.Context, _ *actor, job *stream.Job) error {
		_, err := job.Replay(ctx, stream.ReplayOptions{Log: silent})
		return err
	})
}

// reset has one table, or all the outputs if they are tables, computed again.
func (d *drawnWorld) reset(o *drawnOutput) {
	options := stream.ResetOptions{Start: "earliest", TruncateOutput: true, Output: o.query.Name, Log: silent}
	if !slices.ContainsFunc(d.outputs, func(o *drawnOutput) bool { return !o.isTable() }) && d.random.IntN(2) == 0 {
		options.Output = ""
	}
	d.begin("reset", options.Output, func(ctx context.Context, _ *actor, job *stream.Job) error {
		return job.Reset(ctx, options)
	})
}

// backfill writes again what is there already, unless it refuses.
func (d *drawnWorld) backfill(o *drawnOutput) *actor {
	from := firstEvent.Add(time.Duration(d.random.IntN(90)-60) * time.Second)
	to := from.Add(time.Duration(1+d.random.IntN(90)) * time.Second)
	options := stream.BackfillOptions{
		From: from.Format(time.RFC3339), To: to.Format(time.RFC3339), Output: o.query.Name, Log: silent,
	}
	purpose := fmt.Sprint(o.query.Name, " from ", options.From, " to ", options.To)
	return d.begin("backfill", purpose, func(ctx context.Context, _ *actor, job *stream.Job) error {
		_, _, err := job.Backfill(ctx, options)
		return err
	})
}

func (d *drawnWorld) upkeep(name string, o *drawnOutput, work func(context.Context, *txlog.Log) error) {
	d.spawn(&actor{name: name, purpose: o.query.Name}, func(ctx context.Context) error {
		log, err := txlog.Open(ctx, tableOf(o.query), silent)
		if err != nil {
			return err
		}
		return work(ctx, log)
	})
}

// arrive adds the next file of a source, if it has one left.
func (d *drawnWorld) arrive(index int) {
	s, number := d.job.Sources[index], d.arrived[index]
	if number == len(s.Files) {
		return
	}
	var content []byte
	for _, record := range s.Files[number] {
		content = append(content, record.JSON(0)...)
	}
	d.note("file", fmt.Sprint(number), "of", s.Name, "arrives")
	d.must(d.store.Put(d.direct, "in/"+s.Name+"/"+fileName(number), content))
	d.arrived[index]++
}

func (d *drawnWorld) surprise() {
	switch o, draw := pick(d.random, d.outputs...), d.random.IntN(14); {
	case draw < 2:
		d.run(draw == 0, false)
	case draw < 6:
		d.disturb(draw == 2, 200)
	case draw < 10 && d.needsMending:
		d.isMended = true
		d.replay()
	case !o.isTable():
	case draw < 10:
		d.backfill(o)
	case draw < 12:
		d.reset(o)
	case !o.isDelta():
	case draw < 13:
		d.upkeep("vacuum", o, vacuum)
	default:
		d.upkeep("optimize", o, optimize)
	}
}

func (d *drawnWorld) storm() {
	d.befall(pick(d.random, 3, 10, 40))
	files, events := 0, pick(d.random, 5, 15, 30)
	for i, s := range d.job.Sources {
		files += len(s.Files)
		d.arrive(i)
	}
	const stepsForAFile = 40
	isAtWork := func(a *actor) bool { return a.pausedUntil <= d.steps }
	for steps := stepsForAFile * (files + 1); d.steps < steps && !d.broken; d.step() {
		if d.random.IntN(stepsForAFile) < 2 {
			d.arrive(d.random.IntN(len(d.job.Sources)))
		}
		if len(d.late) > 0 && d.random.IntN(20) == 0 {
			d.landLate(d.random.IntN(len(d.late)))
		}
		if d.maySpill && d.random.IntN(12) == 0 {
			d.troubleDisk()
		}
		if !slices.ContainsFunc(d.alive(), isAtWork) {
			d.run(d.random.IntN(2) == 0, false)
		} else if d.random.IntN(1000) < events {
			d.surprise()
		}
	}
}

// settle lets the job finish its input in peace, and then wants the batch answer.
func (d *drawnWorld) settle() {
	d.calm()
	for i, s := range d.job.Sources {
		for range s.Files {
			d.arrive(i)
		}
	}
	finish := func(a *actor) {
		d.await(a)
		d.must(a.err)
	}
	d.isMended = true
	if d.needsMending {
		finish(d.run(true, false))
		finish(d.replay())
	}
	finish(d.run(true, true))
	if o := pick(d.random, d.outputs...); o.isTable() && !d.isUpdating {
		d.checkAnswers()
		d.await(d.backfill(o))
	}
	d.checkAnswers()
}

func (d *drawnWorld) checkAnswers() {
	for _, o := range d.outputs {
		lines, err := o.sink.lines(d.direct)
		d.must(err)
		if diff := cmp.Diff(o.answer, slices.Sorted(slices.Values(lines)), cmpopts.EquateEmpty()); diff != "" {
			d.must(fmt.Errorf("%s (-the batch answer +the sink):\n%s", o.query.Name, diff))
		}
	}
}

func (*drawnWorld) created(*actor, string, []byte) {}

// checkTables wants each table to be readable at all times, and one that only grows to hold nothing but answers.
func (d *drawnWorld) checkTables(names string) {
	for _, o := range d.outputs {
		if !strings.Contains(names, "out/"+o.query.Name+"/") {
			continue
		}
		lines, err := o.sink.lines(d.direct)
		d.must(err)
		left := slices.Clone(o.answer)
		for i := 0; i < len(lines) && !d.isUpdating; i++ {
			at, found := slices.BinarySearch(left, lines[i])
			if !found {
				d.must(fmt.Errorf("%s holds %q, more often than its answer does", o.query.Name, lines[i]))
				return
			}
			left = slices.Delete(left, at, at+1)
		}
	}
}

// refuses wants no run to call for a person, but one that finds nothing but rejects. An operator's command may.
func (d *drawnWorld) refuses(a *actor) {
	d.note(a.name, "refuses:", a.err.Error())
	switch name, _, _ := strings.Cut(a.name, "#"); {
	case name == "run unmended" && strings.Contains(a.err.Error(), "NOT NULL"):
		d.isMended = true
	case strings.HasPrefix(name, "run"):
		d.must(fmt.Errorf("%s exits 2: %w", a.name, a.err))
	}
}

// count adds up how the processes ended, to show that a kind of command does not always refuse.
func (d *drawnWorld) count(done map[string]int) {
	for _, a := range d.actors {
		name := a.name[:strings.IndexAny(a.name, " #")]
		switch {
		case a.err == nil:
			done[name+" succeeded"]++
		case failure.IsPermanent(a.err):
			done[name+" refused"]++
		case errors.Is(a.err, failure.ErrTakenOver):
			done[name+" taken over"]++
		default:
			done[name+" failed"]++
		}
	}
}

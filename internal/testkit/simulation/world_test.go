package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/txlog"
)

var silent = slog.New(slog.DiscardHandler)

// world is one schedule: the storage, the processes, and the scheduler between them.
// The scheduler holds mu, except while it yields.
type world struct {
	*scenario
	t      *testing.T
	random *rand.Rand
	store  storage.Store
	// direct reaches the storage without the scheduler.
	direct context.Context
	// fate decides what befalls a call.
	fate func(*call) fate

	actors []*actor
	mu     sync.Mutex
	// waiting are the calls that have not been served, and late the writes that are still on their way.
	waiting, late []*call
	steps         int
	trace         []string
	broken        bool

	arrived     int
	model       *model
	lastDecided int64
	// foreignRows counts another writer's rows that should be in the table.
	foreignRows     int
	output, rejects *reader
}

func newWorld(t *testing.T, random *rand.Rand, s *scenario) *world {
	w := &world{scenario: s, t: t, random: random, store: storage.NewMemory(), model: newModel(s), lastDecided: -1, fate: noFault}
	w.mu.Lock()
	w.direct = storagetest.Serve(context.Background(), w.store)
	w.output = &reader{store: storage.Sub(w.store, tableFolder), decode: decodeOutput, decoded: map[string][]string{}}
	w.rejects = &reader{store: storage.Sub(w.store, rejectsFolder), decode: decodeRejects, decoded: map[string][]string{}}
	w.openReaders()
	return w
}

func (w *world) openReaders() {
	var errs [2]error
	w.output.log, errs[0] = txlog.Open(w.direct, "s3://"+tableFolder, silent)
	w.rejects.log, errs[1] = txlog.Open(w.direct, "s3://"+rejectsFolder, silent)
	w.must(errors.Join(errs[:]...))
}

func (w *world) note(parts ...string) { w.trace = append(w.trace, strings.Join(parts, " ")) }

// must fails the schedule at its first error. The schedule then winds down, so that no goroutine is left.
func (w *world) must(err error) {
	if err != nil && !w.broken {
		w.broken = true
		w.t.Errorf("%s mode, step %d: %v", w.mode, w.steps, err)
	}
}

func (w *world) submit(c *call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = append(w.waiting, c)
}

// spawn starts a process.
func (w *world) spawn(a *actor, work func(context.Context) error) *actor {
	a.world, a.name, a.stop = w, fmt.Sprint(a.name, "#", len(w.actors)), make(chan struct{})
	ctx, cancel := context.WithCancel(storagetest.Serve(context.Background(), a))
	a.cancel, w.actors = cancel, append(w.actors, a)
	w.note(a.name, "begins", fmt.Sprintf("%+v", a.edit))
	go func() {
		defer cancel()
		err := work(ctx)
		w.mu.Lock()
		defer w.mu.Unlock()
		a.err, a.ended = err, true
	}()
	w.yield(0)
	return a
}

// yield lets the processes run until they all wait, and time pass.
func (w *world) yield(pause time.Duration) {
	w.mu.Unlock()
	defer w.mu.Lock()
	if synctest.Wait(); pause > 0 {
		time.Sleep(pause)
		synctest.Wait()
	}
}

func (w *world) alive() []*actor {
	return slices.DeleteFunc(slices.Clone(w.actors), func(a *actor) bool { return a.ended || a.dead })
}

func (w *world) crash(a *actor) {
	a.dead = true
	a.cancel()
}

// fate is what befalls a call.
type fate struct {
	name string
	// A call lands at once, late, or never. Then it fails, and perhaps its process crashes.
	lands, late, fails, crashes bool
}

var (
	served = fate{lands: true}
	faults = []fate{
		{name: "FAILS", fails: true},
		{name: "LANDS AND FAILS", lands: true, fails: true},
		{name: "FAILS AND WILL LAND", late: true, fails: true},
		{name: "CRASHES", fails: true, crashes: true},
		{name: "LANDS AND CRASHES", lands: true, fails: true, crashes: true},
		{name: "CRASHES AND WILL LAND", late: true, fails: true, crashes: true},
	}
)

func noFault(*call) fate { return served }

// step serves one call, or lets time pass if none can be.
func (w *world) step() {
	w.yield(0) // A stop or a crash takes effect first.
	w.steps++
	w.waiting = slices.DeleteFunc(w.waiting, func(c *call) bool {
		if c.actor.dead {
			c.reply <- errCrashed
		}
		return c.actor.dead
	})
	// Goroutines submit in any order, and names are partly random.
	slices.SortStableFunc(w.waiting, func(a, b *call) int {
		return cmp.Or(cmp.Compare(a.actor.name, b.actor.name), cmp.Compare(a.op, b.op), cmp.Compare(stableName(a.name), stableName(b.name)))
	})
	ready := slices.DeleteFunc(slices.Clone(w.waiting), func(c *call) bool { return c.actor.pausedUntil > w.steps })
	pause := 400 * time.Millisecond
	if len(ready) > 0 {
		c := pick(w.random, ready...)
		w.waiting = slices.DeleteFunc(w.waiting, func(other *call) bool { return other == c })
		w.serve(c)
		pause = time.Millisecond
	}
	w.yield(pause)
	w.checkExits()
}

// stableName drops the random part of a name.
func stableName(name string) string {
	name, _, _ = strings.Cut(name, " ")
	stable, _, _ := strings.Cut(name, "-")
	if owner := strings.LastIndexByte(name, '-'); owner >= 0 && strings.Contains(name, "/state/") {
		return stable + name[owner:]
	}
	return stable
}

func (w *world) serve(c *call) {
	f := w.fate(c)
	w.note(c.actor.name, c.op, stableName(c.name), f.name)
	var err error
	if f.lands {
		err = w.land(c)
	}
	if f.late && c.writes {
		w.late = append(w.late, c)
	}
	if f.fails {
		err = errInjected
	}
	if f.crashes {
		w.crash(c.actor)
		err = errCrashed
	}
	c.reply <- err
}

func (w *world) land(c *call) error {
	err := c.land(context.Background())
	if err == nil && (c.op == "delete" && !strings.Contains(c.name, ".probe") || c.writes && strings.Contains(c.name, "_delta_log/")) {
		w.checkTables()
	}
	return err
}

func (w *world) landLate(which int) {
	c := w.late[which]
	w.late = slices.Delete(w.late, which, which+1)
	w.note(c.actor.name, c.op, stableName(c.name), "LANDS LATE")
	_ = w.land(c) // Nobody hears the reply.
}

// decided gives the model the batch that an actor has just created in the checkpoint.
func (w *world) decided(a *actor, file []byte) {
	var batch struct {
		Body struct {
			ID      int64
			Content struct {
				Reset   bool
				Sources [1]struct{ End struct{ Files int } }
				Outputs [1]struct{ Clock struct{ Watermark int64 } }
			}
		}
	}
	w.must(json.Unmarshal(file, &batch))
	id, content := batch.Body.ID, batch.Body.Content
	filesRead := content.Sources[0].End.Files
	w.note(a.name, "decides", fmt.Sprintf("%+v", batch.Body))
	switch {
	case id <= w.lastDecided: // A write that was held up until its batch had been pruned.
		return
	case id != w.lastDecided+1:
		w.must(fmt.Errorf("batch %d follows batch %d", id, w.lastDecided))
	case content.Reset && a.resumes:
		w.model.reset(w.model.filesRead, a.truncates)
	case content.Reset:
		w.model.reset(0, a.truncates)
	case filesRead < w.model.filesRead || filesRead > w.model.filesRead+1:
		w.must(fmt.Errorf("batch %d reads up to file %d, after %d", id, filesRead, w.model.filesRead))
	default:
		w.model.batch(id, filesRead, a.edit, a.finalizes, content.Outputs[0].Clock.Watermark/1e6)
	}
	w.lastDecided = id
}

// checkTables wants each table to be as the model has it after a whole batch, and never to go back.
func (w *world) checkTables() {
	rows, err := w.output.rows(w.direct)
	w.must(err)
	own := slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return row == foreignRow.String() })
	foreign := len(rows) - len(own)
	for ; w.output.outcome < len(w.model.outcomes); w.output.outcome++ {
		if slices.Equal(own, w.model.outcomes[w.output.outcome].rows) && foreign == w.foreignRows {
			break
		}
		if next := w.output.outcome + 1; next < len(w.model.outcomes) && w.model.outcomes[next].truncates && foreign == 0 {
			w.foreignRows = 0
		}
	}
	if w.output.outcome == len(w.model.outcomes) {
		w.must(fmt.Errorf("the table holds no whole batch, or lacks some of %d foreign rows:\n  %q\nthe newest batch gives\n  %q", w.foreignRows, rows, w.newest().rows))
	}
	rejects, err := w.rejects.rows(w.direct)
	w.must(err)
	since := slices.IndexFunc(w.model.outcomes[w.rejects.outcome:], func(o outcome) bool { return slices.Equal(rejects, o.rejects) })
	if w.rejects.outcome += max(since, 0); since < 0 {
		w.must(fmt.Errorf("the rejects table holds no whole batch:\n  %q\nthe newest batch gives\n  %q", rejects, w.newest().rejects))
	}
}

func (w *world) newest() outcome { return w.model.outcomes[len(w.model.outcomes)-1] }

// checkExits wants no process to call for a person, since nothing here is a person's fault.
func (w *world) checkExits() {
	for _, a := range w.actors {
		if a.ended && !a.dead {
			a.dead = true
			if w.note(a.name, "ends"); failure.IsPermanent(a.err) {
				w.must(fmt.Errorf("%s exits 2: %w", a.name, a.err))
			}
		}
	}
}

// await serves calls until the actors have ended.
func (w *world) await(actors ...*actor) {
	const endless = 50_000
	for slices.ContainsFunc(actors, func(a *actor) bool { return !a.ended }) {
		if w.steps > endless {
			w.must(errors.New("a process never ends"))
		}
		for _, a := range w.alive() {
			if w.broken {
				w.crash(a)
			}
		}
		w.step()
	}
}

package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"lakehouse.example/ingest/internal/driver/statefiles"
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

	arrived     map[*source]int
	model       *model
	lastDecided int64
	// readers follows the scenario's outputs, and ends with the rejects table.
	readers []*reader
	// wanted are the outputs that the job file has now. A run has asked for a reset of refused, unless that is nil.
	wanted  []*output
	refused *output
	// jobPath is where job files are saved to be loaded.
	jobPath string
	// isDiskFull fails the writes to state_dir, which is beside the job file.
	isDiskFull atomic.Bool
}

func newWorld(t *testing.T, random *rand.Rand, s *scenario) *world {
	w := &world{
		scenario: s, t: t, random: random, store: storage.NewMemory(), fate: noFault,
		arrived: map[*source]int{}, model: newModel(s), lastDecided: -1, wanted: s.outputs[:min(len(s.outputs), 3)],
	}
	w.mu.Lock()
	w.direct = storagetest.Serve(context.Background(), w.store)
	for _, o := range s.outputs {
		own := &reader{folder: o.folder, decode: decodeOutput, history: w.model.outputs[o].history}
		w.readers = append(w.readers, own)
	}
	rejects := &reader{folder: s.checkpointFolder() + "/rejects", decode: decodeRejects, history: w.model.rejects}
	w.readers = append(w.readers, rejects)
	w.openReaders()
	return w
}

func (w *world) openReaders() {
	for _, r := range w.readers {
		log, err := txlog.Open(w.direct, "s3://"+r.folder, silent)
		w.must(err)
		r.log, r.store, r.decoded = log, storage.Sub(w.store, r.folder), map[string][]string{}
	}
}

func (w *world) note(parts ...string) { w.trace = append(w.trace, strings.Join(parts, " ")) }

// must fails the schedule at its first error. The schedule then winds down, so that no goroutine is left.
func (w *world) must(err error) {
	if err != nil && !w.broken {
		w.broken = true
		w.t.Errorf("step %d: %v", w.steps, err)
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
	ctx = statefiles.WithDiskCheck(ctx, w.checkDisk)
	a.cancel, w.actors = cancel, append(w.actors, a)
	a.beganAfter = w.lastDecided
	w.note(a.name, "begins", fmt.Sprint(a.edit, a.reset))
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
	synctest.Wait()
	if pause > 0 {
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
		return cmp.Or(cmp.Compare(a.actor.name, b.actor.name), cmp.Compare(a.op, b.op),
			cmp.Compare(stableName(a.name), stableName(b.name)))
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

// stableName drops the random part of a name. Of several, whose order is random too, it takes the least.
func stableName(names string) string {
	var all []string
	for name := range strings.SplitSeq(names, " ") {
		all = append(all, stablePart(name))
	}
	return slices.Min(all)
}

func stablePart(name string) string {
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
	deletes := c.op == "delete" && !strings.Contains(c.name, ".probe")
	if err == nil && (deletes || c.isCommit()) {
		w.checkTables(c.name)
	}
	return err
}

func (w *world) landLate(which int) {
	c := w.late[which]
	w.late = slices.Delete(w.late, which, which+1)
	w.note(c.actor.name, c.op, stableName(c.name), "LANDS LATE")
	_ = w.land(c) // Nobody hears the reply.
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

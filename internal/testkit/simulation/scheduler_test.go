package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"lakehouse.example/ingest/internal/driver/statefiles"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/stream"
)

var silent = slog.New(slog.DiscardHandler)

// scheduler has the storage and the processes of one schedule, and stands between them.
// It holds mu, except while it yields.
type scheduler struct {
	t      *testing.T
	random *rand.Rand
	judge  judge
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

	// jobPath is where job files are saved to be loaded.
	jobPath string
	// isDiskFull fails the writes to state_dir, which is beside the job file.
	isDiskFull atomic.Bool
}

// judge hears of what happens, and fails the schedule if that is wrong.
type judge interface {
	// created follows each conditional write that wins.
	created(a *actor, name string, content []byte)
	// checkTables follows each commit to a table, and each deletion.
	checkTables(names string)
	// refuses follows a process that calls for a person.
	refuses(a *actor)
}

func newScheduler(t *testing.T, random *rand.Rand, j judge) *scheduler {
	s := &scheduler{t: t, random: random, judge: j, store: storage.NewMemory(), fate: noFault}
	s.mu.Lock()
	s.direct = storagetest.Serve(context.Background(), s.store)
	return s
}

// load saves a job file and loads it.
func (s *scheduler) load(text string, extensions stream.Extensions) *stream.Job {
	if s.jobPath == "" {
		s.jobPath = filepath.Join(s.t.TempDir(), "job.yaml")
	}
	s.must(os.WriteFile(s.jobPath, []byte(text), 0o644))
	job, err := extensions.Load(s.jobPath)
	if err != nil {
		s.t.Fatal(err)
	}
	return job
}

func (s *scheduler) stop(a *actor) {
	a.pausedUntil = 0
	if !a.stopped {
		a.stopped = true
		close(a.stop)
	}
}

// befall has about so many of a thousand calls meet a fault. What befalls a write is the more telling.
func (s *scheduler) befall(share int) {
	s.fate = func(c *call) fate {
		if draw := s.random.IntN(1000); draw < share/4 || c.writes && draw < share*2 {
			return pick(s.random, faults...)
		}
		return served
	}
}

// disturb stops a process, or pauses it for up to so many steps.
func (s *scheduler) disturb(stops bool, longest int) {
	if len(s.alive()) == 0 {
		return
	}
	a := pick(s.random, s.alive()...)
	if stops {
		s.note(a.name, "is told to stop")
		s.stop(a)
		return
	}
	a.pausedUntil = s.steps + 1 + s.random.IntN(longest)
	s.note(a.name, "pauses until step", fmt.Sprint(a.pausedUntil))
}

// calm ends the faults and all that is under way.
func (s *scheduler) calm() {
	s.fate = noFault
	s.isDiskFull.Store(false)
	for _, a := range s.alive() {
		s.stop(a)
	}
	s.await(s.actors...)
	for len(s.late) > 0 {
		s.landLate(0)
	}
}

func (s *scheduler) noteExits() {
	for _, a := range s.actors {
		if !a.ended || a.dead {
			continue
		}
		a.dead = true
		s.note(a.name, "ends")
		if failure.IsPermanent(a.err) {
			s.judge.refuses(a)
		}
	}
}

func (s *scheduler) note(parts ...string) { s.trace = append(s.trace, strings.Join(parts, " ")) }

// must fails the schedule at its first error. The schedule then winds down, so that no goroutine is left.
func (s *scheduler) must(err error) {
	if err != nil && !s.broken {
		s.broken = true
		s.t.Errorf("step %d: %v", s.steps, err)
	}
}

func (s *scheduler) submit(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, c)
}

// spawn starts a process.
func (s *scheduler) spawn(a *actor, work func(context.Context) error) *actor {
	a.scheduler, a.name, a.stop = s, fmt.Sprint(a.name, "#", len(s.actors)), make(chan struct{})
	ctx, cancel := context.WithCancel(storagetest.Serve(context.Background(), a))
	ctx = statefiles.WithDiskCheck(ctx, s.checkDisk)
	a.cancel, s.actors = cancel, append(s.actors, a)
	s.note(a.name, "begins", a.purpose)
	go func() {
		defer cancel()
		err := work(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		a.err, a.ended = err, true
	}()
	s.yield(0)
	return a
}

// yield lets the processes run until they all wait, and time pass.
func (s *scheduler) yield(pause time.Duration) {
	s.mu.Unlock()
	defer s.mu.Lock()
	synctest.Wait()
	if pause > 0 {
		time.Sleep(pause)
		synctest.Wait()
	}
}

func (s *scheduler) alive() []*actor {
	return slices.DeleteFunc(slices.Clone(s.actors), func(a *actor) bool { return a.ended || a.dead })
}

func (s *scheduler) crash(a *actor) {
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
func (s *scheduler) step() {
	s.yield(0) // A stop or a crash takes effect first.
	s.steps++
	s.waiting = slices.DeleteFunc(s.waiting, func(c *call) bool {
		if c.actor.dead {
			c.reply <- errCrashed
		}
		return c.actor.dead
	})
	// Goroutines submit in any order, and names are partly random.
	slices.SortStableFunc(s.waiting, func(a, b *call) int {
		return cmp.Or(cmp.Compare(a.actor.name, b.actor.name), cmp.Compare(a.op, b.op),
			cmp.Compare(stableName(a.name), stableName(b.name)))
	})
	ready := slices.DeleteFunc(slices.Clone(s.waiting), func(c *call) bool { return c.actor.pausedUntil > s.steps })
	pause := 400 * time.Millisecond
	if len(ready) > 0 {
		c := pick(s.random, ready...)
		s.waiting = slices.DeleteFunc(s.waiting, func(other *call) bool { return other == c })
		s.serve(c)
		pause = time.Millisecond
	}
	s.yield(pause)
	s.noteExits()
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

func (s *scheduler) serve(c *call) {
	f := s.fate(c)
	s.note(c.actor.name, c.op, stableName(c.name), f.name)
	var err error
	if f.lands {
		err = s.land(c)
	}
	if f.late && c.writes {
		s.late = append(s.late, c)
	}
	if f.fails {
		err = errInjected
	}
	if f.crashes {
		s.crash(c.actor)
		err = errCrashed
	}
	c.reply <- err
}

func (s *scheduler) land(c *call) error {
	err := c.land(context.Background())
	deletes := c.op == "delete" && !strings.Contains(c.name, ".probe")
	if err == nil && (deletes || c.isCommit()) {
		s.judge.checkTables(c.name)
	}
	return err
}

func (s *scheduler) landLate(which int) {
	c := s.late[which]
	s.late = slices.Delete(s.late, which, which+1)
	s.note(c.actor.name, c.op, stableName(c.name), "LANDS LATE")
	_ = s.land(c) // Nobody hears the reply.
}

// await serves calls until the actors have ended.
func (s *scheduler) await(actors ...*actor) {
	const endless = 50_000
	for slices.ContainsFunc(actors, func(a *actor) bool { return !a.ended }) {
		if s.steps > endless {
			s.must(errors.New("a process never ends"))
		}
		for _, a := range s.alive() {
			if s.broken {
				s.crash(a)
			}
		}
		s.step()
	}
}

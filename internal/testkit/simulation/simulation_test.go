package simulation

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/internal/report/failure"
)

var (
	schedules = flag.Uint64("schedules", 300, "how many schedules to run")
	firstSeed = flag.Uint64("first", 1, "the seed of the first schedule")
	onlySeed  = flag.Uint64("seed", 0, "run only this schedule, and log its steps")
)

// simulate plays one schedule on a fake clock, and returns its steps.
func simulate(t *testing.T, seed uint64, play func(*world)) (trace []string) {
	// On one thread, goroutines take turns in the same order each time.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	cryptotest.SetGlobalRandom(t, seed)
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t, random, drawScenario(random))
		play(w)
		w.settle()
		if trace = w.trace; w.broken || *onlySeed != 0 {
			t.Logf("seed %d, %+v:\n%s", seed, *w.scenario, strings.Join(w.trace, "\n"))
		}
	})
	return trace
}

func TestSchedules(t *testing.T) {
	first, count := *firstSeed, *schedules
	if *onlySeed != 0 {
		first, count = *onlySeed, 1
	}
	const enough = 10
	for seed, failed := first, 0; seed < first+count && failed < enough; seed++ {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { simulate(t, seed, (*world).storm) }) {
			failed++
			t.Errorf("replay it with -seed %d", seed)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(20) {
		first, second := simulate(t, seed, (*world).storm), simulate(t, seed, (*world).storm)
		if diff := cmp.Diff(first, second); diff != "" {
			t.Errorf("seed %d (-first +second):\n%s", seed, diff)
		}
	}
}

func TestDyingAtEachStorageCallInTurn(t *testing.T) {
	for _, mode := range []mode{appendWindows, update, complete} {
		for fatal, died := 1, true; died && !t.Failed(); fatal++ {
			simulate(t, 1, func(w *world) {
				w.mode, w.files = mode, w.files[:2]
				w.files[0][1].broken = true
				w.arrive()
				w.arrive()
				calls := 0
				w.fate = func(*call) fate {
					if calls++; calls == fatal {
						return fate{name: "LANDS AND CRASHES", lands: true, fails: true, crashes: true}
					}
					return served
				}
				w.await(w.run(true, false))
				died = calls >= fatal
			})
		}
	}
}

func TestAPausedRunThatWakesAfterPruningOrAResetChangesNothing(t *testing.T) {
	for _, withReset := range []bool{false, true} {
		for pauseAt := 1; pauseAt <= 12 && !t.Failed(); pauseAt++ {
			simulate(t, 1, func(w *world) { w.wakeTooLate(pauseAt, withReset) })
		}
	}
}

// wakeTooLate pauses a run so many steps after its first batch, and wakes it when the job has moved on.
func (w *world) wakeTooLate(pauseAt int, withReset bool) {
	w.mode = passThrough
	for len(w.files) < 33 && !withReset {
		w.files = append(w.files, w.files[0][:1])
	}
	for range w.files {
		w.arrive()
	}
	older := w.run(false, false)
	for w.lastDecided < 0 {
		w.step()
	}
	for range pauseAt {
		w.step()
	}
	if older.pausedUntil = math.MaxInt; withReset {
		w.reset()
		w.await(w.actors[1])
	}
	w.await(w.run(true, false))
	before, _ := w.output.rows(w.direct)
	older.pausedUntil = 0
	w.await(older)
	if after, _ := w.output.rows(w.direct); !errors.Is(older.err, failure.ErrTakenOver) || !slices.Equal(before, after) {
		w.must(fmt.Errorf("the older run ended with %q, and %d rows became %d", fmt.Sprint(older.err), len(before), len(after)))
	}
}

// A reset begins while a run is about to decide a batch, and waits at each of its own calls in turn.
func TestAResetPassesOverNoBatch(t *testing.T) {
	for pauseAt := 1; pauseAt <= 40 && !t.Failed(); pauseAt++ {
		for _, withNewerRun := range []bool{false, true} {
			simulate(t, uint64(pauseAt%4), func(w *world) { w.overtakeReset(pauseAt, withNewerRun) })
		}
	}
}

func (w *world) overtakeReset(pauseAt int, withNewerRun bool) {
	w.mode, w.files = passThrough, slices.Repeat(w.files[:1], 4)
	for range w.files {
		w.arrive()
	}
	older := w.run(true, false)
	for !slices.ContainsFunc(w.waiting, func(c *call) bool { return strings.HasSuffix(c.name, "/offsets/00000000000000000001") }) {
		w.step()
	}
	older.pausedUntil = math.MaxInt
	w.reset()
	for range pauseAt {
		w.step()
	}
	older.pausedUntil, w.actors[1].pausedUntil = 0, math.MaxInt
	if w.await(older); withNewerRun {
		w.await(w.run(true, false))
	}
}

func TestAnAlwaysOnRunRidesOutAMinuteOfFailures(t *testing.T) {
	for outageAt := 1; outageAt < 80 && !t.Failed(); outageAt += 3 {
		simulate(t, 1, func(w *world) {
			for range w.files {
				w.arrive()
			}
			run := w.run(false, false)
			for range outageAt {
				w.step()
			}
			failed := 0
			w.fate = func(*call) fate { failed++; return fate{name: "FAILS", fails: true} }
			for end := time.Now().Add(time.Minute); time.Now().Before(end); {
				w.step()
			}
			for w.fate = noFault; w.model.filesRead < len(w.files) && !run.ended; {
				w.step()
			}
			if run.ended || failed > 40 {
				w.must(fmt.Errorf("the run ended (%t) or did not back off (%d calls)", run.ended, failed))
			}
		})
	}
}

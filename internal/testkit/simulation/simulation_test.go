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
	pipelines = flag.Uint64("pipelines", 60, "how many schedules to run of jobs with several sources and outputs")
	drawnJobs = flag.Uint64("drawn", 60, "how many schedules to run of jobs whose queries are drawn at random")
	firstSeed = flag.Uint64("first", 1, "the seed of the first schedule")
	onlySeed  = flag.Uint64("seed", 0, "run only this schedule, and log its steps")
)

// onFakeClock plays one schedule, and returns its steps.
func onFakeClock(t *testing.T, seed uint64, play func(*testing.T, *rand.Rand) *scheduler) (trace []string) {
	// On one thread, goroutines take turns in the same order each time.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	cryptotest.SetGlobalRandom(t, seed)
	synctest.Test(t, func(t *testing.T) {
		s := play(t, rand.New(rand.NewPCG(seed, 0)))
		trace = s.trace
		if s.broken || *onlySeed != 0 {
			t.Logf("seed %d:\n%s", seed, strings.Join(trace, "\n"))
		}
	})
	return trace
}

func simulate(t *testing.T, seed uint64, draw func(*rand.Rand) *scenario, play func(*world)) (trace []string) {
	return onFakeClock(t, seed, func(t *testing.T, random *rand.Rand) *scheduler {
		w := newWorld(t, random, draw(random))
		w.maySpill = seed%3 == 0
		play(w)
		w.settle()
		return w.scheduler
	})
}

func TestSchedules(t *testing.T) {
	runSchedules(t, *schedules, func(t *testing.T, seed uint64) { simulate(t, seed, drawScenario, (*world).storm) })
}

func TestPipelineSchedules(t *testing.T) {
	runSchedules(t, *pipelines, func(t *testing.T, seed uint64) { simulate(t, seed, drawPipeline, (*world).storm) })
}

func TestDrawnSchedules(t *testing.T) {
	done := map[string]int{}
	runSchedules(t, *drawnJobs, func(t *testing.T, seed uint64) {
		onFakeClock(t, seed, func(t *testing.T, random *rand.Rand) *scheduler {
			d := newDrawnWorld(t, random)
			d.storm()
			d.settle()
			d.count(done)
			return d.scheduler
		})
	})
	t.Logf("by how they ended, the processes were %v", done)
}

func runSchedules(t *testing.T, count uint64, play func(t *testing.T, seed uint64)) {
	first := *firstSeed
	if *onlySeed != 0 {
		first, count = *onlySeed, 1
	}
	const enough = 10
	for seed, failed := first, 0; seed < first+count && failed < enough; seed++ {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { play(t, seed) }) {
			failed++
			t.Errorf("replay it with -seed %d", seed)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(20) {
		draw := drawScenario
		if seed%4 == 0 {
			draw = drawPipeline
		}
		first := simulate(t, seed, draw, (*world).storm)
		second := simulate(t, seed, draw, (*world).storm)
		if diff := cmp.Diff(first, second); diff != "" {
			t.Errorf("seed %d (-first +second):\n%s", seed, diff)
		}
	}
}

func TestDyingAtEachStorageCallInTurn(t *testing.T) {
	for _, mode := range []mode{appendWindows, update, complete} {
		for fatal, died := 1, true; died && !t.Failed(); fatal++ {
			simulate(t, 1, drawScenario, func(w *world) {
				w.outputs[0].mode, w.sources[0].files = mode, w.sources[0].files[:2]
				w.sources[0].files[0][1].broken = true
				w.arrive()
				w.arrive()
				calls := 0
				w.fate = func(*call) fate {
					calls++
					if calls == fatal {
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

// The next run has the same outputs, or lacks one of them.
func TestDyingAfterEachSinksCommitInTurn(t *testing.T) {
	for removed := range 4 {
		for fatal, died := 1, true; died && !t.Failed(); fatal++ {
			simulate(t, 1, threeOutputs, func(w *world) {
				w.arriveAll()
				commits := 0
				w.fate = func(c *call) fate {
					if c.isCommit() {
						commits++
					}
					if c.isCommit() && commits == fatal {
						return fate{name: "LANDS AND CRASHES", lands: true, fails: true, crashes: true}
					}
					return served
				}
				w.await(w.run(true, false))
				died = commits >= fatal
				w.wanted = slices.Delete(slices.Clone(w.wanted), removed, min(removed+1, len(w.wanted)))
			})
		}
	}
}

// A reset keeps what the job knows of the times that it has read, also of a source that it drops.
func TestANewSourceInheritsNothingOfARemovedOne(t *testing.T) {
	threeSources := func(random *rand.Rand) *scenario {
		s := &scenario{isPipeline: true}
		for i := range 3 {
			s.sources = append(s.sources, drawSource(random, fmt.Sprint("in", i), 3))
			o := &output{folder: fmt.Sprint("table", i), mode: update, sources: s.sources[i : i+1]}
			s.outputs = append(s.outputs, o)
		}
		return s
	}
	simulate(t, 1, threeSources, func(w *world) {
		w.arriveAll()
		w.wanted = w.outputs[:2]
		w.await(w.run(true, false))
		w.wanted = w.outputs[:1]
		w.await(w.reset(nil))
		w.wanted = []*output{w.outputs[0], w.outputs[2]}
	})
}

func threeOutputs(random *rand.Rand) *scenario {
	sources := []*source{drawSource(random, "in0", 2), drawSource(random, "in1", 2)}
	sources[0].files[1][1].broken = true
	return &scenario{isPipeline: true, sources: sources, outputs: []*output{
		{folder: "table0", mode: passThrough, sources: sources[:1]},
		{folder: "table1", mode: update, sources: sources},
		{folder: "table2", mode: join, sources: sources},
	}}
}

func TestAPausedRunThatWakesAfterPruningOrAResetChangesNothing(t *testing.T) {
	for _, withReset := range []bool{false, true} {
		for pauseAt := 1; pauseAt <= 12 && !t.Failed(); pauseAt++ {
			simulate(t, 1, drawScenario, func(w *world) { w.wakeTooLate(pauseAt, withReset) })
		}
	}
}

// wakeTooLate pauses a run so many steps after its first batch, and wakes it when the job has moved on.
func (w *world) wakeTooLate(pauseAt int, withReset bool) {
	w.outputs[0].mode = passThrough
	for len(w.sources[0].files) < 33 && !withReset {
		w.sources[0].files = append(w.sources[0].files, w.sources[0].files[0][:1])
	}
	w.arriveAll()
	older := w.run(false, false)
	for w.lastDecided < 0 {
		w.step()
	}
	for range pauseAt {
		w.step()
	}
	older.pausedUntil = math.MaxInt
	if withReset {
		w.reset(nil)
		w.await(w.actors[1])
	}
	w.await(w.run(true, false))
	before, _ := w.readers[0].rows(w.direct)
	older.pausedUntil = 0
	w.await(older)
	after, _ := w.readers[0].rows(w.direct)
	if !errors.Is(older.err, failure.ErrTakenOver) || !slices.Equal(before, after) {
		w.must(fmt.Errorf("the older run ended with %q, and %d rows became %d",
			fmt.Sprint(older.err), len(before), len(after)))
	}
}

// A reset begins while a run is about to decide a batch, and waits at each of its own calls in turn.
func TestAResetPassesOverNoBatch(t *testing.T) {
	for pauseAt := 1; pauseAt <= 40 && !t.Failed(); pauseAt++ {
		for _, withNewerRun := range []bool{false, true} {
			simulate(t, uint64(pauseAt%4), drawScenario, func(w *world) { w.overtakeReset(pauseAt, withNewerRun) })
		}
	}
}

func (w *world) overtakeReset(pauseAt int, withNewerRun bool) {
	w.outputs[0].mode = passThrough
	w.sources[0].files = slices.Repeat(w.sources[0].files[:1], 4)
	w.arriveAll()
	older := w.run(true, false)
	decidesSecond := func(c *call) bool { return strings.HasSuffix(c.name, "/offsets/00000000000000000001") }
	for !slices.ContainsFunc(w.waiting, decidesSecond) {
		w.step()
	}
	older.pausedUntil = math.MaxInt
	w.reset(nil)
	for range pauseAt {
		w.step()
	}
	older.pausedUntil, w.actors[1].pausedUntil = 0, math.MaxInt
	w.await(older)
	if withNewerRun {
		w.await(w.run(true, false))
	}
}

func TestAnAlwaysOnRunRidesOutAMinuteOfFailures(t *testing.T) {
	for outageAt := 1; outageAt < 80 && !t.Failed(); outageAt += 3 {
		simulate(t, 1, drawScenario, func(w *world) {
			w.arriveAll()
			run := w.run(false, false)
			for range outageAt {
				w.step()
			}
			failed := 0
			w.fate = func(*call) fate { failed++; return fate{name: "FAILS", fails: true} }
			for end := time.Now().Add(time.Minute); time.Now().Before(end); {
				w.step()
			}
			for w.fate = noFault; w.model.read[w.sources[0]] < len(w.sources[0].files) && !run.ended; {
				w.step()
			}
			if run.ended || failed > 40 {
				w.must(fmt.Errorf("the run ended (%t) or did not back off (%d calls)", run.ended, failed))
			}
		})
	}
}

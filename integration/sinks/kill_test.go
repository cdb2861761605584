//go:build integration

package sinks

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"
)

// recovering is logged by a run that finds a batch decided and not committed.
const recovering = "finishing a batch"

func TestFiftyKillsLeaveTheRowsOfAnUnbrokenRun(t *testing.T) {
	for _, kind := range []kind{postgres, mysql, kafka} {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			checkKills(t, kind, 50, (*job).insertTotals)
		})
	}
}

func TestSoakKillsInEveryOutputMode(t *testing.T) {
	modes := map[string]func(*job){
		"append":   func(*job) {},
		"update":   func(j *job) { j.query, j.mode = totals, "update" },
		"complete": func(j *job) { j.query, j.mode = totals, "complete" },
	}
	for _, kind := range everyKind {
		for mode, configure := range modes {
			t.Run(kind.name+"/"+mode, func(t *testing.T) { checkKills(t, kind, 50, configure) })
		}
	}
}

func checkKills(t *testing.T, kind kind, kills int, configure func(*job)) {
	unbroken := newJob(t, kind.newTarget(t))
	broken := newJob(t, kind.newTarget(t))
	configure(unbroken)
	configure(broken)
	random := rand.New(rand.NewPCG(5, uint64(kills)))
	addFile := func() {
		records := []string{`{"n": 1}`}
		for range 100 {
			records = append(records, pair(fmt.Sprint("k", random.IntN(200)), 1+random.IntN(1000)))
		}
		unbroken.arrive(records...)
		broken.arrive(records...)
	}

	// Kills fall within the time that a run takes to start and to finish two batches, as last seen.
	var lifetime time.Duration
	var batches, recoveries int
	// Chance decides where kills fall, so they go on until one has fallen where it matters.
	for kill := 0; kill < kills || recoveries == 0 && kill < 10*kills; kill++ {
		const backlog, killsPerTiming = 6, 10
		for broken.files < batches+backlog {
			addFile()
		}
		started, running := time.Now(), broken.start()
		if kill%killsPerTiming == 0 {
			broken.awaitBatches(running, 2)
			lifetime = time.Since(started)
		} else {
			time.Sleep(time.Duration(random.Int64N(int64(lifetime))))
		}
		if exit := running.Stop(syscall.SIGKILL); exit != -1 || strings.Contains(running.Log(), "retry_in") {
			t.Fatalf("run %d failed before it was killed, or exited (%d):\n%s", kill, exit, running.Log())
		}
		batches += batchesOf(running)
		recoveries += strings.Count(running.Log(), recovering)
	}
	broken.run()
	unbroken.run()
	want := unbroken.Rows()
	broken.wantRows(want...)
	t.Logf("%d files, %d rows, %d runs finished a killed run's batch", broken.files, len(want), recoveries)
	if len(want) == 0 || recoveries == 0 {
		t.Error("no kill fell between a batch's decision and its commit, so the test shows nothing")
	}
}

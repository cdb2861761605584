package command

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/testkit/manualtest"
)

func (w *workspace) shell(script string) string {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), "sh", "-e", "-c", script)
	cmd.Dir = w.dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func TestTheRunbook(t *testing.T) {
	t.Parallel()
	sections := map[string]func(t *testing.T, steps []string){
		"Correcting past rows": correctPastRows, "Correcting an aggregate": correctAnAggregate,
		"Erasing rows": eraseRows, "Following an upstream table": followUpstream, "Rebuilding": rebuild,
	}
	steps := manualtest.RunbookSteps(t)
	if len(steps) != len(sections) {
		t.Errorf("the runbook has commands in %d sections, and %d are tried", len(steps), len(sections))
	}
	for heading, follow := range sections {
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			follow(t, steps[heading])
		})
	}
}

func correctPastRows(t *testing.T, steps []string) {
	w := halfwayJob(t)
	w.edit("sum(v)", "10 * sum(v)")
	w.shell(steps[0])
	w.wantRows("out", minute("09:59", "a", 1, 10))
}

func correctAnAggregate(t *testing.T, steps []string) {
	w := halfwayJob(t)
	w.edit("sum(v)", "sum(-v)")
	w.refuse(runJob, "no longer fits")
	wantMentions(t, w.shell(steps[0]), "10:00:10")
	w.edit("delay:", "emit_after: 2025-03-01T10:00:10Z\n  delay:")
	w.shell(steps[1])
	w.succeed(finalizeJob...)
	w.wantRows("out", minute("09:59", "a", 1, -1), minute("10:00", "a", 2, -6), minute("10:01", "a", 1, -8))
}

func eraseRows(t *testing.T, steps []string) {
	w := newRowJob(t, "path: out", "path: out\n  compression: none")
	w.send(event("10:00:00", "a", 1), event("10:00:00", "erase-me", 2))
	w.succeed(runJob...)
	w.edit("FROM source", "FROM source WHERE k <> 'erase-me'")
	w.shell(steps[0])
	w.wantRows("out", stored(event("10:00:00", "a", 1))...)
	for _, file := range w.glob("out/*.parquet") {
		if strings.Contains(readFile(t, file), "erase-me") {
			t.Errorf("%s still holds the row", file)
		}
	}
}

func followUpstream(t *testing.T, steps []string) {
	w := backfilledUpstream(t, "")
	w.shell(steps[0])
	w.succeed(append(runFollower, "--finalize")...)
	w.wantRows("next", followedTotals...)
}

func rebuild(t *testing.T, steps []string) {
	w := halfwayJob(t)
	w.edit("'1 minute'", "'1 hour'")
	w.shell(steps[0])
	w.wantRows("out", minute("09:00", "a", 1, 1))

	w = newMinuteJob(t)
	topic := w.readFromTopic(1)
	topic.produce(0, event("09:58:00", "a", 16), event("09:59:00", "a", 1), event("10:00:20", "a", 2))
	w.succeed(runJob...)
	topic.trim(0, 1)
	w.mustDo(os.RemoveAll(w.path(minuteCheckpoint)))
	w.refuse(resetJob("--truncate-output"), "lost its oldest records", "--keep-output")
	w.edit("delay:", "emit_after: 2025-03-01T10:00:00Z\n  delay:")
	w.shell(steps[1])
	w.succeed(finalizeJob...)
	w.wantRows("out", minute("09:58", "a", 1, 16), minute("09:59", "a", 1, 1), minute("10:00", "a", 1, 2))
}

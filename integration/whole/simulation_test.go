//go:build integration

package whole

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

type patch struct{ file, old, replacement string }

const (
	publishFile  = "internal/driver/publish/publish.go"
	databaseFile = "internal/sinks/database/database.go"
	recoverFile  = "internal/driver/publish/recover.go"
)

var protocolFaults = map[string][]patch{
	"the mark is not checked": {
		{"table/publish.go", `if s.Stream != "" && base.Exists() && base.Mark(s.Stream) == s.Mark {`, "if false {"},
		{"internal/sinks/delta/delta.go", "found != previous {", "false {"},
	},
	"a batch is published before it is decided": {{
		publishFile, "err := p.Decide(ctx, &b.Decided)",
		"_ = p.deliver(ctx, p.Targets[0], &b.Outputs[0].Delivery)\nerr := p.Decide(ctx, &b.Decided)",
	}},
	"a batch is committed before it is published": {{
		publishFile, "publishing := ",
		"_ = p.Lease.Commit(ctx, &d.Batch, []byte(`{}`))\npublishing := ",
	}},
	"a lost race to decide counts as won": {{"checkpoint/run.go", "if err == nil && !won {", "if _ = won; false {"}},
	"staged files are deleted when the decision's outcome is unknown": {
		{publishFile, "if errors.Is(err, checkpoint.ErrDecided) {", "if err != nil {"},
	},
	"recovery leaves out the rejects": {
		{recoverFile, "if last.Rejects.Staged != nil {", "if last.Rejects.Staged = nil; false {"},
	},
	"older state files hide newer ones": {
		{"internal/driver/state.go", "return table.Open(own, ", "slices.Reverse(own)\nreturn table.Open(own, "},
	},
	"vacuum takes files that are yet to be committed": {
		{"compaction/vacuum.go", "return known || ", "return true || known || "},
	},
}

// pipelineFaults show only in a job of several sources or outputs.
var pipelineFaults = map[string][]patch{
	"a later sink's failure is passed over": {
		{publishFile, "&d.Outputs[i].Delivery); err != nil {", "&d.Outputs[i].Delivery); err != nil && i == 0 {"},
	},
	"a removed output does not get its last batch": {
		{recoverFile, "if d.Staged == nil || slices.Contains(", "if true || slices.Contains("},
	},
	"an output runs whenever any does": {
		{"internal/driver/schedule.go", "if !cohortRuns[s.engine.Cohorts[i]] {", "if len(b.supplies) == 0 {"},
		{"internal/driver/schedule.go", "b.turns[i].runs = true",
			"b.turns[i].runs = slices.Contains(slices.Collect(maps.Values(cohortRuns)), true)"},
	},
	"the fastest source sets the watermark": {
		{"internal/driver/schedule.go", "least := state.Never", "least := state.Beginning"},
		{"internal/driver/schedule.go", "least = min(least, ", "least = max(least, "},
	},
	"an added output writes partial windows": {
		{"internal/driver/pipeline/fit.go", "last.Outputs[o.Index].Horizon = &horizon", ""},
	},
	"an output catches up past the job's position": {
		{"internal/driver/input.go", "&source.Place{Offset: position.End, Seen: position.Seen}", "nil"},
	},
}

// drawnFaults show only in drawn jobs, which have changing rows, every sink, backfills and replays.
var drawnFaults = map[string][]patch{
	"a database takes a batch again": {
		{databaseFile, "case err != nil || found == next:", "case err != nil:"},
		{databaseFile, "case found != previous:", "case found != previous && found != next:"},
	},
	"a database's mark is read before its lock is taken": {
		{databaseFile, "table, err := d.lock(ctx, tx)", "table, err := d.describe(ctx, tx)\n_ = tx.Lock(ctx)"},
	},
	"a database keeps deleted keys": {{databaseFile, "if c.Deleted != nil {", "if false {"}},
	"a backfill leaves a database's old rows": {
		{databaseFile, "if c.Mode == sink.Replace {", "if c.Mode == sink.Replace && c.span == nil {"},
	},
	"a topic takes a batch again": {{"internal/sinks/kafka/kafka.go", "return found, mark == next, err",
		"return found, false, err"}},
	"claimed files count as placed": {{"internal/sinks/files/publish.go", "if latest.isDone {", "if isRepeat {"}},
	"a user's sink counts a failed call as done": {
		{"internal/sinks/callback/callback.go", "next.Batch, rows); err != nil {",
			"next.Batch, rows); err != nil && false {"},
	},
	"a replay takes its rejects again": {{"internal/driver/replay.go", "own.ReplaysFrom[string(reason)] = b.ID", ""}},
	"a replay takes what a reset output has read again": {
		{"internal/admin/reset_apply.go", "next.ReplaysFrom[string(reason)] = r.last.ID + 1", "_ = reason"},
	},
	"a reset leaves the output's rows": {{"internal/admin/reset_apply.go", "b.Stagings[i].Mode = sinks.Replace",
		"_ = i"}},
	"a spilled join forgets that a row has a partner": {
		{"internal/exec/operator/join_spilled.go", "r.table.Amend(rows, row)", ""},
	},
	"a join frees a row that can still be revised": {
		{"internal/query/plan/time_join.go", "if input.Flow == Signed {", "if input.Flow == Signed && false {"},
	},
	"a deletion from state is not saved": {
		{"internal/exec/state/map.go", "m.markChanged(id)\n\tm.unlist(id)", "m.unlist(id)"},
	},
	"spilled state is not looked up": {{"internal/exec/state/map.go", "return m.know(key, subkey)\n\t}", "}"}},
}

// TestSoakTheSimulationCatchesABrokenProtocol builds the simulation with one fault at a time in the product.
func TestSoakTheSimulationCatchesABrokenProtocol(t *testing.T) {
	for fault, patches := range protocolFaults {
		t.Run(fault, func(t *testing.T) { wantCaught(t, "TestSchedules", patches) })
	}
	for fault, patches := range pipelineFaults {
		t.Run(fault, func(t *testing.T) { wantCaught(t, "TestPipelineSchedules", patches) })
	}
	for fault, patches := range drawnFaults {
		t.Run(fault, func(t *testing.T) { wantCaught(t, "TestDrawnSchedules", patches) })
	}
}

// The soak runs seldom, and the code that it patches may move at any time.
func TestTheSimulationsFaultsStillApply(t *testing.T) {
	for _, faults := range []map[string][]patch{protocolFaults, pipelineFaults, drawnFaults} {
		for _, patches := range faults {
			writeOverlay(t, patches)
		}
	}
}

// writeOverlay returns the path of a file for the go command's -overlay.
func writeOverlay(t *testing.T, patches []patch) string {
	replaced := map[string]string{}
	for _, p := range patches {
		path := rig.Root(p.file)
		source := readFile(t, cmp.Or(replaced[path], path))
		if !strings.Contains(source, p.old) {
			t.Fatalf("%s no longer holds %q", p.file, p.old)
		}
		patched := strings.Replace(source, p.old, p.replacement, 1)
		replaced[path] = rig.WriteFile(t, filepath.Join(t.TempDir(), "patched.go"), patched)
	}
	content, err := json.Marshal(struct{ Replace map[string]string }{replaced})
	rig.Must(t, err)
	return rig.WriteFile(t, filepath.Join(t.TempDir(), "overlay.json"), string(content))
}

func wantCaught(t *testing.T, test string, patches []patch) {
	cmd := rig.Command(t, "go", "test", "-vet=off", "-overlay", writeOverlay(t, patches),
		"./internal/testkit/simulation", "-run", "^"+test+"$", "-schedules", "3000", "-pipelines", "3000",
		"-drawn", "3000", "-failfast")
	cmd.Dir = rig.Root()
	result := rig.Run(t, cmd)
	failure := regexp.MustCompile(`--- FAIL: ` + test + `/(\d+).*\n.*scheduler_test.go:\d+: (.*)`)
	caught := failure.FindStringSubmatch(result.Stdout)
	if caught == nil {
		t.Fatalf("not caught:\n%.2000s%s", result.Stdout, result.Stderr)
	}
	t.Logf("caught at seed %s: %.160s", caught[1], caught[2])
}

//go:build integration

package whole

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

// TestSoakTheSimulationCatchesABrokenProtocol builds the simulation with one fault at a time in the product.
func TestSoakTheSimulationCatchesABrokenProtocol(t *testing.T) {
	type patch struct{ file, old, replacement string }
	for fault, patches := range map[string][]patch{
		"the mark is not checked": {
			{"table/publish.go", `if s.Stream != "" && base.Exists() && base.Mark(s.Stream) == s.Mark {`, "if false {"},
			{"sinks/internal/delta/delta.go", "found != previous {", "false {"},
		},
		"a batch is published before it is decided": {
			{"stream/publish.go", "if err := p.lease.Decide(", "if b.Output.Staged != nil {\n_, _ = p.output.Publish(ctx, b.Output.Previous, b.mark(), b.Output.Staged)\n}\nif err := p.lease.Decide("},
		},
		"a batch is committed before it is published": {
			{"stream/publish.go", "receipt := d.Output.Receipt\n", "receipt := d.Output.Receipt\n_ = p.lease.Commit(ctx, &d.Batch, []byte(\"{}\"))\n"},
		},
		"a lost race to decide counts as won": {{"checkpoint/run.go", "if err == nil && !won {", "if _ = won; false {"}},
		"staged files are deleted when the decision's outcome is unknown": {
			{"stream/publish.go", "return err // The write may yet land", "b.discard(ctx)\nreturn err //"},
		},
		"recovery leaves out the rejects":                 {{"stream/publish.go", "if last.Rejects.Staged != nil {", "if last.Rejects.Staged = nil; false {"}},
		"state files are loaded oldest first":             {{"stream/state.go", "slices.Backward(", "slices.All("}},
		"vacuum takes files that are yet to be committed": {{"compaction/vacuum.go", "return known || ", "return true || known || "}},
	} {
		t.Run(fault, func(t *testing.T) {
			overlay := struct{ Replace map[string]string }{map[string]string{}}
			for _, p := range patches {
				source := readFile(t, rig.Root(p.file))
				if !strings.Contains(source, p.old) {
					t.Fatalf("%s no longer holds %q", p.file, p.old)
				}
				overlay.Replace[rig.Root(p.file)] = rig.WriteFile(t, filepath.Join(t.TempDir(), "patched.go"), strings.Replace(source, p.old, p.replacement, 1))
			}
			content, err := json.Marshal(overlay)
			rig.Must(t, err)
			cmd := rig.Command(t, "go", "test", "-vet=off", "-overlay", rig.WriteFile(t, filepath.Join(t.TempDir(), "overlay.json"), string(content)),
				"./internal/testkit/simulation", "-run", "^TestSchedules$", "-schedules", "3000", "-failfast")
			cmd.Dir = rig.Root()
			result := rig.Run(t, cmd)
			caught := regexp.MustCompile(`--- FAIL: TestSchedules/(\d+).*\n.*world_test.go:\d+: (.*)`).FindStringSubmatch(result.Stdout)
			if caught == nil {
				t.Fatalf("not caught:\n%.2000s%s", result.Stdout, result.Stderr)
			}
			t.Logf("caught at seed %s: %.160s", caught[1], caught[2])
		})
	}
}

//go:build integration

// Package code tests jobs that call Python, and Go programs that add to ingest.
package code

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func wantMentions(t *testing.T, text string, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			t.Errorf("%q is missing from:\n%s", mention, text)
		}
	}
}

func countFiles(pattern string) int {
	found, _ := filepath.Glob(pattern)
	return len(found)
}

// killRepeatedly starts a job that is always on, gives it one more file, and kills it soon after the
// table has had a commit. Before that it calls harm, which may be nil.
func killRepeatedly(t *testing.T, kills int, table string, start func() *exec.Cmd, feed, harm func(round int)) {
	random := rand.New(rand.NewPCG(18, 2))
	log := filepath.Join(table, "_delta_log", "*.json")
	for round := range kills {
		before := countFiles(log)
		feed(2 * round)
		job := rig.Start(t, start())
		job.Await(t, "a commit", func() bool { return countFiles(log) > before })
		feed(2*round + 1)
		time.Sleep(time.Duration(random.IntN(30_000)) * time.Microsecond)
		if harm != nil {
			harm(round)
		}
		time.Sleep(time.Duration(random.IntN(30_000)) * time.Microsecond)
		if exit := job.Stop(syscall.SIGKILL); exit != -1 {
			t.Fatalf("the job ended by itself, with exit %d:\n%s", exit, job.Log())
		}
	}
}

// addFile lets a running job see all of a file or none.
func addFile(t *testing.T, folder string, number int, text string) {
	hidden := rig.WriteFile(t, filepath.Join(folder, "in", ".next"), text)
	rig.Must(t, os.Rename(hidden, filepath.Join(folder, "in", fmt.Sprintf("%04d.json", number))))
}

package rig

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
)

var atExit struct {
	sync.Mutex
	steps []func()
}

// Main runs a package's tests, and then stops the servers that they shared.
func Main(m *testing.M) int {
	code := m.Run()
	atExit.Lock()
	defer atExit.Unlock()
	for _, step := range slices.Backward(atExit.steps) {
		step()
	}
	return code
}

// wholeRun reports to one test, and keeps what is started with it until Main ends.
type wholeRun struct{ testing.TB }

func (wholeRun) Context() context.Context { return context.Background() }

func (wholeRun) Cleanup(step func()) {
	atExit.Lock()
	defer atExit.Unlock()
	atExit.steps = append(atExit.steps, step)
}

func (r wholeRun) TempDir() string {
	dir, err := os.MkdirTemp("", "ingest-rig")
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// tethered prepares a server that dies with this process, even if a panic or a
// timeout skips the clean-up: a shell beside it waits for a pipe to close.
func tethered(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	theirs, ours, err := os.Pipe()
	Must(t, err)
	t.Cleanup(func() {
		theirs.Close()
		ours.Close()
	})
	cmd := Command(t, "sh",
		append([]string{"-c", `(read -r line <&3; kill -KILL $$) & exec "$@"`, "sh", program}, args...)...)
	cmd.ExtraFiles = []*os.File{theirs}
	return cmd
}

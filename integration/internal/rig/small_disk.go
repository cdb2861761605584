package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// SmallDisk is a real file system of 64 MB. It is mounted in a namespace of its own, which needs no privilege.
type SmallDisk struct {
	// Dir is where a command from [SmallDisk.Enter] finds it, and Outside where the test does.
	Dir, Outside string

	holder int
}

// NewSmallDisk mounts one until the test ends.
func NewSmallDisk(t testing.TB) *SmallDisk {
	t.Helper()
	dir := t.TempDir()
	cmd := Command(t, "unshare", "--user", "--map-root-user", "--mount", "sh", "-c",
		`mount -t tmpfs -o size=64m tmpfs "$0" && echo mounted && exec sleep infinity`, dir)
	holder := Start(t, cmd)
	holder.Await(t, "a small disk", func() bool { return strings.HasPrefix(holder.Log(), "mounted") })
	return &SmallDisk{Dir: dir, Outside: fmt.Sprintf("/proc/%d/root%s", cmd.Process.Pid, dir), holder: cmd.Process.Pid}
}

// Enter returns cmd as a command that sees the disk.
func (d *SmallDisk) Enter(t testing.TB, cmd *exec.Cmd) *exec.Cmd {
	flags := []string{"--target", fmt.Sprint(d.holder), "--user", "--mount", "--preserve-credentials"}
	entered := exec.CommandContext(t.Context(), "nsenter", append(flags, cmd.Args...)...)
	entered.Env = cmd.Env
	return entered
}

// Fill takes all the room that is left, until free is called.
func (d *SmallDisk) Fill(t testing.TB) (free func()) {
	t.Helper()
	filler := filepath.Join(d.Outside, "filler")
	if err := os.WriteFile(filler, make([]byte, 64<<20+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return func() { Must(t, os.Remove(filler)) }
}

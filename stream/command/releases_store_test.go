package command

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var releasedBinary = flag.String("binary", "ingest", "with -release, the `program` that writes the archives of state")

func TestStoreAReleasesState(t *testing.T) {
	if *newRelease == "" {
		t.Skip("only with -release")
	}
	for _, job := range stateJobs {
		all := newWorkspace(t)
		for _, ending := range job.endings() {
			w := &workspace{t: t, dir: all.path(ending.name)}
			w.liveThrough(job, ending)
		}
		all.pack(filepath.Join("testdata/releases", *newRelease, job.name+".tar.gz"))
	}
}

// liveThrough takes the released binary through a job's history.
func (w *workspace) liveThrough(job stateJob, ending stateEnding) {
	w.write("job.yaml", `name: minutes
sink: {type: delta, path: out}
trigger: once
source:
  type: files
  path: in
  format: json
  schema: ts TIMESTAMP, k STRING, v INT
`+job.keys)
	for i, step := range job.history {
		args := []string{*releasedBinary, "run", "job.yaml"}
		if step == "reset" {
			args = append([]string{*releasedBinary}, resetJob("--truncate-output")...)
		} else {
			w.write("in/"+step, strings.Join(stateFiles[step[0]-'0'], "\n"))
		}
		killed := i == len(job.history)-1 && ending.killedAt != ""
		if killed {
			args = append(killBeforeCreating(w.nextNumbered(ending.killedAt)), args...)
		}
		cmd := exec.CommandContext(w.t.Context(), args[0], args[1:]...)
		cmd.Dir = w.dir
		output, err := cmd.CombinedOutput()
		if killed && fmt.Sprint(err) != "signal: killed" || !killed && err != nil {
			w.t.Fatalf("%s, %s: %v\n%s", job.name, ending.name, err, output)
		}
	}
}

// killBeforeCreating returns the start of a command line that sends SIGKILL just before a file gets its name.
func killBeforeCreating(path string) []string {
	const inject = "inject=linkat,renameat:error=EIO:signal=KILL"
	return []string{"strace", "-f", "-o", os.DevNull, "-P", path, "-e", inject}
}

// nextNumbered returns the path of the file that follows the numbered ones in a folder.
func (w *workspace) nextNumbered(folder string) string {
	const digits = 20
	paths, _ := filepath.Glob(w.path(folder + "/0*"))
	last := filepath.Base(slices.Max(paths))
	number, err := strconv.Atoi(last[:digits])
	w.mustDo(err)
	return w.path(fmt.Sprintf("%s/%0*d%s", folder, digits, number+1, last[digits:]))
}

// pack stores the workspace's files, with their times, in an archive that must be new.
func (w *workspace) pack(archive string) {
	w.mustDo(os.MkdirAll(filepath.Dir(archive), 0o755))
	file, err := os.OpenFile(archive, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	w.mustDo(err)
	compressed := gzip.NewWriter(file)
	entries := tar.NewWriter(compressed)
	w.mustDo(errors.Join(entries.AddFS(os.DirFS(w.dir)), entries.Close(), compressed.Close(), file.Close()))
}

// unpack fills the workspace from one folder of an archive.
func (w *workspace) unpack(archive, folder string) {
	decompressed, err := gzip.NewReader(strings.NewReader(readFile(w.t, archive)))
	w.mustDo(err)
	entries := tar.NewReader(decompressed)
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		w.mustDo(err)
		name, wanted := strings.CutPrefix(entry.Name, folder+"/")
		if !wanted || entry.FileInfo().Mode().Type() == fs.ModeDir {
			continue
		}
		content, err := io.ReadAll(entries)
		w.mustDo(err)
		w.write(name, string(content))
		w.mustDo(os.Chtimes(w.path(name), time.Time{}, entry.ModTime))
	}
}

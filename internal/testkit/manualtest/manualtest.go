// Package manualtest reads the manual, so that tests can do what it says.
package manualtest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

func root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Pages returns the paths of the README and of every other page.
func Pages(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob(filepath.Join(root(), "docs", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatal("no pages:", err)
	}
	for _, page := range []string{"README.md", "CONTRIBUTING.md", "examples/README.md"} {
		pages = append(pages, filepath.Join(root(), page))
	}
	return pages
}

type block struct{ language, text string }

func (b block) isJob() bool { return b.language == "yaml" && strings.HasPrefix(b.text, "name:") }

func blocksOf(t *testing.T, page string) (blocks []block) {
	t.Helper()
	content, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```").FindAllStringSubmatch(string(content), -1) {
		blocks = append(blocks, block{match[1], match[2]})
	}
	return blocks
}

// Jobs returns a page's complete job files: its blocks of YAML that start with the name.
func Jobs(t *testing.T, page string) (jobs []string) {
	t.Helper()
	for _, b := range blocksOf(t, page) {
		if b.isJob() {
			jobs = append(jobs, b.text)
		}
	}
	return jobs
}

// FollowTutorial runs the tutorial's commands in an empty folder, with the ingest
// on the environment's PATH, and wants the output that it shows.
func FollowTutorial(t *testing.T, environment []string) {
	t.Helper()
	dir, compared := t.TempDir(), 0
	var stdout, stderr bytes.Buffer
	for _, b := range blocksOf(t, filepath.Join(root(), "docs", "tutorial.md")) {
		var err error
		switch {
		case b.isJob():
			err = os.WriteFile(filepath.Join(dir, "job.yaml"), []byte(b.text), 0o644)
		case b.language == "sh":
			stdout.Reset()
			shell := exec.CommandContext(t.Context(), "sh", "-e", "-c", b.text)
			shell.Dir, shell.Env, shell.Stdout, shell.Stderr = dir, environment, &stdout, &stderr
			err = shell.Run()
		case stdout.String() != b.text:
			t.Errorf("the tutorial shows\n%sand ingest prints\n%s", b.text, &stdout)
		default:
			compared++
		}
		if err != nil {
			t.Fatalf("%s%v\n%s", b.text, err, &stderr)
		}
	}
	if compared == 0 {
		t.Error("the tutorial shows no output")
	}
}

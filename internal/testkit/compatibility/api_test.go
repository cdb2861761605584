package compatibility

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

const (
	// released is the commit whose exported names are promised.
	released = "d65f0287726719aa3ead0eed58c9fa6445357d3e"
	root     = "../../.."
)

var promised = []string{"./stream", "./checkpoint", "./sinks", "./table", "./txlog", "./compaction"}

func TestTheExportedNamesStayCompatible(t *testing.T) {
	current := load(t, root)
	for path, old := range load(t, checkOut(t, released)) {
		for _, message := range breaks(old, current[path]) {
			t.Errorf("%s: %s", path, message)
		}
	}
}

func TestWhatBreaksAProgramIsReported(t *testing.T) {
	const old = "type Options struct{ Limit int }; func Open(Options) {}"
	for source, want := range map[string]int{
		"type Options struct{ Limit, More int }; func Open(Options) {}; func Close() {}": 0,
		"type Options struct{ Limit int }":                                               1,
		"type Options struct{ Limit int64 }; func Open(Options) {}":                      1,
		"type Options struct{}; func Open(Options, bool) {}":                             2,
	} {
		if got := breaks(declare(t, old), declare(t, source)); len(got) != want {
			t.Errorf("%s: got %q, want %d", source, got, want)
		}
	}
}

// breaks lists the changes that could stop a program from building.
func breaks(old, current *types.Package) (messages []string) {
	for _, change := range apidiff.Changes(old, current).Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}
	return messages
}

// checkOut returns a folder with the files of a commit.
func checkOut(t *testing.T, commit string) string {
	dir := t.TempDir()
	archive := filepath.Join(dir, "source.tar")
	for _, args := range [][]string{
		{"git", "-C", root, "archive", "--output", archive, commit},
		{"tar", "-C", dir, "-xf", archive},
	} {
		output, err := exec.CommandContext(t.Context(), args[0], args[1:]...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s\nThis test needs a clone with its history: git fetch --unshallow", err, output)
		}
	}
	return dir
}

// load returns the promised packages of the module in dir, by import path.
func load(t *testing.T, dir string) map[string]*types.Package {
	config := &packages.Config{Context: t.Context(), Dir: dir, Mode: packages.NeedName | packages.NeedTypes}
	loaded, err := packages.Load(config, promised...)
	if err != nil || packages.PrintErrors(loaded) > 0 || len(loaded) != len(promised) {
		t.Fatalf("cannot load the packages in %s: %v", dir, err)
	}
	byPath := map[string]*types.Package{}
	for _, p := range loaded {
		byPath[p.PkgPath] = p.Types
	}
	return byPath
}

// declare returns a package of the given declarations.
func declare(t *testing.T, source string) *types.Package {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", "package p; "+source, 0)
	if err != nil {
		t.Fatal(err)
	}
	p, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

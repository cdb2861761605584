package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// mayImport lists the public packages that each folder may import. Any other folder may import none.
var mayImport = map[string][]string{
	"stream":                   {"checkpoint", "sinks", "table"},
	"sinks":                    {"sinks", "table", "txlog", "compaction"},
	"compaction":               {"table", "txlog"},
	"table":                    {"txlog"},
	"internal/format/datafile": {"txlog"},
	"internal/connector/delta": {"table", "txlog"},
	"internal/monitor":         {"stream"},
}

// The query engine does no I/O.
var (
	pureFolders = []string{"internal/query/sql", "internal/query/plan", "internal/query/expr", "internal/query/aggregate", "internal/exec/operator"}
	impure      = []string{"os", "net", "net/http", "context", "log/slog", modulePrefix + "internal/storage", modulePrefix + "internal/connector/source"}
)

const modulePrefix = "lakehouse.example/ingest/"

func TestTheImportGraph(t *testing.T) {
	t.Parallel()
	const root = "../.."
	checked := 0
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(root, path)
		if err == nil && entry.IsDir() && (slices.Contains([]string{".tools", ".git", "cmd", "integration"}, name) || strings.HasSuffix(name, "test")) {
			return fs.SkipDir
		} else if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if checked++; !allowsImport(name, strings.Trim(spec.Path.Value, `"`)) {
				t.Errorf("%s may not import %s", name, spec.Path.Value)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatal(checked, err)
	}
}

func allowsImport(file, imported string) bool {
	within := func(folder string) bool { return strings.HasPrefix(file, folder+"/") }
	if slices.ContainsFunc(pureFolders, within) && slices.Contains(impure, imported) {
		return false
	}
	own, isOurs := strings.CutPrefix(imported, modulePrefix)
	top, _, _ := strings.Cut(own, "/")
	for folder, allowed := range mayImport {
		if within(folder) && slices.Contains(allowed, top) {
			return true
		}
	}
	return !isOurs || top == "internal"
}

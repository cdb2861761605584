package command

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const modulePrefix = "lakehouse.example/ingest/"

// mayImport names, for each group of packages, the other groups that it may import.
// Every group may import internal/report and internal/value.
var mayImport = map[string]string{
	"stream": "internal/driver internal/admin internal/job internal/spark/handover internal/extension " +
		"internal/connector/source internal/connector/callback internal/query internal/spec",
	"checkpoint": "internal/storage",
	"sinks":      "txlog internal/sinks internal/spec internal/storage",
	"compaction": "table txlog internal/format internal/storage",
	"table": "txlog internal/format internal/query/sql internal/query/expr internal/query/functions " +
		"internal/storage",
	"txlog": "internal/format internal/query/sql internal/storage",

	"internal/admin": "internal/driver internal/extension internal/job internal/spark checkpoint sinks table " +
		"internal/connector internal/exec internal/format internal/query internal/spec internal/storage",
	"internal/driver": "internal/extension internal/job internal/spark checkpoint sinks table " +
		"internal/connector internal/exec internal/format/decode internal/query internal/spec internal/storage",
	"internal/spark": "internal/job internal/driver/pipeline internal/driver/publish internal/driver/record " +
		"checkpoint " +
		"sinks internal/connector/source internal/exec/state internal/format/decode internal/query internal/spec " +
		"internal/format/protobuf internal/storage",
	"internal/sinks": "table txlog compaction internal/connector/kafkaclient internal/format internal/spec " +
		"internal/storage",
	"internal/monitor":   "stream",
	"internal/catalog":   "txlog internal/spec internal/storage",
	"internal/job":       "internal/catalog internal/extension internal/query/sql internal/spec internal/storage",
	"internal/extension": "internal/connector/source internal/query internal/spec",
	"internal/exec":      "internal/query internal/spec",
	"internal/query": "internal/format/cell internal/format/jsonscan internal/format/deltaschema internal/spec " +
		"internal/format/avro internal/format/fit internal/format/protovalue",
	"internal/connector": "txlog internal/format internal/spec internal/storage",
	"internal/format":    "txlog internal/connector/source internal/query/sql internal/spec internal/storage",
	"internal/storage":   "internal/spec",
	"internal/spec":      "",
	"internal/value":     "",
	"internal/report":    "",
}

// The query engine does no I/O.
var (
	pureGroups     = []string{"internal/query", "internal/exec"}
	impurePackages = []string{"os", "net", "net/http", "context", "log/slog"}
)

func TestTheImportGraph(t *testing.T) {
	t.Parallel()
	const root = "../.."
	unrestricted := []string{".tools", ".git", "cmd", "stream/command", "examples", "integration", "internal/testkit"}
	checked := 0
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(root, path)
		if entry.IsDir() && (slices.Contains(unrestricted, name) || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, imported := range file.Imports {
			checked++
			if !allowsImport(name, strings.Trim(imported.Path.Value, `"`)) {
				t.Errorf("%s may not import %s", name, imported.Path.Value)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatal(checked, err)
	}
}

func isWithin(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") })
}

func allowsImport(file, imported string) bool {
	ours, isOurs := strings.CutPrefix(imported, modulePrefix)
	if !isOurs {
		return !isWithin(file, pureGroups) || !slices.Contains(impurePackages, imported)
	}
	for group, others := range mayImport {
		if isWithin(file, []string{group}) {
			return isWithin(ours, append(strings.Fields(others), group, "internal/report", "internal/value"))
		}
	}
	return false
}

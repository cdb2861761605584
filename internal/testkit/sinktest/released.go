package sinktest

import (
	"embed"
	"io/fs"
	"os"
	"path"
	"testing"

	"lakehouse.example/ingest/sinks"
)

// released holds, for each format and type of sink, a staged file and its description.
//
//go:embed testdata
var released embed.FS

func releasedBatch(t *testing.T, target Target) {
	formats, err := fs.Glob(released, path.Join("testdata/*", target.Config.Type))
	if err != nil || len(formats) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	var key []string
	if target.Config.Type != "kafka" {
		key = []string{"k"}
	}
	for _, format := range formats {
		j := NewJob(t, target.Config, pairs, key...)
		files, err := fs.Sub(released, format)
		j.must(err)
		j.must(os.CopyFS(j.Staging, files))
		staged, err := fs.ReadFile(files, "staged.json")
		j.must(err)
		j.must(j.Publish(Batch{Mark: sinks.Mark{Generation: 1, Attempt: 1}, Staged: staged}))
		WantLines(t, target.Rows(), "a|1", "NULL|2", "b|NULL")
		target.Drop()
	}
}

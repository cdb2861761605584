package sinks_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/sinktest"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/sinks"
)

// filesIn returns the content of each file that a reader finds, by its path in the folder.
func filesIn(t *testing.T, folder string) map[string][]byte {
	t.Helper()
	found := map[string][]byte{}
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error { // There may be no folder yet.
		if err == nil && strings.HasPrefix(entry.Name(), "part-") {
			found[strings.TrimPrefix(path, folder+"/")], err = os.ReadFile(path)
			must(t, err)
		}
		return nil
	})
	return found
}

func filesTarget(t *testing.T) sinktest.Target {
	path := filepath.Join(t.TempDir(), "out")
	return sinktest.Target{
		Config: sinks.Config{Type: "files", Path: path, Format: "json"},
		Drop:   func() { must(t, os.RemoveAll(path)) },
		Rows: func() (pairs []string) {
			for _, content := range filesIn(t, path) {
				for line := range bytes.Lines(content) {
					pairs = append(pairs, sinktest.PairOf(t, line))
				}
			}
			return pairs
		},
	}
}

func TestContractOfFiles(t *testing.T) { sinktest.Run(t, "files", filesTarget) }

func TestFilesArePublishedOnceAfterAFaultAtEachCall(t *testing.T) {
	disk, err := storage.Open(t.Context(), "/")
	must(t, err)
	for _, fault := range []storagetest.Fault{storagetest.Fail, storagetest.LandThenFail} {
		for at, isReached := int64(1), true; isReached; at++ {
			var calls atomic.Int64
			target := filesTarget(t)
			target.Config.PartitionBy = []string{"p"}
			j := sinktest.NewJob(t, target.Config, "k STRING, n BIGINT, p INT")
			j.Write(sinks.Append, `{"k": "a", "n": 1}`)
			b := j.Stage(sinks.Append, `{"k": "b", "n": 2, "p": 1}`, `{"k": "c", "n": 3, "p": 2}`)
			faulty := storagetest.Faulty(disk, func(storagetest.Call) storagetest.Fault {
				if calls.Add(1) == at {
					return fault
				}
				return storagetest.None
			})
			ctx := storage.WithOpener(context.Background(), func(location string) (storage.Store, error) {
				return storage.Sub(faulty, strings.TrimPrefix(location, "/")), nil
			})
			if crashing, err := sinks.Open(ctx, j.Config); err == nil {
				_, _ = crashing.Publish(ctx, b.Previous, b.Mark, b.Staged) // The next run settles it.
			}
			must(t, j.Publish(b))
			sinktest.WantLines(t, target.Rows(), "a|1", "b|2", "c|3")
			isReached = calls.Load() >= at
		}
	}
}

func TestFilesThatAReaderTookAwayDoNotComeBack(t *testing.T) {
	target := filesTarget(t)
	j := sinktest.NewJob(t, target.Config, "k STRING, n BIGINT")
	for n := range 5 {
		b := j.Stage(sinks.Append, fmt.Sprintf(`{"k": "a", "n": %d}`, n))
		must(t, j.Publish(b))
		for name := range filesIn(t, j.Path) {
			must(t, os.Remove(filepath.Join(j.Path, name)))
		}
		must(t, j.Publish(b))
		sinktest.WantLines(t, target.Rows())
	}
	if marks, _ := filepath.Glob(filepath.Join(j.Path, "_ingest_marks", "*", "*")); len(marks) != 4 {
		t.Errorf("the marks are %q", marks)
	}
}

func TestAFilesSinkRefusesWhatItCannotWrite(t *testing.T) {
	for mention, change := range map[string]func(*sinktest.Job){
		"can only add rows":    func(j *sinktest.Job) { j.Deletes = true },
		"parquet, json or csv": func(j *sinktest.Job) { j.Format = "avro" },
		"none, gzip or zstd":   func(j *sinktest.Job) { j.Compression = "snappy" },
		"does not select":      func(j *sinktest.Job) { j.PartitionBy = []string{"day"} },
		"at least one column":  func(j *sinktest.Job) { j.PartitionBy = []string{"k", "n"} },
		"an interval":          func(j *sinktest.Job) { j.SetColumns("k ARRAY<INTERVAL DAY>") },
		"type: delta": func(j *sinktest.Job) {
			sinktest.NewJob(t, sinks.Config{Type: "delta", Path: j.Path}, "k STRING").Write(sinks.Append)
		},
	} {
		j := sinktest.NewJob(t, filesTarget(t).Config, "k STRING, n BIGINT")
		change(j)
		sinktest.WantRefusal(t, j.Open(), mention)
	}
	j := sinktest.NewJob(t, filesTarget(t).Config, "k STRING, n BIGINT")
	j.PartitionBy = []string{"k"}
	_, err := j.StageRecords(sinks.Append, j.Record(`{"k": "`+strings.Repeat("/", 90)+`"}`))
	sinktest.WantRefusal(t, err, "over 255 bytes")
}

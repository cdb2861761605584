//go:build integration

package integration

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/klauspost/compress/zstd"

	"lakehouse.example/ingest/integration/internal/rig"
)

const countAndSum = "output_mode: complete\nquery: SELECT count(*) AS records, sum(n) AS total FROM source\nsink: " +
	"{type: delta, path: table}\n"

func TestFilesOnS3(t *testing.T) {
	server, dir := rig.SharedMinIO(t), t.TempDir()
	bucket := server.NewBucket(t)
	put := func(name, text string, pack func(io.Writer) io.WriteCloser) {
		content := bytes.NewBufferString(text)
		if pack != nil {
			content.Reset()
			packer := pack(content)
			if _, err := io.WriteString(packer, text); errors.Join(err, packer.Close()) != nil {
				t.Fatal(err)
			}
		}
		object := &s3.PutObjectInput{Bucket: new(strings.TrimPrefix(bucket, "s3://")), Key: new("in/" + name),
			Body: bytes.NewReader(content.Bytes())}
		if _, err := server.Client().PutObject(t.Context(), object); err != nil {
			t.Fatal(err)
		}
	}
	job := rig.WriteFile(t, filepath.Join(dir, "job.yaml"),
		"name: files\nsource: {type: files, path: '"+bucket+"/in/**/*.json*', schema: n INT, ordered_names: "+
			"true}\n"+countAndSum)
	wantUpTo := func(stop int) {
		t.Helper()
		rig.MustRun(t, server.Reach(rig.Ingest(t, "run", job, "--available-now")))
		got := rig.MustRun(t, rig.Ingest(t, "table", "cat", filepath.Join(dir, "table"), "--format", "jsonl"))
		if want := fmt.Sprintf(`{"records":%d,"total":%d}`, stop, stop*(stop-1)/2); strings.TrimSpace(got) != want {
			t.Errorf("the table holds %s, want %s", got, want)
		}
	}
	put("1.json.gz", strings.Join(numbered(0, 10), "\n"), func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
	put("2 b+c/é.json.zst", strings.Join(numbered(10, 20), "\n"), func(w io.Writer) io.WriteCloser {
		packer, _ := zstd.NewWriter(w) // Only options can be wrong.
		return packer
	})
	put("_temporary/3.json", `{"n":-1}`, nil)
	wantUpTo(20)
	// This one is large enough to come in several ranges.
	put("3.json", strings.Join(numbered(20, 100_000), strings.Repeat(" ", 100)+"\n"), nil)
	wantUpTo(100_000)

	if drafted, _ := runDrafted(t, server.Reach, bucket+"/in/1.json.gz"); !strings.Contains(drafted, "n BIGINT") {
		t.Errorf("init drafts:\n%s", drafted)
	}
}

// TestBenchOrderedNames compares a run over one new file after a thousand, and after a million.
func TestBenchOrderedNames(t *testing.T) {
	const perFolder = 1000
	dir := t.TempDir()
	job := rig.WriteFile(t, filepath.Join(dir, "job.yaml"),
		"name: files\nsource: {type: files, path: in, schema: n INT, ordered_names: true}\n"+countAndSum)
	folders := 0
	addFolder := func(files int) {
		first := rig.WriteFile(t, filepath.Join(dir, "in", fmt.Sprintf("%05d", folders), "0"), `{"n":1}`)
		for folders++; files > 1; files-- {
			if err := os.Link(first, fmt.Sprintf("%s%04d", first, files)); err != nil {
				t.Fatal(err)
			}
		}
	}
	run := func() rig.Usage { return rig.Measure(t, rig.Ingest(t, "run", job, "--available-now")) }
	var medians []rig.Usage
	for _, more := range []int{1, 999} {
		for range more {
			addFolder(perFolder)
		}
		backlog := run()
		var runs []rig.Usage
		for range 3 {
			addFolder(1)
			runs = append(runs, run())
		}
		medians = append(medians, rig.Median(runs))
		t.Logf("%d more files: %s; then one file: %s", more*perFolder, backlog, rig.Median(runs))
	}
	t.Logf("a run after a million files takes %.2f times the CPU of one after a thousand",
		medians[1].CPU/medians[0].CPU)
	const want = `{"records":1000006,"total":1000006}`
	if got := rig.MustRun(t, rig.Ingest(t, "table", "cat", filepath.Join(dir, "table"), "--format",
		"jsonl")); strings.TrimSpace(got) != want {
		t.Errorf("the table holds %s, want %s", got, want)
	}
}

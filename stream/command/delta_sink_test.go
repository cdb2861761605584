package command

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// newCopyJob saves a job that copies each file of in/ as one batch into the table out, whose sink has further keys.
func newCopyJob(t *testing.T, sinkKeys string) *workspace {
	w := newWorkspace(t)
	w.write("job.yaml", "name: copy\nsource: {type: files, path: in, format: json, schema: 'k STRING, n BIGINT', "+
		"max_files_per_batch: 1}\n"+
		"query: SELECT k, n FROM source\nsink: {type: delta, path: out, "+sinkKeys+"}\n")
	w.write("in/.keep", "")
	return w
}

func keyed(k string, n int) string { return fmt.Sprintf(`{"k":%q,"n":%d}`, k, n) }

// copyBatch sends rows, and runs the job.
func (w *workspace) copyBatch(rows ...string) {
	w.t.Helper()
	w.send(rows...)
	w.succeed(runJob...)
}

// copyEach runs the job once over a batch for each of count rows.
func (w *workspace) copyEach(count int) (rows []string) {
	w.t.Helper()
	for n := range count {
		rows = append(rows, keyed("a", n))
		w.send(rows[n])
	}
	w.succeed(runJob...)
	return rows
}

func (w *workspace) describeTable(table string) tableSummary {
	w.t.Helper()
	return decodeLines[tableSummary](w.t, sortedLines(w.succeed("table", "show", table, "--json").stdout))[0]
}

func (w *workspace) glob(pattern string) []string {
	w.t.Helper()
	names, err := filepath.Glob(w.path(pattern))
	w.mustDo(err)
	return names
}

func TestDeltaSinkPartitionBy(t *testing.T) {
	w := newCopyJob(t, "partition_by: [K]")
	w.copyBatch(keyed("A/A", 1), keyed("", 2), `{"n":3}`, keyed("A/A", 4))
	w.wantRows("out", keyed("A/A", 1), `{"k":null,"n":2}`, `{"k":null,"n":3}`, keyed("A/A", 4))
	if len(w.glob("out/k=A%2FA/*")) != 1 || len(w.glob("out/k=__HIVE_DEFAULT_PARTITION__/*")) != 1 {
		t.Errorf("the files are %q", w.glob("out/k=*/*"))
	}
	w.edit("[K]", "[n]")
	w.refuse(runJob, "job.yaml:4", "partition_by is [n], but the table is partitioned by [k]")
}

func TestDeltaSinkKey(t *testing.T) {
	w := newCopyJob(t, "key: [k]")
	w.copyBatch(keyed("a", 1), `{"n":1}`, keyed("a", 2), `{"k":"a\u0000","n":1}`)
	w.copyBatch(`{"n":2}`, `{"n":3}`, `{"k":"a\u0000","n":2}`)
	w.wantRows("out", keyed("a", 2), `{"k":null,"n":3}`, `{"k":"a\u0000","n":2}`)

	w = newCopyJob(t, "key: [k, n]")
	w.copyBatch(keyed("a", 1), keyed("a", 1))
	w.copyBatch(keyed("a", 1), keyed("a", 2))
	w.wantRows("out", keyed("a", 1), keyed("a", 2))
}

func TestAWindowsCountRisesInPlace(t *testing.T) {
	w := newWorkspace(t)
	w.write("job.yaml", "name: counts\nsource: {type: files, path: in, format: json, schema: 'ts "+
		"TIMESTAMP'}\nwatermark: {column: ts, delay: 1 day}\n"+
		"query: SELECT window, count(*) AS n FROM source GROUP BY window(ts, '1 hour')\noutput_mode: update\nsink: "+
		"{type: delta, path: out}\n")
	w.copyBatch(event("09:30:00", "", 0))
	untouched := filepath.Base(w.glob("out/part-*")[0])
	w.copyBatch(event("10:00:00", "", 0), event("10:10:00", "", 0))
	w.copyBatch(event("10:20:00", "", 0))
	const row = `{"window":{"start":"2025-03-01T%02d:00:00.000000Z","end":"2025-03-01T%02d:00:00.000000Z"},"n":%d}`
	w.wantRows("out", fmt.Sprintf(row, 9, 10, 1), fmt.Sprintf(row, 10, 11, 3))
	for _, commit := range w.glob("out/_delta_log/*.json")[1:] {
		if strings.Contains(readFile(t, commit), untouched) {
			t.Errorf("%s names the other window's file", commit)
		}
	}
}

func TestDeltaSinkMergeSchema(t *testing.T) {
	w := newCopyJob(t, "merge_schema: false")
	w.edit("k, n FROM", "k, named_struct('n', n) AS s FROM")
	w.copyBatch(keyed("a", 1))
	w.send(keyed("b", 2))
	w.edit("'n', n) AS s", "'n', n, 'twice', 2 * n) AS s, n")
	w.refuse(runJob, "job.yaml:4", "no column s.twice", "merge_schema: true")
	w.edit("false", "true")
	w.succeed(runJob...)
	w.wantRows("out", `{"k":"a","s":{"n":1,"twice":null},"n":null}`, `{"k":"b","s":{"n":2,"twice":4},"n":2}`)
	w.edit("SELECT k,", "SELECT length(k) AS k,")
	w.refuse(runJob, "column k is INT, but the table has it as STRING")
}

func TestDeltaSinkKeepsToNotNull(t *testing.T) {
	w := newCopyJob(t, "")
	w.write("out/_delta_log/00000000000000000000.json", `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}`+"\n"+
		`{"metaData":{"id":"theirs","schemaString":"{\"type\":\"struct\",\"fields\":[`+
		`{\"name\":\"k\",\"type\":\"string\",\"nullable\":false},{\"name\":\"n\",\"type\":\"long\"}]}"}}`)
	w.send(keyed("a", 1), `{"n":2}`)
	w.refuse(runJob, "column k is NOT NULL", "coalesce")
	w.edit("SELECT k,", "SELECT coalesce(k, '?') AS k,")
	w.succeed(runJob...)
	w.wantRows("out", keyed("a", 1), keyed("?", 2))
}

func TestTruncatingGivesTheTableTheJobsNewShape(t *testing.T) {
	w := newCopyJob(t, "partition_by: [k]")
	w.copyBatch(keyed("a", 1))
	w.edit("k, n FROM", "n, length(k) AS k FROM", "[k]", "[n]")
	w.succeed("reset", "job.yaml", "--truncate-output", "--yes")
	w.wantRows("out")
	w.succeed(runJob...)
	w.wantRows("out", `{"n":1,"k":1}`)
	if len(w.glob("out/n=1/*")) != 1 {
		t.Error("the table is not partitioned by n")
	}
	wantMentions(t, w.succeed("table", "cat", "out", "--version", "0", "--format", "jsonl").stdout, keyed("a", 1))
}

func TestDeltaSinkCompressionAndTargetFileSize(t *testing.T) {
	var rows []string
	for n := range 20_000 {
		rows = append(rows, keyed(fmt.Sprintf("store number %d of the chain", n), n))
	}
	sizes := map[string]int64{}
	for _, codec := range []string{"none", "snappy", "gzip", "zstd"} {
		w := newCopyJob(t, "auto_compact: false, target_file_size: 64KB, compression: "+codec)
		w.copyBatch(rows...)
		w.wantRows("out", rows...)
		files := w.glob("out/part-*")
		for i, name := range files {
			size := len(readFile(t, name))
			sizes[codec] += int64(size)
			if size > 80<<10 || size < 48<<10 && i < len(files)-1 {
				t.Errorf("%s: file %d of %d has %d bytes", codec, i, len(files), size)
			}
		}
	}
	if sizes["snappy"] > sizes["none"]/2 || max(sizes["gzip"], sizes["zstd"]) >= sizes["snappy"] {
		t.Errorf("sizes: %v", sizes)
	}
}

func TestDeltaSinkProperties(t *testing.T) {
	w := newCopyJob(t, "properties: {owner: sales, delta.checkpointinterval: 2, delta.logRetentionDuration: interval "+
		"0 days, delta.constraints.small: n < 10}")
	rows := w.copyEach(1)
	for n := 1; n <= 2; n++ {
		rows = append(rows, keyed("b", n))
		w.copyBatch(rows[n])
	}
	if log := w.glob("out/_delta_log/0*"); len(log) != 2 || !strings.HasSuffix(log[0], "2.checkpoint.parquet") {
		t.Errorf("the log holds %q, want only version 2 and its checkpoint", log)
	}
	w.edit("owner: sales", "owner: finance")
	w.copyBatch(keyed("c", 3))
	w.wantRows("out", append(rows, keyed("c", 3))...)
	if properties := w.describeTable("out").Properties; properties["owner"] != "finance" ||
		properties["delta.checkpointInterval"] != "2" {
		t.Errorf("%v", properties)
	}
	w.send(keyed("d", 10))
	w.refuse(runJob, "constraint small (n < 10)")
	w.edit("owner", "delta.owner")
	w.refuse(runJob, "job.yaml:4", "delta.owner")
}

func TestDeltaSinkAutoCompactAndAutoVacuum(t *testing.T) {
	const forgetful = "properties: {delta.deletedFileRetentionDuration: interval 0 days}"
	for keys, want := range map[string]struct{ live, onDisk int }{
		"auto_compact: false":             {11, 11},
		forgetful:                         {2, 12},
		"auto_vacuum: true":               {2, 12},
		"auto_vacuum: true, " + forgetful: {2, 2},
	} {
		w := newCopyJob(t, keys)
		rows := append(w.copyEach(10), keyed("b", 0))
		w.copyBatch(rows[10])
		w.wantRows("out", rows...)
		if live, onDisk := w.describeTable("out").NumFiles, len(w.glob("out/part-*")); live != want.live ||
			onDisk != want.onDisk {
			t.Errorf("%s: %d files live and %d on disk, want %+v", keys, live, onDisk, want)
		}
	}
}

func TestShortRunsKeepBothTablesCompact(t *testing.T) {
	w := newCopyJob(t, "")
	var rows []string
	for n := range 100 {
		rows = append(rows, keyed("a", n))
		w.copyBatch(rows[n], "malformed")
	}
	w.wantRows("out", rows...)
	for _, table := range []string{"out", "out/_checkpoints/copy/rejects"} {
		if shown := w.describeTable(table); shown.NumFiles > 20 || *shown.NumRecords != 100 ||
			w.glob(table+"/_delta_log/*.checkpoint.parquet") == nil {
			t.Errorf("%s has %d rows in %d files, or no log checkpoint", table, *shown.NumRecords, shown.NumFiles)
		}
	}
}

func TestDamagedUpkeepDoesNotStopTheJob(t *testing.T) {
	w := newCopyJob(t, "properties: {delta.checkpointInterval: 8}")
	rows := w.copyEach(9)
	small := w.glob("out/part-*")[0]
	w.mustDo(os.Rename(small, w.path("aside")))
	w.mustDo(os.Truncate(w.glob("out/_delta_log/*.checkpoint.parquet")[0], 100))
	w.send(keyed("b", 0))
	wantMentions(t, w.succeed(runJob...).stderr, "skipping a damaged log checkpoint", "compaction failed",
		filepath.Base(small))

	w.mustDo(os.Rename(w.path("aside"), small))
	w.send(keyed("b", 1))
	if log := w.succeed(runJob...).stderr; strings.Contains(log, "damaged") || w.describeTable("out").NumFiles != 1 {
		t.Errorf("the table has not healed:\n%s", log)
	}
	w.wantRows("out", append(rows, keyed("b", 0), keyed("b", 1))...)
}

func TestDeltaSinkShared(t *testing.T) {
	w := newCopyJob(t, "")
	w.copyBatch(keyed("a", 1))
	w.edit("name: copy", "name: second")
	w.refuse(runJob, "already written by the ingest job copy", "shared: true")
	w.edit("path: out,", "path: out, shared: true")
	w.succeed(runJob...)
	w.wantRows("out", slices.Repeat([]string{keyed("a", 1)}, 2)...)
}

package command

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"
)

func onOut(verb string, flags ...string) []string {
	return append([]string{"table", verb, "out"}, flags...)
}

func (w *workspace) wantOutput(args []string, want string) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.succeed(args...).stdout); diff != "" {
		w.t.Errorf("ingest %s (-want +got):\n%s", strings.Join(args, " "), diff)
	}
}

func TestTableCat(t *testing.T) {
	w := newCopyJob(t, "")
	w.copyBatch(keyed("Oslo", 1), `{"n":-20}`)
	w.copyBatch(`{"k":"\u001b[2J","n":3}`)
	w.mustDo(os.Chtimes(w.glob("out/_delta_log/*0.json")[0], time.Time{}, time.Date(2025, 3, 1, 10, 0, 0, 0, time.UTC)))
	w.wantOutput(onOut("cat"), "k            n\n---------  ---\nOslo         1\nNULL       -20\n\"\\x1b[2J\"    3\n")
	w.wantOutput(onOut("cat", "--limit", "0"), "k  n\n-  -\n")
	w.wantOutput(onOut("cat", "--format", "jsonl", "--limit", "1"), keyed("Oslo", 1)+"\n")
	w.wantOutput(onOut("cat", "--format", "jsonl", "--columns", "n", "--where", "k IS NOT NULL"),
		"{\"n\":1}\n{\"n\":3}\n")
	for _, at := range [][]string{{"--version", "0"}, {"--timestamp", "2025-03-01 12:00:00"}} {
		w.wantOutput(onOut("cat", append(at, "--format", "jsonl", "--columns", "n")...), "{\"n\":1}\n{\"n\":-20}\n")
	}

	type row struct {
		N int64 `parquet:"n,optional"`
	}
	file := []byte(w.succeed(onOut("cat", "--format", "parquet")...).stdout)
	rows, err := parquet.Read[row](bytes.NewReader(file), int64(len(file)))
	if !cmp.Equal(rows, []row{{1}, {-20}, {3}}) {
		t.Errorf("as Parquet: %v, %v", rows, err)
	}

	w.refuse(onOut("cat", "--version", "2"), "no version 2", "latest is 1")
	w.refuse(onOut("cat", "--timestamp", "2020-01-01"), "starts after")
	w.refuse(onOut("cat", "--format", "json"), "jsonl")
	w.refuse(onOut("cat", "--where", "m = 1"), "in the condition m = 1")
}

func TestTableCatAsCSV(t *testing.T) {
	t.Parallel()
	w := newCopyJob(t, "")
	w.edit("k, n FROM", "k, n, timestamp_micros(n) AS ts, array(k, 'b') AS both FROM")
	w.copyBatch(keyed("a,\"b\"\nc", 1), keyed("", 2), `{"k":null}`)
	w.wantOutput(onOut("cat", "--format", "csv"), `k,n,ts,both
"a,""b""
c",1,1970-01-01T00:00:00.000001Z,"[""a,\""b\""\nc"",""b""]"
"",2,1970-01-01T00:00:00.000002Z,"["""",""b""]"
,,,"[null,""b""]"
`)
}

func TestTableShowAndHistory(t *testing.T) {
	w := newCopyJob(t, "partition_by: [k], properties: {owner: sales}")
	w.copyEach(2)
	wantMentions(t, strings.Join(strings.Fields(w.succeed(onOut("show")...).stdout), " "),
		"Version 1 Rows 2 Files 2", "Columns k STRING n BIGINT Partitioned by k Protocol reader 1, "+
			"writer 2", "owner = sales", "copy, at batch 1 of generation 1")
	wantMentions(t, w.succeed(onOut("show", "--version", "0", "--json")...).stdout, `"version":0,"numFiles":1`)
	wantMentions(t, w.succeed(onOut("history")...).stdout, "STREAMING UPDATE", `"epochId":"0"`)
	commits := decodeLines[commitSummary](t,
		sortedLines(w.succeed(onOut("history", "--json", "--limit", "1")...).stdout))
	if len(commits) != 1 || commits[0].Version != 1 || commits[0].NumAddedFiles != 1 {
		t.Errorf("%+v", commits)
	}
}

func TestTableOptimizeVacuumAndRestore(t *testing.T) {
	w := newCopyJob(t, "")
	rows := w.copyEach(3)
	wantMentions(t, w.succeed(onOut("optimize", "--target-file-size", "100B")...).stdout, "merged 0 files")
	w.refuse(onOut("optimize", "--compression", "lzo"), "lzo")
	wantMentions(t, w.succeed(onOut("optimize", "--compression", "zstd")...).stdout, "merged 3 files", "into 1")
	w.wantRows("out", rows...)

	wantMentions(t, w.succeed(onOut("restore", "--version", "1")...).stdout, "restored version 1 as version 4",
		"2 rows in place of", "ingest reset")
	w.wantRows("out", rows[:2]...)
	w.refuse(onOut("restore"), "--version")

	wantMentions(t, w.succeed(onOut("vacuum")...).stdout, "deleted 0 files")
	w.refuse(onOut("vacuum", "--retain", "1 hour"), "168 hours", "--force")
	wantMentions(t, w.succeed(onOut("vacuum", "--retain", "0s", "--force", "--dry-run")...).stdout, ".zstd.parquet\n",
		"would delete 2 files")
	wantMentions(t, w.succeed(onOut("vacuum", "--retain", "0s", "--force")...).stdout, "deleted 2 files")
	w.refuse(onOut("restore", "--version", "2"), "cannot restore version 2", "vacuum")
	w.wantRows("out", rows[:2]...)
	if len(w.glob("out/part-*")) != 2 {
		t.Errorf("left %q", w.glob("out/part-*"))
	}
}

func TestTableCommandsRefuseWhatTheyCannotHandle(t *testing.T) {
	w := newCopyJob(t, "")
	changes := [][]string{onOut("optimize"), onOut("vacuum"), onOut("restore", "--version", "0")}
	for _, args := range append(changes, onOut("show"), onOut("history"), onOut("cat")) {
		w.refuse(args, "no Delta table", "check the path")
	}
	w.copyEach(1)
	w.write("out/_delta_log/00000000000000000001.json",
		`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["icebergCompatV2"]}}`)
	for _, args := range append(changes, runJob) {
		w.refuse(args, "cannot write", "icebergCompatV2")
	}
	w.wantRows("out", keyed("a", 0))
	w.write("out/_delta_log/00000000000000000002.json",
		`{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["catalogManaged"]}}`)
	w.follow("")
	for _, args := range [][]string{onOut("cat"), onOut("show"), runFollower} {
		w.refuse(args, "cannot read", "catalogManaged")
	}
}

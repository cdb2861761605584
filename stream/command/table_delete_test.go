package command

import (
	"fmt"
	"strings"
	"testing"
)

func TestTableDelete(t *testing.T) {
	t.Parallel()
	for _, sinkKeys := range []string{
		"", "partition_by: [k]",
		"properties: {delta.enableDeletionVectors: 'true', delta.enableChangeDataFeed: 'true'}",
	} {
		w := newCopyJob(t, sinkKeys)
		w.copyBatch(keyed("a", 1), keyed("b", 2), keyed("b", 4), `{"k":"c","n":null}`)
		w.copyBatch(keyed("a", 3))
		before := w.fingerprint("out")
		w.wantOutput(onOut("delete", "--where", "n IN (2, 3)", "--dry-run"), "would delete 2 rows from 2 files\n")
		wantMentions(t, w.succeed(onOut("delete", "--where", "n > 9")...).stdout, "nothing was deleted")
		w.refuse(onOut("delete"), "--where")
		w.refuse(onOut("delete", "--where", "m = 1"), `no column "m"`)
		w.refuse(onOut("delete", "--where", "1 / (n - 3) > 0"), "DIVIDE_BY_ZERO")
		if w.fingerprint("out") != before {
			t.Errorf("with %q, the table changed", sinkKeys)
		}
		// A row for which the condition is null stays.
		wantMentions(t, w.succeed(onOut("delete", "--where", "n NOT IN (1, 4)")...).stdout, "deleted 2 rows",
			"version 2")
		wantMentions(t, w.succeed(onOut("history")...).stdout, "DELETE")
		w.copyBatch(keyed("d", 5))
		w.wantRows("out", keyed("a", 1), keyed("b", 4), `{"k":"c","n":null}`, keyed("d", 5))
	}
}

func TestTableDeleteRespectsAnAppendOnlyTable(t *testing.T) {
	t.Parallel()
	w := newCopyJob(t, "properties: {delta.appendOnly: 'true'}")
	w.copyBatch(keyed("a", 1))
	w.refuse(onOut("delete", "--where", "true"), "appendOnly")
	w.refuse([]string{"table", "delete", "in", "--where", "true"}, "in")
}

func TestTableDeleteBesideARunningJob(t *testing.T) {
	t.Parallel()
	const batches = 25
	w := newCopyJob(t, "")
	w.copyBatch(keyed("gone", -1))
	var kept []string
	for n := range batches {
		kept = append(kept, keyed("kept", n))
		w.send(kept[n], keyed("gone", n))
	}
	job, deleted := w.command(runJob...), 0
	w.mustDo(job.Start())
	ended := make(chan error, 1)
	go func() { ended <- job.Wait() }()
	for isOver := false; !isOver; {
		isOver = len(ended) > 0
		var rows int
		if report := w.succeed(onOut("delete", "--where", "k = 'gone'")...).stdout; strings.HasPrefix(report,
			"deleted") {
			_, err := fmt.Sscanf(report, "deleted %d", &rows)
			w.mustDo(err)
		}
		deleted += rows
	}
	w.mustDo(<-ended)
	w.wantRows("out", kept...)
	if deleted != batches+1 {
		t.Errorf("the deletes report %d rows, want %d", deleted, batches+1)
	}
}

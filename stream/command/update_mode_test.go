package command

import (
	"fmt"
	"strings"
	"testing"
)

// newTally is a ledger whose source only grows.
func newTally(t *testing.T, query, sink string) *ledger {
	return newLedger(t, "schema: '"+accountColumns+"'", query, sink)
}

const fewOf = "SELECT %s, count(*) AS n FROM accounts GROUP BY owner HAVING count(*) < 2"

func TestAGroupThatLeavesTheAnswerIsDeletedIfTheKeyIdentifiesIt(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{fmt.Sprintf(fewOf, "owner"), "", `{"owner":"b","n":1}`},
		{fmt.Sprintf(fewOf, "concat('k-', owner) AS name"), "key: [name]", `{"name":"k-b","n":1}`},
		{fmt.Sprintf(fewOf, "owner"), "key: [owner, n]", `{"owner":"b","n":1}`},
		{"SELECT owner, count(*) AS n FROM accounts GROUP BY owner", "key: [owner, n]",
			`{"owner":"a","n":2} {"owner":"b","n":1}`},
		// These keys do not, so that nothing is deleted.
		{fmt.Sprintf(fewOf, "length(owner) AS size"), "key: [size]", `{"size":1,"n":1}`},
		{fmt.Sprintf(fewOf, "owner"), "key: []", `{"owner":"a","n":1} {"owner":"b","n":1}`},
	} {
		l := newTally(t, c[0], c[1])
		l.apply(account(1, "a", 0), account(2, "b", 0))
		l.apply(account(3, "a", 0))
		l.wantRows("out", strings.Fields(c[2])...)
	}
}

func TestTheRightToDeleteIsNeededOnlyWhereARowCanLeave(t *testing.T) {
	t.Parallel()
	for having, canLeave := range map[string]bool{
		"owner <> 'a'": false, "count(*) > 1": false, "9 >= min(balance) AND max(id) >= 2": false,
		"count(*) < 2": true, "sum(balance) > 1": true, "count(*) > 1 OR min(id) > 1": true,
	} {
		l := newTally(t, "SELECT owner, count(*) AS n FROM accounts GROUP BY owner HAVING "+having, "")
		if says := strings.Contains(l.succeed("check", "job.yaml").stdout, "is deleted"); says != canLeave {
			t.Errorf("HAVING %s: check says that rows are deleted: %t", having, says)
		}
	}
}

func TestAReleasedJobKeepsItsStateAndBeginsToDelete(t *testing.T) {
	t.Parallel()
	released := func() *workspace {
		w := newWorkspace(t)
		w.unpack("testdata/releases/format-1/keys-update.tar.gz", "stopped")
		w.wantRows("out", `{"k":"a","n":4,"total":17}`, `{"k":"b","n":2,"total":18}`)
		return w
	}
	w := released()
	w.edit("GROUP BY k", "GROUP BY k HAVING n < 5")
	w.write("in/2.json", event("10:03:00", "a", 1)+"\n"+event("10:03:00", "b", 1))
	w.succeed("run", "job.yaml")
	w.wantRows("out", `{"k":"b","n":3,"total":19}`)

	// A key that changes needs a copy of what was written, which begins now.
	w = released()
	w.edit("path: out", "path: out, key: [k, n]")
	for _, file := range []string{"in/2.json", "in/3.json"} {
		w.write(file, event("10:03:00", "b", 1))
		w.succeed("run", "job.yaml")
	}
	w.wantRows("out", `{"k":"a","n":4,"total":17}`, `{"k":"b","n":2,"total":18}`, `{"k":"b","n":4,"total":20}`)
}

func TestAJoinOfGrowingSourcesMustHaveAUniqueKey(t *testing.T) {
	t.Parallel()
	l := newTally(t, "SELECT a.id, b.balance FROM accounts a JOIN accounts b USING (owner)", "key: [id]")
	l.apply(account(1, "a", 5))
	l.send(account(2, "a", 6))
	l.refuse(runJob, "not unique", "id = ")
	l.wantRows("out", `{"id":1,"balance":5}`)
}

func TestANewOutputOverChangesMustReadThemAll(t *testing.T) {
	t.Parallel()
	l := newLedger(t, byVersion, allAccounts, "")
	l.apply(revision(1, "a", 1, 1), revision(2, "a", 2, 1))
	job := readFile(t, l.path("job.yaml"))
	sources, _, _ := strings.Cut(job, "query:")
	l.write("job.yaml", sources+`outputs:
  output: {query: "`+allAccounts+`", output_mode: update, sink: {type: delta, path: out}}
  totals: {query: "`+byOwner+`", output_mode: update, sink: {type: delta, path: totals}}
checkpoint: checkpoint
`)
	l.refuse(runJob, "ingest reset --output totals --start earliest")
	l.refuse(resetJob("--output", "totals", "--start", "current"), "--start earliest")
	l.succeed(resetJob("--output", "totals", "--start", "earliest")...)
	l.apply(removal(1, 2))
	l.wantRows("out", account(2, "a", 2))
	l.wantRows("totals", `{"owner":"a","n":1,"total":2}`)
}

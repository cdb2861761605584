package command

import (
	"fmt"
	"strings"
	"testing"
)

// newEnrichment returns a ledger whose accounts are a lookup for the stream payments, in append mode.
func newEnrichment(t *testing.T, query string) *ledger {
	l := newLedger(t, byVersion, query, "")
	l.makeFolder("payments")
	l.edit("sources:", "sources:\n  payments: {type: files, path: payments, format: json, "+
		"schema: 'n INT, account INT, ts TIMESTAMP', watermark: {column: ts, delay: 0s}}\nlookups:")
	l.edit("output_mode: update\n", "")
	return l
}

// pay adds a payment from each account, numbered from first on, a minute apart.
func (l *ledger) pay(first int, accounts ...int) {
	var lines []string
	for i, id := range accounts {
		lines = append(lines, fmt.Sprintf(`{"n":%d,"account":%d,"ts":"2025-01-01T00:%02[1]d:00Z"}`, first+i, id))
	}
	l.write(fmt.Sprintf("payments/%03d.json", first), strings.Join(lines, "\n"))
}

const enriched = "SELECT n, owner FROM payments LEFT JOIN accounts ON id = account"

func TestRecordsJoinALookupAsItIsInTheirBatch(t *testing.T) {
	t.Parallel()
	l := newEnrichment(t, enriched)
	// All of the lookup's files count, whatever its limit on a batch.
	l.send(revision(1, "old", 0, 1))
	l.pay(1, 1, 2, 3)
	l.apply(revision(1, "a", 0, 2), revision(2, "b", 0, 1))
	l.apply(revision(1, "c", 0, 3), removal(2, 2), revision(3, "d", 0, 1))
	l.pay(4, 1, 2, 3)
	l.succeed(runJob...)
	want := []string{
		`{"n":1,"owner":"a"}`, `{"n":2,"owner":"b"}`, `{"n":3,"owner":null}`,
		`{"n":4,"owner":"c"}`, `{"n":5,"owner":null}`, `{"n":6,"owner":"d"}`,
	}
	l.wantRows("out", want...)

	// The stream goes on from where it was, and the lookup is read anew.
	l.edit("SELECT n, owner", "SELECT n, concat(owner, balance) AS owner")
	l.refuse(runJob, "ingest reset")
	l.succeed(resetJob("--keep-output", "--start", "current")...)
	l.pay(7, 1)
	l.succeed(runJob...)
	l.wantRows("out", append(want, `{"n":7,"owner":"c0"}`)...)
}

func TestAChangingLookupCanBeGroupedAndFeedAWindow(t *testing.T) {
	t.Parallel()
	l := newEnrichment(t, "SELECT minute(window.start) AS minute, sum(total) AS total FROM payments "+
		"JOIN (SELECT id, total FROM accounts JOIN ("+byOwner+") USING (owner)) ON id = account "+
		"GROUP BY window(ts, '1 minute')")
	l.pay(1, 1)
	l.apply(revision(1, "a", 1, 1), revision(2, "a", 2, 1))
	l.pay(2, 1, 2, 1)
	l.apply(revision(2, "b", 20, 2))
	l.pay(0, 1)
	l.succeed(runJob...)
	l.wantRows("out", `{"minute":1,"total":3}`, `{"minute":2,"total":1}`, `{"minute":3,"total":20}`)
	wantMentions(t, l.rows("rejects")[0], `"reason":"late"`)
}

func TestAnAggregateOfALookupWithNoChangesYetHasItsRow(t *testing.T) {
	t.Parallel()
	l := newEnrichment(t, "SELECT n, known FROM payments CROSS JOIN (SELECT count(*) AS known FROM accounts)")
	l.pay(1, 1)
	l.succeed(runJob...)
	l.pay(2, 1)
	l.apply(revision(1, "a", 0, 1))
	l.wantRows("out", `{"n":1,"known":0}`, `{"n":2,"known":1}`)
}

func TestOnlyALookupsOwnChangesMustAllApply(t *testing.T) {
	t.Parallel()
	l := newEnrichment(t, enriched)
	l.pay(1, 1)
	l.write("payments/bad.json", "{broken")
	l.apply(revision(1, "a", 0, 1))
	l.wantRows("out", `{"n":1,"owner":"a"}`)
	l.send(`{"owner":"b","version":1}`)
	l.refuse(runJob, "change of accounts cannot be applied", "002.json:1")
}

func TestALookupCanBeAddedToARunningJob(t *testing.T) {
	t.Parallel()
	l := newEnrichment(t, enriched)
	job := readFile(t, l.path("job.yaml"))
	sources, _, _ := strings.Cut(job, "lookups:")
	_, output, _ := strings.Cut(job, "query:")
	without := sources + "query:" + output
	l.write("job.yaml", strings.Replace(without, enriched, "SELECT n, '' AS owner FROM payments", 1))
	l.pay(1, 1)
	l.apply(revision(1, "a", 0, 1))
	l.write("job.yaml", job)
	l.pay(2, 1)
	l.succeed(runJob...)
	l.wantRows("out", `{"n":1,"owner":""}`, `{"n":2,"owner":"a"}`)
}

func TestARowIsTakenBackWithWhatItsLookupSaidThen(t *testing.T) {
	t.Parallel()
	l := newLedger(t, byVersion,
		"SELECT town, sum(balance) AS total FROM accounts JOIN homes USING (owner) GROUP BY town", "")
	l.edit("query:", "lookups:\n  homes: {type: files, path: homes.json, schema: 'owner STRING, town STRING'}\nquery:")
	l.write("homes.json", `{"owner":"a","town":"Bern"}`)
	l.apply(revision(1, "a", 1, 1), revision(2, "a", 2, 1))
	l.write("homes.json", `{"owner":"a","town":"Graz"}`)
	l.apply(revision(1, "a", 10, 2))
	l.wantRows("out", `{"town":"Bern","total":2}`, `{"town":"Graz","total":10}`)
	l.apply(removal(2, 2))
	l.wantRows("out", `{"town":"Graz","total":10}`)
}

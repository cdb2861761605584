package command

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// ledger is a job over the changing source accounts, with a file to each batch.
type ledger struct {
	*workspace
	sent int
}

const (
	accountColumns = "id INT, owner STRING, balance INT"
	byVersion      = "schema: '" + accountColumns + ", version INT, gone BOOLEAN',\n" +
		"    changes: {key: [id], sequence_by: version, delete_when: gone}"
	byDebezium = "schema: '" + accountColumns + "', changes: {format: debezium, key: [id]}"
)

// newLedger takes the source's schema and changes, the query, and more keys for the sink.
func newLedger(t *testing.T, source, query, sink string) *ledger {
	l := &ledger{workspace: newWorkspace(t)}
	l.makeFolder("in")
	l.write("job.yaml", fmt.Sprintf(`name: ledger
sources:
  accounts: {type: files, path: in, format: json, max_files_per_batch: 1,
    %s}
query: %q
output_mode: update
sink: {type: delta, path: out, %s}
checkpoint: checkpoint
rejects: {path: rejects}
`, source, query, sink))
	return l
}

// send adds a batch's records.
func (l *ledger) send(records ...string) {
	l.sent++
	l.write(fmt.Sprintf("in/%03d.json", l.sent), strings.Join(records, "\n")+"\n")
}

// apply runs the job over one more batch.
func (l *ledger) apply(records ...string) {
	l.t.Helper()
	l.send(records...)
	l.succeed(runJob...)
}

func revision(id int, owner string, balance, version int) string {
	return fmt.Sprintf(`{"id":%d,"owner":%q,"balance":%d,"version":%d}`, id, owner, balance, version)
}

func removal(id, version int) string {
	return fmt.Sprintf(`{"id":%d,"version":%d,"gone":true}`, id, version)
}

func account(id int, owner string, balance int) string {
	return fmt.Sprintf(`{"id":%d,"owner":%q,"balance":%d}`, id, owner, balance)
}

// logged is one of Debezium's events, at a place in the log and a second of 1970.
func logged(op, row string, lsn, second int) string {
	image := "after"
	if op == "d" {
		image = "before"
	}
	return fmt.Sprintf(`{"op":%q,%q:%s,"source":{"connector":"postgresql","lsn":%d,"ts_ms":%d}}`,
		op, image, row, lsn, 1000*second)
}

const (
	allAccounts = "SELECT id, owner, balance FROM accounts"
	byOwner     = "SELECT owner, count(*) AS n, sum(balance) AS total FROM accounts GROUP BY owner"
	unchanged   = "__debezium_unavailable_value"
)

// inEveryCut runs a job over the records as one batch, and again with a process for each of them.
func inEveryCut(t *testing.T, newJob func(*testing.T) *ledger, records []string, want ...string) {
	t.Helper()
	whole, apart := newJob(t), newJob(t)
	whole.apply(records...)
	whole.wantRows("out", want...)
	for _, record := range records {
		apart.apply(record)
	}
	apart.wantRows("out", want...)
}

func debeziumJob(query, sink string) func(*testing.T) *ledger {
	return func(t *testing.T) *ledger { return newLedger(t, byDebezium, query, sink) }
}

func TestAnUnchangedLargeValueIsKept(t *testing.T) {
	t.Parallel()
	records := []string{
		logged("c", account(1, "long", 1), 1, 1), logged("u", account(1, unchanged, 2), 2, 2),
		logged("c", account(2, "other", 1), 3, 3), logged("u", account(1, unchanged, 3), 4, 4),
		logged("u", account(2, "newer", 2), 5, 5), logged("u", account(2, unchanged, 3), 6, 6),
	}
	for _, query := range []string{
		allAccounts, allAccounts + " WHERE balance <> 2", "SELECT id, lower(owner) AS owner, balance FROM accounts",
	} {
		inEveryCut(t, debeziumJob(query, ""), records, account(1, "long", 3), account(2, "newer", 3))
	}
	inEveryCut(t, debeziumJob(byOwner, ""), records, `{"owner":"long","n":1,"total":3}`,
		`{"owner":"newer","n":1,"total":3}`)
}

func TestAMirrorKeepsNoCopyOfItsRows(t *testing.T) {
	t.Parallel()
	l := newLedger(t, byDebezium, allAccounts, "")
	large := incompressible(200_000)
	l.apply(logged("c", account(1, large, 1), 1, 1))
	// Two batches of one run: the second asks the sink while the first may still be on its way there.
	l.send(logged("u", account(1, unchanged, 2), 2, 2))
	l.apply(logged("u", account(1, unchanged, 3), 3, 3))
	l.wantRows("out", account(1, large, 3))
	if size := l.sizeOf("checkpoint/state"); size > len(large)/10 {
		t.Errorf("the state takes %d bytes", size)
	}
	wantMentions(t, l.succeed("check", "job.yaml").stdout, "keeps each key that it has seen with its place in the log")
}

func TestAValueThatWasNeverSentStopsTheJob(t *testing.T) {
	t.Parallel()
	for _, query := range []string{allAccounts, byOwner} {
		l := newLedger(t, byDebezium, query, "")
		l.send(logged("c", account(1, "a", 1), 1, 1), logged("u", account(2, unchanged, 2), 2, 2))
		l.refuse(runJob, "001.json:2", "unchanged value of owner", "REPLICA IDENTITY FULL")
	}
}

func TestARowMovesBetweenPartitionsAndGoesByItsKeyAlone(t *testing.T) {
	t.Parallel()
	l := newLedger(t, byDebezium, allAccounts, "partition_by: [owner]")
	l.apply(logged("c", account(1, "a", 1), 1, 1))
	l.apply(logged("u", account(1, "b", 1), 2, 2))
	l.wantRows("out", account(1, "b", 1))
	l.apply(logged("d", `{"id":1}`, 3, 3))
	l.wantRows("out")
}

func TestAPrimaryKeyChanges(t *testing.T) {
	t.Parallel()
	created := logged("c", account(1, "long", 1), 1, 1)
	inEveryCut(t, debeziumJob(allAccounts, ""),
		[]string{created, logged("d", `{"id":1}`, 2, 2), "null", logged("c", account(2, "long", 1), 2, 2)},
		account(2, "long", 1))
	for _, query := range []string{allAccounts, allAccounts + " WHERE balance > 0"} {
		l := newLedger(t, byDebezium, query, "")
		l.apply(created)
		l.apply(logged("d", `{"id":1}`, 2, 2), logged("c", account(2, unchanged, 1), 2, 2))
		l.wantRows("out", account(2, "long", 1))
	}
}

func TestEveryRowTakesTheKeyOfTheNext(t *testing.T) {
	t.Parallel()
	const rows = 10_000
	l := newLedger(t, byVersion, "SELECT balance, id FROM accounts", "key: [balance]")
	var first, second, want []string
	for id := range rows {
		first = append(first, revision(id, "", id, 1))
		second = append(second, revision(id, "", id+1, 2))
		want = append(want, fmt.Sprintf(`{"balance":%d,"id":%d}`, id+1, id))
	}
	l.apply(first...)
	l.apply(second...)
	l.wantRows("out", want...)
}

func TestChangesWithOneTimeApplyInTheirOrder(t *testing.T) {
	t.Parallel()
	inEveryCut(t, debeziumJob(allAccounts, ""), []string{
		logged("c", account(1, "a", 1), 5, 1), logged("d", `{"id":1}`, 5, 1), logged("c", account(1, "b", 2), 5, 1),
	}, account(1, "b", 2))
	inEveryCut(t, func(t *testing.T) *ledger { return newLedger(t, byVersion, allAccounts, "") },
		[]string{revision(1, "a", 1, 5), removal(1, 5), revision(1, "a", 1, 5)}, account(1, "a", 1))
}

func TestPlacesInTheLogMayFall(t *testing.T) {
	t.Parallel()
	inEveryCut(t, debeziumJob(allAccounts, ""), []string{
		logged("c", account(1, "a", 1), 20, 1), logged("c", account(2, "b", 1), 10, 1),
		// The database was restored, and its log begins anew.
		logged("u", account(1, "a", 2), 3, 9),
	}, account(1, "a", 2), account(2, "b", 1))
}

func TestASecondSnapshotAndARestartedConnectorCountNothingTwice(t *testing.T) {
	t.Parallel()
	history := []string{logged("r", account(1, "a", 1), 1, 1), logged("u", account(1, "a", 5), 2, 2),
		logged("c", account(2, "a", 2), 3, 3), logged("d", `{"id":2}`, 4, 4)}
	records := append(append(history, history...), logged("r", account(1, "a", 5), 9, 9))
	inEveryCut(t, debeziumJob(byOwner, ""), records, `{"owner":"a","n":1,"total":5}`)
	inEveryCut(t, debeziumJob(versionsInSeconds, "history: true"), records,
		span(1, 1, 1, 2), span(1, 5, 2, 0), span(2, 2, 3, 4))
}

func TestAnOlderDeleteLeavesTheRow(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"BIGINT", "10", "9"}, {"DECIMAL(5,1)", "-1.5", "-2.5"}, {"STRING", `"b"`, `"ab"`},
		{"TIMESTAMP", `"2025-01-01T00:00:01Z"`, `"2025-01-01T01:00:00+02:00"`},
		{"STRUCT<file:STRING,pos:INT>", `{"file":"b","pos":10}`, `{"file":"b","pos":9}`},
	} {
		source := strings.Replace(byVersion, "version INT", "version "+c[0], 1)
		inEveryCut(t, func(t *testing.T) *ledger { return newLedger(t, source, "SELECT id FROM accounts", "") },
			[]string{
				`{"id":1,"version":` + c[1] + "}", `{"id":1,"gone":true,"version":` + c[2] + "}",
				`{"id":2,"gone":true,"version":` + c[1] + "}", `{"id":2,"version":` + c[2] + "}",
			}, `{"id":1}`)
	}
}

func TestATruncateLeavesOnlyLaterRows(t *testing.T) {
	t.Parallel()
	records := []string{
		logged("c", account(1, "a", 1), 1, 1), logged("c", account(2, "b", 2), 2, 2), logged("t", "null", 3, 3),
		logged("c", account(3, "a", 4), 4, 4),
	}
	inEveryCut(t, debeziumJob(allAccounts, ""), records, account(3, "a", 4))
	inEveryCut(t, debeziumJob(byOwner, ""), records, `{"owner":"a","n":1,"total":4}`)
	inEveryCut(t, debeziumJob(versionsInSeconds, "history: true"), records,
		span(1, 1, 1, 3), span(2, 2, 2, 3), span(3, 4, 4, 0))
}

const versionsInSeconds = "SELECT id, balance FROM accounts"

// span is a version of a Debezium row between two seconds. An end of 0 is none.
func span(id, balance, start, end int) string {
	at := func(second int) string {
		if second == 0 {
			return "null"
		}
		return fmt.Sprintf(`"1970-01-01T00:00:%02d.000000Z"`, second)
	}
	return fmt.Sprintf(`{"id":%d,"balance":%d,"__START_AT":%s,"__END_AT":%s}`, id, balance, at(start), at(end))
}

func TestAHistoryKeepsEveryVersion(t *testing.T) {
	t.Parallel()
	job := debeziumJob(versionsInSeconds, "history: true")
	inEveryCut(t, job, []string{
		logged("c", account(1, "a", 1), 1, 1), logged("u", account(1, "a", 2), 2, 2),
		logged("u", account(1, "a", 3), 3, 3), logged("d", `{"id":1}`, 4, 4), logged("c", account(1, "a", 3), 5, 5),
	}, span(1, 1, 1, 2), span(1, 2, 2, 3), span(1, 3, 3, 4), span(1, 3, 5, 0))
	// Commit times tie, and one steps back.
	inEveryCut(t, job, []string{
		logged("c", account(1, "a", 1), 1, 5), logged("u", account(1, "a", 2), 2, 5),
		logged("u", account(1, "a", 1), 3, 5), logged("u", account(1, "a", 4), 4, 4),
		logged("u", account(1, "a", 5), 5, 6),
	}, span(1, 1, 5, 5), span(1, 2, 5, 5), span(1, 1, 5, 5), span(1, 4, 5, 6), span(1, 5, 6, 0))
}

func TestAHistoryPlacesAVersionThatComesLate(t *testing.T) {
	t.Parallel()
	job := func(t *testing.T) *ledger {
		return newLedger(t, byVersion, "SELECT id, balance FROM accounts WHERE balance > 0", "history: true")
	}
	between := func(balance int, start, end string) string {
		return fmt.Sprintf(`{"id":1,"balance":%d,"__START_AT":%s,"__END_AT":%s}`, balance, start, end)
	}
	inEveryCut(t, job, []string{
		revision(1, "", 9, 90), revision(1, "", 1, 10), removal(1, 70), revision(1, "", 5, 50), revision(1, "", 6, 50),
		revision(1, "", 5, 50), revision(1, "", 6, 50), revision(1, "", -1, 30), revision(1, "", 1, 10),
	}, between(1, "10", "30"), between(5, "50", "50"), between(6, "50", "70"), between(9, "90", "null"))
}

func TestARowWithVolatileValuesLeavesTheSink(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{
		{"SELECT id, current_timestamp() AS seen FROM accounts", ""},
		{"SELECT owner, current_timestamp() AS seen FROM accounts", "key: [owner]"},
		{"SELECT id, uuid() AS name FROM accounts", "key: [name]"},
		{"SELECT seen, count(*) AS n FROM (SELECT now() AS seen FROM accounts) GROUP BY seen", ""},
		{"SELECT max(rand) AS top, owner FROM (SELECT *, rand() AS rand FROM accounts) GROUP BY owner", ""},
	} {
		l := newLedger(t, byVersion, c[0], c[1])
		l.apply(revision(1, "a", 1, 1))
		l.apply(revision(1, "a", 2, 2))
		if rows := l.rows("out"); len(rows) != 1 {
			t.Errorf("%s gives %q", c[0], rows)
		}
		l.apply(removal(1, 3))
		l.wantRows("out")
	}
	l := newLedger(t, byVersion, "SELECT owner, max(now()) AS seen FROM accounts GROUP BY owner", "")
	l.refuse([]string{"check", "job.yaml"}, "job.yaml:6", "taken back", "select it as a column of a subquery")
}

func TestSumsOfFloatsDoNotDrift(t *testing.T) {
	t.Parallel()
	source := strings.Replace(byVersion, "balance INT", "balance DOUBLE", 1)
	l := newLedger(t, source, "SELECT sum(balance) AS total, var_pop(balance) AS spread FROM accounts", "")
	l.apply(`{"id":1,"balance":0.25,"version":1}`, `{"id":2,"balance":1e30,"version":1}`,
		`{"id":3,"balance":"NaN","version":1}`, `{"id":4,"balance":"-Infinity","version":1}`)
	l.apply(removal(2, 2), removal(3, 2), removal(4, 2), `{"id":5,"balance":0.75,"version":1}`)
	l.wantRows("out", `{"total":1.0,"spread":0.0625}`)
	l.apply(`{"id":9,"gone":true,"version":1}`)
	l.wantRows("out", `{"total":1.0,"spread":0.0625}`)
	l.apply(removal(1, 2), removal(5, 2))
	l.wantRows("out", `{"total":null,"spread":null}`)
}

func TestAChangeThatCannotBeAppliedStopsTheJob(t *testing.T) {
	t.Parallel()
	for record, reason := range map[string]string{
		`{"owner":"a","version":1}`:              "has no key, since id is null",
		`{"id":2,"balance":1}`:                   "has no sequence",
		`{"id":2,"balance":"many","version":1}`:  "column balance",
		`{"id":2,"balance":0,"version":1}`:       "DIVIDE_BY_ZERO",
		`{"id":2,"balance":1,"version":"first"}`: "column version",
	} {
		l := newLedger(t, byVersion, "SELECT id, 10 div balance AS share FROM accounts", "")
		l.apply(revision(1, "a", 5, 1))
		l.send(revision(1, "a", 2, 2), record)
		l.refuse(runJob, "002.json:2", reason, "rejects.max_ratio")
		l.wantRows("out", `{"id":1,"share":2}`)
	}
}

func TestAVersionThatFailsCountsAsAbsent(t *testing.T) {
	t.Parallel()
	for _, query := range []string{
		"SELECT id, 10 div balance AS share FROM accounts",
		"SELECT id, sum(10 div balance) AS share FROM accounts GROUP BY id",
	} {
		for _, bad := range []string{revision(1, "a", 0, 2), `{"id":1,"balance":"many","version":2}`} {
			l := newLedger(t, byVersion, query, "")
			l.edit("path: rejects", "path: rejects, max_ratio: 1")
			l.apply(revision(1, "a", 5, 1), revision(2, "a", 0, 1), revision(2, "a", 1, 2))
			l.apply(bad)
			l.wantRows("out", `{"id":2,"share":10}`)
			l.apply(revision(1, "a", 2, 3))
			l.wantRows("out", `{"id":1,"share":5}`, `{"id":2,"share":10}`)
			rejects := l.rows("rejects")
			if len(rejects) != 1 || !strings.Contains(rejects[0], `002.json","line":1`) {
				t.Errorf("%s rejects %q", query, rejects)
			}
		}
	}
}

func TestAKeyThatIsNotUniqueInTheAnswerStopsTheJob(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"SELECT owner, balance FROM accounts", "key: [owner]", `owner = "a"`},
		{"SELECT id, explode(sequence(1, balance)) AS n FROM accounts", "key: [id]", "id = 2"},
	} {
		l := newLedger(t, byVersion, c[0], c[1])
		l.apply(revision(1, "a", 1, 1))
		before := l.rows("out")
		l.send(revision(2, "a", 2, 1))
		l.refuse(runJob, "job.yaml:8", "not unique", c[2])
		l.wantRows("out", before...)
	}
}

func TestWhatAChangingSourceRefuses(t *testing.T) {
	t.Parallel()
	check := []string{"check", "job.yaml"}
	appending := newLedger(t, byVersion, allAccounts, "")
	appending.edit("output_mode: update", "output_mode: append")
	appending.refuse(check, "output_mode to update", "under lookups")
	newLedger(t, byVersion, "SELECT owner FROM accounts", "").refuse(check, "needs a key", "sink.key")
	newLedger(t, byVersion, allAccounts, "key: []").refuse(check, "needs a key")
	newLedger(t, byVersion, byOwner, "history: true").refuse(check, "plain SELECT")
	newLedger(t, byVersion, allAccounts, "history: true, key: [owner]").refuse(check, "that of the source's changes")
	newLedger(t, strings.Replace(byVersion, "[id]", "[di]", 1), allAccounts, "").refuse(check, "job.yaml:5", "di")
	newLedger(t, strings.Replace(byVersion, "sequence_by: version,", "", 1), allAccounts, "history: true").
		refuse(check, "add changes.sequence_by")

	l := newLedger(t, byVersion, allAccounts, "")
	l.apply(revision(1, "a", 1, 1))
	l.refuse([]string{"backfill", "job.yaml", "--from", "2025-01-01", "--to", "2025-01-02"}, "ingest reset")
	l.refuse(resetJob("--keep-output", "--start", "current"), "--start earliest")
}

func TestEditsOfAQueryOverChanges(t *testing.T) {
	t.Parallel()
	const query = "SELECT owner, sum(balance) + 0 AS total FROM accounts WHERE balance > 0 GROUP BY owner"
	l := newLedger(t, byVersion, query, "")
	l.apply(revision(1, "a", 5, 1), revision(2, "a", -1, 1))
	for _, edit := range [][3]string{
		{"balance > 0", "balance < 9", "could not be taken back"},
		{"sum(balance)", "sum(balance * 2)", "the calls of"},
		{"sequence_by: version", "sequence_by: balance", "changed from by version"},
		{"balance INT", "balance SMALLINT", "narrower"},
	} {
		l.edit(edit[0], edit[1])
		l.refuse(runJob, edit[2], "ingest reset")
		l.edit(edit[1], edit[0])
	}
	l.edit("+ 0", "+ 100")
	l.edit("version INT", "version BIGINT")
	l.apply(revision(1, "b", 5, 1<<40))
	l.wantRows("out", `{"owner":"b","total":105}`)

	l.edit("balance > 0", "balance < 9")
	l.succeed(resetJob("--truncate-output")...)
	l.succeed(runJob...)
	l.wantRows("out", `{"owner":"a","total":99}`, `{"owner":"b","total":105}`)
}

func TestCompleteModeOverChanges(t *testing.T) {
	t.Parallel()
	l := newLedger(t, byVersion, byOwner+" ORDER BY total DESC LIMIT 1", "")
	l.edit("output_mode: update", "output_mode: complete")
	l.apply(revision(1, "a", 5, 1), revision(2, "b", 3, 1))
	l.wantRows("out", `{"owner":"a","n":1,"total":5}`)
	l.apply(removal(1, 2))
	l.wantRows("out", `{"owner":"b","n":1,"total":3}`)
}

func TestTheConsoleShowsWhatLeaves(t *testing.T) {
	t.Parallel()
	l := newLedger(t, byVersion, "SELECT owner FROM accounts", "")
	l.edit("type: delta, path: out, ", "type: console")
	l.apply(revision(1, "gone", 5, 1))
	l.send(revision(1, "come", 5, 2))
	wantMentions(t, l.succeed(runJob...).stdout, "gone", "delete", "come")
}

// incompressible returns so many letters and digits.
func incompressible(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()
}

// sizeOf adds up the files under a folder.
func (w *workspace) sizeOf(folder string) (size int) {
	w.mustDo(filepath.WalkDir(w.path(folder), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			size += len(readFile(w.t, path))
		}
		return err
	}))
	return size
}

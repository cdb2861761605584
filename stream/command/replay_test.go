package command

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// newMending returns a job whose two outputs read amount as an INT, or not at all.
func newMending(t *testing.T, amounts string) *workspace {
	w := newWorkspace(t)
	w.write("job.yaml", `name: mending
source:
  type: files
  path: in
  format: json
  schema: id INT, ts TIMESTAMP, amount INT
  watermark: {column: ts, delay: 10 minutes}
  dedupe: [id]
outputs:
  ids: {query: SELECT id FROM source, sink: {type: delta, path: ids}}
  amounts: {query: "`+amounts+`", sink: {type: delta, path: amounts, merge_schema: true}}
checkpoint: checkpoint
rejects: {path: rejects, max_ratio: 1}
`)
	return w
}

func (w *workspace) editJob(old, now string) {
	w.t.Helper()
	w.write("job.yaml", strings.Replace(readFile(w.t, w.path("job.yaml")), old, now, 1))
}

func sale(id int, clock, amount string) string {
	return fmt.Sprintf(`{"id":%d,"ts":"2025-01-01T%s:00Z","amount":%s}`+"\n", id, clock, amount)
}

var replayJob = []string{"replay", "job.yaml"}

func TestReplayFeedsOnlyTheOutputThatRejected(t *testing.T) {
	t.Parallel()
	w := newMending(t, "SELECT id, CAST(amount AS BIGINT) AS amount FROM source")
	w.write("in/1.json", sale(1, "10:00", "1")+sale(2, "10:01", "3000000000")+sale(3, "10:02", `"many"`))
	w.succeed(runJob...)
	w.editJob("amount INT", "amount BIGINT")
	wantMentions(t, w.succeed("replay", "job.yaml", "--dry-run").stdout, "Would replay 2 records")
	w.wantRows("amounts", `{"id":1,"amount":1}`)

	wantMentions(t, w.succeed(replayJob...).stdout, "Replayed 2 records", "rejected 1 record again", "1.json:3")
	wantMentions(t, w.succeed(replayJob...).stdout, "Replayed 1 record")
	w.write("in/2.json", sale(2, "10:01", "3000000000")+sale(4, "10:03", "4"))
	w.succeed(runJob...)
	w.wantRows("amounts", `{"id":1,"amount":1}`, `{"id":2,"amount":3000000000}`, `{"id":4,"amount":4}`)
	w.wantRows("ids", `{"id":1}`, `{"id":2}`, `{"id":3}`, `{"id":4}`)
}

func TestARecordThatFailedAfterDedupeIsNoRepeatOfItself(t *testing.T) {
	t.Parallel()
	w := newMending(t, "SELECT id, 6 DIV amount AS share FROM source")
	w.write("in/1.json", sale(1, "10:00", "2")+sale(2, "10:01", "0")+sale(2, "10:01", "0"))
	w.succeed(runJob...)
	w.editJob("DIV amount", "DIV greatest(amount, 1)")
	w.succeed(replayJob...)
	wantMentions(t, w.succeed(replayJob...).stdout, "Nothing to replay")
	w.wantRows("amounts", `{"id":1,"share":3}`, `{"id":2,"share":6}`)
	w.wantRows("ids", `{"id":1}`, `{"id":2}`)
}

func TestReplaySaysHowToBackfillWhatIsTooLate(t *testing.T) {
	t.Parallel()
	w := newMending(t, "SELECT window.start AS hour, sum(amount) AS total FROM source GROUP BY window(ts, '1 hour')")
	w.write("in/1.json", sale(1, "10:00", "1")+sale(2, "10:01", "3000000000")+
		sale(3, "12:00", "3")+sale(4, "12:01", "4000000000"))
	w.succeed(runJob...)
	w.editJob("amount INT", "amount BIGINT")
	const backfill = "backfill job.yaml --output amounts --from 2025-01-01 --to 2025-01-02"
	wantMentions(t, w.succeed(replayJob...).stdout, "cannot take 1 record", "1.json:2", "ingest "+backfill)
	w.succeed(append(runJob, "--finalize")...)
	const noon = `{"hour":"2025-01-01T12:00:00.000000Z","total":4000000003}`
	w.wantRows("amounts", `{"hour":"2025-01-01T10:00:00.000000Z","total":1}`, noon)
	w.succeed(strings.Fields(backfill)...)
	w.wantRows("amounts", `{"hour":"2025-01-01T10:00:00.000000Z","total":3000000001}`, noon)
}

func TestRejectsThatAResetReadsAgainAreNotReplayed(t *testing.T) {
	t.Parallel()
	w := newMending(t, "SELECT id, 6 DIV amount AS share FROM source")
	w.write("in/1.json", sale(1, "10:00", "2")+sale(2, "10:01", "0"))
	w.succeed(runJob...)
	w.editJob("DIV amount", "DIV greatest(amount, 1)")
	w.succeed(resetJob("--output", "amounts", "--truncate-output", "--start", "earliest")...)
	w.succeed(runJob...)
	wantMentions(t, w.succeed(replayJob...).stdout, "Nothing to replay")
	w.wantRows("amounts", `{"id":1,"share":3}`, `{"id":2,"share":6}`)
}

func TestAReplayThatIsKilledAnywhereCountsEachRecordOnce(t *testing.T) {
	t.Parallel()
	const rounds, each = 12, 400
	w := newMending(t, "SELECT id, 6 DIV amount AS share FROM source")
	var want []string
	took := time.Duration(0)
	for round := range rounds {
		lines := []string{sale(-1-round, "10:00", "6")}
		want = append(want, fmt.Sprintf(`{"id":%d,"share":1}`, -1-round))
		for id := round * each; id < (round+1)*each; id++ {
			lines = append(lines, sale(id, "10:00", "0"))
			want = append(want, fmt.Sprintf(`{"id":%d,"share":6}`, id))
		}
		w.write(fmt.Sprintf("in/%02d.json", round), strings.Join(lines, ""))
		w.succeed(runJob...)
		w.editJob("DIV amount", "DIV greatest(amount, 1)")
		// The first round shows how long a replay takes, and the others end ever later in it.
		killed := w.command(replayJob...)
		if err := killed.Start(); err != nil {
			t.Fatal(err)
		}
		started := time.Now()
		if round > 0 {
			time.Sleep(took * time.Duration(round) / rounds)
			_ = killed.Process.Kill() // It may have ended.
		}
		_ = killed.Wait()
		if round == 0 {
			took = time.Since(started)
		}
		w.succeed(replayJob...)
		w.editJob("DIV greatest(amount, 1)", "DIV amount")
	}
	w.wantRows("amounts", want...)
}

package txlog_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/txlog"
)

const pointer = "_delta_log/_last_checkpoint"

func checkpointName(version int) string {
	return fmt.Sprintf("_delta_log/%020d.checkpoint.parquet", version)
}

// everyAction is a commit with all that a checkpoint must keep, and some that a reader must ignore.
var everyAction = []string{
	`{"commitInfo":null}`, `{"futureAction":{"x":1}}`, `{"cdc":{"path":"_change_data/c"}}`,
	`{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors"],` +
		`"writerFeatures":["deletionVectors","domainMetadata"]}}`,
	`{"txn":{"appId":"spark-query","version":7,"lastUpdated":null}}`,
	`{"txn":{"appId":"other","version":0,"lastUpdated":5}}`,
	`{"domainMetadata":{"domain":"theirs","configuration":"{\"kept\":true}","removed":false}}`,
	`{"add":{"path":"p=a%253Ab%20c/f","partitionValues":{"p":"a:b c","q":null},` +
		`"size":9007199254740993,"modificationTime":1,"dataChange":false,` +
		`"stats":"{\"numRecords\":3}","tags":{"t":""},"baseRowId":0,"unknown":[1],` +
		`"deletionVector":{"storageType":"u","pathOrInlineDv":"ab^-aqEH.-t@S}K{vb[*k^",` +
		`"offset":0,"sizeInBytes":40,"cardinality":2}}}`,
	`{"remove":{"path":"%61","deletionTimestamp":9999999999999,"dataChange":false}}`,
	`{"remove":{"path":"b","deletionTimestamp":1,"dataChange":true}}`,
}

func describe(t *testing.T, s *txlog.Snapshot) string {
	text, err := json.MarshalIndent(struct {
		Protocol txlog.Protocol
		Metadata txlog.Metadata
		Files    []*txlog.Add
		Txns     []txlog.Txn
	}{s.Protocol(), s.Metadata(), slices.Collect(s.Files()), slices.Collect(s.Txns())}, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestACheckpointStandsForTheCommitsBeforeIt(t *testing.T) {
	x := newLog(t, "owner", "")
	x.PutCommit(everyAction...)
	mark := txlog.Mark{Generation: 2, Batch: 3, Attempt: 4}
	before := commit(x, txlog.Transaction{Txns: mark.Txns("job")})
	// The second checkpoint is made from the first alone.
	for version := range int64(2) {
		x.Must(x.Log().Checkpoint(x.Ctx))
		x.Must(x.Folder.Delete(x.Ctx, deltatest.CommitName(0), deltatest.CommitName(1),
			deltatest.CommitName(2+version)))
		x = x.Other()
		commit(x, txlog.Transaction{})
	}
	after := x.Other().Latest()
	diff := cmp.Diff(describe(t, before), describe(t, after))
	if diff != "" || after.Mark("job") != mark || len(slices.Collect(after.Txns())) != 5 {
		t.Errorf("mark %v (-before +after):\n%s", after.Mark("job"), diff)
	}
	wantFiles(t, after, "p=a%253Ab%20c/f")
	tombstones := slices.Collect(after.Tombstones())
	if len(tombstones) != 1 || tombstones[0].Path != "%61" {
		t.Errorf("tombstones: %+v, want only the recent one", tombstones)
	}
	content, _ := x.Folder.Read(x.Ctx, checkpointName(3))
	if !strings.Contains(string(content), `{"kept":true}`) {
		t.Error("the domain is lost")
	}
}

func TestLoadingFallsBack(t *testing.T) {
	for name, c := range map[string]struct {
		file    string
		damage  func([]byte) []byte
		warning bool
	}{
		"truncated checkpoint": {checkpointName(2), func(whole []byte) []byte { return whole[:len(whole)/2] }, true},
		"empty checkpoint":     {checkpointName(2), func([]byte) []byte { return nil }, true},
		"garbled pointer":      {pointer, func(whole []byte) []byte { return whole[:5] }, false},
		"stale pointer":        {pointer, func([]byte) []byte { return []byte(`{"version":1,"size":5}`) }, false},
		"pointer past the end": {pointer, func([]byte) []byte { return []byte(`{"version":90,"size":5}`) }, false},
		"one part of two present": {
			"_delta_log/00000000000000000003.checkpoint.0000000001.0000000002.parquet", slices.Clone[[]byte], false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := newLog(t)
			for _, path := range []string{"c", "d"} {
				commit(x, txlog.Transaction{Add: files(path)})
				x.Must(x.Log().Checkpoint(x.Ctx))
			}
			commit(x, txlog.Transaction{Add: files("e")})
			whole, _ := x.Folder.Read(x.Ctx, c.file)
			x.Must(x.Folder.Put(x.Ctx, c.file, c.damage(whole)))
			x.Must(x.Folder.Delete(x.Ctx, deltatest.CommitName(0)))
			reader := x.Other()
			wantFiles(t, reader.Latest(), "a b c d e")
			if strings.Contains(reader.Logged(), c.file[len("_delta_log/"):]) != c.warning {
				t.Errorf("logged %q", reader.Logged())
			}
		})
	}
}

func TestDamageThatNothingCoversIsRefused(t *testing.T) {
	x := newLog(t)
	commit(x, txlog.Transaction{Add: files("c")})
	commit(x, txlog.Transaction{Add: files("d")})
	x.Must(x.Folder.Put(x.Ctx, deltatest.CommitName(1), []byte("{}\n"+`{"add":{"path":"c",`)))
	_, err := x.Other().Log().Refresh(x.Ctx)
	deltatest.WantRefusal(t, err, deltatest.CommitName(1), "line 2")
	x.Must(x.Folder.Delete(x.Ctx, deltatest.CommitName(1)))
	_, err = x.Other().Log().Refresh(x.Ctx)
	deltatest.WantRefusal(t, err, "commit 1 is no longer in its log")
}

func TestCleanKeepsWhatIsNeeded(t *testing.T) {
	const retention, expired = "delta.logRetentionDuration", "interval 0 days"
	for name, c := range map[string]struct {
		properties []string
		damaged    bool
		oldest     int64
	}{
		"within the retention": {nil, false, 0},
		"expired":              {[]string{retention, expired}, false, 2},
		"turned off":           {[]string{retention, expired, "delta.enableExpiredLogCleanup", "false"}, false, 0},
		"newest is damaged":    {[]string{retention, expired}, true, 1},
	} {
		x := newLog(t, c.properties...)
		for _, path := range []string{"c", "d"} {
			commit(x, txlog.Transaction{Add: files(path)})
			x.Must(x.Log().Checkpoint(x.Ctx))
		}
		commit(x, txlog.Transaction{Add: files("e")})
		if c.damaged {
			x.Must(x.Folder.Put(x.Ctx, checkpointName(2), []byte("PAR1")))
		}
		_, err := x.Log().Clean(x.Ctx)
		x.Must(err)
		wantFiles(t, x.Other().Latest(), "a b c d e")
		_, err = x.Other().Log().At(x.Ctx, c.oldest)
		if err != nil || !strings.HasPrefix(x.Names("")[0], fmt.Sprintf("_delta_log/%020d", c.oldest)) {
			t.Errorf("%s: left %v: %v", name, x.Names(""), err)
		}
	}
}

func TestTimeTravel(t *testing.T) {
	x := newLog(t, "delta.enableInCommitTimestamps", "true")
	// A clock far ahead: later commits must still follow it.
	future := time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	x.PutCommit(fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d}}`, future.UnixMilli()), `{"remove":{"path":"a"}}`)
	x.Must(x.Log().Checkpoint(x.Ctx))
	commit(x.Other(), txlog.Transaction{Add: files("c")})
	for offset, want := range map[time.Duration]string{-1: "a b", 0: "b", time.Millisecond: "b c", time.Hour: "b c"} {
		version, err := x.Log().VersionAt(x.Ctx, future.Add(offset))
		x.Must(err)
		snapshot, err := x.Log().At(x.Ctx, version)
		x.Must(err)
		wantFiles(t, snapshot, want)
	}
	_, err := x.Log().VersionAt(x.Ctx, time.Unix(0, 0))
	deltatest.WantRefusal(t, err, "starts after")
	_, err = x.Log().At(x.Ctx, 3)
	deltatest.WantRefusal(t, err, "no version 3", "latest is 2")
}

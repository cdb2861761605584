package txlog_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/txlog"
)

const oneColumn = `{"type":"struct","fields":[{"name":"n","type":"long","nullable":true,"metadata":{}}]}`

func files(paths ...string) (adds []*txlog.Add) {
	for _, path := range paths {
		adds = append(adds, &txlog.Add{Path: path, Size: 1})
	}
	return adds
}

func metadata(properties ...string) *txlog.Metadata {
	m := &txlog.Metadata{ID: "table-1", SchemaString: oneColumn, Configuration: map[string]string{}}
	for pair := range slices.Chunk(properties, 2) {
		m.Configuration[pair[0]] = pair[1]
	}
	return m
}

// newLog creates a table with the files a and b.
func newLog(t *testing.T, properties ...string) *deltatest.Table {
	x := deltatest.New(t)
	commit(x, txlog.Transaction{
		Protocol: &txlog.Protocol{MinReaderVersion: 1, MinWriterVersion: 2}, Metadata: metadata(properties...),
		Add: files("a", "b"),
	})
	return x
}

func commit(x *deltatest.Table, tx txlog.Transaction) *txlog.Snapshot {
	after, err := x.Log().Commit(x.Ctx, x.Latest(), tx)
	x.Must(err)
	return after
}

func wantFiles(t *testing.T, s *txlog.Snapshot, want string) {
	t.Helper()
	var paths []string
	for file := range s.Files() {
		paths = append(paths, file.Path)
	}
	if got := strings.Join(paths, " "); got != want {
		t.Errorf("version %d has the files %q, want %q", s.Version(), got, want)
	}
}

func TestConflictRules(t *testing.T) {
	readsA := func(file *txlog.Add) bool { return strings.HasPrefix(file.Path, "a") }
	ours := map[string]txlog.Transaction{
		"append":  {Add: files("new")},
		"stream":  {Add: files("new"), Txns: []txlog.Txn{{AppID: "job", Version: 1}}},
		"merge":   {Add: files("new"), Reads: readsA},
		"compact": {Add: files("new"), Remove: files("a", "b"), Rearranges: true},
	}
	for name, c := range map[string]struct {
		theirs txlog.Transaction
		beats  string
	}{
		"append elsewhere":       {txlog.Transaction{Add: files("c")}, ""},
		"append to what is read": {txlog.Transaction{Add: files("a2")}, "merge"},
		"delete elsewhere":       {txlog.Transaction{Remove: files("b")}, "compact"},
		"compaction": {
			txlog.Transaction{Remove: files("a"), Add: files("c"), Rearranges: true}, "merge compact",
		},
		"deletion vector": {txlog.Transaction{
			Remove: files("a"),
			Add: []*txlog.Add{
				{Path: "a", DeletionVector: &txlog.DeletionVector{StorageType: "i", PathOrInlineDV: "x"}},
			},
		}, "merge compact"},
		"our app id":     {txlog.Transaction{Txns: []txlog.Txn{{AppID: "job", Version: 1}}}, "stream"},
		"another app id": {txlog.Transaction{Txns: []txlog.Txn{{AppID: "other", Version: 1}}}, ""},
		"metadata":       {txlog.Transaction{Metadata: metadata("owner", "them")}, "append stream merge compact"},
		"protocol": {
			txlog.Transaction{Protocol: &txlog.Protocol{MinReaderVersion: 1, MinWriterVersion: 3}},
			"append stream merge compact",
		},
		"restore": {txlog.Transaction{Operation: txlog.OperationRestore}, "append stream merge compact"},
	} {
		for kind, tx := range ours {
			x := newLog(t)
			x.BeforeCommits(1, func() { commit(x.Other(), c.theirs) })
			_, err := x.Log().Commit(x.Ctx, x.Log().Head(), tx)
			loses := strings.Contains(c.beats, kind)
			versions := x.Other().Latest().Version()
			if loses && (!errors.Is(err, txlog.ErrConflict) || versions != 1) ||
				!loses && (err != nil || versions != 2) {
				t.Errorf("our %s after their %s: %v, at version %d", kind, name, err, versions)
			}
		}
	}
}

func TestCommitKnowsItsOwnAfterALostReply(t *testing.T) {
	x := newLog(t)
	for _, fault := range []storagetest.Fault{storagetest.Fail, storagetest.LandThenFail} {
		x.Intercept(func(call storagetest.Call) storagetest.Fault {
			return map[bool]storagetest.Fault{true: fault}[call.Op == storagetest.PutIfAbsent]
		})
		_, err := x.Log().Commit(x.Ctx, x.Log().Head(), txlog.Transaction{Add: files("c")})
		if (err == nil) != (fault == storagetest.LandThenFail) || errors.Is(err, txlog.ErrConflict) {
			t.Errorf("fault %d: %v", fault, err)
		}
	}
	if latest := x.Other().Latest(); latest.Version() != 1 {
		t.Errorf("the table is at version %d", latest.Version())
	}
}

func TestRacingWritersAllGetIn(t *testing.T) {
	x := newLog(t)
	var writers sync.WaitGroup
	for writer, view := range []*deltatest.Table{x, x, x.Other(), x.Other()} {
		base := view.Latest()
		writers.Go(func() {
			for i := range 50 {
				_, err := view.Log().Commit(view.Ctx, base, txlog.Transaction{Add: files(fmt.Sprint(writer, "-", i))})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	latest := x.Other().Latest()
	if latest.Version() != 200 || latest.FileCount() != 202 {
		t.Errorf("version %d has %d files", latest.Version(), latest.FileCount())
	}
}

func TestAPausedWriterDoesNotWinACleanedVersion(t *testing.T) {
	paused := newLog(t, "delta.logRetentionDuration", "interval 0 seconds")
	busy := paused.Other()
	for _, path := range []string{"c", "d", "e"} {
		commit(busy, txlog.Transaction{Add: files(path)})
	}
	busy.Must(busy.Log().Checkpoint(busy.Ctx))
	if deleted, err := busy.Log().Clean(busy.Ctx); deleted != 3 {
		t.Fatalf("cleaned %d files: %v", deleted, err)
	}
	_, err := paused.Log().Commit(paused.Ctx, paused.Log().Head(), txlog.Transaction{Add: files("late")})
	paused.Must(err)
	wantFiles(t, paused.Other().Latest(), "a b c d e late")
}

func TestACommitDoesNotFollowAReplacedTable(t *testing.T) {
	x := newLog(t)
	x.Must(x.Folder.Delete(x.Ctx, x.Names("")...))
	x.Other().Append(deltatest.Pair("a", 1))
	_, err := x.Log().Commit(x.Ctx, x.Log().Head(), txlog.Transaction{Add: files("c")})
	if !errors.Is(err, txlog.ErrConflict) {
		t.Errorf("got %v", err)
	}
}

func TestFeaturesThatWeLackAreRefusedByName(t *testing.T) {
	for protocol, c := range map[string]struct {
		readable bool
		mention  string
	}{
		needing("catalogManaged"): {
			false, "catalogManaged",
		},
		needing("catalogManaged"): {
			false, "catalogManaged",
		},
		`"minReaderVersion":4,"minWriterVersion":7`: {
			false, "version 4",
		},
		`"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["domainMetadata","icebergCompatV2"]`: {
			true, "icebergCompatV2",
		},
		`"minReaderVersion":2,"minWriterVersion":7,"writerFeatures":["icebergCompatV2"]`: {
			true, "icebergCompatV2",
		},
		`"minReaderVersion":1,"minWriterVersion":8`: {
			true, "version 8",
		},
	} {
		x := newLog(t)
		x.PutCommit(`{"protocol":{` + protocol + `}}`)
		err := x.Latest().CheckRead()
		if !c.readable {
			deltatest.WantRefusal(t, err, "cannot read", c.mention)
		} else if err != nil {
			t.Error(err)
		}
		_, err = x.Log().Commit(x.Ctx, x.Latest(), txlog.Transaction{Add: files("c")})
		deltatest.WantRefusal(t, err, c.mention)
		deltatest.WantRefusal(t, x.Log().Checkpoint(x.Ctx), c.mention)
		_, err = x.Log().Clean(x.Ctx)
		deltatest.WantRefusal(t, err, c.mention)
	}
}

func TestProtocolKeepsWhatItImplied(t *testing.T) {
	legacy := txlog.Protocol{MinReaderVersion: 1, MinWriterVersion: 2}
	got := fmt.Sprint(legacy.With("columnMapping").With("timestampNtz"))
	want := "{3 7 [columnMapping timestampNtz] [appendOnly invariants checkConstraints changeDataFeed " +
		"generatedColumns columnMapping timestampNtz]}"
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestAppendOnlyAllowsCompaction(t *testing.T) {
	x := newLog(t, "delta.appendOnly", "true")
	_, err := x.Log().Commit(x.Ctx, x.Latest(), txlog.Transaction{Remove: files("a")})
	deltatest.WantRefusal(t, err, "delta.appendOnly")
	wantFiles(t, commit(x, txlog.Transaction{Remove: files("a", "b"), Add: files("c"), Rearranges: true}), "c")
}

// needing returns the members of a protocol in which readers and writers need a feature.
func needing(feature string) string {
	const members = `"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":[%[1]q],"writerFeatures":[%[1]q]`
	return fmt.Sprintf(members, feature)
}

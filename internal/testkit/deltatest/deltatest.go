// Package deltatest makes Delta tables for tests, in memory, on a store that can fail.
package deltatest

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

// Location is where every Table is, within its own context.
const Location = "lake/sales"

// Pairs is the schema that a Table starts with.
const Pairs = "k STRING, n BIGINT"

// Pair returns a row of Pairs.
func Pair(k string, n int) string { return fmt.Sprintf(`{"k":%q,"n":%d}`, k, n) }

// Reporter is the part of a test that both testing and rapid offer.
type Reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Table is one process's view of a table.
type Table struct {
	*table.Table
	// Ctx reaches the table through whatever Intercept has set.
	Ctx context.Context
	// Folder is the table's files, without faults.
	Folder storage.Store
	Logger *slog.Logger
	// Columns, as DDL, and Options are those of the next write.
	Columns string
	Options table.WriteOptions

	t      Reporter
	root   storage.Store
	before atomic.Pointer[func(storagetest.Call) storagetest.Fault]
	logged lockedText
}

// New returns the place for a table.
func New(t Reporter) *Table { return open(t, storage.NewMemory()) }

// OnDisk is New for code that opens the table by its path, which is Folder's.
func OnDisk(t testing.TB) *Table {
	root, err := storage.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return open(t, root)
}

func open(t Reporter, root storage.Store) *Table {
	x := &Table{t: t, root: root, Folder: storage.Sub(root, Location), Columns: Pairs}
	x.Logger = slog.New(slog.NewTextHandler(&x.logged, nil))
	x.Ctx = storagetest.Serve(context.Background(),
		storagetest.Faulty(root, func(call storagetest.Call) storagetest.Fault {
			before := x.before.Load()
			if before != nil && *before != nil {
				return (*before)(call)
			}
			return storagetest.None
		}))
	var err error
	x.Table, err = table.Open(x.Ctx, Location, x.Logger)
	x.Must(err)
	return x
}

// Other returns the table as another process would open it.
func (x *Table) Other() *Table {
	other := open(x.t, x.root)
	other.Columns = x.Columns
	return other
}

// Intercept puts before ahead of each of this process's calls to the store. Nil ends that.
func (x *Table) Intercept(before func(storagetest.Call) storagetest.Fault) { x.before.Store(&before) }

// BeforeCommits runs step just ahead of each of this process's next few tries at a commit.
func (x *Table) BeforeCommits(count int, step func()) {
	x.Intercept(func(call storagetest.Call) storagetest.Fault {
		if call.Op == storagetest.PutIfAbsent && count > 0 {
			count--
			step()
		}
		return storagetest.None
	})
}

// Must fails the test on an error.
func (x *Table) Must(err error) {
	x.t.Helper()
	if err != nil {
		x.t.Fatalf("%v", err)
	}
}

// Record makes a batch of the table's Columns from JSON objects.
func (x *Table) Record(rows ...string) arrow.RecordBatch {
	x.t.Helper()
	fields, err := sql.ParseSchema(x.Columns)
	x.Must(err)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema.ToArrow(fields),
		strings.NewReader("["+strings.Join(rows, ",")+"]"))
	x.Must(err)
	return record
}

// Try commits rows with a new writer.
func (x *Table) Try(change table.Change, rows ...string) error {
	x.t.Helper()
	record := x.Record(rows...)
	writer, err := x.NewWriter(x.Ctx, record.Schema(), x.Options)
	if err == nil {
		_, err = writer.Write(x.Ctx, change, record)
	}
	return err
}

// Append commits rows, which must succeed.
func (x *Table) Append(rows ...string) {
	x.t.Helper()
	x.Must(x.Try(table.Change{}, rows...))
}

// Delete removes the rows that meet a condition.
func (x *Table) Delete(where string) {
	x.t.Helper()
	x.Must(x.Try(table.Change{Mode: table.Replace, Where: where}))
}

// Stage writes a batch and does not publish it.
func (x *Table) Stage(change table.Change, rows ...string) []byte {
	x.t.Helper()
	return x.StageChanges(change, nil, rows...)
}

// StageChanges is Stage for a batch that also deletes the keys of some rows.
func (x *Table) StageChanges(change table.Change, deleted []string, rows ...string) []byte {
	x.t.Helper()
	record := x.Record(rows...)
	writer, err := x.NewWriter(x.Ctx, record.Schema(), x.Options)
	x.Must(err)
	batch, err := writer.Begin(x.Ctx, change)
	x.Must(err)
	x.Must(batch.Write(x.Ctx, record))
	if deleted != nil {
		x.Must(batch.Delete(x.Ctx, x.Record(deleted...)))
	}
	staged, err := batch.Stage(x.Ctx)
	x.Must(err)
	return staged
}

// Publish commits a staged batch with a new writer.
func (x *Table) Publish(staged []byte) error {
	writer, err := x.NewWriter(x.Ctx, x.Record().Schema(), x.Options)
	if err == nil {
		_, err = writer.Publish(x.Ctx, staged, nil)
	}
	return err
}

// Latest returns the newest snapshot.
func (x *Table) Latest() *txlog.Snapshot {
	x.t.Helper()
	latest, err := x.Log().Refresh(x.Ctx)
	x.Must(err)
	return latest
}

// PutCommit writes lines of JSON as the next commit, as another engine would.
func (x *Table) PutCommit(lines ...string) {
	x.t.Helper()
	x.Must(x.Folder.PutIfAbsent(x.Ctx, CommitName(x.Latest().Version()+1), []byte(strings.Join(lines, "\n"))))
}

// CommitName returns the name of a commit in a table's folder.
func CommitName(version int64) string { return fmt.Sprintf("_delta_log/%020d.json", version) }

// Names lists the table's folder.
func (x *Table) Names(prefix string) (names []string) {
	x.t.Helper()
	for object, err := range x.Folder.List(x.Ctx, prefix, "") {
		x.Must(err)
		names = append(names, object.Name)
	}
	return names
}

// Read returns the rows of a scan as lines of JSON, in the order that they come.
func (x *Table) Read(options table.ScanOptions) (rows []string, err error) {
	scan, err := x.Scan(x.Ctx, options)
	if err != nil {
		return nil, err
	}
	fields, err := schema.FromArrow(scan.Schema().Fields())
	if err != nil {
		return nil, err
	}
	for batch, err := range scan.Batches(x.Ctx) {
		if err != nil {
			return nil, err
		}
		rows = appendLines(rows, fields, batch)
	}
	return rows, nil
}

// Fetch returns the rows with the keys of some others, as lines of JSON.
func (x *Table) Fetch(keys ...string) (rows []string, err error) {
	record := x.Record(keys...)
	writer, err := x.NewWriter(x.Ctx, record.Schema(), x.Options)
	x.Must(err)
	fields, err := schema.FromArrow(record.Schema().Fields())
	x.Must(err)
	err = writer.Fetch(x.Ctx, record, func(batch arrow.RecordBatch) error {
		rows = appendLines(rows, fields, batch)
		return nil
	})
	return rows, err
}

func appendLines(lines []string, fields []schema.Field, batch arrow.RecordBatch) []string {
	columns := column.FromRecord(fields, batch)
	for row := range int(batch.NumRows()) {
		lines = append(lines, string(render.AppendJSONRow(nil, fields, columns, row)))
	}
	return lines
}

// Holds checks that a new reader finds exactly these rows, in any order.
func (x *Table) Holds(want ...string) {
	x.t.Helper()
	got, err := x.Other().Read(table.ScanOptions{})
	x.Must(err)
	diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)), cmpopts.EquateEmpty())
	if diff != "" {
		x.t.Fatalf("rows (-want +got):\n%.3000s", diff)
	}
}

// Logged returns what this process has logged.
func (x *Table) Logged() string {
	x.logged.Lock()
	defer x.logged.Unlock()
	return x.logged.text.String()
}

type lockedText struct {
	sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

// WantRefusal checks that err needs a person, and holds each of mentions.
func WantRefusal(t testing.TB, err error, mentions ...string) {
	t.Helper()
	if !failure.IsPermanent(err) {
		t.Errorf("the error is %v, want a permanent one about %q", err, mentions)
		return
	}
	for _, mention := range mentions {
		if !strings.Contains(err.Error(), mention) {
			t.Errorf("%q is not in: %v", mention, err)
		}
	}
}

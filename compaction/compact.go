// Package compaction keeps a Delta table's folder in order: it merges small
// files into large ones, clusters them, and deletes files that no version needs.
//
// Both are safe beside other writers. A merge that loses a race is dropped,
// and [Vacuum] leaves alone whatever a writer of package table may yet commit.
package compaction

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/format/parquetio"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/txlog"
)

// Options say what compacted files are like.
type Options struct {
	// TargetFileSize is in bytes. The default is 128 MiB. Files of half that size are left as they are.
	TargetFileSize int64
	// Compression is snappy (the default), zstd, gzip or none.
	Compression string
	// Clustering, unless it is nil, gives each merged file its own range of some columns.
	Clustering *Clustering
}

// Clustering is an order of rows that suits filters on any of several columns.
type Clustering struct{ columns []string }

// ClusterBy takes the names of columns, or of fields such as window.start. With none it returns nil.
func ClusterBy(columns ...string) *Clustering {
	if len(columns) == 0 {
		return nil
	}
	return &Clustering{columns}
}

// Result counts what a compaction committed.
type Result struct {
	FilesRemoved, FilesAdded int
	BytesRemoved, BytesAdded int64
	// Conflicts counts the merges that were dropped because another writer changed their files first.
	Conflicts int
}

// Compact does one round of the merges that are due, going by the newest
// snapshot that log has seen. It is cheap when none is, and meant to follow each commit.
//
// Files are merged with their neighbours in time, about ten of a size into one,
// so each byte is rewritten only a few times. A file of which a quarter is deleted is rewritten
// alone. One merge may make another due: call it again until it removes nothing.
func Compact(ctx context.Context, log *txlog.Log, options Options) (Result, error) {
	base, format := log.Head(), options.format()
	order, err := options.order(base)
	if err != nil {
		return Result{}, err
	}
	var groups []group
	if order != nil {
		groups = dueCubes(base, order)
	} else {
		groups = tieredGroups(base, format.Target())
	}
	tasks := slices.Concat(tasksOf(groups, order), tasksOf(purges(base, groups, isWorthPurging), nil))
	m := merger{log: log, format: format}
	err = m.merge(ctx, base, firstRound(tasks, format.Target()))
	return m.result, err
}

// Optimize merges the small files of each partition into as few as possible, or with a Clustering
// puts all of them in order. It also rewrites the files that have deletion vectors.
func Optimize(ctx context.Context, log *txlog.Log, options Options) (Result, error) {
	base, err := log.Refresh(ctx)
	if err != nil {
		return Result{}, err
	}
	if err := cmp.Or(base.CheckWrite(), parquetio.CheckCompression(options.Compression)); err != nil {
		return Result{}, err
	}
	order, err := options.order(base)
	if err != nil {
		return Result{}, err
	}
	m := merger{log: log, format: options.format()}
	var groups []group
	if order != nil {
		groups = allCubes(base, order, m.format.Target())
	} else {
		groups = allGroups(base, m.format.Target())
	}
	tasks := slices.Concat(tasksOf(groups, order), tasksOf(purges(base, groups, hasVector), nil))
	for len(tasks) > 0 && err == nil {
		round := firstRound(tasks, m.format.Target())
		err, tasks = m.merge(ctx, base, round), tasks[len(round):]
	}
	return m.result, err
}

func (o Options) format() datafile.Format {
	return datafile.Format{Compression: o.Compression, TargetSize: o.TargetFileSize}
}

// order returns nil if files are not to be clustered.
func (o Options) order(s *txlog.Snapshot) (*datafile.Order, error) {
	if o.Clustering == nil || !s.Exists() {
		return nil, nil
	}
	metadata := s.Metadata()
	layout, err := deltaschema.NewLayout(metadata.SchemaString, metadata.PartitionColumns, metadata.Configuration)
	if err != nil {
		return nil, failure.Permanent(err)
	}
	order, err := datafile.NewOrder(layout, o.Clustering.columns)
	if err != nil {
		return nil, failure.Permanentf("cannot cluster the table: %w", err)
	}
	return order, nil
}

// task is a group to rewrite, in an order unless that is nil.
type task struct {
	files group
	order *datafile.Order
}

func tasksOf(groups []group, order *datafile.Order) (tasks []task) {
	for _, files := range groups {
		tasks = append(tasks, task{files, order})
	}
	return tasks
}

func (t task) run(ctx context.Context, folder *datafile.Folder, format datafile.Format) ([]*txlog.Add, error) {
	stem := datafile.NewStem("", txlog.Mark{})
	if t.order != nil {
		return folder.Cluster(ctx, format, stem, t.files, t.order)
	}
	return folder.Rewrite(ctx, format, stem, t.files, nil)
}

// mostTries bounds the commits that a round may lose.
const mostTries = 20

type merger struct {
	log    *txlog.Log
	format datafile.Format
	result Result
}

// merge does one round.
func (m *merger) merge(ctx context.Context, base *txlog.Snapshot, tasks []task) error {
	if len(tasks) == 0 {
		return nil
	}
	if err := base.CheckWrite(); err != nil {
		return err
	}
	folder, err := datafile.FolderOf(ctx, m.log, base)
	if err != nil {
		return err
	}
	began := time.Now()
	var rewrites []*rewrite
	// One unreadable file must not keep every other partition from being compacted.
	var firstErr error
	for _, t := range tasks {
		merged, err := t.run(ctx, folder, m.format)
		if err == nil {
			rewrites = append(rewrites, newRewrite(t.files, merged, t.order != nil))
			continue
		}
		lost, err := lostRace(ctx, m.log, t.files, err)
		if lost {
			m.result.Conflicts++
		} else if firstErr == nil {
			firstErr = err
		}
	}
	return cmp.Or(m.commit(ctx, folder, base, rewrites, began), firstErr)
}

func (m *merger) commit(
	ctx context.Context, folder *datafile.Folder, base *txlog.Snapshot, rewrites []*rewrite, began time.Time,
) error {
	for tries := 1; len(rewrites) > 0; tries++ {
		if time.Since(began) > datafile.CommitWindow {
			return fmt.Errorf("a compaction of %s began over %s ago, so vacuum may take its files",
				m.log, datafile.CommitWindow)
		}
		tx := transaction(rewrites, m.format)
		_, err := m.log.Commit(ctx, base, tx)
		if err == nil {
			m.result.count(tx)
		}
		if !errors.Is(err, txlog.ErrConflict) {
			return err
		}
		head := m.log.Head()
		var valid []*rewrite
		for _, r := range rewrites {
			isValid, err := r.follow(ctx, folder, base, head)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if isValid && tries < mostTries {
				valid = append(valid, r)
			} else {
				m.result.Conflicts++
				r.discard(ctx, folder)
			}
		}
		base, rewrites = head, valid
	}
	return nil
}

// lostRace reports whether files could not be read because another writer has replaced one, and vacuum taken it.
func lostRace(ctx context.Context, log *txlog.Log, files group, readErr error) (bool, error) {
	if !errors.Is(readErr, fs.ErrNotExist) {
		return false, readErr
	}
	head, err := log.Refresh(ctx)
	if err != nil {
		return false, err
	}
	return !hasAll(head, files), readErr
}

func transaction(rewrites []*rewrite, format datafile.Format) txlog.Transaction {
	tx := txlog.Transaction{
		Operation: "OPTIMIZE", Parameters: map[string]string{"targetSize": strconv.FormatInt(format.Target(), 10)},
		Rearranges: true, KeepsRowIDs: true,
	}
	for _, r := range rewrites {
		tx.Remove, tx.Add = append(tx.Remove, r.remove...), append(tx.Add, r.add...)
	}
	return tx
}

func (r *Result) count(tx txlog.Transaction) {
	r.FilesRemoved += len(tx.Remove)
	r.BytesRemoved += group(tx.Remove).size()
	r.FilesAdded += len(tx.Add)
	r.BytesAdded += group(tx.Add).size()
}
